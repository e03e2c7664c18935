"""An ami program as its text has it: what the loader makes, the interpreter runs and the writer prints."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

Operand: TypeAlias = "str | int"
"""The name of a register, without its `%`, or a literal."""

BITS = 128
TERMINATORS = frozenset({"goto", "branch", "exit"})
_SIGN, _MASK = 1 << (BITS - 1), (1 << BITS) - 1


def wrap(number: int) -> int:
    """The number in 128-bit two's complement."""
    return ((number + _SIGN) & _MASK) - _SIGN


def decimal(digits: str) -> int:
    """The value of any number of digits. Only the last 128 count, since 2^128 divides 10^128."""
    return int(digits[-BITS:])


class Statement:
    """An instruction. `op` is a binary operator, "copy" or a keyword; `-`, `~`, `>` and `>=` are already expanded.

    A phi pairs `operands` with `labels`. The one label of a `brkpt` is its name.
    """

    __slots__ = ("column", "labels", "line", "notes", "op", "operands", "target")

    def __init__(
        self, op: str, target: str | None = None, operands: Iterable[Operand] = (), labels: Iterable[str] = ()
    ) -> None:
        self.op = op
        self.target = target
        self.operands = list(operands)
        self.labels = list(labels)
        self.line = self.column = 0
        self.notes: tuple[str, ...] = ()  # Metadata comments, less the `;`.


class Block:
    """Its last statement is a terminator."""

    __slots__ = ("label", "notes", "statements")

    def __init__(self, label: str) -> None:
        self.label = label
        self.statements: list[Statement] = []
        self.notes: list[str] = []

    @property
    def successors(self) -> list[str]:
        return list(dict.fromkeys(self.statements[-1].labels))


class Program:
    """The first block is the entry. Every block can be reached, and every label that is jumped to has a block."""

    __slots__ = ("blocks", "notes", "path")

    def __init__(self, path: str) -> None:
        self.path = path
        self.blocks: dict[str, Block] = {}
        self.notes: list[str] = []

    @property
    def entry(self) -> Block:
        return next(iter(self.blocks.values()))

    def predecessors(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {label: [] for label in self.blocks}
        for label, block in self.blocks.items():
            for successor in block.successors:
                found[successor].append(label)
        return found

    def reverse_postorder(self) -> list[Block]:
        order, seen = [], {self.entry.label}
        stack = [(self.entry, reversed(self.entry.successors))]
        while stack:
            label = next((each for each in stack[-1][1] if each not in seen), None)
            if label is None:
                order.append(stack.pop()[0])
            else:
                seen.add(label)
                stack.append((self.blocks[label], reversed(self.blocks[label].successors)))
        return order[::-1]
