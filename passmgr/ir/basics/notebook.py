"""How IR shows itself in a notebook."""

from __future__ import annotations

_MOST_LINES = 2000


def highlighted(text: str) -> str:
    """HTML for the start of some IR."""
    from pygments import formatters, highlight, lexers

    lines = text.encode("utf-8", "backslashreplace").decode().splitlines()
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"; ... and {len(lines) - _MOST_LINES} more lines, which print() shows"]
    return str(highlight("\n".join(lines), lexers.LlvmLexer(), formatters.HtmlFormatter(noclasses=True)))
