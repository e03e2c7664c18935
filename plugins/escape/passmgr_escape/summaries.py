"""Callee summaries: which pointer parameters escape, and which are returned.

Each body is copied when the analysis runs, which costs nothing while it is as it was read, and is looked at only when
a caller asks. So a function pass sees the module as it stood when its stage began, whatever has been optimised since.

Callees are solved before their callers. A cycle of calls starts from "nothing escapes, nothing is returned" and grows
to a fixed point, in the module's order. So neither a summary nor the steps to it depend on which was asked for first.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from passmgr import Analyses, ModuleAnalysis
from passmgr.ir import Alloca, Argument, CallBase, Function, Load, Local, Module, PointerType, Ret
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
        self._places = {function: place for place, function in enumerate(self.bodies)}
        self._callees: dict[Function, list[Function]] = {}
        self._promoted: dict[Function, Function] = {}
        self._found: dict[Policy, dict[Function, Summary]] = {"precise": {}, "conservative": {}}

    def of(self, function: Function, policy: Policy = "precise") -> Summary | None:
        """None if the body is missing, may be replaced by another, or neither takes nor returns a pointer."""
        if function in self.bodies and function not in self._found[policy]:
            for component in self._components(function, self._found[policy]):
                self._solve(sorted(component, key=self._places.__getitem__), policy)
        return self._found[policy].get(function)

    def _components(self, root: Function, settled: dict[Function, Summary]) -> Iterator[list[Function]]:
        """The strongly connected components, callees first (Gabow, 2000). The caller settles each before the next."""
        waiting, heights, starts = [root], {root: 0}, [0]
        path = [(root, iter(self._callees_of(root)))]
        while path:
            function, callees = path[-1]
            callee = next((each for each in callees if each not in settled), None)
            if callee is None:
                path.pop()
                if starts[-1] == heights[function]:
                    yield waiting[starts[-1] :]
                    del waiting[starts.pop() :]
            elif callee in heights:
                while starts[-1] > heights[callee]:
                    starts.pop()
            else:
                heights[callee] = len(waiting)
                starts.append(len(waiting))
                waiting.append(callee)
                path.append((callee, iter(self._callees_of(callee))))

    def _callees_of(self, function: Function) -> list[Function]:
        """Those whose summaries its own may rest on."""
        if function not in self._callees:
            asked: dict[Function, None] = {}
            body = self.bodies[function]
            self._analyses.derive(
                body, "callees", lambda ask: _ask_callees(self._body(function), ask), asked.setdefault
            )
            self._callees[function] = [each for each in asked if each in self.bodies]
        return self._callees[function]

    def _solve(self, component: list[Function], policy: Policy) -> None:
        settled, growing = self._found[policy], dict.fromkeys(component, _NOTHING)
        callers: dict[Function, list[Function]] = {function: [] for function in component}
        for function in component:
            for callee in filter(callers.__contains__, self._callees[function]):
                callers[callee].append(function)
        pending, queued = deque(component), set(component)
        while pending:
            function = pending.popleft()
            queued.remove(function)
            known = {callee: growing.get(callee) or settled[callee] for callee in self._callees[function]}
            summary = _join(growing[function], self._step(function, policy, known.get))
            if summary != growing[function]:
                growing[function] = summary
                pending += [each for each in callers[function] if each not in queued]
                queued.update(callers[function])
        settled.update(growing)
        for function in component:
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
            allocas = [each for each in body.entry.instructions if isinstance(each, Alloca)]
            slots = [each for each in allocas if isinstance(each.allocated_type, PointerType)]
            for record in [record for slot in slots for record in slot.debug_users]:
                record.erase()  # Or promotion would read the types of the variables.
            promote_allocas(body, slots=slots)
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


def _ask_callees(body: Function, ask: Callable[[Function], object]) -> None:
    """Name each callee that returns a pointer, or may be given one that comes from a parameter."""
    reached: set[Local] = {each for each in body.arguments if isinstance(each.type, PointerType)}
    pending = list(reached)
    while pending:
        for user in pending.pop().users:
            if user not in reached:
                reached.add(user)
                if isinstance(user.type, PointerType) and not isinstance(user, Load):
                    pending.append(user)
    calls = [each for block in body.blocks for each in block.instructions if isinstance(each, CallBase)]
    callees = [each.called_function for each in calls if each in reached or isinstance(each.type, PointerType)]
    for callee in dict.fromkeys(callees):
        if callee is not None and not callee.is_declaration:
            ask(callee)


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
