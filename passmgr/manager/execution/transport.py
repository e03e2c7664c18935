"""Function bodies as text, which is how they travel between processes."""

from __future__ import annotations

from typing import NamedTuple

from passmgr.errors import VerifyError
from passmgr.ir import Block, Function, Instruction, internals
from passmgr.ir.names import Names
from passmgr.ir.printing import format_body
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

    internals.install_body(function, body_source(function, body.text), body.argument_names)


def settle(function: Function) -> None:
    """Make an edited function just what parsing its text would give, so that it matters not where it was edited."""
    internals.body_of(function).settle()


def size_of(function: Function) -> int:
    """About how many bytes the body takes as text."""
    if (source := internals.body_of(function).source) is not None:
        return len(source.text)
    return _BYTES_AN_INSTRUCTION * sum(len(block.instructions) for block in function.blocks)


def placed_in_input(flaw: VerifyError, function: Function) -> Exception:
    """The same error with the line of the instruction at fault, if the function is still as LLVM text gave it."""
    from passmgr.formats.llvm import bodies, statements, syntax

    body, place = internals.body_of(function).origin, flaw.place
    culprit = place.instructions[0] if isinstance(place, Block) and place.instructions else place
    is_unedited = internals.body_of(function).source_revision == function.revision
    if not (isinstance(body, bodies.Body) and is_unedited and isinstance(culprit, Instruction)):
        return flaw
    words = syntax.tokenize(body.text)
    context = body.shapes.context
    reader = statements.Statements(context, words, body.shapes.integers)
    starts = [node.start for node in context.parser.parse(words, "body").children if reader.statement(node).cls]
    token = dict(zip(function.instructions(), starts, strict=False)).get(culprit, 0)
    offset = body.start + syntax.token_offset(body.text, token)
    return LocatedVerifyError.at(str(flaw).partition("\n")[0], body.source.path, body.source.text, offset)
