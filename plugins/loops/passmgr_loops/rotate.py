"""Turns a `while` loop into a guarded `do ... while`, so that its body is sure to run once it is entered.

    preheader -> header: test -> body -> header       becomes       test -> preheader -> body: test -> body

The header is copied into the preheader, to serve the first iteration, and the original becomes the latch. Every
instruction runs just as often as before, and in the same order.
"""

from __future__ import annotations

import passmgr
from passmgr import Analyses, LoopPass, option
from passmgr.analyses import Loop
from passmgr.ir import Alloca, Block, Br, Call, CondBr, ConstantInt, Instruction, Phi, Poison, Value
from passmgr.ir.folding import simplify
from passmgr.ir.semantics import can_phi, copy_obstacle, drop_unsafe_promises
from passmgr.transforms import erase_dead
from passmgr_loops.body import ends_of, exit_branch, is_invariant, named, stay_and_leave
from passmgr_loops.edits import dedicate_exit, join_to_predecessor
from passmgr_loops.effects import LoopEffects
from passmgr_loops.size import size_of

_STEPS = frozenset({"add", "sub", "and", "or", "xor", "shl", "lshr", "ashr", "getelementptr"})
_RESIZES = frozenset({"trunc", "zext", "sext"})


class LoopRotate(LoopPass):
    """Move a loop's exit test from its top to its bottom."""

    name = "loop-rotate"
    adds_effects = False
    cacheable = True

    class Options(passmgr.Options):
        max_header_size: int = option(16, "The greatest header to copy, in instructions", ge=0)

    def run(self, loop: Loop, analyses: Analyses) -> None:
        """Rotate the loop, if its header is a small exit test."""
        preheader, latch = ends_of(loop)
        header, revision = loop.header, loop.function.revision
        limit = 0 if loop.function.attributes.has("minsize") else self.options.max_header_size
        folded = _fold_latch(loop, latch)
        if folded or not exit_branch(latch, loop) or _frees_a_phi(loop, latch):
            latch = folded or latch
            if header is latch:
                self.remark("moved the loop's step above its exit test", header)
            elif obstacle := _obstacle(loop, limit):
                self.remark(f"not rotated: {obstacle}", header, "missed")
            else:
                self.remark("rotated the loop", header)
                self.count("loops rotated")
                _rotate(loop, preheader, latch)
        if loop.function.revision != revision:
            analyses.keep(LoopEffects)


def _obstacle(loop: Loop, limit: int) -> str | None:
    header = loop.header
    branch = exit_branch(header, loop)
    if branch is None:
        return "the header does not end in a test that leaves the loop"
    if stay_and_leave(branch, loop)[0].single_predecessor is None or header.address_taken:
        return "the loop's body has another way in"
    if (size := size_of([header])) > limit:
        return f"the header has {size} instructions, and the limit is {limit}"
    for instruction in header.instructions:
        if type(instruction) is Alloca or (instruction.is_used and not can_phi(instruction)):
            return "the header defines a value that cannot go in a phi"
        if type(instruction) is Call and instruction.intrinsic == "experimental.noalias.scope.decl":
            return "the header begins an alias scope"
    return copy_obstacle([header], "thread")


def _fold_latch(loop: Loop, latch: Block) -> Block | None:
    """Move a latch that only steps a counter above the exit test before it, and return that test's block."""
    source = latch.single_predecessor
    if type(latch.terminator) is not Br or source is None or latch.address_taken or latch.phis:
        return None
    if loop.forest.innermost(source) is not loop or not exit_branch(source, loop):
        return None
    moved = latch.instructions[:-1]
    steps = [each for each in moved if each.opcode not in _RESIZES]
    if len(steps) > 1 or any(each.opcode not in _STEPS for each in steps):
        return None
    for step in steps:
        varying = [each for each in step.operands if type(each) is not ConstantInt]
        if len(varying) != 1:
            return None
        # If the old value is used after the loop, both would be live at once.
        if isinstance(varying[0], Instruction) and any(user.block not in loop for user in varying[0].users):
            return None
    for instruction in moved:
        drop_unsafe_promises(instruction)
        instruction.insert_before(source.terminator)
    source.terminator.set_metadata("llvm.loop", latch.terminator.get_metadata("llvm.loop"))
    source.retarget(latch, loop.header)
    loop.function.remove_blocks([latch])
    return source


def _frees_a_phi(loop: Loop, latch: Block) -> bool:
    """Whether a loop that tests at both ends has a phi that serves only the exit at its top."""
    branch = exit_branch(loop.header, loop)
    if branch is None or latch is loop.header:
        return False
    exit_ = stay_and_leave(branch, loop)[1]
    return any(phi.is_used and all(user.block is exit_ for user in phi.users) for phi in loop.header.phis)


def _rotate(loop: Loop, preheader: Block, latch: Block) -> None:
    header, branch = loop.header, loop.header.terminator
    assert isinstance(branch, CondBr)
    body, exit_ = stay_and_leave(branch, loop)
    for phi in body.phis:
        phi.replace_with(phi.operands[0])
    first = _copy_header(loop, preheader)
    for value, initial in first.items():
        assert isinstance(value, Instruction)
        _carry(value, initial, loop, preheader, body)
    for phi in header.phis:
        phi.remove_incoming(preheader)

    condition = first.get(branch.condition, branch.condition)
    if isinstance(condition, ConstantInt) and branch.targets[not condition.value] is body:
        preheader.terminator.set_targets([body])
    else:
        for phi in exit_.phis:
            phi.set_incoming(preheader, first.get(phi.value_from(header), phi.value_from(header)))
        preheader.set_terminator(branch.clone(first))
        preheader.split_edge(body, named(body, "preheader"))
        dedicate_exit(exit_, loop)

    branch.set_metadata("llvm.loop", latch.terminator.get_metadata("llvm.loop"))
    latch.terminator.set_metadata("llvm.loop", None)
    for phi in header.phis:
        phi.replace_with(phi.operands[0])
    join_to_predecessor(header)
    erase_dead(each for each in first.values() if isinstance(each, Instruction) and each.block is preheader)


def _copy_header(loop: Loop, preheader: Block) -> dict[Value, Value]:
    """Run the header's code in the preheader. Return what each of its values is in the first iteration."""
    header, end = loop.header, preheader.terminator
    first: dict[Value, Value] = {phi: phi.value_from(preheader) for phi in header.phis}
    for instruction in header.instructions[len(first) :]:
        for record in instruction.debug_records:
            record.clone(first).insert_before(end)
        if instruction.is_terminator:
            break
        is_plain = type(instruction) is not Call and instruction.is_speculatable
        if is_plain and all(is_invariant(each, loop) for each in instruction.operands):
            instruction.insert_before(end)
            continue
        operands = [first.get(each, each) for each in instruction.operands]
        known = simplify(instruction, operands) if instruction.is_removable else None
        first[instruction] = known or instruction.clone(first).insert_before(end)
    return first


def _carry(value: Instruction, initial: Value, loop: Loop, preheader: Block, body: Block) -> None:
    """Give the uses that the old header no longer dominates a phi in the new one."""
    header, phi = loop.header, None
    for user in value.users:
        for index, operand in enumerate(user.operands):
            if operand is value and (user.blocks[index] if type(user) is Phi else user.block) is not header:
                if phi is None:
                    phi = Phi(value.type, [(initial, preheader), (value, header)], value.name)
                    phi.insert_before(body.first_non_phi)
                user.set_operand(index, phi)
    for record in value.debug_users:
        at = record.instruction
        if at is not None and at.block is not header:
            record.replace_operand(value, phi if phi and at.block in loop else Poison(value.type))
