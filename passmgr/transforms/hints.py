"""What the metadata of a terminator says: branch weights, and hints about a loop."""

from __future__ import annotations

import re
from collections.abc import Sequence

from passmgr.errors import IRError
from passmgr.ir import Terminator

_NUMBER = re.compile(r"i\d+\s+(-?\d{1,20})")
_HEAVIEST = 2**32 - 1


def branch_weights(terminator: Terminator) -> list[int] | None:
    """The `!prof` weight of each of its targets, if it has them."""
    fields = _profile(terminator)
    numbers = [int(found[1]) & _HEAVIEST for field in fields if (found := _NUMBER.fullmatch(field))]
    return numbers if fields[:1] == ('!"branch_weights"',) and len(numbers) == len(terminator.targets) else None


def set_branch_weights(terminator: Terminator, weights: Sequence[int] | None) -> None:
    """Give each target a weight, scaled down if one does not fit in 32 bits. None removes the weights."""
    if weights is None:
        terminator.set_metadata("prof", None)
        return
    if len(weights) != len(terminator.targets) or min(weights, default=-1) < 0:
        raise IRError(f"'{terminator}' needs one weight for each target, and none may be negative")
    scale = (max(weights) - 1) // _HEAVIEST + 1 or 1
    origin = [field for field in _profile(terminator) if field == '!"expected"']
    fields = ", ".join(['!"branch_weights"', *origin, *(f"i32 {weight // scale}" for weight in weights)])
    terminator.set_metadata("prof", terminator.function.module.metadata.add(f"!{{{fields}}}"))


def loop_hints(terminator: Terminator) -> str | None:
    """Its `!llvm.loop` node, unless that holds only the source locations which -g adds."""
    node = terminator.get_metadata("llvm.loop")
    if node is None:
        return None
    metadata = terminator.function.module.metadata
    return node if any("!DILocation(" not in metadata[each] for each in metadata.operands(node)[1:]) else None


def _profile(terminator: Terminator) -> tuple[str, ...]:
    node = terminator.get_metadata("prof")
    return terminator.function.module.metadata.operands(node) if node else ()
