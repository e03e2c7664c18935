"""Typed views of the nodes of debug info. Each is an `MDNode`, whose `fields` has whatever a view leaves out.

A property gives None, "" or 0 where the node does not say.
"""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from passmgr.ir.metadata.nodes import MDKeyword, MDNode

_N = TypeVar("_N", bound=MDNode)


class SourceLocation(NamedTuple):
    """A place in the source, as plain data. It prints as `file:line:column`."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class _Declared(MDNode):
    """Something that the source declares, and so has a name and a place."""

    __slots__ = ()

    @property
    def name(self) -> str:
        """Its name in the source."""
        return self.field("name", str) or ""

    @property
    def line(self) -> int:
        """The line that it is declared on."""
        return self.field("line", int) or 0

    @property
    def scope(self) -> DIScope | None:
        """What it is declared in."""
        return self.field("scope", DIScope)

    @property
    def file(self) -> DIFile | None:
        """The file that it, or else the nearest scope round it, is in."""
        files = (each if isinstance(each, DIFile) else each.field("file", DIFile) for each in self._outwards())
        return next(filter(None, files), None)

    @property
    def subprogram(self) -> DISubprogram | None:
        """The function that it is, or is in."""
        return next((each for each in self._outwards() if isinstance(each, DISubprogram)), None)

    @property
    def qualified_name(self) -> str:
        """Its name after those of the namespaces, types and functions round it: `std::vector<int>::size`."""
        return "::".join(reversed([each.name for each in self._outwards() if each.name]))

    def _outwards(self) -> Iterator[_Declared]:
        start: _Declared = self
        return _chain(start, lambda each: each.scope)


class DIScope(_Declared):
    """A lexical block, a namespace or a module; and the base of subprograms, types, files and compile units."""

    __slots__ = ()


class DIFile(DIScope):
    """A source file."""

    __slots__ = ()

    @property
    def filename(self) -> str:
        """Its name as the compiler was given it."""
        return self.field("filename", str) or ""

    @property
    def directory(self) -> str:
        """The folder that `filename` is relative to."""
        return self.field("directory", str) or ""

    @property
    def path(self) -> str:
        """The folder and the name, joined."""
        return posixpath.join(self.directory, self.filename)


class DICompileUnit(DIScope):
    """One run of a compiler."""

    __slots__ = ()

    @property
    def producer(self) -> str:
        """The compiler and its version."""
        return self.field("producer", str) or ""


class DIType(DIScope):
    """A type of the source language."""

    __slots__ = ()

    @property
    def tag(self) -> str:
        """What kind of type it is, such as `DW_TAG_pointer_type`."""
        default = "DW_TAG_subroutine_type" if self.kind == "DISubroutineType" else "DW_TAG_base_type"
        return self.field("tag", MDKeyword) or default

    @property
    def base_type(self) -> DIType | None:
        """What a pointer points to, a typedef names, a qualifier qualifies, or an array or a member holds."""
        return self.field("baseType", DIType)

    @property
    def bits(self) -> int | None:
        """Its size, found through typedefs and qualifiers."""
        start: DIType = self
        types = _chain(start, lambda each: each.base_type if each.kind == "DIDerivedType" else None)
        return next((size for each in types if (size := each.field("size", int)) is not None), None)

    @property
    def elements(self) -> tuple[MDNode | None, ...]:
        """The members of a struct or an enum. For a function's type, its result (None if void) and its parameters."""
        listed = self.field("elements", MDNode) or self.field("types", MDNode)
        return tuple([each if isinstance(each, MDNode) else None for each in listed.operands]) if listed else ()


class DISubprogram(DIScope):
    """A function of the source."""

    __slots__ = ()

    @property
    def linkage_name(self) -> str:
        """Its symbol, if that differs from its name."""
        return self.field("linkageName", str) or ""

    @property
    def type(self) -> DIType | None:
        """Its signature in the source."""
        return self.field("type", DIType)

    @property
    def unit(self) -> DICompileUnit | None:
        """The compile unit that defines it."""
        return self.field("unit", DICompileUnit)

    def location(self, line: int = 0, column: int = 0) -> DILocation:
        """A location in this function. Line 0 is for code that stands for no line of the source."""
        return self.metadata.make_location(line, column, self)


class DIVariable(_Declared):
    """A local or a global variable of the source."""

    __slots__ = ()

    @property
    def type(self) -> DIType | None:
        """Its type in the source."""
        return self.field("type", DIType)

    @property
    def argument(self) -> int | None:
        """Which parameter it is, counted from 1."""
        return self.field("arg", int)


class DILocation(MDNode):
    """Where in the source an instruction comes from. It prints as `file:line:column`."""

    __slots__ = ()

    @property
    def line(self) -> int:
        """Counted from 1; 0 for code that stands for no line."""
        return self.field("line", int) or 0

    @property
    def column(self) -> int:
        """Counted from 1; 0 if unknown."""
        return self.field("column", int) or 0

    @property
    def scope(self) -> DIScope | None:
        """The innermost block or function of the source."""
        return self.field("scope", DIScope)

    @property
    def file(self) -> DIFile | None:
        """The file that the line is in."""
        return self.scope.file if self.scope else None

    @property
    def filename(self) -> str:
        """The name of that file."""
        file = self.file
        return file.filename if file else ""

    @property
    def subprogram(self) -> DISubprogram | None:
        """The function that the line is in. For inlined code that is the callee."""
        return self.scope.subprogram if self.scope else None

    @property
    def inlined_at(self) -> DILocation | None:
        """For inlined code, the location of the call."""
        return self.field("inlinedAt", DILocation)

    @property
    def inlining_chain(self) -> tuple[DILocation, ...]:
        """This location and then each `inlined_at`. The last lies in the function that holds the instruction."""
        start: DILocation = self
        return tuple(_chain(start, lambda each: each.inlined_at))

    def __str__(self) -> str:
        return str(SourceLocation(self.filename, self.line, self.column))


_TYPES = "DIBasicType DIDerivedType DICompositeType DISubroutineType DIStringType DISubrangeType DIFixedPointType"
_SCOPES = "DILexicalBlock DILexicalBlockFile DINamespace DIModule DICommonBlock"
VIEWS: dict[str, type[MDNode]] = {
    **{view.__name__: view for view in (DIFile, DICompileUnit, DISubprogram, DILocation)},
    **dict.fromkeys(("DILocalVariable", "DIGlobalVariable"), DIVariable),
    **dict.fromkeys(_TYPES.split(), DIType),
    **dict.fromkeys(_SCOPES.split(), DIScope),
}
"""The class for each kind of node that has a view."""


def _chain(node: _N | None, following: Callable[[_N], _N | None]) -> Iterator[_N]:
    """A node and those that follow from it. Invalid input can run in a circle, which ends the chain."""
    seen: set[_N] = set()
    while node is not None and node not in seen:
        seen.add(node)
        yield node
        node = following(node)
