"""Debug info for inlined code: each location gains the call's at the end of its `inlinedAt` chain."""

from __future__ import annotations

from passmgr.ir import CallBase, DebugRecord, DILocation, Function, Instruction, MDNode, MetadataMap


class InlinedLocations:
    """Restates the debug info of one copy of a callee. If the caller has none, the copy keeps none."""

    def __init__(self, call: CallBase, callee: Function) -> None:
        self._metadata = callee.module.metadata
        subprogram = call.function.debug_info
        self._call = None if subprogram is None else call.location or subprogram.location()
        self._callee_has_info = callee.subprogram is not None
        self._site: DILocation | None = None
        self._moved: dict[MDNode, MDNode] = {}
        self._assignments: dict[str, str] = {}
        self._loops = MetadataMap(self._metadata, self._in_loop_id)
        self.keeps_records = self._call is not None

    def restate(self, instruction: Instruction) -> None:
        """Mend the attachments of a copied instruction."""
        if self._call is None and not self._callee_has_info:
            return
        location = instruction.location
        if self._call is None:
            instruction.set_metadata("dbg", None)
        elif location is not None:
            instruction.set_metadata("dbg", self._inlined(location).text)
        elif instruction.opcode != "alloca" and (not self._callee_has_info or isinstance(instruction, CallBase)):
            instruction.set_metadata("dbg", self._call.text)
        if instruction.is_terminator and (loop := instruction.attachment("llvm.loop")):
            instruction.set_metadata("llvm.loop", self._loops(loop))
        if assignment := instruction.get_metadata("DIAssignID"):
            instruction.set_metadata("DIAssignID", self._renewed(assignment) if self._call else None)

    def restate_record(self, record: DebugRecord) -> None:
        """Mend a copied debug record."""
        location = self._metadata.node(record.location)
        if isinstance(location, DILocation):
            record.location = self._inlined(location).text
        if record.assignment:
            record.assignment = self._renewed(record.assignment[0]), record.assignment[1]

    def _inlined(self, location: DILocation) -> MDNode:
        moved = self._moved
        if location not in moved:
            chain: dict[DILocation, None] = {}
            link: DILocation | None = location
            while link is not None and link not in moved and link not in chain:
                chain[link] = None
                link = link.inlined_at
            outer = moved[link] if link in moved else self._distinct_site()
            for link in reversed(chain):
                outer = moved[link] = link.replacing(inlinedAt=outer)
        return moved[location]

    def _distinct_site(self) -> MDNode:
        """Two calls at one place in the source, as from a macro, must stay two inlined instances."""
        if self._site is None:
            assert self._call is not None
            site = self._call.replacing(distinct=True)
            assert isinstance(site, DILocation)
            self._site = site
        return self._site

    def _in_loop_id(self, node: MDNode) -> MDNode | None:
        if isinstance(node, DILocation):
            return self._inlined(node) if self._call else node
        return node if node.kind else None

    def _renewed(self, assignment: str) -> str:
        if assignment not in self._assignments:
            self._assignments[assignment] = self._metadata.make_node("DIAssignID", distinct=True).text
        return self._assignments[assignment]
