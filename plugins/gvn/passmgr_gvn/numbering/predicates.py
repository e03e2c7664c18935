"""What the branches above a place say about value numbers there: Gargi's value and predicate inference.

Facts have a *scope*: a block that only one reachable edge enters, or a call of `llvm.assume`. They are indexed by the
numbers that they mention, so a question costs nothing for the many values that no branch has tested.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import TypeAlias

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


class Predicates:
    """The facts of each scope. `equal` has, for a number, the better one that each scope equates it with."""

    def __init__(self, function: Function, dominators: DominatorTree, rank: Mapping[Value, int]) -> None:
        self.equal: dict[Value, dict[Scope, Value]] = {}
        self._about: dict[Value, dict[Scope, Sequence[Fact]]] = {}
        self._facts: dict[Scope, Sequence[Fact]] = {}
        self._readers: dict[Scope, dict[Instruction, None]] = {}
        self._dominates = dominators.dominates
        self._rank = rank
        self._null_is_invalid = not function.attributes.has("null_pointer_is_valid")

    def set(self, scope: Scope, facts: Sequence[Fact]) -> Iterable[Instruction]:
        """Say what holds in a scope. The instructions that relied on what was said before must be looked at again."""
        old = self._facts.get(scope, ())
        if old == facts or not (old or facts):
            return ()
        for subject in _subjects(old):
            self._about[subject].pop(scope, None)
            self.equal.get(subject, {}).pop(scope, None)
        self._facts[scope] = facts
        for subject in _subjects(facts):
            self._about.setdefault(subject, {})[scope] = facts
        for number, better in self.equalities(facts).items():
            self.equal.setdefault(number, {})[scope] = better
        return self._readers.pop(scope, ())

    def equalities(self, facts: Sequence[Fact]) -> dict[Value, Value]:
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
            for scope, other in islice(reversed(self.equal.get(number, {}).items()), _MOST_SCOPES):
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
    for fact in facts:
        for value in fact[1:]:
            if isinstance(value, Value) and not isinstance(value, Constant):
                found.append(value)
                if isinstance(value, Instruction) and type(value) in _SHELLS:
                    found.append(value.operands[0])
    return found
