"""Scalar replacement of aggregates: cut a slot where its accesses begin and end, then promote the pieces.

    %s = alloca { i32, i32 }
    call void @llvm.memcpy(ptr %s, ptr %p, i64 8, i1 false)     ; becomes a load of %p + 4 ...
    %y = getelementptr i8, ptr %s, i64 4
    %v = load i32, ptr %y                                       ; ... which is %v

Sound only when every use of the slot is in sight and at a constant offset. Cutting a copy between two slots gives the
other slot new accesses, so it is looked at again. Two slots that are copied to each other at a shift would be peeled a
byte at a time, so the same bytes are cut only a few times. No edge is touched.
"""

from __future__ import annotations

from passmgr import Analyses, FunctionPass
from passmgr.analyses import Dominators
from passmgr.ir import Alloca, ExtractValue, Function, Instruction
from passmgr.ir.folding import simplify
from passmgr.transforms import erase_dead, is_promotable, promote_allocas
from passmgr_ssa.sroa.pieces import plan_pieces
from passmgr_ssa.sroa.rewrite import Rewriter
from passmgr_ssa.sroa.slices import find_uses
from passmgr_ssa.sroa.speculate import speculate_loads

__all__ = ["SROA"]

_MOST_RECUTS = 8


class SROA(FunctionPass):
    """Split stack slots that are accessed at constant offsets into scalars, and promote them to SSA values."""

    name = "sroa"
    adds_effects = False
    cacheable = True
    requires = (Dominators,)

    def run(self, function: Function, analyses: Analyses) -> None:
        made: list[Instruction] = []
        cuts: dict[Alloca, int] = {}  # How often the bytes of each piece have been cut.
        while _slots(function):
            self.count("slots promoted", promote_allocas(function, analyses[Dominators]))
            # Bytes that are only ever copied get a type last, when no neighbour has a better one to offer.
            split = _split_all(function, made, cuts, False) or _split_all(function, made, cuts, type_copies=True)
            if not split:
                break
            self.count("slots split", split)
        _tidy(made)


def _slots(function: Function) -> list[Alloca]:
    return [each for each in function.entry.instructions if type(each) is Alloca]


def _split_all(function: Function, made: list[Instruction], cuts: dict[Alloca, int], type_copies: bool) -> int:
    layout = function.module.layout
    pending = _slots(function)[::-1]
    queued = set(pending)
    split = 0
    while pending:
        slot = pending.pop()
        queued.remove(slot)
        uses = None if slot.is_erased or is_promotable(slot) else find_uses(slot, layout)
        if uses is None or cuts.get(slot, 0) >= _MOST_RECUTS:
            continue
        if uses.joins:
            again = speculate_loads(uses.joins, layout)
        else:
            pieces = plan_pieces(uses, layout, type_copies)
            again = None if pieces is None else Rewriter(uses, pieces, layout, made).run()
            cuts.update({piece.slot: cuts.get(slot, 0) + 1 for piece in pieces or () if piece.slot})
        if again is not None:
            split += 1
            for other in again:
                if other not in queued:
                    queued.add(other)
                    pending.append(other)
    return split


def _tidy(made: list[Instruction]) -> None:
    """Fold the casts, shifts and `insertvalue`s that stand between the pieces and the values put in them."""
    pending = made[::-1]
    while pending:
        instruction = pending.pop()
        if instruction.is_erased:
            continue
        simpler = simplify(instruction) if instruction.is_used else None
        # In unreachable code, two values can each be the other.
        if simpler is not None and simpler not in instruction.users:
            pending += instruction.users
            instruction.replace_uses(simpler)
        elif instruction.opcode == "insertvalue":
            pending += [user for user in instruction.users if isinstance(user, ExtractValue)]
        erase_dead([instruction])
