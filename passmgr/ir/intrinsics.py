"""The attributes of LLVM's intrinsics.

As LLVM reads a module it gives each intrinsic its own attributes, whatever the declaration says, and so do we. A
function in `llvm.` that is in no table may come from a newer LLVM, or be one that LLVM rewrites as it reads. Nothing
is assumed of it. `scripts/intrinsic_tables.py` writes the tables, and each is read when it is first needed.
"""

from __future__ import annotations

import json
import os
from functools import cache, lru_cache
from typing import NamedTuple

from passmgr.ir.basics.attributes import NO_ATTRIBUTES, Attributes

_TABLES = os.path.join(os.path.dirname(__file__), "intrinsic_tables")
# `CallBase.intrinsic` gives these without the suffixes for their types.
_COMMON = frozenset(
    """abs smax smin umax umin scmp ucmp bswap bitreverse ctpop ctlz cttz fshl fshr ptrmask
    sadd.with.overflow uadd.with.overflow ssub.with.overflow usub.with.overflow smul.with.overflow umul.with.overflow
    sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat fptosi.sat fptoui.sat
    fabs sqrt fma fmuladd copysign floor ceil trunc rint nearbyint round roundeven minnum maxnum minimum maximum
    sin cos pow powi exp exp2 log log2 log10 is.fpclass vscale objectsize threadlocal.address expect ssa.copy
    is.constant lifetime.start lifetime.end invariant.start invariant.end
    memcpy memcpy.inline memmove memset memset.inline stacksave stackrestore""".split()  # noqa: SIM905
)


class Intrinsic(NamedTuple):
    """What is known of one function in `llvm.`."""

    name: str  # Without `llvm.`; a common one is also without its suffixes: "memcpy", "masked.load.v4i32.p0".
    family: str | None  # Without any suffixes: "masked.load". None if it is in no table.
    attributes: Attributes = NO_ATTRIBUTES
    result: Attributes = NO_ATTRIBUTES
    parameters: tuple[Attributes, ...] = ()
    signature: str = ""  # The types that it can have, in the notation of `verifier/signatures.py`.


def find_intrinsic(function_name: str | None) -> Intrinsic | None:
    """The intrinsic that a function of this name is, or None if the name is not in `llvm.`."""
    return _find(function_name[5:]) if function_name is not None and function_name.startswith("llvm.") else None


@lru_cache(maxsize=4096)
def _find(name: str) -> Intrinsic:
    """The longest name in the table wins: `memcpy.inline.p0.p0.i64` is no `memcpy`."""
    target = name.partition(".")[0]
    table = _table(target if target in _targets() else "common")
    found, prefix = table.get(name), name
    while found is None and prefix:
        found, prefix = table.get(f"{prefix}.*"), prefix.rpartition(".")[0]
    if found is None:
        return Intrinsic(name, None)
    return found if found.family in _COMMON else found._replace(name=name)


@cache
def _targets() -> frozenset[str]:
    return frozenset(file.removesuffix(".json") for file in os.listdir(_TABLES))


@cache
def _table(target: str) -> dict[str, Intrinsic]:
    with open(os.path.join(_TABLES, f"{target}.json"), encoding="utf-8") as file:
        groups = json.load(file)
    table = {}
    for group in groups:
        facts = Attributes(group["function"]), Attributes(group["result"]), tuple(map(Attributes, group["parameters"]))
        for signature, names in group["names"].items():
            for pattern in names.split():
                family = pattern.removesuffix(".*")
                table[pattern] = Intrinsic(family, family, *facts, signature)
    if target == "common":
        _add_older_forms(table)
    return table


def _add_older_forms(table: dict[str, Intrinsic]) -> None:
    """Before LLVM 22 a lifetime marker took a size and then its pointer, and there was an `ssa.copy`."""
    for marker in ("lifetime.start.*", "lifetime.end.*"):
        table[marker] = table[marker]._replace(parameters=table[marker].parameters * 2)
    table["ssa.copy.*"] = table["expect.*"]._replace(name="ssa.copy", family="ssa.copy", signature="")
