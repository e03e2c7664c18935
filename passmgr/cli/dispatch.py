"""Chooses a command, imports only that one, and turns errors into messages and exit statuses.

A command is a module of this package with `add_arguments(parser)` and `run(arguments) -> int`.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from passmgr.cli.console import FAILED, Parser, abandon, tell, version, with_notes, write_stdout
from passmgr.errors import Error, ParseError
from passmgr.manager.errors import PluginError, did_you_mean, own_traceback

COMMANDS = {
    "opt": "run passes on a module",
    "list": "show the installed passes and analyses",
    "run": "run an ami program",
    "new-plugin": "write a package with a working pass",
    "bisect": "find the pass and the function that break a program",
    "batch": "run passes on every module in a folder",
}


def run_command_line(argv: Sequence[str] | None) -> int:
    """Run the command that `argv`, or else the process's own arguments, name. Return the exit status."""
    if argv is None:
        _fill_closed_streams()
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
        abandon(sys.stdout)
        tell("passmgr: error: cannot write the output: Broken pipe")
        return FAILED
    except MemoryError:
        tell("passmgr: error: out of memory")
        return FAILED
    return status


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
    arguments = parse(parser, words[1:])
    try:
        return int(command.run(arguments))
    except SystemExit as exit:  # No command of ours does this, and status 0 would pass old output off as new.
        raise PluginError(f"a plugin ended the run by calling sys.exit():\n{own_traceback(exit).rstrip()}") from None


def _fill_closed_streams() -> None:
    """Keep the numbers of closed standard streams taken, or a file or a pipe that we open would get one."""
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(number, True)
    os.close(number)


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
