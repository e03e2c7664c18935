"""LLVM text for all that stands outside the bodies, but for metadata."""

from __future__ import annotations

from typing import TYPE_CHECKING

from passmgr.ir.basics.spelling import quote
from passmgr.ir.basics.types import StructType
from passmgr.ir.functions.function import Function
from passmgr.ir.globals import Global, GlobalAlias, GlobalVariable

if TYPE_CHECKING:
    from passmgr.ir.modules.module import Module


def format_preamble(module: Module) -> list[str]:
    """The lines that come before the globals: the source's name, the target, assembly, named types and comdats."""
    lines = [f"{'target ' * (key != 'source_filename')}{key} = {quote(text)}" for key, text in module._stated.items()]
    lines += [f"module asm {quote(line)}" for line in module._assembly]
    for name, type in module._types.items():
        if isinstance(type, StructType) and type.text == name:
            lines.append(f"{name} = type {'opaque' if type.opaque else StructType(type.fields, type.packed)}")
        else:
            lines.append(f"{name} = type {type}")
    return lines + [f"{comdat.text} = comdat {comdat.selection}" for comdat in module.comdats]


def format_variable(item: GlobalVariable | GlobalAlias) -> str:
    """The line of a variable or an alias. One that is as it was read is copied."""
    if item._definition is not None:
        return f"{item.text} = {item._definition}"
    header, space = item._header, item.type.address_space
    model = header.thread_local
    words = [*_keywords(item), model and ("thread_local" if model == "generaldynamic" else f"thread_local({model})")]
    words.append(header.unnamed_addr)
    if isinstance(item, GlobalAlias):
        aliasee = item.aliasee
        # LLVM takes these expressions with no type before them.
        is_bare = getattr(aliasee, "opcode", "") in ("bitcast", "getelementptr", "addrspacecast", "inttoptr")
        words += [
            "ifunc" if item.is_ifunc else "alias",
            f"{item.value_type},",
            aliasee.text if is_bare else f"{aliasee.type} {aliasee.text}",
        ]
    else:
        value = item.initializer
        if value is None and header.linkage == "external":
            words[0] = "external"
        words += [
            f"addrspace({space})" if space else None,
            "externally_initialized" if header.is_externally_initialized else None,
            "constant" if header.is_constant else "global",
            item.value_type.text,
            None if value is None else value.text,
        ]
    section, partition, comdat, align = _placement(item)
    code_model = header.code_model and f"code_model {quote(header.code_model)}"
    parts = [
        _words(*words),
        section,
        partition,
        code_model,
        *header.sanitizer_words,
        comdat,
        align,
        *_attachments(item),
    ]
    return _words(item.text, "=", ", ".join(filter(None, parts)), header.attributes.text)


def format_header(function: Function, argument_names: tuple[str, ...] = ()) -> str:
    """A declaration, or a definition up to its brace."""
    header, type, space = function._header, function.function_type, function.type.address_space
    names = argument_names or ("",) * len(type.parameters)
    parameters = [
        _words(parameter.text, attributes.text, name)
        for parameter, attributes, name in zip(type.parameters, header.parameter_attributes, names, strict=True)
    ]
    signature = _words(
        *_keywords(function),
        header.convention,
        header.return_attributes.text,
        type.result.text,
        f"{function.text}({', '.join(parameters + ['...'] * type.variadic)})",
        header.unnamed_addr,
        f"addrspace({space})" if space or function.module.layout.program_address_space else None,
        header.attributes.text,
        *_placement(function),
        header.gc and f"gc {quote(header.gc)}",
        *[f"{field} {constant.type} {constant.text}" for field, constant in header.constants().items()],
    )
    if function.is_declaration:
        return _words("declare", *_attachments(function), signature)
    return _words("define", signature, *_attachments(function))


def _words(*words: str | None) -> str:
    return " ".join(filter(None, words))


def _keywords(item: Global) -> list[str | None]:
    header = item._header
    return [
        None if header.linkage == "external" else header.linkage,
        "dso_local" if header.is_dso_local else None,
        None if header.visibility == "default" else header.visibility,
        header.dll_storage,
    ]


def _placement(item: Global) -> list[str | None]:
    header, comdat = item._header, item._header.comdat
    return [
        header.section and f"section {quote(header.section)}",
        header.partition and f"partition {quote(header.partition)}",
        None if comdat is None else "comdat" if comdat.name == item.name else f"comdat({comdat.text})",
        f"align {header.align}" if header.align else None,
    ]


def _attachments(item: Global) -> list[str]:
    return [f"!{kind} {node}" for kind, node in item._header.attachments]
