"""Programs of random functions that are free of undefined behaviour, and aimed at what our passes find hard."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from random import Random

from campaign import layouts
from campaign.functions.body import function
from campaign.functions.pool import constant
from passmgr.ir import PTR, DataLayout

_RUNTIME = Path(__file__).with_name("runtime.ll").read_text()
_INPUTS = 5
_BUFFERS = ("@g", "@h", "@other", "@other", "getelementptr (i8, ptr @other, i64 8)")


def program(seed: int, numbers: Iterable[int], layout: str = layouts.HOST) -> str:
    """A module whose `main` prints a line for each function and input. A function is the same in any company."""
    pointer_size = DataLayout(layout or layouts.HOST).alloc_size(PTR) or 0
    functions, calls = [], []
    for number in numbers:
        random = Random(f"{seed} function {number}")
        functions.append(function(f"f{number}", random, pointer_size))
        calls += drive(random, number, f"@f{number}")
    return module(layout, functions, calls)


def drive(random: Random, number: int, callee: str) -> list[str]:
    """The lines of `main` that run one function on each of its inputs."""
    calls = []
    for _ in range(_INPUTS):
        integers = ", ".join(str(constant(random, bits)) for bits in (32, 32, 8, 64))
        pointers = ", ".join(f"ptr {random.choice(_BUFFERS)}" for _ in range(2))
        calls.append(f"  call void @drive(i32 {number}, ptr {callee}, {integers}, {pointers})")
    return calls


def module(layout: str, definitions: list[str], calls: list[str]) -> str:
    """The definitions, between the runtime and a `main` that makes the calls."""
    main = ["define i32 @main() noinline optnone {", *calls, "  ret i32 0", "}\n"]
    return "\n".join([f'target datalayout = "{layout}"', _RUNTIME, *definitions, *main])
