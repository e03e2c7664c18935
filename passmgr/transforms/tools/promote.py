"""Turn stack slots that are only loaded and stored into SSA values (Cytron et al., 1991, pruned by liveness).

The escape analysis needs this as much as `mem2reg` and `sroa` do, so it lives in the core.

A slot that has not been written since its lifetime started reads as undef, not poison. So a phi of undef and one other
value becomes that value only if the value dominates the phi and cannot be poison.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from passmgr.ir import (
    AddrSpaceCast,
    Alloca,
    BitCast,
    Block,
    Call,
    ConstantInt,
    DebugRecord,
    DominatorTree,
    Function,
    GetElementPtr,
    Instruction,
    Load,
    Phi,
    Poison,
    Store,
    Undef,
    Value,
)
from passmgr.ir.internals import discard, fill_phi, use_counts
from passmgr.ir.semantics import can_phi, is_well_defined
from passmgr.transforms.tools.debug_info import describe_slot
from passmgr.transforms.tools.phi_places import blocks_needing_phis


def promote_allocas(
    function: Function, dominators: DominatorTree | None = None, slots: Iterable[Alloca] | None = None
) -> int:
    """Promote every slot of the entry block that can be, or only those among `slots`, and say how many were.

    It repeats while promoting one slot frees another, whose address the first held. No edge is touched.
    """
    waiting = [each for each in function.entry.instructions if type(each) is Alloca] if slots is None else list(slots)
    candidates: list[Alloca] = waiting
    allowed = set(waiting)
    promoted = 0
    while ready := [slot for slot in candidates if not slot.is_erased and is_promotable(slot)]:
        dominators = dominators or DominatorTree.of(function)
        candidates = [slot for slot in _Promotion(function, dominators, ready).run() if slot in allowed]
        promoted += len(ready)
    return promoted


def is_promotable(slot: Alloca) -> bool:
    """Whether a slot is only the address of loads and stores of its own type, none volatile, and of markers."""
    allocated = slot.details.element_type
    for user in use_counts(slot):
        kind = type(user)
        if kind is Load:
            if user.type is not allocated or user.details.flags:
                return False
        elif kind is Store:
            value = user.operands[0]
            if value is slot or value.type is not allocated or user.details.flags:
                return False
        elif not _is_marker(user) and not (_is_same_address(user) and all(map(_is_marker, user.users))):
            return False
    return "inalloca" not in slot.details.flags and can_phi(slot.allocated_type)


def _is_marker(user: Instruction) -> bool:
    """A lifetime marker, or an `assume`, which can name a pointer only in a bundle."""
    return type(user) is Call and (user.lifetime_pointer is not None or user.intrinsic == "assume")


def _resets(user: Instruction, slot: Alloca) -> bool:
    """Whether it starts the lifetime of the whole slot anew. What the last lifetime left there may be poison."""
    if not isinstance(user, Call) or user.intrinsic != "lifetime.start" or user.block is slot.block:
        return False
    size = user.operands[0]
    if size is slot:
        return True
    whole = slot.function.module.layout.store_size(slot.allocated_type)
    return isinstance(size, ConstantInt) and whole is not None and size.value >= whole


def _drop_markers(address: Instruction) -> None:
    for user in address.users:
        if isinstance(user, Call) and user.intrinsic == "assume":
            kept = [('"ignore"' if address in values else f'"{tag}"', len(values)) for tag, values in user.bundles]
            user.set_details(user.details._replace(bundles=tuple(kept)))
            user.replace_operand(address, Poison(address.type))
        elif isinstance(user, Call):
            discard(user)


def _is_same_address(user: Instruction) -> bool:
    if isinstance(user, GetElementPtr):
        return all(isinstance(index, ConstantInt) and not index.value for index in user.indices)
    return isinstance(user, BitCast | AddrSpaceCast)


class _Promotion:
    """One round: all slots are renamed in a single walk over the dominator tree."""

    def __init__(self, function: Function, dominators: DominatorTree, slots: Sequence[Alloca]) -> None:
        self.function = function
        self.dominators = dominators
        self.slots = slots
        undef = {type: Undef(type) for type in {slot.allocated_type for slot in slots}}
        self.current: dict[Value, Value] = {slot: undef[slot.allocated_type] for slot in slots}
        self.phis: dict[Block, list[tuple[Alloca, Phi]]] = {}
        self.declared: dict[Value, list[DebugRecord]] = {}
        self.freed: dict[Alloca, None] = {}
        self.accesses: dict[Block, list[tuple[Instruction, Value]]] = {}  # In order, each with its slot.

    def run(self) -> list[Alloca]:
        """Promote, and return the slots whose addresses these held."""
        self._place_phis()
        self._rename()
        for slot in self.slots:
            _drop_markers(slot)
            for user in slot.users:  # Casts for markers, and accesses in unreachable code.
                if not isinstance(user, Load):
                    _drop_markers(user)
                user.replace_uses(Poison(user.type))
                discard(user)
            for record in self.declared.get(slot, ()):
                record.erase()
            discard(slot)
        self._fold_phis()
        return list(self.freed)

    def _place_phis(self) -> None:
        storing, reading = self._find_accesses()
        for slot in reversed(self.slots):
            if slot.debug_users:
                self.declared[slot] = [record for record in slot.debug_users if not record.is_list]
            stores, exposed = storing[slot], reading[slot]
            if not stores:
                continue
            if not exposed or (len(stores) == 1 and self._all_below(next(iter(stores)), exposed)):
                continue
            joins = blocks_needing_phis(self.dominators, stores, exposed)
            for version, block in enumerate(joins):
                phi = block.prepend(Phi(slot.allocated_type, name=slot.name and f"{slot.name}.{version}"))
                self.phis.setdefault(block, []).append((slot, phi))

    def _find_accesses(self) -> tuple[dict[Value, set[Block]], dict[Value, list[Block]]]:
        """Give for each slot the blocks that write it, and those that read it before they write it."""
        storing: dict[Value, set[Block]] = {slot: set() for slot in self.slots}
        reading: dict[Value, list[Block]] = {slot: [] for slot in self.slots}
        slot_of: dict[Instruction, Value] = {
            user: slot
            for slot in self.slots
            for user in use_counts(slot)
            if type(user) is Load or type(user) is Store or _resets(user, slot)
        }
        for block in {access.block for access in slot_of}:
            accesses = self.accesses[block] = [(each, slot_of[each]) for each in block.instructions if each in slot_of]
            for access, slot in accesses:
                if type(access) is not Load:
                    storing[slot].add(block)
                elif block not in storing[slot]:
                    reading[slot].append(block)
        return storing, reading

    def _all_below(self, home: Block, blocks: list[Block]) -> bool:
        dominates = self.dominators.dominates
        return all(block is not home and dominates(home, block) for block in blocks)

    def _rename(self) -> None:
        current, phis, declared, dominators = self.current, self.phis, self.declared, self.dominators
        arriving: dict[Block, dict[Block, list[Value]]] = {block: {} for block in phis}  # By source, for each phi.
        undo: list[tuple[Value, Value]] = []
        scopes: list[tuple[int, int]] = []  # Where each open subtree ends, and the length of `undo` before it.
        for position, block in enumerate(dominators.preorder):
            while scopes and scopes[-1][0] < position:
                mark = scopes.pop()[1]
                while len(undo) > mark:
                    slot, value = undo.pop()
                    current[slot] = value
            mark = len(undo)
            for slot, phi in phis.get(block, ()):
                undo.append((slot, current[slot]))
                current[slot] = phi
                if slot in declared and (point := block.insertion_point):
                    self._describe(slot, phi, point, first=True)
            for access, slot in self.accesses.get(block, ()):
                if type(access) is Load:
                    access.replace_uses(current[slot])
                    discard(access)
                    continue
                undo.append((slot, current[slot]))
                if type(access) is Store:
                    value = current[slot] = access.operands[0]
                    if type(value) is Alloca:
                        self.freed[value] = None
                    if slot in declared:
                        self._describe(slot, value, access)
                    discard(access)
                else:
                    current[slot] = Undef(current[slot].type)
            if len(undo) > mark:
                scopes.append((dominators.span(block)[1], mark))
            for successor in block.successors:
                if successor in phis:
                    arriving[successor][block] = [current[slot] for slot, _ in phis[successor]]
        for block, placed in phis.items():
            rows = arriving[block]
            for source in block.predecessors if len(rows) < block.predecessor_count else ():
                rows.setdefault(source, [Poison(phi.type) for _, phi in placed])  # It cannot be reached.
            for (_, phi), values in zip(placed, zip(*rows.values(), strict=True), strict=True):
                fill_phi(phi, values, rows)

    def _describe(self, slot: Value, value: Value, before: Instruction, first: bool = False) -> None:
        for record in self.declared[slot]:
            describe_slot(record, self.function.module, value, before, first)

    def _fold_phis(self) -> None:
        made = {phi: None for placed in self.phis.values() for _, phi in placed}
        pending = list(made)[::-1]
        while pending:
            phi = pending.pop()
            value = None if phi.is_erased else self._only_value(phi)
            if value is not None:
                pending += [user for user in phi.users if isinstance(user, Phi) and user in made]
                phi.replace_uses(value)
                discard(phi)

    def _only_value(self, phi: Phi) -> Value | None:
        only: Value | None = None
        blank: Value | None = None
        for value in phi.operands:
            if isinstance(value, (Undef, Poison)):
                blank = blank if isinstance(blank, Undef) else value
            elif value is not phi and value is not only:
                if only is not None:
                    return None
                only = value
        if only is None or blank is None:
            return only or blank or Poison(phi.type)
        if isinstance(only, Instruction) and (only.block is phi.block or not self.dominators.is_available(only, phi)):
            return None
        return only if isinstance(blank, Poison) or is_well_defined(only, allow_undef=True) else None
