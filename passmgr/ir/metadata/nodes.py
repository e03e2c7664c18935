"""One node of metadata, and how its operands are read from and written to the text that stores it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from passmgr.errors import IRError
from passmgr.ir.basics.constants import Constant, ConstantInt, MetadataValue
from passmgr.ir.basics.spelling import quote, unquote_bytes
from passmgr.ir.basics.types import IntType
from passmgr.ir.metadata import fields as schema

if TYPE_CHECKING:
    from passmgr.ir.metadata.table import Metadata

_T = TypeVar("_T")
_LABELLED = re.compile(r"(?:([A-Za-z_]\w*)\s*:\s*)?(.*)", re.DOTALL)
_NUMBER = re.compile(r"-?[0-9]{1,4000}")
_INTEGER_CONSTANT = re.compile(r"i([0-9]{1,4}) (-?[0-9]{1,40})")
_KEYWORDS = re.compile(r"\w+(?:\s*\|\s*\w+)*")
_LINE_FIELDS = frozenset({"line", "scopeLine"})
_KIND = re.compile(r"(?:distinct\s*)?!\s*(\w*)")


class MDKeyword(str):
    """A bare word of debug info, such as `DW_TAG_member`, or several joined by `|`. A plain `str` gets quoted."""

    __slots__ = ()

    def __new__(cls, words: str) -> MDKeyword:
        if not _KEYWORDS.fullmatch(words):
            raise IRError(f"'{words}' is not a keyword of debug info, nor several joined by '|'")
        return super().__new__(cls, words)


MDOperand: TypeAlias = "MDNode | Constant | str | int | tuple[MDOperand, ...] | None"
"""A node, a constant, a string or None. Debug info also has numbers, `True` and `False`, and `MDKeyword`s."""


class MDNode:
    """A tuple such as `!{!"a", i32 1}`, or a specialized node such as `!DILocation(line: 3, scope: !8)`.

    Get one from `Instruction.attachment` or from the module's `metadata`. It is parsed when first looked into.
    Each numbered node has one object, so `is` compares them.
    """

    __slots__ = ("_fields", "_operands", "_spelled", "_table", "_text")
    _operands: tuple[MDOperand, ...] | None
    _fields: Mapping[str, MDOperand] | None
    _spelled: dict[str, str] | None  # The text of each field.

    def __init__(self, table: Metadata, text: str) -> None:
        """For `Metadata`, which a pass asks instead."""
        self._table = table
        self._text = text
        self._forget()

    @property
    def text(self) -> str:
        """How IR refers to it: `!5`, or the whole node if it was written in place."""
        return self._text

    @property
    def metadata(self) -> Metadata:
        """The metadata of the module that it belongs to."""
        return self._table

    @property
    def kind(self) -> str:
        """The name after its `!`, such as "DILocation"; "" for a tuple."""
        return kind_of(self._table._text_of(self._text))

    @property
    def is_distinct(self) -> bool:
        """Whether LLVM keeps it apart from other nodes with the same operands."""
        return self._table._text_of(self._text).startswith("distinct")

    @property
    def operands(self) -> tuple[MDOperand, ...]:
        """What a tuple or a `DIExpression` lists; the values of the fields of any other node."""
        self._table._note("whole node", self._text)
        if self._operands is None:
            texts = self._table.operands(self._text)
            is_labelled = any(":" in text or not text for text in texts)
            self._operands = tuple(map(self._read, [text for _, text in self._items()] if is_labelled else texts))
        return self._operands

    @property
    def fields(self) -> Mapping[str, MDOperand]:
        """The fields that a specialized node states, by LLVM's names. One that has its default value is left out."""
        self._table._note("whole node", self._text)
        if self._fields is None:
            self._fields = MappingProxyType({name: self._read(text) for name, text in self._field_texts().items()})
        return self._fields

    def field(self, name: str, wanted: type[_T]) -> _T | None:
        """A field, if it is there and is of the class `wanted`."""
        self._table._note("whole node" if name in _LINE_FIELDS else "node", self._text)
        text = self._field_texts().get(name)
        value = None if text is None else self._read(text)
        return value if isinstance(value, wanted) else None

    def as_value(self) -> MetadataValue:
        """The node as the argument of a call."""
        return MetadataValue(self._text)

    def replacing(self, *, distinct: bool = False, **fields: MDOperand) -> MDNode:
        """A new node like this one but for some fields. None leaves a field out. It is distinct if this one is."""
        table, text = self._table, self._with_fields(fields)
        table._note("node", self._text)
        if not _LINE_FIELDS.isdisjoint(fields):
            table._note("lines", text)
        return table.node(table._add("distinct " * (distinct and not self.is_distinct) + text))

    def set_field(self, name: str, value: MDOperand) -> None:
        """Change a field, for all that refer to this node. That is for module passes: functions share nodes."""
        self._table._redefine(self, self._with_fields({name: value}))

    def set_operands(self, operands: Iterable[MDOperand]) -> None:
        """Change what a tuple lists, for all that refer to it. That is for module passes: functions share nodes."""
        if self.kind:
            raise IRError(f"{self!r} is not a tuple: use set_field")
        self._table._redefine(self, spell_tuple(self._table, operands, self.is_distinct))

    def __repr__(self) -> str:
        definition = self._table[self._text]
        return f"<{definition}>" if definition == self._text else f"<{self._text} = {definition}>"

    def _forget(self) -> None:
        self._operands = self._fields = self._spelled = None

    def _field_texts(self) -> dict[str, str]:
        if self._spelled is None:
            self._spelled = {name: text for name, text in self._items() if name}
        return self._spelled

    def _items(self) -> list[tuple[str | None, str]]:
        """Each operand's label, if it has one, and its text."""
        matches = map(_LABELLED.fullmatch, self._table._operands_of(self._text))
        return [(found[1], found[2]) for found in matches if found]

    def _with_fields(self, changed: Mapping[str, MDOperand]) -> str:
        kind, items = self.kind, self._items()
        if not kind or not all(name for name, _ in items):
            raise IRError(f"{self!r} has no named fields")
        fields = {name or "": text for name, text in items}
        fields |= {name: spell_field(self._table, kind, name, value) for name, value in changed.items()}
        return schema.spell_node(kind, fields, self.is_distinct)

    def _read(self, text: str) -> MDOperand:
        if text[0] == "!":
            if text[1:2].isdigit():
                return self._table.node(text)
            rest = text[1:].lstrip()
            return _unquoted(rest) if rest[0] == '"' else self._table.node(text)
        if text[0] == '"':
            return _unquoted(text)
        if _NUMBER.fullmatch(text):
            return int(text)
        if found := _INTEGER_CONSTANT.fullmatch(text):
            return ConstantInt(IntType(int(found[1])), int(found[2]))
        if text in ("null", "true", "false"):
            return None if text == "null" else text == "true"
        if _KEYWORDS.fullmatch(text):
            return MDKeyword(text)
        if text[0] == "{" and self.kind == "GenericDINode":
            return self._table.node("!" + text).operands
        return self._table._constant(text)


_SORTS = (
    (MDNode, schema.NODE),
    (bool, schema.FLAG),
    (int, schema.NUMBER),
    (MDKeyword, schema.KEYWORD),
    (str, schema.STRING),
    (Constant, schema.CONSTANT),
    (tuple, schema.TUPLE),
)


def kind_of(definition: str) -> str:
    found = _KIND.match(definition)
    return found[1] if found else ""


def spell_tuple(table: Metadata, operands: Iterable[MDOperand], distinct: bool) -> str:
    return f"{'distinct ' * distinct}!{{{', '.join([spell_operand(table, each) for each in operands])}}}"


def spell_operand(table: Metadata, operand: MDOperand) -> str:
    """An operand of a tuple."""
    if isinstance(operand, MDNode):
        if operand.metadata is not table:
            raise IRError(f"{operand!r} belongs to another module")
        return operand.text
    if isinstance(operand, Constant):
        return table._spell_constant(operand)
    if isinstance(operand, str) and not isinstance(operand, MDKeyword):
        return "!" + quote(operand)
    if operand is None:
        return "null"
    hint = ": give an integer a type, as in ConstantInt(I32, 1)" if isinstance(operand, int) else ""
    raise IRError(f"a metadata tuple holds nodes, constants, strings and None, not {operand!r}{hint}")


def spell_field(table: Metadata, kind: str, name: str, value: MDOperand) -> str:
    """The value of a field of a specialized node; "" for None."""
    taken = schema.sorts_taken(kind, name)
    if value is None:
        return ""
    if next((sort for cls, sort in _SORTS if isinstance(value, cls)), None) not in taken:
        raise IRError(f"the '{name}' of a {kind} is {' or '.join(taken)}, not {value!r}")
    if isinstance(value, int):
        if value < 0 and not schema.is_signed(name):
            raise IRError(f"the '{name}' of a {kind} cannot be negative")
        return str(value).lower()
    if isinstance(value, tuple):
        return spell_tuple(table, value, distinct=False)[1:]
    if isinstance(value, str) and schema.NODE not in taken:
        return value if isinstance(value, MDKeyword) else quote(value)
    return spell_operand(table, value)


def _unquoted(text: str) -> str:
    return unquote_bytes(text).decode("utf-8", "surrogateescape")
