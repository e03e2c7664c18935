"""Function bodies, which stay text until something looks at them."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, cast

from passmgr.errors import ParseError
from passmgr.formats.llvm.assembly import Assembler
from passmgr.formats.llvm.shapes import Shapes
from passmgr.formats.llvm.statements import Statements
from passmgr.formats.llvm.syntax import Fault, token_offset, tokenize
from passmgr.formats.llvm.terms import Context
from passmgr.ir.block import Block
from passmgr.ir.function import Function
from passmgr.ir.module import Module
from passmgr.ir.names import Names
from passmgr.ir.printing import format_body


class Source(NamedTuple):
    """A text, with its name for messages."""

    path: str
    text: str

    def error(self, message: str, offset: int) -> ParseError:
        return ParseError.at(message, self.path, self.text, offset)


class Body:
    """The text between a function's braces. It can be loaded any number of times."""

    __slots__ = ("addressed", "end", "shapes", "source", "start")

    def __init__(self, shapes: Shapes, source: Source, start: int, end: int) -> None:
        self.shapes = shapes
        self.source = source
        self.start = start
        self.end = end
        self.addressed: Mapping[str, str] = {}  # From a label in a `blockaddress` to that block's label in this text.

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
        for label, key in self.addressed.items():
            block = assembler.scope.get(key)
            if isinstance(block, Block):
                block.address_taken = True
                function._addressed[label] = block

    def _load_by_tokens(self, function: Function) -> Assembler:
        """Read any layout, and place any mistake."""
        for argument in function._arguments:
            argument._users = {}
        text, context = self.text, self.shapes.context
        words = tokenize(text)
        try:
            statements = Statements(context, words, self.shapes.integers)
            templates = [statements.statement(node) for node in context.parser.parse(words, "body").children]
            assembler = Assembler(context, function, words)
            assembler.run(templates, len(words) - 1)
        except Fault as fault:
            if not words[fault.token]:
                raise self.source.error(fault.message.replace("the end of the input", "'}'"), self.end) from None
            raise self.source.error(fault.message, self.start + token_offset(text, fault.token)) from None
        return assembler


class PrintedBody(NamedTuple):
    """A body as plain data, which can travel to another process that has the same module."""

    text: str
    parameter_names: tuple[str, ...]
    addressed: dict[str, str]


def print_body(function: Function) -> PrintedBody:
    names = Names(function)
    addressed = {label: names[block] for label, block in function._addressed.items() if not block.is_erased}
    parameters = tuple([names[argument] for argument in function.arguments])
    return PrintedBody(format_body(function, names), parameters, addressed)


def install_body(function: Function, printed: PrintedBody) -> None:
    """Make printed text the body of a function. What it mentions must be in the module by the time that it is loaded."""
    had_addresses = bool(function._addressed or getattr(function._source, "addressed", None))
    body = Body(shapes_of(function.module), Source(f"<body of {function.text}>", printed.text), 0, len(printed.text))
    body.addressed = printed.addressed
    function._header = function._header._replace(parameter_names=printed.parameter_names)
    function.revision += 1
    function.cfg_revision += 1
    function._reset(body)
    if had_addresses or printed.addressed:  # The printer updates a `blockaddress` only from a loaded function.
        function._load()


def shapes_of(module: Module) -> Shapes:
    if "llvm" not in module._format_data:
        module._format_data["llvm"] = Shapes(Context(module))
    return cast(Shapes, module._format_data["llvm"])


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
