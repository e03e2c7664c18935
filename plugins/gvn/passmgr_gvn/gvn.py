"""Remove computations, loads and branches whose results are already known.

    %a = add i32 %x, %y
    br i1 %same, label %yes, label %no      ; %same = icmp eq i32 %x, %z
yes:
    %b = add i32 %y, %z                     ; becomes %a

Numbering says what is equal, and elimination acts on it. Then come the loads and the scalars that are known only along
some paths, and last the loop invariants. A proof may lay more bare, so the pass then starts again.
"""

from __future__ import annotations

from passmgr_ssa import AliasedSSA

import passmgr
from passmgr import Analyses, FunctionPass, option
from passmgr.analyses import Dominators, Loops
from passmgr.ir import Function, Instruction
from passmgr_gvn.invariants import Invariants
from passmgr_gvn.numbering import ValueNumbers
from passmgr_gvn.rewriting.edges import Edges
from passmgr_gvn.rewriting.elimination import Elimination, remove_dead_edges
from passmgr_gvn.rewriting.loads import Loads
from passmgr_gvn.rewriting.local import sweep
from passmgr_gvn.rewriting.proofs import apply_invariants
from passmgr_gvn.rewriting.scalars import remove_partial_redundancies

_MOST_PROOF_ROUNDS = 3
_SMALL_FUNCTION = 40  # In values. In a larger one, a round after any load has gone seldom finds enough to pay.
# How many values are worth numbering again for each load that may have laid more bare: at first, and after that.
_VALUES_PER_LEAD, _VALUES_PER_LATER_LEAD = 150, 1000


class GVN(FunctionPass):
    """Remove redundant computations, loads and branches, by predicated value numbering."""

    name = "gvn"
    adds_effects = False
    cacheable = True
    requires = (ValueNumbers, Invariants, AliasedSSA, Dominators, Loops)

    class Options(passmgr.Options):
        pre: bool = option(True, "Add a computation or a load on one edge, where that makes a later one redundant")
        invariants: bool = option(True, "Prove loop invariants, and use them to fold comparisons and equate values")
        rounds: int = option(3, "The most times to number the function, while each round lays more bare", ge=1)

    def run(self, function: Function, analyses: Analyses) -> None:
        """Number and rewrite until little is left to find, and again after each successful proof."""
        function.remove_unreachable_blocks()
        for _ in range(_MOST_PROOF_ROUNDS):
            self._settle(function, analyses)
            if not self._use_invariants(function, analyses):
                return
        self._settle(function, analyses)

    def _settle(self, function: Function, analyses: Analyses) -> None:
        for index in range(self.options.rounds):
            if not self._round(function, analyses, _VALUES_PER_LATER_LEAD if index else _VALUES_PER_LEAD):
                break

    def _use_invariants(self, function: Function, analyses: Analyses) -> bool:
        """Proofs cost the most, so they wait until the rest has settled. Say whether any succeeded."""
        if not self.options.invariants or not analyses[Loops]:
            return False
        proved = apply_invariants(function, analyses[Invariants], analyses[Dominators], self._tell)
        self.count("invariants used", proved)
        return proved > 0

    def _round(self, function: Function, analyses: Analyses, values_per_lead: int) -> bool:
        """Say whether another round is likely to find more."""
        solver = analyses[ValueNumbers].solver
        memory, clobbers = solver.reads.memory, solver.reads.clobbers
        folded = remove_dead_edges(function, solver)
        dominators = analyses[Dominators]
        elimination = Elimination(solver, dominators, self._tell)
        elimination.run()
        self.count("branches folded", folded)
        self.count("loads removed", elimination.removed.pop("load", 0))
        self.count("instructions removed", elimination.removed.total())

        edges = Edges(dominators)
        again = False
        if memory is not None:
            # What is known of an address can rest on `nsw` and `inbounds`.
            if folded or elimination.substitution.has_dropped_flags:
                memory, clobbers = analyses[AliasedSSA], {}
            loads = Loads(
                function, memory, dominators, analyses[Loops], edges if self.options.pre else None, self._tell
            )
            loads.run(clobbers)
            self.count("loads removed", loads.removed - loads.moved)
            self.count("loads moved", loads.moved)
            size = len(solver.numbers)
            again = size <= loads.leads * values_per_lead or (loads.removed > 0 and size <= _SMALL_FUNCTION)
        if self.options.pre:
            self.count("instructions moved", remove_partial_redundancies(dominators, edges, self._tell))
        edges.split()
        removed, foldable = sweep(function)
        self.count("instructions removed", removed)
        return again or foldable

    def _tell(self, text: str, instruction: Instruction) -> None:
        if self.wants_remarks:
            self.remark(f"{text}: {instruction.opcode} of type {instruction.type}", instruction)
