"""Compute once, before a loop, what does not change in it.

    loop:
        %size = mul i32 %width, %height     ; moves to the edge into the loop
        %more = icmp slt i32 %i, %size

Only an instruction that is safe to run anywhere moves, and only from a block that every full iteration goes through: so
it costs one instruction when the loop ends at once, and saves one for each iteration after the first. Its flags stay,
since poison that it makes reaches only the uses that it had.
"""

from __future__ import annotations

from functools import cache, reduce

from passmgr.analyses import Dominators, Loop, Loops
from passmgr.ir import Block, Br, Call, Function, Instruction, Value
from passmgr.ir.semantics import can_speculate, drop_unsafe_promises
from passmgr.manager.bases import FunctionPass
from passmgr.manager.cache import Analyses

_MOST_LEVELS = 8


class Hoist(FunctionPass):
    """Move computations that a loop does not change out of it."""

    name = "hoist"
    adds_effects = False
    cacheable = True
    requires = (Dominators, Loops)

    def run(self, function: Function, analyses: Analyses) -> None:
        if len(function.blocks) == 1 or not (loops := analyses[Loops]):
            return
        tree = analyses[Dominators]
        leaving: dict[Instruction, Loop] = {}  # The outermost loop that each moves out of.

        @cache
        def last_common_block(loop: Loop) -> Block | None:
            if not all(source.can_split_edge(loop.header) for source in loop.entries):
                return None
            return reduce(lambda first, second: tree.common_ancestor(first, second) or first, loop.latches)

        def can_leave(block: Block, loop: Loop, operands: tuple[Value, ...] | list[Value]) -> bool:
            for operand in operands:
                if isinstance(operand, Instruction):
                    left = leaving.get(operand)
                    if operand.block in loop if left is None else left is not loop and left.header in loop:
                        return False
            last = last_common_block(loop)
            return last is not None and tree.dominates(block, last)

        for block in tree.preorder:
            innermost = loops.innermost(block)
            for instruction in block.instructions if innermost else ():
                loop, place, operands = innermost, block, list(instruction.operands)
                for _ in range(_MOST_LEVELS if can_speculate(instruction) else 0):
                    if loop is None or not can_leave(place, loop, operands):
                        break
                    leaving[instruction] = loop
                    place, loop = loop.header, loop.parent

        entries = {loop: loop.entries for loop in dict.fromkeys(leaving.values())}
        preheaders = {loop: _preheader(loop.header, sources) for loop, sources in entries.items()}
        for instruction, loop in leaving.items():
            instruction.insert_before(preheaders[loop].terminator)
            drop_unsafe_promises(instruction)
            if type(instruction) is not Call:  # LLVM's verifier wants a location on each call that could be inlined.
                instruction.set_metadata("dbg", None)
        self.count("instructions hoisted", len(leaving))


def _preheader(header: Block, entries: list[Block]) -> Block:
    if len(entries) == 1 and type(entries[0].terminator) is Br:
        return entries[0]
    return header.split_predecessors(entries, header.name and f"{header.name}.pre")
