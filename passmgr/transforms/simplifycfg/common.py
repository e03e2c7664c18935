"""Keep one copy of code that several paths have: at the start of each, at the end of each, or as whole blocks.

Each path still runs the same operations in the same order, so nothing is speculated.
"""

from __future__ import annotations

from collections.abc import Hashable

from passmgr.ir import Alloca, Block, Br, Call, Function, Instruction, Phi, Store, Value
from passmgr.ir.internals import use_counts
from passmgr.ir.semantics import can_phi
from passmgr.transforms.tools.hints import loop_hints
from passmgr.transforms.tools.merging import can_share, keep_common_promises, operation_of

_LONGEST_TWIN = 12
_MOST_NEW_PHIS = 1
_MOST_SUNK = 16


def hoist_common(block: Block) -> None:
    """Move the instructions that all successors start with into the block."""
    sides = block.successors
    if len(sides) < 2 or type(sides[0].first) is not type(sides[1].first):
        return
    if any(side.predecessor_count != 1 or side is block or side.address_taken for side in sides):
        return
    while True:
        kept, *others = (side.first or side.terminator for side in sides)
        if kept.is_terminator or any(other.operands != kept.operands for other in others):
            return
        if not can_share(kept) or any(operation_of(other) != operation_of(kept) for other in others):
            return
        kept.insert_before(block.terminator)
        for other in others:
            keep_common_promises(kept, other)
            other.replace_with(kept)


def sink_common(join: Block) -> None:
    """Move a store or a call that several predecessors end with behind them, with a phi for an operand that differs."""
    for _ in range(_MOST_SUNK):
        ending = [
            last
            for source in join.predecessors
            if len(source.successors) == 1 and isinstance(last := source.terminator.previous, (Store, Call))
        ]
        if len({last.operands[-1] for last in ending}) == len(ending):
            return
        groups: dict[Hashable, list[Instruction]] = {}
        for last in ending:
            jump = last.block.terminator
            if type(jump) is Br and last.block is not join and not loop_hints(jump):
                fixed = last.operands if isinstance(last, Call) and last.intrinsic else last.operands[-1]
                users = last.users
                if can_share(last) and all(type(user) is Phi and user.block is join for user in users):
                    groups.setdefault((operation_of(last), fixed, frozenset(users)), []).append(last)
        alike = next((group for group in groups.values() if len(group) > 1 and _may_sink(group)), None)
        if alike is None:
            return
        sources = [each.block for each in alike]
        if len(sources) < join.predecessor_count:
            join = join.split_predecessors(sources, join.name and f"{join.name}.common")
        _sink(alike, join)


def _differing(alike: list[Instruction]) -> list[int]:
    model = alike[0].operands
    return [index for index in range(len(model)) if any(each.operands[index] is not model[index] for each in alike)]


def _may_sink(alike: list[Instruction]) -> bool:
    differing, model = _differing(alike), alike[0]
    for index in differing:
        values = [each.operands[index] for each in alike]
        if any(each.type is not values[0].type or type(each) is Alloca or not can_phi(each) for each in values):
            return False
    if not all(_only_passes_on(user, each) for each in alike for user in each.users):
        return False
    join = model.block.successors[0]
    is_from_join = any(isinstance(each, Instruction) and each.block is join for each in model.operands)
    return len(differing) <= _MOST_NEW_PHIS and not is_from_join


def _only_passes_on(user: Instruction, value: Instruction) -> bool:
    """Whether the user is a phi that takes the value on the edge from its block, and on no other."""
    is_next = type(user) is Phi and user.has_incoming(value.block) and user.value_from(value.block) is value
    return is_next and use_counts(value)[user] == 1


def _sink(alike: list[Instruction], join: Block) -> None:
    kept = alike[0].clone()
    for index in _differing(alike):
        incoming = [(each.operands[index], each.block) for each in alike]
        kept.set_operand(index, join.prepend(Phi(incoming[0][0].type, incoming)))
    kept.insert_before(join.first_non_phi)
    for phi in alike[0].users:
        phi.replace_with(kept)
    for each in alike:
        keep_common_promises(kept, each)
        each.erase()


def merge_twins(function: Function) -> None:
    """Keep one of each set of small blocks that do the same and then go on, or end, in the same way."""
    seen: dict[Hashable, Block] = {}
    unread: dict[Hashable, Block | None] = {}  # The first block of each outline, until a second one turns up.
    for block in reversed(function.reverse_postorder()[1:]):
        if len(block.successors) > 1 or len(block.instructions) > _LONGEST_TWIN:
            continue
        outline = block.successors, *map(type, block.instructions)
        first = unread.setdefault(outline, block)
        if first is block:
            continue
        if first is not None:
            unread[outline] = None
            seen.setdefault(_content(first), first)
        key = _content(block)
        twin = block if key is None else seen.setdefault(key, block)
        if twin is not block:
            for kept, other in zip(twin.instructions, block.instructions, strict=True):
                keep_common_promises(kept, other)
            for source in block.predecessors:
                source.retarget(block, twin)
            function.remove_blocks([block])


def _content(block: Block) -> Hashable:
    """What twins share. Whatever they read from outside dominates both, and so every way into either."""
    instructions, end = block.instructions, block.terminator
    if end.opcode not in ("br", "ret", "resume", "unreachable"):
        return None
    if len(end.targets) > 1 or block.address_taken or block in end.targets or loop_hints(end):
        return None
    if type(block.first) is Phi or not all(map(can_share, instructions)):
        return None
    if any(source.terminator.opcode not in ("br", "switch", "invoke") for source in block.predecessors):
        return None
    phis = [phi for target in end.targets for phi in target.phis]
    for each in instructions:
        if any(user.block is not block and not _only_passes_on(user, each) for user in each.users):
            return None
    places: dict[Value, int] = {each: index for index, each in enumerate(instructions)}
    reads = [*(each.operands for each in instructions), [phi.value_from(block) for phi in phis]]
    wiring = tuple(tuple([places.get(operand, operand) for operand in operands]) for operands in reads)
    return tuple(map(operation_of, instructions)), wiring, end.targets
