"""Printing the IR around passes, whole or as a diff."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TextIO

from passmgr.hooks import hookimpl
from passmgr.instruments.changes import Change, Watcher, chosen, chosen_functions, name_set, own_functions
from passmgr.instruments.diffs import unified
from passmgr.instruments.output import Writer, unit_name, wants_color
from passmgr.manager.errors import PipelineError, did_you_mean
from passmgr.manager.events import PassRun
from passmgr.manager.manager import PassManager, setup_of
from passmgr.manager.pipelines.nodes import tasks_in


class PrintIR(Writer):
    """Prints the IR before and after the named passes; True names them all.

    `functions` limits it to the functions of those names, and `only_changed` to after the runs that changed something.
    """

    def __init__(
        self,
        *,
        before: Iterable[str] | bool = (),
        after: Iterable[str] | bool = (),
        functions: Iterable[str] = (),
        only_changed: bool = False,
        file: TextIO | None = None,
    ) -> None:
        super().__init__(file=file)
        self._before, self._after = (True if given is True else name_set(given or ()) for given in (before, after))
        self._functions = name_set(functions)
        self._only_changed = only_changed

    @hookimpl
    def passmgr_run_started(self, manager: PassManager) -> None:
        known = {*setup_of(manager).registry.passes, *(task.pass_.name for task in tasks_in(setup_of(manager).nodes))}
        for passes in (self._before, self._after):
            if not isinstance(passes, bool) and (unknown := sorted(passes - known)):
                hint = did_you_mean(unknown[0], known) or "; `passmgr list` shows the passes"
                raise PipelineError(f"cannot print the IR around the unknown pass '{unknown[0]}'{hint}")

    @hookimpl
    def passmgr_before_pass(self, run: PassRun) -> None:
        self._dump("Before", run, self._before)

    @hookimpl
    def passmgr_after_pass(self, run: PassRun) -> None:
        if run.changed or not self._only_changed:
            self._dump("After", run, self._after)

    def _dump(self, when: str, run: PassRun, passes: frozenset[str] | bool) -> None:
        if passes if isinstance(passes, bool) else run.name in passes:
            whole = run.function is None and run.component is None and not self._functions
            shown = (
                chosen(own_functions(run), self._functions) if run.component else chosen_functions(run, self._functions)
            )
            if text := str(run.module) if whole else "\n".join(map(str, shown)):
                self.post(f"; *** IR Dump {when} {run.text} on {unit_name(run)} ***\n{text}")


class PrintChanges(Writer):
    """Prints a diff for each pass that changes the IR. Unless `color` says, it is coloured on a terminal."""

    def __init__(self, *, functions: Iterable[str] = (), color: bool | None = None, file: TextIO | None = None) -> None:
        super().__init__(file=file)
        self._watcher = Watcher(name_set(functions))
        self._color = wants_color(file or sys.stderr) if color is None else color

    @hookimpl
    def passmgr_before_pass(self, run: PassRun) -> None:
        self._watcher.before(run)

    @hookimpl
    def passmgr_after_pass(self, run: PassRun) -> None:
        for change in self._watcher.after(run):
            self.post(format_change(run, change, self._color))


def format_change(run: PassRun, change: Change, color: bool) -> str:
    heading = f"*** IR Dump After {run.text} on {change.unit if run.loop is None else run.unit} ***"
    return (f"\x1b[1m{heading}\x1b[0m\n" if color else f"{heading}\n") + unified(change.marked, color)
