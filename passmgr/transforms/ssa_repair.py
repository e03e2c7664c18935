"""Restores SSA form when one value has come to have several definitions.

The search goes backwards from each use until it meets definitions, supposes a phi in every block on the way, and
strikes out those with one distinct input (Braun et al., 2013) before any is built. It needs no dominator tree.
"""

from __future__ import annotations

from collections.abc import Mapping

from passmgr.ir import Alloca, Block, Call, Instruction, Phi, Poison, Type, Value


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
        self._defined[block] = value

    def value_at_end(self, block: Block) -> Value:
        return self._defined.get(block) or self.value_at_start(block)

    def value_at_start(self, block: Block) -> Value:
        """The value on entry to a block. Along a path with no definition it is poison."""
        if block not in self._at_start:
            self._solve(block)
        return self._at_start[block]

    def _solve(self, start: Block) -> None:
        # A block stands for the phi supposed at its start.
        inputs: dict[Value, list[Value]] = {start: []}
        readers: dict[Value, list[Value]] = {}
        region = [start]
        for block in region:
            for source in block._preds:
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
            for source, value in zip(block._preds, inputs[block], strict=True):
                phi.set_incoming(source, find(value))
        self.phis += built.values()


def repair_ssa(original: Instruction, copies: Mapping[Block, Value]) -> None:
    """Give each use of `original` the definition that reaches it, now that other blocks hold `copies` of it.

    A lifetime marker may not take a phi. If one would, the slot loses all of its markers on every copy: with only some
    gone, it would be dead while in use.
    """
    home = original.block
    users = [user for user in original._users if user.block is not home or type(user) is Phi]
    records = [each for each in original.debug_users if each.instruction and each.instruction.block is not home]
    if not users and not records:
        return
    updater = SSAUpdater(original.type, original.name)
    updater.define(home, original)
    for block, value in copies.items():
        updater.define(block, value)
    if isinstance(original, Alloca):
        markers = [user for user in users if _is_marker(user)]
        if any(not isinstance(updater.value_at_start(marker.block), Alloca) for marker in markers):
            for slot in (original, *copies.values()):
                for marker in filter(_is_marker, slot.users if isinstance(slot, Alloca) else ()):
                    marker.erase()
    for user in users:
        if isinstance(user, Phi):
            for index, (value, source) in enumerate(user.incoming):
                if value is original:
                    user.set_operand(index, updater.value_at_end(source))
        elif not user.is_erased:
            user.replace_operand(original, updater.value_at_start(user.block))
    for record in records:  # A record never causes a phi, or -g would change the code.
        known = record.instruction and updater._at_start.get(record.instruction.block)
        record.replace_operand(original, known or Poison(original.type))


def _is_marker(user: Instruction) -> bool:
    return type(user) is Call and user.lifetime_pointer is not None
