"""What every command shares: the flag parser, the standard streams and the exit statuses."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TextIO

from passmgr.manager.errors import FileError, did_you_mean

FAILED = 1


class Parser(argparse.ArgumentParser):
    """Takes long flags with one dash or two, as LLVM's tools do."""

    def __init__(self, **keywords: Any) -> None:
        super().__init__(**{"allow_abbrev": False, **keywords})
        self._descriptions: dict[str, tuple[str, str]] = {}

    def parse_command_line(self, words: Sequence[str]) -> argparse.Namespace:
        end = words.index("--") if "--" in words else len(words)
        arguments, unknown = self.parse_known_args([*map(self._respell, words[:end]), *words[end:]])
        if unknown:
            self.error(f"unexpected argument '{unknown[0]}'")
        return arguments

    def destinations(self) -> set[str]:
        """The attributes that the flags so far will set."""
        return {action.dest for action in self._actions}

    @contextlib.contextmanager
    def yielding(self, flags: Iterable[str]) -> Iterator[None]:
        """Let flags that are added meanwhile take the place of these, with one dash or two."""
        known = self._option_string_actions
        ours = {flag: known.pop(flag) for flag in flags if flag in known}
        try:
            yield
        finally:
            for flag, action in ours.items():
                if known.keys() & {"-" + flag.lstrip("-"), "--" + flag.lstrip("-")}:
                    action.help = argparse.SUPPRESS
                else:
                    known[flag] = action

    def describe_anew(self, flag: str, metavar: str, help: str) -> None:
        """Give other help for a flag that a plugin will add."""
        self._descriptions[flag] = metavar, help

    def print_help(self, file: Any = None) -> None:
        for flag, action in self._option_string_actions.items():
            if flag in self._descriptions:
                action.metavar, action.help = self._descriptions[flag]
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
            if "--passes" in flags and re.fullmatch("-O.", flag):
                hint = "; the levels are -O1, -O2, -O3 and -Os"
            elif "--passes" in flags and not hint:
                hint = f"; if it is a pass, write -passes={flag.lstrip('-')}"
            self.error(f"unknown flag '{flag}'{hint}")
        return word


def tell(message: str) -> None:
    """Write a line to standard error, if there still is one."""
    if sys.stderr is not None:
        try:
            print(message, file=sys.stderr, flush=True)
        except OSError:
            abandon(sys.stderr)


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
        abandon(sys.stdout)
        raise FileError(f"cannot write to standard output: {error.strerror}") from error


def version() -> str:
    import importlib.metadata

    return f"passmgr {importlib.metadata.version('passmgr')}"


def abandon(stream: TextIO) -> None:
    """Python flushes a standard stream once more at exit, and would report the same failure with a traceback."""
    with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
