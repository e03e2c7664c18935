"""What LLVM IR allows: poison, undefined behaviour, and what may be speculated, copied, merged or put in a phi.

Every pass asks here, so that a rule is written once. Nothing here edits the IR, except `drop_unsafe_promises`.
See docs/semantics.md.
"""

from passmgr.ir.semantics.copying import (
    can_join,
    can_merge,
    can_phi,
    copy_obstacle,
    has_constants,
    is_suspend_exit,
    must_precede_ret,
)
from passmgr.ir.semantics.custom import CustomIntrinsic, custom_intrinsic, register_intrinsic
from passmgr.ir.semantics.poison import is_well_defined, may_create_poison, propagates_poison, strict_operands
from passmgr.ir.semantics.speculation import allows_extra_reads, can_speculate, drop_unsafe_promises

__all__ = [
    "CustomIntrinsic",
    "allows_extra_reads",
    "can_join",
    "can_merge",
    "can_phi",
    "can_speculate",
    "copy_obstacle",
    "custom_intrinsic",
    "drop_unsafe_promises",
    "has_constants",
    "is_suspend_exit",
    "is_well_defined",
    "may_create_poison",
    "must_precede_ret",
    "propagates_poison",
    "register_intrinsic",
    "strict_operands",
]
