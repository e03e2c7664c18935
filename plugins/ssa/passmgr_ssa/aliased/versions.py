"""Virtual variables and their chains of versions: the lean form that queries run on.

An instruction makes at most one version of each variable. Phis go on the iterated dominance frontier (Cytron et al.,
1991). Each variable is linked on its own, from its accesses in the dominator tree's preorder, and keeps a timeline:
for each stretch of that order, the version at the end of its blocks. So the cost is that of the accesses and phis,
never variables times blocks, and a phi's inputs are looked up when someone asks.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import itemgetter

from passmgr.ir import Alloca, Block, DominatorTree, Instruction


class Version:
    """One state of a virtual variable: that on entry, that after a write, or a phi. Versions hash by identity."""

    __slots__ = ("block", "instruction", "previous", "readers", "variable")
    is_phi = False

    def __init__(self, variable: Variable, block: Block, instruction: Instruction | None = None) -> None:
        self.variable = variable
        self.block = block
        self.instruction = instruction
        self.previous: Version | None = None
        """The version that it replaces; for a phi, the one at the end of the immediate dominator."""
        self.readers: list[Instruction] = []
        """The instructions that may read the variable while this version is current."""

    @property
    def is_entry(self) -> bool:
        """Whether it is the variable's contents as the function starts."""
        return self.previous is None

    @property
    def incoming(self) -> dict[Block, Version]:
        """Of a phi, the version at the end of each reachable predecessor."""
        return {}

    @property
    def inputs(self) -> Sequence[Version]:
        """The versions that flow straight into this one, each once."""
        return () if self.previous is None else (self.previous,)

    def __repr__(self) -> str:
        return f"<version {self.instruction or ('phi' if self.is_phi else 'on entry')}>"


class _Phi(Version):
    __slots__ = ("_inputs", "_sources")
    is_phi = True

    def __init__(self, variable: Variable, block: Block, sources: _Sources) -> None:
        super().__init__(variable, block)
        self._sources = sources
        self._inputs: list[Version] | None = None

    @property
    def incoming(self) -> dict[Block, Version]:
        return {block: self.variable.at_end(position) for block, position in self._sources[0].items()}

    @property
    def inputs(self) -> Sequence[Version]:
        if self._inputs is None:
            self._inputs = self.variable.at_ends(self._sources[1])
        return self._inputs


_Sources = tuple[dict[Block, int], list[int]]  # A block's predecessors with their positions, and those sorted.


class Variable:
    """A class of memory that is versioned as one. `locals` is empty for the escaped class."""

    __slots__ = ("_starts", "_timeline", "entry", "events", "horizon", "locals", "made", "seen", "versions")

    def __init__(self, entry: Block, locals: Sequence[Alloca] = ()) -> None:
        self.locals = locals
        self.entry = Version(self, entry)
        self.versions = [self.entry]
        self.seen: dict[Instruction, Version] = {}
        self.made: dict[Instruction, Version] = {}
        # Until `link`: a block's position, and an instruction in it that reads (None) or makes a version.
        self.events: list[tuple[int, Instruction | None, Version | None]] = []
        self.horizon = 0  # The last position at which an access depends on the version before it.
        self._starts = [0]
        self._timeline = [self.entry]

    def at_end(self, position: int) -> Version:
        return self._timeline[bisect_right(self._starts, position) - 1]

    def at_ends(self, positions: list[int]) -> list[Version]:
        """The distinct versions at sorted positions, in one step for each stretch that they fall in."""
        found: dict[Version, None] = {}
        starts, index = self._starts, 0
        while index < len(positions):
            after = bisect_right(starts, positions[index])
            found[self._timeline[after - 1]] = None
            if after == len(starts):
                break
            index = bisect_left(positions, starts[after], index)
        return list(found)

    def link(self, flow: Flow) -> None:
        """Place the phis, and give each access the version before it."""
        events, self.events = self.events, []
        if not events:
            return
        if events[-1][0]:
            joins = flow.joins({position for position, _, made in events if made is not None}, self)
            if joins:
                events[:0] = [(join, None, _Phi(self, flow.blocks[join], flow.sources(join))) for join in joins]
                events.sort(key=itemgetter(0))
        starts, timeline, seen, span, blocks = self._starts, self._timeline, self.seen, flow.tree.span, flow.blocks
        current = self.entry
        # The open subtrees: the position at which each ends, and the version to go back to.
        ends, outer = [len(blocks)], [current]
        opened = 0
        events.append((len(blocks), None, None))
        for position, instruction, made in events:
            while ends[-1] < position:
                current = outer.pop()
                starts.append(ends.pop() + 1)
                timeline.append(current)
            if instruction is not None:
                seen[instruction] = current
                if made is None:
                    current.readers.append(instruction)
                else:
                    self.made[instruction] = made
            if made is not None:
                if opened != position:
                    opened = position
                    ends.append(span(blocks[position])[1])
                    outer.append(current)
                    starts.append(position)
                    timeline.append(made)
                made.previous = current
                timeline[-1] = current = made
                self.versions.append(made)


class Flow:
    """The reachable blocks, numbered in the dominator tree's preorder, and where writes in them meet."""

    def __init__(self, tree: DominatorTree) -> None:
        self.tree = tree
        self.blocks = tree.preorder
        self.position = tree.positions
        self._sources: dict[int, _Sources] = {}

    def sources(self, join: int) -> _Sources:
        if join not in self._sources:
            found = {block: self.position[block] for block in self.blocks[join].predecessors if block in self.position}
            self._sources[join] = found, sorted(found.values())
        return self._sources[join]

    def matters_at(self, position: int, variable: Variable) -> bool:
        """False only if no access that depends on the variable's version can follow. Phis are left out there.

        Without this, each of n locals would get a phi in each of the n cleanups that run after its own.
        """
        return position <= variable.horizon or not variable.locals or self._earliest[position] <= variable.horizon

    def joins(self, defining: set[int], variable: Variable) -> Iterable[int]:
        defining.discard(0)
        if not defining:
            return ()
        frontiers = self.tree.frontiers()
        if frontiers is None:
            blocks = self.tree.iterated_frontier([self.blocks[position] for position in defining])
            return [self.position[block] for block in blocks if self.matters_at(self.position[block], variable)]
        found: set[int] = set()
        pending = list(defining)
        for position in pending:
            for join in frontiers.get(position, ()):
                if join not in found and self.matters_at(join, variable):
                    found.add(join)
                    if join not in defining:
                        pending.append(join)
        return found

    @cached_property
    def _earliest(self) -> list[int]:
        """For each block, the least position that can be reached from it."""
        earliest = [-1] * len(self.blocks)
        for target in range(len(self.blocks)):
            if earliest[target] < 0:
                earliest[target] = target
                pending = [target]
                for position in pending:
                    for block in self.blocks[position].predecessors:
                        source = self.position.get(block)
                        if source is not None and earliest[source] < 0:
                            earliest[source] = target
                            pending.append(source)
        return earliest
