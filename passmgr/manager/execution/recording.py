"""Work that was done elsewhere: `record` describes all that came of it, and `replay` does the same without the passes.

A recording is plain data. Whatever cannot be described exactly, a failure included, gives a `Refusal` in its place,
and the work is then done again for real, in its turn.
"""

from __future__ import annotations

import functools
import io
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, NamedTuple, TextIO

from passmgr.ir import Function
from passmgr.ir.internals import ModuleCheckpoint, header_of
from passmgr.manager.bases import Level
from passmgr.manager.events import Instrument, Report, notes_diverted
from passmgr.manager.execution import transport
from passmgr.manager.execution.outcomes import Outcome, Traces, Work
from passmgr.manager.execution.session import Session
from passmgr.manager.execution.transport import Additions, FunctionText
from passmgr.manager.execution.turns import perform

Message = tuple[str | int, Any]
"""Text for "stdout" or "stderr", or a note for the instrument with that number."""


class Recording(NamedTuple):
    """All that came of a piece of work."""

    outcome: Outcome
    functions: list[FunctionText]
    additions: Additions
    messages: list[Message]


class Refusal(NamedTuple):
    """Why there is no recording. If it `spoils` the others, the work changed what they may have seen."""

    reason: str
    spoils: bool = False


def record(session: Session, work: Work, instruments: Sequence[Instrument]) -> Recording | Refusal:
    """Do the work with its messages held back, describe it, and leave the module as it was."""
    mark, saved = ModuleCheckpoint(session.module), [function.copy() for function in work.functions]
    revisions = [function.revision for function in work.functions]
    try:
        with session.reporting_to(Report()), _held_back(instruments) as messages:
            keeper = session.active_keeper
            outcome, traces = keeper.perform(work) if keeper else perform(session, work)
        if traces.reaches_outside if _edits_headers(work) else mark.edited:
            return Refusal("a pass changed a global outside its own unit", spoils=True)
        texts = traces.texts or [
            FunctionText.of(each, header_of(old), each.revision != at)
            for each, old, at in zip(work.functions, saved, revisions, strict=True)
        ]
        return _obstacle(work, outcome, traces, mark, texts, messages) or Recording(
            outcome, texts, Additions.since(mark), messages
        )
    except (Exception, SystemExit):
        return Refusal("a pass failed in a worker, and is run again to report it")
    finally:
        for function, copy in zip(work.functions, saved, strict=True):
            if not function.is_erased:
                function.restore(copy)
        mark.remove_additions()


def replay(session: Session, work: Work, recording: Recording, instruments: Sequence[Any]) -> Callable[[], None]:
    """Add and say what the work did. The functions themselves change when the result is called."""
    numbers = recording.additions.add_nodes_to(session.module)
    session.report._absorb(recording.outcome.report)
    for channel, message in recording.messages:
        if isinstance(channel, int):
            instruments[channel].receive(message)
        elif stream := getattr(sys, channel):
            stream.write(message)

    def install() -> None:
        for function, text in zip(work.functions, recording.functions, strict=True):
            text.install(function, numbers, session.checks.verify)
            session.unchecked.pop(function, None)

    return install


def _edits_headers(work: Work) -> bool:
    return work.stage.level == Level.CGSCC


def _obstacle(
    work: Work,
    outcome: Outcome,
    traces: Traces,
    mark: ModuleCheckpoint,
    texts: list[FunctionText],
    messages: list[Message],
) -> Refusal | None:
    report, added = outcome.report, mark.added
    if outcome.effects and (_edits_headers(work) or outcome.wait_at != len(work.stage.nodes)):
        return Refusal("a pass added effects, which later passes must know of in every function", spoils=True)
    if not all(isinstance(each, Function) and each.is_declaration for each in added):
        # A component sees the users of its callees, and a new definition may be one.
        return Refusal("a pass added a variable or a definition", spoils=_edits_headers(work))
    if report.failures:
        return Refusal("a pass failed in a worker, and is run again to report it")
    if any(map(transport.has_block_addresses, work.functions, texts)):
        return Refusal("the function takes the address of a block")
    if (messages or report.printed or report.remarks) and mark.added_nodes:
        return Refusal("a pass added metadata, whose numbers in what was printed would differ")
    return None


@contextmanager
def _held_back(instruments: Sequence[Instrument]) -> Iterator[list[Message]]:
    messages: list[Message] = []

    def keep(channel: str | int, message: Any) -> None:
        messages.append((channel, message))

    with ExitStack() as stack:
        for number, instrument in enumerate(instruments):
            stack.enter_context(notes_diverted(instrument, functools.partial(keep, number)))
        stack.enter_context(redirect_stdout(_Stream(sys.stdout, functools.partial(keep, "stdout"))))
        stack.enter_context(redirect_stderr(_Stream(sys.stderr, functools.partial(keep, "stderr"))))
        yield messages


class _Stream(io.TextIOBase):
    """Stands in for a standard stream."""

    def __init__(self, stream: TextIO | None, keep: Callable[[str], None]) -> None:
        self._stream = stream
        self._keep = keep

    def write(self, text: str) -> int:
        self._keep(text)
        return len(text)

    def isatty(self) -> bool:
        return self._stream is not None and self._stream.isatty()
