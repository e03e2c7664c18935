"""Proves that recurrences do not wrap, and so moves extensions inside them.

Here `nsw` says that the signed reading of a value is just `start + step * n` in each iteration that runs, with the
step read as signed. `nuw` says the same of the unsigned reading, so a counter that falls to zero has it too.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from passmgr.analyses import LinearForm, Loop
from passmgr.ir import BinaryOp, ConstantInt, Instruction, Phi, SExt, Value, ZExt
from passmgr_loops.evolution.algebra import Recurrence, constant
from passmgr_loops.evolution.bounds import Bounds, Relation, limits
from passmgr_loops.evolution.counters import BOTH_FLAGS, cycle_of, step_of

if TYPE_CHECKING:
    from passmgr_loops.evolution.result import Evolution

_LONGEST_CHAIN = 16


def promised_flags(evolution: Evolution, value: Value, counter: Recurrence, loop: Loop) -> frozenset[str]:
    """The flags that a recurrence has from those of its instructions: it would be poison otherwise.

    `i - 1` may be poison at first and fine later, and so have a start that wrapped. That cannot be so if each iteration
    branches on it, or if it lies ahead of its counter.
    """
    is_tested = any(value in test.operands for test, _ in evolution.exits(loop).comparisons)
    direction = 0 if counter.step.terms else counter.step.constant
    needs = {flag: flag for flag in ("nuw", "nsw")}  # What the value further down must have for each to hold.
    for _ in range(_LONGEST_CHAIN):
        if type(value) is Phi and value.block is loop.header:
            cycle = cycle_of(value, loop, evolution.width(value), evolution.layout)
            return frozenset(flag for flag, needed in needs.items() if cycle and needed in cycle.flags)
        if not isinstance(value, Instruction) or loop.forest.innermost(value.block) is not loop:
            break
        if type(value) is SExt or (type(value) is ZExt and "nneg" in value.flags and is_tested):
            value, needs = (
                value.value,
                {f: "nsw" for f, needed in needs.items() if needed == "nsw" or type(value) is ZExt},
            )
        elif type(value) is ZExt:
            value, needs = value.value, dict.fromkeys(needs, "nuw")
        elif step := step_of(value, loop, evolution.layout):
            if not is_tested and (step.parts or step.offset * direction <= 0):
                break
            value, needs = step.source, {flag: needed for flag, needed in needs.items() if needed in step.flags}
        else:
            break
    return frozenset()


def proved_flags(evolution: Evolution, counter: Recurrence, loop: Loop, promised: frozenset[str]) -> frozenset[str]:
    """Those flags, with what follows from them, from the loop's greatest count, and from its exit tests."""
    if counter.step.terms or promised == BOTH_FLAGS:
        return promised
    bounds, step, flags = evolution.on_entry(loop), counter.step.constant, set(promised)
    most = evolution.most_iterations(loop)
    for flag, signed in (("nsw", True), ("nuw", False)):
        if flag not in flags:
            (least, greatest), (low, high) = limits(counter.step.bits, signed), bounds.span(counter.start, signed)
            fits = most is not None and least <= low + step * most and high + step * most <= greatest
            if fits or not step or _is_held_back(evolution, counter, loop, signed):
                flags.add(flag)
    if bounds.range(counter.start).smin >= 0 and ("nsw" if step > 0 else "nuw") in flags:
        return BOTH_FLAGS  # It stays between zero and the greatest signed number.
    return frozenset(flags)


def _is_held_back(evolution: Evolution, counter: Recurrence, loop: Loop, signed: bool) -> bool:
    """Whether an exit test, on the counter or on its next value, ends the loop before it can wrap."""
    algebra, bounds = evolution.algebra, evolution.on_entry(loop)
    bits, step = counter.step.bits, counter.step.constant
    least, greatest = limits(bits, signed)
    towards = "us"[signed] + ("l" if step > 0 else "g")

    def room(form: LinearForm) -> int:
        low, high = bounds.span(form, signed)
        return greatest - high if step > 0 else low - least

    for test, kept in evolution.exits(loop).comparisons:
        if evolution.width(test.lhs) == bits:
            relation = Relation(kept, evolution.of(test.lhs), evolution.of(test.rhs))
            for predicate, lhs, bound in (relation, relation.swapped()):
                tested = algebra.split(lhs, loop)
                if tested is None or tested.step != counter.step:
                    continue
                is_next = tested.start == counter.start.shifted(step)
                if tested.start != counter.start and not (is_next and room(counter.start) >= abs(step)):
                    continue
                if predicate[:2] == towards and room(bound) + (predicate[2] == "t") >= abs(step):
                    return True
                is_met = predicate == "ne" and abs(step) == 1 and algebra.is_invariant(bound, loop)
                if is_met and bounds.proves(towards + "e", tested.start, bound):
                    return True
    return False


def extend(evolution: Evolution, value: Value, bits: int, signed: bool) -> LinearForm:
    """The form of a value's extension, as a sum of extensions wherever nothing wraps."""
    algebra, form = evolution.algebra, evolution.of(value)
    if not form.terms or not isinstance(value, Instruction):
        return extend_sum(evolution, form, bits, signed, evolution.anywhere)
    if isinstance(value, BinaryOp) and ("nsw" if signed else "nuw") in value.flags | _implied(value):
        lhs = evolution.extended(value.lhs, bits, signed)
        if value.opcode != "shl":
            rhs = evolution.extended(value.rhs, bits, signed)
            return algebra.multiply(lhs, rhs) if value.opcode == "mul" else lhs.plus(rhs, -(value.opcode == "sub") | 1)
        if type(value.rhs) is ConstantInt and value.rhs.value < form.bits:
            return lhs.times(1 << value.rhs.value)
    loop = evolution.forest.innermost(value.block)
    counter = loop and algebra.split(form, loop)
    if loop and counter and not counter.step.is_zero and ("nsw" if signed else "nuw") in evolution.flags(value, loop):
        bounds = evolution.on_entry(loop)
        start = extend_sum(evolution, counter.start, bits, signed, bounds)
        if type(value) is Phi and value.block is loop.header:
            first = next(each for each, source in value.incoming if source not in loop)
            if not algebra.is_invariant(counter.start, loop.parent or loop):
                start = evolution.extended(first, bits, signed)
        return algebra.join(Recurrence(start, extend_sum(evolution, counter.step, bits, True, bounds)), loop)
    return extend_sum(evolution, form, bits, signed, evolution.anywhere)


def _implied(value: BinaryOp) -> frozenset[str]:
    return BOTH_FLAGS if "disjoint" in value.flags else frozenset()


def extend_sum(evolution: Evolution, form: LinearForm, bits: int, signed: bool, bounds: Bounds) -> LinearForm:
    """Extend each atom instead, if the sum of whole numbers fits."""
    algebra = evolution.algebra
    if not form.terms:
        return algebra.resize(form, bits, signed)
    low = high = form.constant
    total = constant(form.constant, bits)
    for atom, factor in form.terms:
        part = LinearForm.of_atom(atom, form.bits)
        ends = [factor * end for end in bounds.span(part, signed)]
        low, high = low + min(ends), high + max(ends)
        total = total.plus(evolution.extend_atom(part, bits, signed), factor)
    least, greatest = limits(form.bits, signed)
    return total if least <= low and high <= greatest else algebra.resize(form, bits, signed)
