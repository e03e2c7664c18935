"""The call graph: who calls whom directly, and its strongly connected components, callees first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Any

from passmgr.ir import CallBase, Function, Global, Instruction, Module
from passmgr.ir.internals import body_of
from passmgr.ir.modules.reads import current_reads, users_beside
from passmgr.manager.bases import ModuleAnalysis
from passmgr.manager.cache import Analyses


def calls_in(function: Function) -> list[CallBase]:
    """The calls and invokes in a function, in the order of the text."""
    return [each for block in function.blocks for each in block.instructions if isinstance(each, CallBase)]


def callees_in(function: Function) -> list[Function | None]:
    """What each call and invoke calls directly, or None."""
    body = body_of(function)
    if not body.is_parsed and body.called is not None and current_reads(function.module) is None:
        return body.called
    return [call.callee if isinstance(call.callee, Function) else None for call in calls_in(function)]


def defined_callees(function: Function) -> list[Function]:
    """The definitions that a function calls directly, each once."""
    return [
        callee for callee in dict.fromkeys(callees_in(function)) if callee is not None and not callee.is_declaration
    ]


def components_of(
    roots: Iterable[Function], callees: Callable[[Function], Iterable[Function]]
) -> list[tuple[Function, ...]]:
    """The strongly connected components that `roots` lead to, each after those that it calls (Tarjan, 1972)."""
    components: list[tuple[Function, ...]] = []
    number: dict[Function, int] = {}  # Its place on `stack`, while it is there.
    seen: set[Function] = set()
    stack: list[Function] = []
    low: list[int] = []
    for root in roots:
        path: list[tuple[Function | None, Iterator[Function]]] = [(None, iter([root]))]
        while path:
            caller, rest = path[-1]
            for callee in rest:
                if callee not in seen:
                    seen.add(callee)
                    number[callee] = len(stack)
                    low.append(len(stack))
                    stack.append(callee)
                    path.append((callee, iter(callees(callee))))
                    break
                if callee in number:
                    low[-1] = min(low[-1], number[callee])
            else:
                path.pop()
                if caller is None:
                    continue
                lowest = low.pop()
                if lowest < number[caller]:
                    low[-1] = min(low[-1], lowest)
                    continue
                components.append(tuple(reversed(stack[lowest:])))
                while len(stack) > lowest:
                    del number[stack.pop()]
    return components


class SCC:
    """What a `CGSCCPass` works on: functions that all call one another, or a single one. Iterating gives them."""

    def __init__(self, functions: Sequence[Function], finished: Container[Function] = ()) -> None:
        self.module: Module = functions[0].module
        self.functions = tuple(functions)
        """The definitions, as they were when the pass began."""
        self._members = frozenset(functions)
        self._finished = finished

    def __iter__(self) -> Iterator[Function]:
        return iter(self.functions)

    def __len__(self) -> int:
        return len(self.functions)

    def __contains__(self, function: object) -> bool:
        return function in self._members

    def calls(self) -> list[CallBase]:
        """The calls and invokes in its functions, direct or not, as they are now."""
        return [call for function in self.functions for call in calls_in(function)]

    @property
    def is_recursive(self) -> bool:
        """Whether any of its functions now calls one of them directly."""
        return any(call.callee in self._members for call in self.calls())

    def is_finished(self, function: Function) -> bool:
        """Whether the stage is done with a function, as it is with each callee from outside the component.

        Only a callee that a pass has just uncovered may not be. The component is then visited again, after it.
        """
        self._note("finished", function)
        return function in self._finished

    def users_of(self, item: Global) -> list[Instruction | Global]:
        """What uses a global: instructions of the component and, in place of any other, the function that holds it.

        Unlike `Global.users`, this lets a `cacheable` pass be cached.
        """
        self._note("users", item)
        return users_beside(item, self._members)

    def _note(self, kind: str, item: Global) -> None:
        if (reads := current_reads(self.module)) is not None:
            reads[kind, item] = None

    def __repr__(self) -> str:
        return f"<component {' '.join(function.text for function in self.functions)}>"


class CallEdges:
    """The direct calls of a module, as they were when the analysis ran. It holds functions, and no instructions."""

    def __init__(self, module: Module) -> None:
        self._callees: dict[Function, Counter[Function]] = {function: Counter() for function in module.functions}
        self._callers: dict[Function, Counter[Function]] = {function: Counter() for function in module.functions}
        self._indirect: Counter[Function] = Counter()
        for function in module.definitions:
            for callee in callees_in(function):
                if callee is not None:
                    self._callees[function][callee] += 1
                    # To parse a body declares the intrinsics that it calls without a declaration.
                    self._callers.setdefault(callee, Counter())[function] += 1
                else:
                    self._indirect[function] += 1
        self.components = components_of(
            module.definitions, lambda caller: [each for each in self._callees[caller] if not each.is_declaration]
        )
        """The strongly connected components of the definitions, each after those that it calls."""

    def callees(self, function: Function) -> list[Function]:
        """The functions, defined or declared, that it calls directly."""
        return list(self._callees.get(function, ()))

    def callers(self, function: Function) -> list[Function]:
        """The functions that call it directly."""
        return list(self._callers.get(function, ()))

    def call_count(self, function: Function) -> int:
        """How many instructions call it directly."""
        return sum(self._callers.get(function, Counter()).values())

    def indirect_call_count(self, function: Function) -> int:
        """How many of its calls go through a pointer or an alias, or to inline assembly."""
        return self._indirect[function]


class CallGraph(ModuleAnalysis[CallEdges]):
    """Which functions call which directly, and the components that `cgscc(...)` visits."""

    name = "direct-calls"

    def run(self, module: Module, analyses: Analyses) -> CallEdges:
        """Find the calls."""
        return CallEdges(module)

    def format(self, result: CallEdges) -> str:
        """A line for each definition, callees first, and one for each cycle."""
        lines = []
        for component in result.components:
            for function in component:
                targets = [callee.text for callee in result.callees(function)]
                targets += ["(indirectly)"] * bool(result.indirect_call_count(function))
                lines.append(f"{function.text} calls {' '.join(targets) or 'nothing'}")
            if len(component) > 1:
                lines.append(f"cycle: {' '.join(function.text for function in component)}")
        return "\n".join(lines) or "no definitions"

    def to_json(self, result: CallEdges) -> Any:
        """Functions are spelled as in the IR, with their `@`."""
        functions = {
            function.text: {
                "callees": [callee.text for callee in result.callees(function)],
                "indirect_calls": result.indirect_call_count(function),
            }
            for component in result.components
            for function in component
        }
        return {"functions": functions, "components": [[each.text for each in part] for part in result.components]}
