"""Callee summaries: which pointer parameters escape, and which are returned.

Each body is copied when the analysis runs, which costs nothing while it is as it was read, and is looked at only when
a caller asks. So a function pass sees the module as it stood when its stage began, whatever has been optimised since.
Recursion starts from "nothing escapes, nothing is returned" and grows to a fixed point.
"""

from __future__ import annotations

from typing import Any

from passmgr import Analyses, ModuleAnalysis
from passmgr.ir import Alloca, Argument, Function, Module, PointerType, Ret
from passmgr.transforms import promote_allocas
from passmgr_escape.calls import Policy, Summary, SummaryOf
from passmgr_escape.origins import OriginTable
from passmgr_escape.uses import Uses

_NOTHING = Summary(frozenset(), {}, False)


class SummaryTable:
    """The summaries of a module's functions, worked out on demand from copies of their bodies."""

    def __init__(self, module: Module, analyses: Analyses) -> None:
        self._analyses = analyses
        self.bodies = {function: function.copy() for function in module.definitions if _has_summary(function)}
        self._promoted: dict[Function, Function] = {}
        self._found: dict[Policy, dict[Function, Summary]] = {"precise": {}, "conservative": {}}

    def of(self, function: Function, policy: Policy = "precise") -> Summary | None:
        """None if the body is missing, may be replaced by another, or neither takes nor returns a pointer."""
        if function in self.bodies and function not in self._found[policy]:
            self._solve(function, policy)
        return self._found[policy].get(function)

    def _solve(self, root: Function, policy: Policy) -> None:
        settled = self._found[policy]
        growing = {root: _NOTHING}
        callers: dict[Function, dict[Function, None]] = {root: {}}
        pending = {root: None}  # A stack with no repeats.
        function = root

        def summary_of(callee: Function) -> Summary | None:
            if callee in settled or callee not in self.bodies:
                return settled.get(callee)
            if callee not in growing:
                growing[callee], callers[callee] = _NOTHING, {}
                pending.setdefault(function)  # Beneath its callees, so that it waits for them all.
                pending[callee] = None
            callers[callee][function] = None
            return growing[callee]

        while pending:
            function, _ = pending.popitem()
            summary = _join(growing[function], self._step(function, policy, summary_of))
            if summary != growing[function]:
                growing[function] = summary
                pending.update(callers[function])
        settled.update(growing)
        for function in growing:
            if self._promoted.get(function) is not self.bodies[function]:
                self._promoted.pop(function, None)

    def _step(self, function: Function, policy: Policy, summary_of: SummaryOf) -> Summary:
        """A summary, given those of the callees. The cache may have it, and the body is then not parsed."""

        def compute(summary_of: SummaryOf) -> list[Any]:
            found = _summarise(self._body(function), policy, summary_of)
            return [sorted(found.escaping), list(found.returned.items()), found.returns_other]

        escaping, returned, other = self._analyses.derive(self.bodies[function], policy, compute, summary_of)
        return Summary(frozenset(escaping), dict(returned), other)

    def _body(self, function: Function) -> Function:
        if function not in self._promoted:
            body = self.bodies[function]
            # One that was never edited is still text, which takes far less memory to keep than objects do.
            self._promoted[function] = body = body if body.revision else body.copy()
            slots = [each for each in body.entry.instructions if isinstance(each, Alloca)]
            promote_allocas(body, slots=[each for each in slots if isinstance(each.allocated_type, PointerType)])
        return self._promoted[function]


class EscapeSummaries(ModuleAnalysis[SummaryTable]):
    """For each function, the pointer parameters that escape and those that it returns."""

    name = "escape-summaries"

    def run(self, module: Module, analyses: Analyses) -> SummaryTable:
        """Copy the bodies that can have a summary."""
        return SummaryTable(module, analyses)

    def format(self, result: SummaryTable) -> str:
        """One line for each function."""
        lines = []
        for name, facts in self.to_json(result).items():
            returned = [f"parameter {index} at {'?' if at is None else at}" for index, at in facts["returned"]]
            returns = ", ".join(returned + ["something else"] * facts["returns_other"]) or "no address"
            lines.append(f"{name}: escaping parameters {facts['escaping']}; returns {returns}")
        return "\n".join(lines)

    def to_json(self, result: SummaryTable) -> Any:
        """Each function's summary, by its name."""
        return {
            function.name or function.text: {
                "escaping": sorted(summary.escaping),
                "returned": [[index, summary.returned[index]] for index in sorted(summary.returned)],
                "returns_other": summary.returns_other,
            }
            for function in result.bodies
            if (summary := result.of(function)) is not None
        }


def _has_summary(function: Function) -> bool:
    signature = function.function_type
    if not any(isinstance(each, PointerType) for each in (signature.result, *signature.parameters)):
        return False
    # A naked function reaches its arguments from assembly, and a coroutine keeps them after it has returned.
    hides_uses = function.attributes.has("naked") or function.attributes.has("presplitcoroutine")
    return function.linkage in ("external", "internal", "private") and not function.is_interposable and not hides_uses


def _summarise(body: Function, policy: Policy, summary_of: SummaryOf) -> Summary:
    parameters = [each for each in body.arguments if isinstance(each.type, PointerType)]
    table = OriginTable(body, policy, summary_of, parameters)
    uses = Uses(table, summary_of)
    leaks = [leak for leak in uses.leaks if not isinstance(leak[0], Ret)]
    escaping = parameters if table.returns_twice else uses.escaping(leaks)
    returned: dict[int, int | None] = {}
    other = False
    for block in table.blocks if isinstance(body.function_type.result, PointerType) else ():
        if isinstance(block.terminator, Ret):
            origins = table.of(block.terminator.operands[0])
            other = other or origins.foreign
            for allocation, offset in origins.offsets.items():
                if not isinstance(allocation, Argument) or allocation.attributes.has("byval"):
                    other = True
                elif returned.setdefault(allocation.index, offset) != offset:
                    returned[allocation.index] = None
    return Summary(frozenset(each.index for each in escaping if isinstance(each, Argument)), returned, other)


def _join(old: Summary, new: Summary) -> Summary:
    returned = dict(old.returned)
    for index, offset in new.returned.items():
        if returned.setdefault(index, offset) != offset:
            returned[index] = None
    return Summary(old.escaping | new.escaping, dict(sorted(returned.items())), old.returns_other or new.returns_other)
