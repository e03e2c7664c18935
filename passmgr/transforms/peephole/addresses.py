"""Rules for `getelementptr`, and for the differences and comparisons of what it gives."""

from __future__ import annotations

from passmgr.ir import (
    I8,
    PTR,
    Add,
    ArrayType,
    BinaryOp,
    ConstantInt,
    GetElementPtr,
    ICmp,
    Instruction,
    IntType,
    Load,
    Mul,
    Null,
    PtrToInt,
    Store,
    Sub,
    Value,
)
from passmgr.ir.basics.types import element_at
from passmgr.ir.folding.addresses import constant_step, split_index
from passmgr.ir.folding.operands import width_of
from passmgr.transforms.peephole.arithmetic import as_multiple, constant_divisor
from passmgr.transforms.peephole.comparisons import EQUALITIES, whole_pointer
from passmgr.transforms.peephole.maker import Maker, is_spare
from passmgr.transforms.peephole.rules import rule

_MOST_USERS = 8
_MOST_STEPS = 3


@rule(
    GetElementPtr,
    GetElementPtr,
    example="%a = getelementptr i32, ptr %p, i64 1; %r = getelementptr i8, ptr %a, i64 2",
    miss=("i64 1", "i64 %i"),
    basic=True,
)
def add_offsets(it: GetElementPtr, make: Maker) -> Value | None:
    """Two constant offsets are one."""
    inner = it.pointer
    if not isinstance(inner, GetElementPtr) or type(inner.operands[-1]) is not ConstantInt:
        return None
    first, second = constant_step(inner, make.layout), constant_step(it, make.layout)
    if first is None or second is None:
        return None
    return make.offset(inner.pointer, first + second, "inbounds" in inner.flags & it.flags)


@rule(
    GetElementPtr,
    example="%a = getelementptr i8, ptr %p, i64 %i; store i8 0, ptr %a; %b = add i64 %i, 1;"
    "%r = getelementptr i8, ptr %p, i64 %b",
    miss=("ptr %a", "ptr %q"),
    basic=True,
    constant=False,
)
def next_element(it: GetElementPtr, make: Maker) -> Value | None:
    """`&a[i + 1]` is `&a[i]` plus a constant, if that has been accessed and so is known not to be poison."""
    if (step := make.layout.gep_offset(it)) is None or len(step.scaled) != 1:
        return None
    (index, scale), bits = step.scaled[0], make.layout.index_bits(it.type)
    if width_of(index) != bits:
        return None
    base, added = split_index(index, bits)
    offset, key = step.constant + added * scale, (it.pointer, base, scale)
    earlier, start = make.latest_address.get(key, (None, 0))
    if earlier is not None and earlier is not it and not earlier.is_erased and _was_accessed(earlier, it, make):
        saves = index is not base and is_spare(index)
        return make.offset(earlier, offset - start, "inbounds" in earlier.flags & it.flags) if saves else None
    make.latest_address[key] = it, offset
    return None


def _was_accessed(pointer: GetElementPtr, at: Instruction, make: Maker) -> bool:
    users = pointer.users if pointer.user_count <= _MOST_USERS else ()
    accesses = (user for user in users if isinstance(user, Load | Store) and user.pointer is pointer)
    return any(make.dominators.is_available(access, at) for access in accesses)


@rule(
    GetElementPtr,
    GetElementPtr,
    example="%a = getelementptr {i32, i32}, ptr %p, i64 %i; %r = getelementptr {i32, i32}, ptr %a, i64 0, i32 1",
    miss=("i64 0", "i64 %j"),
)
def join_indices(it: GetElementPtr, make: Maker) -> Value | None:
    """A step into the element that another step reached is one longer list of indices."""
    match it:
        case GetElementPtr(GetElementPtr(start, outer) as inner, [ConstantInt(0), *rest]) if outer:
            reached = inner.source_type
            for index in outer[1:]:
                reached = element_at(reached, index.value if type(index) is ConstantInt else 0)
            is_cheap = is_spare(inner) or all(type(index) is ConstantInt for index in outer)
            if reached is it.source_type and is_cheap and (inner.block is it.block or not is_spare(inner)):
                flags = it.flags & inner.flags & {"inbounds"}
                return make.put(GetElementPtr(inner.source_type, start, [*outer, *rest], flags))
    return None


@rule(
    GetElementPtr,
    example="%a = shl i64 %i, 2; %r = getelementptr i16, ptr %p, i64 %a",
    miss=("%i, 2", "%i, %j"),
    constant=False,
)
def scale_in_type(it: GetElementPtr, make: Maker) -> Value | None:
    """A factor of the index, or an exact divisor, goes into the size of the element."""
    index = it.operands[-1]
    if len(it.operands) != 2 or not isinstance(index, BinaryOp) or width_of(index) != make.layout.index_bits(it.type):
        return None
    size = make.layout.alloc_size(it.source_type) or 0
    base, factor = as_multiple(index)
    if base is not index and is_spare(index) and 0 < size * factor < 1 << 15:
        size, keeps = size * factor, "nsw" in index.flags
    elif "exact" in index.flags and size and constant_divisor(index) == size:
        base, size, keeps = index.lhs, 1, index.opcode in ("ashr", "sdiv")
    else:
        return None
    return make.put(
        GetElementPtr(
            ArrayType(I8, size) if size > 1 else I8, it.pointer, [base], it.flags & {"inbounds"} if keeps else ()
        )
    )


def _distance(lhs: Value, rhs: Value, make: Maker) -> tuple[int, dict[Value, int], bool] | None:
    """`lhs - rhs` as a constant and scaled indices, if both are built on one pointer; and whether all is `inbounds`."""
    first, second = _steps(lhs), _steps(rhs)
    common = next((pointer for pointer in first if pointer in second), None)
    if common is None:
        return None
    constant, is_inside = 0, True
    terms: dict[Value, int] = {}
    for chain, sign in ((first, 1), (second, -1)):
        for gep in chain[: chain.index(common)]:
            if not isinstance(gep, GetElementPtr) or (step := make.layout.gep_offset(gep)) is None:
                return None
            constant, is_inside = constant + sign * step.constant, is_inside and "inbounds" in gep.flags
            for index, scale in step.scaled:
                terms[index] = terms.get(index, 0) + sign * scale
    if any(width_of(index) != make.layout.index_bits(lhs.type) for index in terms):
        return None
    return constant, {index: scale for index, scale in terms.items() if scale}, is_inside


def _steps(pointer: Value) -> list[Value]:
    chain = [pointer]
    while type(pointer) is GetElementPtr and len(chain) <= _MOST_STEPS:
        chain.append(pointer := pointer.pointer)
    return chain


@rule(
    Sub,
    PtrToInt,
    example="%a = getelementptr i32, ptr %p, i64 %i; %s = ptrtoint ptr %a to i64; %t = ptrtoint ptr %p to i64;"
    "%r = sub i64 %s, %t",
    miss=("ptrtoint ptr %p", "ptrtoint ptr %q"),
)
def pointer_difference(it: Sub, make: Maker) -> Value | None:
    """The difference of two addresses that are built on one pointer is that of their offsets."""
    lhs, rhs = (whole_pointer(each, make) for each in it.operands)
    found = lhs and rhs and _distance(lhs, rhs, make)
    if not found or len(found[1]) > 1:
        return None
    total: Value = ConstantInt(it.type, found[0])
    for index, scale in found[1].items():
        is_one_step = isinstance(lhs, GetElementPtr) and lhs.pointer is rhs and len(lhs.operands) == 2
        total = make.op(Add, make.op(Mul, index, scale, ["nsw"] * (found[2] and is_one_step)), total)
    return total


@rule(
    ICmp,
    example="%a = getelementptr inbounds i32, ptr %p, i64 %i; %r = icmp eq ptr %a, %p",
    miss=("inbounds ", ""),
    constant=False,
)
def compare_offsets(it: ICmp, make: Maker) -> Value | None:
    """Two addresses inside one object compare as their offsets do."""
    if GetElementPtr not in (type(it.lhs), type(it.rhs)) or it.predicate[0] == "s":
        return None
    found = _distance(it.lhs, it.rhs, make)
    if not found or not found[2] or not make.layout.is_integral(it.lhs.type):
        return None
    constant, terms, _ = found
    predicate, width = it.predicate.replace("u", "s"), IntType(make.layout.index_bits(it.lhs.type))
    if abs(constant) >= 1 << (width.bits - 2):
        return None
    match list(terms.items()):
        case []:
            return make.icmp(predicate, ConstantInt(width, constant), 0)
        case [(index, scale)] if not constant % scale:
            bound = ConstantInt(width, -constant // scale)
            return make.icmp(predicate, *((index, bound) if scale > 0 else (bound, index)))
        case [(first, scale), (second, opposite)] if scale == -opposite > 0 and not constant:
            return make.icmp(predicate, first, second)
    return None


@rule(
    ICmp,
    GetElementPtr,
    example="%a = getelementptr inbounds i8, ptr %p, i64 %i; %r = icmp eq ptr %a, null",
    miss=("inbounds ", ""),
)
def compare_base_with_null(it: ICmp, make: Maker) -> Value | None:
    """An address inside an object is null just if the start of it is."""
    gep = it.lhs
    if not isinstance(gep, GetElementPtr) or it.rhs is not Null(PTR) or it.predicate not in EQUALITIES:
        return None
    is_inside = "inbounds" in gep.flags and not make.function.attributes.has("null_pointer_is_valid")
    return make.icmp(it.predicate, gep.pointer, it.rhs) if is_inside else None
