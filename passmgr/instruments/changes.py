"""What a pass did to the text of the IR.

Removing `%3` renumbers every later value, and a plain diff would then show the whole function as changed. So the
text after a pass is printed with the numbers from before it, and new values get numbers that were not in use.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable
from typing import NamedTuple

from passmgr.instruments.diffs import compare
from passmgr.ir import Function, GlobalAlias, GlobalVariable, Module
from passmgr.ir.basics.demangling import names_of
from passmgr.ir.basics.spelling import read_name
from passmgr.ir.functions.names import HeldNames, Names
from passmgr.ir.internals import ModuleCheckpoint, contents, edit_count
from passmgr.ir.text.global_text import format_variable
from passmgr.ir.text.printing import format_function
from passmgr.manager.events import PassRun, held_names, note_names
from passmgr.manager.execution.transport import is_defined

GLOBALS = "[module]"
"""Stands for all of a module but its definitions."""


class Listing(NamedTuple):
    """The text of a function or of the globals, with the revisions that it holds for."""

    lines: list[str]
    names: Names
    function: Function | None = None
    revisions: tuple[int, int] = (0, 0)


class Change(NamedTuple):
    """What a pass did to one unit: every line before and after, each behind its mark."""

    unit: str
    """A function's name as it is spelled, or `GLOBALS`."""
    marked: list[str]
    after: Listing


_NOTHING = Listing([], Names())


class Watcher:
    """Call `before` and `after` around a pass. If `functions` names any, the rest of the module is ignored."""

    def __init__(self, functions: Collection[str] = ()) -> None:
        self._functions = functions
        # By whether the run is on a function, since a module pass may run function passes.
        self._listings: dict[bool, dict[str, Listing]] = {True: {}, False: {}}
        self._mark: ModuleCheckpoint | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return Watcher, (self._functions,)

    def before(self, run: PassRun) -> None:
        """Take the text of what the pass may change."""
        earlier = self._listings[run.function is not None]
        listings = self._listings[run.function is not None] = {}
        for function in chosen_functions(run, self._functions):
            known = earlier.get(function.text[1:], _NOTHING)
            listing = listings[function.text[1:]] = known if _is_current(known, function) else listing_of(function)
            note_names(run, function, listing.names)
        if _is_wide(run) and not self._functions:
            listings[GLOBALS] = globals_of(run.module)
        self._mark = None if run.component is None else ModuleCheckpoint(run.module)

    def start_of(self, run: PassRun) -> dict[str, Listing]:
        """The text that `before` took."""
        return self._listings[run.function is not None]

    def after(self, run: PassRun) -> list[Change]:
        """How each function, and the rest of the module, has changed."""
        if not run.changed:
            return []
        listings, self._listings[run.function is not None] = self._listings[run.function is not None], {}
        now = {GLOBALS: globals_of(run.module)} if GLOBALS in listings else {}
        added = self._mark.added if self._mark else []
        defined = [each for each in added if isinstance(each, Function) and not each.is_declaration]
        for function in [*chosen_functions(run, self._functions), *chosen(defined, self._functions)]:
            known = listings.get(function.text[1:], _NOTHING)
            is_same = _is_current(known, function)
            now[function.text[1:]] = known if is_same else listing_of(function, held_names(run, function))
        sides = ((unit, listings.get(unit, _NOTHING), now.get(unit, _NOTHING)) for unit in now | listings)
        return [Change(unit, compare(a.lines, b.lines), b) for unit, a, b in sides if a.lines != b.lines]


def chosen_functions(run: PassRun, names: Collection[str]) -> list[Function]:
    """The definitions that a pass may change, less those that a filter leaves out."""
    return chosen(run.module.definitions if _is_wide(run) else own_functions(run), names)


def own_functions(run: PassRun) -> list[Function]:
    """The function that a pass works on, or those of its component that are still defined."""
    functions = [run.function] if run.function is not None else list(run.component or ())
    return [function for function in functions if is_defined(function)]


def _is_wide(run: PassRun) -> bool:
    """Whether the pass may change any part of the module."""
    return not getattr(run.pass_, "parallel", False) if run.component else run.function is None


def name_set(given: Iterable[str]) -> frozenset[str]:
    return frozenset([given] if isinstance(given, str) else given)


def chosen(functions: Iterable[Function], names: Collection[str]) -> list[Function]:
    """The functions that a filter names: as the IR spells them, by their symbols, or as the source does."""
    return [function for function in functions if not names or not _aliases(function.text).isdisjoint(names)]


@functools.lru_cache(maxsize=1 << 16)
def _aliases(text: str) -> frozenset[str]:
    return frozenset([text[1:], *names_of(read_name(text[1:]) or text[1:])])


def listing_of(function: Function, held: HeldNames | None = None) -> Listing:
    names = Names(function) if held is None else held
    if held is not None:
        held.follow_renames()
    return Listing(_lines(format_function(function, names)), names, function, _revisions(function))


def _is_current(listing: Listing, function: Function) -> bool:
    return listing.function is function and listing.revisions == _revisions(function)


def _revisions(function: Function) -> tuple[int, int]:
    return function.revision, edit_count(function.module)


def globals_of(module: Module) -> Listing:
    lines = []
    for item in contents(module):
        if isinstance(item, GlobalVariable | GlobalAlias):
            lines += _lines(format_variable(item))
        elif not isinstance(item, Function) or item.is_declaration:
            lines += _lines(str(item))
    return Listing(lines + list(filter(None, _lines(str(module.metadata)))), Names())


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")
