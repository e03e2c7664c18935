"""The LALR driver that every format's grammar runs on. lark compiles the tables, and this loop runs them.

lark's own driver would do, but importing it and building its tokens and trees costs more than all the rest of reading.
`compile_automaton` is the one place that looks at lark's internals, and pyproject.toml bounds lark's version for it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

END = "$END"
"""The terminal that stands for the end of the text."""

_Row = dict[str, int]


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


class Unexpected(Exception):
    """The token at `position` is none of the `possible` terminals. `nodes` is what had been built before it."""

    def __init__(self, position: int, possible: set[str], nodes: list[Node]) -> None:
        self.position = position
        self.possible = possible
        self.nodes = nodes


class Automaton(NamedTuple):
    """A grammar's tables, as plain data that JSON can hold."""

    actions: list[_Row]  # For each state, by symbol: the next state, or the complement of a rule's index.
    rules: list[tuple[str, int]]  # Each rule's name and length.
    starts: dict[str, tuple[int, int]]  # For each start symbol, the first state and the last.
    silent: dict[str, str]  # The keywords and punctuation marks, which leave no node, with their spellings.

    def parse(self, start: str, kinds: Iterable[str]) -> Node:
        """The tree of a list of terminals that ends in `END`. A rule whose name starts with `_` leaves no node."""
        actions, rules, starts, silent = self
        row, accepting = actions[starts[start][0]], actions[starts[start][1]]
        nodes: list[Node] = []
        # For each symbol read and not yet reduced: the row of the state before it, its first token and its first node.
        stack: list[tuple[_Row, int, int]] = []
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
                if row is accepting and kind == END:
                    break
                possible = self._possible([*(entry[0] for entry in stack), row], accepting)
                raise Unexpected(position, possible, nodes) from None
            stack.append((row, position, len(nodes)))
            if kind not in silent:
                nodes.append(Node(kind, position, position + 1))
            row = actions[action]
        return nodes[0]

    def followers(self, terminal: str) -> set[str]:
        """The terminals that can come just after this one, in any context."""
        reached = {row[terminal] for row in self.actions if row.get(terminal, -1) >= 0}
        return {symbol for state in reached for symbol in self.actions[state] if symbol.isupper()}

    def _possible(self, stack: list[_Row], accepting: _Row) -> set[str]:
        """The terminals that could come next. A row of an LALR table lists more, since it serves many contexts."""
        possible = set()
        for terminal in filter(str.isupper, stack[-1]):
            rows = stack.copy()
            while (action := rows[-1].get(terminal)) is not None and action < 0:
                rule, length = self.rules[~action]
                del rows[len(rows) - length :]
                rows.append(self.actions[rows[-1][rule]])
            if action is not None or (terminal == END and rows[-1] is accepting):
                possible.add(terminal)
        return possible


def compile_automaton(grammar: str, starts: list[str]) -> tuple[Automaton, list[Any]]:
    """The tables of a grammar, and lark's definitions of its terminals from the highest priority down."""
    from lark import Lark
    from lark.parsers.lalr_analysis import Shift

    parser: Any = Lark(grammar, parser="lalr", lexer="basic", start=starts, maybe_placeholders=False)
    table = parser.parse_interactive("", start=starts[0]).parser_state.parse_conf.parse_table
    numbers = {rule: number for number, rule in enumerate(parser.rules)}
    automaton = Automaton(
        [
            {str(symbol): to if action is Shift else ~numbers[to] for symbol, (action, to) in row.items()}
            for _, row in sorted(table.states.items())
        ],
        [(str(rule.origin.name), len(rule.expansion)) for rule in parser.rules],
        {name: (first, table.end_states[name]) for name, first in table.start_states.items()},
        {str(each.name): each.pattern.value for each in parser.terminals if each.pattern.type == "str"},
    )
    return automaton, sorted(parser.terminals, key=lambda terminal: -terminal.priority)
