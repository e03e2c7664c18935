"""The `passmgr` command."""

from passmgr.cli.main import main

__all__ = ["main"]
