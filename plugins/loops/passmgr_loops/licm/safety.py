"""What may run before a loop: that which the loop is sure to run anyway, and loads of memory that surely exists."""

from __future__ import annotations

from passmgr.analyses import Loop, is_non_null, strip_offsets
from passmgr.ir import Alloca, Argument, CallBase, DataLayout, GlobalVariable, Instruction, MemoryAccess, Value
from passmgr.ir.semantics import allows_extra_reads
from passmgr_loops.body import Body
from passmgr_loops.effects import Effects


class Safety:
    """The facts about one loop that hoisting and promotion share."""

    def __init__(self, loop: Loop, effects: Effects, may_speculate: bool) -> None:
        self.loop = loop
        self.effects = effects
        self.may_speculate = may_speculate
        self.body = Body(loop)
        self.layout = loop.function.module.layout
        self.certain = self._certain()
        """The instructions that run whenever the loop is entered."""

    def can_load_early(self, access: MemoryAccess) -> bool:
        """Whether the preheader may read the bytes of an access whose address is invariant."""
        if access in self.certain:
            return True
        if not self.may_speculate or not allows_extra_reads(self.loop.function):
            return False
        base, offset = strip_offsets(access.pointer, self.layout)
        size, (extent, align) = self.layout.store_size(access.access_type), _extent_of(base, self.layout)
        needed = access.align or self.layout.align_of(access.access_type)
        return size is not None and 0 <= offset <= extent - size and align % needed == offset % needed == 0

    def _certain(self) -> set[Instruction]:
        body, certain = self.body, set[Instruction]()
        for block in body.order:
            if block in body.inner:
                summary = self.effects.of(body.inner[block])
                if summary.may_stop or not summary.must_end:
                    break
            else:
                for instruction in block.instructions:
                    if block in body.spine:
                        certain.add(instruction)
                    if not instruction.is_terminator and not instruction.always_continues:
                        return certain
                if isinstance(block.terminator, CallBase) and not block.terminator.will_return:
                    break
            if body.leaves(block) or body.is_irreducible:
                break
        return certain


def _extent_of(base: Value, layout: DataLayout) -> tuple[int, int]:
    """How many bytes surely exist from a pointer on, and its alignment."""
    if isinstance(base, Alloca) and base.is_static:
        size = (layout.alloc_size(base.allocated_type) or 0) * (base.count or 0)
        return size, base.align or layout.align_of(base.allocated_type)
    if isinstance(base, GlobalVariable) and base.linkage != "extern_weak":
        return layout.store_size(base.value_type) or 0, base.align or layout.align_of(base.value_type)
    if isinstance(base, Argument):
        attributes = base.attributes
        promised = attributes.get("dereferenceable")
        if promised is None and is_non_null(base) and attributes.has("noundef"):
            promised = attributes.get("dereferenceable_or_null")
        return int(promised or 0), int(attributes.get("align") or 1)
    return 0, 1
