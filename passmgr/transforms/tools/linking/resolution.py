"""Decides which definition each name stands for, by LangRef's rules for linkage and comdats."""

from __future__ import annotations

from typing import cast

from passmgr.errors import IRError
from passmgr.ir import Comdat, Function, FunctionType, Global, GlobalAlias, GlobalVariable, Module

# Of two globals with one name, the one with the higher rank wins. A declaration has rank 1.
_RANKS = {"extern_weak": 0, "available_externally": 2, "linkonce": 3, "linkonce_odr": 3, "weak": 4, "weak_odr": 4}
_RANKS |= {"common": 5, "external": 6}
_VISIBILITIES = ("hidden", "protected", "default")
_UNNAMED_ADDR = (None, "local_unnamed_addr", "unnamed_addr")


class Resolution:
    """The linker's choices for some modules. It edits them, so they must be copies."""

    def __init__(self, units: list[Module]) -> None:
        self.names: dict[Global, str] = {}
        """The globals that need another name."""
        self.appending: dict[str, list[Global]] = {}
        """The parts of each appending array."""
        self._taken = {item.name for unit in units for item in unit.globals}
        for item in [item for unit in units for item in unit.globals if not item.name and not item.is_local]:
            item.name = self._fresh("anon")  # A global with no name stands for no other.
        self._rivals: dict[str, list[Global]] = {}
        self._winners: dict[str, Global] = {}
        self._discarded = _members_of_losing_comdats(units)
        for unit in units:
            self._choose(unit)
        for unit in units:
            self._keep_aliasees(unit)
        self._name_locals(units)

    def keeps(self, item: Global) -> bool:
        """Whether a global goes into the linked module."""
        return item.is_local or item.linkage == "appending" or self._winners[item.name] is item

    def finish(self, linked: Module) -> None:
        """Weaken each winner by what its rivals said of it, and drop what only lost comdats needed."""
        for name, rivals in self._rivals.items():
            item = linked.get(name)
            if item is not None and len(rivals) > 1:
                _weaken(item, rivals)
        names = [self.names.get(item, item.name) for item in self._discarded if item.is_local]
        pending = dict.fromkeys(filter(None, map(linked.get, names)))
        spare = set(pending)
        while pending:
            item, _ = pending.popitem()
            if not item.is_erased and not linked.is_used(item):
                pending.update({each: None for each in item.references if each in spare})
                linked.remove(item)

    def _choose(self, unit: Module) -> None:
        for list_name in ("constructors", "destructors"):
            entries = getattr(unit, list_name)
            if any(entry.data in self._discarded for entry in entries):  # Or a variable would be initialised twice.
                setattr(unit, list_name, [entry for entry in entries if entry.data not in self._discarded])
        for item in unit.globals:
            if item.linkage == "appending":
                self.appending.setdefault(item.name, []).append(item)
            elif not item.is_local:
                self._rivals.setdefault(item.name, []).append(item)
                held = self._winners.setdefault(item.name, item)
                if held is not item and self._beats(item, held):
                    self._winners[item.name] = item

    def _beats(self, item: Global, held: Global) -> bool:
        rank, held_rank = self._rank(item), self._rank(held)
        if rank == held_rank == _RANKS["external"]:
            raise IRError(f"cannot link {held.module.path} and {item.module.path}: both define {item.text}")
        return _size(item) > _size(held) if rank == held_rank == _RANKS["common"] else rank > held_rank

    def _rank(self, item: Global) -> int:
        is_declared = item.is_declaration and item.linkage != "extern_weak"
        return 1 if is_declared or item in self._discarded else _RANKS[item.linkage]

    def _keep_aliasees(self, unit: Module) -> None:
        """An alias names its own module's definition, even one that loses. And a lost comdat defines nothing."""
        pending = [item for item in unit.globals if item in self._discarded and self.keeps(item)]
        pending += [each for alias in unit.aliases if self.keeps(alias) for each in self._losers_behind(alias)]
        while pending:
            item = pending.pop()
            if not item.is_local:
                self._make_local(item)
                pending += self._losers_behind(item) if isinstance(item, GlobalAlias) else []
            if item.comdat is not None:
                item.comdat = None

    def _losers_behind(self, alias: GlobalAlias) -> list[Global]:
        return [item for item in alias.references if not self.keeps(item)]

    def _make_local(self, item: Global) -> None:
        """Give the name, and all uses but those by aliases, to a new declaration."""
        unit, name = item.module, item.name
        item.name, item.linkage = self._fresh(name), "internal"
        type = item.value_type if isinstance(item, GlobalVariable | GlobalAlias) else cast(Function, item).function_type
        stand_in: Global
        if isinstance(type, FunctionType):
            stand_in = unit.declare(name, type)
        else:
            stand_in = unit.declare_global(name, type, thread_local=item.thread_local)
        item.replace_uses(stand_in, lambda user: not isinstance(user, GlobalAlias))
        self._rivals[name].remove(item)
        self._discarded[item] = None
        if self._winners[name] is item:
            self._winners[name] = stand_in

    def _name_locals(self, units: list[Module]) -> None:
        used = {"", *self._winners, *self.appending}
        for item in [item for unit in units for item in unit.globals if item.is_local or item.linkage == "appending"]:
            if item.name not in used:
                used.add(item.name)
            elif item.comdat is not None and item.comdat.name == item.name:
                item.name = self._fresh(item.name)  # In text, a bare `comdat` would follow the new name.
            else:
                self.names[item] = self._fresh(item.name or "anon")

    def _fresh(self, name: str) -> str:
        suffix = len(self._taken)
        while f"{name}.{suffix}" in self._taken:
            suffix += 1
        self._taken.add(f"{name}.{suffix}")
        return f"{name}.{suffix}"


def _members_of_losing_comdats(units: list[Module]) -> dict[Global, None]:
    chosen: dict[str, tuple[Module, Comdat]] = {}
    lost: dict[Global, None] = {}
    for unit in units:
        for comdat in unit.comdats:
            holder, held = chosen.setdefault(comdat.name, (unit, comdat))
            if held is comdat or held.selection == comdat.selection == "nodeduplicate":
                continue
            selections = {held.selection, comdat.selection}
            old, new = holder.get(comdat.name), unit.get(comdat.name)
            if selections <= {"any", "largest"}:
                if "largest" in selections and _size(new) > _size(old):
                    chosen[comdat.name], comdat = (unit, comdat), held
            elif (
                len(selections) > 1
                or _size(old) != _size(new)
                or ("exactmatch" in selections and _contents(old) != _contents(new))
            ):
                raise IRError(f"cannot link {holder.path} and {unit.path}: they disagree on the comdat {comdat.text}")
            lost.update({item: None for item in comdat.members if isinstance(item, Global)})
    for alias in [alias for unit in units for alias in unit.aliases if not alias.is_ifunc]:
        if any(item in lost for item in alias.references):
            lost[alias] = None
    return lost


def _weaken(item: Global, rivals: list[Global]) -> None:
    item.unnamed_addr = min((rival.unnamed_addr for rival in rivals), key=_UNNAMED_ADDR.index)
    if item.dll_storage is None:
        item.visibility = min((rival.visibility for rival in rivals), key=_VISIBILITIES.index)
    # A lost comdat may have held the copy that other modules count on, as that of an explicit instantiation.
    if item.linkage.startswith("linkonce") and any(each.linkage.startswith("weak") for each in rivals):
        item.linkage = item.linkage.replace("linkonce", "weak")
    if isinstance(item, GlobalVariable):
        if item.is_declaration:
            item.is_constant = all(isinstance(rival, GlobalVariable) and rival.is_constant for rival in rivals)
        elif item.linkage == "common":
            item.align = max(rival.align or 0 for rival in rivals) or None


def _size(item: Global | None) -> int:
    return item.module.layout.alloc_size(item.value_type) or 0 if isinstance(item, GlobalVariable) else 0


def _contents(item: Global | None) -> str | None:
    return item.initializer.text if isinstance(item, GlobalVariable) and item.initializer else None
