"""Gathers the history of each function while the pipeline runs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from time import perf_counter
from typing import TYPE_CHECKING, Any

from passmgr.errors import Error
from passmgr.hooks import hookimpl
from passmgr.instruments.changes import GLOBALS, Watcher, chosen, globals_of, listing_of, name_set
from passmgr.instruments.output import save
from passmgr.instruments.report.history import History, Step
from passmgr.manager.errors import PassError
from passmgr.manager.events import AnalysisEvent, Instrument, PassRun, Remark, Report

if TYPE_CHECKING:
    from passmgr.ir import Module
    from passmgr.manager.files import StrPath
    from passmgr.manager.manager import PassManager


class HTMLReport(Instrument):
    """Writes a page to `path` when the run ends, even if a pass failed. `functions` limits it to those names."""

    def __init__(self, path: StrPath, functions: Iterable[str] = ()) -> None:
        self._path = path
        self._functions = name_set(functions)
        self._watcher = Watcher(self._functions)
        self._step: Step | None = None
        self._outer_step: Step | None = None  # That of a module pass that is running function passes.
        self._histories: dict[str, History] = {}
        self._pipeline = ""
        self._started = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        return HTMLReport, ("", self._functions)

    def receive(self, note: tuple[str, Step] | AnalysisEvent) -> None:
        if isinstance(note, AnalysisEvent):
            steps = self._histories[GLOBALS].steps
            if not steps or steps[-1].state != "cache":
                steps.append(Step("between passes", state="cache"))
            steps[-1].add(note)
        else:
            self._histories.setdefault(note[0], History()).steps.append(note[1])

    @hookimpl
    def passmgr_run_started(self, manager: PassManager, module: Module) -> None:
        units = [GLOBALS, *(function.text[1:] for function in chosen(module.definitions, self._functions))]
        self._histories = {unit: History() for unit in units}
        self._pipeline = " --set ".join([manager.pipeline, *manager.settings])
        self._step, self._outer_step, self._started = None, None, perf_counter()

    @hookimpl
    def passmgr_before_pass(self, run: PassRun) -> None:
        self._step = _step_of(run)
        if run.function is None:
            self._outer_step = self._step
        self._watcher.before(run)

    @hookimpl
    def passmgr_remark(self, remark: Remark) -> None:
        if self._step:
            self._step.remarks.append({key: getattr(remark, key) for key in ("kind", "text", "at", "location")})

    @hookimpl
    def passmgr_analysis_event(self, event: AnalysisEvent) -> None:
        if self._step:
            self._step.add(event)
        else:
            self.post(event)

    @hookimpl
    def passmgr_after_pass(self, run: PassRun) -> None:
        diffs = {change.unit: "\n".join(change.marked) for change in self._watcher.after(run)}
        step = self._step or _step_of(run)
        step.seconds, step.diff = run.seconds, diffs.pop(home := _home_of(run), "")
        step.state = "changed" if run.changed else "unchanged"
        self._finish(run, step)
        for unit, diff in diffs.items():
            reason = f"it is a {'cgscc' if run.component else 'module'} pass, whose remarks and time are under {home}"
            self.post((unit, Step(run.text, run.plugin, "changed", reason, diff=diff)))

    @hookimpl
    def passmgr_pass_skipped(self, run: PassRun, reason: str) -> None:
        step = _step_of(run)
        step.state, step.reason = "skipped", reason
        self._finish(run, step)

    @hookimpl
    def passmgr_pass_failed(self, run: PassRun, error: PassError) -> None:
        # A failure may be traced to an earlier pass than the one in hand.
        step = self._step if self._step and self._step.name == _step_of(run).name else _step_of(run)
        step.state, step.reason = "failed", str(error)
        self._finish(run, step)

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
                    history.text = "\n".join(listing.lines)
        save(self._path, render(module.path, self._pipeline, histories, report, seconds, error), error)

    def _finish(self, run: PassRun, step: Step) -> None:
        self._step = self._outer_step = None if run.function is None else self._outer_step
        functions = [run.function] if run.function else list(run.component or ())
        if not functions or chosen(functions, self._functions):
            self.post((_home_of(run), step))


def _step_of(run: PassRun) -> Step:
    return Step(run.text if run.loop is None else f"{run.text} on {run.unit.partition(' in function ')[0]}", run.plugin)


def _home_of(run: PassRun) -> str:
    """The history that a run is told in. For a component, that is its first function's."""
    function = run.component.functions[0] if run.component else run.function
    return GLOBALS if function is None else function.text[1:]
