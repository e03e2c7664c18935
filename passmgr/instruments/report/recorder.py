"""Gathers the history of each function while the pipeline runs."""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from time import perf_counter
from typing import TYPE_CHECKING, Any

from passmgr.errors import Error
from passmgr.hooks import hookimpl
from passmgr.instruments.changes import GLOBALS, Listing, Watcher, chosen, globals_of, listing_of, name_set
from passmgr.instruments.output import save
from passmgr.instruments.report.history import History, Step, Text
from passmgr.ir.basics.spelling import spell_name
from passmgr.manager.errors import PassError
from passmgr.manager.events import AnalysisEvent, Instrument, PassRun, Remark, Report

if TYPE_CHECKING:
    from passmgr.ir import Module
    from passmgr.manager.files import StrPath
    from passmgr.manager.manager import PassManager


@dataclass
class _Running:
    """The run of a pass that has begun. Remarks are kept by the function that they are about."""

    step: Step
    remarks: dict[str, list[dict[str, str]]] = field(default_factory=dict)


class HTMLReport(Instrument):
    """Writes a page to `path` when the run ends, even if a pass failed. `functions` limits it to those names."""

    def __init__(self, path: StrPath, functions: Iterable[str] = ()) -> None:
        self._path = path
        self._functions = name_set(functions)
        self._watcher = Watcher(self._functions)
        self._running: _Running | None = None
        self._outer: _Running | None = None  # A module pass that is running function passes.
        self._histories: dict[str, History] = {}
        self._pipeline = ""
        self._started = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        return HTMLReport, ("", self._functions)

    def receive(self, note: tuple[str, Step] | AnalysisEvent) -> None:
        """File a step under its function, or an event of the cache under the module."""
        if isinstance(note, AnalysisEvent):
            steps = self._histories[GLOBALS].steps
            if not steps or steps[-1].state != "cache":
                steps.append(Step("between passes", level="module", state="cache"))
            steps[-1].add(note)
        elif note[1].state == "failed":
            self._histories.setdefault(note[0], History()).add_failure(note[1])
        else:
            self._histories.setdefault(note[0], History()).steps.append(note[1])

    @hookimpl
    def passmgr_run_started(self, manager: PassManager, module: Module) -> None:
        units = [GLOBALS, *(function.text[1:] for function in chosen(module.definitions, self._functions))]
        self._histories = {unit: History() for unit in units}
        self._pipeline = " --set ".join([manager.pipeline, *manager.settings])
        self._running, self._outer, self._started = None, None, perf_counter()

    @hookimpl
    def passmgr_before_pass(self, run: PassRun) -> None:
        self._running = _Running(_step_of(run))
        if run.function is None:
            self._outer = self._running
        self._watcher.before(run)

    @hookimpl
    def passmgr_remark(self, remark: Remark) -> None:
        if self._running:
            unit = spell_name(remark.function) if remark.function else ""
            shown = {key: getattr(remark, key) for key in ("kind", "text", "at", "location")}
            self._running.remarks.setdefault(unit, []).append(shown)

    @hookimpl
    def passmgr_analysis_event(self, event: AnalysisEvent) -> None:
        if self._running:
            self._running.step.add(event)
        else:
            self.post(event)

    @hookimpl
    def passmgr_after_pass(self, run: PassRun) -> None:
        starts = self._watcher.start_of(run)
        changes = {change.unit: change for change in self._watcher.after(run)}
        running = self._running or _Running(_step_of(run))
        running.step.seconds, running.step.state = run.seconds, "changed" if run.changed else "unchanged"
        steps = self._spread(run, running, [*starts, *changes])
        for unit, change in changes.items():
            steps[unit].state, steps[unit].diff = "changed", Text.of(change.marked, change.after.function)
            steps[unit].start = _checksum(starts[unit]) if unit in starts else 0
        self._finish(run, steps)

    @hookimpl
    def passmgr_pass_skipped(self, run: PassRun, reason: str) -> None:
        self._finish(run, self._spread(run, _Running(replace(_step_of(run), state="skipped", reason=reason)), []))

    @hookimpl
    def passmgr_pass_failed(self, run: PassRun, error: PassError) -> None:
        # A failure may be traced to an earlier pass than the one in hand.
        step = _step_of(run)
        running = self._running if self._running and self._running.step.name == step.name else _Running(step)
        running.step.state, running.step.reason = "failed", str(error)
        if run.function is not None:  # It has been put back as it was before that pass.
            running.step.start = _checksum(listing_of(run.function))
        self._finish(run, self._spread(run, running, []))

    @hookimpl
    def passmgr_run_finished(self, module: Module, report: Report, error: BaseException | None) -> None:
        if not isinstance(error, Exception | None):
            return
        from passmgr.instruments.report.page import render

        seconds = perf_counter() - self._started
        histories, self._histories = self._histories, {}
        definitions = {function.text[1:]: function for function in module.definitions}
        for unit, history in histories.items():
            if not any(step.diff for step in history.steps) and (unit == GLOBALS or unit in definitions):
                with contextlib.suppress(Error):  # The run may have ended on a body that cannot be read.
                    listing = globals_of(module) if unit == GLOBALS else listing_of(definitions[unit])
                    history.text = Text.of([" " + line for line in listing.lines], listing.function)
        if error is not None:
            _mark_unreached(histories, error)
        save(self._path, render(module.path, self._pipeline, histories, report, seconds, error), error)

    def _spread(self, run: PassRun, running: _Running, units: list[str]) -> dict[str, Step]:
        """A step for each function that a run concerns. The first has its time, its analyses and its failure."""
        own = [run.function] if run.function else list(run.component or ())
        home = [function.text[1:] for function in chosen(own, self._functions)] if own else [GLOBALS]
        steps = dict.fromkeys(home[:1], running.step)
        for unit in [each for each in dict.fromkeys([*home, *units]) if each not in steps]:
            step = steps[unit] = replace(running.step, is_shared=True, remarks=[], uses=[])
            step.state = "skipped" if step.state == "skipped" else "unchanged"
        for unit, remarks in running.remarks.items():
            steps.get(unit, running.step).remarks += remarks
        for function, verdict in run.verdicts.items():
            steps.get(function.text[1:], running.step).verdict = verdict
        return steps

    def _finish(self, run: PassRun, steps: dict[str, Step]) -> None:
        self._running = self._outer = None if run.function is None else self._outer
        for note in steps.items():
            self.post(note)


def _step_of(run: PassRun) -> Step:
    if run.loop is not None:
        return Step(f"{run.text} on {run.unit.partition(' in function ')[0]}", run.plugin, "loop")
    return Step(run.text, run.plugin, "function" if run.function else "cgscc" if run.component else "module")


def _checksum(listing: Listing) -> int:
    return zlib.crc32("\n".join(listing.lines).encode("utf-8", "surrogateescape"))


def _mark_unreached(histories: dict[str, History], error: BaseException) -> None:
    """Find the functions that no pass of their own came to, and those that were still to get the pass that failed."""
    failed: Step | None = None
    for unit, history in histories.items():
        own = [step for step in history.steps if step.level != "module"]
        missed_it = failed is not None and failed.level == "function" and all(s.name != failed.name for s in own)
        history.is_reached = unit == GLOBALS or not (missed_it or not own)
        failed = next((step for step in history.steps if step.reason == str(error)), failed)
