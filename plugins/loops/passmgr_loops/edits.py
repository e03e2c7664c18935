"""Small edits that several loop passes share."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

from passmgr.analyses import Loop
from passmgr.ir import Block, Br, CondBr, ConstantInt, Instruction, Phi, Poison, Switch, Value
from passmgr.ir.folding import simplify
from passmgr.ir.semantics import can_join
from passmgr.transforms import erase_dead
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


def fold_constants(blocks: Sequence[Block]) -> list[Block]:
    """Simplify some blocks, which are entered at the first, and remove those that it no longer leads to.

    Return the rest. Blocks outside are left alone, even if nothing leads to them any more.
    """
    region, live = {block: place for place, block in enumerate(blocks)}, {blocks[0]}
    for block in blocks:
        if block not in live:  # In a cycle that has been cut off, a value may be its own operand.
            if not block.predecessor_count:
                block.function.remove_blocks([block])
            continue
        for instruction in block:
            if instruction.is_used and (known := _known(instruction)):
                operands = list(instruction.operands)
                instruction.replace_with(known)
                erase_dead(operands)
        end = block.terminator
        if isinstance(end, CondBr | Switch) and isinstance(value := end.operands[0], ConstantInt):
            target = end.target_for(value) if isinstance(end, Switch) else end.targets[not value.value]
            settle_branch(block, target, is_back_edge=region.get(target, len(blocks)) <= region[block])
        live.update(block.successors)
    reached = {blocks[0]: None}
    pending = [blocks[0]]
    for block in pending:
        fresh = [each for each in block.successors if each in region and each not in reached]
        reached.update(dict.fromkeys(fresh))
        pending += fresh
    blocks[0].function.remove_blocks([block for block in blocks if block not in reached and not block.is_erased])
    return [block for block in blocks if block in reached]


def settle_branch(block: Block, target: Block, is_back_edge: bool) -> None:
    """Make a branch go one way, and erase what only its condition needed. Only a back edge keeps a loop's promises."""
    operands = list(block.terminator.operands)
    block.jump_to(target)
    if not is_back_edge:
        block.terminator.set_metadata("llvm.loop", None)
    erase_dead(operands)


def _known(instruction: Instruction) -> Value | None:
    if type(instruction) is Phi:
        values = {each for each in instruction.operands if each is not instruction}
        return values.pop() if len(values) == 1 else None
    return simplify(instruction) if instruction.is_removable else None
