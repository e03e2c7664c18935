"""Shares the functions of a stage among processes, with the result that one process would give.

Workers parse, verify, optimise and print bodies, and never change the main process's module. It takes their outcomes
in the order of the functions, and replays what each added and said. Where an outcome is missing, or would have been
different had the worker seen the functions before it, the main process does that function itself.
"""

from __future__ import annotations

import functools
import os
import pickle
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from passmgr.ir import Function, Module
from passmgr.ir.internals import body_of
from passmgr.manager.errors import WorkerError
from passmgr.manager.events import Report
from passmgr.manager.execution.runner import Runner
from passmgr.manager.execution.transport import Body, install_body, size_of
from passmgr.manager.files import parse
from passmgr.manager.pipelines.plan import Stage, walk
from passmgr.manager.plugins.registry import Registry

if TYPE_CHECKING:
    from passmgr.manager.execution.worker import Outcome, Worker
    from passmgr.manager.manager import PassManager

BYTES_A_FORKED_WORKER = 50_000
BYTES_A_SPAWNED_WORKER = 1_000_000
"""The least text that repays starting a worker."""
_MOST_WORKERS = 60  # Windows cannot wait on many more.
_NODE = re.compile(r'"[^"]*"|!\d+')


class ParallelRunner(Runner):
    def __init__(self, manager: PassManager, module: Module, report: Report) -> None:
        super().__init__(module, manager._checks, manager._hooks, report, manager._remarks)
        self._manager = manager
        self._instruments: list[Any] = manager._instruments

    def run_functions(self, stage: Stage, functions: list[Function]) -> None:
        outcomes = self._share(stage, functions)
        for function in functions:
            pickled = outcomes.get(function)
            if pickled is None or not self._adopt(function, pickle.loads(pickled)):
                self.run_function(stage, function)

    def _share(self, stage: Stage, functions: list[Function]) -> dict[Function, bytes | None]:
        jobs = self._manager._jobs
        sizes = {function: size_of(function) for function in functions}
        total = sum(sizes.values())
        if len(functions) < 2 or not stage.parallel or (jobs is None and total < 2 * BYTES_A_FORKED_WORKER):
            return {}

        from passmgr.manager.execution import pool
        from passmgr.manager.execution.worker import Worker

        forks = pool.can_fork()
        if jobs is None:
            jobs = min(pool.cores(), total // (BYTES_A_FORKED_WORKER if forks else BYTES_A_SPAWNED_WORKER))
        if jobs < 2:
            return {}
        forked = functools.partial(Worker, self, stage, self._instruments)
        prepare = forked if forks else self._recipe(stage)
        if prepare is None:
            return {}
        jobs = min(jobs, _MOST_WORKERS)
        definitions = self.module.definitions
        weights = {index: sizes[function] for index, function in enumerate(definitions) if function in sizes}
        workers = pool.Pool(prepare)
        if forks:
            workers.fork(jobs)
        try:
            answers = [answer for _, answer in workers.map(workers.ask, iter(_chunks(weights, jobs)), jobs)]
        except pool.WorkerDied as error:
            raise WorkerError(f"a worker process {error.fate}; -j 1 runs without workers") from None
        if None in answers:
            return {}
        return {definitions[index]: outcome for answer in answers for index, outcome in answer.items()}

    def _recipe(self, stage: Stage) -> Callable[[], Worker | Callable[[Any], None]] | None:
        """How a process that shares no memory makes the same manager and module; None if it cannot."""
        manager, module = self._manager, self.module
        unnamed = [item.text for item in module.globals if not item.name]
        if unnamed != [f"@{number}" for number in range(len(unnamed))]:
            return None  # Printing would renumber them.
        extra = manager._registry.extra
        files = [given for given in extra if isinstance(given, str | os.PathLike)]
        others = [
            _Importable(given) if isinstance(given, type(sys)) else given for given in extra if given not in files
        ]
        keywords = {"remarks": manager._remarks, "print_json": manager._print_json, **vars(manager._checks)}
        unchecked = [index for index, function in enumerate(module.definitions) if function in self.unchecked]
        try:
            parts = pickle.dumps((others, manager._items, manager._settings, self._instruments, keywords))
        except (pickle.PicklingError, TypeError, AttributeError):
            return None
        number = list(walk(manager._nodes)).index(stage)
        return functools.partial(_rebuild, files, parts, number, str(module), unchecked)

    def _adopt(self, function: Function, outcome: Outcome) -> bool:
        """Do as the worker did. The first function to declare something is refused, and so declares it for real."""
        if any(str(self.module.get(name)) != text for name, text in outcome.declarations):
            return False
        body = self._add_metadata(outcome) if outcome.metadata else outcome.body
        if outcome.changed:
            function.revision += 1
            function.cfg_revision += 1
        if outcome.changed or not body_of(function).is_parsed:
            install_body(function, body)
        self.unchecked.pop(function, None)
        if self.checks.verify:
            body_of(function).mark_verified()
        self.report._absorb(outcome.report)
        for channel, message in outcome.messages:
            if isinstance(channel, int):
                self._instruments[channel].receive(message)
            else:
                if stream := getattr(sys, channel):
                    stream.write(message)
        return True

    def _add_metadata(self, outcome: Outcome) -> Body:
        numbers: dict[str, str] = {}

        def renumber(text: str) -> str:
            return _NODE.sub(lambda found: numbers.get(found[0], found[0]), text)

        for node, text in outcome.metadata:
            numbers[node] = "!self"
            numbers[node] = self.module.metadata.add(renumber(text))
        return outcome.body._replace(text=renumber(outcome.body.text))


class _Importable:
    """Pickles a module by its name."""

    def __init__(self, module: Any) -> None:
        self._name = module.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        import importlib

        return importlib.import_module, (self._name,)


def _rebuild(
    files: list[Any], parts: bytes, stage_number: int, text: str, unchecked: list[int]
) -> Worker | Callable[[Any], None]:
    from passmgr.manager.execution.worker import Worker
    from passmgr.manager.manager import PassManager
    from passmgr.manager.pipelines.steps import Pipeline

    try:
        registry = Registry(files)  # First, since the pickle may name classes in them.
        others, items, settings, instruments, keywords = pickle.loads(parts)
        registry.add(others)
        manager = PassManager(Pipeline(items, settings), plugins=registry, instruments=instruments, **keywords)
        module = parse(text)
        runner = Runner(module, manager._checks, manager._hooks, Report(), manager._remarks)
        definitions = module.definitions
        runner.unchecked = {definitions[index]: None for index in unchecked}
        stage = list(walk(manager._nodes))[stage_number]
        assert isinstance(stage, Stage)
        worker = Worker(runner, stage, instruments)
        runner.begin_stage(stage)
    except Exception:
        # A class from a notebook, say, cannot be found again here. The main process can still do the work.
        return lambda indices: None
    return worker


def _chunks(weights: dict[int, int], jobs: int) -> list[list[int]]:
    """Largest first, in ever smaller chunks: few messages, and every worker finishes at about the same time."""
    left = total = sum(weights.values())
    chunks: list[list[int]] = []
    room = 0.0
    for index in sorted(weights, key=weights.__getitem__, reverse=True):
        if room <= 0:
            chunks.append([])
            room = max(left / (4 * jobs), total / (100 * jobs))
        chunks[-1].append(index)
        room -= weights[index]
        left -= weights[index]
    return chunks
