"""Integers as sums of multiples of other values, modulo their width.

    %s = add i32 %x, %y
    %d = shl i32 %s, 1
    %r = sub i32 %d, %y         ; 2 * %x + %y

`(x + y) - y` and `x` have one form, whether or not anything wraps, so no flag is relied on. A form says nothing of
poison: `x - x` is zero. What is not a sum is an *atom*, and a form names it by a number. `LinearForms` gives those
numbers to the values of one function, and to any symbol that its user adds, such as the count of a loop's iterations.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

from passmgr.errors import IRError
from passmgr.ir import I1, Add, Call, ConstantInt, IntType, Mul, Phi, Shl, Sub, Value, Xor
from passmgr.ir.semantics import custom_intrinsic

_MAX_TERMS = 6
_MAX_XOR_STEPS = 8

_Symbol = TypeVar("_Symbol", bound=Hashable)


class LinearForm(NamedTuple):
    """`constant` plus each atom times its coefficient, modulo `2 ** bits`.

    Equal sums are equal forms: `terms` is in the order of the atoms, no coefficient is zero, and all numbers are in the
    signed range of `bits`. The methods keep to that.
    """

    terms: tuple[tuple[int, int], ...]
    constant: int
    bits: int

    @staticmethod
    def of_constant(number: int, bits: int) -> LinearForm:
        """The form of a number, which is wrapped to the width."""
        half = 1 << (bits - 1)
        return LinearForm((), (number + half) % (2 * half) - half, bits)

    @staticmethod
    def of_atom(atom: int, bits: int) -> LinearForm:
        """The form that is just one atom."""
        return LinearForm(((atom, 1 if bits > 1 else -1),), 0, bits)

    @staticmethod
    def sum(bits: int, *parts: tuple[int, LinearForm]) -> LinearForm:
        """The sum of each factor times its form."""
        half, mask = 1 << (bits - 1), (1 << bits) - 1
        constant = 0
        total: dict[int, int] = {}
        for factor, form in parts:
            constant += factor * form.constant
            for atom, coefficient in form.terms:
                total[atom] = total.get(atom, 0) + factor * coefficient
        terms = [(atom, ((factor + half) & mask) - half) for atom, factor in sorted(total.items()) if factor & mask]
        return LinearForm(tuple(terms), ((constant + half) & mask) - half, bits)

    @property
    def atom(self) -> int | None:
        """The atom that it is, if it is no more than that."""
        terms = self.terms
        return terms[0][0] if len(terms) == 1 and not self.constant and (terms[0][1] == 1 or self.bits == 1) else None

    @property
    def is_zero(self) -> bool:
        """Whether it is zero whatever the atoms are."""
        return not self.terms and not self.constant

    def number(self, signed: bool) -> int:
        """The constant, read as signed or as unsigned."""
        return self.constant if signed else self.constant % (1 << self.bits)

    def plus(self, other: LinearForm, factor: int = 1) -> LinearForm:
        """This form plus `factor` times another of its width."""
        if not other.terms:
            return self.shifted(factor * other.constant)
        if factor == 1 and not self.terms and other.bits == self.bits:
            return other.shifted(self.constant)
        return LinearForm.sum(self.bits, (1, self), (factor, other))

    def shifted(self, amount: int) -> LinearForm:
        """This form plus a number."""
        half = 1 << (self.bits - 1)
        return LinearForm(self.terms, (self.constant + amount + half) % (2 * half) - half, self.bits)

    def times(self, factor: int) -> LinearForm:
        """This form times a number."""
        return LinearForm.sum(self.bits, (factor, self))

    def substitute(self, forms: Mapping[int, LinearForm]) -> LinearForm:
        """This form with some atoms replaced, all at once, by other forms."""
        replaced = [(factor, forms[atom]) for atom, factor in self.terms if atom in forms]
        if not replaced:
            return self
        if self.atom is not None:
            return replaced[0][1]
        kept = LinearForm(tuple([term for term in self.terms if term[0] not in forms]), self.constant, self.bits)
        return LinearForm.sum(self.bits, (1, kept), *replaced)


class LinearForms(Generic[_Symbol]):
    """The forms of one function's integers, found on demand. `atoms[n]` is the value or symbol of atom `n`.

    A sum of more than six atoms is an atom itself.
    """

    def __init__(self) -> None:
        self.atoms: list[Value | _Symbol] = []
        self._forms: dict[Value | _Symbol, LinearForm] = {}

    def symbol(self, symbol: _Symbol, bits: int) -> LinearForm:
        """The form of something that is no value of the function. Equal symbols are one atom."""
        if symbol not in self._forms:
            self._forms[symbol] = self._new_atom(symbol, bits)
        return self._forms[symbol]

    def of(self, value: Value) -> LinearForm:
        """The form of a scalar integer."""
        forms = self._forms
        if value in forms:
            return forms[value]
        if type(value.type) is not IntType:
            raise IRError(f"expected an integer, not a value of type {value.type}")
        bits, pending = value.type.bits, [value]
        opened: set[Value] = set()
        while pending:
            top = pending[-1]
            sources = _sources(top)
            missing = [source for source in sources if source not in forms]
            if missing and top not in opened:  # Only in unreachable code is a value met on the way to its own form.
                opened.add(top)
                pending += missing
            elif pending.pop() not in forms:
                if type(top) is ConstantInt:
                    forms[top] = LinearForm((), top.signed, bits)
                else:
                    form = _combine(top, [forms[source] for source in sources]) if sources and not missing else None
                    forms[top] = form if form and len(form.terms) <= _MAX_TERMS else self._new_atom(top, bits)
        return forms[value]

    def _new_atom(self, meaning: Value | _Symbol, bits: int) -> LinearForm:
        self.atoms.append(meaning)
        return LinearForm.of_atom(len(self.atoms) - 1, bits)


def _sources(value: Value) -> tuple[Value, ...]:
    """The values whose forms this one's is made of. A single source is one that it simply equals."""
    if type(value) is Phi:
        others = {operand: None for operand in value.operands if operand is not value}
        return tuple(others) if len(others) == 1 else ()
    if type(value) is Add or type(value) is Sub or type(value) is Mul or type(value) is Shl:
        return tuple(value.operands)
    if type(value) is Xor and value.type is not I1:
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


def _combine(value: Value, sources: list[LinearForm]) -> LinearForm | None:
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
        return lhs.times(rhs.constant)
    return lhs.times(1 << rhs.constant) if 0 <= rhs.constant < bits else None
