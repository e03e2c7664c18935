"""Runs a `cgscc(...)` stage, wave by wave.

A component sees the earlier waves as finished, and all else as it stood when its wave began. In a worker that is so by
itself. In the main process, what a component's passes did is set aside until the wave ends. So the result does not
depend on who did the work, even if a pass looks at the callers of a function, or uncovers a call within the wave.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from passmgr.ir import Function
from passmgr.ir.internals import body_of, exchange, spelled
from passmgr.ir.promises import AddedEffects, Withdrawn, withdraw_promises
from passmgr.manager.errors import PassError
from passmgr.manager.execution.failures import flaw_in
from passmgr.manager.execution.outcomes import Work
from passmgr.manager.execution.performer import Batch, Done
from passmgr.manager.execution.session import Session
from passmgr.manager.execution.transport import is_defined
from passmgr.manager.execution.waves import BottomUp, Component
from passmgr.manager.pipelines.nodes import Node, Stage, tasks_in

if TYPE_CHECKING:
    from passmgr.manager.execution.workers import Workers


class ComponentStage:
    """One run of a stage."""

    def __init__(self, session: Session, stage: Stage, workers: Workers | None) -> None:
        self._session = session
        self._stage = stage
        self._workers = workers
        self._withdrawn: Withdrawn = {}
        self._makers: dict[Function, frozenset[Node]] = {}

    def run(self) -> None:
        """Take each component through the stage."""
        session = self._session
        (session.active_keeper or session).check_input()
        for function in session.module.definitions:
            body_of(function).settle()
        session.freeze(self._stage)
        order = BottomUp(session.module)
        for number, wave in enumerate(order):
            self._run_wave(wave, order, is_first=number == 0)
        session.thaw()
        if session.active_keeper and session.checks.verify:
            # Each was verified in its turn, when its callees were finished, and no pass has reached outside its own.
            for body in map(body_of, session.module.definitions):
                if not body.is_parsed and body.function not in session.unchecked:
                    body.mark_verified()
        if session.checks.verify and (flaw := flaw_in(session.module)):
            raise self._overreach(f"it left invalid IR outside its component: {flaw}") from flaw

    def _run_wave(self, wave: list[Component], order: BottomUp, is_first: bool) -> None:
        session, module = self._session, self._session.module
        works = [self._work_on(component, order) for component in wave]
        batch = Batch(session, works, self._workers, is_first)
        callees: dict[Function, list[str]] = {}
        made: dict[Function, frozenset[Node]] = {}
        added: dict[Function, AddedEffects] = {}
        cut_short: set[Component] = set()
        installs: list[tuple[Work, list[object], Callable[[], None]]] = []
        for index, work in enumerate(works):
            if not any(is_defined(each) for each in work.functions):
                continue
            done = batch.take_turn(index, work)
            callees.update(zip(work.functions, done.outcome.callees, strict=True))
            made.update(done.traces.made)
            if not done.outcome.done:
                cut_short.add(work.functions)
            if done.outcome.effects:
                added.update(dict.fromkeys(work.functions, done.outcome.effects))
            if done.outcome.effects or done.traces.reaches_outside or done.traces.made:
                batch.forget_recordings()
            if install := done.install or (None if work is works[-1] else self._set_aside(work, done)):
                installs.append((work, [function.revision for function in work.functions], install))

        for work, revisions, install in installs:
            if revisions != [function.revision for function in work.functions] and not added:
                raise self._overreach(f"it changed {work.functions[0].text} from another component")
            if all(is_defined(function) for function in work.functions):
                install()
        if added:
            # Once more, for the functions that were set aside meanwhile.
            withdraw_promises(module, {each: added[each] for each in filter(is_defined, added)}, self._withdrawn)
            session.freeze(self._stage)
        self._makers.update(made)
        found = {function: map(functools.partial(spelled, module), texts) for function, texts in callees.items()}
        called = {function: [each for each in found[function] if isinstance(each, Function)] for function in found}
        order.finish(wave, called, made, cut_short)

    def _set_aside(self, work: Work, done: Done) -> Callable[[], None] | None:
        """Put the functions back as they were, and return what brings the result in again."""
        if self._stage.serial_task or done.traces.reaches_outside or not done.outcome.report.changed:
            return None

        def swap() -> None:
            for function, other in zip(work.functions, done.traces.checkpoints[0], strict=True):
                exchange(function, other)

        swap()
        return swap

    def _work_on(self, component: Component, order: BottomUp) -> Work:
        return Work(
            self._stage,
            component,
            finished=order.finished,
            without=frozenset(node for function in component for node in self._makers.get(function, ())),
            seen=order.seen_in(component),
            may_return=order.may_return_to(component),
        )

    def _overreach(self, problem: str) -> PassError:
        """Nothing watches the rest of the module while a pass runs, so the culprit is known only if there is one."""
        tasks = tasks_in(self._stage.nodes)
        suspects = [task for task in tasks if task.level == self._stage.level] or tasks
        names, plugins = (
            "' or '".join(dict.fromkeys(each))
            for each in zip(*[(t.pass_.name, t.plugin) for t in suspects], strict=True)
        )
        advice = "" if self._stage.serial_task else "; a pass that changes other functions must say `parallel = False`"
        return PassError(problem + advice, names, plugins.replace("'", ""), None)
