"""Read from a loop what its invariants are likely to be about.

    i = 0; while (i + 1 < n) i += 2;

The *subjects* are the header's phis that lead to a comparison, and the sums of them that the program compares. Here `i`
is one: it starts at 0, steps by 2, and meets the bound `n`. None of this needs to be true; it only steers the guesses.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import combinations

from passmgr.analyses import LinearForm
from passmgr.ir import BinaryOp, Cast, ICmp, Instruction, Phi, Select, Value
from passmgr_gvn.invariants.iteration import MAX_OUTCOMES, Iteration
from passmgr_gvn.invariants.program import operation_of, width_of

_MAX_SUBJECTS = 8
_MAX_WALK = 32
_MAX_LATER_TESTS = 8
_MAX_BOUNDS = 4
_MAX_CONSTANTS = 6


@dataclass
class Subject:
    """A sum of the header's phis, how it moves, and what it is set against."""

    form: LinearForm
    start: LinearForm
    steps: list[int] = field(default_factory=list)
    """The constants that one iteration can add."""
    only_steps: bool = True
    """Whether nothing else can happen to it."""
    is_nested: bool = False
    """Whether an inner loop carries it."""
    inputs: set[int] = field(default_factory=set)
    """The atoms that its next value is a sum of."""
    constants: dict[int, None] = field(default_factory=dict)
    """The numbers that it is compared with or set to."""
    bounds: dict[LinearForm, None] = field(default_factory=dict)
    """Likewise the other values that are fixed during the loop."""

    @property
    def stride(self) -> int:
        """Its first step that is not zero, or else zero."""
        return next((step for step in self.steps if step), 0)

    def may_move(self, sign: int) -> bool:
        """Whether it may rise, for a sign of 1, or fall, for -1."""
        return not self.only_steps or any(step * sign > 0 for step in self.steps)

    def reach(self, sign: int) -> int:
        """The longest known step in a direction, and at least 1."""
        return max([1, *[step * sign for step in self.steps]])

    def meet(self, fixed: LinearForm) -> None:
        """Note a value that may bound it."""
        if not fixed.terms and len(self.constants) < _MAX_CONSTANTS:
            self.constants[fixed.constant] = None
        elif fixed.terms and len(self.bounds) < _MAX_BOUNDS:
            self.bounds[fixed] = None


class Survey:
    """The subjects of one loop, and how the program tests them."""

    def __init__(self, iteration: Iteration) -> None:
        self.signednesses: list[bool] = []
        """The readings that the tests of order use: True for signed."""
        self.tests_equality = False
        self._iteration = iteration
        self._forms = iteration.program.forms
        self._subjects: dict[LinearForm, Subject] = {}
        self._compared: set[tuple[LinearForm, LinearForm]] = set()
        self._origins: dict[int, LinearForm] = {}  # Of a later phi or select, the header's phi that flows into it.
        tested = [(self._forms.of(phi), tests) for phi in iteration.phis.values() if (tests := self._tests_of(phi))]
        for form, _ in tested[:_MAX_SUBJECTS]:
            self._subject(form)
        for form, tests in tested[:_MAX_SUBJECTS]:
            for test in tests:
                self._learn(self._subjects[form], test)
        self.subjects = list(self._subjects.values())
        self.pairs = [pair for pair in combinations(self.subjects, 2) if self._are_related(*pair)]
        """The pairs of subjects that some relation may tie together."""

    def are_compared(self, first: LinearForm, second: LinearForm) -> bool:
        """Whether the program compares a subject's form with another form, give or take a constant."""
        return (first, second._replace(constant=0)) in self._compared

    def _tests_of(self, phi: Phi) -> list[Instruction]:
        """The comparisons, minima and maxima that a phi flows into: those in the loop, and a few after it."""
        reachable, loop = self._iteration.program.position, self._iteration.loop
        tests: list[Instruction] = []
        reached: list[Instruction] = [phi]
        for value in reached:  # The list grows meanwhile.
            for user in value.users[:_MAX_WALK]:
                if user in reached or user in tests or user.block not in reachable or not width_of(user):
                    continue
                operation = operation_of(user) or ""
                if type(user) is ICmp or operation[1:] in ("min", "max"):
                    tests.append(user)
                passes_on = type(user) is not ICmp and (operation or isinstance(user, BinaryOp | Phi))
                if passes_on and len(reached) < _MAX_WALK:
                    reached.append(user)
                    self._note_origin(user, phi)
        inside = [test for test in tests if test.block in loop]
        later = [test for test in tests if test.block not in loop]
        return inside[:_MAX_WALK] + later[:_MAX_LATER_TESTS]

    def _note_origin(self, value: Instruction, phi: Phi) -> None:
        # Another phi of the header has the value one iteration late, as in `previous = current`, and stands for itself.
        if type(value) is Select or (type(value) is Phi and value.block is not phi.block):
            atom = self._forms.of(value).atom
            if atom is not None:
                self._origins.setdefault(atom, self._forms.of(phi))

    def _subject(self, form: LinearForm) -> Subject | None:
        """The subject of a form, which is made if there is room for another."""
        if form in self._subjects or len(self._subjects) == _MAX_SUBJECTS:
            return self._subjects.get(form)
        subject = self._subjects[form] = Subject(form, self._iteration.at_start(form))
        latches = self._iteration.loop.latches
        for latch in latches[:MAX_OUTCOMES]:
            outcomes = self._iteration.outcomes(form, latch)
            subject.only_steps &= outcomes is not None and len(latches) <= MAX_OUTCOMES
            for outcome in outcomes or ():
                self._note_outcome(subject, outcome)
        return subject

    def _note_outcome(self, subject: Subject, outcome: LinearForm) -> None:
        iteration = self._iteration
        subject.inputs.update(atom for atom, _ in outcome.terms)
        if outcome.atom is not None and (inner := iteration.program.loop_of(self._forms.atoms[outcome.atom])):
            subject.is_nested |= inner.parent is iteration.loop
        step = outcome.plus(subject.form, -1)
        if not step.terms:
            subject.steps.append(step.constant)
            return
        subject.only_steps = False
        if iteration.is_fixed(outcome):
            subject.meet(outcome)

    def _learn(self, subject: Subject, test: Instruction) -> None:
        """Take in a test that the subject flows into."""
        predicate = test.predicate if type(test) is ICmp else operation_of(test) or ""
        if predicate in ("eq", "ne"):
            self.tests_equality = True
        elif (signed := predicate[0] == "s") not in self.signednesses:
            self.signednesses.append(signed)
        lhs, rhs = (self._in_header_terms(operand) for operand in test.operands[:2])
        self._learn_side(subject, lhs, rhs)
        self._learn_side(subject, rhs, lhs)

    def _learn_side(self, subject: Subject, side: LinearForm, other: LinearForm) -> None:
        iteration = self._iteration
        if iteration.is_fixed(side):
            subject.meet(side)
            return
        moving = side._replace(constant=0)
        is_sum_of_phis = all(atom in iteration.phis or iteration.is_fixed_atom(atom) for atom, _ in side.terms)
        owner = self._subject(moving) if is_sum_of_phis else None
        if owner is None:
            for atom, _ in side.terms:
                if iteration.is_fixed_atom(atom):
                    subject.meet(LinearForm.of_atom(atom, side.bits))
            return
        self._compared.add((moving, other._replace(constant=0)))
        if iteration.is_fixed(other):
            owner.meet(other)
            # `i + 4 < n` also sets `i` against `n - 4`. The margins of the guesses cover `n - 1`.
            if side.constant and other.bits == side.bits and (not other.terms or abs(side.constant) > 1):
                owner.meet(other.shifted(-side.constant))

    def _in_header_terms(self, value: Value) -> LinearForm:
        """The form of a tested value, with each later phi or select taken for the header's phi that flows into it."""
        iteration = self._iteration
        form = self._forms.of(value.value if isinstance(value, Cast) and value.opcode in ("zext", "sext") else value)
        origins = {
            atom: origin
            for atom, _ in form.terms
            if (origin := self._origins.get(atom))
            and origin.bits == form.bits
            and atom not in iteration.phis
            and not iteration.is_fixed_atom(atom)
        }
        return form.substitute(origins)

    def _are_related(self, first: Subject, second: Subject) -> bool:
        if self.are_compared(first.form, second.form):
            return True
        one, other = first.form.atom, second.form.atom
        if one is None or other is None:
            return False
        both_count = (first.stride and (second.stride or second.is_nested)) or (second.stride and first.is_nested)
        one_feeds_other = one in second.inputs or other in first.inputs
        both_accumulate = one in first.inputs and other in second.inputs
        have_common_cause = (
            first.stride or second.stride or first.inputs & second.inputs or first.bounds.keys() & second.bounds
        )
        return bool(both_count or one_feeds_other or (both_accumulate and have_common_cause))
