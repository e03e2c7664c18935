"""The analysis `invariants`, and the questions that it answers.

    loop:
        %x.2 = phi [%x.1, %entry], [%x.3, %body]    ; %x.1 <= %y on entry
        br (%x.2 < %y), %body, %done
    body:
        %x.3 = add %x.2, 1                          ; cannot wrap, since %x.2 < %y

Here `%x.2 <= %y` holds on entry and is kept by the back edge, so in `%done` the two are equal.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import combinations
from math import gcd
from typing import Any

from passmgr import Analyses, FunctionAnalysis
from passmgr.analyses import Dominators, LinearForm, Loop, LoopForest, Loops, is_well_defined
from passmgr.ir import (
    I1,
    Block,
    CondBr,
    Constant,
    ConstantInt,
    DominatorTree,
    Function,
    ICmp,
    Instruction,
    Load,
    Names,
    Phi,
    Value,
    ZExt,
)
from passmgr.ir.folding import invert_predicate
from passmgr_gvn.invariants.claim_text import describe
from passmgr_gvn.invariants.induction import Induction
from passmgr_gvn.invariants.program import Program, width_of
from passmgr_gvn.invariants.prover import Prover
from passmgr_gvn.invariants.triage import Triage
from passmgr_gvn.invariants.trials import Trials

_MAX_PAIRED_PHIS = 8


class LoopFacts:
    """The result of `Invariants`. Answers are worked out on demand, and an edit of the function starts that afresh."""

    def __init__(
        self,
        function: Function,
        dominators: DominatorTree,
        loops: LoopForest,
        by_recurrences: Callable[[ICmp], bool | None] | None = None,
    ) -> None:
        self._by_recurrences = by_recurrences or (lambda compare: None)
        self._start(Program(function, dominators, loops))

    def _start(self, program: Program) -> None:
        self._program = program
        self._revision = program.function.revision
        self._induction = Induction(program)
        self._triage = Triage(program)
        self._induction.is_thrifty = self._triage.is_discouraged
        self._trials = Trials(program.function)
        self._answers: dict[Instruction, bool | None] = {}

    def _current(self) -> Program:
        program = self._program
        if self._revision != program.function.revision:
            self._start(Program(program.function, program.dominators, program.loops))
        return self._program

    def decide(self, compare: Instruction) -> bool | None:
        """The answer of an `icmp` where it stands, if invariants, recurrences or the branches above settle it."""
        program = self._current()
        if type(compare) is not ICmp or compare.block not in program.position:
            return None
        if self._triage.is_hopeless(compare):
            return self._answers.get(compare)
        if not width_of(compare.lhs):
            is_null_test = type(compare.lhs) is Load and isinstance(compare.rhs, Constant)
            return None if is_null_test else self._by_recurrences(compare)
        if compare not in self._answers:
            self._answers[compare] = self._decide(compare)
        return self._answers[compare]

    def equalities(self, source: Block, target: Block) -> list[tuple[Value, Value]]:
        """Integers that are equal on an edge out of a loop, although its condition says only how they are ordered.

        Each pair is a value and its replacement, which is available wherever the value is.
        """
        program = self._current()
        loop = program.loops.innermost(source)
        if loop is None or target in loop or type(source.terminator) is not CondBr:
            return []
        found: list[tuple[Value, Value]] = []
        for predicate, value, other in program.facts(source, target):
            if predicate in ("eq", "ne") or (predicate[2] == "t" and type(other) is not ConstantInt):
                continue
            if type(other) is ConstantInt and predicate[2] == "t":
                other = ConstantInt(other.type, other.value + (1 if predicate[1] == "g" else -1))
            if self._stands_before(value, other, loop):
                value, other = other, value
            # Both are branched on, so neither is poison.
            if _is_used_outside(value, loop) and self._stands_before(other, value, loop):
                lhs, rhs = program.forms.of(value), program.forms.of(other)
                if not self._triage.may_be_bounded(lhs.plus(rhs, -1)):
                    continue
                if not self._triage.is_discouraged and self._trials.differ_on(source, target, value, other):
                    continue
                prover = self._induction.prover(source)
                prover.assume_edge(source, target)
                if self._never(prover, "ne", lhs, rhs):
                    found.append((value, other))
        return found

    def equal_phis(self) -> list[tuple[Phi, Phi]]:
        """Phis of one header that are always equal, each with the earlier one that can replace it."""
        program, found = self._current(), {}
        for loop in program.loops:
            phis = [phi for phi in loop.header.phis if width_of(phi) > 1][:_MAX_PAIRED_PHIS]
            starts = [[phi.value_from(source) for source in program.entries(loop)] for phi in phis]
            for (first, start), (second, other_start) in combinations(zip(phis, starts, strict=True), 2):
                if start != other_start or first in found or second in found:
                    continue
                if is_well_defined(first, trust_flags=False):
                    forms = program.forms.of(first), program.forms.of(second)
                    if not self._triage.may_be_bounded(forms[0].plus(forms[1], -1)):
                        continue
                    if self._never(self._induction.prover(loop.header), "ne", *forms):
                        found[second] = first
        return list(found.items())

    def describe(self) -> dict[str, list[str]]:
        """The invariants of every loop in words, by the name of its header."""
        program = self._current()
        names = Names(program.function)
        return {
            names[loop.header]: describe(self._induction.invariants(loop), program.forms, names)
            for loop in program.loops
        }

    def _decide(self, compare: ICmp) -> bool | None:
        predicate, (lhs, rhs) = compare.predicate, compare.operands
        if type(lhs) is ZExt and lhs.value.type is I1 and predicate in ("eq", "ne") and rhs is ConstantInt(lhs.type, 0):
            inner = lhs.value
            if type(inner) is ICmp and type(inner.lhs) is not ZExt and inner.block is compare.block:
                answer = self.decide(inner)
                return None if answer is None else answer == (predicate == "ne")
        left, right = self._program.forms.of(lhs), self._program.forms.of(rhs)
        if not self._triage.is_promising(compare, left, right):
            return None
        if not self._triage.is_discouraged and self._trials.goes_both_ways(compare):
            return None
        if predicate in ("eq", "ne") and not (rest := self._without_followers(left.plus(right, -1))).terms:
            return rest.is_zero == (predicate == "eq")
        prover = self._induction.prover(compare.block)
        for truth, relation in ((True, predicate), (False, invert_predicate(predicate))):
            if not self._trials.has_been(compare, truth) and self._never(prover, relation, left, right):
                self._note_result(succeeded=True)
                return not truth
        self._note_result(succeeded=False)
        return self._by_recurrences(compare)

    def _note_result(self, *, succeeded: bool) -> None:
        self._triage.failures = 0 if succeeded else self._triage.failures + 1
        self._induction.is_thrifty = self._triage.is_discouraged

    def _never(self, prover: Prover, predicate: str, lhs: LinearForm, rhs: LinearForm) -> bool:
        prover.read_relation(predicate, lhs, rhs)
        if predicate == "ne":
            # A counter with a long stride wraps in too many ways to try, so it is put in terms of its fellow.
            difference = lhs.plus(rhs, -1)
            reduced = self._without_followers(difference)
            if reduced != difference:
                common = gcd(reduced.constant, *[factor for _, factor in reduced.terms]) or 1
                if reduced.terms and reduced.terms[0][1] < 0:
                    common = -common  # `a != b` is far cheaper to refute than `-a != -b`, where both sides may wrap.
                terms = tuple((atom, factor // common) for atom, factor in reduced.terms)
                sides = LinearForm(terms[:1], 0, lhs.bits), LinearForm(terms[1:], reduced.constant // common, lhs.bits)
                if self._rules_out(prover, "ne", sides[0], LinearForm.sum(lhs.bits, (-1, sides[1]))):
                    return True
        return self._rules_out(prover, predicate, lhs, rhs)

    def _rules_out(self, prover: Prover, predicate: str, lhs: LinearForm, rhs: LinearForm) -> bool:
        prover.focus = prover.simplex.variables_of(prover.read_relation(predicate, lhs, rhs))
        return self._induction.answers(prover, partial(prover.assume_relation, predicate, lhs, rhs))

    def _without_followers(self, form: LinearForm) -> LinearForm:
        """An equal form, in which each counter that keeps step with another is replaced by way of that one."""
        program = self._program
        for loop in {program.loop_of(program.forms.atoms[atom]): None for atom, _ in form.terms}:
            basis: dict[int, LinearForm] = {}  # Each is zero, and has its key with a weight of 1 or -1.
            for zero in self._induction.identities(loop) if loop else ():
                zero = _eliminate(zero, basis)
                for atom, weight in zero.terms:
                    if abs(weight) == 1 and program.loop_of(program.forms.atoms[atom]) is loop:
                        basis[atom] = zero
                        break
            form = _eliminate(form, basis)
        return form

    def _stands_before(self, first: Value, second: Value, loop: Loop) -> bool:
        """Whether `first` is available wherever `second` is. Of two phis, one that never changes comes first."""
        if not isinstance(second, Instruction):
            return False
        if type(first) is Phi and type(second) is Phi and first.block is second.block:
            return first.block is not loop.header or any(second.value_from(each) is not second for each in loop.latches)
        return self._program.dominators.is_available(first, second)


def _eliminate(form: LinearForm, basis: dict[int, LinearForm]) -> LinearForm:
    for atom, zero in basis.items():
        if factor := dict(form.terms).get(atom):
            form = form.plus(zero, -factor * dict(zero.terms)[atom])
    return form


def _is_used_outside(value: Value, loop: Loop) -> bool:
    return isinstance(value, Instruction) and any(user.block not in loop for user in value.users)


class Invariants(FunctionAnalysis[LoopFacts]):
    """Relations among the integers of each loop that hold every time its header is reached."""

    name = "invariants"
    requires = (Dominators, Loops, "loop-recurrences?")

    def run(self, function: Function, analyses: Analyses) -> LoopFacts:
        """Make the result. It proves nothing until it is asked."""
        by_recurrences = getattr(analyses["loop-recurrences?"], "decide", None)
        return LoopFacts(function, analyses[Dominators], analyses[Loops], by_recurrences)

    def format(self, result: LoopFacts) -> str:
        """Each loop's header, with its invariants beneath."""
        lines = []
        for header, invariants in result.describe().items():
            lines += [f"loop {header}:", *[f"  {invariant}" for invariant in invariants or ["nothing known"]]]
        return "\n".join(lines) or "no loops"

    def to_json(self, result: LoopFacts) -> Any:
        """Each loop's header and its invariants, as text."""
        return {"loops": [{"header": header, "invariants": found} for header, found in result.describe().items()]}
