"""The kinds of input: how each is made and how it is judged."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

from campaign import checks, families, functions, layouts, loops, mutants, subject, tools
from campaign.cases import Case

GENERATORS = {"functions": functions.program, "families": families.program, "loops": loops.program}


@dataclass(frozen=True)
class Kind:
    """Inputs are numbered from 0. A worker is handed `batch` of them at a time; under `together` they make one case."""

    name: str
    noun: str
    make: Callable[[int, range], Case]
    check: Callable[[Case], None]
    batch: int
    together: bool = False
    needs: tuple[str, ...] = ()


def _under_random_passes(kind: str, generate: Callable[[Random], str], seed: int, numbers: range) -> Case:
    random = Random(f"{seed} {kind} {numbers.start}")
    return Case(kind, generate(random), subject.random_pipeline(random), random.choice(subject.POLICIES))


def _generated(kind: str, seed: int, numbers: range) -> Case:
    layout = layouts.IN_TURN[(seed + numbers.start) % len(layouts.IN_TURN)]
    return _under_random_passes(kind, lambda _: GENERATORS[kind](seed, numbers, layout), seed, numbers)


def _mutant(seed: int, numbers: range) -> Case:
    return mutants.mutant(Random(f"{seed} mutants {numbers.start}"))


KINDS = {
    kind.name: kind
    for kind in (
        Kind(
            "csmith",
            "csmith programs",
            partial(_under_random_passes, "csmith", tools.csmith_module),
            checks.behaves_the_same,
            batch=1,
            needs=(tools.CSMITH, tools.CLANG),
        ),
        Kind(
            "stress",
            "llvm-stress modules",
            partial(_under_random_passes, "stress", tools.stress_module),
            checks.stays_valid,
            batch=5,
            needs=(tools.STRESS,),
        ),
        Kind(
            "functions",
            "generated functions",
            partial(_generated, "functions"),
            partial(checks.behaves_the_same, strictly=True),
            batch=20,
            together=True,
        ),
        Kind(
            "families",
            "generated families",
            partial(_generated, "families"),
            partial(checks.behaves_the_same, strictly=True),
            batch=4,
            together=True,
        ),
        Kind(
            "loops",
            "generated loops",
            partial(_generated, "loops"),
            partial(checks.behaves_the_same, strictly=True),
            batch=10,
            together=True,
        ),
        Kind("mutants", "mutated inputs", _mutant, mutants.is_handled, batch=100),
    )
}
