"""Parser tables: lark compiles them from a grammar, and a cache keeps them between runs.

The cache is JSON with a checksum, in the user's own cache folder. It holds no code, and a file that cannot be read,
does not add up or cannot be written only costs the time to compile again. With a good one, lark is never imported.
"""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any


def cached_tables(grammar_path: str, layout: bytes, compile: Callable[[str], Sequence[Any]]) -> Sequence[Any]:
    """What `compile` makes of a grammar. `layout` is part of the cache's key: change it with `compile`."""
    with open(grammar_path, "rb") as file:
        grammar = file.read()
    key = zlib.crc32(layout + grammar)
    language = os.path.splitext(os.path.basename(grammar_path))[0]
    folder = cache_folder()
    if folder is None:
        return compile(grammar.decode())
    path = os.path.join(folder, f"{language}-{key:08x}.json")
    with suppress(OSError), open(path, "rb") as file:
        checksum, _, stored = file.read().partition(b"\n")
        if checksum == _checksum(stored, key):
            return list(json.loads(stored))
    tables = compile(grammar.decode())
    stored = json.dumps(tables, separators=(",", ":")).encode()
    with suppress(OSError):
        _store(path, _checksum(stored, key) + b"\n" + stored)
    return tables


def cache_folder() -> str | None:
    """The folder for the user's caches. None if there is no home to put it in."""
    if chosen := os.environ.get("PASSMGR_CACHE_DIR"):
        return chosen
    import platformdirs

    try:
        folder = platformdirs.user_cache_dir("passmgr")
    except (RuntimeError, KeyError, OSError):
        return None
    return folder if os.path.isabs(folder) else None  # Older releases of platformdirs give `~/.cache`.


def _checksum(data: bytes, key: int) -> bytes:
    return b"%08x" % zlib.crc32(data, key)


def _store(path: str, data: bytes) -> None:
    """Write under another name first, so that a process that starts meanwhile never sees half a file."""
    import tempfile

    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=os.path.dirname(path))
    try:
        with open(handle, "wb") as file:
            file.write(data)
        os.replace(draft, path)
    except BaseException:
        os.unlink(draft)
        raise
