"""Run passes on every module under a folder. A file that fails, hangs or crashes does not stop the rest.

OUT_DIR gets each output under the input's name, and results.jsonl with a line for each file.
Run the same command again to resume.

example: passmgr batch corpus -o optimised -passes=default
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import os
from collections import Counter

from tqdm import tqdm

from passmgr.cli.batching.corpus import Corpus, claimed, find_modules
from passmgr.cli.batching.job import Job, plugin_versions, run_locally
from passmgr.cli.batching.results import Result
from passmgr.cli.console import FAILED, tell, warn
from passmgr.cli.pipeline_flags import add_pipeline_arguments, make_manager, manager_keywords, pipeline_instruments
from passmgr.cli.pipeline_flags import parse_arguments as parse_arguments
from passmgr.manager.errors import PluginError
from passmgr.manager.execution.pool import cores
from passmgr.manager.plugins.registry import Registry, hook_manager


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", metavar="IN_DIR", help="the folder to search, with all that is under it")
    parser.add_argument("-o", "--output", required=True, metavar="OUT_DIR", help="the folder to write to")
    add_pipeline_arguments(parser)
    parser.add_argument(
        "--timeout", type=_seconds, default=300.0, metavar="SECONDS", help="the time limit for a file (default: 300)"
    )
    parser.add_argument("--retry-failed", action="store_true", help="try again the files that failed in an earlier run")
    place = parser.add_mutually_exclusive_group()
    place.add_argument("-j", "--jobs", type=_count, metavar="N", help="use N local processes (default: one a core)")
    place.add_argument("--scheduler", metavar="ADDRESS", help="use the workers of this Dask scheduler")


def run(arguments: argparse.Namespace) -> int:
    instruments = pipeline_instruments(arguments)
    job, registry = _make_job(arguments, bool(instruments))
    formats = {suffix: name for name, kind in reversed(registry.formats.items()) for suffix in kind.suffixes}
    modules = find_modules(arguments.input, arguments.output, formats)
    statuses: Counter[str] = Counter()
    resumed = 0

    statistics: Counter[str] = Counter()

    def report(result: Result, is_earlier: bool) -> None:
        nonlocal resumed
        resumed += is_earlier
        statuses[result.status] += 1
        statistics.update(result.statistics or {})
        if result.status != "ok":
            bar.set_postfix(failed=statuses.total() - statuses["ok"], refresh=False)
            with bar.external_write_mode():
                tell(_complaint(result, os.path.join(arguments.input, result.file)))
        bar.update()

    with claimed(arguments.output), tqdm(total=len(modules), unit="file", disable=None) as bar:
        corpus = Corpus(arguments.input, arguments.output, job.key, report)
        corpus.forget_all_but(modules)
        tasks = corpus.tasks(modules, arguments.timeout, arguments.retry_failed)
        if arguments.scheduler is None:
            outcomes = run_locally(job, tasks, arguments.timeout, arguments.jobs or cores())
        else:
            from passmgr.cli.batching.cluster import run_on_cluster

            outcomes = run_on_cluster(job, tasks, arguments.timeout, arguments.scheduler)
        with contextlib.closing(outcomes):
            for name, outcome in outcomes:
                corpus.store(name, outcome)
        corpus.results.tidy()
    hook_manager(instruments).hook.passmgr_batch_finished(statistics=statistics, failed=len(modules) - statuses["ok"])
    tally = ", ".join(f"{count} {status}" for status, count in sorted(statuses.items(), key=_ok_first))
    tell(f"{tally}{f' ({resumed} from an earlier run)' if resumed else ''}; see {corpus.results.path}")
    return 0 if statuses["ok"] == len(modules) else FAILED


def _make_job(arguments: argparse.Namespace, has_instruments: bool) -> tuple[Job, Registry]:
    files = tuple(dict.fromkeys(map(os.path.abspath, arguments.load_pass_plugin)))
    registry = Registry(files)
    manager = make_manager(arguments, plugins=registry, print_json=True)
    for warning in dict.fromkeys([*arguments.loaded_plugins.registry.problems, *manager.warnings]):
        warn(warning)
    checks = tuple([pair for pair in manager_keywords(arguments).items() if pair[0] != "plugins"])
    try:
        flags = json.dumps(arguments.loaded_plugins.flags, sort_keys=True) if has_instruments else ""
    except TypeError as error:
        raise PluginError(f"the flag of a plugin cannot be sent to workers: {error}") from None
    return Job(manager.pipeline, tuple(manager.settings), checks, files, plugin_versions(registry), flags), registry


def _complaint(result: Result, path: str) -> str:
    first_line = str(result.error).partition("\n")[0]
    return first_line if first_line.startswith(f"{path}:") else f"{path}: {result.status}: {first_line}"


def _ok_first(pair: tuple[str, int]) -> tuple[bool, str]:
    return pair[0] != "ok", pair[0]


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a positive number of seconds")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)
