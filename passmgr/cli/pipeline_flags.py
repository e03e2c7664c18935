"""The flags that choose a pipeline, shared by the commands that run one."""

from __future__ import annotations

import argparse
from typing import Any

from passmgr.manager.manager import PassManager, read_pipeline
from passmgr.manager.pipelines.steps import Pipeline
from passmgr.manager.pipelines.text import pipeline_from_text, setting_from_text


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


def _setting(text: str) -> str:
    name, equals, _ = text.partition("=")
    if not equals or "." not in name:
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form ANALYSIS.OPTION=VALUE")
    return text
