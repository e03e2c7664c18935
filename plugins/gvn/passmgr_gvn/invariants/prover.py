"""Prove statements about the integers of a function at one place in it.

Each value stands for the latest time that it was computed. Its signed and its unsigned reading are whole numbers in the
range of its type, and a sum differs from the sum of its operands by a multiple of 2^bits: nothing is assumed not to
wrap. Starting from the values in question, the prover draws in their definitions, the branches above that test them,
and the claims of their loops, up to a limit. Leaving something out can only lose a proof.

Undef and poison count as some fixed value. That is sound, since a branch on either is undefined behaviour: every
defined run takes the same path, and computes the same defined values, as one in which they are frozen.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from math import inf

from passmgr.analyses import Fact, LinearForm
from passmgr.ir import Add, Block, Instruction, Phi, Sub, Value
from passmgr_gvn.invariants.claims import Claim, Kind
from passmgr_gvn.invariants.definitions import define
from passmgr_gvn.invariants.program import Program, Start, operation_of, width_of
from passmgr_gvn.invariants.search import MAX_DEPTH, Case, Search
from passmgr_gvn.invariants.simplex import ONE, Limit, Linear, Term, combine

_MAX_ATOMS = 32
_MAX_LOOPS = 4
_MAX_PATH = 8
_ORDERS: dict[str, tuple[Limit, Limit]] = {"lt": (-inf, -1), "le": (-inf, 0), "gt": (1, inf), "ge": (0, inf)}


class Prover(Search):
    """What is known in `block`. `claims_on` gives the claims that mention a phi of a loop's header."""

    def __init__(self, program: Program, block: Block, claims_on: Callable[[Phi], Iterable[Claim]]) -> None:
        super().__init__()
        self.program = program
        self.forms = program.forms
        self._block = block
        self._claims_on = claims_on
        self._variables: dict[object, int] = {}
        self._signed: dict[int, bool] = {}  # The reading of each atom that the other is derived from.
        self._pending: deque[int] = deque()
        self._standing: list[Claim] = []  # Drawn in outside any case. Each proof takes them as they then are.
        self._encoded: dict[Claim, tuple[int, Term, Term | None]] = {}
        self._drawn = [0, 0]  # Atoms and loops, counted in `seen` so that the counts go back with a case.

    def proves(self, impossible: Case, work: int) -> list[Claim] | None:
        """The claims that rule a case out, or None if it may be possible. Read its values beforehand."""
        self.complete()

        def case() -> None:
            for claim in self._standing:
                self._assume_claim(claim)
            impossible()

        reasons = self.refute(case, work)
        return None if reasons is None else [claim for claim, (bit, _, _) in self._encoded.items() if reasons & bit]

    # Readings

    def is_signed(self, value: Value) -> bool:
        """Which reading of a value is the cheaper, since it is in use."""
        return self._preference(self.forms.of(value)) is not False

    def read_value(self, value: Value, signed: bool) -> Linear:
        """The whole number that an integer is, read as signed or as unsigned."""
        return self.read(self.forms.of(value), signed)

    def read_truth(self, value: Value) -> Linear:
        """The reading of a value that is 0 or 1."""
        form = self.forms.of(value)
        return self.read(form, form.bits > 1 and self.is_signed(value))

    def difference(self, lhs: Value, rhs: Value, signed: bool) -> Linear:
        """One reading less another, which cannot wrap."""
        return combine((1, self.read_value(lhs, signed)), (-1, self.read_value(rhs, signed)))

    def read_sum(self, parts: Iterable[tuple[int, LinearForm]], signed: bool) -> Linear:
        """The sum of the readings of some forms, each times its factor."""
        return combine(*[(factor, self.read(form, signed)) for factor, form in parts])

    def read(self, form: LinearForm, signed: bool) -> Linear:
        """The whole number that a form is. It differs from the sum of its terms by a multiple of 2^bits."""
        if not form.terms:
            return {ONE: form.number(signed)}
        atom = form.atom
        if atom is not None and self._signed.setdefault(atom, signed and form.bits > 1) == signed:
            return {self._atom(atom, form.bits, signed): 1}
        key = form, signed
        variable = self._variable(key, form.bits, signed)
        if self.first_time(key):
            simplex, modulus = self.simplex, 1 << form.bits
            excess = {ONE: form.constant, variable: -1}
            least = most = form.constant
            for atom, factor in form.terms:
                excess[self._atom(atom, form.bits, signed)] = factor
                low, high = _limits(form.bits, self._signed[atom])
                least += factor * (low if factor > 0 else high)
                most += factor * (high if factor > 0 else low)
            term, (low, high) = simplex.term(excess), _limits(form.bits, signed)
            self.restrict(term, -((high - least) // modulus) * modulus, (most - low) // modulus * modulus)
            self.require_multiple(term, modulus, variable)
        return {variable: 1}

    def _preference(self, form: LinearForm) -> bool | None:
        return next((self._signed[atom] for atom, _ in form.terms if atom in self._signed), None)

    def _atom(self, atom: int, bits: int, signed: bool) -> int:
        if atom not in self.seen:
            self.seen[atom] = None
            self._pending.append(atom)
        return self._variables.get(atom) or self._variable(
            atom, bits, self._signed.setdefault(atom, signed and bits > 1)
        )

    def _variable(self, key: object, bits: int, signed: bool) -> int:
        variable = self._variables.get(key)
        if variable is None:
            variable = self._variables[key] = self.simplex.variable(*_limits(bits, signed))
        return variable

    # Assumptions

    def assume(self, fact: Fact) -> None:
        """Take a fact for granted."""
        self.assume_relation(fact.predicate, self.forms.of(fact.lhs), self.forms.of(fact.rhs))

    def assume_relation(self, predicate: str, lhs: LinearForm, rhs: LinearForm) -> None:
        """Take `icmp predicate lhs, rhs` to be true."""
        term = self.read_relation(predicate, lhs, rhs)
        if predicate == "ne":
            self.require_either((term, -inf, -1), (term, 1, inf))
        else:
            self.restrict(term, *_ORDERS.get(predicate[1:], (0, 0)))

    def read_relation(self, predicate: str, lhs: LinearForm, rhs: LinearForm) -> Term:
        """The difference of two forms, in the reading that a predicate calls for."""
        signed = predicate[0] == "s"
        if predicate in ("eq", "ne"):
            signed = lhs.bits > 1 and False not in (self._preference(lhs), self._preference(rhs))
        return self.simplex.term(combine((1, self.read(lhs, signed)), (-1, self.read(rhs, signed))))

    def assume_edge(self, source: Block, target: Block) -> None:
        """Take it that control has gone along an edge."""
        if self.first_time((source, target)):
            for fact in self.program.facts(source, target):
                self.assume(fact)
                self.assume_not_poison(fact.lhs)
                self.assume_not_poison(fact.rhs)

    def assume_not_poison(self, value: Value) -> None:
        """Use `nsw` and `nuw` on a value that is branched on.

        A run that breaks them is undefined already, so the conclusion stands even if the flag is dropped later.
        """
        if (type(value) is Add or type(value) is Sub) and value.flags:
            for flag, signed in (("nsw", True), ("nuw", False)):
                if flag in value.flags:
                    result, lhs, rhs = (self.read_value(each, signed) for each in (value, *value.operands))
                    self.require(combine((1, result), (-1, lhs), (-1 if type(value) is Add else 1, rhs)), 0, 0)

    def complete(self) -> None:
        """Draw in the definitions, branches and claims of the atoms that have been read."""
        program, pending = self.program, self._pending
        while pending:
            atom = pending.popleft()
            if self.has_conflict or not self._has_room(0, _MAX_ATOMS):
                continue
            for block in program.guards(atom, self._block):
                self.assume_edge(program.dominators.parent(block) or block, block)
            value = self.forms.atoms[atom]
            if type(value) is Start:
                loop = program.loop_of(value.phi)
                self._split_phi(
                    value.phi, self.forms.symbol(value, width_of(value.phi)), program.entries(loop) if loop else []
                )
            elif type(value) is Phi and program.loop_of(value):
                self._draw_claims(value)
            elif type(value) is Phi:
                self._split_phi(value, self.forms.of(value), program.sources(value.block))
            elif isinstance(value, Instruction) and (operation := operation_of(value)):
                define(self, value, operation)

    def _has_room(self, kind: int, limit: int) -> bool:
        while self._drawn[kind] and ("drawn", kind, self._drawn[kind]) not in self.seen:
            self._drawn[kind] -= 1
        if self._drawn[kind] == limit:
            return False
        self._drawn[kind] += 1
        return self.first_time(("drawn", kind, self._drawn[kind]))

    def _split_phi(self, phi: Phi, form: LinearForm, sources: list[Block]) -> None:
        if self.program.is_join(phi.block, sources):
            self.require_choice(*[partial(self._come_from, phi, form, source) for source in sources])

    def _come_from(self, phi: Phi, form: LinearForm, source: Block) -> None:
        block, dominators = phi.block, self.program.dominators
        way = self.program.position[source]
        self.restrict((self._variable(block, 32, False), 1, 0), way, way)  # The block's phis all take one edge.
        if self.has_conflict:
            return
        self.assume_relation("eq", form, self.forms.of(phi.value_from(source)))
        self.assume_edge(source, block)
        top = dominators.parent(block)
        for _ in range(_MAX_PATH):
            above = dominators.parent(source)
            if source is top or above is None:
                break
            if dominators.sole_entry(source) is above:
                self.assume_edge(above, source)
            source = above

    def _draw_claims(self, phi: Phi) -> None:
        if phi.block not in self.seen:
            if not self._has_room(1, _MAX_LOOPS):
                return
            self.seen[phi.block] = None
        for claim in self._claims_on(phi):
            if claim.limits and self.first_time(claim):
                linear = self.read_sum(claim.parts, claim.signed)
                if claim.kind is Kind.STRIDE:
                    linear[self._variables.setdefault(claim, self.simplex.variable())] = -claim.limits[0]
                unless = claim.unless and self._read_unless(claim.unless, claim.signed)
                bit = self._encoded[claim][0] if claim in self._encoded else 1 << (MAX_DEPTH + len(self._encoded))
                self._encoded[claim] = bit, self.simplex.term(linear), unless
                if self.reasons:
                    self._assume_claim(claim)
                else:
                    self._standing.append(claim)

    def _read_unless(self, forms: tuple[LinearForm, LinearForm], signed: bool) -> Term:
        return self.simplex.term(self.read_sum(((1, forms[0]), (-1, forms[1])), signed))

    def _assume_claim(self, claim: Claim) -> None:
        if not claim.limits:
            return
        bit, term, unless = self._encoded[claim]
        outer = self.reasons
        self.reasons |= bit
        if claim.kind is not Kind.ORDER:
            self.restrict(term, 0, 0)
        elif unless is None:
            self.restrict(term, -inf, claim.limits[0])
        else:
            self.require_either((term, -inf, claim.limits[0]), (unless, 0, 0))
        self.reasons = outer


def _limits(bits: int, signed: bool) -> tuple[int, int]:
    return (-1 << (bits - 1), (1 << (bits - 1)) - 1) if signed else (0, (1 << bits) - 1)
