"""`results.jsonl`: a line for each file. It is both the report and the record from which a batch resumes.

Lines are appended as files finish, and a later line for a file overrides an earlier one. So whenever the process is
killed, at most the last line is damaged.
"""

from __future__ import annotations

import json
import os
from typing import Any, Literal

import pydantic

from passmgr.errors import ParseError
from passmgr.manager.errors import FileError
from passmgr.manager.files import read_bytes, write_bytes

RESULTS_NAME = "results.jsonl"


class Result(pydantic.BaseModel, extra="allow"):
    """One line. Every later release must read it: add optional fields, or raise `version` and keep reading this one."""

    version: Literal[1]
    file: str
    status: Literal["ok", "error", "timeout", "crash"]
    seconds: float
    counts: dict[str, int] | None = None
    statistics: dict[str, int] | None = None
    error: str | None = None
    warnings: list[str] | None = None
    printed: list[Any] | None = None
    job: str
    input: str | None = None
    output: str | None = None

    def line(self) -> bytes:
        return json.dumps(self.model_dump(exclude_unset=True)).encode() + b"\n"


class Results:
    """The results file of an output folder, with the latest line for each input."""

    def __init__(self, folder: str) -> None:
        self.path = os.path.join(folder, RESULTS_NAME)
        self.latest: dict[str, Result] = {}
        if os.path.exists(self.path):
            self._read()
            self.tidy()

    def add(self, result: Result) -> None:
        self.latest[result.file] = result
        try:
            with open(self.path, "ab") as file:
                file.write(result.line())
        except OSError as error:
            raise FileError(f"cannot write {self.path}: {error.strerror}") from error

    def tidy(self) -> None:
        """Leave one line for each file, in the order of their names."""
        write_bytes(self.path, b"".join(self.latest[name].line() for name in sorted(self.latest)))

    def _read(self) -> None:
        lines = read_bytes(self.path).decode("utf-8-sig", "replace").split("\n")
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                result = Result.model_validate(json.loads(line))
            except json.JSONDecodeError as error:
                if number == len(lines) and '{"version": '.startswith(line[:12]):
                    return  # It was being written when the batch was killed.
                raise ParseError(f"this is not a line of JSON: {error.msg}", self.path, number, error.colno) from None
            except pydantic.ValidationError as error:
                first = error.errors()[0]
                message = f"this is not a result line: {'.'.join(map(str, first['loc'])) or 'line'}: {first['msg']}"
                if first["loc"] == ("version",) and first["type"] != "missing":
                    message = f"this result has version {first['input']!r}, which needs a later passmgr"
                raise ParseError(message, self.path, number, 1) from None
            self.latest[result.file] = result
