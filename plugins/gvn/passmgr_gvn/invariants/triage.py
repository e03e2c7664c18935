"""Spare the prover the comparisons that make up most of a real program. A mistake here can only lose a proof."""

from __future__ import annotations

from functools import cached_property

from passmgr.analyses import LinearForm, Loop
from passmgr.ir import Block, CondBr, ConstantInt, ICmp, Load, Phi, SExt, Value, ZExt
from passmgr.ir.folding import simplify_icmp
from passmgr_gvn.invariants.program import Program, operation_of

_FEW_ACCESSES = 8
_FEW_FAILURES = 2
_MANY_FAILURES = 3
_FEW_BLOCKS = 24
_SMALL_LOOP = 4


class Triage:
    """Judges from the shape of the code which questions are worth a proof."""

    def __init__(self, program: Program) -> None:
        follows_data = len(program.position) > _FEW_BLOCKS and any(map(program.related_accesses, program.loops))
        self.failures = _FEW_FAILURES if follows_data else 0
        """How many questions the prover has failed on since it last answered one. Unlikely functions start behind."""
        self._program = program

    @property
    def is_discouraged(self) -> bool:
        """Whether the function works on memory, and proofs keep failing. Neither alone is a reason to try less."""
        return self.failures >= _FEW_FAILURES and self._program.accesses > _FEW_ACCESSES

    def is_hopeless(self, compare: ICmp) -> bool:
        """Whether so many proofs have failed that only a question in or just after a small loop is worth a look."""
        if self.failures < _MANY_FAILURES or not self.is_discouraged:
            return False
        loops = self._program.loops
        loop = loops.innermost(compare.block) or loops.innermost(compare.block.single_predecessor or compare.block)
        return loop is None or len(loop.blocks) > _SMALL_LOOP

    def is_promising(self, compare: ICmp, lhs: LinearForm, rhs: LinearForm) -> bool:
        """Whether a comparison, whose operands have these forms, may be beyond all but the prover."""
        program, block = self._program, compare.block
        values = program.forms.atoms
        difference = lhs.plus(rhs, -1)
        if not difference.terms and compare.predicate in ("eq", "ne"):
            return True
        if not self.may_be_bounded(difference):
            return False
        subjects = program.subjects(compare)[1:]
        for atom, _ in difference.terms:
            value = values[atom]
            if program.accesses and _is_widened_load(value) and not self._may_be_known(atom, subjects, block):
                return False
            is_unknown = type(value) is not Phi and not operation_of(value) and not program.guards(atom, block)
            if is_unknown and not self._may_follow(atom, subjects):
                return False
        if program.accesses and self._turns_after_first(compare, lhs, rhs):
            return False
        if any(program.loop_of(values[atom]) for atom in subjects):
            return not self._ends_loop(compare, difference)
        # With no loop in play, only a clamp or a relation to a second value is beyond ranges and value numbering.
        return any(self._is_clamp(atom) or self._is_related(atom, block) for atom, _ in difference.terms)

    def may_be_bounded(self, form: LinearForm) -> bool:
        """Where loops follow their data, only a sum of plain counters and other values is worth a try."""
        program = self._program
        phis = [
            (value, loop)
            for atom, _ in form.terms
            if type(value := program.forms.atoms[atom]) is Phi and (loop := program.loop_of(value))
        ]
        if self.is_discouraged:
            return bool(phis) and all(self._counts(phi, loop) for phi, loop in phis)
        return all(self._counts(phi, loop) or program.related_accesses(loop) <= _FEW_ACCESSES for phi, loop in phis)

    def _may_follow(self, unknown: int, atoms: list[int]) -> bool:
        """Whether any of the others can have been computed from, or bounded by, a value that nothing has tested."""
        program = self._program
        for atom in atoms:
            value = program.forms.atoms[atom]
            if operation_of(value) or (type(value) is Phi and program.rank(atom) > program.rank(unknown)):
                return True
        return False

    def _may_be_known(self, widened: int, atoms: list[int], block: Block) -> bool:
        """Whether a branch above has tested a widened load, or a phi among the others can have come from it."""
        program = self._program
        phis = [atom for atom in atoms if type(program.forms.atoms[atom]) is Phi]
        return bool(program.guards(widened, block)) or any(program.rank(each) >= program.rank(widened) for each in phis)

    def _turns_after_first(self, compare: ICmp, lhs: LinearForm, rhs: LinearForm) -> bool:
        """Whether it sets a counter against a constant, and the first two iterations give different answers."""
        program = self._program
        phi = None if rhs.terms or lhs.atom is None else program.forms.atoms[lhs.atom]
        if type(phi) is not Phi or (loop := program.loop_of(phi)) is None or compare.block not in loop:
            return False
        start = program.start_of(phi, loop)
        if start.terms or not self._counts(phi, loop):
            return False
        step = program.forms.of(phi.value_from(next(iter(loop.latches)))).constant
        first, second = (ConstantInt(phi.type, number) for number in (start.constant, start.constant + step))
        bound = ConstantInt(phi.type, rhs.constant)
        return simplify_icmp(compare.predicate, first, bound) is not simplify_icmp(compare.predicate, second, bound)

    def _is_clamp(self, atom: int) -> bool:
        program = self._program
        value = program.forms.atoms[atom]
        if type(value) is not Phi:
            operation = operation_of(value) or ""
            return operation == "select" or operation[1:] in ("min", "max")
        return program.is_join(value.block, sources := program.sources(value.block)) and all(
            any(program.is_tested(inner) for inner, _ in form.terms) or not form.terms
            for form in (program.forms.of(value.value_from(source)) for source in sources)
        )

    def _is_related(self, atom: int, block: Block) -> bool:
        """Whether a branch above has set it against something other than a constant."""
        program = self._program
        return any(
            program.forms.of(fact.rhs).terms
            for guard in program.guards(atom, block)
            for fact in program.facts(program.dominators.parent(guard) or guard, guard)
        )

    def _ends_loop(self, compare: ICmp, difference: LinearForm) -> bool:
        """Whether a loop relies on this test to end, so that it goes both ways unless the loop never starts."""
        program = self._program
        loop = program.loops.innermost(compare.block)
        if loop is None:
            return False
        exits, counted = self._exits.get(loop, ([], []))
        if len(counted) != 1 or program.forms.of(compare).atom not in program.subjects(counted[0])[:3]:
            return False
        starts = {}
        for atom, _ in difference.terms:
            phi = program.forms.atoms[atom]
            if type(phi) is Phi and program.loop_of(phi) is loop:
                starts[atom] = program.start_of(phi, loop)
                if len(exits) > 1 and not self._counts(phi, loop):
                    return False
        for start in starts.values():
            # What an earlier loop has left may keep this one from starting.
            earlier = (program.loop_of(program.forms.atoms[atom]) for atom, _ in start.terms)
            if any(each and loop.header not in each for each in earlier):
                return bool(program.related_accesses(loop))
        return bool(starts) or len(exits) == 1

    def _counts(self, phi: Phi, loop: Loop) -> bool:
        forms = self._program.forms
        steps = (forms.of(phi.value_from(latch)).plus(forms.of(phi), -1) for latch in loop.latches)
        return all(step.constant and not step.terms for step in steps)

    @cached_property
    def _exits(self) -> dict[Loop, tuple[list[Block], list[Value]]]:
        """Each loop's own blocks that leave it, and those of their conditions that depend on a loop's phis."""
        program = self._program
        found: dict[Loop, tuple[list[Block], list[Value]]] = {}
        for block in program.position:
            loop = program.loops.innermost(block)
            if loop is not None and any(target not in loop for target in block.successors):
                exits, counted = found.setdefault(loop, ([], []))
                exits.append(block)
                if type(branch := block.terminator) is CondBr:
                    values = [program.forms.atoms[atom] for atom in program.subjects(branch.condition)]
                    if any(map(program.loop_of, values)):
                        counted.append(branch.condition)
        return found


def _is_widened_load(value: object) -> bool:
    return isinstance(value, SExt | ZExt) and type(value.value) is Load
