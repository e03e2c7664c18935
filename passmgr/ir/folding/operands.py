"""What the rules share: taking constants apart, building them, and recognising small patterns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from passmgr.ir.basics.constants import (
    Constant,
    ConstantAggregate,
    ConstantExpr,
    ConstantInt,
    ConstantString,
    Poison,
    Undef,
    ZeroInitializer,
    zero,
)
from passmgr.ir.basics.types import I8, ArrayType, IntType, StructType, Type, VectorType, element_at
from passmgr.ir.basics.values import Value
from passmgr.ir.instructions.opcodes import Add, And, LShr, Shl, Sub, URem, Xor, ZExt

MAX_ELEMENTS = 256  # Longer vectors and aggregates are not spelled out.
NO_FLAGS: frozenset[str] = frozenset()


class Licence(NamedTuple):
    """What a rule may rely on."""

    flags: bool  # That an instruction keeps the flags it has now.
    undef: bool  # That it may choose a value for `undef`.


CAUTIOUS = Licence(flags=False, undef=True)


def element_of(constant: Value, index: int) -> Constant | None:
    """One element of a constant struct, array or vector. The index must be in range."""
    if isinstance(constant, ConstantAggregate):
        return constant.operands[index]
    if isinstance(constant, ZeroInitializer):
        return zero(element_at(constant.type, index))
    if isinstance(constant, Undef | Poison):
        return type(constant)(element_at(constant.type, index))
    if isinstance(constant, ConstantString):
        return ConstantInt(I8, constant.data[index])
    return constant.operands[0] if isinstance(constant, ConstantExpr) and constant.opcode == "splat" else None


def elements_of(constant: Value) -> list[Constant] | None:
    """All the elements of a constant of modest, fixed length."""
    shape = constant.type
    if not isinstance(constant, Constant):
        return None
    if isinstance(shape, StructType):
        count = len(shape.fields)
    elif isinstance(shape, ArrayType) or (isinstance(shape, VectorType) and not shape.scalable):
        count = shape.count
    else:
        return None
    if count > MAX_ELEMENTS:
        return None
    elements = [element for index in range(count) if (element := element_of(constant, index)) is not None]
    return elements if len(elements) == count else None


def aggregate_of(shape: Type, elements: Sequence[Constant]) -> Constant:
    """The constant with these elements, in its shortest form."""
    for kind in (Poison, Undef):
        if elements and all(type(element) is kind for element in elements):
            return kind(shape)
    if all(element is zero(element.type) for element in elements):
        return ZeroInitializer(shape)
    return ConstantAggregate(shape, elements)


def lane_by_lane(shape: Type, operands: Sequence[Value], fold: Callable[..., Value | None]) -> Constant | None:
    """Apply a scalar rule to each lane of constant vectors."""
    columns = []
    for operand in operands:
        column = elements_of(operand)
        if column is None:
            return None
        columns.append(column)
    lanes = []
    for row in zip(*columns, strict=True):
        lane = fold(*row)
        if not isinstance(lane, Constant):
            return None
        lanes.append(lane)
    return aggregate_of(shape, lanes)


def integer_in(value: Value) -> int | None:
    """The bits of an integer constant, or of every lane of a vector whose lanes are all that one integer."""
    if type(value) is ConstantInt:
        return value.value
    if type(value.type) is not VectorType or not isinstance(value, Constant):
        return None
    if isinstance(value, ConstantAggregate) and value.operands.count(value.operands[0]) != len(value.operands):
        return None
    first = element_of(value, 0)
    return first.value if isinstance(first, ConstantInt) else None


def integer(shape: Type, number: int) -> Constant:
    """An integer constant, or a vector with it in every lane."""
    if not isinstance(shape, VectorType):
        return ConstantInt(shape, number)
    lane = ConstantInt(shape.element, number)
    if not lane.value:
        return ZeroInitializer(shape)
    if shape.scalable or shape.count > MAX_ELEMENTS:
        return ConstantExpr(shape, "splat", (lane,))
    return ConstantAggregate(shape, (lane,) * shape.count)


def width_of(value: Value) -> int:
    """The bits of an integer or of each of its lanes; 0 for any other type."""
    scalar = value.type.scalar
    return scalar.bits if isinstance(scalar, IntType) else 0


def negated(value: Value) -> Value | None:
    """`x`, if the value is `xor x, -1`."""
    if type(value) is not Xor:
        return None
    lhs, rhs = value.operands
    ones = (1 << width_of(value)) - 1
    return lhs if integer_in(rhs) == ones else rhs if integer_in(lhs) == ones else None


def split_offset(value: Value) -> tuple[Value, int]:
    """`(x, c)` if the value is `x + c` for a constant, and else `(value, 0)`. The sum may wrap."""
    if type(value) is Add or type(value) is Sub:
        lhs, rhs = value.operands
        if type(rhs) is ConstantInt:
            return lhs, rhs.signed if type(value) is Add else -rhs.signed
        if type(lhs) is ConstantInt and type(value) is Add:
            return rhs, lhs.signed
    return value, 0


def possible_ones(value: Value, bits: int) -> int:
    """The bits that may be set, judged from the value's own instruction alone."""
    ones = (1 << bits) - 1
    if type(value) is ZExt:
        return (1 << width_of(value.operands[0])) - 1
    if type(value) is And or type(value) is LShr or type(value) is Shl or type(value) is URem:
        number = integer_in(value.operands[1])
        if number is None:
            return ones
        if type(value) is And:
            return number
        if type(value) is URem:
            return (1 << (number - 1).bit_length()) - 1
        if number < bits:
            return ones >> number if type(value) is LShr else (ones << number) & ones
    return ones
