"""Find an existing value or a constant that can stand in for an instruction. Nothing here edits the IR.

Each answer *refines* what it replaces: it may be a number where the original was poison or undef, never the reverse.
"""

from passmgr.ir.folding.binary import simplify_binary
from passmgr.ir.folding.calls import ami_intrinsic
from passmgr.ir.folding.casts import simplify_cast
from passmgr.ir.folding.comparisons import simplify_icmp
from passmgr.ir.folding.dispatch import simplify
from passmgr.ir.folding.loads import fold_load, read_constant
from passmgr.ir.folding.predicates import invert_float_predicate, invert_predicate, swap_predicate

__all__ = [
    "ami_intrinsic",
    "fold_load",
    "invert_float_predicate",
    "invert_predicate",
    "read_constant",
    "simplify",
    "simplify_binary",
    "simplify_cast",
    "simplify_icmp",
    "swap_predicate",
]
