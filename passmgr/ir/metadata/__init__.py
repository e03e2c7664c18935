"""Metadata as a graph of nodes, with typed views of debug info. See docs/metadata.md."""

from passmgr.ir.metadata.debug_info import (
    DICompileUnit,
    DIFile,
    DILocation,
    DIScope,
    DISubprogram,
    DIType,
    DIVariable,
    SourceLocation,
)
from passmgr.ir.metadata.mapping import MetadataMap
from passmgr.ir.metadata.nodes import MDKeyword, MDNode, MDOperand
from passmgr.ir.metadata.table import Metadata, ModuleFlag

__all__ = [
    "DICompileUnit",
    "DIFile",
    "DILocation",
    "DIScope",
    "DISubprogram",
    "DIType",
    "DIVariable",
    "MDKeyword",
    "MDNode",
    "MDOperand",
    "Metadata",
    "MetadataMap",
    "ModuleFlag",
    "SourceLocation",
]
