"""What becomes of a pointer: whether it is read or written through, and how much of it gets out."""

from __future__ import annotations

import enum
from collections.abc import Container, Sequence

from passmgr.ir import (
    VOID,
    Argument,
    CallBase,
    Function,
    GetElementPtr,
    ICmp,
    Instruction,
    Local,
    MemoryAccess,
    Null,
    Phi,
    PointerType,
    Ret,
    Select,
)


class Fate(enum.IntFlag):
    """What may be done with a pointer, and with those computed from it."""

    NOTHING = 0
    READ = 1
    WRITTEN = 2
    TESTED = 4  # Against null.
    COMPARED = 8
    RETURNED = 16
    ESCAPED = 32
    ANYTHING = 63


def fates_of_parameters(functions: Sequence[Function]) -> dict[Argument, Fate]:
    """The fate of each pointer parameter of functions that may hand them to one another."""
    parameters = [each for function in functions for each in function.arguments if type(each.type) is PointerType]
    givers: dict[Argument, list[Argument]] = {each: [] for each in parameters}
    fates: dict[Argument, Fate] = {}
    for parameter in parameters:
        fates[parameter], receivers = fate_of(parameter, givers)
        for receiver in receivers:
            givers[receiver].append(parameter)
    pending = list(parameters)
    while pending:
        receiver = pending.pop()
        passed_back = fates[receiver] & ~Fate.RETURNED  # The giver has followed the call's result itself.
        if Fate.TESTED in passed_back:  # What was passed may lie at an offset.
            passed_back |= Fate.COMPARED
        for giver in givers[receiver]:
            if passed_back not in fates[giver]:
                fates[giver] |= passed_back
                pending.append(giver)
    return fates


def fate_of(pointer: Local, open_parameters: Container[Argument] = ()) -> tuple[Fate, list[Argument]]:
    """A pointer's fate, but for what is done by those of `open_parameters` that it is passed to, which are listed."""
    fate, receivers = Fate.NOTHING, []
    seen, pending = {pointer}, [pointer]
    while pending:
        value = pending.pop()
        for user in value.users:
            is_derived = isinstance(user, GetElementPtr | Phi | Select)
            if isinstance(user, CallBase):
                for index in [index for index, operand in enumerate(user.operands) if operand is value]:
                    receiver = _receiver(user, index)
                    if receiver is not None and receiver in open_parameters:
                        receivers.append(receiver)
                        passed = Fate.RETURNED if type(user.type) is PointerType else Fate.NOTHING
                    else:
                        passed = fate_in_call(user, index)
                    is_derived = is_derived or Fate.RETURNED in passed
                    fate |= passed & ~Fate.RETURNED
            elif not is_derived:
                fate |= _fate_in(user, value, value is pointer)
            if Fate.ESCAPED in fate or (is_derived and type(user.type) is not PointerType):
                return Fate.ANYTHING, []
            if is_derived and user not in seen:
                seen.add(user)
                pending.append(user)
    return fate, receivers


def fate_in_call(call: CallBase, index: int) -> Fate:
    """What a call may do with one of its operands, by its attributes."""
    if index >= len(call.arguments):
        is_callee = index == len(call.operands) - 1
        return Fate.READ | Fate.COMPARED if is_callee else Fate.NOTHING if call.intrinsic == "assume" else Fate.ANYTHING
    if call.argument_attribute(index, "byval") is not None:
        return Fate.READ
    if call.is_volatile:
        return Fate.ANYTHING
    access = call.argument_access(index)
    fate = Fate(Fate.READ * access.reads | Fate.WRITTEN * access.writes)
    captures = "none" if call.argument_attribute(index, "nocapture") is not None else None
    captures = captures or call.argument_attribute(index, "captures") or "address, provenance"
    elsewhere, names_result, through_result = captures.partition("ret:")
    if "provenance" in elsewhere:
        return Fate.ANYTHING
    if "address" in elsewhere:
        fate |= Fate.COMPARED  # Even a test against null tells the address of what this was offset from.
    if call.type is not VOID and names_result and through_result.strip() != "none":
        return fate | Fate.RETURNED
    return fate


def _receiver(call: CallBase, index: int) -> Argument | None:
    callee = call.called_function
    if callee is None or callee.is_declaration or index >= len(callee.parameter_attributes) or call.details.bundles:
        return None
    return None if call.argument_attribute(index, "byval") is not None else callee.arguments[index]


def _fate_in(user: Instruction, value: Local, is_original: bool) -> Fate:
    if isinstance(user, MemoryAccess):
        if user.is_volatile or user.pointer is not value or user.operands.count(value) > 1:
            return Fate.ANYTHING
        return Fate(Fate.READ * (user.opcode != "store") | Fate.WRITTEN * (user.opcode != "load"))
    if isinstance(user, ICmp):
        is_test = is_original and type(user.operands[1]) is Null and user.predicate in ("eq", "ne")
        return Fate.TESTED if is_test else Fate.COMPARED
    return Fate.RETURNED if isinstance(user, Ret) else Fate.ANYTHING
