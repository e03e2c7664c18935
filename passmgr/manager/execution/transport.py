"""Functions, and what passes add to a module, as text: that is how they travel between processes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from passmgr.errors import VerifyError
from passmgr.ir import Block, Function, Instruction, Module
from passmgr.ir.basics.header import Header
from passmgr.ir.functions.names import Names
from passmgr.ir.internals import ModuleCheckpoint, add_nodes, body_of, header_of, install_body
from passmgr.ir.metadata.mapping import replace_references
from passmgr.ir.text.global_text import format_header
from passmgr.ir.text.printing import format_body
from passmgr.manager.errors import LocatedVerifyError

_BYTES_AN_INSTRUCTION = 60


class FunctionText(NamedTuple):
    """A definition, apart from the process that holds it."""

    header: str | None
    """None if the passes left it alone."""
    argument_names: tuple[str, ...]
    body: str
    is_changed: bool

    @classmethod
    def of(cls, function: Function, before: Header, is_changed: bool) -> FunctionText:
        """The function as it is now. `before` is its header from before the passes."""
        names = Names(function)
        arguments = tuple([names[each] for each in function.arguments])
        header = None if header_of(function) == before else format_header(function, arguments)
        return cls(header, arguments, format_body(function, names), is_changed)

    def install(
        self, function: Function, numbers: Mapping[str, str], is_verified: bool, is_forced: bool = False
    ) -> None:
        """Make `function` so, with other `numbers` for some metadata nodes. Its body is parsed when it is looked at."""
        from passmgr.formats.llvm.reader import body_source, install_header

        if self.header is not None:
            install_header(function, _renumber(self.header, numbers))
        if self.is_changed:
            function.revision += 1
            function.cfg_revision += 1
        if self.is_changed or is_forced or not body_of(function).is_parsed:
            install_body(function, body_source(function, _renumber(self.body, numbers)), self.argument_names)
        if is_verified:
            body_of(function).mark_verified()


class Additions(NamedTuple):
    """The declarations and metadata nodes that passes added to a module."""

    declarations: list[tuple[str, str]]
    """The name and the text of each function."""
    nodes: list[tuple[str, str, bool]]
    """The number and the text of each node, and whether an equal node is the same node."""

    def are_declared_in(self, module: Module) -> bool:
        """Whether the module already has each declaration, just as it is here."""
        return all(str(module.get(name)) == text for name, text in self.declarations)

    @classmethod
    def since(cls, checkpoint: ModuleCheckpoint) -> Additions:
        """What was added, all of which must be declarations and nodes."""
        return cls([(each.name, str(each)) for each in checkpoint.added], checkpoint.added_nodes)

    def add_nodes_to(self, module: Module) -> dict[str, str]:
        """Add the nodes in their order, and return the number that each got."""
        return add_nodes(module, self.nodes)


def back_to_text(function: Function, text: FunctionText | None = None) -> None:
    """Let go of a body's objects, and keep what they print as. That is no edit."""
    from passmgr.formats.llvm.reader import body_source

    text, was_verified = text or FunctionText.of(function, header_of(function), False), body_of(function).is_verified
    if not has_block_addresses(function, text):
        install_body(function, body_source(function, text.body), text.argument_names)
        if was_verified:
            body_of(function).mark_verified()


def fingerprint(function: Function) -> object:
    """Changes with each edit of a function's body or header."""
    return function.revision, header_of(function)


def is_defined(function: Function) -> bool:
    """Whether a function is still one of its module's definitions."""
    return not function.is_erased and not function.is_declaration


def keeps_its_numbers(module: Module) -> bool:
    """Whether printing the module leaves the numbers of its unnamed globals as they are."""
    unnamed = [item.text for item in module.globals if not item.name]
    return unnamed == [f"@{number}" for number in range(len(unnamed))]


def has_block_addresses(function: Function, text: FunctionText) -> bool:
    """`blockaddress` constants, in other functions too, are tied to the blocks of one process."""
    return bool(body_of(function).addressed) or "blockaddress" in text.body


def size_of(function: Function) -> int:
    """About how many bytes the body takes as text."""
    if (source := body_of(function).source) is not None:
        return len(source.text)
    return _BYTES_AN_INSTRUCTION * sum(len(block.instructions) for block in function.blocks)


def placed_in_input(flaw: VerifyError, function: Function) -> Exception:
    """The same error with the line of the instruction at fault, if the function is still as LLVM text gave it."""
    from passmgr.formats.llvm import bodies, statements, syntax

    body, place = body_of(function).origin, flaw.place
    culprit = place.instructions[0] if isinstance(place, Block) and place.instructions else place
    is_unedited = body_of(function).source_revision == function.revision
    if not (isinstance(body, bodies.Body) and is_unedited and isinstance(culprit, Instruction)):
        return flaw
    words = syntax.tokenize(body.text)
    context = body.shapes.context
    reader = statements.Statements(context, words, body.shapes.integers)
    starts = [node.start for node in context.parser.parse(words, "body").children if reader.statement(node).cls]
    token = dict(zip(function.instructions(), starts, strict=False)).get(culprit, 0)
    offset = body.start + syntax.token_offset(body.text, token)
    return LocatedVerifyError.at(str(flaw).partition("\n")[0], body.source.path, body.source.text, offset)


def _renumber(text: str, numbers: Mapping[str, str]) -> str:
    return replace_references(text, lambda node: numbers.get(node, node)) if numbers else text
