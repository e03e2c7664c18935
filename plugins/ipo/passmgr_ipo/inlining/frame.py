"""The callee's stack frame, inside the caller's."""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.ir import (
    FALSE,
    I64,
    PTR,
    VOID,
    Alloca,
    Argument,
    Builder,
    CallBase,
    ConstantInt,
    Instruction,
    Null,
    PtrToInt,
    Type,
    Value,
)


def copy_byval(call: CallBase, parameter: Argument, type: Type) -> Alloca:
    """Make the copy that the call would have made of a `byval` argument, just before the call."""
    builder, layout = Builder.before(call), call.function.module.layout
    stated = parameter.attributes.get("align")
    slot = builder.alloca(type, max(int(stated), layout.align_of(type)) if stated else None, parameter.name)
    known = layout.alloc_size(type)
    size: Value = ConstantInt(I64, known or 0)
    if known is None:
        size = builder.insert(PtrToInt(builder.gep(type, Null(), 1), I64))
    _mark(builder, "start", slot)
    builder.intrinsic("llvm.memcpy.p0.p0.i64", VOID, slot, call.arguments[parameter.index], size, FALSE)
    return slot


def bound_lifetimes(
    call: CallBase, slots: Sequence[Alloca], byval: Sequence[Alloca], exits: Sequence[Instruction]
) -> None:
    """Say that the callee's slots live only from the call to its `exits`, so that later code may reuse the space."""
    unmarked = [slot for slot in slots if slot.is_used and not slot.flags and not _has_markers(slot)]
    for slot in unmarked:
        _mark(Builder.before(call), "start", slot)
    for place in exits:
        for slot in (*unmarked, *byval):
            _mark(Builder.before(place), "end", slot)


def restore_stack(call: CallBase, pointer: Type, exits: Sequence[Instruction]) -> None:
    """Free the callee's dynamic slots where it returned. Otherwise a call in a loop would overflow the stack."""
    suffix = f"p{getattr(pointer, 'address_space', 0)}"
    saved = Builder.before(call).intrinsic(f"llvm.stacksave.{suffix}", pointer)
    for place in exits:
        Builder.before(place).intrinsic(f"llvm.stackrestore.{suffix}", VOID, saved)


def _has_markers(slot: Alloca) -> bool:
    return any(isinstance(user, CallBase) and user.lifetime_pointer is slot for user in slot.users)


def _mark(builder: Builder, edge: str, slot: Alloca) -> None:
    if slot.type is not PTR:
        return
    module = slot.function.module
    declared = [module.get(f"llvm.lifetime.{each}.p0") for each in ("start", "end")]
    # Up to LLVM 21 a marker takes a size first, where -1 stands for the whole slot.
    takes_size = any(len(getattr(each, "parameter_attributes", ())) == 2 for each in declared)
    builder.intrinsic(f"llvm.lifetime.{edge}.p0", VOID, *[ConstantInt(I64, -1)] * takes_size, slot)
