"""Replaces the accesses of a slot with accesses of its pieces."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from passmgr.ir import (
    I8,
    I32,
    Alloca,
    ArrayType,
    Attributes,
    BitCast,
    Builder,
    Call,
    ConstantInt,
    DataLayout,
    ExtractElement,
    ExtractValue,
    InsertElement,
    InsertValue,
    Instruction,
    IntToPtr,
    IntType,
    Load,
    Null,
    PointerType,
    Poison,
    PtrToInt,
    Store,
    Type,
    Undef,
    Value,
    VectorType,
    zero,
)
from passmgr.transforms import describe_part, erase_dead
from passmgr_ssa.sroa.pieces import Piece, Pieces
from passmgr_ssa.sroa.slices import Slice, Uses, base_slot

_I = TypeVar("_I", bound=Instruction)
_INSIDE = "inbounds"  # The original access vouches for every byte of it.


class _Recorder(Builder):
    """A builder that lists what it makes, for folding once the pieces are promoted."""

    __slots__ = ("made",)
    made: list[Instruction]

    def insert(self, instruction: _I) -> _I:
        self.made.append(instruction)
        return super().insert(instruction)


class Rewriter:
    """Replaces one slot with its pieces. `made` gathers the new instructions."""

    def __init__(self, uses: Uses, pieces: Pieces, layout: DataLayout, made: list[Instruction]) -> None:
        self.uses = uses
        self.pieces = pieces
        self.layout = layout
        self.made = made
        self.neighbours: list[Alloca] = []

    def run(self) -> list[Alloca]:
        """Rewrite, erase the slot, and return the slots that are worth another look."""
        uses = self.uses
        for piece in self.pieces:
            if piece.is_read and piece.is_written:
                self._allocate(piece)
        grouped: dict[Instruction, list[Slice]] = {}
        for each in uses.slices:
            grouped.setdefault(each.user, []).append(each)
        orphans: list[Value] = []
        for user, slices in grouped.items():
            builder = _Recorder.before(user)
            builder.made = self.made
            if isinstance(user, Load):
                user.replace_uses(self._load(builder, user, slices))
            elif isinstance(user, Store):
                self._store(builder, user, slices)
            elif isinstance(user, Call) and slices[0].begin < slices[0].end:
                self._transfer(builder, user, slices[0])
            orphans += [operand for operand in user.operands if operand not in uses.offsets]
            user.erase()
        self._move_markers()
        for record in uses.slot.debug_users:
            if record.kind != "value":
                record.erase()
        for address in reversed(uses.offsets):
            if isinstance(address, Instruction):
                address.erase()
        self.made += [orphan for orphan in orphans if isinstance(orphan, Instruction)]
        erase_dead(orphan for orphan in orphans if base_slot(orphan, self.layout))
        return [*self.neighbours, *(piece.slot for piece in self.pieces if piece.slot and piece.type is None)]

    def _allocate(self, piece: Piece) -> None:
        whole, size = self.uses.slot, piece.end - piece.begin
        align = _align_at(whole.align or self.layout.align_of(whole.allocated_type), piece.begin)
        space = whole.type.address_space if isinstance(whole.type, PointerType) else 0
        name = whole.name and (whole.name if size == self.uses.size else f"{whole.name}.{piece.begin}")
        piece.slot = Alloca(piece.type or ArrayType(I8, size), None, align, space, name).insert_before(whole)
        for record in whole.debug_users:
            describe_part(record, piece.slot, piece.begin, size)

    def _move_markers(self) -> None:
        """The pieces get the markers too, unless an old-style marker covers only part of the slot.

        One that will be promoted needs only a start that can run again, which makes it undef once more.
        """
        uses = self.uses
        sizes = [marker.arguments[0] for marker in uses.markers if len(marker.arguments) == 2]
        whole = all(isinstance(size, ConstantInt) and size.value >= uses.size for size in sizes)
        whole = whole and not any(uses.offsets[marker.arguments[-1]] for marker in uses.markers)
        for marker in uses.markers:
            resets = marker.intrinsic == "lifetime.start" and marker.block is not uses.slot.block
            for piece in self.pieces if whole else ():
                if piece.slot is not None and (resets or piece.type is None):
                    copy = marker.clone({marker.arguments[-1]: piece.slot}).insert_before(marker)
                    if len(copy.arguments) == 2:
                        copy.set_operand(0, ConstantInt(copy.arguments[0].type, piece.end - piece.begin))
            marker.erase()

    # Loads and stores

    def _load(self, builder: Builder, load: Load, slices: Iterable[Slice]) -> Value:
        result: Value = Poison(load.type)
        for each in slices:
            value = self._read(builder, each, each.type or load.type)
            result = builder.insert(InsertValue(result, value, each.path)) if each.path else value
        if isinstance(result, Instruction):
            result.name = load.name
        return result

    def _store(self, builder: Builder, store: Store, slices: Iterable[Slice]) -> None:
        for each in slices:
            self._write(
                builder, each, builder.insert(ExtractValue(store.value, each.path)) if each.path else store.value
            )

    def _read(self, builder: Builder, touched: Slice, type: Type) -> Value:
        under = self.pieces.under(touched)
        if len(under) == 1:
            return self._read_piece(builder, under[0], touched.begin, type)
        if isinstance(type, VectorType):
            vector: Value = Poison(type)
            for lane, piece in enumerate(under):
                element = self._read_piece(builder, piece, piece.begin, type.element)
                vector = builder.insert(InsertElement(vector, element, ConstantInt(I32, lane)))
            return vector
        wide = IntType(8 * (touched.end - touched.begin))
        result: Value = zero(wide)
        for piece in under:
            part = self._read_piece(builder, piece, piece.begin, IntType(8 * (piece.end - piece.begin)))
            result = builder.or_(result, builder.shl(builder.resize(part, wide), self._shift(touched, piece)))
        return self._convert(builder, result, type)

    def _write(self, builder: Builder, touched: Slice, value: Value) -> None:
        under = self.pieces.under(touched)
        for lane, piece in enumerate(under):
            if len(under) == 1:
                part = value
            elif isinstance(value.type, VectorType):
                part = builder.insert(ExtractElement(value, ConstantInt(I32, lane)))
            else:
                value = self._convert(builder, value, IntType(8 * (touched.end - touched.begin)))
                shifted = builder.lshr(value, self._shift(touched, piece))
                part = builder.resize(shifted, IntType(8 * (piece.end - piece.begin)))
            self._write_piece(builder, piece, max(touched.begin, piece.begin), part)

    def _shift(self, touched: Slice, piece: Piece) -> int:
        return 8 * (touched.end - piece.end if self.layout.big_endian else piece.begin - touched.begin)

    def _read_piece(self, builder: Builder, piece: Piece, begin: int, type: Type) -> Value:
        if piece.slot is None:
            return Undef(type)
        return self._convert(
            builder, builder.load(piece.type or type, *_place(builder, piece, piece.slot, begin)), type
        )

    def _write_piece(self, builder: Builder, piece: Piece, begin: int, value: Value) -> None:
        if piece.slot is not None:
            value = self._convert(builder, value, piece.type or value.type)
            builder.store(value, *_place(builder, piece, piece.slot, begin))

    def _convert(self, builder: Builder, value: Value, type: Type) -> Value:
        """The value of another type, of the same size, that has the same bytes."""
        if value.type is type:
            return value
        integer = IntType(self.layout.bit_size(type) or 1)
        if isinstance(value.type, PointerType):
            return self._convert(builder, builder.insert(PtrToInt(value, integer)), type)
        if isinstance(type, PointerType):
            value = self._convert(builder, value, integer)
            return Null(type) if value is zero(integer) else builder.insert(IntToPtr(value, type))
        return builder.insert(BitCast(value, type))

    # Copies and fills

    def _transfer(self, builder: Builder, call: Call, touched: Slice) -> None:
        """Copy or fill piece by piece. The other end of a copy is not in this slot, so the order does not matter."""
        own = 0 if touched.writes else 1
        other = call.arguments[1 - own]
        is_fill = not isinstance(other.type, PointerType)
        other_align = int(call.argument_attribute(1 - own, "align") or 1)
        neighbour = base_slot(other, self.layout)
        if neighbour is not None:
            self.neighbours.append(neighbour[0])
        for piece in self.pieces.under(touched):
            if piece.slot is None:  # Nothing reads these bytes, or nothing has given them a value.
                continue
            begin, end = max(piece.begin, touched.begin), min(piece.end, touched.end)
            far = other if is_fill else builder.offset(other, begin - touched.begin, _INSIDE)
            far_align = _align_at(other_align, begin - touched.begin)
            if piece.type is None:
                near, near_align = _place(builder, piece, piece.slot, begin)
                ends = {own: (near, near_align), 1 - own: (far, 0 if is_fill else far_align)}
                _shorten(builder.insert(call.clone()), ends, end - begin)
            elif isinstance(far, ConstantInt):
                pattern = int.from_bytes(bytes([far.value]) * (end - begin), "little")
                self._write_piece(builder, piece, begin, ConstantInt(IntType(8 * (end - begin)), pattern))
            elif touched.writes:
                self._write_piece(builder, piece, begin, builder.load(piece.type, far, far_align))
            else:
                builder.store(self._read_piece(builder, piece, begin, piece.type), far, far_align)


def _place(builder: Builder, piece: Piece, slot: Alloca, begin: int) -> tuple[Value, int]:
    """The address of a byte of the old slot within its piece, and the alignment of that address."""
    return builder.offset(slot, begin - piece.begin, _INSIDE), _align_at(slot.align or 1, begin - piece.begin)


def _shorten(call: Call, ends: dict[int, tuple[Value, int]], length: int) -> None:
    """Aim a copy or a fill at new bytes. What it promised of the old ones, such as `dereferenceable`, goes."""
    attributes = list(call.details.argument_attributes)
    for index, (value, align) in ends.items():
        call.set_operand(index, value)
        attributes[index] = Attributes([f"align {align}"] if align else [])
    call.set_operand(2, ConstantInt(call.arguments[2].type, length))
    call.set_details(call.details._replace(argument_attributes=tuple(attributes), tail=""))
    for kind in call.metadata:
        if kind != "dbg":
            call.set_metadata(kind, None)


def _align_at(align: int, offset: int) -> int:
    return min(align, offset & -offset) if offset else align
