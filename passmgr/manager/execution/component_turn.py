"""One component's way through a `cgscc(...)` stage.

Each cgscc pass is checked as soon as it has run. The function passes between them go through ordinary turns.
"""

from __future__ import annotations

from contextlib import suppress

from passmgr.analyses.callgraph import SCC, calls_in, defined_callees
from passmgr.ir import CallBase, Function
from passmgr.ir.internals import ModuleCheckpoint, body_of, rename_count
from passmgr.ir.promises import AddedEffects, EffectWatch, withdraw_promises
from passmgr.manager.events import PassRun
from passmgr.manager.execution import transport
from passmgr.manager.execution.failures import Fault, flaw_in, objection
from passmgr.manager.execution.function_turn import run_on_function
from passmgr.manager.execution.outcomes import Outcome, Traces, Work
from passmgr.manager.execution.session import Session
from passmgr.manager.execution.transport import is_defined
from passmgr.manager.execution.waves import waves_of
from passmgr.manager.pipelines.nodes import Devirt, Node, Stage, Task, unrolled


def run_on_component(session: Session, work: Work, outcome: Outcome, traces: Traces) -> None:
    """Take the functions of a component through the stage."""
    _ComponentTurn(session, work, outcome, traces).run()


class _FellApart(Exception):
    """The component is no longer one cycle. Its pieces will each go through the stage, callees first."""


class _ComponentTurn:
    def __init__(self, session: Session, work: Work, outcome: Outcome, traces: Traces) -> None:
        self._session, self._work, self._outcome, self._traces = session, work, outcome, traces
        self._renames = rename_count(session.module)
        self._changes = 0
        self._devirtualized = 0
        self._failed: set[Task] = set()
        self._copies: dict[Function, tuple[object, Function]] = {}
        self._seen = {function: function.revision for function in work.seen}

    def run(self) -> None:
        session, work = self._session, self._work
        mark = ModuleCheckpoint(session.module)
        self._traces.checkpoints[0] = [self._copy_of(function) for function in work.functions]
        self._refresh()
        with suppress(_FellApart):
            self._run_nodes(work.stage.nodes, counts_calls=False)
            self._outcome.done = len(work.stage.nodes)
        self._refresh()
        members = self._members()
        self._outcome.callees = [
            [callee.text for callee in defined_callees(function)] if function in members else []
            for function in work.functions
        ]
        self._outcome.report.changed |= self._changes > 0
        self._traces.reaches_outside = self._reached_outside(mark)

    def _run_nodes(self, nodes: list[Node], counts_calls: bool) -> None:
        for node in unrolled(nodes, lambda: self._changes):
            if isinstance(node, Devirt):
                for _ in range(node.limit + 1):
                    before = self._devirtualized
                    self._run_nodes(node.nodes, counts_calls=True)
                    if self._devirtualized == before:
                        break
            elif node not in self._work.without:
                self._run_node(node, counts_calls)

    def _run_node(self, node: Task | Stage, counts_calls: bool) -> None:
        mark, changes = ModuleCheckpoint(self._session.module), self._changes
        indirect = self._indirect_calls() if counts_calls else []
        if isinstance(node, Task):
            self._run_pass(node, mark)
        else:
            self._run_function_stage(node)
        self._devirtualized += any(not call.is_erased and isinstance(call.callee, Function) for call in indirect)
        for added in mark.added:
            if isinstance(added, Function) and not added.is_declaration:
                self._traces.made[added] = self._work.without | {node}
        if isinstance(node, Task) and self._changes != changes and self._work.may_return and self._has_pieces():
            raise _FellApart

    def _has_pieces(self) -> bool:
        members = self._members()
        return len(members) > 1 and sum(map(len, waves_of(members))) > 1

    def _run_function_stage(self, stage: Stage) -> None:
        """The functions call one another, so all go through a pass that may add effects before any goes on."""
        start = 0
        for stop in sorted({index + 1 for index in stage.waits} | {len(stage.nodes)}):
            added: dict[Function, AddedEffects] = {}
            for function in self._members():
                if self._seen.get(function) == function.revision:
                    continue
                revision, outcome = function.revision, Outcome(self._outcome.report)
                run_on_function(self._session, Work(stage, (function,), start, stop), outcome, Traces())
                self._changes += function.revision != revision
                added.update({function: outcome.effects} if outcome.effects else {})
            self._withdraw(added)
            start = stop

    def _run_pass(self, task: Task, mark: ModuleCheckpoint) -> None:
        session, members = self._session, self._members()
        functions = [each for each in members if task.pass_.required or not each.attributes.has("optnone")]
        if not members:
            return
        unit = f"({', '.join(function.text[1:] for function in functions or members)})"
        run = session.run_of(task, None, component=SCC(functions or members, self._work.finished), unit=unit)
        reason = "it has already failed on the component" if task in self._failed else None
        if session.skips(run, reason if functions else "the function is optnone"):
            return

        saved = {function: self._copy_of(function) for function in members}
        watches = {function: EffectWatch(function) for function in functions} if task.adds_effects else {}
        revision = session.module.revision
        fault = session.call(task, run, run.component)
        edited = [each for each in self._members() if self._copies[each][0] != transport.fingerprint(each)]
        run.changed = bool(edited) or session.module.revision != revision
        if fault := fault or self._check(task, run, edited, saved, mark):
            self._fail(fault, saved, mark)
            return
        self._changes += run.changed
        for function in members:
            session.cache.sweep(function)
        session.finish(run)
        self._withdraw({function: watches[function].added() for function in edited if function in watches})

    def _check(
        self, task: Task, run: PassRun, edited: list[Function], saved: dict[Function, Function], mark: ModuleCheckpoint
    ) -> Fault | None:
        added = [each for each in mark.added if isinstance(each, Function)]
        flaws = map(flaw_in, edited + added if self._session.checks.verify else ())
        objections = (objection(self._session.hooks, run, saved[function], function) for function in edited)
        flaw = next(filter(None, flaws), None) or next(filter(None, objections), None)
        return Fault(task, run, flaw, found_after=True) if flaw else None

    def _fail(self, fault: Fault, saved: dict[Function, Function], mark: ModuleCheckpoint) -> None:
        """Undo the pass, if it kept to its component. Then raise or, under `keep_going`, return."""
        session = self._session
        error = fault.error(next(iter(saved)))
        can_undo = not self._reached_outside(mark)
        if can_undo:
            for function, copy in saved.items():
                function.restore(copy)
                session.cache.forget(function)
            mark.remove_additions()
            self._renames = rename_count(session.module)
        if session.hooks.pass_failed:
            session.hooks.pass_failed(run=fault.run, error=error, before=session.module, pipeline=fault.task.text)
        if not (session.checks.keep_going and can_undo):
            raise error
        session.report.failures.append(error)
        self._failed.add(fault.task)

    def _withdraw(self, added: dict[Function, AddedEffects]) -> None:
        for effects in filter(None, added.values()):
            self._outcome.effects = effects.join(self._outcome.effects or effects)
        if any(added.values()):
            session = self._session
            for function in self._work.functions:  # A pass may have inferred their promises anew.
                session.withdrawn.pop(function, None)
            withdraw_promises(session.module, added, session.withdrawn)
            # The other components wait for the end of the wave, where module analyses are computed again.
            if self._work.stage.module_providers and SCC(list(added)).is_recursive:
                session.freeze(self._work.stage)

    def _reached_outside(self, mark: ModuleCheckpoint) -> bool:
        """Whether any global was removed or renamed, or one outside the component was changed."""
        renamed = rename_count(self._session.module) != self._renames
        return renamed or not set(self._members()).issuperset(mark.edited)

    def _members(self) -> list[Function]:
        return [each for each in self._work.functions if is_defined(each)]

    def _indirect_calls(self) -> list[CallBase]:
        return [call for each in self._members() for call in calls_in(each) if not isinstance(call.callee, Function)]

    def _copy_of(self, function: Function) -> Function:
        state = transport.fingerprint(function)
        if function not in self._copies or self._copies[function][0] != state:
            self._copies[function] = state, function.copy()
        return self._copies[function][1]

    def _refresh(self) -> None:
        """Make the functions, and what is known of them, the same as they would be in any other process."""
        for function in self._members():
            body_of(function).settle()
            self._session.cache.forget(function)
