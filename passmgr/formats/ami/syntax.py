"""One line of text to a statement, by the LALR tables that lark compiles from `ami.lark`."""

from __future__ import annotations

import os
import re
from functools import cache, lru_cache
from typing import Any

from passmgr.formats.ami.program import Operand, Statement, decimal, wrap
from passmgr.formats.lalr import END, Automaton, Unexpected, compile_automaton
from passmgr.formats.table_cache import cached_tables

HEX_IN_NAME = re.compile(r"\b0x[0-9a-fA-F]{1,1000}")
"""A-Mini turns hex into decimal throughout an instruction, so `%0x10` is `%16`."""

_LAYOUT = b"2"
_GRAMMAR = os.path.join(os.path.dirname(__file__), "ami.lark")
_MIRRORED = {">": "<", ">=": "<="}
_DESCRIPTIONS = {
    "LABEL": "a @label",
    "REGISTER": "a %register",
    "BREAKPOINT": "a !name",
    "LITERAL": "a number",
    "OPERATOR": "an operator",
    "TILDE": "'~'",
    END: "the end of the line",
}


class Fault(Exception):
    """A mistake at an offset in a line."""

    def __init__(self, message: str, offset: int) -> None:
        self.message = message
        self.offset = offset


def parse_line(code: str) -> tuple[str | None, Statement | None]:
    """The label that a line defines and its instruction. `code` has no comment and no space at its end."""
    scanners = _grammar().scanners
    tokens: list[re.Match[str]] = []
    kinds: list[str] = []
    kind, position = "", len(code) - len(code.lstrip())
    while position < len(code) and (token := scanners[kind].match(code, position)):
        kind, position = token.lastgroup or "", token.end()
        tokens.append(token)
        kinds.append(kind)
    try:
        form = _form((*kinds, END if position == len(code) else "?"))
    except Unexpected as error:
        place = tokens[error.position].start() if error.position < len(tokens) else position
        raise _complaint(error.possible, code, place) from None
    label = tokens.pop(0)["DEFINITION"][1:-1] if kinds[:1] == ["DEFINITION"] else None
    return label, None if form is None else _statement(form, tokens)


@lru_cache(maxsize=256)
def _form(kinds: tuple[str, ...]) -> str | None:
    """The rule of the instruction that these terminals spell, or None if there is none."""
    parts = _grammar().automaton.parse("line", kinds).children
    return parts[-1].rule if parts and parts[-1].rule != "DEFINITION" else None


def _complaint(possible: set[str], code: str, position: int) -> Fault:
    rest = code[position:].lstrip(" \t")
    spellings = _grammar().automaton.silent
    wanted = [_DESCRIPTIONS.get(name) or f"'{spellings[name]}'" for name in _in_order(possible - {"DEFINITION"})]
    if "EXIT" in possible:
        wanted = ["an instruction", *(["'@label:'"] if "DEFINITION" in possible else [])]
    found = repr(rest.split(" ")[0][:20]) if rest else _DESCRIPTIONS[END]
    return Fault(f"expected {' or '.join(wanted)}, found {found}", len(code) - len(rest))


def _in_order(terminals: set[str]) -> list[str]:
    return sorted(terminals, key=lambda name: (name == END, name != "LITERAL", name))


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
        automaton, patterns = cached_tables(_GRAMMAR, _LAYOUT, _compile)
        self.automaton = Automaton(*automaton)
        self.scanners = {before: re.compile(pattern) for before, pattern in patterns.items()}


_grammar = cache(_Grammar)


def _compile(grammar: str) -> list[Any]:
    """The automaton; and for each terminal, and "" for the start of a line, a pattern of the tokens that can follow."""
    automaton, terminals = compile_automaton(grammar, ["line"])
    terminals.sort(key=lambda terminal: (-terminal.priority, -terminal.pattern.max_width, terminal.name))
    following = {str(each.name): automaton.followers(each.name) for each in terminals}
    following[""] = set(automaton.actions[automaton.starts["line"][0]])
    patterns = {}
    for before, names in following.items():
        choices = [f"(?P<{each.name}>{each.pattern.to_regexp()})" for each in terminals if each.name in names]
        patterns[before] = rf"[ \t]*+(?:{'|'.join(choices) or '(?!)'})"
    return [automaton, patterns]
