"""What each operation says of its result, in linear terms. All of it holds whether or not the operation ever runs."""

from __future__ import annotations

from functools import partial
from math import inf
from typing import TYPE_CHECKING

from passmgr.analyses import Fact, known_range
from passmgr.ir import FALSE, TRUE, ICmp, Instruction, Value
from passmgr.ir.folding import invert_predicate
from passmgr_gvn.invariants.program import width_of
from passmgr_gvn.invariants.simplex import ONE, Linear, combine

if TYPE_CHECKING:
    from passmgr_gvn.invariants.prover import Prover


def define(prover: Prover, instruction: Instruction, operation: str) -> None:
    """Tell the prover how an instruction's result is related to its operands."""
    operands = instruction.operands
    if type(instruction) is ICmp:
        prover.require_choice(*[partial(_compare, prover, instruction, truth) for truth in (True, False)])
    elif operation == "select":
        prover.require_choice(*[partial(_select, prover, instruction, truth) for truth in (True, False)])
    elif operation in ("zext", "sext"):
        signed = operation == "sext"
        prover.require(prover.difference(instruction, operands[0], signed), 0, 0)
        if not signed:
            prover.require(prover.read_value(instruction, True), 0, inf)
    elif operation == "trunc":
        signed = prover.is_signed(operands[0]) and width_of(instruction) > 1
        difference = prover.simplex.term(prover.difference(operands[0], instruction, signed))
        prover.require_multiple(difference, 1 << width_of(instruction))
    elif operation in ("and", "or", "xor"):
        _bitwise(prover, instruction, operation)
    elif operation == "abs":
        negative = prover.forms.of(operands[0]).plus(prover.forms.of(operands[0]), -2)
        result, value = prover.read_value(instruction, True), prover.read_value(operands[0], True)
        _extreme(prover, result, value, prover.read(negative, True), 1)
    elif operation[1:] in ("min", "max"):
        result, lhs, rhs = (prover.read_value(value, operation[0] == "s") for value in (instruction, *operands[:2]))
        _extreme(prover, result, lhs, rhs, 1 if operation[1:] == "max" else -1)
    else:
        _divide(prover, instruction, operation)


def _compare(prover: Prover, compare: ICmp, truth: bool) -> None:
    prover.require(prover.read_value(compare, False), truth, truth)
    if not prover.has_conflict:
        prover.assume(Fact(compare.predicate if truth else invert_predicate(compare.predicate), *compare.operands))


def _select(prover: Prover, select: Instruction, truth: bool) -> None:
    condition, if_true, if_false = select.operands
    prover.assume(Fact("eq", condition, TRUE if truth else FALSE))
    prover.assume(Fact("eq", select, if_true if truth else if_false))


def _extreme(prover: Prover, result: Linear, lhs: Linear, rhs: Linear, sign: int) -> None:
    margins = [prover.simplex.term(combine((sign, result), (-sign, operand))) for operand in (lhs, rhs)]
    for margin in margins:
        prover.restrict(margin, 0, inf)
    prover.require_either(*[(margin, 0, 0) for margin in margins])


def _bitwise(prover: Prover, instruction: Instruction, operation: str) -> None:
    lhs, rhs = instruction.operands
    if all(known_range(operand, trust_flags=False).umax <= 1 for operand in (lhs, rhs)):
        result, left, right = (prover.read_truth(value) for value in (instruction, lhs, rhs))
        prover.require(result, 0, 1)
        total = combine((1, left), (1, right))
        if operation == "xor":
            prover.require_multiple(prover.simplex.term(combine((1, total), (1, result))), 2)
        else:
            sign = 1 if operation == "or" else -1
            for truth in (left, right):
                prover.require(combine((sign, result), (-sign, truth)), 0, inf)
            prover.require(combine((1, total), (-1, result)), 0, 1)
        return
    if operation == "xor":
        if prover.forms.of(rhs).constant == 1 and not prover.forms.of(rhs).terms:
            signed, half = prover.is_signed(lhs), {prover.simplex.variable(): 1}
            for value in (lhs, instruction):  # The two differ in just the lowest bit.
                _floor_divide(prover, prover.read_value(value, signed), 2, half, None)
            total = combine(
                (1, prover.read_value(lhs, signed)), (1, prover.read_value(instruction, signed)), (-4, half)
            )
            prover.require(total, 1, 1)
        return
    for value, mask in ((lhs, prover.forms.of(rhs)), (rhs, prover.forms.of(lhs))):
        if operation == "and" and not mask.terms and mask.constant >= 0 and not mask.constant & (mask.constant + 1):
            signed = prover.is_signed(value)
            result = prover.read_value(instruction, signed)
            _floor_divide(prover, prover.read_value(value, signed), mask.constant + 1, None, result)
            return
    for operand in (lhs, rhs):
        prover.require(prover.difference(instruction, operand, False), *((-inf, 0) if operation == "and" else (0, inf)))


def _divide(prover: Prover, instruction: Instruction, operation: str) -> None:
    """Divisions, remainders and shifts to the right. Nothing is said unless the divisor is positive."""
    signed = operation[0] not in "ul"
    dividend, result = (prover.read_value(value, signed) for value in (instruction.operands[0], instruction))
    form = prover.forms.of(instruction.operands[1])
    is_remainder = operation.endswith(("rem", "mod"))
    if form.terms:
        if is_remainder:
            _remainder(prover, dividend, instruction.operands[1], result, operation)
        elif not signed:
            prover.require(combine((1, dividend), (-1, result)), 0, inf)
        return
    divisor = form.number(signed)
    if operation.endswith("shr"):
        divisor = 1 << divisor if 0 <= divisor < form.bits else 0
    if divisor <= 0:
        return

    def divide(sign: int) -> None:
        magnitude, answer = combine((sign, dividend)), combine((sign, result))
        if operation[0] == "s":
            prover.require(magnitude, 0, inf)
        _floor_divide(prover, magnitude, divisor, *((None, answer) if is_remainder else (answer, None)))

    if operation[0] == "s":
        prover.require_choice(partial(divide, 1), partial(divide, -1))
    else:
        divide(1)


def _floor_divide(
    prover: Prover, dividend: Linear, divisor: int, quotient: Linear | None, remainder: Linear | None
) -> None:
    if quotient is None:
        quotient = {prover.simplex.variable(): 1}
    rest = combine((1, dividend), (-divisor, quotient))
    prover.require(rest, 0, divisor - 1)
    if remainder is not None:
        prover.require(combine((1, rest), (-1, remainder)), 0, 0)


def _remainder(prover: Prover, dividend: Linear, by: Value, result: Linear, operation: str) -> None:
    term = prover.simplex.term
    divisor = prover.read_value(by, operation != "urem")
    unknown, negative = (term(divisor), -inf, 0), (term(dividend), -inf, -1)
    prover.require_either(unknown, (term(combine((1, divisor), (-1, result), (-1, {ONE: 1}))), 0, inf))
    prover.require_either(unknown, (term(result), 0, inf), *[negative] * (operation == "srem"))
    too_large = term(combine((1, dividend), (-1, divisor))), 0, inf
    prover.require_either(unknown, negative, too_large, (term(combine((1, dividend), (-1, result))), 0, 0))
