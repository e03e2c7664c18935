"""Timing of whole processes and of the phases inside one, and tables of the results."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

PASSMGR = Path(sys.executable).with_name("passmgr")
# A child's peak memory starts at its parent's, so commands are started from a process that holds next to nothing.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - started, usage.ru_maxrss, usage.ru_utime + usage.ru_stime, status)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # The peak of the largest process.
    cpu_seconds: float


def race(*commands: Sequence[object], repeat: int) -> list[Cost]:
    """The median of several runs of each command. They take turns, so a change in the machine's speed hits all."""
    rounds = [[_run(command) for command in commands] for _ in range(repeat)]
    return [median_low(costs) for costs in zip(*rounds, strict=True)]


def _run(command: Sequence[object]) -> Cost:
    done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)], capture_output=True, text=True)
    seconds, kilobytes, cpu_seconds, status = map(float, done.stdout.split()[-4:])
    if status:
        raise SystemExit(f"{command[0]} failed:\n{done.stderr}")
    return Cost(seconds, kilobytes / 1024, cpu_seconds)


def phases(source: Path, passes: str, repeat: int = 1) -> dict[str, float]:
    """What `benchmarks.phases` finds in a new process: the least of each figure over several runs."""
    command = [sys.executable, "-m", "benchmarks.phases", str(source), passes]
    runs = [json.loads(subprocess.check_output(command, cwd=Path(__file__).parent.parent)) for _ in range(repeat)]
    return {name: min(each[name] for each in runs) for name in runs[0]}


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(f'{cell:.2f}' if isinstance(cell, float) else str(cell) for cell in row)} |", flush=True)
