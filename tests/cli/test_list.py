import importlib.metadata
import json

import jsonschema
import pytest
import yaml

from passmgr.cli import main
from tests.manager import samples
from tests.manager.test_pipelines import YAML


def listing(capsys, *words):
    assert main(["list", "-load-pass-plugin", samples.__file__, *words]) == 0
    return capsys.readouterr().out


def test_each_entry_has_its_plugin_options_and_requirements(capsys):
    text = listing(capsys)
    assert "  dce (function, from passmgr)\n" in text
    assert f"  total-size (module, from {samples.__file__})\n      requires size\n" in text
    assert "      Does nothing, in several ways.\n      option threshold: integer = 6  The most to do\n" in text
    assert "      option unit: instructions|blocks = instructions\n" in text


def test_the_schema_takes_good_pipelines_and_refuses_bad_ones(capsys):
    schema = json.loads(listing(capsys, "--schema"))
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    validator.validate(yaml.safe_load(YAML.replace("label: no", "label: word")))
    for mistake in [
        "passes: [lok]",
        "passes: [{tunable: {threshold: -1}}]",
        "passes: [{fixpoint: {passes: [{tunable: {treshold: 1}}]}}]",
        "{passes: [], analyses: {size: {unit: bytes}}}",
    ]:
        assert not validator.is_valid(yaml.safe_load(mistake)), mistake


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"passmgr {importlib.metadata.version('passmgr')}\n"


@pytest.mark.parametrize(("words", "message"), [([], "choose a command"), (["lst"], "did you mean 'list'?")])
def test_a_missing_or_unknown_command_is_bad_usage(capsys, words, message):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    assert message in capsys.readouterr().err
