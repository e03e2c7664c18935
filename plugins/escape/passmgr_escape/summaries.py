"""Callee summaries: which pointer parameters escape, and which are returned.

Each body is copied when the analysis runs, which costs nothing while it is as it was read, and is sketched only when an
answer needs it. So a function pass sees the module as it stood when its stage began, whatever has been optimised since.

Each fact is a question of its own: does this source escape, and where may this result point? A local whose address
goes to one parameter then costs only the callees which that parameter reaches, and only up to the first leak. Answers
start from "nothing escapes, nothing is returned" and grow to the least fixed point, which is the same whichever was
asked for first.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from passmgr import Analyses, ModuleAnalysis
from passmgr.ir import Function, Module, PointerType
from passmgr_escape.calls import Capture, Policy, Summary
from passmgr_escape.origins import add_offsets
from passmgr_escape.sketches import Pointer, Sketch, SketchedCall, draw_sketch

_NOWHERE = Pointer({}, False)


class _Question(NamedTuple):
    """Whether a source escapes; or else where it may point, in terms of the parameters. None is what is returned."""

    of_escape: bool
    function: Function
    source: int | None


_Ask: TypeAlias = Callable[[_Question], Any]


class SummaryTable:
    """The summaries of a module's functions, worked out on demand from copies of their bodies."""

    def __init__(self, module: Module, analyses: Analyses) -> None:
        self.bodies = {function: function.copy() for function in module.definitions if _has_summary(function)}
        policies: tuple[Policy, ...] = "precise", "conservative"
        self._solvers = {policy: _Solver(self.bodies, policy, analyses) for policy in policies}

    def of(self, function: Function, policy: Policy = "precise") -> Summary | None:
        """None if the body is missing, may be replaced by another, or neither takes nor returns a pointer."""
        if function not in self.bodies:
            return None
        pointers = [index for index, each in enumerate(function.function_type.parameters) if type(each) is PointerType]
        escaping = frozenset(index for index in pointers if self.escapes(function, index, policy))
        return Summary(escaping, *self.returns(function, policy))

    def escapes(self, function: Function, index: int, policy: Policy = "precise") -> bool:
        """Whether a pointer parameter may escape. This is far cheaper than the whole summary."""
        return function not in self.bodies or self._solvers[policy].answer(_Question(True, function, index))

    def returns(self, function: Function, policy: Policy = "precise") -> tuple[Mapping[int, int | None], bool]:
        """The `returned` and `returns_other` of a summary. Without one, anything else may be returned."""
        if function not in self.bodies:
            return {}, True
        offsets, foreign = self._solvers[policy].answer(_Question(False, function, None))
        return dict(sorted(offsets.items())), foreign


class _Solver:
    """Answers questions under one policy."""

    def __init__(self, bodies: Mapping[Function, Function], policy: Policy, analyses: Analyses) -> None:
        self._bodies, self._policy, self._analyses = bodies, policy, analyses
        self._sketches: dict[Function, Sketch] = {}
        self._settled: dict[_Question, Any] = {}

    def answer(self, root: _Question) -> Any:
        """Go depth first through what the answer rests on, until nothing grows or an escape is certain."""
        settled = self._settled
        if root in settled:
            return settled[root]
        found: dict[_Question, Any] = {}
        readers: dict[_Question, dict[_Question, None]] = {}
        pending, due = deque([root]), {root}

        def ask(reader: _Question, other: _Question) -> Any:
            if other in settled:
                return settled[other]
            readers.setdefault(other, {})[reader] = None
            if other not in found:
                pending.append(other)
                due.add(other)
            return found.get(other, _least(other))

        while pending and root not in settled:
            question = pending.pop()
            if question in due and question not in settled:
                due.remove(question)
                old = found.setdefault(question, _least(question))
                evaluate = self._escapes if question.of_escape else self._points_to
                found[question] = new = evaluate(question, partial(ask, question))
                if new is True:
                    settled[question] = True
                if new != old:  # An escape is passed on at once. Anything else waits, since more may come.
                    (pending.extend if new is True else pending.extendleft)(readers.get(question, ()))
                    due.update(readers.get(question, ()))
        open_ = [question for question in due if question not in settled]
        for question in open_:  # What rests on an open question is open too.
            found.pop(question, None)
            open_ += [reader for reader in readers.pop(question, ()) if reader not in settled]
        settled.update(found)
        return settled[root]

    def _escapes(self, question: _Question, ask: _Ask) -> bool:
        _, function, source = question
        sketch = self._sketch_of(function)
        if source in sketch.leaking:
            return True
        for number, index in sketch.passes.get(source, ()):
            call = sketch.calls[number]
            if call.captures[index] is Capture.ANYWHERE and _lets_out(call, index, ask):
                return True
            result = _result_sources(call, ask) if call.is_source else _NOWHERE
            if index in result.offsets and (self._is_merged(result) or ask(_Question(True, function, ~number))):
                return True
        return False

    def _points_to(self, question: _Question, ask: _Ask) -> Pointer:
        _, function, source = question
        sketch, offsets = self._sketch_of(function), dict[int, int | None]()
        parts: list[tuple[Pointer, int | None]] = [(sketch.result, 0)]
        foreign = False
        if source is not None:
            call = sketch.calls[~source]
            result = _result_sources(call, ask)
            foreign = result.foreign or self._is_merged(result)
            parts = [(call.arguments[index], step) for index, step in result.offsets.items()]
        for pointer, step in parts:
            foreign |= pointer.foreign
            for inner, shift in pointer.offsets.items():
                origins = ask(_Question(False, function, inner)) if inner < 0 else self._parameter(function, inner)
                foreign |= origins.foreign
                for index, start in origins.offsets.items():
                    offset = add_offsets(add_offsets(start, shift, sketch.farthest), step, sketch.farthest)
                    offsets[index] = offset if offsets.get(index, offset) == offset else None
        return Pointer(offsets, foreign)

    def _is_merged(self, result: Pointer) -> bool:
        """Whether the policy lets out the arguments that a call joins. They stay origins, since those only grow."""
        return self._policy == "conservative" and len(result.offsets) + result.foreign > 1

    def _parameter(self, function: Function, index: int) -> Pointer:
        is_copy = self._bodies[function].parameter_attributes[index].has("byval")
        return Pointer({}, True) if is_copy else Pointer({index: 0}, False)

    def _sketch_of(self, function: Function) -> Sketch:
        """The cache may have it, and the body is then not parsed."""
        if function not in self._sketches:
            body, callees = self._bodies[function], dict[Function, None]()

            def has_summary(callee: Function) -> bool:
                callees[callee] = None
                return callee in self._bodies

            def draw(ask: Callable[[Function], bool]) -> dict[str, Any]:
                return draw_sketch(body.copy(), self._policy, ask)

            self._sketches[function] = Sketch(self._analyses.derive(body, self._policy, draw, has_summary), [*callees])
        return self._sketches[function]


def _least(question: _Question) -> bool | Pointer:
    return False if question.of_escape else _NOWHERE


def _lets_out(call: SketchedCall, index: int, ask: _Ask) -> bool:
    return index >= len(call.callee.function_type.parameters) or ask(_Question(True, call.callee, index))


def _result_sources(call: SketchedCall, ask: _Ask) -> Pointer:
    """The arguments that a call's result may come from: `result_sources`, for a call in a sketch."""
    returned, foreign = ask(_Question(False, call.callee, None))
    hidden = [index for index, how in call.captures.items() if how is Capture.RESULT and _lets_out(call, index, ask)]
    return Pointer({**returned, **dict.fromkeys(hidden)}, foreign or bool(hidden) or call.hides_null)


class EscapeSummaries(ModuleAnalysis[SummaryTable]):
    """For each function, the pointer parameters that escape and those that it returns."""

    name = "escape-summaries"

    def run(self, module: Module, analyses: Analyses) -> SummaryTable:
        """Copy the bodies that can have a summary."""
        return SummaryTable(module, analyses)

    def format(self, result: SummaryTable) -> str:
        """One line for each function."""
        lines = []
        for name, facts in self.to_json(result).items():
            returned = [f"parameter {index} at {'?' if at is None else at}" for index, at in facts["returned"]]
            returns = ", ".join(returned + ["something else"] * facts["returns_other"]) or "no address"
            lines.append(f"{name}: escaping parameters {facts['escaping']}; returns {returns}")
        return "\n".join(lines)

    def to_json(self, result: SummaryTable) -> Any:
        """Each function's summary, by its name."""
        return {
            function.name or function.text: {
                "escaping": sorted(summary.escaping),
                "returned": [[index, summary.returned[index]] for index in sorted(summary.returned)],
                "returns_other": summary.returns_other,
            }
            for function in result.bodies
            if (summary := result.of(function)) is not None
        }


def _has_summary(function: Function) -> bool:
    signature = function.function_type
    if not any(isinstance(each, PointerType) for each in (signature.result, *signature.parameters)):
        return False
    # A naked function reaches its arguments from assembly, and a coroutine keeps them after it has returned.
    hides_uses = function.attributes.has("naked") or function.attributes.has("presplitcoroutine")
    return function.linkage in ("external", "internal", "private") and not function.is_interposable and not hides_uses
