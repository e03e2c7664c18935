"""Run a function's integers on made-up inputs, to find the comparisons that go both ways.

What the prover knows nothing of, such as an argument or a load, may be any number, so a trial picks one. A comparison
that trials have seen both true and false cannot be settled, and most of a real program's are like that. Finding it out
here costs far less than a failed proof. A mistake can only lose a proof, and the picks are the same on every run.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from functools import partial
from random import Random
from typing import TypeAlias

from passmgr.ir import Block, CondBr, ConstantInt, Function, ICmp, Instruction, Phi, Switch, Value
from passmgr.ir.folding import simplify
from passmgr_gvn.invariants.program import inputs_of, is_understood, width_of

_STEPS_PER_QUESTION = 600
_MOST_VISITS = 12  # Of one block in one trial.
_MOST_HINTS = 8
_NUMBERS = (0, 0, 1, 1, 2, 2, 3, 4, 5, 9, 100, -1)
_RELATIONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_WRAPPING = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}

_Step: TypeAlias = Callable[[], int]


class _UndefinedError(Exception):
    """The trial has met poison or undefined behaviour, and shows nothing from here on."""


class _Numbers(dict[Value, int]):
    """The signed number that each integer has now."""

    def __init__(self, pick: Callable[[Value], int]) -> None:
        self._pick = pick

    def __missing__(self, value: Value) -> int:
        number = self[value] = value.signed if type(value) is ConstantInt else self._pick(value)
        return number


class Trials:
    """The trials of one function. They go on only while a question is open."""

    def __init__(self, function: Function) -> None:
        self._random = Random(0)
        self._numbers = _Numbers(self._pick)
        self._pools: dict[Value, list[int]] = {}
        self._code: dict[Block, tuple[list[Phi], list[tuple[Instruction, _Step]]]] = {}
        self._outcomes: dict[Instruction, int] = {}  # 1 once it has been false, plus 2 once it has been true.
        self._watched: tuple[Block, Block, Value, Value] | None = None  # Until the two are seen to differ on the edge.
        self._progress = self._run(function.entry)

    def goes_both_ways(self, compare: ICmp) -> bool:
        """Whether a comparison is seen to be both true and false, after a few more trials if need be."""
        allowance = _STEPS_PER_QUESTION
        while allowance > 0 and self._outcomes.get(compare) != 3:
            allowance -= next(self._progress)
        return self._outcomes.get(compare) == 3

    def differ_on(self, source: Block, target: Block, first: Value, second: Value) -> bool:
        """Whether a few more trials see two integers differ as control goes along an edge."""
        self._watched, allowance = (source, target, first, second), _STEPS_PER_QUESTION
        while allowance > 0 and self._watched:
            allowance -= next(self._progress)
        watched, self._watched = self._watched, None
        return watched is None

    def has_been(self, compare: ICmp, truth: bool) -> bool:
        """Whether the trials so far have seen a comparison give an answer."""
        return bool(self._outcomes.get(compare, 0) & (2 if truth else 1))

    def _run(self, entry: Block) -> Iterator[int]:
        """Run trial after trial, and yield the cost of each block."""
        while True:
            self._numbers.clear()
            visits: dict[Block, int] = {}
            source = entry
            block: Block | None = entry
            while block is not None and visits.setdefault(block, 0) < _MOST_VISITS:
                visits[block] += 1
                yield len(block.instructions)
                try:
                    following = self._execute(block, source)
                except _UndefinedError:
                    break
                source, block = block, following
                if (watched := self._watched) and watched[:2] == (source, block):
                    self._watched = watched if self._numbers[watched[2]] == self._numbers[watched[3]] else None

    def _execute(self, block: Block, source: Block) -> Block | None:
        """Run one block, and say which comes next."""
        numbers = self._numbers
        if block not in self._code:
            integers = [each for each in block.instructions if width_of(each)]
            steps = [(each, self._compile(each)) for each in integers if type(each) is not Phi]
            self._code[block] = [each for each in integers if type(each) is Phi], steps
        phis, steps = self._code[block]
        if phis:
            numbers.update([(phi, numbers[phi.value_from(source)]) for phi in phis])
        for instruction, step in steps:
            numbers[instruction] = step()
        branch = block.terminator
        if type(branch) is CondBr:
            return branch.targets[not numbers[branch.condition]]
        if type(branch) is Switch:
            return branch.target_for(ConstantInt(branch.value.type, numbers[branch.value]))
        return block.successors[0] if block.successors else None

    def _compile(self, instruction: Instruction) -> _Step:
        """The commonest operations are done here, since folding them would take several times as long."""
        numbers, opcode, operands = self._numbers, instruction.opcode, instruction.operands
        if not is_understood(instruction):
            return partial(self._pick, instruction)
        if type(instruction) is ICmp:
            mask = (1 << width_of(operands[0])) - 1 if instruction.predicate[0] == "u" else -1
            return partial(self._compare, instruction, _RELATIONS[instruction.predicate[-2:]], mask)
        if opcode == "sext":
            return lambda: numbers[operands[0]]
        if opcode == "zext":
            mask = (1 << width_of(operands[0])) - 1
            return lambda: numbers[operands[0]] & mask
        if opcode == "select":
            return lambda: numbers[operands[1 if numbers[operands[0]] else 2]]
        if opcode in _BITWISE:
            bitwise = _BITWISE[opcode]
            return lambda: bitwise(numbers[operands[0]], numbers[operands[1]])
        if opcode in _WRAPPING:
            return partial(self._calculate, instruction, _WRAPPING[opcode], 1 << (width_of(instruction) - 1))
        return partial(self._fold, instruction)

    def _compare(self, compare: ICmp, relation: Callable[[int, int], bool], mask: int) -> int:
        lhs, rhs = compare.operands
        truth = relation(self._numbers[lhs] & mask, self._numbers[rhs] & mask)
        self._outcomes[compare] = self._outcomes.get(compare, 0) | (2 if truth else 1)
        return -truth

    def _calculate(self, instruction: Instruction, operation: Callable[[int, int], int], half: int) -> int:
        lhs, rhs = instruction.operands
        number = operation(self._numbers[lhs], self._numbers[rhs])
        return number if -half <= number < half and "nuw" not in instruction.flags else self._fold(instruction)

    def _fold(self, instruction: Instruction) -> int:
        known: dict[Value, Value] = {
            each: ConstantInt(each.type, self._numbers[each]) for each in inputs_of(instruction)
        }
        result = simplify(instruction, tuple([known.get(each, each) for each in instruction.operands]))
        if type(result) is not ConstantInt:
            raise _UndefinedError
        return result.signed

    def _pick(self, value: Value) -> int:
        """A small number, or one near a constant that the value is tested against."""
        pool = self._pools.get(value)
        if pool is None:
            users = value.users[:_MOST_HINTS] if isinstance(value, Instruction) else ()
            tested = [each for user in users if type(user) in (ICmp, Switch) for each in user.operands[:_MOST_HINTS]]
            near = [each.signed + step for each in tested if type(each) is ConstantInt for step in (-1, 0, 0, 1)]
            half = 1 << (width_of(value) - 1)
            pool = self._pools[value] = [(number + half) % (2 * half) - half for number in (*_NUMBERS, *near)]
        return pool[int(self._random.random() * len(pool))]
