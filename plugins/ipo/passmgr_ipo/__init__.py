"""An inliner and other whole-program passes. See docs/ipo.md."""

from typing import TYPE_CHECKING

from passmgr import export_lazily

if TYPE_CHECKING:
    from passmgr_ipo.argpromotion import ArgPromotion
    from passmgr_ipo.attributes.function_attrs import FunctionAttrs
    from passmgr_ipo.attributes.library import InferAttrs
    from passmgr_ipo.callgraph import Calls, FullCallGraph, Targets
    from passmgr_ipo.deadargelim import DeadArgElim
    from passmgr_ipo.globaldce import EliminateAvailableExternally, GlobalDCE
    from passmgr_ipo.globalopt import GlobalOpt
    from passmgr_ipo.inlining.legality import inlining_obstacle
    from passmgr_ipo.inlining.passes import AlwaysInline, Inline
    from passmgr_ipo.inlining.splice import inline_call
    from passmgr_ipo.internalize import Internalize
    from passmgr_ipo.ipsccp import IPSCCP
    from passmgr_ipo.tailcallelim import TailCallElim

__all__ = [
    "IPSCCP",
    "AlwaysInline",
    "ArgPromotion",
    "Calls",
    "DeadArgElim",
    "EliminateAvailableExternally",
    "FullCallGraph",
    "FunctionAttrs",
    "GlobalDCE",
    "GlobalOpt",
    "InferAttrs",
    "Inline",
    "Internalize",
    "TailCallElim",
    "Targets",
    "inline_call",
    "inlining_obstacle",
]

export_lazily(
    __name__,
    {
        ".argpromotion": "ArgPromotion",
        ".attributes.function_attrs": "FunctionAttrs",
        ".attributes.library": "InferAttrs",
        ".callgraph": "Calls FullCallGraph Targets",
        ".deadargelim": "DeadArgElim",
        ".globaldce": "EliminateAvailableExternally GlobalDCE",
        ".globalopt": "GlobalOpt",
        ".inlining.legality": "inlining_obstacle",
        ".inlining.passes": "AlwaysInline Inline",
        ".inlining.splice": "inline_call",
        ".internalize": "Internalize",
        ".ipsccp": "IPSCCP",
        ".tailcallelim": "TailCallElim",
    },
)
