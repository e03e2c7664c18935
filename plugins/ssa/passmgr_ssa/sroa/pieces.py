"""Where to cut a slot, and what type each piece gets.

A slot is cut wherever a slice begins or ends. A wide integer that spans cuts is taken apart and put together with
shifts. The obvious alternative, one wide integer with narrow values masked into it, would let one poison field poison
its neighbours. For the same reason a piece takes the type with the most lanes among those that it is accessed as.
"""

from __future__ import annotations

import itertools
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field

from passmgr.ir import I8, Alloca, DataLayout, FloatType, IntType, PointerType, Type, VectorType
from passmgr_ssa.sroa.slices import Slice, Uses

_MOST_SPANNED = 8  # Pieces under one load or store.
_COPIED_SIZES = (1, 2, 4, 8)


@dataclass
class Piece:
    """Bytes that become a slot of their own. Without a `type` they stay in memory."""

    begin: int
    end: int
    type: Type | None = None
    is_read: bool = False
    is_written: bool = False
    is_copied: bool = False  # Or filled.
    is_pinned: bool = False  # Something accesses only a part of it, or as a type that cannot be converted.
    types: list[Type] = field(default_factory=list)
    slot: Alloca | None = None


class Pieces(list[Piece]):
    """In order, and with no gaps."""

    def under(self, touched: Slice) -> list[Piece]:
        """The pieces that hold some of the bytes of a slice."""
        first = bisect_left(self, touched.begin + 1, key=lambda piece: piece.end)
        return self[first : bisect_left(self, touched.end, first, key=lambda piece: piece.begin)]


def plan_pieces(uses: Uses, layout: DataLayout, type_copies: bool) -> Pieces | None:
    """None when cutting would change nothing, or would multiply the code."""
    slices = [each for each in uses.slices if each.begin < each.end]
    cuts = sorted({0, uses.size, *(each.begin for each in slices), *(each.end for each in slices)})
    if len({each.user for each in slices if each.type is None}) < sum(each.type is None for each in slices):
        return None  # A copy from one part of the slot to another.
    if any(each.type is None and not each.writes and layout.may_carry_state(each.end - each.begin) for each in slices):
        return None  # The copy may hand on a capability, which would not survive being cut up or held as numbers.
    while (fewer := _without_bad_cuts(cuts, slices, layout)) != cuts:
        cuts = fewer
    pieces = Pieces(Piece(begin, end) for begin, end in itertools.pairwise(cuts))
    allowance = 8 * len(slices) + 256
    for each in slices:
        under = pieces.under(each)
        allowance -= len(under)
        if allowance < 0:
            return None
        for piece in under:
            _record(piece, each, len(under) > 1)
    for piece in pieces:
        piece.type = _choose_type(piece, layout, type_copies)
    only = pieces[0]
    return None if len(pieces) == 1 and only.type is None and only.is_read and only.is_written else pieces


def has_plain_bits(type: Type, layout: DataLayout) -> bool:
    """Whether a value is just the bytes that it is stored as, so that it can be cast to any such type of its size."""
    if isinstance(type, PointerType):
        return layout.is_integral(type)
    scalar = type.scalar
    return isinstance(scalar, IntType | FloatType) and scalar.bits % 8 == 0 and scalar.text != "ppc_fp128"


def _without_bad_cuts(cuts: list[int], slices: list[Slice], layout: DataLayout) -> list[int]:
    """Take back the cuts that go through a value which cannot be taken apart."""
    depth: Counter[int] = Counter()
    for each in slices:
        if each.type is not None:
            first, last = bisect_left(cuts, each.begin + 1), bisect_left(cuts, each.end)
            if first < last and not _can_span(each, cuts, first, last, layout):
                depth[first] += 1
                depth[last] -= 1
    kept, inside = [], 0
    for position, cut in enumerate(cuts):
        inside += depth[position]
        if not inside:
            kept.append(cut)
    return kept


def _can_span(value: Slice, cuts: list[int], first: int, last: int, layout: DataLayout) -> bool:
    type = value.type
    if type is None or last - first >= _MOST_SPANNED or not has_plain_bits(type, layout):
        return False
    if cuts[first - 1] != value.begin or cuts[last] != value.end:
        return False
    if isinstance(type, VectorType):  # Only lane by lane, since each lane can be poison on its own.
        lane = (value.end - value.begin) // type.count
        return cuts[first:last] == list(range(value.begin + lane, value.end, lane))
    return not isinstance(type, PointerType) and layout.big_endian is not None


def _record(piece: Piece, touched: Slice, spans: bool) -> None:
    piece.is_read |= not touched.writes
    piece.is_written |= touched.writes
    if touched.begin > piece.begin or touched.end < piece.end:
        piece.is_pinned = True
    elif touched.type is None:
        piece.is_copied = True
    elif not spans:
        piece.types.append(touched.type)
    else:
        whole = touched.type
        piece.types.append(whole.element if isinstance(whole, VectorType) else IntType(8 * (piece.end - piece.begin)))


def _choose_type(piece: Piece, layout: DataLayout, type_copies: bool) -> Type | None:
    size = piece.end - piece.begin
    counts = Counter(piece.types)
    if piece.is_pinned:
        return None
    if not counts:
        wanted = type_copies and size in _COPIED_SIZES and piece.is_read and piece.is_written
        return (I8 if size == 1 else VectorType(I8, size)) if wanted else None
    if len(counts) == 1 and not piece.is_copied:
        return piece.types[0]
    if not all(has_plain_bits(type, layout) for type in counts):
        return None
    pointers = [type for type in counts if isinstance(type, PointerType)]
    if pointers:  # It must stay a pointer to keep its provenance.
        return pointers[0] if len(pointers) == 1 and not any(isinstance(type, VectorType) for type in counts) else None
    lanes = {type: type.count if isinstance(type, VectorType) else 1 for type in counts}
    finest = max(counts, key=lambda type: (lanes[type], counts[type]))
    return finest if all(lanes[finest] % count == 0 for count in lanes.values()) else None
