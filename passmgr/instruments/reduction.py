"""Finds the smallest module on which a pass fails as it did, by trying ever larger ones."""

from __future__ import annotations

import contextlib
import copy
import io
from collections.abc import Iterator

from passmgr.errors import Error
from passmgr.instruments.extraction import extract
from passmgr.instruments.recipe import Recipe
from passmgr.ir import Function, Module
from passmgr.manager.errors import PassError
from passmgr.manager.files import parse
from passmgr.manager.manager import PassManager
from passmgr.manager.pipelines.plan import tasks_in
from passmgr.manager.plugins.registry import Registry


def smallest_reproducer(
    manager: PassManager, error: PassError, before: Function | Module, pipeline: str
) -> tuple[str, bool]:
    """The text of a reproducer, and whether it was seen to fail."""
    recipe = Recipe(
        version=1,
        passes=pipeline,
        function=before.text if isinstance(before, Function) and before.name else None,
        set=manager.settings,
        verify=manager._checks.verify,
        verify_analyses=manager._checks.verify_analyses,
    )
    registry = _registry_with_passes_of(manager)
    tried = None
    for text in _candidates(before):
        if text != tried and _fails_alike(recipe, registry, text, error):
            return recipe.heading() + text, True
        tried = text
    return recipe.heading() + text, False


def _candidates(before: Function | Module) -> Iterator[str]:
    """The function alone; with the bodies that a module analysis may have looked into; and the whole module."""
    whole = str(before if isinstance(before, Module) else before.module)
    if isinstance(before, Function):
        # Printing closes the gaps among the numbers of unnamed globals.
        unnamed = [item.text for item in before.module.globals if not item.name]
        root = before.text if before.name else f"@{unnamed.index(before.text)}"
        yield extract(whole, root, with_callees=False)
        yield extract(whole, root, with_callees=True)
    yield whole


def _registry_with_passes_of(manager: PassManager) -> Registry:
    """Text must find the passes that a program handed over as classes too. Instruments among the plugins stay out."""
    registry = copy.copy(manager._registry)
    registry.passes = registry.passes | {task.pass_.name: type(task.pass_) for task in tasks_in(manager._nodes)}
    registry.plugins = []
    return registry


def _fails_alike(recipe: Recipe, registry: Registry, text: str, original: PassError) -> bool:
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            recipe.manager(plugins=registry).run(parse(text))
    except PassError as error:
        return _symptom(error) == _symptom(original)
    except Error:
        pass
    return False


def _symptom(error: PassError) -> tuple[object, ...]:
    is_numbered = error.function is not None and error.function.isdigit()
    return error.pass_name, is_numbered or error.function, type(error.__cause__), bool(error.traceback)
