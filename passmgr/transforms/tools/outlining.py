"""Moves a region of a function into a function of its own, as LLVM's `CodeExtractor` does.

What the region takes from outside becomes a parameter. What it gives goes through a slot of the caller. If it has
several exits, the new function returns the number of the one to take.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import cast

from passmgr.errors import IRError
from passmgr.ir import (
    I32,
    VOID,
    Alloca,
    Argument,
    Attributes,
    Block,
    Builder,
    Call,
    CallBase,
    Function,
    FunctionType,
    Instruction,
    Local,
    Poison,
    Ret,
    Value,
)
from passmgr.ir.semantics import can_phi, copy_obstacle, must_precede_ret
from passmgr.transforms.tools.branching import split_keeping_slots
from passmgr.transforms.tools.copying import copy_blocks, entry_obstacle
from passmgr.transforms.tools.demotion import demote_to_stack, demotion_obstacle
from passmgr.transforms.tools.ssa_repair import erase_lifetime_markers
from passmgr.transforms.tools.subprograms import add_subprogram, move_debug_info

# These say how code is compiled, or hold of any part of a function if they hold of the whole.
_INHERITED = """cold hot minsize optsize optnone noinline optdebug noredzone noimplicitfloat nocf_check noprofile
    skipprofile null_pointer_is_valid strictfp safestack shadowcallstack speculative_load_hardening ssp sspreq
    sspstrong uwtable vscale_range fn_ret_thunk_extern nonlazybind nosanitize_bounds nosanitize_coverage
    disable_sanitizer_instrumentation sanitize_address sanitize_hwaddress sanitize_memory sanitize_memtag
    sanitize_thread sanitize_type sanitize_numerical_stability mustprogress"""
_OF_THE_FRAME = ("eh.typeid.for", "returnaddress", "addressofreturnaddress", "frameaddress", "sponentry", "stack")


def outline(blocks: Iterable[Block], name: str | None = None) -> Call:
    """Replace a region by a call of a new internal function, and return the call. This is for module passes.

    Control must enter the region only at its first block. `outlining_obstacle` says beforehand why it would be refused.
    """
    region = dict.fromkeys(blocks)
    if obstacle := outlining_obstacle(region):
        raise IRError(f"cannot outline the region: {obstacle}")
    caller = next(iter(region)).function
    region, entrance = _give_one_entrance(region)
    exits = _give_own_exits(region)
    inside = [each for block in region for each in block.instructions]
    for value in inside:
        if any(user.block not in region for user in value.users):
            _pass_out(value, region)
    for slot in _inputs_of(region):
        if any(_is_marker(user) and user.block in region for user in slot.users):
            erase_lifetime_markers(slot)  # They take only a slot, never a parameter.
    inputs = _inputs_of(region)

    type = FunctionType(I32 if len(exits) > 1 else VOID, [value.type for value in inputs])
    callee = caller.module.add_function(name or f"{caller.name}.outlined", type)
    _fill(callee, region, entrance, inputs, exits)

    builder = Builder.at_end(entrance)
    builder.location = next((each.location for each in inside if not each.is_erased and each.location), None)
    call = builder.call(callee, inputs)
    targets = [block.successors[0] for block in exits]
    entrance.terminator.erase()
    builder = Builder.after(call)
    if len(targets) > 1:
        builder.switch(call, targets[0], list(enumerate(targets))[1:])
    elif targets:
        builder.br(targets[0])
    else:
        builder.unreachable()
    caller.remove_blocks(region)
    return call


def outlining_obstacle(blocks: Iterable[Block]) -> str | None:
    """Why `outline` would refuse a region, or None if it would not."""
    region = dict.fromkeys(blocks)
    if obstacle := entry_obstacle(region) or copy_obstacle(region, "inline"):
        return obstacle
    head = next(iter(region))
    if head.function.attributes.has("presplitcoroutine") or head.function.gc:
        return "it is part of a coroutine, or of a function with a garbage collector"
    if head is not head.function.entry and all(source in region for source in head.predecessors):
        return "nothing leads to it"
    if head.is_pad or not all(source.can_split_edge(head) for source in head.predecessors):
        return "it is entered by unwinding, or by an indirect jump"
    for block in region:
        if not all(target in region or block.can_split_edge(target) for target in block.successors):
            return "it is left by unwinding, or by an indirect jump"
        for instruction in block.instructions:
            if obstacle := _instruction_obstacle(instruction, region):
                return f"'{instruction}' {obstacle}"
    return None


def _instruction_obstacle(instruction: Instruction, region: dict[Block, None]) -> str | None:
    if isinstance(instruction, Alloca):
        return None if instruction.is_static else "makes a slot that would not outlive the call"
    if instruction.is_pad and instruction.opcode != "landingpad":
        return "is part of a funclet"
    if isinstance(instruction, CallBase):
        if must_precede_ret(instruction) or (instruction.intrinsic or "").startswith(_OF_THE_FRAME):
            return "must stay in its own frame"
        if instruction.has_attribute("convergent"):
            return "is convergent"
    if not all(can_phi(each) for each in instruction.operands if _is_input(each, region)):
        return "takes a value that cannot be passed"
    is_result = any(user.block not in region or isinstance(user, Ret) for user in instruction.users)
    if is_result and demotion_obstacle(instruction):
        return "gives a value that cannot be passed back"
    return None


def _give_one_entrance(region: dict[Block, None]) -> tuple[dict[Block, None], Block]:
    """Make one block outside, which only jumps to the region, the only way in. Static slots stay outside."""
    head, *rest = region
    if head is head.function.entry:
        return dict.fromkeys([split_keeping_slots(head.instructions[0]), *rest]), head
    outside = [source for source in head.predecessors if source not in region]
    return region, head.split_predecessors(outside)


def _give_own_exits(region: dict[Block, None]) -> list[Block]:
    """Leave the region by one new block for each place that it leads to. Those then lead to blocks with no phis."""
    for block in region:
        if isinstance(block.terminator, Ret):
            block.split_before(block.terminator)
    sources: dict[Block, list[Block]] = {}
    for block in region:
        for target in block.successors:
            if target not in region:
                sources.setdefault(target, []).append(block)
    exits = [target.split_predecessors(inside, "exit") for target, inside in sources.items()]
    for block, target in zip(exits, sources, strict=True):
        if target.phis:
            block.split_edge(target)
    region.update(dict.fromkeys(exits))
    return exits


def _pass_out(value: Instruction, region: dict[Block, None]) -> None:
    demote_to_stack(value, lambda user: user.block not in region)
    if value.is_terminator:  # The store may have needed a block on the invoke's edge.
        region[value.block.successors[0]] = None


def _fill(
    callee: Function, region: dict[Block, None], entrance: Block, inputs: list[Local], exits: list[Block]
) -> None:
    caller = entrance.function
    names = _INHERITED.split()
    kept = [each for each in caller.attributes if each[0] == '"' or each.partition("(")[0] in names]
    callee.attributes = Attributes().adding(*kept)
    if any(block.is_pad or block.terminator.opcode == "resume" for block in region):
        callee.personality = caller.personality
    values: dict[Value, Value] = {}
    for value, argument in zip(inputs, callee.arguments, strict=True):
        values[value], argument.name = argument, value.name
    start = callee.add_block("entry")
    for number, block in enumerate(exits):
        values[block.successors[0]] = done = callee.add_block("done")
        Builder(done).ret(number)
    head = copy_blocks(region, values, before=callee.blocks[1] if exits else None, into=callee)[0]
    Builder(start).br(head)
    for phi in head.phis:
        phi.replace_incoming_block(entrance, start)
    for block in exits:
        cast(Block, values[block.successors[0]]).merge_into_predecessor()
    for instruction in callee.instructions():
        for record in instruction.debug_records:
            for described in (*record.values, record.address):
                if isinstance(described, Instruction | Argument) and described.function is not callee:
                    record.replace_operand(described, Poison(described.type))
    old = caller.debug_info
    if old is not None:
        move_debug_info(callee, old, add_subprogram(callee, near=caller))


def _inputs_of(region: dict[Block, None]) -> list[Local]:
    operands = [operand for block in region for each in block.instructions for operand in each.operands]
    return [cast(Local, operand) for operand in dict.fromkeys(operands) if _is_input(operand, region)]


def _is_input(value: Value, region: dict[Block, None]) -> bool:
    return isinstance(value, Local) and not (isinstance(value, Instruction) and value.block in region)


def _is_marker(user: Instruction) -> bool:
    return isinstance(user, Call) and user.lifetime_pointer is not None
