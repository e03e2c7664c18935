"""`python -m benchmarks.phases FILE PASSES`: one run in one process, as JSON with the CPU seconds of each phase.

A pass's time includes the analyses that it asks for. `megabytes` is the growth of peak memory after start-up.
"""

from __future__ import annotations

import gc
import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from time import process_time

import passmgr
from passmgr.ir import verify


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self.last = 0.0

    def lap(self, phase: str) -> None:
        now = process_time()
        self.seconds[phase] += now - self.last
        self.last = now

    @passmgr.hookimpl
    def passmgr_before_pass(self) -> None:
        self.lap("manager")

    @passmgr.hookimpl
    def passmgr_after_pass(self, run: passmgr.PassRun) -> None:
        self.lap(run.name)


def peak_megabytes() -> float:
    """Unlike `ru_maxrss`, this does not count what the parent held when it forked."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def main(source: Path, passes: str) -> None:
    gc.disable()  # As the command line does.
    watch = Stopwatch()
    manager = passmgr.PassManager(passes, instruments=[watch], verify=False)
    warm = passmgr.parse("define void @f() {\n  ret void\n}")
    passmgr.PassManager(passes).run(warm)
    baseline = peak_megabytes()
    watch.lap("start-up")
    module = passmgr.read(source)
    for function in module.definitions:
        _ = function.entry
    watch.lap("reading")
    verify(module)
    watch.lap("verifying")
    manager.run(module)
    watch.lap("manager")
    verify(module)
    watch.lap("verifying")
    passmgr.write(module, source.with_stem("phases-output"))
    watch.lap("writing")
    work = sum(watch.seconds.values()) - watch.seconds["start-up"]
    print(json.dumps({**watch.seconds, "work": work, "megabytes": peak_megabytes() - baseline}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
