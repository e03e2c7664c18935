"""Runs a plan on a module: its module passes here, and its stages through their own runners."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from passmgr.errors import IRError
from passmgr.ir import Function, Module, verify
from passmgr.ir.internals import body_of
from passmgr.manager.bases import Level
from passmgr.manager.errors import PassError
from passmgr.manager.events import PassRun
from passmgr.manager.execution.failures import Fault, flaw_in, objection
from passmgr.manager.execution.function_stage import FunctionStage
from passmgr.manager.execution.session import Session
from passmgr.manager.execution.snapshots import Snapshots
from passmgr.manager.execution.transport import is_defined
from passmgr.manager.files import parse
from passmgr.manager.pipelines.nodes import Node, Stage, Task, unrolled

if TYPE_CHECKING:
    from passmgr.manager.execution.workers import Workers

_Revisions = dict[Function | None, int]


class Runner:
    """One run. `plan_stage` makes a stage of the pipeline that a module pass wants to run on functions."""

    def __init__(self, session: Session, workers: Workers | None, plan_stage: Callable[[Any], Stage]) -> None:
        self._session = session
        self._module = session.module
        self._workers = workers
        self._plan_stage = plan_stage
        self._stable: dict[tuple[Stage, Function], tuple[int, int]] = {}
        self._changes = self._changes_beyond_functions = 0
        self._snapshots = Snapshots(session.module)
        self._inner_failure: PassError | None = None
        session.listener.pipeline_runner = self._run_for_module_pass

    def run(self, nodes: list[Node]) -> None:
        """Run the nodes, and verify the module."""
        session = self._session
        if session.checks.verify:
            session.check_globals()
        for node in unrolled(nodes or [Stage()] * session.checks.verify, lambda: self._changes):
            assert isinstance(node, Task | Stage)
            before = self._revisions()
            if isinstance(node, Task):
                self._run_module_pass(node)
            elif node.level == Level.FUNCTION:
                self._run_function_stage(node, before, is_last=node is nodes[-1] if nodes else True)
            else:
                from passmgr.manager.execution.component_stage import ComponentStage

                with session.caching(node):
                    ComponentStage(session, node, self._workers).run()
            if self._revisions() != before:
                session.report.changed = True
                self._changes += 1
                self._changes_beyond_functions += node.level != Level.FUNCTION
        if session.checks.verify:
            verify(self._module)

    def _run_function_stage(self, stage: Stage, before: _Revisions, is_last: bool) -> None:
        # In a fixpoint of the module, a function needs no other turn until it, or something that it may see, changes.
        epoch = -1 if stage.module_providers or not stage.skippable else self._changes_beyond_functions
        functions = [f for f in self._module.definitions if self._stable.get((stage, f)) != (f.revision, epoch)]
        with self._session.caching(stage):
            FunctionStage(self._session, stage, functions, self._workers).run(is_last)
        if epoch >= 0:
            self._stable.update({(stage, f): (f.revision, epoch) for f in functions if f.revision == before[f]})

    def _run_module_pass(self, task: Task) -> None:
        session, module, hooks = self._session, self._module, self._session.hooks
        run = session.run_of(task, None)
        if session.skips(run, None):
            return
        if session.checks.verify:
            session.check_input()
        for function in module.definitions:
            body_of(function).settle()
        before = self._revisions()
        saved = self._snapshots.take() if hooks.pass_failed or hooks.check_change else ""
        withdraw = _watch_effects(module) if task.adds_effects else None
        fault = session.call(task, run, module)
        run.changed = self._revisions() != before
        if fault and fault.cause is self._inner_failure:
            raise fault.cause  # A pass that it ran has failed, and the instruments have heard of that.
        if fault := fault or (self._check(task, run, before, saved) if run.changed else None):
            session.check_input()
            error = fault.error(None)
            if hooks.pass_failed:
                hooks.pass_failed(run=run, error=error, before=parse(saved, path=module.path), pipeline=task.text)
            raise error
        if withdraw and run.changed:
            withdraw()
        session.cache.sweep(None)
        session.finish(run)

    def _check(self, task: Task, run: PassRun, before: _Revisions, saved: str) -> Fault | None:
        hooks = self._session.hooks
        flaw = flaw_in(self._module) if self._session.checks.verify else None
        if hooks.check_change and not flaw:
            earlier = parse(saved, path=self._module.path)
            for function in self._module.definitions:
                old = earlier.get(function.name) if before.get(function) != function.revision else None
                if isinstance(old, Function) and not old.is_declaration and str(old) != str(function):
                    flaw = flaw or objection(hooks, run, old, function)
        return Fault(task, run, flaw, found_after=True) if flaw else None

    def _run_for_module_pass(self, pipeline: Any, functions: list[Function]) -> bool:
        stage, session = self._plan_stage(pipeline), self._session
        for function in functions:
            if not is_defined(function):
                raise IRError(f"cannot run a pipeline on {function.text}, which the module does not define")
            if session.checks.verify and (flaw := flaw_in(function)):
                raise IRError(f"cannot run a pipeline on {function.text}, which is invalid: {flaw}")
        revisions = [function.revision for function in functions]
        try:
            FunctionStage(session, stage, functions, None).run()
        except PassError as error:
            self._inner_failure = error
            session.thaw()
            raise
        return revisions != [function.revision for function in functions]

    def _revisions(self) -> _Revisions:
        return {None: self._module.revision, **{function: function.revision for function in self._module.functions}}


def _watch_effects(module: Module) -> Callable[[], object]:
    """Call the result after a pass, to withdraw the promises that it broke."""
    from passmgr.ir.promises import EffectWatch, withdraw_promises

    watches = {function: EffectWatch(function) for function in module.definitions}
    return lambda: withdraw_promises(
        module, {function: watch.added() for function, watch in watches.items() if is_defined(function)}
    )
