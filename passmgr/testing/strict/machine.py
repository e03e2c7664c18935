"""Calls, branches, constants, and the few external functions that test programs use."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from passmgr import ir
from passmgr.ir.folding.floats import bits_of_float
from passmgr.testing.strict import arithmetic, floats
from passmgr.testing.strict.errors import Undefined, Unsupported
from passmgr.testing.strict.exceptions import Thrown, Unwinder
from passmgr.testing.strict.memory import Memory, Object
from passmgr.testing.strict.steps import Step, gep_step, spreading_poison, step_for

_MOST_CALLS_DEEP = 100
_PROMISES = frozenset(("range", "nonnull", "align", "nofpclass"))  # They give poison, and are not checked here.

_Row = tuple[ir.Instruction, Step, Sequence[ir.Value]]


class _Values(dict[ir.Value, Any]):
    """One call's values. A constant is worked out when it is first asked for."""

    machine: Machine

    def __missing__(self, value: ir.Value) -> Any:
        return self.machine.constant(value)


class Machine:
    def __init__(self, layout: ir.DataLayout, unset: int | None, steps: int) -> None:
        self.memory = Memory(layout, unset)
        self.output: list[str] = []
        self._constants: dict[ir.Value, Any] = {}
        self.steps_left = steps
        self._functions: dict[int, ir.Function] = {}
        self._blocks: dict[ir.Block, tuple[list[ir.Phi], list[_Row], ir.Instruction]] = {}
        self._frames: list[list[Object]] = []
        self._unwinder = Unwinder(self.memory, self.constant)

    def call(self, function: ir.Function, arguments: Sequence[Any]) -> Any:
        if len(self._frames) > _MOST_CALLS_DEEP:
            raise Unsupported("deep recursion")
        values = _Values(zip(function.arguments, arguments, strict=False))
        values.machine = self
        self.memory.has_guessed |= _has_promise(function.return_attributes, *function.parameter_attributes)
        self._frames.append([])
        try:
            return self._run(function.entry, values)
        except Thrown:
            if function.attributes.has("nounwind"):
                raise Undefined("an exception leaves a nounwind function") from None
            raise
        finally:
            for slot in self._frames.pop():
                slot.alive = False

    def _run(self, block: ir.Block, values: _Values) -> Any:
        source, value_of = block, values.__getitem__
        while True:
            phis, rows, instruction = self._blocks.get(block) or self._prepare(block)
            self.steps_left -= len(rows) + 1
            if self.steps_left < 0:
                raise Unsupported("too many steps")
            if phis:
                values.update([(phi, values[phi.value_from(source)]) for phi in phis])
            terminator = instruction
            try:
                for instruction, step, operands in rows:
                    values[instruction] = step(*map(value_of, operands))
                instruction = terminator
                if isinstance(terminator, ir.Ret):
                    return None if terminator.value is None else values[terminator.value]
                if isinstance(terminator, ir.Resume):
                    raise self._unwinder.resumed(values[terminator.operands[0]])
                source, block = (
                    block,
                    terminator.normal if type(terminator) is ir.Invoke else _target(terminator, values),
                )
            except Thrown as thrown:
                if not isinstance(instruction, ir.Invoke):
                    raise
                pad = instruction.unwind.first_non_phi
                values[pad] = self._unwinder.landed(thrown, pad)
                source, block = block, instruction.unwind
            except Undefined as error:
                if len(error.args) > 1:
                    raise
                raise Undefined(error.args[0], f"@{block.function.name}: {str(instruction).strip()}") from None

    def _prepare(self, block: ir.Block) -> tuple[list[ir.Phi], list[_Row], ir.Instruction]:
        *body, terminator = block.instructions
        rows: list[_Row] = []
        for instruction in block.instructions if isinstance(terminator, ir.Invoke) else body:
            details = instruction.details
            self.memory.has_guessed |= (
                _has_promise(details.return_attributes, *details.argument_attributes)
                or not _PROMISES.isdisjoint(instruction.metadata)
                or (isinstance(instruction, ir.Select | ir.Phi | ir.Call) and bool(details.flags))
            )
            if isinstance(instruction, ir.Call | ir.Invoke):
                rows.append((instruction, self._calling(instruction), [instruction.callee, *instruction.arguments]))
            elif isinstance(instruction, ir.Alloca):
                rows.append((instruction, self._allocating(instruction), ()))
            elif not isinstance(instruction, ir.Phi | ir.LandingPad):
                rows.append((instruction, step_for(instruction, self.memory), instruction.operands))
        self._blocks[block] = [phi for phi in body if isinstance(phi, ir.Phi)], rows, terminator
        return self._blocks[block]

    def _allocating(self, slot: ir.Alloca) -> Step:
        if slot.count is None:
            raise Unsupported("an alloca of varying size")
        layout = self.memory.layout
        size = slot.count * (layout.alloc_size(slot.allocated_type) or 0)
        starts_dead = any(isinstance(user, ir.Call) and user.intrinsic == "lifetime.start" for user in slot.users)

        def allocate() -> int:
            made = self.memory.allocate(size, slot.align or layout.align_of(slot.allocated_type))
            made.alive = not starts_dead
            self._frames[-1].append(made)
            return made.start

        return allocate

    def _calling(self, call: ir.CallBase) -> Step:
        if call.intrinsic:
            step = self._intrinsic(call, call.intrinsic)
            return lambda _, *arguments: step(*arguments)
        count = len(call.arguments)
        defined = [i for i in range(count) if call.argument_attribute(i, "noundef") is not None]
        copied = [i for i in range(count) if call.argument_attribute(i, "byval") is not None]

        def run(address: int, *arguments: Any) -> Any:
            function = self._functions.get(address)
            if function is None or function.function_type is not call.details.element_type:
                raise Undefined("a call of something that is no function of that type")
            if defined and any(arguments[index] is None for index in defined):
                raise Undefined("poison for a noundef parameter")
            if function.is_declaration:
                return self._external(function.name, arguments)
            if copied:
                arguments = tuple(self._copy(each) if i in copied else each for i, each in enumerate(arguments))
            hidden = [slot for slot in self._frames[-1] if slot.alive] if call.tail == "tail" else []
            for slot in hidden:  # Such a call promises to leave its caller's slots alone.
                slot.alive = False
            try:
                return self.call(function, arguments)
            finally:
                for slot in hidden:
                    slot.alive = True

        return run

    def _copy(self, address: int | None) -> int:
        """For `byval`. The copy runs to the end of the object, so it is at least as large as the type."""
        source = self.memory.object_at(address or 0)
        if address is None or source is None:
            raise Undefined("a byval argument that points to nothing")
        made = self.memory.allocate(0, 16)
        made.data = self.memory.read(address, source.start + len(source.data) - address)
        return made.start

    def _intrinsic(self, call: ir.CallBase, name: str) -> Step:
        memory = self.memory

        def mark(*arguments: int | None) -> None:
            if (address := arguments[-1]) is not None and (slot := memory.object_at(address)):
                slot.alive, slot.data = name == "lifetime.start", [memory.unset] * len(slot.data)

        def transfer(target: int | None, source: int | None, size: int | None, _volatile: int) -> None:
            if size is None:
                raise Undefined("a length of poison")
            if not size:
                return
            memory.read(target, size)
            if name == "memcpy" and source and target and 0 < abs(source - target) < size:
                raise Undefined("a memcpy between places that overlap")
            memory.write(target, [source] * size if name == "memset" else memory.read(source, size))

        def assume(condition: int | None) -> None:
            if not condition:
                raise Undefined("an assumption that does not hold")

        steps: dict[str, Step] = dict.fromkeys(("memset", "memcpy", "memmove"), transfer)
        steps |= {"lifetime.start": mark, "lifetime.end": mark, "assume": assume}
        steps["experimental.noalias.scope.decl"] = steps["stackrestore"] = lambda _: None
        steps |= {"stacksave": lambda: 0, "eh.typeid.for.p0": self._unwinder.selector}
        if name in steps:
            return steps[name]
        if name == "fabs" and isinstance(call.type, ir.FloatType):
            magnitude = (1 << call.type.bits - 1) - 1
            return spreading_poison(lambda bits: bits & magnitude)
        if len(call.arguments) != 2 or not isinstance(call.arguments[0].type, ir.IntType):
            raise Unsupported(f"llvm.{name}")
        return spreading_poison(arithmetic.intrinsic(name, call.arguments[0].type.bits))

    def _external(self, name: str, arguments: Sequence[Any]) -> int:
        if name.startswith("__cxa_") and None not in arguments:
            return self._unwinder.call(name, arguments)
        if name == "strlen":
            return len(self._string(arguments[0]))
        if name != "printf" or not arguments:
            raise Unsupported(f"@{name}")
        if None in arguments:
            raise Undefined("poison is printed")
        form = self._string(arguments[0])
        try:
            self.output.append(re.sub("%l+", "%", form.decode()) % tuple(arguments[1:]))
        except (TypeError, ValueError):
            raise Unsupported("this format") from None
        return len(self.output[-1])

    def _string(self, address: int | None) -> bytearray:
        found = bytearray()
        while (byte := self.memory.read(address and address + len(found), 1)[0]) != 0:
            if byte is None:
                raise Undefined("poison in a string")
            found.append(byte)
        return found

    def _evaluate(self, constant: ir.Value) -> Any:
        memory, type = self.memory, constant.type
        match constant:
            case ir.ConstantInt(value):
                return value
            case ir.ConstantFloat():
                bits = bits_of_float(constant)  # None for a NaN, of which any will do.
                return floats.any_nan(type) if bits is None else bits
            case ir.ConstantExpr("splat", [lane]) if isinstance(type, ir.VectorType):
                return (self.constant(lane),) * type.count
            case ir.ZeroInitializer() | ir.Poison() if isinstance(type, ir.VectorType):  # Its lanes may be single bits.
                return (None if isinstance(constant, ir.Poison) else 0,) * type.count
            case ir.Null() | ir.ZeroInitializer() | ir.Undef() | ir.Poison():
                byte = (
                    None if isinstance(constant, ir.Poison) else memory.unset if isinstance(constant, ir.Undef) else 0
                )
                return memory.decode([byte] * memory.size(type), type)
            case ir.ConstantString(data):
                return tuple(data)
            case ir.ConstantAggregate(elements):
                return tuple(map(self.constant, elements))
            case ir.ConstantExpr("getelementptr", operands) if constant.source_type is not None:
                widths = [memory.layout.bit_size(index.type) or 0 for index in operands[1:]]
                step = gep_step(constant.source_type, widths, frozenset(constant.flags), memory)
                return step(*map(self.constant, operands))
            case ir.ConstantExpr("ptrtoint" | "inttoptr", [operand]):
                return self.constant(operand) & (1 << (memory.layout.bit_size(type) or 0)) - 1
            case ir.Function():
                address = memory.allocate(0, 1).start
                self._functions[address] = constant
                return address
            case ir.GlobalAlias() if not constant.is_ifunc:
                return self.constant(constant.aliasee)
            case ir.MetadataValue():
                return 0
            case ir.GlobalVariable(name) if constant.is_declaration and name.startswith("_ZTI"):  # A C++ type.
                return memory.allocate(0, 8).start
            case ir.GlobalVariable() if constant.initializer is not None:
                held = constant.value_type
                made = memory.allocate(
                    memory.layout.alloc_size(held) or 0, constant.align or memory.layout.align_of(held)
                )
                self._constants[constant] = made.start  # The initialiser may name the variable.
                memory.write(made.start, memory.encode(self.constant(constant.initializer), held))
                made.writable = not constant.is_constant
                return made.start
        raise Unsupported(str(constant))

    def constant(self, constant: ir.Value) -> Any:
        if constant not in self._constants:
            self._constants[constant] = self._evaluate(constant)
        return self._constants[constant]


def _has_promise(*lists: ir.Attributes) -> bool:
    return any(attributes.has(name) for attributes in lists if attributes for name in _PROMISES)


def _target(terminator: ir.Instruction, values: _Values) -> ir.Block:
    if isinstance(terminator, ir.Br):
        return terminator.target
    if isinstance(terminator, ir.Unreachable):
        raise Undefined("unreachable code is reached")
    if not isinstance(terminator, ir.CondBr | ir.Switch):
        raise Unsupported(terminator.opcode)
    tested = values[terminator.operands[0]]
    if tested is None:
        raise Undefined("a branch on poison")
    if isinstance(terminator, ir.CondBr):
        return terminator.if_true if tested else terminator.if_false
    return next((target for label, target in terminator.cases if label.value == tested), terminator.default)
