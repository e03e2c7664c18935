"""One function's way through a stage.

The function is verified before its first pass, and after the last if any changed it. Only when something goes wrong
does the turn pay to find out who did it: it puts the function back, and replays the passes with a check after each.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from passmgr.ir import Function
from passmgr.ir.internals import body_of
from passmgr.manager.execution.failures import Fault, flaw_in, objection
from passmgr.manager.execution.outcomes import Outcome, Traces, Work
from passmgr.manager.execution.session import Session
from passmgr.manager.pipelines.nodes import Node, Stage, Task, text_of, unrolled

if TYPE_CHECKING:
    from passmgr.analyses.loops import Loop
    from passmgr.manager.events import PassRun


def run_on_function(session: Session, work: Work, outcome: Outcome, traces: Traces) -> None:
    """Take a function through the nodes of `work`, or up to where it must wait for promises to be withdrawn."""
    stage, (function,) = work.stage, work.functions
    stop = len(stage.nodes) if work.stop is None else work.stop
    session.check_function(function)
    body_of(function).settle()
    session.cache.forget(function)
    turn = FunctionTurn(session, function)
    traces.checkpoints[work.start] = [turn.saved]
    outcome.done = work.start
    while outcome.done < stop:
        index, watch = outcome.done, None
        if index > work.start and index in stage.waits.values():
            traces.checkpoints[index] = [function.copy() if turn.changes else turn.saved]
        if index in stage.waits:
            from passmgr.ir.promises import EffectWatch

            watch = EffectWatch(function)
        may_have_added = turn.run(stage.nodes[index])
        outcome.done += 1
        if watch and may_have_added:
            turn.verify()
            if effects := watch.added():
                outcome.effects = effects.join(outcome.effects or effects)
                outcome.wait_at = stop = min(stop, stage.waits[index])
    turn.verify()
    outcome.report.changed |= turn.changes > 0
    session.cache.forget(function)


class FunctionTurn:
    """Runs function and loop passes on one function, and answers for its being valid afterwards."""

    def __init__(self, session: Session, function: Function) -> None:
        self.session = session
        self.function = function
        self.changes = 0
        """How many runs of passes have changed the function."""
        self.saved = function.copy()
        """The function as it was before the nodes in `_nodes`."""
        self._nodes: list[Node] = []
        self._runs = 0
        self._suspects: dict[int, tuple[Task, PassRun]] = {}  # The runs since `saved` that changed it, by number.
        self._may_have_added = False
        self._idle: dict[object, int] = {}  # The revision that each kind of task last left as it was.
        self._failed: set[Task] = set()
        self.saves_each = session.checks.keep_going or session.hooks.check_change is not None
        """Whether the function is copied before each pass, so that a single one can be undone."""
        self._verifies_each = session.checks.verify and (session.checks.verify_each or self.saves_each)

    def run(self, node: Node) -> bool:
        """Run a node, and say whether a pass that may add effects changed the function."""
        self._may_have_added = False
        self._nodes.append(node)
        for step in unrolled([node], lambda: self.changes):
            if isinstance(step, Task):
                self.run_pass(step)
            else:
                from passmgr.manager.execution.loop_walk import run_on_loops

                assert isinstance(step, Stage)
                run_on_loops(self, step)
        return self._may_have_added

    def run_pass(self, task: Task, loop: Loop | None = None) -> bool:
        """Run one pass, on the function or on one of its loops. False if it failed, and the function was put back."""
        session, function = self.session, self.function
        run, revision = self._run_of(task, loop), function.revision
        self._runs += 1
        if not task.is_implied and self._skips(task, run):
            return True
        if self.saves_each and self._suspects:
            self.saved, self._suspects = function.copy(), {}
        blocks = function.blocks if loop is not None and self.saves_each else ()
        fault = session.call(task, run, function if loop is None else loop)
        run.changed = function.revision != revision
        if fault or run.changed:
            self._suspects[self._runs] = task, run
        if fault := fault or (self._check(task, run) if run.changed else None):
            run._header_index = blocks.index(loop.header) if loop is not None and blocks else None
            self._fail(fault)
            return False
        if run.changed:
            self.changes += 1
            self._may_have_added |= task.adds_effects
            session.cache.sweep(function)
        else:
            self._idle[task.key] = revision
        session.finish(run)
        return True

    def skip_loop(self, task: Task, loop: Loop, reason: str) -> None:
        """Tell the instruments that a pass cannot run on a loop."""
        self.session.skips(self._run_of(task, loop), reason)

    def verify(self) -> None:
        """Fail the guilty pass if the function is invalid."""
        if self._suspects and self.session.checks.verify and (flaw := flaw_in(self.function)):
            self._fail(Fault(*self._suspects[max(self._suspects)], flaw, found_after=True))

    def _run_of(self, task: Task, loop: Loop | None) -> PassRun:
        if loop is None:
            return self.session.run_of(task, self.function)
        from passmgr.manager.execution.loop_walk import loop_name

        name = loop_name(loop, exactly=self._verifies_each or self.session.hooks.watch_passes)
        return self.session.run_of(task, self.function, loop=loop, unit=f"{name} in function {self.function.text[1:]}")

    def _skips(self, task: Task, run: PassRun) -> bool:
        reason = None
        if not task.pass_.required and self.function.attributes.has("optnone"):
            reason = "the function is optnone"
        elif task in self._failed:
            reason = "it has already failed on the function"
        elif task.key is not None and self._idle.get(task.key) == self.function.revision:
            reason = "nothing has changed since it last found nothing to do"
        return self.session.skips(run, reason)

    def _check(self, task: Task, run: PassRun) -> Fault | None:
        flaw = flaw_in(self.function) if self._verifies_each else None
        flaw = flaw or objection(self.session.hooks, run, self.saved, self.function)
        return Fault(task, run, flaw, found_after=True) if flaw else None

    def _fail(self, fault: Fault) -> None:
        """Put the function back as it was before the guilty pass. Then raise or, under `keep_going`, return."""
        session, suspects = self.session, [task for task, _ in self._suspects.values()]
        self._put_back()
        session.check_input()  # The pass may have stumbled over a callee that was invalid all along.
        is_plain = len(suspects) == 1 and fault.run.loop is None
        if not is_plain and not self.saves_each and (first := self._replay()):
            fault, suspects = first, [first.task]
        error = fault.error(self.function)
        if session.hooks.pass_failed:
            pipeline = text_of(suspects)
            session.hooks.pass_failed(run=fault.run, error=error, before=self.saved, pipeline=pipeline)
        if not session.checks.keep_going:
            raise error
        session.report.failures.append(error)
        self._suspects = {}
        self._failed.add(fault.task)

    def _replay(self) -> Fault | None:
        """Run the suspects again, unheard, and leave the function as it was before the first to go wrong."""
        with self.session.unheard():
            replay = _Replay(self)
            try:
                for node in self._nodes:
                    replay.run(node)
            except _Found as found:
                self.saved = replay.saved
                return found.fault
            finally:
                self._put_back()
        return None

    def _put_back(self) -> None:
        self.function.restore(self.saved)
        body_of(self.function).load()
        self.session.cache.forget(self.function)


class _Found(Exception):
    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class _Replay(FunctionTurn):
    """Repeats those runs of a turn that changed something, with a check after each."""

    def __init__(self, turn: FunctionTurn) -> None:
        super().__init__(turn.session, turn.function)
        self.saves_each, self._verifies_each = True, turn.session.checks.verify
        self._repeated = set(turn._suspects)

    def _skips(self, task: Task, run: PassRun) -> bool:
        return self._runs not in self._repeated

    def _fail(self, fault: Fault) -> None:
        raise _Found(fault)
