"""Text to syntax trees, by the LALR tables that lark compiles from `llvm.lark`.

A tree holds positions in a list of tokens and not the tokens themselves. So texts whose tokens are of the same kinds
share one tree, and most are never parsed at all.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice

from passmgr.formats.limits import MAX_NESTING
from passmgr.formats.llvm.tables import load_tables

BLANK = r"\s*+(?:(?:;[^\n]*+|/\*(?s:.*?)\*/)\s*+)*+"
_END = "$END"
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

    def __init__(self, message: str, token: int) -> None:
        self.message = message
        self.token = token


class Node:
    """A rule or a named terminal, which covers the tokens from `start` up to `end`."""

    __slots__ = ("children", "end", "rule", "start")

    def __init__(self, rule: str, start: int, end: int, children: Sequence[Node] = ()) -> None:
        self.rule = rule
        self.start = start
        self.end = end
        self.children = children

    def find(self, *rules: str, unless_in: str = "") -> Iterator[Node]:
        """The outermost nodes of these rules, in the order of the text."""
        pending = [self]
        while pending:
            node = pending.pop()
            if node.rule in rules:
                yield node
            elif node.rule != unless_in:
                pending += reversed(node.children)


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
        self.silent = frozenset(tables.silent)


_grammar = cache(_Grammar)


class _Kinds(dict[str, str]):
    """The terminal of each token."""

    def __missing__(self, word: str) -> str:
        if word[1:] and word[0] in "%@":
            return "LOCAL" if word[0] == "%" else "GLOBAL"
        found = _grammar().classify(word)
        kind = (found and found.lastgroup) or ("?" if word else _END)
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
    grammar = _grammar()
    actions, rules, silent = grammar.tables.actions, grammar.tables.rules, grammar.silent
    first_state, last_state = grammar.tables.starts[start]
    row, accepting = actions[first_state], actions[last_state]
    nodes: list[Node] = []
    # For each symbol read and not yet reduced: the actions of the state before it, its first token and its first node.
    stack: list[tuple[dict[str, int], int, int]] = []
    for position, kind in enumerate(kinds):
        try:
            while (action := row[kind]) < 0:
                rule, length = rules[~action]
                if length > 1:
                    del stack[1 - length :]
                elif not length:
                    stack.append((row, position, len(nodes)))
                row, first, mark = stack[-1]
                if rule[0] != "_":
                    nodes[mark:] = (Node(rule, first, position, nodes[mark:]),)
                row = actions[row[rule]]
        except KeyError:
            if row is accepting and kind == _END:
                break
            raise Fault(_complaint(_possible(row, stack), words[position]), position) from None
        stack.append((row, position, len(nodes)))
        if kind not in silent:
            nodes.append(Node(kind, position, position + 1))
        row = actions[action]
    return nodes[0]


def _possible(row: dict[str, int], stack: list[tuple[dict[str, int], int, int]]) -> set[str]:
    """The terminals that could come next. A row of an LALR table lists more, since it serves many contexts."""
    actions, rules = _grammar().tables.actions, _grammar().tables.rules
    possible = set()
    for terminal in filter(str.isupper, row):
        rows = [*(entry[0] for entry in stack), row]
        while (action := rows[-1].get(terminal)) is not None and action < 0:
            rule, length = rules[~action]
            del rows[len(rows) - length :]
            rows.append(actions[rows[-1][rule]])
        if action is not None:
            possible.add(terminal)
    return possible


def _complaint(terminals: set[str], word: str) -> str:
    if word == '"':
        return "this string is never closed"
    if word.startswith("/*"):
        return "this comment is never closed"
    found = repr(word if len(word) <= 40 else word[:40] + "...") if word else "the end of the input"
    if len(terminals) <= 4:
        spellings = {name: f"'{text}'" for text, name in _grammar().tables.literals.items()}
        named = [_TERMINAL_NAMES.get(name) or (name in _grammar().silent and spellings[name]) for name in terminals]
        if named and all(named):
            return f"expected {' or '.join(sorted(map(str, named)))}, found {found}"
    for terminal, wanted in _EXPECTATIONS.items():
        if terminal in terminals:
            return f"expected {wanted}, found {found}"
    return f"unexpected {found}" if word else "unexpected end of the input"
