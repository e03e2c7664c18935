"""Branches that protect something: the code behind one is safe only there, so it must not be moved above it."""

from __future__ import annotations

from collections.abc import Callable

from campaign.functions import arithmetic, memory
from campaign.functions.pool import Integer, Pointer
from campaign.functions.writer import Writer

Guard = tuple[Integer, Callable[[], object]]
"""A condition, and what to write in a block that is entered only when it is true."""


def guard(w: Writer) -> Guard:
    return w.random.choice((_divisor, _pointer, _difference, _assumption))(w)


def _divisor(w: Writer) -> Guard:
    divisor = w.pool.variable(w.random)
    dividend, opcode = w.pool.integer(w.random, divisor.bits), w.random.choice(("udiv", "urem"))
    return w.integer(1, f"icmp ne {divisor}, 0"), lambda: w.integer(
        divisor.bits, f"{opcode} {dividend}, {divisor.name}"
    )


def _pointer(w: Writer) -> Guard:
    real = w.pool.standing_for(w.random, Pointer("", 4, 1))
    maybe = w.let(f"select {arithmetic.condition(w)}, {real}, ptr null")

    def use() -> None:
        w.pool.pointers.append(Pointer(maybe, real.room, real.align))
        memory.read(w, w.pool.pointers[-1], 32)

    return w.integer(1, f"icmp ne ptr {maybe}, null"), use


def _difference(w: Writer) -> Guard:
    lhs = w.pool.variable(w.random)
    rhs = w.pool.integer(w.random, lhs.bits)
    difference = Integer(w.let(f"sub nuw {lhs}, {rhs.name}"), lhs.bits)
    w.expressions.append(("sub", lhs, rhs))
    return w.integer(1, f"icmp uge {lhs}, {rhs.name}"), lambda: w.pool.integers.append(difference)


def _assumption(w: Writer) -> Guard:
    holds = arithmetic.compare(w)
    return holds, lambda: w.do(f"call void @llvm.assume({holds})")
