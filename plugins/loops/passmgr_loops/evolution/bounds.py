"""Ranges of forms, and comparisons between them, under the branches that lead to a block."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from passmgr.analyses import IntRange, LinearForm, Loop, known_bits, known_range
from passmgr.ir import IntType, Value
from passmgr.ir.folding import swap_predicate
from passmgr_loops.evolution.algebra import Algebra, Iteration, Operation, Product

_Terms = tuple[tuple[int, int], ...]
_DEEPEST = 6


class Relation(NamedTuple):
    """`icmp predicate lhs, rhs` is true of two forms."""

    predicate: str
    lhs: LinearForm
    rhs: LinearForm

    def swapped(self) -> Relation:
        """The same, from the other side."""
        return Relation(swap_predicate(self.predicate), self.rhs, self.lhs)


def limits(bits: int, signed: bool) -> tuple[int, int]:
    """The least and the greatest number of a width."""
    return (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) if signed else (0, (1 << bits) - 1)


class Bounds:
    """What is known of forms at one place. `most_iterations` gives a loop's greatest count of back edges."""

    def __init__(
        self, algebra: Algebra, most_iterations: Callable[[Loop], int | None], facts: Iterable[Relation] = ()
    ) -> None:
        self._algebra = algebra
        self._most_iterations = most_iterations
        self._facts: dict[_Terms, list[Relation]] = {}
        self._ranges: dict[_Terms, IntRange] = {}
        for fact in facts:
            for side in (fact, fact.swapped()):
                self._facts.setdefault(side.lhs.terms, []).append(side)

    def range(self, form: LinearForm, depth: int = _DEEPEST) -> IntRange:
        """The numbers that a form can be."""
        bits, terms = form.bits, form.terms
        if not terms:
            return IntRange.single(bits, form.number(signed=False))
        if terms not in self._ranges:
            if not depth:
                return IntRange.full(bits)
            found = IntRange.single(bits, 0)
            for atom, factor in terms:
                if len(terms) == 1 and abs(factor) == 1 and (factor == 1 or bits == 1):
                    found = self._range_of_atom(atom, bits, depth - 1)
                    break
                part = self.range(LinearForm.of_atom(atom, bits), depth)
                part = part if abs(factor) == 1 else part.binary("mul", IntRange.single(bits, abs(factor)))
                found = found.binary("add" if factor > 0 else "sub", part)
            self._ranges[terms] = found
            for predicate, lhs, rhs in self._facts.get(terms, ()):
                allowed = IntRange.allowed(predicate, self.range(rhs, depth - 1))
                narrower = found.intersect(allowed.shifted(-lhs.constant))
                found = self._ranges[terms] = found if narrower.is_empty else narrower
        return self._ranges[terms].shifted(form.constant)

    def span(self, form: LinearForm, signed: bool) -> tuple[int, int]:
        """The least and the greatest that a form can be."""
        numbers = self.range(form)
        return (numbers.smin, numbers.smax) if signed else (numbers.umin, numbers.umax)

    def proves(self, predicate: str, lhs: LinearForm, rhs: LinearForm) -> bool:
        """Whether `icmp predicate lhs, rhs` is sure to be true."""
        if predicate[1] == "g":
            predicate, lhs, rhs = swap_predicate(predicate), rhs, lhs
        if lhs.terms == rhs.terms and (lhs == rhs or predicate in ("eq", "ne")):
            return (lhs == rhs) == (predicate in ("eq", "ule", "sle"))
        if self.range(lhs).compare(predicate, self.range(rhs)):
            return True
        if predicate in ("eq", "ne"):
            return any(
                (fact.predicate == predicate or (predicate == "ne" and fact.predicate[2:] == "t"))
                and fact.lhs.plus(fact.rhs, -1) == lhs.plus(rhs, -1)
                for fact in self._facts.get(lhs.terms, ())
            )
        return self._is_ordered(lhs, rhs, predicate[0] == "s", predicate[2] == "t") or self._narrower(
            predicate, lhs, rhs
        )

    def low_zeros(self, form: LinearForm) -> int:
        """How many of a form's lowest bits are surely zero."""
        counts = [_trailing_zeros(form.constant, form.bits)]
        for atom, factor in form.terms:
            symbol, own = self._algebra.atoms[atom], 0
            if isinstance(symbol, Value) and type(symbol.type) is IntType:
                own = _trailing_zeros(~known_bits(symbol)[0], form.bits)
            elif isinstance(symbol, Operation) and symbol.opcode in ("zext", "sext", "trunc"):
                own = self.low_zeros(symbol.operands[0])
            counts.append(own + _trailing_zeros(factor, form.bits))
        return min(counts)

    def _is_ordered(self, lhs: LinearForm, rhs: LinearForm, signed: bool, strictly: bool) -> bool:
        """By a known `a <= b`, where the two sides are `a` and `b` plus numbers that do not make them wrap."""
        known = [Relation("eq", lhs, lhs)] if lhs.terms == rhs.terms else self._facts.get(lhs.terms, [])
        for predicate, low, high in known:
            if high.terms != rhs.terms or high.bits != rhs.bits or predicate == "ne" or predicate[1] == "g":
                continue
            is_other_sign = predicate != "eq" and (predicate[0] == "s") != signed
            if is_other_sign and self.range(high if signed else low).smin < 0:
                continue
            gap, (least, most) = int(predicate[2:] == "t"), limits(lhs.bits, signed)
            up, other_up = lhs.plus(low, -1).constant, rhs.plus(high, -1).constant
            (a, b), (c, d) = self.span(low, signed), self.span(high, signed)
            b, c = min(b, d - gap), max(c, a + gap)
            fits = least <= a + up and b + up <= most and least <= c + other_up and d + other_up <= most
            if fits and gap + other_up - up >= strictly:
                return True
        return False

    def _narrower(self, predicate: str, lhs: LinearForm, rhs: LinearForm) -> bool:
        """Widening a counter leaves its guard narrow, so try the two sides at the width that they came from."""
        for atom, _ in (*lhs.terms, *rhs.terms):
            symbol = self._algebra.atoms[atom]
            if isinstance(symbol, Operation) and symbol.opcode in ("zext", "sext"):
                bits, signed = symbol.operands[0].bits, symbol.opcode == "sext"
                least, most = limits(bits, signed)
                spans = [self.span(each, signed=True) for each in (lhs, rhs)]
                if (signed and predicate[0] == "u") or not all(least <= a and b <= most for a, b in spans):
                    return False
                narrow = [self._algebra.resize(each, bits) for each in (lhs, rhs)]
                return self.proves("us"[signed] + predicate[1:], *narrow)
        return False

    def _range_of_atom(self, atom: int, bits: int, depth: int) -> IntRange:
        symbol = self._algebra.atoms[atom]
        if isinstance(symbol, Iteration):
            most = self._most_iterations(symbol.loop)
            return IntRange.full(bits) if most is None or most >> bits else IntRange.between(bits, 0, most)
        if isinstance(symbol, Product):
            found = IntRange.single(bits, 1)
            for factor in symbol.factors:
                found = found.binary("mul", self.range(LinearForm.of_atom(factor, bits), depth))
            return found
        if isinstance(symbol, Operation):
            first, *rest = (self.range(each, depth) for each in symbol.operands)
            if symbol.opcode == "first":
                return IntRange.between(bits, 0, min(first.umax, rest[0].umax))
            found = first.binary(symbol.opcode, rest[0]) if rest else first.cast(symbol.opcode, bits)
        else:
            # A value's flags and `!range` hold only if it is not poison, which is all that a form speaks of.
            found = known_range(symbol) if type(symbol.type) is IntType else IntRange.full(bits)
        return IntRange.full(bits) if found.is_empty else found


def _trailing_zeros(number: int, bits: int) -> int:
    return min((number & -number).bit_length() - 1, bits) if number else bits
