"""A variable whose initialiser is a long array, as compilers write it on one line.

    @t = constant [300000 x { i32, i16 }] [{ i32, i16 } { i32 1, i16 0 }, { i32, i16 } { i32 7, i16 1 }, ...], align 4

A syntax tree of it all would take seventy times the text's memory. So the grammar sees the line with the array left
out, and the array is cut wherever its element type is repeated. If each piece is one constant of that type, the cuts
were right. If not, a `Fault` is raised, and the module is read again without this short cut.
"""

from __future__ import annotations

import re
from functools import partial
from typing import NamedTuple

from passmgr.formats.llvm.constants import Constants
from passmgr.formats.llvm.syntax import Fault, tokenize
from passmgr.formats.llvm.terms import Context
from passmgr.ir.basics.constants import Constant, ConstantAggregate
from passmgr.ir.basics.header import UnreadArray
from passmgr.ir.basics.types import ArrayType, Type

LONG_LINE = 20_000
# An array of integers is left to the grammar, for which it is one token.
_HEAD = r'@(?:[-\w$.]++|"[^"]*+") = (?:[a-z_]++(?:\(\w++\))? )++\[[0-9]++ x (?!i[0-9])(.{1,2000}?)\] (?=\[\1 )'
# Numbers that are valid whatever their digits, so that one element can be checked for all of its shape.
_INTEGER = r" -?[0-9]{1,40}+(?=[,\]>\n]| \})"
_DOUBLE = r"double (?:-?[0-9]\.[0-9]{6}e[-+][0-9]{2}|0x[0-9A-F]{16})(?=[,\]>\n ])"
_UNTIDY = (";", "*", "\t", "\r", "  ")


class LongArray(NamedTuple):
    """The text of an array's type of element, and of each element without it."""

    element_type: str
    elements: list[str]

    def read(self, context: Context, type: Type) -> Constant | UnreadArray:
        """Check every element now. If they are all made of numbers, build each only when it is asked for."""
        if not isinstance(type, ArrayType) or type.count != len(self.elements):
            raise Fault("not the elements of this array", 0)
        read = partial(self._element, context, type.element)
        joined = "\n".join([*self.elements, ""])
        if any(mark in joined for mark in '@("'):
            return ConstantAggregate(type, list(map(read, self.elements)))
        for shape in set(re.sub(_INTEGER, " 0", re.sub(_DOUBLE, "double 0.0", joined)).split("\n")[:-1]):
            read(shape)
        return UnreadArray(type, self.elements, read)

    def _element(self, context: Context, type: Type, text: str) -> Constant:
        words = tokenize(f"!0 = !{{{self.element_type} {text}}}")
        typed = next(context.parser.parse(words, "module").find("typed"), None)
        if typed is None or (typed.start, typed.end) != (4, len(words) - 2):
            raise Fault("not one element", 0)
        made = Constants(context, words).typed_constant(typed)
        if made.type is not type:
            raise Fault("an element of another type", 0)
        return made


def cut_long_array(line: str) -> tuple[str, LongArray] | None:
    """A variable's line with `poison` in place of its array, and the array. None for any other line."""
    head, end = re.match(_HEAD, line, re.ASCII), line.rfind("]")
    if head is None or end < head.end():
        return None
    bare = "".join(line.split('"')[::2])
    if any(mark in bare for mark in _UNTIDY):
        return None
    elements = line[head.end() + len(head[1]) + 2 : end].split(f", {head[1]} ")
    return f"{head[0]}poison{line[end + 1 :]}", LongArray(head[1], elements)
