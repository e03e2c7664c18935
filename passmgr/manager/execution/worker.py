"""What a worker process does: take a function through a stage, and describe all that came of it.

Each function finds the module as it was when the stage began, since whatever its passes add is taken out again.
Anything that cannot be described exactly, a failure included, gives no outcome; the main process then does that
function itself, in its turn.
"""

from __future__ import annotations

import functools
import io
import pickle
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, TextIO

from passmgr.ir import Function
from passmgr.ir.internals import ModuleCheckpoint, body_of
from passmgr.manager.events import Instrument, Report
from passmgr.manager.execution.runner import Runner
from passmgr.manager.execution.transport import Body, print_body
from passmgr.manager.pipelines.plan import Stage, tasks_in


class Outcome(NamedTuple):
    body: Body
    changed: bool
    report: Report
    messages: list[tuple[str | int, Any]]
    """In order: text for "stdout" or "stderr", and notes for the instrument with that number."""
    declarations: list[tuple[str, str]]
    """The name and text of each function that was declared."""
    metadata: list[tuple[str, str]]
    """The number, in this worker, and the text of each node that was added."""


class Worker:
    def __init__(self, runner: Runner, stage: Stage, instruments: Sequence[Instrument]) -> None:
        self._runner = runner
        self._stage = stage
        self._module = runner.module
        self._functions = runner.module.definitions
        self._revisions = [function.revision for function in self._functions]
        self._edits = runner.module._edits
        self._state = self._state_of_passes()
        self._spoiled = False
        self._messages: list[tuple[str | int, Any]] = []
        for number, instrument in enumerate(instruments):
            instrument._outbox = functools.partial(self._record, number)
        sys.stdout = _Recorder(sys.stdout, functools.partial(self._record, "stdout"))
        sys.stderr = _Recorder(sys.stderr, functools.partial(self._record, "stderr"))

    def __call__(self, indices: list[int]) -> dict[int, bytes | None] | None:
        """The pickled outcomes of these definitions; None if a pass has changed more than its own function."""
        if self._spoiled:
            return None
        outcomes = {index: self._attempt(index) for index in indices}
        self._spoiled = (
            self._module._edits != self._edits
            or self._revisions != [function.revision for function in self._functions]
            or self._state != self._state_of_passes()
        )
        return None if self._spoiled else outcomes

    def _state_of_passes(self) -> str:
        """A pass that numbers its probes, say, and forgot `parallel = False`, would count anew in each worker."""
        return repr(
            [(vars(task.pass_) | {"_listeners": 0}, vars(type(task.pass_))) for task in tasks_in(self._stage.nodes)]
        )

    def _record(self, channel: str | int, message: Any) -> None:
        self._messages.append((channel, message))

    def _attempt(self, index: int) -> bytes | None:
        function, module = self._functions[index], self._module
        saved, revision = function.copy(), function.revision
        checkpoint = ModuleCheckpoint(module)
        self._messages = []
        self._runner.use_report(Report())
        try:
            self._runner.run_function(self._stage, function)
            outcome = self._describe(function, function.revision != revision, checkpoint)
            return None if outcome is None else pickle.dumps(outcome)
        except BaseException:
            return None
        finally:
            checkpoint.remove_additions()
            function.restore(saved)
            self._revisions[index] = function.revision

    def _describe(self, function: Function, changed: bool, checkpoint: ModuleCheckpoint) -> Outcome | None:
        report = self._runner.report
        added = checkpoint.added
        declared = [item for item in added if isinstance(item, Function) and item.is_declaration]
        new_nodes = checkpoint.added_nodes
        body = print_body(function)
        if report.failures or len(declared) < len(added):
            return None
        # `blockaddress` constants, in other functions too, are tied to the main process's own blocks.
        if body_of(function).addressed or "blockaddress" in body.text:
            return None
        # New nodes get other numbers in the main process, and only the body can be renumbered.
        if new_nodes and (self._messages or report.printed or report.remarks):
            return None
        return Outcome(body, changed, report, self._messages, [(new.name, str(new)) for new in declared], new_nodes)


class _Recorder(io.TextIOBase):
    """Stands in for a standard stream."""

    def __init__(self, stream: TextIO | None, record: Any) -> None:
        self._is_terminal = stream is not None and stream.isatty()
        self._record = record

    def write(self, text: str) -> int:
        self._record(text)
        return len(text)

    def isatty(self) -> bool:
        return self._is_terminal
