"""Give each access its location, and each virtual variable the location that covers it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from passmgr.ir import Alloca, ArrayType, CallBase, MemoryAccess, PointerType, Type, Value
from passmgr_ssa.aliased.locations import Group, Location
from passmgr_ssa.aliased.versions import Variable

if TYPE_CHECKING:
    from passmgr_ssa.aliased.memory import MemorySSA


class Locator:
    def __init__(self, memory: MemorySSA) -> None:
        self._memory = memory
        self._pointers = pointers = memory.pointers
        self.all_aliased = Location("AllAliased", pointers.aliased)
        self.non_local = Location("NonLocal", pointers.aliased)
        slots = [slot for instruction, slot in memory.marked.items() if instruction is slot]
        self._groups = self._find_groups(slots)
        self.groups = [
            Location("All", pointers.variable_of(group.members[0]), group.type, group)
            for group in dict.fromkeys(self._groups.values())
        ]
        self.locals: dict[Value, Location] = {slot: self._whole(slot) for slot in slots}
        self.escaped = [slot for slot in memory.escape.escaped if slot in self.locals]
        covering = (*self.locals.values(), *self.groups, self.all_aliased)  # The widest comes last, and stays.
        self._covering = {location.variable: location for location in covering}

    def of_variable(self, variable: Variable) -> Location:
        return self._covering[variable]

    def of_access(self, access: MemoryAccess) -> Location:
        return self.of_pointer(access.pointer, self._memory.layout.store_size(access.access_type), access.access_type)

    def of_pointer(self, pointer: Value, size: int | None, type: Type | None = None) -> Location:
        variable = self._pointers.variable_of(pointer)
        offsets, foreign = self._pointers.origins(pointer)
        if len(offsets) == 1 and not foreign:
            ((allocation, offset),) = offsets.items()
            low = None if size is None and type is None else offset
            high = None if low is None or size is None else low + size
            whole = self.locals[allocation].high if allocation in self.locals else None
            is_whole = low is not None and high is not None and whole is not None and low <= 0 and whole <= high
            return Location("range", variable, type, self._groups.get(allocation), allocation, low, high, is_whole)
        if self._pointers.is_only_local(pointer):
            return Location("Some", variable, type, self._groups[next(iter(offsets))])
        return Location("Unknown", variable, type)

    def of_origins(self, pointer: Value) -> list[Location]:
        """A location for each thing that a pointer may point into, when it is no access and so unites nothing."""
        offsets, foreign = self._pointers.origins(pointer)
        found = [self.of_pointer(allocation, None) for allocation in offsets]
        return [*found, Location("Unknown", self._pointers.aliased)] if foreign or not found else found

    def _whole(self, slot: Alloca) -> Location:
        type = slot.allocated_type if slot.count == 1 else ArrayType(slot.allocated_type, slot.count or 0)
        variable, size = self._pointers.variable_of(slot), self._pointers.size_of(slot)
        return Location("range", variable, type, self._groups.get(slot), slot, 0, size, is_whole=True)

    def _find_groups(self, slots: list[Alloca]) -> dict[Value, Group]:
        """Each grouped local's group, in the order of `slots`."""
        listed = self._memory.escape.groups
        index_of: dict[Value, int] = {member: index for index, members in enumerate(listed) for member in members}
        types: list[set[Type | None]] = [set() for _ in listed]
        for pointer, type in self._accesses() if listed else ():
            offsets, _ = self._pointers.origins(pointer)
            if len(offsets) > 1 and self._pointers.is_only_local(pointer):
                types[index_of[next(iter(offsets))]].add(type)
        groups = [
            Group(tuple(members), shared.pop() if len(shared) == 1 else None)
            for members, shared in zip(listed, types, strict=True)
        ]
        return {slot: groups[index_of[slot]] for slot in slots if slot in index_of}

    def _accesses(self) -> Iterator[tuple[Value, Type | None]]:
        for block in self._memory.flow.blocks:
            for instruction in block.instructions:
                if isinstance(instruction, MemoryAccess):
                    yield instruction.pointer, instruction.access_type
                elif isinstance(instruction, CallBase) and instruction.lifetime_pointer is None:
                    yield from ((each, None) for each in instruction.arguments if isinstance(each.type, PointerType))
