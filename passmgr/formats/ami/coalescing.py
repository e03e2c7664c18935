"""Out of SSA form, as far as that saves instructions.

A phi and an operand share a register when they are never live at once.
A phi whose operands all share its register goes. One with a single other operand becomes a
copy on that edge. The rest stay, put in an order in which none reads a register that an earlier one assigned.
"""

from __future__ import annotations

from collections import Counter
from typing import TypeAlias

from passmgr.formats.ami.names import Namer
from passmgr.formats.ami.program import Block, Operand, Program, Statement

# For each block, the stretches in which a register holds a value that is needed: after one position, up to another.
_Ranges: TypeAlias = "dict[str, list[tuple[int, int]]]"
_TOP = -1  # Where all of a block's phis are assigned.


def leave_ssa(program: Program, registers: Namer, labels: Namer) -> None:
    """No operand of a phi may be a register that is reassigned."""
    predecessors = program.predecessors()
    shared = _coalesce(program, predecessors)
    for block in program.blocks.values():
        for statement in block.statements:
            statement.operands = [shared.get(each, each) for each in statement.operands]
            if statement.target in shared:
                statement.target = shared[statement.target]
    for block in list(program.blocks.values()):
        phis = [each for each in block.statements if each.op == "phi"]
        if phis:
            block.statements[: len(phis)] = []
            kept, copies = _split(phis)
            moved = {source: _place(program, source, block.label, each, labels) for source, each in copies.items()}
            for phi in kept:
                phi.labels = [moved.get(label, label) for label in phi.labels]
            block.statements[:0] = _in_sequence(kept, registers)


def _coalesce(program: Program, predecessors: dict[str, list[str]]) -> dict[Operand, str]:
    """The register that each member of a phi is to use."""
    position = {label: number for number, label in enumerate(program.blocks)}
    pairs: list[tuple[bool, str, str]] = []
    for block in program.blocks.values():
        phis = [each for each in block.statements if each.op == "phi"]
        readers = Counter(operand for phi in phis for operand in set(phi.operands) if isinstance(operand, str))
        for phi in phis:
            # Phis that may swap two values stay anyway. In those values' registers they would need a copy besides.
            swapped = {each for each in phi.operands if isinstance(each, str) and readers[each] > 1}
            for operand, label in zip(phi.operands, phi.labels, strict=True):
                forward = position[label] < position[block.label]
                if isinstance(operand, str) and not (forward and len(swapped) > 1 and operand in swapped):
                    pairs.append((forward, str(phi.target), operand))
    pairs.sort(key=lambda pair: pair[0])  # Back edges first: a copy there would run most often.
    members = {register: [register] for _, *both in pairs for register in both}
    ranges = _live_ranges(program, predecessors, set(members))
    leader = {register: register for register in members}
    for _, target, operand in pairs:
        large, small = leader[target], leader[operand]
        if len(ranges[large]) + len(members[large]) < len(ranges[small]) + len(members[small]):
            large, small = small, large
        if large != small and not _overlap(ranges[small], ranges[large]):
            for label, stretches in ranges.pop(small).items():
                ranges[large].setdefault(label, []).extend(stretches)
            leader.update(dict.fromkeys(members[small], large))
            members[large] += members.pop(small)
    names = {first: min(group, key=_plainness) for first, group in members.items()}
    return {register: names[first] for register, first in leader.items()}


def _plainness(name: str) -> tuple[bool, int]:
    return name.partition(".")[0] in ("t", "v"), len(name)


def _live_ranges(program: Program, predecessors: dict[str, list[str]], wanted: set[str]) -> dict[str, _Ranges]:
    definitions: dict[str, tuple[str, int]] = {}
    uses: dict[str, list[tuple[str, int]]] = {register: [] for register in wanted}
    ends = {label: len(block.statements) for label, block in program.blocks.items()}
    for label, block in program.blocks.items():
        for position, statement in enumerate(block.statements):
            is_phi = statement.op == "phi"
            if statement.target in wanted:
                definitions[statement.target] = label, _TOP if is_phi else position
            for index, operand in enumerate(statement.operands):
                if isinstance(operand, str) and operand in wanted:
                    source = statement.labels[index] if is_phi else label
                    uses[operand].append((source, ends[source] if is_phi else position))
    ranges: dict[str, _Ranges] = {}
    for register, (home, start) in definitions.items():
        last = {home: start + 1}  # Even an unused value overwrites its register.
        pending = uses[register]
        while pending:
            label, position = pending.pop()
            if label not in last:
                pending += [(source, ends[source]) for source in predecessors[label]]
            last[label] = max(last.get(label, 0), position)
        ranges[register] = {label: [(start if label == home else _TOP - 1, end)] for label, end in last.items()}
    return ranges


def _overlap(small: _Ranges, large: _Ranges) -> bool:
    return any(
        start < other_end and other_start < end
        for label, stretches in small.items()
        for other_start, other_end in large.get(label, ())
        for start, end in stretches
    )


def _split(phis: list[Statement]) -> tuple[list[Statement], dict[str, list[Statement]]]:
    """The phis that stay, and the copies that stand for others, by the block that they follow."""
    read = {pair for phi in phis for pair in zip(phi.operands, phi.labels, strict=True)}
    kept = []
    copies: dict[str, list[Statement]] = {}
    for phi in phis:
        foreign = [pair for pair in zip(phi.operands, phi.labels, strict=True) if pair[0] != phi.target]
        if len(foreign) == 1 and (phi.target, foreign[0][1]) not in read:
            copies.setdefault(foreign[0][1], []).append(Statement("copy", phi.target, [foreign[0][0]]))
        elif foreign:
            kept.append(phi)
    return kept, copies


def _place(program: Program, source: str, target: str, copies: list[Statement], labels: Namer) -> str:
    """Put copies on an edge, and return the label that it then comes from."""
    block = program.blocks[source]
    jump = block.statements[-1]
    if jump.op == "goto":
        block.statements[-1:] = [*copies, jump]
        return source
    label = labels.fresh(f"{source}.{target}")
    program.blocks[label] = Block(label)
    program.blocks[label].statements = [*copies, Statement("goto", labels=[target])]
    jump.labels = [label if each == target else each for each in jump.labels]
    return label


def _in_sequence(phis: list[Statement], registers: Namer) -> list[Statement]:
    """Each phi after those that read its register. In a cycle, one goes by way of a copy."""
    waiting: dict[Operand | None, Statement] = {phi.target: phi for phi in phis}
    reads = {phi: [each for each in dict.fromkeys(phi.operands) if each != phi.target] for phi in phis}
    readers: Counter[Operand | None] = Counter(each for phi in phis for each in reads[phi])
    ready = [phi for phi in reversed(phis) if not readers[phi.target]]
    ordered, copies = [], []
    while waiting:
        if ready:
            phi = waiting.pop(ready.pop().target)
        else:
            _, phi = waiting.popitem()
            temporary = registers.fresh(str(phi.target))
            copies.append(Statement("copy", phi.target, [temporary]))
            phi.target = temporary
        ordered.append(phi)
        for operand in reads[phi]:
            readers[operand] -= 1
            if not readers[operand] and operand in waiting:
                ready.append(waiting[operand])
    return ordered + copies
