"""Random control-flow graphs, reducible or not, that always reach their last block.

Blocks are numbered, and each has a way in from an earlier one, so its dominators come before it. An edge that goes
back is either the latch of a counted loop or is taken only while the function has fuel.
"""

from __future__ import annotations

from dataclasses import dataclass
from random import Random
from typing import Literal


@dataclass(frozen=True)
class Region:
    """A run of blocks that is entered only at the first: a counted loop, or the lifetime of a local."""

    kind: Literal["while", "do", "scope"]
    first: int
    last: int

    def __contains__(self, block: int) -> bool:
        return self.first <= block <= self.last


class Graph:
    def __init__(self, random: Random, size: int) -> None:
        self.size = size
        self.regions = _regions(random, size)
        self.successors: list[list[int]] = [[] for _ in range(size)]
        self._add_edges(random)
        self.predecessors = [[b for b in range(size) if block in self.successors[b]] for block in range(size)]
        self.dominator = self._immediate_dominators()

    def _add_edges(self, random: Random) -> None:
        successors = self.successors
        for loop in self.regions:
            if loop.kind == "while":
                successors[loop.first], successors[loop.last] = [loop.first + 1, loop.last + 1], [loop.first]
            elif loop.kind == "do":
                successors[loop.last] = [loop.first, loop.last + 1]
        free = [block for block in range(self.size - 1) if not successors[block]]
        for block in range(1, self.size):
            if not any(block in successors[source] for source in range(block)):
                sources = [source for source in free if source < block and self._allows(source, block)]
                successors[random.choice(sources[-random.choice((1, 2, 2, 4)) :])].append(block)
        for block in free:
            targets = [target for target in range(1, self.size) if self._allows(block, target)]
            ahead = [target for target in targets if target > block]
            for _ in range(random.choice((1, 1, 1, 2, 2, 4)) - len(successors[block])):
                target = random.choice(ahead[: random.choice((2, 3, 6))])
                if target not in successors[block] or random.random() < 0.2:
                    successors[block].append(target)
            behind = [target for target in targets if target <= block]
            if behind and len(successors[block]) == 1 and random.random() < 0.25:
                successors[block].insert(0, random.choice(behind))

    def _allows(self, source: int, target: int) -> bool:
        return all(r.first <= source < r.last for r in self.regions if r.first < target <= r.last)

    def _immediate_dominators(self) -> list[int]:
        above = [{0}] + [set(range(self.size)) for _ in range(1, self.size)]
        changed = True
        while changed:
            changed = False
            for block in range(1, self.size):
                found = {block} | set.intersection(*(above[source] for source in self.predecessors[block]))
                changed |= found != above[block]
                above[block] = found
        return [max(above[block] - {block}, default=0) for block in range(self.size)]


def _regions(random: Random, size: int) -> list[Region]:
    """They nest or lie apart, and no two share an end."""
    regions: list[Region] = []
    for _ in range(random.randrange(4)):
        kind = random.choice(_KINDS)
        first = random.randrange(1, size - 1)
        new = Region(kind, first, first + random.randrange(kind == "while", 5))
        if new.last < size - 1 and all(_fit(new, old) for old in regions):
            regions.append(new)
    return regions


def _fit(a: Region, b: Region) -> bool:
    apart = a.last < b.first or b.last < a.first
    return apart or (a.first < b.first and b.last < a.last) or (b.first < a.first and a.last < b.last)


_KINDS: tuple[Literal["while", "do", "scope"], ...] = ("while", "do", "scope")
