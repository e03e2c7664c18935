"""Simplifies a loop's counters, and what depends on them, by scalar evolution.

for (int i = 0; i < n; i++) a[i] = i < 0;       ; `i` becomes 64 bits wide, and `i < 0` false
use(i);                                         ; becomes use(n)
"""

from __future__ import annotations

from passmgr import Analyses, LoopPass
from passmgr.analyses import Loop
from passmgr_loops.effects import LoopEffects
from passmgr_loops.evolution import LoopRecurrences, evolution_at
from passmgr_loops.indvars.exits import compute_exit_values, drop_exits
from passmgr_loops.indvars.users import merge_counters, simplify_users
from passmgr_loops.indvars.widening import widen_counters
from passmgr_loops.licm.sinking import sink


class IndVars(LoopPass):
    """Widen and merge counters, fold tests on them, and compute what a loop leaves behind without running it."""

    name = "indvars"
    requires = (LoopRecurrences,)
    adds_effects = False
    cacheable = True

    def run(self, loop: Loop, analyses: Analyses) -> None:
        """Take each step in turn."""
        function = loop.function
        first, evolution = function.revision, evolution_at(loop, analyses)
        for step in (simplify_users, compute_exit_values, drop_exits, widen_counters, merge_counters):
            step(self, loop, evolution)
        if function.revision != first:
            sink(self, loop)
            analyses.keep(LoopEffects)
        elif self.wants_remarks:
            is_counted = evolution.count(loop).exact is not None
            reason = "its counters are simple already" if is_counted else "its trip count is not known"
            self.remark(f"nothing simplified: {reason}", loop.header, "missed")
