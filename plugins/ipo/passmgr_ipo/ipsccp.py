"""Sparse conditional constant propagation, across calls (Wegman and Zadeck, 1991).

    define internal i32 @scale(i32 %x, i32 %by) ...     ; %by becomes 4
    call i32 @scale(i32 %a, i32 4)
    call i32 @scale(i32 %b, i32 4)

Every value starts as "not yet seen", and every block as dead. Values flow into the parameters of a function whose calls
are all in sight, out of a function whose body is exact, and through a local variable that is only loaded and stored.
"""

from __future__ import annotations

from typing import Any, Final

import passmgr
from passmgr.ir import (
    TRUE,
    VOID,
    Block,
    CallBase,
    CondBr,
    Constant,
    ConstantInt,
    Function,
    Global,
    GlobalVariable,
    Instruction,
    Load,
    Local,
    Module,
    Phi,
    PointerType,
    Poison,
    Ret,
    Store,
    Switch,
    Undef,
    Value,
)
from passmgr.ir.folding import simplify
from passmgr.ir.semantics import has_constants, must_precede_ret
from passmgr_ipo.attributes.effects import blur_argument_memory
from passmgr_ipo.linkage import (
    globals_in,
    has_exact_body,
    has_only_known_calls,
    is_passed_in_memory,
    is_private_memory,
    is_same_everywhere,
)

_VARYING: Final[Any] = object()
_ABSORBING = frozenset({"and", "or", "mul", "select", "icmp"})  # One constant operand may settle these.


class IPSCCP(passmgr.ModulePass):
    """Propagate constants through arguments, results and variables, and fold the branches that they decide."""

    name = "ipsccp"
    adds_effects = False

    def run(self, module: Module, analyses: passmgr.Analyses) -> None:
        """Solve for the whole module, then rewrite."""
        solver = _Solver(module)
        solver.solve()
        for function in module.definitions:
            if function.entry in solver.live and not function.attributes.has("optnone"):
                self._rewrite(function, solver)

    def _rewrite(self, function: Function, solver: _Solver) -> None:
        for argument in function.arguments:
            if argument.is_used and (constant := solver.constant(argument)):
                if isinstance(argument.type.scalar, PointerType):
                    blur_argument_memory(function)
                argument.replace_uses(constant)
                self.count("arguments replaced")
        for block in [block for block in function.blocks if block in solver.live]:
            for instruction in block.instructions:
                if instruction.is_used and (constant := solver.constant(instruction)):
                    instruction.replace_uses(constant)
                    self.count("instructions replaced")
                    if instruction.is_removable:
                        instruction.erase()
        for block in function.blocks:
            branch = block.terminator
            if isinstance(branch, CondBr | Switch) and isinstance(chooser := branch.operands[0], ConstantInt):
                block.jump_to(_target(branch, chooser))
                self.count("branches folded")
        function.remove_unreachable_blocks()


class _Solver:
    """A cell holds nothing, then perhaps undef, then one constant, and last `_VARYING`.

    Arguments and instructions have cells. So has a function, for its result, and a variable, for its contents.
    """

    def __init__(self, module: Module) -> None:
        self.live: set[Block] = set()
        self._reached: set[Block] = set()  # Also those that wait in `_new_blocks`.
        self._cells: dict[Value, Any] = {}
        self._edges: set[tuple[Block, Block]] = set()
        self._changed: list[Value] = []
        self._new_blocks: list[Block] = []
        self._readers: dict[
            Value, dict[Instruction, None]
        ] = {}  # The calls and the loads that take each global's cell.
        self._called: set[Function] = set()
        for function in module.definitions:
            if has_exact_body(function) and not function.attributes.has("presplitcoroutine"):
                self._readers[function] = {}
            if has_only_known_calls(function):
                self._called.add(function)
            else:
                self._cells.update(dict.fromkeys(function.arguments, _VARYING))
                self._reach(function.entry)
            if function.attributes.has("optnone"):  # It is not rewritten, so an undef in it need not be what we chose.
                self._cells.update(dict.fromkeys(function.instructions(), _VARYING))
        for variable in filter(_is_only_loaded_and_stored, module.variables):
            self._readers[variable] = {}
            self._lower(variable, variable.initializer)

    def constant(self, value: Value) -> Constant | None:
        held = self._cells.get(value) if isinstance(value, Local) else None
        return held if isinstance(held, Constant) and not isinstance(held, Undef | Poison) else None

    def solve(self) -> None:
        cells, live = self._cells, self.live
        while self._changed or self._new_blocks:
            while self._changed:
                value = self._changed.pop()
                for user in value.users if isinstance(value, Local) else self._readers[value]:
                    if type(user) is Phi:
                        self._visit_phi(user, value)
                    elif user.block in live and (cells.get(user) is not _VARYING or isinstance(user, CallBase)):
                        self._visit(user)
            if self._new_blocks:
                block = self._new_blocks.pop()
                live.add(block)
                for instruction in block.instructions:
                    if type(instruction) is not Phi:
                        self._visit(instruction)

    def _held(self, value: Value) -> Any:
        return value if isinstance(value, Constant) else self._cells.get(value)

    def _lower(self, cell: Value, new: Any) -> None:
        old = self._cells.get(cell)
        if new is None or new is old or old is _VARYING or (old is not None and type(new) in (Undef, Poison)):
            return
        if new is not _VARYING and not ((old is None or type(old) in (Undef, Poison)) and _can_travel(new)):
            new = _VARYING
        self._cells[cell] = new
        self._changed.append(cell)

    def _reach(self, block: Block) -> None:
        if block not in self._reached:
            self._reached.add(block)
            self._new_blocks.append(block)

    def _take_edge(self, source: Block, target: Block) -> None:
        if (source, target) not in self._edges:
            self._edges.add((source, target))
            self._reach(target)
            for phi in target.phis:
                self._lower(phi, self._held(phi.value_from(source)))

    def _visit_phi(self, phi: Phi, changed: Value) -> None:
        if self._cells.get(phi) is not _VARYING and any(
            value is changed and (source, phi.block) in self._edges for value, source in phi.incoming
        ):
            self._lower(phi, self._cells[changed])

    def _visit(self, instruction: Instruction) -> None:
        operands = instruction.operands
        if isinstance(instruction, CallBase):
            self._visit_call(instruction)
        elif type(instruction) is Load and operands[0] in self._readers and isinstance(operands[0], GlobalVariable):
            self._read(instruction, operands[0])
        elif instruction.type is not VOID:
            self._evaluate(instruction)
        elif type(instruction) is Store:
            if isinstance(operands[1], GlobalVariable) and operands[1] in self._readers:
                self._lower(operands[1], self._held(operands[0]))
        elif type(instruction) is Ret and operands and instruction.function in self._readers:
            self._lower(instruction.function, self._held(operands[0]))
        if instruction.is_terminator:
            self._visit_terminator(instruction)

    def _visit_terminator(self, terminator: Instruction) -> None:
        block = terminator.block
        targets = block.successors
        if isinstance(terminator, CondBr | Switch):
            chooser = self._held(terminator.operands[0])
            targets = (
                () if chooser is None else (_target(terminator, chooser),) if type(chooser) is ConstantInt else targets
            )
        for target in targets:
            self._take_edge(block, target)

    def _visit_call(self, call: CallBase) -> None:
        callee = call.called_function
        if callee is not None and callee in self._called:
            self._reach(callee.entry)
            for parameter, argument in zip(callee.arguments, call.operands, strict=False):
                if self._cells.get(parameter) is not _VARYING:
                    self._lower(parameter, _VARYING if is_passed_in_memory(parameter) else self._held(argument))
        if call.type is VOID:
            return
        if must_precede_ret(call) or call.details.bundles:
            self._lower(call, _VARYING)
        elif callee is not None and callee in self._readers:
            self._read(call, callee)
        elif call.intrinsic:
            self._evaluate(call)
        else:
            self._lower(call, _VARYING)

    def _read(self, reader: Instruction, cell: Global) -> None:
        self._readers[cell][reader] = None
        self._lower(reader, self._cells.get(cell))

    def _evaluate(self, instruction: Instruction) -> None:
        held = list(map(self._held, instruction.operands))
        if None in held:
            return
        result = None
        if held.count(_VARYING) < len(held) and (_VARYING not in held or instruction.opcode in _ABSORBING):
            result = simplify(
                instruction, [self.constant(each) or each for each in instruction.operands], use_undef=False
            )
        self._lower(
            instruction, result if isinstance(result, Constant) and type(result) not in (Undef, Poison) else _VARYING
        )


def _target(branch: CondBr | Switch, chooser: ConstantInt) -> Block:
    if isinstance(branch, Switch):
        return branch.target_for(chooser)
    return branch.if_true if chooser is TRUE else branch.if_false


def _can_travel(constant: Constant) -> bool:
    return type(constant) is ConstantInt or (has_constants(constant.type) and is_same_everywhere(constant))


def _is_only_loaded_and_stored(variable: GlobalVariable) -> bool:
    if variable.is_constant or not is_private_memory(variable):
        return False
    for user in variable.users:
        if not isinstance(user, Load | Store) or not user.is_simple or user.pointer is not variable:
            return False
        stored = user.operands[0] if isinstance(user, Store) else None
        if user.access_type is not variable.value_type or (stored and variable in globals_in(stored)):
            return False
    return True
