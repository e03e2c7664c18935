"""Case splits on top of linear bounds.

The bounds are solved first, and a choice is split only if the solution breaks it, so most are never looked at. A
conflict that does not rest on the latest split skips that split's other cases. Giving up counts as finding a solution:
the only answer that anyone relies on is "there is none".
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from math import inf
from typing import Any, TypeAlias

from passmgr_gvn.invariants.simplex import Limit, Linear, Simplex, Term

Bound: TypeAlias = tuple[Term, Limit, Limit]
Case: TypeAlias = Callable[[], None]

MAX_DEPTH = 48  # The low bits of a mask of reasons are the splits, one for each depth.
_MAX_SPLITS = 64
_MAX_CUTS = 4  # Splits on a fraction, which can go on for as long as the range of a type.


class Search:
    """Requirements on integers. Those made inside a case are taken back with it, as are the entries of `seen`."""

    def __init__(self) -> None:
        self.simplex = Simplex()
        self.reasons = 0  # What the requirements now being made depend on.
        self.seen: dict[Hashable, None] = {}
        self.focus: set[int] = set()  # The variables in question. Whether they wrap is asked first.
        self.has_solution = False  # Whether the last case that was not refuted is possible, and not just too hard.
        self._conflict: int | None = None
        self._multiples: list[tuple[Term, int, int | None]] = []
        self._eithers: list[tuple[Sequence[Bound], int]] = []
        self._choices: list[tuple[Sequence[Case], int]] = []
        self._splits = self._cuts = self._deadline = 0

    def first_time(self, key: Hashable) -> bool:
        """Note a key in `seen`, and say whether it is new."""
        if key in self.seen:
            return False
        self.seen[key] = None
        return True

    @property
    def has_conflict(self) -> bool:
        """Whether two bounds already contradict each other."""
        return self._conflict is not None

    def require(self, linear: Linear, low: Limit, high: Limit) -> None:
        """Require `low <= linear <= high`."""
        self.restrict(self.simplex.term(linear), low, high)

    def restrict(self, term: Term, low: Limit, high: Limit) -> None:
        """Require `low <= term <= high`."""
        if self._conflict is None:
            self._conflict = self.simplex.restrict(term, low, high, self.reasons)

    def require_multiple(self, term: Term, modulus: int, defined: int | None = None) -> None:
        """For definitions, which hold in every case, such as that of the variable `defined`."""
        self._multiples.append((term, modulus, defined))

    def require_either(self, *bounds: Bound) -> None:
        """Require at least one of some bounds."""
        self._eithers.append((bounds, self.reasons))

    def require_choice(self, *cases: Case) -> None:
        """One of some cases holds. Each is called, when it is tried, to make its requirements."""
        self._choices.append((cases, self.reasons))

    def refute(self, case: Case, work: int) -> int | None:
        """The reasons why a case is impossible; None if it may be possible, and `simplex.values` then shows how."""
        self._splits, self._cuts, self._deadline, self.has_solution = 0, 0, self.simplex.work + work, False
        return self._try(case, 0, 0)

    def complete(self) -> None:
        """Make whatever further requirements follow from those of a case."""

    def _try(self, case: Case, depth: int, chosen: int) -> int | None:
        lists: tuple[list[Any], ...] = self._multiples, self._eithers, self._choices
        sizes, known, mark = [len(each) for each in lists], len(self.seen), self.simplex.mark()
        outer = self.reasons, self._conflict
        self.reasons = 1 << depth
        case()
        self.complete()
        conflict = self.simplex.solve() if self._conflict is None else self._conflict
        if conflict is None:
            conflict = self._split(depth + 1, chosen)
        self.reasons, self._conflict = outer
        self.simplex.undo(mark)
        for each, size in zip(lists, sizes, strict=True):
            del each[size:]
        while len(self.seen) > known:
            self.seen.popitem()
        return conflict

    def _split(self, depth: int, chosen: int) -> int | None:
        """`chosen` counts the choices, in the order that they were required, that are already split."""
        self._splits += 1
        if depth == MAX_DEPTH or self._splits > _MAX_SPLITS or self.simplex.work > self._deadline:
            return None
        bounds, reasons = self._broken()
        cases: Sequence[Case]
        if not bounds and chosen < len(self._choices):
            cases, reasons = self._choices[chosen]
            chosen += 1
        else:
            if not bounds:
                term = self.simplex.fractional()
                self._cuts += 1
                if term is None or self._cuts > _MAX_CUTS:
                    self.has_solution = True  # Or so near to one that trying harder does not pay.
                    return None
                bounds = self._either_side(term, 1)
            cases = [partial(self.restrict, *bound) for bound in bounds]
        split = 1 << depth
        for case in cases:
            conflict = self._try(case, depth, chosen)
            if conflict is None or not conflict & split:
                return conflict
            reasons |= conflict ^ split
        return reasons

    def _broken(self) -> tuple[Sequence[Bound], int]:
        values = self.simplex.values
        broken = [each for each in self._multiples if self.simplex.value_of(each[0]) % each[1]]
        if broken:
            term, modulus, _ = next((each for each in broken if each[2] in self.focus), broken[0])
            return self._either_side(term, modulus), 0
        for bounds, reasons in self._eithers:
            for (variable, scale, constant), low, high in bounds:
                if low <= scale * values[variable] + constant <= high:
                    break
            else:
                return bounds, reasons
        return (), 0

    def _either_side(self, term: Term, modulus: int) -> Sequence[Bound]:
        """Shut out the gap between two multiples that the term lies in. The side nearer to zero comes first."""
        below = self.simplex.value_of(term) // modulus * modulus
        sides = (term, -inf, below), (term, below + modulus, inf)
        return sides if below >= 0 else sides[::-1]
