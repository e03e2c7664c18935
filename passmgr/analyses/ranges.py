"""Sets of integers that run from one number to another, perhaps wrapping past the largest.

An operation gives a range that holds every result which is not poison. Where no range fits the set exactly, as for
most unions, the result is a larger one. The empty range stands for a value that is never anything but poison.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cache


class IntRange:
    """`size` consecutive bit patterns of a `bits`-wide integer, starting at `first`. Treat it as immutable."""

    __slots__ = ("bits", "first", "size")

    def __init__(self, bits: int, first: int, size: int) -> None:
        modulus = 1 << bits
        self.bits = bits
        if 0 < size < modulus:
            self.first, self.size = first % modulus, size
        else:
            self.first, self.size = 0, modulus if size > 0 else 0

    @staticmethod
    @cache
    def full(bits: int) -> IntRange:
        """Every number of a width."""
        return IntRange(bits, 0, 1 << bits)

    @staticmethod
    @cache
    def empty(bits: int) -> IntRange:
        """No number."""
        return IntRange(bits, 0, 0)

    @staticmethod
    def single(bits: int, value: int) -> IntRange:
        """Just one number."""
        return IntRange(bits, value, 1)

    @staticmethod
    def between(bits: int, first: int, last: int) -> IntRange:
        """From `first` up to and including `last`, wrapping if need be. It is never empty."""
        return IntRange(bits, first, (last - first) % (1 << bits) + 1)

    @staticmethod
    def satisfying(predicate: str, bits: int, constant: int) -> IntRange:
        """Just those `x` for which `icmp predicate x, constant` is true."""
        if predicate == "ne":
            return IntRange(bits, constant + 1, (1 << bits) - 1)
        return IntRange.allowed(predicate, IntRange(bits, constant, 1))

    @staticmethod
    def allowed(predicate: str, other: IntRange) -> IntRange:
        """Those `x` for which `icmp predicate x, y` is true of some `y` in `other`."""
        bits = other.bits
        if predicate == "eq" or not other.size:
            return other
        if predicate == "ne":
            return other.inverse() if other.size == 1 else IntRange.full(bits)
        signed, strict = predicate[0] == "s", predicate[2] == "t"
        least, most = _limits(bits, signed)
        low, high = other._bounds(signed)
        return _span(bits, least, high - strict) if predicate[1] == "l" else _span(bits, low + strict, most)

    @property
    def is_full(self) -> bool:
        """Whether it holds every number, and so says nothing."""
        return self.size >> self.bits == 1

    @property
    def is_empty(self) -> bool:
        """Whether it holds no number."""
        return not self.size

    @property
    def constant(self) -> int | None:
        """The one member, read as unsigned, if there is just one."""
        return self.first if self.size == 1 else None

    @property
    def umin(self) -> int:
        """The least member, read as unsigned."""
        return self._bounds(False)[0]

    @property
    def umax(self) -> int:
        """The greatest member, read as unsigned."""
        return self._bounds(False)[1]

    @property
    def smin(self) -> int:
        """The least member, read as signed."""
        return self._bounds(True)[0]

    @property
    def smax(self) -> int:
        """The greatest member, read as signed."""
        return self._bounds(True)[1]

    def __contains__(self, value: int) -> bool:
        return (value - self.first) % (1 << self.bits) < self.size

    def covers(self, other: IntRange) -> bool:
        """Whether it holds every member of another range."""
        if not other.size or self.size >> self.bits:
            return True
        return (other.first - self.first) % (1 << self.bits) + other.size <= self.size

    def inverse(self) -> IntRange:
        """All the other numbers."""
        return IntRange(self.bits, self.first + self.size, (1 << self.bits) - self.size)

    def shifted(self, offset: int) -> IntRange:
        """Each member plus `offset`, wrapped."""
        return IntRange(self.bits, self.first + offset, self.size)

    def union(self, other: IntRange) -> IntRange:
        """The smallest range that holds both."""
        if self.covers(other):
            return self
        return other if other.covers(self) else _hull(self.bits, self._pieces() + other._pieces())

    def intersect(self, other: IntRange) -> IntRange:
        """The smallest range that holds what both do."""
        if self.covers(other):
            return other
        if other.covers(self):
            return self
        modulus = 1 << self.bits
        if other.size == modulus - 1:  # All but one number, which shortens this range only from an end.
            hole = (other.first - 1 - self.first) % modulus
            return IntRange(self.bits, self.first + (hole == 0), self.size - (hole in (0, self.size - 1)))
        common = [(max(a, c), min(b, d)) for a, b in self._pieces() for c, d in other._pieces() if a <= d and c <= b]
        return _hull(self.bits, common)

    def compare(self, predicate: str, other: IntRange) -> bool | None:
        """The answer of `icmp predicate x, y`, if it is the same for every `x` here and `y` in `other`."""
        if not self.size or not other.size:
            return None
        if predicate in ("eq", "ne"):
            distance = (other.first - self.first) % (1 << self.bits)
            if self.size <= distance <= (1 << self.bits) - other.size:
                return predicate == "ne"
            return predicate == "eq" if self.size == other.size == 1 else None
        signed, strict = predicate[0] == "s", predicate[2] == "t"
        ours, theirs = self._bounds(signed), other._bounds(signed)
        (a, b), (c, d) = (ours, theirs) if predicate[1] == "l" else (theirs, ours)
        return True if b + strict <= c else False if a + strict > d else None

    def cast(self, opcode: str, bits: int) -> IntRange:
        """The results of `trunc`, `zext` or `sext` to `bits`."""
        if opcode == "trunc" or not self.size:
            return IntRange(bits, self.first, self.size)
        return _span(bits, *self._bounds(opcode == "sext"))

    def binary(self, opcode: str, other: IntRange, flags: Collection[str] = ()) -> IntRange:
        """The results of an integer binary operation, or of `smin`, `smax`, `umin` or `umax`."""
        bits = self.bits
        if not self.size or not other.size:
            return IntRange.empty(bits)
        if opcode in ("add", "sub", "mul"):
            return self._arithmetic(opcode, other, flags)
        if opcode in ("and", "or", "xor"):
            return self._logic(opcode, other)
        signed = opcode == "ashr" or (opcode[0] == "s" and opcode != "shl")
        (a, b), (c, d) = self._bounds(signed), other._bounds(signed and opcode != "ashr")
        if opcode in ("shl", "lshr", "ashr"):
            d = min(d, bits - 1)
            if c > d:
                return IntRange.empty(bits)
            if opcode == "shl":
                return _span(bits, a << c, min(b << d, (1 << bits) - 1) if "nuw" in flags else b << d)
            return _around(bits, (a >> c, a >> d, b >> c, b >> d))
        if opcode[1:] in ("min", "max"):
            pick = min if opcode[1:] == "min" else max
            return _span(bits, pick(a, c), pick(b, d))
        if opcode[1:] == "rem":
            largest = max(abs(c), abs(d)) - 1
            return self if a >= 0 and b < c else _span(bits, max(min(a, 0), -largest), min(max(b, 0), largest))
        if opcode[1:] == "div" and c >= 0:
            divisors = (max(c, 1), max(d, 1))
            return _around(bits, [x // y if x >= 0 else -(-x // y) for x in (a, b) for y in divisors])
        return IntRange.full(bits)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, IntRange):
            return NotImplemented
        return self.first == other.first and self.size == other.size and self.bits == other.bits

    def __hash__(self) -> int:
        return hash((self.bits, self.first, self.size))

    def __str__(self) -> str:
        if self.is_full or self.is_empty:
            return "full" if self.size else "empty"
        low, high = self._bounds(self.bits > 1)
        if high - low + 1 != self.size:
            low, high = self.first, (self.first + self.size - 1) % (1 << self.bits)
        return f"[{low}, {high}]"

    def __repr__(self) -> str:
        return f"<i{self.bits} {self}>"

    def _bounds(self, signed: bool) -> tuple[int, int]:
        """The least and the greatest member."""
        modulus = 1 << self.bits
        end = modulus >> signed
        low = self.first if self.first < end else self.first - modulus
        return (low, low + self.size - 1) if low + self.size <= end else (end - modulus, end - 1)

    def _pieces(self) -> list[tuple[int, int]]:
        last, most = self.first + self.size - 1, (1 << self.bits) - 1
        return [(self.first, last)] if last <= most else [(0, last & most), (self.first, most)]

    def _arithmetic(self, opcode: str, other: IntRange, flags: Collection[str]) -> IntRange:
        bits = self.bits
        if opcode == "mul":
            result = IntRange.full(bits)
        else:
            first = other.first if opcode == "add" else 1 - other.first - other.size
            result = IntRange(bits, self.first + first, self.size + other.size - 1)
        for signed, flag in ((False, "nuw"), (True, "nsw")):
            if opcode != "mul" and flag not in flags:
                continue
            (a, b), (c, d) = self._bounds(signed), other._bounds(signed)
            if opcode == "mul":
                ends = a * c, a * d, b * c, b * d
                low, high = min(ends), max(ends)
            else:
                low, high = (a + c, b + d) if opcode == "add" else (a - d, b - c)
            if flag in flags:
                least, most = _limits(bits, signed)
                low, high = max(low, least), min(high, most)
            result = result.intersect(_span(bits, low, high))
        return result

    def _logic(self, opcode: str, other: IntRange) -> IntRange:
        bits = self.bits
        if self.size == other.size == 1:
            x, y = self.first, other.first
            return IntRange(bits, x & y if opcode == "and" else x | y if opcode == "or" else x ^ y, 1)
        (a, b), (c, d) = self._bounds(False), other._bounds(False)
        if opcode == "and":
            return _span(bits, 0, min(b, d))
        if opcode == "xor" and c == (1 << bits) - 1:
            return IntRange(bits, -self.first - self.size, self.size)
        return _span(bits, max(a, c) if opcode == "or" else 0, (1 << max(b, d).bit_length()) - 1)


@cache
def _limits(bits: int, signed: bool) -> tuple[int, int]:
    return (-1 << (bits - 1), (1 << (bits - 1)) - 1) if signed else (0, (1 << bits) - 1)


def _span(bits: int, low: int, high: int) -> IntRange:
    """The whole numbers from `low` to `high`, wrapped; empty if `high` is the smaller."""
    return IntRange(bits, low, high - low + 1)


def _around(bits: int, numbers: Collection[int]) -> IntRange:
    return _span(bits, min(numbers), max(numbers))


def _hull(bits: int, pieces: Iterable[tuple[int, int]]) -> IntRange:
    """Everything but the widest gap between some intervals."""
    ordered = sorted(pieces)
    if not ordered:
        return IntRange.empty(bits)
    reached = max(high for _, high in ordered) - (1 << bits)
    widest, start = 0, 0
    for low, high in ordered:
        if low - reached - 1 > widest:
            widest, start = low - reached - 1, low
        reached = max(reached, high)
    return IntRange(bits, start, (1 << bits) - widest)
