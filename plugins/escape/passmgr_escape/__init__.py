"""Escape analysis and alias queries for passmgr."""

from typing import TYPE_CHECKING

from passmgr import export_lazily

if TYPE_CHECKING:
    from passmgr.analyses import Address
    from passmgr_escape.analysis import Escape
    from passmgr_escape.origins import Origins
    from passmgr_escape.result import Alias, EscapeResult
    from passmgr_escape.summaries import EscapeSummaries

__all__ = ["Address", "Alias", "Escape", "EscapeResult", "EscapeSummaries", "Origins"]

export_lazily(
    __name__,
    {
        "passmgr.analyses": "Address",
        ".analysis": "Escape",
        ".origins": "Origins",
        ".result": "Alias EscapeResult",
        ".summaries": "EscapeSummaries",
    },
)
