"""Run an ami program. It reads integers from standard input, one a line, and writes to standard output.

The exit status is 99 after a run error, such as a division by zero.

example: echo 15 | passmgr run fizzbuzz.ami
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator

from passmgr.cli.console import tell, warn, write_stdout
from passmgr.formats.ami.interpreter import RunError, execute, numbers_in
from passmgr.formats.ami.loader import load
from passmgr.manager.errors import FileError
from passmgr.manager.files import read_bytes

RUN_ERROR = 99


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", help="the ami file")
    parser.add_argument(
        "--breakpoints", action="store_true", help="show the registers at each brkpt, on standard error"
    )


def run(arguments: argparse.Namespace) -> int:
    program = load(read_bytes(arguments.program), arguments.program)
    try:
        for number in execute(program, numbers_in(_input_lines(), warn), _show if arguments.breakpoints else None):
            write_stdout(b"%d\n" % number)
    except RunError as error:
        tell(str(error))
        return RUN_ERROR
    return 0


def _input_lines() -> Iterator[str]:
    if sys.stdin is None:
        return
    try:
        with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False) as lines:
            yield from lines
    except OSError as error:
        raise FileError(f"cannot read standard input: {error.strerror}") from error


def _show(name: str, registers: dict[str, int]) -> None:
    tell("\n".join([f"brkpt !{name}", *(f"    %{register} = {value}" for register, value in registers.items())]))
