"""Simplify a local variable by what all of its uses do.

Bytes that are never written keep their initial value, and bytes that are never read need not be written. That is
settled for each access with a known offset, so a struct gains what it would if it were split into its fields.
"""

from __future__ import annotations

from bisect import bisect_left
from itertools import accumulate
from typing import NamedTuple

from passmgr.analyses import constant_step, strip_offsets
from passmgr.ir import (
    CallBase,
    Constant,
    GetElementPtr,
    Global,
    GlobalVariable,
    ICmp,
    Instruction,
    Load,
    Phi,
    PointerType,
    Select,
    Store,
    Undef,
    Value,
)
from passmgr.ir.folding import read_constant
from passmgr.transforms import erase_dead
from passmgr_ipo.attributes.pointers import Fate, fate_in_call
from passmgr_ipo.linkage import can_initialize, globals_in, has_undef

_EVERYWHERE = 1 << 64
_FILLS = ("memset", "memcpy", "memmove")


class _Access(NamedTuple):
    instruction: Instruction
    start: int
    stop: int
    is_own: bool  # Whether it is sure to be an access of this variable.

    @property
    def is_exact(self) -> bool:
        return self.is_own and self.stop != _EVERYWHERE


def optimize_variable(variable: GlobalVariable) -> list[str]:
    """Simplify it and its accesses, and say what was done."""
    uses = _Uses(variable)
    if uses.escapes:
        return []
    done = []
    if not uses.is_compared and variable.unnamed_addr != "unnamed_addr":
        variable.unnamed_addr = "unnamed_addr"
    _adopt_only_value(variable, uses.writes)
    # If all that is ever stored is what was there at the start, no store changes anything.
    idle = dict.fromkeys(each for each in uses.writes if _stores_initial_value(variable, each))
    if idle and has_undef(variable.initializer):  # Such bytes read as any constant, but a store would settle them.
        idle = {}
    changing = _Spans([each for each in uses.writes if each not in idle])
    reads = []
    for read in uses.reads:
        initial = (
            None if changing.overlaps(read) or not isinstance(read.instruction, Load) else _initial(variable, read)
        )
        if initial is None or not _can_edit(read):
            reads.append(read)
            continue
        read.instruction.replace_uses(initial)
        erase_dead([read.instruction])
        done.append("loads folded")
    needless = {each.instruction for each in idle if not changing.overlaps(each)}
    observed, kept = _Spans(reads), 0
    for write in uses.writes:
        if _can_edit(write) and (write.instruction in needless or (not observed.overlaps(write) and _can_drop(write))):
            operands = write.instruction.operands
            write.instruction.erase()
            erase_dead(operands)
            done.append("stores removed")
        else:
            kept += 1
    if not kept and not variable.is_constant:
        variable.is_constant = True
        done.append("variables made constant")
    return done


class _Uses:
    """The accesses of a variable, found by following its address."""

    def __init__(self, variable: GlobalVariable) -> None:
        self.reads: list[_Access] = []
        self.writes: list[_Access] = []
        self.is_compared = False
        self.escapes = False
        self._layout = variable.module.layout
        self._seen: set[Instruction] = set()
        self._pending: list[tuple[Instruction, Value, int | None, bool]] = []
        for user in variable.users:
            if isinstance(user, Global):
                self.escapes = True
                return
            for operand in dict.fromkeys(user.operands):
                if operand is variable or (isinstance(operand, Constant) and variable in globals_in(operand)):
                    base, offset = strip_offsets(operand, self._layout)
                    self.escapes |= base is not variable
                    self._pending.append((user, operand, offset, True))
        while self._pending and not self.escapes:
            self.escapes = not self._follow(*self._pending.pop())

    def _follow(self, user: Instruction, pointer: Value, offset: int | None, is_own: bool) -> bool:
        """Note one use, and say whether it is understood."""
        if isinstance(user, Load | Store):
            size = self._layout.store_size(user.access_type)
            span = (0, _EVERYWHERE) if offset is None or offset < 0 or not size else (offset, offset + size)
            (self.reads if isinstance(user, Load) else self.writes).append(_Access(user, *span, is_own))
            return user.is_simple and (isinstance(user, Load) or user.operands[0] is not pointer)
        if isinstance(user, GetElementPtr):
            step = constant_step(user, self._layout)
            return self._derive(user, None if step is None or offset is None else offset + step, is_own)
        if isinstance(user, Phi | Select):
            return self._derive(user, None, False)
        if isinstance(user, CallBase):
            return self._follow_call(user, pointer, offset, is_own)
        self.is_compared = True
        return isinstance(user, ICmp)

    def _follow_call(self, call: CallBase, pointer: Value, offset: int | None, is_own: bool) -> bool:
        if call.intrinsic == "threadlocal.address":
            return self._derive(call, offset, is_own)
        for index in [index for index, operand in enumerate(call.operands) if operand is pointer]:
            fate = fate_in_call(call, index)
            if fate & (Fate.ESCAPED | Fate.RETURNED):
                return False
            self.is_compared |= Fate.COMPARED in fate
            self.reads += [_Access(call, 0, _EVERYWHERE, is_own)] * (Fate.READ in fate)
            self.writes += [_Access(call, 0, _EVERYWHERE, is_own)] * (Fate.WRITTEN in fate)
        return True

    def _derive(self, pointer: Instruction, offset: int | None, is_own: bool) -> bool:
        if pointer not in self._seen:
            self._seen.add(pointer)
            self._pending += [(user, pointer, offset, is_own) for user in pointer.users]
        return type(pointer.type) is PointerType


class _Spans:
    """The bytes that some accesses may touch."""

    def __init__(self, accesses: list[_Access]) -> None:
        spans = sorted((each.start, each.stop) for each in accesses)
        self._starts = [start for start, _ in spans]
        self._reach = list(accumulate([stop for _, stop in spans], max))

    def overlaps(self, access: _Access) -> bool:
        before = bisect_left(self._starts, access.stop)
        return before > 0 and self._reach[before - 1] > access.start


def _adopt_only_value(variable: GlobalVariable, writes: list[_Access]) -> None:
    """A variable that starts as undef may as well start as the one constant that it is ever given."""
    if isinstance(variable.initializer, Undef) and all(isinstance(each.instruction, Store) for each in writes):
        stored = {each.instruction.operands[0] for each in writes}
        value = stored.pop() if len(stored) == 1 else None
        if not isinstance(value, Constant) or value.type is not variable.value_type or has_undef(value):
            return
        if can_initialize(value, variable.module.layout):
            variable.initializer = value


def _initial(variable: GlobalVariable, access: _Access) -> Constant | None:
    instruction, contents = access.instruction, variable.initializer
    if not access.is_exact or contents is None or not isinstance(instruction, Load | Store):
        return None
    return read_constant(contents, access.start, instruction.access_type, variable.module.layout)


def _stores_initial_value(variable: GlobalVariable, write: _Access) -> bool:
    stored = write.instruction.operands[0]
    return isinstance(stored, Constant) and _initial(variable, write) is stored


def _can_edit(access: _Access) -> bool:
    instruction = access.instruction
    return access.is_own and not instruction.is_erased and not instruction.function.attributes.has("optnone")


def _can_drop(write: _Access) -> bool:
    """A leak checker takes a stored pointer as proof that the memory is still in use, so such a store stays."""
    instruction = write.instruction
    if isinstance(instruction, CallBase):
        return instruction.intrinsic in _FILLS
    return isinstance(instruction.operands[0], Constant) or type(instruction.operands[0].type) is not PointerType
