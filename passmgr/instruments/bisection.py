"""Running only the first so many passes, as opt's -opt-bisect-limit does."""

from __future__ import annotations

from typing import TextIO

from passmgr.hooks import hookimpl
from passmgr.instruments.output import Writer, unit_name
from passmgr.manager.events import PassRun


class BisectLimit(Writer):
    """Numbers the runs of passes from 1, says what becomes of each, and skips those past `limit`; -1 skips none.

    A `required` pass has no number, and always runs.
    """

    parallel = False

    def __init__(self, limit: int, *, file: TextIO | None = None) -> None:
        super().__init__(file=file)
        self._limit = limit
        self._number = 0

    @hookimpl
    def passmgr_run_started(self) -> None:
        self._number = 0

    @hookimpl
    def passmgr_skip_pass(self, run: PassRun) -> str | None:
        self._number += 1
        skips = 0 <= self._limit < self._number
        self.post(f"BISECT: {'NOT ' * skips}running pass ({self._number}) {run.text} on {unit_name(run)}\n")
        return "it is past the bisection limit" if skips else None
