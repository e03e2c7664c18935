"""A build under `passmgr build`, with a pass that changes every module, beside the same build with clang alone."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from benchmarks.measure import PASSMGR, race, table

_PASS = """
from passmgr import ModulePass

class Mark(ModulePass):
    name = "mark"

    def run(self, module, analyses):
        module.add_string("marked")
"""


def report(folder: Path, repeat: int) -> None:
    if "LUA_SOURCE" not in os.environ:
        print("The build is left out: set LUA_SOURCE to a folder with Lua's source")
        return
    shutil.copytree(os.environ["LUA_SOURCE"], folder / "lua")
    (folder / "mark.py").write_text(_PASS)
    make = ("make", "-s", "-B", "-j2", "-C", folder / "lua", "linux")
    ours = (PASSMGR, "build", f"-load-pass-plugin={folder / 'mark.py'}", "-passes=mark", "--", *make, "CC=passmgr-cc")
    wrapper = ("env", "PASSMGR_FLAGS=-passes=default", PASSMGR.with_name("passmgr-cc"))
    jobs = {
        "Lua, `make -j2`": race(ours, (*make, "CC=clang-22"), repeat=repeat),
        "`--version`": race((*wrapper, "--version"), ("env", "clang-22", "--version"), repeat=5 * repeat),
    }
    rows = ([job, mine.seconds, peer.seconds, mine.seconds / peer.seconds] for job, (mine, peer) in jobs.items())
    table("Inside a build", ["Job", "With passmgr, s", "clang-22 alone, s", "Ratio"], rows)
