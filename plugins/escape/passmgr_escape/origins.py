"""Where each pointer may point: a least fixed point over the instructions that pass addresses on."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, cast

from passmgr.analyses import constant_step
from passmgr.ir import (
    PTR,
    AddrSpaceCast,
    Alloca,
    Argument,
    BitCast,
    Call,
    CallBase,
    CallBr,
    Constant,
    ConstantExpr,
    Freeze,
    Function,
    GetElementPtr,
    GlobalVariable,
    Instruction,
    Invoke,
    Load,
    Null,
    Phi,
    PointerType,
    Poison,
    Select,
    Type,
    Undef,
    Value,
)
from passmgr_escape.calls import Policy, SummaryOf, result_sources, returned_argument

_CALLS = frozenset({Call, Invoke, CallBr})
COPIES = frozenset({GetElementPtr, BitCast, AddrSpaceCast, Freeze})
JOINS = frozenset({Phi, Select})
_CARRIERS = COPIES | JOINS | _CALLS
_RELEVANT = _CARRIERS | {Alloca}
_CONSTANT_COPIES = ("getelementptr", "bitcast", "addrspacecast")
# A chain of n selects over n locals has origins of quadratic size. Past this much work, joins leak instead.
_WORK, _WORK_PER_POINTER = 100_000, 64


class Origins(NamedTuple):
    """The locals and globals that a pointer may point into, each with its offset, or None if that varies."""

    offsets: Mapping[Value, int | None]
    foreign: bool
    """Whether it may also come from a producer that is out of sight."""


NOWHERE, FOREIGN = Origins({}, False), Origins({}, True)


class OriginTable:
    """The origins of the pointers in a function's reachable blocks. `parameters` may stand in for the locals."""

    def __init__(
        self, function: Function, policy: Policy, summary_of: SummaryOf, parameters: Sequence[Value] | None = None
    ) -> None:
        self.blocks = dict.fromkeys(function.reverse_postorder())
        self.locals: list[Alloca] = []
        self.other_allocas: list[Alloca] = []
        self.returns_twice: Instruction | None = None
        self.joins_leak = policy == "conservative"
        self.merged: dict[Instruction, Iterable[int]] = {}  # The arguments that a call joins, where joins leak.
        self._layout = function.module.layout
        self._summary_of = summary_of
        self._null_is_valid = function.attributes.has("null_pointer_is_valid")
        self._work = 0
        carriers = self._gather()
        tracked = self.locals if parameters is None else parameters
        self._unread: set[CallBase] = set()  # Calls once taken for foreign. They stay so, and origins only grow.
        self.known: dict[Value, Origins] = {each: Origins({each: 0}, False) for each in tracked}
        if not self._solve(carriers):
            self.joins_leak = True
            self._solve(carriers)

    def of(self, pointer: Value) -> Origins:
        """The allocations that a pointer may point into, each with its offset if that is known."""
        found = self.known.get(pointer)
        if found is not None:
            return found
        if type(pointer) is Load or type(pointer) is Argument:
            return FOREIGN
        if isinstance(pointer, Constant):
            found = self.known[pointer] = self._of_constant(pointer)
            return found
        return self._of_newcomer(cast(Instruction, pointer)) if type(pointer) in _CARRIERS else FOREIGN

    def farthest_offset(self, pointer: Type) -> int:
        """The least offset that may have wrapped round, in a pointer of this type."""
        return 1 << max(self._layout.least_index_bits(pointer) - 2, 0)

    def may_hide_null(self, call: CallBase) -> bool:
        """Whether null is an address here, but not for the callee, whose summary therefore leaves it out."""
        return (
            self._null_is_valid and returned_argument(call) is None and not call.has_attribute("null_pointer_is_valid")
        )

    def _gather(self) -> list[Instruction]:
        carriers = []
        plain: set[tuple[Value, int]] = set()  # Callees and details that are known to return once.
        for block in self.blocks:
            for instruction in block.instructions:
                kind = type(instruction)
                if kind not in _RELEVANT:
                    continue
                if kind is Alloca:
                    slot = cast(Alloca, instruction)
                    fixed = slot.is_static and self._layout.has_fixed_size(slot.allocated_type)
                    (self.locals if fixed else self.other_allocas).append(slot)
                    continue
                if type(instruction.type) is PointerType:
                    carriers.append(instruction)
                if kind in _CALLS and (key := (instruction.operands[-1], id(instruction.details))) not in plain:
                    plain.add(key)
                    if self.returns_twice is None and _returns_twice(cast(CallBase, instruction)):
                        self.returns_twice = instruction
        return carriers

    def _solve(self, carriers: list[Instruction]) -> bool:
        known = self.known
        known.update(dict.fromkeys(carriers, NOWHERE))
        self._work = 0
        limit = _WORK + _WORK_PER_POINTER * len(carriers)
        # Only a phi can use a value that comes later, so one sweep settles all that depends on none.
        queued: dict[Instruction, None] = {each: None for each in carriers if type(each) is Phi}
        for carrier in carriers:
            known[carrier] = self._evaluate(carrier)
            if self._work > limit and not self.joins_leak:
                return False
        pending = deque(() if self.joins_leak else queued)
        while pending:
            carrier = pending.popleft()
            del queued[carrier]
            found = self._evaluate(carrier)
            if self._work > limit:
                return False
            if found != known[carrier]:
                known[carrier] = found
                for user in carrier.users:
                    if user in known and type(user) in _CARRIERS and user not in queued:
                        queued[user] = None
                        pending.append(user)
        return True

    def _evaluate(self, carrier: Instruction) -> Origins:
        kind = type(carrier)
        if kind in COPIES:
            found = self.of(carrier.operands[0])
            if found.offsets and isinstance(carrier, GetElementPtr):
                return self._shifted(found, constant_step(carrier, self._layout), carrier)
            return found
        if kind in _CALLS:
            return self._of_call(cast(CallBase, carrier))
        if self.joins_leak:
            return FOREIGN
        if isinstance(carrier, Phi):
            return self._join([self.of(value) for value, block in carrier.incoming if block in self.blocks])
        return self._join([self.of(value) for value in carrier.operands[1:]])

    def _of_call(self, call: CallBase) -> Origins:
        # Reading the callee's body is costly, and with no address in play there is nothing to learn from it.
        if not self._passes_address(call.arguments):
            self._unread.add(call)
            return FOREIGN
        return self._from_arguments(call)

    def _from_arguments(self, call: CallBase) -> Origins:
        sources, foreign = result_sources(call, self._summary_of)
        foreign = foreign or call in self._unread or self.may_hide_null(call)
        if self.joins_leak and len(sources) + foreign > 1:
            self.merged[call] = sources
            return FOREIGN
        found = [self._shifted(self.of(call.operands[index]), step, call) for index, step in sources.items()]
        return self._join([*found, FOREIGN] if foreign else found)

    def _passes_address(self, arguments: Sequence[Value]) -> bool:
        """Whether any may point into a local, or into a global that can change."""
        for argument in arguments:
            for allocation in self.of(argument).offsets if type(argument.type) is PointerType else ():
                if not (isinstance(allocation, GlobalVariable) and allocation.is_constant):
                    return True
        return False

    def _of_constant(self, pointer: Value) -> Origins:
        steps = []
        while isinstance(pointer, ConstantExpr) and pointer.opcode in _CONSTANT_COPIES:
            steps.append(pointer)
            pointer = pointer.operands[0]
        if isinstance(pointer, GlobalVariable):
            found = Origins({pointer: 0}, False)
            for step in steps:
                found = (
                    self._shifted(found, constant_step(step, self._layout), step)
                    if step.opcode == "getelementptr"
                    else found
                )
            return found
        if isinstance(pointer, Null):  # Outside the default address space, null is an address like any other.
            return FOREIGN if self._null_is_valid or pointer.type is not PTR else NOWHERE
        return NOWHERE if isinstance(pointer, Undef | Poison) else FOREIGN

    def _of_newcomer(self, pointer: Instruction) -> Origins:
        """The origins of an instruction made after the analysis: those of all that it is built from, anywhere."""
        found, pending, visited = [], [pointer], {pointer}
        for instruction in pending:
            if type(instruction) in _CALLS or type(instruction.type) is not PointerType:
                found.append(FOREIGN)
            for operand in instruction.operands:
                if type(operand.type.scalar) is not PointerType or operand in visited:
                    continue
                if isinstance(operand, Instruction) and type(operand) in _CARRIERS and operand not in self.known:
                    visited.add(operand)
                    pending.append(operand)
                else:
                    found.append(self.of(operand))
        return self._shifted(self._join(found), None, pointer)

    def _shifted(self, origins: Origins, step: int | None, result: Value) -> Origins:
        if step == 0 or not origins.offsets:
            return origins
        self._work += len(origins.offsets)
        if step is None:
            return Origins(dict.fromkeys(origins.offsets), origins.foreign)
        farthest = self.farthest_offset(result.type)
        offsets = {allocation: add_offsets(offset, step, farthest) for allocation, offset in origins.offsets.items()}
        return Origins(offsets, origins.foreign)

    def _join(self, parts: list[Origins]) -> Origins:
        self._work += sum([len(part.offsets) for part in parts])
        return join_origins(parts)


def join_origins(parts: Iterable[Origins]) -> Origins:
    """The origins of a pointer that may be any of several."""
    offsets: dict[Value, int | None] = {}
    foreign = False
    for part in parts:
        foreign = foreign or part.foreign
        for allocation, offset in part.offsets.items():
            if offsets.setdefault(allocation, offset) != offset:
                offsets[allocation] = None
    return Origins(offsets, foreign) if offsets else FOREIGN if foreign else NOWHERE


def add_offsets(offset: int | None, step: int | None, farthest: int) -> int | None:
    """Their sum, if both are known and it cannot have wrapped round."""
    return None if offset is None or step is None or (step and abs(offset + step) >= farthest) else offset + step


def _returns_twice(call: CallBase) -> bool:
    return call.has_attribute("returns_twice") or call.intrinsic == "eh.sjlj.setjmp"
