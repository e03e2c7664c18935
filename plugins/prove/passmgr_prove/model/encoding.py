"""Values as bytes, in the order and at the offsets of a data layout."""

from __future__ import annotations

from passmgr import ir
from passmgr_prove.logic import terms
from passmgr_prove.logic.terms import Term, any_of, eq, extract, ite
from passmgr_prove.model import blocks, memory
from passmgr_prove.model.memory import Bytes
from passmgr_prove.model.values import Lane, NotModelled, Value, scalars_of


class Encoding:
    def __init__(self, layout: ir.DataLayout) -> None:
        self.layout = layout
        self.address_bits = layout.index_bits(ir.PTR)

    def width(self, scalar: ir.Type) -> int:
        if isinstance(scalar, ir.IntType | ir.FloatType):
            return scalar.bits
        is_plain = isinstance(scalar, ir.PointerType) and not scalar.address_space and self.layout.is_integral(scalar)
        if not is_plain or self.layout.bit_size(scalar) != self.address_bits or self.address_bits % 8:
            raise NotModelled(f"the type {scalar}" + ("" if scalar is not ir.PTR else " in this data layout"))
        return self.address_bits

    def size(self, type: ir.Type) -> int:
        """The bytes that a load or a store touches."""
        size = self.layout.store_size(type)
        if size is None:
            raise NotModelled(f"the size of {type}")
        return size

    def stride(self, type: ir.Type) -> int:
        self.size(type)
        return self.layout.alloc_size(type) or 0

    def pieces(self, type: ir.Type) -> list[tuple[int, ir.Type]]:
        """The offset and type of each scalar or vector in a type, in order."""
        scalars_of(type)  # It refuses what is too large.
        found, work = [], [(0, type)]
        while work:
            offset, part = work.pop()
            if isinstance(part, ir.StructType):
                fields = zip(self.layout.field_offsets(part), part.fields, strict=True)
                work += reversed([(offset + start, field) for start, field in fields])
            elif isinstance(part, ir.ArrayType):
                work += reversed([(offset + i * self.stride(part.element), part.element) for i in range(part.count)])
            else:
                found.append((offset, part))
        return found

    def to_bytes(self, value: Value) -> Bytes:
        """A scalar or a vector."""
        lanes, width = value[::-1] if self.layout.big_endian else value, value[0].bits.width
        size = (width * len(lanes) + 7) // 8
        owners = [lanes[8 * index // width : (8 * index + 7) // width + 1] for index in range(size)]
        poison = tuple([any_of(lane.poison for lane in owner) for owner in owners])
        tags = tuple([owner[0].tag or blocks.tag_of(blocks.INTEGER) for owner in owners])
        return self._in_order(Bytes(terms.resize(terms.joined(lane.bits for lane in lanes), 8 * size), poison, tags))

    def from_bytes(self, data: Bytes, type: ir.Type) -> Value:
        """A scalar or a vector. A pointer has a tag only if all its bytes have that one."""
        data, scalars, lanes = self._in_order(data), scalars_of(type), []
        width = self.width(scalars[0])
        for index in range(len(scalars)):
            owned, tag = slice(index * width // 8, ((index + 1) * width + 7) // 8), None
            if isinstance(scalars[0], ir.PointerType):
                first, *others = dict.fromkeys(data.tags[owned])
                tag = ite(terms.all_of(eq(first, other) for other in others), first, blocks.tag_of(blocks.INTEGER))
            lanes.append(Lane(extract(data.bits, index * width, width), any_of(data.poison[owned]), tag))
        return tuple(lanes[::-1] if self.layout.big_endian else lanes)

    def bitcast(self, value: Value, type: ir.Type) -> Value:
        scalars = scalars_of(type)
        if len(scalars) == len(value):
            return value
        step = -1 if self.layout.big_endian else 1
        lanes, old, new = value[::step], value[0].bits.width, self.width(scalars[0])
        bits = terms.joined(lane.bits for lane in lanes)

        def poison(start: int) -> Term:
            return any_of(lane.poison for lane in lanes[start // old : (start + new - 1) // old + 1])

        return tuple([Lane(extract(bits, start, new), poison(start)) for start in range(0, bits.width, new)][::step])

    def _in_order(self, data: Bytes) -> Bytes:
        if not self.layout.big_endian:
            return data
        return memory.join([data.cut(index, 1) for index in reversed(range(len(data.poison)))], of_one_value=True)
