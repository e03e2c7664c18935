"""The clean-up that any pass which edits edges wants afterwards."""

from __future__ import annotations

from passmgr.ir import Block, Br, CondBr, ConstantInt, Function, Instruction, Phi, Poison, Switch, Undef, Value
from passmgr.ir.internals import use_counts
from passmgr.ir.semantics import can_join
from passmgr.transforms.dce import erase_dead
from passmgr.transforms.tools.hints import loop_hints

_MOST_ROUNDS = 16
_MOST_WAYS = 64
_MOST_ENTRIES = 20_000  # Of phis, to be written so as to save one jump.
_DECIDED = frozenset({ConstantInt, Undef, Poison})


def tidy_cfg(function: Function) -> None:
    """Fold constant branches, and remove unreachable blocks, trivial phis, empty blocks and needless jumps."""
    for _ in range(_MOST_ROUNDS):
        function.remove_unreachable_blocks()
        order = function.reverse_postorder()
        if not _fold_constants(function, order):
            revision = function.cfg_revision
            jumping = [block for block in order if len(block.successors) == 1]
            for block in jumping:  # From the top down, so that no instruction is moved twice.
                if not block.is_erased:
                    _absorb_successors(block)
            _skip_empty_blocks(order, {block for block in jumping if _is_worth_skipping(block)})
            if function.cfg_revision == revision:
                return
    function.remove_unreachable_blocks()


def _fold_constants(function: Function, order: tuple[Block, ...]) -> bool:
    """Fold phis and branches, and say whether a loop may have been cut off."""
    folded = False
    for block in order:
        if folded and not block.predecessor_count:
            function.remove_blocks([block])
            continue
        if type(block.first) is Phi:
            _fold_phis(block)
        tested = block.terminator.operands
        if tested and (len(block.successors) == 1 or type(tested[0]) in _DECIDED):
            folded |= _fold_terminator(block)
    return folded and function.remove_unreachable_blocks()


def _fold_phis(block: Block) -> None:
    for phi in block.phis:
        only: Value | None = None
        for value in phi.operands:
            if value is not phi and value is not only:
                if only is not None:
                    break
                only = value
        else:
            if only is None or (isinstance(only, Instruction) and phi in only.operands and type(only) is not Phi):
                only = Poison(phi.type)  # The block has just become unreachable.
            phi.replace_with(only)


def _fold_terminator(block: Block) -> bool:
    terminator = block.terminator
    if not isinstance(terminator, (CondBr, Switch)):
        return False
    value = terminator.operands[0]
    if len(block.successors) == 1 or isinstance(value, (Undef, Poison)):
        target = terminator.targets[0]
    elif isinstance(value, ConstantInt):
        target = terminator.target_for(value) if isinstance(terminator, Switch) else terminator.targets[not value.value]
    else:
        return False
    block.jump_to(target)
    erase_dead([value])
    return True


def _absorb_successors(block: Block) -> None:
    while len(block.successors) == 1 and (successor := block.successors[0]).predecessor_count == 1:
        if (
            type(block.terminator) is not Br
            or successor.address_taken
            or successor is block
            or not can_join(block, successor)
        ):
            return
        successor.merge_into_predecessor()


def _is_empty(block: Block) -> bool:
    first = type(block.first)
    return first is Br or (first is Phi and type(block.first_non_phi) is Br)


def _is_worth_skipping(block: Block) -> bool:
    """Whether it is empty, and not a join whose many ways in would each need an entry in many phis."""
    if not _is_empty(block):
        return False
    ways = block.predecessor_count
    return ways <= _MOST_WAYS or ways * len(block.successors[0].phis) <= _MOST_ENTRIES


def _skip_empty_blocks(order: tuple[Block, ...], empty: set[Block]) -> None:
    if not empty:
        return
    position = dict(zip(order, range(len(order)), strict=True))
    for block in reversed(order):  # From the bottom up, so that a chain of empty blocks goes at once.
        if not empty.isdisjoint(block.successors) and not block.is_erased:
            _skip_empty_successors(block, empty, position)
            if _is_worth_skipping(block):
                empty.add(block)


def _skip_empty_successors(block: Block, candidates: set[Block], position: dict[Block, int]) -> None:
    terminator = block.terminator
    if not isinstance(terminator, (Br, CondBr, Switch)):
        return
    detours: dict[Block, Block] = {}
    reached = set(block.successors)
    bypassed: list[Block] = []  # Those whose entries in phis now name `block`.
    for empty in block.successors:
        target = _forwards_to(empty) if empty in candidates else None
        if target is None or empty is block or (target in candidates and _forwards_to(target) is not None):
            continue
        is_latch = position[target] <= position[empty]
        if is_latch and not _may_become_latch(block, empty, position, detours):
            continue
        if target not in reached and empty.predecessor_count == 1 and not empty.phis and not empty.address_taken:
            bypassed.append(empty)
            for phi in target.phis:
                phi.replace_incoming_block(empty, block)
        elif not _add_entries(block, empty, target):
            continue
        detours[empty] = target
        reached.add(target)
        if is_latch and (loop := empty.terminator.get_metadata("llvm.loop")):
            terminator.set_metadata("llvm.loop", loop_hints(terminator) or loop)
    if detours:
        terminator.set_targets([detours.get(old, old) for old in terminator.targets])
        for empty in bypassed:
            empty.terminator.erase()
        for empty in detours:
            empty.remove_phi_entries(block)
        block.function.remove_blocks(
            [empty for empty in detours if not empty.predecessor_count and not empty.address_taken]
        )
        _fold_terminator(block)


def _add_entries(block: Block, empty: Block, target: Block) -> bool:
    """Give the phis of `target` what they would get from `block` by way of `empty`, unless one has another value."""
    phis, values = target.phis, []
    for phi in phis:
        values.append(_seen_from(block, empty, phi.value_from(empty)))
        if phi.has_incoming(block) and phi.value_from(block) is not values[-1]:
            return False
    for phi, value in zip(phis, values, strict=True):
        phi.set_incoming(block, value)
    return True


def _forwards_to(block: Block) -> Block | None:
    """Where a block jumps, if it does nothing else and its phis only feed the phis there."""
    last = block.terminator
    if type(last) is not Br or (last.previous is not None and type(last.previous) is not Phi):
        return None
    target = last.targets[0]
    for phi in block.phis:
        for user, uses in use_counts(phi).items():
            if not isinstance(user, Phi) or user.block is not target or uses > 1 or user.value_from(block) is not phi:
                return None
    return target


def _may_become_latch(block: Block, empty: Block, position: dict[Block, int], detours: dict[Block, Block]) -> bool:
    """A block that skips a latch takes its hints. One such as `mustprogress` may not pass to another loop."""
    own = loop_hints(block.terminator)
    if own is not None or loop_hints(empty.terminator) is None:
        return own == loop_hints(empty.terminator)
    others = (detours.get(each, each) for each in block.successors)
    return len(block.successors) <= _MOST_WAYS and all(position[to] > position[block] for to in others)


def _seen_from(source: Block, block: Block, value: Value) -> Value:
    return value.value_from(source) if isinstance(value, Phi) and value.block is block else value
