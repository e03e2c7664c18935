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

    def lets_out(self, index: int) -> bool:
        """Whether a parameter escapes."""
        return index in self.escaping

    def returns(self) -> tuple[Mapping[int, int | None], bool]:
        """`returned` and `returns_other`."""
        return self.returned, self.returns_other


class AskedSummary(NamedTuple):
    """A summary whose parts are worked out only if they are asked for."""

    lets_out: Callable[[int], bool]
    returns: Callable[[], tuple[Mapping[int, int | None], bool]]


SummaryOf: TypeAlias = Callable[[Function], Summary | AskedSummary | None]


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
    return callee is None or _is_untracked(call, index, summary_of(callee))


def result_sources(call: CallBase, summary_of: SummaryOf) -> tuple[dict[int, int | None], bool]:
    """The arguments that a call's result may come from, with their offsets, and whether it may be anything else."""
    if (returned := returned_argument(call)) is not None:
        return {returned: 0}, False
    callee = call.called_function
    summary = None if callee is None else summary_of(callee)
    known, foreign = ({}, True) if summary is None else summary.returns()
    sources = dict(known)
    for index in _pointer_arguments(call):
        if capture(call, index) is Capture.RESULT and _is_untracked(call, index, summary):
            sources[index], foreign = None, True
    return sources, foreign


def returned_argument(call: CallBase) -> int | None:
    """The position of the pointer argument that is marked `returned`."""
    return next(
        (each for each in _pointer_arguments(call) if call.argument_attribute(each, "returned") is not None), None
    )


def _pointer_arguments(call: CallBase) -> list[int]:
    return [index for index, argument in enumerate(call.arguments) if isinstance(argument.type, PointerType)]


def _is_untracked(call: CallBase, index: int, summary: Summary | AskedSummary | None) -> bool:
    return summary is None or index >= len(call.function_type.parameters) or summary.lets_out(index)
