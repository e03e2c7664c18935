"""Function bodies as text, which is how they travel between processes."""

from __future__ import annotations

from typing import NamedTuple

from passmgr.ir import Function
from passmgr.ir.names import Names
from passmgr.ir.printing import format_body
from passmgr.ir.spelling import read_name

_BYTES_AN_INSTRUCTION = 60


class Body(NamedTuple):
    argument_names: tuple[str, ...]
    text: str


def print_body(function: Function) -> Body:
    names = Names(function)
    return Body(tuple([names[argument] for argument in function.arguments]), format_body(function, names))


def install_body(function: Function, body: Body) -> None:
    """Give `function` this body, to be parsed if anything looks at it."""
    from passmgr.formats.llvm.reader import body_source

    function._header = function._header._replace(parameter_names=body.argument_names)
    function._reset(body_source(function, body.text))


def settle(function: Function) -> None:
    """Make an edited function just what parsing its text would give, so that it matters not where it was edited."""
    if function._loaded and not _has_current_text(function):
        for value, spelling in Names(function).items():
            value._name = read_name(spelling[1:])  # type: ignore[attr-defined]
        function._normalize()


def size_of(function: Function) -> int:
    """About how many bytes the body takes as text."""
    if function._source is not None:
        return len(function._source.text)
    return _BYTES_AN_INSTRUCTION * sum(len(block.instructions) for block in function.blocks)


def _has_current_text(function: Function) -> bool:
    return function._source is not None and function._source_revision == function.revision
