"""Keep the claims that are inductive, as Houdini does (Flanagan and Leino, 2001).

Every claim is taken for granted, and each must then be proved on every edge into its header. One that fails is
weakened, and the proofs that rested on it are done again. When none is left to do, the claims hold by induction on the
length of a run. Limits only weaken and are few, so this ends. A loop joins in when a proof first meets one of its phis.
"""

from __future__ import annotations

from functools import partial
from heapq import heappop, heappush
from math import inf

from passmgr.analyses import Loop
from passmgr.ir import Block, CondBr, ICmp, Phi
from passmgr_gvn.invariants.claims import Claim, Kind
from passmgr_gvn.invariants.forms import Form
from passmgr_gvn.invariants.program import Program, operation_of
from passmgr_gvn.invariants.proposals import Proposals, outcomes
from passmgr_gvn.invariants.prover import Prover
from passmgr_gvn.invariants.search import Case
from passmgr_gvn.invariants.simplex import Term

_MAX_EDGES = 32
# The work allowed for a function, in rows of the simplex looked at. When it is spent, nothing more is proved.
_BASE_WORK = 400_000
_WORK_PER_BLOCK = 20_000
_WORK_PER_PROOF = 50


class Induction:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._work_left = _BASE_WORK + _WORK_PER_BLOCK * len(program.dominators.preorder)
        self._proposals: dict[Block, Proposals] = {}
        self._claims_on: dict[Phi, list[Claim]] = {}
        self._due: dict[tuple[Block, Block], dict[Claim, None]] = {}
        self._queue: list[tuple[int, int, Block, Block]] = []
        self._provers: dict[tuple[Block, Block], Prover] = {}

    def invariants(self, loop: Loop) -> list[Claim]:
        proposals = self._enlist(loop)
        self._settle()
        return [claim for claim in proposals.claims if claim.limits] if proposals else []

    def prover(self, block: Block) -> Prover:
        """A prover that knows the invariants."""
        return Prover(self.program, block, self._proved_on)

    def rules_out(self, prover: Prover, case: Case) -> list[Claim] | None:
        if self._work_left < 0:
            return None
        before = prover.simplex.work
        used = prover.proves(case)
        self._work_left -= _WORK_PER_PROOF + prover.simplex.work - before
        return used

    def _proved_on(self, phi: Phi) -> list[Claim]:
        claims = self._claimed_on(phi)
        self._settle()
        return claims

    def _claimed_on(self, phi: Phi) -> list[Claim]:
        if loop := self.program.loop_of(phi):
            self._enlist(loop)
        return self._claims_on.get(phi, [])

    def _enlist(self, loop: Loop) -> Proposals | None:
        header = loop.header
        if header not in self._proposals and len(header.predecessors) <= _MAX_EDGES:
            proposals = self._proposals[header] = Proposals(self.program, loop)
            for claim in proposals.claims:
                for atom in {atom: None for _, form in claim.parts for atom, _ in form.terms if atom in proposals.phis}:
                    self._claims_on.setdefault(proposals.phis[atom], []).append(claim)
            for source in self.program.sources(header):
                for claim in proposals.claims:
                    self._schedule(source, header, claim)
        return self._proposals.get(header)

    def _schedule(self, source: Block, header: Block, claim: Claim) -> None:
        if (source, header) not in self._due:
            position = self.program.position
            heappush(self._queue, (position[source], position[header], source, header))
        self._due.setdefault((source, header), {})[claim] = None

    def _settle(self) -> None:
        while self._queue:
            _, _, source, header = heappop(self._queue)
            for claim in self._due.pop((source, header)):
                while claim.limits:
                    count = len(claim.limits)
                    used = self._prove(claim, source, self._proposals[header])
                    if used is not None:
                        for other in used:
                            other.supports.append((source, header, claim))
                        break
                    del claim.limits[: len(claim.limits) == count]
                    for proof in claim.supports:
                        self._schedule(*proof)
                    claim.supports = []
        self._provers.clear()

    def _prove(self, claim: Claim, source: Block, proposals: Proposals) -> list[Claim] | None:
        """The claims that the proof rests on. A failure may also drop the limits that its counterexample breaks."""
        loop, arriving = proposals.loop, proposals.arriving(source)
        parts = [(factor, form.substitute(arriving)) for factor, form in claim.parts]
        if source not in loop and (claim.kind is not Kind.ORDER or claim.unless):
            return []  # These compare values with their own starts.
        if claim.kind is Kind.ZERO:
            answer = self._stays_zero(claim, parts[0][1], loop)
            if answer is not None:
                return [claim] if answer else None
        elif claim.kind is Kind.STRIDE:
            if claim.limits[0].bit_count() == 1:  # Wrapping keeps the multiples of a power of two.
                return [claim]
            parts = [parts[0], (-1, claim.parts[0][1])]
        elif (total := _constant_sum(parts, claim.signed)) is not None and not claim.unless:
            if total <= claim.limits[0]:
                return []
            claim.limits = [limit for limit in claim.limits if limit >= total]
            return None
        prover = self._prover_on(source, loop)
        term = prover.simplex.term(prover.read_sum(parts, claim.signed))
        if claim.kind is not Kind.ORDER:
            low, high = claim.steps
            used = self.rules_out(prover, partial(prover.require_either, (term, -inf, low - 1), (term, high + 1, inf)))
            return None if used is None else [*used, claim]
        used = self.rules_out(prover, self._exceeds(prover, claim, term, arriving))
        if used is None and source not in loop and len(claim.limits) > 1:
            # Most claims are simply false on entry, which the weakest limit shows at once.
            if self.rules_out(prover, partial(prover.restrict, term, claim.limits[-1] + 1, inf)) is None:
                claim.limits = []
        elif used is None:
            reached = prover.simplex.value_of(term)
            claim.limits = [limit for limit in claim.limits if limit >= reached]
        return used

    @staticmethod
    def _exceeds(prover: Prover, claim: Claim, term: Term, arriving: dict[int, Form]) -> Case:
        def case() -> None:
            prover.restrict(term, claim.limits[0] + 1, inf)
            if claim.unless:
                prover.assume_relation("ne", claim.unless[0].substitute(arriving), claim.unless[1])

        return case

    def _stays_zero(self, claim: Claim, arriving: Form, loop: Loop) -> bool | None:
        """Settle it by algebra alone where that can be done; None leaves it to the prover."""
        form, atoms = claim.parts[0][1], self.program.forms.atoms
        results = outcomes(self.program, arriving, loop)
        changes = [result.plus(form, -1) for result in results or () if not result.is_zero and result != form]
        if results is not None and not changes:
            return True
        for change in changes:
            if not change.terms and not (claim.is_tested and len(results or ()) > 1):
                return False
            if not all(type(atoms[atom]) is Phi or operation_of(atoms[atom]) for atom, _ in change.terms):
                return False
        return None

    def _prover_on(self, source: Block, loop: Loop) -> Prover:
        header = loop.header
        prover = self._provers.get((source, header))
        if prover is None:
            prover = self._provers[source, header] = Prover(self.program, source, self._claimed_on)
            prover.assume_edge(source, header)
            if source in loop:
                for phi in _surely_branched_on(header):
                    prover.assume_not_poison(phi.value_from(source))
        return prover


def _constant_sum(parts: list[tuple[int, Form]], signed: bool) -> int | None:
    weights: dict[Form, int] = {}
    for factor, form in parts:
        weights[form] = weights.get(form, 0) + factor
    if any(form.terms and weight for form, weight in weights.items()):
        return None
    return sum(weight * form.number(signed) for form, weight in weights.items())


def _surely_branched_on(header: Block) -> list[Phi]:
    """The phis that cannot be poison, since the header then goes straight on to undefined behaviour."""
    branch = header.terminator
    if type(branch) is not CondBr or type(test := branch.condition) is not ICmp:
        return []
    phis = [operand for operand in test.operands if type(operand) is Phi and operand.block is header]
    return phis if phis and all(instruction.always_continues for instruction in header.instructions) else []
