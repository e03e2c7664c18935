"""Allocas, lifetimes, loads, stores, and the intrinsics that copy and fill."""

from __future__ import annotations

import math

from passmgr import ir
from passmgr_prove.logic import terms
from passmgr_prove.logic.terms import FALSE, TRUE, Term, any_of, const, eq, ite, resize, ult
from passmgr_prove.model import blocks, memory, pointers, promises
from passmgr_prove.model.blocks import Block, tag_of
from passmgr_prove.model.memory import Bytes, Place, Write
from passmgr_prove.model.side import Access, Side
from passmgr_prove.model.values import Lane, NotModelled, Value, lane_count

_MOST_ALLOCAS = blocks.FIRST_IN_SOURCE - blocks.FIRST_IN_TARGET


def allocate(side: Side, alloca: ir.Alloca, counts: list[Value]) -> Value:
    world, index = side.world, len(side.allocas)
    width, stride = world.encoding.width(alloca.type), world.encoding.stride(alloca.allocated_type)
    count = resize(side.defined(counts[0][0], "the size").bits, width) if counts else const(width, 1)
    size, align = count * stride, alloca.align or world.layout.align_of(alloca.allocated_type)
    is_huge = terms.binary("umulo", count, const(width, stride)) | size.sign
    if is_huge is TRUE or stride >> width or index >= _MOST_ALLOCAS or alloca.flags:
        raise NotModelled("an alloca that is huge or has a special purpose")
    side.doubt(is_huge, "an alloca is larger than half of the addresses")
    partner = side.partners.get(index)
    tag = tag_of(index + (blocks.FIRST_IN_SOURCE if side.is_source else blocks.FIRST_IN_TARGET))
    if partner is not None and partner.size is size and partner.align >= align:
        tag = partner.tag  # The source may put its alloca wherever the target has.
    markers = {user.intrinsic for user in alloca.users if isinstance(user, ir.Call) and user.lifetime_pointer}
    block = side.blocks[tag.detail] = Block(tag, "", size, align, alloca, not markers)
    side.allocas.append(block)
    _set_life(side, tag, "lifetime.start" not in markers)
    return (Lane(world.objects.base(tag), FALSE, tag),)


def mark_lifetime(side: Side, pointer: Lane, starts: bool) -> None:
    if pointer.block.op == "const" and pointer.block.detail in side.blocks:
        _set_life(side, pointer.block, starts)
    elif pointer.poison is not TRUE:
        raise NotModelled("a lifetime marker for something other than an alloca")


def _set_life(side: Side, tag: Term, is_alive: bool) -> None:
    """To load from a dead alloca gives poison, so that is what it holds."""
    state, data = side.state, None if is_alive else memory.plain(const(8, 0), TRUE)
    state.memory = Write(state.memory, tag, side.world.objects.base(tag), None, data=data)
    if not is_alive or tag.detail in state.dead:
        state.dead = {**state.dead, tag.detail: terms.truth(not is_alive)}


def load(side: Side, instruction: ir.Load, address: Lane) -> Value:
    world, type, lanes = side.world, instruction.type, []
    pieces, align = world.encoding.pieces(type), instruction.align or world.layout.align_of(type)
    pointer = checked(side, instruction, address, const(world.address_bits, world.encoding.size(type)), align, False)
    whole = Place(pointer.block, pointer.bits, 0, align)
    for offset, part in pieces:
        data = world.reader.read(side.state.memory, whole.part(offset, world.encoding.size(part)))
        lanes += [_loaded(side, lane) for lane in world.encoding.from_bytes(data, part)]
        _note_punning(side, data, part)
    side.reads.append((side.state.guard, pointer, type))
    return promises.kept(side, promises.in_metadata(instruction), type, tuple(lanes), "the loaded value")


def _loaded(side: Side, lane: Lane) -> Lane:
    """A pointer whose bytes were stored as integers is as `inttoptr` would make it."""
    if lane.tag is not None and blocks.INTEGER in side.world.objects.candidates(lane.tag):
        is_integer = eq(lane.tag, blocks.INTEGER)
        made = pointers.from_integer(side.world, lane, side.state.escaped, side.state.guard & is_integer & ~lane.poison)
        tags: dict[Term, Term] = {}
        for each in terms.postorder([lane.tag], blocks.arms):
            is_arm = each.op != "ite"
            tags[each] = (
                (made.block if each is tag_of(blocks.INTEGER) else each)
                if is_arm
                else ite(each.args[0], tags[each.args[1]], tags[each.args[2]])
            )
        lane = lane._replace(tag=tags[lane.tag])
    side.world.note_pointer(lane)
    return lane


def _note_punning(side: Side, data: Bytes, type: ir.Type) -> None:
    tags = [] if isinstance(type.scalar, ir.PointerType) else list(dict.fromkeys(data.tags))
    for tag in tags:
        side.escape(tag, "an integer")
    if side.world.setting.shares_choices:
        return
    for tag in tags:
        side.depends_on_address(tag, ~eq(tag, blocks.INTEGER))
    if not side.is_source and side.world.source_copies:
        # LLVM itself turns a small memcpy into a load and a store of an integer.
        side.doubt(
            any_of(data.poison) & ~terms.all_of(data.poison), "a copy became a load of which only some bytes are poison"
        )
    if spare := -(side.world.layout.bit_size(type) or 0) % 8:
        top = data.cut(0 if side.world.layout.big_endian else len(data.poison) - 1, 1).bits
        side.doubt(~eq(terms.extract(top, 8 - spare, spare), 0), f"{type} is loaded from bytes that were not stored so")


def store(side: Side, instruction: ir.Store, value: Value, address: Lane) -> None:
    world, type, state = side.world, instruction.value.type, side.state
    size, align = world.encoding.size(type), instruction.align or world.layout.align_of(type)
    pieces, width = world.encoding.pieces(type), world.address_bits
    pointer = checked(side, instruction, address, const(width, size), align, True)
    for lane in value:
        if lane.tag is not None:
            _put(side, lane.tag, pointer.block)
    if sum(world.encoding.size(part) for _, part in pieces) < size:
        state.memory = Write(state.memory, pointer.block, pointer.bits, const(width, size), align)
    for offset, part in pieces:
        data, value = world.encoding.to_bytes(value[: lane_count(part)]), value[lane_count(part) :]
        length = const(width, len(data.poison))
        state.memory = Write(state.memory, pointer.block, pointer.bits + offset, length, math.gcd(align, offset), data)


def _put(side: Side, tag: Term, container: Term) -> None:
    """A pointer with `tag` is stored in an object."""
    for number in side.named_in(container):
        side.holds[number].update(side.named_in(tag))
    is_seen = ~side.world.objects.is_hidden(container) | side.flag_of(side.state.escaped, container)
    if is_seen is not FALSE:
        promises.capture(side, tag, "memory", is_seen)


def transfer(side: Side, call: ir.CallBase, arguments: list[Value]) -> None:
    """`memcpy`, `memmove` and `memset`."""
    world, state, name = side.world, side.state, (call.intrinsic or "").partition(".")[0]
    (target,), (source,), (count,) = arguments[:3]
    count = side.defined(count, "the length")
    length, aligns = (
        resize(count.bits, world.address_bits),
        [int(call.argument_attribute(i, "align") or 1) for i in (0, 1)],
    )
    side.undefined(~eq(resize(length, count.bits.width), count.bits), "the length is too large")
    target = checked(side, call, target, length, 1, True)
    write = Write(state.memory, target.block, target.bits, length, aligns[0])
    if name == "memset":
        write.data = memory.plain(source.bits, source.poison)
    else:
        source = checked(side, call, source, length, 1, False)
        write.source, write.origin = state.memory, Place(source.block, source.bits, 0, aligns[1])
        if name == "memcpy" and (same := world.objects.same(source.block, target.block)) is not FALSE:
            overlap = ult(target.bits - source.bits, length) | ult(source.bits - target.bits, length)
            side.undefined(same & overlap & ~eq(source.bits, target.bits), "the places overlap")
        for held in sorted({held for number in side.named_in(source.block) for held in side.holds[number]}):
            side.doubt(TRUE, "what escapes by way of memory is only estimated")
            _put(side, tag_of(held), target.block)
    state.memory = write


def checked(side: Side, instruction: ir.Instruction, address: Lane, length: Term, align: int, is_write: bool) -> Lane:
    """The pointer of an access, after noting all that can go wrong with it."""
    happens = ~eq(length, 0)
    is_odd = address.poison if isinstance(instruction, ir.CallBase) else TRUE
    side.doubt(~happens & is_odd, "it is not settled what an access of no bytes needs of its pointer")
    pointer = side.defined(address, "the pointer", happens)
    tag = pointer.block
    side.undefined(
        happens & ~promises.is_dereferenceable(side, pointer, length), "the access is out of bounds, or to freed memory"
    )
    side.undefined(happens & ~promises.is_aligned(side, pointer, align), "the pointer is not aligned")
    if is_write:
        side.undefined(happens & side.flag_of(side.state.dead, tag), "the alloca is dead")
        if tag.op != "const" or tag.detail not in side.blocks:
            side.undefined(happens & ~side.world.objects.is_writable(tag), "the memory is constant")
    promises.check_own_access(side, tag, is_write, happens)
    if instruction.metadata:
        _note_aliasing(side, instruction, pointer, length, is_write)
    return pointer


def _note_aliasing(side: Side, instruction: ir.Instruction, pointer: Lane, length: Term, is_write: bool) -> None:
    """Outside allocas, the target may claim of an address only what the source claims of it."""
    spelled, claims = side.world.spelled, {}
    for kind in ("tbaa", "alias.scope", "noalias"):
        if (node := instruction.attachment(kind)) is not None:
            claims[kind] = spelled[node] = spelled.get(node) or _spelled(node)
    for kind, claim in claims.items():
        is_alloca = pointer.block.op == "const" and pointer.block.detail in side.blocks
        if not is_alloca and not claim.startswith("( ( omnipotent char "):
            broken = terms.apply(("breaks", kind, claim), 1, pointer.block, pointer.bits)
            side.undefined(broken, f"may break !{kind}")
            side.doubt(broken, f"!{kind} is not modelled")
    if claims or "tbaa.struct" in instruction.metadata:
        is_scoped = claims.keys() != {"tbaa"}
        side.accesses.append(Access(side.state.guard, pointer, length, is_write, claims.get("tbaa"), is_scoped))
    for kind in ("invariant.load", "invariant.group"):
        if kind in instruction.metadata:
            side.unmodelled(f"!{kind}", pointer.block, pointer.bits)


def _spelled(root: ir.MDNode) -> str:
    """What a node says, whatever its number. A distinct node is known by its number alone."""
    words: list[str] = []
    numbers: dict[ir.MDNode, int] = {}
    work: list[ir.MDOperand] = [root]
    while work:
        part = work.pop()
        if isinstance(part, ir.MDNode) and not part.is_distinct and part not in numbers:
            numbers[part] = len(numbers)
            words.append("(")
            work += [")", *reversed(part.operands)]
        else:
            words.append(str(numbers.get(part, part.text) if isinstance(part, ir.MDNode) else part))
    return " ".join(words)
