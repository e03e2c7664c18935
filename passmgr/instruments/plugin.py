"""The flags of `passmgr opt` for seeing and debugging a run, and the instruments that they ask for."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from passmgr import instruments
from passmgr.hooks import hookimpl

if TYPE_CHECKING:
    import argparse

_CHANGE_STYLES = ("quiet", "diff", "diff-quiet", "cdiff", "cdiff-quiet")


@hookimpl
def passmgr_add_arguments(parser: argparse.ArgumentParser) -> None:
    import argparse

    add = parser.add_argument_group("seeing a run").add_argument

    def add_list(flag: str, metavar: str, help: str) -> None:
        add(flag, action="extend", type=_comma_separated, default=[], metavar=metavar, help=help)

    for when in ("before", "after"):
        add_list(f"--print-{when}", "PASS,...", f"print the IR {when} these passes")
        add(f"--print-{when}-all", action="store_true", help=f"print the IR {when} every pass")
    add("--print-changed", action="store_const", const="auto", help="print a diff for each pass that changes the IR")
    # Flags of their own, since one with an optional value would take the name of the input for it.
    for style in _CHANGE_STYLES:
        add(f"--print-changed={style}", dest="print_changed", action="store_const", const=style, help=argparse.SUPPRESS)
    add_list("--filter-print-funcs", "NAME,...", "print and report only these functions")
    add("--pass-remarks", metavar="REGEX", help="print what the passes with matching names did")
    add("--pass-remarks-missed", metavar="REGEX", help="print what they declined to do")
    add("--pass-remarks-analysis", metavar="REGEX", help="print what they found")
    add("--stats", action="store_true", help="print what passes counted, and the cache's hits and misses")
    add("--time-passes", action="store_true", help="print the time in each pass and analysis")
    add("--time-trace", action="store_true", help="write a trace for Perfetto to OUTPUT.time-trace")
    add("--time-trace-file", metavar="FILE", help="write that trace to FILE")
    add("--report", metavar="FILE.html", help="write a page that steps through the run")
    add("--opt-bisect-limit", type=int, metavar="N", help="number the runs of passes, and skip those past N (-1: none)")


@hookimpl
def passmgr_instruments(arguments: argparse.Namespace) -> Iterator[object]:
    functions, style = arguments.filter_print_funcs, arguments.print_changed
    before, after = (
        arguments.print_before_all or arguments.print_before,
        arguments.print_after_all or arguments.print_after,
    )
    passed, missed, analysis = arguments.pass_remarks, arguments.pass_remarks_missed, arguments.pass_remarks_analysis
    if arguments.opt_bisect_limit is not None:
        yield instruments.BisectLimit(arguments.opt_bisect_limit)
    if before or after:
        yield instruments.PrintIR(before=before, after=after, functions=functions)
    if style == "quiet":
        yield instruments.PrintIR(after=True, only_changed=True, functions=functions)
    elif style:
        yield instruments.PrintChanges(functions=functions, color=None if style == "auto" else "cdiff" in style)
    if (passed, missed, analysis) != (None, None, None):
        yield instruments.PrintRemarks(passed, missed=missed, analysis=analysis)
    if arguments.stats:
        yield instruments.PrintStatistics()
    if arguments.time_passes:
        yield instruments.TimePasses()
    if arguments.time_trace or arguments.time_trace_file:
        yield instruments.TimeTrace(arguments.time_trace_file or _trace_beside(arguments.output))
    if arguments.report is not None:
        yield instruments.HTMLReport(arguments.report, functions=functions)


def _comma_separated(text: str) -> list[str]:
    """A comma inside brackets is part of a name: `f(int, char)`."""
    from passmgr.ir.basics.spelling import split_list

    return [name for part in split_list(text) if (name := part.removeprefix("@"))]


def _trace_beside(output: str) -> str:
    is_file = output not in ("-", os.devnull) and not output.startswith("/dev/")
    return f"{output if is_file else 'out'}.time-trace"
