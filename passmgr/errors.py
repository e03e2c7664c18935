"""The errors that passmgr raises. Every one is an `Error`."""

from __future__ import annotations

_SHOWN_COLUMNS = 160


class Error(Exception):
    """Anything that passmgr refuses or fails to do. The message is written for the user."""


class IRError(Error):
    """An edit or a query that makes no sense for the IR it was given."""


class VerifyError(Error):
    """The IR breaks one of LLVM's rules. `place` is the instruction or block at fault, where it is at hand."""

    place: object = None

    def __reduce__(self) -> tuple[type[VerifyError], tuple[object, ...]]:
        return type(self), self.args  # The IR stays in its own process.


class ParseError(Error):
    """A mistake at a known place in a text. Lines and columns count from 1."""

    def __init__(self, message: str, path: str, line: int, column: int, source_line: str = "") -> None:
        super().__init__(message, path, line, column, source_line)
        self.message = message
        self.path = path
        self.line = line
        self.column = column
        self.source_line = source_line

    @classmethod
    def at(cls, message: str, path: str, text: str, offset: int) -> ParseError:
        """Make the error for the character at `offset` in `text`."""
        start = text.rfind("\n", 0, offset) + 1
        end = text.find("\n", offset)
        line = text[start : end if end >= 0 else len(text)]
        return cls(message, path, text.count("\n", 0, start) + 1, offset - start + 1, line)

    def __str__(self) -> str:
        heading = f"{self.path}:{self.line}:{self.column}: error: {self.message}"
        if not self.source_line.strip():
            return heading
        start = max(0, self.column - _SHOWN_COLUMNS // 2) if len(self.source_line) > _SHOWN_COLUMNS else 0
        window = self.source_line[start : start + _SHOWN_COLUMNS]
        shown = "".join(char if char.isprintable() else " " if char.isspace() else "?" for char in window)
        return f"{heading}\n{shown}\n{' ' * (self.column - 1 - start)}^"
