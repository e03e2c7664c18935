"""Run passes on a module, as LLVM's opt does. Flags take one dash or two.

example: passmgr opt -passes=mem2reg,dce in.ll -o out.ll
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from passmgr.cli import pipeline_flags
from passmgr.cli.console import Parser, tell, version, warn, with_notes, write_stdout
from passmgr.cli.pipeline_flags import add_pipeline_arguments, make_manager, manager_keywords
from passmgr.errors import Error
from passmgr.formats.base import Format
from passmgr.hooks import hookimpl
from passmgr.instruments.output import Writer
from passmgr.instruments.reproducers import Reproducers
from passmgr.ir import DataLayout, Module
from passmgr.manager.errors import FileError, PluginError
from passmgr.manager.events import Printed, Report
from passmgr.manager.files import DEFAULT_FORMAT, choose_format, encode, read_bytes, read_stream, write_bytes
from passmgr.manager.plugins.registry import Registry

_ALL_OPTNONE = (
    "every function is optnone, so passes leave it alone. clang does that at -O0;"
    " compile with -Xclang -disable-O0-optnone, or with -O2 -Xclang -disable-llvm-passes"
)
_kept_until_exit: list[object] = []


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", nargs="?", default="-", help="the module; standard input if it is - or left out")
    parser.add_argument("-o", "--output", default="-", metavar="FILE", help="where to write (default: standard output)")
    parser.add_argument("-S", dest="text", action="store_true", help="write text, even to a file that ends in .bc")
    parser.add_argument("--disable-output", action="store_true", help="write no module")
    parser.add_argument("--input-format", metavar="NAME", help="the format to read (default: by suffix, or llvm)")
    parser.add_argument("--output-format", metavar="NAME", help="the format to write (default: by suffix, or as read)")
    parser.add_argument(
        "--data-layout",
        dest="given_data_layout",
        type=_layout,
        metavar="LAYOUT",
        help="give the module this data layout, in place of its own",
    )
    add_pipeline_arguments(parser)
    pipeline_flags.add_cache_arguments(parser)
    parser.add_argument("--run-reproducer", action="store_true", help="run the pipeline that the input itself names")
    parser.add_argument(
        "--allow-llvm-passes", action="store_true", help="let a reproducer run llvm<...>, which can write to any file"
    )
    parser.add_argument("--reproducer-dir", metavar="DIR", help="where reproducers go (default: the temporary folder)")
    parser.add_argument("--print-pipeline-passes", action="store_true", help="print the pipeline in full and exit")
    parser.add_argument("--print-json", metavar="FILE", help="write what print<...> shows to FILE, as JSON lines")
    parser.add_argument(
        "-j", "--jobs", type=positive, metavar="N", help="share functions among N processes (default: by size)"
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="log each pass and analysis to standard error")
    parser.add_argument("--log-json", action="store_true", help="log the same as JSON lines")
    parser.add_argument("--version", action="store_true", help="show the version and exit")


def parse_arguments(parser: Parser, words: Sequence[str]) -> argparse.Namespace:
    """Load the plugins first, since they may add flags."""
    arguments = pipeline_flags.parse_arguments(parser, words, with_flags_of_opt=True)
    if arguments.run_reproducer and (arguments.passes, arguments.pipeline) != (None, None):
        parser.error("a reproducer names its own pipeline; leave out --run-reproducer to run another on it")
    return arguments


def run(arguments: argparse.Namespace) -> int:
    if arguments.version:
        write_stdout(f"{version()}\n".encode())
        return 0
    registry = arguments.loaded_plugins.registry
    keywords = {
        "plugins": registry,
        "instruments": instruments_for(arguments),
        "log": _logger(arguments.log_json) if sys.stderr and (arguments.verbose or arguments.log_json) else None,
        "jobs": arguments.jobs,
        "print_json": arguments.print_json is not None,
        "cache": arguments.result_cache,
        "verify_cache": arguments.verifies_results,
    }
    source = _input(arguments.input) if arguments.run_reproducer else None
    if source is None:
        manager = make_manager(arguments, **keywords)
    else:
        from passmgr.instruments.recipe import Recipe, runs_llvm

        manager = Recipe.read(*source).manager(settings=arguments.set, **manager_keywords(arguments) | keywords)
        if runs_llvm(manager) and not (arguments.allow_llvm_passes or arguments.print_pipeline_passes):
            raise Error(
                f"{source[1]} asks for '{manager.pipeline}', and some of LLVM's passes write to files that the module"
                " names. If you trust it, add --allow-llvm-passes"
            )
    for warning in manager.warnings:
        warn(warning)
    if arguments.print_pipeline_passes:
        write_stdout(encode(f"{manager.pipeline}\n"))
        return 0
    reader, writer = _formats(registry, arguments)

    module = reader.read(*source or _input(arguments.input))
    if arguments.given_data_layout is not None:
        module.layout = arguments.given_data_layout
    _kept_until_exit[:] = [module]
    report = manager.run(module)

    if not report.changed and arguments.passes and _is_all_optnone(module) and sys.stderr and sys.stderr.isatty():
        warn(_ALL_OPTNONE)  # Only on a terminal: to a script this is as it should be.
    warn_of_failures(report)
    pipeline_flags.tell_of_cache(arguments, manager, report)
    data = b"" if arguments.disable_output else writer.write(module)
    if arguments.print_json is not None:
        _output(arguments.print_json, b"".join(map(_json_line, report.printed)))
    if not arguments.disable_output:
        _output(arguments.output, data)
    return 0


def warn_of_failures(report: Report) -> None:
    """Tell of each failure that --keep-going went past."""
    for failure in report.failures:
        warn(f"{with_notes(failure)}\nThe function was put back as it was before that pass.")


def _is_all_optnone(module: Module) -> bool:
    return bool(module.definitions) and all(function.attributes.has("optnone") for function in module.definitions)


class _ShowPrinted(Writer):
    @hookimpl
    def passmgr_printed(self, printed: Printed) -> None:
        if printed.analysis.startswith("llvm<"):  # It has opt's own headings.
            self.post(printed.result)
            return
        unit = "the module" if printed.function is None else f"function '{printed.function}'"
        heading = f"Printing analysis '{printed.analysis}' for {unit}:"
        self.post(f"{heading}\n{printed.result}".rstrip("\n") + "\n")


def instruments_for(arguments: argparse.Namespace) -> list[object]:
    """The instruments that the flags ask for."""
    instruments: list[object] = [] if arguments.run_reproducer else [Reproducers(arguments.reproducer_dir)]
    instruments += pipeline_flags.instruments_from(arguments.loaded_plugins.of_opt, "passmgr_instruments", arguments)
    instruments += pipeline_flags.pipeline_instruments(arguments)
    return instruments if arguments.print_json is not None else [*instruments, _ShowPrinted()]


class _Log:
    """A log that cannot be written is no reason to lose the output."""

    debug = info = error = staticmethod(tell)


def _logger(as_json: bool) -> Any:
    import structlog

    console = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), sort_keys=False)
    processors: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.JSONRenderer() if as_json else console,
    ]
    return structlog.wrap_logger(_Log(), processors, cache_logger_on_first_use=True).bind()


def _formats(registry: Registry, arguments: argparse.Namespace) -> tuple[Format, Format]:
    reader = choose_format(registry, arguments.input, arguments.input_format)
    as_read = DEFAULT_FORMAT if reader.name == "bitcode" else reader.name
    writer = choose_format(registry, arguments.output, arguments.output_format, as_read)
    if arguments.text and writer.name == "bitcode":
        writer = choose_format(registry, arguments.output, DEFAULT_FORMAT)
    return reader, writer


def _input(path: str) -> tuple[bytes, str]:
    if path != "-":
        return read_bytes(path), path
    if sys.stdin is None:
        raise FileError("cannot read standard input: it is closed")
    try:
        return read_stream(sys.stdin.buffer), "<stdin>"
    except OSError as error:
        raise FileError(f"cannot read standard input: {error.strerror}") from error


def _output(path: str, data: bytes) -> None:
    if path == "-":
        write_stdout(data)
    else:
        write_bytes(path, data)


def _json_line(printed: Printed) -> bytes:
    import json

    row = {"function": printed.function, "analysis": printed.analysis, "result": printed.result}
    try:
        return json.dumps(row).encode() + b"\n"
    except (TypeError, ValueError) as error:
        raise PluginError(f"`to_json` of the analysis '{printed.analysis}' did not give JSON: {error}") from error


def _layout(text: str) -> DataLayout:
    try:
        return DataLayout(text)
    except Error as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)
