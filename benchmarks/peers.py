"""Beside xDSL: the same generated arithmetic through value numbering and dead code elimination, and start-up."""

from __future__ import annotations

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import PASSMGR, race, table

XDSL = PASSMGR.with_name("xdsl-opt")
_FUNCTIONS, _OPERATIONS = 100, 200
_MLIR_NAMES = {"add": "addi", "sub": "subi", "mul": "muli", "xor": "xori", "and": "andi", "or": "ori"}
_TEN_LINES = """define i32 @f(i32 %x, i1 %c) {
  %slot = alloca i32
  store i32 %x, ptr %slot
  br i1 %c, label %a, label %b
a:
  br label %b
b:
  %v = load i32, ptr %slot
  ret i32 %v
}
"""


def report(folder: Path, repeat: int) -> None:
    if not XDSL.exists():
        print("xDSL is left out: install the `bench` dependency group")
        return
    llvm, mlir = _programs()
    texts = {"big.ll": llvm, "big.mlir": mlir, "small.ll": _TEN_LINES, "empty.mlir": "builtin.module {}\n"}
    for name, text in texts.items():
        (folder / name).write_text(text)
    output = ("-o", folder / "output")
    large = race(
        (PASSMGR, "opt", "-passes=gvn,dce", "-j1", folder / "big.ll", *output),
        (XDSL, "-p", "cse,dce", folder / "big.mlir", *output),
        repeat=repeat,
    )
    small = race(
        (PASSMGR, "opt", "-passes=default", folder / "small.ll", *output),
        (XDSL, folder / "empty.mlir", *output),
        repeat=3 * repeat,
    )
    jobs = {
        f"{_FUNCTIONS * _OPERATIONS:,} operations: `gvn,dce` with `-j 1`; `cse,dce`": large,
        "`default` on ten lines; an empty module": small,
    }
    rows = ([job, ours.seconds, theirs.seconds, theirs.seconds / ours.seconds] for job, (ours, theirs) in jobs.items())
    table("Beside xDSL, whole process", ["Job", "passmgr, s", "xdsl-opt, s", "xDSL / passmgr"], rows)


def _programs() -> tuple[str, str]:
    rng = random.Random(1)
    llvm, mlir = [], []
    for number in range(_FUNCTIONS):
        llvm.append(f"define i32 @f{number}(i32 %v0, i32 %v1) {{")
        mlir.append(f"func.func @f{number}(%v0: i32, %v1: i32) -> i32 {{")
        for result, (opcode, lhs, rhs) in enumerate(_operations(rng), 2):
            llvm.append(f"  %v{result} = {opcode} i32 %v{lhs}, %v{rhs}")
            mlir.append(f"  %v{result} = arith.{_MLIR_NAMES[opcode]} %v{lhs}, %v{rhs} : i32")
        llvm.append(f"  ret i32 %v{_OPERATIONS + 1}\n}}")
        mlir.append(f"  func.return %v{_OPERATIONS + 1} : i32\n}}")
    return "\n".join(llvm), "\n".join(mlir)


def _operations(rng: random.Random) -> Iterator[tuple[str, int, int]]:
    """About one in five repeats an earlier one, and some go unused."""
    made: list[tuple[str, int, int]] = []
    for count in range(2, _OPERATIONS + 2):
        fresh = rng.choice(list(_MLIR_NAMES)), rng.randrange(max(count - 3, 0), count), rng.randrange(count)
        made.append(rng.choice(made[-20:]) if made and rng.random() < 0.2 else fresh)
        yield made[-1]
