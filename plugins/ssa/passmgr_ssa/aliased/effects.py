"""What calls, atomics and fences do to memory, in the terms of the model. Plain loads and stores need no help."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from passmgr.ir import (
    Access,
    CallBase,
    ConstantInt,
    DataLayout,
    Instruction,
    Load,
    MemoryAccess,
    PointerType,
    Store,
    VAArg,
    Value,
)

NOTHING, EVERYTHING = Access(False, False), Access(True, True)
COPIES = ("memcpy", "memcpy.inline", "memmove")
FILLS = ("memset", "memset.inline")
_BULK = COPIES + FILLS
_RELAXED = (None, "unordered", "monotonic")


class Touch(NamedTuple):
    """An access through one operand. With no `size`, it may reach any byte of the object, on either side."""

    operand: int
    size: int | None
    reads: bool
    writes: bool


class Effects(NamedTuple):
    touches: tuple[Touch, ...] = ()
    aliased: Access = NOTHING  # To the escaped class as a whole: the `CallSideEffect`.
    visible: Access = NOTHING  # The part of `aliased` that is not confined to memory which no pointer here can reach.
    leaves: bool = False  # It may unwind or never return, so others may see memory as it stands.
    is_marker: bool = False


KnownCalls: TypeAlias = dict[tuple[Value, int], tuple[object, object, object, Effects]]
"""By callee and details: those details, the callee's two sets of attributes, and the effects that follow from them."""


class EffectTable:
    """Reading attributes is slow, so calls that share a callee and details share the answer.

    Functions may share `known`: an answer serves only while the callee has the very attributes that it came from.
    """

    def __init__(self, layout: DataLayout, known: KnownCalls | None = None) -> None:
        self._layout = layout
        self._known = {} if known is None else known
        self._intrinsics: KnownCalls = {}

    def of_call(self, call: CallBase) -> Effects:
        callee, intrinsic = call.called_function, call.intrinsic
        if callee is None or intrinsic in _BULK or callee.function_type.variadic:
            return _call_effects(call)
        # The entry keeps the details alive, and hashing them by value costs more than all the rest.
        key, attributes, parameters = (callee, id(call.details)), callee.attributes, callee.parameter_attributes
        known = self._known if intrinsic is None else self._intrinsics
        found = known.get(key)
        if found is None or found[1] is not attributes or found[2] is not parameters:
            found = known[key] = call.details, attributes, parameters, _call_effects(call)
        return found[3]

    def of_other(self, instruction: Instruction) -> Effects:
        if isinstance(instruction, MemoryAccess):
            details, is_store = instruction.details, isinstance(instruction, Store)
            size = self._layout.store_size(instruction.access_type)
            touch = Touch(int(is_store), size, not is_store, not isinstance(instruction, Load))
            others = NOTHING if details.ordering in _RELAXED and details.failure_ordering in _RELAXED else EVERYTHING
            return Effects((touch,), others, others, not instruction.will_return)
        touches = (Touch(0, None, True, True),) if isinstance(instruction, VAArg) else ()
        others = Access(instruction.may_read, instruction.may_write)
        return Effects(touches, others, others, instruction.may_unwind or instruction.opcode == "ret")


def _call_effects(call: CallBase) -> Effects:
    arguments, intrinsic = call.arguments, call.intrinsic
    if call.lifetime_pointer is not None:
        return Effects((Touch(len(arguments) - 1, None, False, True),), is_marker=True)
    if intrinsic in _BULK:
        size = arguments[2].value if isinstance(arguments[2], ConstantInt) else None
        touches = [Touch(0, size, False, True)]
        if intrinsic in COPIES:
            touches.append(Touch(1, size, True, False))
        if not call.is_volatile and not call.details.bundles:
            return Effects(tuple(touches))
        return Effects(tuple(touches), EVERYTHING, EVERYTHING, leaves=True)
    touches = []
    for index, argument in enumerate(arguments):
        if isinstance(argument.type.scalar, PointerType):
            reads, writes = call.argument_access(index)
            if reads or writes:
                touches.append(Touch(index, None, reads, writes))
    memory = call.memory
    return Effects(tuple(touches), memory.other.join(memory.inaccessible), memory.other, not call.always_continues)
