"""Moves what is the same in every iteration to the preheader."""

from __future__ import annotations

from passmgr import LoopPass
from passmgr.analyses import Loop
from passmgr.ir import Add, And, BinaryOp, Block, Call, Instruction, Load, Mul, Or, Phi, Xor
from passmgr.ir.folding import simplify
from passmgr.ir.semantics import can_merge, can_phi, drop_unsafe_promises
from passmgr_loops.body import ends_of, is_invariant
from passmgr_loops.edits import drop_line
from passmgr_loops.effects import accessed_arguments
from passmgr_loops.licm.safety import Safety

_ASSOCIATIVE = (Add, Mul, And, Or, Xor)
_FAR = 4


def hoist(pass_: LoopPass, safety: Safety) -> None:
    """Hoist from the loop's own blocks. What inner loops could spare is in those already."""
    loop = safety.loop
    end = ends_of(loop)[0].terminator
    for block in safety.body.order:
        for instruction in () if block in safety.body.inner else block:
            if type(instruction) is Phi or instruction.is_terminator:
                continue
            if _varies(instruction, loop):
                if type(instruction) in _ASSOCIATIVE and safety.may_speculate and _regroup(instruction, loop, end):
                    pass_.count("operations regrouped")
            elif instruction.is_speculatable and (known := simplify(instruction)):
                instruction.replace_with(known)
            elif obstacle := _obstacle(instruction, safety):
                if isinstance(instruction, (Load, BinaryOp)):
                    pass_.remark(f"{instruction.opcode} not hoisted: {obstacle}", instruction, "missed")
            else:
                pass_.remark(f"hoisted {instruction.opcode}", instruction)
                pass_.count("instructions hoisted")
                far = _far_preheader(instruction, loop) if safety.may_speculate and loop.depth > _FAR else None
                if far or instruction not in safety.certain:
                    drop_unsafe_promises(instruction)
                drop_line(instruction.insert_before(far.terminator if far else end))


def _varies(instruction: Instruction, loop: Loop) -> bool:
    block = instruction.block
    for operand in instruction.operands:
        if isinstance(operand, Instruction) and (operand.block is block or operand.block in loop):
            return True
    return False


def _far_preheader(instruction: Instruction, loop: Loop) -> Block | None:
    """Where an instruction will end up in a deep nest. To climb there loop by loop would take quadratic time."""
    operands = [each for each in instruction.operands if isinstance(each, Instruction)]
    depth = max((loop.forest.depth(each.block) for each in operands), default=0) + 1
    if loop.depth - depth < _FAR or not instruction.is_speculatable:
        return None
    while loop.parent is not None and loop.depth > depth:
        loop = loop.parent
    return loop.preheader if all(is_invariant(each, loop) for each in operands) else None


def _obstacle(instruction: Instruction, safety: Safety) -> str | None:
    if instruction.is_used and not can_phi(instruction):
        return "its value is tied to its place"
    if isinstance(instruction, Load):
        return _load_obstacle(instruction, safety)
    if instruction.is_speculatable:
        return None if safety.may_speculate or instruction in safety.certain else "the loop may not run it"
    if isinstance(instruction, Call):
        if not (instruction.is_removable and can_merge(instruction)) or _may_be_clobbered(instruction, safety):
            return "it may give another result each time"
    elif not isinstance(instruction, BinaryOp):
        return "it has an effect"
    return None if instruction in safety.certain else "it may trap, and the loop may not run it"


def _load_obstacle(load: Load, safety: Safety) -> str | None:
    if not load.is_unordered:
        return "it is volatile or ordered"
    if not safety.can_load_early(load):
        return "its address may be invalid, and the loop may not run it"
    effects = safety.effects
    if load.get_metadata("invariant.load") or effects.escape.is_constant(load.pointer):
        return None
    size = safety.layout.store_size(load.type)
    if effects.any_touches(effects.of(safety.loop).writes, load.pointer, size, load, writing=True):
        return "the loop may write to its address"
    return None


def _may_be_clobbered(call: Call, safety: Safety) -> bool:
    effects, memory = safety.effects, call.memory
    writes = effects.of(safety.loop).writes
    if not call.may_read or not writes:
        return False
    if memory.other.reads or memory.inaccessible.reads:
        return True
    return any(
        argument.type.scalar is not argument.type or effects.any_touches(writes, argument, size, None, writing=True)
        for argument, size in accessed_arguments(call, writing=False)
    )


def _regroup(outer: Instruction, loop: Loop, end: Instruction) -> bool:
    """`(x + a) + b` becomes `x + (a + b)`. No flag survives: with `x` zero, only the new product may overflow."""
    inner, second = outer.operands if is_invariant(outer.operands[1], loop) else reversed(outer.operands)
    if not is_invariant(second, loop) or type(inner) is not type(outer):
        return False
    assert isinstance(inner, BinaryOp)
    varying, first = inner.operands if is_invariant(inner.rhs, loop) else reversed(inner.operands)
    if inner.user_count > 1 or not is_invariant(first, loop):
        return False
    # A sum with `nsw` may be an index that `indvars` can widen, which is worth more.
    if type(outer) is Add and "nsw" in outer.flags & inner.flags:
        return False
    both = type(inner)(first, second, name="invariant.op").insert_before(end)
    if known := simplify(both):
        both.replace_with(known)
    outer.set_flags(())
    outer.set_operand(0, varying)
    outer.set_operand(1, known or both)
    inner.erase()
    return True
