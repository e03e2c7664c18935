"""The rules of all that lies outside function bodies."""

from __future__ import annotations

from passmgr.ir.function import Function
from passmgr.ir.metadata import DISubprogram, MDNode
from passmgr.ir.module import Module
from passmgr.ir.verifier.findings import DEBUG_INFO, Excusable, Memo
from passmgr.ir.verifier.headers import check_header
from passmgr.ir.verifier.module_metadata import check_module_metadata


def check_outside_bodies(module: Module, memo: Memo) -> None:
    owners: dict[MDNode, Function] = {}
    for function in module.functions:
        if message := check_header(function, memo):
            memo.report(function, message)
        if (module.revision or memo.is_audit) and (message := _check_subprogram(function, owners)):
            memo.report(function, Excusable(message, DEBUG_INFO))
    if message := check_module_metadata(module.metadata):
        memo.report(None, message)


def _check_subprogram(function: Function, owners: dict[MDNode, Function]) -> str | None:
    if function.subprogram is None:
        return None
    node = function.module.metadata.node(function.subprogram)
    if not isinstance(node, DISubprogram):
        return "the !dbg of a function must be a subprogram"
    if function.is_declaration:
        return "a declaration cannot have a distinct subprogram" if node.is_distinct else None
    if not node.is_distinct:
        return "the subprogram of a definition must be distinct"
    if owners.setdefault(node, function) is not function:
        return f"its subprogram is also that of {owners[node].text}"
    return None
