"""How LLVM spells names, strings and comma-separated lists.

Text is held as `str`. A byte that is not UTF-8 stands as a lone surrogate, as `errors="surrogateescape"` has it.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

is_bare_name = re.compile(r"[-a-zA-Z$._][-a-zA-Z$._0-9]*").fullmatch
_LITERAL_BACKSLASH = re.compile(rb"\\(?:\\|(?![0-9a-fA-F]{2}))")
_SPELLED_BYTES = [chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in range(256)]
_NOT_IN_METADATA_NAME = re.compile(rb"^[0-9]|[^-a-zA-Z$._0-9]")
_BRACKET = re.compile(r"[][(){}<>]")
_LIST_TOKEN = re.compile(r'"[^"]*"|[,(\[{<)\]}>]')
_GLOBAL_OR_INERT = re.compile(r'@(?:[-a-zA-Z$._0-9]+|"[^"]*")|"[^"]*"|;[^\n]*')


def quote(data: str | bytes) -> str:
    """Spell a string, with its quotation marks."""
    raw = data.encode("utf-8", "surrogateescape") if isinstance(data, str) else data
    return '"' + raw.decode("latin-1").translate(_SPELLED_BYTES) + '"'


def unquote_bytes(text: str) -> bytes:
    """The bytes that a quoted string stands for."""
    raw = text[1:-1].encode("utf-8", "surrogateescape")
    if b"\\" not in raw:
        return raw
    # An embedded file has millions of escapes, so they are respelled as Python's and left to its codec.
    return _LITERAL_BACKSLASH.sub(rb"\\5C", raw).replace(b"\\", b"\\x").decode("unicode_escape").encode("latin-1")


def spell_name(name: str) -> str:
    """Spell a name, without its `%` or `@`."""
    return name if is_bare_name(name) else quote(name)


def spell_metadata_name(name: str) -> str:
    """Spell the name of named metadata or of a kind of attachment, without its `!`."""
    return _NOT_IN_METADATA_NAME.sub(_escaped, name.encode("utf-8", "surrogateescape")).decode("ascii")


def _escaped(found: re.Match[bytes]) -> bytes:
    return b"\\%02X" % found[0][0]


def read_name(text: str) -> str | None:
    """The name that `text` spells, given without its `%` or `@`. A number is no name."""
    if text[0] == '"':
        return unquote_bytes(text).decode("utf-8", "surrogateescape") or None
    return None if text.isdigit() else text


def split_list(text: str) -> list[str]:
    """Split at the commas that lie outside brackets and strings."""
    if _BRACKET.search(text) is None and "," not in "".join(text.split('"')[1::2]):
        items = [item.strip() for item in text.split(",")]
        return items if items[-1] else items[:-1]
    items = []
    depth = start = 0
    for token in _LIST_TOKEN.finditer(text):
        char = token[0]
        if char == ",":
            if not depth:
                items.append(text[start : token.start()].strip())
                start = token.end()
        elif char[0] != '"':
            depth += 1 if char in "([{<" else -1
    last = text[start:].strip()
    return [*items, last] if last else items


def mentioned_globals(text: str) -> list[str]:
    """The globals that a piece of IR names, each spelled as the printer would."""
    return [_canonical(token) for token in _GLOBAL_OR_INERT.findall(text) if token[0] == "@"]


def respell_globals(text: str, spellings: Mapping[str, str]) -> str:
    """Replace the names of globals in a piece of IR, leaving strings and comments alone."""

    def respell(found: re.Match[str]) -> str:
        token = found[0]
        return spellings.get(_canonical(token), token) if token[0] == "@" else token

    return _GLOBAL_OR_INERT.sub(respell, text) if "@" in text else text


def _canonical(token: str) -> str:
    return "@" + spell_name(read_name(token[1:]) or "") if token[1] == '"' else token


def small_number(text: str) -> int | None:
    """The value of a word of metadata, if it is a number short enough to be a size, an offset or a line."""
    return int(text) if text.isdecimal() and len(text) <= 20 else None
