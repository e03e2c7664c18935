"""Which bytes of a slot each of its uses touches."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from passmgr.analyses import constant_step, strip_offsets
from passmgr.ir import (
    Alloca,
    ArrayType,
    BitCast,
    Call,
    ConstantInt,
    DataLayout,
    GetElementPtr,
    Instruction,
    Load,
    Phi,
    Select,
    Store,
    StructType,
    Type,
    Value,
)

_MOST_LEAVES = 64
_COPIES = ("memcpy", "memcpy.inline", "memmove")
_FILLS = ("memset", "memset.inline")


class Slice(NamedTuple):
    """Bytes `begin` to `end`, touched by `user`. `type` is None for a copy or a fill, which can be cut anywhere."""

    begin: int
    end: int
    user: Instruction
    writes: bool
    type: Type | None
    path: tuple[int, ...] = ()  # Which part this is of an aggregate that is loaded or stored whole.


@dataclass
class Uses:
    slot: Alloca
    size: int
    offsets: dict[Value, int]  # The slot and the addresses computed from it, each after its base.
    slices: list[Slice] = field(default_factory=list)
    markers: list[Call] = field(default_factory=list)
    joins: list[Phi | Select] = field(default_factory=list)


def slot_size(slot: Alloca, layout: DataLayout) -> int | None:
    size = layout.alloc_size(slot.allocated_type)
    return size * (slot.count or 0) if size is not None and slot.is_static and not slot.flags else None


def find_uses(slot: Alloca, layout: DataLayout) -> Uses | None:
    """None if any use is out of sight, out of bounds, volatile or atomic, or at an offset that is not constant."""
    size = slot_size(slot, layout)
    if not size:
        return None
    uses = Uses(slot, size, {slot: 0})
    pointers: list[Instruction] = [slot]
    for pointer in pointers:
        offset = uses.offsets[pointer]
        for user in pointer.users:
            if isinstance(user, Load | Store):
                if not user.is_simple or (isinstance(user, Store) and user.value is pointer):
                    return None
                leaves = _leaves(user.access_type, offset, layout)
                if not leaves:
                    return None
                writes = isinstance(user, Store)
                uses.slices += [Slice(begin, end, user, writes, type, path) for begin, end, type, path in leaves]
            elif isinstance(user, GetElementPtr | BitCast):
                step = constant_step(user, layout)
                if step is None or user in uses.offsets:
                    return None
                uses.offsets[user] = offset + step
                pointers.append(user)
            elif isinstance(user, Phi | Select):
                uses.joins.append(user)
            elif not isinstance(user, Call) or not _add_call(uses, user, pointer):
                return None
    return uses if all(each.begin >= 0 and each.end <= size for each in uses.slices) else None


def base_slot(pointer: Value, layout: DataLayout) -> tuple[Alloca, int] | None:
    """The slot that a pointer lies a constant distance from, and that distance."""
    pointer, offset = strip_offsets(pointer, layout, max_steps=None)
    return (pointer, offset) if isinstance(pointer, Alloca) else None


def _add_call(uses: Uses, call: Call, pointer: Value) -> bool:
    if call.lifetime_pointer is pointer:
        uses.markers.append(call)
        return True
    intrinsic = call.intrinsic
    if intrinsic not in _COPIES + _FILLS or call.is_volatile or call.details.bundles or len(call.arguments) < 4:
        return False
    length, begin = call.arguments[2], uses.offsets[pointer]
    if not isinstance(length, ConstantInt) or (intrinsic in _FILLS and not isinstance(call.arguments[1], ConstantInt)):
        return False
    for index in (0, 1):
        if call.arguments[index] is pointer:
            uses.slices.append(Slice(begin, begin + length.value, call, index == 0, None))
    return True


def _leaves(whole: Type, offset: int, layout: DataLayout) -> list[tuple[int, int, Type, tuple[int, ...]]] | None:
    """The scalars and vectors that make up a type: the bytes, type and path of each. None if there are too many."""
    leaves: list[tuple[int, int, Type, tuple[int, ...]]] = []
    pending: list[tuple[Type, int, tuple[int, ...]]] = [(whole, offset, ())]
    while pending:
        type, begin, path = pending.pop()
        size = layout.store_size(type)
        if size is None or len(path) + len(leaves) + len(pending) > _MOST_LEAVES:
            return None
        if isinstance(type, StructType):
            parts = list(zip(type.fields, layout.field_offsets(type), strict=True))
        elif isinstance(type, ArrayType):
            stride = layout.alloc_size(type.element) or 0
            parts = [(type.element, index * stride) for index in range(min(type.count, _MOST_LEAVES + 2))]
        else:
            leaves.append((begin, begin + size, type, path))
            continue
        if size:
            pending += [(part, begin + at, (*path, index)) for index, (part, at) in enumerate(parts)][::-1]
    return leaves
