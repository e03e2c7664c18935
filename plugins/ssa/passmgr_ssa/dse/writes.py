"""The writes that may be removed, in one shape."""

from __future__ import annotations

from typing import NamedTuple

from passmgr.ir import Call, ConstantInt, Instruction, Store, Value
from passmgr_ssa.aliased import MemorySSA
from passmgr_ssa.aliased.effects import COPIES, FILLS

_BULK = COPIES + FILLS


class Write(NamedTuple):
    """A store, a fill or a copy, and the bytes that it writes. `size` is None if that is not known."""

    instruction: Instruction
    pointer: Value
    size: int | None


def is_plain_write(instruction: Instruction) -> bool:
    """Whether it is a store, a fill or a copy, and does nothing else."""
    if type(instruction) is Store:
        return instruction.is_simple
    return (
        type(instruction) is Call
        and instruction.intrinsic in _BULK
        and not instruction.is_volatile
        and not instruction.details.bundles
    )


def as_write(instruction: Instruction, memory: MemorySSA) -> Write:
    """What an instruction that `is_plain_write` writes."""
    operands = instruction.operands
    if type(instruction) is Store:
        return Write(instruction, operands[1], memory.layout.store_size(operands[0].type))
    return Write(instruction, operands[0], operands[2].value if isinstance(operands[2], ConstantInt) else None)
