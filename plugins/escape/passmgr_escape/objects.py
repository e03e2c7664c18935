"""Tell apart the objects behind pointers that have no origins: parameters and the results of allocators.

A `noalias` parameter or result is reached only through pointers based on it. A pointer that was loaded, or that a
call returned, can be one of those only if the address was captured somewhere in the function.
"""

from __future__ import annotations

from passmgr.analyses import Addresses
from passmgr.ir import (
    AddrSpaceCast,
    Alloca,
    Argument,
    CallBase,
    Freeze,
    GlobalVariable,
    ICmp,
    Instruction,
    Local,
    MemoryAccess,
    Phi,
    PointerType,
    Select,
    Store,
    Value,
)
from passmgr_escape.calls import Capture, capture
from passmgr_escape.origins import COPIES, JOINS

_MOST_VALUES = 12
_MOST_USES = 400


class Objects:
    """The objects that pointers are based on, and which of them are surely distinct."""

    def __init__(self, addresses: Addresses) -> None:
        self._addresses = addresses
        self._behind: dict[Value, tuple[Value, ...]] = {}
        self._apart: dict[tuple[Value, Value], bool] = {}
        self._uncaptured: dict[Value, bool] = {}

    def behind(self, value: Value) -> tuple[Value, ...]:
        """The objects that a pointer may be based on, through phis and selects. Empty if there are too many."""
        if value not in self._behind:
            self._behind[value] = self._find_behind(value)
        return self._behind[value]

    def are_apart(self, first: Value, second: Value) -> bool:
        """Whether two base pointers cannot reach the same object."""
        found = self._apart.get((first, second))
        if found is None:
            ones, others = self.behind(first), self.behind(second)
            found = self._apart[first, second] = bool(ones and others) and all(
                one is not other and (self._excludes(one, other) or self._excludes(other, one))
                for one in ones
                for other in others
            )
        return found

    def is_uncaptured(self, value: Value) -> bool:
        """Whether it is a `noalias` or `byval` parameter or a `noalias` result whose address stays in sight."""
        if value not in self._uncaptured:
            self._uncaptured[value] = isinstance(value, Local) and _is_unique(value) and not _is_captured(value)
        return self._uncaptured[value]

    def _excludes(self, one: Value, other: Value) -> bool:
        if not (isinstance(one, Alloca) or _is_unique(one)):
            return False
        if isinstance(other, (Argument, Alloca, GlobalVariable)) or _is_unique(other):
            return True
        # What has been replaced may have been made from `one`, by a capture that went with it.
        return not (isinstance(other, Instruction) and other.is_erased) and self.is_uncaptured(one)

    def _find_behind(self, pointer: Value) -> tuple[Value, ...]:
        found, pending = [], [self._addresses[pointer].object]
        for value in pending:
            if not isinstance(value, (Phi, Select, Freeze, AddrSpaceCast)):
                found.append(value)
                continue
            if len(value.operands) > _MOST_VALUES or len(pending) > _MOST_VALUES:
                return ()
            for operand in value.operands[isinstance(value, Select) :]:
                if (source := self._addresses[operand].object) not in pending:
                    pending.append(source)
        return tuple(found)


def is_noalias(parameter: Argument) -> bool:
    """While a coroutine is suspended its caller runs, and may use its own pointers to the memory."""
    return parameter.attributes.has("noalias") and not parameter.function.attributes.has("presplitcoroutine")


def _is_unique(value: Value) -> bool:
    if isinstance(value, Argument):
        return is_noalias(value) or value.attributes.has("byval")
    if not isinstance(value, CallBase) or value.return_attribute("noalias") is None:
        return False
    return all(value.argument_attribute(index, "returned") is None for index in range(len(value.arguments)))


def _is_captured(root: Local) -> bool:
    if isinstance(root, Instruction) and root.is_erased:  # Its users went to whatever replaced it.
        return True
    pending, visited, room = [root], {root}, _MOST_USES
    for pointer in pending:
        room -= pointer.user_count
        if room < 0:
            return True
        for user in pointer.users:
            if type(user) in COPIES or type(user) in JOINS:
                if not isinstance(user.type, PointerType):
                    return True
                if user not in visited:
                    visited.add(user)
                    pending.append(user)
            elif any(_captures(user, index) for index, operand in enumerate(user.operands) if operand is pointer):
                return True
    return False


def _captures(user: Instruction, index: int) -> bool:
    if isinstance(user, MemoryAccess):
        return index != isinstance(user, Store) or user.is_volatile
    if not isinstance(user, CallBase):
        return not isinstance(user, ICmp)
    if index >= len(user.arguments) or user.is_volatile or user.argument_attribute(index, "returned") is not None:
        return True
    return capture(user, index) is not Capture.NOWHERE
