"""Join modules into one, as `llvm-link` does, so that passes can work across them.

example: passmgr link main.ll util.ll -o program.ll
"""

from __future__ import annotations

import argparse

import passmgr
from passmgr.ir import verify
from passmgr.transforms import link


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("inputs", nargs="+", metavar="FILE", help="the modules, as text or bitcode")
    parser.add_argument("-o", "--output", default="-", metavar="FILE", help="where to write (default: standard output)")
    parser.add_argument("-S", action="store_true", help="accepted, as llvm-link takes it; the output is text anyway")


def run(arguments: argparse.Namespace) -> int:
    """Each input is verified first, so that an error names the file that it is in."""
    modules = [passmgr.read("/dev/stdin" if path == "-" else path) for path in arguments.inputs]
    for module in modules:
        verify(module)
    linked = link(modules)
    verify(linked)
    passmgr.write(linked, "/dev/stdout" if arguments.output == "-" else arguments.output)
    return 0
