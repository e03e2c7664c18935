"""The order in which a `cgscc(...)` stage visits the call graph.

A wave is a list of components whose callees are all in earlier waves. The graph changes under the stage, so after each
wave the plan is mended from what the functions now call:

- A new function is visited next.
- A component that has come to call an unfinished function is visited again, after that function.
- A component that has fallen apart is visited again, piece by piece.

On such a visit, function passes leave alone what has neither changed nor come to call a newly finished function, as
under LLVM's `function<no-rerun>`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence

from passmgr.analyses.callgraph import components_of, defined_callees
from passmgr.ir import Function, Module
from passmgr.manager.execution.transport import is_defined

MOST_VISITS = 4

Component = tuple[Function, ...]


def waves_of(
    functions: Sequence[Function], callees: Callable[[Function], Iterable[Function]] | None = None
) -> list[list[Component]]:
    """The components that `functions` lead to, in waves. Without `callees`, only calls among `functions` count."""
    if callees is None:
        among = set(functions)
        callees = {each: [f for f in defined_callees(each) if f in among] for each in functions}.__getitem__
    waves: list[list[Component]] = []
    heights: dict[Function, int] = {}
    for component in components_of(functions, callees):
        height = 1 + max((heights.get(callee, -1) for each in component for callee in callees(each)), default=-1)
        heights.update(dict.fromkeys(component, height))
        if height == len(waves):
            waves.append([])
        waves[height].append(component)
    return waves


class BottomUp:
    """Iterating gives the waves. Call `finish` after each."""

    def __init__(self, module: Module) -> None:
        self.finished: set[Function] = set()
        self._module = module
        self._callees: dict[Function, list[Function]] = {}
        self._visits: Counter[Function] = Counter()
        self._seen: dict[Function, int] = {}  # Each with the revision that its last visit left.
        self._waves = waves_of(module.definitions, self._unfinished_callees)[::-1]

    def __iter__(self) -> Iterator[list[Component]]:
        while self._waves:
            wave = [tuple(filter(self._is_waiting, component)) for component in self._waves.pop()]
            if any(wave):
                yield list(filter(None, wave))

    def finish(
        self,
        wave: list[Component],
        callees: Mapping[Function, list[Function]],
        made: Iterable[Function],
        cut_short: Container[Component],
    ) -> None:
        """Take note of what the functions of a wave now call, and of the functions that its passes defined."""
        self._callees.update(callees)
        new = dict.fromkeys(made)
        again: list[Function] = []
        for component in wave:
            self._visits.update(component)
            if max(map(self._visits.__getitem__, component)) < MOST_VISITS and self._has_changed(component, new):
                again += component
                members = set(component)
                for function in filter(is_defined, component):
                    if not members.issuperset(self._unfinished_callees(function)):
                        self._seen.pop(function, None)
                    elif component not in cut_short:
                        self._seen[function] = function.revision
        self.finished |= {function for component in wave for function in component}.difference(again)
        self._waves += waves_of(list(filter(self._is_waiting, [*again, *new])), self._unfinished_callees)[::-1]

    def may_return_to(self, component: Component) -> bool:
        """Whether the coming visit need not be the last."""
        return max(map(self._visits.__getitem__, component)) + 1 < MOST_VISITS

    def seen_in(self, component: Component) -> frozenset[Function]:
        """Those of a component that are as an earlier visit left them, and whose callees outside it were finished."""
        return frozenset(function for function in component if self._seen.get(function) == function.revision)

    def _has_changed(self, component: Component, new: Mapping[Function, None]) -> bool:
        members = dict.fromkeys(filter(self._is_waiting, component))
        callees = {each: [f for f in self._unfinished_callees(each) if f not in new] for each in members}
        if any(callee not in members for called in callees.values() for callee in called):
            return True
        return len(components_of(members, callees.__getitem__)) > 1

    def _unfinished_callees(self, function: Function) -> list[Function]:
        if function not in self._callees:
            self._callees[function] = defined_callees(function)
        return list(filter(self._is_waiting, self._callees[function]))

    def _is_waiting(self, function: Function) -> bool:
        return function not in self.finished and is_defined(function)
