"""Restores SSA form when one value has come to have several definitions.

The search goes backwards from each use until it meets definitions, supposes a phi in every block on the way, and
strikes out those with one distinct input (Braun et al., 2013) before any is built. It needs no dominator tree.
"""

from __future__ import annotations

from collections.abc import Mapping

from passmgr.ir import AddrSpaceCast, Alloca, BitCast, Block, Call, GetElementPtr, Instruction, Phi, Poison, Type, Value
from passmgr.ir.internals import use_counts
from passmgr.transforms.dce import erase_dead

_LONGEST_WALK = 16
_OFFSETS = (GetElementPtr, BitCast, AddrSpaceCast)  # The older, two-argument markers may name a slot through these.


class SSAUpdater:
    """One variable: `define` its value at the end of some blocks, and then ask for it anywhere."""

    def __init__(self, type: Type, name: str | None = None) -> None:
        self.type = type
        self.name = name
        self.phis: list[Phi] = []
        """The phis that it has inserted."""
        self._defined: dict[Block, Value] = {}
        self._at_start: dict[Block, Value] = {}

    def define(self, block: Block, value: Value) -> None:
        """Say what the variable holds at the end of a block. Define all blocks before asking for a value."""
        self._defined[block] = value

    def value_at_end(self, block: Block) -> Value:
        """The value on leaving a block: its definition, or else the value on entry."""
        return self._defined.get(block) or self.value_at_start(block)

    def value_at_start(self, block: Block) -> Value:
        """The value on entry to a block. Along a path with no definition it is poison."""
        if block not in self._at_start:
            self._solve(block)
        return self._at_start[block]

    def _known_at_start(self, block: Block) -> Value | None:
        """The value on entry to a block, if that is plain without a new phi."""
        for _ in range(_LONGEST_WALK):
            value, source = self._at_start.get(block), block.single_predecessor
            if value is not None or source is None:
                return None if isinstance(value, Phi) and value.is_erased else value
            if source in self._defined:
                return self._defined[source]
            block = source
        return None

    def _solve(self, start: Block) -> None:
        # A block stands for the phi supposed at its start.
        inputs: dict[Value, list[Value]] = {start: []}
        readers: dict[Value, list[Value]] = {}
        region = [start]
        for block in region:
            for source in block.predecessors:
                value = self._defined.get(source) or self._at_start.get(source)
                if value is None:
                    value = source
                    readers.setdefault(source, []).append(block)
                    if source not in inputs:
                        inputs[source] = []
                        region.append(source)
                inputs[block].append(value)
        same: dict[Value, Value] = {}

        def find(value: Value) -> Value:
            root = value
            while root in same:
                root = same[root]
            while value is not root:
                same[value], value = root, same[value]
            return root

        pending: dict[Value, None] = dict.fromkeys(region)
        while pending:
            for supposed in list(reversed(pending)):
                del pending[supposed]
                distinct = () if supposed in same else {find(value) for value in inputs[supposed]} - {supposed}
                if supposed not in same and len(distinct) <= 1:
                    only = same[supposed] = next(iter(distinct), None) or Poison(self.type)
                    affected = readers.pop(supposed, [])
                    pending.update(dict.fromkeys(affected))
                    if only in inputs:
                        readers.setdefault(only, []).extend(affected)
        built = {block: block.prepend(Phi(self.type, name=self.name)) for block in region if block not in same}
        same.update(built.items())
        for block in region:
            self._at_start[block] = find(block)
        for block, phi in built.items():
            for source, value in zip(block.predecessors, inputs[block], strict=True):
                phi.set_incoming(source, find(value))
        self.phis += built.values()


def repair_ssa(original: Instruction, copies: Mapping[Block, Value]) -> None:
    """Give each use of `original` the definition that reaches it, now that other blocks hold `copies` of it.

    A lifetime marker may not take a phi. If one would, the slot loses all of its markers on every copy: with only some
    gone, it would be dead while in use.
    """
    home = original.block
    users = [user for user, uses in use_counts(original).items() if not _is_at_home(original, user, uses)]
    records = [each for each in original.debug_users if each.instruction and each.instruction.block is not home]
    if not users and not records:
        return
    updater = SSAUpdater(original.type, original.name)
    updater.define(home, original)
    for block, value in copies.items():
        updater.define(block, value)

    def reaching(user: Instruction) -> Value:
        return _earlier_copy(copies, user) or updater.value_at_start(user.block)

    if isinstance(_slot_of(original), Alloca):
        marking = [user for user in users if _is_marker(user) or (type(user) in _OFFSETS and _markers_of(user))]
        if any(not isinstance(_slot_of(reaching(user)), Alloca) for user in marking):
            for slot in dict.fromkeys(map(_slot_of, (original, *copies.values()))):
                erase_lifetime_markers(slot)
    for user in users:
        if isinstance(user, Phi):
            for index, (value, source) in enumerate(user.incoming):
                if value is original:
                    user.set_operand(index, updater.value_at_end(source))
        elif not user.is_erased:
            user.replace_operand(original, reaching(user))
    erase_dead(updater.phis)
    for record in records:  # A record never causes a phi, or -g would change the code.
        at = record.instruction
        known = at and (_earlier_copy(copies, at) or updater._known_at_start(at.block))
        record.replace_operand(original, known or Poison(original.type))


def erase_lifetime_markers(slot: Value) -> None:
    """Make a slot live throughout its function. For any other value this does nothing."""
    for marker in _markers_of(slot) if isinstance(slot, Alloca) else ():
        marker.erase()


def _is_at_home(original: Instruction, user: Instruction, uses: int) -> bool:
    """Whether no other block lies between a definition and its uses by one user."""
    home = original.block
    if isinstance(user, Phi):
        return uses == 1 and user.has_incoming(home) and user.value_from(home) is original
    return user.block is home


def _earlier_copy(copies: Mapping[Block, Value], user: Instruction) -> Value | None:
    copy = copies.get(user.block)
    return copy if isinstance(copy, Instruction) and copy.block is user.block and copy.comes_before(user) else None


def _slot_of(address: Value) -> Value:
    for _ in range(_LONGEST_WALK):
        if not isinstance(address, _OFFSETS):
            break
        address = address.operands[0]
    return address


def _markers_of(address: Instruction) -> list[Instruction]:
    found, seen = [address], {address}
    for each in found:
        fresh = [user for user in each.users if user not in seen and (type(user) in _OFFSETS or _is_marker(user))]
        seen.update(fresh)
        found += fresh
    return list(filter(_is_marker, found))


def _is_marker(user: Instruction) -> bool:
    return type(user) is Call and user.lifetime_pointer is not None
