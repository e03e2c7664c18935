"""Removes the instructions that LLVM needs and ami does not: tests against zero, loads and stores."""

from __future__ import annotations

from collections import Counter
from collections.abc import Set

from passmgr.formats.ami.program import Block, Operand, Program, Statement

_COMPARISONS = ("==", "!=", "<", "<=")
_TESTS = ("==", "!=", "^")


def fold_branch_conditions(program: Program) -> None:
    """`%c = %x != 0` goes if only branches use it, and they test `%x`. For `==` they swap their labels too."""
    statements = [each for block in program.blocks.values() for each in block.statements]
    definitions: dict[Operand | None, Statement] = {each.target: each for each in statements}
    uses: Counter[Operand | None] = Counter(operand for each in statements for operand in each.operands)
    branches: dict[Operand | None, list[Statement]] = {}
    for statement in statements:
        if statement.op == "branch":
            branches.setdefault(statement.operands[0], []).append(statement)
    folded = set()
    for test in reversed(statements):  # Uses come before their definitions, so a chain goes in one sweep.
        if test.target not in branches or len(branches[test.target]) != uses[test.target] or test.op not in _TESTS:
            continue
        value, literal = test.operands[::-1] if isinstance(test.operands[0], int) else test.operands
        if literal == 0:
            swap = test.op == "=="
        elif literal == 1 and value in definitions and definitions[value].op in _COMPARISONS:
            swap = test.op != "=="
        else:
            continue
        for branch in branches[test.target]:
            branch.operands = [value]
            branch.labels = branch.labels[::-1] if swap else branch.labels
        branches.setdefault(value, []).extend(branches[test.target])
        uses[value] += uses[test.target] - 1
        folded.add(test)
    for block in program.blocks.values():
        block.statements = [each for each in block.statements if each not in folded]


def forward_slots(program: Program, slots: Set[str]) -> None:
    """Use a slot's register in place of a loaded copy, and compute a stored value straight into it."""
    uses = Counter(
        operand for block in program.blocks.values() for each in block.statements for operand in each.operands
    )
    for block in program.blocks.values():
        _forward_loads(block, slots, uses)
        kept: list[Statement] = []
        for statement in block.statements:
            if statement.op == "copy" and statement.target in slots and kept and kept[-1].op != "phi":
                (value,) = statement.operands
                if kept[-1].target == value and value not in slots and uses[value] == 1:
                    kept[-1].target = statement.target
                    continue
            kept.append(statement)
        block.statements = kept


def _forward_loads(block: Block, slots: Set[str], uses: Counter[Operand]) -> None:
    loads: dict[Operand, tuple[str, Statement | None]] = {}  # The slot of each, and the store that it saw.
    stores: dict[str | None, Statement] = {}
    for statement in block.statements:
        for index, operand in enumerate(statement.operands):
            if operand in loads and stores.get(loads[operand][0]) is loads[operand][1]:
                statement.operands[index] = loads[operand][0]
                uses[operand] -= 1
        if statement.target in slots:
            stores[statement.target] = statement
        elif statement.op == "copy" and (slot := statement.operands[0]) in slots:
            loads[str(statement.target)] = (str(slot), stores.get(str(slot)))
    block.statements = [each for each in block.statements if each.target not in loads or uses[each.target]]
