"""Decides whether to inline a call, by holding its cost against LLVM's thresholds."""

from __future__ import annotations

from typing import NamedTuple, cast

import passmgr
from passmgr.analyses import SCC, CallGraph
from passmgr.ir import CallBase, Function, Invoke, Module, Unreachable
from passmgr_ipo.inlining.cost import Arguments, Cost, arguments_of, cost_of_body, cost_of_call
from passmgr_ipo.linkage import is_discardable

_HINT_THRESHOLD = 325
_COLD_THRESHOLD = 45
_SIZE_THRESHOLD = 50
_LEAST_SIZE_THRESHOLD = 5
_LAST_CALL_BONUS = 15000
_COLD_FREQUENCY = 0.02
_RECURSIVE_STACK_BYTES = 1024
_MANY_CALLS = 24  # A function that had more calls when the stage began is not expected to come down to one.


class Verdict(NamedTuple):
    """Whether to inline, and why."""

    inlines: bool
    reason: str


class CallFacts:
    """What is known of the module's calls."""

    def __init__(self, module: Module, analyses: passmgr.Analyses) -> None:
        graph = analyses[CallGraph]
        self._often_called = {each for each in module.definitions if graph.call_count(each) > _MANY_CALLS}
        self._cycles = {each: number for number, part in enumerate(graph.components) for each in part}
        self._recursive = {each for each in module.definitions if each in graph.callees(each)}

    def in_one_cycle(self, first: Function, second: Function) -> bool:
        """Whether two functions called each other, directly or not, when the stage began."""
        return self._cycles.get(first, -1) == self._cycles.get(second, -2)

    def is_recursive(self, function: Function) -> bool:
        """Whether a function called itself directly when the stage began."""
        return function in self._recursive

    def is_often_called(self, function: Function) -> bool:
        """Whether a function had too many calls to be expected to come down to one."""
        return function in self._often_called


class Advisor:
    """Weighs the calls of one component."""

    def __init__(self, component: SCC, analyses: passmgr.Analyses) -> None:
        self.facts = analyses.consult(InlineAdvice)
        self._component = component
        self._analyses = analyses

    def weigh(self, call: CallBase, threshold: int, frequency: float, multiplier: int, is_finished: bool) -> Verdict:
        """Judge a direct call that runs `frequency` times for each call of its function."""
        callee, caller = cast(Function, call.callee), call.function
        threshold, gets_bonuses = _threshold(call, threshold, frequency)
        grows = gets_bonuses and not caller.attributes.has("minsize")
        saved = cost_of_call(call)
        limit = saved + threshold * (3 if grows else 1)
        cost = self._cost(callee, arguments_of(call), limit, is_finished)
        is_dear = (cost.amount - saved) * multiplier >= threshold + grows * _bonus(threshold, cost)
        if is_dear and gets_bonuses and not cost.refusal and self._is_last_call(call, callee):
            saved += _LAST_CALL_BONUS
            limit += _LAST_CALL_BONUS
            cost = cost_of_body(callee, arguments_of(call), limit)
        threshold += grows * _bonus(threshold, cost)
        if cost.refusal:
            return Verdict(False, cost.refusal)
        if cost.stack_bytes > _RECURSIVE_STACK_BYTES and self.facts.is_recursive(caller):
            return Verdict(False, "the caller is recursive, and the callee needs much stack")
        amount = (cost.amount - saved) * multiplier
        return Verdict(amount < max(1, threshold), f"cost{'>=' if cost.amount > limit else '='}{amount}, {threshold=}")

    def _cost(self, callee: Function, arguments: Arguments, limit: int, is_finished: bool) -> Cost:
        if not is_finished or any(isinstance(each, Function) for each in arguments):  # Those may yet change.
            return cost_of_body(callee, arguments, limit)
        key = callee, callee.revision, arguments, limit
        shared = self._analyses.once(key, lambda: cost_of_body(callee, arguments, limit))
        return cost_of_body(callee, arguments, limit) if shared.uncovers else shared

    def _is_last_call(self, call: CallBase, callee: Function) -> bool:
        """Whether the callee will be dead afterwards. Functions that inlining has left unused do not count."""
        if not callee.is_local or self.facts.is_often_called(callee) or callee in call.arguments:
            return False
        for user in self._component.users_of(callee):
            if user is not call:
                holder = user.function if isinstance(user, CallBase) else user
                if not isinstance(holder, Function) or holder is call.function:
                    return False
                if not is_discardable(holder) or holder.module.is_used(holder):
                    return False
        return True


class InlineAdvice(passmgr.ModuleAnalysis[CallFacts]):
    """The inliner's view of the module: cycles of calls, and which functions have many."""

    name = "inline-advisor"
    requires = (CallGraph,)

    def run(self, module: Module, analyses: passmgr.Analyses) -> CallFacts:
        """Look at the call graph."""
        return CallFacts(module, analyses)

    def format(self, result: CallFacts) -> str:
        """There is nothing to show before the inliner asks."""
        return "costs are worked out on demand; see the remarks of `inline`"


def _bonus(threshold: int, cost: Cost) -> int:
    """Code with no branch, and code that is dense with vectors, may be larger."""
    for_vectors = 1.5 if cost.vector_share > 0.5 else 0.75 if cost.vector_share > 0.1 else 0
    return int(threshold * for_vectors) + (0 if cost.has_branches else threshold // 2)


def _threshold(call: CallBase, threshold: int, frequency: float) -> tuple[int, bool]:
    """The threshold for a call, and whether bonuses apply."""
    ours, theirs = call.function.attributes, cast(Function, call.callee).attributes
    if type((call.normal if isinstance(call, Invoke) else call.block).terminator) is Unreachable:
        return 0, False
    if ours.has("minsize"):
        return min(threshold, _LEAST_SIZE_THRESHOLD), True
    if ours.has("optsize"):
        threshold = min(threshold, _SIZE_THRESHOLD)
    if theirs.has("inlinehint"):
        threshold = max(threshold, _HINT_THRESHOLD)
    if frequency < _COLD_FREQUENCY or theirs.has("cold"):
        return min(threshold, _COLD_THRESHOLD), False
    return threshold, True
