"""Every peephole rule and the folds are proved at several widths. A new rule is picked up from the table.

Set PASSMGR_LONG_TESTS for wider integers, the near misses, and all of the folds in place of a seventh.
"""

import itertools
import os
import re
from collections import Counter

import pytest
from passmgr_prove import prove

import passmgr
from passmgr.ir.folding import simplify
from passmgr.transforms.peephole.rules import RULES

IS_LONG = bool(os.environ.get("PASSMGR_LONG_TESTS"))
WIDTHS = [{}, {"8": "5", "16": "7", "32": "11"}, *[{"8": "16", "16": "24", "32": "40"}] * IS_LONG]
BUDGET = 5000 if IS_LONG else 500
PEEPHOLE = passmgr.PassManager("peephole<thorough>")
OPCODES = [
    "add",
    "add nsw",
    "sub",
    "sub nuw",
    "mul",
    "mul nuw",
    "and",
    "or",
    "xor",
    "shl",
    "shl nuw",
    "shl nsw",
    "lshr",
]
OPCODES += ["lshr exact", "ashr", "udiv", "sdiv", "urem", "srem"]
TESTS = [f"icmp {predicate}" for predicate in ("eq", "ne", "ult", "uge", "ugt", "slt", "sge", "sgt")]


@pytest.mark.parametrize("widths", WIDTHS, ids=lambda widths: widths.get("8", "as written"))
def test_the_rules_are_sound(widths):
    """A constant of an example may be tied to its width, so a rule need not fire at the others."""
    verdicts = Counter()
    examples = [rule.example for rule in RULES] + [rule.near_miss for rule in RULES if IS_LONG]
    for example in examples:
        layout, _, text = RULES[0].module_text(example).partition("\n")
        resized = re.sub(r"(?<=\bi)\d+\b", lambda bits: widths.get(bits[0], bits[0]), text)
        try:
            passmgr.ir.verify(before := passmgr.parse(f"{layout}\n{resized}"))
        except passmgr.Error:
            assert widths
            continue
        after = passmgr.parse(str(before))
        if (resized != text or not widths) and PEEPHOLE.run(after).changed:
            result = prove(before.function("f"), after.function("f"), budget=BUDGET)
            assert result.verdict != "wrong", f"{result.explanation}\n{resized}"
            verdicts[result.verdict] += 1
    assert verdicts["correct"] > 0.75 * verdicts.total() > 30, verdicts


def shapes(bits):
    """One operation on special constants, and two that share an operand."""
    numbers = sorted({0, 1, -1, bits, -(1 << bits - 1), (1 << bits - 1) - 1} - {2} if bits > 1 else {0, 1})
    for outer in OPCODES + TESTS:
        for other in ("%x", "undef", "poison", *numbers):
            yield from ((outer, "add", "%x, %y", operands) for operands in (f"%x, {other}", f"{other}, %x"))
        for inner, operands in itertools.product(OPCODES, ("%t, %x", "%x, %t", "%t, %y")):
            yield outer, inner, "%x, %y", operands


@pytest.mark.parametrize("bits", [1, 4, *[32] * IS_LONG])
def test_the_folds_are_sound(bits):
    verdicts, type = Counter(), f"i{bits}"
    for outer, inner, first, second in list(shapes(bits))[:: 1 if IS_LONG else 7]:
        result = "i1" if outer in TESTS else type
        body = f"%t = {inner} {type} {first}\n" * ("%t" in second) + f"%r = {outer} {type} {second}\nret {result} %r"
        function = passmgr.parse(f"define {result} @f({type} %x, {type} %y) {{\n{body}\n}}").function("f")
        instruction = function.entry.terminator.previous
        if (folded := simplify(instruction)) is not None:
            before = function.copy()
            instruction.replace_with(folded)
            found = prove(before, function, budget=BUDGET)
            assert found.verdict != "wrong", f"{found.explanation}\n{body}"
            verdicts[found.verdict] += 1
    assert verdicts["correct"] > 0.8 * verdicts.total() > 20, verdicts
