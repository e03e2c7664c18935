"""Guess the invariants of one loop. A wrong guess costs time and nothing else.

The *subjects* are the header's phis that lead to a comparison, and the sums of them that the program compares. Each is
set against constants, its own start, the values from outside the loop that it meets, and the other subjects.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations, product
from math import gcd

from passmgr.analyses import LinearForm, Loop
from passmgr.ir import BinaryOp, Block, Cast, ICmp, Instruction, Phi, Select, Value
from passmgr_gvn.invariants.claims import Claim, Kind
from passmgr_gvn.invariants.program import Program, Start, inputs_of, operation_of, width_of

_MAX_SUBJECTS = 8
_MAX_WALK = 32
_MAX_LATER_TESTS = 8
_MAX_BOUNDS = 4
_MAX_CONSTANTS = 6
_MAX_OUTCOMES = 24


def outcomes(program: Program, form: LinearForm, loop: Loop) -> list[LinearForm] | None:
    """What a form can come to along each path through one iteration, if the paths are few."""
    forms, done, pending = program.forms, [], [form]
    for _ in range(_MAX_OUTCOMES):
        form = pending.pop()
        choices = {
            atom: value
            for atom, _ in form.terms
            if isinstance(value := forms.atoms[atom], Phi | Select)
            and value.block in loop
            and (type(value) is Select or program.is_join(value.block, program.sources(value.block)))
        }
        if not choices:
            done.append(form)
        elif type(last := choices[max(choices, key=program.rank)]) is Phi:
            phis = {atom: phi for atom, phi in choices.items() if type(phi) is Phi and phi.block is last.block}
            for source in program.sources(last.block):
                pending.append(form.substitute({atom: forms.of(phi.value_from(source)) for atom, phi in phis.items()}))
        else:
            alike = {a: s for a, s in choices.items() if type(s) is Select and s.condition is last.operands[0]}
            pending += [form.substitute({a: forms.of(s.operands[arm]) for a, s in alike.items()}) for arm in (1, 2)]
        if not pending:
            return done
    return None


class _Subject:
    def __init__(self, form: LinearForm, start: LinearForm) -> None:
        self.form = form
        self.start = start
        self.steps: list[int] = []  # The constants that one iteration can add.
        self.only_steps = True  # Whether nothing else can happen to it.
        self.is_nested = False  # Whether an inner loop carries it.
        self.inputs: set[int] = set()  # The atoms that its next value is a sum of.
        self.constants: dict[int, None] = {}
        self.bounds: dict[LinearForm, None] = {}

    @property
    def stride(self) -> int:
        return next((step for step in self.steps if step), 0)

    def may_move(self, sign: int) -> bool:
        return not self.only_steps or any(step * sign > 0 for step in self.steps)

    def reach(self, sign: int) -> int:
        """The longest known step in a direction."""
        return max([1, *[step * sign for step in self.steps]])

    def meet(self, form: LinearForm) -> None:
        if not form.terms and len(self.constants) < _MAX_CONSTANTS:
            self.constants[form.constant] = None
        elif form.terms and len(self.bounds) < _MAX_BOUNDS:
            self.bounds[form] = None


class Proposals:
    """`claims` are the guesses; `arriving` says what the atoms in them become along an edge into the header."""

    def __init__(self, program: Program, loop: Loop) -> None:
        self.claims: list[Claim] = []
        self.loop = loop
        self._program = program
        forms = program.forms
        self.phis = {
            atom: phi
            for phi in loop.header.phis
            if width_of(phi) > 1 and (atom := forms.of(phi).atom) is not None and forms.atoms[atom] is phi
        }
        self._starts = {atom: program.start_of(phi, loop) for atom, phi in self.phis.items()}
        self._arriving: dict[Block, dict[int, LinearForm]] = {}
        self._subjects: dict[LinearForm, _Subject] = {}
        self._origins: dict[
            int, LinearForm
        ] = {}  # For a phi or select further on, the header's phi that flows into it.
        self._compared: set[tuple[LinearForm, LinearForm]] = set()
        self._readings: dict[bool, None] = {}
        self._tests_equality = False
        tests = [(phi, found) for phi in self.phis.values() if (found := self._tests_of(phi))][:_MAX_SUBJECTS]
        for phi, _ in tests:
            self._subject(forms.of(phi))
        for phi, found in tests:
            for test in found:
                self._learn(self._subjects[forms.of(phi)], test)
        subjects = list(self._subjects.values())
        pairs = [pair for pair in combinations(subjects, 2) if self._are_related(*pair)]
        for signed in self._readings or (True, False):
            for subject in subjects:
                self._propose_bounds(subject, signed)
            for pair in pairs:
                self._propose_order(*pair, signed)
        for pair in pairs:
            self._propose_lock_step(*pair)
        for subject in subjects:
            if not subject.only_steps or not subject.stride:
                self._propose_zero((1, subject))

    def arriving(self, source: Block) -> dict[int, LinearForm]:
        if source not in self._arriving:
            forms = self._program.forms
            values = {atom: forms.of(phi.value_from(source)) for atom, phi in self.phis.items()}
            if source not in self.loop:
                for atom, start in self._starts.items():
                    if start.atom is not None and forms.atoms[start.atom] == Start(self.phis[atom]):
                        values[start.atom] = values[atom]
            self._arriving[source] = values
        return self._arriving[source]

    # What the program suggests

    def _tests_of(self, phi: Phi) -> list[Instruction]:
        """The comparisons, minima and maxima that a phi flows into."""
        forms = self._program.forms
        tests: list[Instruction] = []
        reached: list[Instruction] = [phi]
        for value in reached:  # The list grows meanwhile.
            for user in value.users[:_MAX_WALK]:
                if user in reached or user in tests or user.block not in self._program.position or not width_of(user):
                    continue
                operation = operation_of(user) or ""
                if type(user) is ICmp or operation[1:] in ("min", "max"):
                    tests.append(user)
                if type(user) is ICmp or len(reached) == _MAX_WALK:
                    continue
                if operation or isinstance(user, BinaryOp) or (type(user) is Phi and user.block is not phi.block):
                    reached.append(user)
                    if isinstance(user, Phi | Select) and (atom := forms.of(user).atom) is not None:
                        self._origins.setdefault(atom, forms.of(phi))
                elif type(user) is Phi:  # One iteration late, as in `previous = current`.
                    reached.append(user)
        later = [test for test in tests if test.block not in self.loop]
        return [test for test in tests if test.block in self.loop][:_MAX_WALK] + later[:_MAX_LATER_TESTS]

    def _subject(self, form: LinearForm) -> _Subject | None:
        if form in self._subjects or len(self._subjects) == _MAX_SUBJECTS:
            return self._subjects.get(form)
        subject = self._subjects[form] = _Subject(form, form.substitute(self._starts))
        for latch in self.loop.latches[:_MAX_OUTCOMES]:
            results = outcomes(self._program, form.substitute(self.arriving(latch)), self.loop)
            subject.only_steps &= results is not None and len(self.loop.latches) <= _MAX_OUTCOMES
            for result in results or ():
                subject.inputs.update(atom for atom, _ in result.terms)
                if result.atom is not None and (inner := self._program.loop_of(self._program.forms.atoms[result.atom])):
                    subject.is_nested |= inner.parent is self.loop
                step = result.plus(form, -1)
                if step.terms:
                    subject.only_steps = False
                    if self._is_fixed(result):
                        subject.meet(result)
                else:
                    subject.steps.append(step.constant)
        return subject

    def _learn(self, subject: _Subject, test: Instruction) -> None:
        predicate = test.predicate if type(test) is ICmp else operation_of(test) or ""
        if predicate[0] in "su":
            self._readings[predicate[0] == "s"] = None
        else:
            self._tests_equality = True
        lhs, rhs = (self._in_header_terms(operand) for operand in test.operands[:2])
        for side, other in ((lhs, rhs), (rhs, lhs)):
            if self._is_fixed(side):
                subject.meet(side)
                continue
            moving = side._replace(constant=0)
            is_sum = all(atom in self.phis or self._is_fixed_atom(atom) for atom, _ in side.terms)
            owner = self._subject(moving) if is_sum else None
            if owner is None:
                for atom, _ in side.terms:
                    if self._is_fixed_atom(atom):
                        subject.meet(LinearForm(((atom, 1),), 0, side.bits))
                continue
            self._compared.add((moving, other._replace(constant=0)))
            if self._is_fixed(other):
                owner.meet(other)
                if side.constant and other.bits == side.bits and (not other.terms or abs(side.constant) > 1):
                    owner.meet(other.plus(LinearForm((), side.constant, side.bits), -1))

    def _are_related(self, first: _Subject, second: _Subject) -> bool:
        if (first.form, second.form) in self._compared:
            return True
        one, other = first.form.atom, second.form.atom
        if one is None or other is None:
            return False
        if (first.stride and second.stride) or one in second.inputs or other in first.inputs:
            return True
        if (first.stride and second.is_nested) or (second.stride and first.is_nested):
            return True
        if one not in first.inputs or other not in second.inputs:
            return False
        # Two running totals.
        return bool(
            first.stride or second.stride or first.inputs & second.inputs or first.bounds.keys() & second.bounds
        )

    def _in_header_terms(self, value: Value) -> LinearForm:
        forms = self._program.forms
        form = forms.of(value.value if isinstance(value, Cast) and value.opcode in ("zext", "sext") else value)
        origins = {
            atom: origin
            for atom, _ in form.terms
            if (origin := self._origins.get(atom))
            and origin.bits == form.bits
            and atom not in self.phis
            and not self._is_fixed_atom(atom)
        }
        return form.substitute(origins)

    def _is_fixed(self, form: LinearForm, depth: int = 2) -> bool:
        return all(self._is_fixed_atom(atom, depth) for atom, _ in form.terms)

    def _is_fixed_atom(self, atom: int, depth: int = 2) -> bool:
        """Whether it is known before the loop starts, or is a pure function of such values."""
        value, header = self._program.forms.atoms[atom], self.loop.header
        if not isinstance(value, Instruction):
            return True
        if value.block is not header and self._program.dominators.dominates(value.block, header):
            return True
        if not depth or not (operation_of(value) or isinstance(value, BinaryOp)):
            return False
        return all(self._is_fixed(self._program.forms.of(operand), depth - 1) for operand in inputs_of(value))

    # The guesses

    def _order(
        self, parts: Iterable[tuple[int, LinearForm]], signed: bool, limits: Iterable[int], idle: _Subject | None = None
    ) -> None:
        unless = (idle.form, idle.start) if idle else None
        self.claims.append(Claim(Kind.ORDER, tuple(parts), signed, limits, unless))

    def _propose_bounds(self, subject: _Subject, signed: bool) -> None:
        form, start = subject.form, subject.start
        for sign in (1, -1):
            moves, reach = subject.may_move(sign), subject.reach(sign)
            constants = [sign * LinearForm((), number, form.bits).number(signed) for number in subject.constants]
            limits = [number + margin for number in constants for margin in (-1, 0, reach - 1, reach)]
            if not start.terms:
                first = sign * start.number(signed)
                limits = [limit for limit in limits if limit >= first and moves]
                limits += [first] * (not moves or not subject.only_steps)
            elif (not moves and subject.stride) or not subject.only_steps:
                self._order(((sign, form), (-sign, start)), signed, (0,))
            half = 1 << (form.bits - 1)
            widest = (half if signed else 2 * half) - 1 if sign > 0 else half * signed
            if limits := [limit for limit in limits if limit < widest]:  # The rest go without saying.
                self._order(((sign, form),), signed, limits)
                if moves and start.terms and subject.only_steps:
                    self._order(((sign, form),), signed, limits, subject)
            for bound in subject.bounds:
                parts = (sign, form), (-sign, bound)
                if bound != start or (moves and subject.only_steps):
                    self._order(parts, signed, (-1, 0, reach - 1, reach))
                    if moves and (form, bound._replace(constant=0)) in self._compared:
                        self._order(parts, signed, (-1, 0, reach - 1, reach), subject)
        stride = gcd(*subject.steps)
        if stride > 1 and subject.only_steps and self._tests_equality:
            self.claims.append(Claim(Kind.STRIDE, ((1, form), (-1, start)), signed, (stride,)))
            self.claims[-1].steps = min(subject.steps), max(subject.steps)

    def _propose_order(self, first: _Subject, second: _Subject, signed: bool) -> None:
        compared = (first.form, second.form) in self._compared
        for low, high in ((first, second), (second, first)):
            parts = (1, low.form), (-1, high.form)
            closing = low.reach(1) + high.reach(-1)
            limits = [-1, 0, 1, closing - 1, closing] if compared else [0]
            gap = low.start.plus(high.start, -1) if low.form.bits == high.form.bits else None
            if gap is not None and not gap.terms:
                limits.append(gap.constant)
            elif low.stride * high.stride > 0:
                self._order((*parts, (-1, low.start), (1, high.start)), signed, (0,))
            self._order(parts, signed, limits)
            if compared and gap is not None and gap.terms and low.stride > 0 > high.stride:
                self._order(parts, signed, limits, self._gap(low, high))
        if first.stride * second.stride < 0:
            for sign in (1, -1):
                total = (sign, first.form), (sign, second.form), (-sign, first.start), (-sign, second.start)
                self._order(total, signed, (0,))

    @staticmethod
    def _gap(low: _Subject, high: _Subject) -> _Subject:
        return _Subject(low.form.plus(high.form, -1), low.start.plus(high.start, -1))

    def _propose_lock_step(self, first: _Subject, second: _Subject) -> None:
        if first.form.bits != second.form.bits:
            return
        ratios = [(first.stride, second.stride)] if first.stride and second.stride else []
        if not (first.only_steps and second.only_steps):
            ratios += [(1, 1), (1, -1)]
            if not first.start.terms and not second.start.terms:  # As far as each seems to go, as in a grid.
                spans = [[end - each.start.constant for end in each.constants][:2] for each in (first, second)]
                ratios += [(one, other) for one, other in product(*spans) if one and other]
        divided = ((one, other, gcd(one, other) * (1 if one > 0 else -1)) for one, other in ratios)
        for one, other in dict.fromkeys((one // common, other // common) for one, other, common in divided):
            self._propose_zero((other, first), (-one, second))

    def _propose_zero(self, *parts: tuple[int, _Subject]) -> None:
        """That a weighted sum of subjects stays as it started."""
        forms = [subject.form for _, subject in parts]
        now = LinearForm.sum(forms[0].bits, *[(factor, subject.form) for factor, subject in parts])
        form = now.plus(now.substitute(self._starts), -1)
        if form.terms:
            sign = 1 if form.terms[0][1] > 0 else -1
            lhs = LinearForm(tuple((atom, sign * k) for atom, k in form.terms if sign * k > 0), 0, form.bits)
            self.claims.append(
                Claim(Kind.EQUAL, ((1, lhs), (-1, lhs.plus(form, -sign))), next(iter(self._readings), True))
            )
            self.claims[-1].is_tested = len(forms) == 1 or (forms[0], forms[1]) in self._compared
