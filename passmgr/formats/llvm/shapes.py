"""The quick way through a body: one statement on each line, and each distinct line parsed once.

One regular expression cuts the names, integers and attachments out of a whole body. What is left of a line is its
shape, and what was cut out fills its holes:

    %sum = add nsw i32 %a, 1, !dbg !7      shape: _ = add nsw i32 _, __      holes: "%sum" "%a" "1" ", !dbg !7"

The grammar parses the first line of each shape, and the template that results serves all the others. A hole that turns
out not to be an operand, such as the name of a type or a part of a constant, selects among templates instead.
Whatever does not fit raises a `Fault`, and the body is then read again token by token.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from passmgr.formats.llvm.statements import Statements
from passmgr.formats.llvm.syntax import Fault, token_offsets, tokenize
from passmgr.formats.llvm.templates import ABSENT, LineNumbers, Slot, Template, Text
from passmgr.formats.llvm.terms import Context
from passmgr.ir.basics.constants import Constant
from passmgr.ir.basics.line_numbers import AFTER_LINE_NUMBER, BEFORE_LINE_NUMBER
from passmgr.ir.internals import rename_count

_HOLE = re.compile(
    r"""(
        %(?:[-a-zA-Z$._][-\w$.]*+|[0-9]++|"[^"\n]*+")
      | @(?:[-a-zA-Z$._][-\w$.]*+|[0-9]++|"[^"\n]*+")
      | ,\ ![a-zA-Z][\w.]*+\ ![0-9]++(?:,\ ![a-zA-Z][\w.]*+\ ![0-9]++){0,30}+(?=\n)
      | ![0-9]++
      | -(?<=\ -)[0-9]++(?![-\w$.:])
      | """
    + "|".join(rf"{digit}(?<=[^n]\ {digit})[0-9]*+(?![-\w$.:])" for digit in range(10))
    + ")",
    re.ASCII | re.VERBOSE,
)
_PLAIN_COMMENT = re.compile(r';[^\n";]*+(?=\n)')
_STRING_OR_COMMENT = re.compile(r'("[^"\n]*")|;[^\n]*')
_CONTINUATION = re.compile(r"\n(?=  (?:\]|  i[0-9]|        (?:to |cleanup[,\n]|catch |filter )))")
_METADATA_ID = re.compile(r"![0-9]+")
_LABEL = re.compile(r"\s*([-a-zA-Z$._][-\w$.]*|[1-9][0-9]*):\s*", re.ASCII)


class _Family:
    """The templates of one shape, by the text of the holes that are not operands."""

    __slots__ = ("fixed", "key", "size", "templates")

    def __init__(self, fixed: list[int], size: int) -> None:
        self.fixed = fixed
        self.size = size
        self.key: Callable[[list[str]], object] = itemgetter(*fixed)
        self.templates: dict[object, Template] = {}


class Shapes:
    """The templates of one module."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.integers: dict[Any, dict[str, Constant]] = {}
        self._line_numbers = LineNumbers()
        self._known: dict[str, Template | _Family] = {}
        self._with_globals: list[tuple[_Family, object]] = []  # The templates that have taken in a global's name.
        self._renames = rename_count(context.module)

    def match(self, body: str) -> tuple[list[Template], list[str]]:
        """The template of each line of a body, and the holes of them all."""
        module = self.context.module
        if self._renames != rename_count(module):  # A name may mean another one now.
            while self._with_globals:
                family, key = self._with_globals.pop()
                family.templates.pop(key, None)
            self._renames = rename_count(module)
        if "\0" in body or "/*" in body:
            raise Fault("not made of plain lines", 0)
        body = _PLAIN_COMMENT.sub("", body + "\n")
        if ";" in body:
            body = _STRING_OR_COMMENT.sub(r"\1", body)
        if not self.context.tables.nodes.keys() >= set(_METADATA_ID.findall(body)):
            raise Fault("undefined metadata", 0)
        pieces = _HOLE.split(_CONTINUATION.sub("", body))
        holes = pieces[1::2]
        templates = []
        known = self._known.get
        at = 0
        for shape in filter(None, "\0".join(pieces[::2]).split("\n")):
            found = known(shape)
            if found.__class__ is _Family:
                found = found.templates.get(found.key(holes[at : at + found.size]))
            if found is None:
                found = self._learn(shape, holes[at : at + shape.count("\0")])
            templates.append(found)
            at += found.size
        return templates, holes  # type: ignore[return-value]

    def _learn(self, shape: str, holes: list[str]) -> Template:
        if label := _LABEL.fullmatch(shape):
            template = self._known[shape] = Template(0)
            template.label = "%" + label[1]
            return template
        template, fixed = self._parse(shape, holes)
        if not fixed:
            self._known[shape] = template
            return template
        family = self._known.setdefault(shape, _Family(fixed, len(holes)))
        if isinstance(family, _Family) and family.fixed == fixed:
            family.templates[family.key(holes)] = template
            if any(holes[number][0] == "@" for number in fixed):
                self._with_globals.append((family, family.key(holes)))
        return template

    def _parse(self, shape: str, holes: list[str]) -> tuple[Template, list[int]]:
        """The template of a line, with positions among its holes, and the holes that it has taken in as they are."""
        pieces = shape.split("\0")
        has_attachments = bool(holes) and holes[-1][0] == ","
        varying = holes[: len(holes) - has_attachments]
        line = "".join(chain.from_iterable(zip(pieces, varying, strict=False))) + pieces[len(varying)]
        words = tokenize(line)
        statements = self.context.parser.parse(words, "body").children
        if len(statements) > 1 or (has_attachments and not (statements and statements[0].rule == "instruction")):
            raise Fault("not one statement", 0)
        template = (
            Statements(self.context, words, self.integers).statement(statements[0]) if statements else Template(0)
        )
        template.size = len(holes)

        hole_at = {}
        offset = 0
        for number, hole in enumerate(varying):
            offset += len(pieces[number])
            hole_at[offset] = number
            offset += len(hole)
        offsets = list(islice(token_offsets(line), len(words)))
        fixed = dict.fromkeys(range(len(varying)))

        def move(token: int) -> int:
            number = hole_at.get(offsets[token])
            if number is None or holes[number] != words[token]:
                raise Fault("an operand is not a hole", 0)
            del fixed[number]
            return number

        def move_text(text: Text) -> Text:
            return text if isinstance(text, str) else move(text)

        def move_slot(token: int, type: Any, integers: Any) -> Slot:
            number = move(token)
            is_line = pieces[number].endswith(BEFORE_LINE_NUMBER) and pieces[number + 1].startswith(AFTER_LINE_NUMBER)
            return number, type, self._line_numbers if is_line else integers

        template.slots = [slot if slot[0] == ABSENT else move_slot(*slot) for slot in template.slots]
        template.labels = list(map(move, template.labels))
        if template.result != ABSENT:
            template.result = move(template.result)
        if template.record:
            template.record = template.record._replace(texts=tuple(map(move_text, template.record.texts)))
        if has_attachments:
            if template.meta:
                raise Fault("attachments of two sorts", 0)
            template.meta = len(varying)
        if "metadata" in words and not template.record:
            # The next line of this shape may call a debug intrinsic, and be a record.
            fixed.update((number, None) for number, hole in enumerate(varying) if hole[0] == "@")
        return template, list(fixed)
