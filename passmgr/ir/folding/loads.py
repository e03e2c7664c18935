"""Reading a value of any type out of the bytes of a constant."""

from __future__ import annotations

from bisect import bisect_right

from passmgr.ir.basics.constants import Constant, ConstantFloat, ConstantInt, Null, Poison, Undef, ZeroInitializer, zero
from passmgr.ir.basics.header import UnreadArray
from passmgr.ir.basics.types import PTR, ArrayType, FloatType, IntType, StructType, Type, VectorType
from passmgr.ir.basics.values import Value
from passmgr.ir.folding.addresses import strip_offsets
from passmgr.ir.folding.floats import bits_of_float, float_of_bits
from passmgr.ir.folding.operands import MAX_ELEMENTS, aggregate_of, element_of
from passmgr.ir.globals import GlobalVariable
from passmgr.ir.layout import DataLayout

_MAX_BYTES = 256


def fold_load(type: Type, pointer: Value, layout: DataLayout, offset: int = 0) -> Constant | None:
    """What a load that is not volatile reads `offset` bytes past `pointer`, if that lies in a constant global."""
    base, start = strip_offsets(pointer, layout)
    if not isinstance(base, GlobalVariable):
        return None
    if base._is_fixed():
        base._module._note("header", base)
    table, inside = base._header.value, start + offset
    while isinstance(table, UnreadArray) and base._is_fixed() and type is not table.type:
        place = _holding_element(table.type, inside, layout.store_size(type), layout)
        if place is None:
            break
        table, inside = table.element(place[0]), place[1]
        if isinstance(table, Constant):
            return read_constant(table, inside, type, layout)
    contents = base.constant_value
    return None if contents is None else read_constant(contents, start + offset, type, layout)


def read_constant(constant: Constant, offset: int, type: Type, layout: DataLayout) -> Constant | None:
    """What a load of `type` reads at `offset` in memory that holds `constant`. It must lie wholly inside."""
    size, whole = layout.store_size(type), layout.store_size(constant.type)
    if not offset and (size is None or whole is None):
        return _first_part(constant, type)
    if not size or whole is None or not 0 <= offset <= whole - size:
        return None
    constant, offset = _innermost(constant, offset, size, type, layout)
    if constant.type is type:
        return constant
    if isinstance(constant, Undef | Poison):
        return constant.__class__(type)
    if isinstance(constant, ZeroInitializer) and _has_whole_bytes(constant.type, layout):
        return zero(type) if isinstance(type.scalar, IntType | FloatType) or type is PTR else None
    if size > _MAX_BYTES or not _has_whole_bytes(type, layout):
        return None
    if isinstance(type, VectorType):
        step = _stride(type, layout)
        if not step or type.count > MAX_ELEMENTS:
            return None
        read = (read_constant(constant, offset + step * index, type.element, layout) for index in range(type.count))
        lanes = [lane for lane in read if lane is not None]
        return aggregate_of(type, lanes) if len(lanes) == type.count else None
    data = [_byte_at(constant, offset + index, layout) for index in range(size)]
    if min(data) < 0:
        return None
    if layout.big_endian is None and data != data[::-1]:
        return None
    bits = int.from_bytes(bytes(data), "big" if layout.big_endian else "little")
    if isinstance(type, IntType):
        return ConstantInt(type, bits)
    return Null() if type is PTR and not bits else float_of_bits(type, bits)


def _holding_element(shape: Type, offset: int, size: int | None, layout: DataLayout) -> tuple[int, int] | None:
    """The index of the element that holds all of some bytes, and their offset in it."""
    if not size or not 0 <= offset < (layout.store_size(shape) or 0):
        return None
    if isinstance(shape, StructType):
        starts = layout.field_offsets(shape)
        index = bisect_right(starts, offset) - 1
        element, inside = shape.fields[index], offset - starts[index]
    elif isinstance(shape, ArrayType | VectorType) and (step := _stride(shape, layout)):
        element, (index, inside) = shape.element, divmod(offset, step)
    else:
        return None
    return (index, inside) if inside + size <= (layout.store_size(element) or 0) else None


def _first_part(constant: Constant, wanted: Type) -> Constant | None:
    """The part of this type that a constant starts with, which is the same under every layout."""
    part: Constant | None = constant
    while part is not None and part.type is not wanted:
        shape = part.type
        has_parts = shape.fields if isinstance(shape, StructType) else isinstance(shape, ArrayType) and shape.count
        part = element_of(part, 0) if has_parts else None
    return part


def _innermost(
    constant: Constant, offset: int, size: int, wanted: Type | None, layout: DataLayout
) -> tuple[Constant, int]:
    """The smallest part of a constant that holds all of some bytes, or the first that has the wanted type."""
    while constant.type is not wanted:
        place = _holding_element(constant.type, offset, size, layout)
        if place is None or (part := element_of(constant, place[0])) is None:
            break
        constant, offset = part, place[1]
    return constant, offset


def _stride(shape: ArrayType | VectorType, layout: DataLayout) -> int:
    """The bytes from one element to the next; 0 for a vector whose lanes are packed more tightly than in an array."""
    step = layout.alloc_size(shape.element) or 0
    return step if isinstance(shape, ArrayType) or layout.bit_size(shape.element) == 8 * step else 0


def _has_whole_bytes(shape: Type, layout: DataLayout) -> bool:
    return not (layout.bit_size(shape) or 1) % 8


def _byte_at(constant: Constant, offset: int, layout: DataLayout) -> int:
    """One byte, or -1 if it is not known, as in an address or in padding."""
    part, offset = _innermost(constant, offset, 1, None, layout)
    if isinstance(part, Undef | Poison) or part is Null():
        return 0
    bits = part.value if isinstance(part, ConstantInt) else bits_of_float(part) if type(part) is ConstantFloat else None
    if bits is None or not _has_whole_bytes(part.type, layout):
        return -1
    from_low, from_high = (bits >> 8 * at & 0xFF for at in (offset, (layout.store_size(part.type) or 0) - 1 - offset))
    if layout.big_endian is None and from_low != from_high:
        return -1
    return from_high if layout.big_endian else from_low
