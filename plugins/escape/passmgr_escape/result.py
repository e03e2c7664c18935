"""The result of escape analysis: classes, groups and the alias query."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Sequence
from math import gcd

from passmgr.analyses import Address, Addresses
from passmgr.ir import Alloca, Argument, Function, GlobalVariable, Instruction, Load, Store, Value
from passmgr_escape.calls import Policy, SummaryOf
from passmgr_escape.objects import Objects, is_noalias
from passmgr_escape.origins import Origins, OriginTable
from passmgr_escape.tbaa import TypeTags
from passmgr_escape.uses import Uses

_ALLOCATIONS = frozenset({Alloca, GlobalVariable})


class Alias(enum.Enum):
    """Whether two accesses touch the same bytes."""

    NO = "no"
    MAY = "may"
    MUST = "must"
    """The same bytes: one start and one size."""


class EscapeResult:
    """Which stack slots of a function are within reach of unseen code, and which must be versioned together.

    Lists are in the order of the allocas. The queries stay right while a pass erases instructions, replaces values by
    equal ones, and builds new pointers from old ones, but not once it drops a flag such as `nsw` or `inbounds`.
    """

    def __init__(self, function: Function, policy: Policy, summary_of: SummaryOf, tags: TypeTags | None = None) -> None:
        self.function = function
        self._table = table = OriginTable(function, policy, summary_of)
        self._uses = uses = Uses(table, summary_of)
        self._escaped: set[Value] = set(table.locals if table.returns_twice else uses.escaped())
        self._addresses = Addresses(function.module.layout)
        self._objects = Objects(self._addresses)
        self._tags = tags or TypeTags(function.module.metadata)
        self._constant: dict[Value, bool] = {}
        self._hidden: dict[Value, bool] = {}

        classes, groups = _Partition(), _Partition()
        classes.unite([None, *(each for each in table.locals if each in self._escaped)])
        for pointer in uses.accessed:
            offsets, foreign = table.of(pointer)
            if foreign or len(offsets) > 1:
                members = [each if isinstance(each, Alloca) else None for each in offsets]
                classes.unite([*members, None] if foreign else members)
                if not foreign and None not in members:
                    groups.unite(members)
        parts = classes.split(table.locals)

        self.returns_twice = table.returns_twice is not None
        """Whether the function calls `setjmp` or the like, so that every local escapes."""
        self.escaped: Sequence[Alloca] = [each for each in table.locals if each in self._escaped] + table.other_allocas
        self.with_escaped: Sequence[Alloca] = parts.pop(classes.find(None), []) + table.other_allocas
        """The allocas of the escaped class, whether or not they escape themselves."""
        self.classes: Sequence[Sequence[Alloca]] = list(parts.values())
        """The other classes, those of one local too."""
        self.groups: Sequence[Sequence[Alloca]] = [
            each for each in groups.split(table.locals).values() if len(each) > 1
        ]

    def origins(self, pointer: Value) -> Origins:
        """The locals and globals that a pointer may point into, and whether it may point elsewhere."""
        return self._table.of(pointer)

    def address(self, pointer: Value) -> Address:
        """A pointer taken apart into an object, scaled indices and a constant."""
        return self._addresses[pointer]

    def forget_addresses(self) -> None:
        """Take pointers apart afresh from now on. The result then survives edits that move and copy code as well.

        Such an edit must let no address out that stayed in before, and add no slot.
        """
        self._addresses = Addresses(self.function.module.layout)
        self._objects = Objects(self._addresses)
        self._constant, self._hidden = {}, {}

    def reasons(self) -> dict[Alloca, Instruction]:
        """For each escaped alloca, the first instruction that lets it out. For one that is no local, that is itself."""
        order = {instruction: index for index, instruction in enumerate(self.function.instructions())}
        found: dict[Value, Instruction] = {}
        for user, pointer in sorted(self._uses.leaks, key=lambda leak: order[leak[0]]):
            for allocation in self._table.of(pointer).offsets:
                found.setdefault(allocation, user)
        reasons = {each: found.get(each) or self._table.returns_twice or each for each in self.escaped}
        return reasons | {each: each for each in self._table.other_allocas}

    def alias(
        self,
        first: Value,
        first_size: int | None,
        second: Value,
        second_size: int | None,
        first_access: Instruction | None = None,
        second_access: Instruction | None = None,
        *,
        across_iterations: bool = False,
    ) -> Alias:
        """Whether two accesses, one of which writes, can touch the same byte.

        A size of None stands for any part of the object, before the pointer too. The accesses lend their `!tbaa`
        tags. Say `across_iterations` unless each value that the two addresses share is sure to have been computed
        just once for both, as it is when one access dominates the other and you mean its latest run.
        """
        one, other = self._addresses[first], self._addresses[second]
        if one.object is other.object:
            moves = across_iterations and self._may_vary(one.object)
            if first_size is not None and second_size is not None and not moves:
                steady = not across_iterations or not any(self._may_vary(index) for index, _ in one.terms)
                if steady and one.terms == other.terms:
                    return _compare(other.offset - one.offset, first_size, second_size)
                if _interleave(one, first_size, other, second_size):
                    return Alias.NO
        elif type(one.object) in _ALLOCATIONS and type(other.object) in _ALLOCATIONS:
            return Alias.NO
        else:
            found = self._by_origins(first, first_size, second, second_size)
            if found is not None:
                return found
            if self._objects.are_apart(one.object, other.object):
                return Alias.NO
        if first_access is None or second_access is None:
            return Alias.MAY
        return Alias.NO if self._accesses_are_apart(first, first_access, second, second_access) else Alias.MAY

    def distance(self, first: Value, second: Value) -> int | None:
        """The bytes from `first` up to `second` within one iteration, if that is a constant."""
        one, other = self._addresses[first], self._addresses[second]
        return other.offset - one.offset if one.object is other.object and one.terms == other.terms else None

    def is_constant(self, pointer: Value) -> bool:
        """Whether nothing writes the memory while the function runs."""
        value = self._addresses[pointer].object
        if type(value) is Load:
            return False
        if value not in self._constant:
            objects = self._objects.behind(value)
            self._constant[value] = bool(objects) and all(map(_is_constant_object, objects))
        return self._constant[value]

    def is_hidden(self, pointer: Value) -> bool:
        """Whether a callee can reach the memory only through the arguments of its call."""
        value = self._addresses[pointer].object
        if type(value) is Load:
            return False
        if value not in self._hidden:
            offsets, foreign = self._table.of(value)
            objects = self._objects.behind(value)
            if offsets and not foreign:
                self._hidden[value] = not any(map(self._is_exposed, offsets))
            else:
                uncaptured = bool(objects) and all(map(self._objects.is_uncaptured, objects))
                self._hidden[value] = uncaptured and not self.returns_twice
        return self._hidden[value]

    def _by_origins(self, first: Value, first_size: int | None, second: Value, second_size: int | None) -> Alias | None:
        """Origins hold in every iteration, since a local is made once. None if they do not settle the matter."""
        (ones, one_foreign), (others, other_foreign) = self._table.of(first), self._table.of(second)
        one_foreign, other_foreign = one_foreign or not ones, other_foreign or not others
        if one_foreign and (other_foreign or any(map(self._is_exposed, others))):
            return None
        if other_foreign and any(map(self._is_exposed, ones)):
            return None
        for allocation in ones if len(ones) <= len(others) else others:
            if allocation in ones and allocation in others:
                start, other_start = ones[allocation], others[allocation]
                if start is None or other_start is None or first_size is None or second_size is None:
                    return None
                found = _compare(other_start - start, first_size, second_size)
                if found is not Alias.NO:
                    return found if len(ones) == len(others) == 1 and not (one_foreign or other_foreign) else None
        return Alias.NO

    def _accesses_are_apart(self, first: Value, one: Instruction, second: Value, other: Instruction) -> bool:
        if type(one) not in (Load, Store) or type(other) not in (Load, Store):
            return False
        if (type(one) is Store and self.is_constant(second)) or (type(other) is Store and self.is_constant(first)):
            return True
        tag = one.get_metadata("tbaa")
        other_tag = tag and other.get_metadata("tbaa")
        return tag is not None and other_tag is not None and tag != other_tag and self._tags.are_apart(tag, other_tag)

    def _is_exposed(self, allocation: Value) -> bool:
        return allocation in self._escaped or type(allocation) is not Alloca

    def _may_vary(self, value: Value) -> bool:
        return isinstance(value, Instruction) and value.block is not self.function.entry


class _Partition:
    """Union-find over locals. None stands for all untracked memory."""

    def __init__(self) -> None:
        self._parent: dict[Alloca | None, Alloca | None] = {}

    def find(self, member: Alloca | None) -> Alloca | None:
        parent = self._parent
        while member in parent:
            above = parent[member]
            parent[member] = member = parent.get(above, above)
        return member

    def unite(self, members: Sequence[Alloca | None]) -> None:
        root = self.find(members[0])
        for member in members:
            if (other := self.find(member)) is not root:
                self._parent[other] = root

    def split(self, members: Iterable[Alloca]) -> dict[Alloca | None, list[Alloca]]:
        parts: dict[Alloca | None, list[Alloca]] = {}
        for member in members:
            parts.setdefault(self.find(member), []).append(member)
        return parts


def _compare(distance: int, first_size: int, second_size: int) -> Alias:
    if distance >= first_size or -distance >= second_size:
        return Alias.NO
    return Alias.MUST if distance == 0 and first_size == second_size else Alias.MAY


def _interleave(first: Address, first_size: int, second: Address, second_size: int) -> bool:
    """Whether two accesses to one object miss each other whatever their indices, as `a[i].x` and `a[j].y` do."""
    stride = gcd(*(scale for _, scale in first.terms + second.terms))
    if first.may_wrap or second.may_wrap:
        stride &= -stride  # Only a power of two survives wrapping.
    return stride > 0 and first_size <= (second.offset - first.offset) % stride <= stride - second_size


def _is_constant_object(value: Value) -> bool:
    if isinstance(value, Argument):
        return is_noalias(value) and value.attributes.has("readonly")
    return isinstance(value, GlobalVariable) and value.is_constant
