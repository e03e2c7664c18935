"""The parser's tables, which lark compiles from `llvm.lark`."""

from __future__ import annotations

import os
import re
from typing import Any, NamedTuple

from passmgr.formats.table_cache import cached_tables, lalr_tables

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
    return Tables(*cached_tables(_GRAMMAR, _LAYOUT, _compile))


def _compile(grammar: str) -> Tables:
    from lark import Lark

    parser: Any = Lark(grammar, parser="lalr", lexer="basic", start=["module", "body"], maybe_placeholders=False)
    tables = Tables(*lalr_tables(parser, "body"), literals={}, silent=[], tokens=[], word_classes=[])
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
