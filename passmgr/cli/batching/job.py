"""What is done to each file, in a form that can be sent to another process or machine."""

from __future__ import annotations

import argparse
import contextlib
import functools
import hashlib
import json
import os
import time
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from passmgr.cli.pipeline_flags import instruments_from
from passmgr.errors import Error
from passmgr.manager.execution.pool import Pool, WorkerDied
from passmgr.manager.files import choose_format, read_bytes
from passmgr.manager.manager import PassManager
from passmgr.manager.pipelines.steps import Pipeline
from passmgr.manager.pipelines.text import pipeline_from_text, setting_from_text
from passmgr.manager.plugins.registry import Registry

if TYPE_CHECKING:
    from passmgr.ir import Module


class Task(NamedTuple):
    """One file to work on."""

    name: str  # The path from the input folder, with forward slashes.
    path: str  # The path for messages.
    format: str
    data: bytes


class Outcome(NamedTuple):
    """What came of one file."""

    fields: dict[str, Any]  # Those of the result line that the worker knows.
    output: bytes | None = None

    @classmethod
    def failure(cls, status: str, message: str, seconds: float = 0.0) -> Outcome:
        return cls({"status": status, "error": message, "seconds": round(seconds, 3)})


class Job(NamedTuple):
    """The pipeline and its flags, which are the same for every file."""

    pipeline: str  # With `default` spelled out, so that it cannot mean less on a worker with fewer plugins.
    settings: tuple[str, ...]
    checks: tuple[tuple[str, bool], ...]
    plugin_files: tuple[str, ...]
    plugins: tuple[tuple[str, str], ...]  # What `plugin_versions` gave in the main process.
    flags: str = ""  # The values of the flags that plugins added, as JSON, if they ask for any instrument.

    @property
    def key(self) -> str:
        """Differs between jobs that may give different results. Where a plugin's file lies does not count."""
        versions = sorted(("" if name in self.plugin_files else name, version) for name, version in self.plugins)
        return digest(json.dumps([self.pipeline, self.settings, self.checks, versions]).encode() + self.flags.encode())

    def prepare(self) -> Callable[[Task], Outcome]:
        """In a worker: load the plugins, and refuse if they are not those of the main process."""
        registry = Registry(self.plugin_files)
        here = dict(plugin_versions(registry))
        for name, version in self.plugins:
            if name not in here:
                raise Error(f"it lacks the plugin {name}{registry.note_on_problems()}")
            if here[name] != version:
                raise Error(f"its version of the plugin {name} is {here[name]}, not {version}")
        self._manager(registry)
        return functools.partial(self._process, registry)

    def _process(self, registry: Registry, task: Task) -> Outcome:
        start = time.perf_counter()
        try:
            fields, output = self._optimize(registry, task)
        except (Exception, SystemExit) as error:
            message = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            return Outcome.failure("error", message, time.perf_counter() - start)
        return Outcome({"status": "ok", "seconds": round(time.perf_counter() - start, 3), **fields}, output)

    def _optimize(self, registry: Registry, task: Task) -> tuple[dict[str, Any], bytes]:
        format = choose_format(registry, task.path, task.format)
        module = format.read(task.data, task.path)
        before = _instructions(module)
        report = self._manager(registry).run(module)  # A new manager, so that no pass remembers an earlier file.
        fields: dict[str, Any] = {
            "counts": {
                "functions": len(module.definitions),
                "instructions_before": before,
                "instructions_after": _instructions(module),
            },
            "statistics": {f"{name}: {what}": count for (name, what), count in sorted(report.statistics.items())},
        }
        if report.failures:
            fields["warnings"] = [str(failure) for failure in report.failures]
        if report.printed:
            rows = [
                {"function": row.function, "analysis": row.analysis, "result": row.result} for row in report.printed
            ]
            fields["printed"] = json.loads(json.dumps(rows))
        return fields, format.write(module)

    def _manager(self, registry: Registry) -> PassManager:
        settings = Pipeline([], [setting_from_text(text) for text in self.settings])
        keywords: dict[str, Any] = dict(self.checks)
        if self.flags:
            flags = argparse.Namespace(**json.loads(self.flags), shares_files=True)
            keywords["instruments"] = instruments_from(registry.plugins, "passmgr_pipeline_instruments", flags)
        steps = pipeline_from_text(self.pipeline, "-passes")
        return PassManager([steps, settings], plugins=registry, print_json=True, **keywords)


def run_locally(job: Job, tasks: Iterator[Task], limit: float, jobs: int) -> Generator[tuple[str, Outcome], None, None]:
    """The name and outcome of each task, as they finish."""
    pool = Pool(job.prepare)
    with contextlib.closing(pool.map(lambda task: run_task(pool, task, limit), tasks, jobs)) as answers:
        for task, outcome in answers:
            yield task.name, outcome


def run_task(pool: Pool, task: Task, limit: float) -> Outcome:
    """A file that hangs or crashes costs one process, which the pool then replaces."""
    with pool.worker() as worker:
        start = time.perf_counter()
        try:
            outcome: Outcome = worker.ask(task, limit)
        except TimeoutError:
            return Outcome.failure("timeout", f"stopped at the time limit of {limit:g} s", limit)
        except WorkerDied as error:
            return Outcome.failure("crash", str(error), time.perf_counter() - start)
    return outcome


def plugin_versions(registry: Registry) -> tuple[tuple[str, str], ...]:
    """Each plugin's version or, for a file, the digest of its text."""
    versions = {
        plugin.source: plugin.distribution.version if plugin.distribution else digest(read_bytes(plugin.source))
        for plugin in registry.plugins
        if plugin.distribution or os.path.isfile(plugin.source)
    }
    return tuple(sorted(versions.items()))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _instructions(module: Module) -> int:
    return sum(len(block.instructions) for function in module.definitions for block in function.blocks)
