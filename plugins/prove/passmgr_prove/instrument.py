"""Check each change as a pass makes it."""

from __future__ import annotations

import argparse
import json
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path

from passmgr import FileError, Instrument, PassRun, Report, hookimpl
from passmgr.ir import Function
from passmgr_prove.check import Result, prove
from passmgr_prove.options import DEFAULT_BUDGET, DEFAULT_TURNS

_VERDICTS = ("correct", "bounded", "wrong", "unknown")


class Prover(Instrument):
    """Proves each change, and fails the pass that makes a wrong one. The run's statistics count the verdicts.

    `listener` is given the name of the pass, the name of the function and the `Result`. It is called in the main
    process, and in the same order for any number of workers.
    """

    def __init__(
        self,
        listener: Callable[[str, str, Result], None] | None = None,
        *,
        turns: int = DEFAULT_TURNS,
        budget: int = DEFAULT_BUDGET,
    ) -> None:
        self._listener, self._turns, self._budget = listener, turns, budget
        self._counts: Counter[str] = Counter()
        limits = (("turns", turns, DEFAULT_TURNS), ("budget", budget, DEFAULT_BUDGET))
        self.replay_flags = ("--prove", *(f"--prove-{name}={given}" for name, given, usual in limits if given != usual))

    @hookimpl
    def passmgr_check_change(self, run: PassRun, before: Function, after: Function) -> str | None:
        """Object to a wrong change."""
        result = prove(before, after, turns=self._turns, budget=self._budget)
        run.verdicts[after] = result.verdict, result.reason
        self.post((run.name, after.name or after.text, result))
        return f"the change is wrong: {result.explanation}" if result.verdict == "wrong" else None

    def receive(self, note: tuple[str, str, Result]) -> None:
        """Count a verdict, and pass it on."""
        self._counts[note[2].verdict] += 1
        if self._listener is not None:
            self._listener(*note)

    @hookimpl
    def passmgr_run_finished(self, report: Report) -> None:
        """Add the counts to the run's statistics."""
        report.statistics.update({("prove", verdict): count for verdict, count in self._counts.items()})
        self._finish(self._counts)
        self._counts = Counter()

    def _finish(self, counts: Counter[str]) -> None:
        pass


class _CommandLineProver(Prover):
    """It ends with the counts, and writes the verdicts in one piece, since other processes may share the file."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        super().__init__(turns=arguments.prove_turns, budget=arguments.prove_budget)
        self._path: str | None = arguments.prove_json
        self._is_one_of_many = getattr(arguments, "shares_files", False)
        self._lines: list[str] = []
        self._write("ab" if self._is_one_of_many else "wb")

    def receive(self, note: tuple[str, str, Result]) -> None:
        super().receive(note)
        name, function, result = note
        line = {"pass": name, "function": function, "verdict": result.verdict, "reason": result.reason}
        self._lines.append(json.dumps(line) + "\n")

    def _finish(self, counts: Counter[str]) -> None:
        self._write("ab")
        if not self._is_one_of_many:
            _summarize(counts)

    @hookimpl
    def passmgr_batch_finished(self, statistics: Mapping[str, int], failed: int) -> None:
        counts = {verdict: statistics.get(f"prove: {verdict}", 0) for verdict in _VERDICTS}
        _summarize(counts, ", in the files that did not fail" * bool(failed))

    def _write(self, mode: str) -> None:
        data, self._lines = "".join(self._lines), []
        if self._path == "-":
            sys.stdout.write(data)
        elif self._path is not None:
            try:
                with Path(self._path).open(mode) as file:
                    file.write(data.encode())
            except OSError as error:
                raise FileError(f"cannot write {self._path}: {error.strerror}") from None


def _summarize(counts: Mapping[str, int], note: str = "") -> None:
    print("passmgr: prove:", ", ".join(f"{counts[verdict]} {verdict}" for verdict in _VERDICTS) + note, file=sys.stderr)


def from_flags(arguments: argparse.Namespace) -> Prover:
    return _CommandLineProver(arguments)
