"""Alias scopes for inlined code."""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.ir import Call, Instruction, Metadata, MetadataMap, MetadataValue

_KINDS = ("alias.scope", "noalias")
_DECLARATION = "experimental.noalias.scope.decl"


def renew_scopes(copies: Sequence[Instruction], metadata: Metadata) -> None:
    """The callee's scopes hold within one call of it, declared or not, so each copy needs scopes of its own."""
    renewed = MetadataMap(metadata, lambda node: None, lambda node: True)
    for instruction in copies:
        for kind in _KINDS:
            if listed := instruction.get_metadata(kind):
                instruction.set_metadata(kind, renewed.map_text(listed))
        if type(instruction) is Call and instruction.intrinsic == _DECLARATION:
            declared = instruction.operands[0]
            if isinstance(declared, MetadataValue):
                instruction.set_operand(0, renewed(metadata.node(declared.text)).as_value())
