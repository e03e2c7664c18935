"""Moves out of a loop a branch whose condition the loop does not change.

A *trivial* one leaves the loop before anything has had an effect, and simply moves to the preheader. For any other,
the loop is copied, and each version knows the answer. The loop might never have reached that branch, so its condition
is frozen first: to branch on poison is undefined behaviour.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

import passmgr
from passmgr import Analyses, LoopPass, option
from passmgr.analyses import Loop, is_well_defined
from passmgr.ir import FALSE, TRUE, Block, Br, Builder, Call, CondBr, Constant, Instruction, Local, Switch, Value
from passmgr_loops.body import ends_of, exit_branch, is_invariant, named, stay_and_leave
from passmgr_loops.edits import fold_constants, forget_outside, settle_branch
from passmgr_loops.evolution.exits import conjuncts
from passmgr_loops.hints import hints_of
from passmgr_loops.size import size_of, wants_small_code
from passmgr_loops.unrolling.copies import blocks_in_order, unrolling_obstacle, version

_MOST_BLOCKS = 100


class SimpleLoopUnswitch(LoopPass):
    """Test before a loop what is the same in all its iterations."""

    name = "simple-loop-unswitch"
    adds_effects = False
    cacheable = True

    class Options(passmgr.Options):
        trivial: bool = option(True, "Move invariant exit tests to the preheader")
        nontrivial: bool = option(False, "Copy the loop for another invariant branch")
        threshold: int = option(50, "The most instructions that a copy may add", ge=0)

    def run(self, loop: Loop, analyses: Analyses) -> None:
        """Move all the trivial branches; if there is none, copy the loop for the cheapest other one."""
        if self.options.trivial and self._move_trivial(loop):
            return
        candidates = list(_invariant_conditions(loop))
        if not candidates:
            return
        condition, block = candidates[0]
        if obstacle := self._obstacle(loop):
            self.remark(f"not unswitched: {obstacle}", block.terminator, "missed")
            return
        cost, condition, block = min(((_added_size(loop, each[0]), *each) for each in candidates), key=lambda x: x[0])
        if cost > self.options.threshold:
            self.remark(f"not unswitched: a copy would add {cost} instructions", block.terminator, "missed")
            return
        self.remark("copied the loop for each way of an invariant branch", block.terminator)
        self.count("loops copied")
        _copy_for(condition, block, loop)

    def _obstacle(self, loop: Loop) -> str | None:
        if not self.options.nontrivial or wants_small_code(loop.function):
            return "the loop would have to be copied"
        if {"unswitch.nontrivial.disable", "disable_nonforced"} & hints_of(loop).keys():
            return "its metadata forbids it"
        if loop.function.attributes.has("sanitize_memory"):
            return "the sanitizer would report a test of memory that the loop never looks at"
        return "it is too large" if len(loop.blocks) > _MOST_BLOCKS else unrolling_obstacle(loop, is_chosen=True)

    def _move_trivial(self, loop: Loop) -> bool:
        """Follow the path that each iteration starts on, for as long as it has no effect."""
        preheader, block, moved = ends_of(loop)[0], loop.header, False
        seen = set()
        while block not in seen and loop.forest.innermost(block) is loop:
            seen.add(block)
            if not all(map(_can_skip, block.instructions[:-1])):
                break
            if branch := exit_branch(block, loop):
                stay, leave = stay_and_leave(branch, loop)
                tests = conjuncts(branch.condition, stay is branch.if_true)
                fixed = [each for each in tests if is_invariant(each[0], loop) and not isinstance(each[0], Constant)]
                if not fixed or not all(is_invariant(phi.value_from(block), loop) for phi in leave.phis):
                    break
                self.remark("moved an invariant exit test before the loop", branch)
                self.count("exit tests moved")
                for condition, truth in fixed:
                    preheader = _test_before(condition, truth, branch, leave, preheader, loop)
                moved = True
                if len(fixed) == len(tests):
                    settle_branch(block, stay, is_back_edge=stay is loop.header)
            if type(block.terminator) is not Br:
                break
            block = block.terminator.target
        return moved


def _can_skip(instruction: Instruction) -> bool:
    return instruction.is_removable and not (type(instruction) is Call and instruction.has_attribute("convergent"))


def _test_before(condition: Value, truth: bool, branch: CondBr, exit_: Block, preheader: Block, loop: Loop) -> Block:
    """Enter the loop only if the condition has this truth. Return the new preheader."""
    forget_outside((each for block in loop.own_blocks for each in block.instructions), set(loop.blocks))
    tested = condition
    if condition is not branch.condition and not is_well_defined(condition):
        tested = Builder.at_end(preheader).freeze(condition)
    entry = preheader.split_edge(loop.header, named(loop.header, "preheader"))
    for phi in exit_.phis:
        phi.set_incoming(preheader, phi.value_from(branch.block))
    preheader.set_terminator(CondBr(tested, *((entry, exit_) if truth else (exit_, entry))))
    _assume(condition, TRUE if truth else FALSE, loop)
    return entry


def _assume(condition: Value, known: Value, inside: Loop | set[Block]) -> None:
    assert isinstance(condition, Local)
    condition.replace_uses(known, where=lambda user: user.block in inside)


def _invariant_conditions(loop: Loop) -> Iterator[tuple[Value, Block]]:
    """The invariant values that the loop's own branches and switches depend on."""
    for block in loop.own_blocks:
        end = block.terminator
        if isinstance(end, CondBr | Switch) and len(block.successors) > 1:
            value = end.operands[0]
            parts = (
                [each for truth in (True, False) for each, _ in conjuncts(value, truth)]
                if type(end) is CondBr
                else [value]
            )
            for part in dict.fromkeys(parts):
                if isinstance(part, Local) and is_invariant(part, loop):
                    yield part, block


def _added_size(loop: Loop, condition: Value) -> int:
    """The size of the blocks that both versions keep."""
    kept = []
    for choice in (0, 1):
        reached = [loop.header]
        for each in reached:
            end = each.terminator
            is_known = type(end) is CondBr and end.condition is condition
            targets = [end.targets[choice]] if is_known else each.successors
            reached += [target for target in targets if target in loop and target not in reached]
        kept.append(reached)
    return size_of(each for each in kept[0] if each in kept[1])


def _copy_for(condition: Value, block: Block, loop: Loop) -> None:
    """A switch is unswitched for its first case, which the other version then lacks."""
    end, blocks = block.terminator, blocks_in_order(loop)
    label = end.cases[0][0] if isinstance(end, Switch) else None
    test = condition if label is None else Builder.at_end(ends_of(loop)[0]).icmp("eq", condition, label)
    values = version(loop, test)
    twins = [cast(Block, values[each]) for each in blocks]
    _assume(condition, label or TRUE, loop)
    if label is None:
        _assume(condition, FALSE, set(twins))
    else:
        twin = cast(Block, values[block])
        assert isinstance(twin.terminator, Switch)
        twin.set_terminator(Switch(condition, twin.terminator.default, twin.terminator.cases[1:]))
    fold_constants(blocks)
    fold_constants(twins)
