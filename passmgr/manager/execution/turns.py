"""The one path that runs a stage on a unit, in the main process and in workers alike."""

from __future__ import annotations

import gc

from passmgr.manager.bases import Level
from passmgr.manager.execution.function_turn import run_on_function
from passmgr.manager.execution.outcomes import Outcome, Traces, Work
from passmgr.manager.execution.session import Session

# How many the passes may make between two collections of garbage.
_OBJECTS_IN_A_LARGE_MODULE = 2_000  # So few that they are still in the processor's cache when they are scanned.
_OBJECTS_IN_A_SMALL_MODULE = 1_000_000  # Most runs end first.


def perform(session: Session, work: Work) -> tuple[Outcome, Traces]:
    """Do a piece of work, and leave its edits in place. What it counted goes to the session's report as well."""
    if session.objects_made > (_OBJECTS_IN_A_LARGE_MODULE if session.is_large else _OBJECTS_IN_A_SMALL_MODULE):
        gc.collect(0)
        session.objects_made = 0
    outcome, traces, objects_before = Outcome(), Traces(), gc.get_count()[0]
    session.cache.focus = frozenset(work.functions)
    session.cache.finished = work.finished if work.stage.level == Level.CGSCC else None
    try:
        with session.reporting_to(outcome.report):
            if work.stage.level == Level.FUNCTION:
                run_on_function(session, work, outcome, traces)
            else:
                from passmgr.manager.execution.component_turn import run_on_component

                run_on_component(session, work, outcome, traces)
    finally:
        session.report._absorb(outcome.report)
    session.objects_made += max(gc.get_count()[0] - objects_before, 0)
    return outcome, traces
