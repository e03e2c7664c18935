"""Sums of products, modulo a power of two: the normal form that makes reassociation and distribution free.

A polynomial is a `LinearForm` whose atoms are *monomials*: value numbers, and products of them.
"""

from __future__ import annotations

from passmgr.analyses import LinearForm
from passmgr.ir import Value

MOST_TERMS = 8
_HIGHEST_DEGREE = 4


class Monomials:
    """The atoms of one function's polynomials."""

    def __init__(self) -> None:
        self._variables: dict[Value, LinearForm] = {}
        self._values: dict[int, Value] = {}
        self._products: dict[tuple[int, ...], int] = {}
        self._factors: list[tuple[int, ...]] = []  # Of each atom, in order. A variable is its own one factor.

    def variable(self, number: Value, bits: int) -> LinearForm:
        """The polynomial that is just one value number."""
        form = self._variables.get(number)
        if form is None:
            atom = len(self._factors)
            self._factors.append((atom,))
            self._values[atom] = number
            form = self._variables[number] = LinearForm.of_atom(atom, bits)
        return form

    def as_variable(self, polynomial: LinearForm) -> Value | None:
        """The value number that a polynomial is, if it is no more than that."""
        atom = polynomial.atom
        return None if atom is None else self._values.get(atom)

    def multiply(self, first: LinearForm, second: LinearForm) -> LinearForm | None:
        """The product, unless it is too large to be worth keeping."""
        if not second.terms:
            return first.times(second.constant)
        if size(first) * size(second) > MOST_TERMS:
            return None
        parts = [(first.constant, second), (second.constant, first._replace(constant=0))]
        for left, left_factor in first.terms:
            for right, right_factor in second.terms:
                factors = tuple(sorted(self._factors[left] + self._factors[right]))
                if len(factors) > _HIGHEST_DEGREE:
                    return None
                if factors not in self._products:
                    self._products[factors] = len(self._factors)
                    self._factors.append(factors)
                parts.append((left_factor * right_factor, LinearForm.of_atom(self._products[factors], first.bits)))
        return LinearForm.sum(first.bits, *parts)

    def keeps_each_once(self, result: LinearForm, first: LinearForm, second: LinearForm) -> bool:
        """Whether the two operands share no variable, and the result has lost none.

        Otherwise the result can be better defined than the operation: `x - x` is poison if `x` is, and `x + x` can be
        odd if `x` is undef.
        """
        if result.terms is first.terms and not second.terms:
            return True
        return self._count_variables(result) == self._count_variables(first) + self._count_variables(second)

    def _count_variables(self, polynomial: LinearForm) -> int:
        return len({factor for atom, _ in polynomial.terms for factor in self._factors[atom]})


def size(polynomial: LinearForm) -> int:
    """How many terms it has, the constant included."""
    return len(polynomial.terms) + bool(polynomial.constant)
