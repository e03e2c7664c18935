"""Cuts a module down to one function and what that needs, as llvm-extract does.

Globals, types, comdats, attribute groups and metadata nodes all have a spelling, such as `@f`, `%T`, `$c`, `#0` or
`!5`. What one of them needs is the spellings in its text, so a single search covers every kind.
"""

from __future__ import annotations

import re

from passmgr.formats.llvm.terms import canonical
from passmgr.ir import Function, Global, GlobalAlias, GlobalVariable, Module
from passmgr.ir.internals import contents, retain
from passmgr.ir.text.global_text import format_variable
from passmgr.manager.files import parse

_NAME = r'(?:[-a-zA-Z$._0-9]+|"[^"]*")'
# The arms after the first skip words, strings and comments, in which a sigil means nothing.
_SPELLING = re.compile(rf'([@%$]{_NAME}|[!#]\d+)|[\w.][-\w$.]*|"[^"]*"|;[^\n]*')
_DEFINED_BY_LINE = re.compile(rf"\s*(?:attributes\s+)?([%$#]{_NAME})\s*=")
_ADDRESS_OF_BLOCK_IN = re.compile(rf"blockaddress\s*\(\s*(@{_NAME})")
_LISTS_OF_A_UNIT = ("enums", "retainedTypes", "globals", "imports", "macros")


def extract(text: str, root: str, *, with_callees: bool) -> str:
    """The part of a module that the function `root`, spelled with its `@`, needs.

    The other functions that it mentions become declarations, unless `with_callees` keeps their bodies.
    """
    module = parse(text)
    metadata = module.metadata
    for unit in metadata.compile_units:
        for field in _LISTS_OF_A_UNIT:  # They lead to every type and variable of the program.
            if field in unit.fields:
                unit.set_field(field, None)
    flags = metadata.named("llvm.module.flags")
    needed = _needs(module, [root, *(flag.text for flag in flags)], with_callees)

    for function in module.definitions:
        if needed.get(function.text) is False:
            function.delete_body()
    units = [unit for unit in metadata.compile_units if unit.text in needed]
    retain(module, needed.__contains__)
    for name in metadata.names:
        metadata.set_named(name, {"llvm.module.flags": flags, "llvm.dbg.cu": units}.get(name) or None)
    return str(module)


def _needs(module: Module, roots: list[str], with_callees: bool) -> dict[str, bool]:
    """All that `roots` lead to, each with whether it is needed whole. Of the other functions a declaration will do."""
    things = _by_spelling(module)
    needed: dict[str, bool] = {}
    pending = [(root, True) for root in roots]
    while pending:
        spelling, whole = pending.pop()
        thing = module.metadata[spelling] if spelling[0] == "!" else things.get(spelling)
        whole = whole or not isinstance(thing, Function)
        if thing is None or needed.get(spelling) in (True, whole):
            continue
        needed[spelling] = whole
        text = _text_of(thing, whole)
        # An alias and a block's address must lead to a definition.
        bodies = with_callees or isinstance(thing, GlobalAlias)
        pending += [(canonical(found), bodies) for found in _SPELLING.findall(text) if found]
        pending += [(canonical(found), True) for found in _ADDRESS_OF_BLOCK_IN.findall(text)]
    return needed


def _by_spelling(module: Module) -> dict[str, str | Global]:
    things: dict[str, str | Global] = {}
    for item in contents(module):
        if isinstance(item, Global):
            things[item.text] = item
        elif defined := _DEFINED_BY_LINE.match(item):
            spelling = canonical(defined[1])
            things[spelling] = f"{things.get(spelling, '')} {item}"  # An attribute group may be given in parts.
    return things


def _text_of(thing: str | Global, whole: bool) -> str:
    if isinstance(thing, GlobalVariable | GlobalAlias):
        return format_variable(thing)
    if isinstance(thing, Function) and not whole:
        thing = thing.copy()
        thing.delete_body()
    return str(thing)
