"""Worker processes that leave nothing behind.

The standard pools do not do here: `multiprocessing.Pool` waits for ever on a worker that was killed, and neither it nor
`ProcessPoolExecutor` stops a busy worker on Ctrl-C or when the main process is killed.
"""

from __future__ import annotations

import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any

from passmgr.manager.errors import WorkerError

START_METHOD_VARIABLE = "PASSMGR_START_METHOD"


def start_method() -> str:
    """Forking shares the module for nothing, but is safe only on Linux, and with no other thread."""
    chosen = os.environ.get(START_METHOD_VARIABLE)
    if chosen and chosen not in multiprocessing.get_all_start_methods():
        raise WorkerError(
            f"{START_METHOD_VARIABLE} must be one of {', '.join(multiprocessing.get_all_start_methods())}"
        )
    return chosen or ("fork" if sys.platform == "linux" and threading.active_count() == 1 else "spawn")


def may_have_workers() -> bool:
    return not multiprocessing.current_process().daemon


def map_in_workers(
    method: str, workers: int, prepare: Callable[[], Callable[[Any], Any]], chunks: Sequence[Any]
) -> list[Any]:
    """Each worker calls `prepare` once, and its result on one chunk after another. Answers come in any order."""
    context: Any = multiprocessing.get_context(method)
    processes: dict[Connection, Any] = {}
    try:
        for _ in range(min(workers, len(chunks))):
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs,) + (prepare,) * (method == "fork"), daemon=True)
            with _interrupts_held(), theirs:
                try:
                    process.start()
                except OSError as error:
                    raise WorkerError(f"cannot start a worker process: {error.strerror}; try -j 1") from error
                processes[ours] = process
        return _exchange(processes, None if method == "fork" else prepare, chunks)
    finally:
        with _interrupts_held():
            for process in processes.values():
                process.kill()
            for connection, process in processes.items():
                process.join()
                connection.close()


def _exchange(processes: dict[Connection, Any], prepare: object, chunks: Sequence[Any]) -> list[Any]:
    waiting = list(reversed(chunks))
    answers = []
    busy = list(processes)
    connection: Any = busy[0]
    try:
        for connection in busy:
            if prepare is not None:
                connection.send(prepare)
            connection.send(waiting.pop())
        while busy:
            for connection in wait(busy):
                answer = connection.recv()
                if waiting:
                    connection.send(waiting.pop())
                else:
                    busy.remove(connection)
                answers.append(answer)
    except (EOFError, OSError):
        raise WorkerError(f"a worker process {_fate(processes[connection])}; -j 1 runs without workers") from None
    return answers


def _fate(process: Any) -> str:
    process.join(timeout=5)
    status = process.exitcode
    if status is not None and status < 0:
        return f"died of signal {-status} ({signal.strsignal(-status)})"
    return f"died with exit status {status}"


def _serve(connection: Connection, prepare: Callable[[], Callable[[Any], Any]] | None = None) -> None:
    # Ctrl-C reaches the whole group. The main process answers it, by ending its workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    gc.disable()
    gc.freeze()
    with contextlib.suppress(EOFError, ConnectionError):
        work = (prepare or connection.recv())()
        while True:
            connection.send(work(connection.recv()))


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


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
