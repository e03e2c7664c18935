"""The parser's tables: lark compiles them from `llvm.lark`, and a cache keeps them between runs.

The cache is JSON with a checksum, in the user's own cache folder. It holds no code, and a file that cannot be read,
does not add up or cannot be written only costs the time to compile again. With a good one, lark is never imported.
"""

from __future__ import annotations

import json
import os
import re
import zlib
from contextlib import suppress
from typing import Any, NamedTuple

_LAYOUT = b"1"  # Part of the cache's key: change it with `Tables` or `_compile`.
_GRAMMAR = os.path.join(os.path.dirname(__file__), "llvm.lark")
_WORD_LIST = re.compile(r"\(\?:(\w+(?:\|\w+)+)\)")


class Tables(NamedTuple):
    actions: list[dict[str, int]]  # For each state, by symbol: the next state, or the complement of a rule's index.
    rules: list[tuple[str, int]]  # Each rule's name and length.
    starts: dict[str, tuple[int, int]]  # For each start symbol, the first state and the last.
    literals: dict[str, str]  # The terminal of each keyword and punctuation mark.
    silent: list[str]  # The terminals that leave no node in the tree.
    tokens: list[tuple[str, str]]  # The other terminals and their patterns, in the order that they are tried.
    word_classes: list[tuple[str, str]]  # The terminals that pick words out.


def load_tables() -> Tables:
    with open(_GRAMMAR, "rb") as file:
        grammar = file.read()
    key = zlib.crc32(_LAYOUT + grammar)
    path = os.path.join(_cache_folder(), f"llvm-{key:08x}.json")
    with suppress(OSError), open(path, "rb") as file:
        checksum, _, stored = file.read().partition(b"\n")
        if checksum == _checksum(stored, key):
            return Tables(*json.loads(stored))
    tables = _compile(grammar.decode())
    stored = json.dumps(tables, separators=(",", ":")).encode()
    with suppress(OSError):
        _store(path, _checksum(stored, key) + b"\n" + stored)
    return tables


def _cache_folder() -> str:
    if chosen := os.environ.get("PASSMGR_CACHE_DIR"):
        return chosen
    import platformdirs

    return platformdirs.user_cache_dir("passmgr")


def _checksum(data: bytes, key: int) -> bytes:
    return b"%08x" % zlib.crc32(data, key)


def _store(path: str, data: bytes) -> None:
    """Write under another name first, so that a process that starts meanwhile never sees half a file."""
    import tempfile

    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=os.path.dirname(path))
    try:
        with open(handle, "wb") as file:
            file.write(data)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise


def _compile(grammar: str) -> Tables:
    from lark import Lark
    from lark.parsers.lalr_analysis import Shift

    parser: Any = Lark(grammar, parser="lalr", lexer="basic", start=["module", "body"], maybe_placeholders=False)
    table = parser.parse_interactive("", start="body").parser_state.parse_conf.parse_table
    numbers = {rule: number for number, rule in enumerate(parser.rules)}
    tables = Tables(
        actions=[
            {str(symbol): to if action is Shift else ~numbers[to] for symbol, (action, to) in row.items()}
            for _, row in sorted(table.states.items())
        ],
        rules=[(str(rule.origin.name), len(rule.expansion)) for rule in parser.rules],
        starts={name: (first, table.end_states[name]) for name, first in table.start_states.items()},
        literals={},
        silent=[],
        tokens=[],
        word_classes=[],
    )
    for terminal in sorted(parser.terminals, key=lambda terminal: -terminal.priority):
        name, pattern = str(terminal.name), terminal.pattern.value
        if terminal.pattern.type == "str":
            tables.literals[pattern] = name
            tables.silent.append(name)
        elif listed := _WORD_LIST.fullmatch(pattern):
            tables.literals.update(dict.fromkeys(listed[1].split("|"), name))
        else:
            (tables.word_classes if terminal.priority < 0 else tables.tokens).append((name, pattern))
    return tables
