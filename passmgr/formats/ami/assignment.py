"""Which registers are in SSA form, and which uses may find a register that is not yet assigned."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from heapq import heappop, heappush

from passmgr.formats.ami.program import Program, Statement
from passmgr.ir.dominance import immediate_dominators


class Assignments:
    """`single` holds the registers with one assignment, which dominates every use.

    `doubtful` holds each use that some path from the entry reaches with no assignment on the way, as its statement and
    the index of its operand.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._predecessors = program.predecessors()
        counts = Counter(each.target for block in program.blocks.values() for each in block.statements)
        exposed = list(self._undominated_uses())
        loose = {register for _, _, _, register in exposed}
        self.single = {register for register, count in counts.items() if count == 1 and register not in loose}
        bits = {register: 1 << number for number, register in enumerate(loose)}
        missing = self._unassigned_at_ends(bits) if bits else {}
        self.doubtful: set[tuple[Statement, int]] = set()
        for statement, index, label, register in exposed:
            # No assignment comes before the use in its block, so what holds there is what held on the ways in.
            sources = [label] if statement.op == "phi" else self._predecessors[label]
            if label == program.entry.label or any(missing[source] & bits[register] for source in sources):
                self.doubtful.add((statement, index))

    def _undominated_uses(self) -> Iterator[tuple[Statement, int, str, str]]:
        """Each use that no assignment dominates, with its block and register. A phi's lie where its sources end."""
        blocks, entry = self._program.blocks, self._program.entry.label
        children: dict[str, list[str]] = {label: [] for label in blocks}
        dominators = immediate_dominators(entry, lambda label: blocks[label].successors, self._predecessors.__getitem__)
        for label, parent in dominators.items():
            children[parent].append(label)
        leaving: dict[str, list[tuple[Statement, int]]] = {label: [] for label in blocks}
        for phi in (each for block in blocks.values() for each in block.statements if each.op == "phi"):
            for index, label in enumerate(phi.labels):
                leaving[label].append((phi, index))
        assigned: set[str] = set()
        pending: list[str | list[str]] = [entry]  # A block to enter, or the registers to forget on leaving one.
        while pending:
            step = pending.pop()
            if isinstance(step, list):
                assigned.difference_update(step)
                continue
            added = []
            for statement in blocks[step].statements:
                for index, operand in enumerate(() if statement.op == "phi" else statement.operands):
                    if isinstance(operand, str) and operand not in assigned:
                        yield statement, index, step, operand
                if statement.target is not None and statement.target not in assigned:
                    assigned.add(statement.target)
                    added.append(statement.target)
            for phi, index in leaving[step]:
                if isinstance(operand := phi.operands[index], str) and operand not in assigned:
                    yield phi, index, step, operand
            pending += [added, *children[step]]

    def _unassigned_at_ends(self, bits: dict[str, int]) -> dict[str, int]:
        """For each block, the bits of the registers that may still be unassigned when it ends."""
        order = self._program.reverse_postorder()
        position = {block.label: number for number, block in enumerate(order)}
        at_starts = [(1 << len(bits)) - 1] + [0] * (len(order) - 1)
        at_ends = dict.fromkeys(position, 0)
        pending, queued = [0], {0}
        while pending:
            number = heappop(pending)
            queued.remove(number)
            block, missing = order[number], at_starts[number]
            for statement in block.statements:
                if statement.target in bits:
                    missing &= ~bits[statement.target]
            at_ends[block.label] = missing
            for following in map(position.__getitem__, block.successors):
                if missing & ~at_starts[following]:
                    at_starts[following] |= missing
                    if following not in queued:
                        queued.add(following)
                        heappush(pending, following)
        return at_ends
