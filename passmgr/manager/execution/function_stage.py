"""Runs a stage of function passes on a module's functions.

Each function goes through the whole stage before the next is touched, until a pass adds an effect, such as a counter.
Callers rely on promises like `memory(none)` and on summaries, which may now be untrue. So from then on the other
functions stop after that pass, any that went past it and may have relied on one are taken back, and the later passes
run only when the promises have been withdrawn and the module analyses computed again.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from passmgr.ir import Function
from passmgr.ir.internals import body_of
from passmgr.manager.execution.outcomes import Work
from passmgr.manager.execution.performer import Batch
from passmgr.manager.execution.session import Session
from passmgr.manager.execution.transport import back_to_text
from passmgr.manager.pipelines.nodes import Stage

if TYPE_CHECKING:
    from passmgr.ir.promises import AddedEffects
    from passmgr.manager.execution.workers import Workers


class FunctionStage:
    """One run of a stage."""

    def __init__(self, session: Session, stage: Stage, functions: list[Function], workers: Workers | None) -> None:
        self._session = session
        self._stage = stage
        self._workers = workers
        self._done = dict.fromkeys(functions, 0)  # How many nodes each has been through.
        self._checkpoints: dict[Function, dict[int, Function]] = {}
        self._added: dict[Function, AddedEffects] = {}  # The effects whose promises are still to be withdrawn.
        self._stopped_inside = False  # Whether the node to wait at is itself the one that added effects.
        self._unseen: set[Function] = set()  # Nobody else has their objects, so these can go back to text.
        self._may_wait = any(wait < len(stage.nodes) for wait in stage.waits.values())

    def run(self, is_last: bool = False) -> None:
        """Take each function through the stage. After the last stage of a run, most need only be printed."""
        if is_last and not self._stage.waits and not self._session.hooks.watch_passes:
            unread = [function for function in self._done if not body_of(function).is_parsed]
            self._unseen = set(unread if self._session.active_keeper or self._session.is_large else ())
        end, pending = len(self._stage.nodes), list(self._done)
        self._session.freeze(self._stage)
        while pending:
            wait = self._run_round(pending, end)
            if wait < end:
                self._take_back_to(wait)
            self._withdraw(analyse=wait < end)
            if self._stopped_inside:
                self._run_callees_first(wait)
            pending = [function for function, done in self._done.items() if done < end]
        self._session.thaw()

    def _run_round(self, functions: list[Function], stop: int) -> int:
        """Take the functions up to node `stop`, or to an earlier one that must wait. Return that node."""
        works = [Work(self._stage, (function,), self._done[function], stop) for function in functions]
        batch = Batch(self._session, works, self._workers, is_first=True)
        self._stopped_inside = False
        for index, (function, work) in enumerate(zip(functions, works, strict=True)):
            if work.start >= stop and self._stage.nodes:
                continue
            outcome, traces, install = batch.take_turn(index, work._replace(stop=stop))
            if install and self._may_wait:
                traces.checkpoints[work.start] = [function.copy()]
            if install:
                install()
            elif function in self._unseen and outcome.report.changed:
                back_to_text(function, traces.texts[0] if traces.texts else None)
            self._done[function] = outcome.done
            if self._may_wait:
                self._checkpoints.setdefault(function, {}).update(
                    {at: copy for at, [copy] in traces.checkpoints.items()}
                )
            if outcome.effects and outcome.wait_at is not None:
                self._added[function] = outcome.effects
                self._stopped_inside = outcome.done > outcome.wait_at or (
                    self._stopped_inside and outcome.wait_at == stop
                )
                stop = outcome.wait_at
        return stop

    def _take_back_to(self, node: int) -> None:
        """Undo the nodes from `node` on, in each function that may have relied on a promise that is now untrue."""
        early: dict[Function, tuple[int, Function]] = {}
        for function, done in self._done.items():
            if done > node:
                checkpoints = self._checkpoints[function]
                at = max(each for each in checkpoints if each <= node)
                early[function] = at, checkpoints[at]
        bodies = {function: early[function][1] if function in early else function for function in self._done}
        for function in _callers_among(early, bodies, None if self._stopped_inside else self._added):
            self._done[function], saved = early[function]
            function.restore(saved)
        self._session.withdrawn = {}  # The calls that have come back may promise anything.

    def _run_callees_first(self, node: int) -> None:
        """Inside a fixpoint or a `loop(...)` there is no place to wait, so callers wait for the whole of it."""
        from passmgr.manager.execution.waves import waves_of

        waiting = [function for function, done in self._done.items() if done <= node]
        for wave in waves_of(waiting):
            for component in wave:
                for function in component:
                    while self._done[function] <= node:
                        self._run_round([function], node + 1)
                    if len(component) > 1:
                        self._withdraw(analyse=False)
            self._withdraw(analyse=True)
        self._session.freeze(self._stage)

    def _withdraw(self, analyse: bool) -> None:
        if self._added:
            from passmgr.ir.promises import withdraw_promises

            self._session.check_input()
            withdraw_promises(self._session.module, self._added, self._session.withdrawn)
            self._added = {}
            if analyse:
                self._session.freeze(self._stage)


def _callers_among(
    candidates: Iterable[Function], bodies: dict[Function, Function], changed: Iterable[Function] | None
) -> list[Function]:
    """The candidates that may call one of `changed`, at any depth; with None, those that may call any definition."""
    from passmgr.analyses.callgraph import calls_in

    callers: dict[Function | None, list[Function]] = {}
    for function, body in bodies.items():
        for call in calls_in(body):
            callee = call.callee if isinstance(call.callee, Function) else None
            if callee is None or not callee.is_declaration:
                callers.setdefault(callee, []).append(function)
    reached: set[Function] = set()
    pending = [None, *(callers if changed is None else changed)]  # An indirect call may lead anywhere.
    while pending:
        fresh = set(callers.get(pending.pop(), ())) - reached
        reached |= fresh
        pending += fresh
    return [function for function in candidates if function in reached]
