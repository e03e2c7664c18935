"""Copies blocks: the step that cloning, inlining, outlining and unrolling share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import cast

from passmgr.errors import IRError
from passmgr.ir import (
    Block,
    CallBase,
    DebugRecord,
    Function,
    Instruction,
    MDNode,
    MetadataMap,
    MetadataValue,
    Module,
    Phi,
    Value,
)
from passmgr.ir.semantics import copy_obstacle
from passmgr.transforms.tools.ssa_repair import repair_ssa


def copy_blocks(
    blocks: Iterable[Block], values: dict[Value, Value], *, into: Function | None = None, before: Block | None = None
) -> list[Block]:
    """Copy blocks to the end of their function or of `into`, or `before` a block. Nothing leads to the copies yet.

    `values` says what to use in place of each operand, and gains the copy of each block and instruction. An
    instruction that it already has is not copied. A copied phi keeps its entries for blocks that were not copied,
    and phis outside get entries for the copies that lead to them. Alias scopes that the blocks declare are renewed.
    """
    blocks = list(blocks)
    if not blocks:
        return []
    function = before.function if before else into or blocks[0].function
    twins = {block: function.add_block(block.name, before=before) for block in blocks}
    values.update(twins.items())
    pairs: list[tuple[Instruction, Instruction]] = []
    for block, twin in twins.items():
        records: list[DebugRecord] = []
        for old in block.instructions:
            records += old.debug_records
            if old not in values:
                new = twin.append(old.clone(values))
                values[old] = new
                pairs.append((old, new))
                for record in records:
                    record.clone(values).insert_before(new)
                records = []
    copied = {old for old, _ in pairs}
    for old, new in pairs:
        for index, operand in enumerate(new.operands):
            if operand in copied and operand is old.operands[index]:  # It is defined later in the text.
                new.set_operand(index, values[operand])
        for record in new.debug_records:
            for described in (*record.values, record.address):
                if described in copied:
                    record.replace_operand(described, values[described])
        if isinstance(new, Phi):
            for source in [source for source in new.blocks if source in twins]:
                new.replace_incoming_block(source, twins[source])
    for block, twin in twins.items():
        for successor in block.successors:
            for phi in successor.phis if successor not in twins and successor in twin.successors else ():
                phi.set_incoming(twin, values.get(phi.value_from(block), phi.value_from(block)))
    renew_scopes([new for _, new in pairs], function.module)
    return list(twins.values())


def clone_region(blocks: Iterable[Block], sources: Iterable[Block]) -> dict[Value, Value]:
    """Send the edges from `sources` to a new copy of a region, and leave the function valid.

    Control must enter the region only at its first block. Return the copy of each block and instruction.
    """
    region, sources = dict.fromkeys(blocks), list(dict.fromkeys(sources))
    if obstacle := entry_obstacle(region) or copy_obstacle(region):
        raise IRError(f"cannot clone the region: {obstacle}")
    head = next(iter(region))
    if not sources or not all(each not in region and head.edges_from(each) for each in sources):
        raise IRError(f"cannot clone the region: the sources must lie outside it, and lead to {head!r}")
    if any(source.terminator.opcode == "indirectbr" for source in sources) or any(b.address_taken for b in region):
        raise IRError("cannot clone the region: the address of a block is taken")
    values: dict[Value, Value] = {}
    twin = copy_blocks(region, values, before=head if head is not head.function.entry else None)[0]
    for phi in head.phis:
        new = cast(Phi, values[phi])
        for source in list(phi.blocks):
            if source in sources:  # What comes from outside is not the copy's own.
                new.set_incoming(source, phi.remove_incoming(source))
            elif source not in region:
                new.remove_incoming(source)
    for source in sources:
        source.terminator.set_targets([twin if old is head else old for old in source.terminator.targets])
    for old in [each for block in region for each in block.instructions]:
        described_outside = any(each.instruction and each.instruction.block not in region for each in old.debug_users)
        if described_outside or any(_is_used_outside(old, user, region) for user in old.users):
            repair_ssa(old, {cast(Block, values[old.block]): values[old]})
    return values


def entry_obstacle(region: dict[Block, None]) -> str | None:
    """Why some blocks are not a region that is entered only at its first block, or None if they are."""
    if not all(isinstance(block, Block) for block in region) or len({block.function for block in region}) != 1:
        return "it needs blocks, all of one function"
    _, *rest = region
    for block in rest:
        if block is block.function.entry or any(source not in region for source in block.predecessors):
            return f"{block!r} is a second way in"
    return None


def renew_scopes(instructions: Sequence[Instruction], module: Module) -> None:
    """A scope holds for one execution of its declaration, so a copy of the declaration needs a scope of its own."""
    metadata = module.metadata
    declarations = {
        call: metadata.node(call.arguments[0].text)
        for call in instructions
        if isinstance(call, CallBase)
        and call.intrinsic == "experimental.noalias.scope.decl"
        and isinstance(call.arguments[0], MetadataValue)
    }
    if not declarations:
        return
    scopes = dict.fromkeys(scope for listed in declarations.values() for scope in listed.operands)
    # A scope may have a string for its identity, and LLVM would take a plain copy of that for the same scope.
    fresh = {scope: metadata.make_identifier(*scope.operands[1:]) for scope in scopes if isinstance(scope, MDNode)}
    renewed = MetadataMap(metadata, fresh.get)
    for call, listed in declarations.items():
        call.set_operand(0, renewed(listed).as_value())
    for instruction in instructions:
        map_attachments(instruction, ("alias.scope", "noalias"), renewed)


def map_attachments(instruction: Instruction, kinds: Iterable[str], mapping: Callable[[MDNode], MDNode]) -> None:
    """Replace some kinds of attachment by their counterparts."""
    for kind in kinds:
        if node := instruction.attachment(kind):
            instruction.set_metadata(kind, mapping(node))


def _is_used_outside(value: Instruction, user: Instruction, region: dict[Block, None]) -> bool:
    if isinstance(user, Phi):
        return any(each is value and source not in region for each, source in user.incoming)
    return user.block not in region
