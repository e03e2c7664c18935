"""The optimistic assumption about the phis of one loop header.

At first each phi is assumed to keep the value that it enters the loop with. One that a back edge proves wrong starts to
*vary*. Varying phis that enter equal, or a constant apart, are assumed to stay so until a back edge moves them by
different steps. An assumption that falls never comes back.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable

from passmgr.ir import Add, Block, ConstantInt, GetElementPtr, IntType, Phi, Sub, Undef, Value
from passmgr_gvn.numbering.table import Table


class Header:
    def __init__(self, block: Block, table: Table) -> None:
        self.phis = block.phis
        self.latches: list[Block] = []
        """The sources of the back edges that are known to be reachable."""
        self.alone: list[Phi] = []
        """The varying phis that no other is related to."""
        self._table = table
        self._varying: dict[Phi, int] = {}  # Phis that may still move in step have the same integer.
        self._parts = 0

    def give_up(self) -> None:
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

    def assume(self, starts_of: Callable[[Phi], tuple[Value, ...]]) -> dict[Phi, Value]:
        """The number of each phi, given the numbers that it has along the edges into the loop."""
        table, numbers = self._table, {}
        leaders: dict[Hashable, tuple[Phi, int]] = {}
        followed = set()
        for phi in self.phis:
            starts = starts_of(phi)
            start = starts[0] if starts.count(starts[0]) == len(starts) else None
            if start is not None and phi not in self._varying and type(start) is not Undef:
                numbers[phi] = start
                continue
            entry: Hashable = starts
            offset = 0
            if start is not None and type(phi.type) is IntType:
                entry, offset, _ = table.sum_of(start)
            leader, base = leaders.setdefault((self._varying.setdefault(phi, 0), phi.type, entry), (phi, offset))
            table.unknown(leader)
            numbers[phi] = leader if offset == base else table.shifted(leader, offset - base)
            if leader is not phi:
                followed.add(leader)
        self.alone = [leader for leader, _ in leaders.values() if leader not in followed]
        return numbers

    def check(self, now: dict[Phi, Value], after: dict[Phi, Value], stays: Callable[[Phi], bool]) -> bool:
        """Test the assumptions against the numbers along one back edge, and say whether they all stood."""
        stood = True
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
