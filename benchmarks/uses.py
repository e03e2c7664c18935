"""How the time to edit every global, one at a time, grows when a module has ten times as many."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path

import passmgr
from benchmarks.measure import table
from passmgr.ir import Module

_COUNTS = (2_000, 20_000)


def report(folder: Path, repeat: int) -> None:
    rows = []
    for title, edit in _EDITS.items():
        small, large = (min(_seconds(edit, count) for _ in range(repeat)) for count in _COUNTS)
        rows.append([title, f"{1000 * small:.0f}", f"{1000 * large:.0f}", f"{large / small:.1f}"])
    table("CPU milliseconds to edit every global", ["Edit", *(f"{count:,}" for count in _COUNTS), "Grows"], rows)


def _seconds(edit: Callable[[Module], None], count: int) -> float:
    function = "@g{0} = global i32 0\ndefine internal i32 @f{0}() {{\n  %x = load i32, ptr @g{0}\n  ret i32 %x\n}}\n"
    module = passmgr.parse("".join(map(function.format, range(count))))
    start = time.process_time()
    edit(module)
    return time.process_time() - start


def _remove(module: Module) -> None:
    for function in module.functions:
        module.remove(function)


def _rename(module: Module) -> None:
    for variable in module.variables:
        variable.name += ".new"


def _replace(module: Module) -> None:
    first, *others = module.variables
    for variable in others:
        variable.replace_uses(first)
        module.remove(variable)


_EDITS = {"Remove unused functions": _remove, "Rename variables": _rename, "Replace and remove variables": _replace}
