"""The stages of `default`, to which plugins offer their passes."""

from __future__ import annotations

from dataclasses import dataclass

STAGES: dict[str, int | None] = {
    "prepare": None,
    "promote": None,
    "optimize": None,
    "repeat": 4,
    "late": None,
    "cleanup": None,
}
"""Each stage in order, with its limit if it is a fixpoint."""


@dataclass(frozen=True)
class Offer:
    """Pipeline text for a stage of `default`. Offers to one stage run by rising `order`, then alphabetically."""

    stage: str
    passes: str
    order: int = 50
