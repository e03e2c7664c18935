"""What all the stages of one run share, and the one place where a pass is called."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from time import perf_counter
from typing import TYPE_CHECKING, Any

from passmgr.errors import VerifyError
from passmgr.ir import Function, Module
from passmgr.ir.internals import body_of, set_confined
from passmgr.ir.modules.reads import Reads, recording
from passmgr.ir.verifier import verify_outside_bodies
from passmgr.manager.cache import Analyses, Cache
from passmgr.manager.cache.providers import Providers
from passmgr.manager.errors import AnalysisError, LocatedVerifyError, own_traceback
from passmgr.manager.events import PassRun, Report
from passmgr.manager.execution import transport
from passmgr.manager.execution.failures import Fault, flaw_in
from passmgr.manager.execution.listener import Hooks, RunListener
from passmgr.manager.pipelines.nodes import Stage, Task

if TYPE_CHECKING:
    from passmgr.ir.promises import Withdrawn
    from passmgr.manager.reuse.keeper import Keeper

_LARGE_MODULE = 5 << 20  # Bytes of bodies. As objects they take about twelve times as much.


@dataclass(frozen=True)
class Checks:
    """What is checked, and what a failure leads to. `PassManager` describes each."""

    verify: bool = True
    verify_each: bool = False
    verify_analyses: bool = False
    keep_going: bool = False


class Session:
    """One run of a pipeline on a module, in one process."""

    def __init__(
        self, module: Module, providers: Providers, checks: Checks, hooks: Hooks, report: Report, keeps_remarks: bool
    ) -> None:
        self.providers = providers
        self.module = module
        self.checks = checks
        self.hooks = hooks
        self.report = report
        self.listener = RunListener(report, hooks, keeps_remarks)
        on_event = hooks.analysis_event
        listen = (lambda event: on_event(event=event)) if on_event else None
        self.cache = Cache(module, report, verify=checks.verify_analyses, listen=listen)
        self.withdrawn: Withdrawn = {}
        """The promises that have been withdrawn in the turns of the running stage."""
        self.unchecked = dict.fromkeys(module.definitions)
        """The functions of the input that have not yet been parsed and verified."""
        self.is_large = sum(map(transport.size_of, self.unchecked)) > _LARGE_MODULE
        """Whether to spend some time on keeping memory low."""
        self.objects_made = 0
        """About how many objects the passes have left since garbage was last collected."""
        self.keeper: Keeper | None = None
        """The cache of results from other runs, if there is one."""
        self.reads: Reads | None = None
        """Where to record what passes read."""

    # Running a pass

    def run_of(self, task: Task, function: Function | None, **unit: Any) -> PassRun:
        """What instruments are told about a run of `task`."""
        unit.setdefault("unit", "[module]" if function is None else function.text[1:])
        return PassRun(task.pass_, task.text, task.plugin, self.module, function, **unit)

    def skips(self, run: PassRun, reason: str | None) -> bool:
        """Whether a pass is skipped, for `reason` or because an instrument says so."""
        if reason is None and self.hooks.skip_pass and not run.pass_.required:
            reason = self.hooks.skip_pass(run=run)
        if reason and self.hooks.pass_skipped:
            self.hooks.pass_skipped(run=run, reason=reason)
        return bool(reason)

    def call(self, task: Task, run: PassRun, unit: object) -> Fault | None:
        """Run a pass on its unit, and fill in `run.seconds`. Whatever it raises, but for Ctrl-C, is a fault."""
        pass_: Any = task.pass_
        analyses = Analyses(self.cache, pass_.name, task.declared, run.function)
        if self.hooks.before_pass:
            self.hooks.before_pass(run=run)
        listener = self.listener
        outer_run, outer_listener = listener.hear(run), pass_._swap_listener(listener)
        was_confined, started = set_confined(self.module, run.function is not None), perf_counter()
        try:
            if self.reads is None:
                pass_.run(unit, analyses)
            else:
                with recording(self.module, self.reads):
                    pass_.run(unit, analyses)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return Fault(task, run, error)
        finally:
            set_confined(self.module, was_confined)
            pass_._swap_listener(outer_listener)
            listener.return_to(outer_run)
        run.seconds = perf_counter() - started
        return None

    def finish(self, run: PassRun) -> None:
        """Tell the instruments that a pass has run."""
        if self.hooks.after_pass:
            self.hooks.after_pass(run=run)

    # Reporting

    @contextmanager
    def reporting_to(self, report: Report) -> Iterator[None]:
        """Have counts, remarks and failures go to another report."""
        outer = self.report
        self.report = self.cache.report = self.listener.report = report
        try:
            yield
        finally:
            self.report = self.cache.report = self.listener.report = outer

    @contextmanager
    def unheard(self) -> Iterator[None]:
        """Run passes with no report, no instrument and no output."""
        heard = self.hooks, self.listener, self.cache.listen
        self.hooks, self.listener, self.cache.listen = Hooks(), RunListener(self.report, Hooks(), False), None
        try:
            with self.reporting_to(Report()), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                yield
        finally:
            self.hooks, self.listener, self.cache.listen = heard

    def absorb(self, report: Report) -> None:
        """Add what was counted in some work that was not done here."""
        self.report._absorb(report)

    def note_serial(self, function: Function | None, reason: str) -> None:
        """Say why work that was meant for workers is done here."""
        self.report.serial_reasons[reason] += 1
        if self.hooks.ran_serially:
            self.hooks.ran_serially(function=function, reason=reason)

    # Module analyses

    def freeze(self, stage: Stage) -> None:
        """Bring the module analyses that a stage needs up to date, and hold them as they are."""
        self.cache.frozen = False
        self.cache.forget_shared()
        self.cache.forget_functions()
        for provider in stage.module_providers:
            try:
                self.cache.result(provider, None)
            except (Exception, SystemExit) as error:
                self.check_input()
                problem = f"the analysis '{provider.name}' failed on the module:\n{own_traceback(error).rstrip()}"
                raise AnalysisError(problem) from error
        self.cache.forget_functions()
        self.cache.frozen = True

    def thaw(self) -> None:
        """End a stage: module analyses follow the IR again."""
        self.cache.frozen, self.cache.focus, self.withdrawn = False, (), {}
        self.cache.finished = None
        self.cache.forget_shared()
        self.cache.forget_functions()
        self.cache.sweep(None)

    @contextmanager
    def caching(self, stage: Stage) -> Iterator[None]:
        """Use the cache of results for a stage, if there is one and the stage allows it."""
        if self.keeper is None or not stage.nodes or not self.keeper.begin(stage):
            yield
            return
        try:
            yield
        finally:
            self.keeper.end()

    @property
    def active_keeper(self) -> Keeper | None:
        """The cache of results, while a stage is running that uses it."""
        return self.keeper if self.keeper is not None and self.keeper.is_on else None

    # Verifying the input

    def check_globals(self) -> None:
        """Raise if the input is invalid outside its bodies, so that no pass is blamed for that."""
        try:
            verify_outside_bodies(self.module)
        except VerifyError as flaw:
            from passmgr.formats.llvm.places import definition_of

            found = definition_of(self.module, getattr(flaw.place, "text", "!llvm.module.flags"))
            raise LocatedVerifyError.at(str(flaw), *found[0], found[1]) if found else flaw from None

    def check_input(self) -> None:
        """Raise if a function that no pass has touched yet is invalid."""
        for function in list(self.unchecked):
            self.check_function(function)

    def check_function(self, function: Function) -> None:
        """Parse a function and, if it is still as it came, verify it."""
        body_of(function).load()
        if function in self.unchecked:
            if self.checks.verify and (flaw := flaw_in(function)):
                raise transport.placed_in_input(flaw, function)
            del self.unchecked[function]
