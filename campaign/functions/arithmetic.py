"""Statements on integers. Many repeat an earlier one, exactly or nearly, to tempt a pass."""

from __future__ import annotations

from collections.abc import Callable

from campaign.functions.pool import WIDTHS, Integer, constant, literal, recent
from campaign.functions.writer import Writer

_OPCODES = ("add", "add", "add", "sub", "sub", "mul", "and", "or", "xor")
_PREDICATES = ("eq", "eq", "ne", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


def binary(w: Writer) -> None:
    lhs = w.pool.variable(w.random)
    opcode, rhs = w.random.choice(_OPCODES), w.pool.integer(w.random, lhs.bits, 0.5)
    if earlier := _within_reach(w, w.expressions, 0.35):
        opcode, lhs, rhs = earlier
    if w.chance(0.2):
        lhs, rhs = rhs, lhs
    w.expressions.append((opcode, lhs, rhs))
    w.integer(lhs.bits, f"{opcode} {lhs}, {rhs.name}")


def flagged(w: Writer) -> None:
    """An operation that may be poison, under a select that takes it only when it is not; then the same unflagged."""
    lhs = w.pool.variable(w.random)
    rhs, type = w.pool.integer(w.random, lhs.bits, 0.5), f"i{lhs.bits}"
    opcode, flag = w.random.choice((("add", "nuw"), ("add", "nsw"), ("sub", "nuw"), ("or", "disjoint")))
    risky = w.let(f"{opcode} {flag} {lhs}, {rhs.name}")
    if flag == "nsw":
        pair = w.let(f"call {{{type}, i1}} @llvm.sadd.with.overflow.{type}({lhs}, {rhs})")
        breaks = w.integer(1, f"extractvalue {{{type}, i1}} {pair}, 1")
    elif opcode == "add":
        breaks = w.integer(1, f"icmp ugt {lhs}, {w.let(f'xor {rhs}, -1')}")
    elif opcode == "sub":
        breaks = w.integer(1, f"icmp ult {lhs}, {rhs.name}")
    else:
        breaks = w.integer(1, f"icmp ne {type} {w.let(f'and {lhs}, {rhs.name}')}, 0")
    if w.chance(0.5):
        w.integer(lhs.bits, f"select {breaks}, {w.pool.integer(w.random, lhs.bits)}, {type} {risky}")
    else:
        test = w.let(f"icmp {w.random.choice(_PREDICATES)} {type} {risky}, {w.pool.integer(w.random, lhs.bits).name}")
        w.integer(1, f"select {breaks}, {constant(w.random, 1)}, i1 {test}")
    w.expressions.append((opcode, lhs, rhs))
    if w.chance(0.5):
        w.integer(lhs.bits, f"{opcode} {lhs}, {rhs.name}")


def shift(w: Writer) -> None:
    value = w.pool.variable(w.random)
    amount = str(w.random.randrange(value.bits))
    if w.chance(0.3):
        amount = w.let(f"and {w.pool.integer(w.random, value.bits, 0)}, {(1 << value.bits.bit_length() - 1) - 1}")
    w.integer(value.bits, f"{w.random.choice(('shl', 'lshr', 'ashr'))} {value}, {amount}")


def divide(w: Writer) -> None:
    value = w.pool.variable(w.random)
    opcode, divisor = w.random.choice(("udiv", "urem", "sdiv", "srem")), str(w.random.choice((1, 2, 3, -2, -3)))
    if opcode[0] == "u" and w.chance(0.5):
        divisor = w.let(f"or {w.pool.integer(w.random, value.bits, 0)}, 1")
    w.integer(value.bits, f"{opcode} {value}, {divisor}")


def cast(w: Writer) -> None:
    w.resized(recent(w.random, w.pool.integers), w.random.choice((1, *WIDTHS)))


def select(w: Writer) -> None:
    bits = w.pool.variable(w.random).bits
    w.integer(bits, f"select {condition(w)}, {w.pool.integer(w.random, bits)}, {w.pool.integer(w.random, bits)}")


def call(w: Writer) -> None:
    value = w.pool.variable(w.random)
    bits, other = value.bits, w.pool.integer(w.random, value.bits, 0.5)
    match w.random.randrange(5):
        case 0:
            w.integer(bits, f"freeze {value}")
        case 1:
            w.integer(32, f"call i32 @pure({w.pool.integer(w.random, 32)})")
        case 2:
            w.integer(bits, f"call i{bits} @llvm.abs.i{bits}({value}, i1 false)")
        case _:
            name = w.random.choice(("smin", "smax", "umin", "umax", "uadd.sat", "usub.sat"))
            w.integer(bits, f"call i{bits} @llvm.{name}.i{bits}({value}, {other})")


def condition(w: Writer) -> Integer:
    """An old condition, a combination of two, or a new comparison."""
    known = [value for value in w.pool.integers if value.bits == 1]
    if not known or w.chance(0.6):
        return compare(w)
    old = recent(w.random, known)
    if w.chance(0.6):
        return old
    new = compare(w)
    forms = (f"and {old}, {new.name}", f"or {old}, {new.name}", f"xor {old}, {new.name}", f"xor {new}, true")
    return w.integer(1, w.random.choice((*forms, f"select {old}, {new}, i1 false", f"select {old}, i1 true, {new}")))


def compare(w: Writer) -> Integer:
    lhs = w.pool.variable(w.random)
    predicate, rhs = w.random.choice(_PREDICATES), w.pool.integer(w.random, lhs.bits, 0.6)
    if earlier := _within_reach(w, w.comparisons, 0.55):
        predicate = earlier[0] if w.chance(0.3) else predicate
        _, lhs, rhs = earlier
        if w.chance(0.2):
            lhs = w.integer(lhs.bits, f"add {lhs}, {w.random.choice((1, -1, 2))}")
        if not rhs.name.startswith("%"):
            rhs = literal(int(rhs.name) + w.random.choice((0, 0, 1, -1)), rhs.bits)
    w.comparisons.append((predicate, lhs, rhs))
    if w.chance(0.15):
        lhs, rhs = rhs, lhs
    return w.integer(1, f"icmp {predicate} {lhs}, {rhs.name}")


def _within_reach(
    w: Writer, earlier: list[tuple[str, Integer, Integer]], probability: float
) -> tuple[str, Integer, Integer] | None:
    usable = [each for each in earlier if w.pool.has(each[1]) and w.pool.has(each[2])] if w.chance(probability) else []
    return recent(w.random, usable) if usable else None


STATEMENTS: dict[Callable[[Writer], object], int] = {
    binary: 8,
    flagged: 1,
    shift: 1,
    divide: 1,
    cast: 2,
    select: 2,
    call: 1,
    condition: 3,
}
