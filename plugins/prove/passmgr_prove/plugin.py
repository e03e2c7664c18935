"""What this plugin offers to passmgr."""

from __future__ import annotations

from typing import TYPE_CHECKING

from passmgr import Command, hookimpl
from passmgr_prove.options import add_limits

if TYPE_CHECKING:
    import argparse

    from passmgr.ir import Function

PASSMGR_API = 1
PASSMGR_KEEPS_NAMES = ()


@hookimpl
def passmgr_commands() -> list[Command]:
    return [Command("prove", "prove that one function refines another", "passmgr_prove.command")]


@hookimpl
def passmgr_add_pipeline_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--prove", action="store_true", help="prove each change, and fail on one that is wrong")
    parser.add_argument("--prove-json", metavar="FILE", help="prove, and write each verdict to FILE as a line of JSON")
    add_limits(parser, "prove-")


@hookimpl
def passmgr_pipeline_instruments(arguments: argparse.Namespace) -> list[object]:
    if not arguments.prove and arguments.prove_json is None:
        return []
    from passmgr_prove.instrument import from_flags

    return [from_flags(arguments)]


@hookimpl
def passmgr_check_refinement(before: Function, after: Function) -> tuple[str, str]:
    from passmgr_prove.check import prove

    result = prove(before, after)
    return result.verdict, result.explanation
