"""What each kind of instruction asks of its operands. A rule returns what is wrong, or None."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from passmgr.errors import IRError
from passmgr.ir.basics.constants import Constant, ConstantInt, ZeroInitializer
from passmgr.ir.basics.types import (
    I1,
    I32,
    TOKEN,
    VOID,
    ArrayType,
    FloatType,
    IntType,
    PointerType,
    StructType,
    TargetType,
    Type,
    VectorType,
    element_at,
)
from passmgr.ir.instructions.exceptions import CatchPad, CatchRet, CatchSwitch, CleanupPad, CleanupRet, LandingPad
from passmgr.ir.instructions.instruction import FAST_MATH_FLAGS, Instruction
from passmgr.ir.instructions.memory import Alloca, AtomicRMW, CmpXchg, Fence, GetElementPtr, Load, MemoryAccess, Store
from passmgr.ir.instructions.operations import (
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
from passmgr.ir.instructions.terminators import CondBr, IndirectBr, Ret, Switch
from passmgr.ir.verifier.findings import Rule
from passmgr.ir.verifier.types import AMX, bits, foreign_to, is_floating, is_scalable, is_sized, lanes

_REGISTER_BITS: dict[Type, int] = {AMX: 8192, TargetType("x86_mmx"): 64}
_WRAPPING = frozenset({"nuw", "nsw"})
FLAGS = (
    dict.fromkeys(("add", "sub", "mul", "shl", "trunc"), _WRAPPING)
    | dict.fromkeys(("udiv", "sdiv", "lshr", "ashr"), frozenset({"exact"}))
    | dict.fromkeys(("fadd", "fsub", "fmul", "fdiv", "frem", "fneg", "fcmp", "fptrunc", "fpext"), FAST_MATH_FLAGS)
    | dict.fromkeys(("phi", "select", "call"), FAST_MATH_FLAGS)
    | dict.fromkeys(("load", "store", "atomicrmw"), frozenset({"volatile"}))
    | {"cmpxchg": frozenset({"weak", "volatile"}), "alloca": frozenset({"inalloca", "swifterror"})}
    | {"getelementptr": frozenset({"inbounds", "nusw", "nuw"})}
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
_ORDERINGS = ("unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst")
_FORBIDDEN_ORDERINGS = {
    "load": ("release", "acq_rel"),
    "store": ("acquire", "acq_rel"),
    "atomicrmw": ("unordered",),
    "cmpxchg": ("unordered",),
    "fence": ("unordered", "monotonic"),
}
_FLOAT_UPDATES = ("fadd", "fsub", "fmax", "fmin", "fmaximum", "fminimum")
_INTEGER_UPDATES = (
    "add",
    "sub",
    "and",
    "nand",
    "or",
    "xor",
    "max",
    "min",
    "umax",
    "umin",
    "uinc_wrap",
    "udec_wrap",
    "usub_cond",
    "usub_sat",
)
UPDATES = frozenset(("xchg", *_INTEGER_UPDATES, *_FLOAT_UPDATES))
"""The operations of `atomicrmw`."""


def _flags(it: Instruction) -> str | None:
    wrong = it.details.flags.difference(FLAGS.get(it.opcode, ()))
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
    old_bits, new_bits = bits(old), bits(new)
    if opcode == "bitcast":
        (old_count, old_scalable), (new_count, new_scalable) = (lanes(each) or (1, False) for each in (source, target))
        if isinstance(old, TargetType) or isinstance(new, TargetType):
            sizes = [_REGISTER_BITS.get(each) or bits(each) * (lanes(each) or (1,))[0] for each in (source, target)]
            return source is target or sizes[0] == sizes[1] != 0
        if old_scalable != new_scalable:
            return False
        if isinstance(old, PointerType):
            return old is new and old_count == new_count
        return old_bits * old_count == new_bits * new_count != 0
    takes, gives, direction = _CASTS[opcode]
    if not isinstance(old, takes) or not isinstance(new, gives) or lanes(source) != lanes(target):
        return False
    return (new_bits - old_bits) * direction > 0 if direction else old is not new


def _select(it: Select) -> str | None:
    condition, if_true, if_false = it.operands
    if if_true.type is not it.type or if_false.type is not it.type or it.type is TOKEN:
        return "both values must have the type of the result, and that cannot be token"
    if condition.type is not I1 and (condition.type.scalar is not I1 or lanes(condition.type) != lanes(it.type)):
        return f"the condition cannot have type {condition.type}"
    if it.details.flags and not is_floating(it.type):
        return f"a select of {it.type} cannot be marked '{min(it.details.flags)}'"
    return _flags(it)


def _alloca(it: Alloca) -> str | None:
    allocated, flags = it.allocated_type, it.details.flags
    if it.operands and not isinstance(it.operands[0].type, IntType):
        return "the number of elements must be an integer"
    if not is_sized(allocated):
        return f"type {allocated} has no size"
    if "target(" in allocated.text and (foreign := foreign_to(allocated, "local")):
        return f"type {foreign} cannot be on the stack"
    if "swifterror" in flags and not isinstance(allocated, PointerType):
        return "a 'swifterror' slot must hold a pointer"
    return _alignment(it) or (_flags(it) if flags else None)


def _alignment(it: Instruction) -> str | None:
    align = it.details.align
    is_valid = align is None or (align.bit_count() == 1 and 0 < align <= 1 << 32)
    return None if is_valid else f"an alignment must be a power of two, up to {1 << 32}"


def _access(it: MemoryAccess) -> str | None:
    pointer = it.operands[1 if type(it) is Store else 0]
    if type(pointer.type) is not PointerType:
        return f"the address has type {pointer.type}, which is not a pointer"
    accessed, details = it.access_type, it.details
    if type(accessed) not in (IntType, PointerType) and not is_sized(accessed):
        return f"type {accessed} has no size"
    if details.align not in (8, 4, 1, 2) and (message := _alignment(it)):
        return message
    if details.flags and (message := _flags(it)):
        return message
    if details.ordering is None and details.syncscope is None and isinstance(it, (Load, Store)):
        return None
    return _ordering(it) or _atomic(it, accessed)


def _ordering(it: Instruction) -> str | None:
    ordering = it.details.ordering
    if ordering not in _ORDERINGS or ordering in _FORBIDDEN_ORDERINGS[it.opcode]:
        return f"a {it.opcode} cannot be {ordering}" if ordering else f"this {it.opcode} needs an atomic ordering"
    return None


def _atomic(it: MemoryAccess, accessed: Type) -> str | None:
    scalars: tuple[type[Type], ...] = (IntType, PointerType, FloatType)
    takes_vectors = isinstance(it, Load | Store)
    if isinstance(it, CmpXchg):
        scalars = (IntType, PointerType)
        if it.operands[2].type is not accessed:
            return "the value expected and the new value have different types"
        if it.details.failure_ordering not in ("monotonic", "acquire", "seq_cst"):
            return f"a cmpxchg that fails cannot be {it.details.failure_ordering}"
    elif isinstance(it, AtomicRMW):
        if it.type is not accessed:
            return "the result must have the type of the value"
        if it.operation not in UPDATES:
            return f"'{it.operation}' is not an operation of 'atomicrmw'"
        takes_vectors = it.operation in _FLOAT_UPDATES
        scalars = (FloatType,) if takes_vectors else scalars if it.operation == "xchg" else (IntType,)
    elif it.details.align is None:
        return f"an atomic {it.opcode} needs an alignment"
    count, scalable = lanes(accessed) or (1, False)
    if scalable or not isinstance(accessed.scalar if takes_vectors else accessed, scalars):
        return f"this atomic operation does not work on {accessed}"
    size = (bits(accessed) or 8) * count
    return None if size >= 8 and size.bit_count() == 1 else "an atomic access must be of a power of two of bytes"


def _gep_types(it: GetElementPtr) -> str | None:
    operands = it.operands
    if type(operands[0].type) is not PointerType and not isinstance(operands[0].type.scalar, PointerType):
        return "the base must be a pointer"
    for index in operands[1:]:
        if type(index.type) is not IntType and not (
            index.type.scalar is not index.type and _fits_lanes(index.type, it)
        ):
            return f"an index cannot have type {index.type}"
    indexed = it.source_type
    if type(indexed) is not IntType and (message := _check_indexed(indexed)):
        return message
    return None if it.details.flags <= FLAGS["getelementptr"] else _flags(it)


def _gep(it: GetElementPtr) -> str | None:
    if message := _gep_types(it):
        return message
    indexed = it.source_type
    for index in it.operands[2:]:
        if isinstance(indexed, StructType):
            if isinstance(index, Constant) and isinstance(index.type, VectorType):
                index = ConstantInt(I32, 0) if isinstance(index, ZeroInitializer) else (*index.parts, index)[0]
            if not isinstance(index, ConstantInt) or index.type is not I32 or index.value >= len(indexed.fields):
                return f"an index into {indexed} must be an i32 constant that names a field"
            indexed = indexed.fields[index.value]
        elif isinstance(indexed, (ArrayType, VectorType)):
            indexed = indexed.element
        else:
            return f"type {indexed} cannot be indexed"
    return None


def _check_indexed(type: Type) -> str | None:
    if not is_sized(type):
        return f"type {type} has no size"
    return "a struct that holds a scalable vector cannot be indexed" if _is_scalable_struct(type) else None


@lru_cache(maxsize=4096)
def _is_scalable_struct(type: Type) -> bool:
    return isinstance(type, StructType) and is_scalable(type)


def _fits_lanes(index: Type, it: GetElementPtr) -> bool:
    return isinstance(index.scalar, IntType) and lanes(index) == lanes(it.type)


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
    if not isinstance(mask, Constant) or mask.type.scalar is not I32 or mask.type is I32:
        return "the mask must be a constant of i32s"
    if any(isinstance(index, ConstantInt) and index.value >= 2 * first.type.count for index in mask.parts):
        return f"each index of the mask must be below {2 * first.type.count}"
    return None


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
        for kind, clause in zip(it.details.clauses, it.operands, strict=True):
            if not isinstance(clause.type, PointerType if kind == "catch" else ArrayType):
                return "a catch clause takes a pointer, and a filter an array"
        return None if it.operands or it.flags else "a landingpad needs a clause or `cleanup`"
    if isinstance(it, CatchPad):
        return None if isinstance(it.operands[0], CatchSwitch) else "a catchpad must be within a catchswitch"
    parent = it.operands[0]
    fits = isinstance(parent, CatchPad | CleanupPad) or parent is ZeroInitializer(TOKEN)
    return None if fits else "it must be within a catchpad, a cleanuppad or none"


def _asks(test: Callable[[Any], bool], message: str) -> Rule:
    return lambda it: None if test(it.operands[0]) else message


class _Rules(dict[type, Rule | None]):
    """Finds a class's rule through its bases, once."""

    def __missing__(self, cls: type) -> Rule | None:
        found = self[cls] = next(self[base] for base in cls.__mro__[1:] if base in self)
        return found


RULES = _Rules(
    {
        Instruction: None,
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
        Fence: _ordering,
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

_JUDGED_BY_TYPES = (
    BinaryOp,
    Compare,
    Cast,
    FNeg,
    Freeze,
    Select,
    ExtractElement,
    InsertElement,
    ExtractValue,
    InsertValue,
    Alloca,
    MemoryAccess,
    Fence,
    CondBr,
    IndirectBr,
)

RULES_OF_TYPES = _Rules({Instruction: None, GetElementPtr: _gep_types})
"""The rules that look at nothing but types. The reader asks them, once for each shape of line."""
RULES_OF_TYPES.update({cls: RULES[cls] for cls in _JUDGED_BY_TYPES})

RULES_AFTER_READING = _Rules({**RULES, **dict.fromkeys((*_JUDGED_BY_TYPES, GetElementPtr, Ret))})
"""What is left to check in a body that is as the reader made it."""
