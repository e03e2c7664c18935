"""Statements on memory. Every access is in bounds, aligned as it says, and to bytes that were given a value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from campaign.functions.arithmetic import condition
from campaign.functions.graph import Region
from campaign.functions.pool import Pointer, recent
from campaign.functions.writer import Writer

HELD = Pointer("", 8, 4)
"""What a cell promises of the pointer in it."""

_SCALARS = {"i8": 1, "i16": 2, "i32": 4, "i64": 8}
_AGGREGATES = {"[4 x i32]": 16, "{i32, i16, i8, i8}": 8, "{i64, [2 x i32]}": 16, "[12 x i8]": 12, "<2 x i32>": 8}
_COPIED_AS = {"float": 4, "double": 8, "<2 x i16>": 4, "<2 x i32>": 8, "{i32, i32}": 8, "[2 x i16]": 4, "i24": 3}


def allocate(w: Writer, scope: Region | None = None) -> Pointer:
    type, size = w.random.choice([*(_SCALARS | _AGGREGATES).items(), ("i32", 4), ("i32", 4), ("i64", 8)])
    align = min(size & -size, w.random.choice((4, 8)))
    return Pointer(w.let(f"alloca {type}, align {align}", "slot"), size, align, scope)


def bring_to_life(w: Writer, slot: Pointer) -> None:
    if slot.scope or w.chance(0.4):
        w.do(f"call void @llvm.lifetime.start.p0({slot})")
    if slot.room in _SCALARS.values() and w.chance(0.85):
        w.do(f"store {w.pool.integer(w.random, slot.room * 8)}, {slot}, align {slot.align}")
    elif w.chance(0.5):
        w.do(f"call void @llvm.memset.p0.i64({slot}, {w.pool.integer(w.random, 8, 0.7)}, i64 {slot.room}, i1 false)")
    else:
        source = w.pool.pointer(w.random, slot.room) if w.chance(0.6) else "ptr @table"
        w.do(f"call void @llvm.memcpy.p0.p0.i64({slot}, {source}, i64 {slot.room}, i1 false)")
    w.pool.pointers.append(slot)


def local(w: Writer) -> None:
    bring_to_life(w, allocate(w))


def load(w: Writer) -> None:
    read(w, *_place(w))


def read(w: Writer, pointer: Pointer, bits: int) -> None:
    w.integer(bits, "load " + _access(w, f"i{bits}", pointer, bits, "acquire"))


def store(w: Writer) -> None:
    pointer, bits = _place(w)
    w.do("store " + _access(w, str(w.pool.integer(w.random, bits)), pointer, bits, "release"))


def store_back(w: Writer) -> None:
    """Put back what was loaded, perhaps after something else has written there."""
    pointer, bits = _place(w)
    value = w.integer(bits, f"load i{bits}, {pointer}, align 1")
    if w.chance(0.6):
        w.random.choice((store, call, fill))(w)
    w.do(f"store {value}, {pointer}, align 1")


def reload(w: Writer) -> None:
    """Read a place again after something that may or may not have written there."""
    pointer, bits = _place(w)
    w.do(f"store {w.pool.integer(w.random, bits)}, {pointer}, align 1")
    for statement in w.random.choices((store, store, call, fill, copy, choose, offset), k=w.random.randint(1, 2)):
        statement(w)
    w.observe(w.integer(bits, f"load i{bits}, {pointer}, align 1"))


def lend(w: Writer) -> None:
    """Let an address out, so that a call that is not given it reads and writes there."""
    pointer, address = w.pool.standing_for(w.random, HELD), recent(w.random, w.pool.cells)
    w.do(f"call void @keep({pointer})" if w.chance(0.3) else f"store {pointer}, ptr {address}")
    w.do(f"store {w.pool.integer(w.random, 32)}, {pointer}, align 4")
    w.accesses.append((pointer, 32))
    w.do("call void @meddle()" if address == "@leak" else f"call void @poke(ptr {address})")
    w.random.choice((load, store))(w)


def offset(w: Writer) -> None:
    base = w.pool.pointer(w.random, 4)
    size = w.random.choice([size for size in (1, 2, 4, 4, 8) if 2 * size <= base.room])
    gep = f"getelementptr {w.random.choice(('', 'inbounds ', 'inbounds nuw '))}i{size * 8}, {base}"
    if w.chance(0.3):
        most = 3 if 4 * size <= base.room else 1
        value = w.pool.variable(w.random)
        index = f"i{value.bits} {w.let(f'and {value}, {most}')}"
    else:
        most = w.random.randrange(base.room // size)
        index = f"i64 {most}"
    moved = w.pointer(replace(base, room=base.room - most * size, align=min(base.align, size)), f"{gep}, {index}")
    if index.startswith("i64 ") and "%" not in index and w.chance(0.15):
        w.pointer(base, f"getelementptr inbounds i8, {moved}, i64 {-most * size}")


def field(w: Writer) -> None:
    """The second field of a struct, which is at 4 in some layouts and at 8 in others."""
    base = w.pool.pointer(w.random, 16)
    type = w.random.choice(("{i32, i64}", "{i8, double}", "{ptr, i32}", "{i16, ptr}"))
    w.pointer(
        replace(base, room=base.room - 8, align=min(base.align, 4)), f"getelementptr {type}, {base}, i32 0, i32 1"
    )


def choose(w: Writer) -> None:
    first = w.pool.pointer(w.random)
    second = w.pool.standing_for(w.random, first)
    form = "select {}, {}, {}" if w.chance(0.8) else "call ptr @pick({}, {}, {})"
    w.pointer(first, form.format(condition(w), *w.random.sample((first, second), 2)))


def compare(w: Writer) -> None:
    """Locals whose lifetimes do not overlap may share an address, but these two are both alive."""
    first = w.pool.pointer(w.random)
    other = w.pool.pointer(w.random).name if w.chance(0.8) else "null"
    w.integer(1, f"icmp {w.random.choice(('eq', 'ne'))} {first}, {other}")


def fill(w: Writer) -> None:
    target = w.pool.pointer(w.random, 2)
    byte = w.pool.integer(w.random, 8, 0.6)
    w.do(f"call void @llvm.memset.p0.i64({target}, {byte}, {_length(w, target.room)}, i1 false)")


def copy(w: Writer) -> None:
    target, source = w.pool.pointer(w.random, 4), w.pool.pointer(w.random, 4)
    room = min(target.room, source.room)
    if w.chance(0.35):
        type = w.random.choice([type for type, size in _COPIED_AS.items() if size <= room])
        w.do(f"store {type} {w.let(f'load {type}, {source}, align 1')}, {target}, align 1")
    else:
        apart = target != source and all(each.name.startswith(("%slot", "@")) for each in (target, source))
        name = "memcpy" if apart else "memmove"
        w.do(f"call void @llvm.{name}.p0.p0.i64({target}, {source}, {_length(w, room)}, i1 false)")


def cell(w: Writer) -> None:
    """Keep an address in memory, or get one back."""
    address = recent(w.random, w.pool.cells)
    match w.random.randrange(8):
        case 0 | 1:
            address = w.let("alloca ptr", "cell")
            w.do(f"store {w.pool.standing_for(w.random, HELD)}, ptr {address}")
            w.pool.cells.append(address)
        case 2 | 3:
            w.do(f"store {w.pool.standing_for(w.random, HELD)}, ptr {address}")
        case 4:
            target = w.random.choice(w.pool.cells)
            w.do(f"call void @llvm.memmove.p0.p0.i64(ptr {target}, ptr {address}, i64 {w.pointer_size}, i1 0)")
        case _:
            w.pointer(HELD, f"load ptr, ptr {address}")


def call(w: Writer) -> None:
    pointer = w.pool.pointer(w.random, 4)
    match w.random.randrange(10):
        case 0 | 1:
            w.integer(32, f"call i32 @{w.random.choice(('peek', 'peek.declared'))}({pointer})")
        case 2 | 3:
            w.do(f"call void @{w.random.choice(('bump', 'bump.declared'))}({pointer})")
        case 4:
            w.pointer(
                replace(pointer, room=pointer.room - 2, align=min(pointer.align, 2)), f"call ptr @skip({pointer})"
            )
        case 5:
            w.do(f"call void @keep({w.pool.standing_for(w.random, HELD)})")
        case 6:
            w.pointer(pointer, f"inttoptr i64 {w.let(f'ptrtoint {pointer} to i64')} to ptr")
        case 7:
            operation = w.random.choice(("add", "xchg", "xor"))
            target, value = w.pool.pointer(w.random, 4, 4), w.pool.integer(w.random, 32)
            w.integer(32, f"atomicrmw {operation} {target}, {value} {w.random.choice(('monotonic', 'seq_cst'))}")
        case _:
            w.do(f"call void @poke(ptr {w.random.choice(w.pool.cells)})" if w.chance(0.4) else "call void @meddle()")


def _place(w: Writer) -> tuple[Pointer, int]:
    earlier = [access for access in w.accesses if access[0] in w.pool.pointers]
    if earlier and w.chance(0.4):
        return recent(w.random, earlier)
    pointer = w.pool.pointer(w.random)
    sizes = [size for size in (1, 2, 4, 4, 4, 8) if size <= pointer.room]
    w.accesses.append((pointer, 8 * (sizes[-1] if pointer.room <= 8 and w.chance(0.6) else w.random.choice(sizes))))
    return w.accesses[-1]


def _access(w: Writer, what: str, pointer: Pointer, bits: int, ordering: str) -> str:
    align = min(pointer.align, bits // 8)
    if align * 8 == bits and w.chance(0.03):
        return f"atomic {what}, {pointer} {w.random.choice(('unordered', ordering))}, align {align}"
    return f"{'volatile ' if w.chance(0.02) else ''}{what}, {pointer}, align {align}"


def _length(w: Writer, room: int) -> str:
    if w.chance(0.15):
        return f"i64 {w.let(f'and {w.pool.integer(w.random, 64, 0)}, {(1 << room.bit_length() - 1) - 1}')}"
    return f"i64 {room if w.chance(0.4) else w.random.randint(0, room)}"


STATEMENTS: dict[Callable[[Writer], object], int] = {
    load: 9,
    store: 9,
    store_back: 1,
    reload: 2,
    lend: 2,
    offset: 4,
    field: 1,
    choose: 2,
    compare: 1,
    local: 2,
    fill: 1,
    copy: 2,
    cell: 3,
    call: 4,
}
