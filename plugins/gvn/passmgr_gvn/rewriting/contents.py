"""What a load reads, given an earlier access that covers its bytes."""

from __future__ import annotations

from math import gcd
from typing import NamedTuple

from passmgr_escape import EscapeResult

from passmgr.ir import (
    I8,
    I32,
    I64,
    Alloca,
    ArrayType,
    BitCast,
    Builder,
    CallBase,
    Constant,
    ConstantAggregate,
    ConstantInt,
    ConstantString,
    DataLayout,
    ExtractElement,
    FloatType,
    Instruction,
    IntType,
    Load,
    PointerType,
    Poison,
    PtrToInt,
    ShuffleVector,
    Store,
    Type,
    Undef,
    Value,
    VectorType,
    ZeroInitializer,
)
from passmgr.ir.folding import fold_load, read_constant
from passmgr_gvn.promises import weaken


class Contents(NamedTuple):
    """The bytes of `value` from `offset` on. With an offset of None, each byte is `value`."""

    value: Value
    offset: int | None = 0
    is_loaded: bool = False

    def build(self, load: Load, builder: Builder, layout: DataLayout) -> Value:
        """Make the value that the load reads."""
        value, wanted = self.value, load.type
        if self.is_loaded and isinstance(value, Load):
            weaken(value, load if value.type is wanted else None)
        if value.type is wanted:
            return value
        bits = layout.bit_size(wanted) or 0
        if self.offset is None:
            value = builder.mul(builder.resize(value, IntType(bits)), (1 << bits) // 0xFF)
        elif isinstance(value.type, VectorType):
            if bits and layout.bit_size(value.type) != bits:
                value = _lanes(value, value.type, 8 * self.offset, bits, builder, layout)
        elif isinstance(value.type, PointerType) or layout.bit_size(value.type) != bits:
            whole = IntType(layout.bit_size(value.type) or 0)
            if value.type is not whole:
                value = builder.insert((PtrToInt if isinstance(value.type, PointerType) else BitCast)(value, whole))
            shift = whole.bits - bits - 8 * self.offset if layout.big_endian else 8 * self.offset
            value = builder.resize(builder.lshr(value, shift) if shift else value, IntType(bits))
        return value if value.type is wanted else builder.insert(BitCast(value, wanted))


def _lanes(vector: Value, shape: VectorType, start: int, bits: int, builder: Builder, layout: DataLayout) -> Value:
    """Some bits of a vector. Each lane can be poison on its own, so it must not pass through one wide integer."""
    width = layout.bit_size(shape.element) or 8
    lane = gcd(width, start, bits)
    if lane != width:
        vector = builder.insert(BitCast(vector, VectorType(IntType(lane), shape.count * width // lane)))
    if lane == bits:
        return builder.insert(ExtractElement(vector, ConstantInt(I64, start // lane)))
    indices = [ConstantInt(I32, index) for index in range(start // lane, (start + bits) // lane)]
    mask = ConstantAggregate(VectorType(I32, len(indices)), indices)
    return builder.insert(ShuffleVector(vector, Poison(vector.type), mask))


def _scaled_bits(shape: Type) -> int | None:
    """The bits of a scalable vector of whole bytes, for each unit of `vscale`."""
    lane = shape.scalar
    if isinstance(shape, VectorType) and shape.scalable and isinstance(lane, IntType | FloatType):
        return None if lane.bits % 8 else lane.bits * shape.count
    return None


class Reader:
    """Finds what a load would read, from an earlier access to the same bytes."""

    def __init__(self, escape: EscapeResult, layout: DataLayout) -> None:
        self._escape, self._layout = escape, layout

    def after_write(self, writer: Instruction, pointer: Value, wanted: Type) -> Contents | None:
        """What a load of `wanted` at a pointer reads just after a write, if that write settles it."""
        if type(writer) is Store:
            return self._part(writer.value, writer.pointer, pointer, wanted) if writer.is_unordered else None
        home = self._escape.address(pointer).object
        if not isinstance(writer, CallBase):
            return Contents(Undef(wanted)) if writer is home and type(writer) is Alloca else None
        if writer is home:
            return self._fresh(writer, wanted)
        if writer.intrinsic == "lifetime.start":
            return Contents(Undef(wanted)) if len(writer.arguments) == 1 and writer.arguments[0] is home else None
        if writer.intrinsic not in ("memset", "memcpy", "memmove") or writer.is_volatile:
            return None
        target, source, length = writer.arguments[:3]
        offset, size = self._escape.distance(target, pointer), self._layout.store_size(wanted)
        if offset is None or not size or type(length) is not ConstantInt or not 0 <= offset <= length.value - size:
            return None
        if writer.intrinsic != "memset":
            found = fold_load(wanted, source, self._layout, offset)
        elif type(source) is ConstantInt:
            found = read_constant(ConstantString(bytes([source.value]) * min(size, 256)), 0, wanted, self._layout)
        else:
            return Contents(source, None if size > 1 else 0) if self._is_plain(wanted) and size <= 8 else None
        return None if found is None else Contents(found)

    def after_load(self, earlier: Load, pointer: Value, wanted: Type) -> Contents | None:
        """One poison byte makes all of a scalar load poison, so it serves for a part only if it is `!noundef`."""
        layout = self._layout
        is_finer = isinstance(wanted, VectorType) or layout.store_size(wanted) != layout.store_size(earlier.type)
        found = self._part(earlier, earlier.pointer, pointer, wanted)
        if found is None:
            return None
        has_lanes = isinstance(earlier.type, VectorType) and earlier.type.element is wanted.scalar
        in_lanes = has_lanes and not (found.offset or 0) % (layout.store_size(wanted.scalar) or 1)
        if wanted is not earlier.type and is_finer and not in_lanes and earlier.get_metadata("noundef") is None:
            return None
        return found._replace(is_loaded=True)

    def _fresh(self, allocator: CallBase, wanted: Type) -> Contents | None:
        callee = allocator.called_function
        kinds = allocator.details.attributes.get("allockind") or (callee and callee.attributes.get("allockind")) or ""
        words = kinds.strip('"').split(",")
        if "alloc" not in words:
            return None
        if "zeroed" in words:
            zeros = ZeroInitializer(ArrayType(I8, self._layout.store_size(wanted) or 0))
            found = read_constant(zeros, 0, wanted, self._layout)
            return None if found is None else Contents(found)
        return Contents(Undef(wanted)) if "uninitialized" in words else None

    def _part(self, value: Value, start: Value, pointer: Value, wanted: Type) -> Contents | None:
        layout, held = self._layout, value.type
        offset = self._escape.distance(start, pointer)
        if offset == 0 and held is wanted:
            return Contents(value)
        if offset == 0 and _scaled_bits(held) is not None and _scaled_bits(held) == _scaled_bits(wanted):
            return Contents(value)
        size, whole = layout.store_size(wanted), layout.store_size(held)
        if offset is None or not size or not whole or not 0 <= offset <= whole - size:
            return None
        if isinstance(value, Constant) and (found := read_constant(value, offset, wanted, layout)) is not None:
            return Contents(found)
        # A pointer made from an integer would not have the provenance of the one in memory.
        if not self._is_plain(wanted) or not (self._is_plain(held) or self._is_address(held)):
            return None
        needs_order = size != whole and not isinstance(held, VectorType)
        return None if needs_order and layout.big_endian is None else Contents(value, offset)

    def _is_plain(self, shape: Type) -> bool:
        scalar = shape.scalar
        is_number = isinstance(scalar, IntType | FloatType) and str(scalar) not in ("ppc_fp128", "x86_fp80")
        return is_number and not (self._layout.bit_size(scalar) or 1) % 8 and bool(self._layout.bit_size(shape))

    def _is_address(self, shape: Type) -> bool:
        return isinstance(shape, PointerType) and self._layout.is_integral(shape)
