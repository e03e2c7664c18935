"""The passes `loop-unroll` and `loop-unroll-full`.

    for (i = 0; i < 3; i++) f(i);       in full           f(0); f(1); f(2);
    for (i = 0; i < n; i++) s += a[i];  with a remainder  eight at a time, and then the loop as it was

As in LLVM, `loop-unroll` is a function pass, which comes last, and `loop-unroll-full` a loop pass, which comes early
so that other passes can simplify the copies.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from passmgr import Analyses, FunctionPass, LoopPass, Pass
from passmgr.analyses import Loop, Loops
from passmgr.ir import I32, Block, CondBr, ConstantInt, Function, ICmp
from passmgr.transforms import form_lcssa, simplify_loops
from passmgr_loops.body import ends_of
from passmgr_loops.edits import fold_constants
from passmgr_loops.effects import LoopEffects
from passmgr_loops.evolution import LoopRecurrences, evolution_at
from passmgr_loops.evolution.result import Evolution
from passmgr_loops.hints import set_hint
from passmgr_loops.size import size_of
from passmgr_loops.unrolling import copies
from passmgr_loops.unrolling.choice import Choice, FullOptions, UnrollOptions, choose, settled_after

_MOST_ROUNDS = 6
_DEEPEST_NEST = 8
_DONE = {
    "full": ("loops unrolled in full", "unrolled the loop in full, {} times"),
    "partial": ("loops unrolled in part", "unrolled the loop {} times"),
    "remainder": ("loops unrolled with a remainder", "unrolled the loop {} times, with a remainder"),
    "peel": ("loops peeled", "peeled off {} of the loop's iterations"),
}


class LoopUnrollFull(LoopPass):
    """Replace a loop of few iterations by copies of its body, or peel off the first that differ from the rest."""

    name = "loop-unroll-full"
    requires = (LoopRecurrences,)
    adds_effects = False
    cacheable = True
    Options = FullOptions

    def run(self, loop: Loop, analyses: Analyses) -> None:
        """Unroll or peel the loop, if that pays."""
        evolution = evolution_at(loop, analyses)
        if choice := _choose(self, loop, evolution, self.options):
            _prepare(loop, choice, evolution)()
            analyses.keep(LoopEffects)


class LoopUnroll(FunctionPass):
    """Unroll loops in full, in part or with a remainder, or peel them, by their size and their metadata."""

    name = "loop-unroll"
    requires = (Loops,)
    adds_effects = False
    cacheable = True
    Options = UnrollOptions

    def run(self, function: Function, analyses: Analyses) -> None:
        """Each round takes loops of which none holds another, so that the loops are found once for all of them."""
        waiting: set[Block] | None = None  # The headers of the loops that are still to be judged.
        for _ in range(_MOST_ROUNDS):
            simplify_loops(function, analyses[Loops])
            forest = analyses[Loops]
            form_lcssa(function, forest)
            evolution, chosen, later = Evolution(forest), [], set[Block]()
            evolution.follows_edits = False  # Every question is first asked before any loop is copied.
            for loop in reversed(list(forest)):
                is_due = loop.header not in later and (waiting is None or loop.header in waiting)
                if is_due and (choice := _choose(self, loop, evolution, self.options)):
                    chosen.append((loop, choice))
                elif loop.header not in later:
                    continue
                if loop.parent is not None:
                    later.add(loop.parent.header)
            for edit in [_prepare(loop, choice, evolution) for loop, choice in chosen]:
                edit()
            if chosen:
                function.remove_unreachable_blocks()
            if not later:
                break
            waiting = later


def _choose(pass_: Pass, loop: Loop, evolution: Evolution, options: FullOptions) -> Choice | None:
    if loop.preheader is None or loop.latch is None:
        choice: Choice | str = "an edge to its header cannot be split"
    elif _is_deep(loop):
        choice = "it holds too deep a nest of loops"
    else:
        choice = choose(loop, size_of(loop.blocks), evolution, options)
    if isinstance(choice, str):
        pass_.remark(f"not unrolled: {choice}", loop.header, "missed")
        return None
    statistic, remark = _DONE[choice.kind]
    pass_.count(statistic)
    pass_.remark(remark.format(choice.copies), loop.header)
    return choice


def _is_deep(loop: Loop) -> bool:
    level = [loop]
    for _ in range(_DEEPEST_NEST):
        level = [child for each in level for child in each.children]
    return bool(level)


def _prepare(loop: Loop, choice: Choice, evolution: Evolution) -> Callable[[], None]:
    """The edit for a choice. An answer found after another loop's edit could mix its old count and new start."""
    if choice.kind == "full":
        return partial(copies.unroll_fully, loop, evolution)
    if choice.kind == "partial":
        return partial(copies.unroll_partly, loop, choice.copies, evolution)
    if choice.kind == "peel":
        settled = {
            end: settled_after(end.condition, loop, evolution, choice.copies)
            for end in (block.terminator for block in loop.own_blocks)
            if type(end) is CondBr and type(end.condition) is ICmp
        }
        return partial(_peel, loop, choice.copies, settled)
    assert choice.exiting is not None
    count = copies.emit_count(loop, choice.exiting, evolution)
    return partial(copies.unroll_with_remainder, loop, choice.copies, choice.exiting, count)


def _peel(loop: Loop, n: int, settled: dict[CondBr, tuple[int, bool]]) -> None:
    """Peel, and then settle in the loop the tests that it was done for."""
    latch, blocks = ends_of(loop)[1], copies.blocks_in_order(loop)
    copies.peel_iterations(loop, n)
    set_hint(latch, "peeled.count", ConstantInt(I32, n))
    for end, (number, truth) in settled.items():
        if number:
            end.set_operand(0, ConstantInt(end.condition.type, int(truth)))
    if loop.header.predecessor_count > 1:
        fold_constants(blocks)
