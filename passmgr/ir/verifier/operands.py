"""What each kind of instruction asks of its operands. A rule returns what is wrong, or None."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from passmgr.errors import IRError
from passmgr.ir.calls import CallBase
from passmgr.ir.constants import Constant, ConstantInt, Poison, ZeroInitializer
from passmgr.ir.exceptions import CatchPad, CatchRet, CatchSwitch, CleanupPad, CleanupRet, LandingPad
from passmgr.ir.instruction import FAST_MATH_FLAGS, Instruction
from passmgr.ir.memory import Alloca, AtomicRMW, CmpXchg, GetElementPtr, Load, MemoryAccess, Store
from passmgr.ir.operations import (
    FLOAT_PREDICATES,
    INT_PREDICATES,
    BinaryOp,
    Cast,
    Compare,
    ExtractElement,
    ExtractValue,
    FNeg,
    Freeze,
    InsertElement,
    InsertValue,
    Select,
    ShuffleVector,
)
from passmgr.ir.phi import Phi
from passmgr.ir.terminators import CondBr, IndirectBr, Ret, Switch
from passmgr.ir.types import (
    I1,
    I32,
    LABEL,
    METADATA,
    TOKEN,
    VOID,
    ArrayType,
    FloatType,
    FunctionType,
    IntType,
    PointerType,
    StructType,
    TargetType,
    Type,
    VectorType,
    element_at,
)
from passmgr.ir.verifier.intrinsics import check_signature

_WRAPPING = frozenset({"nuw", "nsw"})
_FLAGS = (
    dict.fromkeys(("add", "sub", "mul", "shl", "trunc"), _WRAPPING)
    | dict.fromkeys(("udiv", "sdiv", "lshr", "ashr"), frozenset({"exact"}))
    | dict.fromkeys(("fadd", "fsub", "fmul", "fdiv", "frem", "fcmp", "fptrunc", "fpext"), FAST_MATH_FLAGS)
    | dict.fromkeys(("zext", "uitofp"), frozenset({"nneg"}))
    | {"or": frozenset({"disjoint"}), "icmp": frozenset({"samesign"})}
)
# The kind of type that a cast takes, the kind that it gives, and whether it narrows (-1) or widens (1).
_CASTS: dict[str, tuple[type[Type], type[Type], int]] = {
    "trunc": (IntType, IntType, -1),
    "zext": (IntType, IntType, 1),
    "sext": (IntType, IntType, 1),
    "fptrunc": (FloatType, FloatType, -1),
    "fpext": (FloatType, FloatType, 1),
    "fptoui": (FloatType, IntType, 0),
    "fptosi": (FloatType, IntType, 0),
    "uitofp": (IntType, FloatType, 0),
    "sitofp": (IntType, FloatType, 0),
    "ptrtoint": (PointerType, IntType, 0),
    "ptrtoaddr": (PointerType, IntType, 0),
    "inttoptr": (IntType, PointerType, 0),
    "addrspacecast": (PointerType, PointerType, 0),
}
_NOT_STORABLE = (VOID, LABEL, METADATA, TOKEN)


def _lanes(type: Type) -> tuple[int, bool] | None:
    return (type.count, type.scalable) if isinstance(type, VectorType) else None


def _flags(it: Instruction) -> str | None:
    wrong = it.details.flags.difference(_FLAGS.get(it.opcode, ()))
    return f"'{it.opcode}' cannot be marked '{min(wrong)}'" if wrong else None


def _binary(it: BinaryOp) -> str | None:
    lhs, rhs = it.operands
    if lhs.type is not it.type or rhs.type is not it.type:
        return f"the operands have types {lhs.type} and {rhs.type}, and must both be {it.type}"
    if not isinstance(it.type.scalar, FloatType if it.opcode[0] == "f" else IntType):
        return f"'{it.opcode}' does not work on {it.type}"
    return _flags(it) if it.details.flags else None


def _compare(it: Compare) -> str | None:
    lhs, rhs = it.operands
    floating = it.opcode == "fcmp"
    if lhs.type is not rhs.type:
        return f"the operands have different types, {lhs.type} and {rhs.type}"
    if not isinstance(lhs.type.scalar, FloatType if floating else (IntType, PointerType)):
        return f"'{it.opcode}' does not work on {lhs.type}"
    if it.details.predicate not in (FLOAT_PREDICATES if floating else INT_PREDICATES):
        return f"'{it.details.predicate}' is not a predicate of '{it.opcode}'"
    return _flags(it) if it.details.flags else None


def _cast(it: Cast) -> str | None:
    if not can_cast(it.opcode, it.operands[0].type, it.type):
        return f"'{it.opcode}' cannot turn {it.operands[0].type} into {it.type}"
    return _flags(it) if it.details.flags else None


@lru_cache(maxsize=256)
def can_cast(opcode: str, source: Type, target: Type) -> bool:
    old, new = source.scalar, target.scalar
    old_bits, new_bits = (each.bits if isinstance(each, IntType | FloatType) else 0 for each in (old, new))
    if opcode == "bitcast":
        (old_count, old_scalable), (new_count, new_scalable) = (_lanes(each) or (1, False) for each in (source, target))
        if isinstance(old, TargetType) or isinstance(new, TargetType):
            return True
        if old_scalable != new_scalable:
            return False
        if isinstance(old, PointerType):
            return old is new and old_count == new_count
        return old_bits * old_count == new_bits * new_count != 0
    takes, gives, direction = _CASTS[opcode]
    if not isinstance(old, takes) or not isinstance(new, gives) or _lanes(source) != _lanes(target):
        return False
    return (new_bits - old_bits) * direction > 0 if direction else old is not new


def _select(it: Select) -> str | None:
    condition, if_true, if_false = it.operands
    if if_true.type is not it.type or if_false.type is not it.type or it.type is TOKEN:
        return "both values must have the type of the result, and that cannot be token"
    if condition.type is not I1 and (condition.type.scalar is not I1 or _lanes(condition.type) != _lanes(it.type)):
        return f"the condition cannot have type {condition.type}"
    return None


def _is_storable(type: Type) -> bool:
    return not (
        type in _NOT_STORABLE or isinstance(type, FunctionType) or (isinstance(type, StructType) and type.opaque)
    )


def _alloca(it: Alloca) -> str | None:
    if it.operands and not isinstance(it.operands[0].type, IntType):
        return "the number of elements must be an integer"
    return None if _is_storable(it.allocated_type) else f"type {it.allocated_type} has no size"


def _access(it: MemoryAccess) -> str | None:
    pointer = it.operands[1 if type(it) is Store else 0]
    if type(pointer.type) is not PointerType:
        return f"the address has type {pointer.type}, which is not a pointer"
    accessed, details = it.access_type, it.details
    if type(accessed) not in (IntType, PointerType) and not _is_storable(accessed):
        return f"type {accessed} has no size"
    if details.align is not None and details.align.bit_count() != 1:
        return "an alignment must be a power of two"
    if details.ordering is None:
        return None
    if isinstance(it, Load | Store) and details.ordering in (
        "acq_rel",
        "release" if it.opcode == "load" else "acquire",
    ):
        return f"a {it.opcode} cannot be {details.ordering}"
    if isinstance(it, CmpXchg) and it.operands[2].type is not accessed:
        return "the value expected and the new value have different types"
    if isinstance(it, AtomicRMW) and it.type is not accessed:
        return "the result must have the type of the value"
    return "an aggregate cannot be accessed atomically" if isinstance(accessed, StructType | ArrayType) else None


def _gep(it: GetElementPtr) -> str | None:
    operands = it.operands
    if type(operands[0].type) is not PointerType and not isinstance(operands[0].type.scalar, PointerType):
        return "the base must be a pointer"
    for index in operands[1:]:
        if type(index.type) is not IntType and not (
            index.type.scalar is not index.type and _fits_lanes(index.type, it)
        ):
            return f"an index cannot have type {index.type}"
    indexed = it.source_type
    for index in operands[2:]:
        if isinstance(indexed, StructType):
            if isinstance(index, Constant) and isinstance(index.type, VectorType):
                index = ConstantInt(I32, 0) if isinstance(index, ZeroInitializer) else (*index.parts, index)[0]
            if not isinstance(index, ConstantInt) or index.type is not I32 or index.value >= len(indexed.fields):
                return f"an index into {indexed} must be an i32 constant that names a field"
            indexed = indexed.fields[index.value]
        elif isinstance(indexed, ArrayType | VectorType):
            indexed = indexed.element
        else:
            return f"type {indexed} cannot be indexed"
    return None


def _fits_lanes(index: Type, it: GetElementPtr) -> bool:
    return isinstance(index.scalar, IntType) and _lanes(index) == _lanes(it.type)


def _vector_element(it: Instruction) -> str | None:
    vector, index = it.operands[0].type, it.operands[-1].type
    element = it.type if isinstance(it, ExtractElement) else it.operands[1].type
    if isinstance(vector, VectorType) and vector.element is element and isinstance(index, IntType):
        return None
    return "it takes a vector, an element of that vector's type, and an integer index"


def _shuffle(it: ShuffleVector) -> str | None:
    first, second, mask = it.operands
    if not isinstance(first.type, VectorType) or first.type is not second.type:
        return "it takes two vectors of one type"
    return None if isinstance(mask, Constant) and mask.type.scalar is I32 else "the mask must be a constant of i32s"


def _aggregate_element(it: ExtractValue | InsertValue) -> str | None:
    element = it.operands[0].type
    for index in it.indices:
        if isinstance(element, VectorType) or (isinstance(element, ArrayType) and index >= element.count):
            return f"type {element} has no element {index}"
        try:
            element = element_at(element, index)
        except IRError as error:
            return str(error)
    given = it.type if isinstance(it, ExtractValue) else it.operands[1].type
    return None if it.indices and element is given else f"the element has type {element}, not {given}"


def _call(it: CallBase) -> str | None:
    details, operands, signature = it.details, it.operands, it.function_type
    count, parameters = len(details.argument_attributes), signature.parameters
    if type(operands[-1].type) is not PointerType:
        return "the callee must be a pointer"
    if count < len(parameters) or (count > len(parameters) and not signature.variadic):
        return f"it passes {count} arguments to a function of type {signature}"
    for argument, parameter in zip(operands, parameters, strict=False):
        if argument.type is not parameter and parameter is not METADATA:
            return f"an argument has type {argument.type} where {parameter} is expected"
    if details.tail == "musttail" and not _returns_at_once(it):
        return "a musttail call must be followed by a ret of its result"
    intrinsic = it.intrinsic
    if intrinsic is None:
        return None
    if message := check_signature(intrinsic, signature):
        return message
    slot = it.lifetime_pointer
    # LLVM 21 and older, whose markers also take a size, allow any pointer. No pass of ours gives them a phi.
    if slot is not None and count == 1 and not isinstance(slot, Alloca | Poison):
        return "a lifetime marker takes an alloca or poison"
    return None


def _returns_at_once(call: CallBase) -> bool:
    result: Instruction = call
    if result._next is not None and result._next.opcode == "bitcast":
        result = result._next
    following = result._next
    return isinstance(following, Ret) and (following.value in (None, result) or isinstance(following.value, Constant))


def _ret(it: Ret) -> str | None:
    given, wanted = it.operands[0].type if it.operands else VOID, it.block.function.function_type.result
    return None if given is wanted else f"it returns {given} from a function that returns {wanted}"


def _switch(it: Switch) -> str | None:
    value, *labels = it.operands
    if not isinstance(value.type, IntType) or len(it.operands) != len(it.targets):
        return "it takes an integer, and one block for each case"
    if any(label.type is not value.type or not isinstance(label, ConstantInt) for label in labels):
        return f"each case must be a constant of type {value.type}"
    return None if len(set(labels)) == len(labels) else "two cases have the same value"


def _pad(it: Instruction) -> str | None:
    if it is not it.block.first_non_phi:
        return "a pad must be the first instruction of its block, after any phis"
    if isinstance(it, LandingPad):
        if not all(isinstance(clause, Constant) for clause in it.operands):
            return "each clause must be a constant"
        return None if it.operands or it.flags else "a landingpad needs a clause or `cleanup`"
    if isinstance(it, CatchPad):
        return None if isinstance(it.operands[0], CatchSwitch) else "a catchpad must be within a catchswitch"
    parent = it.operands[0]
    fits = isinstance(parent, CatchPad | CleanupPad) or parent is ZeroInitializer(TOKEN)
    return None if fits else "it must be within a catchpad, a cleanuppad or none"


def _asks(test: Callable[[Any], bool], message: str) -> Rule:
    return lambda it: None if test(it.operands[0]) else message


Rule = Callable[[Any], str | None]


class _Rules(dict[type, Rule]):
    """Finds a class's rule through its bases, once."""

    def __missing__(self, cls: type) -> Rule:
        found = self[cls] = next(self[base] for base in cls.__mro__[1:] if base in self)
        return found


RULES = _Rules(
    {
        Instruction: lambda it: None,
        BinaryOp: _binary,
        Compare: _compare,
        Cast: _cast,
        FNeg: _asks(lambda value: isinstance(value.type.scalar, FloatType), "it takes a floating-point value"),
        Freeze: lambda it: None if it.operands[0].type is it.type else "the result must have the operand's type",
        Select: _select,
        Alloca: _alloca,
        MemoryAccess: _access,
        GetElementPtr: _gep,
        ExtractElement: _vector_element,
        InsertElement: _vector_element,
        ShuffleVector: _shuffle,
        ExtractValue: _aggregate_element,
        InsertValue: _aggregate_element,
        Phi: lambda it: "phis must come first in their block",
        CallBase: _call,
        Ret: _ret,
        CondBr: _asks(lambda value: value.type is I1, "the condition must have type i1"),
        Switch: _switch,
        IndirectBr: _asks(lambda value: isinstance(value.type, PointerType), "the address must be a pointer"),
        LandingPad: _pad,
        CatchPad: _pad,
        CleanupPad: _pad,
        CatchSwitch: _pad,
        CatchRet: _asks(lambda value: isinstance(value, CatchPad), "it must leave a catchpad"),
        CleanupRet: _asks(lambda value: isinstance(value, CleanupPad), "it must leave a cleanuppad"),
    }
)
