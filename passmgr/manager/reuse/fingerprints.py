"""Digests of a stage, and of the code that runs it.

Code is known by the contents of its files: all of passmgr, of each plugin, and of whatever their sources import. Only
an installed library, which nobody edits in place, is known by the size and the time of its first file.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import hashlib
import importlib.util
import itertools
import os
import re
import sys
import time
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from weakref import WeakKeyDictionary

from passmgr.ir.semantics.custom import registered_intrinsics
from passmgr.lazy import IMPORTED_AT
from passmgr.manager.bases import Analysis, Component
from passmgr.manager.cache.providers import Provider
from passmgr.manager.pipelines.nodes import Stage, tasks_in
from passmgr.manager.reuse.descriptions import Uncacheable, digest_of
from passmgr.manager.reuse.questions import plain_text

_IMPORT = re.compile(rb"\n[ \t]*+(?:from[ \t]+(\w+)[\w.]*+[ \t]+import\b|import[ \t]+([\w., \t]+))")
_INSTALLED = ("site-packages", "dist-packages")
_LARGEST_READ = 1 << 20
_PROCESS = f"{os.getpid()} {time.time_ns()}"
_serials: WeakKeyDictionary[type, int] = WeakKeyDictionary()
_next_serial = itertools.count()


def providers_of(stage: Stage) -> list[Provider]:
    """Every analysis that the stage may come to use."""
    found = list(dict.fromkeys(each for task in tasks_in(stage.nodes) for each in task.declared.values()))
    for provider in found:
        found += [each for each in dict.fromkeys(provider.declared.values()) if each not in found]
    return found


class Code:
    """The code of some plugins. Each package is read once."""

    def __init__(self, plugins: Iterable[object]) -> None:
        self._plugins = [each.__name__ if isinstance(each, ModuleType) else _home(each) for each in plugins if each]
        self._packages: dict[str, tuple[str, list[str], bool]] = {}

    def digest_of_stage(self, stage: Stage) -> str:
        """All that decides what a stage does, but for the module."""
        tasks = tasks_in(stage.nodes)
        for task in tasks:
            if not task.is_cacheable:
                raise Uncacheable(f"the pass '{task.pass_.name}' does not say `cacheable = True`")
        if stage.serial_task:
            raise Uncacheable(f"the pass '{stage.serial_task.pass_.name}' says `parallel = False`")
        parts: list[Component] = [*(task.pass_ for task in tasks), *(each.analysis for each in providers_of(stage))]
        kinds = list(dict.fromkeys(kind for part in parts for kind in type(part).__mro__))
        words = [sys.version, sys.byteorder, stage.text, *map(_state_of, parts), *(str(each.key) for each in tasks)]
        code: list[object] = [*kinds]
        for intrinsic in registered_intrinsics():
            facts = [getattr(intrinsic, field.name) for field in dataclasses.fields(intrinsic)]
            words += [getattr(each, "__qualname__", "") if callable(each) else str(each) for each in facts]
            code += filter(callable, facts)
        homes = {_home(each).partition(".")[0] for each in code} - sys.stdlib_module_names
        roots = sorted({"passmgr", *homes, *(name.partition(".")[0] for name in self._plugins)})
        own = set(roots)
        is_exact = not any("<locals>" in kind.__qualname__ for kind in kinds)
        for root in roots:
            if root not in self._packages:
                self._packages[root] = self._read(root, root in own)
            digest, imported, is_as_imported = self._packages[root]
            words.append(digest)
            is_exact &= is_as_imported
            roots += [name for name in imported if name not in roots]
        if not is_exact:  # The files do not say what runs, so the results are for these very classes alone.
            words += [_PROCESS, *(str(_serials.setdefault(kind, next(_next_serial))) for kind in kinds[:-1])]
        return digest_of(*words)

    def _read(self, root: str, is_plugin: bool) -> tuple[str, list[str], bool]:
        """A digest of a package, what it imports, and whether its files are sure to be the code that runs."""
        places = _places(root)
        digest, imported, is_exact = hashlib.sha256(), set[str](), bool(places) or not is_plugin
        # A plugin that is given by its path is compiled afresh for each manager.
        is_reloaded = root.startswith("_passmgr_plugin_")
        for place in places:
            is_library = not is_plugin and any(word in place.parts for word in _INSTALLED)
            prefix = str(place)
            for file in itertools.islice(_files_in(prefix), 1 if is_library else None):
                try:
                    status = os.stat(file)
                    contents = f"{status.st_size} {status.st_mtime_ns}".encode()
                    if not is_library and status.st_size <= _LARGEST_READ:
                        with open(file, "rb", buffering=0) as opened:
                            contents = opened.read()
                except OSError as error:
                    raise Uncacheable(f"cannot read {file}: {error.strerror}") from None
                digest.update(os.fsencode(f"{file.removeprefix(prefix)} {len(contents)} ") + contents)
                if is_reloaded:
                    is_exact &= getattr(sys.modules.get(root), "__source_digest__", None) == hash(contents)
                else:
                    is_exact &= not IMPORTED_AT <= status.st_mtime <= time.time()
                if file.endswith(".py") and root != "passmgr":
                    imported |= _imports_of(contents)
        return digest.hexdigest(), sorted(filter(None, imported - sys.stdlib_module_names)), is_exact


@functools.lru_cache(maxsize=1024)
def _imports_of(source: bytes) -> frozenset[str]:
    """The top-level packages that a file may import, also inside a function."""
    listed = b",".join(found[1] or found[2] for found in _IMPORT.finditer(b"\n" + source.removeprefix(BOM_UTF8)))
    return frozenset(re.split(r"[.\s]", name.strip())[0] for name in listed.decode().split(","))


def _home(plugin: object) -> str:
    return str(getattr(plugin, "__module__", None) or type(plugin).__module__)


def _places(root: str) -> list[Path]:
    """The folders of a package, or the file of a module."""
    if (module := sys.modules.get(root)) is not None:
        folders, file = getattr(module, "__path__", None), getattr(module, "__file__", None)
    elif (spec := importlib.util.find_spec(root)) is not None:
        folders, file = spec.submodule_search_locations, spec.origin
    else:
        return []
    return [Path(each) for each in folders or [file] if each and os.path.exists(each)]


def _files_in(place: str) -> Iterator[str]:
    if not os.path.isdir(place):
        yield place
    for folder, inner, names in os.walk(place):
        inner[:] = sorted(name for name in inner if name != "__pycache__" and not name.startswith("."))
        yield from (os.path.join(folder, name) for name in sorted(names) if not name.startswith("."))


def _state_of(part: Component) -> str:
    """Its class, its options, and whatever else it was given when it was made."""
    state = {name: _plain(value) for name, value in vars(part).items() if name != "_listeners"}
    try:
        return f"{type(part).__qualname__} {part.name} {plain_text(state)}"
    except Uncacheable as error:
        raise Uncacheable(f"'{part.name}' holds something that cannot be compared: {error}") from None


def _plain(value: object) -> object:
    if isinstance(value, Analysis):
        return value.name  # The stage requires it, and so it is described anyway.
    if isinstance(value, enum.Enum | os.PathLike):
        return repr(value)
    if hasattr(value, "model_dump_json"):
        return value.model_dump_json()
    if dataclasses.is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return value
