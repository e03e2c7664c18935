"""How a stand-in for a compiler ends: with a message and no traceback, and with nothing left behind."""

from __future__ import annotations

import gc
import os
import signal
import tempfile
from collections.abc import Callable
from pathlib import Path

from passmgr.cli.compilers import LEDGER
from passmgr.cli.console import FAILED, tell, with_notes
from passmgr.errors import Error

STOPPING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def with_scratch(work: Callable[[Path], int]) -> int:
    """Do some work with a folder for temporary files, and return its exit status."""
    received: list[int] = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second signal must not cut the cleaning short.
            raise KeyboardInterrupt

    for number in STOPPING_SIGNALS:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, stop)
    gc.disable()  # The process is short-lived: collecting the IR, now or at exit, would only take time.
    ledger = os.environ.get(LEDGER, "")
    try:
        with tempfile.TemporaryDirectory(prefix="passmgr-", dir=ledger if os.path.isdir(ledger) else None) as scratch:
            status = work(Path(scratch))
    except (Error, OSError) as error:
        tell(f"passmgr: error: {with_notes(error)}")
        status = FAILED
    except BaseException:
        if not received:
            raise
    gc.freeze()
    return end_by(received[0]) if received else status if status >= 0 else 128 - status


def end_by(number: int) -> int:
    """Die of a signal, which is how make and the shell learn that the user stopped the build."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    return 128 + number
