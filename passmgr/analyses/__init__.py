"""The analyses of the core, and the facts about values and conditions that passes share."""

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
from passmgr.analyses.known import is_non_null, known_bits, known_comparison, known_range, range_of_operation
from passmgr.analyses.loops import Loop, LoopForest, Loops
from passmgr.analyses.ranges import IntRange
from passmgr.ir.semantics import is_well_defined

__all__ = [
    "Dominators",
    "Fact",
    "IntRange",
    "Loop",
    "LoopForest",
    "Loops",
    "PostDominatorTree",
    "PostDominators",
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
]
