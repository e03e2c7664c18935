"""The numbers of loads, and of calls that only read: an address and the nearest write that may clobber it."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from passmgr_ssa import MemorySSA, Version

from passmgr.ir import Call, Constant, Instruction, Load, Store, Value
from passmgr.ir.folding import simplify
from passmgr_gvn.numbering.table import Operands, Table


class Reads:
    """Numbers the instructions that read memory. Aliased SSA is built when the first one needs it."""

    def __init__(self, table: Table, numbers: Mapping[Value, Value], memory: Callable[[], MemorySSA | None]) -> None:
        self.readers: dict[Instruction, dict[Instruction, None]] = {}
        """For each store, the loads whose numbers depend on its operands."""
        self.forwarded: dict[Instruction, Store] = {}
        self.clobbers: dict[Load, Version] = {}
        self.memory: MemorySSA | None = None
        """Aliased SSA, if any read has needed it."""
        self._table, self._numbers = table, numbers
        self._get_memory: Callable[[], MemorySSA | None] | None = memory  # Until it has been called.

    def _need_memory(self) -> MemorySSA | None:
        if self._get_memory is not None:
            self.memory, self._get_memory = self._get_memory(), None
        return self.memory

    def load(self, load: Load, pointer: Value) -> Value | None:
        """The number of a load from the pointer with this number. None if it equals only itself."""
        constant = simplify(load, (pointer,)) if isinstance(pointer, Constant) else None
        if constant is not None:
            return constant
        memory = self._need_memory()
        if memory is None or not load.is_unordered:
            return None
        if load.get_metadata("invariant.load") is not None:
            return self._table.read(load, (pointer,), load.ordering)
        version = self.clobbers.get(load)
        if version is None:
            version = self.clobbers[load] = memory.clobber(load)
        store = version.instruction
        if type(store) is Store and _supplies(store, load):
            self.readers.setdefault(store, {})[load] = None
            value, target = store.operands
            if self._numbers.get(target, target) is pointer or memory.escape.distance(target, load.pointer) == 0:
                self.forwarded[load] = store
                return self._numbers.get(value, value)
            self.forwarded.pop(load, None)
        return self._table.read(load, (pointer,), (version, load.ordering))

    def call(self, call: Call, operands: Operands) -> Value | None:
        """The number of a call that only reads. None if it equals only itself."""
        memory = self._need_memory()
        return None if memory is None else self._table.read(call, operands, memory.versions_read(call))


def _supplies(store: Store, load: Load) -> bool:
    """An atomic load may not see a torn value, so only an atomic store will do for it."""
    if store.operands[0].type is not load.type or store.is_volatile:
        return False
    return store.ordering == "unordered" if load.ordering else store.is_unordered
