"""An LLVM value is a tuple of lanes: one for a scalar, and one for each scalar in a vector or an aggregate."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple, TypeVar

from passmgr import ir
from passmgr_prove.logic import conditions, undef
from passmgr_prove.logic.terms import FALSE, Term, all_of, eq, ite, substitute

_MOST_LANES = 512
_Part = TypeVar("_Part", bound=Hashable)


class NotModelled(Exception):
    """The function uses something that the prover has no meaning for."""


class Lane(NamedTuple):
    """A scalar. A pointer's bits are its address, and its `tag` numbers the object that it is based on."""

    bits: Term
    poison: Term = FALSE
    tag: Term | None = None

    @property
    def undefs(self) -> frozenset[Term]:
        found = self.bits.undefs | self.poison.undefs
        return found if self.tag is None else found | self.tag.undefs

    @property
    def block(self) -> Term:
        """The tag of what must be a pointer."""
        assert self.tag is not None
        return self.tag

    def poisoned(self, when: Term) -> Lane:
        return Lane(self.bits, self.poison | when, self.tag)

    def replacing(self, new: dict[Term, Term]) -> Lane:
        return Lane(substitute(self.bits, new), substitute(self.poison, new), self.tag and substitute(self.tag, new))


Value = tuple[Lane, ...]


def lane_count(type: ir.Type) -> int:
    return len(scalars_of(type))


def scalars_of(type: ir.Type) -> list[ir.Type]:
    """The type of each lane."""
    found: list[ir.Type] = []
    work = [type]
    for _ in range(8 * _MOST_LANES):
        if not work:
            return found
        part = work.pop()
        if isinstance(part, ir.IntType | ir.FloatType | ir.PointerType):
            found.append(part)
        elif isinstance(part, ir.StructType) and not part.opaque:
            work += reversed(part.fields)
        elif isinstance(part, ir.ArrayType) or (isinstance(part, ir.VectorType) and not part.scalable):
            work += [part.element] * min(part.count, _MOST_LANES + 1)
        elif part is not ir.VOID:
            raise NotModelled(f"the type {part}")
        if len(found) > _MOST_LANES:
            break
    raise NotModelled(f"a value with more than {_MOST_LANES} elements")


def undefs_of(value: Value) -> frozenset[Term]:
    return value[0].undefs if len(value) == 1 else frozenset().union(*(lane.undefs for lane in value))


def used_together(values: Iterable[Value]) -> list[Value]:
    """The operands of one instruction, each with its own choice of undef."""
    taken: set[Term] = set()
    uses = []
    for value in values:
        undefs = undefs_of(value)
        renaming = undef.apart(undefs, taken) if undefs else None
        uses.append(tuple([lane.replacing(renaming) for lane in value]) if renaming else value)
    return uses


def chosen(test: Term, a: Lane, b: Lane) -> Lane:
    return Lane(ite(test, a.bits, b.bits), ite(test, a.poison, b.poison), a.tag and ite(test, a.tag, b.block))


class Junction:
    """Where paths meet, of which at most one is taken."""

    def __init__(self, guards: Sequence[Term]) -> None:
        self._guards = guards
        self.guard = reduce(conditions.either, guards)

    def merge(self, parts: Sequence[_Part], choose: Callable[[Term, _Part, _Part], _Part]) -> _Part:
        """The part that comes with whichever path is taken. It does not depend on the order of the paths."""
        if all(part is parts[0] for part in parts):
            return parts[0]
        cases: dict[_Part, Term] = {}
        for part, guard in zip(parts, self._guards, strict=True):
            cases[part] = conditions.either(cases[part], guard) if part in cases else guard
        (result, covered), *others = sorted(cases.items(), key=lambda case: case[1].serial)
        for part, guard in others:
            covered = conditions.either(covered, guard)
            test, is_opposite = conditions.select(guard, covered)
            result = choose(test, result, part) if is_opposite else choose(test, part, result)
        return result

    def value(self, values: Sequence[Value]) -> Value:
        if all(value is values[0] for value in values):
            return values[0]
        lanes = []
        for row in zip(*values, strict=True):
            bits, poison = self.merge([lane.bits for lane in row], ite), self.merge([lane.poison for lane in row], ite)
            lanes.append(Lane(bits, poison, row[0].tag and self.merge([lane.block for lane in row], ite)))
        return tuple(lanes)

    def flags(self, tables: Sequence[Mapping[int, Term]]) -> Mapping[int, Term]:
        if all(table is tables[0] for table in tables):
            return tables[0]
        keys = sorted({key for table in tables for key in table})
        return {key: self.merge([table.get(key, FALSE) for table in tables], ite) for key in keys}


def refines(source: Value, target: Value, untagged: Sequence[Term]) -> Term:
    """Whether `target` may stand for `source`. A pointer with one of the `untagged` tags may gain provenance."""
    are_independent = sum(len(lane.bits.undefs) for lane in source) == len(undefs_of(source)) or len(source) == 1
    tests = []
    for old, new in zip(source, target, strict=True):
        if old == new:
            continue
        same = eq(old.bits, new.bits)
        if are_independent and old.bits.undefs:
            same |= undef.is_anything(old.bits)
        if old.tag is not None and old.tag is not new.tag:
            same &= ~all_of(~eq(old.tag, other) for other in (new.block, *untagged))
        tests.append(old.poison | (same if old.poison is new.poison else same & ~new.poison))
    return all_of(tests)
