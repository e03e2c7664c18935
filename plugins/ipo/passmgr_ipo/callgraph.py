"""The call graph with what the core's leaves out: whose address is taken, and where indirect calls may go."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, TypeGuard

import passmgr
from passmgr.analyses import CallEdges, CallGraph
from passmgr.ir import (
    CallBase,
    Function,
    FunctionType,
    GlobalAlias,
    GlobalVariable,
    InlineAsm,
    Load,
    Module,
    Null,
    Poison,
    Undef,
    Value,
)
from passmgr_ipo.attributes.effects import underlying_objects
from passmgr_ipo.linkage import globals_in


class Targets(NamedTuple):
    """Where a call may go."""

    functions: tuple[Function, ...]
    is_open: bool
    """Whether it may also go to any function whose address came from another module."""


class Calls:
    """The calls of a module, as they were when the analysis ran."""

    def __init__(self, module: Module, direct: CallEdges) -> None:
        self.direct = direct
        """The direct calls, and the components that they make."""
        self.address_taken = tuple([each for each in module.functions if each.is_address_taken])
        """The functions that the module uses in any other way than to call them."""
        by_type: dict[FunctionType, list[Function]] = {}
        for function in self.address_taken:
            by_type.setdefault(function.function_type, []).append(function)
        self._anywhere = {type: Targets(tuple(functions), True) for type, functions in by_type.items()}
        self._tables: dict[GlobalVariable, list[Value]] = {}
        self._indirect = {
            function: {call: self._resolve(call) for call in function.instructions() if _is_indirect(call)}
            for function in module.definitions
        }

    def indirect_calls(self, function: Function) -> dict[CallBase, Targets]:
        """A function's calls through a pointer or an alias, each with its possible targets."""
        return self._indirect.get(function, {})

    def indirect_targets(self, function: Function) -> Targets:
        """Where any of those may go."""
        found = dict.fromkeys(self.indirect_calls(function).values())
        functions = dict.fromkeys(each for targets in found for each in targets.functions)
        return Targets(tuple(functions), any(targets.is_open for targets in found))

    def _resolve(self, call: CallBase) -> Targets:
        """Follow the pointer to constants. Failing that, any function of the right type whose address is taken."""
        listed = call.attachment("callees")
        pending = (
            [each for each in listed.operands if isinstance(each, Value)] if listed else underlying_objects(call.callee)
        )
        seen = set(pending)
        for value in pending:
            if not isinstance(value, Function | Null | Undef | Poison):
                sources = self._sources(value)
                if sources is None:
                    return self._anywhere.get(call.function_type, Targets((), True))
                pending += [each for each in dict.fromkeys(sources) if each not in seen]
                seen.update(sources)
        return Targets(tuple([each for each in pending if isinstance(each, Function)]), False)

    def _sources(self, value: Value) -> list[Value] | None:
        if isinstance(value, GlobalAlias) and not value.is_ifunc and not value.is_interposable:
            return [value.aliasee]
        if not isinstance(value, Load):
            return None
        sources: list[Value] = []
        for table in underlying_objects(value.pointer):
            if not isinstance(table, GlobalVariable) or table.constant_value is None:
                return None
            if table not in self._tables:
                self._tables[table] = [
                    each for each in globals_in(table.constant_value) if type(each) is not GlobalVariable
                ]
            sources += self._tables[table]
        return sources


class FullCallGraph(passmgr.ModuleAnalysis[Calls]):
    """Direct calls, functions whose address is taken, and the possible targets of indirect calls."""

    name = "callgraph"
    requires = (CallGraph,)

    class Options(passmgr.Options):
        format: Literal["text", "dot"] = passmgr.option("text", "What `print<callgraph>` writes; Graphviz draws dot")

    def run(self, module: Module, analyses: passmgr.Analyses) -> Calls:
        """Resolve the indirect calls."""
        return Calls(module, analyses[CallGraph])

    def format(self, result: Calls) -> str:
        """Callees come first."""
        return _as_dot(result) if self.options.format == "dot" else _as_text(result)

    def to_json(self, result: Calls) -> Any:
        """Functions are spelled as in the IR, with their `@`."""
        return {
            "functions": {
                function.text: {
                    "callees": _spelled(result.direct.callees(function)),
                    "indirect_calls": [
                        {"targets": _spelled(targets.functions), "open": targets.is_open}
                        for targets in result.indirect_calls(function).values()
                    ],
                }
                for function in _definitions(result)
            },
            "address_taken": _spelled(result.address_taken),
            "components": list(map(_spelled, result.direct.components)),
        }


def _is_indirect(instruction: Value) -> TypeGuard[CallBase]:
    return isinstance(instruction, CallBase) and not isinstance(instruction.callee, Function | InlineAsm)


def _definitions(calls: Calls) -> list[Function]:
    return [function for component in calls.direct.components for function in component]


def _spelled(functions: Iterable[Function]) -> list[str]:
    return [function.text for function in functions]


def _as_text(calls: Calls) -> str:
    lines = []
    for function in _definitions(calls):
        lines.append(f"{function.text} calls {' '.join(_spelled(calls.direct.callees(function))) or 'nothing'}")
        if calls.indirect_calls(function):
            targets = calls.indirect_targets(function)
            listed = _spelled(targets.functions) + ["(other modules)"] * targets.is_open
            lines.append(f"  and may call {' '.join(listed) or 'nothing'} indirectly")
    lines += [f"cycle: {' '.join(_spelled(each))}" for each in calls.direct.components if len(each) > 1]
    if calls.address_taken:
        lines.append(f"address taken: {' '.join(_spelled(calls.address_taken))}")
    return "\n".join(lines) or "no definitions"


def _as_dot(calls: Calls) -> str:
    """Declarations are grey, a function whose address is taken has two borders, and indirect calls are dashed."""
    nodes: dict[Function | None, int] = {function: number for number, function in enumerate(_definitions(calls))}
    edges = []
    for function in _definitions(calls):
        targets = calls.indirect_targets(function)
        possible: list[Function | None] = [*targets.functions, *[None] * targets.is_open]
        for callees, style in ((calls.direct.callees(function), ""), (possible, " [style=dashed]")):
            edges += [f"  n{nodes[function]} -> n{nodes.setdefault(each, len(nodes))}{style};" for each in callees]
    lines, taken = ["digraph callgraph {", "  node [shape=box];"], set(calls.address_taken)
    for node, number in nodes.items():
        label = "(other modules)" if node is None else node.text
        label = label.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        looks = ", color=gray" * (node is None or node.is_declaration) + ", peripheries=2" * (node in taken)
        lines.append(f'  n{number} [label="{label}"{looks}];')
    return "\n".join([*lines, *edges, "}"])
