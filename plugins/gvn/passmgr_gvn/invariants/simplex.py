"""Feasibility of linear bounds, by the general simplex method of Dutertre and de Moura (CAV 2006).

Arithmetic is exact. Each bound carries its reasons as a bit mask, and a conflict gives back those that it rests on.
Bounds can be taken back in the reverse of the order that they were set, at no other cost.
"""

from __future__ import annotations

from fractions import Fraction
from math import gcd, inf
from typing import TypeAlias

Number: TypeAlias = int | Fraction
Limit: TypeAlias = int | float  # A float is only ever an infinity.
Linear: TypeAlias = dict[int, int]  # The coefficient of each variable. Variable `ONE` makes the constant.
Term: TypeAlias = tuple[int, int, int]  # `scale * variable + constant`, as (variable, scale, constant).

ONE = 0
_WORK_PER_STEP = 20
_WORK_PER_ROW = 30
_WORK_PER_FRACTION = 10


def combine(*parts: tuple[int, Linear]) -> Linear:
    """The sum of some linear expressions, each times its factor."""
    total: Linear = {}
    for factor, linear in parts:
        for variable, coefficient in linear.items():
            total[variable] = total.get(variable, 0) + factor * coefficient
    return total


class Simplex:
    """Integer variables and bounds on their linear combinations, solved over the rationals."""

    def __init__(self) -> None:
        self.values: list[Number] = [0]
        self.low: list[Limit] = [0]
        self.high: list[Limit] = [0]
        self.work = 0  # Rows looked at and entries changed: a measure of time that is the same on every run.
        self._low_reasons = [0]
        self._high_reasons = [0]
        self._rows: dict[int, dict[int, Number]] = {}
        self._named: dict[tuple[tuple[int, int], ...], int] = {}
        self._meanings: dict[int, tuple[tuple[int, int], ...]] = {}
        self._trail: list[tuple[int, Limit, Limit, int, int]] = []

    def variable(self, low: Limit = -inf, high: Limit = inf) -> int:
        """A new variable, with bounds that are never taken back. They must admit zero."""
        self.values.append(0)
        self.low.append(low)
        self.high.append(high)
        self._low_reasons.append(0)
        self._high_reasons.append(0)
        return len(self.values) - 1

    def term(self, linear: Linear) -> Term:
        """Name a linear expression. Multiples share a variable, whose bounds can then be rounded to integers."""
        constant = linear.get(ONE, 0)
        parts = [part for part in linear.items() if part[0] and part[1]]
        if len(parts) < 2:
            return (*parts[0], constant) if parts else (ONE, 1, constant)
        parts.sort()
        scale = gcd(*[coefficient for _, coefficient in parts]) * (1 if parts[0][1] > 0 else -1)
        key = tuple(parts if scale == 1 else [(variable, coefficient // scale) for variable, coefficient in parts])
        named = self._named.get(key)
        if named is None:
            self.work += _WORK_PER_ROW
            named = self._named[key] = self.variable()
            self._meanings[named] = key
            row: dict[int, Number] = {}
            for variable, coefficient in key:
                self.values[named] += coefficient * self.values[variable]
                _add_row(row, coefficient, self._rows.get(variable) or {variable: 1})
            self._rows[named] = row
        return named, scale, constant

    def variables_of(self, term: Term) -> set[int]:
        """The variables of the expression that a term names."""
        return {variable for variable, _ in self._meanings.get(term[0], ((term[0], 1),))}

    def value_of(self, term: Term) -> Number:
        """What a term comes to under `values`."""
        return term[1] * self.values[term[0]] + term[2]

    def restrict(self, term: Term, low: Limit, high: Limit, reasons: int) -> int | None:
        """Require `low <= term <= high`. Gives the reasons of a conflict with the term's other bounds."""
        variable, scale, constant = term
        if scale < 0:
            scale, constant, low, high = -scale, -constant, -high, -low
        low = low if type(low) is float else -((constant - low) // scale)
        high = high if type(high) is float else (high - constant) // scale
        old_low, old_high = self.low[variable], self.high[variable]
        if low > high:
            return reasons
        if low > old_high:
            return reasons | self._high_reasons[variable]
        if high < old_low:
            return reasons | self._low_reasons[variable]
        if low > old_low or high < old_high:
            self._trail.append((variable, old_low, old_high, self._low_reasons[variable], self._high_reasons[variable]))
            if low > old_low:
                self.low[variable], self._low_reasons[variable] = low, reasons
            if high < old_high:
                self.high[variable], self._high_reasons[variable] = high, reasons
            value = self.values[variable]
            if not low <= value <= high and variable not in self._rows:
                self._move(variable, int(low if value < low else high) - value)
        return None

    def mark(self) -> int:
        """A point to `undo` to."""
        return len(self._trail)

    def undo(self, mark: int) -> None:
        """Take back the bounds that were set since a mark."""
        while len(self._trail) > mark:
            variable, low, high, low_reasons, high_reasons = self._trail.pop()
            self.low[variable], self.high[variable] = low, high
            self._low_reasons[variable], self._high_reasons[variable] = low_reasons, high_reasons

    def solve(self) -> int | None:
        """Make `values` meet every bound, or give the reasons why none can. Bland's rule rules out cycling."""
        values, low, high, rows = self.values, self.low, self.high, self._rows
        while True:
            self.work += _WORK_PER_STEP + len(rows) // 2
            broken = [basic for basic in rows if not low[basic] <= values[basic] <= high[basic]]
            if not broken:
                return None
            basic = min(broken)
            rise = values[basic] < low[basic]
            reasons = (self._low_reasons if rise else self._high_reasons)[basic]
            for variable, coefficient in sorted(rows[basic].items()):
                if (coefficient > 0) == rise:
                    if values[variable] < high[variable]:
                        break
                    reasons |= self._high_reasons[variable]
                elif values[variable] > low[variable]:
                    break
                else:
                    reasons |= self._low_reasons[variable]
            else:
                return reasons
            self._pivot(basic, variable, int(low[basic] if rise else high[basic]))

    def fractional(self) -> Term | None:
        """An expression that must be whole, but is not in `values`.

        The whole parts of its row are taken away, so that a split on it ends `2x = 2y + 1` at once.
        """
        for basic, row in self._rows.items():
            if self.values[basic].denominator != 1:
                linear = {variable: -int(factor) for variable, factor in row.items() if factor.denominator == 1}
                return self.term(linear | {basic: 1})
        return None

    def _move(self, variable: int, step: Number) -> None:
        values = self.values
        values[variable] += step
        for basic, row in self._rows.items():
            if variable in row:
                values[basic] += row[variable] * step

    def _pivot(self, leaving: int, entering: int, target: int) -> None:
        values, row = self.values, self._rows.pop(leaving)
        pivot = row.pop(entering)
        inverse = pivot if pivot in (1, -1) else _tidy(1 / Fraction(pivot))
        step = _tidy((target - values[leaving]) * inverse)
        values[leaving] = target
        values[entering] = _tidy(values[entering] + step)
        solved = {variable: _tidy(-coefficient * inverse) for variable, coefficient in row.items()}
        solved[leaving] = inverse
        for basic, other in self._rows.items():
            if entering in other:
                factor = other.pop(entering)
                values[basic] = _tidy(values[basic] + factor * step)
                _add_row(other, factor, solved)
                self.work += len(solved) * (1 if type(factor) is type(inverse) is int else _WORK_PER_FRACTION)
        self._rows[entering] = solved


def _add_row(row: dict[int, Number], factor: Number, other: dict[int, Number]) -> None:
    for variable, coefficient in other.items():
        total = row.get(variable, 0) + factor * coefficient
        if total:
            row[variable] = total if type(total) is int else _tidy(total)
        else:
            del row[variable]


def _tidy(number: Number) -> Number:
    """Fractions are slow, so a whole one goes back to being an `int`."""
    return number.numerator if number.denominator == 1 else number
