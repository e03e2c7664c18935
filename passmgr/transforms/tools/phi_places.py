"""Where one variable needs phis: the iterated dominance frontier of its definitions, less the blocks where it is dead.

The usual way to prune walks over every block in which the variable is live, which is quadratic in a function with many
long-lived variables. Here, as in GCC, each read is traced to the nearest definition or phi that dominates it, and so
the cost is that of the phis themselves.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Collection, Sequence

from passmgr.ir import Block, DominatorTree


def blocks_needing_phis(tree: DominatorTree, defining: Collection[Block], exposed: Sequence[Block]) -> list[Block]:
    """The blocks, in preorder. `exposed` has those that read the variable before they define it."""
    frontiers = tree.frontiers()
    if frontiers is None:
        return tree.iterated_frontier(defining, _live_in(defining, exposed))
    position = tree.positions
    definitions = {position[block] for block in defining if block in position}
    reads = {position[block] for block in exposed if block in position}
    if not definitions or not reads:
        return []
    # Above a definition that dominates every other access, such as a loop counter's first, the variable is dead.
    first, last = tree.span(tree.preorder[min(definitions)])
    if not (first < min(reads) and max(*reads, *definitions) <= last):
        first, last = -1, len(position)
    joins: set[int] = set()
    pending = list(definitions)
    for each in pending:
        for join in frontiers.get(each, ()):
            if first < join <= last and join not in joins:
                joins.add(join)
                pending.append(join)
    return [tree.preorder[join] for join in sorted(_live_joins(tree, definitions, joins, reads))] if joins else []


def _live_joins(tree: DominatorTree, definitions: set[int], joins: set[int], reads: set[int]) -> set[int]:
    live = joins & reads
    if len(live) == len(joins):
        return live
    blocks, position = tree.preorder, tree.positions
    nearest = _nearest_among(tree, definitions | joins)
    pending = list(live)
    above = [tree.parent(blocks[read]) for read in reads - joins]
    sources = {position[block] for block in above if block is not None}
    while True:
        reached = (set(map(nearest, sources)) & joins) - definitions - live
        live |= reached
        pending += reached
        if not pending or len(live) == len(joins):
            return live
        sources = {position[block] for block in blocks[pending.pop()].predecessors if block in position}


def _nearest_among(tree: DominatorTree, marked: set[int]) -> Callable[[int], int]:
    """A function from a block to the nearest marked one that dominates it, or to -1. Each is given by its position."""
    starts, owners = [0], [-1]  # Each stretch of the preorder, with its answer.
    enclosing = [(len(tree.preorder), -1)]  # The last position under each open subtree, and its root.
    for start in [*sorted(marked), len(tree.preorder)]:
        while enclosing[-1][0] < start:
            starts.append(enclosing.pop()[0] + 1)
            owners.append(enclosing[-1][1])
        if start in marked:
            starts.append(start)
            owners.append(start)
            enclosing.append((tree.span(tree.preorder[start])[1], start))
    return lambda position: owners[bisect_right(starts, position) - 1]


def _live_in(defining: Collection[Block], exposed: Sequence[Block]) -> set[Block]:
    live = set(exposed)
    pending = list(live)
    while pending:
        for source in pending.pop().predecessors:
            if source not in live and source not in defining:
                live.add(source)
                pending.append(source)
    return live
