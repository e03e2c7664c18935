"""The flags of a build. `passmgr build` checks them, and each stand-in for a compiler reads them again."""

from __future__ import annotations

import argparse
import contextlib
import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from passmgr.cli import opt, pipeline_flags
from passmgr.cli.compilers import FLAGS, HOME, LEDGER
from passmgr.cli.console import Parser, warn
from passmgr.errors import Error
from passmgr.manager.reuse.store import default_folder
from passmgr.toolchain.settings import Settings

if TYPE_CHECKING:
    from passmgr.ir import Module
    from passmgr.manager.events import Report
    from passmgr.manager.manager import PassManager


def add_arguments(parser: Parser) -> None:
    pipeline_flags.add_pipeline_arguments(parser)
    pipeline_flags.add_cache_arguments(parser, " (default: the folder that `passmgr cache` shows)")
    add = parser.add_argument
    add("--no-cache", action="store_true", help="keep no results, and use none")
    add("--at", choices=("start", "end"), default="start", help="run before LLVM's optimiser (the default) or after it")
    add("--whole-program", action="store_true", help="run once, at the link, on all the units that it joins")
    add("--only", action="append", default=[], metavar="GLOB", help="run only on sources that match; may be repeated")
    add("--dependencies", action="store_true", help="with cargo, run on crates outside the workspace too")
    add("--clang", metavar="PROGRAM", help="the clang to use (default: the newest on the PATH)")
    add("--save-ir", metavar="DIR", help="keep each module's IR from before and after the passes")
    add("--reproducer-dir", metavar="DIR", help="where reproducers go (default: the temporary folder)")
    add("-j", "--jobs", type=opt.positive, default=1, metavar="N", help="processes for each module (default: 1)")
    parser.describe_anew("--report", "DIR", "write each module's HTML report, and an index")
    parser.set_defaults(output="-", print_json=None, run_reproducer=False)


def parse(parser: Parser, words: Sequence[str]) -> argparse.Namespace:
    return pipeline_flags.parse_arguments(parser, words, with_flags_of_opt=True)


def make_manager(arguments: argparse.Namespace, report: Path | None = None) -> PassManager:
    """A manager for one module of the build."""
    for_module = argparse.Namespace(**vars(arguments) | {"report": report and str(report)})
    return pipeline_flags.make_manager(
        arguments,
        plugins=arguments.loaded_plugins.registry,
        instruments=opt.instruments_for(for_module),
        jobs=arguments.jobs,
        cache=None if arguments.no_cache else arguments.result_cache or default_folder(),
        verify_cache=arguments.verifies_results,
    )


def settings_from_environment() -> Settings:
    """What `PASSMGR_FLAGS` says."""
    home = Path(os.environ.get(HOME) or Path.cwd())
    parser = Parser(prog=FLAGS, usage=argparse.SUPPRESS)
    add_arguments(parser)
    with contextlib.chdir(home):
        arguments = parse(parser, _words())
    arguments.result_cache = arguments.result_cache and home / arguments.result_cache
    arguments.shares_files = True  # Other compilers of the build write to the files that the flags name.

    def run_pipeline(module: Module, report_path: Path | None) -> Report:
        manager = make_manager(arguments, report_path)
        for warning in () if LEDGER in os.environ else manager.warnings:  # `passmgr build` has said these once.
            warn(warning)
        report = manager.run(module)
        opt.warn_of_failures(report)
        if arguments.result_cache or arguments.explains_results:  # A build that asked for no cache gets no warning.
            pipeline_flags.tell_of_cache(arguments, manager, report)
        return report

    return Settings(
        run_pipeline,
        home,
        at_end=arguments.at == "end",
        whole_program=arguments.whole_program,
        dependencies=arguments.dependencies,
        only=tuple(arguments.only),
        save_ir=arguments.save_ir and home / arguments.save_ir,
        reports=arguments.report and home / arguments.report,
        pipeline_files=tuple([home / file for file in (*arguments.load_pass_plugin, arguments.pipeline) if file]),
        ledger=Path(os.environ[LEDGER]) if LEDGER in os.environ else None,
    )


def named_clang() -> str | None:
    """The value of `--clang` in `PASSMGR_FLAGS`, found without loading any plugin."""
    parser = argparse.ArgumentParser(prog=FLAGS, add_help=False, allow_abbrev=False)
    parser.add_argument("--clang", "-clang")
    try:
        named: str | None = parser.parse_known_args(_words())[0].clang
    except Error:
        return None  # It is reported when all the flags are read.
    return named


def _words() -> list[str]:
    try:
        return shlex.split(os.environ.get(FLAGS, ""))
    except ValueError as error:
        raise Error(f"cannot read {FLAGS}: {error}") from None
