"""Names for the registers and labels of a program that is being written."""

from __future__ import annotations

import re

from passmgr.formats.ami.syntax import HEX_IN_NAME

_FOREIGN = re.compile(r"[^\w.]")


class Namer:
    """Gives out valid names, each once, and as near as it can to the one asked for."""

    def __init__(self) -> None:
        self._taken: dict[str, int] = {}

    def fresh(self, wanted: str) -> str:
        name = stem = HEX_IN_NAME.sub(r"_\g<0>", _FOREIGN.sub("_", wanted))
        while name in self._taken:
            self._taken[stem] += 1
            name = f"{stem}.{self._taken[stem]}"
        self._taken[name] = 0
        return name
