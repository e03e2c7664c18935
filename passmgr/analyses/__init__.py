"""The analyses of the core, and the facts about values and conditions that passes share."""

from typing import TYPE_CHECKING

from passmgr.lazy import export_lazily

if TYPE_CHECKING:
    from passmgr.analyses.callgraph import SCC, CallEdges, CallGraph
    from passmgr.analyses.conditions import (
        Fact,
        decide,
        edge_facts,
        edge_range,
        facts_of,
        implied_by,
        implies,
        range_from,
    )
    from passmgr.analyses.dominators import Dominators, PostDominators, PostDominatorTree
    from passmgr.analyses.edge_ranges import EdgeRanges, RangeOracle
    from passmgr.analyses.known import is_non_null, known_bits, known_comparison, known_range, range_of_operation
    from passmgr.analyses.linear import LinearForm, LinearForms
    from passmgr.analyses.loops import Loop, LoopForest, Loops
    from passmgr.analyses.ranges import IntRange
    from passmgr.ir.folding.addresses import Address, Addresses, constant_step, strip_offsets
    from passmgr.ir.semantics import is_well_defined

__all__ = [
    "SCC",
    "Address",
    "Addresses",
    "CallEdges",
    "CallGraph",
    "Dominators",
    "EdgeRanges",
    "Fact",
    "IntRange",
    "LinearForm",
    "LinearForms",
    "Loop",
    "LoopForest",
    "Loops",
    "PostDominatorTree",
    "PostDominators",
    "RangeOracle",
    "constant_step",
    "decide",
    "edge_facts",
    "edge_range",
    "facts_of",
    "implied_by",
    "implies",
    "is_non_null",
    "is_well_defined",
    "known_bits",
    "known_comparison",
    "known_range",
    "range_from",
    "range_of_operation",
    "strip_offsets",
]

export_lazily(
    __name__,
    {
        ".callgraph": "SCC CallEdges CallGraph",
        ".conditions": "Fact decide edge_facts edge_range facts_of implied_by implies range_from",
        ".dominators": "Dominators PostDominators PostDominatorTree",
        ".edge_ranges": "EdgeRanges RangeOracle",
        ".known": "is_non_null known_bits known_comparison known_range range_of_operation",
        ".linear": "LinearForm LinearForms",
        ".loops": "Loop LoopForest Loops",
        ".ranges": "IntRange",
        "passmgr.ir.folding.addresses": "Address Addresses constant_step strip_offsets",
        "passmgr.ir.semantics": "is_well_defined",
    },
)
