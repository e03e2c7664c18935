"""What the manager refuses, and how it fails."""

from __future__ import annotations

from collections.abc import Iterable

from passmgr.errors import Error, ParseError, VerifyError

_MOST_NAMES_LISTED = 12


class PluginError(Error):
    """A plugin, or a pass or an analysis that it offers, cannot be used."""


class PipelineError(Error):
    """A mistake in a pipeline or its settings, found before any pass runs."""


class LocatedPipelineError(ParseError, PipelineError):
    """A mistake at a known place in a pipeline's text."""


class LocatedVerifyError(ParseError, VerifyError):
    """Input that breaks one of LLVM's rules at a known place."""


class RejectedChange(VerifyError):
    """An instrument found that what a pass did is wrong."""


class OptionError(PipelineError):
    """An option that does not exist, or a value that it cannot take. `key` is the option as it was written."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key


class AnalysisError(Error):
    """An analysis was asked for without being declared, or a result is wrong."""


class FileError(Error):
    """A file cannot be read or written."""


class WorkerError(Error):
    """A worker process could not be started, or died."""


class PassError(Error):
    """A pass raised, left invalid IR, or kept an analysis that no longer holds.

    `function` is None for a module pass, and the first of the component for a cgscc pass. `traceback` is the pass's
    own, and is empty when it did not raise. `unit` names the loop or the component, if the pass ran on one.
    """

    def __init__(
        self, problem: str, pass_name: str, plugin: str, function: str | None, traceback: str = "", unit: str = ""
    ) -> None:
        super().__init__(problem, pass_name, plugin, function, traceback)
        self.unit = unit
        self.problem = problem
        self.pass_name = pass_name
        self.plugin = plugin
        self.function = function
        self.traceback = traceback

    def __str__(self) -> str:
        unit = self.unit or ("the module" if self.function is None else f"function @{self.function}")
        if self.function is not None:
            from passmgr.ir.basics.demangling import with_source_name

            unit = with_source_name(unit, self.function)
        heading = f"pass '{self.pass_name}' (from {self.plugin}) failed on {unit}: {self.problem}"
        return f"{heading}\n{self.traceback.rstrip()}" if self.traceback else heading


def did_you_mean(name: str, known: Iterable[str], otherwise: str | None = None) -> str:
    """The tail of a message about an unknown `name`: the nearest known one or, after `otherwise`, all of them."""
    import difflib

    names = sorted(known)
    if nearest := difflib.get_close_matches(name[:100].lower(), names, n=1):
        return f"; did you mean '{nearest[0]}'?"
    if otherwise and 0 < len(names) <= _MOST_NAMES_LISTED:
        return f"; {otherwise} {', '.join(names)}"
    return ""


def own_traceback(error: BaseException) -> str:
    """The traceback of `error` from where the manager handed over to a plugin's code."""
    import traceback

    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith(("passmgr.manager.", "pluggy.")):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))
