"""What a value's own definition says of it, wherever it is used. Each question looks only a few instructions deep.

An answer holds unless the value is poison. Without `trust_flags` it does not rest on an instruction's flags, metadata
or call-site attributes, which merging instructions may drop.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from passmgr.analyses.ranges import IntRange
from passmgr.errors import IRError
from passmgr.ir import (
    PTR,
    Argument,
    BinaryOp,
    CallBase,
    Cast,
    ConstantExpr,
    ConstantInt,
    Function,
    GetElementPtr,
    ICmp,
    Instruction,
    IntType,
    Load,
    Null,
    Phi,
    Select,
    Value,
)
from passmgr.ir.folding import swap_predicate
from passmgr.ir.folding.addresses import constant_step
from passmgr.ir.folding.pointers import is_object
from passmgr.ir.semantics import custom_intrinsic

_DEPTH = 4
_MAX_PHI_OPERANDS = 4
_LEAVES = frozenset({Argument, Load})
# Python refuses to read a much longer number, so a range that has one says nothing.
_RANGE_ATTRIBUTE = re.compile(r"i\d+\s+(-?\d{1,4000})\s*,\s*(-?\d{1,4000})")


def known_comparison(predicate: str, lhs: Value, rhs: Value, *, trust_flags: bool = True) -> bool | None:
    """The answer of an `icmp`, from the ranges and bits of integers, or from a pointer that is not null."""
    if isinstance(lhs, (ConstantInt, Null)):
        predicate, lhs, rhs = swap_predicate(predicate), rhs, lhs
    if type(rhs) is Null:
        decidable = predicate in ("eq", "ne", "ugt", "ule") and is_non_null(lhs, trust_flags=trust_flags)
        return predicate in ("ne", "ugt") if decidable else None
    if not isinstance(lhs.type, IntType):
        return None
    answer = _range(lhs, _DEPTH, trust_flags).compare(predicate, _range(rhs, _DEPTH, trust_flags))
    if answer is None and type(rhs) is ConstantInt and predicate in ("eq", "ne"):
        zeros, ones = _bits(lhs, _DEPTH)
        if zeros & rhs.value or ones & ~rhs.value:
            return predicate == "ne"
    return answer


def known_range(value: Value, *, trust_flags: bool = True) -> IntRange:
    """The numbers that an integer can be."""
    return _range(value, _DEPTH, trust_flags)


def _range(value: Value, depth: int, trust: bool) -> IntRange:
    if type(value) is ConstantInt:
        return IntRange(value.type.bits, value.value, 1)
    if not depth or not isinstance(value, Instruction):
        bits = _width(value)
        return _attribute_range(value.attributes.get("range"), bits) if type(value) is Argument else IntRange.full(bits)
    if type(value) is Load:
        return _metadata_range(value, _width(value)) if trust else IntRange.full(_width(value))
    if type(value) is Phi:
        if len(value.operands) > _MAX_PHI_OPERANDS:
            return IntRange.full(_width(value))
        depth = min(depth, 2)
        # Most phis have an operand of which nothing is known, and that is quick to see.
        for operand in value.operands:
            if type(operand) in _LEAVES and _range(operand, depth - 1, trust).is_full:
                return IntRange.full(_width(value))
    return range_of_operation(value, lambda operand: _range(operand, depth - 1, trust), trust_flags=trust)


def range_of_operation(
    instruction: Instruction, range_of: Callable[[Value], IntRange], *, trust_flags: bool = True
) -> IntRange:
    """The range of an instruction that gives an integer, from those of its integer operands."""
    bits, operands = _width(instruction), instruction.operands
    flags = instruction.details.flags if trust_flags else frozenset()
    if isinstance(instruction, BinaryOp):
        return range_of(operands[0]).binary(instruction.opcode, range_of(operands[1]), flags)
    if isinstance(instruction, Cast) and instruction.opcode in ("trunc", "zext", "sext"):
        source = range_of(operands[0])
        if "nneg" in flags:
            source = source.intersect(IntRange.satisfying("sge", source.bits, 0))
        return source.cast(instruction.opcode, bits)
    if type(instruction) is Select:
        return _arm_range(instruction, True, range_of).union(_arm_range(instruction, False, range_of))
    if type(instruction) is Phi:
        result = IntRange.empty(bits)
        for operand in operands:
            if operand is not instruction and (result := result.union(range_of(operand))).is_full:
                break
        return result
    if type(instruction) is ICmp and isinstance(operands[0].type, IntType):
        answer = range_of(operands[0]).compare(instruction.predicate, range_of(operands[1]))
        return IntRange.full(1) if answer is None else IntRange.single(1, answer)
    if isinstance(instruction, CallBase):
        result = _call_range(instruction, bits, range_of)
        if trust_flags and (promised := instruction.return_attribute("range")):
            result = result.intersect(_attribute_range(promised, bits))
        return result.intersect(_metadata_range(instruction, bits)) if trust_flags else result
    return _metadata_range(instruction, bits) if trust_flags and type(instruction) is Load else IntRange.full(bits)


def _arm_range(select: Select, truth: bool, range_of: Callable[[Value], IntRange]) -> IntRange:
    """An arm that the condition compares is not narrowed by it: were it undef, its two uses could differ."""
    chosen = range_of(select.condition) if isinstance(select.condition.type, IntType) else IntRange.full(1)
    return range_of(select.if_true if truth else select.if_false) if truth in chosen else IntRange.empty(_width(select))


def _call_range(call: CallBase, bits: int, range_of: Callable[[Value], IntRange]) -> IntRange:
    name, operands = call.intrinsic, call.operands
    if name in ("smin", "smax", "umin", "umax"):
        return range_of(operands[0]).binary(name, range_of(operands[1]))
    if name in ("ctpop", "ctlz", "cttz"):
        return IntRange(bits, 0, bits + 1)
    if name in ("scmp", "ucmp"):
        return IntRange(bits, -1, 3)
    if name == "abs":
        source = range_of(operands[0])
        return IntRange(bits, 0, max(-source.smin, source.smax) + 1)
    if name == "expect":
        return range_of(operands[0])
    custom = custom_intrinsic(call)
    if custom is not None and custom.signed_bounds and all(isinstance(each.type, IntType) for each in call.arguments):
        low, high = custom.signed_bounds([(each.smin, each.smax) for each in map(range_of, call.arguments)])
        return IntRange(bits, low, high - low + 1)
    return IntRange.full(bits)


def _attribute_range(text: str | None, bits: int) -> IntRange:
    found = _RANGE_ATTRIBUTE.fullmatch(text) if text else None
    return IntRange.between(bits, int(found[1]), int(found[2]) - 1) if found else IntRange.full(bits)


def _metadata_range(instruction: Instruction, bits: int) -> IntRange:
    node = instruction.attachment("range") if instruction.get_metadata("range") and not instruction.is_erased else None
    if node is None:
        return IntRange.full(bits)
    ends = [item.signed for item in node.operands if isinstance(item, ConstantInt)]
    if not ends or len(ends) != len(node.operands) or len(ends) % 2:
        return IntRange.full(bits)
    result = IntRange.empty(bits)
    for first, end in zip(ends[::2], ends[1::2], strict=True):
        result = result.union(IntRange.between(bits, first, end - 1))
    return result


def known_bits(value: Value, *, trust_flags: bool = False) -> tuple[int, int]:
    """The bits of an integer that are surely zero, and those that are surely one.

    With `trust_flags`, so are the high bits that all of its range shares.
    """
    zeros, ones = _bits(value, _DEPTH)
    if trust_flags and not (found := known_range(value)).is_full and not found.is_empty:
        varying = (found.umin ^ found.umax).bit_length()
        high = ((1 << found.bits) - 1) >> varying << varying
        zeros, ones = zeros | high & ~found.umin & ~ones, ones | high & found.umin & ~zeros
    return zeros, ones


def _bits(value: Value, depth: int) -> tuple[int, int]:
    mask = (1 << _width(value)) - 1
    if type(value) is ConstantInt:
        return mask ^ value.value, value.value
    if not depth or not isinstance(value, Instruction):
        return 0, 0
    opcode, operands = value.opcode, value.operands
    if opcode in ("trunc", "zext", "sext"):
        zeros, ones = _bits(operands[0], depth - 1)
        narrow = _width(operands[0])
        added = mask >> narrow << narrow
        if opcode == "zext" or zeros >> (narrow - 1):
            zeros |= added
        elif ones >> (narrow - 1):
            ones |= added
        return zeros & mask, ones & mask
    if opcode in ("shl", "lshr"):
        count = operands[1]
        if type(count) is not ConstantInt or count.value >= count.type.bits:
            return 0, 0
        zeros, ones = _bits(operands[0], depth - 1)
        if opcode == "shl":
            return ~(~zeros << count.value) & mask, ones << count.value & mask
        return mask ^ (mask ^ zeros) >> count.value, ones >> count.value
    if opcode not in ("and", "or", "xor", "add", "sub", "mul", "select"):
        return 0, 0
    (zeros, ones), (other_zeros, other_ones) = _bits(operands[-2], depth - 1), _bits(operands[-1], depth - 1)
    if opcode == "select":
        return zeros & other_zeros, ones & other_ones
    if opcode == "and":
        return zeros | other_zeros, ones & other_ones
    if opcode == "or":
        return zeros & other_zeros, ones | other_ones
    if opcode == "xor":
        return zeros & other_zeros | ones & other_ones, zeros & other_ones | ones & other_zeros
    # The low bits of a sum or a product depend only on the low bits of its operands.
    low = _trailing_ones((zeros | ones) & (other_zeros | other_ones))
    result = ones + other_ones if opcode == "add" else ones - other_ones if opcode == "sub" else ones * other_ones
    even = (_trailing_ones(zeros) + 1) * (_trailing_ones(other_zeros) + 1) - 1 if opcode == "mul" else 0
    return (low & ~result | even) & mask, low & result


def _trailing_ones(bits: int) -> int:
    return bits & ~(bits + 1)


def is_non_null(pointer: Value, *, trust_flags: bool = True) -> bool:
    """Whether a pointer cannot be null."""
    return _is_non_null(pointer, _DEPTH, trust_flags)


def _is_non_null(pointer: Value, depth: int, trust: bool) -> bool:
    if is_object(pointer):
        return True
    if type(pointer) is Argument:
        has = pointer.attributes.has
        return has("nonnull") or (
            (has("dereferenceable") or has("byval")) and _null_is_invalid(pointer, pointer.function)
        )
    if type(pointer) is ConstantExpr:
        return pointer.opcode == "getelementptr" and "inbounds" in pointer.flags and is_object(pointer.operands[0])
    if not depth or not isinstance(pointer, Instruction) or pointer.is_erased:
        return False
    if isinstance(pointer, (Phi, Select)):
        arms = pointer.operands[1:] if type(pointer) is Select else pointer.operands
        depth = min(depth, 2)
        return len(arms) <= _MAX_PHI_OPERANDS and all(
            arm is pointer or _is_non_null(arm, depth - 1, trust) for arm in arms
        )
    if not trust:
        return False
    if type(pointer) is GetElementPtr:
        stays = "nuw" in pointer.flags or ("inbounds" in pointer.flags and _null_is_invalid(pointer, pointer.function))
        if not stays or pointer.type is not PTR:
            return False
        step = constant_step(pointer, pointer.function.module.layout)  # Only a step of nothing stays inside null.
        return (step is not None and 0 < step < 1 << 15) or _is_non_null(pointer.pointer, depth - 1, trust)
    if isinstance(pointer, CallBase):
        return pointer.return_attribute("nonnull") is not None or (
            pointer.return_attribute("dereferenceable") is not None and _null_is_invalid(pointer, pointer.function)
        )
    return type(pointer) is Load and pointer.get_metadata("nonnull") is not None


def _null_is_invalid(pointer: Value, function: Function) -> bool:
    return pointer.type is PTR and not function.attributes.has("null_pointer_is_valid")


def _width(value: Value) -> int:
    if not isinstance(value.type, IntType):
        raise IRError(f"expected an integer, not a value of type {value.type}")
    return value.type.bits
