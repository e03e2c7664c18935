"""What the manager tells its caller and its instruments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

if TYPE_CHECKING:
    from passmgr.analyses.callgraph import SCC
    from passmgr.analyses.loops import Loop
    from passmgr.ir import Function, Module, Names
    from passmgr.ir.functions.names import HeldNames
    from passmgr.manager.bases import Pass, RemarkKind
    from passmgr.manager.errors import PassError


@dataclass(slots=True)
class PassRun:
    """One run of one pass. `function` is None for a pass on the module, or on a `component` of the call graph."""

    pass_: Pass
    text: str
    """The pass with its options, as pipeline text."""
    plugin: str
    module: Module
    function: Function | None
    changed: bool = False
    seconds: float = 0.0
    loop: Loop | None = None
    """What a loop pass was given. After the pass it may be out of date."""
    component: SCC | None = None
    """What a cgscc pass was given."""
    unit: str = ""
    """What the pass works on, for people: `f`, `loop %head in function f`, `(f, g)` or `[module]`."""
    verdicts: dict[Function, tuple[str, str]] = field(default_factory=dict, init=False, repr=False)
    """What an instrument that checks changes made of each function, and why. The HTML report shows it."""
    _names: dict[Function, Names] = field(default_factory=dict, init=False, repr=False)
    _header_index: int | None = field(default=None, init=False, repr=False)

    @property
    def name(self) -> str:
        """The name of the pass."""
        return self.pass_.name


@dataclass(frozen=True, slots=True)
class AnalysisEvent:
    """Something that the cache did. `function` is None for a module analysis."""

    kind: Literal["computed", "reused", "kept", "dropped"]
    analysis: str
    function: str | None
    reason: str = ""
    """Why the result was dropped."""
    seconds: float = 0.0
    """How long it took to compute, with the analyses that it asked for."""


@dataclass(frozen=True, slots=True)
class Remark:
    """A pass's word on what it did or declined. `at` is the text of an instruction or the label of a block."""

    kind: RemarkKind
    pass_name: str
    function: str | None
    text: str
    at: str = ""
    location: str = ""
    """`file:line:column` in the source program, when there is debug information."""


@dataclass(frozen=True, slots=True)
class Printed:
    """The output of `print<analysis>` for a function or (when `function` is None) the module."""

    analysis: str
    function: str | None
    result: Any
    """The text, or the JSON value when the manager was asked for JSON."""


@dataclass
class Report:
    """What a run did. But for `serial_reasons` and `reuse`, neither workers nor a cache change it."""

    changed: bool = False
    statistics: Counter[tuple[str, str]] = field(default_factory=Counter)
    """What passes counted, by the name of the pass and of the statistic."""
    hits: Counter[str] = field(default_factory=Counter)
    misses: Counter[str] = field(default_factory=Counter)
    drops: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How often results were dropped, by analysis and reason."""
    printed: list[Printed] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    """Empty unless the manager was made with `remarks=True`."""
    failures: list[PassError] = field(default_factory=list)
    """The failures that `keep_going` went past."""
    warnings: list[str] = field(default_factory=list)
    serial_reasons: Counter[str] = field(default_factory=Counter, compare=False, repr=False)
    """Why work that was meant for workers was done in the main process, and how often."""
    reuse: Counter[str] = field(default_factory=Counter, compare=False, repr=False)
    """With a `cache`: its "hits" and "misses", and each reason for which something was not stored."""

    def _repr_html_(self) -> str:
        from passmgr.manager.notebook import report_tables

        return report_tables(self)

    def _absorb(self, other: Report) -> None:
        self.changed |= other.changed
        for counts, more in zip(self._counters(), other._counters(), strict=True):
            for key, count in more.items():
                counts[key] = counts.get(key, 0) + count
        self.printed += other.printed
        self.remarks += other.remarks
        self.failures += other.failures

    def _counters(self) -> tuple[Counter[Any], ...]:
        return self.statistics, self.hits, self.misses, self.drops


class Instrument:
    """Watches a run through the hooks that it implements, and gives the same output for any number of workers.

    The hooks about a function are called in the process that holds it, on a copy of the instrument if that is a
    worker. What they write to `sys.stdout` and `sys.stderr` comes out in the order of the functions. Anything else
    that must outlast the function is handed to `post`, and reaches `receive` in the main process in that order too.
    """

    parallel: ClassVar[bool] = True
    """Say False if the instrument must see every function in one process, as a counter of passes must."""

    replay_flags: tuple[str, ...] = ()
    """For one that rejects changes: the flags that ask for it, which the command that replays a reproducer needs."""

    _outbox: Callable[[Any], None] | None = None

    def post(self, note: Any) -> None:
        """Send `note`, which must be picklable, to `receive` on the original instrument."""
        (self._outbox or self.receive)(note)

    def receive(self, note: Any) -> None:
        """Take a note that was posted."""


@contextmanager
def notes_diverted(instrument: object, keep: Callable[[Any], None]) -> Iterator[None]:
    """Have what an instrument posts go to `keep`, and not to its `receive`."""
    if not isinstance(instrument, Instrument):
        yield
        return
    outer, instrument._outbox = instrument._outbox, keep
    try:
        yield
    finally:
        instrument._outbox = outer


def failed_loop(run: PassRun) -> int | None:
    """For a loop pass that has failed: where the loop's header is among the blocks of the function as it was."""
    return run._header_index


def note_names(run: PassRun, function: Function, names: Names) -> None:
    """Say how a function's values are spelled as a pass begins."""
    run._names.setdefault(function, names)


def held_names(run: PassRun, function: Function) -> HeldNames:
    """How all that is said about this run of a pass spells a function's values."""
    from passmgr.ir.functions.names import HeldNames, Names

    names = run._names.get(function)
    if not isinstance(names, HeldNames):
        names = run._names[function] = HeldNames(Names(function) if names is None else names)
    return names
