"""Where instruments send what they have to say."""

from __future__ import annotations

import os
import sys
from typing import Any, TextIO

from passmgr.manager.errors import FileError
from passmgr.manager.events import Instrument, PassRun
from passmgr.manager.files import StrPath, write_bytes


class Writer(Instrument):
    """An instrument whose notes are text, for `file` or else for standard error."""

    def __init__(self, *, file: TextIO | None = None) -> None:
        self._file = file

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_file": None}  # A worker only posts.

    def receive(self, note: Any) -> None:
        if stream := self._file or sys.stderr:
            try:
                stream.write(note)
            except OSError as error:
                raise FileError(f"cannot write to {getattr(stream, 'name', 'a stream')}: {error.strerror}") from error


def wants_color(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and not os.environ.get("NO_COLOR")


def unit_name(run: PassRun) -> str:
    """As the IR spells it, so that no name can break a line or steer a terminal."""
    return run.unit or ("[module]" if run.function is None else run.function.text[1:])


def banner(title: str) -> str:
    rule = f"==={'-' * 73}==="
    return f"{rule}\n{title.center(len(rule)).rstrip()}\n{rule}\n"


def save(path: StrPath, text: str, failure: BaseException | None) -> None:
    """Write a file at the end of a run. Trouble with it must not hide why the run itself failed."""
    try:
        write_bytes(path, text.encode("utf-8", "backslashreplace"))
    except FileError as error:
        if failure is None:
            raise
        failure.add_note(f"passmgr: error: {error}")
