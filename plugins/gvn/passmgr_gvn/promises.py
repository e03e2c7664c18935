"""What an instruction promises beyond its operation, and how to weaken that so that it can stand in for another."""

from __future__ import annotations

from collections.abc import Hashable
from functools import lru_cache

from passmgr.ir import (
    Attributes,
    BinaryOp,
    Call,
    Cast,
    ExtractElement,
    ExtractValue,
    FCmp,
    FNeg,
    GetElementPtr,
    ICmp,
    InsertElement,
    InsertValue,
    Instruction,
    Select,
    ShuffleVector,
)


def _leaves(kind: type[Instruction]) -> set[type[Instruction]]:
    return {leaf for child in kind.__subclasses__() for leaf in _leaves(child)} or {kind}


COMPUTING = frozenset(
    _leaves(BinaryOp)
    | _leaves(Cast)
    | {ICmp, FCmp, FNeg, Select, GetElementPtr, ExtractValue, InsertValue, ExtractElement, InsertElement, ShuffleVector}
)
"""The instructions whose result follows from their operands alone."""

# A result that breaks one of these is poison or less precise, where another instruction's would not be. Metadata such
# as `!tbaa` and `!noundef` is different: to break it is undefined behaviour, so it stays true of what does not move.
_VALUE_METADATA = ("range", "nonnull", "align", "nofpclass", "fpmath", "noalias.addrspace")
_VALUE_ATTRIBUTES = ("range", "nonnull", "align", "nofpclass")
_CHECKED_ATTRIBUTES = ("noundef", "dereferenceable", "dereferenceable_or_null")


def call_signature(call: Call) -> Hashable:
    """All that two calls must share to be one, besides their operands."""
    details = call.details
    lists = (details.return_attributes, *details.argument_attributes)
    return details.element_type, details.convention, tuple(map(_essential, lists))


@lru_cache(maxsize=1024)
def _essential(attributes: Attributes) -> Attributes:
    return attributes if attributes.has("byval") else attributes.without(*_VALUE_ATTRIBUTES, *_CHECKED_ATTRIBUTES)


def weaken(kept: Instruction, other: Instruction | None) -> None:
    """Leave an instruction only the flags, metadata and attributes that `other` has too; with None, none."""
    if kept.details.flags and (other is None or other.details is not kept.details):
        if other is None:
            kept.set_flags(())
        else:
            kept.intersect_flags(other)
    metadata = kept.metadata
    for kind in _VALUE_METADATA if metadata else ():
        is_checked = "noundef" in metadata and kind != "fpmath"
        if kind in metadata and not is_checked and (other is None or other.get_metadata(kind) != metadata[kind]):
            kept.set_metadata(kind, None)
    if isinstance(kept, Call):
        details = kept.details
        theirs = None if other is None else other.details
        kept.set_details(
            details._replace(
                return_attributes=_shared(details.return_attributes, theirs.return_attributes if theirs else None),
                argument_attributes=tuple(
                    _shared(mine, theirs.argument_attributes[index] if theirs else None)
                    for index, mine in enumerate(details.argument_attributes)
                ),
            )
        )


def _shared(mine: Attributes, theirs: Attributes | None) -> Attributes:
    if mine.has("noundef") or mine.has("byval"):
        return mine
    return mine.without(*(name for name in _VALUE_ATTRIBUTES if theirs is None or theirs.get(name) != mine.get(name)))
