"""Tells which integers have had no say in anything, so that the cache can follow `__LINE__` when an edit shifts it.

    call void @__assert_fail(ptr noundef @.str, ptr noundef @.str.1, i32 noundef 812, ptr noundef @name)

Any `i32` that a call is given in this form may be a line number. While a stage is being cached, the reader makes such
a constant of that module without noting it. A number is *noted*, for the rest of the process, as soon as it is parsed
in any other place, is asked for as a `ConstantInt`, or has its `value`, `signed` or `text` read, and at the latest
when the stage ends. So while it is not, nothing but those calls has ever held it, and no table or comparison can have
told it from another number that is not noted either.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

BEFORE_LINE_NUMBER = "i32 noundef ", "i32 noundef signext "
LINE_NUMBER = "[1-9][0-9]{0,5}"
AFTER_LINE_NUMBER = ",", ")"
LINE_LIMIT = 1_000_000

noted = bytearray(LINE_LIMIT)
"""1 at each number that is noted."""
is_overlooking = ContextVar("is_overlooking", default=False)


@contextmanager
def overlooking() -> Iterator[None]:
    """Let the cache print a body for its own records, without that counting as a look at its numbers."""
    token = is_overlooking.set(True)
    try:
        yield
    finally:
        is_overlooking.reset(token)
