"""What must hold of a valid module once it is optimised. Each check returns, or raises `Fault` or `Unusable`."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace

from campaign import layouts, native, subject
from campaign.cases import Case, Fault, Unusable
from passmgr.testing import strict

WRONG_OUTPUT = "wrong output"
UNDEFINED = "undefined behaviour"

_SECONDS_BEFORE = 0.05
_SECONDS_AFTER = 0.5
_FILLS = (0xA5, 0x00)
_DEBUG_INFO = re.compile(r"^ *#dbg_.*\n|,? !(?:dbg|DIAssignID) !\d+", re.MULTILINE)
_NO_CODE = re.compile(r"^!.*\n|(?<=!)\d+", re.MULTILINE)


def stays_valid(case: Case) -> None:
    try:
        if objection := native.objection(subject.optimize(case)):
            raise Fault("LLVM refuses the output", objection)
    except Fault:
        if objection := native.objection(case.text):
            raise Unusable(objection) from None
        raise


def behaves_the_same(case: Case, *, strictly: bool = False) -> None:
    """Compare compiled code. `strictly` also looks for undefined behaviour that the passes brought in."""
    layout = layouts.stated_in(case.text)
    if layout in layouts.FOREIGN:
        _behaves_the_same_abroad(case, layout)
        return
    before = native.run(case.text, _SECONDS_BEFORE)
    if before.ending != "finished":
        raise Unusable(f"the original {before.ending}: {before.output[-500:]}")
    optimized = subject.optimize(case)
    after = native.run(optimized, _SECONDS_AFTER)
    if after.ending == "refused" or after.output.startswith(("warning", "!")):
        raise Fault("LLVM refuses the output", after.output)
    if after != before:
        raise Fault(WRONG_OUTPUT, f"the program {after.ending}\n{_difference(before.output, after.output)}")
    if strictly:
        _interpret(optimized, before.output, layout or layouts.HOST)
    if strictly and layout == layouts.UNSTATED:
        _interpret(optimized, _expected(case.text, layouts.BIG_64), layouts.BIG_64)
    if "!dbg" in case.text:
        plain = subject.optimize(replace(case, text=_DEBUG_INFO.sub("", case.text)))
        codes = [_NO_CODE.sub("", _DEBUG_INFO.sub("", text)) for text in (plain, optimized)]
        if codes[0] != codes[1]:
            raise Fault("debug info changes the code", _difference(*codes))


def _behaves_the_same_abroad(case: Case, layout: str) -> None:
    expected, optimized = _expected(case.text, layout), subject.optimize(case)
    if objection := native.objection(optimized):
        raise Fault("LLVM refuses the output", objection)
    _interpret(optimized, expected, layout)


def _expected(text: str, layout: str) -> str:
    """What a program prints when it is interpreted before any pass."""
    try:
        return strict.run(subject.read(text.encode()), _FILLS[0], layout=layout)
    except (strict.Undefined, strict.Unsupported) as error:
        raise Unusable(f"the original cannot be interpreted: {error}") from None


def _interpret(optimized: str, expected: str, layout: str) -> None:
    with subject.watched(seconds=120):
        module = subject.read(optimized.encode())
    try:
        output = strict.run(module, _FILLS[0], layout=layout)
    except strict.Undefined as error:
        raise Fault(UNDEFINED, " in ".join(error.args)) from None
    except strict.Unsupported as error:
        raise Unusable(f"the interpreter gave up: {error}") from None
    if output != expected:
        raise Fault(WRONG_OUTPUT, f"when interpreted\n{_difference(expected, output)}")


def fills_that_agree(text: str, fills: Sequence[int | None] = (None, *_FILLS)) -> list[int | None]:
    """The contents of fresh memory with which the program is well defined, and prints what its compiled code does."""
    layout = layouts.stated_in(text)
    try:
        expected = _expected(text, layout) if layout in layouts.FOREIGN else native.run(text, _SECONDS_BEFORE).output
    except Unusable:
        return []
    module, agreeing = subject.read(text.encode()), []
    for fill in fills:
        try:
            if strict.run(module, fill, layout=module.layout.text or layouts.HOST) == expected:
                agreeing.append(fill)
        except (strict.Undefined, strict.Unsupported):
            pass
    return agreeing


def _difference(expected: str, actual: str) -> str:
    lines = difflib.unified_diff(expected.splitlines(), actual.splitlines(), "expected", "actual", n=0, lineterm="")
    return "\n".join(list(lines)[:30])
