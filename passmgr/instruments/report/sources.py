"""The parts of source files that a report shows beside the IR."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from passmgr.instruments.report.history import Text

_CONTEXT, _LARGEST_GAP = 3, 30
_LARGEST_FILE = 64 << 20
# The IR says which files to read, and a report gets passed round. So nothing is read that is not plainly source code.
_SUFFIXES = ".c .h .cc .cpp .cxx .c++ .hh .hpp .hxx .inc .inl .ipp .tcc .def .m .mm .rs .zig .swift .cu .cl .d .f90"


class Sources:
    """Reads each file once."""

    def __init__(self) -> None:
        self._files: dict[str, list[str]] = {}

    def excerpts(self, texts: Iterable[Text]) -> dict[str, dict[int, str]]:
        """For each file, by number, the lines that some IR comes from and those near them."""
        wanted: dict[str, set[int]] = {}
        for text in texts:
            for path, numbers in text.source_lines.items():
                wanted.setdefault(path, set()).update(numbers)
        return {path: self._excerpt(path, sorted(numbers)) for path, numbers in wanted.items()}

    def _excerpt(self, path: str, numbers: list[int]) -> dict[int, str]:
        if path not in self._files:
            self._files[path] = _lines_of(Path(path))
        lines, shown, last = self._files[path], {}, -_LARGEST_GAP
        for number in numbers:
            first = last + 1 if number - last < _LARGEST_GAP else number - _CONTEXT
            last = min(number + _CONTEXT, len(lines))
            shown.update({each: lines[each - 1] for each in range(max(first, 1), last + 1)})
        return shown


def _lines_of(path: Path) -> list[str]:
    try:
        is_source = path.resolve().suffix.lower() in _SUFFIXES.split() or "c++" in path.resolve().parts
        if not is_source or not os.path.isfile(path) or path.stat().st_size > _LARGEST_FILE:
            return []
        return path.read_text("utf-8-sig", "replace").split("\n")
    except (OSError, ValueError):
        return []
