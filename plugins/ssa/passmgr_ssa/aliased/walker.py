"""Find the nearest write that may change a location, going back along its variable's versions.

The walk stays on versions that dominate the access. It steps over a phi, to the version at the end of the phi's
immediate dominator, when no write between the two can touch the location.

    loop:
        %p = phi ptr [ %first, %entry ], [ %next, %loop ]
        %v = load i32, ptr %p
        %next = getelementptr i32, ptr %p, i64 1
        store i32 0, ptr %next          ; apart from %p in this iteration, but it is %p in the next

A value that both addresses are built from can be computed anew between the write and the access only if the phi's
block dominates it, and so dominates both the write and the pointer. Such writes get the cross-iteration query.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from passmgr_escape import Alias

from passmgr.ir import Instruction, Store, Value
from passmgr_ssa.aliased.allowance import Allowance
from passmgr_ssa.aliased.versions import Version

if TYPE_CHECKING:
    from passmgr_ssa.aliased.memory import MemorySSA

_STEPS = 100


class Walker:
    """Answers clobber queries, within a budget of steps, and remembers the answers."""

    def __init__(self, memory: MemorySSA) -> None:
        self._effects = memory.effects
        self._marked = memory.marked
        self._escape = memory.escape
        self._store_size = memory.layout.store_size
        self._dominates = memory.flow.tree.dominates
        self._allowance = Allowance(_STEPS)
        self._answers: dict[tuple[Value, int | None, str | None], dict[Version, Version]] = {}

    def clobber(self, start: Version, pointer: Value, size: int | None, access: Instruction | None) -> Version:
        if start.previous is None or self._escape.is_constant(pointer):
            return start.variable.entry
        # Most walks end at once, at a call.
        effects = None if start.instruction is None else self._effects.get(start.instruction)
        if effects and effects.visible.writes and not start.variable.locals and not self._escape.is_hidden(pointer):
            return start
        tag = None if access is None else access.get_metadata("tbaa")
        answers = self._answers.setdefault((pointer, size, tag), {})
        if start in answers:
            return answers[start]
        version, allowance, passed = start, self._allowance, []
        allowance.start()
        while (previous := version.previous) is not None and allowance.steps > 0:
            if version in answers:
                version = answers[version]
                break
            passed.append(version)
            if version.instruction is None:
                if not self._can_cross(version, pointer, size, access):
                    break
            elif self._may_write(version, version.instruction, pointer, size, access, False):
                break
            allowance.steps -= 1
            version = previous
        for each in passed:
            answers[each] = version
        return version

    def _can_cross(self, phi: Version, pointer: Value, size: int | None, access: Instruction | None) -> bool:
        """Whether the steps that are left show that nothing between a phi and its dominator clobbers."""
        dominates, block, allowance = self._dominates, phi.block, self._allowance
        base = self._escape.address(pointer).base
        varies = isinstance(base, Instruction) and self._may_follow(base, phi)
        visited = {phi, phi.previous}
        pending = [phi]
        for version in pending:
            inputs = version.inputs
            if len(inputs) > allowance.steps:
                return False
            allowance.steps -= len(inputs)
            for earlier in inputs:
                if earlier not in visited:
                    writer = earlier.instruction
                    if writer is not None:
                        looped = varies and dominates(block, earlier.block)
                        if self._may_write(earlier, writer, pointer, size, access, looped):
                            return False
                    visited.add(earlier)
                    pending.append(earlier)
        return True

    def _may_follow(self, value: Instruction, phi: Version) -> bool:
        # A value that is in no block, or in a new one, could stand anywhere. New blocks count as unreachable, which
        # every block dominates.
        return value.is_erased or self._dominates(phi.block, value.block)

    def _may_write(
        self,
        version: Version,
        writer: Instruction,
        pointer: Value,
        size: int | None,
        access: Instruction | None,
        looped: bool,
    ) -> bool:
        escape, operands = self._escape, writer.operands
        effects = self._effects.get(writer)
        if effects is None and type(writer) is Store:
            written = self._store_size(operands[0].type)
            found = escape.alias(operands[1], written, pointer, size, writer, access, across_iterations=looped)
            return found is not Alias.NO
        if effects is None or writer in self._marked:
            return escape.alias(self._marked[writer], None, pointer, size) is not Alias.NO
        if effects.visible.writes and not version.variable.locals and not escape.is_hidden(pointer):
            return True
        if writer is escape.address(pointer).object:  # An allocator says what the new memory holds.
            return True
        return any(
            escape.alias(operands[touch.operand], touch.size, pointer, size, across_iterations=looped) is not Alias.NO
            for touch in effects.touches
            if touch.writes
        )
