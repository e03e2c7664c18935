"""Copy memory from where it first was, or build it where it ends up.

    call void @llvm.memcpy(ptr %tmp, ptr %a, i64 24, i1 false)
    call void @llvm.memcpy(ptr %b, ptr %tmp, i64 24, i1 false)      ; reads %a, and `dse` then removes the first

    call void @make(ptr sret(%T) captures(none) %tmp)               ; is given %slot, and the copy goes
    call void @llvm.memcpy(ptr %slot, ptr %tmp, i64 24, i1 false)

Each rule looks back from a copy, through blocks that have one way in, so all that it passes runs just once before it.
"""

from __future__ import annotations

from collections.abc import Iterator

from passmgr_escape import Alias, Escape, EscapeResult

from passmgr import Analyses, FunctionPass
from passmgr.analyses import Dominators
from passmgr.ir import (
    FALSE,
    PTR,
    VOID,
    Alloca,
    Argument,
    Builder,
    Call,
    CallBase,
    Constant,
    ConstantInt,
    DominatorTree,
    Function,
    GetElementPtr,
    GlobalVariable,
    Instruction,
    Load,
    Store,
    Value,
)
from passmgr.transforms import erase_dead
from passmgr_ssa.aliased.effects import EffectTable
from passmgr_ssa.fills import form_fills
from passmgr_ssa.sroa.slices import slot_size

_LONGEST_WAY = 96  # Instructions that are looked back over.
_MOST_USES = 64
_MOST_ROUNDS = 3
_ALIASING = ("tbaa", "tbaa.struct", "alias.scope", "noalias", "invariant.group")


class MemCpyOpt(FunctionPass):
    """Forward copies and fills of memory, and do away with slots that are only copied to or from."""

    name = "memcpyopt"
    adds_effects = False
    cacheable = True
    requires = (Escape, Dominators)

    def run(self, function: Function, analyses: Analyses) -> None:
        """Forward all that can be, and then remove slots. That changes what may alias, so it takes rounds."""
        self.count("fills formed", sum(map(form_fills, function.blocks)))
        for round in range(_MOST_ROUNDS):
            copies = [each for each in function.instructions() if type(each) is Call and _size(each, "memcpy")]
            if not copies or analyses[Escape].returns_twice:
                return
            rules = _Rules(analyses[Escape], analyses[Dominators])
            for copy in copies if not round else ():
                if rules.tree.is_reachable(copy.block):
                    self.count("copies forwarded", rules.forward(copy))
            removed = sum(rules.remove_slot(copy) for copy in copies if not copy.is_erased)
            self.count("slots removed", removed)
            if not removed:
                return


def _size(call: Call, *names: str) -> int | None:
    """The bytes that a plain call of one of these intrinsics writes."""
    if call.intrinsic not in names or call.operands[3] is not FALSE or call.details.bundles:
        return None
    return size.value if type(size := call.operands[2]) is ConstantInt else None


def _align(call: Call, index: int) -> int:
    return int(call.argument_attribute(index, "align") or 1)


def _before(instruction: Instruction) -> Iterator[Instruction]:
    for _ in range(_LONGEST_WAY):
        if instruction.previous is not None:
            instruction = instruction.previous
        elif (source := instruction.block.single_predecessor) is not None:
            instruction = source.terminator
        else:
            return
        yield instruction


def _is_fresh(slot: Alloca, first_use: Instruction) -> bool:
    """Whether the slot holds nothing yet. In a loop it could hold what the last iteration left."""
    return any(each is slot or (type(each) is Call and each.lifetime_pointer is slot) for each in _before(first_use))


def _accesses(slot: Alloca) -> dict[Instruction, bool] | None:
    """Whether each access of a slot may write, if nothing keeps or compares its address. Markers do not count."""
    found: dict[Instruction, bool] = {}
    pointers: list[Instruction] = [slot]
    for pointer in pointers:
        for user in pointer.users:
            if type(user) is GetElementPtr and user.type is slot.type:
                pointers.append(user)
            elif (
                isinstance(user, Load | Store)
                and user.is_simple
                and (type(user) is Load or user.operands[0] is not pointer)
            ):
                found[user] = type(user) is Store
            elif not isinstance(user, CallBase) or user.details.bundles or user.callee is pointer or user.is_volatile:
                return None
            elif user.lifetime_pointer is None:
                for index in (index for index, each in enumerate(user.arguments) if each is pointer):
                    if user.argument_attribute(index, "captures") != "none":
                        return None
                    found[user] = found.get(user, False) or user.argument_access(index).writes
        if len(found) + len(pointers) > _MOST_USES:
            return None
    return found


class _Rules:
    def __init__(self, escape: EscapeResult, tree: DominatorTree) -> None:
        self.escape, self.tree, self.layout = escape, tree, escape.function.module.layout
        self._table = EffectTable(self.layout)
        self._changed: set[Value] = set()  # Objects of which `escape` no longer knows enough.

    def forward(self, copy: Call) -> bool:
        """Read what an earlier copy read, or fill as an earlier fill did."""
        target, source, length, _ = copy.arguments
        size = _size(copy, "memcpy") or 0
        passed: list[Instruction] = []
        for earlier in _before(copy):
            if self._touches(earlier, source, size, writes_only=True):
                break
            passed.append(earlier)
        else:
            return False
        whole = _size(earlier, "memcpy", "memset") if type(earlier) is Call else None
        start = self.escape.distance(earlier.operands[0], source) if whole else None
        if (
            target.type is not PTR
            or not isinstance(earlier, Call)
            or start is None
            or not 0 <= start <= (whole or 0) - size
        ):
            return False
        builder, origin = Builder.before(copy), earlier.operands[1]
        if earlier.intrinsic == "memset":
            name, promises = f"llvm.memset.p0.{length.type}", []
        else:
            if origin.type is not target.type or any(
                self._touches(each, origin, whole, writes_only=True) for each in passed
            ):
                return False
            if self.escape.alias(target, size, origin, whole) is not Alias.NO:
                return False
            name = f"llvm.memcpy.p0.p0.{length.type}"
            promises = [f"align {min(_align(earlier, 1), start & -start or _align(earlier, 1))}"]
            origin = builder.offset(origin, start, ["inbounds"])
        new = builder.intrinsic(name, VOID, target, origin, length, FALSE)
        new.argument_attributes = [[f"align {_align(copy, 0)}"], promises, [], []]
        copy.erase()
        erase_dead(copy.operands)
        return True

    def remove_slot(self, copy: Call) -> bool:
        """Have the users of a slot that is copied whole use the other end of the copy instead."""
        target, source = copy.operands[:2]
        objects = {self.escape.address(each).object for each in (target, source)}
        if target.type is not source.type or len(objects) < 2 or objects & self._changed:
            return False
        for slot, other, applies in (
            (source, target, self._can_build_in_place),
            (target, source, self._is_constant_copy),
        ):
            is_whole = type(slot) is Alloca and slot.is_static and slot_size(slot, self.layout) == _size(copy, "memcpy")
            if is_whole and type(slot) is Alloca and self.tree.is_reachable(copy.block) and (uses := _accesses(slot)):
                del uses[copy]
                if applies(copy, slot, uses):
                    self._changed |= objects
                    self._replace(copy, slot, other, uses)
                    return True
        return False

    def _is_constant_copy(self, copy: Call, slot: Alloca, uses: dict[Instruction, bool]) -> bool:
        source = copy.operands[1]
        variable = self.escape.address(source).object
        if not isinstance(source, Constant) or not isinstance(variable, GlobalVariable) or not variable.is_constant:
            return False
        whole, start = self.layout.alloc_size(variable.value_type) or 0, self.escape.address(source).offset
        is_inside = 0 <= start <= whole - (_size(copy, "memcpy") or 0) and variable.initializer is not None
        return is_inside and not any(uses.values()) and _align(copy, 1) >= self._align_of(slot)

    def _can_build_in_place(self, copy: Call, slot: Alloca, uses: dict[Instruction, bool]) -> bool:
        """All uses come just before the copy, and meanwhile nobody can look at its target, even by unwinding."""
        target, size = copy.operands[0], _size(copy, "memcpy") or 0
        address = self.escape.address(target)
        if address.terms or not 0 <= address.offset <= self._private_bytes(address.object) - size:
            return False
        if _align(copy, 0) < self._align_of(slot) or not self.escape.is_hidden(target):
            return False
        waiting, start = set(uses), None
        for earlier in _before(copy):
            if earlier.is_terminator:  # Another way out of that block could lead to a reader of the target.
                return False
            if (
                type(earlier) is Call
                and earlier.intrinsic == "lifetime.start"
                and earlier.lifetime_pointer is address.object
            ):
                if start is not None:
                    return False
                start = earlier
            elif self._touches(earlier, target, None if start else size, writes_only=False):
                return False
            waiting.discard(earlier)
            if not waiting:
                break
        steps = [user for user in slot.users if user is not copy and not (type(user) is Call and user.lifetime_pointer)]
        if waiting or not uses or not _is_fresh(slot, earlier):
            return False
        if not all(self.tree.is_available(target, user) for user in steps):
            if type(target) is not GetElementPtr or target.pointer is not address.object:
                return False
            first = next(each for each in copy.function.entry.instructions if type(each) is not Alloca)
            if not all(self.tree.is_available(operand, first) for operand in target.operands):
                return False
            target.insert_before(first)
        if start is not None:
            start.insert_before(earlier)
        return True

    def _private_bytes(self, object: Value) -> int:
        """The size of memory that may be written early: a slot, or a result that the caller ignores on unwinding."""
        if type(object) is Alloca:
            return slot_size(object, self.layout) or 0
        if type(object) is Argument and all(map(object.attributes.has, ("noalias", "writable", "dead_on_unwind"))):
            result = object.attributes.get("sret")
            return self.layout.alloc_size(object.function.module.parse_type(result)) or 0 if result else 0
        return 0

    def _align_of(self, slot: Alloca) -> int:
        return slot.align or 1 << 32  # One that is left to the target could be anything.

    def _replace(self, copy: Call, slot: Alloca, other: Value, uses: dict[Instruction, bool]) -> None:
        copy.erase()
        for user in slot.users:
            if type(user) is Call and user.lifetime_pointer is not None:
                user.erase()
        for user in uses:
            for kind in _ALIASING:
                user.set_metadata(kind, None)
        slot.replace_with(other)

    def _touches(self, instruction: Instruction, pointer: Value, size: int | None, *, writes_only: bool) -> bool:
        if not instruction.may_write and (writes_only or not instruction.may_read):
            return False
        table, operands = self._table, instruction.operands
        effects = table.of_call(instruction) if isinstance(instruction, CallBase) else table.of_other(instruction)
        if (effects.visible.writes or (effects.visible.reads and not writes_only)) and not self.escape.is_hidden(
            pointer
        ):
            return True
        return any(
            self.escape.alias(operands[touch.operand], touch.size, pointer, size) is not Alias.NO
            for touch in effects.touches
            if touch.writes or not writes_only
        )
