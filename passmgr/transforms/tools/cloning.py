"""Gives some of a block's predecessors a copy of it, and leaves the function valid."""

from __future__ import annotations

from collections.abc import Iterable

from passmgr.errors import IRError
from passmgr.ir import Block, Br, Instruction, Phi, Value
from passmgr.ir.functions.block import loop_id_for
from passmgr.ir.semantics import copy_obstacle
from passmgr.transforms.tools.copying import renew_scopes
from passmgr.transforms.tools.ssa_repair import repair_ssa


def cloning_obstacle(block: Block) -> str | None:
    """Why a block cannot be cloned, or None if it can."""
    if block.is_pad or block.terminator.opcode not in ("br", "switch", "ret", "unreachable"):
        return "it is a pad" if block.is_pad else f"it ends in {block.terminator.opcode}"
    return copy_obstacle([block])


def clone_block(block: Block, sources: Iterable[Block], target: Block | None = None, name: str | None = None) -> Block:
    """Send the edges from `sources` to a new copy of `block`. Given a `target`, the copy ends in a jump there.

    The copy has phis for its own predecessors, even if there is only one. Phis of successors, uses further on, lifetime
    markers, noalias scopes and debug records are all put right.
    """
    return clone_block_many(block, [(sources, target)], name)[0]


def clone_block_many(
    block: Block, routes: Iterable[tuple[Iterable[Block], Block | None]], name: str | None = None
) -> list[Block]:
    """`clone_block` for each pair of sources and target, with SSA form repaired only once."""
    plans = [(list(dict.fromkeys(sources)), target) for sources, target in routes]
    obstacle = cloning_obstacle(block) or _route_obstacle(block, plans)
    if obstacle is not None:
        raise IRError(f"cannot clone {block!r}: {obstacle}")
    copies = dict(_copy(block, sources, target, name) for sources, target in plans)
    for old in block.instructions[:-1]:
        repair_ssa(old, {copy: twins[old] for copy, twins in copies.items()})
    return list(copies)


def _route_obstacle(block: Block, plans: list[tuple[list[Block], Block | None]]) -> str | None:
    everyone = [source for sources, _ in plans for source in sources]
    if len(set(everyone)) < len(everyone) or not all(sources for sources, _ in plans):
        return "each copy needs predecessors of its own"
    if not all(block.edges_from(source) and source.can_split_edge(block) for source in everyone):
        return "one of the edges is missing, or cannot be redirected"
    if not all(target is None or target.edges_from(block) for _, target in plans):
        return "the target is not one of its successors"
    if len(plans) > 1 and block in everyone:
        return "only a single copy can take over its edge to itself"
    return None


def _copy(
    block: Block, sources: list[Block], target: Block | None, name: str | None
) -> tuple[Block, dict[Value, Value]]:
    copy = block.function.add_block(name or block.name, before=block)
    twins: dict[Value, Value] = {}
    for old in block.instructions:
        new: Instruction
        if isinstance(old, Phi):  # Its inputs are the values of the last time round, so they are not looked up.
            new = Phi(old.type, [(old.value_from(source), source) for source in sources], old.name)
        elif old.is_terminator and target is not None:
            new = Br(target)
            new.set_metadata("dbg", old.get_metadata("dbg"))
            new.set_metadata("llvm.loop", loop_id_for(block, [target]))
        else:
            new = old.clone(twins)
        twins[old] = copy.append(new)
        for record in old.debug_records:
            record.clone(twins).insert_before(new)
    renew_scopes(copy.instructions, block.function.module)
    for successor in copy.successors:
        for phi in successor.phis:
            value = phi.value_from(block)
            phi.set_incoming(copy, twins.get(value, value))
    for source in sources:
        source.terminator.set_targets([copy if old is block else old for old in source.terminator.targets])
        block.remove_phi_entries(source)
    return copy, twins
