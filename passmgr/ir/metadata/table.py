"""All the metadata of a module. A node is stored as text, and taken apart only when a pass asks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, cast

from passmgr.errors import IRError
from passmgr.ir.basics.constants import Constant, ConstantInt, MetadataValue
from passmgr.ir.basics.spelling import mentioned_globals, respell_globals, spell_metadata_name, split_list
from passmgr.ir.basics.types import I32
from passmgr.ir.metadata.debug_info import VIEWS, DICompileUnit, DILocation, DIScope, DISubprogram, SourceLocation
from passmgr.ir.metadata.fields import spell_node
from passmgr.ir.metadata.nodes import MDKeyword, MDNode, MDOperand, kind_of, spell_field, spell_operand, spell_tuple

_SELF = re.compile(r'"[^"]*"|!self\b')
_INSIDE = re.compile(r"[^({\"]*[({](.*)[)}]\s*$", re.DOTALL)
_FLAGS = "llvm.module.flags"
_BEHAVIORS = ("error", "warning", "require", "override", "append", "append-unique", "max", "min")


class ModuleFlag(NamedTuple):
    """A module flag. `behavior` says what linking does when two modules disagree on it.

    It is "error", "warning", "require", "override", "append", "append-unique", "max" or "min".
    """

    behavior: str
    value: MDOperand


class Metadata:
    """A module's nodes, its named metadata and its flags.

    `node` and the `make_` methods give objects. The other methods work on text, in which a node is either its
    number, `!5`, or all of it, `!{i32 0, i32 2}`.
    """

    __slots__ = (
        "_added",
        "_constants",
        "_mentions",
        "_named",
        "_next",
        "_nodes",
        "_objects",
        "_on_edit",
        "_operands",
        "_read_constant",
        "_reads",
        "_uniqued",
    )

    def __init__(self) -> None:
        self._nodes: dict[str, str] = {}  # "!5" to "distinct !{!5}", in the order that they are printed.
        self._named: dict[str, tuple[str, ...]] = {}
        self._operands: dict[str, tuple[str, ...]] = {}
        self._objects: dict[str, MDNode] = {}
        self._constants: dict[str, Constant] = {}
        self._mentions: dict[str, dict[str, None]] | None = None  # The nodes that may name each global.
        self._added: list[str] = []
        self._uniqued: dict[str, str] = {}
        self._next: int | None = None
        self._on_edit: Callable[[], None] = lambda: None  # The module's, which counts revisions.
        self._read_constant: Callable[[str], Constant] | None = None  # The reader's.
        self._reads: dict[tuple[Any, ...], Any] | None = None  # See modules/reads.py.

    # Nodes as objects

    def node(self, text: str) -> MDNode:
        """The object for a node that is given as text: an `MDNode`, or a view such as `DILocation`."""
        found = self._objects.get(text)
        if found is None:
            if text[1:].isdecimal():
                number = "!" + (text[1:].lstrip("0") or "0")
                if number not in self._nodes:
                    raise IRError(f"the module has no metadata '{text}'")
                if number != text:
                    return self.node(number)
            elif not text.startswith("!") or not text.endswith(("}", ")")):
                raise IRError(f"'{text}' is not a metadata node")
            found = self._objects[text] = VIEWS.get(kind_of(self._text_of(text)), MDNode)(self, text)
        return found

    def make_tuple(self, *operands: MDOperand, distinct: bool = False) -> MDNode:
        """The node `!{...}` with these nodes, constants, strings and Nones."""
        return self.node(self.add(spell_tuple(self, operands, distinct)))

    def make_identifier(self, *operands: MDOperand) -> MDNode:
        """A distinct tuple that lists itself and then `operands`, as a loop's ID and an alias scope do."""
        listed = ["!self", *[spell_operand(self, each) for each in operands]]
        return self.node(self.add(f"distinct !{{{', '.join(listed)}}}"))

    def make_node(self, kind: str, /, *, distinct: bool = False, **fields: MDOperand) -> MDNode:
        """A specialized node: `make_node("DIBasicType", name="int", size=32)`. None leaves a field out."""
        texts = {name: spell_field(self, kind, name, value) for name, value in fields.items()}
        return self.node(self.add(spell_node(kind, texts, distinct)))

    def make_location(self, line: int, column: int, scope: DIScope, inlined_at: DILocation | None = None) -> DILocation:
        """A location in a subprogram or a lexical block."""
        if not (0 <= line < 1 << 32 and 0 <= column < 1 << 16):
            raise IRError(f"there can be no line {line}, column {column}")
        if not isinstance(scope, DIScope) or scope.kind not in ("DISubprogram", "DILexicalBlock", "DILexicalBlockFile"):
            raise IRError(f"the scope of a location is a subprogram or a lexical block, not {scope!r}")
        made = self.make_node("DILocation", line=line, column=column or None, scope=scope, inlinedAt=inlined_at)
        return cast(DILocation, made)

    def make_subprogram(
        self, name: str, symbol: str = "", *, is_local: bool = True, near: DISubprogram | None = None
    ) -> DISubprogram | None:
        """Debug info for a function that a pass makes, or None if the module has none.

        It takes its file, line and compile unit from `near`, or else goes at line 0 of the first compile unit.
        """
        unit = (near and near.unit) or next(iter(self.compile_units), None)
        if unit is None:
            return None
        file, line = (near.file, near.line or None) if near else (unit.file, None)
        made = self.make_node(
            "DISubprogram",
            distinct=True,
            name=name,
            linkageName=symbol if symbol and symbol != name else None,
            scope=file,
            file=file,
            line=line,
            type=self.make_node("DISubroutineType", types=self.make_tuple()),
            scopeLine=line,
            flags=MDKeyword("DIFlagArtificial"),
            spFlags=MDKeyword("DISPFlagLocalToUnit | " * is_local + "DISPFlagDefinition"),
            unit=unit,
            keyInstructions=near.fields.get("keyInstructions") if near else None,
        )
        return cast(DISubprogram, made)

    # Named metadata and flags

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the named metadata, without their `!`."""
        self._note("everything", "the list of named metadata")
        return tuple(self._named)

    def named(self, name: str) -> tuple[MDNode, ...]:
        """The nodes that named metadata lists, as in `named("llvm.ident")`; none if there is no such name."""
        self._note("named", name)
        return tuple(map(self.node, self._named.get(name, ())))

    def set_named(self, name: str, nodes: Iterable[MDNode] | None) -> None:
        """Add or change named metadata. None removes it."""
        if nodes is None:
            self._named.pop(name, None)
        else:
            nodes = tuple(nodes)
            if not name or not all(isinstance(node, MDNode) for node in nodes):
                raise IRError("named metadata needs a name, and lists only nodes")
            texts = [spell_operand(self, node) for node in nodes]
            # LLVM reads no tuple that is written in place here.
            self._named[name] = tuple([self.add(text) if text.endswith("}") else text for text in texts])
        self._on_edit()

    @property
    def compile_units(self) -> tuple[DICompileUnit, ...]:
        """The compile units. There are none without -g."""
        return tuple([node for node in self.named("llvm.dbg.cu") if isinstance(node, DICompileUnit)])

    @property
    def flags(self) -> Mapping[str, ModuleFlag]:
        """The module flags, by key."""
        return MappingProxyType(dict(filter(None, map(read_flag, self.named(_FLAGS)))))

    def set_flag(self, key: str, value: MDOperand, behavior: str = "error") -> None:
        """Add or change a module flag. A Python `int` becomes an `i32`, and None removes the flag."""
        if behavior not in _BEHAVIORS:
            raise IRError(f"the behavior of a module flag is one of {', '.join(_BEHAVIORS)}; not '{behavior}'")
        if value is not None and behavior in ("max", "min") and not isinstance(value, int | ConstantInt):
            raise IRError(f"a module flag that is merged by '{behavior}' is an integer, not {value!r}")
        nodes = list(self.named(_FLAGS))
        place = next((index for index, node in enumerate(nodes) if node.operands[1:2] == (key,)), len(nodes))
        value = ConstantInt(I32, value) if isinstance(value, int) else value
        number = ConstantInt(I32, _BEHAVIORS.index(behavior) + 1)
        nodes[place : place + 1] = [] if value is None else [self.make_tuple(number, key, value)]
        self.set_named(_FLAGS, nodes or None)

    # Nodes as text

    def __getitem__(self, node: str) -> str:
        """The full text of a node."""
        self._note("whole node", node)
        return self._text_of(node)

    def operands(self, node: str) -> tuple[str, ...]:
        """What a node lists: `("!1", "i64 0")` for `!{!1, i64 0}`; `("line: 3", ...)` for a `!DILocation`."""
        self._note("whole node", node)
        return self._operands_of(node)

    def fields(self, node: str) -> dict[str, str]:
        """The named fields of a debug-info node: `{"line": "3", "scope": "!8"}`."""
        return {key.strip(): value.strip() for key, _, value in (item.partition(":") for item in self.operands(node))}

    def source_location(self, node: str) -> SourceLocation:
        """The file, line and column of a `!dbg` attachment."""
        found = self.node(node)
        file = getattr(found, "file", None)
        line, column = (found.field(name, int) or 0 for name in ("line", "column"))
        return SourceLocation(file.filename if file else "", line, column)

    def add(self, text: str) -> str:
        """Give a node a number. In a `distinct` node, `!self` stands for the node itself."""
        self._note("lines", text)
        return self._add(text)

    def _add(self, text: str) -> str:
        node = self._uniqued.get(text)
        if node is None:
            number = node = self._reserve()
            if "!self" in text:
                self._define(node, _SELF.sub(lambda found: number if found[0] == "!self" else found[0], text))
            else:
                self._define(node, text)
            if not text.startswith("distinct"):
                self._uniqued[text] = node
        self._note("add", node)
        return node

    def __str__(self) -> str:
        """The named metadata and then the numbered nodes, a line each."""
        self._note("everything", "all metadata")
        named = [f"!{spell_metadata_name(name)} = !{{{', '.join(nodes)}}}\n" for name, nodes in self._named.items()]
        numbered = [f"{node} = {text}\n" for node, text in self._nodes.items()]
        return "".join([*named, "\n" * bool(named and numbered), *numbered])

    # The bookkeeping behind every edit

    def _note(self, *read: object) -> None:
        if self._reads is not None:
            self._reads[read] = None

    def _text_of(self, node: str) -> str:
        return self._nodes.get(node, node)

    def _operands_of(self, node: str) -> tuple[str, ...]:
        found = self._operands.get(node)
        if found is None:
            inside = _INSIDE.match(self._text_of(node))
            found = self._operands[node] = tuple(split_list(inside[1])) if inside else ()
        return found

    def _next_number(self) -> int:
        if self._next is None:
            self._next = max((int(key[1:]) for key in self._nodes), default=-1) + 1
        return self._next

    def _reserve(self) -> str:
        """A new number, for a node that `_define` will spell."""
        number = self._next_number()
        node, self._next = f"!{number}", number + 1
        self._note("add", node)
        self._nodes[node] = "!{}"
        self._added.append(node)
        return node

    def _define(self, node: str, text: str) -> None:
        if self._uniqued.get(self._nodes[node]) == node:
            del self._uniqued[self._nodes[node]]
        self._nodes[node] = text
        self._operands.pop(node, None)
        if node in self._objects:
            self._objects[node]._forget()
        if self._mentions is not None and "@" in text:
            for name in mentioned_globals(text):
                self._mentions.setdefault(name, {})[node] = None

    def _redefine(self, node: MDNode, text: str) -> None:
        if node.text not in self._nodes:
            raise IRError(f"{node!r} was written in place, so it cannot be changed: attach a new node instead")
        self._define(node.text, text)
        self._on_edit()

    def _respell_globals(self, spellings: Mapping[str, str]) -> None:
        """Follow globals that were renamed, replaced by other constants, or removed (and so are "null")."""
        if self._mentions is None:
            self._mentions = {}
            for node, text in self._nodes.items():
                for name in mentioned_globals(text) if "@" in text else ():
                    self._mentions.setdefault(name, {})[node] = None
        for node in dict.fromkeys([node for old in spellings for node in self._mentions.pop(old, ())]):
            if node in self._nodes:
                self._define(node, respell_globals(self._nodes[node], spellings))
        self._constants = {}

    def _constant(self, text: str) -> Constant:
        if text not in self._constants:
            if self._read_constant is None:
                raise IRError(f"cannot read '{text}' in the metadata of a module that was not read from LLVM's text")
            self._constants[text] = self._read_constant(text)
        return self._constants[text]

    def _spell_constant(self, constant: Constant) -> str:
        if isinstance(constant, MetadataValue):
            return constant.text
        text = f"{constant.type} {constant.text}"
        self._constants[text] = constant
        return text


def read_flag(node: MDNode) -> tuple[str, ModuleFlag] | None:
    """The key and the flag that an entry of `!llvm.module.flags` holds, if it is well formed."""
    match node.operands:
        case (ConstantInt(number), str(key), value) if 1 <= number <= len(_BEHAVIORS):
            return key, ModuleFlag(_BEHAVIORS[number - 1], value)
    return None
