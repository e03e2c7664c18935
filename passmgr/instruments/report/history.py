"""What the page shows of each function."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from passmgr.manager.events import AnalysisEvent


@dataclass
class Use:
    """Like events of the cache, counted together."""

    kind: str
    analysis: str
    reason: str
    count: int = 0
    seconds: float = 0.0


@dataclass
class Step:
    """One run of a pass, as the page shows it."""

    name: str
    plugin: str = ""
    state: Literal["changed", "unchanged", "skipped", "failed", "cache"] = "unchanged"
    """`cache` is no pass: it holds what the cache did between passes."""
    reason: str = ""
    seconds: float = 0.0
    diff: str = ""
    """Every line before and after, each behind its mark."""
    remarks: list[dict[str, str]] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)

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
    text: str = ""
    """The IR, if no step has a diff to take it from."""
