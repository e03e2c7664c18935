"""Splits a block round a new `if`, as LLVM's `SplitBlockAndInsertIfThen` does."""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.errors import IRError
from passmgr.ir import I1, Alloca, Block, Builder, CondBr, Instruction, Phi, Value
from passmgr.ir.semantics import must_precede_ret
from passmgr.transforms.tools.hints import set_branch_weights


def insert_if(
    condition: Value, before: Instruction, *, unreachable: bool = False, weights: Sequence[int] | None = None
) -> Builder:
    """Make a block that runs just before an instruction if `condition` holds, and return a builder for it.

    With `unreachable` it does not come back, which is right after a call of `abort`. `weights` says how often the
    condition is true and how often false.
    """
    (then,) = _insert_arms(condition, before, ["then"], weights)
    if unreachable:
        following = then.successors[0]
        then.terminator.erase()
        builder = Builder(then)
        builder.location = following.first_non_phi.location
        builder.unreachable()
    return Builder.at_end(then)


def insert_if_else(
    condition: Value, before: Instruction, *, weights: Sequence[int] | None = None
) -> tuple[Builder, Builder]:
    """`insert_if` with two arms. `Builder.before(before).phi(...)` can then join what they compute."""
    then, otherwise = _insert_arms(condition, before, ["then", "else"], weights)
    return Builder.at_end(then), Builder.at_end(otherwise)


def split_keeping_slots(before: Instruction) -> Block:
    """`Block.split_before`, but static slots stay in the entry block, outside which they would not be static."""
    head = before.block
    slots = [each for each in head.instructions if isinstance(each, Alloca) and each.is_static]
    tail = head.split_before(before)
    for slot in slots:
        if slot.block is tail:
            slot.insert_before(head.terminator)
    return tail


def _insert_arms(condition: Value, before: Instruction, names: list[str], weights: Sequence[int] | None) -> list[Block]:
    if not isinstance(condition, Value) or not isinstance(before, Instruction):
        raise IRError(f"an `if` takes a value and goes before an instruction, not {condition!r} and {before!r}")
    if condition.type is not I1:
        raise IRError(f"a condition has type i1, not {condition.type}")
    if isinstance(before, Phi) or before.is_pad:
        raise IRError(f"no `if` can go before '{before}', which must stay at the start of its block")
    if weights is not None and (len(weights) != 2 or min(weights) < 0):
        raise IRError("an `if` takes two weights, and neither may be negative")
    if before.previous is not None and must_precede_ret(before.previous):
        before = before.previous
    head, location = before.block, Builder.before(before).location
    tail = split_keeping_slots(before)
    arms = [head.function.add_block(name, before=tail) for name in names]
    for arm in arms:
        Builder(arm).br(tail).location = location
    head.set_terminator(CondBr(condition, arms[0], arms[1] if len(arms) > 1 else tail))
    set_branch_weights(head.terminator, weights)
    return arms
