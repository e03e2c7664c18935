"""Lets an entry fit a function whose line numbers, such as those of `assert`, an edit above it has shifted.

A key leaves out each integer that may be a line number, and the entry lists them. One is *free* if the work ended with
it still not noted (see `passmgr.ir.basics.line_numbers`). The work would have gone the same way with any other number
that was not noted by then, as long as equal numbers stay equal and different ones different. So for each free number
the entry keeps which of its neighbours were noted.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from passmgr.ir import Function
from passmgr.ir.basics.line_numbers import AFTER_LINE_NUMBER, BEFORE_LINE_NUMBER, LINE_NUMBER, noted
from passmgr.ir.modules.reads import Reads

_MOST_SHIFT = 1000
# `i32` may also end the name of a type. To test that after the match keeps the search quick.
_BEFORE = "|".join(each.replace("i32", r"i32(?<![-\w$.%]i32)") for each in BEFORE_LINE_NUMBER)
_LINE_NUMBER = re.compile(f"({_BEFORE})({LINE_NUMBER})(?=[{''.join(AFTER_LINE_NUMBER)}])")
_STRING_OR_COMMENT = re.compile(r'"[^"]*+"|;[^\n]*+')
_AS_DIGITS = bytes.maketrans(b"\0\1", b"01")


def take_out_line_numbers(text: str) -> tuple[str, tuple[str, ...]]:
    """A body with 1 for each integer that may be a line number, and those integers."""
    parts = _LINE_NUMBER.split(text)
    numbers = parts[2::3]
    parts[2::3] = "1" * len(numbers)
    return "".join(parts), tuple(numbers)


def describe_line_numbers(
    numbers: Sequence[str], inputs: Mapping[Function, str | None], outputs: Iterable[str], reads: Reads
) -> list[Any]:
    """For an entry: the numbers, and the neighbours of each that is free.

    `inputs` has the text that each function of the unit was parsed from, and `outputs` what they print as now.
    """
    free = [number for number in dict.fromkeys(numbers) if not noted[int(number)]]
    if free and not (_has_read_only(inputs, reads) and all(map(_has_only_operands, inputs.values()))):
        free = []
    for text in outputs if free else ():
        rest = take_out_line_numbers(text)[0]
        free = [number for number in free if f" {number}" not in rest] if _has_only_operands(text) else []
    return [numbers, {number: _neighbours(int(number)) for number in free}]


def shifts_to(numbers: Sequence[str], described: Sequence[Any]) -> dict[str, str] | None:
    """What each number of an entry becomes, if it is another now. None if the entry does not fit these numbers."""
    old, neighbours = described
    pairs = set(zip(old, numbers, strict=True))
    shifts = {before: now for before, now in pairs if before != now}
    if shifts and not len(set(old)) == len(pairs) == len(set(numbers)):
        return None
    for before, now in shifts.items():
        place = int(now) - int(before) + _MOST_SHIFT
        if before not in neighbours or not 0 <= place <= 2 * _MOST_SHIFT or int(neighbours[before], 16) >> place & 1:
            return None
    return shifts


def shifted(text: str, shifts: Mapping[str, str]) -> str:
    """The body of an entry, with the line numbers that the function has now."""
    return _LINE_NUMBER.sub(lambda found: found[1] + shifts.get(found[2], found[2]), text) if shifts else text


def _has_read_only(unit: Iterable[Function], reads: Reads) -> bool:
    """Another body may hold the same numbers, and a body that is printed unparsed shows them without a note."""
    own = {function.text for function in unit}  # A copy has the same name.
    return ("text",) not in reads and all(read[1].text in own for read in reads if read[0] == "body")


def _has_only_operands(text: str | None) -> bool:
    """False if what looks like a line number may stand in a string, or if edits may have taken one anywhere."""
    if text is None or "/*" in text:
        return False
    return '"' not in text or not any(map(_LINE_NUMBER.search, _STRING_OR_COMMENT.findall(text)))


def _neighbours(number: int) -> str:
    """A bit for each shift, from the lowest up, that is set if it leads to a noted number."""
    lowest = number - _MOST_SHIFT
    digits = noted[max(lowest, 0) : number + _MOST_SHIFT + 1].translate(_AS_DIGITS)
    return f"{int(digits[::-1], 2) << max(-lowest, 0):x}"
