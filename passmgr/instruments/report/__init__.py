"""One self-contained page that steps through a run."""

from passmgr.instruments.report.recorder import HTMLReport

__all__ = ["HTMLReport"]
