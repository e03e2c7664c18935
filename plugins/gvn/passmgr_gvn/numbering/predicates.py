"""What the branches above a place say about value numbers there: Gargi's value and predicate inference.

Facts have a *scope*: a block that only one reachable edge enters, or a call of `llvm.assume`. They are indexed by the
numbers that they mention, so a question costs nothing for the many values that no branch has tested.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import TypeAlias

from passmgr.analyses import Fact
from passmgr.ir import (
    Add,
    Block,
    Constant,
    ConstantInt,
    DominatorTree,
    FCmp,
    Instruction,
    IntType,
    SExt,
    Sub,
    Trunc,
    Value,
    ZExt,
)

Scope: TypeAlias = Block | Instruction

_MOST_SCOPES = 12  # Of those that mention one number, only the latest are tried.
_MOST_STEPS = 6
_SHELLS = frozenset({Add, Sub, ZExt, SExt, Trunc, FCmp})


class Predicates:
    def __init__(self, dominators: DominatorTree, rank: Mapping[Value, int]) -> None:
        self.equal: dict[Value, dict[Scope, Value]] = {}
        self._about: dict[Value, dict[Scope, Sequence[Fact]]] = {}
        self._facts: dict[Scope, Sequence[Fact]] = {}
        self._readers: dict[Scope, dict[Instruction, None]] = {}
        self._dominates = dominators.dominates
        self._rank = rank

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

        Only integers: equal pointers may reach different objects, and 0.0 equals -0.0.
        """
        found: dict[Value, Value] = {}
        for predicate, lhs, rhs in facts:
            if predicate == "eq" and type(lhs.type) is IntType and lhs is not rhs and not isinstance(lhs, Constant):
                if type(rhs) is ConstantInt:
                    found[lhs] = rhs
                elif not isinstance(rhs, Constant):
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
                if (better is None or type(other) is ConstantInt) and self._holds(scope, at, reader):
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


def _subjects(facts: Sequence[Fact]) -> list[Value]:
    found = []
    for fact in facts:
        for value in fact[1:]:
            if isinstance(value, Value) and not isinstance(value, Constant):
                found.append(value)
                if isinstance(value, Instruction) and type(value) in _SHELLS:
                    found.append(value.operands[0])
    return found
