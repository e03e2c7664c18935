"""Worker processes that can be killed: a file that hangs or crashes costs one process, which is then replaced.

They are plain subprocesses, because a Dask worker is usually a daemon, which `multiprocessing` allows no children.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any

from passmgr.cli.batching.job import Job, Outcome, Task
from passmgr.manager.errors import WorkerError

_START_SECONDS = 120.0


def run_locally(job: Job, tasks: Iterator[Task], limit: float, jobs: int) -> Generator[tuple[str, Outcome], None, None]:
    """The name and outcome of each task, as they finish. Only a few tasks are in memory at a time."""
    running: dict[Future[Outcome], str] = {}
    with ThreadPoolExecutor(jobs) as threads, contextlib.closing(Pool(job)) as pool:
        while True:
            for task in islice(tasks, 2 * jobs - len(running)):
                running[threads.submit(pool.process, task, limit)] = task.name
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), future.result()


class Pool:
    """As many processes as there are threads calling `process` at once."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._lock = threading.Lock()
        self._idle: list[_Child] = []
        self._children: set[_Child] = set()
        self._closed = False

    def process(self, task: Task, limit: float) -> Outcome:
        with self.child() as child:
            start = time.perf_counter()
            try:
                outcome: Outcome = child.ask(task, limit)
            except TimeoutError:
                return Outcome.failure("timeout", f"stopped at the time limit of {limit:g} s", limit)
            except WorkerError as error:
                return Outcome.failure("crash", str(error), time.perf_counter() - start)
            return outcome

    @contextlib.contextmanager
    def child(self) -> Iterator[_Child]:
        """A process that has loaded the job. `WorkerError` says why there can be none."""
        with self._lock:
            if self._closed:
                raise WorkerError("the batch has stopped")
            child = self._idle.pop() if self._idle else _Child()
            self._children.add(child)
        try:
            child.load(self._job)
            yield child
        finally:
            with self._lock:
                if child.is_ready and not self._closed:
                    self._idle.append(child)
                else:
                    self._children.discard(child)
                    child.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for child in self._children:
                child.kill()  # The thread that holds a busy one closes it.
            while self._idle:
                self._idle.pop().close()


class _Child:
    def __init__(self) -> None:
        self.is_ready = False
        command = [sys.executable, "-P", "-m", "passmgr.cli.batching.child"]
        try:
            # In its own group: Ctrl-C is the parent's to answer, and a kill reaches any tool that a pass started.
            self._process: Any = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            raise WorkerError(f"cannot start a worker process: {error.strerror}") from error

    def load(self, job: Job) -> None:
        if self.is_ready:
            return
        try:
            refusal = self.ask(job, _START_SECONDS)
        except TimeoutError:
            refusal = f"loading the plugins took more than {_START_SECONDS:g} s"
        if refusal is not None:
            self.is_ready = False
            raise WorkerError(refusal)

    def ask(self, message: object, limit: float) -> Any:
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self.kill()

        timer = threading.Timer(min(limit, threading.TIMEOUT_MAX), expire)
        timer.daemon = True
        self.is_ready = False
        timer.start()
        try:
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()
            answer = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = self._process.wait()
            if expired.is_set():
                raise TimeoutError from None
            fate = f"of signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"with exit status {status}"
            raise WorkerError(f"the worker process died {fate}") from None
        finally:
            timer.cancel()
            timer.join()
        self.is_ready = not expired.is_set()
        return answer

    def kill(self) -> None:
        if sys.platform == "win32":
            self._process.kill()
        elif self._process.returncode is None:  # Once it is reaped, its number may be another's.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        self._process.stdout.close()
        with contextlib.suppress(OSError):
            self._process.stdin.close()
