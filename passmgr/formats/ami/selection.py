"""A function to a `Program` in SSA form, with LLVM's parallel phis. Only the registers of stack slots are reassigned.

Undef and poison may be any value, and become 0.
"""

from __future__ import annotations

from collections.abc import Mapping

from passmgr import ir
from passmgr.errors import IRError
from passmgr.formats.ami import intrinsics
from passmgr.formats.ami.integers import Integers
from passmgr.formats.ami.names import Namer
from passmgr.formats.ami.program import BITS, Block, Operand, Program, Statement
from passmgr.ir import I1, ConstantInt, Function, Instruction, IntType, Value
from passmgr.ir.basics.spelling import unquote_bytes

_HINTS = frozenset({"assume", "lifetime.start", "lifetime.end", "donothing"})
_EXTREMES = {"smax": "sgt", "smin": "slt", "umax": "ugt", "umin": "ult"}


class Selection:
    def __init__(self, function: Function, block_notes: Mapping[str, list[str]]) -> None:
        self.program = Program(function.module.path)
        self.registers, self.labels = Namer(), Namer()
        self.slots: set[str] = set()
        self._function = function
        self._integers = Integers(self._emit)
        self._values: dict[Value, Operand] = {}
        self._sources: dict[ir.Block, dict[str, ir.Block]] = {}  # The labels that lead to a block, and whose they are.
        self._phis: list[tuple[ir.Phi, Statement]] = []

        order = function.reverse_postorder()
        self._starts = {block: self.labels.fresh(block.name or f"b{n}") for n, block in enumerate(order)}
        for block in order:
            self._open(self._starts[block])
            self._block.notes = block_notes.get(block.name or "", [])
            for instruction in block.instructions:
                self._current = instruction
                self._select_current()
        for phi, statement in self._phis:
            self._current, sources = phi, self._sources[phi.block]
            statement.labels = list(sources)
            statement.operands = [self._operand(phi.value_from(source)) for source in sources.values()]

    def _select_current(self) -> None:
        instruction, block = self._current, self._block
        count = len(block.statements)
        result = self._select(instruction)
        last = self._block.statements[-1] if self._block is not block or len(block.statements) > count else None
        if last is not None and (node := instruction.get_metadata(intrinsics.NOTES)):
            strings = self._function.module.metadata.operands(node)
            last.notes = tuple([_text(string[1:]) for string in strings if string.startswith('!"')])
        if result is None:
            return
        if last is not None and last.target == result:
            result = last.target = self.registers.fresh(_name_for(instruction))
        self._values[instruction] = result

    def _select(self, instruction: Instruction) -> Operand | None:
        integers, operand, bits = self._integers, self._operand, self._bits
        match instruction:
            case ir.BinaryOp(lhs, rhs):
                return integers.binary(instruction.opcode, operand(lhs), operand(rhs), bits(lhs))
            case ir.ICmp("ne", ir.ZExt(flag, _), ConstantInt(0)) if flag.type is I1:
                return operand(flag)
            case ir.ICmp(predicate, lhs, rhs):
                return integers.compare(predicate, operand(lhs), operand(rhs), bits(lhs))
            case ir.ZExt(value, _) | ir.Freeze(value):
                bits(instruction)
                return operand(value)
            case ir.SExt(value, _):
                return integers.truncate(integers.signed(operand(value), bits(value)), bits(instruction))
            case ir.Trunc(value, _):
                return integers.truncate(operand(value), bits(instruction))
            case ir.Select(condition, if_true, if_false):
                return self._choose(operand(condition), operand(if_true), operand(if_false), bits(instruction))
            case ir.Phi():
                bits(instruction)
                result = self._assign("phi")
                self._phis.append((instruction, self._block.statements[-1]))
                return result
            case ir.Alloca() if instruction.count == 1:
                slot = self.registers.fresh(instruction.name or "slot")
                self.slots.add(slot)
                return slot
            case ir.Load(pointer):
                return self._assign("copy", self._slot(pointer, instruction))
            case ir.Store(value, pointer):
                self._add(Statement("copy", self._slot(pointer, value), [operand(value)]))
            case ir.Call():
                return self._call(instruction)
            case ir.Br(target):
                self._add(Statement("goto", labels=[self._edge(target)]))
            case ir.CondBr(condition, if_true, if_false):
                self._add(Statement("branch", None, [operand(condition)], map(self._edge, (if_true, if_false))))
            case ir.Switch(value, default, cases):
                for label, target in cases:
                    following = self.labels.fresh(self._starts[instruction.block])
                    matches = self._emit(operand(value), "==", operand(label))
                    self._add(Statement("branch", None, [matches], [self._edge(target), following]))
                    self._open(following)
                self._add(Statement("goto", labels=[self._edge(default)]))
            case ir.Ret(None | ConstantInt(0)) | ir.Unreachable():
                self._add(Statement("exit"))
            case ir.Ret():
                raise self._refusal("a program's exit status is always 0")
            case _:
                raise self._refusal("it has no such instruction")
        return None

    def _call(self, call: ir.Call) -> Operand | None:
        name = intrinsics.intrinsic_name(call.called_function)
        if call.intrinsic in _HINTS:
            return None
        if name is None and call.intrinsic not in (*_EXTREMES, "abs", "expect"):
            raise self._refusal("it has no calls")
        arguments = [self._operand(argument) for argument in call.arguments]
        if name in intrinsics.OPERATORS:
            return self._assign(intrinsics.OPERATORS[name], *arguments)
        if name == "read":
            return self._assign("read")
        if name == "write":
            self._add(Statement("write", operands=arguments))
        elif name == "brkpt":
            wanted = (call.details.attributes.get(intrinsics.BREAKPOINT_NAME) or "").strip('"')
            self._add(Statement("brkpt", labels=[Namer().fresh(_text(f'"{wanted}"') or "stop")]))
        elif name == "unassigned":
            register = self.registers.fresh("unassigned")
            self._add(Statement("copy", register, [register]))
        elif call.intrinsic == "expect":
            return arguments[0]
        else:
            bits = self._bits(call)
            a, b = arguments
            if call.intrinsic == "abs":
                b = self._integers.binary("sub", 0, a, bits)
            return self._choose(
                self._integers.compare(_EXTREMES.get(str(call.intrinsic), "sgt"), a, b, bits), a, b, bits
            )
        return None

    def _choose(self, condition: Operand, if_true: Operand, if_false: Operand, bits: int) -> Operand:
        """A select: arithmetic where one instruction does it, else a branch and a phi."""
        if if_false == 0:
            return condition if if_true == 1 else self._emit(condition, "&" if bits == 1 else "*", if_true)
        if isinstance(if_false, int) and isinstance(if_true, int) and abs(if_true - if_false) == 1:
            return self._emit(if_false, "+" if if_true > if_false else "-", condition)
        if bits == 1:
            if if_true == 1:
                return self._emit(condition, "|", if_false)
            if if_true == 0 or if_false == 1:
                return self._emit(condition, "<", if_false) if if_true == 0 else self._emit(condition, "<=", if_true)
        source, stem = self._block.label, self._starts[self._current.block]
        arm, join = self.labels.fresh(stem), self.labels.fresh(stem)
        self._add(Statement("branch", None, [condition], [arm, join]))
        self._open(arm)
        self._add(Statement("goto", labels=[join]))
        self._open(join)
        result = self._assign("phi", if_true, if_false)
        self._block.statements[-1].labels = [arm, source]
        return result

    def _operand(self, value: Value) -> Operand:
        bits = self._bits(value)
        if isinstance(value, ConstantInt):
            return value.signed if bits == BITS else value.value
        if isinstance(value, ir.Undef | ir.Poison):
            return 0
        if value not in self._values:
            raise self._refusal("its operands are only numbers and the results of instructions")
        return self._values[value]

    def _bits(self, value: Value) -> int:
        if not isinstance(value.type, IntType) or value.type.bits > BITS:
            raise self._refusal(f"it has only integers of up to {BITS} bits, not {value.type}")
        return value.type.bits

    def _slot(self, pointer: Value, moved: Value) -> str:
        self._bits(moved)
        if not isinstance(pointer, ir.Alloca) or pointer.allocated_type is not moved.type:
            raise self._refusal("it has no memory, other than a slot that is loaded and stored whole")
        return str(self._values[pointer])

    def _edge(self, target: ir.Block) -> str:
        self._sources.setdefault(target, {})[self._block.label] = self._current.block
        return self._starts[target]

    def _open(self, label: str) -> None:
        self._block = self.program.blocks[label] = Block(label)

    def _emit(self, a: Operand, operator: str, b: Operand) -> Operand:
        return self._assign(operator, a, b)

    def _assign(self, op: str, *operands: Operand) -> str:
        target = self.registers.fresh("t")
        self._add(Statement(op, target, operands))
        return target

    def _add(self, statement: Statement) -> None:
        self._block.statements.append(statement)

    def _refusal(self, reason: str) -> IRError:
        return IRError(f"cannot write '{self._current}' as ami: {reason}")


def _name_for(instruction: Instruction) -> str:
    """A comparison is read as `%c.bit` and its extension `%c`; one register holds both."""
    return (instruction.name or "").removesuffix(".bit" if instruction.type is I1 else "") or "v"


def _text(quoted: str) -> str:
    return unquote_bytes(quoted).decode("utf-8", "replace")
