"""Gets each piece of work done in its turn: from the cache, from a recording that still fits, or else by doing it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from passmgr.manager.execution.outcomes import Outcome, Traces, Work
from passmgr.manager.execution.session import Session
from passmgr.manager.execution.turns import perform

if TYPE_CHECKING:
    from passmgr.manager.execution.recording import Recording, Refusal
    from passmgr.manager.execution.workers import Workers
    from passmgr.manager.reuse.keeper import Match


class Done(NamedTuple):
    """Work that has had its turn. If it was replayed, its functions change only when `install` is called."""

    outcome: Outcome
    traces: Traces
    install: Callable[[], None] | None = None


class Batch:
    """Pieces of work that do not depend on one another. The result is that of doing them in order, in this process."""

    def __init__(self, session: Session, works: Sequence[Work], workers: Workers | None, is_first: bool) -> None:
        self._session = session
        self._works = works
        self._workers = workers
        self._matches: dict[int, Match] = {}
        self._recordings: dict[int, Recording | Refusal] = {}
        keeper = session.active_keeper
        if workers and not (keeper and keeper.verifies) and workers.may_pay(works):
            if keeper:
                self._matches = {index: match for index, work in enumerate(works) if (match := keeper.foresee(work))}
            missing = [index for index in range(len(works)) if index not in self._matches]
            found = workers.recordings([works[index] for index in missing], is_first)
            self._recordings = {missing[place]: recording for place, recording in found.items()}

    def take_turn(self, index: int, work: Work) -> Done:
        """Do piece number `index`. `work` may stop earlier than was planned, and no recording fits it then."""
        session, recording = self._session, self._recordings.pop(index, None)
        is_as_planned, keeper = work == self._works[index], session.active_keeper
        if self._workers and recording is not None and is_as_planned:
            from passmgr.manager.execution.recording import Refusal, replay

            if isinstance(recording, Refusal):
                session.note_serial(work.functions[0], recording.reason)
            elif not recording.additions.are_declared_in(session.module):
                session.note_serial(work.functions[0], "it is the first to declare a function")
            else:
                if keeper:
                    keeper.note_miss()
                return Done(recording.outcome, Traces(), replay(session, work, recording, self._workers.instruments))
        if keeper is None:
            return Done(*perform(session, work))
        hit = keeper.find(work, self._matches.pop(index, None) if is_as_planned else None)
        if hit is None:
            keeper.note_miss()
        elif not keeper.verifies:
            return Done(hit.result.outcome, Traces(), keeper.replay(work, hit))
        return Done(*keeper.perform(work, hit))

    def forget_recordings(self) -> None:
        """The module has changed in a way that the rest of the work might see."""
        self._recordings, self._matches = {}, {}
