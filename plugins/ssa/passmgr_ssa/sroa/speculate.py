"""Turns a load of one address or another into one load or another, so that the slots behind them can be split.

%p = select i1 %c, ptr %x, ptr %y
%v = load i32, ptr %p               ; becomes a select of a load of %x and a load of %y
"""

from __future__ import annotations

from collections.abc import Iterable

from passmgr.ir import Alloca, Builder, DataLayout, Load, Phi, Select, Value
from passmgr.ir.semantics import allows_extra_reads, can_phi
from passmgr_ssa.sroa.slices import base_slot, slot_size

_LONGEST_WAIT = 32  # Instructions between a phi and its load.


def speculate_loads(joins: Iterable[Phi | Select], layout: DataLayout) -> list[Alloca] | None:
    """Do away with all of the joins and return the slots that they named, or else change nothing."""
    loads = {join: [user for user in join.users if isinstance(user, Load) and user.is_simple] for join in joins}
    for join, users in loads.items():
        if len(users) != join.user_count or not all(_can_speculate(join, load, layout) for load in users):
            return None
    slots = [found[0] for join in loads for pointer in join.operands if (found := base_slot(pointer, layout))]
    for join, users in loads.items():
        for load in users:
            if isinstance(join, Select):
                builder = Builder.before(load)
                if_true, if_false = (builder.load(load.type, pointer, 1) for pointer in join.operands[1:])
                load.replace_with(Select(join.condition, if_true, if_false))
            else:
                incoming = [
                    (Builder.at_end(source).load(load.type, p, load.align), source) for p, source in join.incoming
                ]
                load.replace_with(join.block.prepend(Phi(load.type, incoming, load.name)))
        join.erase()
    return slots


def _can_speculate(join: Phi | Select, load: Load, layout: DataLayout) -> bool:
    if not can_phi(load.type):
        return False
    if isinstance(join, Select):
        return allows_extra_reads(load.function) and all(
            _is_inside_slot(arm, load, layout) for arm in join.operands[1:]
        )
    # At the end of each predecessor the load must be certain to follow, and to find the same bytes.
    if load.block is not join.block or join in join.operands:
        return False
    if any(source.terminator.opcode != "br" or len(source.successors) != 1 for source in join.blocks):
        return False
    between = load.previous
    for _ in range(_LONGEST_WAIT):
        if between is None or isinstance(between, Phi):
            return True
        if between.may_write or not between.always_continues:
            return False
        between = between.previous
    return False


def _is_inside_slot(pointer: Value, load: Load, layout: DataLayout) -> bool:
    found, size = base_slot(pointer, layout), layout.store_size(load.type)
    return found is not None and size is not None and 0 <= found[1] <= (slot_size(found[0], layout) or -1) - size
