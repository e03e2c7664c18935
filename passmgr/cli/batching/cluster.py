"""Runs tasks on a Dask cluster. Each Dask worker hands them on to processes of its own, which it can kill."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from itertools import islice
from typing import Any

from passmgr.cli.batching.job import Job, Outcome, Task, run_task
from passmgr.manager.errors import WorkerError
from passmgr.manager.execution.pool import Pool

_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 60  # How long a cluster may have no worker.
_POLL_SECONDS = 2
_IDLE_SECONDS = 30


def run_on_cluster(
    job: Job, tasks: Iterator[Task], limit: float, address: str
) -> Generator[tuple[str, Outcome], None, None]:
    """The name and outcome of each task, as they finish. Dask gives the tasks of a worker that dies to another."""
    try:
        import distributed
    except ImportError:
        raise WorkerError("--scheduler needs Dask: pip install distributed") from None
    dask: Any = distributed
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # They log tracebacks of what is reported here.
    warnings.filterwarnings("ignore", "Sending large graph")
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, RuntimeError) as error:
        raise WorkerError(f"cannot reach the scheduler at {address}: {error}") from error
    try:
        _check_workers(client, job)
        yield from _run(dask, client, job, tasks, limit)
    except WorkerError:
        raise
    except Exception as error:  # Dask has no one class for a lost connection.
        if client.status == "running" and not isinstance(error, OSError | CancelledError):
            raise WorkerError(f"the cluster at {address} failed: {error}") from error
        raise WorkerError(f"lost the scheduler at {address}; run the same command again to resume") from error
    finally:
        with contextlib.suppress(Exception):
            client.close(timeout=_CONNECT_SECONDS)


def _check_workers(client: Any, job: Job) -> None:
    _threads(client)
    answers = client.run(_objection, job, on_error="return")
    # An answer that is an exception comes from a worker that cannot so much as import passmgr.
    refusals = [f"\n  {worker}: {answer}" for worker, answer in sorted(answers.items()) if answer is not None]
    if refusals:
        raise WorkerError(f"nothing was run, because these workers cannot run the pipeline:{''.join(refusals)}")


def _threads(client: Any) -> int:
    """How many tasks the cluster runs at once, as soon as it has a worker."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (count := sum(client.nthreads().values())):
        if time.monotonic() > deadline:
            raise WorkerError(f"the scheduler has had no worker for {_PATIENCE_SECONDS} s")
        time.sleep(0.2)
    return int(count)


def _run(dask: Any, client: Any, job: Job, tasks: Iterator[Task], limit: float) -> Iterator[tuple[str, Outcome]]:
    running: dict[Any, str] = {}
    while True:
        for task in islice(tasks, max(0, 3 * _threads(client) - len(running))):
            # Dask looks into the tuples among a task's arguments; it leaves a callable alone.
            running[client.submit(_Errand(job, task, limit), pure=False)] = task.name
        if not running:
            return
        with contextlib.suppress(TimeoutError):
            dask.wait(list(running), timeout=_POLL_SECONDS, return_when="FIRST_COMPLETED")
        for future in [each for each in running if each.done()]:
            try:
                outcome = future.result(timeout=_POLL_SECONDS)
            except TimeoutError:
                continue  # The result went with its worker, and is being made again.
            except dask.KilledWorker:
                outcome = Outcome.failure("crash", "each Dask worker that was given the file died")
            yield running.pop(future), outcome


# The rest runs on the Dask workers.


class _Errand:
    __name__ = "passmgr"  # What Dask's dashboard calls it.

    def __init__(self, job: Job, task: Task, limit: float) -> None:
        self.job, self.task, self.limit = job, task, limit

    def __call__(self) -> Outcome:
        with _pools.borrow(self.job) as pool:
            try:
                return run_task(pool, self.task, self.limit)
            except WorkerError as error:
                raise WorkerError(f"a worker that joined later cannot run the pipeline: {error}") from None


async def _objection(job: Job) -> str | None:
    import asyncio

    def attempt() -> str | None:
        try:
            with _pools.borrow(job) as pool, pool.worker():
                return None
        except WorkerError as error:
            return str(error)

    return await asyncio.to_thread(attempt)  # `Client.run` calls this in the worker's event loop.


class _Pools:
    """A pool for each job. One that is left idle is closed, so a client that vanishes leaves no process behind."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pools: dict[Job, Pool] = {}
        self._users: dict[Job, int] = {}
        self._timers: dict[Job, threading.Timer] = {}

    @contextlib.contextmanager
    def borrow(self, job: Job) -> Iterator[Pool]:
        with self._lock:
            pool = self._pools.setdefault(job, Pool(job.prepare))
            self._users[job] = self._users.get(job, 0) + 1
            if job in self._timers:
                self._timers.pop(job).cancel()
        try:
            yield pool
        finally:
            with self._lock:
                self._users[job] -= 1
                if not self._users[job]:
                    timer = self._timers[job] = threading.Timer(_IDLE_SECONDS, self._expire, [job])
                    timer.daemon = True
                    timer.start()

    def _expire(self, job: Job) -> None:
        with self._lock:
            if self._timers.get(job) is threading.current_thread():
                del self._timers[job], self._users[job]
                self._pools.pop(job).close()


_pools = _Pools()
