"""Integer values as sums of multiples of other values, modulo their width.

`(x + y) - y` and `x` have one form, whether or not anything wraps. What is not a sum is an *atom*. Atoms are numbered
as they are met. Only reachable code is ever asked about, so following operands ends at phis at the latest.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from passmgr.ir import Add, Call, ConstantInt, IntType, Mul, Phi, Shl, Sub, Value, Xor
from passmgr.ir.semantics import custom_intrinsic

_MAX_TERMS = 6
_MAX_XOR_STEPS = 8


class Start(NamedTuple):
    """The value that a phi had when its loop was last entered, if there are several ways in."""

    phi: Phi


class Form(NamedTuple):
    """`constant` plus each atom times its coefficient. All numbers are reduced to the signed range of `bits`."""

    terms: tuple[tuple[int, int], ...]
    constant: int
    bits: int

    @property
    def atom(self) -> int | None:
        """The atom that it is, if it is no more than that."""
        terms = self.terms
        return terms[0][0] if len(terms) == 1 and terms[0][1] == 1 and not self.constant else None

    @property
    def is_zero(self) -> bool:
        return not self.terms and not self.constant

    def number(self, signed: bool) -> int:
        return self.constant if signed else self.constant % (1 << self.bits)

    def plus(self, other: Form, factor: int = 1) -> Form:
        return sum_of(self.bits, (1, self), (factor, other))

    def substitute(self, forms: Mapping[int, Form]) -> Form:
        if not any(atom in forms for atom, _ in self.terms):
            return self
        if (atom := self.atom) is not None:
            return forms[atom]
        kept = Form(tuple([term for term in self.terms if term[0] not in forms]), self.constant, self.bits)
        return sum_of(self.bits, (1, kept), *[(factor, forms[atom]) for atom, factor in self.terms if atom in forms])


def sum_of(bits: int, *parts: tuple[int, Form]) -> Form:
    half, mask = 1 << (bits - 1), (1 << bits) - 1
    constant = 0
    total: dict[int, int] = {}
    for factor, form in parts:
        constant += factor * form.constant
        for atom, coefficient in form.terms:
            total[atom] = total.get(atom, 0) + factor * coefficient
    terms = [(atom, ((factor + half) & mask) - half) for atom, factor in sorted(total.items()) if factor & mask]
    return Form(tuple(terms), ((constant + half) & mask) - half, bits)


def width_of(value: Value | Start) -> int:
    """The bits of an integer; 0 for any other type."""
    shape = value.phi.type if type(value) is Start else value.type  # type: ignore[union-attr]
    return shape.bits if type(shape) is IntType else 0


class Forms:
    """The forms of one function's values, found on demand."""

    def __init__(self) -> None:
        self.atoms: list[Value | Start] = []
        self._forms: dict[Value | Start, Form] = {}

    def start(self, phi: Phi) -> Form:
        key = Start(phi)
        if key not in self._forms:
            self._forms[key] = self._new_atom(key)
        return self._forms[key]

    def of(self, value: Value) -> Form:
        forms = self._forms
        if value in forms:
            return forms[value]
        pending = [value]
        while pending:
            top = pending[-1]
            sources = _sources(top)
            missing = [source for source in sources if source not in forms]
            if missing:
                pending += missing
            elif pending.pop() not in forms:
                if type(top) is ConstantInt:
                    forms[top] = Form((), top.signed, top.type.bits)
                else:
                    form = _combine(top, [forms[source] for source in sources]) if sources else None
                    forms[top] = form if form and len(form.terms) <= _MAX_TERMS else self._new_atom(top)
        return forms[value]

    def _new_atom(self, value: Value | Start) -> Form:
        self.atoms.append(value)
        return Form(((len(self.atoms) - 1, 1),), 0, width_of(value))


def _sources(value: Value) -> tuple[Value, ...]:
    """The values whose forms this one's is made of. A single source is one that it simply equals."""
    if type(value) is Phi:
        others = {operand: None for operand in value.operands if operand is not value}
        return tuple(others) if len(others) == 1 else ()
    if type(value) is Add or type(value) is Sub or type(value) is Mul or type(value) is Shl:
        return tuple(value.operands)
    if type(value) is Xor and width_of(value) > 1:
        return _uncancelled(value) or tuple(value.operands)
    if type(value) is Call and (custom := custom_intrinsic(value)) and custom.operation == "shl":
        return tuple(value.arguments)
    return ()


def _uncancelled(xor: Xor) -> tuple[Value, ...]:
    """The one value that is left of a tree of `xor`, as in a swap without a temporary."""
    odd: dict[Value, None] = {xor: None}
    for _ in range(_MAX_XOR_STEPS):
        # The latest goes first, so that an earlier one gets the chance to cancel whole.
        inner = [value for value in odd if type(value) is Xor]
        top = next((each for each in inner if not any(each in other.operands for other in inner)), None)
        if top is None:
            break
        del odd[top]
        for operand in top.operands:
            if odd.pop(operand, True):
                odd[operand] = None
        if len(odd) == 1:
            return tuple(odd)
    return ()


def _combine(value: Value, sources: list[Form]) -> Form | None:
    if len(sources) == 1:
        return sources[0]
    lhs, rhs = sources
    bits = lhs.bits
    if type(value) is Add or type(value) is Sub:
        return lhs.plus(rhs, 1 if type(value) is Add else -1)
    if not lhs.terms and type(value) in (Mul, Xor):
        lhs, rhs = rhs, lhs
    if rhs.terms:
        return None
    if type(value) is Xor:
        return rhs.plus(lhs, -1) if rhs.constant == -1 else None
    if type(value) is Mul:
        return sum_of(bits, (rhs.constant, lhs))
    return sum_of(bits, (1 << rhs.constant, lhs)) if 0 <= rhs.constant < bits else None
