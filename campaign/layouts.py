"""The data layouts that generated functions get."""

from __future__ import annotations

import re

from passmgr.testing import host_layout

HOST = host_layout()
UNSTATED = ""
"""As llvmlite leaves it. The optimised program must then be right on this machine and on `BIG_64` alike."""
BIG_64 = "E-m:e-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16-n32:64"  # SystemZ.
BIG_32 = "E-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64"  # Big-endian ARM.
LITTLE_32 = "e-m:e-p:32:32-i128:128-f64:32:64-f80:32-n8:16:32-S128"  # i686, where an i64 is aligned to 4.
FOREIGN = (BIG_64, BIG_32, LITTLE_32)
"""No machine here runs these, so the interpreter alone judges them."""

IN_TURN = (HOST, BIG_32, HOST, UNSTATED, LITTLE_32, HOST, BIG_64)

_STATED = re.compile(r'^target datalayout = "(.*)"', re.MULTILINE)


def stated_in(text: str) -> str:
    """The layout of a module."""
    found = _STATED.search(text)
    return found[1] if found else UNSTATED
