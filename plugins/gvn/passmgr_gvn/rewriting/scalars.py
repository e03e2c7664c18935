"""Partial redundancy elimination for instructions that only compute.

    then:   %a = mul i32 %x, %y
    else:                                   ; gets %b = mul i32 %x, %y
    join:   %c = mul i32 %x, %y             ; becomes phi [ %a, %then ], [ %b, %else ]

An instruction of a join is looked for, with each phi read as its operand, at the end of every predecessor. A copy goes
on one edge at most, so the code does not grow and no path gets longer. In a loop header it finds itself along the back
edge, and so moves out.
"""

from __future__ import annotations

from passmgr.ir import Block, Compare, Constant, DominatorTree, Instruction, Phi, Value
from passmgr.ir.folding import simplify
from passmgr.ir.semantics import can_phi, can_speculate, drop_unsafe_promises
from passmgr_gvn.promises import COMPUTING, weaken
from passmgr_gvn.rewriting import Tell
from passmgr_gvn.rewriting.edges import Edges, Exits

_MOST_PREDECESSORS = 16


def remove_partial_redundancies(dominators: DominatorTree, edges: Edges, tell: Tell) -> int:
    """Turn each computation that all edges but one already have into a phi. Say how many there were."""
    exits, removed = Exits(), 0
    for block in dominators.preorder:
        if 1 < block.predecessor_count <= _MOST_PREDECESSORS:
            for instruction in block.instructions:
                if type(instruction) in COMPUTING and instruction.is_used and instruction not in edges.waiting:
                    value = _merge(instruction, block, dominators, edges, exits)
                    if value is not None:
                        tell("replaced by its values on the edges into its block", instruction)
                        instruction.replace_with(value)
                        removed += 1
    return removed


def _merge(instruction: Instruction, block: Block, tree: DominatorTree, edges: Edges, exits: Exits) -> Value | None:
    phis = []
    for operand in instruction.operands:
        if isinstance(operand, Instruction) and operand.block is block:
            if type(operand) is not Phi:
                return None
            phis.append(operand)
    if not can_phi(instruction):
        return None
    found: dict[Block, Value] = {}
    twins = []
    missing: tuple[Block, dict[Value, Value]] | None = None
    for source in block.predecessors:
        mapping: dict[Value, Value] = {phi: phi.value_from(source) for phi in phis}
        operands = tuple([mapping.get(operand, operand) for operand in instruction.operands])
        value = simplify(instruction, operands) if phis else None
        if value is None and (value := edges.twin(instruction, operands, source)) is not None:
            twins.append(value)
        if value is not None:
            found[source] = value
        elif missing is None:
            missing = source, mapping
        else:
            return None
    if missing is not None:
        source, mapping = missing
        if tree.dominates(block, source) or not edges.can_hold(source, block):
            return None
        if not (can_speculate(instruction) or exits.is_reached(instruction)):
            return None
        # A branch on a phi of comparisons is worse code, and jump threading does better with the constant ones.
        if isinstance(instruction, Compare) and (phis or not all(value is instruction for value in found.values())):
            return None
        copy = found[source] = edges.insert(instruction.clone(mapping), source, block)
        drop_unsafe_promises(copy)
    elif all(isinstance(value, Constant) for value in found.values()) and _keeps_operands(instruction, phis):
        return None
    for twin in twins:
        weaken(twin, instruction)
    others = {value for value in found.values() if value is not instruction}
    if len(others) == 1 and not phis:
        return others.pop()
    incoming = [(found[source], source) for source in block.predecessors]
    return block.prepend(Phi(instruction.type, incoming, instruction.name))


def _keeps_operands(instruction: Instruction, phis: list[Phi]) -> bool:
    """Then a second phi of constants would cost a copy on each edge, to save one instruction."""
    return not isinstance(instruction, Compare) and any(phi.user_count > 1 for phi in phis)
