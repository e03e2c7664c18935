"""What the page shows of each function."""

from __future__ import annotations

import base64
import json
import re
import zlib
from dataclasses import dataclass, field
from typing import Literal

from passmgr.ir import DILocation, Function
from passmgr.manager.events import AnalysisEvent

_LOCATION = re.compile(r"!dbg (![0-9]+)")


@dataclass
class Use:
    """Like events of the cache, counted together."""

    kind: str
    analysis: str
    reason: str
    count: int = 0
    seconds: float = 0.0


@dataclass
class Text:
    """Lines of IR, each behind the mark that a diff gives it. They are packed, and unpacked only when looked at."""

    packed: str
    added: int
    removed: int
    source_lines: dict[str, set[int]]
    """The lines of each source file that the IR comes from."""

    @classmethod
    def of(cls, marked: list[str], function: Function | None) -> Text:
        text = "\n".join(marked)
        places: dict[str, tuple[str, int]] = {}
        if function is not None and function.debug_info is not None:
            for number in dict.fromkeys(_LOCATION.findall(text)):
                if place := _place_of(function, number):
                    places[number] = place
        source_lines: dict[str, set[int]] = {}
        for path, line in places.values():
            source_lines.setdefault(path, set()).add(line)
        added, removed = (text.count(f"\n{mark}") + text.startswith(mark) for mark in "+-")
        return cls(pack({"text": text, "places": places}), added, removed, source_lines)


@dataclass
class Step:
    """One run of a pass, as the page shows it."""

    name: str
    plugin: str = ""
    level: str = "function"
    state: Literal["changed", "unchanged", "skipped", "failed", "cache"] = "unchanged"
    """`cache` is no pass: it holds what the cache did between passes."""
    reason: str = ""
    seconds: float = 0.0
    is_shared: bool = False
    """Whether the run is listed under several functions, and its time is counted under another."""
    diff: Text | None = None
    verdict: tuple[str, str] | None = None
    remarks: list[dict[str, str]] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    start: int = 0
    """A checksum of the function before the pass."""

    def add(self, event: AnalysisEvent) -> None:
        key = event.kind, event.analysis, event.reason
        use = next((use for use in self.uses if (use.kind, use.analysis, use.reason) == key), None)
        if use is None:
            self.uses.append(use := Use(*key))
        use.count += 1
        use.seconds += event.seconds


@dataclass
class History:
    """The steps that one function, or the rest of the module, went through."""

    steps: list[Step] = field(default_factory=list)
    text: Text | None = None
    """The IR, if no step has a diff to take it from."""
    is_reached: bool = True
    """False if the run failed before it came to this function."""

    def add_failure(self, failure: Step) -> None:
        """Invalid IR is found only later, so the guilty run may be listed already, and others after it."""
        same = [at for at, step in enumerate(self.steps) if (step.name, step.start) == (failure.name, failure.start)]
        if not same or self.steps[same[-1]].state != "changed":
            self.steps.append(failure)
            return
        guilty, *later = self.steps[same[-1] :]
        guilty.state, guilty.reason = "failed", failure.reason
        for step in later:
            step.state, step.reason, step.diff = "skipped", "it was undone with the pass that failed", None


def pack(value: object) -> str:
    """JSON, compressed, in base64."""
    data = json.dumps(value, default=vars, separators=(",", ":")).encode()
    return base64.b64encode(zlib.compress(data, 3)).decode("ascii")


def _place_of(function: Function, number: str) -> tuple[str, int] | None:
    metadata = function.module.metadata
    location = metadata.node(number) if metadata[number] != number else None
    file = location.file if isinstance(location, DILocation) and location.line else None
    return (file.path, location.line) if file and isinstance(location, DILocation) else None
