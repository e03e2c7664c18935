"""Find the pass and the function that break a program.

The test is a shell command, in which {} stands for a file with the module. It exits with 0 if the program is good.

example: passmgr bisect --test 'lli {} | cmp -s - expected.txt' -passes=default in.ll
"""

from __future__ import annotations

import argparse
import bisect
import contextlib
import math
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

from passmgr.cli.console import tell, warn, write_stdout
from passmgr.cli.pipeline_flags import add_pipeline_arguments, make_manager, pipeline_instruments
from passmgr.cli.pipeline_flags import parse_arguments as parse_arguments
from passmgr.errors import Error
from passmgr.hooks import hookimpl
from passmgr.instruments.changes import Watcher
from passmgr.instruments.output import wants_color
from passmgr.instruments.printing import format_change
from passmgr.instruments.reproducers import Reproducers
from passmgr.manager.events import PassRun
from passmgr.manager.execution.failures import described_unit
from passmgr.manager.files import choose_format, encode, read_bytes, write_bytes
from passmgr.manager.plugins.registry import Registry

_LEAST_TIMEOUT = 10.0
_TIMES_SLOWER = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="the module, which must pass the test as it is")
    parser.add_argument("--test", required=True, type=_command, metavar="'COMMAND {}'", help="exits with 0 if good")
    parser.add_argument(
        "--timeout",
        type=_seconds,
        metavar="SECONDS",
        help="a test that takes longer has failed (default: ten times what the input takes, and at least 10)",
    )
    add_pipeline_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.passes is None and arguments.pipeline is None:
        arguments.passes = "default"
    for warning in make_manager(arguments).warnings:
        warn(warning)
    with tempfile.TemporaryDirectory(prefix="passmgr-bisect-") as folder:
        search = _Search(arguments, folder)
        found = search.first_bad_run()
        number = found.number
        guilty = search.optimize(number, watch=True)
    verdict = (
        f"The first bad pass is '{found.text}' (from {found.plugin}) on {found.described}.\n"
        f"The test passes with -opt-bisect-limit={number - 1} and fails with -opt-bisect-limit={number}.\n\n"
    )
    write_stdout(encode(verdict + guilty.diff))
    return 0


class _Edit(NamedTuple):
    number: int
    text: str
    plugin: str
    unit: str
    described: str


class _Probe:
    """Numbers runs as -opt-bisect-limit does, and notes those that change the IR: no other can be the first bad one."""

    def __init__(self, limit: float, watch: bool) -> None:
        self.changes: list[_Edit] = []
        self.holders: set[int] = set()  # The module passes that ran others. Without those they may change nothing.
        self.diff = ""
        self._limit = limit
        self._number = 0
        self._numbers: dict[bool, int] = {}  # Of the running module pass, and of the function pass that it may run.
        self._watcher = Watcher() if watch else None

    @hookimpl
    def passmgr_skip_pass(self) -> str | None:
        self._number += 1
        return "it is past the bisection limit" if self._number > self._limit else None

    @hookimpl
    def passmgr_before_pass(self, run: PassRun) -> None:
        self._numbers[run.function is None] = self._number
        if self._watcher and self._number == self._limit and not run.pass_.required:
            self._watcher.before(run)

    @hookimpl
    def passmgr_after_pass(self, run: PassRun) -> None:
        number = self._numbers[run.function is None]
        if run.changed and not run.pass_.required:
            edit = _Edit(number, run.text, run.plugin, run.unit, described_unit(run))
            bisect.insort(self.changes, edit)
            if number != self._number:
                self.holders.add(number)
            if self._watcher and number == self._limit:
                color = wants_color(sys.stdout)
                self.diff = "".join(format_change(run, change, color) for change in self._watcher.after(run))


class _Search:
    def __init__(self, arguments: argparse.Namespace, folder: str) -> None:
        self._arguments = arguments
        self._data = read_bytes(arguments.input)
        self._format = choose_format(Registry(arguments.load_pass_plugin), arguments.input)
        self._path = os.path.join(folder, "module" + "".join(self._format.suffixes[:1]))
        self._timeout: float | None = arguments.timeout

    def first_bad_run(self) -> _Edit:
        self.optimize(0)
        started = time.monotonic()
        if complaint := self._test("no passes", heard=True):
            raise Error(f"the test fails before any pass is run, so it cannot tell which is wrong: {complaint}")
        self._timeout = self._timeout or max(_LEAST_TIMEOUT, _TIMES_SLOWER * (time.monotonic() - started))

        whole = self.optimize(math.inf)
        changes = whole.changes
        if not self._test("all passes"):
            raise Error("the test passes after the whole pipeline, so there is nothing to find")
        if not changes:
            raise Error("the test passed and then failed, though no pass changed the module; it must be repeatable")

        good, bad = -1, len(changes) - 1
        while bad - good > 1:
            middle = (good + bad) // 2
            edit = changes[middle]
            differing = set(self.optimize(edit.number).changes) ^ set(changes[: middle + 1])
            if any(each.number not in whole.holders for each in differing):
                raise Error("the passes do something else each time that they are run, so they cannot be searched")
            failed = self._test(f"up to ({edit.number}) {edit.text} on {edit.unit}")
            good, bad = (good, middle) if failed else (middle, bad)
        return changes[bad]

    def optimize(self, limit: float, watch: bool = False) -> _Probe:
        """Write the module as the first `limit` runs leave it. The manager is new, since a pass may keep state."""
        probe, module = _Probe(limit, watch), self._format.read(self._data, self._arguments.input)
        with contextlib.redirect_stdout(sys.stderr):
            make_manager(
                self._arguments, instruments=[probe, Reproducers(), *pipeline_instruments(self._arguments)]
            ).run(module)
        write_bytes(self._path, self._format.write(module))
        return probe

    def _test(self, label: str, heard: bool = False) -> str:
        """Only the first test's standard error is shown: it tells of mistakes in the command itself."""
        command = self._arguments.test.replace("{}", shlex.quote(self._path))
        complaint = _complaint(command, self._timeout, None if heard else subprocess.DEVNULL)
        tell(f"{'bad: ' if complaint else 'good:'} {label}")
        return complaint


def _complaint(command: str, timeout: float | None, output: int | None) -> str:
    """What is wrong with the program, or nothing. The shell gets a process group, to end a program that hangs."""
    with subprocess.Popen(
        command, shell=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=output, start_new_session=True
    ) as process:
        try:
            status = process.wait(timeout)
        except subprocess.TimeoutExpired:
            return f"it took more than {timeout:g} seconds"
        finally:
            if process.returncode is None and sys.platform == "win32":
                process.kill()
            elif process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
    return f"it exited with status {status}" if status else ""


def _command(text: str) -> str:
    if "{}" not in text:
        raise argparse.ArgumentTypeError("the command needs a {} to stand for the module's file")
    return text


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a positive number of seconds")
