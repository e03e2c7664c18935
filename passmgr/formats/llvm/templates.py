"""A template is a statement with all worked out but its names and plain integers, which it finds by position."""

from __future__ import annotations

from typing import Any, NamedTuple

from passmgr.ir.basics.types import VOID, Type
from passmgr.ir.basics.values import Value
from passmgr.ir.instructions.instruction import PLAIN, Details, Instruction
from passmgr.ir.verifier.operands import RULES_OF_TYPES

ABSENT = -1

Slot = tuple[int, Any, Any]
"""An operand: the position of its text, its type, and the integers seen there so far; or `ABSENT` and a constant."""

Text = int | str
"""A piece of metadata: its position, or the text itself."""


class RecordTemplate(NamedTuple):
    kind: str
    texts: tuple[Text, ...]  # The variable, the expression, the location, and the two of an assignment.
    is_list: bool
    is_call: bool  # The location is the `!dbg` among the attachments.


class Template:
    """An instruction, a debug record (`record`) or a label (`label`). Positions count from the statement's first."""

    __slots__ = ("cls", "details", "label", "labels", "meta", "record", "result", "size", "slots", "start", "type")

    def __init__(self, start: int) -> None:
        self.start = start  # The position to blame for the statement as a whole.
        self.size = 0  # How far the next statement's positions are from this one's.
        self.cls: type[Instruction] | None = None
        self.type: Type = VOID
        self.details: Details = PLAIN
        self.result = ABSENT
        self.slots: list[Slot] = []
        self.labels: list[int] = []  # The targets of a terminator, or the blocks of a phi.
        self.meta: Text = ""
        self.record: RecordTemplate | None = None
        self.label: str | None = None

    def broken_rule(self) -> str | None:
        """Ask the verifier about a stand-in for the instruction, so that a wrong type is reported with its place."""
        rule = RULES_OF_TYPES[self.cls or Instruction]
        if self.cls is None or rule is None:
            return None
        model = object.__new__(self.cls)
        model.type, model.details = self.type, self.details
        model.operands = [given if position == ABSENT else _stand_in(given) for position, given, _ in self.slots]
        return rule(model)


def _stand_in(type: Type) -> Value:
    value = Value()
    value.type = type
    return value


class FieldNumbers(dict[str, Any]):
    """The integers of a slot that picks a struct's field. It holds every valid one from the start."""


class LineNumbers(dict[str, Any]):
    """The integers of a slot that may hold a line number. The cache follows those that nothing looks at."""
