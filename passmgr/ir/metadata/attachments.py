"""The nodes that are attached to an instruction or a global, which are stored as text."""

from __future__ import annotations

import re
from typing import NoReturn

from passmgr.errors import IRError
from passmgr.ir.basics.spelling import split_list
from passmgr.ir.metadata.nodes import MDNode
from passmgr.ir.metadata.table import Metadata

_KIND = re.compile(r"[-a-zA-Z$._\\][-a-zA-Z$._0-9\\]*")
_NODE = re.compile(r"![0-9]+|!\s*\{.*\}|!\w+\s*\(.*\)", re.DOTALL)


class Attachments(dict[str, str]):
    """A snapshot of what is attached. It is a `dict`, which can be dumped as JSON, but refuses an assignment."""

    __slots__ = ()

    def __setitem__(self, kind: str, node: object = None) -> NoReturn:
        raise IRError(f"cannot assign the attachment '{kind}' here: use set_metadata")

    __delitem__ = __setitem__

    def __reduce__(self) -> tuple[type, tuple[dict[str, str]]]:
        return dict, (dict(self),)


def checked_attachment(table: Metadata | None, kind: str, node: MDNode | str) -> str:
    """The text of a node that is to be attached. `table` is the module's metadata, if the module is known."""
    if not isinstance(kind, str) or not _KIND.fullmatch(kind):
        raise IRError(f"{kind!r} is not a kind of attachment, as 'dbg' and 'llvm.loop' are")
    if isinstance(node, MDNode):
        if table is not None and node.metadata is not table:
            raise IRError(f"cannot attach {node!r}: it belongs to another module")
        return node.text
    if table is not None and isinstance(node, str) and node in table._nodes:
        return node
    if not isinstance(node, str) or not _NODE.fullmatch(node):
        raise IRError(f"cannot attach {node!r}: it is not a metadata node")
    return table.node(node).text if table is not None and node[1:].isdecimal() else node


def read_attachments(text: str) -> dict[str, str]:
    """Each kind with its node, from text such as ", !tbaa !5, !dbg !7"."""
    items = split_list(text[2:]) if "{" in text or "(" in text else text[2:].split(", ")
    return {kind[1:]: node for kind, _, node in (item.partition(" ") for item in items)}
