"""Acts on the loop invariants."""

from __future__ import annotations

from passmgr.ir import FALSE, TRUE, Block, DominatorTree, Function, ICmp, Instruction, Phi, Value
from passmgr_gvn.invariants import LoopFacts
from passmgr_gvn.rewriting import Tell


def apply_invariants(function: Function, facts: LoopFacts, dominators: DominatorTree, tell: Tell) -> int:
    """Fold the comparisons that are settled, and merge the values that are equal. Say how many there were."""
    same: list[tuple[Instruction, Value]] = list(facts.equal_phis())
    on_edges: list[tuple[Block, Block, Value, Value]] = []
    for block in dominators.preorder:
        for instruction in block.instructions:
            if type(instruction) is ICmp and (answer := facts.decide(instruction)) is not None:
                same.append((instruction, TRUE if answer else FALSE))
        if len(block.successors) == 2:
            for target in block.successors:
                on_edges += [(block, target, *pair) for pair in facts.equalities(block, target)]
    done = sum(_replace_past(*found, dominators) for found in on_edges)
    for instruction, value in same:
        tell("settled by a loop invariant", instruction)
        instruction.replace_with(value)
    return done + len(same)


def _replace_past(source: Block, target: Block, value: Value, other: Value, tree: DominatorTree) -> bool:
    changed = False
    for user in value.users if isinstance(value, Instruction) else ():
        if isinstance(user, Phi):
            for operand, block in user.incoming:
                on_edge = block is source and user.block is target
                if operand is value and (on_edge or tree.edge_dominates(source, target, block)):
                    user.set_incoming(block, other)
                    changed = True
        elif tree.edge_dominates(source, target, user.block):
            user.replace_operand(value, other)
            changed = True
    return changed
