"""The analysis `gvn`: which values are equal, and which edges are never taken."""

from __future__ import annotations

from typing import Any

from passmgr_ssa import AliasedSSA, MemorySSA

from passmgr import Analyses, FunctionAnalysis
from passmgr.analyses import Dominators, Loops
from passmgr.ir import VOID, Alloca, Block, Call, Constant, Function, Instruction, Invoke, Load, Names, Store, Value
from passmgr_gvn.numbering.number_text import NumberText
from passmgr_gvn.numbering.solver import Solver, TooMuchWork


class Congruences:
    """Values in one class are equal where both are available, but that one may be poison where another is not."""

    def __init__(self, function: Function, solver: Solver) -> None:
        self.function = function
        self.solver = solver
        """The numbering itself, for the pass `gvn`. What is in it may change between releases."""

    def are_congruent(self, first: Value, second: Value) -> bool:
        """Whether two values are in one class."""
        numbers = self.solver.numbers
        return numbers.get(first, first) is numbers.get(second, second)

    def constant(self, value: Value) -> Constant | None:
        """The constant that can replace a value, if there is one."""
        number = self.solver.numbers.get(value, value)
        return number if isinstance(number, Constant) else None

    def is_reachable(self, block: Block) -> bool:
        """False if control never gets to the block."""
        return block in self.solver.entries

    def is_taken(self, source: Block, target: Block) -> bool:
        """False if control never goes from `source` straight to `target`."""
        return source in self.solver.entries.get(target, ())

    def classes(self) -> list[list[Value]]:
        """The arguments and the reachable instructions, by class, in the order of the function."""
        numbers = self.solver.numbers
        found: dict[Value, list[Value]] = {argument: [argument] for argument in self.function.arguments}
        for instruction in self.function.instructions():
            if instruction.type is not VOID and instruction in numbers:
                found.setdefault(numbers[instruction], []).append(instruction)
        return list(found.values())


class ValueNumbers(FunctionAnalysis[Congruences]):
    """Classes of equal values, and the edges that are never taken, by predicated value numbering."""

    name = "gvn"
    requires = (Dominators, Loops, AliasedSSA)

    def run(self, function: Function, analyses: Analyses) -> Congruences:
        """Number the function, with no assumptions about loops if those prove too costly."""

        def memory() -> MemorySSA | None:
            found = analyses[AliasedSSA] if reuses_memory(function, bool(loops)) else None
            return None if found is None or found.escape.returns_twice else found

        dominators, loops = analyses[Dominators], analyses[Loops]
        solver = Solver(function, dominators, loops, memory, optimistic=True)
        try:
            solver.run()
        except TooMuchWork:
            solver = Solver(function, dominators, loops, memory, optimistic=False)
            solver.run()
        return Congruences(function, solver)

    def format(self, result: Congruences) -> str:
        """One line for each class, and one for the unreachable blocks."""
        facts = self.to_json(result)
        lines = [f"{' '.join(each['members'])} = {each['expression']}" for each in facts["classes"]]
        if facts["unreachable"]:
            lines.append(f"unreachable: {' '.join(facts['unreachable'])}")
        return "\n".join(lines)

    def to_json(self, result: Congruences) -> Any:
        """Each class with its members and its expression, and the unreachable blocks."""
        names, classes = Names(result.function), result.classes()
        text = NumberText(result.solver, names, classes)
        return {
            "classes": [
                {"members": [names[member] for member in members], "expression": text.of(members[0])}
                for members in classes
            ],
            "unreachable": [names[block] for block in result.function.blocks if not result.is_reachable(block)],
        }


def reuses_memory(function: Function, has_loops: bool) -> bool:
    """False where no read can be redundant, as in a function with one load: that spares building aliased SSA."""
    count = int(has_loops)
    for block in function.blocks:
        for instruction in block.instructions:
            if type(instruction) in _TOUCHING and (type(instruction) is not Call or _gives_contents(instruction)):
                count += 1
                if count > 1:
                    return True
    return False


_TOUCHING = frozenset({Load, Store, Alloca, Call, Invoke})


def _gives_contents(call: Instruction) -> bool:
    return isinstance(call, Call) and (
        call.intrinsic is not None or not call.may_write or call.has_attribute("allockind")
    )
