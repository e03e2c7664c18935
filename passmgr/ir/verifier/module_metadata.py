"""The rules of module flags, and of the named metadata that LLVM gives a meaning to."""

from __future__ import annotations

from passmgr.ir.basics.constants import ConstantInt
from passmgr.ir.metadata import MDNode, MDOperand, Metadata
from passmgr.ir.verifier.findings import DEBUG_INFO, Excusable

_REQUIRE, _APPEND, _APPEND_UNIQUE, _MAX, _MIN = 3, 5, 6, 7, 8
_NUMERIC_FLAGS = ("wchar_size", "SemanticInterposition")


def check_module_metadata(table: Metadata) -> str | None:
    if message := _check_flags(table.named("llvm.module.flags")):
        return message
    for name in ("llvm.ident", "llvm.commandline"):
        if not all(len(node.operands) == 1 and isinstance(node.operands[0], str) for node in table.named(name)):
            return f"each node of !{name} must hold one string"
    if any(node.kind != "DICompileUnit" for node in table.named("llvm.dbg.cu")):
        return Excusable("!llvm.dbg.cu can list only compile units", DEBUG_INFO)
    return None


def _check_flags(nodes: tuple[MDNode, ...]) -> str | None:
    values: dict[str, MDOperand] = {}
    required = []
    for node in nodes:
        match node.operands:
            case (ConstantInt(behavior), str(key), value) if 1 <= behavior <= _MIN:
                if problem := _check_value(behavior, key, value):
                    return f'the value of the module flag "{key}" must be {problem}'
                if behavior == _REQUIRE and isinstance(value, MDNode):
                    required.append(value.operands)
                elif key in values:
                    return f'there are two module flags named "{key}"'
                else:
                    values[key] = value
            case _:
                return f"the module flag {node.text} must list a behavior from 1 to {_MIN}, a name and a value"
    for name, wanted in required:
        if not isinstance(name, str) or name not in values or _contents(values[name]) != _contents(wanted):
            return f'the module flag "{name}" does not have the value that another flag requires'
    return None


def _check_value(behavior: int, key: str, value: MDOperand) -> str | None:
    if behavior == _REQUIRE:
        is_pair = isinstance(value, MDNode) and len(value.operands) == 2 and isinstance(value.operands[0], str)
        return None if is_pair else "a name and a value"
    if behavior in (_APPEND, _APPEND_UNIQUE) and not isinstance(value, MDNode):
        return "a node"
    if (behavior in (_MAX, _MIN) or key in _NUMERIC_FLAGS) and not isinstance(value, ConstantInt):
        return "an integer"
    return "0 or more" if behavior == _MIN and isinstance(value, ConstantInt) and value.signed < 0 else None


def _contents(value: MDOperand) -> object:
    """Enough to tell most nodes apart, and never two that LLVM takes to be the same."""
    if isinstance(value, MDNode):
        return [each.kind if isinstance(each, MDNode) else each for each in value.operands]
    return value
