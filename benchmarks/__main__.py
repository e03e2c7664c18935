"""Measure passmgr, and print the tables of docs/performance.md. Run it on a quiet machine."""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from benchmarks import builds, growth, large, levels, loops, peers, programs, uses

SECTIONS = {
    "programs": programs.report,
    "levels": levels.report,
    "sqlite": large.report,
    "xdsl": peers.report,
    "growth": growth.report,
    "loops": loops.report,
    "uses": uses.report,
    "build": builds.report,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each measurement")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"unknown section '{min(unknown)}'")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.sections or SECTIONS:
            SECTIONS[name](Path(folder), arguments.repeat)


if __name__ == "__main__":
    main()
