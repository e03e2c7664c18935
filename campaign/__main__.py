"""Try random inputs on passmgr, and reduce each failure to a small case. Give a time, counts, or both."""

from __future__ import annotations

import argparse
import shutil
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from campaign.cases import Case, Fault, Unusable
from campaign.hunt import Plan, Tally, hunt
from campaign.kinds import KINDS

_RELEASE = {
    "csmith": 1_500,
    "stress": 2_000,
    "functions": 20_000,
    "families": 2_000,
    "loops": 10_000,
    "mutants": 50_000,
}


def main(words: Sequence[str] | None = None) -> int:
    parser = _parser()
    arguments = parser.parse_args(words)
    if arguments.replay:
        try:
            case = Case.load(arguments.replay)
        except (OSError, ValueError, KeyError) as error:
            parser.error(f"{arguments.replay} holds no saved case: {error}")
        return _replay(case)

    counts = {kind: getattr(arguments, kind) for kind in KINDS if getattr(arguments, kind)}
    if arguments.release:
        counts = _RELEASE | counts
    if not counts and not arguments.seconds:
        parser.error("give --seconds, --release or a count")
    counts = counts or dict.fromkeys(KINDS, sys.maxsize)
    if missing := [tool for kind in counts for tool in KINDS[kind].needs if not shutil.which(tool)]:
        parser.error(f"needs {', '.join(missing)} on the PATH")

    seconds = arguments.seconds or float("inf")
    plan = Plan(
        counts, arguments.output, arguments.seed, seconds, arguments.jobs, arguments.reduce_seconds, arguments.faults
    )
    tallies = hunt(plan, partial(print, flush=True))
    _summarize(plan, tallies)
    fell_short = not arguments.seconds and any(tallies[kind].passed < count for kind, count in counts.items())
    return int(fell_short or any(tally.failed for tally in tallies.values()))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m campaign", description=__doc__)
    add = parser.add_argument
    add("--seconds", type=_positive, help="start nothing new after this long; without counts, the kinds share the time")
    for kind in KINDS.values():
        add(f"--{kind.name}", type=_positive, metavar="N", help=f"judge N {kind.noun}")
    add("--release", action="store_true", help=", ".join(f"{n:,} {KINDS[kind].noun}" for kind, n in _RELEASE.items()))
    add("--seed", type=int, default=0, help="which inputs (default: %(default)s)")
    add("-j", "--jobs", type=_positive, default=1, metavar="N", help="worker processes (default: %(default)s)")
    add("--output", type=Path, default="build/campaign", metavar="DIR", help="for failures (default: %(default)s)")
    add("--reduce-seconds", type=float, default=300, metavar="S", help="for each failure (default: %(default)s)")
    add("--faults", type=_positive, default=10, metavar="N", help="stop after N failures (default: %(default)s)")
    add("--replay", type=Path, metavar="DIR", help="try a saved case again")
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def _replay(case: Case) -> int:
    try:
        KINDS[case.kind].check(case)
    except Fault as fault:
        print(fault)
        return 1
    except Unusable as reason:
        print(f"no verdict: {reason}")
        return 2
    print("no fault")
    return 0


def _summarize(plan: Plan, tallies: dict[str, Tally]) -> None:
    print(f"{f'seed {plan.seed}':20} {'passed':>9} {'faults':>7} {'no verdict':>11} {'CPU seconds':>12}")
    for kind, tally in tallies.items():
        faults = len(tally.reports)
        print(f"{KINDS[kind].noun:20} {tally.passed:9,} {faults:7,} {tally.unusable:11,} {tally.cpu_seconds:12,.0f}")


if __name__ == "__main__":
    sys.exit(main())
