"""Tests as IR text, before and after."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from passmgr.errors import Error
from passmgr.ir import Function, Module, verify
from passmgr.ir.internals import body_of
from passmgr.manager.bases import Analysis, ModuleAnalysis
from passmgr.manager.cache import Analyses, Cache
from passmgr.manager.events import Report
from passmgr.manager.files import parse
from passmgr.manager.manager import PassManager, PipelineLike
from passmgr.manager.pipelines.plan import Planner
from passmgr.manager.pipelines.steps import Step
from passmgr.manager.plugins.registry import Registry

_Result = TypeVar("_Result")


def assert_transforms(passes: PipelineLike, before: str, after: str, **keywords: Any) -> Report:
    """Check that `passes` turn `before` into `after`. Spacing and comments do not count; names do."""
    __tracebackhide__ = True
    module, report = run_passes(passes, before, **keywords)
    expected = parse(after, keywords.get("format", "llvm"), path="<after>")
    verify(expected)
    _assert_same_text(_canonical(expected), _canonical(module), "the passes gave other IR than expected")
    return report


def assert_unchanged(passes: PipelineLike, before: str, **keywords: Any) -> Report:
    """Check that `passes` leave `before` as it is."""
    __tracebackhide__ = True
    module, report = run_passes(passes, before, **keywords)
    expected = parse(before, keywords.get("format", "llvm"))
    _assert_same_text(_canonical(expected), _canonical(module), "the passes changed the IR")
    return report


def optimize(passes: PipelineLike, text: str, **keywords: Any) -> str:
    """The LLVM text that `passes` make of `text`."""
    return str(run_passes(passes, text, **keywords)[0])


def run_passes(passes: PipelineLike, text: str, *, format: str = "llvm", **keywords: Any) -> tuple[Module, Report]:
    """The module that `passes` make of `text`, and the report, with remarks."""
    module = parse(text, format, path="<before>")
    manager = PassManager(passes, verify_each=True, verify_analyses=True, **{"remarks": True, **keywords})
    return module, manager.run(module)


def analyze(
    analysis: type[Analysis[_Result]],
    source: str | Module | Function,
    function: str | None = None,
    *,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
    plugins: Iterable[object] = (),
    **options: Any,
) -> _Result:
    """The verified result of `analysis`, run with `options`. Name the `function` if the module defines several."""
    unit = parse(source) if isinstance(source, str) else source
    verify(unit)
    module = unit.module if isinstance(unit, Function) else unit
    registry = Registry(plugins)
    registry.analyses[analysis.name] = analysis
    steps = [Step(name, options=dict(values)) for name, values in (settings or {}).items()]
    declared = Planner(registry, [*steps, Step(analysis.name, options=options)]).providers.declare([analysis], "test")
    analyses = Analyses(Cache(module, Report(), verify=True), "test", declared, None)
    if issubclass(analysis, ModuleAnalysis):
        return analyses[analysis]  # type: ignore[no-any-return]
    return analyses.of(unit if isinstance(unit, Function) else _choose_function(module, function))[analysis]


def _choose_function(module: Module, name: str | None) -> Function:
    if name is not None:
        return module.function(name)
    if len(module.definitions) != 1:
        raise Error(f"the module defines {len(module.definitions)} functions; say which with function=")
    return module.definitions[0]


def _canonical(module: Module) -> str:
    for function in module.definitions:
        body_of(function).load()
    return str(module)


def _assert_same_text(expected: str, actual: str, complaint: str) -> None:
    __tracebackhide__ = True
    expected_lines, actual_lines = (
        [line.strip() and line for line in text.splitlines() if not line.lstrip().startswith(";")]
        for text in (expected, actual)
    )
    if list(filter(None, expected_lines)) != list(filter(None, actual_lines)):
        diff = difflib.unified_diff(expected_lines, actual_lines, "expected", "actual", n=20, lineterm="")
        raise AssertionError("\n".join([f"{complaint}:", *diff]))
