"""Runs constructors at compile time, and puts what they store into the initialisers.

Only the first few in order of priority can go: one that stays may read or write anything that a later one does.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from passmgr.analyses import strip_offsets
from passmgr.ir import (
    I8,
    TRUE,
    ArrayType,
    Block,
    Br,
    Call,
    CondBr,
    Constant,
    ConstantAggregate,
    ConstantInt,
    ConstantString,
    Function,
    GlobalVariable,
    Instruction,
    Load,
    Module,
    Phi,
    Ret,
    Store,
    StructType,
    Switch,
    Type,
    Value,
    ZeroInitializer,
    zero,
)
from passmgr.ir.folding import read_constant, simplify
from passmgr_ipo.linkage import can_initialize, has_undef, is_passed_in_memory

_MOST_STEPS = 20_000  # For one module. To rebuild an aggregate takes a step for every 16 elements.


class _Unknown(Exception):
    """The constructor does something that cannot be done now."""


@dataclass
class _Frame:
    call: Instruction | None
    values: dict[Value, Value]
    rest: Iterator[Instruction] = field(default_factory=lambda: iter(()))


def run_constructors(module: Module) -> int:
    """Remove the constructors that can be run now, and return their number."""
    machine, done = _Machine(module), set()
    for place, entry in sorted(enumerate(module.constructors), key=lambda each: each[1].priority):
        if entry.data is not None:  # It runs only if the linker keeps this module's copy of that.
            break
        try:
            written = machine.run(entry.function)
        except _Unknown:
            break
        for variable, contents in written.items():
            variable.initializer = contents
        done.add(place)
    if done:
        module.constructors = [entry for place, entry in enumerate(module.constructors) if place not in done]
    return len(done)


class _Machine:
    def __init__(self, module: Module) -> None:
        self._layout = module.layout
        self._steps = 0
        self._memory: dict[GlobalVariable, Constant] = {}
        self._frames: list[_Frame] = []

    def run(self, constructor: Value) -> dict[GlobalVariable, Constant]:
        """The new contents of the variables that it writes."""
        self._memory, self._frames = {}, []
        self._enter(None, constructor, [])
        while self._frames:
            self._spend(1)
            self._step(self._frames[-1], next(self._frames[-1].rest))
        return self._memory

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise _Unknown

    def _enter(self, call: Instruction | None, callee: Value | None, arguments: Sequence[Value]) -> None:
        if not isinstance(callee, Function) or callee.is_declaration or callee.is_interposable:
            raise _Unknown
        if len(arguments) != len(callee.arguments) or any(map(is_passed_in_memory, callee.arguments)):
            raise _Unknown
        self._frames.append(_Frame(call, dict(zip(callee.arguments, arguments, strict=True)), iter(callee.entry)))

    def _step(self, frame: _Frame, instruction: Instruction) -> None:
        if type(instruction) is Phi:
            return
        operands = [frame.values.get(each, each) for each in instruction.operands]
        match instruction, operands:
            case Br(target), _:
                self._jump(frame, instruction.block, target)
            case CondBr(_, if_true, if_false), [ConstantInt() as condition]:
                self._jump(frame, instruction.block, if_true if condition is TRUE else if_false)
            case Switch() as switch, [ConstantInt() as value, *_]:
                self._jump(frame, instruction.block, switch.target_for(value))
            case Ret(), _:
                self._frames.pop()
                if frame.call is not None and operands:
                    self._frames[-1].values[frame.call] = operands[0]
            case Load() as load, [pointer] if load.is_simple:
                _, contents, offset = self._locate(pointer)
                frame.values[load] = _known(read_constant(contents, offset, load.type, self._layout))
            case Store() as store, [Constant() as value, pointer] if store.is_simple:
                variable, contents, offset = self._locate(pointer)
                # A section such as `.bss` may have no room for contents.
                if variable.is_constant or variable.section or not can_initialize(value, self._layout):
                    raise _Unknown
                self._memory[variable] = self._written(contents, offset, value)
            case Call() as call, _ if not call.intrinsic and not call.details.bundles:
                self._enter(call, call.called_function, operands[:-1])
            case _ if instruction.is_removable:
                frame.values[instruction] = _known(simplify(instruction, operands, use_undef=False))
            case _:
                raise _Unknown

    def _jump(self, frame: _Frame, source: Block, target: Block) -> None:
        arriving = {phi: phi.value_from(source) for phi in target.phis}
        frame.values.update({phi: frame.values.get(value, value) for phi, value in arriving.items()})
        frame.rest = iter(target)

    def _locate(self, pointer: Value) -> tuple[GlobalVariable, Constant, int]:
        """The variable that a pointer points into, its present contents, and the offset."""
        base, offset = strip_offsets(pointer, self._layout)
        if not isinstance(base, GlobalVariable) or base.initializer is None:
            raise _Unknown
        if base.constant_value is None and not _is_sole_definition(base):
            raise _Unknown
        return base, self._memory.get(base, base.initializer), offset

    def _written(self, contents: Constant, offset: int, value: Constant) -> Constant:
        """The contents with one whole element replaced."""
        path: list[tuple[Type, list[Constant], int]] = []
        while offset or contents.type is not value.type:
            elements, starts = self._elements(contents)
            index = bisect_right(starts, offset) - 1
            if index < 0:
                raise _Unknown
            path.append((contents.type, elements, index))
            contents, offset = elements[index], offset - starts[index]
        for shape, elements, index in reversed(path):
            elements[index] = value
            value = ConstantAggregate(shape, elements)
        return value

    def _elements(self, contents: Constant) -> tuple[list[Constant], Sequence[int]]:
        shape = contents.type
        starts: Sequence[int]
        if isinstance(shape, StructType) and shape.fields:
            starts, types = self._layout.field_offsets(shape), list(shape.fields)
            self._spend(len(types) // 16)
        elif isinstance(shape, ArrayType) and (stride := self._layout.alloc_size(shape.element)):
            self._spend(shape.count // 16)
            starts, types = range(0, stride * shape.count, stride), [shape.element] * shape.count
        else:
            raise _Unknown
        match contents:
            case ConstantAggregate():
                return list(contents.elements), starts
            case ConstantString():
                return [ConstantInt(I8, byte) for byte in contents.data], starts
            case ZeroInitializer():
                return list(map(zero, types)), starts
        raise _Unknown


def _known(value: Value | None) -> Constant:
    if not isinstance(value, Constant) or has_undef(value):
        raise _Unknown
    return value


def _is_sole_definition(variable: GlobalVariable) -> bool:
    if variable.thread_local or variable.is_externally_initialized or variable.comdat or variable.is_interposable:
        return False
    return variable.is_local or (variable.linkage == "external" and variable.is_dso_local)
