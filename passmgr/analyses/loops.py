"""Natural loops and how they nest.

A loop is a header and the blocks that reach a back edge to it, where a back edge is one whose target dominates its
source. A cycle with two ways in has no such edge and is no loop; `LoopForest.irreducible_edges` tells of it.
Unreachable blocks are in no loop. Time and memory are near-linear however deep the nest.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from passmgr.analyses.dominators import Dominators
from passmgr.ir import Block, Br, DominatorTree, Function, Names
from passmgr.manager.bases import FunctionAnalysis, Reads
from passmgr.manager.cache import Analyses


class Loop:
    """One natural loop. `block in loop` takes constant time and counts inner loops too."""

    __slots__ = ("_end", "_exits", "_forest", "_own", "_start", "children", "depth", "header", "latches", "parent")

    def __init__(self, forest: LoopForest, header: Block, latches: list[Block]) -> None:
        self.header = header
        self.latches: Sequence[Block] = latches
        self.parent: Loop | None = None
        self.children: list[Loop] = []
        self.depth = 1
        self._forest = forest
        self._own: list[Block] = []
        self._exits: list[Block] | None = None
        self._start = self._end = 0

    def __contains__(self, block: Block) -> bool:
        inner = self._forest._innermost.get(block)
        return inner is not None and self._start <= inner._start <= self._end

    @property
    def blocks(self) -> list[Block]:
        """Its own blocks, the header first, and then those of its inner loops."""
        return [block for loop in self._forest._loops[self._start : self._end + 1] for block in loop._own]

    @property
    def entries(self) -> list[Block]:
        """The header's predecessors outside the loop."""
        return [source for source in self.header.predecessors if source not in self]

    @property
    def exit_edges(self) -> list[tuple[Block, Block]]:
        """Each edge from a block of the loop to a block outside it."""
        return [(block, target) for block in self.blocks for target in block.successors if target not in self]

    @property
    def forest(self) -> LoopForest:
        """All the loops of its function."""
        return self._forest

    @property
    def function(self) -> Function:
        """The function that holds it."""
        return self.header.function

    @property
    def own_blocks(self) -> list[Block]:
        """The blocks that are in none of its inner loops, the header first."""
        return list(self._own)

    @property
    def preheader(self) -> Block | None:
        """The one block that enters the loop, if it does nothing else."""
        entries = self.entries
        return entries[0] if len(entries) == 1 and type(entries[0].terminator) is Br else None

    @property
    def latch(self) -> Block | None:
        """The block that the back edge leaves, if there is only one."""
        return self.latches[0] if len(self.latches) == 1 else None

    @property
    def exits(self) -> list[Block]:
        """The blocks outside the loop that it leads to, each once. Like `blocks`, they do not follow edits."""
        unknown = [self] if self._exits is None else []
        for loop in unknown:
            unknown += [child for child in loop.children if child._exits is None]
        for loop in reversed(unknown):
            targets = [target for block in loop._own for target in block.successors]
            targets += [target for child in loop.children for target in child._exits or ()]
            loop._exits = [target for target in dict.fromkeys(targets) if target not in loop]
        return list(self._exits or ())

    def __repr__(self) -> str:
        return f"<loop at {self.header!r}>"


class LoopForest:
    """All loops of a function. Iterating gives each loop before those inside it."""

    def __init__(self, function: Function, dominators: DominatorTree) -> None:
        self.function = function
        self.outermost: list[Loop] = []
        self.irreducible_edges: list[tuple[Block, Block]] = []
        """The edges that close a cycle without being back edges. Empty just when the graph is reducible."""
        self._innermost: dict[Block, Loop] = {}
        self._loops: list[Loop] = []
        order = function.reverse_postorder()
        position = {block: index for index, block in enumerate(order)}
        self._reachable = set(order)
        latches: dict[Block, list[Block]] = {}
        for index, block in enumerate(order):
            for target in block.successors:
                if position[target] <= index:
                    if dominators.dominates(target, block):
                        latches.setdefault(target, []).append(block)
                    else:
                        self.irreducible_edges.append((block, target))
        enclosing: dict[Loop, Loop] = {}
        for header in sorted(latches, key=position.__getitem__, reverse=True):
            self._collect(Loop(self, header, latches[header]), position, enclosing)
        if latches:
            self._arrange(order)
        self._count = len(self._loops)

    def __iter__(self) -> Iterator[Loop]:
        return (loop for loop in self._loops if loop._own)  # One that an update found deleted keeps its place.

    def __len__(self) -> int:
        return self._count

    def innermost(self, block: Block) -> Loop | None:
        """The smallest loop that holds a block, if any does."""
        return self._innermost.get(block)

    def depth(self, block: Block) -> int:
        """How many loops hold a block."""
        loop = self._innermost.get(block)
        return loop.depth if loop else 0

    def is_reachable(self, block: Block) -> bool:
        """Whether the function's entry leads to a block."""
        return block in self._reachable

    def is_header(self, block: Block) -> bool:
        """Whether a block is the header of a loop."""
        loop = self._innermost.get(block)
        return loop is not None and loop.header is block

    def _collect(self, loop: Loop, reachable: dict[Block, int], enclosing: dict[Loop, Loop]) -> None:
        """Walk back from the latches. Inner loops are done already, and are stepped over by their headers."""
        self._innermost[loop.header] = loop
        pending = list(loop.latches)
        while pending:
            block = pending.pop()
            inner = self._innermost.get(block)
            if inner is None:
                if block in reachable:
                    self._innermost[block] = loop
                    pending += block.predecessors
                continue
            path = []
            while inner in enclosing:
                path.append(inner)
                inner = enclosing[inner]
            if inner is not loop:
                inner.parent = enclosing[inner] = loop
                pending += inner.header.predecessors
            enclosing.update(dict.fromkeys(path, loop))

    def _arrange(self, order: Sequence[Block]) -> None:
        for block in order:
            loop = self._innermost.get(block)
            if loop is not None:
                loop._own.append(block)
                if loop.header is block:
                    (loop.parent.children if loop.parent else self.outermost).append(loop)
                    loop.depth = loop.parent.depth + 1 if loop.parent else 1
        pending = self.outermost[::-1]
        while pending:
            loop = pending.pop()
            loop._start = len(self._loops)
            self._loops.append(loop)
            pending += loop.children[::-1]
        for loop in reversed(self._loops):
            loop._end = loop.children[-1]._end if loop.children else loop._start


class Loops(FunctionAnalysis[LoopForest]):
    """The natural loops of a function."""

    name = "loops"
    requires = (Dominators,)
    reads = Reads.CFG

    def run(self, function: Function, analyses: Analyses) -> LoopForest:
        """Find the loops."""
        return LoopForest(function, analyses[Dominators])

    def format(self, result: LoopForest) -> str:
        """One line for each loop, and for each irreducible edge."""
        facts = self.to_json(result)
        lines = [
            f"loop {loop['header']} at depth {loop['depth']}: blocks {' '.join(loop['blocks'])}; "
            f"latches {' '.join(loop['latches'])}"
            for loop in facts["loops"]
        ]
        lines += [f"irreducible edge {source} -> {target}" for source, target in facts["irreducible_edges"]]
        return "\n".join(lines) or "no loops"

    def to_json(self, result: LoopForest) -> Any:
        """Each loop lists only the blocks that are in none of its inner loops."""
        names = Names(result.function)
        loops = [
            {
                "header": names[loop.header],
                "parent": loop.parent and names[loop.parent.header],
                "depth": loop.depth,
                "blocks": [names[block] for block in loop._own],
                "latches": [names[block] for block in loop.latches],
            }
            for loop in result
        ]
        return {"loops": loops, "irreducible_edges": [[names[a], names[b]] for a, b in result.irreducible_edges]}
