"""Show, bound or clear a cache of results.

With no folder, this is about the one that `passmgr build` uses.
"""

from __future__ import annotations

import argparse
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from passmgr.cli.console import write_stdout
from passmgr.errors import Error
from passmgr.manager.files import encode
from passmgr.manager.reuse.store import Store, default_folder

_UNITS = ("", "K", "M", "G", "T")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="the folder that was given to --cache")
    parser.add_argument("--clear", action="store_true", help="remove every entry")
    parser.add_argument("--limit", type=_size, metavar="SIZE", help="keep it below this size from now on, such as 500M")


def run(arguments: argparse.Namespace) -> int:
    folder = arguments.folder or default_folder()
    try:
        with closing(Store(folder)) as store:
            if arguments.clear:
                store.clear()
            if arguments.limit is not None:
                store.set_limit(arguments.limit)
            entries, size, limit = store.usage()
    except (OSError, sqlite3.Error) as error:
        advice = "; --clear starts it anew" if type(error) is sqlite3.DatabaseError else ""
        raise Error(f"cannot use the cache in {folder}: {getattr(error, 'strerror', None) or error}{advice}") from error
    write_stdout(encode(f"folder:  {folder}\nentries: {entries}\nsize:    {_shown(size)} of {_shown(limit)}\n"))
    return 0


def _size(text: str) -> int:
    found = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]+)?) *([KMGT]?)(?:I?B)?", text.strip().upper())
    if found is None:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size such as 500M or 2G")
    return min(int(float(found[1]) * 1024 ** _UNITS.index(found[2])), 1 << 62)


def _shown(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{size / 1024**power:.1f} {_UNITS[power]}iB" if power else f"{size} bytes"
