"""`PassManager`: a checked pipeline, ready to run on any number of modules."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from passmgr.manager.bases import Level, Pass
from passmgr.manager.errors import PipelineError, PluginError, own_traceback
from passmgr.manager.events import Report
from passmgr.manager.execution.listener import Hooks
from passmgr.manager.execution.runner import Runner
from passmgr.manager.execution.session import Checks, Session
from passmgr.manager.execution.setup import Setup
from passmgr.manager.files import StrPath, read_bytes
from passmgr.manager.options import dashed
from passmgr.manager.pipelines.nodes import Stage, text_of
from passmgr.manager.pipelines.plan import Item, Planner
from passmgr.manager.pipelines.steps import MAX_PIPELINE_BYTES, Pipeline, Step
from passmgr.manager.pipelines.text import changed_options, pipeline_from_text, value_text
from passmgr.manager.plugins.hookspecs import InstrumentHooks
from passmgr.manager.plugins.registry import Registry

if TYPE_CHECKING:
    from passmgr.ir import Module
    from passmgr.manager.execution.outcomes import Work
    from passmgr.manager.execution.recording import Refusal
    from passmgr.manager.execution.workers import Worker
    from passmgr.manager.reuse.fingerprints import Code

PipelinePart: TypeAlias = "str | os.PathLike[str] | Pipeline | Pass | type[Pass]"
PipelineLike: TypeAlias = "PipelinePart | Sequence[PipelinePart]"

_INSTRUMENT_HOOKS = [name for name in vars(InstrumentHooks) if name.startswith("passmgr_")]


class PassManager:
    """Runs a pipeline. Any mistake in it is refused here, before a pass runs.

    `pipeline` is text, the `Path` of a YAML file, a pass class or instance, or a list of those.

    - `plugins` adds to the installed ones: classes, modules or objects with hooks, and paths of Python files.
    - `settings` gives analyses their options: `{"escape": {"policy": "conservative"}}`.
    - `instruments` watch the run through hooks, and `log` is a structlog logger to send events to.
    - `jobs` is the number of processes; None chooses by the size of the module.
    - `verify` checks the input and what changes; `verify_each` does so after each pass.
    - `verify_analyses` checks each result that a pass keeps against a fresh one.
    - `keep_going` undoes a loop, function or cgscc pass that fails, and notes it in the report.
    - `remarks` collects remarks in the report, and `print_json` makes `print<...>` give JSON values.
    - `cache` is a folder that keeps each function's result for later runs; `verify_cache` runs anyway, and compares.
    """

    def __init__(
        self,
        pipeline: PipelineLike = "default",
        *,
        plugins: Iterable[object] | Registry = (),
        settings: Mapping[str, Mapping[str, Any]] | None = None,
        instruments: Iterable[object] = (),
        log: Any = None,
        jobs: int | None = 1,
        verify: bool = True,
        verify_each: bool = False,
        verify_analyses: bool = False,
        keep_going: bool = False,
        remarks: bool = False,
        print_json: bool = False,
        cache: StrPath | None = None,
        verify_cache: bool = False,
    ) -> None:
        if jobs is not None and jobs < 1:
            raise PipelineError(f"jobs must be at least 1, not {jobs}")
        if verify_cache and cache is None:
            raise PipelineError("there is no cache to verify: give one with --cache, or `cache=`")
        registry = plugins if isinstance(plugins, Registry) else Registry(plugins)
        items, steps = _take_apart(pipeline)
        steps += [Step(name, options=dict(values)) for name, values in (settings or {}).items()]
        self._planner = Planner(registry, steps, print_json=print_json)
        nodes = self._planner.plan(items)
        checks = Checks(verify or verify_each, verify_each, verify_analyses, keep_going)
        instruments = list(instruments)
        if log is not None:
            from passmgr.manager.execution.log import EventLog

            instruments.append(EventLog(log))
        for plugin in registry.plugins:
            if any(hasattr(plugin.hooks, name) for name in _INSTRUMENT_HOOKS):
                instruments.append(plugin.hooks)
        folder = None if cache is None else os.path.abspath(cache)
        self._setup = Setup(registry, items, steps, nodes, instruments, checks, remarks, print_json, folder)
        self._verifies_cache = verify_cache
        self._code: Code | None = None
        self._jobs = jobs
        self._inner_stages: dict[str, Stage] = {}
        self._running = threading.RLock()
        try:
            self._hooks = Hooks(self._setup.instruments)
        except Exception as error:
            raise PluginError(f"an instrument cannot be used: {error}") from error

    @property
    def pipeline(self) -> str:
        """The pipeline as text that gives the same again, with `default` spelled out."""
        if (
            len(self._setup.nodes) == 1
            and isinstance(self._setup.nodes[0], Stage)
            and self._setup.nodes[0].level == Level.FUNCTION
        ):
            inner = self._setup.nodes[0].nodes
            if not any(node.text.startswith("print<") for node in inner):
                return text_of(inner)
        return text_of(self._setup.nodes)

    @property
    def settings(self) -> list[str]:
        """The options of analyses that differ from their defaults, as `--set` takes them."""
        return [
            f"{analysis}.{dashed(name)}={value_text(value)}"
            for analysis, options in self._planner.analysis_options.items()
            for name, value in changed_options(options).items()
        ]

    @property
    def warnings(self) -> list[str]:
        """What the user should hear of though it stops nothing, such as a plugin that did not load."""
        return [*self._setup.registry.problems, *self._planner.warnings]

    def run(self, module: Module) -> Report:
        """Edit `module` in place. Passes and instruments may keep state, so threads that share a manager take turns."""
        with self._running:
            try:
                return self._run(module)
            except SystemExit as exit:
                raise PluginError(f"an instrument called sys.exit():\n{own_traceback(exit).rstrip()}") from None

    def _run(self, module: Module) -> Report:
        from passmgr.formats.llvm.bodies import collector_paused

        report = Report(warnings=self.warnings)
        if self._hooks.run_started:
            self._hooks.run_started(manager=self, module=module)
        failure = None
        try:
            with collector_paused():
                self._runner(module, report).run(self._setup.nodes)
        except BaseException as error:
            failure = error
            raise
        finally:
            if self._hooks.run_finished:
                self._hooks.run_finished(module=module, report=report, error=failure)
        return report

    def _session(self, module: Module, report: Report) -> Session:
        setup = self._setup
        session = Session(module, self._planner.providers, setup.checks, self._hooks, report, setup.remarks)
        if setup.cache is not None:
            from passmgr.manager.reuse.fingerprints import Code
            from passmgr.manager.reuse.keeper import Keeper

            self._code = self._code or Code([plugin.hooks for plugin in setup.registry.plugins])
            session.keeper = Keeper(session, setup.cache, self._code, self._verifies_cache)
        return session

    def _runner(self, module: Module, report: Report) -> Runner:
        session, workers = self._session(module, report), None
        if self._jobs != 1:
            from passmgr.manager.execution.workers import Workers

            workers = Workers(session, self._jobs, self._setup.instruments, functools.partial(_pack, self._setup))
        return Runner(session, workers, self._inner_stage)

    def _inner_stage(self, pipeline: PipelineLike) -> Stage:
        """The stage that a module pass asks for. Text is planned once."""
        if not isinstance(pipeline, str):
            return self._planner.plan_for_functions(_take_apart(pipeline)[0])
        if pipeline not in self._inner_stages:
            self._inner_stages[pipeline] = self._inner_stage([pipeline])
        return self._inner_stages[pipeline]


def setup_of(manager: PassManager) -> Setup:
    """What a manager was given, and its plan."""
    return manager._setup


def _pack(setup: Setup, session: Session, works: Sequence[Work]) -> Callable[[], Worker] | Refusal:
    from passmgr.manager.execution.spawning import pack

    return pack(setup, session, works, _session_like)


def _session_like(module: Module, pipeline: Pipeline, **keywords: Any) -> tuple[Setup, Session]:
    """In a spawned worker: make the manager again."""
    manager = PassManager(pipeline, **keywords)
    return manager._setup, manager._session(module, Report())


def read_pipeline(path: StrPath) -> Pipeline:
    """Read a YAML pipeline, to hand to `PassManager`."""
    from passmgr.manager.pipelines.yaml_file import parse_yaml

    return parse_yaml(read_bytes(path, MAX_PIPELINE_BYTES), os.fspath(path))


def _take_apart(pipeline: PipelineLike) -> tuple[list[Item], list[Step]]:
    """The steps of a pipeline, and its settings of analyses."""
    items: list[Item] = []
    settings: list[Step] = []
    for given in pipeline if isinstance(pipeline, list | tuple) else [pipeline]:
        part: Any = read_pipeline(given) if isinstance(given, os.PathLike) else given
        if isinstance(part, str):
            part = pipeline_from_text(part, "<pipeline>")
        if isinstance(part, Pipeline):
            items += part.passes
            settings += part.analyses
        else:
            items.append(part)
    return items, settings
