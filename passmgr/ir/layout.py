"""Sizes, alignments and offsets, in bytes, as the module's `target datalayout` has them.

A module need not settle its layout. With none stated, LLVM's tools take that of the target they run for. An older
layout stands as written when LLVM reads text, and is upgraded when it reads bitcode. In both cases the module's layout
answers only what holds either way, and a size that could differ is None, as that of a scalable type is.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from passmgr.errors import IRError
from passmgr.ir.basics.constants import ConstantExpr, ConstantInt
from passmgr.ir.basics.guard import put
from passmgr.ir.basics.types import PTR, ArrayType, FloatType, IntType, PointerType, StructType, Type, VectorType
from passmgr.ir.basics.values import Value
from passmgr.ir.instructions.memory import GetElementPtr

_DEFAULTS = "i1:8-i8:8-i16:16-i32:32-i64:32-f16:16-f32:32-f64:64-f128:128-v64:64-v128:128-p:64:64"
# No target of LLVM has wider pointers in its default address space, or aligns any type more strictly.
_ROOMIEST = "i1:32-i64:64-i128:128-i256:256"
# What LLVM adds to a layout that has no part of that name, by the triple that it is for.
_UPGRADES = (
    (r"(?!.*iamcu)(x86_64h?|amd64|i[3-9]86)\b|sparc|mips64|mipsisa64|mipsn32|p(ower)?pc64|wasm", "i128:128"),
    (r"(x86_64h?|amd64|i[3-9]86)\b|aarch64|arm64", "p270:32:32-p271:32:32-p272:64:64"),
    (r"p(ower)?pc.*-aix", "f64:32"),
    (r"amdgcn", "p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32"),
)


class GepOffset(NamedTuple):
    """`constant` plus each index, sign-extended or cut to the index width, times its scale."""

    constant: int
    scaled: tuple[tuple[Value, int], ...]


class _Shape(NamedTuple):
    bits: int | None  # None for a type with no size, or one known only at run time.
    align: int
    offsets: tuple[int, ...] = ()


class DataLayout:
    """A data layout, with LangRef's defaults for the parts that its text leaves out.

    A size is None when the type has none, is scalable, or has one that the module does not settle.

    Attributes:
        text: The layout as it is written.
        big_endian: Whether the most significant byte comes first. None if the module does not say.
        native_widths: The widths of the integers that the target has registers for.
    """

    _is_complete = False

    def __init__(self, text: str = "") -> None:
        self.text = text
        self.big_endian: bool | None = False
        self.alloca_address_space = 0
        self.program_address_space = 0
        self.globals_address_space = 0
        self.native_widths: tuple[int, ...] = ()
        self._non_integral: set[int] = set()
        self._with_external_state: set[int] = set()
        self._aggregate_align = 1
        self._aligns: dict[str, dict[int, int]] = {"i": {}, "f": {}, "v": {}}
        self._pointers: dict[int, tuple[int, int, int]] = {}  # Bits, alignment and index bits.
        self._shapes: dict[Type, _Shape] = {}
        self._constant_offsets: dict[tuple[Type, Type, Sequence[Value]], GepOffset] = {}
        self._sizes: dict[Type, int | None] = {}
        for part in filter(None, f"{_DEFAULTS}-{text}".split("-")):
            try:
                self._read(part)
            except (ValueError, IndexError):
                raise IRError(f"malformed part '{part}' in the data layout") from None
        self._is_complete = True

    if not TYPE_CHECKING:  # A type checker would take this to mean that any attribute can be assigned.

        def __setattr__(self, name, value):
            if self._is_complete and name[0] != "_":
                raise IRError(f"cannot assign the '{name}' of a DataLayout: assign the module another layout")
            put(self, name, value)

    @staticmethod
    def for_module(text: str, triple: str = "") -> DataLayout:
        """What passes may rely on in a module that has this layout, which may be empty, and this triple."""
        if not text:
            unstated = _Unsettled("", _Tightest("p:16:8"), DataLayout(_ROOMIEST))
            put(unstated, "big_endian", None)
            return unstated
        written, upgraded = DataLayout(text), _upgrade(text, triple)
        return written if upgraded == text else _Unsettled(text, written, DataLayout(upgraded))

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

    def has_fixed_size(self, type: Type) -> bool:
        """Whether it has a size that is not scalable, even if the module does not settle what that is."""
        return self.bit_size(type) is not None

    def align_of(self, type: Type) -> int:
        """The ABI alignment; if that is not settled, the least that it can be."""
        return self._shape(type).align

    def field_offsets(self, type: StructType) -> tuple[int, ...]:
        """Where each field starts; empty if the struct has no fixed size."""
        return self._shape(type).offsets

    def index_bits(self, pointer: Type) -> int:
        """The width in which `getelementptr` computes on this pointer type; if that is not settled, the greatest.

        Offsets that are equal in this width give the same address.
        """
        return (self._pointers[0] if pointer is PTR else self._pointer(pointer.scalar))[2]

    def least_index_bits(self, pointer: Type) -> int:
        """The least that `index_bits` can be. Only offsets that differ in this width give different addresses."""
        return self.index_bits(pointer)

    def may_carry_state(self, size: int) -> bool:
        """Whether so many bytes can hold a pointer with external state, which `memcpy` copies and integers do not."""
        return any(self._pointers[space][0] <= 8 * size for space in self._with_external_state)

    def is_integral(self, pointer: Type) -> bool:
        """Whether a pointer of this type is no more than an integer of its size."""
        scalar = pointer.scalar
        bits, _, index_bits = self._pointer(scalar)
        return bits == index_bits and not (
            isinstance(scalar, PointerType) and scalar.address_space in self._non_integral
        )

    def gep_offset(self, gep: GetElementPtr | ConstantExpr) -> GepOffset | None:
        """The bytes that a `getelementptr` adds to its pointer. None for vectors of pointers and unknown sizes."""
        type = gep.details.element_type if isinstance(gep, GetElementPtr) else gep.source_type
        if type is None or not isinstance(gep.type, PointerType):
            return None
        key = type, gep.type, gep.operands[1:]
        found = self._constant_offsets.get(key)
        if found is None:
            found = self._offset_of(*key)
            if found is not None and all(isinstance(index, ConstantInt) for index in key[2]):
                self._constant_offsets[key] = found
        return found

    def _offset_of(self, type: Type, pointer: Type, indices: Sequence[Value]) -> GepOffset | None:
        total, scaled, first = 0, [], True
        for index in indices:
            if first:
                first = False
            elif isinstance(type, StructType):
                if not isinstance(index, ConstantInt) or (start := self._field_offset(type, index.value)) is None:
                    return None
                total += start
                type = type.fields[index.value]
                continue
            elif isinstance(type, ArrayType) or (
                isinstance(type, VectorType) and self.bit_size(type.element) == 8 * (self.alloc_size(type.element) or 0)
            ):
                type = type.element
            else:
                return None
            if isinstance(index, ConstantInt) and not index.value:
                continue
            size = self.alloc_size(type)
            if size is None:
                return None
            if isinstance(index, ConstantInt):
                total += index.signed * size
            elif size:
                scaled.append((index, size))
        half = 1 << (self.index_bits(pointer) - 1)
        return GepOffset((total + half) % (2 * half) - half, tuple(scaled))

    def _field_offset(self, type: StructType, index: int) -> int | None:
        offsets = self._shape(type).offsets
        return offsets[index] if index < len(offsets) else None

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
            if "e" in head:
                self._with_external_state.add(space)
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


class _Tightest(DataLayout):
    """A layout that pads nothing, as AVR's does for scalars."""

    def _measure(self, type: Type) -> _Shape:
        return super()._measure(type)._replace(align=1)


class _Unsettled(DataLayout):
    """What two layouts agree on. Offsets only grow with alignments, so every layout between the two agrees as well."""

    def __init__(self, text: str, tight: DataLayout, roomy: DataLayout) -> None:
        super().__init__(text)
        self._tight, self._roomy = tight, roomy

    def alloc_size(self, type: Type) -> int | None:
        if type not in self._sizes:
            size = self._tight.alloc_size(type)
            is_settled = size == self._roomy.alloc_size(type) and self.bit_size(type) is not None
            self._sizes[type] = size if is_settled else None
        return self._sizes[type]

    def has_fixed_size(self, type: Type) -> bool:
        return self._roomy.has_fixed_size(type)

    def index_bits(self, pointer: Type) -> int:
        return max(self._tight.index_bits(pointer), self._roomy.index_bits(pointer))

    def least_index_bits(self, pointer: Type) -> int:
        return min(self._tight.index_bits(pointer), self._roomy.index_bits(pointer))

    def is_integral(self, pointer: Type) -> bool:
        return self.bit_size(pointer.scalar) is not None and all(
            layout.is_integral(pointer) for layout in (self._tight, self._roomy)
        )

    def _field_offset(self, type: StructType, index: int) -> int | None:
        offset = self._tight._field_offset(type, index)
        return offset if offset == self._roomy._field_offset(type, index) else None

    def _shape(self, type: Type) -> _Shape:
        if type not in self._shapes:
            tight, roomy = self._tight._shape(type), self._roomy._shape(type)
            align = min(tight.align, roomy.align)
            agree = tight.bits == roomy.bits and tight.offsets == roomy.offsets
            self._shapes[type] = tight._replace(align=align) if agree else _Shape(None, align)
        return self._shapes[type]


def _upgrade(text: str, triple: str) -> str:
    """The layout with the upgrades of LLVM's bitcode reader that bear on sizes, alignments and pointers."""
    parts = text.split("-")
    named = {part.partition(":")[0] for part in parts}
    for pattern, added in _UPGRADES:
        if re.match(pattern, triple):
            parts += [part for part in added.split("-") if part.partition(":")[0] not in named]
    if re.match(r"i[3-9]86-.*(windows|win32)(?!-(gnu|cygnus|itanium))", triple) and "f80:32" in parts:
        parts.append("f80:128")
    if triple.startswith("amdgcn"):
        parts = ["p8:128:128:128:48" if part == "p8:128:128" else part for part in parts]
        parts += [] if "ni:7:8:9" in parts else ["ni:7:8:9"]
    return "-".join(parts)


def _round_up(size: int, align: int) -> int:
    return -(-size // align) * align


def _natural_align(bits: int) -> int:
    return 1 << max((bits + 7) // 8 - 1, 0).bit_length()
