"""Whether a definition dominates a use, found without a dominator tree for as long as that is cheaper."""

from __future__ import annotations

from functools import cached_property

from passmgr.ir.dominance import DominatorTree
from passmgr.ir.functions.block import Block
from passmgr.ir.functions.function import Function
from passmgr.ir.instructions.calls import Invoke
from passmgr.ir.instructions.instruction import Instruction


class Availability:
    """In what a front end writes, a value is in the entry block or near its uses, so a short search settles it."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._entry = function.entry
        self._steps_left = len(function.blocks)  # After so many, the tree would have been cheaper.

    @cached_property
    def dominators(self) -> DominatorTree:
        return DominatorTree.of(self._function)

    def at(self, value: Instruction, user: Instruction) -> bool:
        if value.block is not user.block and self._is_above(value, user.block):
            return True
        return self.dominators.is_available(value, user)

    def on_edge(self, value: Instruction, source: Block, target: Block) -> bool:
        return self._is_above(value, source) or self.dominators.is_available_on(value, source, target)

    def on_every_edge(self, value: Instruction, phi: Instruction) -> bool:
        return value.block is not phi.block and self.dominators.is_available(value, phi)

    def _is_above(self, value: Instruction, block: Block) -> bool:
        """Whether a search backwards from the end of a block shows that every path to there passes the value."""
        home = value.block
        if type(value) is Invoke:
            home = value.normal
            if len(home._preds) > 1 or value.unwind is home:
                return False
        if home is block or home is self._entry:
            return True
        seen, pending = {home, block}, [block]
        while pending and self._steps_left > 0:
            self._steps_left -= 1
            here = pending.pop()
            if here is self._entry:
                return False
            for source in here._preds:
                if source not in seen:
                    seen.add(source)
                    pending.append(source)
        return not pending
