"""Shrink a failing case, for as long as it shows the same symptom and time remains."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import passmgr
from campaign import checks, subject, tools
from campaign.cases import Case, Fault
from campaign.kinds import KINDS


class _Stop(Exception):
    pass


def reduce(case: Case, fault: Fault, seconds: float, parts: Iterable[str] = ()) -> tuple[Case, Fault]:
    """The smallest case found, and its fault. `parts` are smaller texts to try first."""
    search = _Search(case, fault, time.monotonic() + seconds)
    with contextlib.suppress(_Stop, passmgr.Error):
        if case.kind == "mutants":
            search.drop(lambda text: search.try_(text=text), case.text.splitlines(keepends=True))
            search.drop(lambda text: search.try_(text=text), list(search.case.text))
        else:
            any(search.try_(text=part) for part in parts)
            search.shorten_pipeline()
            search.keep_it_defined()
            if shutil.which(tools.REDUCE):
                search.run_llvm_reduce()
            search.shorten_pipeline()
    return search.case, search.fault


class _Search:
    def __init__(self, case: Case, fault: Fault, deadline: float) -> None:
        self.case = case
        self.fault = fault
        self._deadline = deadline
        self._fills: list[int | None] = []
        self._refused: set[Case] = set()

    def try_(self, text: str | None = None, pipeline: str | None = None, policy: str | None = None) -> bool:
        """Adopt the change if the case still fails."""
        if time.monotonic() > self._deadline:
            raise _Stop
        old = self.case
        new = replace(old, text=old.text if text is None else text, policy=policy or old.policy)
        new = replace(new, pipeline=old.pipeline if pipeline is None else pipeline)
        if new in self._refused:
            return False
        with contextlib.suppress(Exception):  # A candidate so odd that it cannot be judged must not end the campaign.
            try:
                KINDS[new.kind].check(new)
            except Fault as fault:
                if _alike(fault, self.fault) and (new.text == old.text or self._is_defined(new.text)):
                    self.case, self.fault = new, fault
                    return True
        self._refused.add(new)
        return False

    def drop(self, attempt: Callable[[str], bool], pieces: list[str], separator: str = "") -> None:
        """Leave out ever shorter runs of pieces, as in Zeller's delta debugging."""
        length = len(pieces)
        while length:
            for start in reversed(range(0, len(pieces), length)):
                rest = pieces[:start] + pieces[start + length :]
                if attempt(separator.join(rest)):
                    pieces = rest
            length //= 2

    def shorten_pipeline(self) -> None:
        """Drop the passes that do not matter, then apply the first ones to the input."""
        self.try_(policy="precise")
        if self.case.pipeline == "default":
            self.try_(pipeline=_unrolled(subject.manager("default").pipeline))
        if "(" in self.case.pipeline:
            return
        self.drop(lambda pipeline: self.try_(pipeline=pipeline), self.case.pipeline.split(","), ",")
        with contextlib.suppress(Fault):
            while "," in self.case.pipeline:
                first, rest = self.case.pipeline.split(",", 1)
                if not self.try_(text=subject.optimize(replace(self.case, pipeline=first)), pipeline=rest):
                    break

    def keep_it_defined(self) -> None:
        """From here on, refuse a program with undefined behaviour, for which any output is right."""
        if self.fault.symptom in _MISCOMPILES:
            self._fills = checks.fills_that_agree(self.case.text)
            if not self._fills:
                raise _Stop
            self._fills = [None] if None in self._fills else self._fills

    def _is_defined(self, text: str) -> bool:
        return not self._fills or checks.fills_that_agree(text, self._fills) == self._fills

    def run_llvm_reduce(self) -> None:
        """Its test is a script that only passes each file's name to this process, which has everything loaded."""
        with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
            folder = Path(name)
            (questions, ask), (hear, answers) = os.pipe(), os.pipe()
            asked = stack.enter_context(open(questions))
            stack.callback(os.close, answers)
            script = folder / "test"
            script.write_text(
                f'#!/bin/sh\necho "$1" >/dev/fd/{ask}\nread status </dev/fd/{hear}\nexit ${{status:-1}}\n'
            )
            script.chmod(0o700)
            (folder / "input.ll").write_bytes(self.case.data)
            reducer = subprocess.Popen(
                [tools.REDUCE, f"--test={script}", "-o", "output.ll", "input.ll"],
                cwd=folder,
                env=os.environ | {"TMPDIR": name},
                pass_fds=(ask, hear),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            stack.callback(reducer.wait)
            stack.callback(reducer.kill)
            os.close(ask)
            os.close(hear)
            for path in asked:
                fails = self.try_(text=(folder / path.rstrip("\n")).read_text(errors="surrogateescape"))
                os.write(answers, b"0\n" if fails else b"1\n")


_MISCOMPILES = (checks.WRONG_OUTPUT, checks.UNDEFINED)


def _alike(a: Fault, b: Fault) -> bool:
    return a.symptom == b.symptom or (a.symptom in _MISCOMPILES and b.symptom in _MISCOMPILES)


def _unrolled(pipeline: str) -> str:
    return re.sub(r"fixpoint<(\d+)>\(([^()]*)\)", lambda found: ",".join([found[2]] * int(found[1])), pipeline)
