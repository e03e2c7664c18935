"""Copies the part of the metadata graph that a copy of some code cannot share with the original."""

from __future__ import annotations

import re
from collections.abc import Callable

from passmgr.ir.metadata.nodes import MDNode
from passmgr.ir.metadata.table import Metadata

_REFERENCE = re.compile(r'"[^"]*"|(![0-9]+)')


class MetadataMap:
    """Maps nodes to their counterparts, as LLVM's `MapMetadata` does. Each node is mapped once, and circles are fine.

    `counterpart` is asked about each node that is met. It answers with the node to use instead, which may be that very
    node, or with None. A node that gets None is copied if `renew` accepts it or if any of its operands changes.
    """

    def __init__(
        self,
        metadata: Metadata,
        counterpart: Callable[[MDNode], MDNode | None],
        renew: Callable[[MDNode], bool] = lambda node: False,
    ) -> None:
        self._metadata = metadata
        self._counterpart = counterpart
        self._renew = renew
        self._mapped: dict[str, str] = {}

    def __call__(self, node: MDNode) -> MDNode:
        """The node to use in the copy."""
        return self._metadata.node(self.map_text(node.text))

    def map_text(self, text: str) -> str:
        """The same for a node that is given as text, as `Instruction.get_metadata` and debug records give it."""
        if text not in self._mapped and text.startswith("!"):
            self._map_from(text)
        return self._mapped.get(text, text)

    def _map_from(self, root: str) -> None:
        table, mapped = self._metadata, self._mapped
        referrers: dict[str, list[str]] = {root: []}
        open_nodes: dict[str, None] = {}
        changing, pending = [], [root]
        while pending:
            text = pending.pop()
            if text not in mapped and (answer := self._counterpart(table.node(text))) is not None:
                mapped[text] = answer.text
            if text in mapped:
                if mapped[text] != text:
                    changing.append(text)
                continue
            open_nodes[text] = None
            if self._renew(table.node(text)):
                changing.append(text)
            table._note("node", text)
            for operand in filter(None, _REFERENCE.findall(table._text_of(text))):
                if operand not in referrers:
                    pending.append(operand)
                referrers.setdefault(operand, []).append(text)

        changed = set(changing)
        while changing:
            fresh = [text for text in referrers[changing.pop()] if text not in changed]
            changed.update(fresh)
            changing += fresh
        copied = [text for text in open_nodes if text in changed]
        mapped.update({text: table._reserve() if text in changed else text for text in open_nodes})
        for text in copied:
            table._define(mapped[text], replace_references(table._text_of(text), mapped.__getitem__))


def replace_references(text: str, renumber: Callable[[str], str]) -> str:
    """A piece of IR with each `!5` in it replaced. Strings are left alone."""
    return _REFERENCE.sub(lambda found: renumber(found[1]) if found[1] else found[0], text)
