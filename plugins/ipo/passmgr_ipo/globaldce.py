"""Remove the functions, variables and aliases that nothing can reach.

The roots are the definitions that other modules may use, among them `llvm.used` and the constructors. The linker keeps
or drops a comdat as a whole, so one live member keeps the others.
"""

from __future__ import annotations

from collections.abc import Sequence

import passmgr
from passmgr.ir import Comdat, Function, Global, GlobalAlias, GlobalVariable, Module
from passmgr_ipo.linkage import is_discardable


class GlobalDCE(passmgr.ModulePass):
    """Remove the globals that nothing can reach."""

    name = "globaldce"
    adds_effects = False

    def run(self, module: Module, analyses: passmgr.Analyses) -> None:
        """Mark from the roots, and sweep."""
        dead = unreachable_globals(module)
        for item in dead:
            kind = "functions" if isinstance(item, Function) else "aliases" if isinstance(item, GlobalAlias) else None
            self.count(f"{kind or 'variables'} removed")
        remove_globals(dead)


class EliminateAvailableExternally(passmgr.ModulePass):
    """Drop the bodies that were there only to be inlined."""

    name = "elim-avail-extern"
    adds_effects = False

    def run(self, module: Module, analyses: passmgr.Analyses) -> None:
        """Turn each `available_externally` function into a declaration."""
        aliased = {target for alias in module.aliases for target in alias.references}
        for function in module.definitions:
            if function.linkage == "available_externally" and function not in aliased:
                function.delete_body()
                self.count("bodies dropped")


def unreachable_globals(module: Module) -> list[Global]:
    """The globals that no root leads to."""
    groups: dict[Comdat | None, list[Global]] = {}
    for item in module.globals:
        if comdat := comdat_of(item):
            groups.setdefault(comdat, []).append(item)
    pending = [item for item in module.globals if not is_discardable(item)]
    live = set(pending)
    while pending:
        item = pending.pop()
        for other in (*item.references, *groups.pop(comdat_of(item), ())):
            if other not in live:
                live.add(other)
                pending.append(other)
    return [item for item in module.globals if item not in live]


def comdat_of(item: Global) -> Comdat | None:
    """The comdat that a global stands or falls with: for an alias, that of what it names."""
    while isinstance(item, GlobalAlias) and not item.is_ifunc and item.references:
        item = item.references[0]
    return item.comdat


def remove_if_unused(functions: Sequence[Function]) -> None:
    """Remove those of some functions that nothing can reach."""
    for function in reversed(functions):
        alone = function.comdat is None or len(function.comdat.members) == 1
        if alone and is_discardable(function) and not function.module.is_used(function):
            remove_globals([function])


def remove_globals(dead: Sequence[Global]) -> None:
    """Remove globals that only use one another."""
    for item in dead:
        if isinstance(item, Function):
            item.delete_body()
            item.personality = item.prefix = item.prologue = None
        elif isinstance(item, GlobalVariable):
            item.initializer = None
    aliases = {item: None for item in dead if isinstance(item, GlobalAlias)}
    pending = list(aliases)
    while pending:  # One alias may name another.
        alias = pending.pop()
        if not alias.is_erased and not alias.module.is_used(alias):
            pending += [each for each in alias.references if isinstance(each, GlobalAlias) and each in aliases]
            alias.module.remove(alias)
    for item in dead:
        if not item.is_erased:
            item.module.remove(item)
