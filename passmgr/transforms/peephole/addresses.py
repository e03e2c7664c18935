"""Rules for `getelementptr`.

    %p = getelementptr i8, ptr %base, i64 %wide     ; %wide = sext %i
    load i8, ptr %p
    %j = add nsw i32 %i, 1
    %far = sext i32 %j to i64
    %q = getelementptr i8, ptr %base, i64 %far      ; becomes %p + 1, and %j and %far go

`%p` can be built on only since it has been accessed, and so is known not to be poison.
"""

from __future__ import annotations

from collections.abc import Callable

from passmgr.ir import (
    I8,
    ConstantInt,
    DataLayout,
    DominatorTree,
    GetElementPtr,
    Instruction,
    IntType,
    Load,
    Store,
    Value,
)
from passmgr.ir.folding.addresses import constant_step, split_index

_MOST_USERS = 8


class AddressRules:
    def __init__(self, layout: DataLayout, dominators: Callable[[], DominatorTree]) -> None:
        self._layout, self._dominators = layout, dominators
        self._latest: dict[tuple[Value, Value, int], tuple[GetElementPtr, int]] = {}

    def shorten(self, gep: GetElementPtr) -> Value | None:
        inner = gep.pointer
        if type(inner) is not GetElementPtr and type(gep.operands[-1]) is ConstantInt:
            return None
        step = self._layout.gep_offset(gep)
        if step is None or len(step.scaled) > 1:
            return None
        if step.scaled:
            return self._rebase(gep, step.constant, *step.scaled[0])
        first = constant_step(inner, self._layout)
        if first is None or not isinstance(inner, GetElementPtr):
            return None
        return self._offset(inner.pointer, first + step.constant, "inbounds" in inner.flags & gep.flags)

    def _rebase(self, gep: GetElementPtr, constant: int, index: Value, scale: int) -> Value | None:
        bits = self._layout.index_bits(gep.type)
        if not isinstance(index.type, IntType) or index.type.bits != bits:
            return None
        base, added = split_index(index, bits)
        offset, key = constant + added * scale, (gep.pointer, base, scale)
        earlier, start = self._latest.get(key, (None, 0))
        saves = isinstance(index, Instruction) and index is not base and index.user_count == 1
        if earlier is not None and not earlier.is_erased and self._was_accessed(earlier, gep):
            return self._offset(earlier, offset - start, "inbounds" in earlier.flags & gep.flags) if saves else None
        self._latest[key] = gep, offset
        return None

    def _was_accessed(self, pointer: GetElementPtr, at: Instruction) -> bool:
        users = pointer.users if pointer.user_count <= _MOST_USERS else ()
        accesses = (user for user in users if isinstance(user, Load | Store) and user.pointer is pointer)
        return any(self._dominators().is_available(access, at) for access in accesses)

    def _offset(self, pointer: Value, size: int, is_inside: bool) -> Value:
        amount = ConstantInt(IntType(self._layout.index_bits(pointer.type)), size)
        return GetElementPtr(I8, pointer, [amount], ("inbounds",) * (is_inside and amount.signed == size))
