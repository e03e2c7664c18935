"""The figures of docs/loops.md: how many trip counts are found, and how the loop passes' time grows."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Callable
from pathlib import Path

import passmgr
from benchmarks.measure import phases, table
from benchmarks.programs import emit

_CANONICAL = "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(loop-rotate,licm))"
_PASSES = (
    "sroa,simplifycfg,loop(loop-rotate,licm,simple-loop-unswitch),"
    "loop(loop-idiom,indvars,loop-deletion,loop-unroll-full),loop-unroll"
)
_THEIR_COUNT = re.compile(r"^Loop %\S+ (?:<multiple exits> )?backedge-taken count is", re.MULTILINE)


def report(folder: Path, repeat: int) -> None:
    counts = {module.stem: trip_counts(module) for module in emit(folder)}
    rows = [[name, *each] for name, each in counts.items()]
    totals = map(sum, zip(*counts.values(), strict=True))
    table("Loops with an exact trip count", ["Program", "Loops", "passmgr", "opt-22"], [*rows, ["All", *totals]])
    shapes = [("A nest {} deep", nest, 30), ("A body of {} statements", long_body, 100), ("{} loops", row_of_loops, 30)]
    header = ["Shape", "Milliseconds", "At ten times the size", "Time grows"]
    table("Growth", header, (_growth(*shape, folder, repeat) for shape in shapes))


def trip_counts(module: Path) -> tuple[int, int, int]:
    """The loops of a module once opt has rotated them, and for how many each of us has an exact count."""
    rotated = module.with_suffix(".rotated")
    subprocess.run(["opt-22", "-S", f"-passes={_CANONICAL}", module, "-o", rotated], check=True)
    command = ["opt-22", "-disable-output", "-passes=print<scalar-evolution>", str(rotated)]
    theirs = _THEIR_COUNT.findall(subprocess.run(command, check=True, capture_output=True, text=True).stderr)
    found = passmgr.PassManager(_Count).run(passmgr.parse(rotated.read_text())).statistics
    return found.get(("count", "loops"), 0), found.get(("count", "counted"), 0), len(theirs)


class _Count(passmgr.FunctionPass):
    name = "count"
    requires = ("scalar-evolution",)

    def run(self, function: passmgr.ir.Function, analyses: passmgr.Analyses) -> None:
        evolution = analyses["scalar-evolution"]
        for loop in evolution.forest:
            self.count("loops")
            self.count("counted", evolution.count(loop).exact is not None)


def _growth(title: str, make: Callable[[int], str], size: int, folder: Path, repeat: int) -> list[object]:
    seconds = []
    for count in (size, 10 * size):
        (folder / "loops.ll").write_text(make(count))
        seconds.append(phases(folder / "loops.ll", _PASSES, repeat)["work"])
    return [title.format(size), *(round(1000 * each) for each in seconds), f"{seconds[1] / seconds[0]:.1f}"]


def nest(depth: int) -> str:
    heads = [line for n in range(depth) for line in (*_head(n), *_statement(n, n))]
    return _function([*heads, *(line for n in reversed(range(depth)) for line in _tail(n))])


def long_body(count: int) -> str:
    return _function([*_head(0), *(line for n in range(count) for line in _statement(n, 0)), *_tail(0)])


def row_of_loops(count: int) -> str:
    return _function([line for n in range(count) for line in (*_head(n), *_statement(n, n), *_tail(n))])


def _function(lines: list[str]) -> str:
    header = 'target datalayout = "e-i64:64"\ndefine void @f(i32 %x, ptr noalias %p, ptr %q) {'
    return "\n".join([header, *lines, "ret void", "}\n"])


def _head(n: int) -> list[str]:
    """`for (int i = 0; i < x; i++) {`"""
    return [
        f"br label %before{n}\nbefore{n}:\nbr label %head{n}\nhead{n}:",
        f"%i{n} = phi i32 [ 0, %before{n} ], [ %next{n}, %latch{n} ]",
        f"%more{n} = icmp slt i32 %i{n}, %x",
        f"br i1 %more{n}, label %body{n}, label %done{n}\nbody{n}:",
    ]


def _tail(n: int) -> list[str]:
    return [f"br label %latch{n}\nlatch{n}:", f"%next{n} = add nsw i32 %i{n}, 1", f"br label %head{n}\ndone{n}:"]


def _statement(n: int, loop: int) -> list[str]:
    """`p[i] += *q + x * k;`"""
    return [
        f"%wide{n} = sext i32 %i{loop} to i64",
        f"%at{n} = getelementptr inbounds i32, ptr %p, i64 %wide{n}",
        f"%old{n} = load i32, ptr %at{n}",
        f"%read{n} = load i32, ptr %q",
        f"%fixed{n} = mul i32 %x, {n + 3}",
        f"%sum{n} = add i32 %read{n}, %fixed{n}",
        f"%new{n} = xor i32 %old{n}, %sum{n}",
        f"store i32 %new{n}, ptr %at{n}",
    ]
