"""Trade a branch for a little work that is not always needed.

        br i1 %c, label %then, label %join
    then:
        %y = add i32 %x, 1                          ; moves up
        br label %join
    join:
        %r = phi i32 [ %y, %then ], [ %x, %top ]    ; becomes select i1 %c, i32 %y, i32 %x

What moves has no effect and no undefined behaviour. It may be poison where it did not run before, but then the
`select` does not choose it.
"""

from __future__ import annotations

from collections.abc import Container, Sequence

from passmgr.ir import FALSE, TRUE, Block, Builder, Call, CondBr, ICmp, Instruction, Select, Xor
from passmgr.ir.semantics import can_phi, can_speculate, drop_unsafe_promises
from passmgr.transforms.dce import erase_dead
from passmgr.transforms.peephole.conditions import exact_union, tested_range
from passmgr.transforms.simplifycfg.branches import diamond_of
from passmgr.transforms.tools.hints import branch_weights, loop_hints, set_branch_weights

_BUDGET = 2  # Selects, and instructions that come to run on both paths.
_LOPSIDED = 100  # A branch that goes one way so many times more often is cheaper than any select.
_COSTLY = frozenset({"udiv", "sdiv", "urem", "srem", "fdiv", "frem"})
_CHEAP_CALLS = frozenset({"smin", "smax", "umin", "umax", "abs", "fabs", "fshl", "fshr", "bswap"})


def form_selects(branch: CondBr) -> None:
    """Turn the phis behind a triangle or a diamond into selects."""
    diamond = diamond_of(branch)
    if diamond is None:
        return
    block, (true_end, false_end, join) = branch.block, diamond
    sides = [end for end in (true_end, false_end) if end is not block]
    work = [each for side in sides for each in side.instructions[:-1][: _BUDGET + 1]]
    if len(work) > _BUDGET or not all(map(_is_cheap, work)):
        return
    phis = [phi for phi in join.phis if phi.value_from(true_end) is not phi.value_from(false_end)]
    if len(phis) + len(work) > _BUDGET or not all(map(can_phi, phis)):
        return
    if loop_hints(branch) or _is_predictable(branch):
        return
    if any(side.address_taken or loop_hints(side.terminator) for side in sides):
        return
    _move_up(work, branch)
    for phi in join.phis:
        yes, no = phi.value_from(true_end), phi.value_from(false_end)
        phi.set_incoming(
            block, yes if yes is no else Builder.before(branch).select(branch.condition, yes, no, phi.name)
        )
    block.jump_to(join)
    block.function.remove_blocks(sides)
    erase_dead(branch.operands)


def join_tests(branch: CondBr, ahead: Container[Block]) -> None:
    """Make one branch of two that share a target, if `peephole` can make one comparison of their conditions.

    No back edge leads to a block that is `ahead`. One that does lead back may not gain the hints of another loop.
    """
    block, first = branch.block, branch.condition
    if type(first) is not ICmp:
        return
    for goes_on, (inner, shared) in ((True, branch.targets), (False, branch.targets[::-1])):
        if shared not in inner.successors:
            continue
        last = inner.terminator
        if inner.predecessor_count != 1 or type(last) is not CondBr or last.targets.count(shared) != 1:
            continue
        work, second, wanted = inner.instructions[:-1], last.condition, last.if_false is shared
        if type(second) is not ICmp or len(work) > _BUDGET or not _make_one(first, goes_on, second, wanted):
            continue
        target = last.targets[not wanted]
        if inner.address_taken or target in (inner, block) or inner is block or not all(map(_is_cheap, work)):
            continue
        if any(phi.value_from(block) is not phi.value_from(inner) for phi in shared.phis):
            continue
        if loop_hints(branch) != loop_hints(last) and (loop_hints(branch) or shared not in ahead):
            continue
        _move_up(work, branch)
        builder = Builder.before(branch)
        lhs, rhs = (
            test if truth else builder.insert(Xor(test, TRUE)) for test, truth in ((first, goes_on), (second, wanted))
        )
        for phi in target.phis:
            phi.set_incoming(block, phi.value_from(inner))
        joined = CondBr(builder.insert(Select(lhs, rhs, FALSE)), target, shared)
        joined.set_metadata("llvm.loop", loop_hints(last))
        above, below = branch_weights(branch), branch_weights(last)
        block.set_terminator(joined)
        if above and below:
            reached = above[not goes_on] * below[not wanted]
            set_branch_weights(joined, [reached, sum(above) * sum(below) - reached])
        block.function.remove_blocks([inner])
        return


def _make_one(first: ICmp, truth: bool, second: ICmp, other_truth: bool) -> bool:
    """Whether one comparison says that the two come out so."""
    if first.user_count != 1 or second.user_count != 1:
        return False
    lhs, rhs = tested_range(first), tested_range(second)
    if lhs is None or rhs is None or lhs[0] is not rhs[0]:
        return False
    return exact_union(lhs[1].inverse() if truth else lhs[1], rhs[1].inverse() if other_truth else rhs[1]) is not None


def _is_cheap(instruction: Instruction) -> bool:
    if instruction.opcode in _COSTLY or (type(instruction) is Call and instruction.intrinsic not in _CHEAP_CALLS):
        return False
    return can_speculate(instruction)


def _is_predictable(branch: CondBr) -> bool:
    weights = branch_weights(branch)
    return weights is not None and max(weights) > _LOPSIDED * min(weights)


def _move_up(work: Sequence[Instruction], branch: CondBr) -> None:
    for instruction in work:
        drop_unsafe_promises(instruction)
        instruction.insert_before(branch)
        instruction.set_metadata("dbg", branch.get_metadata("dbg"))
