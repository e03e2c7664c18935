"""Hand out batches of inputs, count what passes, and save what fails."""

from __future__ import annotations

import multiprocessing
import os
import shlex
import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path

from campaign.cases import Case, Fault, Unusable
from campaign.kinds import GENERATORS, KINDS
from campaign.reduce import reduce

_MOST_UNUSABLE_AHEAD = 200


@dataclass(frozen=True)
class Plan:
    """`counts` is how many of each kind must get a verdict. With `seconds`, it may stop sooner."""

    counts: Mapping[str, int]
    output: Path
    seed: int = 0
    seconds: float = float("inf")
    jobs: int = 1
    reduce_seconds: float = 300
    most_faults: int = 10


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    unusable: int = 0
    cpu_seconds: float = 0
    reports: list[str] = field(default_factory=list)

    def add(self, other: Tally) -> None:
        self.passed += other.passed
        self.failed += other.failed
        self.unusable += other.unusable
        self.cpu_seconds += other.cpu_seconds
        self.reports += other.reports


def hunt(plan: Plan, report: Callable[[str], None] = print) -> dict[str, Tally]:
    """Which inputs are tried depends on the seed and the counts, not on the number of workers."""
    tallies = {kind: Tally() for kind in plan.counts}
    started = dict.fromkeys(plan.counts, 0)
    running: dict[Future[Tally], tuple[str, range]] = {}
    deadline = time.monotonic() + plan.seconds

    def missing(kind: str) -> int:
        tally = tallies[kind]
        is_hopeless = tally.unusable > tally.passed + _MOST_UNUSABLE_AHEAD
        return 0 if is_hopeless else plan.counts[kind] - started[kind] + tally.unusable

    def may_go_on() -> bool:
        return time.monotonic() < deadline and sum(len(each.reports) for each in tallies.values()) < plan.most_faults

    with ProcessPoolExecutor(plan.jobs, multiprocessing.get_context("fork")) as pool:
        while True:
            while len(running) < plan.jobs and may_go_on() and (wanting := [k for k in plan.counts if missing(k)]):
                kind = min(wanting, key=lambda each: tallies[each].cpu_seconds)
                numbers = range(started[kind], started[kind] + min(missing(kind), KINDS[kind].batch))
                running[pool.submit(try_batch, plan, kind, numbers)] = kind, numbers
                started[kind] = numbers.stop
            if not running:
                return tallies
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                try:
                    tally = done.result()
                except BrokenExecutor:  # The pool is lost, and with it the word on which worker died.
                    batches = " or ".join(f"{kind} {each.start} to {each.stop - 1}" for kind, each in running.values())
                    tally = Tally(failed=1, reports=[f"a worker died on {batches}"])
                    tallies[running[done][0]].add(tally)
                    report(tally.reports[0])
                    return tallies
                tallies[running.pop(done)[0]].add(tally)
                for text in tally.reports:
                    report(text)


def try_batch(plan: Plan, name: str, numbers: range) -> Tally:
    kind, tally, start = KINDS[name], Tally(), _cpu_seconds()
    for group in [numbers] if kind.together else [range(number, number + 1) for number in numbers]:
        case = kind.make(plan.seed, group)
        try:
            kind.check(case)
            tally.passed += len(group)
        except Unusable:
            tally.unusable += len(group)
        except Fault as fault:
            tally.failed += len(group)
            tally.reports.append(_save(plan, case, fault, group))
    tally.cpu_seconds = _cpu_seconds() - start
    return tally


def _save(plan: Plan, case: Case, fault: Fault, numbers: range) -> str:
    folder = plan.output / f"{case.kind}-{plan.seed}-{numbers.start}"
    case.save(folder / "original")
    parts = (GENERATORS[case.kind](plan.seed, [number]) for number in numbers if case.kind in GENERATORS)
    case, fault = reduce(case, fault, plan.reduce_seconds, parts)
    case.save(folder)
    commands = [["python", "-m", "campaign", "--replay", str(folder)]]
    if case.format in ("llvm", "ami"):
        flags = [f"-passes={case.pipeline}", f"--set=escape.policy={case.policy}", "-verify-each", "--verify-analyses"]
        commands.append(["passmgr", "opt", *flags, str(folder / case.file_name)])
    replay = "".join(f"  {shlex.join(command)}\n" for command in commands)
    (folder / "fault.txt").write_text(f"{fault}\n\n{replay}", errors="backslashreplace")
    return f"{folder.name}: {fault.symptom}\n{replay.rstrip()}"


def _cpu_seconds() -> float:
    return sum(os.times()[:4])
