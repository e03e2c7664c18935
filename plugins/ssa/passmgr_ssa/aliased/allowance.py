"""Bounds the searches along versions, one by one and all together.

Most searches end in a step or two. But in a block of ten thousand stores that never overlap, each would go to its
limit and find nothing. So searches draw on one account, and when that is spent, each gets only a few steps.
"""

from __future__ import annotations

_OPENING_BALANCE = 20_000
_INCOME = 4  # For each search.


class Allowance:
    """`steps` is what is left for the search in hand, which counts it down."""

    __slots__ = ("_balance", "_most", "steps")

    def __init__(self, most: int) -> None:
        """No search gets more than `most` steps."""
        self.steps = 0
        self._most = most
        self._balance = _OPENING_BALANCE

    def start(self) -> None:
        """Take back what the last search left, and grant the next its steps."""
        balance = self._balance + max(self.steps, 0) + _INCOME
        self.steps = min(balance, self._most)
        self._balance = balance - self.steps
