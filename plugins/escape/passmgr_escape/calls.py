"""What a call does with the addresses that it is given, by its attributes and its callee's summary."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple, TypeAlias

from passmgr.ir import VOID, CallBase, Function, PointerType

Policy: TypeAlias = Literal["precise", "conservative"]


class Summary(NamedTuple):
    """What a function does with its pointer parameters, each given by its position."""

    escaping: frozenset[int]  # By a use other than `ret`.
    returned: Mapping[int, int | None]  # With the offset, if it is known.
    returns_other: bool  # Anything else but null or undef.


SummaryOf: TypeAlias = Callable[[Function], Summary | None]


class Capture(enum.Enum):
    """How far attributes let an argument's provenance go."""

    NOWHERE = enum.auto()
    RESULT = enum.auto()
    ANYWHERE = enum.auto()


def capture(call: CallBase, index: int) -> Capture:
    """How far a call may pass on one of its pointer arguments, judged by attributes."""
    if call.argument_attribute(index, "byval") is not None or call.argument_attribute(index, "nocapture") is not None:
        return Capture.NOWHERE
    spelled = call.argument_attribute(index, "captures")
    if spelled is None:
        return Capture.ANYWHERE
    promises = [spelled]
    callee = call.called_function
    if callee is not None and index < len(callee.parameter_attributes):
        promises.append(callee.parameter_attributes[index].get("captures") or spelled)
    parts = [promise.partition("ret:") for promise in promises]
    if all("provenance" in before for before, _, _ in parts):
        return Capture.ANYWHERE
    if call.type is VOID or not all("provenance" in (after if split else before) for before, split, after in parts):
        return Capture.NOWHERE
    # An address inside an aggregate or an integer cannot be followed.
    return Capture.RESULT if isinstance(call.type, PointerType) else Capture.ANYWHERE


def argument_escapes(call: CallBase, index: int, summary_of: SummaryOf) -> bool:
    """Whether a call lets a pointer argument out, judged by attributes and by the callee's summary."""
    if capture(call, index) is not Capture.ANYWHERE:
        return call.is_volatile
    callee = call.called_function
    if callee is None or index >= len(callee.function_type.parameters):
        return True
    summary = summary_of(callee)
    return summary is None or index in summary.escaping


def result_sources(call: CallBase, summary_of: SummaryOf) -> tuple[dict[int, int | None], bool]:
    """The arguments that a call's result may come from, with their offsets, and whether it may be anything else."""
    pointers = [index for index, argument in enumerate(call.arguments) if isinstance(argument.type, PointerType)]
    for index in pointers:
        if call.argument_attribute(index, "returned") is not None:
            return {index: 0}, False
    callee = call.called_function
    summary = None if callee is None else summary_of(callee)
    sources, foreign = ({}, True) if summary is None else (dict(summary.returned), summary.returns_other)
    for index in pointers:
        untracked = summary is None or index in summary.escaping or index >= len(call.function_type.parameters)
        if untracked and capture(call, index) is Capture.RESULT:
            sources[index], foreign = None, True
    return sources, foreign
