"""The program of a worker process. It answers pickled requests, one by one, until its parent is gone."""

from __future__ import annotations

import os
import pickle
import queue
import signal
import sys
import threading
from collections.abc import Callable
from typing import IO, Any

from passmgr.errors import Error

is_worker = False
"""Whether this process is a worker, which starts none of its own."""


def main(lifeline: int) -> None:
    """Serve on the standard streams. The first request is the function that prepares the worker."""
    null = os.open(os.devnull, os.O_WRONLY)  # First, so that it takes the place of a closed standard error.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2 if sys.stderr else null, 1)  # A pass that prints must not get into the conversation.
    serve(requests, answers, lifeline, None)


def serve(
    requests: IO[bytes], answers: IO[bytes], lifeline: int, prepare: Callable[[], Callable[[Any], Any]] | None
) -> None:
    """Answer requests for ever. Without `prepare`, ask for it, and answer with None or the reason that it failed."""
    global is_worker
    is_worker = True
    _die_when_closed(lifeline)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()

    def answer(message: object) -> None:
        if sys.stdout:
            sys.stdout.flush()
        pickle.dump(message, answers)
        answers.flush()

    if prepare is not None:
        work = prepare()
    else:
        try:
            work = inbox.get()()
        except Error as error:
            answer(str(error))
            return
        answer(None)
    while True:
        answer(work(inbox.get()))


def _die_when_closed(pipe: int) -> None:
    """Have the kernel kill our process group when the pipe closes. No thread could, while a C call holds the GIL."""
    if sys.platform == "linux":
        import fcntl

        fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
        try:
            os.read(pipe, 1)
        except BlockingIOError:
            return
        os._exit(1)  # It was closed already.


def _listen(requests: IO[bytes], inbox: queue.SimpleQueue[Any]) -> None:
    """The requests end when the parent does, on any system. Then stop, even in the middle of a pass."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        if sys.platform != "win32" and os.getpgrp() == os.getpid():
            os.killpg(0, signal.SIGKILL)
        os._exit(1)
