"""Text to syntax trees, by the LALR tables that lark compiles from `llvm.lark`.

A tree holds positions in a list of tokens and not the tokens themselves. So texts whose tokens are of the same kinds
share one tree, and most are never parsed at all.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

from passmgr.formats.lalr import END, Unexpected
from passmgr.formats.lalr import Node as Node
from passmgr.formats.limits import MAX_NESTING
from passmgr.formats.llvm.tables import load_tables

BLANK = r"\s*+(?:(?:;[^\n]*+|/\*(?s:.*?)\*/)\s*+)*+"
_SHARED_TOKENS = 200  # A longer text is unlikely to be seen again.
_DEPTH_CHANGE = dict.fromkeys("([{<", 1) | dict.fromkeys(")]}>", -1)
_TIGHT_AFTER, _TIGHT_BEFORE = frozenset("([<!"), frozenset(",()]>")

# What to say is missing, by the first of these terminals that could come next.
_EXPECTATIONS = {
    "DEFINE": "a definition or a declaration",
    "UNREACHABLE": "an instruction",
    "ZEROINITIALIZER": "a value",
    "METADATA_ID": "metadata",
    "PTR": "a type",
    "PREDICATE": "a predicate",
}
_TERMINAL_NAMES = {
    "INT": "an integer",
    "STRING": "a string",
    "LOCAL": "a %name",
    "GLOBAL": "a @name",
    "COMDAT": "a $name",
    "GROUP": "a #number",
    "ORDERING": "an atomic ordering",
}


class Fault(Exception):
    """A mistake at a token. Whoever knows where the text came from turns it into a `ParseError`."""

    def __init__(self, message: str, token: int, nodes: Sequence[Node] = ()) -> None:
        self.message = message
        self.token = token
        self.nodes = nodes  # After a mistake of syntax, what had been parsed before it.


class Parser:
    """Parses the pieces of one module, and remembers their trees."""

    def __init__(self) -> None:
        self._kinds = _Kinds(_grammar().tables.literals)
        self._trees: dict[tuple[str, ...], Node] = {}

    def parse(self, words: list[str], start: str) -> Node:
        """The tree of a `module` or a `body`."""
        if len(words) > MAX_NESTING:
            _check_nesting(words)
        if len(words) > _SHARED_TOKENS:
            return _run(start, map(self._kinds.__getitem__, words), words)
        key = (start, *map(self._kinds.__getitem__, words))
        tree = self._trees.get(key)
        if tree is None:
            tree = self._trees[key] = _run(start, iter(key[1:]), words)
        return tree


def tokenize(text: str) -> list[str]:
    """The tokens of a text. The last is empty, and stands for its end."""
    words: list[str] = _grammar().scanner.findall(text)
    if len(words) > 1 and not words[-2]:
        words.pop()
    return words


def token_offsets(text: str) -> Iterator[int]:
    return (found.start(1) for found in _grammar().scanner.finditer(text))


def token_offset(text: str, token: int) -> int:
    """Where a token starts. The end of the text is placed just after the last token."""
    found = next(islice(_grammar().scanner.finditer(text), token, None))
    return found.start(1) if found[1] else found.start()


def render(words: Sequence[str], node: Node) -> str:
    """The text of a node on one line, with `ptr` for each typed pointer."""
    if node.end - node.start == 1:
        return words[node.start]
    shown = list(words[node.start : node.end])
    if "*" in shown:
        for pointer in node.find("typed_pointer"):
            last = pointer.children[-1]
            space = " " + render(words, last) if last.rule == "address_space" else ""
            blanks = [""] * (pointer.end - pointer.start - 1)
            shown[pointer.start - node.start : pointer.end - node.start] = ["ptr" + space, *blanks]
    pieces: list[str] = []
    previous = "("
    in_tuple = []
    for word in filter(None, shown):
        tight = previous in _TIGHT_AFTER or (word[0] in _TIGHT_BEFORE and previous[-1] != ":")
        if word == "{":
            in_tuple.append(previous == "!")
        if previous == "{":
            tight = in_tuple[-1] if word != "{" else in_tuple[-2]
        if word == "}":
            tight = in_tuple.pop() or previous == "{"
        elif word[0] == "," and len(word) > 1:
            word = ", " + word[word.rindex("!") :]
        elif (word == "=" and previous[0] in '"a') or (previous == "=" and pieces[-1] == "="):
            tight = True  # "key"="value", and align=8.
        pieces.append(word if tight else " " + word)
        previous = word
    return "".join(pieces)


class _Grammar:
    def __init__(self) -> None:
        self.tables = tables = load_tables()
        patterns = "|".join(pattern for _, pattern in tables.tokens)
        # An open comment is one token, or each of many would be searched to the end of the text.
        self.scanner = re.compile(rf"{BLANK}([()=]|{patterns}|\.\.\.|/\*(?s:.*)|\S|\Z)", re.ASCII)
        classes = [*tables.word_classes, *tables.tokens]
        self.classify = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in classes), re.ASCII).fullmatch


_grammar = cache(_Grammar)


class _Kinds(dict[str, str]):
    """The terminal of each token."""

    def __missing__(self, word: str) -> str:
        if word[1:] and word[0] in "%@":
            return "LOCAL" if word[0] == "%" else "GLOBAL"
        found = _grammar().classify(word)
        kind = (found and found.lastgroup) or ("?" if word else END)
        if len(word) < 32:
            self[word] = kind
        return kind


def _check_nesting(words: list[str]) -> None:
    depth = 0
    for position, change in enumerate(map(_DEPTH_CHANGE.get, words)):
        if change:
            depth += change
            if depth > MAX_NESTING:
                raise Fault(f"brackets are nested more than {MAX_NESTING} deep, which is the limit", position)


def _run(start: str, kinds: Iterator[str], words: list[str]) -> Node:
    try:
        return _grammar().tables.automaton.parse(start, kinds)
    except Unexpected as error:
        raise Fault(_complaint(error.possible - {END}, words[error.position]), error.position, error.nodes) from None


def _complaint(terminals: set[str], word: str) -> str:
    if word == '"':
        return "this string is never closed"
    if word.startswith("/*"):
        return "this comment is never closed"
    found = repr(word if len(word) <= 40 else word[:40] + "...") if word else "the end of the input"
    if len(terminals) <= 4:
        spellings = _grammar().tables.automaton.silent
        named = [_TERMINAL_NAMES.get(name) or (name in spellings and f"'{spellings[name]}'") for name in terminals]
        if named and all(named):
            return f"expected {' or '.join(sorted(map(str, named)))}, found {found}"
    is_unknown = word not in _grammar().tables.literals and _Kinds()[word] == "WORD"
    if is_unknown and "ATTRIBUTE" in terminals and not {"DEFINE", "UNREACHABLE"} & terminals:
        return f"unexpected word {found}"
    for terminal, wanted in _EXPECTATIONS.items():
        if terminal in terminals:
            return f"expected {wanted}, found {found}"
    return f"unexpected {found}" if word else "unexpected end of the input"
