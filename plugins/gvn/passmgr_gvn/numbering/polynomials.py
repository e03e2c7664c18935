"""Sums of products, modulo a power of two: the normal form that makes reassociation and distribution free.

A polynomial maps each monomial, a tuple of value numbers in the order of their ranks, to its coefficient. The empty
monomial holds the constant. No coefficient is zero.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from passmgr.ir import Value

Polynomial: TypeAlias = dict[tuple[Value, ...], int]

MOST_TERMS = 8
_HIGHEST_DEGREE = 4


def add(first: Polynomial, second: Polynomial, factor: int, mask: int) -> Polynomial:
    """`first + factor * second`."""
    total = first.copy()
    for monomial, coefficient in second.items():
        coefficient = (total.get(monomial, 0) + factor * coefficient) & mask
        if coefficient:
            total[monomial] = coefficient
        else:
            total.pop(monomial, None)
    return total


def multiply(first: Polynomial, second: Polynomial, mask: int, rank: Callable[[Value], int]) -> Polynomial | None:
    """The product, unless it is too large to be worth keeping."""
    if len(second) == 1 and () in second:
        return add({}, first, second[()], mask)
    if len(first) * len(second) > MOST_TERMS:
        return None
    product: Polynomial = {}
    for left, factor in first.items():
        if any(len(left) + len(right) > _HIGHEST_DEGREE for right in second):
            return None
        product = add(product, {tuple(sorted(left + right, key=rank)): c for right, c in second.items()}, factor, mask)
    return product


def variables(polynomial: Polynomial) -> set[Value]:
    return set().union(*polynomial)


def keeps_each_once(result: Polynomial, first: Polynomial, second: Polynomial) -> bool:
    """Whether the two operands share no variable, and the result has lost none.

    Otherwise the result can be better defined than the operation: `x - x` is poison if `x` is, and `x + x` can be odd
    if `x` is undef.
    """
    left, right = variables(first), variables(second)
    return len(variables(result)) == len(left) + len(right)
