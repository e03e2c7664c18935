"""Where the time goes: as a table, or as a trace for Perfetto."""

from __future__ import annotations

import json
import os
from collections import Counter, defaultdict
from time import perf_counter
from typing import Any, NamedTuple, TextIO

from passmgr.hooks import hookimpl
from passmgr.instruments.output import Writer, banner, save, unit_name
from passmgr.manager.events import AnalysisEvent, Instrument, PassRun
from passmgr.manager.files import StrPath


class Span(NamedTuple):
    """The time that one pass or analysis took on one unit."""

    kind: str
    name: str
    unit: str
    process: int
    start: float
    end: float


class _Stopwatch(Instrument):
    """Gathers a span for each pass and each computed analysis. In one process, a span comes after those inside it."""

    def __init__(self) -> None:
        self._spans: list[Span] = []
        self._run_start = 0.0
        self._pass_starts: dict[bool, float] = {}  # A module pass may run function passes.

    def receive(self, note: Span) -> None:
        self._spans.append(note)

    @hookimpl
    def passmgr_run_started(self) -> None:
        self._spans, self._run_start = [], perf_counter()

    @hookimpl(trylast=True)
    def passmgr_before_pass(self, run: PassRun) -> None:
        self._pass_starts[run.function is None] = perf_counter()

    @hookimpl(tryfirst=True)
    def passmgr_after_pass(self, run: PassRun) -> None:
        start = self._pass_starts[run.function is None]
        self.post(Span("pass", run.text, unit_name(run), os.getpid(), start, start + run.seconds))

    @hookimpl(tryfirst=True)
    def passmgr_analysis_event(self, event: AnalysisEvent) -> None:
        if event.kind == "computed":
            end, unit = perf_counter(), "[module]" if event.function is None else event.function
            self.post(Span("analysis", event.analysis, unit, os.getpid(), end - event.seconds, end))


class TimePasses(_Stopwatch):
    """Prints the time in each pass and each analysis when the run ends. No time is counted twice."""

    def __init__(self, *, file: TextIO | None = None) -> None:
        super().__init__()
        self._writer = Writer(file=file)
        self._serial_reasons: Counter[str] = Counter()

    @hookimpl
    def passmgr_ran_serially(self, reason: str) -> None:
        self._serial_reasons[reason] += 1

    @hookimpl(tryfirst=True)
    def passmgr_run_finished(self, error: BaseException | None) -> None:
        if error is not None:
            return
        elapsed = perf_counter() - self._run_start
        seconds = _own_times(self._spans)
        runs = Counter((span.kind, span.name) for span in self._spans)
        total = sum(seconds.values())
        lines = [
            f"  Total: {total:.4f} seconds in passes and analyses; the run took {elapsed:.4f} by the clock\n",
            f"{'seconds':>10} {'share':>7} {'runs':>8}  name",
        ]
        for (kind, name), own in sorted(seconds.items(), key=lambda row: -row[1]):
            label = name if kind == "pass" else f"{name} (analysis)"
            lines.append(f"{own:10.4f} {own / (total or 1):7.1%} {runs[kind, name]:8}  {label}")
        lines += [f"  Not in a worker ({count}): {reason}" for reason, count in self._serial_reasons.items()]
        self._serial_reasons.clear()
        self._writer.post(banner("Pass execution timing report") + "\n".join(lines) + "\n")


class TimeTrace(_Stopwatch):
    """Writes the run to `path` in Chrome's trace event format, with a track for each process."""

    def __init__(self, path: StrPath) -> None:
        super().__init__()
        self._path = path

    @hookimpl(tryfirst=True)
    def passmgr_run_finished(self, error: BaseException | None) -> None:
        if not isinstance(error, Exception | None):
            return
        spans = [Span("pipeline", "pipeline", "[module]", os.getpid(), self._run_start, perf_counter()), *self._spans]
        tracks = {process: track for track, process in enumerate(dict.fromkeys(span.process for span in spans))}
        events = [_label("process_name", 0, "passmgr")]
        events += [_label("thread_name", track, f"worker {track}" if track else "main") for track in tracks.values()]
        for span in spans:
            start, end = (round((moment - self._run_start) * 1e6) for moment in (span.start, span.end))
            place = {"ph": "X", "pid": 1, "tid": tracks[span.process] + 1, "ts": start, "dur": end - start}
            events.append({"name": span.name, "cat": span.kind, **place, "args": {"detail": span.unit}})
        save(self._path, json.dumps({"traceEvents": events}) + "\n", error)


def _label(kind: str, track: int, name: str) -> dict[str, Any]:
    return {"name": kind, "ph": "M", "pid": 1, "tid": track + 1, "args": {"name": name}}


def _own_times(spans: list[Span]) -> dict[tuple[str, str], float]:
    """The seconds in each pass and analysis, less those in the analyses that it asked for."""
    seconds: dict[tuple[str, str], float] = defaultdict(float)
    outermost: dict[int, list[Span]] = defaultdict(list)
    for span in spans:
        own, earlier = span.end - span.start, outermost[span.process]
        while earlier and span.start < (earlier[-1].start + earlier[-1].end) / 2 < span.end:
            inner = earlier.pop()
            own -= inner.end - inner.start
        earlier.append(span)
        seconds[span.kind, span.name] += max(own, 0.0)
    return seconds
