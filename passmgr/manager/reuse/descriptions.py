"""IR with its numbers taken out.

    call void @puts(ptr @.str.7) #3, !dbg !120          call void □(ptr □) □, !dbg □

The words that a compiler may renumber are *references*: globals, metadata nodes, attribute groups, and lines in debug
info. A `Scope` gives each reference a *slot*, in the order that they are met. Two texts have the same description if
they are the same but for their references, these fall in the same slots, and each has the same *label*:

    a global              a digest of its header, with its name unless it is a private variable or has only a number
    an attribute group    a digest of its attributes
    a plain tuple         a digest of it and of all that it leads to, as for `!tbaa`
    any other tuple       nothing, but its text is described along with any text that names it
    debug info            only its kind: the rest counts if a pass reads it

No two groups or plain tuples of a module have one label, so a result can name one that has no slot by its label.
"""

from __future__ import annotations

import hashlib
import re
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count, filterfalse
from operator import attrgetter

from passmgr.ir import Attributes, Function, Global, GlobalVariable, Module, StructType
from passmgr.ir.basics.header import Header
from passmgr.ir.basics.spelling import read_name, spell_name
from passmgr.ir.internals import Tables, edit_count, header_of, rename_count
from passmgr.ir.modules.reads import attribute_groups, last_edited, prints_debug_intrinsics

_NAME = r'[-a-zA-Z$._0-9]++|"[^"]*+"'
# A `!` that a space parts from its number matches too, and has no label. One that ends LLVM's comment does not.
_AFTER_SIGIL = r"[0-9]++|(?=[\s;/])(?<!; No predecessors!)"
_REFERENCE = rf"[!#@](?:(?<=@)(?:{_NAME})|{_AFTER_SIGIL})"
_BY_SIGIL = [re.compile(f"({start}{_AFTER_SIGIL}))") for start in (f"@(?:{_NAME}|", "#(?:", "!(?:")]
_INERT = r'"[^"]*+"|;[^\n]*+'
_LINE = r"(?<=[lL]ine: )[1-9][0-9]*+"
_IN_PLAIN_TEXT = re.compile(f"({_REFERENCE})")
_IN_QUOTING_TEXT = re.compile(f"({_REFERENCE}|{_INERT})")
_IN_NODE = re.compile(f"({_REFERENCE}|{_INERT}|{_LINE})")
_TYPE_NAME = re.compile(r'%(?:[-a-zA-Z$._][-a-zA-Z$._0-9]*+|"[^"]*+")')
_ANY_TYPE_NAME = re.compile(f"%(?:{_NAME})")
_GROUP = re.compile(r"attributes\s*(#[0-9]+)(.*)", re.DOTALL)
HOLE = "\0"
_TUPLE = "tuple"
_DEBUG_INFO = "!DI", "distinct !DI"
_LONG_TEXT = 300
_CONSTANT_FIELDS = "value", "prefix", "prologue", "personality"  # To look at one of these is a read.
_OTHER_FIELDS = "attachments", "comdat", "attributes", "return_attributes", "parameter_attributes"
_constants_of = attrgetter(*_CONSTANT_FIELDS)
_plain_fields_of = attrgetter(*[name for name in Header._fields if name not in _CONSTANT_FIELDS + _OTHER_FIELDS])


class Uncacheable(Exception):
    """Something cannot be described exactly. The message says what."""


@dataclass(eq=False, slots=True)
class Shape:
    """A text apart from its references, of which each is listed once."""

    digest: bytes
    references: tuple[str, ...]
    line_numbers: tuple[str, ...] = ()
    """Of a body: the integers that may be line numbers. The digest does not cover them."""


def digest_of(*values: object) -> str:
    """A short digest of some texts, or of other values that `repr` spells in full."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


def cut(text: str, is_node: bool = False) -> tuple[str, list[str]]:
    """A text with a `HOLE` for each reference, and the references."""
    _require_cuttable(text)
    if not is_node and '"' not in text:
        parts = _IN_PLAIN_TEXT.split(text)
        return HOLE.join(parts[::2]), parts[1::2]
    parts = (_IN_NODE if is_node else _IN_QUOTING_TEXT).split(text)
    found = parts[1::2]
    parts[1::2] = [word if word[0] in '";' else HOLE for word in found]
    return "".join(parts), [word for word in found if word[0] not in '";']


def _cut_by_sigil(text: str) -> tuple[str, list[str]]:
    """As `cut`, for a text with no quotes. It is twice as quick, but lists the references of each sigil together."""
    _require_cuttable(text)
    found: list[str] = []
    for number, pattern in enumerate(_BY_SIGIL):
        parts = pattern.split(text)
        text = f"{HOLE}{number}".join(parts[::2])
        found += parts[1::2]
    return text, found


def _require_cuttable(text: str) -> None:
    if HOLE in text or "blockaddress" in text:
        raise Uncacheable("it holds the address of a block, or a NUL")


def is_renamed_freely(item: Global) -> bool:
    """Whether its name is of no account, as that of a string is."""
    return not item.name or (isinstance(item, GlobalVariable) and item.linkage == "private")


class Labels(dict[str, str]):
    """The label of each reference of a module, worked out on demand. Call `refresh` after any edit."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.tables = Tables(module)
        self._edits, self._renames = edit_count(module), rename_count(module)
        self._start()

    def _start(self) -> None:
        self.clear()
        self.labelled: dict[str, str] = {}
        """The group or the plain tuple that has each label."""
        self._descriptions: dict[tuple[Shape, ...], tuple[str, list[str]]] = {}
        self._node_shapes: dict[str, Shape] = {}
        self._types: dict[str, str] = {}  # By spelling; "" for what is only the name of a value.
        self._groups: dict[str, str] | None = None
        self._environment = ""
        self._type_name = _ANY_TYPE_NAME if any(name[1].isdigit() for name in self.tables.types) else _TYPE_NAME

    def refresh(self) -> None:
        """Forget what edits have made untrue."""
        module = self.module
        edited = last_edited(module, edit_count(module) - self._edits)
        if rename_count(module) != self._renames or None in edited:
            self._start()
        for item in filter(None, edited):
            self.pop(item.text, None)
            self._descriptions.clear()
        self._edits, self._renames = edit_count(module), rename_count(module)

    @property
    def environment(self) -> str:
        """A digest of what every function is taken to read: the target and the module's flags."""
        if not self._environment:
            module = self.module
            flags = Scope(self).describe_text(" ".join(self.tables.named_metadata.get("llvm.module.flags", ())))
            self._environment = digest_of(
                module.layout.text, module.triple, flags, str(prints_debug_intrinsics(module))
            )
        return self._environment

    def shape(self, text: str, is_node: bool = False) -> Shape:
        """Take the references out of a text. The digest covers the named types in it."""
        is_long_and_plain = len(text) > _LONG_TEXT and not is_node and '"' not in text
        rest, found = _cut_by_sigil(text) if is_long_and_plain else cut(text, is_node)
        usual = [_usual_spelling(each) if each[-1] == '"' else each for each in found] if '@"' in text else found
        respelled = [place for place, each in enumerate(found) if each != usual[place]] if usual != found else []
        words = f"{self._types_in(rest)} {is_long_and_plain} {respelled} {len(found)} {rest}"
        digest, first_places = hashlib.sha256(words.encode("utf-8", "surrogatepass")), dict[str, int]()
        digest.update(array("I", map(first_places.setdefault, usual, count())))
        return Shape(digest.digest(), tuple(first_places))

    def description(self, shapes: tuple[Shape, ...]) -> tuple[str, list[str]]:
        """What a new scope makes of some shapes: its digest, and its references."""
        found = self._descriptions.get(shapes)
        if found is None:
            scope = Scope(self)
            found = self._descriptions[shapes] = scope.describe(shapes), scope.references
        return found

    def node_shape(self, node: str) -> Shape:
        """The shape of a numbered node."""
        if node not in self._node_shapes:
            self._node_shapes[node] = self.shape(self.tables.nodes[node], is_node=True)
        return self._node_shapes[node]

    def of_each(self, references: Sequence[str]) -> list[str]:
        """Their labels. Most nodes of debug info are met only once, and so theirs are not remembered."""
        texts = map(self.tables.nodes.get, references)
        return [
            text[: text.find("(")] if text and text.startswith(_DEBUG_INFO) else self[reference]
            for reference, text in zip(references, texts, strict=True)
        ]

    def is_complete(self, reference: str) -> bool:
        """Whether its label says all that there is to say of it."""
        return self[reference] in self.labelled

    def __missing__(self, reference: str) -> str:
        if (text := self.tables.nodes.get(reference)) is not None:
            if not text.startswith(_DEBUG_INFO):
                self._label_tuples(reference)
                return self[reference]
            label = text[: text.find("(")]
        elif item := self.tables.symbols.get(reference):
            label = self._of_global(item)
        elif reference[0] == "#":
            label = self._own_label(reference, self._of_group(reference))
        elif reference.isdecimal():
            label = "line"
        else:
            raise Uncacheable("it names something that is not defined, or spells it oddly")
        self[reference] = label
        return label

    def _label_tuples(self, root: str) -> None:
        """A tuple is plain unless it is distinct, lies on a circle, or leads to anything but plain tuples."""
        nodes, pending, entered = self.tables.nodes, [root], set()
        while pending:
            node = pending[-1]
            is_tuple = nodes[node].startswith("!{")
            inner = self.node_shape(node).references if is_tuple else ()
            if node not in entered:
                entered.add(node)
                tuples = [each for each in inner if nodes.get(each, "").startswith("!{")]
                pending += [each for each in tuples if each not in self and each not in entered]
                continue
            pending.pop()
            labels = [self.get(each, "") for each in inner]
            if node in self:
                continue
            if is_tuple and all(label in self.labelled for label in labels):
                self[node] = self._own_label(node, digest_of(self.node_shape(node).digest.hex(), *labels))
            else:
                self[node] = _TUPLE

    def _own_label(self, reference: str, digest: str) -> str:
        label = digest if self.labelled.get(digest, reference) == reference else digest + reference
        self.labelled[label] = reference
        return label

    def _of_group(self, group: str) -> str:
        if self._groups is None:
            self._groups = {}
            for found in filter(None, map(_GROUP.match, attribute_groups(self.module))):
                name = f"#{int(found[1][1:])}"
                self._groups[name] = self._groups.get(name, "") + found[2]
        if group not in self._groups:
            raise Uncacheable("it names an attribute group that is not defined")
        return digest_of("#", self._groups[group], self._types_in(self._groups[group]))

    def _of_global(self, item: Global) -> str:
        header = header_of(item)
        constants = [each is not None for each in _constants_of(header)]
        comdat = header.comdat and (header.comdat.text, header.comdat.selection)
        fields = _plain_fields_of(header), constants, comdat, [kind for kind, _ in header.attachments]
        typed = [item.type.text, (item.function_type if isinstance(item, Function) else item.value_type).text]  # type: ignore[attr-defined]
        typed += map(self._of_attributes, (header.attributes, header.return_attributes, *header.parameter_attributes))
        kind = type(item).__name__, item.is_declaration, getattr(item, "is_ifunc", False)
        name = "" if is_renamed_freely(item) else item.text
        return digest_of(name, kind, fields, typed, self._types_in(" ".join(typed)))

    def _of_attributes(self, attributes: Attributes) -> str:
        if "#" not in attributes.text:
            return attributes.text
        if attributes.text[1:].isdecimal():
            return self[attributes.text]
        rest, groups = cut(attributes.text)
        return " ".join([rest, *map(self.__getitem__, groups)])

    def _types_in(self, text: str) -> str:
        """A digest for each named type that a text mentions, which covers the types inside it."""
        if not self.tables.types or "%" not in text:
            return ""
        names = dict.fromkeys(self._type_name.findall(text))
        for name in filterfalse(self._types.__contains__, names):
            usual = _usual_spelling(name)
            self._types[name] = self._of_type(usual) if usual in self.tables.types else ""
        return " ".join(map(self._types.__getitem__, names))

    def _type_names(self, text: str) -> list[str]:
        return sorted(self.tables.types.keys() & map(_usual_spelling, set(self._type_name.findall(text))))

    def _of_type(self, root: str) -> str:
        names, seen, texts = [root], {root}, []
        for name in names:
            type = self.tables.types[name]
            if isinstance(type, StructType) and type.text == name:
                texts.append("opaque" if type.opaque else StructType(type.fields, type.packed).text)
            else:
                texts.append(type.text)
            inner = [each for each in self._type_names(texts[-1]) if each not in seen]
            seen.update(inner)
            names += inner
        return digest_of(*names, *texts)


class Scope:
    """The references that one piece of work has met, each in its slot."""

    def __init__(self, labels: Labels, references: Iterable[str] = ()) -> None:
        self.labels = labels
        self.references = list(references)

    @cached_property
    def slots(self) -> dict[str, int]:
        """The slot of each reference."""
        return dict(zip(self.references, count()))

    def bind(self, references: Sequence[str]) -> None:
        """Give the next slots to references that have none."""
        self.slots.update(zip(references, count(len(self.references))))
        self.references += references

    def describe_text(self, text: str) -> str:
        """`describe` for a text that is not cut yet."""
        return self.describe([self.labels.shape(text)])

    def describe(self, shapes: Iterable[Shape]) -> str:
        """A digest of some texts, and of the tuples that they lead to. Their references get slots."""
        digest, slots, pending = hashlib.sha256(), self.slots, list(shapes)
        for shape in pending:
            new = [each for each in shape.references if each not in slots] if slots else shape.references
            labels = self.labels.of_each(new)
            self.bind(new)
            digest.update(shape.digest)
            if len(new) < len(slots):  # Otherwise they have the first slots, in their order.
                digest.update(array("I", map(slots.__getitem__, shape.references)))
            digest.update(" ".join(labels).encode("utf-8", "surrogatepass"))
            if _TUPLE in labels:
                pending += [
                    self.labels.node_shape(each) for each, label in zip(new, labels, strict=True) if label == _TUPLE
                ]
        return digest.hexdigest()[:32]


def _usual_spelling(name: str) -> str:
    if name[1] == '"':
        return name[0] + spell_name(read_name(name[1:]) or "")
    return f"%{name[1:].lstrip('0') or 0}" if name[1:].isdecimal() else name
