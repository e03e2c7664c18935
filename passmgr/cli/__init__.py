"""The `passmgr` command. Nothing is imported before `main` is ready for Ctrl-C."""

__all__ = ["main"]

_INTERRUPTED = 130

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def main(argv: "Sequence[str] | None" = None) -> int:
    """Run the command line, and return the exit status."""
    try:
        from passmgr.cli.dispatch import run_command_line

        return run_command_line(argv)
    except (KeyboardInterrupt, RuntimeError) as error:
        # Python 3.11 wraps an interrupt that comes while a class is being made.
        if not isinstance(error, KeyboardInterrupt) and not isinstance(error.__cause__, KeyboardInterrupt):
            raise
        from passmgr.cli.console import tell

        tell("passmgr: interrupted")
        return _INTERRUPTED
