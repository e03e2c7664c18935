"""Cut a module's text into its top-level entities, without parsing function bodies.

Functions and numbered metadata, laid out as compilers do, take short cuts. Anything else goes through the grammar,
a line or a few at a time; and where that fails, together with all that follows it, which settles any layout.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from passmgr.errors import ParseError
from passmgr.formats.llvm.bodies import Source
from passmgr.formats.llvm.long_arrays import LONG_LINE, LongArray, cut_long_array
from passmgr.formats.llvm.syntax import BLANK, Fault, Node, Parser, token_offset, token_offsets, tokenize

NAME = r'(?:[-a-zA-Z$._][-a-zA-Z$._0-9]*+|[0-9]++|"[^"]*+")'
_BLANK = re.compile(BLANK, re.ASCII)
_NEXT_ENTITY = re.compile(r"\n(?=[ \t]*+(?:(?:define|declare|attributes|target) |[@!$^][^\n=]*+=)|%[^\n=]*+=)")
_OPENING_BRACE = re.compile(r"\{[ \t]*+(?:;[^\n]*+)?\n")
_NAME_AND_PARENTHESIS = re.compile(rf"(@{NAME})\(")
_PARAMETER_NAME = re.compile(rf"(%(?<=[^,] %){NAME})(?=[,)])")
_FLAT = r"""[^{}";/]++|"[^"]*+"|;[^\n]*+|/\*(?s:.*?)\*/|/(?!\*)"""
_UP_TO_BRACE = re.compile(rf"(?:{_FLAT}|\{{(?:{_FLAT})*+\}})*+([{{}}])")  # It passes over braces with none inside.
_METADATA_LINES = re.compile(r"(?:!(?:0|[1-9][0-9]{0,8}) = [^\n]*+\n)++")
_MENTION = re.compile(r"!(?<!\n!)[0-9]+")  # One that starts a line is a definition.
_ZEROS = str.maketrans("123456789", "0" * 9)
_FEW_LINES = 8


class Piece:
    """A stretch of the source that went through the grammar."""

    __slots__ = ("start", "text", "tree", "words")

    def __init__(self, parser: Parser, text: str, start: int) -> None:
        self.text = text
        self.start = start
        self.words = tokenize(text)
        self.tree = parser.parse(self.words, "module")


class Entity(NamedTuple):
    piece: Piece
    node: Node
    start: int  # Of the piece; or, for a function that borrows the piece of an earlier one, of its own header.
    body: tuple[int, int] = (0, 0)
    names: tuple[str, ...] | None = None  # If it borrows a piece: its own name, then those of its parameters.
    subprogram: str = ""  # A final `!dbg` attachment, which the piece lacks.
    array: LongArray | None = None  # A variable's initialiser, for which the piece's words have `poison`.


class MetadataLines(NamedTuple):
    """Many numbered nodes, one on each line."""

    start: int
    lines: list[str]
    mentioned: set[str]
    samples: list[Piece]  # One line of each shape.


class Outliner:
    def __init__(self, source: Source, parser: Parser, cuts_arrays: bool) -> None:
        self.source = source
        self._cuts_arrays = cuts_arrays
        self.text = source.text
        self.parser = parser
        self.entities: list[Entity] = []
        self.metadata: list[MetadataLines] = []
        self._headers: dict[tuple[str, ...], Piece] = {}
        self._careful_until = 0

    def run(self) -> None:
        text, at = self.text, 0
        while (at := _skip_blank(text, at)) < len(text):
            end = None
            if text.startswith("define ", at):
                end = self._function(at)
            elif text[at] == "!" and at >= self._careful_until:
                end = self._metadata_lines(at)
            elif text[at] == "@" and self._cuts_arrays and text.find("\n", at, at + LONG_LINE) < 0:
                end = self._long_variable(at)
            at = end or self._through_grammar(at)

    def error(self, fault: Fault, text: str, start: int) -> ParseError:
        return self.source.error(fault.message, start + token_offset(text, fault.token))

    def _through_grammar(self, start: int) -> int:
        following = _NEXT_ENTITY.search(self.text, start)
        end = following.start() if following else len(self.text)
        try:
            piece = Piece(self.parser, self.text[start:end], start)
        except Fault as fault:
            text = self.text[start:end]
            if end == len(self.text) or not _may_go_on(tokenize(text), fault.token):
                raise self.error(fault, text, start) from None
            end = len(self.text)
            try:
                piece = Piece(self.parser, self.text[start:], start)
            except Fault as fault:
                raise self.error(fault, self.text[start:], start) from None
        offsets: list[int] = []
        for node in piece.tree.children:
            body = (0, 0)
            if node.rule == "definition":
                offsets = offsets or list(token_offsets(piece.text))
                body = start + offsets[node.children[-1].start - 1] + 1, start + offsets[node.end - 1]
            self.entities.append(Entity(piece, node, start, body))
        return end

    def _long_variable(self, start: int) -> int | None:
        end = self.text.find("\n", start)
        line = self.text[start : max(end, start)]
        cut = cut_long_array(line)
        if cut is None:
            return None
        try:
            piece = Piece(self.parser, cut[0], start)
        except Fault:
            return None
        node, *others = piece.tree.children
        if others or node.rule != "variable" or piece.words[node.children[4].start] != "poison":
            return None
        piece.text = line
        self.entities.append(Entity(piece, node, start, array=cut[1]))
        return end

    def _function(self, start: int) -> int | None:
        text = self.text
        opening = text.find("\n", start) - 1
        if opening < 0 or text[opening] != "{":
            following = _NEXT_ENTITY.search(text, start)
            found = _OPENING_BRACE.search(text, start, following.end() if following else len(text))
            if found is None:
                return None
            opening = found.start()
        header = text[start:opening]
        try:
            piece, names, subprogram = self._header(header, start)
        except Fault:
            return None
        closing = _closing_brace(text, opening)
        if closing is None:
            return None
        self.entities.append(Entity(piece, piece.tree.children[0], start, (opening + 1, closing), names, subprogram))
        return closing + 1

    def _header(self, header: str, start: int) -> tuple[Piece, tuple[str, ...] | None, str]:
        """Parse a header, unless an earlier one differs from it only in its names."""
        before, _, after = header.rpartition(" !dbg !")
        subprogram = ""
        if before and after[:-1].isdecimal() and after[-1] == " " and after.isascii() and ";" not in before:
            header, subprogram = before + " ", "!" + after[:-1]
        named = _NAME_AND_PARENTHESIS.search(header)
        if named is None:
            return self._parse_header(header, start), None, subprogram
        parts = _PARAMETER_NAME.split(header[named.end() :])
        key, names = (header[: named.start()], *parts[::2]), (named[1], *parts[1::2])
        if key in self._headers:
            return self._headers[key], names, subprogram
        piece = self._parse_header(header, start)
        tokens = header_names(piece.tree.children[0].children[0])
        if names == tuple([piece.words[token] for token in tokens if token is not None]) and None not in tokens:
            self._headers[key] = piece
        return piece, None, subprogram

    def _parse_header(self, header: str, start: int) -> Piece:
        piece = Piece(self.parser, header + "{}", start)
        nodes = piece.tree.children
        if len(nodes) != 1 or nodes[0].children[-1].children or not header.count("{") == piece.words.count("{") - 1:
            raise Fault("more than a header", 0)
        return piece

    def _metadata_lines(self, start: int) -> int | None:
        """Take the lines from here on that are each one whole node, parsing only one of each shape."""
        found = _METADATA_LINES.match(self.text, start)
        if found is None:
            return None
        self._careful_until = found.end()
        lines = found[0].split("\n")[:-1]
        bare = '"'.join(found[0].split('"')[::2])
        shapes = bare.translate(_ZEROS).split("\n")[:-1]
        if len(lines) < _FEW_LINES or len(shapes) != len(lines) or any(mark in bare for mark in ";*\t"):
            return None
        chosen = set(dict(zip(reversed(shapes), range(len(lines) - 1, -1, -1), strict=True)).values())
        if "@" in bare or "%" in bare:
            chosen.update(number for number, shape in enumerate(shapes) if "@" in shape or "%" in shape)
        samples: list[Piece] = []
        offset, counted = start, 0
        for number in sorted(chosen):
            offset += sum(map(len, lines[counted:number])) + number - counted
            counted = number
            try:
                piece = Piece(self.parser, lines[number], offset)
            except Fault:
                piece = None
            if piece is None or len(piece.tree.children) > 1:
                mentioned = _MENTION.findall("\n".join(bare.split("\n")[:number]))
                self.metadata.append(MetadataLines(start, lines[:number], set(mentioned), samples))
                return offset if number else None
            samples.append(piece)
        self.metadata.append(MetadataLines(start, lines, set(_MENTION.findall(bare)), samples))
        return found.end()


def header_names(header: Node) -> list[int | None]:
    """The tokens that name a function and each of its parameters."""
    name, parameters = header.children[5:7]
    listed = [parameter.children for parameter in parameters.children if parameter.rule == "parameter"]
    return [name.start, *[parts[2].start if len(parts) > 2 else None for parts in listed]]


def _skip_blank(text: str, start: int) -> int:
    found = _BLANK.match(text, start)
    return found.end() if found else start


def _may_go_on(words: list[str], token: int) -> bool:
    """Whether a piece that failed at this token was only cut short: at its end, or in a string or a comment."""
    return '"' in words[token : token + 2] or not words[token] or words[token].startswith("/*")


def _closing_brace(text: str, opening: int) -> int | None:
    closing = text.find("}", opening)
    if closing > 0 and text[closing - 1] == "\n":
        body = text[opening + 1 : closing]
        if "{" not in body and "*" not in body and body.count('"') % 2 == 0:
            return closing
    depth, at = 1, opening + 1
    while found := _UP_TO_BRACE.match(text, at):
        depth += 1 if found[1] == "{" else -1
        at = found.end()
        if not depth:
            return at - 1
    return None
