"""The hooks of the `passmgr` pluggy project. An implementation takes only the arguments that it needs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from passmgr.hooks import hookspec

if TYPE_CHECKING:
    import argparse

    from passmgr.formats.base import Format
    from passmgr.ir import Function, Module
    from passmgr.manager.bases import Analysis, Pass
    from passmgr.manager.errors import PassError
    from passmgr.manager.events import AnalysisEvent, PassRun, Printed, Remark, Report
    from passmgr.manager.manager import PassManager
    from passmgr.manager.plugins.offers import Command, Offer

API_VERSION = 1
"""A plugin module may set `PASSMGR_API` to the version that it was written for; any other is refused."""


class PluginHooks:
    """What a plugin offers."""

    @hookspec
    def passmgr_passes(self) -> Iterable[type[Pass]]:
        """Return pass classes."""
        raise NotImplementedError

    @hookspec
    def passmgr_analyses(self) -> Iterable[type[Analysis[Any]]]:
        """Return analysis classes."""
        raise NotImplementedError

    @hookspec
    def passmgr_formats(self) -> Iterable[type[Format]]:
        """Return format classes."""
        raise NotImplementedError

    @hookspec
    def passmgr_default_passes(self) -> Iterable[Offer]:
        """Return offers to the stages of `default` and of the levels, such as `default<O2>`."""
        raise NotImplementedError

    @hookspec
    def passmgr_add_arguments(self, parser: argparse.ArgumentParser) -> None:
        """Add flags to `passmgr opt`. Declare them with two dashes; users may write one."""

    @hookspec
    def passmgr_instruments(self, arguments: argparse.Namespace) -> Iterable[object]:
        """Return the instruments that the flags of `passmgr opt` ask for."""
        raise NotImplementedError

    @hookspec
    def passmgr_add_pipeline_arguments(self, parser: argparse.ArgumentParser) -> None:
        """Add flags to every command that runs a pipeline. Their values must be fit for JSON."""

    @hookspec
    def passmgr_pipeline_instruments(self, arguments: argparse.Namespace) -> Iterable[object]:
        """Return the instruments that those flags ask for. `batch` asks once for each file, in a worker."""
        raise NotImplementedError

    @hookspec
    def passmgr_commands(self) -> Iterable[Command]:
        """Return commands to add to `passmgr`."""
        raise NotImplementedError

    @hookspec(firstresult=True)
    def passmgr_check_refinement(self, before: Function, after: Function) -> tuple[str, str] | None:
        """For the test kit: say if `after` refines `before`, as "correct", "bounded", "wrong" or "unknown", and why."""


class InstrumentHooks:
    """What an instrument sees. The first two are always called in the main process."""

    @hookspec
    def passmgr_run_started(self, manager: PassManager, module: Module) -> None:
        """The pipeline is about to run."""

    @hookspec
    def passmgr_run_finished(self, module: Module, report: Report, error: BaseException | None) -> None:
        """The pipeline has ended, with `error` if it failed."""

    @hookspec
    def passmgr_batch_finished(self, statistics: Mapping[str, int], failed: int) -> None:
        """`passmgr batch` has ended. `statistics`, named `pass: what`, are summed over all but the `failed` files."""

    @hookspec(firstresult=True)
    def passmgr_skip_pass(self, run: PassRun) -> str | None:
        """Return a reason to skip this run. Not asked for a required pass, or for one that is skipped anyway."""

    @hookspec
    def passmgr_pass_skipped(self, run: PassRun, reason: str) -> None:
        """A pass was not run."""

    @hookspec
    def passmgr_before_pass(self, run: PassRun) -> None:
        """A pass is about to run."""

    @hookspec(firstresult=True)
    def passmgr_check_change(self, run: PassRun, before: Function, after: Function) -> str | None:
        """Return a reason to reject what a pass did to a function. The pass then fails as if it had left invalid IR.

        `before` is a copy, and neither may be edited. Both are valid, unless verification is off. After a module pass
        it is asked about each function that changed and kept its name, and `before` belongs to a copy of the module.
        """

    @hookspec
    def passmgr_after_pass(self, run: PassRun) -> None:
        """A pass has run; `run.changed` and `run.seconds` are filled in."""

    @hookspec
    def passmgr_pass_failed(self, run: PassRun, error: PassError, before: Function | Module, pipeline: str) -> None:
        """A pass failed. `pipeline` is text that fails again on `before`, a copy of the function or module as it was.

        `run.function` has been put back to `before`; a module is not put back. For a cgscc pass, `before` is the module
        itself, with the functions of the component put back.
        """

    @hookspec
    def passmgr_analysis_event(self, event: AnalysisEvent) -> None:
        """The cache computed, reused, kept or dropped a result."""

    @hookspec
    def passmgr_remark(self, remark: Remark) -> None:
        """A pass made a remark."""

    @hookspec
    def passmgr_printed(self, printed: Printed) -> None:
        """`print<analysis>` has something to show."""

    @hookspec
    def passmgr_ran_serially(self, function: Function | None, reason: str) -> None:
        """Work on a function, or on many, was meant for workers and is done in the main process."""
