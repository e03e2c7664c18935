"""Prove that a function refines another: that it does nothing which the other could not do.

With one file, @tgt is checked against @src. With two, each function of the second is checked against its namesake in
the first. The verdict is correct, bounded, wrong or unknown, and the exit status is 1 if any is wrong.
"""

from __future__ import annotations

import argparse
import json

import passmgr
from passmgr import ir
from passmgr_prove.check import prove
from passmgr_prove.options import add_limits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", metavar="FILE", help="a module with @src and @tgt, or the module before a change")
    parser.add_argument("after", metavar="AFTER", nargs="?", help="the module after the change")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each pair")
    add_limits(parser, "")


def run(arguments: argparse.Namespace) -> int:
    status = 0
    for before, after in _pairs(arguments.before, arguments.after):
        result = prove(before, after, turns=arguments.turns, budget=arguments.budget)
        if arguments.json:
            line = {"function": after.name, "verdict": result.verdict, "reason": result.reason}
            print(
                json.dumps(line | ({"counterexample": result.counterexample} if result.counterexample else {})),
                flush=True,
            )
        else:
            print(f"{after.text}: {result.verdict}{': ' * bool(result.reason)}{result.explanation}", flush=True)
        status |= result.verdict == "wrong"
    return status


def _pairs(first: str, second: str | None) -> list[tuple[ir.Function, ir.Function]]:
    olds = _definitions(first)
    if second is None:
        if "@src" not in olds or "@tgt" not in olds:
            raise passmgr.Error(
                f"{first} must define @src and @tgt; or give two files, to compare functions of the same name"
            )
        return [(olds["@src"], olds["@tgt"])]
    news = _definitions(second)
    pairs = [(old, news[name]) for name, old in olds.items() if name in news]
    if not pairs:
        raise passmgr.Error(f"{first} and {second} define no function of the same name")
    return pairs


def _definitions(path: str) -> dict[str, ir.Function]:
    module = passmgr.read(path)
    ir.verify(module)
    return {function.text: function for function in module.definitions}
