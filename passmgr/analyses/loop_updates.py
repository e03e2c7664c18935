"""Brings a `LoopForest` up to date after an edit in and round one loop, at the cost of that loop's own blocks.

The region is the loop's preheader, own blocks and exits, with each inner loop as one node. Only the preheader is
entered from outside. If no edge outside the region has changed, and the region still leads to the same blocks, then the
rest of the function cannot tell that anything happened, and its loops stand. Rotating, peeling or deleting a loop is
such an edit. Any other, or one that adds a loop, is refused, and the caller finds all the loops again.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence

from passmgr.analyses.loops import Loop, LoopForest
from passmgr.ir import Block


class LoopRegion:
    """Made before the edit, from a loop with a preheader and dedicated exits."""

    def __init__(self, loop: Loop, preheader: Block) -> None:
        self.loop: Loop | None = loop
        """None once it is no loop any more."""
        self.forest = loop.forest
        self.blocks = dict.fromkeys([preheader, *loop.own_blocks, *loop.exits])
        """The blocks of the region, but for those of inner loops."""
        self._start = preheader
        self._parent = loop.parent
        self._inner = {child.header: child.exits for child in loop.children}
        self._targets = self._targets_of(self.blocks)

    @property
    def joins(self) -> list[Block]:
        """The blocks whose predecessors may have changed."""
        return [*self.blocks, *self._inner, *self._targets]

    def update(self, rewired: Collection[Block]) -> bool:
        """Follow an edit of the edges that leave the blocks in `rewired`. False, with nothing changed, if it cannot."""
        forest = self.forest
        if forest.irreducible_edges or any(forest.is_reachable(each) and each not in self.blocks for each in rewired):
            return False
        blocks = dict.fromkeys(each for each in (*self.blocks, *rewired) if not each.is_erased)
        if self._start not in blocks or self._targets_of(blocks).keys() != self._targets.keys():
            return False
        successors: dict[Block, Sequence[Block]] = {**{each: each.successors for each in blocks}, **self._inner}
        if any(each not in blocks for exits in self._inner.values() for each in exits):
            return False
        order = _reverse_postorder(self._start, successors)
        body = _cycle_in(order, successors) if len(order) == len(successors) else None
        if body is None or (body and (self.loop is None or body[0] in self._inner)) or self._inner.keys() - set(body):
            return False
        homes = self._homes(order, successors, body)
        old_homes = set(map(forest.innermost, self.blocks))
        if homes is None or not old_homes.issuperset(homes.values()):
            return False
        self._apply({each: homes[each] for each in order if each in blocks}, body)
        return True

    def _targets_of(self, blocks: Collection[Block]) -> dict[Block, None]:
        """Where the region leads. That may be its own start, if that is the header of the loop round it."""
        targets = (target for block in blocks for target in block.successors if target not in self._inner)
        return dict.fromkeys(target for target in targets if target not in blocks or target is self._start)

    def _homes(
        self, order: list[Block], successors: dict[Block, Sequence[Block]], body: list[Block]
    ) -> dict[Block, Loop | None] | None:
        """A block outside the loop is in the innermost of the loops round the region that it leads back to."""
        around = {target: self._loop_round_both(target) for target in self._targets}
        homes: dict[Block, Loop | None] = {}
        for block in reversed(order):
            reached = [around[each] if each in around else homes.get(each) for each in successors[block]]
            # The header comes after the rest of the loop here, and so hears of every way out.
            homes[block] = max(reached, key=lambda loop: loop.depth if loop else 0, default=None)
        if homes[self._start] is not self._parent or (body and homes[body[0]] is not self._parent):
            return None
        return homes | dict.fromkeys(body, self.loop)

    def _loop_round_both(self, target: Block) -> Loop | None:
        loop = self.forest.innermost(target)
        while loop is not None and self._start not in loop:
            loop = loop.parent
        return loop

    def _apply(self, homes: dict[Block, Loop | None], body: list[Block]) -> None:
        forest, loop = self.forest, self.loop
        for home in dict.fromkeys(filter(None, map(forest.innermost, self.blocks))):
            # Where the first of the old blocks stood, the new ones come after their predecessors too.
            first = next(index for index, each in enumerate(home._own) if each in self.blocks)
            rest = [each for each in home._own[first:] if each not in self.blocks]
            home._own[first:] = [each for each in homes if homes[each] is home] + rest
        for block in self.blocks:
            forest._innermost.pop(block, None)
        forest._innermost.update({block: home for block, home in homes.items() if home is not None})
        forest._reachable.difference_update(self.blocks)
        forest._reachable.update(homes)
        self.blocks = dict.fromkeys(homes)

        outer = loop or self._parent
        while outer is not None and outer._exits is not None:
            outer._exits, outer = None, outer.parent
        if loop is not None and body:
            loop.header = body[0]
        elif loop is not None:
            (loop.parent.children if loop.parent else forest.outermost).remove(loop)
            forest._count, self.loop = forest._count - 1, None
        for header in filter(forest.is_header, [*body[:1], *self._targets]):
            closed = forest._innermost[header]
            closed.latches = [source for source in header.predecessors if source in closed]


def _reverse_postorder(start: Block, successors: dict[Block, Sequence[Block]]) -> list[Block]:
    order, seen, path = [], {start}, [(start, reversed(successors[start]))]
    while path:
        block = next((each for each in path[-1][1] if each in successors and each not in seen), None)
        if block is None:
            order.append(path.pop()[0])
        else:
            seen.add(block)
            path.append((block, reversed(successors[block])))
    return order[::-1]


def _cycle_in(order: list[Block], successors: dict[Block, Sequence[Block]]) -> list[Block] | None:
    """The nodes of the one natural loop, its header first. Empty if there is no cycle, and None for any other graph."""
    position = {block: index for index, block in enumerate(order) if index}
    sources: dict[Block, list[Block]] = {block: [] for block in order}
    back_edges = []
    for index, block in enumerate(order):
        for target in filter(position.__contains__, successors[block]):
            sources[target].append(block)
            back_edges += [(block, target)] * (position[target] <= index)
    headers = {header for _, header in back_edges}
    body, pending = set(headers), [latch for latch, _ in back_edges]
    while pending:
        if (block := pending.pop()) not in body:
            body.add(block)
            pending += sources[block]
    return None if len(headers) > 1 or order[0] in body else [block for block in order if block in body]


def same_loops(first: LoopForest, second: LoopForest) -> bool:
    """Whether two forests say the same, whatever the order of their lists."""

    def facts(forest: LoopForest) -> dict[Block, object]:
        return {
            loop.header: (loop.parent and loop.parent.header, set(loop.own_blocks), set(loop.latches), set(loop.exits))
            for loop in forest
        }

    return facts(first) == facts(second)
