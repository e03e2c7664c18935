"""Folds what a counter's range settles, and makes one counter of two that are always equal."""

from __future__ import annotations

from passmgr import LoopPass
from passmgr.analyses import LinearForm, Loop
from passmgr.ir import Add, BinaryOp, ConstantInt, ICmp, Instruction, IntType, Load, Phi, SDiv, SRem, UDiv, URem, Value
from passmgr.transforms import erase_dead
from passmgr_loops.body import ends_of, exit_branch, is_invariant
from passmgr_loops.evolution.result import Evolution
from passmgr_loops.indvars.exits import erase_idle_counters


def simplify_users(pass_: LoopPass, loop: Loop, evolution: Evolution) -> None:
    """Fold comparisons of counters, and make their divisions unsigned or needless."""
    found: list[tuple[Instruction, Value | int]] = []
    ending = _only_exit_test(loop)
    for block in loop.own_blocks:
        for each in block.instructions:
            if (
                not isinstance(each, (ICmp, SDiv, SRem, URem))
                or each is ending
                or not _has_counter(each, loop, evolution)
            ):
                continue
            if isinstance(each, ICmp):
                if (answer := evolution.decide(each)) is not None:
                    found.append((each, int(answer)))
            elif (simpler := _simpler_division(each, loop, evolution)) is not None:
                found.append((each, simpler))
    for old, new in reversed(found):
        if old.is_erased:
            continue
        pass_.remark(f"simplified {old.opcode} by the range of a counter", old)
        pass_.count("users of counters simplified")
        operands = list(old.operands)
        old.replace_with(new)
        erase_dead(each for each in operands if each is not new)


def _only_exit_test(loop: Loop) -> Value | None:
    """It has one answer only in a loop that never ends, or that never goes round, which `loop-deletion` finds."""
    branch = exit_branch(ends_of(loop)[1], loop)
    return branch.condition if branch and [each.predecessor_count for each in loop.exits] == [1] else None


def _has_counter(instruction: Instruction, loop: Loop, evolution: Evolution) -> bool:
    for operand in instruction.operands:
        if type(operand) is not Load and not is_invariant(operand, loop):
            counter = evolution.recurrence(operand, loop)
            if counter and not counter.step.is_zero:
                return True
    return False


def _simpler_division(division: BinaryOp, loop: Loop, evolution: Evolution) -> Value | None:
    bounds, (lhs, rhs) = evolution.at(division.block), map(evolution.of, division.operands)
    if type(division) is URem:
        return division.lhs if bounds.proves("ult", lhs, rhs) else None
    if evolution.is_natural(division.lhs, loop) and bounds.range(rhs).smin >= 0:
        return (UDiv if type(division) is SDiv else URem)(division.lhs, division.rhs, division.flags, division.name)
    return None


def merge_counters(pass_: LoopPass, loop: Loop, evolution: Evolution) -> None:
    """Replace a counter by an earlier one with the same start and step."""
    preheader, latch = ends_of(loop)
    first: dict[tuple[LinearForm, Value], Phi] = {}
    pairs = []
    for phi in loop.header.phis:
        step = phi.value_from(latch)
        is_plain = type(step) is Add and step.lhs is phi and type(step.rhs) is ConstantInt
        if is_plain and type(phi.type) is IntType:
            pairs.append((first.setdefault((evolution.of(phi), phi.value_from(preheader)), phi), phi))
    for kept, twin in pairs:
        if kept is not twin:
            pass_.remark("merged two counters that are always equal", twin)
            pass_.count("counters merged")
            step, other = kept.value_from(latch), twin.value_from(latch)
            assert isinstance(step, Add) and isinstance(other, Add)
            step.intersect_flags(other)
            twin.replace_with(kept)
            if step.block is other.block:
                earlier, later = (step, other) if step.comes_before(other) else (other, step)
                earlier.intersect_flags(later)
                later.replace_with(earlier)
    erase_idle_counters(loop)
