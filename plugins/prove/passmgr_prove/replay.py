"""Run a counterexample in the test kit's strict interpreter, which shares no code with the prover."""

from __future__ import annotations

from typing import Any

from passmgr import ir
from passmgr.testing import strict
from passmgr_prove.comparison import Comparison
from passmgr_prove.logic.solver import Model

_STEPS = 100_000


def replay(comparison: Comparison, model: Model) -> bool | None:
    """Whether the two sides differ when they are run. None if they cannot be run as the solver has them."""
    world, sides = comparison.world, (comparison.source, comparison.target)
    types = [*world.source.function_type.parameters, world.source.function_type.result]
    has_choices = world.setting.has_undef or any(side.chooser.has_chosen for side in sides)
    has_undef = any(lane.undefs for side in sides for step in side.steps for lane in step.value)
    has_undef |= any(failure.when.undefs for failure in comparison.failures)
    has_outside = any(not world.is_constant(number) for number in world.blocks) or any(
        side.callees or side.events for side in sides
    )
    if has_undef or has_outside or not all(isinstance(type.scalar, ir.IntType | ir.FloatType) for type in types):
        return None
    arguments = []
    for argument, value in zip(world.source.arguments, world.arguments, strict=True):
        lanes = tuple([None if model[lane.poison] else model[lane.bits] for lane in value])
        arguments.append(lanes if isinstance(argument.type, ir.VectorType) else lanes[0])
    results: list[Any] = []
    interpreters = [strict.Interpreter(side.function.module) for side in sides]
    for side, interpreter in zip(sides, interpreters, strict=True):
        try:
            results.append(interpreter.call(side.function, arguments, _STEPS))
        except strict.Unsupported:
            return None
        except strict.Undefined:
            results.append(strict.Undefined)
    differ = results[0] is not strict.Undefined and (results[1] is strict.Undefined or _differ(*results))
    # The interpreter has one address for each object and one NaN, and checks no attribute of the function itself.
    has_promises = any(
        any(each)
        for side in sides
        for each in (side.function.attributes, side.function.return_attributes, *side.function.parameter_attributes)
    )
    is_exact = not (
        has_choices
        or has_promises
        or any(each.has_guessed for each in interpreters)
        or any(side.allocas or side.reads for side in sides)
    )
    failed = [each for each in comparison.failures if model[each.when]]
    return True if differ else False if is_exact and all(each.kind == "returns" for each in failed) else None


def _differ(old: Any, new: Any) -> bool:
    if isinstance(old, tuple):
        return any(map(_differ, old, new if isinstance(new, tuple) else [new] * len(old)))
    return old is not None and old != new
