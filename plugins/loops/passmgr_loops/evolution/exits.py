"""Reads a loop's exit branches as tests on counters, and joins their counts into the loop's."""

from __future__ import annotations

from functools import cache, cached_property
from typing import TYPE_CHECKING

from passmgr.analyses import Loop
from passmgr.ir import FALSE, TRUE, And, Block, CallBase, ConstantInt, ICmp, Or, Select, Switch, Value, Xor
from passmgr.ir.folding import invert_predicate, swap_predicate
from passmgr_loops.body import Body, exit_branch
from passmgr_loops.effects import may_be_progress
from passmgr_loops.evolution.algebra import Operation, Recurrence, constant
from passmgr_loops.evolution.bounds import limits
from passmgr_loops.evolution.trips import UNKNOWN, Count, Solver, Test
from passmgr_loops.hints import must_progress

if TYPE_CHECKING:
    from passmgr_loops.evolution.result import Evolution

_MOST_CONDITIONS = 8
_MOST_BLOCKS = 200


class Exits:
    """The ways out of one loop."""

    def __init__(self, evolution: Evolution, loop: Loop) -> None:
        self._evolution = evolution
        self._loop = loop
        body = Body(loop)
        self._leaving = [block for block in body.order if body.leaves(block) and not self._is_never_left(block, body)]
        self.conditions: dict[Block, list[tuple[Value, bool]]] = {}
        """For each exiting block that every iteration passes, the conditions that must all be so for it to go on."""
        for block in self._leaving if loop.latch else ():
            if block in body.spine and block not in body.inner:
                branch = exit_branch(block, loop)
                self.conditions[block] = conjuncts(branch.condition, branch.if_true in loop) if branch else []
        self.comparisons = [
            (test, test.predicate if truth else invert_predicate(test.predicate))
            for conditions in self.conditions.values()
            for test, truth in conditions
            if type(test) is ICmp
        ]
        """The comparisons among them, each with the predicate that holds whenever the back edge is taken."""

    def counts(self) -> tuple[dict[Block, Count], Count]:
        """The count of each exiting block that every iteration passes, and that of the loop."""
        found = {}
        for block, conditions in self.conditions.items():
            counts = [self._of_condition(*each) for each in conditions] or [self._of_switch(block)]
            found[block] = self._earliest(counts)
        others = [UNKNOWN] * (len(found) < len(self._leaving) or not found)
        return found, self._earliest([*found.values(), *others])

    def _is_never_left(self, block: Block, body: Body) -> bool:
        """Whether `invariants` has proved that a block's exit test always keeps control in the loop."""
        invariants = self._evolution.invariants
        branch = exit_branch(block, self._loop) if invariants and block not in body.inner else None
        if invariants is None or branch is None or type(branch.condition) is not ICmp:
            return False
        return invariants.decide(branch.condition) == (branch.if_true in self._loop)

    def _earliest(self, counts: list[Count]) -> Count:
        if len(counts) == 1:
            return counts[0]
        algebra, bounds = self._evolution.algebra, self._evolution.on_entry(self._loop)
        most = min((each.most for each in counts if each.most is not None), default=None)
        forms = [each.exact for each in counts if each.exact is not None]
        if len(forms) < len(counts):
            return Count(None, most)
        first, *rest = (algebra.resize(each, max(form.bits for form in forms)) for each in forms)
        for other in rest:
            if not bounds.proves("ule", first, other):
                first = algebra.operation("first", first, other)
        return Count(first, most)

    def _of_switch(self, block: Block) -> Count:
        switch = block.terminator
        if type(switch) is not Switch or switch.default not in self._loop:
            return UNKNOWN
        labels = [label for label, target in switch.cases if target not in self._loop]
        return self._of_comparison("ne", switch.value, labels[0]) if len(labels) == 1 else UNKNOWN

    def _of_condition(self, condition: Value, truth: bool) -> Count:
        if type(condition) is ConstantInt:
            return UNKNOWN if bool(condition.value) == truth else Count(constant(0, 1), 0)
        if type(condition) is not ICmp or not self._evolution.width(condition.lhs):
            return UNKNOWN
        predicate = condition.predicate if truth else invert_predicate(condition.predicate)
        return self._of_comparison(predicate, condition.lhs, condition.rhs)

    def _of_comparison(self, predicate: str, left: Value, right: Value) -> Count:
        evolution, loop = self._evolution, self._loop
        algebra, lhs, rhs = evolution.algebra, evolution.of(left), evolution.of(right)
        if algebra.is_invariant(lhs, loop):
            predicate, left, right, lhs, rhs = swap_predicate(predicate), right, left, rhs, lhs
        flags = cache(lambda: evolution.flags(left, loop))
        if not algebra.is_invariant(rhs, loop):
            if predicate not in ("eq", "ne"):
                return self._of_meeting(predicate, left, right)
            lhs, rhs, flags = lhs.plus(rhs, -1), constant(0, lhs.bits), cache(frozenset)
        inner = algebra.symbol_of(lhs)
        if isinstance(inner, Operation) and inner.opcode in ("zext", "sext"):
            # A narrow counter that may wrap: compare at its own width, if the bound fits that.
            narrow, signed = inner.operands[0], inner.opcode == "sext"
            (least, most), (low, high) = limits(narrow.bits, signed), evolution.on_entry(loop).span(rhs, signed=True)
            if low < least or high > most or (signed and predicate[0] == "u"):
                return UNKNOWN
            predicate = predicate if predicate in ("eq", "ne") else "us"[signed] + predicate[1:]
            lhs, rhs, flags = narrow, algebra.resize(rhs, narrow.bits), cache(frozenset)
        counter = algebra.split(lhs, loop)
        if counter is None:
            return UNKNOWN
        test = Test(predicate, counter, rhs, flags, lambda: self._is_only_way_out and (self._must_end or _ends(test)))
        return Solver(algebra, evolution.on_entry(loop)).solve(test)

    def _of_meeting(self, predicate: str, left: Value, right: Value) -> Count:
        """Two counters that do not wrap meet when one alone would, going at the difference of their speeds."""
        evolution, loop = self._evolution, self._loop
        if predicate[1] == "g":
            predicate, left, right = swap_predicate(predicate), right, left
        rising, falling = evolution.recurrence(left, loop), evolution.recurrence(right, loop)
        flag = "nsw" if predicate[0] == "s" else "nuw"
        if not rising or not falling or rising.step.terms or falling.step.terms or predicate[2] != "t":
            return UNKNOWN
        speed = rising.step.constant - falling.step.constant
        if not 0 < speed <= limits(rising.step.bits, signed=True)[1]:
            return UNKNOWN
        if flag not in evolution.flags(left, loop) & evolution.flags(right, loop):
            return UNKNOWN
        closing = Recurrence(rising.start, constant(speed, rising.step.bits))
        test = Test(predicate, closing, falling.start, lambda: frozenset({flag}), lambda: False)
        return Solver(evolution.algebra, evolution.on_entry(loop)).solve(test)

    @cached_property
    def _is_only_way_out(self) -> bool:
        """Whether one test is all that can end the loop: it has no other, and nothing in it may stop for good."""
        loop = self._loop
        if len(self._leaving) != 1 or any(len(each) > 1 for each in self.conditions.values()):
            return False
        if loop.forest.irreducible_edges or len(loop.blocks) > _MOST_BLOCKS:
            return False
        pending = list(loop.children)
        for inner in pending:
            pending += inner.children
        instructions = [each for block in loop.blocks for each in block.instructions]
        if pending and not (all(map(must_progress, pending)) and not any(map(may_be_progress, instructions))):
            return False
        return all(each.always_continues for each in instructions if isinstance(each, CallBase) or each.may_write)

    @cached_property
    def _must_end(self) -> bool:
        blocks = self._loop.blocks
        return must_progress(self._loop) and not any(may_be_progress(i) for each in blocks for i in each.instructions)


def _ends(test: Test) -> bool:
    """A counter that moves and may not wrap is poison in the end, and the branch on it is undefined behaviour."""
    step = test.counter.step
    return not step.terms and not step.is_zero and bool(test.flags())


def conjuncts(condition: Value, truth: bool) -> list[tuple[Value, bool]]:
    """Conditions, in the order of evaluation, that all have their truths just when this one has its own."""
    found: list[tuple[Value, bool]] = []
    pending = [(condition, truth)]
    for _ in range(2 * _MOST_CONDITIONS):
        if not pending:
            break
        match pending.pop():
            case (Xor(inner, other), truth) if other is TRUE:
                pending.append((inner, not truth))
            case (And(first, second), True as truth) | (Or(first, second), False as truth):
                pending += [(second, truth), (first, truth)]
            case (Select(first, second, other), True) if other is FALSE:
                pending += [(second, True), (first, True)]
            case (Select(first, other, second), False) if other is TRUE:
                pending += [(second, False), (first, False)]
            case each:
                found.append(each)
    return found + pending[::-1]
