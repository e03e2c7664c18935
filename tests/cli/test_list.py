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
    assert "  domtree (function, from passmgr)\n" in text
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


def test_options_that_are_a_pydantic_model_work_everywhere(tmp_path, capsys):
    (tmp_path / "models.py").write_text(
        "import enum, pydantic, passmgr\n"
        "class Mode(enum.Enum):\n"
        "    FAST = 'fast'\n"
        "    SLOW = 'slow'\n"
        "class Model(pydantic.BaseModel):\n"
        "    max_depth: int = pydantic.Field(3, le=9, alias='max-depth', description='How deep')\n"
        "    mode: Mode = Mode.FAST\n"
        "class Depth(passmgr.FunctionAnalysis):\n"
        "    name, Options = 'depth', Model\n"
        "    def run(self, function, analyses): return self.options.max_depth\n"
        "class Deep(passmgr.FunctionPass):\n"
        "    name, Options, requires = 'deep', Model, (Depth,)\n"
        "    def run(self, function, analyses): print(self.options.max_depth, self.options.mode, analyses[Depth])\n"
    )
    plugin = f"-load-pass-plugin={tmp_path / 'models.py'}"
    pipeline = "passes: [{deep: {max-depth: 4, mode: slow}}, deep<max-depth=5>]"
    (tmp_path / "p.yaml").write_text(pipeline)
    (tmp_path / "in.ll").write_text(samples.diamonds("f"))
    words = f"--pipeline={tmp_path / 'p.yaml'}", "--set=depth.max-depth=7", "-disable-output", str(tmp_path / "in.ll")
    assert main(["opt", plugin, *words]) == 0
    assert capsys.readouterr().out == "4 Mode.SLOW 7\n5 Mode.FAST 7\n"
    assert "option max-depth: integer = 3  How deep\n      option mode: fast|slow = fast\n" in listing(capsys, plugin)
    validator = jsonschema.Draft202012Validator(json.loads(listing(capsys, plugin, "--schema")))
    assert validator.is_valid(yaml.safe_load(pipeline))
    assert not validator.is_valid(yaml.safe_load(pipeline.replace("slow", "other")))
