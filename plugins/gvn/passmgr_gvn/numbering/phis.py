"""The expression that a phi stands for.

A *gate* says which way into a join was taken. Where the branches that lead there are few and hold no loop, it is their
decision tree, which names conditions and no block: so phis of different blocks can be equal, as can a phi and a
`select`. Elsewhere it is just the block with its reachable edges.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from passmgr.ir import Block, CondBr, Switch, Value

_MOST_BLOCKS = 8
_MOST_CASES = 8


class Fork(NamedTuple):
    """A test, and what follows from each of its outcomes."""

    test: Hashable
    ways: tuple[Tree, ...]


Tree: TypeAlias = "Fork | int | Value"  # In a gate each leaf is the index of an arm; in a key it is the arm.
Orient: TypeAlias = Callable[[Value], tuple[Hashable, bool]]  # A condition's normal form, and whether that negates it.


@dataclass(frozen=True, slots=True)
class PhiExpression:
    """A choice among value numbers. No phi stands inside a phi: an inner one is given by its number."""

    gate: Fork
    arms: tuple[Value, ...]

    def __post_init__(self) -> None:
        for arm in self.arms:
            if not isinstance(arm, Value):
                raise TypeError(f"an arm of a phi must be a value number, not a {type(arm).__name__}")

    def key(self) -> Tree:
        """The gate with the arms filled in, less each test that makes no difference."""
        return _fill(self.gate, self.arms)


def _fill(tree: Tree, arms: tuple[Value, ...]) -> Tree:
    if isinstance(tree, int):
        return arms[tree]
    if not isinstance(tree, Fork):
        return tree
    ways = tuple([_fill(way, arms) for way in tree.ways])
    return ways[0] if ways.count(ways[0]) == len(ways) else Fork(tree.test, ways)


class Gate(NamedTuple):
    """Which way into a join is taken, and where that was read from."""

    fork: Fork
    sources: Sequence[Block]  # Where each arm comes from.
    region: Sequence[Block]  # The blocks whose branches it was read from.


def edge_gate(join: Block, sources: Sequence[Block], region: Sequence[Block] = ()) -> Gate:
    """The gate that names only the join and its edges, and so equals that of no other block."""
    return Gate(Fork((join, *sources), tuple(range(len(sources)))), sources, region)


def predicate_gate(
    join: Block,
    dominator: Block,
    entries: Mapping[Block, Mapping[Block, None]],
    tested: Mapping[Block, Value],
    is_cyclic: Callable[[Block], bool],
    orient: Orient,
) -> Gate:
    """The gate of a join that no back edge leads to. `entries` has the sources of each block's reachable edges.

    A way that does not lead to the join is left out: it cannot be the one that was taken.
    """
    region = list(entries[join])
    for block in region:
        if len(region) > _MOST_BLOCKS or (block is not dominator and is_cyclic(block)):
            return edge_gate(join, list(entries[join]))
        if block is not dominator:
            region += [source for source in entries[block] if source not in region]
    ways = _Ways(join, dominator, region, entries, tested, orient, [])
    tree = ways.branch(dominator)
    return Gate(tree, ways.sources, region) if isinstance(tree, Fork) else edge_gate(join, list(entries[join]), region)


class _Ways(NamedTuple):
    """Reads the branches of a region as a tree, and numbers the `sources` of the join's edges as it meets them."""

    join: Block
    dominator: Block
    region: list[Block]
    entries: Mapping[Block, Mapping[Block, None]]
    tested: Mapping[Block, Value]
    orient: Orient
    sources: list[Block]

    def follow(self, source: Block, target: Block) -> Tree | None:
        if target is not self.join:
            return self.branch(target)
        if source not in self.sources:
            self.sources.append(source)
        return self.sources.index(source)

    def branch(self, block: Block) -> Tree | None:
        onward = [to for to in block.successors if to is self.join or (to is not self.dominator and to in self.region)]
        onward = [to for to in onward if block in self.entries[to]]
        terminator = block.terminator
        if len(onward) == 1:
            return self.follow(block, onward[0])
        if type(terminator) is CondBr:
            test, negated = self.orient(self.tested[block])
            targets = terminator.targets[::-1] if negated else terminator.targets
        elif type(terminator) is Switch and len(terminator.targets) <= _MOST_CASES:
            cases = sorted((label.value, to) for label, to in terminator.cases)
            cases = [case for case in [(-1, terminator.default), *cases] if case[1] in onward]
            test = self.tested[block], frozenset(terminator.operands[1:]), *(label for label, _ in cases)
            targets = tuple(to for _, to in cases)
        else:
            return None
        after = {to: self.follow(block, to) for to in dict.fromkeys(targets)}
        ways = tuple([way for to in targets if (way := after[to]) is not None])
        return Fork(test, ways) if len(ways) == len(targets) else None
