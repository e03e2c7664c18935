"""Carries what passes count, remark and print to the report and the instruments."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from passmgr.ir import Block, Function, Instruction
from passmgr.ir.functions.names import Names
from passmgr.ir.text.printing import format_instruction
from passmgr.manager.events import Printed, Remark, Report
from passmgr.manager.plugins.registry import hook_manager

if TYPE_CHECKING:
    from passmgr.manager.bases import RemarkKind

_KINDS = ("passed", "missed", "analysis")
_VALUES_NAMED_A_REMARK = 2000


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
        self._hooks = hooks
        self._keeps_remarks = keeps_remarks
        self._names = Names()
        self._named: tuple[Function, int] | None = None
        self._allowance = 0

    @contextmanager
    def hearing(self, pass_name: str, function: Function | None) -> Iterator[None]:
        """Take what is said for the words of this pass, and afterwards for those of any pass that it runs in."""
        outer = self.pass_name, self.function
        self.pass_name, self.function, self._named = pass_name, function, None
        try:
            yield
        finally:
            self.pass_name, self.function = outer

    def count(self, name: str, amount: int) -> None:
        if amount:
            self.report.statistics[self.pass_name, name] += amount

    def remark(self, text: str, at: Instruction | Block | None, kind: RemarkKind) -> None:
        if kind not in _KINDS:
            raise ValueError(f"the kind of a remark is one of {', '.join(_KINDS)}, not {kind!r}")
        function, shown, location = self.function, "", None
        if at is not None and not at.is_erased:
            function = at.function
            names = self._names_in(function)
            shown = names[at] if isinstance(at, Block) else format_instruction(at, names)
        if isinstance(at, Instruction) and function is not None and (node := at.metadata.get("dbg")):
            location = function.module.metadata.source_location(node)
        name = None if function is None else function.name
        remark = Remark(kind, self.pass_name, name, text, shown, str(location or ""))
        if self._keeps_remarks:
            self.report.remarks.append(remark)
        if self._hooks.remark:
            self._hooks.remark(remark=remark)

    def print(self, printed: Printed) -> None:
        self.report.printed.append(printed)
        if self._hooks.printed:
            self._hooks.printed(printed=printed)

    def run_pipeline(self, pipeline: Any, functions: list[Function]) -> bool:
        return self.pipeline_runner(pipeline, functions)

    def _names_in(self, function: Function) -> Names:
        """Naming walks the function. In a huge one that is being edited, slightly old names keep the cost linear."""
        self._allowance += _VALUES_NAMED_A_REMARK
        known = self._named is not None and self._named[0] is function
        if not known or (self._named != (function, function.revision) and self._allowance >= len(self._names)):
            self._names, self._named, self._allowance = Names(function), (function, function.revision), 0
        return self._names
