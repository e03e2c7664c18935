"""Where in the input a global or named metadata was defined, for messages."""

from __future__ import annotations

from passmgr.formats.llvm.bodies import Source, shapes_of
from passmgr.formats.llvm.first_error import entities_of, name_of
from passmgr.ir.modules.module import Module


def definition_of(module: Module, spelling: str) -> tuple[Source, int] | None:
    """The text that a module was read from, and the offset in it of the definition of `@name` or `!name`."""
    source = shapes_of(module).context.source
    if source is not None:
        for entity in entities_of(source.text):
            if name_of(entity) == spelling:
                return source, entity.end() - len(entity[0].lstrip())
    return None
