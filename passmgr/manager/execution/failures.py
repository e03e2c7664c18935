"""Finding that a pass went wrong, and saying so."""

from __future__ import annotations

from typing import NamedTuple

from passmgr.errors import Error, IRError, VerifyError
from passmgr.ir import Function, Module, verify
from passmgr.manager.errors import AnalysisError, PassError, RejectedChange, own_traceback
from passmgr.manager.events import PassRun
from passmgr.manager.execution.listener import Hooks
from passmgr.manager.pipelines.nodes import Task


class Fault(NamedTuple):
    """A pass raised `cause` or, if `found_after`, a check of its work did."""

    task: Task
    run: PassRun
    cause: BaseException
    found_after: bool = False

    def error(self, function: Function | None) -> PassError:
        """The error that the user sees."""
        task, run, cause, found_after = self
        if isinstance(cause, RejectedChange):
            problem, traceback = f"its change was rejected: {cause}", ""
        elif found_after:
            problem, traceback = f"it left invalid IR: {cause}", ""
        elif isinstance(cause, Error) and not isinstance(cause, IRError | AnalysisError):
            # The pass wrote this for the user, as when a tool that it needs is missing.
            problem, traceback = str(cause), ""
        else:
            problem = str(cause) if isinstance(cause, Error) else f"it raised {type(cause).__name__}"
            traceback = own_traceback(cause)
        name = None if function is None else function.name or function.text[1:]
        unit = "" if run.loop is None and run.component is None else described_unit(run)
        error = PassError(problem, task.pass_.name, task.plugin, name, traceback, unit)
        error.__cause__ = cause
        return error


def described_unit(run: PassRun) -> str:
    """What a pass ran on, as part of a sentence."""
    if run.function is None:
        return "the module" if run.component is None else f"the component {run.unit}"
    return f"function @{run.unit}" if run.loop is None else run.unit.replace(" in function ", " in function @", 1)


def flaw_in(unit: Function | Module) -> VerifyError | None:
    """The first rule that the IR breaks, if it breaks any."""
    try:
        verify(unit)
    except VerifyError as error:
        return error
    return None


def objection(hooks: Hooks, run: PassRun, before: Function, after: Function) -> RejectedChange | None:
    """What an instrument has against a change, if any has anything."""
    reason = hooks.check_change and hooks.check_change(run=run, before=before, after=after)
    return RejectedChange(reason) if reason else None
