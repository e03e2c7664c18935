"""The contents of memory, as a history of writes. A read walks back through it and becomes a plain term.

Writes to other objects, or to other offsets from the same base, are passed over on the way. So a load that a pass
forwards is the very term that was stored, and the solver needs no theory of arrays.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from passmgr_prove.logic import terms, undef
from passmgr_prove.logic.solver import span
from passmgr_prove.logic.terms import FALSE, TRUE, Term, TooLarge, const, eq, extract, ite, ult
from passmgr_prove.model import blocks
from passmgr_prove.model.blocks import TAG_BITS, Blocks, tag_of
from passmgr_prove.model.values import Junction

_MOST_STEPS = 1_500_000


class Bytes(NamedTuple):
    """Bytes in the order of their addresses, the first in the lowest bits. Each has its own poison and tag."""

    bits: Term
    poison: tuple[Term, ...]
    tags: tuple[Term, ...]

    def cut(self, start: int, count: int) -> Bytes:
        end = start + count
        return Bytes(extract(self.bits, 8 * start, 8 * count), self.poison[start:end], self.tags[start:end])


def plain(bits: Term, poison: Term = FALSE, tag: int = blocks.INTEGER) -> Bytes:
    return Bytes(bits, (poison,) * (bits.width // 8), (tag_of(tag),) * (bits.width // 8))


def uninitialized(count: int) -> Bytes:
    return plain(undef.undef("undef", 8 * count), tag=blocks.NULL)


def join(parts: Sequence[Bytes], *, of_one_value: bool = False) -> Bytes:
    """Parts of different values each keep their own choice of undef."""
    taken: set[Term] = set()
    bits = [
        part.bits if of_one_value else terms.substitute(part.bits, undef.apart(part.bits.undefs, taken))
        for part in parts
    ]
    poison = tuple([each for part in parts for each in part.poison])
    return Bytes(terms.joined(bits), poison, tuple([each for part in parts for each in part.tags]))


def either(test: Term, a: Bytes, b: Bytes) -> Bytes:
    if test is TRUE or a == b:
        return a
    pairs = [*zip(a.poison, b.poison, strict=True)], [*zip(a.tags, b.tags, strict=True)]
    made = {pair: ite(test, *pair) for pair in dict.fromkeys(pairs[0] + pairs[1])}
    return Bytes(
        ite(test, a.bits, b.bits), tuple(map(made.__getitem__, pairs[0])), tuple(map(made.__getitem__, pairs[1]))
    )


def _merged(junction: Junction, found: list[Bytes]) -> Bytes:
    """Just as a phi of the same values would be."""
    if all(each == found[0] for each in found):
        return found[0]
    poison, tags = (
        list(zip(*(each.poison for each in found), strict=True)),
        list(zip(*(each.tags for each in found), strict=True)),
    )
    made = {row: junction.merge(row, ite) for row in dict.fromkeys(poison + tags)}
    bits = junction.merge([each.bits for each in found], ite)
    return Bytes(bits, tuple(map(made.__getitem__, poison)), tuple(map(made.__getitem__, tags)))


class Place(NamedTuple):
    """`count` bytes at an address that is known to be aligned."""

    tag: Term
    address: Term
    count: int  # type: ignore[assignment]
    align: int

    def part(self, start: int, count: int) -> Place:
        return Place(self.tag, self.address + start, count, math.gcd(self.align, start))


@dataclass(eq=False, slots=True)
class Write:
    """`length` bytes change, or with no length the whole object. They become `data`, or copies of its one byte, or what
    `source` holds at `origin`, or with none of these uninitialised."""

    previous: Memory
    tag: Term
    address: Term
    length: Term | None
    align: int = 1
    data: Bytes | None = None
    source: Memory | None = None
    origin: Place | None = None


@dataclass(eq=False, slots=True)
class Unknown:
    """Memory as the function finds it, or as a call leaves the objects that it `touches`."""

    previous: Memory | None
    time: Term
    touches: Callable[[Term], Term]
    escaped: Mapping[int, Term]


@dataclass(eq=False, slots=True)
class Merge:
    """Where two paths meet."""

    junction: Junction
    arrivals: Sequence[Memory]


Memory = Write | Unknown | Merge


def merge(junction: Junction, arrivals: Sequence[Memory]) -> Memory:
    return arrivals[0] if all(each is arrivals[0] for each in arrivals) else Merge(junction, arrivals)


_Reading = Generator[tuple[Memory, Place], Bytes, Bytes]


class Reader:
    """Reads memory, and remembers the answers."""

    def __init__(self, objects: Blocks, has_undef: bool, constant: Callable[[Place], list[tuple[Term, Bytes]]]) -> None:
        self._objects, self._has_undef, self._constant = objects, has_undef, constant
        self._answers: dict[tuple[Memory, Place], Bytes] = {}
        self._steps = 0

    def read(self, memory: Memory, place: Place) -> Bytes:
        """What the place holds, if it is in bounds."""
        stack = [((memory, place), self._with_constants(memory, place))]
        answer = None
        while True:
            question, reading = stack[-1]
            try:
                inner = next(reading) if answer is None else reading.send(answer)
            except StopIteration as finished:
                result: Bytes = finished.value
                stack.pop()
                if not stack:
                    return result
                answer = self._answers[question] = result
            else:
                answer = self._answers.get(inner)
                if answer is None:
                    stack.append((inner, self._read(*inner)))

    def unknown(self, time: Term, place: Place, escaped: Mapping[int, Term]) -> Bytes:
        """Bytes that others wrote. Pointers among them are aligned, so each word has one tag."""
        tag, address, count, align = place
        bits, word = span("byte", 8, count, time, tag, address), self._objects.address_bits // 8
        if self._has_undef:
            noise = undef.undef(("memory", terms.split_offset(address)[1]), bits.width)
            bits = undef.blurred(bits, span("undef bits", 8, count, time, tag, address), noise)
        poison, step = span("is poison", 1, count, time, tag, address), min(align, word)
        tags: list[Term] = []
        for start in range(0, count, step):
            raw = terms.apply("tag", TAG_BITS, time, tag, (address + start) & (-1 if step == word else -word))
            tags += [blocks.among(raw, escaped)] * step
        return Bytes(bits, tuple([extract(poison, index, 1) for index in range(count)]), tuple(tags[:count]))

    def _with_constants(self, memory: Memory, place: Place) -> _Reading:
        cases = self._constant(place)
        result = cases[0][1] if cases and cases[0][0] is TRUE else (yield memory, place)
        for test, data in cases:
            result = either(test, data, result)
        return result

    def _read(self, memory: Memory, place: Place) -> _Reading:
        start = memory
        while True:
            self._steps += 1
            if isinstance(memory, Merge):
                break
            hit = memory.touches(place.tag) if isinstance(memory, Unknown) else self._may_hit(memory, place)
            if hit is not FALSE or memory.previous is None:
                break
            memory = memory.previous
        if self._steps > _MOST_STEPS:
            raise TooLarge("the function makes too many accesses")
        if memory is not start:
            return (yield memory, place)
        if isinstance(memory, Merge):
            found = []
            for arrival in memory.arrivals:
                found.append((yield arrival, place))
            return _merged(memory.junction, found)
        if isinstance(memory, Write):
            return (yield from self._read_write(memory, place, hit))
        fresh = self.unknown(memory.time, place, memory.escaped)
        return fresh if hit is TRUE or memory.previous is None else either(hit, fresh, (yield memory.previous, place))

    def _may_hit(self, write: Write, place: Place) -> Term:
        same = self._objects.same(write.tag, place.tag)
        if same is not FALSE and (known := _known_overlap(write, place)) and known[1] >= known[2]:
            return FALSE
        return same

    def _read_write(self, write: Write, place: Place, same: Term) -> _Reading:
        count, earlier = place.count, write.previous
        if write.length is None:
            new = yield from self._written(write, place.address - write.address, place)
        elif known := _known_overlap(write, place):
            offset, start, end = known
            inside = place.part(start, end - start)
            parts = [(yield from self._written(write, const(place.address.width, offset + start), inside))]
            if start:
                parts.insert(0, (yield earlier, place.part(0, start)))
            if end < count:
                parts.append((yield earlier, place.part(end, count - end)))
            new = join(parts)
        else:
            return (yield from self._read_at_any_offset(write, write.length, place, same))
        return new if same is TRUE else either(same, new, (yield earlier, place))

    def _read_at_any_offset(self, write: Write, length: Term, place: Place, same: Term) -> _Reading:
        offset, count = place.address - write.address, place.count
        old = yield write.previous, place
        if (
            length.op == "const"
            and count & count - 1 == 0
            and math.gcd(write.align, place.align, length.detail) >= count
        ):
            hit = eq(place.address, write.address) if length.detail == count else ult(offset, length)
            new = yield from self._written(write, offset & (0 if length.detail == count else -1), place)
            return either(same & hit, new, old)
        parts = []
        for index in range(count):
            new = yield from self._written(write, offset + index, place.part(index, 1))
            parts.append(either(same & ult(offset + index, length), new, old.cut(index, 1)))
        return join(
            parts, of_one_value=not any(part.bits.undefs - old.bits.undefs for part in parts) or write.data is not None
        )

    def _written(self, write: Write, offset: Term, place: Place) -> _Reading:
        """The bytes of a write from `offset` on, which all lie within it."""
        if write.source is not None and write.origin is not None:
            origin = write.origin
            align = math.gcd(
                origin.align, offset.detail if offset.op == "const" else math.gcd(write.align, place.align)
            )
            return (
                yield from self._with_constants(
                    write.source, Place(origin.tag, origin.address + offset, place.count, align)
                )
            )
        if write.data is None:
            return uninitialized(place.count)
        if len(write.data.poison) == 1:
            return join([write.data] * place.count)
        return pick(write.data, offset, place.count, math.gcd(write.align, place.align, place.count))


def pick(data: Bytes, offset: Term, count: int, step: int) -> Bytes:
    """`count` bytes from an offset that is in bounds and a multiple of `step`."""
    if offset.op == "const":
        fits = offset.detail + count <= len(data.poison)
        return data.cut(offset.detail, count) if fits else plain(const(8 * count, 0))
    cases = [(start, data.cut(start, count)) for start in range(0, len(data.poison) - count + 1, step)]
    result = cases[-1][1] if cases else plain(const(8 * count, 0))
    for part, run in groupby(reversed(cases), key=lambda case: case[1]):
        result = either(ult(offset, next(run)[0] + 1), part, result)
    return result


def _known_overlap(write: Write, place: Place) -> tuple[int, int, int] | None:
    """How far the place is into the write, and the first and last of its bytes that the write covers, if constant."""
    (base, at), (other_base, written_at) = terms.split_offset(place.address), terms.split_offset(write.address)
    if write.length is None or write.length.op != "const" or base is not other_base:
        return None
    width = place.address.width
    offset = terms.signed((at - written_at) % (1 << width), width)
    return offset, max(0, -offset), min(place.count, write.length.detail - offset)
