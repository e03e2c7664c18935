"""The functions that stand for what ami has and LLVM has not. `runtime.ll` gives each a body."""

from __future__ import annotations

from passmgr.ir import I128, VOID, Function, FunctionType, Module

MARK = '"ami-intrinsic"'
BREAKPOINT_NAME = '"ami-name"'
"""The attribute of a call of `ami.brkpt` that holds its name."""
NOTES = "ami"
"""The kind of metadata that holds an instruction's metadata comments, and the key of the others in a module."""

OPERATORS = {"div": "/", "mod": "%", "shl": "<<", "shr": ">>"}

_BINARY = FunctionType(I128, (I128, I128))
_OUTSIDE = "memory(inaccessiblemem: readwrite)"
# What may stop the program is not `willreturn`, so it is neither removed nor moved past a `write`.
SIGNATURES = {
    "div": (_BINARY, ("nounwind", "memory(none)")),
    "mod": (_BINARY, ("nounwind", "memory(none)")),
    "shl": (_BINARY, ("nounwind", "speculatable", "willreturn", "memory(none)")),
    "shr": (_BINARY, ("nounwind", "speculatable", "willreturn", "memory(none)")),
    "read": (FunctionType(I128, ()), ("nounwind", _OUTSIDE)),
    "write": (FunctionType(VOID, (I128,)), ("nounwind", "willreturn", _OUTSIDE)),
    "brkpt": (FunctionType(VOID, ()), ("nounwind", _OUTSIDE)),
    "unassigned": (FunctionType(VOID, ()), ("noreturn", "nounwind", _OUTSIDE)),
}


def declare(module: Module, name: str) -> Function:
    type, attributes = SIGNATURES[name]
    return module.declare(f"ami.{name}", type, (*attributes, MARK))


def intrinsic_name(function: Function | None) -> str | None:
    """Which intrinsic a function is: "div" for `@ami.div`."""
    if function is None or not function.name.startswith("ami.") or not function.attributes.has(MARK):
        return None
    name = function.name[4:]
    return name if name in SIGNATURES and SIGNATURES[name][0] is function.function_type else None
