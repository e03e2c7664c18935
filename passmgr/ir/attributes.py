"""Attribute lists, and the memory effects that they promise."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from passmgr.errors import IRError

_ATTRIBUTE = re.compile(r'("[^"]*"|[\w#-]+)\s*(?:=\s*(.*)|\((.*)\)|(.*))', re.DOTALL)


class Access(NamedTuple):
    """Whether some memory may be read, and whether it may be written."""

    reads: bool
    writes: bool

    def meet(self, other: Access) -> Access:
        return Access(self.reads and other.reads, self.writes and other.writes)

    def join(self, other: Access) -> Access:
        return Access(self.reads or other.reads, self.writes or other.writes)


class MemoryEffects(NamedTuple):
    """What a call may do through its pointer arguments, to memory that the module cannot name, and to the rest."""

    arguments: Access
    inaccessible: Access
    other: Access

    @property
    def reads(self) -> bool:
        return self.arguments.reads or self.inaccessible.reads or self.other.reads

    @property
    def writes(self) -> bool:
        return self.arguments.writes or self.inaccessible.writes or self.other.writes

    def meet(self, other: MemoryEffects) -> MemoryEffects:
        if other is ANY_EFFECTS or self is ANY_EFFECTS:
            return other if self is ANY_EFFECTS else self
        return MemoryEffects(*map(Access.meet, self, other))


NO_ACCESS, READ, WRITE, READ_WRITE = Access(False, False), Access(True, False), Access(False, True), Access(True, True)
ANY_EFFECTS = MemoryEffects(READ_WRITE, READ_WRITE, READ_WRITE)
_ACCESSES = {"none": NO_ACCESS, "read": READ, "write": WRITE, "readwrite": READ_WRITE}
_OLDER_SPELLINGS = {
    "readnone": MemoryEffects(NO_ACCESS, NO_ACCESS, NO_ACCESS),
    "readonly": MemoryEffects(READ, READ, READ),
    "writeonly": MemoryEffects(WRITE, WRITE, WRITE),
    "argmemonly": MemoryEffects(READ_WRITE, NO_ACCESS, NO_ACCESS),
    "inaccessiblememonly": MemoryEffects(NO_ACCESS, READ_WRITE, NO_ACCESS),
    "inaccessiblemem_or_argmemonly": MemoryEffects(READ_WRITE, READ_WRITE, NO_ACCESS),
}


class Attributes:
    """An immutable list of attributes, each as LLVM spells it: `Attributes(["noundef", "align 8"])`.

    Iterating gives the attributes with groups (`#3`) expanded; `text` keeps the groups as they were written.
    """

    __slots__ = ("_items", "_memory", "_values", "text")

    def __init__(self, items: Iterable[str] = (), groups: Mapping[str, Iterable[str]] | None = None) -> None:
        written = (items,) if isinstance(items, str) else tuple(items)
        self.text = " ".join(written)
        self._items: dict[str, str] = {}
        self._values: dict[str, str] = {}
        self._memory: MemoryEffects | None = None
        for entry in written:
            for item in groups.get(entry, ()) if groups is not None and entry[0] == "#" else (entry,):
                found = _ATTRIBUTE.match(item)
                if found:
                    self._items[found[1]] = item
                    self._values[found[1]] = (found[2] or found[3] or found[4] or "").strip()

    def has(self, name: str) -> bool:
        """Whether the attribute is there. The name of a string attribute includes its quotation marks."""
        return name in self._values

    def get(self, name: str) -> str | None:
        """The attribute's argument: "8" for `align 8`, "none" for `captures(none)`, "" for `noundef`."""
        return self._values.get(name)

    def adding(self, *items: str) -> Attributes:
        """A list with these too, each in place of any attribute of its name."""
        return Attributes(_outside_group(item) for item in (self._items | Attributes(items)._items).values())

    def without(self, *names: str) -> Attributes:
        if not any(name in self._values for name in names):
            return self
        return Attributes(_outside_group(item) for name, item in self._items.items() if name not in names)

    @property
    def memory(self) -> MemoryEffects:
        """The effects that these attributes of a function or a call allow."""
        if self._memory is None:
            spelled = self._values.get("memory")
            effects = ANY_EFFECTS if spelled is None else _read_memory(spelled)
            for name, allowed in _OLDER_SPELLINGS.items():
                if name in self._values:
                    effects = effects.meet(allowed)
            self._memory = effects
        return self._memory

    def __iter__(self) -> Iterator[str]:
        return iter(self._items.values())

    def __bool__(self) -> bool:
        return bool(self.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Attributes) and self.text == other.text and self._values == other._values

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        return f"Attributes({list(self)})"


def checked_attributes(given: Iterable[str]) -> Attributes:
    """Attributes from what a pass assigns: `Attributes`, or a list of words."""
    if isinstance(given, Attributes):
        return given
    items = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if not all(isinstance(item, str) for item in items):
        raise IRError(f"attributes are given as Attributes or a list of str, not {given!r}")
    return Attributes(items)


def _outside_group(item: str) -> str:
    """Two attributes are spelled with `=` inside a group, and otherwise outside."""
    name, _, value = item.partition("=")
    return {"align": f"align {value}", "alignstack": f"alignstack({value})"}.get(name.strip(), item) if value else item


def _read_memory(spelled: str) -> MemoryEffects:
    default = NO_ACCESS
    places: dict[str, Access] = {}
    for part in spelled.split(","):
        place, _, kind = part.rpartition(":")
        access = _ACCESSES.get(kind.strip(), READ_WRITE)
        if place:
            places[place.strip()] = access
        else:
            default = access
    arguments, inaccessible, other = places.pop("argmem", default), places.pop("inaccessiblemem", default), default
    for place, access in places.items():
        if place.startswith("target_mem"):
            inaccessible = inaccessible.join(access)
        else:  # `errnomem`, which a plain load can reach.
            other = other.join(access)
    return MemoryEffects(arguments, inaccessible, other)


NO_ATTRIBUTES = Attributes()
