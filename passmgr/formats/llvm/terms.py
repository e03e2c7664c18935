"""What the parts of a syntax tree mean: types, attributes and metadata."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from passmgr.errors import IRError
from passmgr.formats.llvm.syntax import Fault, Node, Parser, render
from passmgr.ir.basics.attributes import NO_ATTRIBUTES, Attributes
from passmgr.ir.basics.spelling import read_name, spell_name
from passmgr.ir.basics.types import (
    LABEL,
    METADATA,
    PTR,
    TOKEN,
    VOID,
    ArrayType,
    FloatType,
    FunctionType,
    IntType,
    PointerType,
    StructType,
    TargetType,
    Type,
    VectorType,
)
from passmgr.ir.functions.function import Function
from passmgr.ir.internals import Tables
from passmgr.ir.modules.module import Module

if TYPE_CHECKING:
    from passmgr.formats.llvm.bodies import Source

_MAX_ALIGN = 1 << 32
_SIMPLE_TYPES = {"label": LABEL, "token": TOKEN, "metadata": METADATA, "void": VOID, "ptr": PTR}


class Context:
    """What the text of one module has defined, for as long as a body may still be read."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.source: Source | None = None
        self.tables = Tables(module)
        self.parser = Parser()
        self.types: dict[str, Type] = dict(_SIMPLE_TYPES)  # Every type that one token spells.
        self.groups: dict[str, tuple[str, ...]] = {}
        self.address_spaces = {"A": 0, "G": 0, "P": 0}  # Of allocas, globals and functions.
        self.attributes: dict[tuple[str, ...], Attributes] = {}
        self.undeclared: dict[tuple[str, Type], Function] = {}  # Intrinsics, which need no declaration.

    def move_to(self, module: Module) -> None:
        """Follow the contents to a module that has taken them over."""
        self.module, self.tables = module, Tables(module)

    def set_layout(self, layout: str) -> None:
        for letter, number in re.findall(r"(?<![^-])([AGP])([0-9]{1,8})(?![^-])", layout):
            self.address_spaces[letter] = int(number)


def canonical(word: str) -> str:
    """The one spelling of a name, with its sigil: `%x` for `%"x"`, and `%7` for `%007`."""
    if word[1] == '"':
        return word[0] + spell_name(read_name(word[1:]) or "")
    return word[0] + (word[1:].lstrip("0") or "0") if word[1] == "0" and word[1:].isdigit() else word


def is_numbered(name: str) -> bool:
    """Whether a canonical name is a number, or `""`, which takes the next one."""
    return name[1:].isdigit() or name[1:] == '""'


def take_number(name: str, expected: int, token: int) -> int:
    """The number of an unnamed value. As in LLVM, numbers may skip but never go back."""
    if name[1:] == '""':
        return expected
    if len(name) > 11 or int(name[1:]) >> 32:
        raise Fault("this number is too large", token)
    if int(name[1:]) < expected:
        raise Fault(f"'{name}' is out of order: the next number is '{name[0]}{expected}' or greater", token)
    return int(name[1:])


class Terms:
    """Reads the nodes over one list of tokens."""

    def __init__(self, context: Context, words: list[str]) -> None:
        self.context = context
        self.words = words

    def text(self, node: Node) -> str:
        return render(self.words, node) if node.end > node.start else ""

    def count(self, node: Node, bits: int = 64) -> int:
        word = self.words[node.start]
        if word.startswith("u0x") and len(word) <= 20:
            word = str(int(word[3:], 16))
        if not word.isdigit() or len(word) > 20 or int(word) >> bits:
            raise Fault(f"expected a number from 0 to {(1 << bits) - 1}", node.start)
        return int(word)

    def align(self, node: Node) -> int:
        value = self.count(node.children[0])
        if value.bit_count() != 1 or value > _MAX_ALIGN:
            raise Fault(f"an alignment is a power of two, up to {_MAX_ALIGN}", node.start + 1)
        return value

    def address_space(self, node: Node) -> int:
        (given,) = node.children
        if given.rule == "INT":
            return self.count(given, 24)
        found = self.context.address_spaces.get(self.words[given.start][1:-1])
        if found is None:
            raise Fault('an address space is a number, "A", "G" or "P"', given.start)
        return found

    def type(self, node: Node) -> Type:
        if node.end - node.start == 1:
            return self.context.types.get(self.words[node.start]) or self._one_word_type(node)
        parts = node.children
        match node.rule:
            case "pointer_type" | "typed_pointer":
                return PointerType(self.address_space(parts[-1])) if parts[-1].rule == "address_space" else PTR
            case "array_type":
                return ArrayType(self.element_type(parts[1]), self.count(parts[0]))
            case "vector_type":
                element, count = self.type(parts[1]), self.count(parts[0], 32)
                if not count or not isinstance(element, IntType | FloatType | PointerType | TargetType):
                    raise Fault("a vector holds one or more integers, floating-point numbers or pointers", node.start)
                return VectorType(element, count, self.words[node.start + 1] == "vscale")
            case "struct_type":
                return StructType([self.element_type(part) for part in parts], self.words[node.start] == "<")
            case "function_type":
                variadic = parts[-1].rule == "variadic"
                parameters = [self.value_type(part) for part in parts[1 : len(parts) - variadic]]
                return FunctionType(self.result_type(parts[0]), parameters, variadic)
        given = [self.text(part) if part.rule in ("STRING", "INT") else self.type(part).text for part in parts]
        return TargetType(f"target({', '.join(given)})")

    def value_type(self, node: Node) -> Type:
        """A type that a value can have."""
        found = None if node.rule == "function_type" else self.type(node)
        if found is None or isinstance(found, FunctionType):
            raise Fault("a function type cannot stand here; a pointer to a function is 'ptr'", node.start)
        return found

    def result_type(self, node: Node) -> Type:
        found = self.value_type(node)
        if found is LABEL or found is METADATA:
            raise Fault(f"a function cannot return {found}", node.start)
        return found

    def element_type(self, node: Node) -> Type:
        found = self.value_type(node)
        if found is LABEL or found is METADATA or found is TOKEN:
            raise Fault(f"{found} cannot be stored in memory or in an aggregate", node.start)
        return found

    def attributes(self, node: Node) -> Attributes:
        if not node.children:
            return NO_ATTRIBUTES
        key = tuple(self.words[node.start : node.end])
        found = self.context.attributes.get(key)
        if found is None:
            found = self.context.attributes[key] = Attributes(self.attribute_list(node.children), self.context.groups)
        return found

    def attribute_list(self, nodes: Sequence[Node]) -> tuple[str, ...]:
        """An undefined group is no mistake to LLVM, which takes it to be empty."""
        items = []
        for node in nodes:
            if node.rule == "type_attribute":
                items.append(f"{self.words[node.start]}({self.type(node.children[-1])})")
            elif node.rule == "align":
                items.append(f"align {self.align(node)}")
            else:
                items.append(canonical(self.text(node)) if node.rule == "GROUP" else self.text(node))
        return tuple(items)

    def _one_word_type(self, node: Node) -> Type:
        word = self.words[node.start]
        found: Type | None
        if node.rule == "named_type":
            found = self.context.types.get(canonical(word)) or self.context.tables.types.get(canonical(word))
            if found is None:
                raise Fault(f"use of undefined type '{word}'", node.start)
        elif word[0] == "i":
            try:
                found = IntType(int(word[1:12]))
            except IRError as error:
                raise Fault(str(error), node.start) from None
        else:
            found = TargetType(word) if word in ("x86_amx", "x86_mmx") else FloatType(word)
        self.context.types[word] = found
        return found

    def convention(self, node: Node) -> str:
        """The calling convention, or "" for C's."""
        text = self.text(node)
        return "" if text in ("ccc", "cc 0", "cc0") else text
