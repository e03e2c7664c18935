"""The text of a module from before each module pass, which a reproducer or a proof may need afterwards."""

from __future__ import annotations

from passmgr.ir import Function, Global, Module
from passmgr.ir.internals import body_of, header_of
from passmgr.ir.text.global_text import format_header
from passmgr.ir.text.printing import format_module
from passmgr.manager.execution.transport import FunctionText


class Snapshots:
    """Prints one module again and again. A body that has not changed since the last time is not printed anew."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._bodies: dict[Function, tuple[int, FunctionText]] = {}  # Each with the revision that was printed.
        self._spellings: dict[Global, str] = {}

    def take(self) -> str:
        """The text of the module as it is now."""
        if any(item.text != spelling for item, spelling in self._spellings.items()):
            self._bodies = {}
        self._spellings = {item: item.text for item in self._module.globals}
        return format_module(self._module, self._text_of)

    def _text_of(self, function: Function) -> str:
        if function.is_declaration or not body_of(function).is_parsed:
            return str(function)
        if function not in self._bodies or self._bodies[function][0] != function.revision:
            self._bodies[function] = function.revision, FunctionText.of(function, header_of(function), False)
        text = self._bodies[function][1]
        return f"{format_header(function, text.argument_names)} {{{text.body}}}\n"
