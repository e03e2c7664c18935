"""Moves a value or a phi into a stack slot, so that the blocks round it can be rearranged without regard to dominance.

These are LLVM's `DemoteRegToStack` and `DemotePHIToStack`. `promote_allocas` undoes them.
"""

from __future__ import annotations

from collections.abc import Callable

from passmgr.errors import IRError
from passmgr.ir import Alloca, Block, Builder, Instruction, Invoke, Load, Phi
from passmgr.ir.semantics import can_phi, must_precede_ret
from passmgr.transforms.tools.ssa_repair import erase_lifetime_markers


def demote_to_stack(value: Instruction, where: Callable[[Instruction], bool] | None = None) -> Alloca:
    """Store a value in a new slot, and have each user load it: all of them, or those that `where` accepts."""
    if obstacle := demotion_obstacle(value):
        raise IRError(f"cannot demote '{value}': {obstacle}")
    erase_lifetime_markers(value)  # They take only a slot, never a pointer that was loaded.
    users = [user for user in value.users if where is None or where(user)]
    after = builder_after(value)
    slot = after.alloca(value.type, name=value.name and f"{value.name}.slot")
    after.store(value, slot)
    for user in users:
        if not isinstance(user, Phi):
            user.replace_operand(value, Builder.before(user).load(value.type, slot, name=value.name))
            continue
        for incoming, source in user.incoming:
            if incoming is value:
                user.set_incoming(source, Builder.at_end(source).load(value.type, slot, name=value.name))
    return slot


def demote_phi(phi: Phi) -> Load:
    """Replace a phi by a store in each predecessor and a load, which is returned."""
    if not isinstance(phi, Phi):
        raise IRError(f"cannot demote {phi!r}: it is not a phi (see demote_to_stack)")
    if any(block.insertion_point is None for block in (phi.block, *phi.blocks)):
        raise IRError(f"cannot demote '{phi}': a catchswitch leaves no room for a load or a store")
    for value, source in phi.incoming:
        if value is source.terminator:  # The result of an invoke exists only along the edge.
            source.split_edge(phi.block)
    builder = Builder.before(phi)
    slot = builder.alloca(phi.type, name=phi.name and f"{phi.name}.slot")
    load = builder.load(phi.type, slot, name=phi.name)
    for value, source in phi.incoming:
        Builder.at_end(source).store(value, slot)
    phi.replace_with(load)
    return load


def demotion_obstacle(value: Instruction) -> str | None:
    """Why `demote_to_stack` would refuse a value, or None if it would not."""
    if not isinstance(value, Instruction):
        return "it is not an instruction"
    if not can_phi(value):
        return "it cannot be kept in memory"
    if must_precede_ret(value) or value.opcode == "callbr":
        return "nothing may follow it directly"
    sources = [block for user in value.users if isinstance(user, Phi) for each, block in user.incoming if each is value]
    if any(user.is_pad for user in value.users) or any(
        each.insertion_point is None for each in (value.block, *sources)
    ):
        return "a pad leaves no room for a load or a store"
    return None


def builder_after(value: Instruction) -> Builder:
    """A builder for the first place where a value exists. For an invoke, that may take a new block on its edge."""
    if not isinstance(value, Invoke):
        return Builder.after(value)
    normal: Block = value.normal
    if normal.phis or normal.single_predecessor is None:
        normal = value.block.split_edge(normal)
    return Builder.at_start(normal)
