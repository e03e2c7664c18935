"""Reading and writing modules, in whichever formats the plugins provide."""

from __future__ import annotations

import contextlib
import io
import os
import stat
from typing import TYPE_CHECKING, BinaryIO, Protocol, TypeAlias

from passmgr.formats.limits import MAX_INPUT_BYTES
from passmgr.manager.errors import FileError, did_you_mean
from passmgr.manager.plugins.registry import Registry, installed_plugins

if TYPE_CHECKING:
    from passmgr.formats.base import Format
    from passmgr.ir import Module

StrPath: TypeAlias = "str | os.PathLike[str]"
DEFAULT_FORMAT = "llvm"
_CHUNK = 1 << 24


class LLVMLiteModule(Protocol):
    """What the two kinds of module in llvmlite share. `str` gives their text."""

    @property
    def data_layout(self) -> object: ...

    @property
    def functions(self) -> object: ...


def read(path: StrPath, format: str | None = None) -> Module:
    """Read a module from a file. Its suffix chooses the format, unless `format` does; the default is LLVM's text.

    Bitcode is known by its first bytes, whatever the file is called.
    """
    return choose_format(installed_plugins(), path, format).read(read_bytes(path), os.fspath(path))


def parse(text: str | bytes | LLVMLiteModule, format: str = DEFAULT_FORMAT, *, path: str = "<string>") -> Module:
    """Read a module from text, from bitcode, or from a module of `llvmlite.ir` or `llvmlite.binding`.

    `path` names it in messages.
    """
    if isinstance(text, bytes | bytearray | memoryview):
        data = bytes(text)
    elif isinstance(text, str) or (hasattr(text, "data_layout") and hasattr(text, "functions")):
        data = encode(str(text))
    else:
        raise FileError(
            f"parse takes text, bytes or an llvmlite module, not {type(text).__name__}; `read` takes a path"
        )
    return choose_format(installed_plugins(), path, format).read(data, path)


def write(module: Module, path: StrPath, format: str | None = None) -> None:
    """Write a module. The file is replaced in one step, so a failure leaves the old one as it was."""
    write_bytes(path, choose_format(installed_plugins(), path, format).write(module))


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def choose_format(registry: Registry, path: StrPath, name: str | None = None, default: str = DEFAULT_FORMAT) -> Format:
    if name is None:
        suffix = os.path.splitext(path)[1].lower()
        name = next((known for known, kind in registry.formats.items() if suffix in kind.suffixes), default)
    if name not in registry.formats:
        hint = did_you_mean(name, registry.formats, "the formats are")
        raise FileError(f"unknown format '{name}'{hint}{registry.note_on_problems()}")
    return registry.formats[name]()


def read_bytes(path: StrPath, limit: int = MAX_INPUT_BYTES) -> bytes:
    try:
        with open(path, "rb") as file:
            return read_stream(file, limit)
    except OSError as error:
        raise FileError(f"cannot read {os.fspath(path)}: {error.strerror}") from error


def read_stream(file: BinaryIO, limit: int = MAX_INPUT_BYTES) -> bytes:
    """Read to the end, or to one byte past `limit` for the caller to refuse. One call would reserve all of `limit`."""
    with contextlib.suppress(OSError):  # A pipe has no size.
        if limit == MAX_INPUT_BYTES < os.fstat(file.fileno()).st_size - file.tell():
            raise FileError(f"{file.name} is larger than {MAX_INPUT_BYTES >> 20} MiB, which is the limit")
    data = io.BytesIO()
    while chunk := file.read(min(limit + 1 - data.tell(), _CHUNK)):
        data.write(chunk)
    return data.getvalue()


def write_bytes(path: StrPath, data: bytes) -> None:
    """Replace a file atomically, keeping its permissions and any link to it. A device or a pipe is written in place."""
    try:
        try:
            mode = os.stat(path).st_mode
        except FileNotFoundError:
            mode = None
        if mode is None or (stat.S_ISREG(mode) and not _is_standard_stream(path)):
            _replace(os.path.realpath(path), data, mode)
        else:
            with open(path, "ab") as file:
                file.write(data)
    except OSError as error:
        raise FileError(f"cannot write {os.fspath(path)}: {error.strerror}") from error


def _is_standard_stream(path: StrPath) -> bool:
    """With `-o /dev/stdout >> log`, the name leads to a regular file that must not be replaced."""
    return os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"))


def _replace(path: str, data: bytes, mode: int | None) -> None:
    if mode is not None:
        # Renaming asks only the folder's leave, and would replace a file that is protected from writing.
        os.close(os.open(path, os.O_WRONLY))
    temporary = os.path.join(os.path.dirname(path), f".passmgr-{os.urandom(8).hex()}.tmp")
    try:
        with open(temporary, "xb") as file:
            if mode is not None:
                os.chmod(temporary, stat.S_IMODE(mode))
            file.write(data)
        os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(temporary)
        raise
