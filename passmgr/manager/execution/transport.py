"""Function bodies as text, which is how they travel between processes."""

from __future__ import annotations

from typing import NamedTuple

from passmgr.errors import VerifyError
from passmgr.ir import Block, Function, Instruction
from passmgr.ir.names import Names
from passmgr.ir.printing import format_body
from passmgr.ir.spelling import read_name
from passmgr.manager.errors import LocatedVerifyError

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


def placed_in_input(flaw: VerifyError, function: Function) -> Exception:
    """The same error with the line of the instruction at fault, if the function is still as LLVM text gave it."""
    from passmgr.formats.llvm import bodies, statements, syntax

    body, place = function._origin, flaw.place
    culprit = place.instructions[0] if isinstance(place, Block) and place.instructions else place
    is_unedited = function._source_revision == function.revision
    if not (isinstance(body, bodies.Body) and is_unedited and isinstance(culprit, Instruction)):
        return flaw
    words = syntax.tokenize(body.text)
    context = body.shapes.context
    reader = statements.Statements(context, words, body.shapes.integers)
    starts = [node.start for node in context.parser.parse(words, "body").children if reader.statement(node).cls]
    token = dict(zip(function.instructions(), starts, strict=False)).get(culprit, 0)
    offset = body.start + syntax.token_offset(body.text, token)
    return LocatedVerifyError.at(str(flaw).partition("\n")[0], body.source.path, body.source.text, offset)


def _has_current_text(function: Function) -> bool:
    return function._source is not None and function._source_revision == function.revision
