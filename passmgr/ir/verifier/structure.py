"""The walk over a body: edges, phis, definitions that dominate their uses, and each instruction's own rules."""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.ir.basics.constants import Constant, ConstantInt, InlineAsm
from passmgr.ir.basics.types import LABEL, METADATA, TOKEN, VOID
from passmgr.ir.basics.values import Local, Value
from passmgr.ir.functions.function import Function
from passmgr.ir.functions.names import Names
from passmgr.ir.globals import Global
from passmgr.ir.instructions.calls import CallBase, Invoke
from passmgr.ir.instructions.instruction import FAST_MATH_FLAGS, Instruction
from passmgr.ir.instructions.memory import Alloca
from passmgr.ir.instructions.phi import Phi
from passmgr.ir.verifier.attachments import check_attachments
from passmgr.ir.verifier.availability import Availability
from passmgr.ir.verifier.calls import check_arguments, check_call, misuse_of_swift_error
from passmgr.ir.verifier.constants import check_constant
from passmgr.ir.verifier.convergence import check_convergence
from passmgr.ir.verifier.debug_info import check_debug_info
from passmgr.ir.verifier.findings import Memo, fault
from passmgr.ir.verifier.intrinsics import family_of
from passmgr.ir.verifier.operands import RULES, RULES_AFTER_READING
from passmgr.ir.verifier.ownership import check_owner, require_local
from passmgr.ir.verifier.pads import check_exceptions
from passmgr.ir.verifier.types import AMX, is_floating, is_token_like

_EXCEPTIONAL = frozenset({"invoke", "resume", "catchret", "cleanupret", "catchswitch"})
_WIDE_JOIN = 32


def check_body(function: Function, memo: Memo) -> None:
    blocks = function.blocks
    if blocks[0]._preds:
        raise fault(next(iter(blocks[0]._preds)).terminator, "the entry block cannot have a predecessor")
    for block in blocks:
        last = block._last
        if last is None or not last.is_terminator:
            raise fault(last or block, "a block must end in a terminator")
        for successor in block.successors:
            if successor.function is not function or successor.is_erased:
                raise fault(last, "it leads to a block that is not in this function")
    walk = _Walk(function, memo)
    walk.run()
    for slot in walk.swift_errors:
        if user := misuse_of_swift_error(slot):
            raise fault(user, "a 'swifterror' slot can only be loaded, stored to, or passed on as one")
    if walk.has_pads and (found := check_exceptions(function)):
        memo.report(*found)
    if walk.controls_convergence and (found := check_convergence(function, walk.availability.dominators)):
        memo.report(*found)
    is_edited = function.revision or function.module._structural_edits
    if (is_edited or memo.is_audit) and (found := check_debug_info(function)):
        memo.report(*found)


class _Walk:
    """Keeps a set of values that are sure to be in scope, so that the usual instruction costs one lookup."""

    def __init__(self, function: Function, memo: Memo) -> None:
        self.function = function
        self.memo = memo
        self.availability = Availability(function)
        self.visible: set[Value] = set(function.arguments)  # Then the entry block, this block, and constants.
        self.swift_errors: list[Local] = [
            argument
            for argument, attributes in zip(function.arguments, function.parameter_attributes, strict=False)
            if "swifterror" in attributes._values
        ]
        self.has_pads = False
        self.controls_convergence = False

    def run(self) -> None:
        memo, visible, entry = self.memo, self.visible, self.function.entry
        is_edited = self.function.revision != 0
        rules, attachments, passed = RULES if is_edited else RULES_AFTER_READING, memo.attachments, memo.passed
        are_visible, add = visible.issuperset, visible.add
        for block in self.function.blocks:
            instructions = block.instructions
            for it in instructions:
                cls, operands = type(it), it.operands
                if cls in _NOTABLE:
                    operands = self._note(it)
                if not are_visible(operands):
                    for operand in operands:
                        if type(operand) is ConstantInt or operand in passed:
                            add(operand)
                        elif operand not in visible:
                            self._operand(it, operand)
                if (rule := rules[cls]) and (message := rule(it)):
                    memo.report(it, message)
                if (meta := it._meta) and meta not in attachments[cls]:
                    if meta.startswith(", !dbg !") and meta[8].isdigit():
                        meta = meta[end:] if (end := meta.find(",", 8)) > 0 else ""
                    if meta and meta not in attachments[cls] and (message := check_attachments(it, meta, memo)):
                        memo.report(it, message)
                add(it)
            if is_edited:
                self._check_edits(instructions)
            if block is not entry:
                visible.difference_update(instructions)
            if it.opcode in _EXCEPTIONAL:
                self.has_pads = True
                visible.discard(it)  # The result of an invoke exists only on one edge.

    def _note(self, it: Instruction) -> Sequence[Value]:
        """Apply the rules of a call or a phi, note what needs a further look, and return the operands left to check."""
        operands = it.operands
        if isinstance(it, CallBase):
            if self.function.revision and (message := check_arguments(it)):
                raise fault(it, message)
            if message := check_call(it, self.memo):
                self.memo.report(it, message)
            if it.details.bundles or it.type is TOKEN:
                is_controlled = any(tag == "convergencectrl" for tag, _ in it.bundles)
                if is_controlled or (family_of(it) or "").startswith("experimental.convergence."):
                    self.controls_convergence = True
            return operands[:-1] if type(operands[-1]) in (Function, InlineAsm) else operands
        if isinstance(it, Phi):
            self._phi(it)
            return ()
        if it.is_pad:
            self.has_pads = True
        elif "swifterror" in it.details.flags:
            self.swift_errors.append(it)
        return operands

    def _phi(self, phi: Phi) -> None:
        block, type = phi.block, phi.type
        sources = block._preds
        if phi._prev is not None and not isinstance(phi._prev, Phi):
            raise fault(phi, "phis must come first in their block")
        if type in (VOID, LABEL, METADATA) or is_token_like(type):
            raise fault(phi, f"a phi cannot have type {type}")
        if phi.details.flags and not (phi.details.flags <= FAST_MATH_FLAGS and is_floating(type)):
            raise fault(phi, f"this phi cannot be marked '{min(phi.details.flags)}'")
        if len(phi._blocks) != len(sources) or set(phi._blocks) != sources.keys():
            names = Names(block.function)
            missing = [names[source] for source in sources if not phi.has_incoming(source)]
            extra = [names[source] for source in phi._blocks if source not in sources]
            if missing:
                raise fault(phi, f"the phi has no entry for the predecessor {missing[0]}")
            raise fault(phi, f"{extra[0]} is not a predecessor" if extra else "the phi has two entries for one block")
        settled = None  # A value that may arrive along any edge. In a wide join, most edges bring the same one.
        for value, source in zip(phi.operands, phi._blocks, strict=True):
            if value is settled:
                continue
            if value.type is not type:
                raise fault(phi, f"an incoming value has type {value.type}")
            if isinstance(value, Constant):
                if message := check_constant(value, self.memo):
                    raise fault(phi, message)
                continue
            require_local(phi, value)
            if not isinstance(value, Instruction):
                continue
            if len(sources) > _WIDE_JOIN and self.availability.on_every_edge(value, phi):
                settled = value
            elif not self.availability.on_edge(value, source, block):
                names = Names(block.function)
                raise fault(phi, f"the definition of {names[value]} does not dominate the edge from {names[source]}")

    def _operand(self, user: Instruction, operand: Value) -> None:
        """An operand that is not known to be in scope."""
        if isinstance(operand, Constant):
            if operand.type is not AMX:
                if message := check_constant(operand, self.memo):
                    raise fault(user, message)
            elif isinstance(user, CallBase) and user.intrinsic and operand in user.arguments:
                raise fault(user, "an intrinsic cannot take a constant of type x86_amx")
            return
        require_local(user, operand)
        if not isinstance(operand, Instruction):
            return
        if not self.availability.at(operand, user) and not _is_only_metadata(user, operand):
            where = " (the result of an invoke exists only on its normal edge)" if isinstance(operand, Invoke) else ""
            raise fault(user, f"the definition of {Names(user.function)[operand]} does not dominate this use{where}")

    def _check_edits(self, instructions: Sequence[Instruction]) -> None:
        """What the reader cannot get wrong."""
        for it in instructions:
            if it.is_terminator and it._next is not None:
                raise fault(it, "a terminator must be the last instruction of its block")
            for record in it._records:
                for value in (*record.values, record.address):
                    if isinstance(value, Global):
                        if message := check_owner(value, self.memo):
                            raise fault(it, message)
                    elif value is not None and value not in self.visible:
                        require_local(it, value)


def _subclasses(cls: type[Instruction]) -> list[type[Instruction]]:
    return [cls, *(each for child in cls.__subclasses__() for each in _subclasses(child))]


_NOTABLE = frozenset(cls for cls in _subclasses(Instruction) if cls.is_pad or issubclass(cls, CallBase | Alloca | Phi))


def _is_only_metadata(user: Instruction, operand: Value) -> bool:
    """A value that is wrapped in `metadata` is only named, not used, so it need not dominate the call."""
    parameters = user.function_type.parameters if isinstance(user, CallBase) else ()
    places = [index for index, each in enumerate(user.operands) if each is operand]
    return all(index < len(parameters) and parameters[index] is METADATA for index in places)
