"""What one iteration of a loop does to linear forms of its header's phis."""

from __future__ import annotations

from passmgr.analyses import LinearForm, Loop
from passmgr.ir import BinaryOp, Block, Instruction, Phi, Select
from passmgr_gvn.invariants.program import Program, Start, inputs_of, operation_of, width_of

MAX_OUTCOMES = 24
_FIXED_DEPTH = 2


class Iteration:
    """One loop, seen as a step from the values of its header's phis to their next values."""

    def __init__(self, program: Program, loop: Loop) -> None:
        self.program = program
        self.loop = loop
        self.phis: dict[int, Phi] = {}
        """The header's integer phis, by atom. Flags, and phis that simply equal another value, are left out."""
        for phi in loop.header.phis:
            atom = program.forms.of(phi).atom if width_of(phi) > 1 else None
            if atom is not None and program.forms.atoms[atom] is phi:
                self.phis[atom] = phi
        self._starts = {atom: program.start_of(phi, loop) for atom, phi in self.phis.items()}
        self._arriving: dict[Block, dict[int, LinearForm]] = {}

    def at_start(self, form: LinearForm) -> LinearForm:
        """What a form was when the loop was entered."""
        return form.substitute(self._starts)

    def arriving(self, form: LinearForm, source: Block) -> LinearForm:
        """What a form becomes along an edge into the header."""
        if source not in self._arriving:
            forms = self.program.forms
            values = {atom: forms.of(phi.value_from(source)) for atom, phi in self.phis.items()}
            if source not in self.loop:  # On entry a phi's start is set too.
                for atom, start in self._starts.items():
                    if start.atom is not None and forms.atoms[start.atom] == Start(self.phis[atom]):
                        values[start.atom] = values[atom]
            self._arriving[source] = values
        return form.substitute(self._arriving[source])

    def outcomes(self, form: LinearForm, latch: Block) -> list[LinearForm] | None:
        """What a form can become along each path from the header round to a latch. None if the paths are many."""
        done, pending = [], [self.arriving(form, latch)]
        for _ in range(MAX_OUTCOMES):
            form = pending.pop()
            if cases := self._split_latest_choice(form):
                pending += cases
            else:
                done.append(form)
            if not pending:
                return done
        return None

    def is_fixed(self, form: LinearForm, depth: int = _FIXED_DEPTH) -> bool:
        """Whether a form is the same in every iteration."""
        return all(self.is_fixed_atom(atom, depth) for atom, _ in form.terms)

    def is_fixed_atom(self, atom: int, depth: int = _FIXED_DEPTH) -> bool:
        """Whether an atom is known before the loop starts, or is a pure function of such values."""
        program, header = self.program, self.loop.header
        value = program.forms.atoms[atom]
        if not isinstance(value, Instruction):
            return True
        if value.block is not header and program.dominators.dominates(value.block, header):
            return True
        if not depth or not (operation_of(value) or isinstance(value, BinaryOp)):
            return False
        return all(self.is_fixed(program.forms.of(operand), depth - 1) for operand in inputs_of(value))

    def _split_latest_choice(self, form: LinearForm) -> list[LinearForm]:
        """The form in each case of its latest phi or select in the loop, and of those that choose along with it."""
        program, forms = self.program, self.program.forms
        choices = {
            atom: value
            for atom, _ in form.terms
            if isinstance(value := forms.atoms[atom], Phi | Select) and self._is_choice(value)
        }
        if not choices:
            return []
        latest = choices[max(choices, key=program.rank)]
        if type(latest) is Phi:
            phis = {atom: phi for atom, phi in choices.items() if type(phi) is Phi and phi.block is latest.block}
            return [
                form.substitute({atom: forms.of(phi.value_from(source)) for atom, phi in phis.items()})
                for source in program.sources(latest.block)
            ]
        condition = latest.operands[0]
        selects = {atom: each for atom, each in choices.items() if type(each) is Select and each.condition is condition}
        return [
            form.substitute({atom: forms.of(each.operands[arm]) for atom, each in selects.items()}) for arm in (1, 2)
        ]

    def _is_choice(self, value: Phi | Select) -> bool:
        block, program = value.block, self.program
        return block in self.loop and (type(value) is Select or program.is_join(block, program.sources(block)))
