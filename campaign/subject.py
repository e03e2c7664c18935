"""passmgr as the campaign calls it: in this process, with every check on, and under a limit on time."""

from __future__ import annotations

import contextlib
import re
import signal
import traceback
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from random import Random
from typing import NoReturn

import passmgr
from campaign.cases import Case, Fault
from passmgr.ir import Module
from passmgr.manager.files import choose_format
from passmgr.manager.manager import PipelineLike
from passmgr.manager.plugins.registry import Registry

POLICIES = ("precise", "conservative")
_NOT_TRANSFORMS = ("llvm", "verify")
_OPTIONS = {
    "inline": ("threshold=0", "threshold=1000"),
    "argpromotion": ("max-elements=4",),
    "jump-threading": ("threshold=0", "threshold=30", "cross-loop-headers", "threshold=20;cross-loop-headers"),
}
_FRAME = re.compile(r'^  File "(.*)", line \d+, in (.*)$', re.MULTILINE)


class _OutOfTime(BaseException):
    """Not an `Exception`, so that nothing under test takes it for its own."""


@cache
def registry() -> Registry:
    found = Registry()
    if found.problems:
        raise passmgr.PluginError(found.problems[0])
    return found


def random_pipeline(random: Random) -> str:
    """`default`, a level, or passes of the project in any order, with any of their switches."""
    if random.random() < 0.3:
        return random.choice(("default", "default", "default<O1>", "default<O2>", "default<O3>", "default<Os>"))
    passes = registry().passes
    names = sorted(
        name
        for name, kind in passes.items()
        if name not in _NOT_TRANSFORMS and registry().source_of(kind).startswith("passmgr")
    )
    chosen = random.sample(names, random.randint(min(3, len(names)), len(names)))
    if random.random() < 0.5:  # Most passes find little to do until locals are promoted.
        chosen[:0] = [name for name in [random.choice(("sroa", "mem2reg"))] if name in names]
    chosen += random.choices(names, k=random.randrange(2))
    return ",".join(_with_options(name, random) for name in chosen)


def _with_options(name: str, random: Random) -> str:
    defaults = vars(registry().passes[name]().options)
    flipped = [("no-" if on else "") + key.replace("_", "-") for key, on in defaults.items() if isinstance(on, bool)]
    choices = [*_OPTIONS.get(name, ()), *flipped]
    return f"{name}<{random.choice(choices)}>" if choices and random.random() < 0.4 else name


def manager(pipeline: PipelineLike, policy: str = "precise") -> passmgr.PassManager:
    settings = {"escape": {"policy": policy}} if policy != "precise" else None
    return passmgr.PassManager(pipeline, plugins=registry(), settings=settings, verify_each=True, verify_analyses=True)


def read(data: bytes, format: str = "llvm") -> Module:
    return choose_format(registry(), "input", format).read(data, "input")


def write(module: Module, format: str = "llvm") -> bytes:
    return choose_format(registry(), "output", format).write(module)


def optimize(case: Case) -> str:
    """For input that is known to be good, so that any error is a fault."""
    with watched(seconds=120):
        module = read(case.data)
        manager(case.pipeline, case.policy).run(module)
        return str(module)


@contextlib.contextmanager
def watched(seconds: float) -> Iterator[None]:
    """Turn an exception, or more than that much processor time, into a `Fault`."""

    def give_up(*_: object) -> NoReturn:
        raise _OutOfTime

    previous = signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    except Fault:
        raise
    except _OutOfTime:
        raise Fault("hang", traceback.format_exc()) from None
    except passmgr.PassError as error:
        raise Fault(f"{error.pass_name} failed{_where(error.traceback)}", str(error)) from None
    except Exception as error:
        details = traceback.format_exc()
        raise Fault(f"{type(error).__name__}{_where(details)}", details) from None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def _where(trace: str) -> str:
    frames = _FRAME.findall(trace)
    return f" in {Path(frames[-1][0]).name}:{frames[-1][1]}" if frames else ""
