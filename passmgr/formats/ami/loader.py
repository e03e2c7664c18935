"""Text to a `Program`, with the checks that the language makes before anything runs."""

from __future__ import annotations

import re

from passmgr.errors import ParseError
from passmgr.formats.ami.program import TERMINATORS, Block, Program, Statement
from passmgr.formats.ami.syntax import Fault, parse_line
from passmgr.formats.limits import MAX_INPUT_BYTES

_NOTE = re.compile(r"[#@%]![^\s:]+:")


def load(data: bytes, path: str) -> Program:
    """Parse and check an ami program. `path` names it in messages."""
    if len(data) > MAX_INPUT_BYTES:
        raise ParseError(f"the input is larger than {MAX_INPUT_BYTES >> 20} MiB, which is the limit", path, 1, 1)
    if b"\0" in data.partition(b"\n")[0].partition(b";")[0]:
        raise ParseError("this is not UTF-8 text, as an ami program must be", path, 1, 1)
    return _Loader(re.split(r"\r\n?|\n", data.decode("utf-8-sig", "replace")), path).run()


class _Loader:
    def __init__(self, lines: list[str], path: str) -> None:
        self.lines = lines
        self.program = Program(path)
        self.open: Block | None = None  # The block that has no terminator yet.
        self.latest: Statement | None = None
        self.waiting_notes: list[str] = []

    def run(self) -> Program:
        program = self.program
        for number, line in enumerate(self.lines, 1):
            self._read_line(number, line)
        if not program.blocks:
            raise ParseError(
                "the program has no block; it must start with a label, such as '@main:'", program.path, 1, 1
            )
        if self.open is not None:
            self.open.statements.append(Statement("exit"))
        for label in [label for block in program.blocks.values() for label in block.successors]:
            if label not in program.blocks:  # A jump to a label that is never defined stops the program.
                program.blocks[label] = Block(label)
                program.blocks[label].statements.append(Statement("exit"))
        reachable = set(program.reverse_postorder())
        program.blocks = {label: block for label, block in program.blocks.items() if block in reachable}
        for label, sources in program.predecessors().items():
            self._check_phis(program.blocks[label], dict.fromkeys(sources))
        return program

    def _read_line(self, number: int, line: str) -> None:
        code, _, comment = line.partition(";")
        code = code.rstrip()
        try:
            label, statement = parse_line(code) if code else (None, None)
        except Fault as fault:
            raise self._error(fault.message, number, fault.offset + 1) from None
        if label is not None:
            if label in self.program.blocks:
                raise self._error(f"the label @{label} is defined twice", number, line.index("@") + 1)
            self._start(label)
        if statement is not None:
            statement.line = number
            if self.open is None:
                place = "follows a terminator" if self.program.blocks else "starts the program"
                raise self._error(f"an instruction that {place} needs a label", number, statement.column)
            self.open.statements.append(statement)
            self.latest = statement
        if comment and _NOTE.match(note := comment.strip()):
            self._note(" ".join(note.split()))
        if statement is not None and statement.op in TERMINATORS:
            self.open = None

    def _start(self, label: str) -> None:
        if self.open is not None:
            self.open.statements.append(Statement("goto", labels=[label]))
        self.open = self.program.blocks[label] = Block(label)
        self.open.notes, self.waiting_notes, self.latest = self.waiting_notes, [], None

    def _note(self, note: str) -> None:
        if note[0] == "#":
            self.program.notes.append(note)
        elif note[0] == "@":
            (self.waiting_notes if self.open is None else self.open.notes).append(note)
        elif self.latest is not None:
            self.latest.notes += (note,)

    def _check_phis(self, block: Block, sources: dict[str, None]) -> None:
        assigned: set[str | None] = set()
        for statement in block.statements:
            if statement.op == "phi":
                self._check_phi(statement, sources, assigned)
            assigned.add(statement.target)

    def _check_phi(self, phi: Statement, sources: dict[str, None], assigned: set[str | None]) -> None:
        pairs = [pair for pair in zip(phi.operands, phi.labels, strict=True) if pair[1] in sources]
        for operand, _ in pairs:
            if isinstance(operand, str) and operand in assigned:
                raise self._error(
                    f"the phi reads %{operand}, which is assigned earlier in its block", phi.line, phi.column
                )
        listed = set()
        for _, label in pairs:
            if label in listed:
                raise self._error(f"the phi has two pairs for @{label}", phi.line, phi.column)
            listed.add(label)
        for label in sources:
            if label not in listed:
                raise self._error(f"the phi has no pair for @{label}, which leads to its block", phi.line, phi.column)
        phi.operands, phi.labels = [operand for operand, _ in pairs], [label for _, label in pairs]
        if len(pairs) == 1:
            phi.op, phi.labels = "copy", []

    def _error(self, message: str, line: int, column: int) -> ParseError:
        return ParseError(message, self.program.path, line, column, self.lines[line - 1])
