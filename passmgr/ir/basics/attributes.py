"""Attribute lists, and the memory effects that they promise."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from passmgr.errors import IRError
from passmgr.ir.basics.attribute_names import OF_FUNCTIONS, OF_PARAMETERS
from passmgr.ir.basics.guard import Guarded, put

_ATTRIBUTE = re.compile(r'("[^"]*"|[\w#-]+)\s*(?:=\s*(.*)|\((.*)\)|(.*))', re.DOTALL)


class Access(NamedTuple):
    """Whether some memory may be read, and whether it may be written."""

    reads: bool
    writes: bool

    def meet(self, other: Access) -> Access:
        """What both allow."""
        return Access(self.reads and other.reads, self.writes and other.writes)

    def join(self, other: Access) -> Access:
        """What either allows."""
        return Access(self.reads or other.reads, self.writes or other.writes)


class MemoryEffects(NamedTuple):
    """What a call may do through its pointer arguments, to memory that the module cannot name, and to the rest."""

    arguments: Access
    inaccessible: Access
    other: Access

    @property
    def reads(self) -> bool:
        """Whether any memory may be read."""
        return self.arguments.reads or self.inaccessible.reads or self.other.reads

    @property
    def writes(self) -> bool:
        """Whether any memory may be written."""
        return self.arguments.writes or self.inaccessible.writes or self.other.writes

    def meet(self, other: MemoryEffects) -> MemoryEffects:
        """What both allow."""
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


class Attributes(Guarded):
    """An immutable list of attributes, each as LLVM spells it: `Attributes(["noundef", "align 8"])`.

    Iterating gives the attributes with groups (`#3`) expanded; `text` keeps the groups as they were written.
    """

    __slots__ = ("_items", "_memory", "_values", "text")
    text: str
    _items: dict[str, str]
    _values: dict[str, str]
    _memory: MemoryEffects | None

    def __init__(self, items: Iterable[str] = (), groups: Mapping[str, Iterable[str]] | None = None) -> None:
        written = (items,) if isinstance(items, str) else tuple(items)
        put(self, "text", " ".join(written))
        put(self, "_items", {})
        put(self, "_values", {})
        put(self, "_memory", None)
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
        """A list without the attributes of these names."""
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


def checked_attributes(given: Iterable[str], allowed: frozenset[str], present: Attributes | None = None) -> Attributes:
    """What a pass assigns in place of `present`: `Attributes`, or a list of words whose names are among `allowed`."""
    if not isinstance(given, Attributes):
        items = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
        if not all(isinstance(item, str) and _ATTRIBUTE.match(item) for item in items):
            raise IRError(f"attributes are given as Attributes or a list of words, not {given!r}")
        given = Attributes(map(_outside_group, items))
    if given is present:
        return given
    for name in given._values:
        if name[0] not in '"#' and name not in allowed and not (present and present.has(name)):
            known = name in OF_FUNCTIONS or name in OF_PARAMETERS
            raise IRError(f"the attribute '{name}' cannot stand here" if known else f"'{name}' is not an attribute")
    return given.adding() if "#" in given.text else given  # A group's number may be that of another module.


def checked_per_parameter(given: Iterable[Iterable[str]], present: tuple[Attributes, ...]) -> tuple[Attributes, ...]:
    """What a pass assigns in place of the attributes of each parameter or argument."""
    listed = list(given)
    if len(listed) != len(present):
        raise IRError(f"there must be {len(present)} lists of attributes, one for each parameter; not {len(listed)}")
    return tuple([checked_attributes(new, OF_PARAMETERS, old) for new, old in zip(listed, present, strict=True)])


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
