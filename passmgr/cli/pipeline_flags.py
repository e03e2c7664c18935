"""The flags that choose a pipeline, shared by the commands that run one."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from passmgr.cli.console import Parser, tell, warn
from passmgr.errors import Error
from passmgr.manager.errors import PluginError
from passmgr.manager.events import Report
from passmgr.manager.manager import PassManager, read_pipeline
from passmgr.manager.pipelines.steps import Pipeline
from passmgr.manager.pipelines.text import pipeline_from_text, setting_from_text
from passmgr.manager.plugins.offers import LEVELS
from passmgr.manager.plugins.registry import Plugin, Registry, hook_manager

_CACHE_FLAGS = ("--cache", "--verify-cache", "--explain-cache")
_NEWER_FLAGS = ("--allow-llvm-passes", "--data-layout", *_CACHE_FLAGS, *(f"-{level}" for level in LEVELS))


class LoadedPlugins(NamedTuple):
    """The plugins of a command, those of them whose flags were added, and the values of their flags of the pipeline."""

    registry: Registry
    of_opt: list[Plugin]
    of_pipelines: list[Plugin]
    flags: dict[str, Any]


def add_plugin_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--load-pass-plugin",
        action="append",
        default=[],
        metavar="FILE.py",
        help="use the passes and analyses in a Python file",
    )


def add_pipeline_arguments(parser: argparse.ArgumentParser) -> None:
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--passes", "-p", metavar="PIPELINE", help="the passes to run, such as mem2reg,dce or default")
    choice.add_argument("--pipeline", metavar="FILE.yaml", help="read the pipeline from a YAML file")
    for level in LEVELS:
        choice.add_argument(
            f"-{level}", dest="passes", action="store_const", const=f"default<{level}>", help=f"run default<{level}>"
        )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        type=_setting,
        metavar="ANALYSIS.OPTION=VALUE",
        help="set an option of an analysis",
    )
    add_plugin_argument(parser)
    parser.add_argument("--disable-verify", action="store_true", help="verify neither the input nor the output")
    parser.add_argument("--verify-each", action="store_true", help="verify after each pass")
    parser.add_argument("--verify-analyses", action="store_true", help="check the results that passes keep")
    parser.add_argument("--keep-going", action="store_true", help="undo a function pass that fails, and go on")


def add_cache_arguments(parser: argparse.ArgumentParser, default: str = "") -> None:
    add = parser.add_argument
    add("--cache", dest="result_cache", metavar="DIR", help=f"keep each function's result here for later runs{default}")
    add("--verify-cache", dest="verifies_results", action="store_true", help="run anyway, and compare with the cache")
    add("--explain-cache", dest="explains_results", action="store_true", help="count the cache's hits, and say why not")


def tell_of_cache(arguments: argparse.Namespace, manager: PassManager, report: Report) -> None:
    """Warn if the cache could not be used, and explain it if that was asked for."""
    for warning in report.warnings[len(manager.warnings) :]:
        warn(warning)
    if arguments.explains_results:
        counts = report.reuse.copy()
        lines = [f"cache: {counts.pop('hits', 0)} hits, {counts.pop('misses', 0)} misses"]
        tell("\n".join([*lines, *(f"{count:8} {reason}" for reason, count in sorted(counts.items()))]))


def parse_arguments(parser: Parser, words: Sequence[str], with_flags_of_opt: bool = False) -> argparse.Namespace:
    """Load the plugins first, since they may add flags."""
    registry = Registry(_plugin_files(words))
    # A user's plugin may have had a flag before we did, so its flags come before the newer ones.
    with parser.yielding(_NEWER_FLAGS):
        of_opt = [
            each for each in registry.plugins if with_flags_of_opt and _add_flags(parser, registry, each, "arguments")
        ]
    taken = parser.destinations()
    plugins = sorted(registry.plugins, key=Plugin.yields)
    accepted = [plugin for plugin in plugins if _add_flags(parser, registry, plugin, "pipeline_arguments")]
    added = sorted(parser.destinations() - taken)
    arguments = parser.parse_command_line(words)
    values = {name: value for name, value in vars(arguments).items() if name in added}
    arguments.loaded_plugins = LoadedPlugins(registry, of_opt, accepted, values)
    return arguments


def instruments_from(plugins: Iterable[Plugin], hook: str, arguments: argparse.Namespace) -> list[object]:
    """The instruments that the plugins make of the flags, through the hook of this name."""
    instruments: list[object] = []
    for plugin in plugins:
        if hasattr(plugin.hooks, hook):
            try:
                answers = getattr(hook_manager([plugin.hooks]).hook, hook)(arguments=arguments)
                instruments += [made for answer in answers for made in answer]
            except Error:
                raise
            except Exception as error:
                raise PluginError(f"the plugin {plugin.source} could not make its instruments: {error!r}") from error
    return instruments


def pipeline_instruments(arguments: argparse.Namespace) -> list[object]:
    """The instruments that plugins make of their flags of the pipeline."""
    return instruments_from(arguments.loaded_plugins.of_pipelines, "passmgr_pipeline_instruments", arguments)


def make_manager(arguments: argparse.Namespace, **keywords: Any) -> PassManager:
    """The manager that the flags ask for. `keywords` go to `PassManager`, and override the flags."""
    if arguments.pipeline is not None:
        pipeline = read_pipeline(arguments.pipeline)
    else:
        pipeline = pipeline_from_text(arguments.passes or "", "-passes")
    settings = Pipeline([], [setting_from_text(text) for text in arguments.set])
    return PassManager([pipeline, settings], **manager_keywords(arguments) | keywords)


def manager_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    return {
        "plugins": arguments.load_pass_plugin,
        "verify": not arguments.disable_verify,
        "verify_each": arguments.verify_each,
        "verify_analyses": arguments.verify_analyses,
        "keep_going": arguments.keep_going,
    }


def _add_flags(parser: Parser, registry: Registry, plugin: Plugin, kind: str) -> bool:
    """Whether all went well. A plugin whose flags cannot be added is noted, and stops nothing."""
    try:
        if hasattr(plugin.hooks, f"passmgr_add_{kind}"):
            getattr(hook_manager([plugin.hooks]).hook, f"passmgr_add_{kind}")(parser=parser)
    except (Exception, SystemExit) as error:
        registry.problems.append(f"the flags of the plugin {plugin.source} were not added: {error}")
        return False
    return True


def _plugin_files(words: Sequence[str]) -> list[str]:
    files = []
    for word, following in zip(words, [*words[1:], None], strict=False):
        flag, equals, value = word.partition("=")
        if flag in ("-load-pass-plugin", "--load-pass-plugin") and (equals or following is not None):
            files.append(value if equals else str(following))
    return list(dict.fromkeys(files))


def _setting(text: str) -> str:
    name, equals, _ = text.partition("=")
    if not equals or "." not in name:
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form ANALYSIS.OPTION=VALUE")
    return text
