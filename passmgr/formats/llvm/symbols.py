"""Global variables, aliases and function headers, from their syntax trees."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from passmgr.formats.llvm.bodies import Body, Source
from passmgr.formats.llvm.constants import Constants
from passmgr.formats.llvm.outline import Entity, header_names
from passmgr.formats.llvm.shapes import Shapes
from passmgr.formats.llvm.syntax import Fault, Node
from passmgr.formats.llvm.terms import canonical, is_numbered, take_number
from passmgr.ir import internals
from passmgr.ir.basics.attributes import Attributes
from passmgr.ir.basics.header import Comdat, Header, with_keywords
from passmgr.ir.basics.spelling import read_name
from passmgr.ir.basics.types import PTR, FunctionType, PointerType
from passmgr.ir.functions.function import Function
from passmgr.ir.globals import Global, GlobalAlias, GlobalVariable

_UNTIDY = re.compile(r"[;*\n\t\r]|  ")


class _Signature(NamedTuple):
    type: FunctionType
    header: Header
    address_space: int
    tokens: list[int | None]  # Of the names.
    own_comdat: int | None  # The token of a bare `comdat`, which means the one named like the function.


class Symbols:
    """Adds each global to the module, and once all are there, checks what each mentions."""

    def __init__(self, shapes: Shapes, source: Source) -> None:
        self.shapes = shapes
        self.source = source
        self.context = shapes.context
        self.module = shapes.context.module
        self.tables = shapes.context.tables
        self._number = 0
        self._signatures: dict[object, _Signature] = {}
        self._made: dict[tuple[int, Node], Global] = {}  # By the place of its entity.
        self._constants: dict[object, dict[str, Any]] = {}  # Of the header in each piece that functions borrow.
        self._headers: dict[tuple[str, ...], Header] = {}  # Of variables, by their words.

    def add(self, terms: Constants, entity: Entity) -> None:
        node = entity.node
        made: Global
        if node.rule == "variable":
            made = self._variable(terms, entity)
        else:
            made = self._alias(terms, entity) if node.rule == "alias" else self._function(terms, entity)
        self._made[entity.start, node] = made
        self.tables.add(made)

    def finish(self, terms: Constants, entity: Entity) -> None:
        """Read the constants of a header, now that all that they may name is there."""
        node = entity.node
        made = self._made.get((entity.start, node))
        if made is None:
            return
        fields: dict[str, Any] = {}
        if isinstance(made, GlobalVariable):
            if entity.array is not None:
                fields["value"] = entity.array.read(self.context, made.value_type)
            elif node.children[1].rule != "external":
                read = terms.table if node.children[4].rule == "TABLE" else terms.constant
                fields["value"] = read(made.value_type, node.children[4])
            terms.check_metadata(node.children[-1])
        elif isinstance(made, GlobalAlias):
            target = node.children[-2]
            fields["value"] = terms.typed_constant(target) if target.rule == "typed" else terms.expression(PTR, target)
            terms.check_metadata(node.children[-1])
        elif entity.names is None:
            fields = self._constants[entity.piece] = self._function_constants(terms, node)
        else:
            fields = self._constants[entity.piece]
        if fields:
            internals.complete_header(made, internals.header_of(made)._replace(**fields))

    def function_header(self, terms: Constants, node: Node, function: Function) -> Header:
        """The header that a declaration or a definition would give to a function that exists."""
        signature = self._signature(terms, node)
        if signature.type is not function.function_type:
            raise Fault(f"{function.text} has type {function.function_type}", node.start)
        header = self._in_own_comdat(signature.header, function.text, signature.own_comdat)
        return header._replace(**self._function_constants(terms, node))

    def entity_text(self, terms: Constants, entity: Entity) -> str:
        """An entity as it was written if that is one tidy line, and otherwise put on one."""
        text = entity.piece.text.strip()
        if entity.array is not None:
            return text
        return terms.text(entity.node) if len(entity.piece.tree.children) > 1 or _UNTIDY.search(text) else text

    def definition_text(self, terms: Constants, entity: Entity) -> str:
        """What follows the `=`."""
        return self.entity_text(terms, entity)[len(terms.words[entity.node.start]) :].lstrip()[1:].lstrip()

    def _new_name(self, word: str, token: int) -> str:
        name = canonical(word)
        if is_numbered(name):
            self._number = take_number(name, self._number, token) + 1
            name = f"@{self._number - 1}"
        if name in self.tables.symbols:
            raise Fault(f"'{name}' is already defined", token)
        return name

    def _variable(self, terms: Constants, entity: Entity) -> GlobalVariable:
        name, _, keywords, type, *_ = entity.node.children
        text = self._new_name(terms.words[name.start], name.start)
        spaces = [terms.address_space(part) for part in keywords.children if part.rule == "address_space"]
        header = self._variable_header(terms, text, entity.node, type.start)
        definition, space = self.definition_text(terms, entity), spaces[-1] if spaces else 0
        array = entity.array
        value_type = array.packed_type(self.context) if array and array.field_types else terms.element_type(type)
        return internals.new_variable(self.module, text, header, value_type, space, definition)

    def _variable_header(self, terms: Constants, name: str, node: Node, type_token: int) -> Header:
        _, linkage, keywords, *_, options = node.children
        key = (*terms.words[node.start + 2 : type_token], *terms.words[options.start : options.end])
        header = self._headers.get(key)
        if header is None:
            header = Header(terms.text(linkage) or "external", is_constant=terms.words[type_token - 1] == "constant")
            header = with_keywords(header, terms.words[keywords.start : keywords.end])
            header = self._headers[key] = header._replace(**self._options(terms, options))
        return self._in_own_comdat(header, name, _own_comdat(options))

    def _alias(self, terms: Constants, entity: Entity) -> GlobalAlias:
        name, _, _, type, target, _ = entity.node.children
        value_type = terms.type(type)
        stated = target
        if target.rule == "gep_expression":
            stated = target.children[2]
        elif target.rule not in ("typed", "cast_expression"):
            raise Fault("expected a type and a constant", target.start)
        pointer = terms.type(stated.children[0 if stated.rule == "typed" else -1])
        if not isinstance(pointer, PointerType):
            raise Fault("an alias or an ifunc must name a pointer", target.start)
        text = self._new_name(terms.words[name.start], name.start)
        definition = self.definition_text(terms, entity)
        header = self._variable_header(terms, text, entity.node, type.start)
        is_ifunc = terms.words[type.start - 1] == "ifunc"
        return internals.new_alias(self.module, text, header, value_type, pointer.address_space, definition, is_ifunc)

    def _function(self, terms: Constants, entity: Entity) -> Function:
        if entity.names is None:
            signature = self._signatures[entity.piece] = self._signature(terms, entity.node)
            names = tuple([terms.words[token] if token is not None else "" for token in signature.tokens])
        else:
            signature, names = self._signatures[entity.piece], entity.names
        text = self._new_name(names[0], signature.tokens[0] or 0)
        header, body = self._in_own_comdat(signature.header, text, signature.own_comdat), None
        if entity.node.rule == "definition":
            body = Body(self.shapes, self.source, *entity.body)
            if entity.subprogram:
                if entity.subprogram not in self.tables.nodes:
                    raise Fault(f"use of undefined metadata '{entity.subprogram}'", entity.node.end - 1)
                header = header._replace(attachments=(*header.attachments, ("dbg", entity.subprogram)))
        parameters = _parameter_names(names[1:], signature.tokens) if body or any(names[1:]) else ()
        made = Function(self.module, text, signature.type, header, "", signature.address_space, body)
        internals.body_of(made).argument_names = parameters
        return made

    def _signature(self, terms: Constants, node: Node) -> _Signature:
        header, metadata = node.children[:2] if node.rule == "definition" else node.children[::-1]
        linkage, keywords, convention, returned, result, _, listed, placement, attributes, trailer = header.children
        parameters = [parameter.children for parameter in listed.children if parameter.rule == "parameter"]
        types = [terms.value_type(parts[0]) for parts in parameters]
        spaces = [terms.address_space(part) for part in placement.children if part.rule == "address_space"]
        type = FunctionType(terms.result_type(result), types, len(parameters) < len(listed.children))
        pairs = zip(metadata.children[::2], metadata.children[1::2], strict=True)
        made = Header(
            terms.text(linkage) or "external",
            convention=terms.convention(convention),
            return_attributes=terms.attributes(returned),
            parameter_attributes=tuple([terms.attributes(parts[1]) for parts in parameters]),
            attributes=terms.attributes(attributes),
            attachments=tuple([(terms.words[kind.start][1:], terms.text(attached)) for kind, attached in pairs]),
            **self._options(terms, trailer),
        )
        words = terms.words[keywords.start : keywords.end] + terms.words[placement.start : placement.end]
        space = spaces[0] if spaces else self.context.address_spaces["P"]
        return _Signature(type, with_keywords(made, words), space, header_names(header), _own_comdat(trailer))

    def _function_constants(self, terms: Constants, node: Node) -> dict[str, Any]:
        header, metadata = node.children[:2] if node.rule == "definition" else node.children[::-1]
        typed = [part for part in header.children[-1].children if part.rule == "typed"]
        constants = {terms.words[part.start - 1]: terms.typed_constant(part) for part in typed}
        terms.check_metadata(metadata)
        return constants

    def _options(self, terms: Constants, options: Node) -> dict[str, Any]:
        """The fields of a header that follow a variable's initialiser or a function's attributes."""
        fields: dict[str, Any] = {}
        attributes = []
        for part in options.children:
            word, before = terms.words[part.start], terms.words[part.start - 1]
            if part.rule == "STRING":
                fields[before] = read_name(word)
            elif part.rule == "in_comdat":
                if part.children:
                    fields["comdat"] = self._comdat(canonical(terms.words[part.start + 2]), part.start + 2)
            elif part.rule == "align":
                fields["align"] = terms.align(part)
            elif part.rule == "attachment":
                attached = word[word.rindex("!") + 1 :], terms.text(part.children[-1])
                fields["attachments"] = (*fields.get("attachments", ()), attached)
            elif before == ",":
                fields["sanitizer_words"] = (*fields.get("sanitizer_words", ()), word)
            elif part.rule != "typed":
                attributes.append(part)
        if attributes:
            fields["attributes"] = Attributes(terms.attribute_list(attributes), self.context.groups)
        return fields

    def _in_own_comdat(self, header: Header, name: str, token: int | None) -> Header:
        return header if token is None else header._replace(comdat=self._comdat(name, token))

    def _comdat(self, name: str, token: int) -> Comdat:
        found = self.tables.comdats.get(read_name(name[1:]) or "")
        if found is None:
            raise Fault(f"use of undefined comdat '${name[1:]}'", token)
        return found


def _own_comdat(options: Node) -> int | None:
    """The token of a bare `comdat`, which means the one named like its global."""
    return next((part.start for part in options.children if part.rule == "in_comdat" and not part.children), None)


def _parameter_names(written: tuple[str, ...], tokens: list[int | None]) -> tuple[str, ...]:
    """Every parameter's name or number, spelled as the printer would."""
    names: dict[str, None] = {}
    number = 0
    for name, token in zip(written, tokens[1:], strict=True):
        if name < "%A":  # It is not a plain name that starts with a letter.
            name = canonical(name or '%""')
            if is_numbered(name):
                number = take_number(name, number, token or 0) + 1
                name = f"%{number - 1}"
        if name in names:
            raise Fault(f"two parameters are named '{name}'", token or 0)
        names[name] = None
    return tuple(names)
