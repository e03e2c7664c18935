"""The analysis `invariants`, and the questions that it answers.

    loop:
        %x.2 = phi [%x.1, %entry], [%x.3, %body]    ; %x.1 <= %y on entry
        br (%x.2 < %y), %body, %done
    body:
        %x.3 = add %x.2, 1                          ; cannot wrap, since %x.2 < %y

Here `%x.2 <= %y` holds on entry and is kept by the back edge, so in `%done` the two are equal.
"""

from __future__ import annotations

from functools import cached_property, partial
from itertools import combinations
from typing import Any

from passmgr import Analyses, FunctionAnalysis
from passmgr.analyses import Dominators, Loop, LoopForest, Loops, is_well_defined
from passmgr.ir import (
    I1,
    Block,
    CondBr,
    ConstantInt,
    DominatorTree,
    Function,
    ICmp,
    Instruction,
    Names,
    Phi,
    Value,
    ZExt,
)
from passmgr.ir.folding import invert_predicate
from passmgr_gvn.invariants.claims import Kind
from passmgr_gvn.invariants.forms import Form, width_of
from passmgr_gvn.invariants.induction import Induction
from passmgr_gvn.invariants.program import Program, operation_of
from passmgr_gvn.invariants.prover import Prover
from passmgr_gvn.invariants.wording import describe

_MAX_PAIRED_PHIS = 8
_SIMPLE = (None, "icmp", "zext", "sext", "trunc", "xor")


class LoopFacts:
    """Answers are worked out on demand, from the function as it then stands: ask before editing it."""

    def __init__(self, function: Function, dominators: DominatorTree, loops: LoopForest) -> None:
        self._program = Program(function, dominators, loops)
        self._induction = Induction(self._program)
        self._answers: dict[Instruction, bool | None] = {}

    def decide(self, compare: Instruction) -> bool | None:
        """The answer of an `icmp` of integers where it stands, if invariants and the branches above settle it."""
        if type(compare) is not ICmp or not width_of(compare.lhs) or compare.block not in self._program.position:
            return None
        if compare not in self._answers:
            self._answers[compare] = self._decide(compare)
        return self._answers[compare]

    def equalities(self, source: Block, target: Block) -> list[tuple[Value, Value]]:
        """Integers that are equal on an edge out of a loop, although its condition says only how they are ordered.

        Each pair is a value and its replacement, which is available wherever the value is.
        """
        program = self._program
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
                prover = self._induction.prover(source)
                prover.assume_edge(source, target)
                if self._never(prover, "ne", program.forms.of(value), program.forms.of(other)):
                    found.append((value, other))
        return found

    def equal_phis(self) -> list[tuple[Phi, Phi]]:
        """Phis of one header that are always equal, each with the earlier one that can replace it."""
        program, found = self._program, {}
        for loop in program.loops:
            phis = [phi for phi in loop.header.phis if width_of(phi) > 1][:_MAX_PAIRED_PHIS]
            starts = [[phi.value_from(source) for source in program.entries(loop)] for phi in phis]
            for (first, start), (second, other_start) in combinations(zip(phis, starts, strict=True), 2):
                if start != other_start or first in found or second in found:
                    continue
                if is_well_defined(first, trust_flags=False):
                    forms = program.forms.of(first), program.forms.of(second)
                    if self._never(self._induction.prover(loop.header), "ne", *forms):
                        found[second] = first
        return list(found.items())

    def describe(self) -> dict[str, list[str]]:
        """The invariants of every loop in words, by the name of its header."""
        program = self._program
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
        if self._is_hopeless(compare, left, right):
            return None
        prover = self._induction.prover(compare.block)
        if self._never(prover, predicate, left, right):
            return False
        return True if self._never(prover, invert_predicate(predicate), left, right) else None

    def _never(self, prover: Prover, predicate: str, lhs: Form, rhs: Form) -> bool:
        prover.read_relation(predicate, lhs, rhs)
        if predicate == "ne":
            # A counter with a long stride wraps in too many ways to try, so it is put in terms of its fellow.
            prover.complete()
            difference = lhs.plus(rhs, -1)
            reduced = self._without_followers(difference)
            if reduced != difference and self._rules_out(prover, "ne", reduced, Form((), 0, lhs.bits)):
                return True
        return self._rules_out(prover, predicate, lhs, rhs)

    def _rules_out(self, prover: Prover, predicate: str, lhs: Form, rhs: Form) -> bool:
        return self._induction.rules_out(prover, partial(prover.assume_relation, predicate, lhs, rhs)) is not None

    def _without_followers(self, form: Form) -> Form:
        for atom, _ in form.terms:
            loop = self._program.loop_of(self._program.forms.atoms[atom])
            for claim in self._induction.invariants(loop) if loop else ():
                zero = claim.parts[0][1]
                weight, factor = dict(zero.terms).get(atom), dict(form.terms).get(atom, 0)
                if claim.kind is Kind.ZERO and weight in (1, -1) and any(abs(each) > 1 for _, each in zero.terms):
                    form = form.plus(zero, -factor * weight)
        return form

    def _is_hopeless(self, compare: ICmp, lhs: Form, rhs: Form) -> bool:
        """Spare the prover the comparisons that make up most of a real program."""
        program, block = self._program, compare.block
        values = program.forms.atoms
        subjects = program.subjects(compare)[1:]
        loose = [a for a in subjects if type(values[a]) is not Phi and not program.guards(a, block)]
        if len(loose) == len(subjects) and all(operation_of(values[atom]) in _SIMPLE for atom in loose):
            return bool(lhs.terms != rhs.terms)
        # An unknown that nothing has tested, and that nothing else here can have been computed from.
        for atom, _ in lhs.plus(rhs, -1).terms if lhs.terms and rhs.terms else lhs.terms + rhs.terms:
            if atom in loose and not operation_of(values[atom]) and not self._may_follow(atom, subjects):
                return True
        return self._ends_counted_loop(compare, lhs.plus(rhs, -1))

    def _may_follow(self, unknown: int, atoms: list[int]) -> bool:
        program = self._program
        for atom in atoms:
            value = program.forms.atoms[atom]
            if operation_of(value):
                return True
            if type(value) is Phi and program.rank(atom) > program.rank(unknown):
                return True
        return False

    def _ends_counted_loop(self, compare: ICmp, difference: Form) -> bool:
        """Whether it tests a counter for the only way out of its loop, and so must go both ways."""
        program = self._program
        loop = program.loops.innermost(compare.block)
        if loop is None or self._only_exits.get(loop) is not compare.block or len(loop.latches) != 1:
            return False
        branch = compare.block.terminator
        if type(branch) is not CondBr or program.forms.of(compare).atom not in program.subjects(branch.condition)[:3]:
            return False
        for atom, _ in difference.terms:
            phi = program.forms.atoms[atom]
            if type(phi) is Phi and phi.block is loop.header:
                step = program.forms.of(phi.value_from(loop.latches[0])).plus(program.forms.of(phi), -1)
                if not step.terms and step.constant:
                    return True
        return False

    @cached_property
    def _only_exits(self) -> dict[Loop, Block | None]:
        loops = self._program.loops
        exits: dict[Loop, Block | None] = {}
        for block in self._program.position:
            loop = loops.innermost(block)
            for target in block.successors if loop else ():
                if loop is not None and target not in loop:
                    exits[loop] = None if loop in exits else block
                    if loop.parent is not None and target not in loop.parent:
                        exits[loop.parent] = None
        return exits

    def _stands_before(self, first: Value, second: Value, loop: Loop) -> bool:
        """Whether `first` is available wherever `second` is. Of two phis, one that never changes comes first."""
        if not isinstance(second, Instruction):
            return False
        if type(first) is Phi and type(second) is Phi and first.block is second.block:
            return first.block is not loop.header or any(second.value_from(each) is not second for each in loop.latches)
        return self._program.dominators.is_available(first, second)


def _is_used_outside(value: Value, loop: Loop) -> bool:
    return isinstance(value, Instruction) and any(user.block not in loop for user in value.users)


class Invariants(FunctionAnalysis[LoopFacts]):
    """Relations among the integers of each loop that hold every time its header is reached."""

    name = "invariants"
    requires = (Dominators, Loops)

    def run(self, function: Function, analyses: Analyses) -> LoopFacts:
        return LoopFacts(function, analyses[Dominators], analyses[Loops])

    def format(self, result: LoopFacts) -> str:
        lines = []
        for header, invariants in result.describe().items():
            lines += [f"loop {header}:", *[f"  {invariant}" for invariant in invariants or ["nothing known"]]]
        return "\n".join(lines) or "no loops"

    def to_json(self, result: LoopFacts) -> Any:
        return {"loops": [{"header": header, "invariants": found} for header, found in result.describe().items()]}
