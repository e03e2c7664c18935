"""Small edits that several loop passes share."""

from __future__ import annotations

from collections.abc import Container, Iterable

from passmgr.analyses import Loop
from passmgr.ir import Block, Br, Instruction, Phi, Poison, Value
from passmgr.ir.semantics import can_join
from passmgr_loops.body import is_invariant, named


def closed(value: Value, loop: Loop, exit_: Block) -> Value:
    """What stands for `value` in an exit of the loop: a phi, if the value is from inside."""
    if is_invariant(value, loop):
        return value
    assert isinstance(value, Instruction)
    for user in value.users:
        if type(user) is Phi and user.block is exit_ and all(each is value for each in user.operands):
            return user
    return exit_.prepend(Phi(value.type, [(value, source) for source in exit_.predecessors], named(value, "lcssa")))


def dedicate_exit(exit_: Block, inside: Loop | Container[Block]) -> Block:
    """Give the edges from a loop to a block that other code leads to as well an exit of their own, with its phis."""
    sources = [source for source in exit_.predecessors if source in inside]
    middle = exit_.split_predecessors(sources, named(exit_, "loopexit"))
    for phi in exit_.phis:
        value = phi.value_from(middle)
        if isinstance(value, Instruction) and value.block in inside:
            phi.set_incoming(middle, middle.prepend(Phi(value.type, [(value, each) for each in sources], phi.name)))
    return middle


def join_to_predecessor(block: Block) -> Block:
    """Make a block part of the one before it, if that leads nowhere else. Return the block that holds its code."""
    source = block.single_predecessor
    if source is None or source is block or type(source.terminator) is not Br or block.address_taken:
        return block
    return block.merge_into_predecessor() if can_join(source, block) else block


def forget_outside(values: Iterable[Instruction], inside: Container[Block]) -> None:
    """Have debug records outside some blocks say nothing of values from inside, which no longer reach them."""
    for value in values:
        for record in value.debug_users:
            if record.instruction is not None and record.instruction.block not in inside:
                record.replace_operand(value, Poison(value.type))


def drop_line(instruction: Instruction) -> None:
    """Code that has moved far stands for no line, or a debugger would seem to jump there."""
    location = instruction.location
    if location is not None and location.scope is not None:
        instruction.location = instruction.function.module.metadata.make_location(
            0, 0, location.scope, location.inlined_at
        )
