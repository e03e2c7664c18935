"""Counts the IR instructions that a program executes, by adding a counter to each block and running it.

Phis, allocas, unconditional branches and marker intrinsics cost nothing in machine code, and are not counted.
"""

from __future__ import annotations

import subprocess
from pathlib import Path
from typing import NamedTuple

import passmgr
from passmgr.ir import (
    I32,
    I64,
    PTR,
    VOID,
    Alloca,
    Br,
    Builder,
    Call,
    FunctionType,
    Instruction,
    Load,
    Module,
    Phi,
    Store,
)

_MARKERS = ("lifetime.start", "lifetime.end", "assume", "experimental.noalias.scope.decl")


class Outcome(NamedTuple):
    output: bytes
    executed: int


def count_executed(source: Path) -> Outcome:
    module = passmgr.read(source)
    _add_counter(module)
    counted, program = source.with_stem("counted"), source.with_name("counted")
    passmgr.write(module, counted)
    link(source, program, counted)
    done = subprocess.run([program], capture_output=True, check=True)
    return Outcome(done.stdout, int(done.stderr.split()[-1]))


def link(source: Path, program: Path, *arguments: Path | str) -> None:
    """Have clang make a program, with the libraries that the module `source` needs."""
    libraries = ["-lm", "-lstdc++", *(_rust_runtime() if b"rustc version" in source.read_bytes() else [])]
    subprocess.run(["clang-22", "-w", *arguments, *libraries, "-o", program], check=True)


def count_static(source: Path) -> int:
    """How many instructions the module has, but for those that cost nothing."""
    return sum(not _is_free(each) for function in passmgr.read(source).definitions for each in function.instructions())


def _add_counter(module: Module) -> None:
    counter = module.add_global("executed", I64)
    for function in module.definitions:
        for block in function.blocks:
            cost = sum(not _is_free(instruction) for instruction in block)
            builder = Builder.at_start(block)
            total = builder.add(builder.insert(Load(I64, counter, volatile=True)), cost)
            builder.insert(Store(total, counter, volatile=True))
    report = module.add_function("report_executed", FunctionType(VOID))
    builder = Builder.at_end(report.add_block())
    dprintf = module.declare("dprintf", FunctionType(I32, [I32, PTR], variadic=True))
    builder.call(dprintf, 2, module.add_string("\n%llu\n"), builder.load(I64, counter))
    builder.ret()
    module.add_destructor(report)


def _is_free(instruction: Instruction) -> bool:
    return isinstance(instruction, Phi | Alloca | Br) or (
        isinstance(instruction, Call) and instruction.intrinsic in _MARKERS
    )


def _rust_runtime() -> list[str]:
    folder = Path(subprocess.check_output(["rustc", "--print", "target-libdir"], text=True).strip())
    return [*map(str, folder.glob("libstd-*.so")), f"-Wl,-rpath,{folder}"]
