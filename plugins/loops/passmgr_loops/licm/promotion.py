"""Keeps in a register the memory that a loop reads and writes at one address.

The loads become one in the preheader, if that cannot trap and nothing else in the loop writes the bytes. The stores
become one in each exit only if nobody could tell: nothing else in the loop reads the bytes, no exception can carry
control past the exits, and either the loop was sure to store anyway or the memory is a live slot that no other thread
sees. Otherwise the stores stay.
"""

from __future__ import annotations

from collections.abc import Hashable

from passmgr import LoopPass
from passmgr.ir import Alloca, Block, Call, Instruction, Load, MemoryAccess, Phi, Store, Value
from passmgr.ir.semantics import can_phi
from passmgr.transforms import SSAUpdater, erase_dead
from passmgr_loops.body import ends_of, is_invariant
from passmgr_loops.edits import closed, drop_line
from passmgr_loops.licm.safety import Safety

_Access = Load | Store
_MOST_BLOCKS = 200


def promote(pass_: LoopPass, safety: Safety) -> bool:
    """Promote each address that allows it, and say whether there was one."""
    loop, effects = safety.loop, safety.effects
    if loop.function.attributes.has("presplitcoroutine") or effects.escape.returns_twice:
        return False
    changed = False
    for group in _groups(safety):
        store = next(each for each in group if type(each) is Store)
        obstacle = _obstacle(group, safety)
        keeps_stores = obstacle or _store_obstacle(group, safety)
        if obstacle or (keeps_stores and not any(type(each) is Load for each in group)):
            pass_.remark(f"memory not kept in a register: {keeps_stores}", store, "missed")
            continue
        note = f", but the stores stay: {keeps_stores}" if keeps_stores else ""
        pass_.remark(f"kept memory in a register{note}", store)
        pass_.count("addresses promoted")
        inner = {loop.forest.innermost(each.block) for each in group}
        _rewrite(group, safety, sinks_stores=not keeps_stores)
        for each in filter(None, inner | {loop}):
            effects.forget(each)
        changed = True
    return changed


def _groups(safety: Safety) -> list[list[_Access]]:
    """The plain accesses to each invariant address that the loop stores to."""
    summary, groups = safety.effects.of(safety.loop), dict[Hashable, list[_Access]]()
    if not summary.is_whole:
        return []
    for access in (*summary.writes, *summary.reads):
        if isinstance(access, (Load, Store)) and access.is_simple and is_invariant(access.pointer, safety.loop):
            address = safety.effects.escape.address(access.pointer)
            key = (address.object, address.offset, address.terms, access.access_type)
            if type(access) is Store or key in groups:
                groups.setdefault(key, []).append(access)
    return [group for group in groups.values() if can_phi(group[0].access_type) and can_phi(group[0].pointer)]


def _obstacle(group: list[_Access], safety: Safety) -> str | None:
    if not any(map(safety.can_load_early, group)):
        return "its address may be invalid, and the loop may not use it"
    if _is_touched(group, safety.effects.of(safety.loop).writes, safety, writing=True, by_type=True):
        return "something else in the loop may write it"
    return None


def _store_obstacle(group: list[_Access], safety: Safety) -> str | None:
    loop, escape = safety.loop, safety.effects.escape
    summary, pointer = safety.effects.of(loop), group[0].pointer
    slot, is_sure = escape.address(pointer).object, _is_sure_to_store(group, safety)
    is_private = type(slot) is Alloca and escape.is_hidden(pointer)
    if not loop.exits or any(exit_.insertion_point is None for exit_ in loop.exits):
        return "the loop has no exit that can hold a store"
    if summary.may_stop and not is_private:
        return "the loop may be left by an exception, or never"
    if not is_private and not is_sure:
        return "the loop may not store at all, and another thread could see a new store"
    if not is_sure and type(slot) is Alloca and not _is_alive(slot, ends_of(loop)[0]):
        return "the loop may not store at all, and its slot may be out of scope"
    # A store that never runs says nothing of what type the memory has.
    if _is_touched(group, summary.reads + summary.writes, safety, writing=False, by_type=is_sure):
        return "something else in the loop may read it"
    return None


def _is_sure_to_store(group: list[_Access], safety: Safety) -> bool:
    return any(type(each) is Store and each in safety.certain for each in group)


def _is_alive(slot: Alloca, block: Block) -> bool:
    """Whether a slot is within its lifetime at the end of a block. Outside that, another may have its bytes."""
    markers = [user for user in slot.users if type(user) is Call and user.lifetime_pointer is slot]
    last: dict[Block, Call] = {}
    for marker in markers:
        if marker.block not in last or last[marker.block].comes_before(marker):
            last[marker.block] = marker
    pending = [block] if markers else []
    for each in pending:
        if each in last:
            if last[each].intrinsic != "lifetime.start":
                return False
        elif each is slot.block or len(pending) > _MOST_BLOCKS:
            return False
        else:
            pending += [source for source in each.predecessors if source not in pending]
    return True


def _is_touched(group: list[_Access], others: list[Instruction], safety: Safety, writing: bool, by_type: bool) -> bool:
    size, members = safety.layout.store_size(group[0].access_type), set[Instruction](group)
    by_tag = {each.get_metadata("tbaa"): each for each in group}
    return any(
        safety.effects.touches(other, each.pointer, size, each if by_type else None, writing)
        for other in others
        if other not in members
        for each in by_tag.values()
    )


def _rewrite(group: list[_Access], safety: Safety, sinks_stores: bool) -> None:
    loop, preheader = safety.loop, ends_of(safety.loop)[0]
    model = max(group, key=lambda each: (each in safety.certain, safety.can_load_early(each)))
    pointer, type_ = model.pointer, model.access_type
    name = isinstance(pointer, Instruction) and pointer.name and f"{pointer.name}.promoted"
    initial = Load(type_, pointer, model.align, name=name or "promoted").insert_before(preheader.terminator)
    _describe(initial, model, group, is_certain=model in safety.certain)

    # The loads stay until the end, so that one which is stored again needs no special care.
    updater = SSAUpdater(type_, initial.name)
    updater.define(preheader, initial)
    by_block: dict[Block, list[_Access]] = {}
    for access in group:
        by_block.setdefault(access.block, []).append(access)
    for block, accesses in by_block.items():
        if len(accesses) > 1:
            members = set[Instruction](accesses)
            accesses[:] = [each for each in block.instructions if isinstance(each, (Load, Store)) and each in members]
        for access in accesses:
            if isinstance(access, Store):
                updater.define(block, access.value)
    known: dict[Value, Value] = {}
    for block, accesses in by_block.items():
        current = None
        for access in accesses:
            if isinstance(access, Store):
                current = access.value
            else:
                current = known[access] = current or updater.value_at_start(block)
    for exit_ in loop.exits if sinks_stores else ():
        value = updater.value_at_start(exit_)
        value = value if type(value) is Phi and value.block is exit_ else closed(value, loop, exit_)
        assert exit_.insertion_point is not None
        store = Store(value, pointer, model.align).insert_before(exit_.insertion_point)
        _describe(store, model, group, is_certain=_is_sure_to_store(group, safety))

    for load, value in known.items():
        while value in known:
            value = known[value]
        assert isinstance(load, Load)
        load.replace_with(value)
    for access in group if sinks_stores else ():
        if isinstance(access, Store):
            access.erase()
    erase_dead([*updater.phis, initial])


def _describe(new: MemoryAccess, model: _Access, group: list[_Access], is_certain: bool) -> None:
    new.set_metadata("dbg", model.get_metadata("dbg"))
    drop_line(new)
    if is_certain and len({each.get_metadata("tbaa") for each in group}) == 1:
        new.set_metadata("tbaa", model.get_metadata("tbaa"))
