"""Predicated global value numbering and loop invariants for passmgr."""

from typing import TYPE_CHECKING

from passmgr import export_lazily

if TYPE_CHECKING:
    from passmgr_gvn.gvn import GVN
    from passmgr_gvn.invariants import Invariants, LoopFacts
    from passmgr_gvn.numbering import Congruences, ValueNumbers

__all__ = ["GVN", "Congruences", "Invariants", "LoopFacts", "ValueNumbers"]

export_lazily(
    __name__,
    {
        ".gvn": "GVN",
        ".invariants": "Invariants LoopFacts",
        ".numbering": "Congruences ValueNumbers",
    },
)
