"""The values that a block may use, with what must be known of each to use it safely."""

from __future__ import annotations

from dataclasses import dataclass, field
from random import Random
from typing import TypeVar

from campaign.functions.graph import Region

WIDTHS = (8, 8, 8, 16, 32, 32, 32, 32, 64, 3, 13)
_T = TypeVar("_T")


@dataclass(frozen=True)
class Integer:
    """Never poison or undef."""

    name: str
    bits: int

    def __str__(self) -> str:
        return f"i{self.bits} {self.name}"


@dataclass(frozen=True)
class Pointer:
    """It has `room` initialised bytes ahead of it, within `scope` or else until the function returns."""

    name: str
    room: int
    align: int
    scope: Region | None = None

    def __str__(self) -> str:
        return f"ptr {self.name}"


@dataclass(frozen=True)
class Typed:
    """A float or a vector. Never poison or undef."""

    name: str
    type: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


@dataclass
class Pool:
    integers: list[Integer] = field(default_factory=list)
    pointers: list[Pointer] = field(default_factory=list)
    cells: list[str] = field(default_factory=list)
    """Addresses of pointers. What a cell holds has no scope, 8 bytes of room and an alignment of 4."""
    typed: list[Typed] = field(default_factory=list)

    def inherited_by(self, block: int) -> Pool:
        alive = [pointer for pointer in self.pointers if pointer.scope is None or block in pointer.scope]
        return Pool(self.integers.copy(), alive, self.cells.copy(), self.typed.copy())

    def has(self, value: Integer) -> bool:
        return not value.name.startswith("%") or value in self.integers

    def variable(self, random: Random) -> Integer:
        return recent(random, [value for value in self.integers if value.bits > 1])

    def integer(self, random: Random, bits: int, constants: float = 0.3) -> Integer:
        found = [value for value in self.integers if value.bits == bits]
        return recent(random, found) if found and random.random() >= constants else constant(random, bits)

    def like(self, random: Random, constant: Typed, constants: float) -> Typed:
        """A value of the type of `constant`, or else that constant."""
        found = [value for value in self.typed if value.type == constant.type]
        return recent(random, found) if found and random.random() >= constants else constant

    def pointer(self, random: Random, room: int = 1, align: int = 1) -> Pointer:
        return recent(random, [each for each in self.pointers if each.room >= room and each.align >= align])

    def standing_for(self, random: Random, wanted: Pointer) -> Pointer:
        """A pointer that keeps every promise of `wanted`."""
        fitting = [each for each in self.pointers if each.room >= wanted.room and each.align >= wanted.align]
        return recent(random, [each for each in fitting if each.scope in (None, wanted.scope)])


def constant(random: Random, bits: int) -> Integer:
    half = 1 << (bits - 1)
    edges = (half, half - 1, half + 1, -1, -2, random.getrandbits(bits))
    return literal(random.choice((0, 0, 1, 1, 2, 3, 4, 5, 7, 8) if random.random() < 0.7 else edges), bits)


def literal(number: int, bits: int) -> Integer:
    half = 1 << (bits - 1)
    return Integer(("false", "true")[number & 1] if bits == 1 else str((number + half) % (2 * half) - half), bits)


def recent(random: Random, values: list[_T]) -> _T:
    """Favour the newest, so that values build on one another."""
    return random.choice(values[-random.choice((2, 4, 8, len(values))) :])
