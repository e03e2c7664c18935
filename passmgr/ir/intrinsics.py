"""What LLVM knows of its common intrinsics, whatever their declarations say.

Hand-written and llvmlite modules declare intrinsics with no attributes. One that is not listed here has just the
attributes that it was declared with, which is safe.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from passmgr.ir.attributes import Attributes


class Intrinsic(NamedTuple):
    name: str  # Without `llvm.` and the suffixes for types: "memcpy", "lifetime.start".
    attributes: Attributes
    parameters: tuple[Attributes, ...]


_FINISHES = "nounwind willreturn nofree nocallback"
_NO_CAPTURE = "captures(none)"
# Names; the attributes of the function; those of its first parameters.
_FAMILIES: list[tuple[str, str, tuple[str, ...]]] = [
    (
        "abs smax smin umax umin scmp ucmp bswap bitreverse ctpop ctlz cttz fshl fshr ptrmask "
        "sadd.with.overflow uadd.with.overflow ssub.with.overflow usub.with.overflow smul.with.overflow "
        "umul.with.overflow sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat fptosi.sat fptoui.sat "
        "fabs sqrt fma fmuladd copysign floor ceil trunc rint nearbyint round roundeven minnum maxnum minimum maximum "
        "sin cos pow powi exp exp2 log log2 log10 is.fpclass vscale objectsize threadlocal.address",
        f"{_FINISHES} nosync speculatable memory(none)",
        (),
    ),
    ("expect donothing ssa.copy", f"{_FINISHES} nosync memory(none)", ()),
    ("is.constant", f"{_FINISHES} nosync convergent memory(none)", ()),
    ("assume experimental.noalias.scope.decl sideeffect", f"{_FINISHES} nosync memory(inaccessiblemem:readwrite)", ()),
    ("lifetime.start lifetime.end", f"{_FINISHES} nosync memory(argmem:readwrite)", (_NO_CAPTURE,) * 2),
    ("invariant.start invariant.end", f"{_FINISHES} nosync memory(argmem:readwrite)", ("", _NO_CAPTURE, _NO_CAPTURE)),
    (
        "memcpy memcpy.inline memmove",
        f"{_FINISHES} memory(argmem:readwrite)",
        (f"{_NO_CAPTURE} writeonly", f"{_NO_CAPTURE} readonly"),
    ),
    ("memset memset.inline", f"{_FINISHES} memory(argmem:write)", (f"{_NO_CAPTURE} writeonly",)),
    ("stacksave stackrestore", f"{_FINISHES} nosync", ()),
    ("trap", "noreturn nounwind", ()),
]
# These begin like a name above, but take other arguments or mean something else.
_LOOKALIKES = "memcpy.element memmove.element memset.element expect.with.probability"


@cache
def _table() -> dict[str, Intrinsic | None]:
    table: dict[str, Intrinsic | None] = dict.fromkeys(_LOOKALIKES.split())
    for names, attributes, parameters in _FAMILIES:
        known = Attributes(attributes.split()), tuple(Attributes(each.split()) for each in parameters)
        table.update((name, Intrinsic(name, *known)) for name in names.split())
    return table


def find_intrinsic(function_name: str | None) -> Intrinsic | None:
    """The intrinsic that a function of this name is. An unlisted one keeps its whole name after `llvm.`."""
    if function_name is None or not function_name.startswith("llvm."):
        return None
    name, table = function_name[5:], _table()
    prefix = name
    while prefix and prefix not in table:
        prefix = prefix.rpartition(".")[0]
    return table.get(prefix) or Intrinsic(name, Attributes(), ())
