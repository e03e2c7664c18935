"""Write the IR of a program or a library that was built with --whole-program, as one module.

example: passmgr extract lua -o lua.ll
"""

from __future__ import annotations

import argparse

from passmgr.cli.console import write_stdout
from passmgr.manager.files import encode, read_bytes, write
from passmgr.toolchain.whole_program import extract


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("binary", help="a program, a shared library, an archive or an object")
    parser.add_argument("-o", "--output", default="-", metavar="FILE", help="where to write (default: standard output)")


def run(arguments: argparse.Namespace) -> int:
    module = extract(read_bytes(arguments.binary), arguments.binary)
    if arguments.output == "-":
        write_stdout(encode(str(module)))
    else:
        write(module, arguments.output)
    return 0
