"""What escape analysis says of a pointer, in the forms that versions and their clients need."""

from __future__ import annotations

from passmgr_escape import EscapeResult

from passmgr.ir import Alloca, ConstantInt, Function, Instruction, Value
from passmgr_ssa.aliased.versions import Variable


class Pointers:
    def __init__(self, function: Function, escape: EscapeResult) -> None:
        self.origins = escape.origins
        self._address = escape.address
        self._layout = function.module.layout
        self.aliased = Variable(function.entry)
        self.variables = [self.aliased]
        self._variables: dict[Value, Variable] = {}
        for members in escape.classes:
            variable = Variable(function.entry, members)
            self.variables.append(variable)
            self._variables.update(dict.fromkeys(members, variable))

    def variable_of(self, pointer: Value) -> Variable:
        """The variable of a pointer that is accessed. The access puts all its origins in one class."""
        if not self._variables:
            return self.aliased
        variable = self._variables.get(pointer)
        if variable is None:
            offsets, foreign = self.origins(pointer)
            first = pointer if foreign else next(iter(offsets), pointer)
            variable = self._variables[pointer] = self._variables.get(first, self.aliased)
        return variable

    def variables_of(self, pointer: Value) -> list[Variable]:
        """The variables of any pointer."""
        offsets, foreign = self.origins(pointer)
        found = [self.variable_of(allocation) for allocation in offsets]
        return list(dict.fromkeys([*found, self.aliased] if foreign or not found else found))

    def sole_local(self, pointer: Value) -> Alloca | None:
        offsets, foreign = self.origins(pointer)
        allocation = None if foreign or len(offsets) != 1 else next(iter(offsets))
        return allocation if isinstance(allocation, Alloca) else None

    def is_only_local(self, pointer: Value) -> bool:
        offsets, foreign = self.origins(pointer)
        return not foreign and bool(offsets) and all(isinstance(allocation, Alloca) for allocation in offsets)

    def size_of(self, local: Alloca) -> int | None:
        size, count = self._layout.alloc_size(local.allocated_type), local.count
        return None if size is None or count is None else size * count

    def marked_local(self, marker: Instruction, pointer: Value) -> Alloca | None:
        """The local that a lifetime marker surely covers. Older IR may mark a part, or one of several locals."""
        base, offset, terms, *_ = self._address(pointer)
        if offset or terms or not isinstance(base, Alloca) or self.sole_local(base) is not base:
            return None
        length = marker.operands[0]
        if length is pointer:
            return base
        size = self.size_of(base)
        return base if isinstance(length, ConstantInt) and size is not None and length.value >= size else None

    def spans_local_of(self, pointer: Value, size: int, other: Value) -> bool:
        """Whether `size` bytes at `pointer` are all of the one local that `other` points into."""
        if not isinstance(pointer, Alloca) or self.sole_local(other) is not pointer:
            return False
        whole = self.size_of(pointer)
        return whole is not None and size >= whole
