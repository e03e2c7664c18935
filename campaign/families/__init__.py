"""Programs for the whole-program passes: families of functions that call one another, throw, and share variables."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from random import Random

from campaign import functions, layouts
from campaign.families import members
from campaign.families.family import Family
from passmgr.ir import PTR, DataLayout

_RUNTIME = Path(__file__).with_name("runtime.ll").read_text()
_STRUCTOR = "{ i32, ptr, ptr }"


def program(seed: int, numbers: Iterable[int], layout: str = layouts.HOST) -> str:
    """A module whose `main` prints a line for each family and input. A family is the same in any company."""
    pointer_size = DataLayout(layout or layouts.HOST).alloc_size(PTR) or 0
    definitions, calls, constructors = [_RUNTIME], [], []
    for number in numbers:
        family = Family(f"f{number}", Random(f"{seed} family {number}"), pointer_size)
        calls += functions.drive(family.random, number, members.populate(family))
        definitions += family.definitions
        constructors += [f"{_STRUCTOR} {{ i32 65535, ptr {name}, ptr null }}" for name in family.constructors]
    if constructors:
        listed = f"[{len(constructors)} x {_STRUCTOR}] [{', '.join(constructors)}]"
        definitions.append(f"@llvm.global_ctors = appending global {listed}")
    triple = 'target triple = "x86_64-unknown-linux-gnu"\n' if layout == layouts.HOST else ""  # It has a C library.
    return triple + functions.module(layout, definitions, calls)
