"""What this plugin offers to passmgr."""

from passmgr import hookimpl
from passmgr_escape import Escape, EscapeSummaries

PASSMGR_KEEPS_NAMES = ("escape", "escape-summaries")  # Later ones yield to users' own.


@hookimpl
def passmgr_analyses() -> list[type[Escape | EscapeSummaries]]:
    """The analyses to register."""
    return [Escape, EscapeSummaries]
