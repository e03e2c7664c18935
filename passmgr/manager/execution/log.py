"""Tells a structlog logger what the manager does."""

from __future__ import annotations

from typing import Any

from passmgr.hooks import hookimpl
from passmgr.ir import Function
from passmgr.manager.errors import PassError
from passmgr.manager.events import AnalysisEvent, Instrument, PassRun


class EventLog(Instrument):
    """Passes are logged at level info, analyses at debug, and failures at error."""

    def __init__(self, log: Any = None) -> None:
        self._log = log

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker only posts, and loggers seldom pickle.
        return EventLog, ()

    def receive(self, note: tuple[str, str, dict[str, Any]]) -> None:
        level, event, fields = note
        getattr(self._log, level)(event, **fields)

    @hookimpl
    def passmgr_before_pass(self, run: PassRun) -> None:
        self.post(("info", "pass started", _fields(run)))

    @hookimpl
    def passmgr_after_pass(self, run: PassRun) -> None:
        self.post(("info", "pass finished", _fields(run, changed=run.changed, seconds=round(run.seconds, 6))))

    @hookimpl
    def passmgr_pass_skipped(self, run: PassRun, reason: str) -> None:
        self.post(("info", "pass skipped", _fields(run, reason=reason)))

    @hookimpl
    def passmgr_pass_failed(self, run: PassRun, error: PassError) -> None:
        self.post(("error", "pass failed", _fields(run, plugin=run.plugin, problem=error.problem)))

    @hookimpl
    def passmgr_ran_serially(self, function: Function | None, reason: str) -> None:
        self.post(("info", "ran serially", {"function": function and function.name, "reason": reason}))

    @hookimpl
    def passmgr_analysis_event(self, event: AnalysisEvent) -> None:
        fields: dict[str, Any] = {"analysis": event.analysis, "function": event.function}
        if event.kind == "computed":
            fields["seconds"] = round(event.seconds, 6)
        elif event.kind == "dropped":
            fields["reason"] = event.reason
        self.post(("debug", f"analysis {event.kind}", fields))


def _fields(run: PassRun, **more: object) -> dict[str, Any]:
    unit = {} if run.loop is None and run.component is None else {"unit": run.unit}
    return {"pass": run.text, "function": None if run.function is None else run.function.name, **unit, **more}
