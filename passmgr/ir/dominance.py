"""Dominator trees, by the Semi-NCA algorithm (Georgiadis, Tarjan and Werneck, 2006), which needs no reducible graph.

Most graphs are reducible and shallow, and for those one sweep in reverse postorder is quicker.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from heapq import heapify, heappop, heappush
from operator import attrgetter
from typing import TYPE_CHECKING, Self, TypeVar

from passmgr.ir.basics.values import Value
from passmgr.ir.functions.block import Block
from passmgr.ir.instructions.calls import Invoke
from passmgr.ir.instructions.instruction import Instruction

if TYPE_CHECKING:
    from passmgr.ir.functions.function import Function

_N = TypeVar("_N")
_FRONTIER_ENTRIES_PER_BLOCK = 16
_CLIMBS_PER_BLOCK = 16


def immediate_dominators(
    root: _N, successors: Callable[[_N], Sequence[_N]], predecessors: Callable[[_N], Iterable[_N]]
) -> dict[_N, _N]:
    """Map each node that the root reaches, but the root, to its immediate dominator. Dominators come first."""
    number: dict[_N, int] = {}
    nodes: list[_N] = []
    parent: list[int] = []
    stack = [(root, 0)]
    while stack:
        node, source = stack.pop()
        if node not in number:
            here = number[node] = len(nodes)
            nodes.append(node)
            parent.append(source)
            for successor in reversed(successors(node)):
                if successor not in number:
                    stack.append((successor, here))
    semi = list(range(len(nodes)))
    lowest, ancestor = semi.copy(), parent.copy()
    for here in range(len(nodes) - 1, 0, -1):
        best = parent[here]
        for predecessor in predecessors(nodes[here]):
            there = number.get(predecessor, here)
            if there > here:
                path, top = [], there
                while ancestor[top] > here:
                    path.append(top)
                    top = ancestor[top]
                for step in reversed(path):
                    above = ancestor[step]
                    if lowest[above] < lowest[step]:
                        lowest[step] = lowest[above]
                    ancestor[step] = ancestor[above]
                there = lowest[there]
            if there < best:
                best = there
        semi[here] = lowest[here] = best
    for here in range(1, len(nodes)):
        dominator = parent[here]
        while dominator > semi[here]:
            dominator = parent[dominator]
        parent[here] = dominator
    return {nodes[here]: nodes[parent[here]] for here in range(1, len(nodes))}


def _sweep(order: Sequence[Block]) -> tuple[dict[Block, Block | None], list[tuple[Block, Block]]] | None:
    """The parents if only forward edges count (Cooper, Harvey and Kennedy, 2001), and the other edges.

    None if that takes too long.
    """
    position = dict(zip(order, range(len(order)), strict=True))
    above, room = [0], _CLIMBS_PER_BLOCK * len(order)
    backward = []
    for here, block in enumerate(order[1:], 1):
        top = here
        for source in block._preds:
            there = position.get(source)
            if there is None:
                continue
            if there >= here:
                backward.append((source, block))
            elif top == here:
                top = there
            else:
                while top != there:
                    room -= 1
                    if top > there:
                        top = above[top]
                    else:
                        there = above[there]
                if room < 0:
                    return None
        above.append(top)
    parents: dict[Block, Block | None] = dict(zip(order, map(order.__getitem__, above), strict=True))
    parents[order[0]] = None
    return parents, backward


class BlockTree:
    """A forest over blocks that answers "is this an ancestor of that" in constant time."""

    __slots__ = ("_children", "_depth", "_end", "_parent", "_start", "preorder")

    def __init__(self, parents: dict[Block, Block | None]) -> None:
        """`parents` lists siblings in the order that they are to be visited."""
        self._parent = parents
        children: dict[Block | None, list[Block]] = {}
        for block, parent in parents.items():
            if parent in children:
                children[parent].append(block)
            else:
                children[parent] = [block]
        self._children = children
        order: list[Block] = []
        stack = children.get(None, [])[::-1]
        while stack:
            block = stack.pop()
            order.append(block)
            if block in children:
                stack += children[block][::-1]
        self.preorder: Sequence[Block] = order
        self._start = {block: position for position, block in enumerate(order)}
        self._end = end = self._start.copy()
        for block in reversed(order):
            if block in children:
                end[block] = end[children[block][-1]]
        self._depth: dict[Block | None, int] | None = None

    @property
    def positions(self) -> Mapping[Block, int]:
        """Where each block stands in `preorder`."""
        return self._start

    def parent(self, block: Block) -> Block | None:
        """The immediate dominator. None for a root, and for a block outside the tree."""
        return self._parent.get(block)

    def children(self, block: Block) -> Sequence[Block]:
        """The blocks whose parent this is."""
        return self._children.get(block, ())

    def depth(self, block: Block) -> int:
        """The number of steps up to the root."""
        return self._depths()[block]

    def span(self, block: Block) -> tuple[int, int]:
        """The positions in `preorder` of a block and of the last one under it."""
        return self._start[block], self._end[block]

    def common_ancestor(self, first: Block, second: Block) -> Block | None:
        """The nearest block that is above, or is, both."""
        if first not in self._start or second not in self._start:
            return None
        position = self._start[second]
        found: Block | None = first
        while found is not None and not self._start[found] <= position <= self._end[found]:
            found = self._parent[found]
        return found

    def _depths(self) -> dict[Block | None, int]:
        if self._depth is None:
            self._depth = {None: -1}
            for block in self.preorder:
                self._depth[block] = self._depth[self._parent[block]] + 1
        return self._depth

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BlockTree) and self._parent == other._parent


class DominatorTree(BlockTree):
    """Which blocks every path from the entry goes through. Children, and so `preorder`, follow reverse postorder.

    As in LLVM, an unreachable block is dominated by every block, and dominates no reachable one.
    """

    __slots__ = ("_entries", "_frontiers")

    def __init__(self, parents: dict[Block, Block | None]) -> None:
        super().__init__(parents)
        self._entries: dict[Block, Block | None] = {}
        self._frontiers: tuple[Mapping[int, Sequence[int]] | None] | None = None

    @classmethod
    def of(cls, function: Function) -> Self:
        """Compute the tree afresh. A pass asks `analyses[Dominators]` instead, which is cached."""
        order = function.reverse_postorder()
        if len(order) <= 2:
            return cls(dict(zip(order, (None, order[0]), strict=False)))
        if swept := _sweep(order):
            tree = cls(swept[0])
            # An edge to a block that has been passed on every way to its source opens no new way anywhere.
            if all(tree.dominates(target, source) for source, target in swept[1]):
                return tree
        found = immediate_dominators(order[0], attrgetter("successors"), attrgetter("_preds"))
        return cls({block: found.get(block) for block in order})

    def is_reachable(self, block: Block) -> bool:
        """Whether the entry leads to a block."""
        return block in self._start

    def dominates(self, first: Block, second: Block) -> bool:
        """Whether every path to `second` goes through `first`. A block dominates itself."""
        start = self._start
        position = start.get(second)
        if position is None:
            return True
        return first in start and start[first] <= position <= self._end[first]

    def edge_dominates(self, source: Block, target: Block, block: Block) -> bool:
        """Whether every path to `block` goes from `source` straight to `target`, by any of the edges between them."""
        return block not in self._start or (self.sole_entry(target) is source and self.dominates(target, block))

    def sole_entry(self, block: Block) -> Block | None:
        """The one predecessor that a block does not dominate, if there is just one: its way in, back edges aside."""
        if block not in self._entries:
            outside = [source for source in block._preds if not self.dominates(block, source)]
            self._entries[block] = outside[0] if len(outside) == 1 else None
        return self._entries[block]

    def is_available(self, value: Value, at: Instruction) -> bool:
        """Whether an instruction put just before `at` could use `value`. For a phi's operand, see `is_available_on`."""
        if not isinstance(value, Instruction):
            return True
        home, block = value.block, at.block
        if isinstance(value, Invoke):
            return self.edge_dominates(home, value.targets[0], block)
        if home is block:
            return value.comes_before(at) or block not in self._start
        return self.dominates(home, block)

    def is_available_on(self, value: Value, source: Block, target: Block) -> bool:
        """Whether a phi of `target` could take `value` from `source`."""
        if not isinstance(value, Instruction):
            return True
        if isinstance(value, Invoke):
            normal = value.targets[0]
            return (value.block is source and normal is target) or self.edge_dominates(value.block, normal, source)
        return self.dominates(value.block, source)

    def frontiers(self) -> Mapping[int, Sequence[int]] | None:
        """The dominance frontier of each block that has one, with every block given by its position in `preorder`.

        None if they grow quadratic, as in a deep nest of `do` loops. `iterated_frontier` needs none of them.
        """
        if self._frontiers is None:
            self._frontiers = (self._find_frontiers(),)
        return self._frontiers[0]

    def _find_frontiers(self) -> dict[int, list[int]] | None:
        frontiers: dict[int, list[int]] = {}
        position, parent = self._start, self._parent
        room = _FRONTIER_ENTRIES_PER_BLOCK * len(position)
        for join, block in enumerate(self.preorder):
            if len(block._preds) < 2:
                continue
            dominator = parent[block]
            runner: Block | None
            for runner in block._preds:
                while runner is not dominator and runner in position:
                    frontier = frontiers.setdefault(position[runner], [])
                    if frontier and frontier[-1] == join:
                        break
                    frontier.append(join)
                    room -= 1
                    runner = parent[runner]
            if room < 0:
                return None
        return frontiers

    def iterated_frontier(self, blocks: Iterable[Block], live: Container[Block] | None = None) -> list[Block]:
        """Where definitions in `blocks` need phis (Sreedhar and Gao, 1995), in preorder; only in `live`, if given.

        `live` holds the blocks on entry to which the variable is live. The search then stays among them.
        """
        start, depth, children = self._start, self._depths(), self._children
        defining = {block for block in blocks if block in start}
        heap = [(-depth[block], start[block]) for block in defining]
        heapify(heap)
        found: set[Block] = set()
        visited = set(defining)
        while heap:
            level, position = heappop(heap)
            pending = [self.preorder[position]]
            while pending:
                block = pending.pop()
                for target in block.successors:
                    if depth[target] <= -level and target not in found and (live is None or target in live):
                        found.add(target)
                        if target not in defining:
                            visited.add(target)
                            heappush(heap, (-depth[target], start[target]))
                for child in children.get(block, ()):
                    # A live join below a block where the variable is dead gets its value from a definition between
                    # the two, and the search from that definition finds it.
                    if child not in visited and (live is None or child in live):
                        visited.add(child)
                        pending.append(child)
        return sorted(found, key=start.__getitem__)
