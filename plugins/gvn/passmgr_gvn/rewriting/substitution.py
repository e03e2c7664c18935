"""Makes one member of a class fit to replace another.

    %t = add nsw i32 %a, %b
    %u = add i32 %t, %c         ; poison when %a + %b overflows
    %s = add i32 %b, %c
    %v = add i32 %a, %s         ; the same number, but never poison

`%u` may replace `%v` only once `%t` has lost its flag. Where the two are computed alike, each step keeps the flags that
its twin has. Elsewhere it keeps none, down to the values that would make the other poison anyway. A step that is not
exact, such as `%x - %x`, cannot be mended in that way, and rules the substitution out unless it is well defined.
"""

from __future__ import annotations

from collections.abc import Iterable

from passmgr.analyses import is_well_defined
from passmgr.ir import BinaryOp, Call, Cast, Compare, GetElementPtr, Instruction, Load, Phi, Value
from passmgr_gvn.numbering.solver import Solver
from passmgr_gvn.promises import call_signature, weaken

_MOST_STEPS = 200
_MOST_SHARED = 12


class Substitution:
    """Weakens values so that they can stand in for others, and notes whether any flag was dropped."""

    def __init__(self, solver: Solver) -> None:
        self.has_dropped_flags = False
        self._numbers = solver.numbers
        self._forwarded = solver.reads.forwarded
        self._inexact = solver.inexact
        self._settled: set[Instruction] = set(solver.unknown)  # These equal their numbers as they stand.

    def prepare(self, kept: Instruction, replaced: Value) -> bool:
        """Weaken `kept`, and what it is computed from, so that it is poison only if `replaced` is. Or say no."""
        if kept in self._settled:
            return True
        if isinstance(replaced, Instruction) and _are_same(kept, replaced):
            weaken(kept, replaced)
            return True
        edits: list[tuple[Instruction, Instruction | None]] = []
        pairs: dict[tuple[Value, Value], None] = {}
        pending: list[tuple[Value, Value]] = [(kept, replaced)]
        for mine, theirs in pending:
            if mine is theirs or not isinstance(mine, Instruction) or mine in self._settled or (mine, theirs) in pairs:
                continue
            pairs[mine, theirs] = None
            twins = self._twins(mine, theirs) if isinstance(theirs, Instruction) else None
            if twins is not None and isinstance(theirs, Instruction):
                edits.append((mine, theirs))
                pending += twins
            elif not self._plan_plain(mine, _poisoning(theirs), edits):
                return False
            if len(pending) > _MOST_STEPS:
                return False
        for instruction, twin in edits:
            flags = instruction.flags
            weaken(instruction, twin)
            self.has_dropped_flags |= instruction.flags != flags
        return True

    def _operands(self, values: Iterable[Value]) -> list[Value]:
        """A back edge can lead to a load that has yet to give way to a stored value. It is as poison as that is."""
        found = []
        for value in values:
            while type(value) is Load and value in self._forwarded:
                value = self._forwarded[value].value
            found.append(value)
        return found

    def _twins(self, mine: Instruction, theirs: Instruction) -> list[tuple[Value, Value]] | None:
        """The operands of two instructions that do the same, in congruent pairs."""
        if type(mine) is not type(theirs) or len(mine.operands) != len(theirs.operands):
            return None
        if type(mine) is Load:
            return []
        operands = theirs.operands
        if isinstance(mine, Phi) and isinstance(theirs, Phi):
            if mine.block is not theirs.block:
                return None
            operands = [theirs.value_from(source) for source in mine.blocks]
        elif isinstance(mine, Call) and isinstance(theirs, Call):
            if call_signature(mine) != call_signature(theirs):
                return None
        elif mine.details is not theirs.details and mine.details._replace(flags=theirs.flags) != theirs.details:
            return None
        get = self._numbers.get
        for order in (operands, operands[::-1]) if isinstance(mine, BinaryOp) and mine.is_commutative else (operands,):
            pairs = list(zip(self._operands(mine.operands), self._operands(order), strict=True))
            if all(get(first, first) is get(second, second) for first, second in pairs):
                return pairs
        return None

    def _plan_plain(
        self, root: Instruction, shared: set[Value], edits: list[tuple[Instruction, Instruction | None]]
    ) -> bool:
        pending = [root]
        seen = {root}
        for step in pending:
            if type(step) is Phi:  # Past a phi, a shared value may be that of an earlier iteration.
                if shared:
                    return self._plan_plain(root, set(), edits)
            elif step in shared:
                continue
            if step in self._inexact:
                if not is_well_defined(step):
                    return False
                continue
            for operand in () if type(step) is Load else self._operands(step.operands):
                if isinstance(operand, Instruction) and operand not in seen and operand not in self._settled:
                    seen.add(operand)
                    if type(operand) is not Phi or operand not in shared:
                        pending.append(operand)
            if len(pending) > _MOST_STEPS:
                return False
        edits += [(step, None) for step in pending if step not in shared]
        return True


def _are_same(first: Instruction, second: Instruction) -> bool:
    """Whether two instructions differ in nothing but their metadata."""
    if type(first) is not type(second) or type(first) is Phi:
        return False
    return first.operands == second.operands and first.details == second.details


def _poisoning(value: Value) -> set[Value]:
    """Some of the values that make this one poison when they are."""
    found = [value]
    for each in found:
        if isinstance(each, BinaryOp | Cast | Compare | GetElementPtr) and len(found) < _MOST_SHARED:
            found += each.operands
    return set(found[1:])
