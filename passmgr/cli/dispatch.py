"""Chooses a command, imports only that one, and turns errors into messages and exit statuses.

A command is a module, of this package or of a plugin, with `add_arguments(parser)` and `run(arguments) -> int`.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence
from typing import Any

from passmgr.cli.console import FAILED, Parser, abandon, tell, version, warn, with_notes, write_stdout
from passmgr.errors import Error, ParseError
from passmgr.manager.errors import PluginError, did_you_mean, own_traceback
from passmgr.manager.plugins.offers import Command

COMMANDS = (
    Command("opt", "run passes on a module", "passmgr.cli.opt"),
    Command("list", "show the installed passes and analyses", "passmgr.cli.list"),
    Command("run", "run an ami program", "passmgr.cli.run"),
    Command("new-plugin", "write a package with a working pass", "passmgr.cli.new_plugin"),
    Command("bisect", "find the pass and the function that break a program", "passmgr.cli.bisect"),
    Command("batch", "run passes on every module in a folder", "passmgr.cli.batch"),
    Command("build", "run passes inside a make, CMake or cargo build", "passmgr.cli.build"),
    Command("cache", "show, bound or clear the cache of results", "passmgr.cli.cache"),
    Command("extract", "write the IR of a program built with --whole-program", "passmgr.cli.extract"),
)
"""Ours. They are looked up before any plugin is loaded, and no plugin can take their names."""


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
    commands = {command.name: command for command in COMMANDS}
    if words[:1] != ["--version"] and not (words and words[0] in commands):
        commands = _with_those_of_plugins(commands)
    if not words or words[0] not in commands:
        return _without_command(words, commands)
    command = _module_of(commands[words[0]])
    parser = Parser(
        prog=f"passmgr {words[0]}", description=command.__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    command.add_arguments(parser)
    # A command may need to see its words first, as when plugins that they name add flags.
    parse = getattr(command, "parse_arguments", Parser.parse_command_line)
    arguments = parse(parser, words[1:])
    try:
        return int(command.run(arguments) or 0)
    except SystemExit as exit:  # No command of ours does this, and status 0 would pass old output off as new.
        if commands[words[0]] not in COMMANDS:
            raise
        raise PluginError(f"a plugin ended the run by calling sys.exit():\n{own_traceback(exit).rstrip()}") from None


def _with_those_of_plugins(ours: dict[str, Command]) -> dict[str, Command]:
    from passmgr.manager.plugins.registry import Plugin, Registry

    registry, commands = Registry(), dict(ours)
    for problem in registry.problems:
        warn(problem)
    for plugin in sorted(registry.plugins, key=Plugin.yields):
        for command in plugin.commands:
            if commands.setdefault(command.name, command) is not command and not plugin.yields():
                warn(f"the command '{command.name}' of the plugin {plugin.source} was not added: the name is taken")
    return commands


def _module_of(command: Command) -> Any:
    try:
        module = importlib.import_module(command.module)
    except (Exception, SystemExit) as error:
        raise PluginError(f"the command '{command.name}' cannot be loaded: {type(error).__name__}: {error}") from error
    if not (hasattr(module, "add_arguments") and hasattr(module, "run")):
        raise PluginError(f"the command '{command.name}' needs `add_arguments` and `run` in {command.module}")
    return module


def _fill_closed_streams() -> None:
    """Keep the numbers of closed standard streams taken, or a file or a pipe that we open would get one."""
    while (number := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(number, True)
    os.close(number)


def _without_command(words: list[str], commands: dict[str, Command]) -> int:
    parser = Parser(
        prog="passmgr",
        usage="passmgr COMMAND ...",
        description="LLVM's opt, in Python.",
        epilog="commands:\n" + "".join(f"  {name:12}{command.summary}\n" for name, command in commands.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    if words and not words[0].startswith("-"):
        parser.error(f"unknown command '{words[0]}'{did_you_mean(words[0], commands, 'the commands are')}")
    if not parser.parse_command_line(words).version:
        parser.error(f"choose a command: {', '.join(commands)}")
    write_stdout(f"{version()}\n".encode())
    return 0
