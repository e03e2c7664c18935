"""Statements on vectors of integers, whose lanes meet memory and integers in the order of the layout."""

from __future__ import annotations

from collections.abc import Callable

from campaign.functions import pool
from campaign.functions.pool import Typed, recent
from campaign.functions.writer import Writer

SHAPES = {f"<{count} x i{bits}>": (count, bits) for count, bits in ((4, 8), (2, 16), (8, 8), (4, 16), (2, 32), (4, 32))}


def constant(w: Writer, type: str) -> Typed:
    count, bits = SHAPES[type]
    lanes = [str(pool.constant(w.random, bits)) for _ in range(count)]
    return Typed(w.random.choice((f"<{', '.join(lanes)}>", f"splat ({lanes[0]})", "zeroinitializer")), type)


def make(w: Writer) -> Typed:
    type = w.random.choice(list(SHAPES))
    count, bits = SHAPES[type]
    if w.chance(0.4):
        return w.typed(type, f"load {type}, {w.pool.pointer(w.random, count * bits // 8)}, align 1")
    if count * bits <= 64 and w.chance(0.5):
        return w.typed(type, f"bitcast {w.pool.integer(w.random, count * bits)} to {type}")
    vector = "poison"
    for lane in w.random.sample(range(count), count):
        vector = w.let(f"insertelement {type} {vector}, {w.pool.integer(w.random, bits)}, i32 {lane}")
    w.pool.typed.append(Typed(vector, type))
    return w.pool.typed[-1]


def compute(w: Writer) -> None:
    lhs = _any(w)
    type, rhs = lhs.type, w.pool.like(w.random, constant(w, lhs.type), 0.5)
    count, bits = SHAPES[type]
    if w.chance(0.3):
        lhs, rhs = rhs, lhs
    match w.random.randrange(9):
        case 0:
            mask = ", ".join(f"i32 {w.random.randrange(2 * count)}" for _ in range(count))
            result = w.typed(type, f"shufflevector {lhs}, {rhs}, <{count} x i32> <{mask}>")
        case 1:
            test = w.let(f"icmp {w.random.choice(('eq', 'ne', 'slt', 'uge'))} {lhs}, {rhs.name}")
            result = w.typed(type, f"select <{count} x i1> {test}, {rhs}, {lhs}")
        case 2:
            result = w.typed(type, f"insertelement {lhs}, {w.pool.integer(w.random, bits)}, {_lane(w, count)}")
        case 3:
            other = w.random.choice([each for each, (n, width) in SHAPES.items() if n * width == count * bits])
            result = w.typed(other, f"bitcast {lhs} to {other}")
        case 4:
            other = w.random.choice([each for each, (n, _) in SHAPES.items() if n == count])
            wider = SHAPES[other][1] - bits
            opcode = "bitcast" if not wider else "trunc" if wider < 0 else w.random.choice(("zext", "sext"))
            result = w.typed(other, f"{opcode} {lhs} to {other}")
        case 5:
            opcode = w.random.choice(("shl", "lshr", "ashr", "udiv", "srem"))
            amounts = ", ".join(f"i{bits} {w.random.randrange(1, bits)}" for _ in range(count))
            result = w.typed(type, f"{opcode} {lhs}, <{amounts}>")
        case _:
            result = w.typed(type, f"{w.random.choice(('add', 'sub', 'mul', 'and', 'or', 'xor'))} {lhs}, {rhs.name}")
    if w.chance(0.6):
        observe(w, result)


def store(w: Writer) -> None:
    value = _any(w)
    count, bits = SHAPES[value.type]
    w.do(f"store {value}, {w.pool.pointer(w.random, count * bits // 8)}, align 1")


def observe(w: Writer, value: Typed) -> None:
    count, bits = SHAPES[value.type]
    if count * bits <= 64 and w.chance(0.5):
        w.observe(w.integer(count * bits, f"bitcast {value} to i{count * bits}"))
    else:
        w.observe(w.integer(bits, f"extractelement {value}, {_lane(w, count)}"))


def _lane(w: Writer, count: int) -> str:
    if w.chance(0.75):
        return f"i32 {w.random.randrange(count)}"
    return f"i32 {w.let(f'and {w.pool.integer(w.random, 32)}, {count - 1}')}"


def _any(w: Writer) -> Typed:
    found = [value for value in w.pool.typed if value.type in SHAPES]
    return recent(w.random, found) if found and w.chance(0.85) else make(w)


STATEMENTS: dict[Callable[[Writer], object], int] = {make: 1, compute: 6, store: 2}
