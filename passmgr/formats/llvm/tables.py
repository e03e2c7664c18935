"""The parser's tables, which lark compiles from `llvm.lark`."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from passmgr.formats.lalr import Automaton, compile_automaton
from passmgr.formats.table_cache import cached_tables

_LAYOUT = b"2"  # Part of the cache's key: change it with `Tables` or `_compile`.
_GRAMMAR = os.path.join(os.path.dirname(__file__), "llvm.lark")
_WORD_LIST = re.compile(r"\(\?:(\w+(?:\|\w+)+)\)")


class Tables(NamedTuple):
    automaton: Automaton
    literals: dict[str, str]  # The terminal of each keyword and punctuation mark.
    tokens: list[tuple[str, str]]  # The other terminals and their patterns, in the order that they are tried.
    word_classes: list[tuple[str, str]]  # The terminals that pick words out.


def load_tables() -> Tables:
    automaton, *rest = cached_tables(_GRAMMAR, _LAYOUT, _compile)
    return Tables(Automaton(*automaton), *rest)


def _compile(grammar: str) -> Tables:
    automaton, terminals = compile_automaton(grammar, ["module", "body"])
    tables = Tables(automaton, literals={}, tokens=[], word_classes=[])
    for terminal in terminals:
        name, pattern = str(terminal.name), terminal.pattern.value
        if name in automaton.silent:
            tables.literals[pattern] = name
        elif listed := _WORD_LIST.fullmatch(pattern):
            tables.literals.update(dict.fromkeys(listed[1].split("|"), name))
        else:
            (tables.word_classes if terminal.priority < 0 else tables.tokens).append((name, pattern))
    return tables
