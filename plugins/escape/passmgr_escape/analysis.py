"""Escape analysis.

    %p = select i1 %c, ptr %x, ptr %y
    store i32 5, ptr %p

Neither address has leaked, yet the store may hit either local, so the two cannot be versioned apart. The conservative
policy lets both escape at the select. The precise one puts them in one class, out of the reach of calls.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

import passmgr
from passmgr import Analyses, FunctionAnalysis, option
from passmgr.ir import Alloca, Function, Names, format_instruction
from passmgr_escape.calls import AskedSummary
from passmgr_escape.result import EscapeResult
from passmgr_escape.summaries import EscapeSummaries
from passmgr_escape.tbaa import TypeTags


class Escape(FunctionAnalysis[EscapeResult]):
    """Which locals escape, which must be versioned together, and which accesses may alias."""

    name = "escape"
    requires = (EscapeSummaries,)

    class Options(passmgr.Options):
        policy: Literal["precise", "conservative"] = option(
            "precise", "Whether an address that enters a phi or select is followed, or escapes"
        )

    def run(self, function: Function, analyses: Analyses) -> EscapeResult:
        """Follow the addresses of the function's locals."""
        policy, summaries = self.options.policy, analyses.consult(EscapeSummaries)

        def summary_of(callee: Function) -> AskedSummary | None:
            # A summary rests on attributes too, so that of an unfinished callee would depend on when it was asked for.
            if callee.is_declaration or not analyses.is_finished(callee):
                return None
            return AskedSummary(
                lambda index: summaries.escapes(callee, index, policy), lambda: summaries.returns(callee, policy)
            )

        tags = analyses.once("tags", lambda: TypeTags(function.module.metadata))
        return EscapeResult(function, policy, summary_of, tags)

    def format(self, result: EscapeResult) -> str:
        """Why each local escapes, and then the classes and groups."""
        facts = self.to_json(result)
        lines = [f"{name} escapes: {reason}" for name, reason in facts["reasons"].items()]
        lines.append(f"escaped class: {' '.join(facts['with_escaped']) or 'no local'}")
        for key in "classes", "groups":
            lines.append(f"{key}: {' '.join('{' + ','.join(each) + '}' for each in facts[key]) or 'none'}")
        return "\n".join(lines)

    def to_json(self, result: EscapeResult) -> Any:
        """The escaped locals, classes, groups and reasons, by name."""
        names = Names(result.function)

        def listed(slots: Iterable[Alloca]) -> list[str]:
            return sorted(names[slot][1:] for slot in slots)

        reasons = {names[slot][1:]: format_instruction(user, names).strip() for slot, user in result.reasons().items()}
        return {
            "escaped": listed(result.escaped),
            "with_escaped": listed(result.with_escaped),
            "classes": sorted(listed(members) for members in result.classes if len(members) > 1),
            "groups": sorted(map(listed, result.groups)),
            "reasons": dict(sorted(reasons.items())),
        }
