"""Inputs from other people's generators: csmith through clang, and llvm-stress."""

from __future__ import annotations

import subprocess
import tempfile
from random import Random

CSMITH, CLANG, STRESS, REDUCE = "csmith", "clang-22", "llvm-stress-22", "llvm-reduce-22"

_SIZES = {
    "--max-funcs": (2, 3, 4),
    "--max-block-depth": (2, 3, 4),
    "--max-expr-complexity": (3, 5, 6),
    "--max-array-dim": (1, 2),
    "--max-array-len-per-dim": (3, 5),
    "--max-struct-fields": (4, 6),
}
_SOURCE_BYTES = range(3_000, 24_000)  # Many of csmith's programs do next to nothing, and a few are huge.
_LEVELS = (("-O0", "-Xclang", "-disable-O0-optnone"), ("-O2", "-Xclang", "-disable-llvm-passes"))


def csmith_module(random: Random) -> str:
    """A C program as clang hands it to the optimiser, at -O0 or -O2, with or without -g."""
    source = ""
    with tempfile.TemporaryDirectory() as folder:  # csmith leaves a file where it runs.
        while len(source) not in _SOURCE_BYTES:
            options = [f"{word}" for name, sizes in _SIZES.items() for word in (name, random.choice(sizes))]
            options += [name for name in ("--no-volatiles", "--no-bitfields") if random.random() < 0.4]
            source = _output(
                CSMITH, "--seed", str(random.getrandbits(31)), "--no-argc", "--concise", *options, cwd=folder
            )
    flags = [*random.choice(_LEVELS), *random.choice(((), ("-g", "-fdebug-compilation-dir=.")))]
    return _output(
        CLANG, "-w", "-I/usr/include/csmith", *flags, "-S", "-emit-llvm", "-xc", "-", "-o", "-", input=source
    )


def stress_module(random: Random) -> str:
    return _output(STRESS, f"-seed={random.getrandbits(31)}", f"-size={random.choice((30, 100, 100, 200))}")


def _output(*command: str, input: str = "", cwd: str | None = None) -> str:
    return subprocess.run(command, input=input, cwd=cwd, stdout=subprocess.PIPE, text=True, check=True).stdout
