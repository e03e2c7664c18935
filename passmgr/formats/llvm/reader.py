"""A module from LLVM's text.

Anything at the top level may mention what comes later. So the entities are visited several times: for the names of
types, for their fields, for attribute groups, for globals and functions, and last for constants and metadata.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from passmgr.errors import IRError, ParseError
from passmgr.formats.limits import MAX_INPUT_BYTES
from passmgr.formats.llvm.bodies import Body, Source, collector_paused, shapes_of
from passmgr.formats.llvm.constants import Constants
from passmgr.formats.llvm.first_error import first_in_module
from passmgr.formats.llvm.outline import NAME, Entity, MetadataLines, Outliner
from passmgr.formats.llvm.symbols import Symbols
from passmgr.formats.llvm.syntax import BLANK, Fault, Node, tokenize
from passmgr.formats.llvm.terms import canonical
from passmgr.ir.basics.spelling import read_name, unquote_bytes
from passmgr.ir.basics.types import VOID, ArrayType, StructType, Type
from passmgr.ir.functions.function import Function
from passmgr.ir.internals import body_of, fill_struct, new_struct, set_header
from passmgr.ir.modules.module import Module

_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_MAX_ALIAS_TEXT = 10_000  # Each alias can double the text of the one before.
# Few modules need these patterns, so they are compiled on first use.
_INERT = r'"[^"]*"|;[^\n]*'
_BLOCK_ADDRESS = rf"blockaddress{BLANK}\({BLANK}(@{NAME}){BLANK},{BLANK}(%{NAME})|{_INERT}|/\*(?s:.*?)(?:\*/|\Z)"
# A body with one of these cannot be copied to the output as it is. The star is of a typed pointer or a comment.
_REWRITTEN_MARKS = ("*", "uselistorder", "blockaddress")
_REWRITTEN = rf"({'|'.join(map(re.escape, _REWRITTEN_MARKS))})|{_INERT}"
_METADATA_ID = rf"(![0-9]+)|{_INERT}"
_DEBUG_RECORD = r"\n[ \t]*#dbg_"
_C_SOURCE = r"#\s*(?:include|define|pragma|if)|//|(?:int|void|static|typedef|struct|extern|fn|use)\b"


def read_module(data: bytes, path: str) -> Module:
    if len(data) > MAX_INPUT_BYTES:
        raise ParseError(f"the input is larger than {MAX_INPUT_BYTES >> 20} MiB, which is the limit", path, 1, 1)
    if data.startswith(_UTF16_MARKS):
        raise ParseError("this file is in UTF-16; save it as UTF-8", path, 1, 1)
    text = data.decode("utf-8-sig", "surrogateescape")
    if "\r" in text:
        text = text.replace("\r\n", "\n")
        if "\n" not in text:
            text = text.replace("\r", "\n")
    try:
        with collector_paused():
            return _read(Source(path, text))
    except ParseError as error:
        first = first_in_module(error, text, lambda part: _Reader(Source(path, part)).run())
        raise _explained(first, data) from None


def _read(source: Source) -> Module:
    reader = _Reader(source, cuts_arrays=True)
    try:
        return reader.run()
    except ParseError:
        if not any(entity.array for entity in reader.outline.entities):
            raise
    return _Reader(source).run()  # The grammar alone says whether that was a mistake, and where.


def body_source(function: Function, text: str) -> Body:
    """A lazy body from printed text. What it mentions must be in the module by the time that it is loaded."""
    return Body(shapes_of(function.module), Source(f"<body of {function.text}>", text), 0, len(text))


def install_header(function: Function, text: str) -> None:
    """Give a function the header that `format_header` printed. What that mentions must be in the module."""
    shapes, source = shapes_of(function.module), Source(f"<header of {function.text}>", text)
    words = tokenize(text + " {}" * text.startswith("define"))
    try:
        node = shapes.context.parser.parse(words, "module").children[0]
        set_header(function, Symbols(shapes, source).function_header(Constants(shapes.context, words), node, function))
    except Fault as fault:
        raise source.error(fault.message, 0) from None


def _explained(error: ParseError, data: bytes) -> ParseError:
    """Say so if the input is no IR at all."""
    if b"\0" in data[:1024]:
        return ParseError("this is a binary file, not LLVM IR", error.path, error.line, error.column)
    if error.message.startswith("expected a definition") and re.match(_C_SOURCE, error.source_line.lstrip()):
        message = "this looks like source code, not LLVM IR; compile it first, as with 'clang -S -emit-llvm'"
        return ParseError(message, error.path, error.line, error.column, error.source_line)
    return error


class _Reader:
    def __init__(self, source: Source, cuts_arrays: bool = False) -> None:
        self.source = source
        self.module = Module(source.path)
        self.shapes = shapes_of(self.module)
        self.context = self.shapes.context
        self.context.source = source
        self.tables = self.context.tables
        self.tables.set_rereader(lambda: _read(source))
        self.outline = Outliner(source, self.context.parser, cuts_arrays)
        self.symbols = Symbols(self.shapes, source)
        self.assembly: list[str] = []

    def run(self) -> Module:
        self.outline.run()
        entities = self.outline.entities
        by_rule: dict[str, list[Entity]] = {}
        for entity in entities:
            by_rule.setdefault(entity.node.rule, []).append(entity)
        types = by_rule.get("type_definition", [])
        self._visit([each for each in entities if each.node.rule in ("target", "source_filename")], self._target)
        self._visit(types, self._name_type)
        self._visit([each for each in types if not _defines_struct(each.node)], self._alias_type)
        self._visit([each for each in types if _defines_struct(each.node)], self._fill_struct)
        self._check_recursion(types)
        self._visit(by_rule.get("attribute_group", ()), self._attribute_group)
        self._visit(by_rule.get("comdat", ()), self._comdat)
        self._number_metadata(by_rule.get("numbered_metadata", []))
        self._visit(entities, self._item)
        self.tables.set_assembly(self.assembly)
        self._visit(entities, self._check)
        self._check_metadata_lines()
        self._prepare_bodies()
        return self.module

    def _visit(self, entities: Iterable[Entity], visit: Callable[[Constants, Entity], None]) -> None:
        terms = Constants(self.context, [])
        for entity in entities:
            terms.words = entity.piece.words
            try:
                visit(terms, entity)
            except Fault as fault:
                raise self.outline.error(fault, self.source.text[entity.start :], entity.start) from None

    def _target(self, terms: Constants, entity: Entity) -> None:
        token = entity.node.end - 1
        value = read_name(terms.words[token]) or ""
        what = terms.words[token - 2]
        try:
            self.tables.state(what, value)
        except IRError as error:
            raise Fault(str(error), token) from None
        if what == "datalayout":
            self.context.set_layout(value)

    def _name_type(self, terms: Constants, entity: Entity) -> None:
        if _defines_struct(entity.node):
            name = self._new_type_name(terms, entity.node)
            self.context.types[name] = new_struct(name)

    def _alias_type(self, terms: Constants, entity: Entity) -> None:
        name, type = self._new_type_name(terms, entity.node), terms.type(entity.node.children[1])
        if len(type.text) > _MAX_ALIAS_TEXT or sum(map(type.text.count, "[{<")) > _MAX_ALIAS_TEXT // 100:
            raise Fault("this type is too large for an alias; make it a named struct", entity.node.start)
        self.context.types[name] = type

    def _new_type_name(self, terms: Constants, node: Node) -> str:
        name = canonical(terms.words[node.start])
        if name in self.context.types:
            raise Fault(f"type '{name}' is already defined", node.start)
        return name

    def _fill_struct(self, terms: Constants, entity: Entity) -> None:
        struct, node = self.context.types[canonical(terms.words[entity.node.start])], entity.node.children[1]
        if node.rule != "opaque" and isinstance(struct, StructType):
            fill_struct(struct, tuple(map(terms.element_type, node.children)), terms.words[node.start] == "<")

    def _check_recursion(self, definitions: list[Entity]) -> None:
        finished: dict[Type, bool] = {}

        def check(terms: Constants, entity: Entity) -> None:
            root = self.context.types[canonical(terms.words[entity.node.start])]
            stack: list[tuple[Type, Iterator[Type]]] = [(VOID, iter([root]))]
            while stack:
                for inner in stack[-1][1]:
                    while isinstance(inner, ArrayType):
                        inner = inner.element
                    if isinstance(inner, StructType) and not finished.get(inner):
                        if inner in finished:
                            raise Fault(f"type '{inner}' contains itself", entity.node.start)
                        finished[inner] = False
                        stack.append((inner, iter(inner.fields)))
                        break
                else:
                    finished[stack.pop()[0]] = True

        self._visit(definitions, check)

    def _attribute_group(self, terms: Constants, entity: Entity) -> None:
        name, *attributes = entity.node.children
        key = canonical(terms.words[name.start])
        self.context.groups[key] = self.context.groups.get(key, ()) + terms.attribute_list(attributes)

    def _comdat(self, terms: Constants, entity: Entity) -> None:
        name = canonical(terms.words[entity.node.start])
        plain, selection = read_name(name[1:]) or "", terms.words[entity.node.end - 1]
        if plain in self.tables.comdats:
            raise Fault(f"comdat '{name}' is already defined", entity.node.start)
        self.tables.add_comdat(plain, selection)

    def _number_metadata(self, entities: list[Entity]) -> None:
        nodes = self.tables.nodes
        for run in self.outline.metadata:
            count = len(nodes)
            for line in run.lines:
                name, _, text = line.partition(" = ")
                nodes[name] = text.strip()
            if len(nodes) != count + len(run.lines):
                raise self._redefinition(run, set(islice(nodes, count)))

        def add(terms: Constants, entity: Entity) -> None:
            name = canonical(terms.words[entity.node.start])
            if name in nodes or len(name) > 11:
                problem = "already defined" if name in nodes else "too large a number"
                raise Fault(f"metadata '{name[:40]}' is {problem}", entity.node.start)
            nodes[name] = self.symbols.definition_text(terms, entity)

        self._visit(entities, add)
        if entities and self.outline.metadata:
            ordered = sorted(nodes.items(), key=lambda item: int(item[0][1:]))
            nodes.clear()
            nodes.update(ordered)

    def _redefinition(self, run: MetadataLines, defined: set[str]) -> ParseError:
        offset = run.start
        for line in run.lines:
            name = line.partition(" = ")[0]
            if name in defined:
                break
            defined.add(name)
            offset += len(line) + 1
        return self.source.error(f"metadata '{name}' is already defined", offset)

    def _item(self, terms: Constants, entity: Entity) -> None:
        rule = entity.node.rule
        if rule in ("definition", "declaration", "variable", "alias"):
            self.symbols.add(terms, entity)
        elif rule == "named_metadata":
            name = unquote_bytes(f'"{terms.words[entity.node.start][1:]}"').decode("utf-8", "surrogateescape")
            named = self.tables.named_metadata
            named[name] = (*named.get(name, ()), *map(terms.text, entity.node.children[1:]))
        elif rule == "type_definition":
            name = canonical(terms.words[entity.node.start])
            self.tables.types[name] = self.context.types[name]
        elif rule == "module_asm":
            self.assembly.append(read_name(terms.words[entity.node.end - 1]) or "")
        elif rule in ("attribute_group", "summary"):
            self.tables.add(self.symbols.entity_text(terms, entity))

    def _check(self, terms: Constants, entity: Entity) -> None:
        if entity.node.rule in ("numbered_metadata", "named_metadata"):
            terms.check_metadata(entity.node)
        else:
            self.symbols.finish(terms, entity)

    def _check_metadata_lines(self) -> None:
        nodes = self.tables.nodes
        for run in self.outline.metadata:
            if not nodes.keys() >= run.mentioned:
                for found in re.finditer(_METADATA_ID, "\n".join(run.lines)):
                    if found[1] and canonical(found[1]) not in nodes:
                        raise self.source.error(f"use of undefined metadata '{found[1]}'", run.start + found.start())
            samples = {each.text if "@" in each.text else each.tree: each for each in run.samples}.values()
            self._visit([Entity(piece, piece.tree.children[0], piece.start) for piece in samples], self._check)

    def _prepare_bodies(self) -> None:
        text, module = self.source.text, self.module
        if "llvm.dbg." in text and any(name.startswith("@llvm.dbg.") for name in self.tables.symbols):
            self.tables.set_debug_intrinsics(not re.search(_DEBUG_RECORD, text))
        marks = [mark for mark in _REWRITTEN_MARKS if mark in text]
        if "blockaddress" in marks:
            self._find_block_addresses()
        if marks:
            for function in module.definitions:
                body = body_of(function).text or ""
                if any(mark in body for mark in marks) and any(re.findall(_REWRITTEN, body)):
                    body_of(function).drop_text()

    def _find_block_addresses(self) -> None:
        """Tell each body which of its blocks have their address taken, wherever in the module that happens."""
        wanted: dict[Function, dict[str, int]] = {}
        for found in re.finditer(_BLOCK_ADDRESS, self.source.text):
            function = self.tables.symbols.get(canonical(found[1])) if found[1] else None
            if isinstance(function, Function):
                wanted.setdefault(function, {}).setdefault(canonical(found[2]), found.start(2))
        for function, labels in wanted.items():
            body = body_of(function)
            if isinstance(body.source, Body):
                body.source.addressed = tuple(labels)
                body.load()
                for label, offset in labels.items():
                    if label not in body.addressed:
                        raise self.source.error(f"{function.text} has no block '{label}'", offset)


def _defines_struct(definition: Node) -> bool:
    return definition.children[1].rule in ("struct_type", "opaque")
