"""Of several mistakes in a text, find the first.

The reader works in phases and leaves bodies for later, so the mistake that it meets need not be the first. All that
comes before that one is then read again, with a stand-in for each name that the rest defines. Only bad input pays.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import pairwise, takewhile

from passmgr.errors import ParseError
from passmgr.formats.llvm.assembly import Assembler
from passmgr.formats.llvm.statements import Statements, label_key
from passmgr.formats.llvm.syntax import Fault, Node
from passmgr.formats.llvm.terms import canonical
from passmgr.ir.modules.module import Module

_NAME = r'(?:[-a-zA-Z$._0-9]++|"[^"\n]*+")'
_ENTITY = (
    rf"(?m)^[ \t]*+(?:(?:define|declare)\b[^@]{{0,2000}}+(?P<function>@{_NAME})"
    rf"|(?P<name>[@$!^]{_NAME})[ \t]*+=|(?P<type>%{_NAME})[ \t]*+=[ \t]*+type\b"
    r"|attributes\b|target (?:triple|datalayout)|source_filename|module asm)(?P<rest>[^\n]*+)"
)
_MAX_ROUNDS = 16  # Each round finds a mistake of a later phase, and there are fewer phases than this.
_STATEMENTS = ("instruction", "record", "LABEL", "use_list_order")


def first_in_module(error: ParseError, text: str, read: Callable[[str], Module]) -> ParseError:
    """The earliest mistake of a text, given that `read` failed on it with `error`."""
    if error.message.endswith("which is the limit"):
        return error
    entities = entities_of(text)
    broken: list[re.Match[str]] = []
    for _ in range(_MAX_ROUNDS):
        line_start = sum(map(len, text.split("\n", error.line - 1)[:-1])) + error.line - 1
        # The error may be on a line that is no entity at all, after a sound one.
        is_stray = error.message.startswith("expected a definition") and error.column <= len(error.source_line)
        is_stray = is_stray and not error.source_line[: error.column - 1].strip()
        before = [each for each in entities if each.start() <= line_start - is_stray]
        if not before:
            break
        if not is_stray:
            broken.append(before.pop())
        cut = line_start if is_stray else broken[-1].start()
        try:
            for function in read(text[:cut] + _stand_ins(before, entities[len(before) :], broken)).definitions:
                _ = function.blocks
        except ParseError as earlier:
            # A stand-in has no blocks, and that of a broken type no fields.
            doubtful = ["blockaddress", *(each["type"] for each in broken if each["type"])]
            if earlier.line <= text.count("\n", 0, cut) and not any(word in earlier.source_line for word in doubtful):
                error = earlier
                continue
        break
    return error


def _stand_ins(kept: list[re.Match[str]], dropped: list[re.Match[str]], broken: list[re.Match[str]]) -> str:
    defined = {name_of(each) for each in kept}
    lines = []
    for entity in dropped:
        name = name_of(entity)
        if name in defined:
            continue
        defined.add(name)
        if name.startswith("%"):
            lines.append(f"{name} = type {{}}" if entity in broken else entity[0])
        elif name.startswith("@"):
            space = re.search(r"(addrspace\(\d+\)) (?:externally_initialized )?(?:global|constant)\b", entity["rest"])
            if entity["function"]:
                space = re.search(r"\) (?:\w*unnamed_addr )?(addrspace\(\d+\))", entity["rest"])
                lines.append(f"declare void {name}() {space[1] if space else ''}")
            else:
                lines.append(f"{name} = external {space[1] if space else ''} global i8")
        elif name.startswith("$"):
            lines.append(f"{name} = comdat any")
        elif name.startswith("!"):
            lines.append(f"{name} = !{{}}")
    return "\n".join(lines)


def entities_of(text: str) -> list[re.Match[str]]:
    """The first line of each top-level entity that starts a line, found without parsing."""
    return list(re.finditer(_ENTITY, text))


def name_of(entity: re.Match[str]) -> str:
    """What an entity defines, with its sigil; or an empty string."""
    return canonical(name) if (name := entity["function"] or entity["name"] or entity["type"]) else ""


def first_in_body(fault: Fault, statements: Statements, assembler: Assembler) -> Fault:
    """The earliest mistake among a body's tokens, given that reading them met `fault`. `assembler` is a fresh one."""
    words = statements.words
    nodes: list[Node]
    try:
        nodes = list(statements.context.parser.parse(words, "body").children)
    except Fault as syntax:
        nodes = list(takewhile(lambda node: node.rule in _STATEMENTS, syntax.nodes))
    faults, templates = [fault], []
    try:
        for node in nodes:
            templates.append(statements.statement(node))
    except Fault as earlier:
        faults.append(earlier)
    try:
        assembler.run(templates, len(words) - 1)
    except Fault as earlier:
        if not earlier.message.startswith("use of undefined") or "global" in earlier.message:
            faults.append(earlier)
    # What was not read may define a name that has been used. It may define any number, since those can be left out.
    defined = {canonical(word) for word, after in pairwise(words) if after == "=" and word[1:]}
    defined.update(label_key(word) for word in words if word[1:] and word[-1] == ":")
    broken_line = words[max(fault.token - 1, 0) : fault.token + 1]
    for name, token in assembler.undefined.items():
        if name not in defined and not name[1:].isdigit() and not {name, name[1:]} & set(broken_line):
            what = "block" if words[token - 1] == "label" else "value"
            faults.append(Fault(f"use of undefined {what} '{name}'", token))
    return min(faults, key=lambda each: each.token)
