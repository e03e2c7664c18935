"""Each rule of the verifier, as IR that both opt and we refuse beside a near miss that both accept.

The cases are in verifier_rules/. Each starts with `== words of our message`, and `«good¦bad»` marks what differs.
Its indented lines, if any, become the body of a function that has a parameter of each common type.
"""

import re
import subprocess
from pathlib import Path

import pytest

import passmgr
from passmgr.ir import verify

HEADER = "define void @body(i1 %c, i32 %x, i64 %w, ptr %p, float %f, <2 x i32> %v) personality ptr null {"
CASES = [
    pytest.param(*case.split("\n", 1), id=f"{file.stem}-{case.splitlines()[0]}")
    for file in sorted(Path(__file__).with_name("verifier_rules").glob("*.txt"))
    for case in re.split(r"(?m)^== ", file.read_text(encoding="utf-8"))[1:]
]


def module_of(case, side):
    text = re.sub(r"«(.*?)¦(.*?)»", rf"\{side}", case, flags=re.DOTALL)
    if "define " in text:
        return text
    lines = text.splitlines()
    body, rest = [each for each in lines if each[:1] == " "], [each for each in lines if each[:1] != " "]
    return "\n".join([HEADER, *body, "ret void", "}", *rest])


def complaint_of_opt(opt, text):
    result = subprocess.run([opt, "-passes=verify", "-disable-output"], input=text, capture_output=True, text=True)
    return result.stderr if result.returncode else ""


@pytest.mark.parametrize(("message", "case"), CASES)
def test_we_agree_with_opt(tool, message, case):
    good, bad = module_of(case, 1), module_of(case, 2)
    assert complaint_of_opt(tool("opt-22"), good) == ""
    assert complaint_of_opt(tool("opt-22"), bad) != ""
    module = passmgr.parse(good)
    verify(module)
    for function in module.definitions:  # An edited body takes another way through the verifier.
        function.restore(function.copy())
    verify(module)
    with pytest.raises(passmgr.Error, match=re.escape(message)):
        verify(passmgr.parse(bad))
