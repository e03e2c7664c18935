"""How much machine code some IR will be, in instructions. The passes that copy code weigh this against their gain."""

from __future__ import annotations

from collections.abc import Iterable

from passmgr.ir import Block, CallBase, ConstantInt, Function, GetElementPtr, Instruction, MemoryAccess

_FREE = frozenset({"phi", "bitcast", "freeze", "trunc", "ptrtoint", "inttoptr", "extractvalue", "unreachable"})
_FREE_INTRINSICS = ("lifetime.", "assume", "experimental.noalias.scope.decl", "expect", "invariant.", "sideeffect")


def cost_of(instruction: Instruction) -> int:
    """Nothing for what a back end folds away, one for most else, and one more for each argument of a real call."""
    if instruction.opcode in _FREE:
        return 0
    if isinstance(instruction, CallBase):
        intrinsic = instruction.intrinsic
        return int(not intrinsic.startswith(_FREE_INTRINSICS)) if intrinsic else 1 + len(instruction.arguments)
    if type(instruction) is GetElementPtr:
        variable = sum(type(index) is not ConstantInt for index in instruction.indices)
        is_mode = variable == 1 and all(isinstance(user, MemoryAccess) for user in instruction.users)
        return 0 if is_mode else min(variable, 1)
    return 1


def size_of(blocks: Iterable[Block]) -> int:
    """The cost of all the instructions of some blocks."""
    return sum(cost_of(instruction) for block in blocks for instruction in block.instructions)


def wants_small_code(function: Function) -> bool:
    """Whether it was compiled with -Os or -Oz."""
    return function.attributes.has("optsize") or function.attributes.has("minsize")
