"""Writes that leave memory as it was.

Each rule needs an earlier access that dominates the write, with no clobber between the two. Their `!tbaa` tags must
agree too: a later load may be told apart from the earlier access by a tag that the write did not have.
"""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.ir import PTR, Call, ConstantInt, FloatType, Instruction, IntType, Load, Null, Store, Value, zero
from passmgr_ssa.aliased import MemorySSA, Version
from passmgr_ssa.aliased.effects import COPIES, FILLS
from passmgr_ssa.dse.writes import Write, as_write, is_plain_write


def redundant_writes(writes: Sequence[Write], memory: MemorySSA) -> list[Write]:
    """Those of `writes`, which come in dominance order, that change nothing."""
    found = []
    # Looking for a clobber is costly, so it waits until something similar has been seen.
    stored: set[tuple[Value, int, Value]] = set()
    filled: set[Value] = set()
    for write in writes:
        instruction, address = write.instruction, memory.escape.address(write.pointer)
        if isinstance(instruction, Store):
            key = (address.object, address.offset, instruction.value)
            may_repeat = key in stored or (address.object in filled and _repeated_byte(instruction) is not None)
            stored.add(key)
            redundant = _stores_back(instruction, write, memory) or (may_repeat and _repeats(write, memory))
        elif isinstance(instruction, Call) and instruction.intrinsic in COPIES:
            redundant = write.size == 0 or memory.escape.distance(write.pointer, instruction.operands[1]) == 0
        else:
            redundant = write.size == 0 or (address.object in filled and _repeats(write, memory))
            filled.add(address.object)
        if redundant:
            found.append(write)
    return found


def _stores_back(store: Store, write: Write, memory: MemorySSA) -> bool:
    load = store.value
    return (
        isinstance(load, Load)
        and load.is_simple
        and memory.escape.distance(load.pointer, write.pointer) == 0
        and _tags_agree(load, store)
        and _clobber(load, load.pointer, write, memory) is _clobber(store, write.pointer, write, memory)
    )


def _repeats(write: Write, memory: MemorySSA) -> bool:
    later = write.instruction
    if write.size is None:
        return False
    earlier = _clobber(later, write.pointer, write, memory).instruction
    if earlier is None or not is_plain_write(earlier) or not _tags_agree(earlier, later):
        return False
    _, pointer, size = as_write(earlier, memory)
    start = memory.escape.distance(pointer, write.pointer)
    if isinstance(earlier, Store):
        return start == 0 and isinstance(later, Store) and later.value is earlier.value
    byte = _repeated_byte(earlier)
    inside = start is not None and size is not None and 0 <= start <= size - write.size
    return inside and byte is not None and byte == _repeated_byte(later)


def _clobber(access: Instruction, pointer: Value, write: Write, memory: MemorySSA) -> Version:
    # Tags play no part here: C lets a store of another type reuse the memory, and this write would then restore it.
    return memory.clobber_from(memory.version_seen(access), pointer, write.size)


def _repeated_byte(write: Instruction) -> int | None:
    """The constant that every written byte gets, if there is one."""
    if isinstance(write, Call):
        value = write.operands[1]
        return value.value if write.intrinsic in FILLS and isinstance(value, ConstantInt) else None
    value = write.operands[0]
    if isinstance(value, ConstantInt):
        if not isinstance(value.type, IntType) or value.type.bits % 8:
            return None
        data = set(value.value.to_bytes(value.type.bits // 8, "little"))
        return data.pop() if len(data) == 1 else None
    if isinstance(value, Null):  # Outside the default address space, null need not be all zeros.
        return 0 if value.type is PTR else None
    return 0 if isinstance(value.type, FloatType) and value is zero(value.type) else None


def _tags_agree(earlier: Instruction, later: Instruction) -> bool:
    return earlier.get_metadata("tbaa") in (None, later.get_metadata("tbaa"))
