"""LLVM text for functions and modules."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from passmgr.ir.function import Function
from passmgr.ir.globals import Global, GlobalAlias, GlobalVariable
from passmgr.ir.instruction import Instruction
from passmgr.ir.instruction_text import FORMATTERS, format_record
from passmgr.ir.names import Names
from passmgr.ir.spelling import mentioned_globals, read_name, respell_globals, spell_name
from passmgr.ir.types import VOID

if TYPE_CHECKING:
    from passmgr.ir.module import Module

_NAME = r'(?:[-a-zA-Z$._0-9]+|"[^"]*")'
_BLOCK_ADDRESS = re.compile(rf'blockaddress\s*\(\s*(@{_NAME})\s*,\s*%({_NAME})\s*\)|"[^"]*"|;[^\n]*')


def format_instruction(instruction: Instruction, names: Names | None = None) -> str:
    """One instruction. Give `names` when printing many of one function: making them takes a walk over it."""
    if names is None:
        names = Names(None if instruction.is_erased else instruction.function)
    result = "" if instruction.type is VOID else f"{names[instruction]} = "
    return result + FORMATTERS[type(instruction)](instruction, names) + instruction._meta


def format_function(function: Function, names: Names | None = None) -> str:
    header = function._header
    if function.is_declaration:
        return _words("declare", header.metadata, _signature(function, header.parameter_names)) + "\n"
    if function._source is not None and not function._loaded:
        arguments, body = header.parameter_names, function._source.text
    else:
        names = Names(function) if names is None else names
        arguments, body = tuple([names[argument] for argument in function.arguments]), format_body(function, names)
    return f"{_words('define', _signature(function, arguments), header.metadata)} {{{body}}}\n"


def format_body(function: Function, names: Names) -> str:
    """All that stands between a definition's braces."""
    as_calls = function.module._debug_intrinsics
    formatters = FORMATTERS
    lines: list[str] = []
    add = lines.append
    for block in function.blocks:
        add(f"\n{names[block][1:]}:" if lines or block._name is not None else "")
        for instruction in block.instructions:
            for record in instruction._records:
                add(format_record(record, names, as_calls))
            text = formatters[type(instruction)](instruction, names)
            if instruction.type is VOID:
                add(f"  {text}{instruction._meta}")
            else:
                add(f"  {names[instruction]} = {text}{instruction._meta}")
    add("")
    return "\n".join(lines)


def format_module(module: Module) -> str:
    pieces: list[str] = []
    summary: list[str] = []  # It goes last: LLVM cannot read the fields of metadata that follows it.
    spaced = False
    for item in module._contents():
        if isinstance(item, str) and item.startswith("^"):
            summary.append(f"{item}\n")
            continue
        is_function = isinstance(item, Function)
        if pieces and (is_function or spaced):
            pieces.append("\n")
        spaced = is_function
        if isinstance(item, GlobalVariable | GlobalAlias):
            pieces.append(f"{item.text} = {item._definition}\n")
        else:
            pieces.append(str(item) if is_function else f"{item}\n")
    if (
        module._debug_intrinsics
        and module.get("llvm.dbg.value") is None
        and any("@llvm.dbg.value(" in p for p in pieces)
    ):
        pieces.append("\ndeclare void @llvm.dbg.value(metadata, metadata, metadata)\n")
    if metadata := str(module.metadata):
        pieces += ["\n", metadata]
    return _renumber_globals(module, _update_block_addresses(module, "".join(pieces + summary)))


def _words(*words: str) -> str:
    return " ".join(filter(None, words))


def _signature(function: Function, names: tuple[str, ...]) -> str:
    header, type = function._header, function.function_type
    parameters = [
        _words(parameter.text, attributes.text, name)
        for parameter, attributes, name in zip(
            type.parameters, header.parameter_attributes, names or ("",) * len(type.parameters), strict=True
        )
    ]
    return _words(
        function._linkage,
        header.keywords,
        header.convention,
        header.return_attributes.text,
        type.result.text,
        f"{function.text}({', '.join(parameters + ['...'] * type.variadic)})",
        header.placement,
        header.attributes.text,
        header.trailer,
    )


def _update_block_addresses(module: Module, text: str) -> str:
    """Give each `blockaddress` the label that its block has now. As in LLVM, a removed block leaves a dummy address."""
    if "blockaddress" not in text:
        return text
    names: dict[Function, Names] = {}

    def update(found: re.Match[str]) -> str:
        function = module._symbols.get(mentioned_globals(found[1])[0]) if found[1] else None
        if not isinstance(function, Function) or not function._loaded:
            return found[0]
        name = read_name(found[2])
        block = function._addressed.get("%" + (found[2] if name is None else spell_name(name)))
        if block is None or block.is_erased:
            return f"inttoptr (i32 1 to {function.type})"
        if function not in names:
            names[function] = Names(function)
        return f"blockaddress({found[1]}, {names[function][block]})"

    return _BLOCK_ADDRESS.sub(update, text)


def _renumber_globals(module: Module, text: str) -> str:
    unnamed = [item.text for item in module._contents() if isinstance(item, Global) and not item.name]
    moved = {old: f"@{number}" for number, old in enumerate(unnamed) if old != f"@{number}"}
    return respell_globals(text, moved) if moved else text
