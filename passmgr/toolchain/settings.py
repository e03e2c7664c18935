"""What the user asked of a build, and the one place where a module of that build meets the passes."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING

from passmgr.errors import Error
from passmgr.toolchain import ledger
from passmgr.toolchain.ledger import Entry

if TYPE_CHECKING:
    from passmgr.ir import Module
    from passmgr.manager.events import Report


@dataclass(frozen=True)
class Settings:
    """The flags of a build. Paths in them are relative to `home`, the folder where the user gave them."""

    run_pipeline: Callable[[Module, Path | None], Report]
    """Runs the passes on a module, with an HTML report if it is given a path for one."""
    home: Path = field(default_factory=Path.cwd)
    at_end: bool = False
    whole_program: bool = False
    dependencies: bool = False
    only: tuple[str, ...] = ()
    save_ir: Path | None = None
    reports: Path | None = None
    pipeline_files: tuple[Path, ...] = ()
    ledger: Path | None = None
    """The folder in which `passmgr build` collects an entry for each source."""

    def excludes(self, source: str) -> str | None:
        """Why a source is not to go through the passes, or None if it is."""
        path = os.path.abspath(source)
        parts = Path(path).parts
        spellings = [path, os.path.relpath(path, self.home), *("/".join(parts[at:]) for at in range(1, len(parts)))]
        if self.only and not any(fnmatchcase(each, os.path.normpath(glob)) for each in spellings for glob in self.only):
            return "not matched by --only"
        package = os.environ.get("CARGO_MANIFEST_DIR")  # A build script is compiling C.
        if package and "OUT_DIR" in os.environ and not self.dependencies and _is_fetched(package):
            return "part of a dependency"
        return None

    def pass_through(self, source: str, reason: str) -> None:
        """Note that a source was compiled without the passes."""
        ledger.record(self.ledger, Entry(self._shown(source), passed_through=reason))

    def transform(self, module: Module, source: str, variant: str = "") -> bool:
        """Run the passes on the module of a source, and say whether they changed it.

        `variant` tells apart several modules that come from one source.
        """
        from passmgr.manager.files import write

        entry = Entry(self._shown(source))
        digest = hashlib.sha256(os.fsencode(f"{entry.source}\0{variant}")).hexdigest()[:8]
        stem = f"{os.path.basename(entry.source)}-{digest}"
        report_path = self.reports and self.reports / f"{stem}.html"
        started = perf_counter()
        try:
            for folder in filter(None, (self.save_ir, self.reports)):
                folder.mkdir(parents=True, exist_ok=True)
            if self.save_ir:
                write(module, self.save_ir / f"{stem}.before.ll")
            with contextlib.chdir(self.home):
                report = self.run_pipeline(module, report_path)
            if self.save_ir:
                write(module, self.save_ir / f"{stem}.after.ll")
            entry.changed = report.changed
            entry.statistics = [(*key, amount) for key, amount in sorted(report.statistics.items())]
        except (Error, OSError) as error:
            entry.failed = True
            failure = Error(f"{entry.source}: {error}")
            for note in getattr(error, "__notes__", ()):
                failure.add_note(note)
            raise failure from error
        finally:
            entry.seconds = perf_counter() - started
            ledger.record(self.ledger, entry)
            if report_path is not None and report_path.exists():
                ledger.record_report(report_path, entry, and_index=self.ledger is None)
        return report.changed

    def files_of_the_passes(self) -> list[Path]:
        """What the user may edit to change the passes: the files that the flags name, and the code that was imported.

        Code that is installed into Python's own folders is left out, as system headers are.
        """
        installed = tuple({os.path.join(prefix, "") for prefix in (sys.prefix, sys.base_prefix)})
        imported = [getattr(module, "__file__", None) for name, module in sys.modules.items() if _is_users(name)]
        own = [Path(file) for file in imported if isinstance(file, str) and not file.startswith(installed)]
        return [file for file in dict.fromkeys([*self.pipeline_files, *sorted(own)]) if file.is_file()]

    def _shown(self, source: str) -> str:
        path = Path(os.path.abspath(source))
        return (
            "<stdin>" if source == "-" else str(path.relative_to(self.home) if path.is_relative_to(self.home) else path)
        )


def _is_users(module_name: str) -> bool:
    return module_name.partition(".")[0].partition("_")[0] not in ("passmgr", "")


def _is_fetched(package: str) -> bool:
    return Path(package).is_relative_to(os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))
