"""What became of each source of a build. Compilers run side by side, so each writes a file of its own."""

from __future__ import annotations

import json
import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

CARRIED = "carried as IR to the link"
_MOST_NAMES = 5
_NOTHING_COMPILED = """\
no module went through the passes. The likely causes:
  - all was up to date: clean the build first
  - the build names its own compiler: pass CC=passmgr-cc CXX=passmgr-c++ to make
  - CMake or configure remembers another compiler: configure a new build folder under passmgr build"""


@dataclass
class Entry:
    """One source: what the passes did to it, or why they did not see it."""

    source: str
    passed_through: str = ""
    changed: bool = False
    failed: bool = False
    seconds: float = 0.0
    statistics: list[tuple[str, str, int]] = field(default_factory=list)


def record(folder: Path | None, entry: Entry) -> None:
    """Add an entry, if a build is collecting them."""
    if folder is not None and folder.is_dir():
        _write(folder / f"{os.urandom(8).hex()}.json", entry)


def read(folder: Path) -> dict[str, Entry]:
    """The entries in a folder by the stems of their files, in the order of their sources."""
    entries = {path.stem: Entry(**json.loads(path.read_bytes())) for path in folder.glob("*.json")}
    return dict(sorted(entries.items(), key=lambda item: (item[1].source, item[0])))


def summary(entries: list[Entry], seconds: float, *, failed: bool) -> str:
    """What `passmgr build` says when the command has ended."""
    modules = [entry for entry in entries if not entry.passed_through]
    reasons: dict[str, list[str]] = {}
    counts: Counter[tuple[str, str]] = Counter()
    for entry in entries:
        reasons.setdefault("failed" if entry.failed else entry.passed_through, []).append(entry.source)
        counts.update({(pass_name, name): amount for pass_name, name, amount in entry.statistics})
    if modules:
        changed, in_passes = sum(entry.changed for entry in modules), sum(entry.seconds for entry in modules)
        lines = [
            f"{len(modules)} module{'s' * (len(modules) > 1)} went through the passes, and {changed} changed;"
            f" {in_passes:.1f} s in the passes, {seconds:.1f} s in all"
        ]
    elif failed and not entries:
        lines = ["no module went through the passes before the command failed"]
    else:
        lines = ["no module went through the passes, for the reasons below" if entries else _NOTHING_COMPILED]
    lines += [f"{amount:>9} {pass_name} - {name}" for (pass_name, name), amount in sorted(counts.items())]
    for reason, sources in sorted(reasons.items()):
        names = list(dict.fromkeys(sources))
        more = f" and {len(names) - _MOST_NAMES} more" * (len(names) > _MOST_NAMES)
        heading = reason if reason in ("failed", CARRIED) else f"passed through ({reason})"
        lines += [f"  {heading}: {', '.join(names[:_MOST_NAMES])}{more}"] if reason else []
    return "\n".join(lines)


def record_report(report: Path, entry: Entry, and_index: bool) -> None:
    """Keep an entry beside a module's HTML report, for the index of that folder."""
    (report.parent / ".entries").mkdir(exist_ok=True)
    _write(report.parent / ".entries" / f"{report.stem}.json", entry)
    if and_index:
        write_index(report.parent)


def write_index(folder: Path) -> None:
    """Write the page that lists every report in a folder, those of earlier builds too."""
    import jinja2

    from passmgr.manager.files import write_bytes

    environment = jinja2.Environment(loader=jinja2.PackageLoader("passmgr.toolchain", "assets"), autoescape=True)
    page = environment.get_template("index.html").render(entries=read(folder / ".entries"))
    write_bytes(folder / "index.html", page.encode("utf-8", "backslashreplace"))


def _write(path: Path, entry: Entry) -> None:
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_text(json.dumps(vars(entry)))
    partial.replace(path)
