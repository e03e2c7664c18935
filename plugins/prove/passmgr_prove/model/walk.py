"""Run a function on every input at once: each block is modelled once for each turn of the loops that it is in."""

from __future__ import annotations

import heapq
from collections import defaultdict
from dataclasses import replace

from passmgr import ir
from passmgr.analyses import Loop, LoopForest
from passmgr_prove.logic import terms
from passmgr_prove.logic.terms import FALSE, TRUE, Term, TooLarge, any_of, apply, eq
from passmgr_prove.model import accesses, calls, library, operations, promises
from passmgr_prove.model.side import Exit, Side, State, Step, meet, merged_exit
from passmgr_prove.model.values import Lane, NotModelled, Value, scalars_of, used_together

_MOST_STEPS = 12_000
_MOST_CERTAIN_TURNS = 300
_MOST_CALLS_DEEP = 4
_TRANSFERS = ("memcpy", "memcpy.inline", "memmove", "memset", "memset.inline")
_IDLE = ("donothing", "experimental.noalias.scope.decl")

_Position = tuple[int, ...]
"""How often an irreducible cycle has closed; the header and turn of each loop round a block; and the block.

Blocks go by their places in reverse postorder, so every edge leads to a greater position.
"""


def run(side: Side) -> None:
    """Model the side's own function."""
    function = side.function
    arguments = [
        promises.kept(side, promises.in_attributes([each.attributes]), each.type, value, f"parameter {each.index + 1}")
        for each, value in zip(function.arguments, side.world.arguments, strict=True)
    ]
    exits = _Frame(side, function, arguments, ()).run()
    for exit in exits:
        side.state, side.at = exit.state, exit.at
        for lane in exit.value:
            if lane.tag is not None:
                promises.capture(side, lane.tag, "ret")
        for argument, value in zip(function.arguments, arguments, strict=True):
            if exit.ending == "returns" and argument.attributes.has("returned") and value != exit.value:
                side.unmodelled("returned", key=side.is_source)
    side.exits += exits
    for exit in side.exits if function.attributes.has("willreturn") else ():
        side.state, side.at = exit.state, exit.at
        side.undefined(terms.truth(exit.ending == "never returns"), "a willreturn function does not return")


class _Frame:
    def __init__(
        self, side: Side, function: ir.Function, arguments: list[Value], callers: tuple[ir.Function, ...]
    ) -> None:
        self._side, self._function, self._callers = side, function, (*callers, function)
        self._values: dict[ir.Value, Value] = dict(zip(function.arguments, arguments, strict=True))
        self._blocks = function.reverse_postorder()
        self._places = {block: index for index, block in enumerate(self._blocks)}
        has_cycle = any(self._places[to] <= place for block, place in self._places.items() for to in block.successors)
        self._loops = LoopForest(function, ir.DominatorTree.of(function)) if has_cycle else None
        self._arrivals: defaultdict[_Position, list[State]] = defaultdict(list)
        self._queue: list[_Position] = []
        self._guards: dict[_Position, Term] = {}
        self._exits: list[Exit] = []

    def run(self) -> list[Exit]:
        """The ways in which it returns or unwinds."""
        side = self._side
        self._arrive((0, 0), replace(side.state, carried={}))
        while self._queue:
            position = heapq.heappop(self._queue)
            side.state = meet(self._arrivals.pop(position))
            self._guards[position] = side.state.guard
            if len(side.steps) + len(self._guards) > _MOST_STEPS:
                raise TooLarge("the function is too large, once its loops are unrolled")
            self._run_block(position)
        return self._exits

    def _arrive(self, position: _Position, state: State) -> None:
        if position not in self._arrivals:
            heapq.heappush(self._queue, position)
        self._arrivals[position].append(state)

    def _run_block(self, position: _Position) -> None:
        side, block = self._side, self._blocks[position[-1]]
        carried, phis = dict(side.state.carried), block.phis
        incoming = {phi: carried.pop(phi) for phi in phis}
        side.state.carried = carried
        for instruction in block.instructions:
            side.at, guard = instruction, side.state.guard
            if guard is FALSE:
                return
            if isinstance(instruction, ir.Phi):
                value = operations.with_flags(side, instruction, incoming[instruction])
            elif isinstance(instruction, ir.Call | ir.Invoke):
                value = self._call(position, instruction)
            elif isinstance(instruction, ir.Terminator):
                self._leave(position, instruction)
                return
            else:
                value = self._compute(position, instruction)
            side.steps.append(Step(instruction, guard, value))
            self._values[instruction] = value
            if self._loops and self._outlives_its_turn(instruction, self._loops):
                side.state.carried = {**side.state.carried, instruction: value}
            if isinstance(instruction, ir.Invoke):
                self._jump(position, instruction.normal, side.state)

    def _outlives_its_turn(self, instruction: ir.Instruction, loops: LoopForest) -> bool:
        home, loop = instruction.block, loops.innermost(instruction.block)
        if loops.irreducible_edges:
            return any(user.block is not home for user in instruction.users)
        return loop is not None and any(user.block not in loop for user in instruction.users)

    def _value(self, value: ir.Value, state: State) -> Value:
        if isinstance(value, ir.Local):
            return state.carried.get(value) or self._values[value]
        return () if value.type is ir.METADATA else self._side.world.constants.value(value)

    def _operands(self, values: list[ir.Value]) -> list[Value]:
        return used_together(self._value(each, self._side.state) for each in values)

    def _compute(self, position: _Position, instruction: ir.Instruction) -> Value:
        side = self._side
        if isinstance(instruction, ir.LandingPad):
            return self._land(instruction)
        operands = self._operands(list(instruction.operands))
        if isinstance(instruction, ir.Alloca):
            return accesses.allocate(side, instruction, operands)
        if isinstance(instruction, ir.Load) and instruction.is_simple:
            return accesses.load(side, instruction, operands[0][0])
        if isinstance(instruction, ir.Store) and instruction.is_simple:
            accesses.store(side, instruction, self._value(instruction.value, side.state), operands[1][0])
            return ()
        if isinstance(instruction, ir.MemoryAccess | ir.Fence | ir.VAArg):
            return calls.ordered_access(side, instruction, operands)
        return operations.evaluate(side, instruction, operands)

    def _land(self, pad: ir.LandingPad) -> Value:
        side, scalars = self._side, scalars_of(pad.type)
        if not scalars or scalars[0] is not ir.PTR or ir.PTR in scalars[1:] or not side.state.exception:
            raise NotModelled(f"a landingpad of type {pad.type}")
        clauses, (exception,) = (pad.details.clauses, tuple(map(str, pad.operands))), side.state.exception
        side.callees["landingpad"].add((clauses, pad.flags))
        if not pad.flags and not any(isinstance(clause, ir.Null) for clause in pad.operands):
            is_caught = apply(("catches", clauses), 1, exception.bits)
            self._unwind(pad, side.state.where(~is_caught))
            side.state = side.state.where(is_caught)
        widths = [side.world.encoding.width(scalar) for scalar in scalars[1:]]
        return (exception, *(Lane(apply(("selector", clauses), width, exception.bits)) for width in widths))

    def _call(self, position: _Position, call: ir.Call | ir.Invoke) -> Value:
        side, callee, name = self._side, call.called_function, call.intrinsic
        declared = callee.parameter_attributes if callee is not None and not name else ()
        arguments = [self._value(each, side.state) for each in call.operands[:-1]]
        if name:
            arguments = used_together(arguments)
        for index, own in enumerate(call.argument_attributes):
            promised = promises.in_attributes([own, *declared[index : index + 1]])
            arguments[index] = promises.kept(
                side, promised, call.arguments[index].type, arguments[index], f"argument {index + 1}"
            )
        result = self._intrinsic(call, name, arguments) if name else library.evaluate(side, call, arguments)
        if result is None:
            result, unwinding = self._call_function(call, arguments)
            if unwinding is not None and isinstance(call, ir.Invoke):
                self._jump(position, call.unwind, unwinding)
            elif unwinding is not None:
                self._unwind(call, unwinding)
            side.at, result = call, operations.with_flags(side, call, result)
        lists = [call.return_attributes, *([callee.return_attributes] if callee is not None and not name else [])]
        return promises.kept(
            side, promises.in_attributes(lists) + promises.in_metadata(call), call.type, result, "the result"
        )

    def _intrinsic(self, call: ir.CallBase, name: str, arguments: list[Value]) -> Value | None:
        if name in _TRANSFERS and not call.is_volatile:
            accesses.transfer(self._side, call, arguments)
        elif name in ("lifetime.start", "lifetime.end"):
            accesses.mark_lifetime(self._side, arguments[-1][0], name == "lifetime.start")
        elif name == "assume":
            operations.assume(self._side, call, arguments)
        elif name not in _IDLE:
            return operations.intrinsic(self._side, call, name, arguments)
        return ()

    def _call_function(self, call: ir.CallBase, arguments: list[Value]) -> tuple[Value, State | None]:
        side, target = self._side, call.callee
        if call.has_attribute("returns_twice") or call.has_attribute("convergent"):
            raise NotModelled("a call that is convergent or returns twice")
        if isinstance(target, ir.InlineAsm):
            return calls.call_unknown(side, call, target.text, arguments)
        callee = target if isinstance(target, ir.Function) else calls.resolved(side, self._value(target, side.state)[0])
        if not (isinstance(callee, ir.Function) and self._can_follow(call, callee)):
            return calls.call_unknown(side, call, callee, arguments)
        outer = side.state
        exits = _Frame(side, callee, arguments, self._callers).run()
        returns, unwinds = ([exit for exit in exits if exit.ending == ending] for ending in ("returns", "unwinds"))
        states = [
            replace(meet([exit.state for exit in each]), carried=outer.carried) if each else None
            for each in (returns, unwinds)
        ]
        side.state = states[0] or outer.where(FALSE)
        return merged_exit(returns).value if returns else side.world.unknown(
            "nothing", call.type, (), {}, None
        ), states[1]

    def _can_follow(self, call: ir.CallBase, callee: ir.Function) -> bool:
        """Promises that the callee makes of itself would go unchecked, so it must make none about memory."""
        if not self._side.world.setting.follows_calls or callee.is_declaration or callee.is_interposable:
            return False
        special = (*calls.UNMODELLED_OF_POINTERS, "byval", "captures", "readonly", "readnone", "writeonly")
        return (
            len(self._callers) < _MOST_CALLS_DEEP
            and callee not in self._callers
            and callee is call.callee
            and callee.function_type is call.function_type
            and callee.convention == call.convention
            and not callee.function_type.variadic
            and call.memory == ir.Attributes().memory
            and not any(
                call.argument_attribute(i, name) is not None for i in range(len(call.arguments)) for name in special
            )
        )

    def _unwind(self, at: ir.Instruction, state: State) -> None:
        side = self._side
        if self._function.attributes.has("nounwind"):
            outer, side.state = side.state, state
            side.undefined(TRUE, "a nounwind function unwinds")
            side.state = outer
        elif state.guard is not FALSE:
            self._exits.append(Exit(at, "unwinds", state, state.exception))

    def _leave(self, position: _Position, terminator: ir.Terminator) -> None:
        side, function = self._side, self._function
        operands = [self._value(each, side.state) for each in terminator.operands[:1]]
        if isinstance(terminator, ir.Br):
            self._jump(position, terminator.target, side.state)
        elif isinstance(terminator, ir.CondBr | ir.Switch):
            tested = side.defined(operands[0][0], "the condition").bits
            if isinstance(terminator, ir.CondBr):
                edges = [(terminator.if_true, tested), (terminator.if_false, ~tested)]
            else:
                edges = [(target, eq(tested, label.value)) for label, target in terminator.cases]
                edges.append((terminator.default, ~any_of(test for _, test in edges)))
            tests: dict[ir.Block, Term] = {}
            for target, test in edges:
                tests[target] = tests.get(target, FALSE) | test
            for target, test in tests.items():
                self._jump(position, target, side.state.where(test))
        elif isinstance(terminator, ir.Ret):
            side.undefined(terms.truth(function.attributes.has("noreturn")), "a noreturn function returns")
            promised, type = promises.in_attributes([function.return_attributes]), function.function_type.result
            value = promises.kept(side, promised, type, operands[0], "the returned value") if operands else ()
            self._exits.append(Exit(terminator, "returns", side.state, value))
        elif isinstance(terminator, ir.Resume) and operands[0] and operands[0][0].tag is not None:
            self._unwind(terminator, replace(side.state, exception=operands[0][:1]))
        elif isinstance(terminator, ir.Unreachable):
            side.undefined(TRUE, "it is reached")
        else:
            raise NotModelled(f"the instruction {terminator.opcode}")

    def _jump(self, position: _Position, target: ir.Block, state: State) -> None:
        if state.guard is FALSE:
            return
        destination = self._destination(position, target, state.guard)
        if destination is None:
            self._side.unfinished |= state.guard
            return
        source = self._blocks[position[-1]]
        phis: dict[ir.Value, Value] = {phi: self._value(phi.value_from(source), state) for phi in target.phis}
        self._arrive(destination, replace(state, carried={**state.carried, **phis}) if phis else replace(state))

    def _destination(self, position: _Position, target: ir.Block, guard: Term) -> _Position | None:
        """None if that would be one turn too many. A turn that is certain to follow the last is not counted."""
        place, most = self._places[target], self._side.world.setting.turns
        if self._loops is None:
            return 0, place
        cycles, turns = position[0], dict(zip(position[1:-1:2], position[2:-1:2], strict=True))
        nest: list[Loop] = []
        loop = self._loops.innermost(target)
        while loop is not None:
            nest.insert(0, loop)
            loop = loop.parent
        headers = [self._places[loop.header] for loop in nest]
        if place <= position[-1]:
            if place in turns:
                this_turn = (cycles, *(part for header in headers for part in (header, turns[header])), place)
                turns[place] += 1
                if turns[place] > (_MOST_CERTAIN_TURNS if self._guards.get(this_turn) is guard else most):
                    return None
            elif (cycles := cycles + 1) > most:
                return None
        return (cycles, *(part for header in headers for part in (header, turns.get(header, 0))), place)
