"""A variable whose initialiser is a long array, as compilers write it on one line.

    @t = constant [300000 x { i32, i16 }] [{ i32, i16 } { i32 1, i16 0 }, { i32, i16 } { i32 7, i16 1 }, ...], align 4

A syntax tree of it all would take seventy times the text's memory. So the grammar sees the line with the array left
out, and the array is cut wherever its element type is repeated. If each piece is one constant of that type, the cuts
were right. If not, a `Fault` is raised, and the module is read again without this short cut.

Where rows end in many zeros, clang gives each a type of its own, and writes the array as a packed struct of them. That
is cut at its outermost commas, and checked in the same way. An array that itself ends in many zeros becomes a packed
struct too, of its two parts, so a field may be a long array in its turn.

    @t = constant <{ <{ i16, [9 x i16] }>, [10 x i16], ... }> <{ <{ i16, [9 x i16] }> <{ i16 7, ... }>, ... }>
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from passmgr.formats.llvm.constants import Constants
from passmgr.formats.llvm.syntax import Fault, tokenize
from passmgr.formats.llvm.terms import Context
from passmgr.ir.basics.constants import Constant
from passmgr.ir.basics.header import UnreadArray, built_aggregate
from passmgr.ir.basics.spelling import split_list, unquote_bytes
from passmgr.ir.basics.types import ArrayType, StructType, Type

LONG_LINE = 20_000
_VARIABLE = r'@(?:[-\w$.]++|"[^"]*+") = (?!appending|common)(?:[a-z_]++(?:\(\w++\))? )++'
# An array of integers is left to the grammar, for which it is one token.
_ARRAY_TYPE = r"\[[0-9]++ x (?!i[0-9])(.{1,2000}?)\] (?=\[\1 )"
_PACKED_HEAD = rf"({_VARIABLE})<\{{ (.+?) \}}> <\{{ "
# Numbers that are valid whatever their digits, so that one element can be checked for all of its shape.
_INTEGER = re.compile(r" -?[0-9]{1,40}+(?=[,\]>]| \}|\Z)")
_DOUBLE = re.compile(r"double (?:-?[0-9]\.[0-9]{6}e[-+][0-9]{2}|0x[0-9A-F]{16})(?=[,\]> ]|\Z)")
_UNTIDY = (";", "*", "\t", "\r", "  ")


class LongArray(NamedTuple):
    """The text of an array's type of element, and of each element without it.

    A packed struct has `field_types` instead, and each of its elements starts with its type.
    """

    element_type: str
    elements: list[str]
    field_types: Sequence[str] = ()

    def packed_type(self, context: Context) -> StructType:
        """The type that `field_types` spell."""
        types: dict[str, Type] = {}
        for text in set(self.field_types):
            match _constant(context, f"{{ {text} }} poison").type:
                case StructType(fields=[only]):
                    types[text] = only
                case _:
                    raise Fault("not one type", 0)
        return StructType([types[text] for text in self.field_types], True)

    def read(self, context: Context, type: Type) -> Constant | UnreadArray:
        """Check every element now. If they are all made of numbers and strings, build each only when asked for."""
        if isinstance(type, ArrayType) and type.count == len(self.elements):
            wanted: Sequence[Type] = [type.element] * type.count
        elif isinstance(type, StructType) and len(type.fields) == len(self.elements):
            wanted = type.fields
        else:
            raise Fault("not the elements of this array", 0)
        if any("@" in bare or "(" in bare for bare in map(_without_strings, self.elements)):
            return built_aggregate(type, map(cache(partial(self._checked, context)), wanted, self.elements))
        for element_type, shape in set(zip(wanted, map(_shape, self.elements), strict=True)):
            self._checked(context, element_type, shape)
        return UnreadArray(type, self.elements, partial(self._element, context))

    def _element(self, context: Context, text: str) -> Constant | UnreadArray:
        if self.field_types and len(text) > LONG_LINE and (cut := _cut_array(text)):
            with suppress(Fault):  # A cut may lie in a string, and it may be too late to read the module again.
                return cut[1].read(context, _constant(context, cut[0]).type)
        return _constant(context, f"{self.element_type} {text}")

    def _checked(self, context: Context, type: Type, text: str) -> Constant | UnreadArray:
        made = self._element(context, text)
        if made.type is not type:
            raise Fault("an element of another type", 0)
        return made


def cut_long_array(line: str) -> tuple[str, LongArray] | None:
    """A variable's line with `poison` in place of its array, and the array. None for any other line."""
    cut = _cut_array(line, _VARIABLE) or _cut_packed_struct(line)
    if cut is None:
        return None
    bare = _without_strings(line)
    return None if any(mark in bare for mark in _UNTIDY) else cut


def _cut_array(line: str, before: str = "") -> tuple[str, LongArray] | None:
    head, end = re.match(before + _ARRAY_TYPE, line, re.ASCII), line.rfind("]")
    if head is None or end < head.end():
        return None
    elements = line[head.end() + len(head[1]) + 2 : end].split(f", {head[1]} ")
    return f"{head[0]}poison{line[end + 1 :]}", LongArray(head[1], elements)


def _cut_packed_struct(line: str) -> tuple[str, LongArray] | None:
    """Its type is as long as its value, so that is left out too."""
    head, end = re.match(_PACKED_HEAD, line, re.ASCII), line.rfind(" }>")
    if head is None or end < head.end():
        return None
    listed = line[head.end() : end]
    types, elements = split_list(head[2]), split_list(listed)
    if ", ".join(types) != head[2] or ", ".join(elements) != listed:
        return None
    return f"{head[1]}{{}} poison{line[end + 3 :]}", LongArray("", elements, types)


def _constant(context: Context, text: str) -> Constant | UnreadArray:
    words = tokenize(f"!0 = !{{{text}}}")
    typed = next(context.parser.parse(words, "module").find("typed"), None)
    if typed is None or (typed.start, typed.end) != (4, len(words) - 2):
        raise Fault("not one element", 0)
    terms, (type, value) = Constants(context, words), typed.children
    return terms.table(terms.value_type(type), value) if value.rule == "TABLE" else terms.typed_constant(typed)


def _without_strings(text: str) -> str:
    return "".join(text.split('"')[::2])


def _shape(element: str) -> str:
    """An element that is valid just if this one is: its numbers are zero, and its bytes are all alike."""
    parts = element.split('"')
    for at, part in enumerate(parts):
        if at % 2 == 0:
            parts[at] = _INTEGER.sub(" 0", _DOUBLE.sub("double 0.0", part))
        elif parts[at - 1].endswith("c"):
            parts[at] = "x" * len(unquote_bytes(f'"{part}"'))
    return '"'.join(parts)
