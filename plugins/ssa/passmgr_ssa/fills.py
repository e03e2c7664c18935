"""Turn neighbouring stores of zero into one `memset`, as a constructor of three null pointers wants.

The fill stands where the last store did. Nothing between the stores touches memory or leaves, so nobody can tell.
"""

from __future__ import annotations

from typing import NamedTuple

from passmgr.analyses import strip_offsets
from passmgr.ir import (
    FALSE,
    I8,
    PTR,
    VOID,
    Block,
    Builder,
    ConstantFloat,
    ConstantInt,
    DataLayout,
    Instruction,
    IntType,
    Null,
    Store,
    Value,
    zero,
)
from passmgr.transforms import erase_dead

_FEWEST_STORES = 3
_FEWEST_BYTES = 16


class _Zeroed(NamedTuple):
    start: int
    end: int
    store: Store


def form_fills(block: Block) -> int:
    """Say how many fills were made."""
    function, made = block.function, 0
    run: dict[Value, list[_Zeroed]] = {}
    for instruction in block.instructions:
        if type(instruction) is Store and (size := _zeroed_bytes(instruction, function.module.layout)):
            base, offset = strip_offsets(instruction.pointer, function.module.layout)
            run.setdefault(base, []).append(_Zeroed(offset, offset + size, instruction))
        elif run and _ends_run(instruction):
            if not any(map(function.attributes.has, ('"no-builtins"', '"no-builtin-memset"'))):
                made += sum(_fill(stretch) for stores in run.values() for stretch in _stretches(stores))
            run = {}
    return made


def _zeroed_bytes(store: Store, layout: DataLayout) -> int | None:
    value = store.value
    if not isinstance(value, ConstantInt | ConstantFloat | Null) or value is not zero(value.type):
        return None
    if not store.is_simple or store.pointer.type is not PTR or (type(value) is Null and value.type is not PTR):
        return None
    size = layout.store_size(value.type)
    return size if size and size * 8 == layout.bit_size(value.type) and layout.is_integral(PTR) else None


def _ends_run(instruction: Instruction) -> bool:
    if instruction.is_terminator or instruction.may_read or instruction.may_write:
        return True
    return not instruction.always_continues


def _stretches(stores: list[_Zeroed]) -> list[list[_Zeroed]]:
    """The groups of stores that follow one another in memory with no gap."""
    found: list[list[_Zeroed]] = []
    for each in sorted(stores, key=lambda each: each.start):
        if not found or each.start != found[-1][-1].end:
            found.append([])
        found[-1].append(each)
    return found


def _fill(stretch: list[_Zeroed]) -> bool:
    first, size = stretch[0].store, stretch[-1].end - stretch[0].start
    if len(stretch) < _FEWEST_STORES or size < _FEWEST_BYTES or first.function.name == "memset":
        return False
    last = first
    for each in stretch:
        last = each.store if last.comes_before(each.store) else last
    length = ConstantInt(IntType(first.function.module.layout.index_bits(PTR)), size)
    fill = Builder.before(last).intrinsic(f"llvm.memset.p0.{length.type}", VOID, first.pointer, zero(I8), length, FALSE)
    fill.argument_attributes = [[f"align {first.align or 1}"], [], [], []]
    for each in stretch:
        each.store.erase()
        erase_dead([each.store.pointer])
    return True
