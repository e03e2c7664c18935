"""Chooses how to unroll a loop. The rules and the limits follow LLVM's for x86-64."""

from __future__ import annotations

from typing import Literal, NamedTuple

import passmgr
from passmgr import option
from passmgr.analyses import Loop
from passmgr.ir import Block, Builder, CallBase, CondBr, Constant, ConstantInt, ICmp, Phi, Switch, Value
from passmgr.ir.folding import simplify
from passmgr_loops.body import ends_of, exit_branch, is_invariant
from passmgr_loops.evolution.emission import Emitter
from passmgr_loops.evolution.result import Evolution
from passmgr_loops.hints import hints_of
from passmgr_loops.size import cost_of, wants_small_code
from passmgr_loops.unrolling.copies import blocks_in_order, counted_exit, unrolling_obstacle

_BACK_EDGE = 2  # The comparison and the branch, which are not repeated.
_PRAGMA_SIZE = 16_384
_MOST_SIMULATED = 10
_GREATEST_BOOST = 4
_GREATEST_UPPER_BOUND = 8
_GREATEST_RUNTIME_COUNT = 8
_DEAREST_COUNT = 6
_MOST_PEELED = 4


class FullOptions(passmgr.Options):
    """The options of `loop-unroll-full`."""

    threshold: int = option(150, "The greatest size of a loop that is unrolled in full or peeled", ge=0)
    peeling: bool = option(True, "Peel off the first iterations, if the rest is then simpler")
    only_when_forced: bool = option(False, "Unroll only the loops whose metadata asks for it")


class UnrollOptions(FullOptions):
    """The options of `loop-unroll`."""

    partial: bool = option(True, "Unroll in part a small loop whose trip count is constant")
    runtime: bool = option(True, "Unroll, with a remainder, a small loop whose trip count is known at run time")
    upperbound: bool = option(True, "Unroll in full a loop of which only a small greatest trip count is known")
    partial_threshold: int = option(28, "The greatest size of a loop that is unrolled in part", ge=0)


class Choice(NamedTuple):
    """What to do, and with how many copies. `exiting` is the exit whose test a remainder spares."""

    kind: Literal["full", "partial", "remainder", "peel"]
    copies: int
    exiting: Block | None = None


def choose(loop: Loop, size: int, evolution: Evolution, options: FullOptions) -> Choice | str:
    """How to unroll a loop of some size, or why not to."""
    hints = hints_of(loop)
    asked = hints.get("unroll.count", 0)
    is_forced = asked > 1 or "unroll.full" in hints or "unroll.enable" in hints
    if "unroll.disable" in hints or asked == 1 or ("disable_nonforced" in hints and not is_forced):
        return "its metadata forbids it"
    if options.only_when_forced and not is_forced:
        return "its metadata does not ask for it"
    limit = _PRAGMA_SIZE if is_forced else 0 if wants_small_code(loop.function) else options.threshold
    if size > max(limit * _GREATEST_BOOST, 2 * options.threshold):
        return f"it has {size} instructions, which is too many"
    body = max(size - _BACK_EDGE, 1)
    choice: Choice | str | None = _full(loop, body, limit, asked, evolution, options)
    if choice is None and options.peeling and not is_forced and not loop.children and "peeled.count" not in hints:
        choice = _peeling(loop, size, limit, evolution)
    if choice is None and isinstance(options, UnrollOptions) and "unroll.full" not in hints:
        choice = _in_part(loop, body, asked, is_forced, evolution, options)
    if choice is None:
        most = evolution.most_iterations(loop)
        is_known = evolution.count(loop).constant is not None and most is not None
        return f"{(most or 0) + 1} copies would be too large" if is_known else "its trip count is not a constant"
    return choice if isinstance(choice, str) else unrolling_obstacle(loop, is_chosen=bool(choice.exiting)) or choice


def _full(loop: Loop, body: int, limit: int, asked: int, evolution: Evolution, options: FullOptions) -> Choice | None:
    most = evolution.most_iterations(loop)
    if most is None or 0 < asked <= most:
        return None
    trips = most + 1
    is_exact = any(evolution.count(loop, block).constant == most for block in evolution.exits(loop).conditions)
    may_guess = asked or limit == _PRAGMA_SIZE or (isinstance(options, UnrollOptions) and options.upperbound)
    if not is_exact and most and not (may_guess and trips <= max(_GREATEST_UPPER_BOUND, asked)):
        return None
    if not most or body * trips + _BACK_EDGE < max(limit, body + _BACK_EDGE + 1):
        return Choice("full", trips)
    if trips <= _MOST_SIMULATED and limit and not loop.children:
        unrolled, rolled = _simulate(loop, trips)
        if unrolled < limit * min(rolled / max(unrolled, 1), _GREATEST_BOOST):
            return Choice("full", trips)
    return None


def _simulate(loop: Loop, trips: int) -> tuple[int, int]:
    """The size of the copies once constants are folded, and how many instructions the loop runs as it is."""
    (preheader, latch), blocks = ends_of(loop), blocks_in_order(loop)
    current = {phi: phi.value_from(preheader) for phi in loop.header.phis}
    unrolled = rolled = 0
    for _ in range(trips):
        known: dict[Value, Value] = {phi: value for phi, value in current.items() if isinstance(value, Constant)}
        reached = {loop.header}
        for block in filter(reached.__contains__, blocks):
            for instruction in block.instructions[:-1]:
                operands = [known.get(each, each) for each in instruction.operands]
                is_new = type(instruction) is not Phi and any(each in known for each in instruction.operands)
                found = simplify(instruction, operands) if is_new and instruction.is_removable else None
                if isinstance(found, Constant):
                    known[instruction] = found
                rolled += cost_of(instruction)
                unrolled += 0 if found else cost_of(instruction)
            end = block.terminator
            chosen = known.get(end.operands[0]) if isinstance(end, CondBr | Switch) else None
            rolled += 1
            if isinstance(chosen, ConstantInt):
                reached.add(end.target_for(chosen) if isinstance(end, Switch) else end.targets[not chosen.value])
            else:
                reached.update(block.successors)
                unrolled += len(block.successors) > 1
        current = {phi: known.get(phi.value_from(latch), phi) for phi in current}
    return unrolled, rolled


def _peeling(loop: Loop, size: int, limit: int, evolution: Evolution) -> Choice | None:
    """Peel until a phi has become invariant, or a branch on the counter always goes one way."""
    most = min(limit // max(size, 1) - 1, _MOST_PEELED, evolution.most_iterations(loop) or _MOST_PEELED)
    latch = ends_of(loop)[1]
    if most < 1 or not exit_branch(latch, loop):
        return None
    wanted = [0]
    for phi in loop.header.phis:
        value: Value = phi
        for number in range(1, most + 1):
            if type(value) is not Phi or value.block is not loop.header:
                break
            value = value.value_from(latch)
            wanted += [number] * is_invariant(value, loop)
    for block in loop.own_blocks:
        test = block.terminator.operands[0] if type(block.terminator) is CondBr and block is not latch else None
        if type(test) is ICmp:
            wanted.append(settled_after(test, loop, evolution, most)[0])
    return Choice("peel", max(wanted)) if max(wanted) else None


def settled_after(test: ICmp, loop: Loop, evolution: Evolution, most: int) -> tuple[int, bool]:
    """After how many iterations a test on a counter stops changing, and at what. Zero if not within `most`."""
    counter = evolution.recurrence(test.lhs, loop)
    if counter is None or counter.step.terms or counter.step.is_zero or not is_invariant(test.rhs, loop):
        return 0, False
    bounds, step, bound = evolution.on_entry(loop), counter.step.constant, evolution.of(test.rhs)
    away, towards = ("g", "l") if step > 0 else ("l", "g")
    for sign, flag in (("s", "nsw"), ("u", "nuw")):
        if test.predicate[0] not in (sign, "e", "n") or flag not in evolution.flags(test.lhs, loop):
            continue
        is_equality = test.predicate in ("eq", "ne")
        is_strict = is_equality or test.predicate[1:] in (away + "t", towards + "e")
        beyond = sign + away + ("t" if is_strict else "e")
        for number in range(most + 1):
            if bounds.proves(beyond, counter.start.shifted(step * number), bound):
                return number, test.predicate == "ne" or test.predicate[1] == away
    return 0, False


def _in_part(
    loop: Loop, body: int, asked: int, is_forced: bool, evolution: Evolution, options: UnrollOptions
) -> Choice | str | None:
    limit = _PRAGMA_SIZE if asked else options.partial_threshold
    if not is_forced:
        calls = (each for block in loop.own_blocks for each in block.instructions if isinstance(each, CallBase))
        if wants_small_code(loop.function) or loop.children or any(not call.intrinsic for call in calls):
            return None
    room = (limit - _BACK_EDGE) // body
    if asked > room:
        return f"{asked} copies would be too large"
    trips = evolution.count(loop, loop.latch).constant
    if trips is not None and (options.partial or is_forced):
        divisors = [each for each in range(2, min(room, trips + 1) + 1) if (trips + 1) % each == 0]
        if asked or divisors or room > 1 or is_forced:
            return Choice("partial", asked or max(divisors, default=1 << max(room, 2).bit_length() - 1))
    copies = asked or min(1 << max(room, 1 + is_forced).bit_length() - 1, _GREATEST_RUNTIME_COUNT)
    if copies < 2:
        return f"two copies would have more than {limit} instructions"
    exiting = counted_exit(loop, evolution, copies)
    if exiting is None or "unroll.runtime.disable" in hints_of(loop) or unrolling_obstacle(loop, is_chosen=True):
        return Choice("partial", copies) if asked else "its trip count is not known on entry"
    exact, most = evolution.count(loop, exiting)
    assert exact is not None
    if not copies & (copies - 1) and 1 << evolution.on_entry(loop).low_zeros(exact.shifted(1)) >= copies:
        return Choice("partial", copies) if options.runtime or is_forced else None
    if not is_forced:
        if not options.runtime or (most is not None and most < _GREATEST_UPPER_BOUND):
            return None
        if len(loop.exit_edges) > 1:
            return "it has several exits"
        if Emitter(evolution, Builder.at_end(loop.header)).cost(exact) > _DEAREST_COUNT:
            return "its trip count is costly to compute"
    return Choice("remainder", copies, exiting)
