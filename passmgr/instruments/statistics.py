"""Printing what passes counted, and how the analysis cache fared."""

from __future__ import annotations

from collections import Counter

from passmgr.hooks import hookimpl
from passmgr.instruments.output import Writer, banner
from passmgr.manager.events import Report


class PrintStatistics(Writer):
    """Prints the run's statistics when it ends, with the hits and misses of each analysis."""

    @hookimpl
    def passmgr_run_finished(self, report: Report, error: BaseException | None) -> None:
        if error is None:
            self.post(banner("... Statistics Collected ...") + _counts(report) + _cache(report))


def _counts(report: Report) -> str:
    rows = sorted(report.statistics.items())
    digits = max((len(str(amount)) for _, amount in rows), default=0)
    width = max((len(pass_name) for (pass_name, _), _ in rows), default=0)
    lines = [f"{amount:>{digits}} {pass_name:{width}} - {name}\n" for (pass_name, name), amount in rows]
    return "\n" + ("".join(lines) or "No pass counted anything.\n")


def _cache(report: Report) -> str:
    drops: Counter[str] = Counter()
    for (name, _), amount in report.drops.items():
        drops[name] += amount
    rows = [(report.hits[name], report.misses[name], drops[name], name) for name in sorted(report.hits | report.misses)]
    if not rows:
        return "\nNo analysis was asked for: 0 cache hits, 0 misses.\n"
    heading = ("hits", "misses", "dropped", "analysis cache")
    return "\n" + "".join("{:>8} {:>8} {:>8}  {}\n".format(*row) for row in [heading, *rows])
