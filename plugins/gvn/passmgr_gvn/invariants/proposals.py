"""Guess the invariants of one loop. A wrong guess costs time and nothing else.

Each function below makes one kind of guess about the loop's subjects, which `subjects.py` finds. A guess of order has
several limits, and `induction.py` keeps the tightest that it can prove. Where there is a `sign`, 1 asks for an upper
bound and -1 for a lower one.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from math import gcd

from passmgr.analyses import LinearForm
from passmgr_gvn.invariants.claims import Claim, Kind
from passmgr_gvn.invariants.iteration import Iteration
from passmgr_gvn.invariants.subjects import Subject, Survey


def propose(iteration: Iteration) -> list[Claim]:
    """The claims that are worth trying on a loop."""
    survey = Survey(iteration)
    signednesses = survey.signednesses or [True, False]
    claims: list[Claim] = []
    for signed in signednesses:
        for subject in survey.subjects:
            for sign in (1, -1):
                claims += _stays_behind_start(subject, sign, signed)
                claims += _stays_within_constants(subject, sign, signed)
                claims += _stays_within_bounds(subject, sign, signed, survey)
            if survey.tests_equality:
                claims += _keeps_stride(subject, signed)
        for first, second in survey.pairs:
            are_compared = survey.are_compared(first.form, second.form)
            claims += _keep_order(first, second, signed, are_compared)
            claims += _keep_order(second, first, signed, are_compared)
            claims += _keep_total(first, second, signed)
    for first, second in survey.pairs:
        for first_step, second_step in _likely_ratios(first, second):
            weighted = first.form.times(second_step).plus(second.form, -first_step)
            is_tested = survey.are_compared(first.form, second.form)
            claims += _never_changes(weighted, iteration, signednesses[0], is_tested)
    for subject in survey.subjects:
        if not subject.only_steps or not subject.stride:
            claims += _never_changes(subject.form, iteration, signednesses[0], is_tested=True)
    return claims


def _stays_behind_start(subject: Subject, sign: int, signed: bool) -> Iterator[Claim]:
    """`i <= start(i)`, where the start is no constant."""
    moves_away = subject.stride and not subject.may_move(sign)
    if subject.start.terms and (moves_away or not subject.only_steps):
        yield Claim(Kind.ORDER, ((sign, subject.form), (-sign, subject.start)), signed)


def _stays_within_constants(subject: Subject, sign: int, signed: bool) -> Iterator[Claim]:
    """`i <= 100`, for numbers near those that it meets or starts at."""
    form, start, moves = subject.form, subject.start, subject.may_move(sign)
    met = [sign * LinearForm.of_constant(number, form.bits).number(signed) for number in subject.constants]
    limits = [number + margin for number in met for margin in _margins(subject, sign)]
    if not start.terms:
        first = sign * start.number(signed)
        limits = [limit for limit in limits if limit >= first and moves]
        if not moves or not subject.only_steps:
            limits.append(first)
    half = 1 << (form.bits - 1)
    least, greatest = (-half, half - 1) if signed else (0, 2 * half - 1)
    limits = [limit for limit in limits if limit < (greatest if sign > 0 else -least)]  # The rest go without saying.
    if limits:
        yield Claim(Kind.ORDER, ((sign, form),), signed, limits)
        if moves and start.terms and subject.only_steps:
            yield Claim(Kind.ORDER, ((sign, form),), signed, limits, unless=(form, start))


def _stays_within_bounds(subject: Subject, sign: int, signed: bool, survey: Survey) -> Iterator[Claim]:
    """`i <= n`, for each fixed value that it meets; and the same unless it started past `n`, and so never moved."""
    form, moves, margins = subject.form, subject.may_move(sign), _margins(subject, sign)
    for bound in subject.bounds:
        if bound != subject.start or (moves and subject.only_steps):
            parts = (sign, form), (-sign, bound)
            yield Claim(Kind.ORDER, parts, signed, margins)
            if moves and survey.are_compared(form, bound):
                yield Claim(Kind.ORDER, parts, signed, margins, unless=(form, subject.start))


def _margins(subject: Subject, sign: int) -> tuple[int, ...]:
    """How far past a bound a subject may end: short of it, on it, or one step beyond a test by `<` or by `<=`."""
    reach = subject.reach(sign)
    return -1, 0, reach - 1, reach


def _keeps_stride(subject: Subject, signed: bool) -> Iterator[Claim]:
    """`i - start(i)` is a multiple of 4."""
    stride = gcd(*subject.steps)
    if stride > 1 and subject.only_steps:
        claim = Claim(Kind.STRIDE, ((1, subject.form), (-1, subject.start)), signed, (stride,))
        claim.steps = min(subject.steps), max(subject.steps)
        yield claim


def _keep_order(low: Subject, high: Subject, signed: bool, are_compared: bool) -> Iterator[Claim]:
    """`low <= high`, give or take the gap that they start with or that one iteration can close."""
    parts = (1, low.form), (-1, high.form)
    closing = low.reach(1) + high.reach(-1)
    limits = [-1, 0, 1, closing - 1, closing] if are_compared else [0]
    first_gap = low.start.plus(high.start, -1) if low.form.bits == high.form.bits else None
    if first_gap is not None and not first_gap.terms:
        limits.append(first_gap.constant)
    elif low.stride * high.stride > 0:  # They go the same way, so one may always have gone further.
        yield Claim(Kind.ORDER, (*parts, (-1, low.start), (1, high.start)), signed)
    yield Claim(Kind.ORDER, parts, signed, limits)
    if are_compared and first_gap is not None and first_gap.terms and low.stride > 0 > high.stride:
        yield Claim(Kind.ORDER, parts, signed, limits, unless=(low.form.plus(high.form, -1), first_gap))


def _keep_total(first: Subject, second: Subject, signed: bool) -> Iterator[Claim]:
    """Of two that go opposite ways, `i + j` never rises, or never falls."""
    if first.stride * second.stride < 0:
        for sign in (1, -1):
            parts = (sign, first.form), (sign, second.form), (-sign, first.start), (-sign, second.start)
            yield Claim(Kind.ORDER, parts, signed)


def _likely_ratios(first: Subject, second: Subject) -> list[tuple[int, int]]:
    """The steps by which two subjects may move together, in lowest terms and with the first positive."""
    if first.form.bits != second.form.bits:
        return []
    ratios = [(first.stride, second.stride)]
    if not (first.only_steps and second.only_steps):
        ratios += [(1, 1), (1, -1)]
        if not first.start.terms and not second.start.terms:  # As far as each seems to go, as in a grid.
            ratios += product(_spans(first), _spans(second))
    reduced: dict[tuple[int, int], None] = {}
    for one, other in ratios:
        if one and other:
            common = gcd(one, other) if one > 0 else -gcd(one, other)
            reduced[one // common, other // common] = None
    return list(reduced)


def _spans(subject: Subject) -> list[int]:
    return [end - subject.start.constant for end in subject.constants][:2]


def _never_changes(form: LinearForm, iteration: Iteration, signed: bool, is_tested: bool) -> Iterator[Claim]:
    """A form stays as it started. The claim has the terms of one sign on each side, as in `j == 3 * i`."""
    change = form.plus(iteration.at_start(form), -1)
    if change.terms:
        sign = 1 if change.terms[0][1] > 0 else -1
        terms = tuple((atom, sign * factor) for atom, factor in change.terms if sign * factor > 0)
        lhs = LinearForm(terms, 0, change.bits)
        claim = Claim(Kind.EQUAL, ((1, lhs), (-1, lhs.plus(change, -sign))), signed)
        claim.is_tested = is_tested
        yield claim
