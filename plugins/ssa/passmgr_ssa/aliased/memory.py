"""The result of the `aliased-ssa` analysis: the version chains, and the questions that they answer."""

from __future__ import annotations

from functools import cached_property
from typing import cast

from passmgr_escape import EscapeResult

from passmgr import Error
from passmgr.ir import (
    Alloca,
    AtomicRMW,
    Block,
    Call,
    CallBase,
    CallBr,
    CatchPad,
    CatchRet,
    CatchSwitch,
    CleanupRet,
    CmpXchg,
    DominatorTree,
    Fence,
    Function,
    Instruction,
    Invoke,
    Load,
    MemoryAccess,
    Resume,
    Ret,
    Store,
    VAArg,
    Value,
)
from passmgr_ssa.aliased.effects import Effects, EffectTable, KnownCalls
from passmgr_ssa.aliased.graph import MemoryGraph, Operand
from passmgr_ssa.aliased.pointers import Pointers
from passmgr_ssa.aliased.versions import Flow, Variable, Version
from passmgr_ssa.aliased.walker import Walker

_CALLS = frozenset({Call, Invoke, CallBr})
_EXITS = frozenset({Ret, Resume, CatchSwitch, CleanupRet})
_RELEVANT = _CALLS | _EXITS | {Load, Store, Alloca, AtomicRMW, CmpXchg, Fence, VAArg, CatchPad, CatchRet}


class MemorySSA:
    """SSA form for the memory of one function's reachable blocks.

    Ask only about instructions and blocks that were there when it was built. The queries on versions stay right while
    a pass erases loads, adds instructions that write nothing, and replaces values by equal ones; `graph` and
    `definition` need the function as it was, unless `graph` has been asked for already.
    """

    def __init__(
        self, function: Function, escape: EscapeResult, dominators: DominatorTree, calls: KnownCalls | None = None
    ) -> None:
        self.function = function
        self.escape = escape
        self.layout = function.module.layout
        self.flow = Flow(dominators)
        self.pointers = Pointers(function, escape)
        self.effects: dict[Instruction, Effects] = {}  # Of all that touches memory, but plain loads and stores.
        self.marked: dict[Instruction, Alloca] = {}  # The local that an alloca or a lifetime marker makes undefined.
        self._homes: dict[Instruction, Variable] = {}  # The variable that an instruction's address lies in.
        self._touched: dict[Instruction, dict[int, Variable]] = {}  # Likewise for each pointer operand of a call.
        self._own_versions: dict[CallBase, Version] = {}
        self._gather(EffectTable(self.layout, calls))
        for variable in self.pointers.variables:
            variable.link(self.flow)
        self._walker = Walker(self)

    def version_seen(self, access: Instruction) -> Version:
        """The version just before a load, a store or an atomic access, or of the target of a fill or a copy."""
        return self._homes[access].seen[access]

    def version_made(self, write: Instruction) -> Version:
        """The version that a store, an atomic update, a fill or a copy makes."""
        return self._homes[write].made[write]

    def version_at_end(self, block: Block, pointer: Value) -> Version | None:
        """The version of what `pointer` points into, after a block's terminator.

        None if there is no one version: the pointer spans several classes, or is to locals that are past all use.
        """
        variables, position = self.pointers.variables_of(pointer), self.flow.position[block]
        if len(variables) > 1 or not self.flow.matters_at(position, variables[0]):
            return None
        return variables[0].at_end(position)

    def versions_read(self, call: CallBase) -> tuple[Version, ...]:
        """A key for all the memory that a call reads. Equal calls with equal keys see the same memory."""
        effects = self.effects[call]
        aliased = self.pointers.aliased
        found = [aliased.seen[call]] if effects.aliased.reads else []
        # A volatile load makes no version, yet it may change memory that no pointer reaches, such as a device's state.
        if self._loads_volatile and call.memory.inaccessible.reads:
            found.append(self._own_versions.setdefault(call, Version(aliased, call.block, call)))
        for touch in effects.touches:
            pointer = call.operands[touch.operand]
            variable = self._touched[call][touch.operand]
            if touch.reads and not (variable is aliased and effects.aliased.reads):
                found.append(self._walker.clobber(variable.seen[call], pointer, touch.size, None))
        return tuple(found)

    def clobber(self, access: MemoryAccess) -> Version:
        """The nearest version that may have changed the bytes of an access. It dominates the access.

        A phi is the answer when some way into it has such a write. When the budget runs out, the answer is the
        version reached so far, so it proves no overlap: ask the alias query for that.
        """
        size = self.layout.store_size(access.access_type)
        return self._walker.clobber(self._homes[access].seen[access], access.pointer, size, access)

    def clobber_at_end(self, load: Load, block: Block, pointer: Value | None = None) -> Version:
        """The clobber that `load` would have after a block that leads to it, where its address is `pointer`."""
        variable, position = self._homes[load], self.flow.position[block]
        if not self.flow.matters_at(position, variable):
            raise Error("clobber_at_end needs a block from which the load can be reached")
        size = self.layout.store_size(load.type)
        return self._walker.clobber(variable.at_end(position), pointer or load.pointer, size, load)

    def clobber_from(
        self, version: Version, pointer: Value, size: int | None, access: Instruction | None = None
    ) -> Version:
        """The nearest of `version` and those before it that may have changed `size` bytes at `pointer`.

        `version` must be the current one of the pointer's class at some point where the pointer is available. A size
        of None stands for any part of the object. `access` lends its `!tbaa` tag.
        """
        return self._walker.clobber(version, pointer, size, access)

    def definition(self, read: Instruction) -> Operand | None:
        """The one definition that a load or an atomic update is bound to: a covering write, a Chi or a phi."""
        return self.graph.definition(read)

    @cached_property
    def graph(self) -> MemoryGraph:
        """Every write, Chi, phi and side effect as a node, with operands and successors."""
        return MemoryGraph(self)

    @cached_property
    def _loads_volatile(self) -> bool:
        return any(isinstance(each, Load) and each.is_volatile for each in self.effects)

    def _gather(self, table: EffectTable) -> None:
        homes, variable_of, pointers = self._homes, self.pointers.variable_of, self.pointers
        for position, block in enumerate(self.flow.blocks):
            for instruction in block.instructions:
                kind = type(instruction)
                if kind not in _RELEVANT:
                    continue
                if kind is Load or kind is Store:
                    details = instruction.details
                    if details.ordering is None and not details.flags:
                        variable = homes[instruction] = variable_of(instruction.operands[-1])
                        made = None if kind is Load else Version(variable, block, instruction)
                        variable.events.append((position, instruction, made))
                        variable.horizon = position
                        continue
                if kind is Alloca:
                    slot = cast(Alloca, instruction)
                    if not position and pointers.sole_local(slot) is slot:
                        self._add_marker(position, slot, slot)
                elif kind in _CALLS:
                    self._add(position, instruction, table.of_call(cast(CallBase, instruction)))
                else:
                    self._add(position, instruction, table.of_other(instruction))

    def _add_marker(self, position: int, instruction: Instruction, slot: Alloca) -> None:
        self.marked[instruction] = slot
        variable = self.pointers.variable_of(slot)
        variable.events.append((position, instruction, Version(variable, instruction.block, instruction)))
        if len(variable.locals) > 1:
            variable.horizon = position

    def _add(self, position: int, instruction: Instruction, effects: Effects) -> None:
        self.effects[instruction] = effects
        pointers, operands = self.pointers, instruction.operands
        reads = [pointers.aliased] if effects.aliased.reads or effects.leaves else []
        writes = [pointers.aliased] if effects.aliased.writes else []
        if effects.is_marker:
            pointer = operands[effects.touches[0].operand]
            slot = pointers.marked_local(instruction, pointer)
            if slot is not None:
                self._add_marker(position, instruction, slot)
                return
            writes += pointers.variables_of(pointer)
        elif effects.touches:
            touched = self._touched[instruction] = {}
            for touch in effects.touches:
                variable = touched[touch.operand] = pointers.variable_of(operands[touch.operand])
                if touch.reads and variable not in reads:
                    reads.append(variable)
                if touch.writes and variable not in writes:
                    writes.append(variable)
            self._homes[instruction] = touched[effects.touches[0].operand]
        for variable in reads:
            variable.events.append((position, instruction, None))
            variable.horizon = position
        for variable in writes:
            variable.events.append((position, instruction, Version(variable, instruction.block, instruction)))
            variable.horizon = position
