"""Follows a callee under the constant arguments of one call: what folds, and which blocks can still run.

The cost model and the inliner share this walk, so what was not paid for is not copied either.
"""

from __future__ import annotations

from collections.abc import Iterator

from passmgr.ir import FALSE, TRUE, Block, CondBr, Constant, ConstantInt, Function, Instruction, Phi, Switch, Value
from passmgr.ir.folding import simplify


class Unfolding:
    """One walk. It edits nothing."""

    def __init__(self, callee: Function, constants: dict[Value, Value], prunes: bool = True) -> None:
        self.constants = constants
        """The arguments and instructions of the callee that are known to be constants."""
        self.sources: dict[Block, list[Block]] = {callee.entry: []}
        """For each block that can run, the predecessors that can lead to it."""
        self.decided: dict[Block, Block] = {}
        """The one way that a block's branch or switch can go."""
        self.is_void = False
        """Whether a back edge led to a block that was taken for dead, as in an irreducible loop. Walk again then,
        without pruning."""
        self._callee = callee
        self._prunes = prunes
        self._passed: set[Block] = set()

    def __iter__(self) -> Iterator[Block]:
        """The blocks that can run, dominators first. `fold` the instructions of each before taking the next."""
        sources, passed = self.sources, self._passed
        for block in self._callee.reverse_postorder():
            if block not in sources:
                passed.add(block)
                continue
            yield block
            passed.add(block)
            for successor in self._successors(block):
                if successor in sources:
                    sources[successor].append(block)
                elif successor in passed:
                    self.is_void = True
                    return
                else:
                    sources[successor] = [block]

    def fold(self, instruction: Instruction) -> bool:
        """Say whether the instruction comes to a constant, and note that."""
        constants = self.constants
        if type(instruction) is Phi:
            result = self.only_value(instruction)
        elif constants.keys().isdisjoint(instruction.operands):
            return False
        else:
            result = simplify(
                instruction, [constants.get(each, each) for each in instruction.operands], use_undef=False
            )
        if not isinstance(result, Constant):
            return False
        constants[instruction] = result
        return True

    def only_value(self, phi: Phi) -> Value | None:
        """The value of a phi in the present block, if all edges that can run bring the same."""
        if not self._passed.issuperset(phi.blocks):
            return None
        values = {self.constants.get(value, value) for value in map(phi.value_from, self.sources[phi.block])}
        return values.pop() if len(values) == 1 else None

    def target_of(self, terminator: Instruction) -> Block | None:
        """Where a branch or a switch is sure to go."""
        if not self._prunes or not isinstance(terminator, CondBr | Switch):
            return None
        chooser = self.constants.get(terminator.operands[0], terminator.operands[0])
        if isinstance(terminator, Switch):
            return terminator.target_for(chooser) if isinstance(chooser, ConstantInt) else None
        return terminator.if_true if chooser is TRUE else terminator.if_false if chooser is FALSE else None

    def _successors(self, block: Block) -> tuple[Block, ...]:
        target = self.target_of(block.terminator)
        if target is None:
            return block.successors
        self.decided[block] = target
        return (target,)


def unfold(callee: Function, constants: dict[Value, Value]) -> Unfolding:
    """A finished walk."""
    for prunes in (True, False):
        walk = Unfolding(callee, dict(constants), prunes)
        for block in walk:
            for instruction in block.instructions if walk.constants else block.phis:
                walk.fold(instruction)
        if not walk.is_void:
            break
    return walk
