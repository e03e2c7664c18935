"""Statements on floats. The bits of a NaN may differ from run to run, so they never reach an integer or memory."""

from __future__ import annotations

from collections.abc import Callable

from campaign.functions.arithmetic import condition
from campaign.functions.pool import Typed, recent
from campaign.functions.writer import Writer

BITS = {"float": 32, "double": 64}
_INFINITY, _NAN = "0x7FF0000000000000", "0x7FF8000000000000"
_CONSTANTS = ("0.0", "0.0", "-0.0", "-0.0", "1.0", "1.0", "-1.0", "2.0", "0.5", "-2.5", "16777216.0", _INFINITY, _NAN)
_PREDICATES = ("ord", "uno", *(kind + test for kind in "ou" for test in ("eq", "ne", "lt", "le", "gt", "ge")))


def constant(w: Writer, type: str) -> Typed:
    return Typed(w.random.choice(_CONSTANTS), type)


def make(w: Writer) -> Typed:
    type = w.random.choice(list(BITS))
    match w.random.randrange(4):
        case 0:
            return w.typed(type, f"bitcast {w.pool.integer(w.random, BITS[type])} to {type}")
        case 1:
            return w.typed(type, f"load {type}, {w.pool.pointer(w.random, BITS[type] // 8)}, align 1")
        case _:
            integer = w.pool.integer(w.random, w.random.choice((8, 32)))
            return w.typed(type, f"{w.random.choice(('sitofp', 'uitofp'))} {integer} to {type}")


def compute(w: Writer) -> None:
    lhs = _any(w)
    type, rhs = lhs.type, _like(w, lhs)
    if w.chance(0.3):
        lhs, rhs = rhs, lhs
    match w.random.randrange(9):
        case 0:
            result = w.typed(type, f"fneg {lhs}")
        case 1:
            result = w.typed(type, f"call {type} @llvm.fabs.f{BITS[type]}({lhs})")
        case 2:
            opcode, other = ("fpext", "double") if type == "float" else ("fptrunc", "float")
            result = w.typed(other, f"{opcode} {lhs} to {other}")
        case 3:
            result = w.typed(type, f"select {condition(w)}, {lhs}, {rhs}")
        case _:
            opcode = w.random.choice(("fadd", "fsub", "fmul", "fdiv"))
            result = w.typed(type, f"{opcode} {lhs}, {rhs.name}")
            if w.chance(0.3):
                observe(w, w.typed(type, f"{opcode} {rhs}, {lhs.name}"))
    if w.chance(0.6):
        observe(w, result)


def compare(w: Writer) -> None:
    """Equal floats need not be the same: 0.0 equals -0.0."""
    lhs = _any(w)
    rhs = _like(w, lhs)
    holds = w.integer(1, f"fcmp {w.random.choice(_PREDICATES)} {lhs}, {rhs.name}")
    if w.chance(0.4):
        observe(w, w.typed(lhs.type, f"select {holds}, {lhs}, {rhs}"))


def truncate(w: Writer) -> None:
    """`fptosi` is poison out of range, where the select does not take it."""
    value = _any(w)
    size = w.let(f"call {value.type} @llvm.fabs.f{BITS[value.type]}({value})")
    fits = w.let(f"fcmp olt {value.type} {size}, 128.0")
    w.integer(8, f"select i1 {fits}, i8 {w.let(f'fptosi {value} to i8')}, i8 0")


def store(w: Writer) -> None:
    value = _without_nan(w, _any(w))
    w.do(f"store {value}, {w.pool.pointer(w.random, BITS[value.type] // 8)}, align 1")


def observe(w: Writer, value: Typed) -> None:
    bits = BITS[value.type]
    w.observe(w.integer(bits, f"bitcast {_without_nan(w, value)} to i{bits}"))


def _without_nan(w: Writer, value: Typed) -> Typed:
    return w.typed(value.type, f"select i1 {w.let(f'fcmp ord {value}, 0.0')}, {value}, {value.type} 3.0")


def _any(w: Writer) -> Typed:
    found = [value for value in w.pool.typed if value.type in BITS]
    return recent(w.random, found) if found and w.chance(0.85) else make(w)


def _like(w: Writer, model: Typed) -> Typed:
    return w.pool.like(w.random, constant(w, model.type), 0.5)


STATEMENTS: dict[Callable[[Writer], object], int] = {make: 1, compute: 6, compare: 2, truncate: 1, store: 1}
