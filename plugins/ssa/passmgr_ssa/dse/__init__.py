"""Dead store elimination.

    store i32 1, ptr %p         ; goes: overwritten before anything can read it
    store i32 2, ptr %p
    %v = load i32, ptr %q
    store i32 %v, ptr %q        ; goes: the memory holds that value already

`memset`, `memcpy` and `memmove` count as stores. The redundant ones go first, and all at once: of two equal stores
each makes the other needless, and just one may go. Volatile and atomic accesses stay, and so does all of a function
that calls `setjmp`, whose second return is no edge of the graph. No edge is touched.
"""

from __future__ import annotations

from passmgr import Analyses, FunctionPass
from passmgr.ir import Alloca, Call, Function, Instruction, Store
from passmgr.transforms import erase_dead
from passmgr_ssa.aliased import AliasedSSA, MemorySSA
from passmgr_ssa.dse.liveness import Liveness
from passmgr_ssa.dse.redundancy import redundant_writes
from passmgr_ssa.dse.writes import as_write, is_plain_write

_ROUNDS = 3


class DSE(FunctionPass):
    """Remove stores that nothing can read, and stores that change nothing."""

    name = "dse"
    adds_effects = False
    cacheable = True
    requires = (AliasedSSA,)

    def run(self, function: Function, analyses: Analyses) -> None:
        for _ in range(_ROUNDS):
            if not any(is_plain_write(each) for block in function.blocks for each in block.instructions):
                break
            memory = analyses[AliasedSSA]
            if memory.escape.returns_twice:
                return
            if not self._remove_stores(memory):
                break
        self._remove_idle_slots(function)

    def _remove_stores(self, memory: MemorySSA) -> bool:
        """Return whether a stored address went, so that its local may no longer escape."""
        writes = [
            as_write(instruction, memory)
            for block in memory.flow.blocks
            for instruction in block.instructions
            if is_plain_write(instruction)
        ]
        for write in redundant_writes(writes, memory):
            self._erase(write.instruction, "redundant stores removed", "memory holds this value already")
        liveness = Liveness(memory, writes)
        released = []
        for write in reversed(writes):  # Later ones first: a copy that goes no longer reads its source.
            instruction = write.instruction
            if not instruction.is_erased and liveness.is_dead(write):
                if isinstance(instruction, Store):
                    released.append(memory.escape.address(instruction.value).object)
                self._erase(instruction, "dead stores removed", "nothing can read this store")
        return any(isinstance(value, Alloca) and value.is_used for value in released)

    def _erase(self, instruction: Instruction, statistic: str, reason: str) -> None:
        self.count(statistic)
        self.remark(reason, at=instruction)
        instruction.erase()
        erase_dead(instruction.operands)

    def _remove_idle_slots(self, function: Function) -> None:
        for slot in function.entry.instructions:
            if isinstance(slot, Alloca) and not slot.is_erased:
                users = slot.users
                if all(isinstance(user, Call) and user.lifetime_pointer is slot for user in users):
                    for marker in users:
                        marker.erase()
                    erase_dead([slot])
                    self.count("slots removed")
