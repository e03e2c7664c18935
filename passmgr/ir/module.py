"""Modules: globals, functions and metadata, among text that no pass looks into."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from passmgr.errors import IRError
from passmgr.ir.attributes import Attributes
from passmgr.ir.constants import Constant, ConstantAggregate, ConstantInt, ConstantString, Null, zero
from passmgr.ir.function import Function
from passmgr.ir.globals import Global, GlobalAlias, GlobalVariable
from passmgr.ir.instruction import Instruction
from passmgr.ir.layout import DataLayout
from passmgr.ir.metadata import Metadata
from passmgr.ir.spelling import mentioned_globals, quote, respell_globals, spell_name
from passmgr.ir.types import I32, PTR, ArrayType, FunctionType, StructType, Type
from passmgr.ir.values import Value

_OWN_COMDAT = re.compile(r'"[^"]*"|(?<![-\w$.@%!])comdat(?![-\w$.]|\s*\()')


class Module:
    """One file of IR. `str(module)` is its LLVM text.

    `revision` grows when a global is added, renamed, removed or changed; edits of bodies count in their functions.
    """

    def __init__(self, path: str = "<module>") -> None:
        self.path = path
        self._layout = DataLayout.for_module("")
        self._triple = ""
        self.metadata = Metadata()
        self.metadata._on_edit = self._changed
        self.revision = 0
        self._edits = 0  # The revisions that were not mere additions, and so can matter to any function.
        self._items: list[str | Global] = []  # In the order that they are printed. Numbered metadata comes after.
        self._symbols: dict[str, Global] = {}  # By spelling, with the `@`.
        self._removed = False  # Whether `_items` still holds a global that is no longer a symbol.
        self._debug_intrinsics = False  # Print debug records as calls of `llvm.dbg.*`, as the input did.
        self._interposition: tuple[int, bool] | None = None  # With the `_edits` that it holds for.
        self._read_again: Callable[[], Module] | None = None  # The reader's: the module as the input had it.
        self._verifier_memo: Any = None
        self._format_data: dict[str, object] = {}  # What a format keeps in order to write the module back.

    @property
    def layout(self) -> DataLayout:
        """What is settled of sizes and offsets. Assign the text of a `target datalayout`, or a `DataLayout`."""
        return self._layout

    @layout.setter
    def layout(self, layout: DataLayout | str) -> None:
        self._layout = DataLayout.for_module(layout if isinstance(layout, str) else layout.text, self._triple)
        self._state_target("datalayout", self._layout.text)

    @property
    def triple(self) -> str:
        """The `target triple`, or "". It implies no layout."""
        return self._triple

    @triple.setter
    def triple(self, triple: str) -> None:
        self._layout, self._triple = DataLayout.for_module(self._layout.text, triple), triple
        self._state_target("triple", triple)

    @property
    def functions(self) -> tuple[Function, ...]:
        """Definitions and declarations, in order."""
        return tuple([item for item in self._contents() if isinstance(item, Function)])

    @property
    def definitions(self) -> tuple[Function, ...]:
        """The functions that have a body."""
        return tuple([function for function in self.functions if not function.is_declaration])

    @property
    def variables(self) -> tuple[GlobalVariable, ...]:
        return tuple([item for item in self._contents() if isinstance(item, GlobalVariable)])

    def get(self, name: str) -> Global | None:
        """The function, variable or alias of this name, given without its `@`."""
        return self._symbols.get("@" + spell_name(name))

    def function(self, name: str) -> Function:
        found = self.get(name)
        if not isinstance(found, Function):
            raise IRError(f"the module has no function named '{name}'")
        return found

    def declare(self, name: str, type: FunctionType, attributes: Iterable[str] = ()) -> Function:
        """The function of this name, declared first if the module has none. A function pass may call this."""
        found = self.get(name)
        if found is None:
            found = Function(self, "@" + spell_name(name), type)
            found._header = found._header._replace(attributes=Attributes(attributes))
            self._add(found)
        if not isinstance(found, Function) or found.function_type is not type:
            raise IRError(f"the module already has a '{name}' that is not a function of type {type}")
        return found

    def add_function(self, name: str, type: FunctionType, linkage: str = "internal") -> Function:
        """A new function, for the caller to fill with blocks. A name that is taken gets a suffix."""
        function = Function(self, self._fresh(name), type, linkage="" if linkage == "external" else linkage)
        self._add(function)
        return function

    def add_global(
        self, name: str, initializer: Constant | Type, *, constant: bool = False, linkage: str = "internal"
    ) -> GlobalVariable:
        """A new variable; given only a type, it starts as zero. A name that is taken gets a suffix."""
        value = zero(initializer) if isinstance(initializer, Type) else initializer
        linkage = "" if linkage == "external" else linkage
        definition = f"{linkage} {'constant' if constant else 'global'} {value.type} {value.text}".lstrip()
        variable = GlobalVariable(
            self, self._fresh(name), definition, value.type, linkage=linkage, is_constant=constant, initializer=value
        )
        self._add(variable)
        return variable

    def add_string(self, text: str | bytes, name: str = ".str") -> GlobalVariable:
        """A new constant that holds a C string."""
        data = text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text
        return self.add_global(name, ConstantString(data + b"\0"), constant=True, linkage="private")

    def add_constructor(self, function: Function, priority: int = 65535) -> None:
        """Have a `void ()` function run before `main`."""
        self._append_to("llvm.global_ctors", function, priority)

    def add_destructor(self, function: Function, priority: int = 65535) -> None:
        """Have a `void ()` function run at exit."""
        self._append_to("llvm.global_dtors", function, priority)

    def users_of(self, target: Global) -> list[Instruction]:
        """The instructions that name a global, also inside a constant. This searches every body that may."""
        return [
            instruction
            for function in self._mentioning(target)
            for instruction in function.instructions()
            if any(_contains(operand, target) for operand in instruction.operands)
        ]

    def is_used(self, target: Global) -> bool:
        """Whether anything but its own definition names a global. Metadata does not count."""
        if any(user.function is not target for user in self.users_of(target)):
            return True
        texts = (_kept_text(item) for item in self._contents() if item is not target)
        return any(_mentions(text, target) for text in texts)

    def rename(self, target: Global, name: str) -> None:
        """Rename a global, wherever it is mentioned."""
        if not name or self.get(name) not in (None, target):
            raise IRError(f"cannot rename {target.text} to '{name}': the name is empty or taken")
        for function in self._mentioning(target):
            function._load()
            function._source = None
        for variable in self.variables:
            if _mentions(variable._definition, target):
                _ = variable.initializer  # Parse it while the old name still means this global.
        old, new = target.text, "@" + spell_name(name)
        # A bare `comdat` means the one named like the global, and that one keeps its name.
        explicit = f"comdat(${old[1:]})"
        _keep_text(target, _OWN_COMDAT.sub(lambda m: m[0] if m[0][0] == '"' else explicit, _kept_text(target)))
        spellings = {old: new}
        self._items = [respell_globals(item, spellings) if isinstance(item, str) else item for item in self._contents()]
        for item in self._symbols.values():
            _keep_text(item, respell_globals(_kept_text(item), spellings))
        self.metadata._respell_global(old, new)
        del self._symbols[old]
        self._symbols[new] = target
        target._spell(new)
        self._changed()

    def remove(self, target: Global) -> None:
        """Remove a global that nothing uses. Metadata that named it names null instead."""
        if self._symbols.get(target.text) is not target:
            raise IRError(f"{target.text} is not in this module")
        if self.is_used(target):
            raise IRError(f"cannot remove {target.text}: it is still used")
        for function in self._mentioning(target):
            for instruction in function.instructions():
                for record in instruction._records:
                    for value in (*record.values, record.address):
                        if value is not None and _contains(value, target):
                            record.replace_operand(value, zero(value.type))
        self.metadata._respell_global(target.text, "null")
        del self._symbols[target.text]
        self._removed = True
        self._changed()

    def __str__(self) -> str:
        from passmgr.ir.printing import format_module

        return format_module(self)

    def __repr__(self) -> str:
        return f"<module {self.path}>"

    def _contents(self) -> list[str | Global]:
        if self._removed:
            symbols = self._symbols
            self._items = [item for item in self._items if isinstance(item, str) or symbols.get(item.text) is item]
            self._removed = False
        return self._items

    def _state_target(self, key: str, value: str) -> None:
        """LLVM wants these lines before all others."""
        stated = re.compile(rf"\s*target\s+{key}\b")
        others = [item for item in self._items if not (isinstance(item, str) and stated.match(item))]
        self._items = [f"target {key} = {quote(value)}", *others]
        self._changed()

    def _add(self, item: Global) -> None:
        self._items.append(item)
        self._symbols[item._text] = item
        self.revision += 1

    def _take_over(self, other: Module) -> None:
        """Have the contents of another module, which is of no use afterwards."""
        kept = {"path": self.path, "revision": self.revision, "_edits": self._edits}
        vars(self).update(vars(other), _format_data=self._format_data | other._format_data, **kept)
        for item in self._symbols.values():
            item.module = self
        self.metadata._on_edit, self._interposition = self._changed, None
        self._changed()

    def _changed(self) -> None:
        self.revision += 1
        self._edits += 1

    def _fresh(self, name: str) -> str:
        if not name:
            raise IRError("a new global needs a name")
        text, suffix = "@" + spell_name(name), len(self._symbols)
        while text in self._symbols:
            text, suffix = "@" + spell_name(f"{name}.{suffix}"), suffix + 1
        return text

    def _mentioning(self, target: Global) -> list[Function]:
        """The definitions that may name a global: all but those whose text is current and does not."""
        return [
            function
            for function in self.definitions
            if function._source is None
            or function._source_revision != function.revision
            or _mentions(function._source.text, target)
        ]

    def _append_to(self, name: str, function: Function, priority: int) -> None:
        entries: tuple[Constant, ...] = ()
        present = self.get(name)
        if isinstance(present, GlobalVariable):
            entries = present.initializer.parts if present.initializer else ()
            self.remove(present)
        type = entries[0].type if entries else StructType((I32, function.type, PTR))
        entries += (ConstantAggregate(type, (ConstantInt(I32, priority), function, Null())),)
        self.add_global(name, ConstantAggregate(ArrayType(type, len(entries)), entries), linkage="appending")

    def _semantic_interposition(self) -> bool:
        if self._interposition is None or self._interposition[0] != self._edits:
            flag = self.metadata.flags.get("SemanticInterposition")
            self._interposition = self._edits, flag is not None and flag.value is not ConstantInt(I32, 0)
        return self._interposition[1]


def _kept_text(item: str | Global) -> str:
    if isinstance(item, GlobalVariable | GlobalAlias):
        return item._definition
    return item._header.trailer if isinstance(item, Function) else str(item)


def _keep_text(item: Global, text: str) -> None:
    if isinstance(item, GlobalVariable | GlobalAlias):
        item._definition = text
    elif isinstance(item, Function) and text != item._header.trailer:
        item._header = item._header._replace(trailer=text)


def _mentions(text: str, target: Global) -> bool:
    return (target.text in text or '@"' in text) and target.text in mentioned_globals(text)


def _contains(value: Value, target: Global) -> bool:
    pending = [value] if isinstance(value, Constant) else []
    while pending:
        constant = pending.pop()
        if constant is target:
            return True
        pending += constant.parts
    return False
