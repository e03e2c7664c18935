"""What a pass may assume of a global, by its linkage and by how it is used."""

from __future__ import annotations

from passmgr.ir import (
    PTR,
    Argument,
    BlockAddress,
    Constant,
    ConstantAggregate,
    ConstantExpr,
    DataLayout,
    Function,
    Global,
    GlobalVariable,
    Poison,
    Undef,
    Value,
)

_DISCARDABLE = ("internal", "private", "linkonce", "linkonce_odr", "available_externally")
_INEXACT = ("linkonce_odr", "weak_odr", "available_externally")


def is_discardable(item: Global) -> bool:
    """Whether it may be removed once this module has no use for it."""
    return item.linkage in _DISCARDABLE or item.is_declaration


def has_exact_body(function: Function) -> bool:
    """Whether this very body is what runs, so that callers may rely on facts that are drawn from it.

    The linker may take another module's copy of a `linkonce_odr` function. That has the same source, but may still hold
    a load, a store or a throw that was optimised out of this one. And a call of a `nobuiltin` function, such as
    the program's own `operator new`, may be taken to do what the library's does.
    """
    if function.is_declaration or function.is_interposable or function.linkage in _INEXACT:
        return False
    return not function.attributes.has("naked") and not function.attributes.has("nobuiltin")


def has_only_known_calls(function: Function) -> bool:
    """Whether it runs only through direct calls in this module, and a pass may change how they pass values to it."""
    if not function.is_local or any(map(function.attributes.has, ("naked", "optnone", "presplitcoroutine"))):
        return False
    return not function.is_declaration and not function.is_address_taken


def is_private_memory(variable: GlobalVariable) -> bool:
    """Whether only this module's code can reach it. Code elsewhere can find a section by its bounds."""
    return variable.is_local and not variable.is_externally_initialized and variable.section is None


def is_passed_in_memory(parameter: Argument) -> bool:
    """Whether the callee sees another pointer than the caller gave, or one that nothing else may stand for."""
    return any(map(parameter.attributes.has, ("byval", "inalloca", "preallocated", "swifterror")))


def is_same_everywhere(constant: Constant) -> bool:
    """False for the address of a thread's variable, and for that of a block, which only its own function can use."""
    return not any(
        isinstance(part, BlockAddress) or (isinstance(part, Global) and part.thread_local) for part in _parts(constant)
    )


def can_initialize(constant: Constant, layout: DataLayout) -> bool:
    """Whether an object file can hold it: each address in it is a global's plus an offset, at its full width."""
    if not is_same_everywhere(constant) or any(each.dll_storage == "dllimport" for each in globals_in(constant)):
        return False
    pending = [constant]
    while pending:
        part = pending.pop()
        if isinstance(part, ConstantAggregate):
            pending += part.elements
        elif isinstance(part, ConstantExpr) and globals_in(part):
            base, *rest = part.operands
            is_cast = part.opcode in ("ptrtoint", "inttoptr") and PTR in (part.type, base.type)
            is_whole = is_cast and layout.bit_size(part.type) == layout.bit_size(base.type)
            if not (is_whole or part.opcode in ("getelementptr", "add")) or any(map(globals_in, rest)):
                return False
            pending.append(base)
    return True


def has_undef(constant: Constant | None) -> bool:
    """Whether any part of a constant is undef or poison."""
    return constant is not None and any(isinstance(part, Undef | Poison) for part in _parts(constant))


def globals_in(value: Value) -> list[Global]:
    """The globals that a constant is or holds; none for any other value."""
    return [part for part in _parts(value) if isinstance(part, Global)] if isinstance(value, Constant) else []


def _parts(constant: Constant) -> list[Constant]:
    parts, seen = [constant], {constant}
    for part in parts:
        new = [each for each in dict.fromkeys(part.parts) if each not in seen]
        seen.update(new)
        parts += new
    return parts
