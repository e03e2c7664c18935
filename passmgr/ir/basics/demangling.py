"""The names that C++ and Rust functions have in the source, found from their symbols."""

from __future__ import annotations

import re
from itertools import accumulate

_MANGLED = ("_Z", "__Z", "_R", "?")
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}(?: \(.*\))?$")
_RUST_ESCAPE = re.compile(r"(?:(?<=::)|^)_(?=\$)|\$(\w+)\$|\.\.")
_RUST_ESCAPES = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ","}
_OPERATOR = r"\boperator(?:\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?| [\w ]+)"
_PART = re.compile(rf"{_OPERATOR}|\(anonymous namespace\)|->|[^<>() o-]+|.", re.DOTALL)


def demangle(symbol: str) -> str | None:
    """The full name behind a symbol, with the parameters of a C++ function; None if it is not mangled."""
    if not symbol.startswith(_MANGLED) or not symbol.isascii():
        return None
    import pycxxfilt

    try:
        name = pycxxfilt.demangle(symbol)
    except ValueError:
        return None
    # Rust's older scheme is C++'s, with a hash at the end and escapes for what C++ does not allow in a name.
    if name and _RUST_HASH.search(name):
        return _RUST_ESCAPE.sub(_unescaped, _RUST_HASH.sub("", name))
    return name


def short_name(full: str) -> str:
    """A demangled name without its result, parameters and template arguments: `std::vector::size`."""
    parts = _PART.findall(full)
    depths = list(accumulate((part in ("<", "(")) - (part in (">", ")")) for part in parts))
    owner = ""
    if parts[:1] == ["<"] and 0 in depths:  # Rust's `<Type as Trait>::method`.
        owner = re.sub(r"^(?:&|mut )+|(?:<| as ).*", "", "".join(parts[1 : depths.index(0)]))
    outside = [part for part, depth in zip(parts, depths, strict=True) if depth == 0 and part != ">"]
    if ")" in outside:  # The last pair of parentheses holds the parameters.
        del outside[len(outside) - 1 - outside[::-1].index(")") :]
    words = "".join(["\n" if part == " " else part for part in outside if part != ")"]).split("\n")
    return owner + words[-1].lstrip("*&").removesuffix("::").replace("::::", "::") or full


def names_of(symbol: str) -> set[str]:
    """All that a user might call a function: its symbol, its full name, and each end of its short name."""
    full = demangle(symbol)
    if full is None:
        return {symbol}
    parts = short_name(full).split("::")
    return {symbol, full, *("::".join(parts[start:]) for start in range(len(parts)))}


def with_source_name(spelled: str, symbol: str) -> str:
    """A function's name in a message, followed by its name in the source if it is mangled."""
    full = demangle(symbol)
    return spelled if full is None else f"{spelled} ({full})"


def _unescaped(found: re.Match[str]) -> str:
    code = found[1]
    if code is None:
        return "::" if found[0] == ".." else ""
    return chr(int(code[1:], 16)) if re.fullmatch("u[0-9a-f]{2,5}", code) else _RUST_ESCAPES.get(code, found[0])
