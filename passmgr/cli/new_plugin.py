"""Write a package in the folder NAME, with a working pass called NAME, its entry point and a test."""

from __future__ import annotations

import argparse
import keyword
import re
import shlex
import shutil
import sys
from importlib.resources import files
from pathlib import Path
from string import Template

from passmgr.cli.console import write_stdout
from passmgr.errors import Error
from passmgr.manager.errors import FileError, PipelineError
from passmgr.manager.files import encode
from passmgr.manager.manager import PassManager

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:[-_][A-Za-z0-9]+)*")
_PIPELINE_WORDS = ("function", "module", "fixpoint", "print", "default")
# Installing a package of one of these names would replace something that passmgr needs.
_NEEDED = ("passmgr", "lark", "pluggy", "pydantic", "pytest", "structlog", "tqdm", "yaml", "pyyaml", "pip")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="letters, digits and dashes, such as my-pass; it may end a path")


def run(arguments: argparse.Namespace) -> int:
    folder = Path(arguments.name)
    name = folder.name
    _check_name(name)
    words = re.split(r"[-_]", name)
    package = "_".join(words).lower()
    if keyword.iskeyword(package) or package in sys.stdlib_module_names:
        package += "_pass"
    stem = "".join(word.capitalize() for word in words).removesuffix("Pass") or "My"
    _write(folder, {"name": name, "package": package, "cls": f"{stem}Pass"})
    place = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
    steps = [f"pip install -e {place}", f"passmgr opt -passes={name} in.ll", f"pytest {place}"]
    heading = f"The pass is in {folder / 'src' / package / '__init__.py'}. Next:"
    write_stdout(encode("\n  ".join([heading, *steps]) + "\n"))
    return 0


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise Error(f"{name!r} cannot name a plugin: use letters, digits and dashes, starting with a letter")
    if name in _PIPELINE_WORDS or name.lower() in _NEEDED or _is_pass(name):
        raise Error(f"the name '{name}' is taken; choose another")


def _is_pass(name: str) -> bool:
    try:
        PassManager(name)
    except PipelineError:
        return False
    return True


def _write(folder: Path, fields: dict[str, str]) -> None:
    targets = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "pass.py": f"src/{fields['package']}/__init__.py",
        "test.py": f"tests/test_{fields['package']}.py",
    }
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        raise FileError(f"cannot create {folder}: {error.strerror}") from error
    try:
        for template, target in targets.items():
            text = files("passmgr.cli").joinpath("plugin_template", f"{template}.in").read_text(encoding="utf-8")
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            (folder / target).write_text(Template(text).substitute(fields), encoding="utf-8")
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise FileError(f"cannot write {folder}: {error.strerror}") from error
