"""Edits that any pass can use. See docs/transforms.md."""

from typing import TYPE_CHECKING

from passmgr.lazy import export_lazily

if TYPE_CHECKING:
    from passmgr.transforms.dce import erase_dead
    from passmgr.transforms.simplifycfg import tidy_cfg
    from passmgr.transforms.tools.branching import insert_if, insert_if_else
    from passmgr.transforms.tools.cloning import clone_block, clone_block_many, cloning_obstacle
    from passmgr.transforms.tools.copying import clone_region, copy_blocks
    from passmgr.transforms.tools.debug_info import describe_part
    from passmgr.transforms.tools.demotion import demote_phi, demote_to_stack, demotion_obstacle
    from passmgr.transforms.tools.functions import change_signature, clone_function, signature_obstacle
    from passmgr.transforms.tools.hints import branch_weights, set_branch_weights
    from passmgr.transforms.tools.linking import link, link_into
    from passmgr.transforms.tools.loop_form import form_lcssa, simplify_loops
    from passmgr.transforms.tools.outlining import outline, outlining_obstacle
    from passmgr.transforms.tools.promote import is_promotable, promote_allocas
    from passmgr.transforms.tools.ssa_repair import SSAUpdater, repair_ssa
    from passmgr.transforms.tools.subprograms import add_subprogram

__all__ = [
    "SSAUpdater",
    "add_subprogram",
    "branch_weights",
    "change_signature",
    "clone_block",
    "clone_block_many",
    "clone_function",
    "clone_region",
    "cloning_obstacle",
    "copy_blocks",
    "demote_phi",
    "demote_to_stack",
    "demotion_obstacle",
    "describe_part",
    "erase_dead",
    "form_lcssa",
    "insert_if",
    "insert_if_else",
    "is_promotable",
    "link",
    "link_into",
    "outline",
    "outlining_obstacle",
    "promote_allocas",
    "repair_ssa",
    "set_branch_weights",
    "signature_obstacle",
    "simplify_loops",
    "tidy_cfg",
]

export_lazily(
    __name__,
    {
        ".tools.cloning": "clone_block clone_block_many cloning_obstacle",
        ".dce": "erase_dead",
        ".tools.debug_info": "describe_part",
        ".tools.hints": "branch_weights set_branch_weights",
        ".tools.loop_form": "form_lcssa simplify_loops",
        ".tools.promote": "is_promotable promote_allocas",
        ".simplifycfg": "tidy_cfg",
        ".tools.ssa_repair": "SSAUpdater repair_ssa",
        ".tools.branching": "insert_if insert_if_else",
        ".tools.copying": "clone_region copy_blocks",
        ".tools.demotion": "demote_phi demote_to_stack demotion_obstacle",
        ".tools.functions": "change_signature clone_function signature_obstacle",
        ".tools.linking": "link link_into",
        ".tools.outlining": "outline outlining_obstacle",
        ".tools.subprograms": "add_subprogram",
    },
)
