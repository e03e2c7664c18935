"""Chooses a command, imports only that one, and turns errors into messages and exit statuses.

A command is a module of this package with `add_arguments(parser)` and `run(arguments) -> int`.
"""

from __future__ import annotations

import argparse
import atexit
import contextlib
import gc
import importlib
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

from passmgr.errors import Error, ParseError
from passmgr.manager.errors import FileError, did_you_mean

COMMANDS = {
    "opt": "run passes on a module",
    "list": "show the installed passes and analyses",
    "run": "run an ami program",
    "new-plugin": "write a package with a working pass",
    "bisect": "find the pass and the function that break a program",
    "batch": "run passes on every module in a folder",
}
FAILED, INTERRUPTED = 1, 130


class Parser(argparse.ArgumentParser):
    """Takes long flags with one dash or two, as LLVM's tools do."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**{"allow_abbrev": False, **keywords})

    def parse_command_line(self, words: Sequence[str]) -> argparse.Namespace:
        end = words.index("--") if "--" in words else len(words)
        arguments, unknown = self.parse_known_args([*map(self._respell, words[:end]), *words[end:]])
        if unknown:
            self.error(f"unexpected argument '{unknown[0]}'")
        return arguments

    def print_help(self, file: Any = None) -> None:
        write_stdout(self.format_help().encode())  # argparse would keep quiet about a full disk.

    def _respell(self, word: str) -> str:
        flag = word.partition("=")[0]
        flags = self._option_string_actions
        if not flag.startswith("-") or flag in flags or flag == "-" or " " in flag or flag[1:].isdigit():
            return word
        if "-" + flag in flags:
            return "-" + word
        if flag[1:] in flags:
            return word[1:]
        # argparse would read `-opt-bisect` as `-o pt-bisect`; only `-j4` and `-vv` are taken for short flags.
        if not (flag[:2] in flags and (flag[2:].isdigit() or set(flag[1:]) == {flag[1]})):
            hint = did_you_mean("--" + flag.lstrip("-"), [name for name in flags if name.startswith("--")])
            if "--passes" in flags and re.fullmatch("-O[0-3sz]", flag):
                hint = "; there are no levels, only -passes=default"
            elif "--passes" in flags and not hint:
                hint = f"; if it is a pass, write -passes={flag.lstrip('-')}"
            self.error(f"unknown flag '{flag}'{hint}")
        return word


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    if argv is None and words[:1] == ["opt"]:
        # The process is ours and short-lived: collecting the IR, now or at exit, would only take time.
        gc.disable()
        atexit.register(gc.freeze)
    try:
        status = _dispatch(words)
        write_stdout(b"")
    except Error as error:
        tell(("" if isinstance(error, ParseError) else "passmgr: error: ") + with_notes(error))
        return FAILED
    except BrokenPipeError:
        _abandon_stdout()
        tell("passmgr: error: cannot write the output: Broken pipe")
        return FAILED
    except MemoryError:
        tell("passmgr: error: out of memory")
        return FAILED
    except KeyboardInterrupt:
        tell("passmgr: interrupted")
        return INTERRUPTED
    return status


def tell(message: str) -> None:
    """Write a line to standard error, if there still is one."""
    if sys.stderr is not None:
        with contextlib.suppress(OSError):
            print(message, file=sys.stderr, flush=True)


def with_notes(error: BaseException) -> str:
    return "\n".join([str(error), *getattr(error, "__notes__", ())])


def warn(message: str) -> None:
    tell(f"passmgr: warning: {message}")


def write_stdout(data: bytes) -> None:
    if sys.stdout is None:
        if data:
            raise FileError("cannot write to standard output: it is closed")
        return
    try:
        sys.stdout.flush()
        # With `python -u` the buffer is a raw file, which may take only a part.
        rest = memoryview(data)
        while rest:
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.flush()
    except OSError as error:
        _abandon_stdout()
        raise FileError(f"cannot write to standard output: {error.strerror}") from error


def version() -> str:
    import importlib.metadata

    return f"passmgr {importlib.metadata.version('passmgr')}"


def _dispatch(words: list[str]) -> int:
    if not words or words[0] not in COMMANDS:
        return _without_command(words)
    command = importlib.import_module(f"passmgr.cli.{words[0].replace('-', '_')}")
    parser = Parser(
        prog=f"passmgr {words[0]}", description=command.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    command.add_arguments(parser)
    # A command may need to see its words first, as when plugins that they name add flags.
    parse = getattr(command, "parse_arguments", Parser.parse_command_line)
    return int(command.run(parse(parser, words[1:])))


def _without_command(words: list[str]) -> int:
    parser = Parser(
        prog="passmgr",
        usage="passmgr COMMAND ...",
        description="LLVM's opt, in Python.",
        epilog="commands:\n" + "".join(f"  {name:12}{summary}\n" for name, summary in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    if words and not words[0].startswith("-"):
        parser.error(f"unknown command '{words[0]}'{did_you_mean(words[0], COMMANDS, 'the commands are')}")
    if not parser.parse_command_line(words).version:
        parser.error(f"choose a command: {', '.join(COMMANDS)}")
    write_stdout(f"{version()}\n".encode())
    return 0


def _abandon_stdout() -> None:
    """Python flushes standard output once more at exit, and would report the same failure with a traceback."""
    with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
