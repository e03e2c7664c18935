"""What one body does with its pointer parameters, whatever its callees do: plain data, from which summaries follow.

    define ptr @f(ptr %p, ptr %q) {
      store ptr %p, ptr @g                      ; source 0 leaks
      %r = call ptr @next(ptr %q)               ; call 0 is given source 1, and its result is source -1
      ret ptr %r                                ; the result is source -1 at offset 0
    }

A *source* is a parameter, by its position, or the result of call `n` of the sketch, as `~n`. Only the calls of
functions that have summaries are listed. What any other call does is known from its attributes, and is counted in.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from passmgr.ir import Alloca, Argument, CallBase, Function, PointerType, Ret, Value
from passmgr.transforms import promote_allocas
from passmgr_escape.calls import Capture, Policy, Summary, capture, returned_argument
from passmgr_escape.origins import NOWHERE, Origins, OriginTable, join_origins
from passmgr_escape.uses import Uses

_HARMLESS = Summary(frozenset(), {}, False)


class Pointer(NamedTuple):
    """The sources that a pointer may come from, each with its offset if known, and whether it may be anything else."""

    offsets: Mapping[int, int | None]
    foreign: bool


class SketchedCall(NamedTuple):
    """A call of a function that has a summary."""

    callee: Function
    arguments: Mapping[int, Pointer]
    captures: Mapping[int, Capture]
    is_source: bool
    hides_null: bool  # Null is an address here, but the callee's summary leaves it out.


class Sketch:
    """The result of `draw_sketch`, with the callees that it named."""

    def __init__(self, drawn: Mapping[str, Any], callees: Sequence[Function]) -> None:
        self.leaking = frozenset(drawn["leaking"])
        self.result = _pointer(drawn["result"])
        self.farthest: int = drawn["farthest"]
        """An offset as great as this may have wrapped round."""
        self.calls: list[SketchedCall] = []
        self.passes: dict[int | None, list[tuple[int, int]]] = {}
        """For each source, each call that may be given it, with the position of the argument."""
        for number, (callee, listed, is_source, hides_null) in enumerate(drawn["calls"]):
            arguments = {index: _pointer(pointer) for index, pointer, _ in listed}
            captures = {index: Capture[name] for index, _, name in listed}
            self.calls.append(SketchedCall(callees[callee], arguments, captures, is_source, hides_null))
            for index, pointer in arguments.items():
                for source in pointer.offsets:
                    self.passes.setdefault(source, []).append((number, index))


def draw_sketch(body: Function, policy: Policy, has_summary: Callable[[Function], bool]) -> dict[str, Any]:
    """Sketch a body, whose pointer slots get promoted. Callees count in the order that they were asked about."""
    asked: dict[Function, int] = {}
    summaries: dict[Function, Summary | None] = {}

    def summary_of(callee: Function) -> Summary | None:
        if callee not in summaries and not callee.is_declaration:
            asked[callee], summaries[callee] = len(asked), _HARMLESS if has_summary(callee) else None
        return summaries.get(callee)

    _promote_pointers(body)
    table = _SourceTable(body, policy, summary_of)
    uses = Uses(table, summary_of)
    passed = [call for call, _ in uses.passed if (callee := call.called_function) and summary_of(callee)]
    calls = list(dict.fromkeys([*table.results, *passed]))
    sources: dict[Value, int] = {call: ~number for number, call in enumerate(calls)}
    sources.update({each: each.index for each in table.parameters})

    def sketched(origins: Origins) -> list[Any]:
        offsets = [[sources[each], offset] for each, offset in origins.offsets.items() if each in sources]
        return [offsets, origins.foreign or len(offsets) < len(origins.offsets)]

    def sketched_call(call: CallBase) -> list[Any]:
        pointers = [(index, each) for index, each in enumerate(call.arguments) if isinstance(each.type, PointerType)]
        arguments = [[index, sketched(table.of(each)), capture(call, index).name] for index, each in pointers]
        callee, is_source = call.called_function, call in table.results
        return [callee and asked[callee], arguments, is_source, is_source and table.may_hide_null(call)]

    leaks = [leak for leak in uses.leaks if not isinstance(leak[0], Ret)]
    leaking = table.parameters if table.returns_twice else uses.escaping(leaks)
    exits = [block.terminator for block in table.blocks if table.returns_pointer and type(block.terminator) is Ret]
    return {
        "leaking": sorted({sources[each] for each in leaking if each in sources}),
        "result": sketched(join_origins([table.of(each.operands[0]) for each in exits])),
        "farthest": min(map(table.farthest_offset, {each.type for each in table.known}), default=0),
        "calls": [sketched_call(call) for call in calls],
    }


class _SourceTable(OriginTable):
    """Origins, with the sources for allocations. The locals are then foreign, as they are to a caller."""

    def __init__(self, body: Function, policy: Policy, summary_of: Callable[[Function], Summary | None]) -> None:
        self.parameters: list[Argument] = [each for each in body.arguments if isinstance(each.type, PointerType)]
        self.returns_pointer = isinstance(body.function_type.result, PointerType)
        self.results: dict[CallBase, None] = {}
        super().__init__(body, policy, summary_of, self.parameters)

    def _of_call(self, call: CallBase) -> Origins:
        if not self.returns_pointer and not self._passes_address(call.arguments):
            return NOWHERE  # Only where a pointer is returned does it matter what is foreign.
        callee = call.called_function
        if callee is None or returned_argument(call) is not None or self._summary_of(callee) is None:
            return self._from_arguments(call)
        self.results[call] = None
        return Origins({call: 0}, False)


def _promote_pointers(body: Function) -> None:
    allocas = [each for each in body.entry.instructions if isinstance(each, Alloca)]
    slots = [each for each in allocas if isinstance(each.allocated_type, PointerType)]
    for record in [record for slot in slots for record in slot.debug_users]:
        record.erase()  # Or promotion would read the types of the variables.
    promote_allocas(body, slots=slots)


def _pointer(drawn: Sequence[Any]) -> Pointer:
    return Pointer(dict(drawn[0]), drawn[1])
