"""Uses trip counts on a loop's exits: for the values that leave by them, and for those that are never taken."""

from __future__ import annotations

from passmgr import LoopPass
from passmgr.analyses import Loop
from passmgr.ir import I1, Builder, CondBr, ConstantInt, Instruction, IntType, Poison, Value
from passmgr.transforms import erase_dead
from passmgr_loops.body import ends_of, exit_branch, is_invariant
from passmgr_loops.evolution.emission import Emitter, base_of
from passmgr_loops.evolution.result import Evolution

_CHEAP = 4
_MOST_USERS = 32


def compute_exit_values(pass_: LoopPass, loop: Loop, evolution: Evolution) -> None:
    """Replace a value that leaves the loop by a formula, if that is free or lets the loop do less."""
    leaving = [
        (phi, value, source, evolution.exit_value(value, loop, source))
        for exit_ in loop.exits
        for phi in exit_.phis
        for value, source in phi.incoming
        if not is_invariant(value, loop)
    ]
    may_go = all(form is not None for *_, form in leaving) and not any(
        each.may_write for block in loop.own_blocks for each in block.instructions
    )
    before = Emitter(evolution, Builder.at_end(ends_of(loop)[0]))
    replaced: list[Value] = []
    for phi, value, source, form in leaving:
        base = None if type(value.type) is IntType else base_of(value, loop)
        if form is None or not phi.is_used or (base is None and type(value.type) is not IntType):
            continue
        cost = before.cost(form)
        if cost and not may_go and (cost > _CHEAP or _is_needed_anyway(value, loop)):
            continue
        is_alone = len(phi.operands) == 1 and phi.block.insertion_point is not None
        emitter = Emitter(evolution, Builder.at_start(phi.block)) if is_alone else before
        new = emitter.integer(form) if base is None else emitter.pointer(form, base)
        if is_alone:
            phi.replace_with(new)
        else:
            phi.set_incoming(source, new)
        replaced.append(value)
        pass_.remark("computed a value that leaves the loop from its trip count", loop.header)
        pass_.count("exit values computed")
    erase_dead(replaced)
    if replaced:
        erase_idle_counters(loop)


def drop_exits(pass_: LoopPass, loop: Loop, evolution: Evolution) -> None:
    """Settle the test of an exit that is taken at once, or that another exit always comes before."""
    counts = {block: evolution.count(loop, block).exact for block in evolution.exits(loop).conditions}
    known = {block: count for block, count in counts.items() if count is not None}
    if len(known) < 2 and not any(count.is_zero for count in known.values()):
        return
    bits, bounds = max(count.bits for count in known.values()), evolution.on_entry(loop)
    wide = [(block, evolution.resize_on_entry(count, bits, loop)) for block, count in known.items()]
    settled: list[tuple[CondBr, bool]] = []
    for index, (block, count) in enumerate(wide):
        branch = exit_branch(block, loop)
        if branch is None or type(branch.condition) is ConstantInt:
            continue
        is_late = any(
            bounds.proves("ule" if place < index else "ult", other, count)
            for place, (_, other) in enumerate(wide)
            if place != index
        )
        if is_late or count.is_zero:
            settled.append((branch, is_late == (branch.if_true in loop)))
    for branch, truth in settled:
        pass_.remark("settled an exit test by the trip counts", branch)
        pass_.count("exit tests settled")
        condition = branch.condition
        branch.set_operand(0, ConstantInt(I1, int(truth)))
        erase_dead([condition])


def erase_idle_counters(loop: Loop) -> None:
    """Erase the header's phis that serve only to compute their own next values."""
    for phi in loop.header.phis:
        group = [] if phi.is_erased else _users_within(phi, loop)
        if group and all(each.is_removable and each.block in loop for each in group):
            operands = [operand for each in group for operand in each.operands]
            for each in group:
                each.replace_uses(Poison(each.type))
            for each in group:
                each.erase()
            erase_dead(operands)


def _is_needed_anyway(value: Value, loop: Loop) -> bool:
    assert isinstance(value, Instruction)
    group = _users_within(value, loop)
    return not group or any(not each.is_removable for each in group if each.block in loop)


def _users_within(value: Instruction, loop: Loop) -> list[Instruction]:
    """A value and all that depends on it in the loop, with the phis by which they leave. Empty if they are many."""
    group = [value]
    for each in group:
        if len(group) > _MOST_USERS:
            return []
        if each.block in loop:
            group += [user for user in each.users if user not in group]
    return group
