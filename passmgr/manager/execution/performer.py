"""Gets each piece of work done in its turn: by replaying a recording that still fits, or else by doing it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from passmgr.manager.execution.outcomes import Outcome, Traces, Work
from passmgr.manager.execution.session import Session
from passmgr.manager.execution.turns import perform

if TYPE_CHECKING:
    from passmgr.manager.execution.recording import Recording, Refusal
    from passmgr.manager.execution.workers import Workers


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
        self._recordings: dict[int, Recording | Refusal] = workers.recordings(works, is_first) if workers else {}

    def take_turn(self, index: int, work: Work) -> Done:
        """Do piece number `index`. `work` may stop earlier than was planned, and no recording fits it then."""
        session, recording = self._session, self._recordings.pop(index, None)
        if self._workers and recording is not None and work == self._works[index]:
            from passmgr.manager.execution.recording import Refusal, replay

            if isinstance(recording, Refusal):
                session.note_serial(work.functions[0], recording.reason)
            elif not recording.additions.are_declared_in(session.module):
                session.note_serial(work.functions[0], "it is the first to declare a function")
            else:
                return Done(recording.outcome, Traces(), replay(session, work, recording, self._workers.instruments))
        return Done(*perform(session, work))

    def forget_recordings(self) -> None:
        """The module has changed in a way that the rest of the work might see."""
        self._recordings = {}
