"""The relations that are proposed as invariants of a loop."""

from __future__ import annotations

import enum
from collections.abc import Iterable

from passmgr.analyses import LinearForm
from passmgr.ir import Block


class Kind(enum.Enum):
    """What a claim says of its sum."""

    ORDER = enum.auto()  # The sum is at most the limit.
    EQUAL = enum.auto()  # The sum, one form less another, is zero.
    STRIDE = enum.auto()  # The sum, a counter less its start, is a multiple of the limit.


class Claim:
    """A statement about a sum of whole numbers, each the signed or the unsigned reading of a form.

    `limits` lists the limit now claimed and then the weaker ones to fall back on; a refuted claim has none left.
    A claim with `unless` says nothing while those forms are equal: a counter that starts past its bound never moves.
    """

    __slots__ = ("is_tested", "kind", "limits", "parts", "signed", "steps", "supports", "unless")

    def __init__(
        self,
        kind: Kind,
        parts: tuple[tuple[int, LinearForm], ...],
        signed: bool,
        limits: Iterable[int] = (0,),
        unless: tuple[LinearForm, LinearForm] | None = None,
    ) -> None:
        self.kind = kind
        self.parts = parts
        self.signed = signed
        self.limits = sorted(set(limits))
        self.unless = unless
        self.steps = (0, 0)  # Of a stride: the least and the greatest that one iteration adds.
        self.is_tested = False  # Whether the program compares just this, which makes it worth more effort.
        self.supports: list[tuple[Block, Block, Claim]] = []  # The proofs that took it for granted, by edge.

    @property
    def difference(self) -> LinearForm:
        """Of an equality, the form that is zero."""
        return self.parts[0][1].plus(self.parts[1][1], -1)
