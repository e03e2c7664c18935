"""Carries what passes count, remark and print to the report and the instruments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, cast

from passmgr.ir import Block, Constant, DILocation, Function, Instruction, MDNode, Value
from passmgr.ir.functions.names import Names
from passmgr.ir.text.printing import format_instruction
from passmgr.manager.events import PassRun, Printed, Remark, Report, held_names, note_names
from passmgr.manager.plugins.registry import hook_manager

if TYPE_CHECKING:
    from passmgr.manager.bases import RemarkKind

_KINDS = ("passed", "missed", "analysis")
_FARTHEST_LOCATION = 32


class Hooks:
    """The instruments' hooks. One that nobody implements is None, and so costs only a test."""

    def __init__(self, instruments: Sequence[object] = ()) -> None:
        relay = hook_manager(instruments).hook if instruments else None

        def caller(name: str) -> Callable[..., Any] | None:
            hook = relay and getattr(relay, f"passmgr_{name}")
            return hook if hook and hook.get_hookimpls() else None

        self.run_started = caller("run_started")
        self.run_finished = caller("run_finished")
        self.skip_pass = caller("skip_pass")
        self.pass_skipped = caller("pass_skipped")
        self.before_pass = caller("before_pass")
        self.after_pass = caller("after_pass")
        self.pass_failed = caller("pass_failed")
        self.analysis_event = caller("analysis_event")
        self.remark = caller("remark")
        self.printed = caller("printed")
        self.check_change = caller("check_change")
        self.ran_serially = caller("ran_serially")
        self.watch_passes = any((self.skip_pass, self.pass_skipped, self.before_pass, self.after_pass))


class RunListener:
    """Listens to whichever pass is running."""

    def __init__(self, report: Report, hooks: Hooks, keeps_remarks: bool) -> None:
        self.report = report
        self.wants_remarks = keeps_remarks or hooks.remark is not None
        self.pass_name = ""
        self.function: Function | None = None
        self.pipeline_runner: Callable[[Any, list[Function]], bool] = lambda pipeline, functions: False
        self.said: list[Remark | Printed] | None = None
        """Collects what is said, for the cache."""
        self._hooks = hooks
        self._keeps_remarks = keeps_remarks
        self._run: PassRun | None = None
        self._named: dict[tuple[Function, int], Names] = {}

    def hear(self, run: PassRun) -> PassRun | None:
        """Take what is said for the words of this pass. Return the run that it is inside, for `return_to`."""
        outer = self._run
        self.return_to(run)
        if self.wants_remarks:
            self._note_names(run)
        return outer

    def return_to(self, run: PassRun | None) -> None:
        """Listen again to a pass that has had others run."""
        self._run = run
        self.pass_name, self.function = ("", None) if run is None else (run.pass_.name, run.function)

    def count(self, name: str, amount: int) -> None:
        self.report.statistics[self.pass_name, name] += amount

    def remark(self, text: str, at: Instruction | Block | None, kind: RemarkKind) -> None:
        if kind not in _KINDS:
            raise ValueError(f"the kind of a remark is one of {', '.join(_KINDS)}, not {kind!r}")
        function, shown = self.function, ""
        location: MDNode | None = None
        if at is not None and not at.is_erased:
            function = at.function
            names = held_names(self._run, function) if self._run else Names(function)
            shown = names[at] if isinstance(at, Block) else format_instruction(at, names)
            location = _location_near(at)
        elif isinstance(at, Instruction) and function is not None and (node := at.get_metadata("dbg")):
            location = function.module.metadata.node(node)
        name = None if function is None else function.name
        self.say(Remark(kind, self.pass_name, name, text, shown, str(location or "")))

    def print(self, printed: Printed) -> None:
        self.say(printed)

    def say(self, said: Remark | Printed) -> None:
        """Pass on what a pass has said, now or in an earlier run."""
        if self.said is not None:
            self.said.append(said)
        if isinstance(said, Printed):
            self.report.printed.append(said)
            if self._hooks.printed:
                self._hooks.printed(printed=said)
            return
        if self._keeps_remarks:
            self.report.remarks.append(said)
        if self._hooks.remark:
            self._hooks.remark(remark=said)

    def run_pipeline(self, pipeline: Any, functions: list[Function]) -> bool:
        return self.pipeline_runner(pipeline, functions)

    def name_of(self, value: Value) -> str:
        if isinstance(value, Constant) or self._run is None:
            return Names()[value]
        is_placed = not (isinstance(value, Instruction) and value.is_erased)
        function = cast("Instruction", value).function if is_placed else self._run.function
        return Names()[value] if function is None else held_names(self._run, function)[value]

    def _note_names(self, run: PassRun) -> None:
        """Naming walks a function, so the names are used again until it changes."""
        earlier, self._named = self._named, {}
        for function in [run.function] if run.function else run.component or ():
            key = function, function.revision
            self._named[key] = earlier[key] if key in earlier else Names(function)
            note_names(run, function, self._named[key])


def _location_near(place: Instruction | Block) -> DILocation | None:
    """The source line of an instruction or, as for a phi or a block, that of the next one which has a line."""
    instruction = place.first if isinstance(place, Block) else place
    for _ in range(_FARTHEST_LOCATION):
        if instruction is None:
            break
        if (location := instruction.location) and location.line:
            return location
        instruction = instruction.next
    return None
