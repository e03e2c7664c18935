"""Finds plugins through the `passmgr` entry-point group, and keeps what they offer by name.

An installed plugin that is broken is noted in `problems` and the others keep working. One that the caller hands over
is refused with an error instead, since the caller plainly wants it.

A name stays with whoever had it first, unless that plugin yields it. One with `PASSMGR_KEEPS_NAMES` yields all but the
names listed there, so that it can bring an `inline` to users who have their own. What has lost its name is still
found as `DISTRIBUTION.NAME`, and by its plain name in the offers and requirements of the plugins that yield.

A `Deferred` class is imported when its name is looked up, when a second plugin wants that name, or when all are listed.
"""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.metadata
import importlib.util
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import pluggy

from passmgr.errors import Error
from passmgr.formats.base import Format
from passmgr.manager.bases import (
    Analysis,
    CGSCCPass,
    Component,
    FunctionAnalysis,
    FunctionPass,
    LoopPass,
    ModuleAnalysis,
    ModulePass,
    Pass,
)
from passmgr.manager.errors import PluginError, did_you_mean, own_traceback
from passmgr.manager.plugins.hookspecs import API_VERSION, InstrumentHooks, PluginHooks
from passmgr.manager.plugins.offers import LEVELS, PLAIN, STAGES, Command, Deferred, Offer

CORE = "passmgr"
RESERVED_NAMES = ("default", "fixpoint", "function", "module", "print")
NAME = re.compile(r"\w[\w.-]*")

_BASES: dict[str, tuple[type, ...]] = {
    "pass": (FunctionPass, ModulePass, LoopPass, CGSCCPass),
    "analysis": (FunctionAnalysis, ModuleAnalysis),
    "format": (Format,),
}


@dataclass
class Plugin:
    """What one entry point, file or object offers. `source` is its distribution's name or its path."""

    source: str
    hooks: object = None
    distribution: importlib.metadata.Distribution | None = None
    classes: list[tuple[str, Any]] = field(default_factory=list)
    offers: list[Offer] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)

    def yields(self, name: str | None = None) -> bool:
        """Whether it gives way to another plugin that has this name or, with no name, ever does."""
        kept = getattr(self.hooks, "PASSMGR_KEEPS_NAMES", None)
        return kept is not None and name not in kept


class Registry:
    """The installed plugins, and `extra` ones: classes, modules or objects with hooks, and paths of Python files."""

    def __init__(self, extra: Iterable[object] = ()) -> None:
        self.formats: dict[str, type[Format]] = {}
        self._passes: dict[str, type[Pass]] = {}
        self._analyses: dict[str, type[Analysis[Any]]] = {}
        self._deferred: dict[tuple[str, str], tuple[Plugin, Deferred]] = {}
        self.plugins: list[Plugin] = []
        self.problems: list[str] = []
        self.extra: list[object] = []
        self._sources: dict[type, str] = {}
        self._yielding: dict[tuple[str, str], Any] = {}
        self._from_yielding_plugins: set[type] = set()

        for plugin in self._load_installed():
            self.problems += self._admit(plugin)
        self.add(extra)

    @property
    def passes(self) -> dict[str, type[Pass]]:
        """Every pass by its name. This imports them all."""
        self._import_all("pass")
        return self._passes

    @passes.setter
    def passes(self, passes: dict[str, type[Pass]]) -> None:
        self._import_all("pass")
        self._passes = passes

    @property
    def analyses(self) -> dict[str, type[Analysis[Any]]]:
        """Every analysis by its name. This imports them all."""
        self._import_all("analysis")
        return self._analyses

    @analyses.setter
    def analyses(self, analyses: dict[str, type[Analysis[Any]]]) -> None:
        self._import_all("analysis")
        self._analyses = analyses

    def add(self, extra: Iterable[object]) -> None:
        """Load more plugins, and raise `PluginError` for one that cannot be used."""
        for given in [extra] if isinstance(extra, str) else extra:
            self.extra.append(given)
            if refusals := self._admit(_load_given(given)):
                raise PluginError(refusals[0])

    def source_of(self, kind: type) -> str:
        """The distribution or file that a class comes from."""
        self._import_namesake(kind)
        return self._sources.get(kind) or kind.__module__

    def name_of(self, kind: type[Component]) -> str:
        """What pipelines call a pass or an analysis: its name, with its distribution before it if it has yielded."""
        table = self._passes if issubclass(kind, Pass) else self._analyses
        qualified = f"{self.source_of(kind)}.{kind.name}"
        return qualified if table.get(qualified) is kind else kind.name

    def _find(self, kind: str, name: str, asker: Plugin | type | None = None) -> Any:
        """The class that a name means to a plugin, to a class, or to the user; None if there is none."""
        for key in [key for key in self._deferred if key[0] == kind and f".{name}".endswith(f".{key[1]}")]:
            self._import(*key)
        if isinstance(asker, type):
            self._import_namesake(asker)
        yields = asker.yields() if isinstance(asker, Plugin) else asker in self._from_yielding_plugins
        if yields and (kind, name) in self._yielding:
            return self._yielding[kind, name]
        qualified = (each for key, each in self._yielding.items() if key[0] == kind)
        return self._table(kind).get(name) or next(
            (each for each in qualified if name == f"{self.source_of(each)}.{each.name}"), None
        )

    def _table(self, kind: str) -> dict[str, Any]:
        tables: dict[str, dict[str, Any]] = {"pass": self._passes, "analysis": self._analyses, "format": self.formats}
        return tables[kind]

    def _names(self, kind: str) -> list[str]:
        """The names of all passes or of all analyses, found without importing any."""
        return [*self._table(kind), *(name for each, name in self._deferred if each == kind)]

    def _import(self, kind: str, name: str) -> None:
        """Enter the class that has been deferred under this name, if there is one. A broken one is a problem."""
        if (kind, name) in self._deferred:
            plugin, deferred = self._deferred.pop((kind, name))
            self.problems += self._enter(plugin, kind, deferred)

    def _import_all(self, kind: str) -> None:
        for name in self._names(kind):
            self._import(kind, name)

    def _import_namesake(self, offered: type) -> None:
        """A program may import a class by itself, and then ask where it comes from."""
        self._import(_kind_of(offered) or "", getattr(offered, "name", ""))

    def note_on_problems(self) -> str:
        """The tail of a message about a missing name, which a broken plugin may have been meant to provide."""
        return "".join(f"; note that {problem}" for problem in self.problems)

    def _load_installed(self) -> list[Plugin]:
        plugins = []
        for source, entry_point in _entry_points(_search_path()):
            try:
                plugins.append(_collect(Plugin(source, entry_point.load(), entry_point.dist)))
            except (Exception, SystemExit) as error:
                self.problems.append(f"the plugin {source} was not loaded: {_describe(error)}")
        names = [(kind, offered.name) for plugin in plugins for kind, offered in plugin.classes]
        if len(set(names)) < len(names):
            # A name stays with whoever had it first, so that installing a plugin cannot change what a pipeline means.
            plugins.sort(key=_installed_at)
        return plugins

    def _admit(self, plugin: Plugin) -> list[str]:
        """Enter the plugin's classes under their names, and say which names were taken."""
        refusals: list[str] = []
        for kind, offered in plugin.classes:
            self._import(kind, offered.name)
            if isinstance(offered, Deferred) and offered.name not in self._table(kind):
                self._deferred[kind, offered.name] = plugin, offered
            else:
                refusals += self._enter(plugin, kind, offered)
        if plugin.hooks is None or all(plugin.hooks is not other.hooks for other in self.plugins):
            self.plugins.append(plugin)
        return refusals

    def _enter(self, plugin: Plugin, kind: str, offered: Any) -> Iterator[str]:
        """Enter one class, or yield the reason why not."""
        refusal = f"the {kind} '{offered.name}' of the plugin {plugin.source} was not loaded"
        if isinstance(offered, Deferred):
            try:
                offered = _import_deferred(kind, offered)
            except (Exception, SystemExit) as error:
                yield f"{refusal}: {_describe(error)}"
                return
        table, key = self._table(kind), (kind, offered.name)
        holder = table.setdefault(offered.name, offered)
        if plugin.yields():
            self._from_yielding_plugins.add(offered)
        if plugin.yields(offered.name):
            self._yielding.setdefault(key, offered)
        if holder is offered:
            self._sources.setdefault(offered, plugin.source)
        elif plugin.yields(offered.name) or self._yielding.get(key) is holder:
            self._sources.setdefault(offered, plugin.source)
            winner, loser = (holder, offered) if plugin.yields(offered.name) else (offered, holder)
            table[offered.name], table[f"{self.source_of(loser)}.{offered.name}"] = winner, loser
        else:
            yield f"{refusal}: {self.source_of(holder)} has that name"


def installed_plugins() -> Registry:
    """A registry of the installed plugins alone, which is shared, and so only for looking things up."""
    return _registry_on(_search_path())


@functools.lru_cache(maxsize=1)
def _registry_on(search_path: object) -> Registry:
    return Registry()


def hook_manager(implementations: Iterable[object]) -> pluggy.PluginManager:
    """A pluggy manager that calls `implementations` in the order given."""
    manager = pluggy.PluginManager("passmgr")
    manager.add_hookspecs(PluginHooks)
    manager.add_hookspecs(InstrumentHooks)
    for number, implementation in reversed(list(enumerate(implementations))):
        manager.register(
            implementation, f"{getattr(implementation, '__name__', type(implementation).__name__)}#{number}"
        )
    manager.check_pending()
    return manager


def _commands_of(plugin: Plugin) -> list[Command]:
    """The commands that a plugin adds."""
    if not hasattr(plugin.hooks, "passmgr_commands"):
        return []
    commands = [each for answer in hook_manager([plugin.hooks]).hook.passmgr_commands() for each in answer]
    for command in commands:
        if not (isinstance(command, Command) and NAME.fullmatch(command.name)):
            raise PluginError(f"passmgr_commands returned {command!r}, which is not a Command with a plain name")
    return commands


def check_class(kind: str, offered: object) -> None:
    bases = _BASES[kind]
    if not (isinstance(offered, type) and issubclass(offered, bases)):
        raise PluginError(f"{offered!r} is not a subclass of {' or '.join(base.__name__ for base in bases)}")
    name = getattr(offered, "name", None)
    if not (isinstance(name, str) and NAME.fullmatch(name)):
        raise PluginError(f"the {kind} {offered.__name__} needs a `name` of letters, digits, '-', '_' and '.'")
    if kind == "pass" and name in RESERVED_NAMES:
        raise PluginError(f"the pass {offered.__name__} cannot be named '{name}', which is a word of pipelines")
    if not isinstance(getattr(offered, "requires", ()), tuple | list):
        raise PluginError(f"`requires` of {offered.__name__} must be a tuple, as in `requires = (Dominators,)`")


def _import_deferred(kind: str, deferred: Deferred) -> Any:
    module, _, attribute = deferred.target.partition(":")
    found = getattr(importlib.import_module(module), attribute)
    check_class(kind, found)
    if found.name != deferred.name:
        raise PluginError(f"{deferred.target} is named '{found.name}'")
    return found


def _load_given(given: object) -> Plugin:
    if isinstance(given, type) and (kind := _kind_of(given)):
        check_class(kind, given)
        return Plugin(given.__module__, classes=[(kind, given)])
    is_path = isinstance(given, str | os.PathLike)
    source = os.fspath(given) if isinstance(given, str | os.PathLike) else getattr(given, "__name__", repr(given))
    try:
        return _collect(Plugin(source, _import_file(source) if is_path else given))
    except (Exception, SystemExit) as error:
        details = "" if isinstance(error, Error) else "\n" + own_traceback(error)
        raise PluginError(f"the plugin {source} was not loaded: {_describe(error)}{details}".rstrip()) from error


def _import_file(path: str) -> ModuleType:
    if not os.path.isfile(path):
        raise PluginError("there is no such file")
    # Named after its path, so that it shadows no real module and a worker process finds its classes again.
    name = f"_passmgr_plugin_{zlib.crc32(os.fsencode(os.path.abspath(path))):08x}"
    loader = importlib.machinery.SourceFileLoader(name, os.path.abspath(path))
    spec = importlib.util.spec_from_file_location(name, loader.path, loader=loader)
    if spec is None or not path.lower().endswith(".py"):
        raise PluginError("a pass plugin is a Python file, ending in .py")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Compiled afresh: cached bytecode would litter the user's folder, and can miss an edit made within the second.
    with open(path, "rb") as file:
        source = file.read()
    vars(module)["__source_digest__"] = hash(source)  # Tells the cache whether the file is still the code that runs.
    exec(compile(source, os.path.abspath(path), "exec", dont_inherit=True), vars(module))
    return module


def _collect(plugin: Plugin) -> Plugin:
    """Ask the plugin's hooks what it offers. A module with no hook for a kind offers the classes that it defines."""
    wanted = getattr(plugin.hooks, "PASSMGR_API", API_VERSION)
    if wanted != API_VERSION:
        raise PluginError(f"it wants version {wanted!r} of the plugin API, and this passmgr has version {API_VERSION}")
    hooks = hook_manager([plugin.hooks]).hook
    callers = {"pass": hooks.passmgr_passes, "analysis": hooks.passmgr_analyses, "format": hooks.passmgr_formats}
    for kind, caller in callers.items():
        answers = caller() if caller.get_hookimpls() else [_defined_in(plugin.hooks, kind)]
        for answer in answers:
            for offered in answer:
                if kind == "format" or not isinstance(offered, Deferred):
                    check_class(kind, offered)
                plugin.classes.append((kind, offered))
    for answer in hooks.passmgr_default_passes():
        for offer in answer:
            if not isinstance(offer, Offer):
                raise PluginError(f"passmgr_default_passes returned {offer!r}, which is not an Offer")
            if offer.stage not in STAGES:
                hint = did_you_mean(offer.stage, STAGES) or f"; the stages are {', '.join(STAGES)}"
                raise PluginError(f"`default` has no stage '{offer.stage}'{hint}")
            if isinstance(offer.levels, str) or not {PLAIN, *LEVELS}.issuperset(offer.levels):
                raise PluginError(f"the levels of an offer are a tuple of {PLAIN}, {', '.join(LEVELS)}")
            plugin.offers.append(offer)
    plugin.commands = _commands_of(plugin)
    return plugin


def _defined_in(module: object, kind: str) -> list[type]:
    if not isinstance(module, ModuleType):
        return []
    own = [
        value
        for value in vars(module).values()
        if isinstance(value, type) and value.__module__ == module.__name__ and _kind_of(value) == kind
    ]
    # A class with no name is a base for others or, if nothing derives from it, a mistake that is worth reporting.
    bases = {base for value in own for base in value.__mro__[1:]}
    return [value for value in own if "name" in vars(value) or not (value in bases or hasattr(value, "name"))]


def _kind_of(offered: type) -> str | None:
    if issubclass(offered, Component | Format):
        return next((kind for kind, bases in _BASES.items() if issubclass(offered, bases)), None)
    return None


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"


def _installed_at(plugin: Plugin) -> float:
    if plugin.source == CORE or plugin.distribution is None:
        return 0.0
    records = [file for file in plugin.distribution.files or () if file.name == "RECORD"]
    return os.path.getmtime(str(records[0].locate())) if records else float("inf")


def _search_path() -> tuple[tuple[str, int], ...]:
    """Changes when a distribution is installed or removed."""
    return tuple((folder, os.stat(folder or ".").st_mtime_ns) for folder in sys.path if os.path.exists(folder or "."))


@functools.lru_cache(maxsize=1)
def _entry_points(_search_path: object) -> list[tuple[str, importlib.metadata.EntryPoint]]:
    found = [(_distribution_name(point), point) for point in importlib.metadata.entry_points(group="passmgr")]
    return sorted(found, key=lambda pair: (pair[0] != CORE, pair[0], pair[1].name))


def _distribution_name(entry_point: importlib.metadata.EntryPoint) -> str:
    # `Distribution.name` would load the e-mail parser, and run it over each README.
    text = entry_point.dist and (entry_point.dist.read_text("METADATA") or entry_point.dist.read_text("PKG-INFO"))
    found = re.search(r"^Name: *(\S+)", text or "", re.MULTILINE)
    return found[1] if found else entry_point.name
