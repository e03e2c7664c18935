"""Fills the page's template. Each history is compressed apart, and the browser unpacks only what is in view."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

import jinja2

from passmgr.instruments.changes import GLOBALS
from passmgr.instruments.report.history import History, Step, pack
from passmgr.instruments.report.sources import Sources
from passmgr.ir.basics.demangling import demangle, short_name
from passmgr.ir.basics.spelling import read_name
from passmgr.manager.events import Report


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("passmgr.instruments.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    return environment.get_template(name)


def render(
    path: str, pipeline: str, histories: dict[str, History], report: Report, seconds: float, error: BaseException | None
) -> str:
    sources = Sources()
    return template("page.html").render(
        path=path,
        pipeline=pipeline,
        seconds=seconds,
        error=error,
        units=[_unit(name, history, sources) for name, history in histories.items()],
        passes=_passes(histories),
        report=report,
        analyses=sorted(report.hits | report.misses),
    )


def _unit(spelled: str, history: History, sources: Sources) -> dict[str, Any]:
    symbol = spelled if spelled == GLOBALS else read_name(spelled) or spelled
    full, steps = demangle(symbol), history.steps
    texts = [history.text, *(step.diff for step in steps)]
    return {
        "id": spelled,
        "symbol": symbol,
        "name": symbol if full is None else short_name(full),
        "signature": full or "",
        "changes": sum(step.state == "changed" for step in steps),
        "failures": [number for number, step in enumerate(steps, start=1) if step.state == "failed"],
        "reached": history.is_reached,
        "seconds": round(sum(step.seconds for step in steps if not step.is_shared), 6),
        "history": pack({"steps": list(map(_step, steps)), "sources": sources.excerpts(filter(None, texts))}),
        "texts": [text and text.packed for text in texts],
    }


def _step(step: Step) -> dict[str, Any]:
    return vars(step) | {"diff": step.diff and {"added": step.diff.added, "removed": step.diff.removed}}


def _passes(histories: dict[str, History]) -> list[dict[str, Any]]:
    states: dict[str, Counter[str]] = defaultdict(Counter)
    seconds: dict[str, float] = defaultdict(float)
    for history in histories.values():
        for step in history.steps:
            if step.state != "cache" and not step.is_shared:
                name = step.name.rpartition(" on ")[0] if step.level == "loop" else step.name
                states[name][step.state] += 1
                seconds[name] += step.seconds
    return [{"name": name, "states": states[name], "seconds": seconds[name]} for name in states]
