"""Keeps what it takes to see a pass fail again. `passmgr opt` always has one, so it imports little until then."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from passmgr.errors import Error, VerifyError
from passmgr.hooks import hookimpl
from passmgr.manager.errors import PassError
from passmgr.manager.events import Instrument, PassRun

if TYPE_CHECKING:
    from passmgr.ir import Function, Module
    from passmgr.manager.files import StrPath
    from passmgr.manager.manager import PassManager

_MOST_A_PASS = 3


class Reproducers(Instrument):
    """Writes a reproducer when a pass raises or its change is refused, and notes the replaying command on the error.

    The files go to `folder`, or else to the system's temporary one. `paths` lists those of the last run.
    """

    def __init__(self, folder: StrPath | None = None) -> None:
        self.paths: list[str] = []
        self._folder = folder
        self._manager: PassManager | None = None
        self._failed: list[str] = []
        self._run: PassRun | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Reproducers, ()

    @hookimpl
    def passmgr_run_started(self, manager: PassManager) -> None:
        self.paths, self._manager, self._failed = [], manager, []

    @hookimpl(specname="passmgr_pass_failed", tryfirst=True)
    def _note_run(self, run: PassRun) -> None:
        self._run = run

    @hookimpl
    def passmgr_pass_failed(self, error: PassError, before: Function | Module, pipeline: str) -> None:
        # What fails in a worker is done again in the main process. A pass that stops with a message has no bug.
        in_worker, is_bug = self._outbox is not None, error.traceback or isinstance(error.__cause__, VerifyError)
        if in_worker or self._manager is None or not is_bug or self._failed.count(error.pass_name) >= _MOST_A_PASS:
            return
        self._failed.append(error.pass_name)

        from passmgr.instruments import reduction

        try:
            text, fails_again = reduction.smallest_reproducer(self._manager, self._run, error, before, pipeline)
            path = _store(self._folder, error.pass_name, text)
        except (Error, OSError) as trouble:
            error.add_note(f"No reproducer could be written: {trouble}")
            return
        self.paths.append(path)
        doubt = "" if fails_again else ", though the pass did not fail on it when tried"
        error.add_note(f"A reproducer was written{doubt}. To replay it:\n  {_command(self._manager, path, pipeline)}")


def _store(folder: StrPath | None, pass_name: str, text: str) -> str:
    """Named after its contents, so that one failure gives one file. Nothing that is there is ever written over."""
    import contextlib
    import hashlib
    import tempfile

    data = text.encode("utf-8", "surrogateescape")
    folder = tempfile.gettempdir() if folder is None else folder
    os.makedirs(folder, exist_ok=True)
    stem = f"passmgr-{pass_name}-{hashlib.sha256(data).hexdigest()[:10]}"
    path = os.path.join(folder, f"{stem}.ll")
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), 0o600)
    except FileExistsError:
        with contextlib.suppress(OSError):
            if os.path.getsize(path) == len(data):
                with open(path, "rb") as present:
                    if present.read() == data:
                        return path
        descriptor, path = tempfile.mkstemp(".ll", f"{stem}-", folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
    except OSError:
        os.unlink(path)
        raise
    return path


def _command(manager: PassManager, path: str, pipeline: str) -> str:
    import shlex

    from passmgr.instruments.reduction import checkers_of
    from passmgr.manager.manager import setup_of

    files = [
        os.path.abspath(given) for given in setup_of(manager).registry.extra if isinstance(given, str | os.PathLike)
    ]
    plugins = [f"-load-pass-plugin={file}" for file in files]
    plugins += [flag for checker in checkers_of(manager) for flag in getattr(checker, "replay_flags", ())]
    leave = ["--allow-llvm-passes"] if "llvm<" in pipeline else []
    return shlex.join(
        ["passmgr", "opt", *plugins, *leave, "--run-reproducer", "-disable-output", os.path.abspath(path)]
    )
