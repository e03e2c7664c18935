"""Shares work among processes, which record it for the main process to replay.

A worker never changes the main process's module, and each piece of work finds the worker's own module as it was.
"""

from __future__ import annotations

import functools
import pickle
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from passmgr.manager.errors import WorkerError
from passmgr.manager.events import Instrument
from passmgr.manager.execution import transport
from passmgr.manager.execution.outcomes import Work
from passmgr.manager.execution.recording import Recording, Refusal, record
from passmgr.manager.execution.session import Session
from passmgr.manager.pipelines.nodes import tasks_in

BYTES_A_FORKED_WORKER = 50_000
BYTES_A_SPAWNED_WORKER = 1_000_000
"""The least text that repays starting a worker."""
_MOST_WORKERS = 60


class Rebuilder(Protocol):
    """Packs a session and its work, for a process that shares no memory with this one."""

    def __call__(self, session: Session, works: Sequence[Work]) -> Callable[[], Worker] | Refusal: ...


class Workers:
    """Has `jobs` processes do work ahead of its turn; None chooses the number by the amount of work."""

    def __init__(self, session: Session, jobs: int | None, instruments: Sequence[Any], pack: Rebuilder) -> None:
        self.instruments = instruments
        self._session = session
        self._jobs = jobs
        self._pack = pack

    def may_pay(self, works: Sequence[Work]) -> bool:
        """Whether there is enough work to think of sharing it."""
        return len(works) > 1 and (self._jobs is not None or sum(_sizes(works)) >= 2 * BYTES_A_FORKED_WORKER)

    def recordings(self, works: Sequence[Work], is_first: bool) -> dict[int, Recording | Refusal]:
        """What came of each piece of work, by its index. Empty if sharing does not pay, or cannot be done.

        Only the first batch of a stage can be shared by spawning if the stage has module analyses: a spawned worker
        computes them from the module as it is now.
        """
        if not self.may_pay(works):
            return {}
        sizes = _sizes(works)

        from passmgr.manager.execution import child, pool

        forks, jobs = pool.can_fork(), self._jobs or pool.cores()
        if self._jobs is None or not (forks or is_first):
            jobs = min(jobs, sum(sizes) // (BYTES_A_FORKED_WORKER if forks else BYTES_A_SPAWNED_WORKER))
        jobs = min(jobs, len(works), _MOST_WORKERS)
        if jobs < 2 or child.is_worker:
            return {}
        prepare = self._obstacle(works[0], forks or is_first) or (
            functools.partial(Worker, self._session, works, self.instruments)
            if forks
            else self._pack(self._session, works)
        )
        if isinstance(prepare, Refusal):
            return self._refused(prepare)

        if keeper := self._session.active_keeper:
            keeper.write()  # A connection to SQLite must not cross a fork.
        workers = pool.Pool(prepare)
        try:
            if forks:
                workers.fork(jobs)
            answers = [answer for _, answer in workers.map(workers.ask, iter(_chunks(sizes, jobs)), jobs)]
        except pool.WorkerDied as error:
            raise WorkerError(f"a worker process {error.fate}; -j 1 runs without workers") from None
        except pool.NotPrepared as error:
            return self._refused(Refusal(str(error)))
        finally:
            workers.close()
        found = {index: pickle.loads(data) for answer in answers for index, data in answer.items()}
        spoiler = next((found[i] for i in sorted(found) if isinstance(found[i], Refusal) and found[i].spoils), None)
        return self._refused(spoiler) if spoiler else found

    def _obstacle(self, work: Work, can_analyse: bool) -> Refusal | None:
        if task := work.stage.serial_task:
            return Refusal(f"the pass '{task.pass_.name}' says `parallel = False`")
        for instrument in self.instruments:
            if not (isinstance(instrument, Instrument) and instrument.parallel):
                name = getattr(instrument, "__name__", type(instrument).__name__)
                return Refusal(f"the instrument {name} must see every function in one process")
        if work.stage.module_providers and not can_analyse:
            return Refusal("a spawned worker cannot see the module as it was when the stage began")
        return None

    def _refused(self, refusal: Refusal) -> dict[int, Recording | Refusal]:
        self._session.note_serial(None, refusal.reason)
        return {}


class Worker:
    """What a worker process does: record the pieces of work that it is asked for."""

    def __init__(self, session: Session, works: Sequence[Work], instruments: Sequence[Instrument]) -> None:
        import gc

        from passmgr.manager.execution.pass_state import PassState

        gc.disable()
        gc.freeze()
        self._session, self._works, self._instruments = session, works, instruments
        self._functions = {function: transport.fingerprint(function) for function in session.module.functions}
        self._passes = PassState(tasks_in(works[0].stage.nodes))
        self._spoiled: Refusal | None = None
        if session.keeper:
            session.keeper.is_in_worker = True

    def __call__(self, indices: list[int]) -> dict[int, bytes]:
        """The pickled recording or refusal of each."""
        answers = {index: self._answer(self._works[index]) for index in indices}
        if any(transport.fingerprint(function) != state for function, state in self._functions.items()):
            self._spoiled = self._spoiled or Refusal("a pass changed a function outside its own unit", spoils=True)
        if change := self._passes.change():
            self._spoiled = self._spoiled or Refusal(change, spoils=True)
        if keeper := self._session.active_keeper:
            if self._spoiled:
                keeper.discard()
            keeper.write()
        return dict.fromkeys(indices, pickle.dumps(self._spoiled)) if self._spoiled else answers

    def _answer(self, work: Work) -> bytes:
        if self._spoiled:
            return b""
        if any(transport.fingerprint(function) != self._functions[function] for function in work.functions):
            self._spoiled = Refusal("a pass changed a function outside its own unit", spoils=True)
            return b""
        answer = record(self._session, work, self._instruments)
        self._functions.update({function: transport.fingerprint(function) for function in work.functions})
        if isinstance(answer, Refusal) and answer.spoils:
            self._spoiled = answer
        try:
            return pickle.dumps(answer)
        except Exception as error:
            return pickle.dumps(Refusal(f"a note or a printed result cannot be pickled: {error}"))


def _sizes(works: Sequence[Work]) -> list[int]:
    return [sum(map(transport.size_of, work.functions)) for work in works]


def _chunks(sizes: Sequence[int], jobs: int) -> list[list[int]]:
    """Largest first, in ever smaller chunks: few messages, and every worker finishes at about the same time."""
    left = total = sum(sizes)
    chunks: list[list[int]] = []
    room = 0.0
    for index in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
        if room <= 0:
            chunks.append([])
            room = max(left / (4 * jobs), total / (100 * jobs))
        chunks[-1].append(index)
        room -= sizes[index]
        left -= sizes[index]
    return chunks
