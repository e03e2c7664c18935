"""The API reference is made from docstrings, so each public class and function needs one."""

import importlib
import inspect
from pathlib import Path

import pytest

CORE = ("", ".ir", ".ir.semantics", ".ir.folding", ".analyses", ".transforms", ".formats", ".instruments", ".testing")
PLUGINS = sorted(path.name for path in Path(__file__).parent.parent.glob("plugins/*/passmgr_*"))


@pytest.mark.parametrize("name", [*(f"passmgr{part}" for part in CORE), *PLUGINS])
def test_every_public_class_and_function_has_a_docstring(name):
    package = importlib.import_module(name)
    things = {each: getattr(package, each) for each in package.__all__}
    if name == "passmgr.ir":
        things |= {f"Builder.{each}": method for each, method in vars(package.Builder).items() if each[0] != "_"}
    documented = {each: thing for each, thing in things.items() if inspect.isclass(thing) or inspect.isroutine(thing)}
    assert [each for each, thing in documented.items() if not thing.__doc__] == []
