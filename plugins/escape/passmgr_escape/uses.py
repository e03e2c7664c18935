"""Sort the uses of addresses into accesses, leaks and returns."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from passmgr.ir import (
    CallBase,
    GlobalVariable,
    ICmp,
    Instruction,
    Local,
    MemoryAccess,
    Phi,
    PointerType,
    PtrToAddr,
    Store,
    Value,
)
from passmgr_escape.calls import SummaryOf, argument_escapes
from passmgr_escape.origins import COPIES, JOINS, OriginTable


class Uses:
    """What becomes of the pointers that may point into a local, or into a parameter that stands in as one."""

    def __init__(self, table: OriginTable, summary_of: SummaryOf) -> None:
        self.accessed: dict[Value, None] = {}
        self._sure: list[tuple[Instruction, Value]] = []
        self.passed: list[tuple[CallBase, int]] = []  # The arguments that leak unless the callee says otherwise.
        self._table = table
        self._summary_of = summary_of
        self._tracked = {
            pointer: None
            for pointer, origins in table.known.items()
            if origins.offsets and not all(type(each) is GlobalVariable for each in origins.offsets)
        }
        users: dict[Instruction, None] = {}
        for pointer in self._tracked:
            if isinstance(pointer, Local):
                users.update(dict.fromkeys(pointer.users))
        for user in users:
            if user.block in table.blocks:
                self._classify(user)

    @cached_property
    def leaks(self) -> list[tuple[Instruction, Value]]:
        """Each instruction that lets a pointer out, with that pointer. A `ret` is among them."""
        passed = [(call, index) for call, index in self.passed if argument_escapes(call, index, self._summary_of)]
        return self._sure + [(call, call.operands[index]) for call, index in passed]

    def escaped(self) -> set[Value]:
        """The allocations that any leak lets out. No summary is asked for on behalf of those that are out already."""
        found = set(self.escaping(self._sure))
        # A declaration has no summary to work out, so its calls go first.
        for call, index in sorted(self.passed, key=lambda each: _has_body(each[0])):
            allocations = self._table.of(call.operands[index]).offsets
            if not found.issuperset(allocations) and argument_escapes(call, index, self._summary_of):
                found.update(allocations)
        return found

    def escaping(self, leaks: list[tuple[Instruction, Value]]) -> Iterator[Value]:
        """The allocations that those leaks let out."""
        for pointer in dict.fromkeys(pointer for _, pointer in leaks):
            yield from self._table.of(pointer).offsets

    def _classify(self, user: Instruction) -> None:
        kind, tracked, operands = type(user), self._tracked, user.operands
        if isinstance(user, MemoryAccess):
            address = int(kind is Store)
            for index, operand in enumerate(operands):
                if operand in tracked:
                    if index == address:
                        self.accessed[operand] = None
                    if index != address or "volatile" in user.details.flags:
                        self._sure.append((user, operand))
        elif isinstance(user, CallBase):
            if user.lifetime_pointer is None:
                self._classify_call(user)
        elif not self._is_harmless(user):
            if isinstance(user, Phi):
                operands = [value for value, block in user.incoming if block in self._table.blocks]
            self._sure += [(user, operand) for operand in operands if operand in tracked]

    def _classify_call(self, call: CallBase) -> None:
        count, merged = len(call.arguments), self._table.merged.get(call, ())
        for index, operand in enumerate(call.operands):
            if operand in self._tracked:
                if index < count:
                    self.accessed[operand] = None
                if index >= count or index in merged:
                    self._sure.append((call, operand))
                else:
                    self.passed.append((call, index))

    def _is_harmless(self, user: Instruction) -> bool:
        kind = type(user)
        if kind is ICmp or kind is PtrToAddr:
            return True
        passes_on = kind in COPIES or (kind in JOINS and not self._table.joins_leak)
        return passes_on and type(user.type) is PointerType


def _has_body(call: CallBase) -> bool:
    callee = call.called_function
    return callee is not None and not callee.is_declaration
