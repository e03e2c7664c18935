"""Dominators and post-dominators."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from passmgr.ir import Block, DominatorTree, Function, Names
from passmgr.ir.dominance import BlockTree, immediate_dominators
from passmgr.manager.bases import FunctionAnalysis, Reads
from passmgr.manager.cache import Analyses


class Dominators(FunctionAnalysis[DominatorTree]):
    """Which blocks every path from the entry goes through."""

    name = "domtree"
    reads = Reads.CFG

    def run(self, function: Function, analyses: Analyses) -> DominatorTree:
        """Build the tree."""
        return DominatorTree.of(function)

    def format(self, result: DominatorTree) -> str:
        """The tree, one block a line, indented by depth."""
        return _format_tree(result)

    def to_json(self, result: DominatorTree) -> Any:
        """Each block's parent."""
        return _tree_to_json(result)


class PostDominatorTree(BlockTree):
    """A forest over the reachable blocks, with a root for each way out of the function.

    A region that never ends gets a made-up way out, at its last block in reverse postorder.
    """

    __slots__ = ()

    def post_dominates(self, first: Block, second: Block) -> bool:
        """Whether every path from `second` to a way out goes through `first`. A block post-dominates itself."""
        start = self._start
        if first not in start or second not in start:
            return first is second
        return start[first] <= start[second] <= self._end[first]


class PostDominators(FunctionAnalysis[PostDominatorTree]):
    """Which blocks every path to an exit goes through."""

    name = "postdomtree"
    reads = Reads.CFG

    def run(self, function: Function, analyses: Analyses) -> PostDominatorTree:
        """Build the tree of the reversed graph."""
        order = function.reverse_postorder()
        reachable = set(order)
        exits = _ways_out(order)

        def sources(block: Block | None) -> Sequence[Block | None]:
            return list(exits) if block is None else [each for each in block.predecessors if each in reachable]

        def targets(block: Block | None) -> Sequence[Block | None]:
            return () if block is None else (*block.successors, None) if block in exits else block.successors

        found = immediate_dominators(None, sources, targets)
        return PostDominatorTree({block: found[block] for block in reversed(order)})

    def format(self, result: PostDominatorTree) -> str:
        """The tree, one block a line, indented by depth."""
        return _format_tree(result)

    def to_json(self, result: PostDominatorTree) -> Any:
        """Each block's parent."""
        return _tree_to_json(result)


def _ways_out(order: Sequence[Block]) -> dict[Block, None]:
    exits: dict[Block, None] = {}
    leaving: set[Block] = set()
    for candidate in (*(block for block in order if not block.successors), *reversed(order)):
        if candidate not in leaving:
            exits[candidate] = None
            leaving.add(candidate)
            pending = [candidate]
            while pending:
                fresh = [source for source in pending.pop().predecessors if source not in leaving]
                leaving.update(fresh)
                pending += fresh
    return exits


def _format_tree(tree: BlockTree) -> str:
    names = Names(tree.preorder[0].function)
    depths = ((block, tree.depth(block)) for block in tree.preorder)
    return "\n".join(f"{'  ' * min(depth, 40)}[{depth}] {names[block]}" for block, depth in depths)


def _tree_to_json(tree: BlockTree) -> dict[str, dict[str, str | None]]:
    names = Names(tree.preorder[0].function)
    parents = ((block, tree.parent(block)) for block in tree.preorder)
    return {"parents": {names[block]: names[parent] if parent else None for block, parent in parents}}
