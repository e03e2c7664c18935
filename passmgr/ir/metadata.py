"""A module's numbered metadata. Nodes are kept as text, and taken apart only when a pass asks."""

from __future__ import annotations

import re
from typing import NamedTuple

from passmgr.ir.spelling import small_number, split_list, unquote_bytes

_SELF = re.compile(r'"[^"]*"|!self\b')


class SourceLocation(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Metadata:
    """Everywhere a node is either its number, `!5`, or its full text, `!{i32 0, i32 2}`."""

    __slots__ = ("_added", "_next", "_nodes", "_operands", "_uniqued")

    def __init__(self) -> None:
        self._nodes: dict[str, str] = {}  # "!5" to "distinct !{!5}", in the order that they are printed.
        self._operands: dict[str, tuple[str, ...]] = {}
        self._added: list[str] = []
        self._uniqued: dict[str, str] = {}
        self._next: int | None = None

    def __getitem__(self, node: str) -> str:
        """The full text of a node."""
        return self._nodes.get(node, node)

    def operands(self, node: str) -> tuple[str, ...]:
        """What a node lists: `("!1", "i64 0")` for `!{!1, i64 0}`; `("line: 3", ...)` for a `!DILocation`."""
        found = self._operands.get(node)
        if found is None:
            inside = re.match(r"[^({\"]*[({](.*)[)}]\s*$", self[node], re.DOTALL)
            found = self._operands[node] = tuple(split_list(inside[1])) if inside else ()
        return found

    def fields(self, node: str) -> dict[str, str]:
        """The named fields of a debug-info node: `{"line": "3", "scope": "!8"}`."""
        return {key.strip(): value.strip() for key, _, value in (item.partition(":") for item in self.operands(node))}

    def source_location(self, node: str) -> SourceLocation:
        """The file, line and column of a `!dbg` attachment."""
        place = scope = self.fields(node)
        seen = {node}
        while "file" not in scope and scope.get("scope", node) not in seen:
            seen.add(scope["scope"])
            scope = self.fields(scope["scope"])
        name = self.fields(scope.get("file", "")).get("filename", '""')
        line, column = (small_number(place.get(key, "")) or 0 for key in ("line", "column"))
        return SourceLocation(unquote_bytes(name).decode("utf-8", "surrogateescape"), line, column)

    def add(self, text: str) -> str:
        """Give a node a number. In a `distinct` node, `!self` stands for the node itself."""
        node = self._uniqued.get(text)
        if node is None:
            if self._next is None:
                self._next = max((int(key[1:]) for key in self._nodes), default=-1) + 1
            number = node = f"!{self._next}"
            self._next += 1
            self._nodes[node] = _SELF.sub(lambda found: number if found[0] == "!self" else found[0], text)
            self._added.append(node)
            if not text.startswith("distinct"):
                self._uniqued[text] = node
        return node
