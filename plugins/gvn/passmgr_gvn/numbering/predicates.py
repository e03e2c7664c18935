"""What the branches above a place say about value numbers there: Gargi's value and predicate inference.

Facts have a *scope*: a block that only one reachable edge enters, or a call of `llvm.assume`. They are indexed by the
numbers that they mention, so a question costs nothing for the many values that no branch has tested.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

from passmgr.analyses import Fact, IntRange
from passmgr.ir import (
    DOUBLE,
    FLOAT,
    PTR,
    TRUE,
    Add,
    Block,
    Constant,
    ConstantFloat,
    ConstantInt,
    DominatorTree,
    FCmp,
    Function,
    Instruction,
    IntType,
    Null,
    SExt,
    Sub,
    Trunc,
    Type,
    Value,
    ZExt,
)

Scope: TypeAlias = Block | Instruction

_MOST_SCOPES = 12  # Of those that mention one number, only the latest are tried.
_MOST_STEPS = 6
_LEAST_NORMAL: dict[Type, float] = {FLOAT: 2.0**-126, DOUBLE: 2.0**-1022}
_SHELLS = frozenset({Add, Sub, ZExt, SExt, Trunc, FCmp})


class Premises(NamedTuple):
    """The facts of an edge or an `assume`, the numbers that they mention, and what they equate those with."""

    facts: Sequence[Fact]
    subjects: Sequence[Value]
    equalities: Mapping[Value, Value]


NO_PREMISES = Premises([], (), {})


class Predicates:
    """The facts of each scope. `equal` has, for a number, the better one that each scope equates it with."""

    def __init__(self, function: Function, dominators: DominatorTree, rank: Mapping[Value, int]) -> None:
        self.equal: dict[Value, dict[Scope, Value]] = {}
        self._about: dict[Value, dict[Scope, Sequence[Fact]]] = {}
        self._premises: dict[Scope, Premises] = {}
        self._readers: dict[Scope, dict[Instruction, None]] = {}
        self._dominates = dominators.dominates
        self._rank = rank
        self._null_is_invalid = not function.attributes.has("null_pointer_is_valid")

    def premises(self, facts: list[Fact]) -> Premises:
        """Some facts, in the form that `set` takes."""
        return Premises(facts, _subjects(facts), self._equalities(facts))

    def set(self, scope: Scope, premises: Premises) -> Iterable[Instruction]:
        """Say what holds in a scope. The instructions that relied on what was said before must be looked at again."""
        old, (facts, subjects, equalities) = self._premises.get(scope, NO_PREMISES), premises
        if old is premises or old.facts == facts:
            return ()
        for subject in old.subjects:
            self._about[subject].pop(scope, None)
            self.equal.get(subject, {}).pop(scope, None)
        self._premises[scope] = premises
        for subject in subjects:
            self._about.setdefault(subject, {})[scope] = facts
        for number, better in equalities.items():
            self.equal.setdefault(number, {})[scope] = better
        return self._readers.pop(scope, ())

    def _equalities(self, facts: Sequence[Fact]) -> dict[Value, Value]:
        """Each number that the facts equate with a constant or an earlier number.

        Equal pointers may reach different objects, so a pointer gives way only to null, where null reaches none.
        """
        found: dict[Value, Value] = {}
        for predicate, lhs, rhs in facts:
            if lhs is rhs or isinstance(lhs, Constant):
                continue
            if type(rhs) is ConstantInt:
                if predicate == "eq":
                    found[lhs] = rhs
                    if type(lhs) is FCmp and lhs.predicate == ("oeq" if rhs is TRUE else "une"):
                        found.update(_equal_floats(*lhs.operands))
                elif predicate != "ne":
                    only = IntRange.satisfying(predicate, rhs.type.bits, rhs.value).constant
                    if only is not None:
                        found[lhs] = ConstantInt(rhs.type, only)
            elif type(rhs) is Null:
                if predicate in ("eq", "ule") and rhs.type is PTR and self._null_is_invalid:
                    found[lhs] = rhs
            elif predicate == "eq" and type(lhs.type) is IntType and not isinstance(rhs, Constant):
                later, earlier = (lhs, rhs) if self._rank[lhs] > self._rank[rhs] else (rhs, lhs)
                found.setdefault(later, earlier)
        return found

    def infer(
        self, number: Value, at: Instruction, reader: Instruction, more: Mapping[Value, Value] | None = None
    ) -> Value:
        """The best number that is equal to this one just before an instruction, given `more` equalities."""
        for _ in range(_MOST_STEPS):
            better = more.get(number) if more else None
            scopes = self.equal.get(number)
            for scope, other in islice(reversed(scopes.items()), _MOST_SCOPES) if scopes else ():
                if (better is None or isinstance(other, Constant)) and self._holds(scope, at, reader):
                    better = other
            if better is None:
                break
            number = better
        return number

    def about(self, numbers: Iterable[Value], at: Instruction, reader: Instruction) -> list[Fact]:
        """The facts just before an instruction that bear on some numbers."""
        found: dict[Scope, Sequence[Fact]] = {}
        for number in numbers:
            for subject in (number, number.operands[0]) if type(number) in _SHELLS else (number,):  # type: ignore[attr-defined]
                scopes = self._about.get(subject)
                if scopes:
                    for scope, facts in islice(reversed(scopes.items()), _MOST_SCOPES):
                        if scope not in found and self._holds(scope, at, reader):
                            found[scope] = facts
        return [fact for facts in found.values() for fact in facts]

    def _holds(self, scope: Scope, at: Instruction, reader: Instruction) -> bool:
        if isinstance(scope, Block):
            holds = self._dominates(scope, at.block)
        else:
            holds = scope.comes_before(at) if scope.block is at.block else self._dominates(scope.block, at.block)
        if holds:
            self._readers.setdefault(scope, {})[reader] = None
        return holds


def _equal_floats(lhs: Value, rhs: Value) -> dict[Value, Value]:
    """Only one float equals a normal constant. Zero has two signs, and a target may take any subnormal for zero."""
    value, constant = (rhs, lhs) if isinstance(lhs, Constant) else (lhs, rhs)
    if type(constant) is not ConstantFloat or constant.type not in _LEAST_NORMAL or isinstance(value, Constant):
        return {}
    return {value: constant} if abs(constant.value or 0) >= _LEAST_NORMAL[constant.type] else {}


def _subjects(facts: Sequence[Fact]) -> list[Value]:
    found = []
    for _, lhs, rhs in facts:
        for value in lhs, rhs:
            if not isinstance(value, Constant):
                found.append(value)
                if type(value) in _SHELLS and isinstance(value, Instruction):
                    found.append(value.operands[0])
    return found
