"""Worker processes that can be killed, and that leave nothing behind. `-j` and `batch` both use them.

The standard pools do not do here. `multiprocessing.Pool` waits for ever on a worker that was killed, and neither it nor
`ProcessPoolExecutor` stops one busy worker, or all of them when the main process is killed. Their spawned workers also
import from the working folder, and a daemon, which a Dask worker usually is, may have none.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import IO, Any, TypeAlias, TypeVar

from passmgr.manager.errors import WorkerError
from passmgr.manager.execution import child

START_METHOD_VARIABLE = "PASSMGR_START_METHOD"
_START_SECONDS = 120.0
_SPAWNED_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; import {child.__name__} as c; c.main(int(sys.argv[1]))"

Prepare: TypeAlias = Callable[[], Callable[[Any], Any]]
"""Called once in each worker. It returns the function that answers requests."""
_Request = TypeVar("_Request")
_Answer = TypeVar("_Answer")


class WorkerDied(WorkerError):
    """A worker ended while it had a request. `fate` says how."""

    def __init__(self, fate: str) -> None:
        super().__init__(f"the worker process {fate}")
        self.fate = fate


class NotPrepared(WorkerError):
    """A worker could not load what it needs."""


def can_fork() -> bool:
    """Forking shares the module for nothing, but is safe only on Linux, and with no other thread."""
    methods = ("fork", "spawn", "forkserver") if hasattr(os, "fork") else ("spawn",)
    chosen = os.environ.get(START_METHOD_VARIABLE)
    if chosen and chosen not in methods:
        raise WorkerError(f"{START_METHOD_VARIABLE} must be one of {', '.join(methods)}")
    return chosen == "fork" if chosen else sys.platform == "linux" and threading.active_count() == 1


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Pool:
    """As many processes as there are threads calling `ask` at once. One that hangs or dies is replaced."""

    def __init__(self, prepare: Prepare) -> None:
        self._prepare = prepare
        self._lock = threading.Lock()
        self._idle: list[_Process] = []
        self._processes: set[_Process] = set()
        self._may_spawn = True
        self._closed = False

    def fork(self, count: int) -> None:
        """Have `count` copies of this process as the only workers, so that `prepare` need not be picklable."""
        self._may_spawn = False
        for stream in filter(None, (sys.stdout, sys.stderr)):  # Or each copy would write what is waiting there.
            with contextlib.suppress(OSError, ValueError):
                stream.flush()
        for _ in range(count):
            with _interrupts_held():
                self._idle.append(_Forked(self._prepare, self._idle))
                self._processes.add(self._idle[-1])

    def ask(self, request: object, seconds: float | None = None) -> Any:
        """A worker's answer. Raises `TimeoutError` after `seconds`, and `WorkerDied` if the worker ends first."""
        with self.worker() as process:
            return process.ask(request, seconds)

    def map(
        self, work: Callable[[_Request], _Answer], requests: Iterator[_Request], jobs: int
    ) -> Generator[tuple[_Request, _Answer], None, None]:
        """Have `jobs` threads call `work`, which calls `ask`, and yield the answers as they come. Then close the pool.

        Only a few requests are in memory at a time.
        """
        running: dict[Future[_Answer], _Request] = {}
        with ThreadPoolExecutor(jobs) as threads, contextlib.closing(self):
            while True:
                for request in islice(requests, 2 * jobs - len(running)):
                    running[threads.submit(work, request)] = request
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()

    @contextlib.contextmanager
    def worker(self) -> Iterator[_Process]:
        """A process that is prepared. `WorkerError` says why there can be none."""
        with self._lock:
            if self._closed or not (self._idle or self._may_spawn):
                raise WorkerDied(next((each.fate for each in self._processes if each.fate), "was stopped"))
            process = self._idle.pop() if self._idle else _Spawned()
            self._processes.add(process)
        try:
            process.prepare(self._prepare)
            yield process
        finally:
            with self._lock:
                if process.is_ready and not self._closed:
                    self._idle.append(process)
                else:
                    process.close()

    def close(self) -> None:
        """End every worker, busy or not."""
        with _interrupts_held(), self._lock:
            self._closed = True
            for process in self._processes:
                process.kill()  # The thread that holds a busy one closes it.
            while self._idle:
                self._idle.pop().close()


class _Process:
    """A worker, in a process group of its own: Ctrl-C is ours to answer, and a kill reaches any tool that it started.

    Nothing is ever written to its lifeline. The worker ends when that pipe closes, which it does however we end.
    """

    pid: int
    requests: IO[bytes]
    answers: IO[bytes]
    lifeline: IO[bytes]
    is_ready = False
    fate = ""
    _is_reaped = False

    def prepare(self, prepare: Prepare) -> None:
        if self.is_ready:
            return
        try:
            refusal = self.ask(prepare, _START_SECONDS)
        except TimeoutError:
            refusal = f"starting a worker took more than {_START_SECONDS:g} s"
        except WorkerDied as error:
            refusal = str(error)
        if refusal is not None:
            self.is_ready = False
            raise NotPrepared(refusal)

    def ask(self, request: object, seconds: float | None) -> Any:
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self.kill()

        timer = threading.Timer(min(seconds or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), expire)
        timer.daemon = True
        self.is_ready = False
        timer.start()
        try:
            pickle.dump(request, self.requests)
            self.requests.flush()
            answer = pickle.load(self.answers)
        except (EOFError, OSError, pickle.UnpicklingError):
            self._reap()
            if expired.is_set():
                raise TimeoutError from None
            raise WorkerDied(self.fate) from None
        finally:
            timer.cancel()
            timer.join()
        self.is_ready = not expired.is_set()
        return answer

    def kill(self) -> None:
        if self._is_reaped:
            return  # Its number may be another's by now.
        if sys.platform == "win32":
            with contextlib.suppress(OSError):
                os.kill(self.pid, signal.SIGTERM)
        else:
            for send in (os.killpg, os.kill):  # One that was just forked may have no group yet.
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    send(self.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._reap()
        self.close_pipes()

    def close_pipes(self) -> None:
        for pipe in (self.requests, self.answers, self.lifeline):
            with contextlib.suppress(OSError):
                pipe.close()

    def _reap(self) -> None:
        if not self._is_reaped:
            status = self._wait()
            self._is_reaped = True
            how = f"of signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"with exit status {status}"
            self.fate = f"died {how}"

    def _wait(self) -> int:
        raise NotImplementedError


class _Forked(_Process):
    def __init__(self, prepare: Prepare, siblings: list[_Process]) -> None:
        with contextlib.ExitStack() as theirs, _starting():
            (requests, self.requests), (self.answers, answers), (lifeline, self.lifeline) = _pipe(), _pipe(), _pipe()
            for pipe in (requests, answers, lifeline):
                theirs.enter_context(pipe)
            self.pid = os.fork()
            if self.pid == 0:
                try:
                    os.setsid()
                    for process in (*siblings, self):
                        process.close_pipes()
                    child.serve(requests, answers, lifeline.fileno(), prepare)
                finally:
                    os._exit(1)
        self.is_ready = True

    def _wait(self) -> int:
        try:
            return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        except ChildProcessError:  # The program ignores SIGCHLD.
            return 0


class _Spawned(_Process):
    def __init__(self) -> None:
        # It imports what we do, but nothing in the working folder may stand in for a module that is installed.
        path = sorted(map(os.path.abspath, sys.path), key=os.path.abspath("").__eq__)
        with _starting():
            lifeline, self.lifeline = _pipe()
            with lifeline:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-c", _SPAWNED_PROGRAM, str(lifeline.fileno()), *path],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    pass_fds=() if sys.platform == "win32" else (lifeline.fileno(),),
                    start_new_session=True,
                )
        process: Any = self._process
        self.pid, self.requests, self.answers = process.pid, process.stdin, process.stdout

    def _wait(self) -> int:
        return self._process.wait()


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    read, write = os.pipe()
    return open(read, "rb"), open(write, "wb")


@contextlib.contextmanager
def _starting() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise WorkerError(f"cannot start a worker process: {error.strerror}; try -j 1") from error


@contextlib.contextmanager
def _interrupts_held() -> Iterator[None]:
    """Put off Ctrl-C, so that it cannot fall between starting a worker and remembering it."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
