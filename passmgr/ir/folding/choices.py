"""Identities of `select` and `phi`.

An arm that is poison can be taken to equal the other. One that is undef can only if the other is never poison.
"""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.ir.basics.constants import Constant, Poison, Undef
from passmgr.ir.basics.values import Value
from passmgr.ir.folding.operands import Licence, integer, integer_in, lane_by_lane, negated, width_of
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.instructions.opcodes import ICmp
from passmgr.ir.instructions.operations import Select
from passmgr.ir.instructions.phi import Phi
from passmgr.ir.semantics import is_well_defined


def simplify_select(condition: Value, if_true: Value, if_false: Value, licence: Licence) -> Value | None:
    """The arm, the condition or the constant that a `select` comes to."""
    if if_true is if_false:
        return if_true
    if isinstance(condition, Constant):
        return _select_on_constant(condition, if_true, if_false, licence)
    for arm, other in ((if_true, if_false), (if_false, if_true)):
        if type(arm) is Poison:
            return other
        if type(arm) is Undef and licence.undef and is_well_defined(other, trust_flags=licence.flags):
            return other
    if type(if_true) is Select and if_true.operands[::2] == (condition, if_false) and not if_true.flags:
        return if_true
    if type(if_false) is Select and if_false.operands[:2] == (condition, if_true) and not if_false.flags:
        return if_false
    if condition.type is if_true.type:
        opposite = negated(condition)
        when_true = 1 if if_true is condition else 0 if if_true is opposite else integer_in(if_true)
        when_false = 0 if if_false is condition else 1 if if_false is opposite else integer_in(if_false)
        if when_true is not None and when_false is not None:
            return (
                integer(condition.type, when_true) if when_true == when_false else condition if when_true else opposite
            )
    # Only integers: equal pointers may reach different objects.
    if type(condition) is ICmp and condition.predicate in ("eq", "ne") and width_of(if_true):
        compares_arms = condition.operands in ((if_true, if_false), (if_false, if_true))
        return (if_false if condition.predicate == "eq" else if_true) if compares_arms else None
    return None


def _select_on_constant(condition: Constant, if_true: Value, if_false: Value, licence: Licence) -> Value | None:
    if type(condition) is Poison:
        return Poison(if_true.type)
    if type(condition) is Undef:
        return (if_false if isinstance(if_false, Constant) else if_true) if licence.undef else None
    truth = integer_in(condition)
    if truth is not None:
        return if_true if truth else if_false
    return lane_by_lane(if_true.type, (condition, if_true, if_false), lambda c, t, f: simplify_select(c, t, f, licence))


def simplify_phi(phi: Phi, operands: Sequence[Value], licence: Licence) -> Value | None:
    """The one value that a phi can have, if that is sure to dominate it."""
    common: Value | None = None
    undef = poison = False
    for operand in operands:
        if operand is common or operand is phi:
            continue
        if type(operand) is Poison:
            poison = True
        elif type(operand) is Undef:
            undef = True
        elif common is None:
            common = operand
        else:
            return None
    if common is None:
        return Undef(phi.type) if undef else Poison(phi.type)
    if (undef or poison) and isinstance(common, Instruction):  # It need not dominate the phi.
        return None
    return None if undef and not (licence.undef and is_well_defined(common)) else common
