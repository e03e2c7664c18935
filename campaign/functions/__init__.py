"""Programs of random functions that are free of undefined behaviour, and aimed at what our passes find hard."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from random import Random

from campaign.functions.body import function
from campaign.functions.pool import constant

_RUNTIME = Path(__file__).with_name("runtime.ll").read_text()
_INPUTS = 5
_BUFFERS = ("@g", "@h", "@other", "@other", "getelementptr (i8, ptr @other, i64 8)")


def program(seed: int, numbers: Iterable[int]) -> str:
    """A module whose `main` prints a line for each function and input. A function is the same in any company."""
    functions, calls = [], []
    for number in numbers:
        random = Random(f"{seed} function {number}")
        functions.append(function(f"f{number}", random))
        for _ in range(_INPUTS):
            integers = ", ".join(str(constant(random, bits)) for bits in (32, 32, 8, 64))
            pointers = ", ".join(f"ptr {random.choice(_BUFFERS)}" for _ in range(2))
            calls.append(f"  call void @drive(i32 {number}, ptr @f{number}, {integers}, {pointers})")
    return "\n".join([_RUNTIME, *functions, "define i32 @main() noinline optnone {", *calls, "  ret i32 0", "}\n"])
