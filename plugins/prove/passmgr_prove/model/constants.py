"""The values of constants."""

from __future__ import annotations

import math
import struct
from typing import TYPE_CHECKING

from passmgr import ir
from passmgr_prove.logic import undef
from passmgr_prove.logic.terms import FALSE, TRUE, const, resize
from passmgr_prove.model import blocks, integers, memory, pointers
from passmgr_prove.model.memory import Bytes
from passmgr_prove.model.values import Lane, NotModelled, Value, lane_count, scalars_of, used_together

if TYPE_CHECKING:
    from passmgr_prove.model.world import World


class Constants:
    def __init__(self, world: World) -> None:
        self._world = world
        self._values: dict[ir.Value, Value] = {}

    def value(self, root: ir.Value) -> Value:
        work = [root]
        while root not in self._values:
            constant = work[-1]
            parts = constant.operands if isinstance(constant, ir.ConstantAggregate | ir.ConstantExpr) else ()
            if missing := [part for part in parts if part not in self._values]:
                work += missing
            else:
                self._values[work.pop()] = self._evaluate(constant, used_together(self._values[part] for part in parts))
        return self._values[root]

    def bytes_of(self, root: ir.Constant) -> Bytes:
        """An initialiser, with its padding."""
        encoding, parts, end = self._world.encoding, [], 0
        work = [(0, root)]
        while work:
            offset, constant = work.pop()
            type = constant.type
            if isinstance(constant, ir.ConstantAggregate) and not isinstance(type, ir.VectorType):
                offsets = encoding.layout.field_offsets(type) if isinstance(type, ir.StructType) else None
                for index, element in reversed(list(enumerate(constant.elements))):
                    work.append(
                        (offset + (offsets[index] if offsets else index * encoding.stride(element.type)), element)
                    )
                continue
            if offset > end:
                parts.append(memory.uninitialized(offset - end))
            end = offset + encoding.size(type)
            if end > offset:
                parts.append(self._bytes_of_leaf(constant, end - offset))
        if end < encoding.stride(root.type):
            parts.append(memory.uninitialized(encoding.stride(root.type) - end))
        return memory.join(parts)

    def _bytes_of_leaf(self, constant: ir.Constant, size: int) -> Bytes:
        match constant:
            case ir.ConstantString(data):
                return memory.plain(const(8 * size, int.from_bytes(data, "little")))
            case ir.ZeroInitializer() | ir.Poison():
                return memory.plain(const(8 * size, 0), TRUE if isinstance(constant, ir.Poison) else FALSE)
            case ir.Undef():
                return memory.uninitialized(size)
        return self._world.encoding.to_bytes(self.value(constant))

    def _evaluate(self, constant: ir.Value, parts: list[Value]) -> Value:
        world, type = self._world, constant.type
        match constant:
            case ir.ConstantInt(value):
                return (Lane(const(world.encoding.width(type), value)),)
            case ir.ConstantFloat():
                return (Lane(const(world.encoding.width(type), _float_bits(constant))),)
            case ir.Null() | ir.ZeroInitializer() | ir.Poison() | ir.Undef():
                return tuple([self._blank(constant, *each) for each in enumerate(scalars_of(type))])
            case ir.ConstantString(data):
                return tuple([Lane(const(8, byte)) for byte in data[: lane_count(type)]])
            case ir.ConstantAggregate():
                return tuple([lane for part in parts for lane in part])
            case ir.Global():
                return (world.address_of(constant),)
            case ir.ConstantExpr():
                return self._expression(constant, parts)
        raise NotModelled(f"the constant {constant}")

    def _blank(self, constant: ir.Value, index: int, scalar: ir.Type) -> Lane:
        width = self._world.encoding.width(scalar)
        bits = undef.undef("undef", width, index) if isinstance(constant, ir.Undef) else const(width, 0)
        tag = blocks.tag_of(blocks.NULL) if isinstance(scalar, ir.PointerType) else None
        return Lane(bits, TRUE if isinstance(constant, ir.Poison) else FALSE, tag)

    def _expression(self, constant: ir.ConstantExpr, parts: list[Value]) -> Value:
        world, opcode, flags = self._world, constant.opcode, frozenset(constant.flags)
        if opcode == "splat":
            return tuple([lane for (lane,) in used_together(parts * lane_count(constant.type))])
        if opcode == "getelementptr" and constant.source_type is not None:
            if any(flag.startswith("inrange") for flag in flags):
                world.doubt(TRUE, "inrange is not modelled")
            return pointers.element_pointers(world, world.blocks.get, constant.source_type, flags, parts)
        if opcode == "bitcast":
            return world.encoding.bitcast(parts[0], constant.type)
        width = world.encoding.width(constant.type.scalar)
        if opcode in ("trunc", "ptrtoint", "ptrtoaddr"):
            return tuple([Lane(resize(lane.bits, width), lane.poison) for lane in parts[0]])
        if opcode == "inttoptr":
            return tuple([pointers.from_integer(world, lane, {}, TRUE) for lane in parts[0]])
        if opcode in ("add", "sub", "xor"):
            return tuple([integers.binary(opcode, flags, a, b) for a, b in zip(*parts, strict=True)])
        raise NotModelled(f"a constant {opcode}")


def _float_bits(constant: ir.ConstantFloat) -> int:
    text, name = constant.text, constant.type.text
    if text[:3] in ("0xL", "0xM"):  # The low half is written first.
        return int(text[19:].ljust(16, "0") + text[3:19], 16)
    if text[:3] in ("0xH", "0xR", "0xK"):
        return int(text[3:], 16)
    double = int(text, 16) if text.startswith("0x") else int.from_bytes(struct.pack("<d", float(text)), "little")
    if name == "double":
        return double
    if name not in ("half", "float", "bfloat"):
        raise NotModelled(f"a decimal constant of type {name}")
    form, width, fraction = ("<e", 16, 10) if name == "half" else ("<f", 32, 23)
    (number,) = struct.unpack("<d", double.to_bytes(8, "little"))
    if math.isnan(number):  # By hand, as a conversion would make it quiet.
        bits = double >> 63 << width - 1 | (1 << width - 1) - (1 << fraction) | double % (1 << 52) >> 52 - fraction
    else:
        bits = int.from_bytes(struct.pack(form, number), "little")
    return bits >> 16 if name == "bfloat" else bits
