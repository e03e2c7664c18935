"""Memory as separate objects of bytes, in the byte order and with the pointers of a data layout.

A value is an integer (the bits, for a float or a pointer), None for poison, or a tuple of values. An address holds its
object's number in the upper half, and has exactly the alignment that the object was promised.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from passmgr.ir import PTR, ArrayType, DataLayout, StructType, Type, VectorType
from passmgr.testing.strict.errors import Undefined, Unsupported

Bytes = list[Any]
_MOST_BYTES = 1 << 20


@dataclass(slots=True)
class Object:
    start: int
    data: Bytes
    alive: bool = True
    writable: bool = True


class Memory:
    def __init__(self, layout: DataLayout, unset: int | None) -> None:
        self.layout = layout
        self.unset = unset
        self.has_guessed = False
        """Whether the run has taken one of several behaviours that LangRef allows, or passed over a promise."""
        self._order: Literal["big", "little"] = "big" if layout.big_endian else "little"
        self._half = layout.index_bits(PTR) // 2
        self._objects: dict[int, Object] = {}

    def allocate(self, size: int, align: int) -> Object:
        number = len(self._objects) + 1
        if max(size, align) > min(_MOST_BYTES, 1 << self._half - 3) or number >> self._half:
            raise Unsupported("a huge object, or too many")
        self._objects[number] = Object((number << self._half) + (1 << self._half - 1) + align, [self.unset] * size)
        return self._objects[number]

    def object_at(self, address: int) -> Object | None:
        """The object that the address is in, or just past."""
        found = self._objects.get(address >> self._half)
        return found if found and 0 <= address - found.start <= len(found.data) else None

    def read(self, address: int | None, size: int, align: int = 1) -> Bytes:
        found, offset = self._locate(address, size, align)
        return found.data[offset : offset + size] if found.alive else [None] * size

    def write(self, address: int | None, data: Bytes, align: int = 1) -> None:
        found, offset = self._locate(address, len(data), align)
        if not (found.alive and found.writable):
            raise Undefined("a write to a constant" if found.alive else "a write outside the object's lifetime")
        found.data[offset : offset + len(data)] = data

    def _locate(self, address: int | None, size: int, align: int) -> tuple[Object, int]:
        if address is None:
            raise Undefined("an access through poison")
        found = self.object_at(address)
        if found is None or address - found.start + size > len(found.data):
            raise Undefined("an access out of bounds")
        if address % align:
            raise Undefined("an access that is not aligned as it says")
        return found, address - found.start

    def size(self, type: Type) -> int:
        return self.layout.store_size(type) or 0

    def parts(self, type: Type) -> list[tuple[int, Type]] | None:
        """The offset and type of each element. None for a scalar."""
        if isinstance(type, StructType):
            return list(zip(self.layout.field_offsets(type), type.fields, strict=True))
        if not isinstance(type, ArrayType | VectorType):
            return None
        step = self.layout.alloc_size(type.element) or 0
        if type.count > _MOST_BYTES or (
            isinstance(type, VectorType) and self.layout.bit_size(type.element) != 8 * step
        ):
            raise Unsupported(str(type))
        return [(index * step, type.element) for index in range(type.count)]

    def encode(self, value: Any, type: Type) -> Bytes:
        size = self.size(type)
        if value is None:
            return [None] * size
        if isinstance(value, int):
            return list(value.to_bytes(size, self._order))
        data = [self.unset] * size
        for element, (offset, part) in zip(value, self.parts(type) or (), strict=True):
            data[offset : offset + self.size(part)] = self.encode(element, part)
        return data

    def decode(self, data: Bytes, type: Type) -> Any:
        parts = self.parts(type)
        if parts is not None:
            return tuple(self.decode(data[offset : offset + self.size(part)], part) for offset, part in parts)
        return (
            None if None in data else int.from_bytes(data, self._order) & (1 << (self.layout.bit_size(type) or 0)) - 1
        )
