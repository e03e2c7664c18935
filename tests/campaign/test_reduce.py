import pytest

import passmgr
from campaign import checks, subject
from campaign.cases import Case, Fault
from campaign.kinds import KINDS
from campaign.reduce import reduce
from passmgr.ir import Builder, Sub
from passmgr.transforms.dce import DCE

PROGRAM = """
@form = constant [3 x i8] c"%d\\00"
declare i32 @printf(ptr, ...)
define i32 @unused(i32 %a) {
  ret i32 %a
}
define i32 @main() {
  %slot = alloca i32
  store i32 9, ptr %slot
  %a = load i32, ptr %slot
  %b = mul i32 %a, 5
  %x = sub i32 %b, 2
  %y = xor i32 %x, 8
  %n = call i32 (ptr, ...) @printf(ptr @form, i32 %y)
  ret i32 0
}
"""


def reduced(case):
    with pytest.raises(Fault) as caught:
        KINDS[case.kind].check(case)
    return reduce(case, caught.value, seconds=600)


def test_a_miscompile_shrinks_and_stays_well_defined(monkeypatch, tool):
    tool("llvm-reduce-22")

    def swap_operands(self, function, analyses):
        for each in function.instructions():
            if isinstance(each, Sub):
                each.replace_with(Builder.before(each).sub(each.rhs, each.lhs))

    monkeypatch.setattr(DCE, "run", swap_operands)
    case, fault = reduced(Case("csmith", PROGRAM, "simplifycfg,dce,sroa", "conservative"))
    assert (case.pipeline, case.policy, fault.symptom) == ("dce", "precise", checks.WRONG_OUTPUT)
    [main] = passmgr.parse(case.text).definitions
    assert [each.opcode for each in main.instructions()] == ["sub", "call", "ret"]
    assert checks.fills_that_agree(case.text, [None])


def test_a_text_shrinks_to_what_breaks_the_reader(monkeypatch):
    read = subject.read
    monkeypatch.setattr(subject, "read", lambda data, format: [][0] if b"xor" in data else read(data, format))
    case, fault = reduced(Case("mutants", PROGRAM))
    assert case.text == "xor"
    assert fault.symptom.startswith("IndexError")
