"""How time and memory grow when the input is ten times as large, for each shape of program and each phase."""

from __future__ import annotations

from pathlib import Path

from benchmarks.measure import phases, table
from benchmarks.shapes import SHAPES, Shape

_PASSES = ("sroa", "simplifycfg", "gvn", "peephole", "jump-threading", "hoist", "dse", "dce")
_PHASES = ("reading", "verifying", *_PASSES, "writing")


def report(folder: Path, repeat: int) -> None:
    header = ["Shape", *_PHASES, "All", "Time grows", "Memory grows"]
    title = "Milliseconds at the size given, and at ten times that size"
    table(title, header, (_row(shape, folder, repeat) for shape in SHAPES))


def _row(shape: Shape, folder: Path, repeat: int) -> list[str]:
    results = []
    for count in (shape.size, 10 * shape.size):
        source = folder / f"shape{shape.suffix}"
        source.write_text(shape.make(count))
        results.append(phases(source, shape.passes, repeat))
    small, large = results
    times = [
        f"{1000 * small[name]:.0f}, {1000 * large[name]:.0f}" if name in small else "" for name in (*_PHASES, "work")
    ]
    ratios = [f"{large[name] / max(small[name], 1e-3):.1f}" for name in ("work", "megabytes")]
    return [shape.title.format(shape.size), *times, *ratios]
