"""Function bodies, which stay text until something looks at them."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, cast

from passmgr.errors import IRError, ParseError
from passmgr.formats.llvm.assembly import Assembler
from passmgr.formats.llvm.constants import Constants
from passmgr.formats.llvm.first_error import first_in_body
from passmgr.formats.llvm.shapes import Shapes
from passmgr.formats.llvm.statements import Statements
from passmgr.formats.llvm.syntax import Fault, token_offset, tokenize
from passmgr.formats.llvm.terms import Context
from passmgr.formats.llvm.versions import version_note
from passmgr.ir.basics.constants import Constant
from passmgr.ir.functions.block import Block
from passmgr.ir.functions.function import Function
from passmgr.ir.internals import body_of, clear_users, format_data
from passmgr.ir.modules.module import Module


class Source(NamedTuple):
    """A text, with its name for messages."""

    path: str
    text: str

    def error(self, message: str, offset: int) -> ParseError:
        return ParseError.at(message + version_note(message, self.text, offset), self.path, self.text, offset)


class Body:
    """The text between a function's braces. It can be loaded any number of times."""

    __slots__ = ("addressed", "end", "shapes", "source", "start")

    def __init__(self, shapes: Shapes, source: Source, start: int, end: int) -> None:
        self.shapes = shapes
        self.source = source
        self.start = start
        self.end = end
        self.addressed: Iterable[str] = ()  # The labels that `blockaddress` constants name.

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def load(self, function: Function) -> None:
        with collector_paused():
            try:
                templates, holes = self.shapes.match(self.text)
                assembler = Assembler(self.shapes.context, function, holes)
                assembler.run(templates, 0)
            except Fault:
                assembler = self._load_by_tokens(function)
        for label in self.addressed:
            block = assembler.scope.get(label)
            if isinstance(block, Block):
                body_of(function).note_address(label, block)

    def _load_by_tokens(self, function: Function) -> Assembler:
        """Read any layout, and place any mistake."""
        for argument in function.arguments:
            clear_users(argument)
        text, context = self.text, self.shapes.context
        words = tokenize(text)
        statements = Statements(context, words, self.shapes.integers)
        try:
            templates = [statements.statement(node) for node in context.parser.parse(words, "body").children]
            assembler = Assembler(context, function, words)
            assembler.run(templates, len(words) - 1)
        except Fault as met:
            fault = first_in_body(met, statements, Assembler(context, function, words))
            if not words[fault.token]:
                raise self.source.error(fault.message.replace("the end of the input", "'}'"), self.end) from None
            raise self.source.error(fault.message, self.start + token_offset(text, fault.token)) from None
        return assembler


def shapes_of(module: Module) -> Shapes:
    if "llvm" not in format_data(module):
        format_data(module)["llvm"] = shapes = Shapes(Context(module))
        shapes.context.tables.set_constant_reader(partial(_read_constant, shapes.context))
    return cast(Shapes, format_data(module)["llvm"])


def _read_constant(context: Context, text: str) -> Constant:
    """An operand of a metadata node, such as `ptr @g`."""
    words = tokenize(f"!0 = !{{{text}}}")
    try:
        return Constants(context, words).typed_constant(next(iter(context.parser.parse(words, "module").find("typed"))))
    except (Fault, StopIteration):
        raise IRError(f"'{text}' is not a constant, and cannot be an operand of metadata") from None


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes many objects and no garbage, so the cycle collector would only scan them again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
