"""The passes behind `print<analysis>`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from passmgr.manager.bases import Analysis, FunctionPass, ModulePass, Pass
from passmgr.manager.events import Printed

if TYPE_CHECKING:
    from passmgr.ir import Function, Module
    from passmgr.manager.cache import Analyses


class _Printer(Pass):
    name = "print"
    required = True

    def __init__(self, analysis: Analysis[Any], as_json: bool) -> None:
        super().__init__()
        self._analysis = analysis
        self._as_json = as_json

    def _print(self, function: str | None, analyses: Analyses) -> None:
        show = self._analysis.to_json if self._as_json else self._analysis.format
        self._listener.print(Printed(self._analysis.name, function, show(analyses[type(self._analysis)])))


class FunctionPrinter(_Printer, FunctionPass):
    """Shows a function analysis."""

    adds_effects = False
    cacheable = True

    def run(self, function: Function, analyses: Analyses) -> None:
        self._print(function.name, analyses)


class ModulePrinter(_Printer, ModulePass):
    """Shows a module analysis."""

    adds_effects = False

    def run(self, module: Module, analyses: Analyses) -> None:
        self._print(None, analyses)
