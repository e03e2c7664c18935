"""Prints parts of several modules as the text of one. The linker decides which parts, and under which names.

Bodies are not parsed for this. Only the words that must be unique in a module are respelled: the names of globals
and types, and the numbers of metadata nodes and attribute groups.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from graphlib import TopologicalSorter
from typing import cast

from passmgr.ir.basics.spelling import read_name, spell_name
from passmgr.ir.basics.types import StructType
from passmgr.ir.basics.values import Local
from passmgr.ir.functions.function import Function
from passmgr.ir.functions.names import Names
from passmgr.ir.globals import Global, GlobalAlias, GlobalVariable
from passmgr.ir.modules.module import Module
from passmgr.ir.text.global_text import format_variable

_NAME = r'(?:[-a-zA-Z$._0-9]+|"[^"]*")'
_INERT = r'"[^"]*"|;[^\n]*'
_WORD = re.compile(rf"(@{_NAME}|[!#][0-9]+)|{_INERT}")
_WORD_OR_TYPE = re.compile(rf"([@%]{_NAME}|[!#][0-9]+)|{_INERT}")
_TYPE = re.compile(rf"(%{_NAME})|{_INERT}")
_GROUP = re.compile(r"attributes\s*#([0-9]+)")


class Splicer:
    """Collects modules one by one. `str` of it is the text of them all, without a target or a source's name."""

    def __init__(self) -> None:
        self._types: dict[str, str] = {}  # The text of each named type's fields, or "opaque".
        self._by_fields: dict[str, str] = {}
        self._comdats: dict[str, str] = {}
        self._pieces: list[str] = []
        self._offsets = {"!": 0, "#": 0}

    def merge_types(self, module: Module) -> dict[str, str]:
        """Take in a module's named types, and return the new spelling of each that has one.

        As in `llvm-link`, a struct becomes one with an earlier struct that has the same fields.
        """
        fields = {
            name: "opaque" if type.opaque else StructType(type.fields, type.packed).text
            for name, type in module._types.items()
            if isinstance(type, StructType) and type.text == name
        }
        spellings = {name: type.text for name, type in module._types.items() if name not in fields}
        inner = {name: list(filter(None, _TYPE.findall(text))) for name, text in fields.items()}
        earlier = dict(self._by_fields)
        for name in TopologicalSorter(inner).static_order():
            text = _respelled(_TYPE, fields[name], spellings)
            known = self._types.get(name) if read_name(name[1:]) else None
            if known in (text, "opaque") or (known and text == "opaque"):
                spellings[name] = name
            else:
                spellings[name] = earlier.get(text) or self._new_type_name(name, fields)
            if text != "opaque":
                self._types[spellings[name]] = text
                self._by_fields.setdefault(text, spellings[name])
            self._types.setdefault(spellings[name], text)
        for name in spellings.keys() - fields.keys():  # An alias of a type is replaced by what it stands for.
            spellings[name] = _respelled(_TYPE, spellings[name], spellings)
        return {old: new for old, new in spellings.items() if old != new}

    def add(self, module: Module, items: Iterable[Global], spellings: Mapping[str, str]) -> None:
        """Take some globals of a module, and all its metadata. `spellings` renames globals and types."""
        groups = [item for item in module._contents() if isinstance(item, str) and _GROUP.match(item)]
        pieces = []
        for item in items:
            pieces.append(format_variable(item) if isinstance(item, GlobalVariable | GlobalAlias) else str(item))
            if item.comdat is not None:
                self._comdats.setdefault(item.comdat.text, item.comdat.selection)
        text, offsets = "\n".join([*pieces, *groups, str(module.metadata)]), self._offsets

        def respell(found: re.Match[str]) -> str:
            word = found[1]
            if word is None or word[0] not in "!#":
                return found[0] if word is None else spellings.get(_canonical(word), word)
            return f"{word[0]}{int(word[1:]) + offsets[word[0]]}"

        if spellings or any(offsets.values()):
            text = (_WORD_OR_TYPE if any(old[0] == "%" for old in spellings) else _WORD).sub(respell, text)
        self._pieces.append(text)
        offsets["!"] += 1 + max((int(node[1:]) for node in module.metadata._nodes), default=-1)
        offsets["#"] += 1 + max(map(int, _GROUP.findall("\n".join(groups))), default=-1)

    def __str__(self) -> str:
        types = [f"{name} = type {text}" for name, text in self._types.items()]
        comdats = [f"{name} = comdat {selection}" for name, selection in self._comdats.items()]
        return "\n".join([*types, *comdats, *self._pieces])

    def _new_type_name(self, name: str, own: Mapping[str, str]) -> str:
        stem, new, suffix = read_name(name[1:]), name, len(self._types)
        while new in self._types or (new != name and new in own) or not read_name(new[1:]):
            new, suffix = "%" + spell_name(f"{stem or 'anon'}.{suffix}"), suffix + 1
        return new


def prepare_for_splicing(module: Module, type_spellings: Mapping[str, str]) -> bool:
    """Edit a module so that its text can be respelled word by word. Say whether that took any edit.

    In text, `%x` may be a type or a value, so no value may be spelled like a type that is renamed. And all debug
    records must be in one form, since LLVM refuses a mixture.
    """
    edited = module._debug_intrinsics
    if module._debug_intrinsics:
        for function in module.definitions:
            function._body.load()
        module._debug_intrinsics = False
        for function in module.functions:
            if function.name.startswith("llvm.dbg.") and not module.is_used(function):
                module.remove(function)
    if type_spellings:
        for function in module.definitions:
            edited |= _rename_values(function, type_spellings)
    return edited


def _rename_values(function: Function, taken: Mapping[str, str]) -> bool:
    text = str(function)
    defined = re.findall(rf"(%{_NAME})\s*[=,)]|^\s*({_NAME}):", text, re.MULTILINE)
    has_numbers = any(name[1:].isdecimal() for name in taken)
    if not has_numbers and not any(_canonical(value or f"%{label}") in taken for value, label in defined):
        return False
    names = Names(function)
    clashing = [value for value, name in names.items() if name in taken or (has_numbers and name[1:].isdecimal())]
    for value in cast(list[Local], clashing):
        value.name = f"{value.name or 'v'} "  # No compiler ends the name of a type with a space.
    return bool(clashing)


def _respelled(pattern: re.Pattern[str], text: str, spellings: Mapping[str, str]) -> str:
    return pattern.sub(lambda found: spellings.get(found[0], found[0]), text)


def _canonical(word: str) -> str:
    return word[0] + spell_name(read_name(word[1:]) or "") if word[1] == '"' else word
