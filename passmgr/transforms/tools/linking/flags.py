"""Merges module flags, each as its behavior says (LangRef, "Module Flags Metadata")."""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.errors import IRError
from passmgr.ir import ConstantInt, MDNode, MDOperand, Metadata, ModuleFlag
from passmgr.ir.metadata.table import read_flag


def merge_flags(metadata: Metadata, lists: Sequence[tuple[str, Sequence[MDNode]]]) -> list[MDNode]:
    """The flags of the linked module, given the path and the flags of each module."""
    merged: dict[str, MDNode] = {}
    origins: dict[str, list[str]] = {}
    required: list[MDNode] = []
    for path, nodes in lists:
        for node in nodes:
            found = read_flag(node)
            if found is None:
                raise IRError(f"{path} has a module flag that is not well formed: {node!r}")
            key, flag = found
            if flag.behavior == "require":
                required += [] if any(_same(node, other) for other in required) else [node]
                continue
            chosen = _merge(metadata, merged[key], node) if key in merged else node
            if chosen is None:
                raise IRError(f"cannot link {origins[key][0]} and {path}: they disagree on the module flag '{key}'")
            merged[key] = chosen
            origins.setdefault(key, []).append(path)
    for key, node in merged.items():
        flag = _flag(node)
        if flag.behavior == "min" and len(origins[key]) < len(lists) and isinstance(flag.value, ConstantInt):
            merged[key] = metadata.make_tuple(*node.operands[:2], ConstantInt(flag.value.type, 0))
    return [*merged.values(), *required]


def _merge(metadata: Metadata, first: MDNode, second: MDNode) -> MDNode | None:
    old, new = _flag(first), _flag(second)
    behaviors = {old.behavior, new.behavior}
    if "override" in behaviors and len(behaviors) == 2:
        return first if old.behavior == "override" else second
    if behaviors - {"warning"} in ({"min"}, {"max"}):
        if not (isinstance(old.value, ConstantInt) and isinstance(new.value, ConstantInt)):
            return None
        value = (min if "min" in behaviors else max)(old.value, new.value, key=lambda number: number.value)
        return metadata.make_tuple(*(second if old.behavior == "warning" else first).operands[:2], value)
    if len(behaviors) == 2:
        return None
    if old.behavior.startswith("append") and isinstance(old.value, MDNode) and isinstance(new.value, MDNode):
        listed = list(old.value.operands)
        for operand in new.value.operands:
            if old.behavior == "append" or not any(_same(operand, other) for other in listed):
                listed.append(operand)
        return metadata.make_tuple(*first.operands[:2], metadata.make_tuple(*listed))
    return first if old.behavior == "warning" or _same(old.value, new.value) else None


def _flag(node: MDNode) -> ModuleFlag:
    found = read_flag(node)
    assert found is not None
    return found[1]


def _same(first: MDOperand, second: MDOperand) -> bool:
    """Whether LLVM would make the two into one as it reads them."""
    pending, seen = [(first, second)], set()
    while pending:
        one, other = pair = pending.pop()
        if one == other or pair in seen:
            continue
        seen.add(pair)
        if not (isinstance(one, MDNode) and isinstance(other, MDNode)) or one.is_distinct or other.is_distinct:
            return False
        if (one.kind, list(one.fields), len(one.operands)) != (other.kind, list(other.fields), len(other.operands)):
            return False
        pending += zip(one.operands, other.operands, strict=True)
    return True
