"""The predicates of comparisons, as sets of outcomes.

Two integers stand in one of five ways: equal, or less or greater as signed numbers and, independently, as unsigned
ones. A predicate is the set of ways in which it is true, so implication is inclusion.
"""

from __future__ import annotations

EQUAL = 1
SAME_SIGN = 1 | 2 | 16  # The ways in which the signed and the unsigned order agree.
OUTCOMES = {"eq": EQUAL, "ne": 30, "slt": 2 | 4, "sgt": 8 | 16, "ult": 2 | 8, "ugt": 4 | 16}
OUTCOMES |= {f"{name[:2]}e": OUTCOMES[name] | EQUAL for name in ("slt", "sgt", "ult", "ugt")}
ANY_OUTCOME = 31

FLOAT_EQUAL, FLOAT_GREATER, FLOAT_LESS, UNORDERED = 1, 2, 4, 8
_FLOAT_ORDER = ("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord")
_FLOAT_ORDER_OR_NAN = ("uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true")
FLOAT_OUTCOMES = {name: outcomes for outcomes, name in enumerate(_FLOAT_ORDER + _FLOAT_ORDER_OR_NAN)}


def _inverses(table: dict[str, int], everything: int) -> dict[str, str]:
    names = {outcomes: name for name, outcomes in table.items()}
    return {name: names[everything ^ outcomes] for name, outcomes in table.items()}


_INVERSE, _FLOAT_INVERSE = _inverses(OUTCOMES, ANY_OUTCOME), _inverses(FLOAT_OUTCOMES, 15)
_SWAPPED = {name: name[0] + {"l": "g", "g": "l"}.get(name[1], name[1]) + name[2:] for name in OUTCOMES | FLOAT_OUTCOMES}


def swap_predicate(predicate: str) -> str:
    """The predicate of `icmp` or `fcmp` that says the same with the operands exchanged: `sgt` for `slt`."""
    return _SWAPPED[predicate]


def invert_predicate(predicate: str) -> str:
    """The predicate of `icmp` that says the opposite: `sge` for `slt`."""
    return _INVERSE[predicate]


def invert_float_predicate(predicate: str) -> str:
    """The predicate of `fcmp` that says the opposite: `uge` for `olt`."""
    return _FLOAT_INVERSE[predicate]


def settle(possible: int, predicate: str) -> bool | None:
    """The answer of an `icmp` whose operands can stand only in the `possible` ways."""
    wanted = OUTCOMES[predicate]
    if not possible & ~wanted:
        return True
    return None if possible & wanted else False


def to_signed(value: int, bits: int) -> int:
    """The number that these bits stand for in two's complement."""
    return value - (1 << bits) if value >> (bits - 1) else value


def compare_integers(predicate: str, lhs: int, rhs: int, bits: int) -> bool:
    """Evaluate an `icmp` on two bit patterns."""
    same_sign = not (lhs ^ rhs) >> (bits - 1)
    outcome = EQUAL if lhs == rhs else (2 if same_sign else 8) if lhs < rhs else 16 if same_sign else 4
    return bool(OUTCOMES[predicate] & outcome)
