"""A `Program` to a module with one function, `i32 @main()`.

A register in SSA form becomes a value. Any other gets a stack slot, for `mem2reg` to promote.

Using a register that is not assigned is a run error, which undef would not be. So where some path allows that, the
register also gets a flag, and the use a branch to a block that calls `@ami.unassigned`.
"""

from __future__ import annotations

from functools import cached_property

from passmgr import ir
from passmgr.formats.ami import intrinsics
from passmgr.formats.ami.assignment import Assignments
from passmgr.formats.ami.program import Block, Operand, Program, Statement
from passmgr.ir import FALSE, I1, I32, I128, TRUE, Builder, ConstantInt, Instruction, Module, Phi, Value
from passmgr.ir.basics.spelling import quote
from passmgr.ir.internals import format_data

_ARITHMETIC = {"+": ir.Add, "-": ir.Sub, "*": ir.Mul, "&": ir.And, "|": ir.Or, "^": ir.Xor}
_PREDICATES = {"==": "eq", "!=": "ne", "<": "slt", "<=": "sle"}
_INTRINSICS = {operator: name for name, operator in intrinsics.OPERATORS.items()}
_ZERO = ConstantInt(I128, 0)


def lower(program: Program) -> Module:
    """The LLVM module that does what an ami program does."""
    return _Lowering(program).run()


class _Lowering:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.assignments = Assignments(program)
        self.module = Module(program.path)
        self.function = self.module.add_function("main", ir.FunctionType(I32, ()), "external")
        reentered = bool(program.predecessors()[program.entry.label])
        self.prologue = self.function.add_block("entry") if reentered else None  # LLVM's entry has no predecessors.
        self.starts = {label: self.function.add_block(label) for label in program.blocks}
        self.ends: dict[str, ir.Block] = {}  # A check splits a block.
        self.values: dict[str, Value] = {}
        self.slots: dict[str, ir.Alloca] = {}
        self.flags: dict[str, ir.Alloca] = {}
        self.phis: list[tuple[Statement, Phi, Phi | None]] = []
        self.block = self.function.entry

    def run(self) -> Module:
        self._allocate()
        if self.prologue is not None:
            self.prologue.append(ir.Br(self.starts[self.program.entry.label]))
        for block in self.program.reverse_postorder():
            self._lower_block(block)
        for statement, phi, check in self.phis:
            self._fill_phi(statement, phi, check)
        notes = {label: block.notes for label, block in self.program.blocks.items() if block.notes}
        format_data(self.module)[intrinsics.NOTES] = (self.program.notes, notes)
        return self.module

    def _allocate(self) -> None:
        doubted = {statement.operands[index] for statement, index in self.assignments.doubtful}
        named = (
            register
            for block in self.program.blocks.values()
            for statement in block.statements
            for register in (*statement.operands, statement.target)
            if isinstance(register, str) and register not in self.assignments.single
        )
        for register in dict.fromkeys(named):
            self.slots[register] = self.block.append(ir.Alloca(I128, name=register))
            if register in doubted:
                self.flags[register] = self.block.append(ir.Alloca(I1, name=f"{register}.assigned"))
        for register, flag in self.flags.items():
            self.block.append(ir.Store(_ZERO, self.slots[register]))
            self.block.append(ir.Store(FALSE, flag))

    def _lower_block(self, block: Block) -> None:
        self.block = self.starts[block.label]
        for statement in block.statements:
            if statement.op == "phi":
                result = self._phi(statement, self.starts[block.label])
            else:
                result = self._lower(statement, [self._use(statement, n) for n in range(len(statement.operands))])
            if statement.notes and statement.op != "copy" and isinstance(result, Instruction):
                strings = ", ".join(f"!{quote(note)}" for note in statement.notes)
                result.set_metadata(intrinsics.NOTES, self.module.metadata.add(f"!{{{strings}}}"))
            if statement.op in _PREDICATES:
                result = self.block.append(ir.ZExt(result, I128, name=statement.target))
            if statement.target is not None:
                self._assign(statement.target, result)
        self.ends[block.label] = self.block

    def _lower(self, statement: Statement, operands: list[Value]) -> Value:
        op, name, add = statement.op, statement.target, self.block.append
        if op == "copy":
            return operands[0]
        if op in _ARITHMETIC:
            return add(_ARITHMETIC[op](operands[0], operands[1], name=name))
        if op in _PREDICATES:
            return add(ir.ICmp(_PREDICATES[op], operands[0], operands[1], name=f"{name}.bit"))
        if op == "goto":
            return add(ir.Br(self.starts[statement.labels[0]]))
        if op == "branch":
            if_true, if_false = map(self.starts.__getitem__, statement.labels)
            return add(ir.CondBr(self._truth(operands[0]), if_true, if_false))
        if op == "exit":
            return add(ir.Ret(ConstantInt(I32, 0)))
        call = ir.Call(intrinsics.declare(self.module, _INTRINSICS.get(op, op)), operands, name=name)
        if op == "brkpt":
            attribute = f"{intrinsics.BREAKPOINT_NAME}={quote(statement.labels[0])}"
            call.set_details(call.details._replace(attributes=ir.Attributes([attribute])))
        elif op in ("/", "%") and isinstance(operands[1], ConstantInt) and operands[1].value:
            call.set_details(call.details._replace(attributes=ir.Attributes(["willreturn"])))
        return add(call)

    def _truth(self, value: Value) -> Value:
        if isinstance(value, ConstantInt):
            return TRUE if value.value else FALSE
        return value.value if isinstance(value, ir.ZExt) else self.block.append(ir.ICmp("ne", value, _ZERO))

    def _use(self, statement: Statement, index: int) -> Value:
        operand = statement.operands[index]
        if (statement, index) in self.assignments.doubtful:
            self._require(self.block.append(ir.Load(I1, self.flags[str(operand)])))
        return self._value(operand, self.block)

    def _value(self, operand: Operand, block: ir.Block) -> Value:
        if isinstance(operand, int):
            return ConstantInt(I128, operand)
        return Builder.at_end(block).load(I128, self.slots[operand]) if operand in self.slots else self.values[operand]

    def _assign(self, register: str, value: Value) -> None:
        if register not in self.slots:
            self.values[register] = value
            return
        self.block.append(ir.Store(value, self.slots[register]))
        if register in self.flags:
            self.block.append(ir.Store(TRUE, self.flags[register]))

    def _require(self, condition: Value) -> None:
        rest = self.function.add_block(after=self.block)
        self.block.append(ir.CondBr(condition, rest, self._failure))
        self.block = rest

    @cached_property
    def _failure(self) -> ir.Block:
        block = self.function.add_block("unassigned")
        block.append(ir.Call(intrinsics.declare(self.module, "unassigned")))
        block.append(ir.Unreachable())
        return block

    def _phi(self, statement: Statement, start: ir.Block) -> Value:
        """An operand has the value that it had on entry to the block, so the choice can be made at the top.

        The assignment, and any error, stay where the statement is.
        """
        if not statement.operands:  # It is in an entry that nothing leads back to.
            self._require(FALSE)
            return _ZERO
        phi = self._add_phi(Phi(I128, name=statement.target), start)
        doubts = ((statement, index) in self.assignments.doubtful for index in range(len(statement.operands)))
        check = None
        if start is self.starts[self.program.entry.label] or any(doubts):
            check = self._add_phi(Phi(I1), start)
            self._require(check)
        self.phis.append((statement, phi, check))
        return phi

    def _add_phi(self, phi: Phi, start: ir.Block) -> Phi:
        if self.phis and self.phis[-1][1].block is start:
            return phi.insert_after(self.phis[-1][1])
        return start.prepend(phi)

    def _fill_phi(self, statement: Statement, phi: Phi, check: Phi | None) -> None:
        for index, (operand, label) in enumerate(zip(statement.operands, statement.labels, strict=True)):
            source = self.ends[label]
            phi.set_incoming(source, self._value(operand, source))
            if check is not None:
                doubtful = (statement, index) in self.assignments.doubtful
                check.set_incoming(
                    source, Builder.at_end(source).load(I1, self.flags[str(operand)]) if doubtful else TRUE
                )
        if check is not None and self.prologue is not None and phi.block.edges_from(self.prologue):
            phi.set_incoming(self.prologue, _ZERO)
            check.set_incoming(self.prologue, FALSE)
