"""The graph as text and as JSON. Memory versions are `m1`, `m2` and so on, in the order that they are printed."""

from __future__ import annotations

from typing import Any

from passmgr.ir import VOID, CallBase, Compare, Names, Phi, Store, Terminator, Type, Value
from passmgr_ssa.aliased.graph import MemoryGraph, Node, Operand
from passmgr_ssa.aliased.locations import Group, Location, Overlap


class Dump:
    def __init__(self, graph: MemoryGraph) -> None:
        self._graph = graph
        self._names = Names(graph.function)
        writers = [node for node in graph if node.writes is not None]
        self._versions = {node: f"m{number}" for number, node in enumerate(writers, 1)}
        self._members: dict[Group, str] = {}

    def text(self) -> str:
        lines = []
        for block, nodes in self._graph.blocks.items():
            lines.append(f"{self._bare(block)}:")
            lines += [f"  {self.line(node)}" for node in nodes]
        return "\n".join(lines)

    def json(self) -> dict[str, Any]:
        ids = {node: index for index, node in enumerate(self._graph)}
        return {
            "version": 1,
            "blocks": [
                {"name": self._bare(block), "nodes": [self._node_json(node, ids) for node in nodes]}
                for block, nodes in self._graph.blocks.items()
            ],
        }

    def line(self, node: Node) -> str:
        results = []
        instruction = node.instruction
        if instruction is not None and instruction.type is not VOID and self._graph.node(instruction) is node:
            results.append(f"{self._names[instruction]}({instruction.type})")
        if node.writes is not None:
            results.append(f"{self._versions[node]}({_type(node.writes.type)})")
        detail, operands = self._detail(node), self._operands(node)
        text = node.opcode if detail is None else f"{node.opcode}[{detail}]"
        if results:
            text = f"{', '.join(results)} = {text}"
        return f"{text} : {', '.join(operands)}" if operands else text

    def _node_json(self, node: Node, ids: dict[Node, int]) -> dict[str, Any]:
        def operand(bound: Operand) -> dict[str, str]:
            return {"definition": self._versions[bound.definition], "overlap": bound.overlap.value}

        def access(location: Location | None, may: bool) -> dict[str, Any] | None:
            if location is None:
                return None
            variable = self._location(self._graph.locator.of_variable(location.variable))
            return {"location": self._location(location), "variable": variable, "may": may}

        fields = {
            "id": ids[node],
            "opcode": node.opcode,
            "detail": self._detail(node),
            "result": self._versions.get(node),
            "reads": access(node.reads, node.is_may_read),
            "writes": access(node.writes, node.is_may_write),
            "memory": node.memory and operand(node.memory),
            "total": node.total and self._versions[node.total],
            "partial": node.partial and self._versions[node.partial],
            "incoming": {self._bare(block): operand(bound) for block, bound in node.incoming.items()} or None,
            "successors": {kind: ids[target] for kind, target in node.successors.items()},
            "text": self.line(node),
        }
        return {key: value for key, value in fields.items() if value is not None}

    def _detail(self, node: Node) -> str | None:
        instruction, location = node.instruction, node.writes or node.reads
        if node.index is not None:
            return str(node.index)
        if node.opcode == "UninitializedGroup" and location is not None and location.group is not None:
            return self._group(location.group)
        if node.opcode == "VariableAddress" and instruction is not None:
            return self._bare(instruction)
        if node.address is not None and location is not None:
            return self._location(location)
        if node.opcode == "Call" and isinstance(instruction, CallBase) and instruction.called_function is not None:
            return self._bare(instruction.callee)
        return instruction.predicate if isinstance(instruction, Compare) else None

    def _operands(self, node: Node) -> list[str]:
        if node.total is not None and node.partial is not None:
            return [f"total:{self._versions[node.total]}", f"partial:{self._versions[node.partial]}"]
        operands = [] if node.address is None else [f"&:{self._names[node.address]}"]
        if node.instruction is not None and self._graph.node(node.instruction) is node:
            operands += self._register_operands(node)
        if node.memory is not None:
            operands.append(self._operand(node.memory))
        return operands + [f"from {self._bare(block)}:{self._operand(bound)}" for block, bound in node.incoming.items()]

    def _register_operands(self, node: Node) -> list[str]:
        instruction, names = node.instruction, self._names
        if instruction is None or node.opcode in ("VariableAddress", "Uninitialized"):
            return []
        if isinstance(instruction, Phi):
            return [f"from {self._bare(block)}:{names[value]}" for value, block in instruction.incoming]
        values = instruction.operands
        if isinstance(instruction, Store) or (isinstance(instruction, CallBase) and instruction.called_function):
            values = values[:-1]
        elif node.address is not None:
            values = values[1:]
        targets = instruction.targets if isinstance(instruction, Terminator) else ()
        return [names[value] for value in values] + [self._bare(target) for target in targets]

    def _operand(self, bound: Operand) -> str:
        return ("" if bound.overlap is Overlap.EXACT else "~") + self._versions[bound.definition]

    def _location(self, location: Location) -> str:
        if location.allocation is not None:
            allocation = location.allocation
            name = self._bare(allocation) if allocation in self._graph.locator.locals else self._names[allocation]
            low, high = ("?" if bound is None else bound for bound in (location.low, location.high))
            return name if location.is_whole else f"{name}[{low}..{high})"
        return location.kind if location.group is None else f"{location.kind}{{{self._group(location.group)}}}"

    def _group(self, group: Group) -> str:
        if group not in self._members:
            self._members[group] = ",".join(sorted(map(self._bare, group.members)))
        return self._members[group]

    def _bare(self, value: Value) -> str:
        return self._names[value][1:]


def _type(type: Type | None) -> str:
    return "unknown" if type is None else str(type)
