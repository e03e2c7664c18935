"""Address arithmetic, bounds, and pointers made of integers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from passmgr import ir
from passmgr_prove.logic import terms
from passmgr_prove.logic.terms import FALSE, TRUE, Term, binary, const, eq, ite, resize, ule, ult
from passmgr_prove.model import blocks, integers
from passmgr_prove.model.blocks import Block
from passmgr_prove.model.values import Lane, NotModelled, Value

if TYPE_CHECKING:
    from passmgr_prove.model.world import World


def is_inside(world: World, block_of: Callable[[int], Block | None], tag: Term, address: Term, length: Term) -> Term:
    """Whether `length` bytes from an address are within the object."""
    base, block = world.objects.base(tag), block_of(tag.detail) if tag.op == "const" else None
    if block is not None and block.size is not None:
        return ule(length, block.size) & ule(address - base, block.size - length)
    if tag in world.untagged:
        return eq(address, 0) & eq(length, 0)
    return ule(base, address) & ule(address, address + length) & ule(address + length, world.objects.end(tag))


def is_aligned(world: World, block_of: Callable[[int], Block | None], pointer: Lane, align: int) -> Term:
    block = block_of(pointer.block.detail) if pointer.block.op == "const" else None
    if block is not None and block.align >= align:
        return blocks.is_aligned(pointer.bits - world.objects.base(block.tag), align)
    return blocks.is_aligned(pointer.bits, align)


def from_integer(world: World, integer: Lane, escaped: Mapping[int, Term], when: Term) -> Lane:
    """`inttoptr`. LangRef does not say which object the result is based on, only that the address decides it."""
    address = resize(integer.bits, world.address_bits)
    if address.op == "const" and not address.detail:
        return Lane(address, integer.poison, blocks.tag_of(blocks.NULL))
    home = blocks.among(terms.apply("object at", blocks.TAG_BITS, address), escaped)
    world.doubt(when & ~eq(address, 0), "the provenance of a pointer that is made of an integer is not modelled")
    pointer = Lane(address, integer.poison, ite(eq(address, 0), blocks.tag_of(blocks.NULL), home))
    world.note_pointer(pointer)
    return pointer


def element_pointers(
    world: World, block_of: Callable[[int], Block | None], source: ir.Type, flags: frozenset[str], operands: list[Value]
) -> Value:
    """`getelementptr`. A scalar among vectors stands for each lane."""
    count = max(map(len, operands))
    rows = ([operand[index % len(operand)] for operand in operands] for index in range(count))
    return tuple([_element_pointer(world, block_of, source, flags, row[0], row[1:]) for row in rows])


def _element_pointer(
    world: World,
    block_of: Callable[[int], Block | None],
    type: ir.Type,
    flags: frozenset[str],
    base: Lane,
    indices: list[Lane],
) -> Lane:
    width, is_signed, is_unsigned = world.address_bits, bool(flags & {"inbounds", "nusw"}), "nuw" in flags
    wraps = frozenset(["nsw"] * is_signed + ["nuw"] * is_unsigned)
    zero = const(width, 0)
    address, total, poison, moves, stays_inside = base.bits, Lane(zero), base.poison, FALSE, TRUE
    for position, index in enumerate(indices):
        if position and isinstance(type, ir.StructType):
            offset, type = (
                Lane(const(width, world.layout.field_offsets(type)[index.bits.detail])),
                type.fields[index.bits.detail],
            )
        else:
            if position:
                if not isinstance(type, ir.ArrayType | ir.VectorType):
                    raise NotModelled(f"an index into {type}")
                type = type.element
            fitted = integers.cast("trunc" if index.bits.width > width else "sext", wraps, index, width)
            offset = integers.binary("mul", wraps, fitted, Lane(const(width, world.encoding.stride(type))))
        moves |= ~eq(index.bits, 0)
        total, moved = integers.binary("add", wraps, total, offset), address + offset.bits
        if "inbounds" in flags:
            # Two addresses in one object are less than half of all addresses apart, so the sum cannot have wrapped.
            stays_inside &= is_inside(world, block_of, base.block, moved, zero)
        elif is_signed and offset.bits is not zero:
            poison |= binary("xor", offset.bits.sign, ult(moved, address))
        if is_unsigned:
            poison |= offset.bits.sign if is_signed else ult(moved, address)
        address = moved
    if "inbounds" in flags:
        poison |= moves & ~(stays_inside & is_inside(world, block_of, base.block, base.bits, zero))
    return Lane(address, poison | total.poison, base.tag)
