"""Keep the claims that are inductive, as Houdini does (Flanagan and Leino, 2001).

Every claim is taken for granted, and each must then be proved on every edge into its header. One that fails is
weakened, and the proofs that rested on it are done again. When none is left to do, the claims hold by induction on the
length of a run. Limits only weaken and are few, so this ends. A claim joins in when a proof meets one of its phis.

Work is paid for from an account, which opens with a fixed amount and gets more for each loop and each question. A proof
that it cannot pay for fails, so the cost is linear in the size of the function.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from heapq import heappop, heappush
from math import inf
from typing import NamedTuple

from passmgr.analyses import LinearForm, Loop
from passmgr.ir import Block, CondBr, ICmp, Phi
from passmgr_gvn.invariants.claims import Claim, Kind
from passmgr_gvn.invariants.iteration import Iteration
from passmgr_gvn.invariants.program import MAX_EDGES, Program, operation_of
from passmgr_gvn.invariants.proposals import propose
from passmgr_gvn.invariants.prover import Prover
from passmgr_gvn.invariants.search import Case
from passmgr_gvn.invariants.simplex import Number, Term

# In the units of `Simplex.work`. Integers that loads steer mostly follow the data, so their loops get less.
_WORK_PER_FUNCTION = 500_000
_WORK_PER_LOOP = 20_000
_LEAST_WORK_PER_LOOP = 1_500
_WORK_PER_QUESTION = 500
_MOST_WORK_PER_PROOF = 100_000


class _Goal(NamedTuple):
    """A claim on one edge: its sum there, and the difference that is zero when it says nothing."""

    claim: Claim
    term: Term
    unless: Term | None


class Induction:
    """The claims of one function's loops, which are proved when a question first needs them."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.is_thrifty = False
        """While this is set, each loop and each question gets only the least work."""
        self._account = 0
        self._iterations: dict[Block, Iteration] = {}
        self._claims: dict[Loop, list[Claim]] = {}
        self._claims_on: dict[Phi, list[Claim]] = {}
        self._identities: dict[Loop, list[LinearForm]] = {}
        self._met: set[Claim] = set()
        self._due: dict[tuple[Block, Block], dict[Claim, None]] = {}
        self._queue: list[tuple[int, int, Block, Block]] = []
        self._provers: dict[tuple[Block, Block], Prover] = {}

    def invariants(self, loop: Loop) -> list[Claim]:
        """All the claims of a loop that hold."""
        claims = self._enlist(loop)
        self._meet(claims, loop.header)
        self._settle()
        return [claim for claim in claims if claim.limits]

    def identities(self, loop: Loop) -> list[LinearForm]:
        """Forms that are zero at the header by algebra alone, which costs next to nothing."""
        if loop not in self._identities:
            found = self._identities[loop] = []
            for claim in self._enlist(loop):
                if claim.kind is Kind.EQUAL and all(self._stays_zero(claim, latch, loop) for latch in loop.latches):
                    found.append(claim.difference)
        return self._identities[loop]

    def prover(self, block: Block) -> Prover:
        """A prover that knows the invariants, for one question."""
        self._account = (0 if self.is_thrifty else max(self._account, 0)) + _WORK_PER_QUESTION
        return Prover(self.program, block, self._proved_on)

    def answers(self, prover: Prover, case: Case) -> bool:
        """Whether a case of a question is impossible. Whatever the invariants have cost, it gets its own share."""
        prover.complete()
        self._account = max(self._account, _WORK_PER_QUESTION)
        return self._rules_out(prover, case) is not None

    def _rules_out(self, prover: Prover, case: Case) -> list[Claim] | None:
        if self._account <= 0:
            prover.has_solution = False
            return None
        before = prover.simplex.work
        used = prover.proves(case, min(self._account, _MOST_WORK_PER_PROOF))
        self._account -= prover.simplex.work - before
        return used

    def _proved_on(self, phi: Phi) -> list[Claim]:
        claims = self._claimed_on(phi)
        self._settle()
        return claims

    def _claimed_on(self, phi: Phi) -> list[Claim]:
        if loop := self.program.loop_of(phi):
            self._enlist(loop)
        claims = self._claims_on.get(phi, [])
        self._meet(claims, phi.block)
        return claims

    def _enlist(self, loop: Loop) -> list[Claim]:
        """The claims of a loop, which are proposed and paid in for when first wanted."""
        if loop not in self._claims and loop.header.predecessor_count <= MAX_EDGES:
            work = _WORK_PER_LOOP if self._claims else _WORK_PER_FUNCTION
            share = 0 if self.is_thrifty else work // (1 + self.program.related_accesses(loop)) ** 2
            self._account += max(share, _LEAST_WORK_PER_LOOP)
            iteration = self._iterations[loop.header] = Iteration(self.program, loop)
            self._claims[loop] = propose(iteration)
            for claim in self._claims[loop]:
                for atom in {atom: None for _, form in claim.parts for atom, _ in form.terms if atom in iteration.phis}:
                    self._claims_on.setdefault(iteration.phis[atom], []).append(claim)
        return self._claims.get(loop, [])

    def _meet(self, claims: list[Claim], header: Block) -> None:
        if fresh := [claim for claim in claims if claim not in self._met]:
            self._met.update(fresh)
            for source in self.program.sources(header):
                self._schedule(source, header, fresh)

    def _schedule(self, source: Block, header: Block, claims: Iterable[Claim]) -> None:
        if (source, header) not in self._due:
            position = self.program.position
            heappush(self._queue, (position[source], position[header], source, header))
        self._due.setdefault((source, header), {}).update(dict.fromkeys(claims))

    def _settle(self) -> None:
        while self._queue:
            _, _, source, header = heappop(self._queue)
            iteration = self._iterations[header]
            claims = [
                claim
                for claim in self._due.pop((source, header))
                if claim.limits and not self._is_plain(claim, source, iteration)
            ]
            if self._account <= 0:
                for claim in claims:
                    self._weaken(claim, inf)
            elif claims:
                self._prove(claims, source, iteration)
        self._provers.clear()

    def _is_plain(self, claim: Claim, source: Block, iteration: Iteration) -> bool:
        """Settle a claim on an edge without the prover, and say whether that could be done."""
        if source not in iteration.loop and (claim.kind is not Kind.ORDER or claim.unless):
            return True  # These compare values with their own starts.
        if claim.kind is Kind.STRIDE:
            return claim.limits[0].bit_count() == 1  # Wrapping keeps the multiples of a power of two.
        if claim.kind is Kind.EQUAL:
            stays = self._stays_zero(claim, source, iteration.loop)
            if stays is False:
                self._weaken(claim, inf)
            return stays is not None
        total = None if claim.unless else _constant_sum(_parts_on(claim, source, iteration), claim.signed)
        if total is not None:
            self._weaken(claim, total)
        return total is not None

    def _prove(self, claims: list[Claim], source: Block, iteration: Iteration) -> None:
        header = iteration.loop.header
        prover = self._prover_on(source, iteration.loop)
        goals = [_goal(prover, claim, source, iteration) for claim in claims]
        prover.complete()
        if source in iteration.loop and self._queue and self._queue[0][0] < self.program.position[source]:
            # It met new claims. Most are false on entry, which is the cheaper place to find that out.
            self._schedule(source, header, claims)
            return
        for goal in goals:
            claim = goal.claim
            # Most claims are simply false on entry, which the weakest limit shows at once.
            if source not in iteration.loop and len(claim.limits) > 2:
                self._attempt(prover, goal, claim.limits[-1], goals)
            while claim.limits:
                used = self._attempt(prover, goal, claim.limits[0], goals)
                if used is not None:
                    for other in used:
                        other.supports.append((source, header, claim))
                    break

    def _attempt(self, prover: Prover, goal: _Goal, limit: int, goals: list[_Goal]) -> list[Claim] | None:
        """The claims that a proof of the goal rests on. If there is none, the limit is given up."""
        used = self._rules_out(prover, partial(_violate, prover, goal, limit))
        if used is None:
            self._weaken(goal.claim, limit + 1)
            for other, term, unless in goals if prover.has_solution else ():  # One counterexample breaks many claims.
                if other.kind is Kind.ORDER and (unless is None or prover.simplex.value_of(unless)):
                    self._weaken(other, prover.simplex.value_of(term))
        return used

    def _weaken(self, claim: Claim, reached: float | Number) -> None:
        """Drop the limits below a sum that is possible."""
        if claim.limits and claim.limits[0] < reached:
            claim.limits = [limit for limit in claim.limits if limit >= reached]
            for source, header, other in claim.supports:
                self._schedule(source, header, (other,))
            claim.supports = []

    def _stays_zero(self, claim: Claim, latch: Block, loop: Loop) -> bool | None:
        """Settle it by algebra alone where that can be done; None leaves it to the prover."""
        form, atoms = claim.difference, self.program.forms.atoms
        results = self._iterations[loop.header].outcomes(form, latch)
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


def _parts_on(claim: Claim, source: Block, iteration: Iteration) -> list[tuple[int, LinearForm]]:
    return [(factor, iteration.arriving(form, source)) for factor, form in claim.parts]


def _goal(prover: Prover, claim: Claim, source: Block, iteration: Iteration) -> _Goal:
    parts = _parts_on(claim, source, iteration)
    if claim.kind is Kind.STRIDE:  # The counter must move by one of its steps, and not by a wrap.
        parts = [parts[0], (-1, claim.parts[0][1])]
    unless = None
    if claim.unless:
        unless = prover.read_relation("ne", iteration.arriving(claim.unless[0], source), claim.unless[1])
    return _Goal(claim, prover.simplex.term(prover.read_sum(parts, claim.signed)), unless)


def _violate(prover: Prover, goal: _Goal, limit: int) -> None:
    claim, term, unless = goal
    prover.focus = prover.simplex.variables_of(term)
    if claim.kind is Kind.ORDER:
        prover.restrict(term, limit + 1, inf)
    else:
        prover.require_either((term, -inf, claim.steps[0] - 1), (term, claim.steps[1] + 1, inf))
    if unless is not None:
        prover.require_either((unless, -inf, -1), (unless, 1, inf))


def _constant_sum(parts: list[tuple[int, LinearForm]], signed: bool) -> int | None:
    weights: dict[LinearForm, int] = {}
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
