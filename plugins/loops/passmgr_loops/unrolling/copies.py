"""Unrolling, peeling and versioning, which all copy a loop's body.

Each copy runs just the instructions that its iteration would have run, and keeps every exit but those that the trip
count rules out. The loop must be in canonical form, and its `Loop` is out of date afterwards.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, cast

from passmgr.analyses import Loop, is_well_defined
from passmgr.errors import IRError
from passmgr.ir import I1, Block, Builder, CondBr, ConstantInt, Phi, Value
from passmgr.ir.semantics import copy_obstacle
from passmgr.transforms import copy_blocks, erase_dead
from passmgr_loops.body import Body, ends_of, exit_branch, is_invariant, named, stay_and_leave
from passmgr_loops.edits import fold_constants, forget_outside, join_to_predecessor
from passmgr_loops.evolution.emission import Emitter
from passmgr_loops.evolution.result import Evolution
from passmgr_loops.hints import set_hint

_Decide = Callable[[Block, int], bool | None]
"""Whether an exiting block stays in the loop in the copy of some number. None if that is not known."""


def unroll(loop: Loop, n: int, *, remainder: bool = False) -> None:
    """Make each trip round a loop do `n` iterations. If it can have no more than `n`, no loop is left.

    Exit tests that a constant trip count settles go. With `remainder`, so does one whose count is known at run time:
    the unrolled loop does all that it can without that test, and the original then does the last 1 to `n` iterations.
    """
    _check(loop, n, "unroll", is_chosen=remainder)
    evolution = Evolution(loop.forest)
    most = evolution.most_iterations(loop)
    if most is not None and most < n:
        unroll_fully(loop, evolution)
    elif not remainder:
        unroll_partly(loop, n, evolution)
    elif (exiting := counted_exit(loop, evolution, n)) is None:
        raise IRError("cannot unroll the loop with a remainder: its trip count is not known")
    else:
        unroll_with_remainder(loop, n, exiting, emit_count(loop, exiting, evolution))
    loop.forest.function.remove_unreachable_blocks()


def peel(loop: Loop, n: int = 1) -> None:
    """Run the first `n` iterations of a loop in copies of its body, before it."""
    _check(loop, n, "peel", is_chosen=False)
    peel_iterations(loop, n)
    loop.forest.function.remove_unreachable_blocks()


def version(loop: Loop, condition: Value) -> dict[Value, Value]:
    """Run the loop if `condition` holds, and a new copy of it otherwise. Return each block's and instruction's copy.

    The condition must be at hand in the preheader. It is frozen if it may be poison.
    """
    _check(loop, 1, "version", is_chosen=True)
    if condition.type is not I1 or not is_invariant(condition, loop):
        raise IRError("cannot version the loop: the condition must be an i1 from outside it")
    preheader, header, blocks = ends_of(loop)[0], loop.header, blocks_in_order(loop)
    if not is_well_defined(condition):
        condition = Builder.at_end(preheader).freeze(condition)
    _hide_from_debugger(blocks)
    own = preheader.split_edge(header, named(header, "preheader"))
    values: dict[Value, Value] = {}
    other = copy_blocks([own, *blocks], values, before=own)[0]
    preheader.set_terminator(CondBr(condition, own, other))
    del values[own], values[own.terminator]
    return values


def unrolling_obstacle(loop: Loop, *, is_chosen: bool = False) -> str | None:
    """Why a loop cannot be copied, or None. Say `is_chosen` for `version` and for unrolling with a remainder."""
    blocks = loop.blocks
    if loop.preheader is None or loop.latch is None:
        return "it has no preheader, or several latches"
    if any(block.address_taken or block.terminator.opcode in ("indirectbr", "callbr") for block in blocks):
        return "it has an indirect branch, or a block whose address is taken"
    if any(block.is_pad and block.first_non_phi.opcode != "landingpad" for block in (*blocks, *loop.exits)):
        return "it unwinds to a funclet"
    for value in (each for block in blocks for each in block.instructions):
        for user in (each for each in value.users if each.block not in loop):
            if type(user) is not Phi or any(each is value and source not in loop for each, source in user.incoming):
                return "it is not in loop-closed SSA form"
    return copy_obstacle(blocks, "thread" if is_chosen else "unroll")


def _check(loop: Loop, n: int, verb: str, is_chosen: bool) -> None:
    if n < 1:
        raise IRError(f"cannot {verb} the loop: the count must be at least 1, not {n}")
    if obstacle := unrolling_obstacle(loop, is_chosen=is_chosen):
        raise IRError(f"cannot {verb} the loop: {obstacle}")


# What the passes use. These may leave blocks outside the loop that nothing leads to.


def unroll_fully(loop: Loop, evolution: Evolution) -> None:
    """Replace a loop by a copy of its body for each iteration that it can have."""
    most = evolution.most_iterations(loop)
    assert most is not None
    counts = _constant_counts(loop, evolution)
    preheader, _ = ends_of(loop)
    chain = _chain(loop, most + 1, lambda block, number: number < counts[block] if block in counts else None)
    end = loop.function.add_block("unreachable", before=loop.header)
    Builder.at_end(end).unreachable()
    chain.latch.retarget(loop.header, end)
    preheader.retarget(loop.header, chain.blocks[0])
    loop.function.remove_blocks(loop.blocks)
    _tidy([*chain.blocks, end])


def unroll_partly(loop: Loop, n: int, evolution: Evolution) -> None:
    """Replace a loop by one of `n` copies of its body."""
    counts = _constant_counts(loop, evolution)
    multiples = {}  # The exits whose trip count is a multiple of `n`, although it is not constant.
    for block in evolution.exits(loop).conditions if n & (n - 1) == 0 else ():
        exact = evolution.count(loop, block).exact
        if exact and 1 << evolution.on_entry(loop).low_zeros(exact.shifted(1)) >= n:
            multiples[block] = n - 1
    last = multiples | {block: count % n for block, count in counts.items()}
    header, chain = _cycle(loop, n, lambda block, number: True if last.get(block, number) != number else None)
    _close_cycle(loop, header, chain, chain.latch)
    chain.latch.retarget(loop.header, header, {phi: phi.value_from(chain.latch) for phi in header.phis})
    loop.function.remove_blocks(loop.blocks)
    _tidy([header, *chain.blocks])


def unroll_with_remainder(loop: Loop, n: int, exiting: Block, count: Value) -> None:
    """Put before a loop one of `n` copies that lacks the test of `exiting`. That exit has the given count."""
    (preheader, latch), original, function = ends_of(loop), loop.header, loop.function
    builder = Builder.at_end(preheader)
    rounds = builder.and_(count, -n) if n & (n - 1) == 0 else builder.sub(count, builder.urem(count, n))
    is_short = builder.icmp("eq", rounds, 0)
    starts = {phi: phi.value_from(preheader) for phi in original.phis}
    header, chain = _cycle(loop, n, lambda block, number: True if block is exiting else None)

    bottom = function.add_block(named(latch, "unrolled"), before=original)
    chain.latch.retarget(original, bottom)
    _close_cycle(loop, header, chain, bottom)
    left = header.prepend(Phi(count.type, [(rounds, preheader)], "left"))
    builder = Builder.at_end(bottom)
    builder.location = latch.terminator.location
    left.set_incoming(bottom, builder.sub(left, n, name="left.next"))
    builder.cond_br(builder.icmp("ne", left.value_from(bottom), 0), header, original)
    bottom.terminator.set_metadata("llvm.loop", latch.terminator.get_metadata("llvm.loop"))
    preheader.set_terminator(CondBr(is_short, original, header))
    for phi, start in starts.items():
        phi.set_incoming(preheader, start)
        phi.set_incoming(bottom, chain.following[phi])
    for each in (bottom, latch):
        set_hint(each, "unroll.disable", dropping="unroll.")
    _tidy([header, *chain.blocks, bottom])


def peel_iterations(loop: Loop, n: int) -> None:
    """Put `n` copies of a loop's body before it."""
    preheader, _ = ends_of(loop)
    chain = _chain(loop, n, lambda block, number: None)
    preheader.retarget(loop.header, chain.blocks[0])
    for phi, value in chain.following.items():
        phi.set_incoming(chain.latch, value)
    _tidy(chain.blocks)


def counted_exit(loop: Loop, evolution: Evolution, n: int) -> Block | None:
    """The last exiting block whose count is known, in a type that can hold `n`."""
    for block in reversed(evolution.exits(loop).conditions):
        exact = evolution.count(loop, block).exact
        if exact is not None and n < 1 << exact.bits and exit_branch(block, loop):
            return block
    return None


def emit_count(loop: Loop, exiting: Block, evolution: Evolution) -> Value:
    """Compute an exit's count in the preheader. If it would be poison, the loop never gets to test that exit."""
    exact = evolution.count(loop, exiting).exact
    assert exact is not None
    return Emitter(evolution, Builder.at_end(ends_of(loop)[0])).defined(exact)


def blocks_in_order(loop: Loop) -> list[Block]:
    """All of a loop's blocks, each after those that lead to it but for back edges."""
    order: list[Block] = []
    pending: list[tuple[Block, Loop | None]] = [(loop.header, loop)]
    while pending:
        block, opened = pending.pop()
        if opened is None or opened.latch is None:
            order += opened.blocks if opened else [block]
        else:
            body = Body(opened)
            pending += [(each, body.inner.get(each)) for each in reversed(body.order)]
    return order


class _Chain(NamedTuple):
    """Copies of the body, one leading to the next. The last one's `latch` leads to the loop's own header."""

    blocks: list[Block]
    latch: Block
    following: dict[Phi, Value]
    """What each phi of the header would be after the last copy."""


def _chain(loop: Loop, n: int, decide: _Decide, starts: dict[Phi, Value] | None = None) -> _Chain:
    (preheader, latch), header, blocks = ends_of(loop), loop.header, blocks_in_order(loop)
    _hide_from_debugger(blocks)
    current = starts or {phi: phi.value_from(preheader) for phi in header.phis}
    branches = {block: branch for block in loop.own_blocks if (branch := exit_branch(block, loop))}
    made: list[Block] = []
    previous = None
    for number in range(n):
        values: dict[Value, Value] = dict(current.items())
        copies = copy_blocks(blocks, values, before=header)
        if previous is not None:
            previous.retarget(header, copies[0])
        previous = cast(Block, values[latch])
        previous.terminator.set_metadata("llvm.loop", None)
        previous.terminator.set_targets([header if each is copies[0] else each for each in previous.terminator.targets])
        for block, branch in branches.items():
            if (stays := decide(block, number)) is not None:
                truth = stays == (branch.if_true is stay_and_leave(branch, loop)[0])
                cast(Block, values[block]).terminator.set_operand(0, ConstantInt(I1, int(truth)))
        current = {phi: values.get(phi.value_from(latch), phi.value_from(latch)) for phi in current}
        made += copies
    assert previous is not None
    return _Chain(made, previous, current)


def _cycle(loop: Loop, n: int, decide: _Decide) -> tuple[Block, _Chain]:
    """A chain behind a new header, to which the preheader now leads."""
    preheader, _ = ends_of(loop)
    header = loop.function.add_block(named(loop.header, "unrolled"), before=loop.header)
    phis = {
        phi: header.append(Phi(phi.type, [(phi.value_from(preheader), preheader)], phi.name))
        for phi in loop.header.phis
    }
    chain = _chain(loop, n, decide, dict(phis.items()))
    Builder.at_end(header).br(chain.blocks[0])
    preheader.retarget(loop.header, header)
    return header, chain


def _close_cycle(loop: Loop, header: Block, chain: _Chain, bottom: Block) -> None:
    for phi, value in zip(header.phis, chain.following.values(), strict=True):
        phi.set_incoming(bottom, value)
    if bottom is chain.latch:
        bottom.terminator.set_metadata("llvm.loop", loop.latches[0].terminator.get_metadata("llvm.loop"))
        set_hint(bottom, "unroll.disable", dropping="unroll.")


def _constant_counts(loop: Loop, evolution: Evolution) -> dict[Block, int]:
    counts = {block: evolution.count(loop, block).constant for block in evolution.exits(loop).conditions}
    return {block: count for block, count in counts.items() if count is not None}


def _hide_from_debugger(blocks: list[Block]) -> None:
    forget_outside((each for block in blocks for each in block.instructions), set(blocks))


def _tidy(blocks: list[Block]) -> None:
    left = fold_constants(blocks)
    erase_dead([each for block in left for each in block.instructions if not each.is_used])
    for block in left[1:]:
        join_to_predecessor(block)
