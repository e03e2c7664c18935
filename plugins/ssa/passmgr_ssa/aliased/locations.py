"""The memory that an access names, and how a write overlaps a read."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Literal, NamedTuple

from passmgr.ir import Alloca, Type, Value
from passmgr_ssa.aliased.versions import Variable


class Overlap(enum.Enum):
    """What a write supplies to a read."""

    NONE = "none"
    MAY_PARTIALLY = "may-partially"
    TOTAL = "total"
    EXACT = "exact"

    @property
    def covers(self) -> bool:
        """Whether the write supplies every byte that is read."""
        return self is Overlap.TOTAL or self is Overlap.EXACT


@dataclass(frozen=True, eq=False)
class Group:
    """Locals that accesses cannot tell apart. `type` is the one that those accesses share, if they do."""

    members: tuple[Alloca, ...]
    type: Type | None


class Location(NamedTuple):
    """Some memory. A "range" is `allocation[low..high)`, where None is a bound that is not known."""

    kind: Literal["range", "Some", "All", "Unknown", "NonLocal", "AllAliased"]
    variable: Variable
    type: Type | None = None
    group: Group | None = None  # Also of a range in a member.
    allocation: Value | None = None
    low: int | None = None
    high: int | None = None
    is_whole: bool = False  # A range that spans its local.

    def overlap(self, read: Location, may_write: bool = False, may_read: bool = False) -> Overlap:
        """How a write here overlaps `read`. A "may" access might not happen, or might touch fewer bytes."""
        found = _overlap(self, read)
        if may_write and found.covers:
            return Overlap.MAY_PARTIALLY
        return Overlap.TOTAL if may_read and found is Overlap.EXACT else found


def _overlap(write: Location, read: Location) -> Overlap:
    if write.variable is not read.variable:
        return Overlap.NONE
    if write.kind == "AllAliased":
        return Overlap.TOTAL
    if write.kind == "Unknown" or read.kind in ("Unknown", "AllAliased"):
        return Overlap.MAY_PARTIALLY
    if write.kind == "NonLocal":
        return Overlap.EXACT if read.kind == "NonLocal" else Overlap.TOTAL if _is_global(read) else Overlap.NONE
    if read.kind == "NonLocal":
        return Overlap.MAY_PARTIALLY if _is_global(write) else Overlap.NONE
    if write.kind == read.kind == "range":
        return _overlap_of_ranges(write, read)
    if write.group is not read.group:
        return Overlap.NONE
    if write.kind == "All":
        return Overlap.EXACT if read.kind == "All" else Overlap.TOTAL
    return Overlap.MAY_PARTIALLY


def _overlap_of_ranges(write: Location, read: Location) -> Overlap:
    if write.allocation is not read.allocation:
        return Overlap.NONE
    if write.low is None or write.high is None or read.low is None or read.high is None:
        return Overlap.TOTAL if write.is_whole else Overlap.MAY_PARTIALLY
    if write.low == read.low and write.high == read.high and write.type is read.type:
        return Overlap.EXACT
    # A whole local covers even a read beyond its end, which would otherwise have no definition.
    if write.is_whole:
        return Overlap.TOTAL
    if write.high <= read.low or read.high <= write.low:
        return Overlap.NONE
    return Overlap.TOTAL if write.low <= read.low and read.high <= write.high else Overlap.MAY_PARTIALLY


def _is_global(location: Location) -> bool:
    return location.kind == "range" and not isinstance(location.allocation, Alloca)
