"""The result of scalar evolution. It works on demand and needs no dominator tree, so a new one costs nothing.

A value's form equals it whenever the value is not poison. That is why a flag may be used for the value that carries it,
though never for another value of the same form.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

from passmgr.analyses import LinearForm, Loop, LoopForest, edge_facts
from passmgr.errors import IRError
from passmgr.ir import (
    PTR,
    BinaryOp,
    Block,
    Call,
    Cast,
    ConstantInt,
    GetElementPtr,
    ICmp,
    Instruction,
    IntType,
    Null,
    Phi,
    PointerType,
    Value,
)
from passmgr.ir.folding import invert_predicate
from passmgr_loops.evolution.algebra import Algebra, Iteration, Recurrence, constant
from passmgr_loops.evolution.bounds import Bounds, Relation
from passmgr_loops.evolution.counters import cycle_of
from passmgr_loops.evolution.exits import Exits
from passmgr_loops.evolution.trips import UNKNOWN, Count
from passmgr_loops.evolution.wrapping import extend, extend_sum, promised_flags, proved_flags

_T = TypeVar("_T")
_DEEPEST = 40  # Questions within questions. Past this, a value is an atom and a count is unknown.
_MOST_TERMS = 8
_MOST_GUARDS = 12
_EXTREMES = ("smin", "smax", "umin", "umax")


class Invariants(Protocol):
    """What the analysis `invariants`, of passmgr-gvn, has proved."""

    def decide(self, compare: Instruction) -> bool | None:
        """The answer of a comparison."""

    def equalities(self, source: Block, target: Block) -> list[tuple[Value, Value]]:
        """The pairs of values that are equal on an edge out of a loop."""


class Evolution:
    """How the integers and pointers of a function change from one iteration to the next.

    A loop pass may make its own, `Evolution(loop.forest)`. After an edit the answers are worked out afresh, unless
    `follows_edits` is turned off. An edit of an edge calls for a new one.
    """

    def __init__(self, forest: LoopForest, invariants: Invariants | None = None) -> None:
        self.forest = forest
        self.invariants = invariants
        self.follows_edits = True
        self._revision = forest.function.revision
        self.layout = forest.function.module.layout
        self.algebra = Algebra()
        self.anywhere = Bounds(self.algebra, self.most_iterations)
        """What is known of forms without regard to any branch."""
        self._answers: dict[Hashable, Any] = {}
        self._open: set[Hashable] = set()

    # Values

    def width(self, value: Value) -> int:
        """The bits of a value's form. Zero if it has none: it is neither an integer nor a plain pointer."""
        kind, layout = value.type, self.layout
        if type(kind) is IntType:
            return kind.bits
        is_plain = type(kind) is PointerType and layout.is_integral(kind)
        return layout.index_bits(kind) if is_plain and layout.bit_size(kind) == layout.index_bits(kind) else 0

    def of(self, value: Value) -> LinearForm:
        """The form of an integer or a pointer."""
        self._catch_up()
        if value in self._answers:
            known: LinearForm = self._answers[value]
            return known
        bits = self.width(value)
        if not bits:
            raise IRError(f"a value of type {value.type} has no evolution")
        if type(value) is ConstantInt:
            return constant(value.value, bits)
        if type(value) is Null and value.type is PTR:
            return constant(0, bits)
        form = self._answer(value, lambda: self._find(value, bits), None)
        if form is None or len(form.terms) > _MOST_TERMS:
            form = self.algebra.atom(value, bits)
        if value in self._answers:
            self._answers[value] = form
        return form

    def extended(self, value: Value, bits: int, signed: bool) -> LinearForm:
        """The form that `sext` or `zext` of an integer would have."""
        found = self._answer((value, bits, signed), lambda: extend(self, value, bits, signed), None)
        if found is None or len(found.terms) > _MOST_TERMS:
            return self.algebra.resize(self.of(value), bits, signed)
        return found

    def extend_atom(self, atom: LinearForm, bits: int, signed: bool) -> LinearForm:
        """The extension of a form that is one atom. If that is never negative, both kinds give one form."""
        symbol, numbers = self.algebra.symbol_of(atom), self.anywhere.range(atom)
        if isinstance(symbol, Iteration) and numbers.smin >= 0:
            return self.algebra.iteration(symbol.loop, bits)
        return self.algebra.resize(atom, bits, signed and numbers.smin < 0)

    def recurrence(self, value: Value, loop: Loop) -> Recurrence | None:
        """A value's start and step in a loop, if it is affine there."""
        return self.algebra.split(self.of(value), loop) if self.width(value) else None

    def flags(self, value: Value, loop: Loop) -> frozenset[str]:
        """`nsw` if a recurrence never passes the ends of the signed numbers, and `nuw` likewise for the unsigned."""
        counter = self.recurrence(value, loop)
        if counter is None:
            return frozenset()
        promised = promised_flags(self, value, counter, loop)
        return self._answer((value, loop), lambda: proved_flags(self, counter, loop, promised), promised)

    def is_natural(self, value: Value, loop: Loop) -> bool:
        """Whether an integer of a loop is never negative."""
        counter, bounds = self.recurrence(value, loop), self.on_entry(loop)
        if counter and not counter.step.terms and bounds.range(counter.start).smin >= 0:
            return ("nsw" if counter.step.constant > 0 else "nuw") in self.flags(value, loop)
        return bounds.range(self.of(value)).smin >= 0

    def resize_on_entry(self, count: LinearForm, bits: int, loop: Loop) -> LinearForm:
        """An unsigned number at another width, made as simple as the branches before a loop allow."""
        if bits <= count.bits:
            return self.algebra.resize(count, bits)
        return extend_sum(self, count, bits, False, self.on_entry(loop))

    def exit_value(self, value: Value, loop: Loop, exiting: Block | None = None) -> LinearForm | None:
        """What a value of the loop is in the last iteration; with `exiting`, given that the loop is left from there."""
        counter = self.recurrence(value, loop)
        if counter is None:
            return self._equal_on_exit(value, loop, exiting)
        if counter.step.is_zero:
            return counter.start
        count = self.count(loop, exiting).exact
        if count is None:
            return None
        return counter.start.plus(
            self.algebra.multiply(counter.step, self.resize_on_entry(count, counter.step.bits, loop))
        )

    def decide(self, compare: ICmp) -> bool | None:
        """The answer of a comparison in a loop, if it is the same in every iteration and not poison."""
        loop = self.forest.innermost(compare.block)
        if loop is None or not self.width(compare.lhs):
            return None
        for truth, predicate in ((True, compare.predicate), (False, invert_predicate(compare.predicate))):
            relation = Relation(predicate, self.of(compare.lhs), self.of(compare.rhs))
            if self.at(compare.block).proves(*relation):
                return truth
            for side, value in ((relation, compare.lhs), (relation.swapped(), compare.rhs)):
                if self._always_holds(side, value, loop):
                    return truth
        return self.invariants.decide(compare) if self.invariants else None

    # Loops

    def count(self, loop: Loop, exiting: Block | None = None) -> Count:
        """How often the loop takes its back edge: one less than its trip count. With `exiting`, by that exit alone."""
        none: tuple[dict[Block, Count], Count] = ({}, UNKNOWN)
        by_block, whole = self._answer(loop, lambda: self.exits(loop).counts(), none)
        return whole if exiting is None else by_block.get(exiting, UNKNOWN)

    def most_iterations(self, loop: Loop) -> int | None:
        """The greatest number of times that the loop can take its back edge."""
        return self.count(loop).most

    def exits(self, loop: Loop) -> Exits:
        """The loop's exit tests."""
        self._catch_up()
        if (Exits, loop) not in self._answers:
            self._answers[Exits, loop] = Exits(self, loop)
        found: Exits = self._answers[Exits, loop]
        return found

    def on_entry(self, loop: Loop) -> Bounds:
        """What the branches before a loop say."""
        return self.at(loop.header)

    def at(self, block: Block) -> Bounds:
        """What the nearest branches that must be taken to reach a block say."""
        return self._answer(
            block, lambda: Bounds(self.algebra, self.most_iterations, self._guards(block)), self.anywhere
        )

    # The work

    def _catch_up(self) -> None:
        if self._revision != self.forest.function.revision and self.follows_edits:
            self._revision, self._answers = self.forest.function.revision, {}
            self.anywhere = Bounds(self.algebra, self.most_iterations)

    def _equal_on_exit(self, value: Value, loop: Loop, exiting: Block | None) -> LinearForm | None:
        edges = [edge for edge in loop.exit_edges if exiting in (None, edge[0])] if self.invariants else []
        for found, other in self.invariants.equalities(*edges[0]) if self.invariants and len(edges) == 1 else ():
            if found is value and self.algebra.is_invariant(self.of(other), loop):
                return self.of(other)
        return None

    def _answer(self, question: Hashable, work: Callable[[], _T], otherwise: _T) -> _T:
        """Answer once. A question that leads back to itself, or too deep, gets an answer that is always safe."""
        self._catch_up()
        if question not in self._answers:
            if question in self._open or len(self._open) > _DEEPEST:
                return otherwise
            self._open.add(question)
            try:
                self._answers[question] = work()
            finally:
                self._open.discard(question)
        answer: _T = self._answers[question]
        return answer

    def _guards(self, block: Block) -> list[Relation]:
        found = []
        for _ in range(_MOST_GUARDS):
            loop = self.forest.innermost(block)
            sources = loop.entries if loop and loop.header is block else block.predecessors
            if len(sources) != 1:
                break
            for predicate, lhs, rhs in edge_facts(sources[0], block):
                if self.width(lhs) > 1:
                    found.append(Relation(predicate, self.of(lhs), self.of(rhs)))
            block = sources[0]
        return found

    def _always_holds(self, relation: Relation, value: Value, loop: Loop) -> bool:
        """By induction: it holds at the start, and either the counter moves away or the back edge tests it again."""
        predicate, lhs, bound = relation
        counter = self.algebra.split(lhs, loop)
        if counter is None or counter.step.terms or not self.algebra.is_invariant(bound, loop):
            return False
        bounds, step = self.on_entry(loop), counter.step.constant
        if not step or not bounds.proves(predicate, counter.start, bound):
            return False
        is_away = predicate[1] == ("g" if step > 0 else "l")
        if is_away and ("nsw" if predicate[0] == "s" else "nuw") in self.flags(value, loop):
            return True
        tests = [
            Relation(kept, self.of(test.lhs), self.of(test.rhs))
            for test, kept in self.exits(loop).comparisons
            if self.width(test.lhs) == lhs.bits
        ]
        return Bounds(self.algebra, self.most_iterations, tests).proves(predicate, lhs.shifted(step), bound)

    def _find(self, value: Value, bits: int) -> LinearForm | None:
        if not isinstance(value, Instruction) or not self.forest.is_reachable(value.block):
            return None
        if type(value) is Phi:
            return self._of_phi(value, bits)
        if isinstance(value, BinaryOp):
            return self._of_binary(value, bits)
        if type(value) is GetElementPtr:
            offset = self.layout.gep_offset(value)
            return offset and self.of(value.pointer).plus(self._sum(offset.scaled, bits)).shifted(offset.constant)
        if type(value) is Call and value.intrinsic in _EXTREMES:
            return self.algebra.operation(value.intrinsic, *map(self.of, value.arguments))
        if not isinstance(value, Cast) or not self.width(value.value):
            return None
        if value.opcode in ("zext", "sext"):
            signed = self.extended(value.value, bits, value.opcode == "sext")
            if "nneg" in value.flags and (loop := self.forest.innermost(value.block)):
                return signed if self.algebra.split(signed, loop) else self.extended(value.value, bits, True)
            return signed
        return self.algebra.resize(self.of(value.value), bits) if value.opcode in ("trunc", "ptrtoint") else None

    def _sum(self, parts: tuple[tuple[Value, int], ...], bits: int) -> LinearForm:
        """Each part is sign-extended or cut, as the index of a `getelementptr` is."""
        forms = [
            (
                factor,
                self.extended(part, bits, True)
                if self.width(part) < bits
                else self.algebra.resize(self.of(part), bits),
            )
            for part, factor in parts
        ]
        return LinearForm.sum(bits, *forms)

    def _of_binary(self, value: BinaryOp, bits: int) -> LinearForm | None:
        opcode, algebra = "add" if "disjoint" in value.flags else value.opcode, self.algebra
        if opcode in ("add", "sub"):
            return self.of(value.lhs).plus(self.of(value.rhs), 1 if opcode == "add" else -1)
        if opcode == "mul":
            return algebra.multiply(self.of(value.lhs), self.of(value.rhs))
        if type(value.rhs) is not ConstantInt:
            return None
        number = value.rhs.value
        if opcode == "shl" and number < bits:
            return self.of(value.lhs).times(1 << number)
        if opcode == "xor" and value.rhs.signed == -1:
            return self.of(value.lhs).times(-1).shifted(-1)
        return None

    def _of_phi(self, phi: Phi, bits: int) -> LinearForm | None:
        loop = self.forest.innermost(phi.block)
        if loop is not None and loop.header is phi.block:
            cycle = cycle_of(phi, loop, bits, self.layout)
            if cycle is None:
                return None
            counter = Recurrence(self.of(cycle.source), self._sum(cycle.parts, bits).shifted(cycle.offset))
            is_fixed = all(self.algebra.is_invariant(each, loop) for each in counter)
            return self.algebra.join(counter, loop) if is_fixed else None
        source = phi.block.single_predecessor
        if source is None:
            return None
        left = self.forest.innermost(source)
        if left is None or phi.block in left:
            return self.of(phi.operands[0])
        if left.parent is not None and phi.block not in left.parent:
            return None
        return self.exit_value(phi.operands[0], left, source)
