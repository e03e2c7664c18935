"""The shape of a function: terminators, edges, phis, and definitions that dominate their uses."""

from __future__ import annotations

from passmgr.errors import VerifyError
from passmgr.ir.block import Block
from passmgr.ir.calls import CallBase, Invoke
from passmgr.ir.dominance import DominatorTree
from passmgr.ir.function import Function
from passmgr.ir.instruction import Instruction
from passmgr.ir.names import Names
from passmgr.ir.phi import Phi
from passmgr.ir.types import METADATA
from passmgr.ir.values import Argument, Value
from passmgr.ir.verifier.operands import RULES
from passmgr.ir.verifier.pads import check_pads


def check_function(function: Function) -> None:
    blocks = function.blocks
    if blocks[0]._preds:
        raise _fault(next(iter(blocks[0]._preds)).terminator, "the entry block cannot have a predecessor")
    exceptional = []
    for block in blocks:
        _check_edges(block)
        if block.first_non_phi.is_pad or block.terminator.opcode in ("invoke", "resume", "catchret", "cleanupret"):
            exceptional.append(block)
    _check_instructions(function, DominatorTree.of(function))
    for block in exceptional:
        found = check_pads(block)
        if found:
            raise _fault(*found)


def _check_edges(block: Block) -> None:
    last = block._last
    if last is None or not last.is_terminator:
        raise _fault(last or block, "a block must end in a terminator")
    for successor in block.successors:
        if successor.function is not block.function or successor.is_erased:
            raise _fault(last, "it leads to a block that is not in this function")


def _check_instructions(function: Function, dominators: DominatorTree) -> None:
    """Walk the dominator tree with the set of values in scope, so that the usual operand costs one lookup."""
    rules = RULES
    visible: set[Value] = set(function.arguments)
    open_blocks: list[Block] = []
    unreachable = [block for block in function.blocks if block not in dominators._start]
    for block in (*dominators.preorder, *unreachable):
        parent = dominators._parent.get(block)
        while open_blocks and open_blocks[-1] is not parent:
            visible.difference_update(open_blocks.pop().instructions)
        open_blocks.append(block)
        instructions, phis = block.instructions, block.phis
        for phi in phis:
            _check_phi(phi, dominators)
        visible.update(phis)
        for instruction in instructions[len(phis) :]:
            for operand in instruction.operands:
                if operand not in visible and operand._users is not None:
                    _check_operand(instruction, operand, dominators)
            message = rules[type(instruction)](instruction)
            if message:
                raise _fault(instruction, message)
            if instruction._records:
                _check_records(instruction)
            if not instruction.is_terminator:
                visible.add(instruction)
            elif instruction._next is not None:
                raise _fault(instruction, "a terminator must be the last instruction of its block")


def _check_phi(phi: Phi, dominators: DominatorTree) -> None:
    block = phi.block
    sources = block._preds
    if phi.type.text in ("token", "void", "label", "metadata"):
        raise _fault(phi, f"a phi cannot have type {phi.type}")
    if len(phi._blocks) != len(sources) or set(phi._blocks) != sources.keys():
        names = Names(block.function)
        missing = [names[source] for source in sources if not phi.has_incoming(source)]
        extra = [names[source] for source in phi._blocks if source not in sources]
        if missing:
            raise _fault(phi, f"the phi has no entry for the predecessor {missing[0]}")
        raise _fault(phi, f"{extra[0]} is not a predecessor" if extra else "the phi has two entries for one block")
    for value, source in zip(phi.operands, phi._blocks, strict=True):
        if value.type is not phi.type:
            raise _fault(phi, f"an incoming value has type {value.type}")
        if value._users is not None:
            _check_ownership(phi, value)
            if not dominators.is_available_on(value, source, block):
                names = Names(block.function)
                raise _fault(phi, f"the definition of {names[value]} does not dominate the edge from {names[source]}")


def _check_operand(user: Instruction, operand: Value, dominators: DominatorTree) -> None:
    _check_ownership(user, operand)
    if not dominators.is_available(operand, user) and not _is_only_metadata(user, operand):
        where = " (the result of an invoke exists only on its normal edge)" if isinstance(operand, Invoke) else ""
        raise _fault(user, f"the definition of {Names(user.function)[operand]} does not dominate this use{where}")


def _is_only_metadata(user: Instruction, operand: Value) -> bool:
    """A value that is wrapped in `metadata` is only named, not used, so it need not dominate the call."""
    parameters = user.function_type.parameters if isinstance(user, CallBase) else ()
    places = [index for index, each in enumerate(user.operands) if each is operand]
    return all(index < len(parameters) and parameters[index] is METADATA for index in places)


def _check_ownership(user: Instruction, operand: Value) -> None:
    if isinstance(operand, Instruction | Block) and operand.is_erased:
        raise _fault(user, "an operand was erased, or never inserted")
    if isinstance(operand, Instruction | Block | Argument) and operand.function is not user.block.function:
        raise _fault(user, f"an operand belongs to another function, {operand.function.text}")


def _check_records(instruction: Instruction) -> None:
    for record in instruction._records:
        for value in record.values:
            if value._users is not None:
                _check_ownership(instruction, value)


def _fault(place: Instruction | Block, message: str) -> VerifyError:
    block = place if isinstance(place, Block) else place.block
    heading = f"in function {block.function.text}, block {Names(block.function)[block]}: {message}"
    error = VerifyError(heading if place is block else f"{heading}\n  {_shown(place)}")
    error.place = place
    return error


def _shown(place: Instruction | Block) -> str:
    try:
        return str(place)
    except (ValueError, IndexError, AttributeError):  # So malformed that it has no spelling.
        return getattr(place, "opcode", "")
