"""Cuts a module down to one function and what that needs, as llvm-extract does.

Whatever lies outside a body is kept as text, so the needs of a thing are the names that its text mentions.
"""

from __future__ import annotations

import re

from passmgr.formats.llvm.terms import canonical
from passmgr.ir import Function, Global, GlobalAlias, GlobalVariable
from passmgr.ir.internals import contents, retain
from passmgr.ir.text.global_text import format_variable
from passmgr.manager.files import parse

_NAME = r'(?:[-a-zA-Z$._0-9]+|"[^"]*")'
_MENTION = re.compile(rf'([@%$]{_NAME}|[!#]\d+)|[\w.][-\w$.]*|"[^"]*"|;[^\n]*')
_DEFINED = re.compile(rf"\s*(?:attributes\s+)?([%$#!]{_NAME})\s*=")
_BLOCK_ADDRESS = re.compile(rf"blockaddress\s*\(\s*(@{_NAME})")
_LISTS_OF_A_UNIT = re.compile(r'("[^"]*")|,\s*(?:enums|retainedTypes|globals|imports|macros):\s*!\d+')


def extract(text: str, root: str, *, with_callees: bool) -> str:
    """The part of a module that the function `root`, spelled with its `@`, needs.

    The other functions that it mentions become declarations, unless `with_callees` keeps their bodies.
    """
    module = parse(text)
    nodes = module.metadata._nodes
    for node, definition in nodes.items():
        if "!DICompileUnit" in definition:  # Its lists lead to every type and variable of the program.
            nodes[node] = _LISTS_OF_A_UNIT.sub(lambda found: found[1] or "", definition)

    items = [(_name_of(item), item) for item in contents(module)]
    known: dict[str, list[str | Global]] = {node: [definition] for node, definition in nodes.items()}
    for name, item in items:
        known.setdefault(name, []).append(item)

    flags = module.metadata.named("llvm.module.flags")
    needed: set[str] = set()
    bodies: set[str] = set()
    pending = [(root, True), ("target", False), *[(flag.text, False) for flag in flags]]
    while pending:
        name, with_body = pending.pop()
        if name in bodies or (name in needed and not with_body) or name not in known:
            continue
        needed.add(name)
        for item in known[name]:
            if with_body or not isinstance(item, Function):
                bodies.add(name)
            written = _text_of(item, with_body)
            # An alias and a block's address must lead to a definition.
            deep = with_callees or isinstance(item, GlobalAlias)
            pending += [(canonical(found), deep) for found in _MENTION.findall(written) if found]
            pending += [(canonical(found), True) for found in _BLOCK_ADDRESS.findall(written)]

    for function in module.definitions:
        if function.text in needed and function.text not in bodies:
            function.delete_body()
    retain(module, needed.__contains__)
    units = [unit for unit in module.metadata.compile_units if unit.text in needed]
    for name in module.metadata.names:
        module.metadata.set_named(name, {"llvm.module.flags": flags, "llvm.dbg.cu": units}.get(name) or None)
    return str(module)


def _name_of(item: str | Global) -> str:
    if isinstance(item, Global):
        return item.text
    if found := _DEFINED.match(item):
        return found[1] if found[1][0] == "!" else canonical(found[1])
    return "target" if item.startswith("target") else ""


def _text_of(item: str | Global, with_body: bool) -> str:
    if isinstance(item, GlobalVariable | GlobalAlias):
        return format_variable(item)
    if isinstance(item, Function) and not (with_body or item.is_declaration):
        twin = item.copy()
        twin.delete_body()
        return str(twin)
    return str(item)
