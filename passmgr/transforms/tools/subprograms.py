"""Moves debug info with code that goes to another function. Two functions may never share a subprogram."""

from __future__ import annotations

from passmgr.ir import DILocation, DIScope, DISubprogram, DIVariable, Function, MDNode, MetadataMap
from passmgr.transforms.tools.copying import map_attachments

_LOCAL_KINDS = ("DISubprogram", "DILexicalBlock", "DILexicalBlockFile", "DILocalVariable", "DILabel")
_LEADING_TO_LOCALS = ("", "DILocation", "DIImportedEntity", "DIAssignID")


def add_subprogram(function: Function, name: str | None = None, near: Function | None = None) -> DISubprogram | None:
    """Give a function that a pass made debug info of its own, so that a debugger and a backtrace can name it.

    `near` lends its file and line. Without debug info in the module, this does nothing and returns None.
    """
    subprogram = function.module.metadata.make_subprogram(
        name or function.name,
        function.name,
        is_local=function.is_local,
        near=near.debug_info if near else None,
    )
    if subprogram is not None:
        old, function.debug_info = function.debug_info, subprogram
        if old is not None:
            move_debug_info(function, old, subprogram)
        for instruction in function.instructions():
            if instruction.get_metadata("dbg") is None and instruction.opcode in ("call", "invoke", "callbr"):
                instruction.location = subprogram.location()
    return subprogram


def move_debug_info(function: Function, old: DISubprogram, new: DISubprogram | None = None) -> None:
    """Make all that a function's body says of the subprogram `old` speak of `new`, or else of a new copy of `old`.

    Scopes, variables and labels go along. Types, and functions that were inlined, stay shared.
    """

    def counterpart(node: MDNode) -> MDNode | None:
        if node is old:
            return new
        if node.kind in _LEADING_TO_LOCALS:
            return None
        if node.kind not in _LOCAL_KINDS or _subprogram_of(node) is not old:
            return node
        if new is not None and isinstance(node, DIVariable) and node.argument:  # It is no parameter of `new`.
            return node.replacing(arg=None, scope=new)
        return None

    mapping = MetadataMap(function.module.metadata, counterpart, lambda node: node is old or node.kind == "DIAssignID")
    moved = mapping(old)
    function.debug_info = moved if isinstance(moved, DISubprogram) else None
    for instruction in function.instructions():
        map_attachments(instruction, ("dbg", "llvm.loop", "DIAssignID"), mapping)
        for record in instruction.debug_records:
            record.variable, record.location = mapping.map_text(record.variable), mapping.map_text(record.location)
            if record.assignment is not None:
                record.assignment = mapping.map_text(record.assignment[0]), record.assignment[1]


def _subprogram_of(node: MDNode) -> DISubprogram | None:
    scope = node if isinstance(node, DIScope | DILocation) else node.field("scope", DIScope)
    return scope.subprogram if scope else None
