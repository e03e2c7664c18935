"""The flow of control through one iteration of a loop, found without looking at the rest of the function."""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.analyses import Loop
from passmgr.ir import Block, CondBr, Instruction, Value


class Body:
    """A loop's own blocks, with each inner loop standing as its header. The loop must have one latch."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self.inner = {child.header: child for child in loop.children}
        self.order = self._reverse_postorder()
        """Each block comes after those that lead to it, unless the flow is irreducible."""
        self.is_irreducible = False
        self.spine: dict[Block, None] = {}
        """The blocks that every iteration which goes round passes through, in order: the latch's dominators."""
        position = {block: index for index, block in enumerate(self.order)}
        last = position.get(loop.latches[0], -1)
        furthest = 0
        for index, block in enumerate(self.order):
            if furthest <= index <= last:  # No edge jumps over it.
                self.spine[block] = None
            for target in self.successors(block):
                if reached := position.get(target):
                    furthest = max(furthest, reached)
                    self.is_irreducible |= reached <= index

    def successors(self, block: Block) -> Sequence[Block]:
        """Where a block leads. An inner loop leads to its exits."""
        return self.inner[block].exits if block in self.inner else block.successors

    def leaves(self, block: Block) -> bool:
        """Whether a block, or the inner loop that it stands for, has an edge out of the loop."""
        return not all(map(self.loop.__contains__, self.successors(block)))

    def _reverse_postorder(self) -> list[Block]:
        loop = self.loop
        order, seen, path = [], {loop.header}, [(loop.header, iter(loop.header.successors))]
        while path:
            for block in path[-1][1]:
                if block not in seen and block in loop:
                    seen.add(block)
                    path.append((block, iter(self.successors(block))))
                    break
            else:
                order.append(path.pop()[0])
        return order[::-1]


def ends_of(loop: Loop) -> tuple[Block, Block]:
    """The preheader and the latch of a loop in canonical form."""
    preheader, latch = loop.preheader, loop.latch
    assert preheader is not None and latch is not None
    return preheader, latch


def is_invariant(value: Value, loop: Loop) -> bool:
    """Whether a value is defined outside a loop."""
    return not isinstance(value, Instruction) or value.block not in loop


def exit_branch(block: Block, loop: Loop) -> CondBr | None:
    """A block's terminator, if it chooses between staying in the loop and leaving it."""
    branch = block.terminator
    return branch if type(branch) is CondBr and (branch.if_true in loop) != (branch.if_false in loop) else None


def stay_and_leave(branch: CondBr, loop: Loop) -> tuple[Block, Block]:
    """The target of an exit branch that is in the loop, and the one that is not."""
    return (branch.if_true, branch.if_false) if branch.if_true in loop else (branch.if_false, branch.if_true)


def named(value: Block | Instruction, suffix: str) -> str | None:
    """A name for something made from `value`, unless that has none."""
    return value.name and f"{value.name}.{suffix}"
