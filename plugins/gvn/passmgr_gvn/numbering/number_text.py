"""Value numbers in words, for `print<gvn>`."""

from __future__ import annotations

from typing import Any

from passmgr.ir import Block, Call, Constant, Instruction, Load, Names, Phi, Value
from passmgr_gvn.numbering.phis import Fork, Tree
from passmgr_gvn.numbering.solver import Solver

_DEPTH = 3


class NumberText:
    """An operand is written as the first value of its class, or else is spelled out."""

    def __init__(self, solver: Solver, names: Names, classes: list[list[Value]]) -> None:
        self._solver, self._names = solver, names
        self._first = {solver.numbers.get(members[0], members[0]): members[0] for members in classes}

    def of(self, value: Value) -> str:
        """The expression that a value's number stands for."""
        return self._spell(self._solver.numbers.get(value, value), _DEPTH)

    def _spell(self, number: Value, depth: int) -> str:
        phi = self._solver.table.as_phi.get(number)
        if phi is not None and type(number) is Phi:
            return f"phi({self._choice(phi.key())})"
        if not isinstance(number, Instruction) or number in self._solver.unknown or type(number) is Phi:
            return self._names[self._first.get(number, number)]
        inputs = number.operands
        if isinstance(number, Load) and not number.is_erased:
            inputs = (self._solver.numbers.get(number.pointer, number.pointer),)
        operands = [self._operand(each, depth) for each in inputs]
        if isinstance(number, Call):
            return f"{operands[-1]}({', '.join(operands[:-1])})"
        words = [number.opcode, number.details.predicate, str(number.type) * isinstance(number, Load)]
        return f"{' '.join(filter(None, words))} {', '.join([*operands, *map(str, number.details.indices)])}"

    def _operand(self, number: Value, depth: int = _DEPTH) -> str:
        if isinstance(number, Constant):
            return self._names[number]
        if number in self._first:
            return self._names[self._first[number]]
        return f"({self._spell(number, depth - 1)})" if depth and type(number) is not Phi else "..."

    def _choice(self, tree: Tree) -> str:
        if not isinstance(tree, Fork):
            return self._operand(tree) if isinstance(tree, Value) else str(tree)
        ways = [f"({self._choice(way)})" if isinstance(way, Fork) else self._choice(way) for way in tree.ways]
        test: Any = tree.test
        match test:
            case (Block(), *sources):
                return ", ".join(f"{way} from {self._names[source]}" for way, source in zip(ways, sources, strict=True))
            case (str(predicate), Value() as lhs, Value() as rhs):
                return f"{self._operand(lhs)} {predicate} {self._operand(rhs)} ? {' : '.join(ways)}"
            case (Value() as value, _, *labels):
                cases = (f"{'default' if at < 0 else at}: {way}" for at, way in zip(labels, ways, strict=True))
                return f"switch {self._operand(value)} {', '.join(cases)}"
            case Value() as condition:
                return f"{self._operand(condition)} ? {' : '.join(ways)}"
        return ", ".join(ways)
