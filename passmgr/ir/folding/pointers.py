"""Addresses: constant offsets, `getelementptr`, and comparisons between objects."""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.ir.basics.constants import Constant, ConstantExpr, ConstantInt, Null, Poison, Undef
from passmgr.ir.basics.types import I8, PTR, IntType, PointerType
from passmgr.ir.basics.values import Value
from passmgr.ir.folding.addresses import strip_offsets
from passmgr.ir.folding.operands import integer_in
from passmgr.ir.functions.function import Function
from passmgr.ir.globals import GlobalVariable
from passmgr.ir.instructions.calls import Call
from passmgr.ir.instructions.memory import Alloca, GetElementPtr
from passmgr.ir.layout import DataLayout

_MAX_USERS = 32


def simplify_gep(gep: GetElementPtr, operands: Sequence[Value], layout: DataLayout | None) -> Value | None:
    """The base if no index moves it, or one constant for each address within a global."""
    base, indices = operands[0], operands[1:]
    if any(type(operand) is Poison for operand in operands):
        return Poison(gep.type)
    if base.type is gep.type and all(integer_in(index) == 0 for index in indices):
        return base
    if layout is None or not isinstance(base, Constant) or type(gep.type) is not PointerType:
        return None
    numbers = [index for index in indices if isinstance(index, ConstantInt)]
    if len(numbers) != len(indices):
        return None
    root, offset = _unsigned_offset(
        ConstantExpr(gep.type, "getelementptr", (base, *numbers), (), gep.source_type), layout
    )
    if not isinstance(root, GlobalVariable) or root.has_keyword("thread_local"):
        return None
    if not offset:
        return root
    # One spelling for each address. It is `inbounds` by the size of the global, whatever the instruction promised.
    inside = offset <= _sure_size(root, layout)
    index = ConstantInt(IntType(layout.index_bits(gep.type)), offset)
    return ConstantExpr(gep.type, "getelementptr", (root, index), ("inbounds",) * inside, I8)


def are_equal_pointers(lhs: Value, rhs: Value, layout: DataLayout) -> bool | None:
    """Whether two pointers have the same address, judged by the objects that they point into."""
    (left, left_offset), (right, right_offset) = _unsigned_offset(lhs, layout), _unsigned_offset(rhs, layout)
    if left is right:
        if type(left) is Undef:
            return None
        differ = (left_offset - right_offset) % (1 << layout.least_index_bits(lhs.type))
        return False if differ else left_offset == right_offset or None
    if lhs.type is not PTR:
        return None
    if type(right) is Null and not right_offset:
        return False if is_object(left) and (not left_offset or left_offset < _sure_size(left, layout)) else None
    # One past the end of an object can be the start of another.
    if not (left_offset < _sure_size(left, layout) and right_offset < _sure_size(right, layout)):
        return None
    if type(left) is Alloca and type(right) is Alloca:
        return False if _is_always_live(left) and _is_always_live(right) else None
    return False if _has_own_address(left) and _has_own_address(right) else None


def is_object(pointer: Value) -> bool:
    """Whether it is the address of a stack slot or a global that surely exists, and so is not null."""
    if pointer.type is not PTR:
        return False
    if isinstance(pointer, GlobalVariable) and pointer.get_metadata("absolute_symbol"):
        return False
    return type(pointer) is Alloca or (
        isinstance(pointer, GlobalVariable | Function) and pointer.linkage != "extern_weak"
    )


def _unsigned_offset(pointer: Value, layout: DataLayout) -> tuple[Value, int]:
    """An offset before the start of an object is then greater than the object's size."""
    base, offset = strip_offsets(pointer, layout)
    return base, offset and offset % (1 << layout.index_bits(base.type))


def _sure_size(pointer: Value, layout: DataLayout) -> int:
    if type(pointer) is Alloca:
        return (layout.alloc_size(pointer.allocated_type) or 0) * (pointer.count or 0)
    if not isinstance(pointer, GlobalVariable | Function) or pointer.is_interposable:
        return 0
    return layout.alloc_size(pointer.value_type) or 0 if isinstance(pointer, GlobalVariable) else 1


def _has_own_address(pointer: Value) -> bool:
    """An `unnamed_addr` global may be merged with another, and two declarations may name one thing."""
    if isinstance(pointer, GlobalVariable | Function):
        return not pointer.has_keyword("unnamed_addr") and not pointer.is_declaration
    return True


def _is_always_live(slot: Alloca) -> bool:
    """Slots that are not live at once may share an address."""
    if slot.is_erased or not slot.is_static or slot.user_count > _MAX_USERS:
        return False
    return not any(isinstance(user, Call) and user.lifetime_pointer is slot for user in slot.users)
