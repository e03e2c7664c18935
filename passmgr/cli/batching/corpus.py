"""The two folders of a batch: which files there are, which still need doing, and storing what comes of each."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import PurePath

from passmgr.cli.batching.job import Outcome, Task, digest
from passmgr.cli.batching.results import Result, Results
from passmgr.manager.errors import FileError
from passmgr.manager.files import read_bytes, write_bytes


def find_modules(source: str, target: str, formats: Mapping[str, str]) -> dict[str, str]:
    """The format of each module under `source`, by its name there. `formats` has the format of each suffix."""
    if not os.path.isdir(source):
        raise FileError(f"{source} is not a folder")
    real_target = os.path.realpath(target)
    found: dict[str, str] = {}

    def note_unreadable(error: OSError) -> None:
        found[error.filename] = ""  # Reading it fails in turn, and it gets its line.

    for folder, folders, files in os.walk(source, onerror=note_unreadable):
        folders[:] = [name for name in folders if os.path.realpath(os.path.join(folder, name)) != real_target]
        for name in files:
            if format := formats.get(os.path.splitext(name)[1].lower()):
                found[os.path.join(folder, name)] = format
    if not found:
        raise FileError(f"{source} holds no file that ends in {', '.join(sorted(formats))}")
    modules = dict(sorted((PurePath(path).relative_to(source).as_posix(), format) for path, format in found.items()))
    inputs = set(map(os.path.realpath, found))
    for name in modules:
        if os.path.realpath(output := os.path.join(target, name)) in inputs:
            raise FileError(f"{output} is one of the inputs, and would be overwritten; choose another output folder")
    return modules


@contextlib.contextmanager
def claimed(folder: str) -> Iterator[None]:
    """Make the output folder, and keep other batches out of it."""
    with contextlib.ExitStack() as stack:
        _make_folder(folder)
        if sys.platform != "win32":
            import fcntl

            try:
                handle = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, handle)
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise FileError(f"another batch is writing to {folder}") from None
            except OSError:
                pass  # Some network file systems cannot lock a folder.
        yield


class Corpus:
    """`report` hears of each file's result once, and whether an earlier run had it already."""

    def __init__(self, source: str, target: str, job_key: str, report: Callable[[Result, bool], None]) -> None:
        self.results = Results(target)
        self._source, self._target, self._job_key, self._report = source, target, job_key, report
        self._digests: dict[str, str] = {}

    def forget_all_but(self, modules: Mapping[str, str]) -> None:
        """Drop the lines of inputs that are gone. Their outputs stay, since they may be the only copies."""
        for name in self.results.latest.keys() - modules.keys():
            del self.results.latest[name]

    def tasks(self, modules: Mapping[str, str], limit: float, retry: bool) -> Iterator[Task]:
        """The files that have no result yet for their present text and this job."""
        for name, format in modules.items():
            path = os.path.join(self._source, name)
            try:
                if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
                    raise FileError(f"cannot read {path}: it is not a regular file")
                data = read_bytes(path)
            except FileError as error:
                self.store(name, Outcome.failure("error", str(error)))
                continue
            self._digests[name] = digest(data)
            earlier = self.results.latest.get(name)
            if earlier is not None and self._still_holds(earlier, limit, retry):
                self._report(earlier, True)
            else:
                yield Task(name, path, format, data)

    def store(self, name: str, outcome: Outcome) -> None:
        """The output is in place before the line that vouches for it."""
        path = os.path.join(self._target, name)
        digests = {"input": self._digests.pop(name)} if name in self._digests else {}
        if outcome.output is not None:
            try:
                _make_folder(os.path.dirname(path))
                write_bytes(path, outcome.output)
                digests["output"] = digest(outcome.output)
            except FileError as error:
                # With no digest of the input, the next run tries again.
                outcome, digests = Outcome.failure("error", str(error), outcome.fields["seconds"]), {}
        elif name in self.results.latest and self._has_output(self.results.latest[name]):
            with contextlib.suppress(OSError):
                os.unlink(path)  # It is an earlier run's, and would pass for this one's.
        result = Result.model_validate({"version": 1, "file": name, "job": self._job_key, **outcome.fields, **digests})
        self.results.add(result)
        self._report(result, False)

    def _still_holds(self, result: Result, limit: float, retry: bool) -> bool:
        if (result.job, result.input) != (self._job_key, self._digests[result.file]):
            return False
        if result.status == "ok":
            return self._has_output(result)
        return not retry and not (result.status == "timeout" and result.seconds < round(limit, 3))

    def _has_output(self, result: Result) -> bool:
        try:
            return digest(read_bytes(os.path.join(self._target, result.file))) == result.output
        except FileError:
            return False


def _make_folder(folder: str) -> None:
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise FileError(f"cannot make the folder {folder}: {error.strerror}") from error
