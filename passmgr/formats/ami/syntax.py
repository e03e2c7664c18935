"""One line of text to a statement, by the LALR tables that lark compiles from `ami.lark`."""

from __future__ import annotations

import os
import re
from functools import cache
from typing import Any

from passmgr.formats.ami.program import Operand, Statement, decimal, wrap
from passmgr.formats.table_cache import cached_tables, lalr_tables

HEX_IN_NAME = re.compile(r"\b0x[0-9a-fA-F]{1,1000}")
"""A-Mini turns hex into decimal throughout an instruction, so `%0x10` is `%16`."""

_LAYOUT = b"1"
_GRAMMAR = os.path.join(os.path.dirname(__file__), "ami.lark")
_END = "END"
_MIRRORED = {">": "<", ">=": "<="}
_DESCRIPTIONS = {
    "LABEL": "a @label",
    "REGISTER": "a %register",
    "BREAKPOINT": "a !name",
    "LITERAL": "a number",
    "OPERATOR": "an operator",
    "TILDE": "'~'",
    _END: "the end of the line",
}


class Fault(Exception):
    """A mistake at an offset in a line."""

    def __init__(self, message: str, offset: int) -> None:
        self.message = message
        self.offset = offset


def parse_line(code: str) -> tuple[str | None, Statement | None]:
    """The label that a line defines and its instruction. `code` has no comment and no space at its end."""
    grammar = _grammar()
    actions, rules, scanners = grammar.actions, grammar.rules, grammar.scanners
    states = [grammar.first]
    tokens: list[re.Match[str]] = []
    form = None
    position = len(code) - len(code.lstrip())
    while True:
        state = states[-1]
        token = (scanners[state] or grammar.scanner(state)).match(code, position)
        kind = (token and token.lastgroup) or ""
        while (action := actions[states[-1]].get(kind)) is not None and action < 0:
            rule, length = rules[~action]
            if length:
                del states[-length:]
            states.append(actions[states[-1]][rule])
            if rule == "line":
                label = tokens.pop(0)["DEFINITION"][1:-1] if tokens and tokens[0].lastgroup == "DEFINITION" else None
                return label, None if form is None else _statement(form, tokens)
            if rule[0] != "_":
                form = rule
        if token is None or action is None:
            raise grammar.complaint(grammar.replay(tokens), code, position)
        states.append(action)
        tokens.append(token)
        position = token.end()


def _statement(form: str, tokens: list[re.Match[str]]) -> Statement:
    operands: list[Operand] = []
    labels = []
    op = form
    for token in tokens:
        kind = token.lastgroup
        if kind == "REGISTER":
            operands.append(_name(token[kind]))
        elif kind == "LITERAL":
            operands.append(_literal(token[kind]))
        elif kind in ("LABEL", "BREAKPOINT"):
            labels.append(_name(token[kind]))
        elif kind == "OPERATOR":
            op = token[kind]
    target = str(operands.pop(0)) if form == "read" or tokens[0].lastgroup == "REGISTER" else None
    if op in _MIRRORED:
        op, operands = _MIRRORED[op], operands[::-1]
    elif op == "negate":
        op, operands = "-", [0, *operands]
    elif op == "invert":
        op, operands = "^", [-1, *operands]
    statement = Statement(op, target, operands, labels)
    statement.column = tokens[0].start(tokens[0].lastgroup or 0) + 1
    return statement


def _name(text: str) -> str:
    return HEX_IN_NAME.sub(lambda found: str(int(found[0], 16)), text[1:]) if "0x" in text else text[1:]


def _literal(text: str) -> int:
    digits = text.lstrip("-")
    size = int(digits, 16) if "x" in digits else decimal(digits)
    return wrap(-size if text[0] == "-" else size)


class _Grammar:
    def __init__(self) -> None:
        actions, rules, starts, terminals = cached_tables(_GRAMMAR, _LAYOUT, _compile)
        self.actions: list[dict[str, int]] = actions
        self.rules: list[tuple[str, int]] = rules
        self.first: int = starts["line"][0]
        self.terminals: list[tuple[str, str, str]] = terminals  # Name, pattern and spelling, in the order of trial.
        self.scanners: list[re.Pattern[str] | None] = [None] * len(actions)

    def scanner(self, state: int) -> re.Pattern[str]:
        choices = [f"(?P<{name}>{pattern})" for name, pattern, _ in self.terminals if name in self.actions[state]]
        made = self.scanners[state] = re.compile(rf"[ \t]*+(?:{'|'.join(choices)})")
        return made

    def replay(self, tokens: list[re.Match[str]]) -> list[int]:
        """The stack of states just after the last of these tokens."""
        states = [self.first]
        for token in tokens:
            self._feed(states, token.lastgroup or "")
        return states

    def complaint(self, states: list[int], code: str, position: int) -> Fault:
        rest = code[position:].lstrip(" \t")
        # A row of an LALR table serves many contexts, and so lists more than can come next here.
        possible = {name: spelling for name, _, spelling in self.terminals if self._feed(states.copy(), name)}
        wanted = [_DESCRIPTIONS.get(name, f"'{spelling}'") for name, spelling in possible.items()]
        if "EXIT" in possible:
            wanted = ["an instruction", *(["'@label:'"] if "DEFINITION" in possible else [])]
        found = repr(rest.split(" ")[0][:20]) if rest else _DESCRIPTIONS[_END]
        return Fault(f"expected {' or '.join(wanted)}, found {found}", len(code) - len(rest))

    def _feed(self, states: list[int], kind: str) -> bool:
        while (action := self.actions[states[-1]].get(kind)) is not None and action < 0:
            rule, length = self.rules[~action]
            if rule == "line":
                return True
            del states[len(states) - length :]
            states.append(self.actions[states[-1]][rule])
        if action is not None:
            states.append(action)
        return action is not None


_grammar = cache(_Grammar)


def _compile(grammar: str) -> list[Any]:
    from lark import Lark

    parser: Any = Lark(grammar, parser="lalr", lexer="contextual", start="line", maybe_placeholders=False)
    actions, rules, starts = lalr_tables(parser, "line")
    actions = [{_END if symbol == "$END" else symbol: to for symbol, to in row.items()} for row in actions]
    ordered = sorted(parser.terminals, key=lambda terminal: (-terminal.priority, terminal.name))
    terminals = [(str(each.name), each.pattern.to_regexp(), each.pattern.value) for each in ordered]
    return [actions, rules, starts, [*terminals, (_END, r"\Z", "")]]
