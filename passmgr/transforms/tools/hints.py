"""What the metadata of a terminator says: branch weights, and hints about a loop."""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.errors import IRError
from passmgr.ir import I32, ConstantInt, DILocation, MDNode, MDOperand, Terminator

_HEAVIEST = 2**32 - 1


def branch_weights(terminator: Terminator) -> list[int] | None:
    """The `!prof` weight of each of its targets, if it has them."""
    fields = _profile(terminator)
    numbers = [field.value & _HEAVIEST for field in fields if isinstance(field, ConstantInt)]
    return numbers if fields[:1] == ("branch_weights",) and len(numbers) == len(terminator.targets) else None


def set_branch_weights(terminator: Terminator, weights: Sequence[int] | None) -> None:
    """Give each target a weight, scaled down if one does not fit in 32 bits. None removes the weights."""
    if weights is None:
        terminator.set_metadata("prof", None)
        return
    if len(weights) != len(terminator.targets) or min(weights, default=-1) < 0:
        raise IRError(f"'{terminator}' needs one weight for each target, and none may be negative")
    scale = (max(weights) - 1) // _HEAVIEST + 1 or 1
    origin = [field for field in _profile(terminator) if field == "expected"]
    fields: list[MDOperand] = ["branch_weights", *origin, *(ConstantInt(I32, weight // scale) for weight in weights)]
    terminator.set_metadata("prof", terminator.function.module.metadata.make_tuple(*fields))


def loop_hints(terminator: Terminator) -> MDNode | None:
    """Its `!llvm.loop` node, unless that holds only the source locations which -g adds."""
    node = terminator.attachment("llvm.loop")
    return node if node and not all(isinstance(each, DILocation) for each in node.operands[1:]) else None


def _profile(terminator: Terminator) -> tuple[MDOperand, ...]:
    node = terminator.attachment("prof")
    return node.operands if node else ()
