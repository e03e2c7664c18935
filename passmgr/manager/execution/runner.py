"""Runs a plan on a module.

A function is verified before its first pass, and after each stage that changes it. Only when something goes wrong
does the runner pay to find out who did it: it puts the function back, and replays its passes with a check after each.
"""

from __future__ import annotations

import gc
import io
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple

from passmgr.errors import Error, IRError, VerifyError
from passmgr.ir import Function, Module, verify
from passmgr.ir.internals import body_of
from passmgr.manager.cache import Analyses, Cache
from passmgr.manager.errors import AnalysisError, PassError, own_traceback
from passmgr.manager.events import PassRun, Report
from passmgr.manager.execution.listener import Hooks, RunListener
from passmgr.manager.execution.transport import placed_in_input, settle
from passmgr.manager.files import parse
from passmgr.manager.pipelines.plan import Fixpoint, Node, Stage, Task, text_of

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


@dataclass(frozen=True)
class Checks:
    verify: bool = True
    verify_each: bool = False
    verify_analyses: bool = False
    keep_going: bool = False

    @property
    def after_each_pass(self) -> bool:
        return self.verify and (self.verify_each or self.keep_going)


class _Fault(NamedTuple):
    task: Task
    cause: BaseException
    left_invalid: bool = False


@dataclass
class _Turn:
    """One function's way through one stage."""

    function: Function
    saved: Function
    """The function as it was before the passes in `suspects`."""
    suspects: list[Task] = field(default_factory=list)
    idle: dict[object, int] = field(default_factory=dict)
    """The revision that each kind of task last left as it was."""
    failed: set[Task] = field(default_factory=set)


class Runner:
    def __init__(self, module: Module, checks: Checks, hooks: Hooks, report: Report, keeps_remarks: bool) -> None:
        self.module = module
        self.checks = checks
        self.hooks = hooks
        self.report = report
        self.listener = RunListener(report, hooks, keeps_remarks)
        on_event = hooks.analysis_event
        listen = (lambda event: on_event(event=event)) if on_event else None
        self.cache = Cache(module, report, verify=checks.verify_analyses, listen=listen)
        self.unchecked = dict.fromkeys(module.definitions)
        """The functions of the input that have not yet been parsed and verified."""
        self._stable: dict[tuple[Stage, Function], tuple[int, int]] = {}
        self._module_passes_changed = 0

    def run(self, nodes: list[Node]) -> None:
        self._run_on_module(nodes or ([Stage()] if self.checks.verify else []))
        if self.checks.verify:
            verify(self.module)

    def use_report(self, report: Report) -> None:
        self.report = self.cache.report = self.listener.report = report

    def begin_stage(self, stage: Stage) -> None:
        """Compute the module analyses that the stage needs, and hold them as they are."""
        self.cache.forget_functions()
        for provider in stage.module_providers:
            try:
                self.cache.result(provider, None)
            except (Exception, SystemExit) as error:
                self._check_input()
                problem = f"the analysis '{provider.name}' failed on the module:\n{own_traceback(error).rstrip()}"
                raise AnalysisError(problem) from error
        self.cache.forget_functions()
        self.cache.frozen = True

    def run_functions(self, stage: Stage, functions: list[Function]) -> None:
        for function in functions:
            self.run_function(stage, function)

    def run_function(self, stage: Stage, function: Function) -> None:
        self._check_function(function)
        settle(function)
        self.cache.focus = function
        self.cache.forget(function)
        turn = _Turn(function, function.copy())
        self._run_on_function(stage.nodes, turn)
        if turn.suspects and self.checks.verify and not self.checks.after_each_pass and (flaw := _flaw_in(function)):
            self._fail(turn, _Fault(turn.suspects[-1], flaw, left_invalid=True))
        self.cache.forget(function)
        if gc.get_count()[0] > _OBJECTS_BETWEEN_COLLECTIONS:
            gc.collect(0)

    def _run_on_module(self, nodes: list[Node]) -> bool:
        changed = False
        for node in nodes:
            if isinstance(node, Stage):
                changed |= self._run_stage(node)
            elif isinstance(node, Task):
                changed |= self._run_module_pass(node)
            else:
                for _ in range(node.limit):
                    if not self._run_on_module(node.nodes):
                        break
                    changed = True
        self.report.changed |= changed
        return changed

    def _run_stage(self, stage: Stage) -> bool:
        before = self._revisions()
        # In a fixpoint of the module, a function needs no other turn until it, or something that it may see, changes.
        epoch = -1 if stage.module_providers or not stage.skippable else self._module_passes_changed
        functions = [f for f in self.module.definitions if self._stable.get((stage, f)) != (f.revision, epoch)]
        self.begin_stage(stage)
        self.run_functions(stage, functions)
        self.cache.frozen, self.cache.focus = False, None
        self.cache.forget_functions()
        self.cache.sweep(None)
        if epoch >= 0:
            self._stable.update({(stage, f): (f.revision, epoch) for f in functions if f.revision == before[f]})
        return self._revisions() != before

    def _run_module_pass(self, task: Task) -> bool:
        run = self._run_of(task, None)
        if self._skips(run, None):
            return False
        if self.checks.verify:
            self._check_input()
        for function in self.module.definitions:
            settle(function)
        before = self._revisions()
        saved = str(self.module) if self.hooks.pass_failed else ""
        if self.hooks.before_pass:
            self.hooks.before_pass(run=run)
        fault = self._call(task, run)
        run.changed = self._revisions() != before
        if not fault and run.changed and self.checks.verify and (flaw := _flaw_in(self.module)):
            fault = _Fault(task, flaw, left_invalid=True)
        if fault:
            self._check_input()
            error = _pass_error(fault, None)
            if self.hooks.pass_failed:
                self.hooks.pass_failed(
                    run=run, error=error, before=parse(saved, path=self.module.path), pipeline=task.text
                )
            raise error
        self._module_passes_changed += run.changed
        self.cache.sweep(None)
        if self.hooks.after_pass:
            self.hooks.after_pass(run=run)
        return run.changed

    def _run_on_function(self, nodes: list[Node], turn: _Turn) -> bool:
        changed = False
        for node in nodes:
            if isinstance(node, Fixpoint):
                for _ in range(node.limit):
                    if not self._run_on_function(node.nodes, turn):
                        break
                    changed = True
            elif isinstance(node, Task):
                changed |= self._run_function_pass(node, turn)
        return changed

    def _run_function_pass(self, task: Task, turn: _Turn) -> bool:
        function, hooks, checks = turn.function, self.hooks, self.checks
        run = self._run_of(task, function)
        revision = function.revision
        reason = None
        if not task.pass_.required and function.attributes.has("optnone"):
            reason = "the function is optnone"
        elif task in turn.failed:
            reason = "it has already failed on the function"
        elif task.key is not None and turn.idle.get(task.key) == revision:
            reason = "nothing has changed since it last found nothing to do"
        if self._skips(run, reason):
            return False

        if checks.keep_going and turn.suspects:
            turn.saved, turn.suspects = function.copy(), []
        if hooks.before_pass:
            hooks.before_pass(run=run)
        fault = self._call(task, run, checks.after_each_pass)
        if fault:
            turn.suspects.append(task)
            self._fail(turn, fault)
            return False
        if run.changed:
            turn.suspects.append(task)
            self.cache.sweep(function)
        else:
            turn.idle[task.key] = revision
        if hooks.after_pass:
            hooks.after_pass(run=run)
        return run.changed

    def _skips(self, run: PassRun, reason: str | None) -> bool:
        if reason is None and self.hooks.skip_pass and not run.pass_.required:
            reason = self.hooks.skip_pass(run=run)
        if reason and self.hooks.pass_skipped:
            self.hooks.pass_skipped(run=run, reason=reason)
        return bool(reason)

    def _call(self, task: Task, run: PassRun, then_verify: bool = False) -> _Fault | None:
        pass_: Any = task.pass_
        unit = self.module if run.function is None else run.function
        revision = unit.revision
        self.listener.start(pass_.name, run.function)
        analyses = Analyses(self.cache, pass_.name, task.declared, run.function)
        started = perf_counter()
        try:
            with pass_._heard_by(self.listener):
                pass_.run(unit, analyses)
        except (Exception, SystemExit) as error:
            return _Fault(task, error)
        run.seconds = perf_counter() - started
        run.changed = unit.revision != revision
        flaw = _flaw_in(unit) if then_verify and run.changed else None
        return _Fault(task, flaw, left_invalid=True) if flaw else None

    def _fail(self, turn: _Turn, fault: _Fault) -> None:
        """Put the function back as it was before the guilty pass. Then raise or, under `keep_going`, return."""
        function, pipeline = turn.function, text_of(turn.suspects)
        self._put_back(function, turn.saved)
        # The pass may have stumbled over a callee that was invalid all along.
        self._check_input()
        if len(turn.suspects) > 1 and (first := self._replay(turn)):
            fault, pipeline = first, first.task.text
        error = _pass_error(fault, function)
        if self.hooks.pass_failed:
            run = self._run_of(fault.task, function)
            self.hooks.pass_failed(run=run, error=error, before=turn.saved, pipeline=pipeline)
        if not self.checks.keep_going:
            raise error
        self.report.failures.append(error)
        turn.suspects = []
        turn.failed.add(fault.task)

    def _replay(self, turn: _Turn) -> _Fault | None:
        """Run the suspects again, unheard, and leave the function as it was before the first to go wrong."""
        function = turn.function
        heard = self.listener, self.cache.report, self.cache.listen
        self.listener, self.cache.report, self.cache.listen = RunListener(Report(), Hooks(), False), Report(), None
        try:
            for task in turn.suspects:
                saved = function.copy()
                with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                    fault = self._call(task, self._run_of(task, function), self.checks.verify)
                if fault:
                    turn.saved = saved
                    return fault
                self.cache.sweep(function)
            return None
        finally:
            self.listener, self.cache.report, self.cache.listen = heard
            self._put_back(function, turn.saved)

    def _run_of(self, task: Task, function: Function | None) -> PassRun:
        return PassRun(task.pass_, task.text, task.plugin, self.module, function)

    def _put_back(self, function: Function, saved: Function) -> None:
        function.restore(saved)
        body_of(function).load()
        self.cache.forget(function)

    def _check_input(self) -> None:
        for function in list(self.unchecked):
            self._check_function(function)

    def _check_function(self, function: Function) -> None:
        body_of(function).load()
        if function in self.unchecked:
            if self.checks.verify and (flaw := _flaw_in(function)):
                raise placed_in_input(flaw, function)
            del self.unchecked[function]

    def _revisions(self) -> dict[Function | None, int]:
        return {None: self.module.revision, **{function: function.revision for function in self.module.functions}}


def _flaw_in(unit: Function | Module) -> VerifyError | None:
    try:
        verify(unit)
    except VerifyError as error:
        return error
    return None


def _pass_error(fault: _Fault, function: Function | None) -> PassError:
    task, cause, left_invalid = fault
    name = None if function is None else function.name or function.text[1:]
    if left_invalid:
        problem, traceback = f"it left invalid IR: {cause}", ""
    elif isinstance(cause, Error) and not isinstance(cause, IRError | AnalysisError):
        # The pass wrote this for the user, as when a tool that it needs is missing.
        problem, traceback = str(cause), ""
    else:
        problem = str(cause) if isinstance(cause, Error) else f"it raised {type(cause).__name__}"
        traceback = own_traceback(cause)
    error = PassError(problem, task.pass_.name, task.plugin, name, traceback)
    error.__cause__ = cause
    return error
