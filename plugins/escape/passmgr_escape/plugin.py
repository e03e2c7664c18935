"""What this plugin offers to passmgr."""

from passmgr import Deferred, hookimpl

PASSMGR_KEEPS_NAMES = ("escape", "escape-summaries")  # Later ones yield to users' own.


@hookimpl
def passmgr_analyses() -> list[Deferred]:
    """The analyses to register."""
    return [
        Deferred("escape", "passmgr_escape.analysis:Escape"),
        Deferred("escape-summaries", "passmgr_escape.summaries:EscapeSummaries"),
    ]
