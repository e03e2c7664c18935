"""Finds the smallest module on which a pass fails as it did, by trying ever larger ones."""

from __future__ import annotations

import contextlib
import copy
import io
from collections.abc import Iterator
from typing import Any

from passmgr.errors import Error
from passmgr.hooks import hookimpl
from passmgr.instruments.extraction import extract
from passmgr.instruments.recipe import Recipe
from passmgr.ir import Function, Module
from passmgr.ir.internals import spelled
from passmgr.manager.errors import PassError, RejectedChange
from passmgr.manager.events import PassRun, failed_loop, notes_diverted
from passmgr.manager.files import parse
from passmgr.manager.manager import PassManager, setup_of
from passmgr.manager.pipelines.nodes import tasks_in
from passmgr.manager.plugins.registry import Registry, hook_manager


def smallest_reproducer(
    manager: PassManager, run: PassRun | None, error: PassError, before: Function | Module, pipeline: str
) -> tuple[str, bool]:
    """The text of a reproducer, and whether it was seen to fail."""
    root = run.component.functions[0] if run and run.component else before if isinstance(before, Function) else None
    recipe = Recipe(
        version=1,
        passes=pipeline,
        function=root.text if root is not None and root.name else None,
        loop=failed_loop(run) if run else None,
        set=manager.settings,
        verify=setup_of(manager).checks.verify,
        verify_analyses=setup_of(manager).checks.verify_analyses,
    )
    registry = _registry_with_passes_of(manager, run)
    checkers = [_Checker(each) for each in checkers_of(manager)] if isinstance(error.__cause__, RejectedChange) else []
    tried = None
    for text in _candidates(before if isinstance(before, Module) else before.module, root):
        if text != tried and _fails_alike(recipe, text, error, plugins=registry, instruments=checkers):
            return recipe.heading() + text, True
        tried = text
    return recipe.heading() + text, False


def checkers_of(manager: PassManager) -> list[Any]:
    """The instruments that may reject a change."""
    return [instrument for instrument in setup_of(manager).instruments if hasattr(instrument, "passmgr_check_change")]


class _Checker:
    """Asks an instrument about a change in a trial, of which it must keep no notes."""

    def __init__(self, instrument: Any) -> None:
        self._instrument = instrument
        self._check = hook_manager([instrument]).hook.passmgr_check_change

    @hookimpl
    def passmgr_check_change(self, run: PassRun, before: Function, after: Function) -> Any:
        with notes_diverted(self._instrument, lambda note: None):
            return self._check(run=run, before=before, after=after)


def _candidates(module: Module, root: Function | None) -> Iterator[str]:
    """The function alone; with the bodies that a module analysis may have looked into; and the whole module."""
    whole = str(module)
    if root is not None and not root.is_declaration and spelled(module, root.text):
        # Printing closes the gaps among the numbers of unnamed globals.
        unnamed = [item.text for item in module.globals if not item.name]
        name = root.text if root.name else f"@{unnamed.index(root.text)}"
        yield extract(whole, name, with_callees=False)
        yield extract(whole, name, with_callees=True)
    yield whole


def _registry_with_passes_of(manager: PassManager, run: PassRun | None) -> Registry:
    """Text must find the passes that a program handed over as classes too. Instruments among the plugins stay out."""
    registry = copy.copy(setup_of(manager).registry)
    kinds = [type(each.pass_) for each in (run, *tasks_in(setup_of(manager).nodes)) if each]
    registry.passes = registry.passes | {registry.name_of(kind): kind for kind in kinds}
    registry.plugins = []
    return registry


def _fails_alike(recipe: Recipe, text: str, original: PassError, **keywords: Any) -> bool:
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            recipe.manager(**keywords).run(parse(text))
    except PassError as error:
        return _symptom(error) == _symptom(original)
    except Error:
        pass
    return False


def _symptom(error: PassError) -> tuple[object, ...]:
    # A component may be named after another of its functions once the module is cut down.
    may_be_renamed = error.function is not None and (error.function.isdigit() or error.unit.startswith("the component"))
    return error.pass_name, may_be_renamed or error.function, type(error.__cause__), bool(error.traceback)
