"""Acts on the numbering: removes edges that are never taken, and values that a dominating one equals."""

from __future__ import annotations

from collections import Counter

from passmgr.ir import Constant, DominatorTree, Function, Instruction, Phi, Value
from passmgr.ir.folding import simplify
from passmgr.ir.semantics import has_constants
from passmgr_gvn.numbering.solver import Solver
from passmgr_gvn.rewriting import Tell
from passmgr_gvn.rewriting.substitution import Substitution

_MOST_TRIED = 3


def remove_dead_edges(function: Function, solver: Solver) -> int:
    """Say how many branches were folded."""
    folded = 0
    for block in solver.entries:
        if len(block.successors) > 1:
            taken = [target for target in block.successors if block in solver.entries.get(target, ())]
            if len(taken) == 1:
                block.jump_to(taken[0])
                folded += 1
    function.remove_unreachable_blocks()
    return folded


class Elimination:
    """Replaces values by the members of their classes that dominate them. `removed` counts them by opcode."""

    def __init__(self, solver: Solver, dominators: DominatorTree, tell: Tell) -> None:
        self._tell = tell
        self.removed: Counter[str] = Counter()
        self._solver, self._tree = solver, dominators
        self.substitution = Substitution(solver)
        self._members: dict[Value, list[Instruction]] = {}  # Of each class, those that are kept, innermost last.

    def run(self) -> None:
        """Walk down the dominator tree, and then give phis the constants that their edges have shown."""
        solver, members = self._solver, self._members
        numbers, inferred = solver.numbers, solver.inferred
        for block in self._tree.preorder:
            for instruction in block.instructions:
                if instruction in inferred:
                    self._use_equals(instruction, inferred[instruction])
                number = numbers.get(instruction)
                if number is None:
                    continue
                if number is instruction and number not in members:
                    members[number] = [instruction]
                    continue
                other = self._replacement(instruction, number)
                if other is None or (isinstance(other, Constant) and not has_constants(other.type)):
                    members.setdefault(number, []).append(instruction)
                else:
                    self.removed[instruction.opcode] += 1
                    self._tell("removed as redundant", instruction)
                    instruction.replace_with(other)
        for phi, source, constant in solver.edge_constants:
            if not phi.is_erased:
                phi.set_incoming(source, constant)

    def _use_equals(self, instruction: Instruction, better: tuple[Value, ...]) -> None:
        """Under `x == y`, take the earlier of the two, or the constant."""
        numbers = self._solver.numbers
        for operand, number in zip(instruction.operands, better, strict=True):
            if numbers.get(operand, operand) is not number and not isinstance(operand, Constant):
                other = self._member(number, instruction, operand)
                if other is not None:
                    instruction.replace_operand(operand, other)

    def _replacement(self, instruction: Instruction, number: Value) -> Value | None:
        if not isinstance(number, Instruction):
            return number
        # What the instruction plainly comes to needs no weakening.
        store = self._solver.reads.forwarded.get(instruction)
        if store is not None:
            return store.value
        if instruction in self._solver.inexact or number in self._members or type(instruction) is Phi:
            plain = simplify(instruction, trust_flags=False, use_undef=False)
            if plain is not None and self._solver.numbers.get(plain) is number:
                return plain
        return self._member(number, instruction, instruction)

    def _member(self, number: Value, at: Instruction, replaced: Value) -> Value | None:
        if not isinstance(number, Instruction):
            return number
        members, tree = self._members.get(number, []), self._tree
        while members and not tree.dominates(members[-1].block, at.block):
            members.pop()
        for member in members[-_MOST_TRIED:]:
            if tree.is_available(member, at) and self.substitution.prepare(member, replaced):
                return member
        return None
