"""The program of a worker process. It takes a job and then tasks on standard input, and answers each on its output."""

from __future__ import annotations

import os
import pickle
import queue
import signal
import sys
import threading
from typing import Any, BinaryIO

from passmgr.errors import Error


def main() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # A pass that prints or reads must not get into the conversation.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()

    def answer(message: object) -> None:
        sys.stdout.flush()
        pickle.dump(message, answers)
        answers.flush()

    job = inbox.get()
    try:
        registry = job.prepare()
    except Error as error:
        answer(str(error))
        return
    answer(None)
    while True:
        answer(job.process(registry, inbox.get()))


def _listen(requests: BinaryIO, inbox: queue.SimpleQueue[Any]) -> None:
    """The input ends when the parent does, however it went. Then stop, even in the middle of a pass."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        if sys.platform != "win32" and os.getpgrp() == os.getpid():
            os.killpg(0, signal.SIGKILL)
        os._exit(1)


if __name__ == "__main__":
    main()
