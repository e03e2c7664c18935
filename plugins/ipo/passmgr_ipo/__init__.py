"""An inliner and other whole-program passes. See docs/ipo.md."""

from typing import TYPE_CHECKING

from passmgr import export_lazily

if TYPE_CHECKING:
    from passmgr_ipo.globaldce import EliminateAvailableExternally, GlobalDCE
    from passmgr_ipo.inlining.legality import inlining_obstacle
    from passmgr_ipo.inlining.passes import AlwaysInline, Inline
    from passmgr_ipo.inlining.splice import inline_call

__all__ = ["AlwaysInline", "EliminateAvailableExternally", "GlobalDCE", "Inline", "inline_call", "inlining_obstacle"]

export_lazily(
    __name__,
    {
        ".globaldce": "EliminateAvailableExternally GlobalDCE",
        ".inlining.legality": "inlining_obstacle",
        ".inlining.passes": "AlwaysInline Inline",
        ".inlining.splice": "inline_call",
    },
)
