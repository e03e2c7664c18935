"""LLVM text for functions and modules."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from passmgr.ir.basics.spelling import mentioned_globals, read_name, respell_globals, spell_name
from passmgr.ir.basics.types import VOID
from passmgr.ir.functions.block import Block
from passmgr.ir.functions.function import Function
from passmgr.ir.functions.names import Names
from passmgr.ir.globals import Global, GlobalAlias, GlobalVariable
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.text.global_text import format_header, format_preamble, format_variable
from passmgr.ir.text.instruction_text import FORMATTERS, format_record

if TYPE_CHECKING:
    from passmgr.ir.modules.module import Module

_NAME = r'(?:[-a-zA-Z$._0-9]+|"[^"]*")'
_BLOCK_ADDRESS = re.compile(rf'blockaddress\s*\(\s*(@{_NAME})\s*,\s*%({_NAME})\s*\)|"[^"]*"|;[^\n]*')


def format_instruction(instruction: Instruction, names: Names | None = None) -> str:
    """One instruction. Give `names` when printing many of one function: making them takes a walk over it."""
    if names is None:
        names = Names(None if instruction.is_erased else instruction.function)
    result = "" if instruction.type is VOID else f"{names[instruction]} = "
    return result + FORMATTERS[type(instruction)](instruction, names) + instruction._meta


def format_function(function: Function, names: Names | None = None) -> str:
    """A declaration or a definition. A body that was never parsed is copied."""
    body = function._body
    if function.is_declaration:
        return format_header(function, body.argument_names) + "\n"
    if body.source is not None and not body.is_parsed:
        arguments, text = body.argument_names, body.source.text
        if (reads := function.module._reads) is not None:
            reads["text",] = None
    else:
        names = Names(function) if names is None else names
        arguments, text = tuple([names[argument] for argument in function.arguments]), format_body(function, names)
    return f"{format_header(function, arguments)} {{{text}}}\n"


def format_block(block: Block) -> str:
    """A block's label and instructions."""
    names = Names(block.function)
    return "\n".join([f"{names[block][1:]}:", *_format_blocks([block], names)[1:], ""])


def format_body(function: Function, names: Names) -> str:
    """All that stands between a definition's braces."""
    return "\n".join([*_format_blocks(function.blocks, names), ""])


def _format_blocks(blocks: Sequence[Block], names: Names) -> list[str]:
    as_calls = bool(blocks) and blocks[0].function.module._debug_intrinsics
    formatters = FORMATTERS
    lines: list[str] = []
    add = lines.append
    for block in blocks:
        add(f"\n{names[block][1:]}:" if lines or block._name is not None else "")
        for instruction in block.instructions:
            for record in instruction._records:
                add(format_record(record, names, as_calls))
            text = formatters[type(instruction)](instruction, names)
            if instruction.type is VOID:
                add(f"  {text}{instruction._meta}")
            else:
                add(f"  {names[instruction]} = {text}{instruction._meta}")
    return lines


def format_module(module: Module, text_of: Callable[[Function], str] = str) -> str:
    """The whole text of a module, with `text_of` each function."""
    pieces = [f"{line}\n" for line in format_preamble(module)]
    summary: list[str] = []  # It goes last: LLVM cannot read the fields of metadata that follows it.
    places: dict[Function, int] = {}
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
            pieces.append(format_variable(item) + "\n")
        elif isinstance(item, Function):
            places[item] = len(pieces)
            pieces.append(text_of(item))
        else:
            pieces.append(f"{item}\n")
    if (
        module._debug_intrinsics
        and module.get("llvm.dbg.value") is None
        and any("@llvm.dbg.value(" in p for p in pieces)
    ):
        pieces.append("\ndeclare void @llvm.dbg.value(metadata, metadata, metadata)\n")
    if metadata := str(module.metadata):
        pieces += ["\n", metadata]
    names = _name_late_addresses(module, pieces, places)
    return _renumber_globals(module, _update_block_addresses(module, "".join(pieces + summary), names))


def _name_late_addresses(module: Module, pieces: list[str], places: dict[Function, int]) -> dict[Function, Names]:
    """Print again, with names for its blocks, each function that a `blockaddress` follows.

    LLVM forgets the numbers of a function's blocks at its end.
    """
    names: dict[Function, Names] = {}
    for place, piece in enumerate(pieces):
        for found in _BLOCK_ADDRESS.finditer(piece) if "blockaddress" in piece else ():
            function = module._symbols.get(mentioned_globals(found[1])[0]) if found[1] else None
            if not isinstance(function, Function) or function in names or places.get(function, place) >= place:
                continue
            if function._body.is_parsed or found[2].isdigit():
                names[function] = Names(function, name_addresses=True)
                pieces[places[function]] = format_function(function, names[function])
    return names


def _update_block_addresses(module: Module, text: str, names: dict[Function, Names]) -> str:
    """Give each `blockaddress` the label that its block has now. As in LLVM, a removed block leaves a dummy address."""
    if "blockaddress" not in text:
        return text

    def update(found: re.Match[str]) -> str:
        function = module._symbols.get(mentioned_globals(found[1])[0]) if found[1] else None
        if not isinstance(function, Function) or not function._body.is_parsed:
            return found[0]
        name = read_name(found[2])
        block = function._body.addressed.get("%" + (found[2] if name is None else spell_name(name)))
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
