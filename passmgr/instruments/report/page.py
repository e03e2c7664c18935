"""Fills the page's template. Each history is compressed apart, and the browser unpacks only the one in view."""

from __future__ import annotations

import base64
import json
import zlib
from collections import Counter, defaultdict
from typing import Any

import jinja2

from passmgr.instruments.report.history import History
from passmgr.manager.events import Report


def render(
    path: str, pipeline: str, histories: dict[str, History], report: Report, seconds: float, error: BaseException | None
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("passmgr.instruments.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    return environment.get_template("page.html").render(
        path=path,
        pipeline=pipeline,
        seconds=seconds,
        error=error,
        units=[_unit(name, history) for name, history in histories.items()],
        passes=_passes(histories),
        report=report,
        analyses=sorted(report.hits | report.misses),
    )


def _unit(name: str, history: History) -> dict[str, Any]:
    packed = zlib.compress(json.dumps(history, default=vars, separators=(",", ":")).encode(), 3)
    return {
        "name": name,
        "changes": sum(step.state == "changed" for step in history.steps),
        "failed": any(step.state == "failed" for step in history.steps),
        "seconds": round(sum(step.seconds for step in history.steps), 6),
        "history": base64.b64encode(packed).decode("ascii"),
    }


def _passes(histories: dict[str, History]) -> list[dict[str, Any]]:
    states: dict[str, Counter[str]] = defaultdict(Counter)
    seconds: dict[str, float] = defaultdict(float)
    for history in histories.values():
        for step in history.steps:
            if step.state != "cache":
                states[step.name][step.state] += 1
                seconds[step.name] += step.seconds
    return [{"name": name, "states": states[name], "seconds": seconds[name]} for name in states]
