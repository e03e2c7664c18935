"""How often a loop takes its back edge before an exit test sends it out.

    i = start; while (i < bound) i += step;     ; ceil((max(bound, start) - start) / step), if `i` cannot wrap

An exit's count `c` means that the test keeps control in the loop in each iteration before number `c`, and sends it out
in that one. It says nothing of whether another exit, or a call, ends the loop first.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from passmgr.analyses import IntRange, LinearForm
from passmgr_loops.evolution.algebra import Algebra, Recurrence, constant
from passmgr_loops.evolution.bounds import Bounds, limits

_MOST_WRAPS = 16


class Count(NamedTuple):
    """A number of back edges, read as unsigned: the `exact` one and the greatest that it can be, where known."""

    exact: LinearForm | None = None
    most: int | None = None

    @property
    def constant(self) -> int | None:
        """The exact count, if it is a plain number."""
        return None if self.exact is None or self.exact.terms else self.exact.number(signed=False)


UNKNOWN = Count()


class Test(NamedTuple):
    """The loop goes on while `icmp predicate counter, bound` holds.

    `flags` gives the counter's wrap flags. `must_fail` says whether it is undefined behaviour for the test to hold for
    ever: the loop has promised to end, and has no other way to.
    """

    predicate: str
    counter: Recurrence
    bound: LinearForm
    flags: Callable[[], frozenset[str]]
    must_fail: Callable[[], bool]


class Solver:
    """Solves the tests of one loop, with what is known on entry to it."""

    def __init__(self, algebra: Algebra, bounds: Bounds) -> None:
        self._algebra = algebra
        self._bounds = bounds

    def solve(self, test: Test) -> Count:
        """The count of a test whose bound is invariant."""
        predicate, (start, step), bound = test.predicate, test.counter, test.bound
        if self._bounds.range(start).compare(predicate, self._bounds.range(bound)) is False:
            return self.count(constant(0, start.bits))
        if predicate == "ne":
            return self._until_equal(test)
        if predicate == "eq":
            if step.terms or step.is_zero:
                return UNKNOWN
            return self.count(constant(1, start.bits)) if start == bound else Count(None, 1)
        is_plain = not (start.terms or step.terms or bound.terms)
        if is_plain and ("nsw" if predicate[0] == "s" else "nuw") not in test.flags() and (found := _run(test)):
            return self.count(constant(found, start.bits))
        return self._until_past(test)

    def count(self, exact: LinearForm, most: int | None = None) -> Count:
        """An exact count, with the least limit that is known for it."""
        greatest = self._bounds.range(exact).umax
        return Count(exact, greatest if most is None or not exact.terms else min(most, greatest))

    def _until_equal(self, test: Test) -> Count:
        start, step = test.counter
        if step.terms or step.is_zero:
            return UNKNOWN
        bits, stride = step.bits, abs(step.constant)
        distance = test.bound.plus(start, -1).times(1 if step.constant > 0 else -1)
        shift = (stride & -stride).bit_length() - 1
        if self._bounds.low_zeros(distance) < shift and not (distance.terms and test.must_fail()):
            return UNKNOWN  # The counter may step over the bound for ever.
        if stride > 1 << shift and distance.terms and test.flags() and test.must_fail():
            return self.count(self._algebra.operation("udiv", distance, constant(stride, bits)))
        # Solve stride * n = distance modulo 2 ** bits.
        scaled = distance.times(pow(stride >> shift, -1, 1 << bits))
        if not shift:
            return self.count(scaled, self._gap(start, test.bound, step.constant))
        return self.count(self._algebra.operation("udiv", scaled, constant(1 << shift, bits)))

    def _gap(self, start: LinearForm, bound: LinearForm, step: int) -> int | None:
        """A limit for the steps of one that lead from `start` to `bound`, if they are known to be in order."""
        low, high = (start, bound) if step > 0 else (bound, start)
        for signed in (False, True) if abs(step) == 1 and low.terms and high.terms else ():
            if self._bounds.proves("sle" if signed else "ule", low, high):
                return max(self._bounds.span(high, signed)[1] - self._bounds.span(low, signed)[0], 0)
        return None

    def _until_past(self, test: Test) -> Count:
        bounds, (start, step), bound = self._bounds, test.counter, test.bound
        bits, signed, direction = step.bits, test.predicate[0] == "s", 1 if test.predicate[1] == "l" else -1
        stride, (least, most) = step.times(direction), limits(bits, signed)
        shortest, longest = bounds.span(stride, signed=True)
        is_exact = ("nsw" if signed else "nuw") in test.flags()
        if shortest <= 0:
            # A counter that does not wrap and must pass the bound goes towards it, unless it starts beyond.
            if not (stride.terms and is_exact and direction > 0 and test.must_fail()):
                return UNKNOWN
            shortest, stride = 1, self._algebra.operation("smax", stride, constant(1, bits))
        room = most - bounds.span(bound, signed)[1] if direction > 0 else bounds.span(bound, signed)[0] - least
        if test.predicate[2] == "e":
            if not room and not test.must_fail():
                return UNKNOWN  # Every number may pass the test.
            bound, room = bound.shifted(direction), max(room - 1, 0)
        may_wrap = room < longest - 1 and not is_exact
        # A power of two that wraps comes back to the same numbers, and so would never end.
        if may_wrap and (stride.terms or longest & (longest - 1) or not test.must_fail()):
            return UNKNOWN
        low, high = (start, bound) if direction > 0 else (bound, start)
        widest = max(bounds.span(high, signed)[1] - bounds.span(low, signed)[0], 0)
        return self.count(self._steps_between(low, high, stride, signed, direction), -(-widest // shortest))

    def _steps_between(
        self, low: LinearForm, high: LinearForm, stride: LinearForm, signed: bool, direction: int
    ) -> LinearForm:
        algebra, proves, sign = self._algebra, self._bounds.proves, "us"[signed]
        one = constant(1, low.bits)
        # A stride may be poison if the loop takes no step, unless the first value that is tested already includes it.
        is_defined = dict(stride.terms).keys() <= dict(low.terms + high.terms).keys()
        if proves(f"{sign}le", low, high):
            distance = high.plus(low, -1)
        else:
            # A rotated loop's guard speaks of the value one step before the first that is tested.
            before = (low.plus(stride, -1), high) if direction > 0 else (low, high.plus(stride))
            first_step = (before[0], low) if direction > 0 else (high, before[1])
            if is_defined and proves(f"{sign}lt", *before) and proves(f"{sign}lt", *first_step):
                return algebra.operation("udiv", before[1].plus(before[0], -1).shifted(-1), stride)
            distance = algebra.operation(f"{sign}max", high, low).plus(low, -1)
        if stride == one:
            return distance
        if is_defined and self._bounds.range(distance).umax + self._bounds.range(stride).umax <= 1 << low.bits:
            return algebra.operation("udiv", distance.plus(stride).shifted(-1), stride)
        some = algebra.operation("umin", distance, one)
        return algebra.operation("udiv", distance.plus(some, -1), stride).plus(some)


def _run(test: Test) -> int | None:
    """The count of a test on plain numbers, which may wrap a few times before it fails."""
    bits, step = test.bound.bits, test.counter.step.constant
    passing = IntRange.satisfying(test.predicate, bits, test.bound.number(signed=False))
    place, count = (test.counter.start.constant - passing.first) % (1 << bits), 0
    for _ in range(_MOST_WRAPS if step else 0):
        if place >= passing.size:
            return count
        steps = (passing.size - 1 - place if step > 0 else place) // abs(step) + 1
        place, count = (place + steps * step) % (1 << bits), count + steps
        if count >> bits:
            break
    return None
