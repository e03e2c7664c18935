"""How a worker that shares no memory with the main process comes by the same manager, module and work."""

from __future__ import annotations

import functools
import importlib
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any, NamedTuple

from passmgr.manager.errors import WorkerError
from passmgr.manager.execution import transport
from passmgr.manager.execution.outcomes import Work
from passmgr.manager.execution.recording import Refusal
from passmgr.manager.execution.session import Session
from passmgr.manager.execution.setup import Setup
from passmgr.manager.execution.workers import Worker
from passmgr.manager.files import parse
from passmgr.manager.pipelines.nodes import Stage, walk
from passmgr.manager.pipelines.steps import Pipeline
from passmgr.manager.plugins.registry import Registry


class _Parcel(NamedTuple):
    """Functions and nodes are given by their indices."""

    plugin_files: list[Any]
    main_program: str | None
    manager: bytes
    module: str
    stage: int | None  # None for the stage with no passes, which is in no plan and only verifies.
    works: list[tuple[list[int], int, int | None, list[int], bool]]
    seen: list[int]
    finished: list[int]
    unchecked: list[int]


def pack(
    setup: Setup, session: Session, works: Sequence[Work], start: Callable[..., tuple[Setup, Session]]
) -> Callable[[], Worker] | Refusal:
    """A picklable function that makes the worker. `start` takes the module and the arguments of a `PassManager`."""
    if not transport.keeps_its_numbers(session.module):
        return Refusal("the module's unnamed globals would get other numbers in a spawned worker")
    extra = setup.registry.extra
    files = [given for given in extra if isinstance(given, str | os.PathLike)]
    others = [_ByName(given) if isinstance(given, ModuleType) else given for given in extra if given not in files]
    keywords = {"remarks": setup.remarks, "print_json": setup.print_json, "cache": setup.cache, **vars(setup.checks)}
    try:
        pickled = pickle.dumps((others, setup.items, setup.settings, setup.instruments, keywords))
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        return Refusal(f"a pass or an instrument cannot be pickled for a spawned worker: {error}")
    nodes = {node: number for number, node in enumerate(walk(setup.nodes))}
    functions = {function: number for number, function in enumerate(session.module.definitions)}
    parcel = _Parcel(
        files,
        getattr(sys.modules["__main__"], "__file__", None) if b"__main__" in pickled else None,
        pickled,
        str(session.module),
        nodes.get(works[0].stage),
        [
            ([functions[f] for f in w.functions], w.start, w.stop, [nodes[n] for n in w.without], w.may_return)
            for w in works
        ],
        [functions[function] for work in works for function in work.functions if function in work.seen],
        [number for function, number in functions.items() if function in works[0].finished],
        [number for function, number in functions.items() if function in session.unchecked],
    )
    return functools.partial(_unpack, parcel, start)


def _unpack(parcel: _Parcel, start: Callable[..., tuple[Setup, Session]]) -> Worker:
    try:
        registry = Registry(parcel.plugin_files)  # First, since the pickle may name classes in them.
        if parcel.main_program:
            _import_as_main(parcel.main_program)
        others, items, settings, instruments, keywords = pickle.loads(parcel.manager)
        registry.add(others)
        pipeline, module = Pipeline(items, settings), parse(parcel.module)
        setup, session = start(module, pipeline, plugins=registry, instruments=instruments, **keywords)
        functions, nodes = session.module.definitions, list(walk(setup.nodes))
        session.unchecked = {functions[number]: None for number in parcel.unchecked}
        stage = Stage() if parcel.stage is None else nodes[parcel.stage]
        finished = {functions[number] for number in parcel.finished}
        assert isinstance(stage, Stage)
        works, seen = [], frozenset(functions[number] for number in parcel.seen)
        for numbers, first, stop, without, may_return in parcel.works:
            members, makers = tuple(functions[f] for f in numbers), frozenset(nodes[n] for n in without)
            works.append(Work(stage, members, first, stop, finished, makers, seen.intersection(members), may_return))
        if session.keeper:
            session.keeper.begin(stage)
        session.freeze(stage)
    except (Exception, SystemExit) as error:
        # A class from a notebook, say, cannot be found again here. The main process can still do the work.
        raise WorkerError(f"a spawned worker cannot make the same manager: {error}") from None
    return Worker(session, works, instruments)


def _import_as_main(path: str) -> None:
    """Define the classes of the main program. What it guards with `if __name__ == "__main__"` is not run."""
    import runpy

    main = sys.modules["__main__"] = sys.modules["__mp_main__"] = ModuleType("__mp_main__")
    vars(main).update(runpy.run_path(path, run_name="__mp_main__"))


class _ByName:
    """Pickles a module by its name."""

    def __init__(self, module: ModuleType) -> None:
        self._name = module.__name__

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, (self._name,)
