"""Global variables, aliases and function headers, from their syntax trees."""

from __future__ import annotations

import re
from typing import NamedTuple

from passmgr.formats.llvm.bodies import Body, Source
from passmgr.formats.llvm.constants import Constants
from passmgr.formats.llvm.outline import Entity, header_names
from passmgr.formats.llvm.shapes import Shapes
from passmgr.formats.llvm.syntax import Fault, Node
from passmgr.formats.llvm.terms import canonical, is_numbered, take_number
from passmgr.ir.function import Function
from passmgr.ir.globals import Global, GlobalAlias, GlobalVariable, Header
from passmgr.ir.types import PTR, FunctionType, PointerType

_UNTIDY = re.compile(r"[;*\n\t\r]|  ")


class _Signature(NamedTuple):
    type: FunctionType
    header: Header
    linkage: str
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
        self._number = 0
        self._signatures: dict[object, _Signature] = {}
        self._variables: dict[tuple[object, Node], GlobalVariable] = {}

    def add(self, terms: Constants, entity: Entity) -> None:
        node = entity.node
        made: Global
        if node.rule == "variable":
            made = self._variables[entity.piece, node] = self._variable(terms, entity)
        else:
            made = self._alias(terms, entity) if node.rule == "alias" else self._function(terms, entity)
        self.module._items.append(made)
        self.module._symbols[made._text] = made

    def finish(self, terms: Constants, entity: Entity) -> None:
        node = entity.node
        if node.rule == "variable":
            variable = self._variables[entity.piece, node]
            if node.children[1].rule != "external":
                read = terms.table if node.children[4].rule == "TABLE" else terms.constant
                variable._initializer = read(variable.value_type, node.children[4])
            terms.check_metadata(node.children[-1])
        elif node.rule == "alias":
            target = node.children[-2]
            terms.typed_constant(target) if target.rule == "typed" else terms.expression(PTR, target)
            terms.check_metadata(node.children[-1])
        elif node.rule in ("definition", "declaration") and entity.names is None:
            for part in node.children[:2]:
                terms.check_metadata(part.children[-1] if part.rule == "header" else part)

    def entity_text(self, terms: Constants, entity: Entity) -> str:
        """An entity as it was written if that is one tidy line, and otherwise put on one."""
        text = entity.piece.text.strip()
        return terms.text(entity.node) if len(entity.piece.tree.children) > 1 or _UNTIDY.search(text) else text

    def definition_text(self, terms: Constants, entity: Entity) -> str:
        """What follows the `=`."""
        return self.entity_text(terms, entity)[len(terms.words[entity.node.start]) :].lstrip()[1:].lstrip()

    def _new_name(self, word: str, token: int) -> str:
        name = canonical(word)
        if is_numbered(name):
            self._number = take_number(name, self._number, token) + 1
            name = f"@{self._number - 1}"
        if name in self.module._symbols:
            raise Fault(f"'{name}' is already defined", token)
        return name

    def _variable(self, terms: Constants, entity: Entity) -> GlobalVariable:
        name, linkage, keywords, type, *_, options = entity.node.children
        text = self._new_name(terms.words[name.start], name.start)
        spaces = [terms.address_space(part) for part in keywords.children if part.rule == "address_space"]
        aligns = [terms.align(part) for part in options.children if part.rule == "align"]
        self._check_comdat(text, self._own_comdat(terms, options))
        return GlobalVariable(
            self.module,
            text,
            self.definition_text(terms, entity),
            terms.element_type(type),
            linkage=terms.text(linkage),
            keywords=terms.text(keywords),
            is_constant=terms.words[type.start - 1] == "constant",
            align=aligns[-1] if aligns else None,
            address_space=spaces[-1] if spaces else 0,
        )

    def _alias(self, terms: Constants, entity: Entity) -> GlobalAlias:
        name, linkage, _, type, target, _ = entity.node.children
        terms.type(type)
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
        return GlobalAlias(self.module, text, definition, terms.text(linkage), pointer.address_space)

    def _function(self, terms: Constants, entity: Entity) -> Function:
        if entity.names is None:
            signature = self._signatures[entity.piece] = self._signature(terms, entity.node)
            names = tuple([terms.words[token] if token is not None else "" for token in signature.tokens])
        else:
            signature, names = self._signatures[entity.piece], entity.names
        text = self._new_name(names[0], signature.tokens[0] or 0)
        self._check_comdat(text, signature.own_comdat)
        header, body = signature.header, None
        metadata = header.metadata
        if entity.node.rule == "definition":
            body = Body(self.shapes, self.source, *entity.body)
            if entity.subprogram:
                if entity.subprogram not in self.module.metadata._nodes:
                    raise Fault(f"use of undefined metadata '{entity.subprogram}'", entity.node.end - 1)
                metadata = f"{metadata} !dbg {entity.subprogram}".lstrip()
        parameters = _parameter_names(names[1:], signature.tokens) if body or any(names[1:]) else ()
        header = Header(*header[:4], parameters, *header[5:8], metadata)
        return Function(self.module, text, signature.type, header, signature.linkage, signature.address_space, body)

    def _signature(self, terms: Constants, node: Node) -> _Signature:
        header, metadata = node.children[:2] if node.rule == "definition" else node.children[::-1]
        linkage, keywords, convention, returned, result, _, listed, placement, attributes, trailer = header.children
        parameters = [parameter.children for parameter in listed.children if parameter.rule == "parameter"]
        types = [terms.value_type(parts[0]) for parts in parameters]
        spaces = [terms.address_space(part) for part in placement.children if part.rule == "address_space"]
        return _Signature(
            FunctionType(terms.result_type(result), types, len(parameters) < len(listed.children)),
            Header(
                keywords=terms.text(keywords),
                convention=terms.convention(convention),
                return_attributes=terms.attributes(returned),
                parameter_attributes=tuple([terms.attributes(parts[1]) for parts in parameters]),
                placement=terms.text(placement),
                attributes=terms.attributes(attributes),
                trailer=terms.text(trailer),
                metadata=terms.text(metadata),
            ),
            terms.text(linkage),
            spaces[0] if spaces else self.context.address_spaces["P"],
            header_names(header),
            self._own_comdat(terms, trailer),
        )

    def _own_comdat(self, terms: Constants, options: Node) -> int | None:
        """Check a comdat that is named, and return the token of one that is not."""
        for part in options.children:
            if part.rule == "in_comdat":
                if not part.children:
                    return part.start
                self._check_comdat(canonical(terms.words[part.start + 2]), part.start + 2)
        return None

    def _check_comdat(self, name: str, token: int | None) -> None:
        if token is not None and "$" + name[1:] not in self.context.comdats:
            raise Fault(f"use of undefined comdat '${name[1:]}'", token)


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
