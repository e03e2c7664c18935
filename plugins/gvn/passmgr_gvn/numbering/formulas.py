"""Guesses that one phi of a loop's header is an operation on the others.

    %p = phi [ %a, %entry ], [ %p.next, %body ]
    %q = phi [ %b, %entry ], [ %q.next, %body ]     ; %q.next = xor %p.next, 5

The back edge suggests that `%q` is `xor %p, 5`. A guess is read from how the phi's operand is computed on one edge, or
from what the phi is compared with. `headers.py` then tests it on every edge, so a wrong one costs only time.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeAlias

from passmgr.ir import Block, Call, Constant, DominatorTree, ICmp, Instruction, Phi, Value
from passmgr.ir.semantics import can_merge
from passmgr_gvn.promises import COMPUTING

_MOST_EDGES = 8
_MOST_PLACES = 12  # The operands of one phi that are looked at, those of the phis behind it included.
_MOST_USERS = 8
_MOST_OPERATIONS = 12  # Looked at for one guess.
_MOST_FORMULAS = 3


class Operation(NamedTuple):
    """What `model` does, to other operands."""

    model: Instruction
    operands: tuple[Formula, ...]


Formula: TypeAlias = "Operation | Value"  # A value is a phi of the header, or is fixed before the loop starts.
_Roles: TypeAlias = Mapping[Value, Phi]  # The values that some of the header's phis are about to take.


def leaves(formula: Formula) -> list[Value]:
    """The values that a formula reads."""
    parts = [formula]
    for part in parts:  # The list grows meanwhile.
        if isinstance(part, Operation):
            parts += part.operands
    return [part for part in parts if isinstance(part, Value)]


class Guesser:
    """Finds formulas for the phis of one header."""

    def __init__(self, header: Block, dominators: DominatorTree) -> None:
        self._header, self._tree = header, dominators
        self._roles: dict[tuple[Block, ...], _Roles] = {(): {phi: phi for phi in header.phis}}
        self._allowance = 0

    def formulas(self, phi: Phi) -> list[Formula]:
        """A few formulas that a phi may equal, each of which reads another phi of the header."""
        found: list[Formula] = []
        for value, roles in self._places(phi):
            self._allowance = _MOST_OPERATIONS
            formula = self._express(value, phi, roles) if _computes(value) else None
            if isinstance(formula, Operation) and formula not in found and self._reads_phi(formula):
                found.append(formula)
        return found[:_MOST_FORMULAS]

    def _places(self, phi: Phi) -> Iterator[tuple[Value, _Roles]]:
        """Values that the phi takes or is compared with, each with those that the other phis have at that time."""
        pending: list[tuple[Phi, tuple[Block, ...]]] = [(phi, ())]
        count = 0
        for join, path in pending:  # The list grows meanwhile.
            for value, source in join.incoming[::-1] if len(join.operands) <= _MOST_EDGES else ():
                count += 1
                if count > _MOST_PLACES:
                    break
                if _computes(value):
                    yield value, self._roles_along((*path, join.block, source))
                elif type(value) is Phi and all(value.block is not each.block for each, _ in pending):
                    pending.append((value, (*path, join.block, source)))
        for user in phi.users if phi.user_count <= _MOST_USERS else ():
            if type(user) is ICmp and user.predicate in ("eq", "ne"):
                yield user.rhs if user.lhs is phi else user.lhs, self._roles[()]

    def _roles_along(self, path: tuple[Block, ...]) -> _Roles:
        """A path goes backwards from the header, and lists each edge as its target and then its source."""
        for end in range(2, len(path) + 1, 2):
            if path[:end] not in self._roles:
                join, source = path[end - 2 : end]
                roles = self._roles[path[:end]] = {}
                for value, phi in self._roles[path[: end - 2]].items():
                    earlier = value.value_from(source) if type(value) is Phi and value.block is join else value
                    if not isinstance(earlier, Constant):
                        roles.setdefault(earlier, phi)
        return self._roles[path]

    def _express(self, value: Value, phi: Phi, roles: _Roles) -> Formula | None:
        """A value in terms of the phis other than `phi`. The allowance bounds the depth."""
        role = roles.get(value, phi)
        if role is not phi:
            return role
        if not isinstance(value, Instruction):
            return value
        is_fixed = value.block is not self._header and self._tree.dominates(value.block, self._header)
        if self._allowance and _computes(value):
            self._allowance -= 1
            operands = []
            for operand in value.operands:
                formula = self._express(operand, phi, roles)
                if formula is None:
                    return None
                operands.append(formula)
            operation = Operation(value, tuple(operands))
            if not is_fixed or self._reads_phi(operation):
                return operation
        return value if is_fixed else None

    def _reads_phi(self, formula: Formula) -> bool:
        return any(leaf in self._roles[()] for leaf in leaves(formula))


def _computes(value: Value) -> bool:
    return type(value) in COMPUTING or (type(value) is Call and not value.may_read and can_merge(value))
