"""The optimistic assumptions about the phis of one loop header.

At first each phi is assumed to keep the value that it enters the loop with. One that a back edge proves wrong starts to
*vary*. Varying phis that enter equal, or a constant apart, are assumed to stay so until a back edge moves them by
different steps. The first of each such set is its *leader*. A leader is assumed to equal a formula of the other phis,
if `formulas.py` has one that holds on entry, until a back edge shows otherwise. An assumption that falls never comes
back, and those that are left hold by induction on the iterations.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from passmgr.analyses import is_well_defined
from passmgr.ir import (
    Add,
    Block,
    ConstantInt,
    DominatorTree,
    GetElementPtr,
    IntType,
    Phi,
    Sub,
    Undef,
    Value,
)
from passmgr_gvn.numbering.formulas import Formula, Guesser, Operation, leaves
from passmgr_gvn.numbering.table import Numbered, Table

_NESTING = 3


class Header:
    """What is assumed of one header's phis. `numbers` is the solver's, and is only read."""

    def __init__(self, block: Block, table: Table, numbers: Mapping[Value, Value], dominators: DominatorTree) -> None:
        self.phis = block.phis
        self.latches: list[Block] = []
        """The sources of the back edges that are known to be reachable."""
        self.alone: list[Phi] = []
        """The varying phis that no other is related to."""
        self.inputs: list[Value] = []
        """The values from before the loop that the formulas read."""
        self._table, self._numbers = table, numbers
        self._varying: dict[Phi, int] = {}  # Phis that may still move in step have the same integer.
        self._parts = 0
        self._guesser = Guesser(block, dominators) if len(self.phis) > 1 else None
        self._guesses: dict[Phi, list[Formula]] = {}  # Those that have not fallen.
        self._assumed: dict[Phi, Formula] = {}
        self._lossy: set[Phi] = set()

    def give_up(self) -> None:
        """Assume nothing."""
        self._guesser = None
        for phi in self.phis:
            self._varying[phi] = self._parts = self._parts + 1

    def expect_counters(self, latches: Iterable[Block]) -> None:
        """Spare a large loop one round: a phi that is plainly stepped will vary, if the loop ever repeats."""
        for latch in latches:
            for phi in self.phis:
                match phi.value_from(latch):
                    case Add(base, ConstantInt(step)) | Sub(base, ConstantInt(step)) if base is phi and step:
                        self._varying[phi] = 0
                    case GetElementPtr(base, [ConstantInt(step)]) if base is phi and step:
                        self._varying[phi] = 0

    def assume(self, entries: Sequence[Mapping[Value, Value]]) -> dict[Phi, Value]:
        """The number of each phi, given the numbers that the phis have along each edge into the loop."""
        numbers: dict[Value, Value] = {}
        leaders: dict[Hashable, tuple[Phi, int]] = {}
        followers: dict[Phi, list[tuple[Phi, int]]] = {}  # Of each leader, with their distances from it.
        for phi in self.phis:
            starts = tuple([entry[phi] for entry in entries])
            start = starts[0] if starts.count(starts[0]) == len(starts) else None
            if start is not None and phi not in self._varying and type(start) is not Undef:
                numbers[phi] = start
                continue
            entry: Hashable = starts
            offset = 0
            if start is not None and type(phi.type) is IntType:
                entry, offset, _ = self._table.sum_of(start)
            leader, base = leaders.setdefault((self._varying.setdefault(phi, 0), phi.type, entry), (phi, offset))
            followers.setdefault(leader, []).append((phi, offset - base))
        self._assumed = {leader: found for leader in followers if (found := self._formula_of(leader, entries))}
        self._number_sets(followers, numbers)
        read = {leaf: None for formula in self._assumed.values() for leaf in leaves(formula)}
        self.inputs = [leaf for leaf in read if leaf not in numbers]
        self.alone = [
            leader
            for leader, members in followers.items()
            if len(members) == 1 and leader not in read and leader not in self._assumed
        ]
        return {phi: numbers[phi] for phi in self.phis}

    def check(self, now: Mapping[Value, Value], after: Mapping[Value, Value], stays: Callable[[Phi], bool]) -> bool:
        """Test the assumptions against the numbers along one back edge, and say whether they all stood."""
        stood = True
        for phi, formula in list(self._assumed.items()):
            if not self._holds(phi, formula, after):
                self._drop_formula(phi)
                stood = False
        steps: dict[tuple[int, Hashable], list[Phi]] = {}
        for phi in self.phis:
            if phi not in self._varying:
                if now[phi] is after[phi] or stays(phi):
                    continue
                stood = False
            step: Hashable = after[phi]
            if type(phi.type) is IntType:
                step = self._table.sum_of(after[phi]).plus(self._table.sum_of(now[phi]), -1)
            steps.setdefault((self._varying.get(phi, -1), step), []).append(phi)
        kept = set()
        for (part, _), phis in steps.items():
            if part < 0 or part in kept:
                self._parts += 1
                self._varying.update(dict.fromkeys(phis, self._parts))
                stood = False
            kept.add(part)
        return stood

    def inexact_phis(self) -> list[Phi]:
        """The phis that may be poison where a phi that is numbered by way of them is not."""
        return [] if self._lossy.isdisjoint(self._assumed) else [phi for phi in self._varying if phi not in self.alone]

    def _formula_of(self, leader: Phi, entries: Sequence[Mapping[Value, Value]]) -> Formula | None:
        """The first guess that holds on every edge into the loop."""
        if self._guesser is None:
            return None
        if leader not in self._guesses:
            self._guesses[leader] = self._guesser.formulas(leader)
        guesses = self._guesses[leader]
        while guesses and not all(self._holds(leader, guesses[0], entry) for entry in entries):
            del guesses[0]
        return guesses[0] if guesses else None

    def _drop_formula(self, phi: Phi) -> None:
        del self._assumed[phi], self._guesses[phi][0]

    def _number_sets(self, followers: Mapping[Phi, list[tuple[Phi, int]]], numbers: dict[Value, Value]) -> None:
        """Number each leader with its followers, after the phis that its formula reads."""
        table = self._table
        leader_of: dict[Value, Phi] = {phi: leader for leader, members in followers.items() for phi, _ in members}
        pending = list(followers)[::-1]
        waiting: set[Phi] = set()
        while pending:
            leader = pending[-1]
            if leader not in numbers:
                formula = self._assumed.get(leader)
                read = leaves(formula) if formula else ()
                missing = [leader_of[leaf] for leaf in read if leaf in leader_of and leaf not in numbers]
                if missing:
                    waiting.add(leader)
                    if waiting.isdisjoint(missing):
                        pending += missing
                    else:  # Formulas that read each other define nothing.
                        self._drop_formula(leader)
                    continue
                number = self._evaluate(formula, numbers)[0] if formula else table.unknown(leader)
                for phi, distance in followers[leader]:
                    numbers[phi] = table.shifted(number, distance) if distance else number
            pending.pop()

    def _holds(self, phi: Phi, formula: Formula, along: Mapping[Value, Value]) -> bool:
        """Whether a formula gives a phi's number on an edge, along which the phis have these numbers.

        A step may lose poison there, as `and 0, %x` does, and leave the phi better defined than its formula. No member
        of a class may be. So the formula must then read only what is well defined, or what `inexact_phis` rules out.
        """
        number, is_exact = self._evaluate(formula, along)
        if number is along[phi] and is_exact:
            return True
        if number is not along[phi] and not self._holds_by_arm(phi, formula, along, _NESTING):
            return False
        self._lossy.add(phi)
        return all(leaf in self._varying or is_well_defined(leaf, trust_flags=False) for leaf in leaves(formula))

    def _holds_by_arm(self, phi: Phi, formula: Formula, along: Mapping[Value, Value], depth: int) -> bool:
        """Where the numbers on an edge come from a join, whether a formula holds on each way into that join."""
        as_phi = self._table.as_phi
        join = as_phi.get(along[phi])
        if join is None or not depth:
            return False
        read = {each: along[each] for each in (phi, *leaves(formula)) if each in along}
        arms = {each: found.arms for each in read if (found := as_phi.get(read[each])) and found.gate == join.gate}
        for index, wanted in enumerate(join.arms if len(arms) > 1 else ()):
            way = read | {each: choices[index] for each, choices in arms.items()}
            if self._evaluate(formula, way)[0] is not wanted and not self._holds_by_arm(phi, formula, way, depth - 1):
                return False
        return len(arms) > 1

    def _evaluate(self, formula: Formula, phis: Mapping[Value, Value]) -> Numbered:
        """The number of a formula, were these the numbers of the phis."""
        if not isinstance(formula, Operation):
            return phis.get(formula) or self._numbers.get(formula, formula), True
        operands = [self._evaluate(operand, phis) for operand in formula.operands]
        number, is_exact = self._table.operation(formula.model, tuple([number for number, _ in operands]))
        return number, is_exact and all(exact for _, exact in operands)
