"""The order in which blocks are numbered."""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.analyses import Loop, LoopForest
from passmgr.ir import Block, Function


def loops_together(function: Function, loops: LoopForest) -> Sequence[Block]:
    """Reverse postorder with each loop in one piece, so that a loop settles before what follows it is looked at."""
    blocks = function.reverse_postorder()
    if not loops:
        return blocks
    parts: dict[Loop | None, list[Block | Loop]] = {None: []}
    for block in blocks:
        loop = loops.innermost(block)
        if loop is not None and loop.header is block:
            parts[loop.parent].append(loop)
            parts[loop] = []
        parts[loop].append(block)
    order = []
    pending = parts[None][::-1]
    while pending:
        part = pending.pop()
        if isinstance(part, Block):
            order.append(part)
        else:
            pending += parts[part][::-1]
    return order
