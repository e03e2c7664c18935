"""Edits that any pass can use. See docs/transforms.md."""

from passmgr.transforms.cloning import clone_block, clone_block_many, cloning_obstacle
from passmgr.transforms.dce import erase_dead
from passmgr.transforms.debug_info import describe_part
from passmgr.transforms.hints import branch_weights, set_branch_weights
from passmgr.transforms.loop_form import form_lcssa, simplify_loops
from passmgr.transforms.promote import is_promotable, promote_allocas
from passmgr.transforms.simplifycfg import tidy_cfg
from passmgr.transforms.ssa_repair import SSAUpdater, repair_ssa

__all__ = [
    "SSAUpdater",
    "branch_weights",
    "clone_block",
    "clone_block_many",
    "cloning_obstacle",
    "describe_part",
    "erase_dead",
    "form_lcssa",
    "is_promotable",
    "promote_allocas",
    "repair_ssa",
    "set_branch_weights",
    "simplify_loops",
    "tidy_cfg",
]
