"""Records what a pass reads of its module beyond its own function, so that its result can be kept for another run.

Each accessor that leads out of a function adds a *read* to the module's record, while there is one. A read is a tuple:

    ("body", function)        its blocks or arguments; the value is its revision
    ("text",)                 a body was printed without being parsed
    ("header", item)          a global's initialiser, aliasee, personality, prefix, prologue or attachments
    ("name", item)            a global's name
    ("symbol", text)          which global is spelled so, if any
    ("declare", function, attributes)
    ("is used", item), ("users", item), ("finished", function)
    ("node", text)            a metadata node, but not its line numbers
    ("whole node", text)      with them
    ("lines", text)           a pass has itself stated the line numbers in this text
    ("add", number)           a node was asked for by its contents, or made
    ("named", name)           named metadata
    ("type", text), ("path",), ("source_filename",), ("assembly",)
    ("ask", analysis, method, arguments)     the value is what the result of a module analysis answered
    ("everything", what)      something that depends on the whole module

The rest of a global's header, named types and attribute groups are read too often to be noted. Whoever uses a record
must take them as read wherever a text names them. None of this is public.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from passmgr.ir.basics.line_numbers import noted
from passmgr.ir.globals import Global
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.modules.module import Module

Reads: TypeAlias = dict[tuple[Any, ...], Any]
"""In the order that they first happened. Some have the answer as their value."""


@contextmanager
def recording(module: Module, reads: Reads | None) -> Iterator[None]:
    """Have reads go to `reads`, or nowhere."""
    outer = module._reads
    module._reads = module._metadata._reads = reads
    try:
        yield
    finally:
        module._reads = module._metadata._reads = outer


def current_reads(module: Module) -> Reads | None:
    """The record that is being made, if one is."""
    return module._reads


def follow_line_numbers(module: Module, follows: bool) -> None:
    """Say whether the reader may leave line numbers unnoted from now on. Those that it has left so far are noted."""
    for number in module._unnoted or ():
        noted[number] = 1
    module._unnoted = [] if follows else None


def users_beside(item: Global, functions: Container[Global]) -> list[Instruction | Global]:
    """The instructions in `functions` that use a global, and each other global that does. This is no read."""
    with recording(item._module, None):
        return item._module._uses.users_beside(item, functions)


def last_edited(module: Module, count: int) -> Collection[Global | None]:
    """What the last `count` edits changed, and maybe more. None stands for anything but a global."""
    return module._edited[-count:] if count else ()


def attribute_groups(module: Module) -> Iterable[str]:
    """The lines that define attribute groups."""
    return [item for item in module._items if isinstance(item, str) and item.startswith("attributes")]


def prints_debug_intrinsics(module: Module) -> bool:
    """Whether debug records are printed as calls."""
    return module._debug_intrinsics


def next_node_number(module: Module) -> int:
    """The number that the next new metadata node will get."""
    return module._metadata._next_number()


def uniqued_node(module: Module, text: str) -> str | None:
    """The node that `Metadata.add` would give for this text, if it would make none."""
    return module._metadata._uniqued.get(text)
