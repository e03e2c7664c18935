"""Generated loops catch a mistake in each loop pass, and find none in the passes as they are."""

from functools import cache

import pytest
from passmgr_loops import deletion, idiom, peel, rotate, unroll, unrolling_obstacle, unswitch, version
from passmgr_loops.evolution import trips
from passmgr_loops.indvars import widening
from passmgr_loops.licm import promotion
from passmgr_loops.unrolling import copies

import passmgr
from campaign import checks, loops
from campaign.cases import Case, Fault
from campaign.kinds import KINDS
from passmgr.ir import Builder
from passmgr.testing import run_passes, strict

BATCH = 10


@cache
def program(number):
    return loops.program(0, range(BATCH * number, BATCH * (number + 1)))


def rotation_starts_from_the_second_iteration(patch):
    carry = rotate._carry
    patch(rotate, "_carry", lambda value, first, loop, *rest: carry(value, passmgr.ir.zero(value.type), loop, *rest))
    return "loop-rotate"


def licm_overlooks_other_accesses(patch):
    patch(promotion, "_is_touched", lambda *_, **__: False)
    return "loop-rotate,licm"


def indvars_widens_a_counter_that_wraps(patch):
    can_widen = widening._Widening._can_widen

    def careless(self, user):
        self._constant_is_signed[user] = True
        return can_widen(self, user) or (user.opcode == "add" and type(user.rhs) is passmgr.ir.ConstantInt)

    patch(widening._Widening, "_can_widen", careless)
    return "indvars"


def a_trip_count_forgets_the_step(patch):
    patch(trips.Solver, "_steps_between", lambda self, low, high, *_: high.plus(low, -1))
    return "indvars"


def deletion_overlooks_stores(patch):
    patch(deletion, "_is_idle", lambda instruction: True)
    return "loop-deletion"


def an_idiom_overlaps_what_it_reads(patch):
    patch(idiom, "_conflict", lambda *_: None)
    return "loop-rotate,indvars,loop-idiom"


def unswitching_skips_effects(patch):
    patch(unswitch, "_can_skip", lambda instruction: True)
    return "simple-loop-unswitch,loop-rotate,simple-loop-unswitch"


def unrolling_is_one_iteration_short(patch):
    counts = copies._constant_counts
    patch(copies, "_constant_counts", lambda *given: {block: n - 1 for block, n in counts(*given).items()})
    return "loop-unroll"


@pytest.mark.parametrize(
    "plant",
    [
        rotation_starts_from_the_second_iteration,
        licm_overlooks_other_accesses,
        indvars_widens_a_counter_that_wraps,
        a_trip_count_forgets_the_step,
        deletion_overlooks_stores,
        an_idiom_overlaps_what_it_reads,
        unswitching_skips_effects,
        unrolling_is_one_iteration_short,
    ],
)
def test_a_bug_in_a_loop_pass_is_caught(plant, monkeypatch):
    pipeline = f"mem2reg,simplifycfg,{plant(monkeypatch.setattr)}"
    with pytest.raises(Fault, match=f"{checks.WRONG_OUTPUT}|{checks.UNDEFINED}"):
        for number in range(16):
            KINDS["loops"].check(case := Case("loops", program(number), pipeline))
    monkeypatch.undo()
    KINDS["loops"].check(case)


class Copies(passmgr.LoopPass):
    """Calls one of the public functions on each loop."""

    name = "copies"

    def run(self, loop, analyses):
        if unrolling_obstacle(loop) is None:
            match len(loop.blocks) % 4:
                case 0:
                    peel(loop, 2)
                case 1:
                    version(loop, Builder.at_end(loop.preheader).icmp("slt", loop.function.arguments[0], 5))
                case n:
                    unroll(loop, n)


def test_the_public_edits_keep_the_result():
    for number in range(2):
        module, _ = run_passes("mem2reg,simplifycfg,copies", program(number), plugins=[Copies])
        assert strict.run(module, 0) == strict.run(passmgr.parse(program(number)), 0) != ""
