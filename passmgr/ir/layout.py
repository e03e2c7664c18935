"""Sizes, alignments and offsets, in bytes, as the module's `target datalayout` has them."""

from __future__ import annotations

from typing import NamedTuple

from passmgr.errors import IRError
from passmgr.ir.constants import ConstantExpr, ConstantInt
from passmgr.ir.memory import GetElementPtr
from passmgr.ir.types import ArrayType, FloatType, IntType, PointerType, StructType, Type, VectorType
from passmgr.ir.values import Value

_DEFAULTS = "i1:8-i8:8-i16:16-i32:32-i64:32-f16:16-f32:32-f64:64-f128:128-v64:64-v128:128-p:64:64"


class GepOffset(NamedTuple):
    """`constant` plus each index, sign-extended or cut to the index width, times its scale."""

    constant: int
    scaled: tuple[tuple[Value, int], ...]


class _Shape(NamedTuple):
    bits: int | None  # None for a type with no size, or one known only at run time.
    align: int
    offsets: tuple[int, ...] = ()


class DataLayout:
    """A size is None when the type has none, or is scalable."""

    def __init__(self, text: str = "") -> None:
        self.text = text
        self.big_endian = False
        self.alloca_address_space = 0
        self.program_address_space = 0
        self.globals_address_space = 0
        self.native_widths: tuple[int, ...] = ()
        self._non_integral: set[int] = set()
        self._aggregate_align = 1
        self._aligns: dict[str, dict[int, int]] = {"i": {}, "f": {}, "v": {}}
        self._pointers: dict[int, tuple[int, int, int]] = {}  # Bits, alignment and index bits.
        self._shapes: dict[Type, _Shape] = {}
        self._sizes: dict[Type, int | None] = {}
        for part in filter(None, f"{_DEFAULTS}-{text}".split("-")):
            try:
                self._read(part)
            except (ValueError, IndexError):
                raise IRError(f"malformed part '{part}' in the data layout") from None

    def bit_size(self, type: Type) -> int | None:
        """The bits that hold the value: 1 for `i1`."""
        return self._shape(type).bits

    def store_size(self, type: Type) -> int | None:
        """The bytes that a load or store touches."""
        bits = (self._shapes.get(type) or self._shape(type)).bits
        return None if bits is None else (bits + 7) // 8

    def alloc_size(self, type: Type) -> int | None:
        """The distance between the elements of an array, padding included."""
        if type not in self._sizes:
            size = self.store_size(type)
            self._sizes[type] = None if size is None else _round_up(size, self.align_of(type))
        return self._sizes[type]

    def align_of(self, type: Type) -> int:
        """The ABI alignment."""
        return self._shape(type).align

    def field_offsets(self, type: StructType) -> tuple[int, ...]:
        """Where each field starts; empty if the struct has no fixed size."""
        return self._shape(type).offsets

    def index_bits(self, pointer: Type) -> int:
        """The width in which `getelementptr` computes on this pointer type."""
        return self._pointer(pointer.scalar)[2]

    def is_integral(self, pointer: Type) -> bool:
        """Whether a pointer of this type is no more than an integer of its size."""
        scalar = pointer.scalar
        bits, _, index_bits = self._pointer(scalar)
        return bits == index_bits and not (
            isinstance(scalar, PointerType) and scalar.address_space in self._non_integral
        )

    def gep_offset(self, gep: GetElementPtr | ConstantExpr) -> GepOffset | None:
        """The bytes that a `getelementptr` adds to its pointer. None for vectors of pointers and scalable types."""
        type = gep.details.element_type if isinstance(gep, GetElementPtr) else gep.source_type
        if type is None or not isinstance(gep.type, PointerType):
            return None
        total, scaled, first = 0, [], True
        for index in gep.operands[1:]:
            if first:
                first = False
            elif isinstance(type, StructType):
                offsets = self.field_offsets(type)
                if not isinstance(index, ConstantInt) or index.value >= len(offsets):
                    return None
                total += offsets[index.value]
                type = type.fields[index.value]
                continue
            elif isinstance(type, ArrayType) or (
                isinstance(type, VectorType) and self.bit_size(type.element) == 8 * (self.alloc_size(type.element) or 0)
            ):
                type = type.element
            else:
                return None
            size = self.alloc_size(type)
            if size is None:
                return None
            if isinstance(index, ConstantInt):
                total += index.signed * size
            elif size:
                scaled.append((index, size))
        half = 1 << (self._pointer(gep.type)[2] - 1)
        return GepOffset((total + half) % (2 * half) - half, tuple(scaled))

    def _read(self, part: str) -> None:
        head, *rest = part.split(":")
        if part in ("e", "E"):
            self.big_endian = part == "E"
        elif head == "ni":
            self._non_integral.update(map(int, rest))
        elif part[0] in self._aligns:
            self._aligns[part[0]][int(head[1:])] = max(int(rest[0]) // 8, 1)
        elif part[0] == "p":
            space, bits = int(head[1:].lstrip("ue") or 0), int(rest[0])
            index_bits = int(rest[3]) if len(rest) > 3 else bits
            if not 0 < index_bits <= bits < 2**24:
                raise ValueError(part)
            self._pointers[space] = bits, max(int(rest[1]) // 8, 1), index_bits
            if head[1:2] in ("u", "e"):
                self._non_integral.add(space)
        elif part[0] == "a":
            self._aggregate_align = max(int(rest[0]) // 8, 1)
        elif part[0] == "n":
            self.native_widths = tuple(map(int, (head[1:], *rest)))
        elif part[0] == "A":
            self.alloca_address_space = int(part[1:])
        elif part[0] == "P":
            self.program_address_space = int(part[1:])
        elif part[0] == "G":
            self.globals_address_space = int(part[1:])
        elif part[0] not in "mSFs":
            raise ValueError(part)

    def _pointer(self, type: Type) -> tuple[int, int, int]:
        return self._pointers.get(type.address_space if isinstance(type, PointerType) else 0) or self._pointers[0]

    def _shape(self, type: Type) -> _Shape:
        shapes = self._shapes
        pending, opened = [type], set()
        while type not in shapes:  # Named structs can nest without limit, so this does not recurse.
            top = pending[-1]
            parts = top.fields if isinstance(top, StructType) else (top.element,) if isinstance(top, ArrayType) else ()
            missing = [part for part in parts if part not in shapes]
            if missing and top not in opened:
                opened.add(top)
                pending += missing
            else:
                shapes[pending.pop()] = _Shape(None, 1) if missing else self._measure(top)
        return shapes[type]

    def _measure(self, type: Type) -> _Shape:
        if isinstance(type, IntType):
            known = self._aligns["i"]
            return _Shape(type.bits, known[min((bits for bits in known if bits >= type.bits), default=max(known))])
        if isinstance(type, PointerType):
            return _Shape(*self._pointer(type)[:2])
        if isinstance(type, FloatType):
            return _Shape(type.bits, self._aligns["f"].get(type.bits) or _natural_align(type.bits))
        if isinstance(type, VectorType):
            bits = (self.bit_size(type.element) or 0) * type.count
            return _Shape(None if type.scalable else bits, self._aligns["v"].get(bits) or _natural_align(bits))
        if isinstance(type, ArrayType):
            size = self.alloc_size(type.element)
            return _Shape(None if size is None else 8 * size * type.count, self.align_of(type.element))
        if isinstance(type, StructType) and not type.opaque:
            return self._measure_struct(type)
        return _Shape(None, 1)

    def _measure_struct(self, type: StructType) -> _Shape:
        aligns = [1 if type.packed else self.align_of(field) for field in type.fields]
        widest = max(aligns, default=1)
        align = 1 if type.packed else max(widest, self._aggregate_align)
        offsets, end = [], 0
        for field, field_align in zip(type.fields, aligns, strict=True):
            size = self.alloc_size(field)
            if size is None:
                return _Shape(None, align)
            offsets.append(_round_up(end, field_align))
            end = offsets[-1] + size
        return _Shape(8 * _round_up(end, widest), align, tuple(offsets))


def _round_up(size: int, align: int) -> int:
    return -(-size // align) * align


def _natural_align(bits: int) -> int:
    return 1 << max((bits + 7) // 8 - 1, 0).bit_length()
