import pydantic
import pytest

import passmgr
from passmgr import FunctionPass, PassManager, PipelineError
from tests.manager import samples


def manager(pipeline, **keywords):
    return PassManager(pipeline, plugins=[samples], **keywords)


@pytest.fixture
def from_yaml(tmp_path):
    def load(text):
        path = tmp_path / "p.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return manager(path)

    return load


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("look,fold-one", "look,fold-one"),
        (" look ,\n fold-one ", "look,fold-one"),
        ("tunable<threshold=6>", "tunable"),
        ("tunable< threshold = 2; no-cross-loops;eager >", "tunable<threshold=2;no-cross-loops;eager>"),
        ("tunable<cross_loops=false>", "tunable<no-cross-loops>"),
        ('tunable<label=a b;only=["x","\\u003b"]>', 'tunable<label="a b";only=["x","\\u003b"]>'),
        ("fixpoint(look)", "fixpoint<8>(look)"),
        ("fixpoint<limit=2>(fixpoint<3>(look))", "fixpoint<2>(fixpoint<3>(look))"),
        ("raw<a<b;c>,f(x), d>", "raw<a<b;c>,f(x), d>"),
        ("look,raw<x>,look,look", "function(look),raw<x>,function(look,look)"),
        ("module(function(look),look)", "function(look),function(look)"),
        ("fixpoint<2>(look,raw<x>)", "fixpoint<2>(function(look),raw<x>)"),
        ("look,print<size>", "function(look,print<size>)"),
        ("look,print<total-size>", "function(look),print<total-size>"),
    ],
)
def test_text_is_understood_and_printed_so_that_it_reads_back(text, expected):
    assert manager(text).pipeline == expected
    assert manager(expected).pipeline == expected


@pytest.mark.parametrize(
    ("text", "column", "message"),
    [
        ("look,fold-on", 6, "unknown pass 'fold-on'; did you mean 'fold-one'"),
        ("size", 1, "it is an analysis, which print<size> shows"),
        ("print<sise>", 7, "did you mean 'size'"),
        ("print", 1, "needs an analysis"),
        ("tunable<eager;treshold=1>", 15, "did you mean 'threshold'"),
        ("tunable<threshold=-1>", 9, "greater than or equal to 0"),
        ("tunable<threshold>", 9, "valid integer"),
        ("tunable<eager;no-eager>", 15, "given twice"),
        ("tunable<only=[x>", 9, "must be JSON"),
        ("look<fast>", 6, "it takes none"),
        ("raw", 1, "needs the option 'text'"),
        ("fixpoint<0>(look)", 10, "greater than or equal to 1"),
        ("fixpoint<2>", 1, "needs passes"),
        ("fixpont(look)", 1, "did you mean 'fixpoint'"),
        ("function(raw<x>)", 1, "cannot be inside function"),
        ("look,", 6, "expected a pass, found the end"),
        ("look,,look", 6, "expected a pass"),
        ("look look", 6, "expected ','"),
        ("look)", 5, "found '\\)'"),
        ("look;look", 5, "found ';'"),
        ("function(look", 9, "never closed"),
        ("tunable<eager", 8, "never closed"),
        pytest.param("function(" * 10_000 + ")" * 10_000, 297, "deeper than the limit of 32", id="deep"),
        pytest.param("look," * 20_000 + "look", 50_001, "limit of 10000", id="many"),
        pytest.param("x" * 2_000_000, 1, "longer than the limit", id="long"),
    ],
)
def test_a_mistake_in_text_is_refused_at_its_place(text, column, message):
    with pytest.raises(PipelineError, match=message) as refusal:
        manager(text)
    assert (refusal.value.line, refusal.value.column) == (1, column)


YAML = """\
version: 1
analyses:
  size: {unit: blocks}
passes:
  - look  # déjà vu
  - fixpoint:
      limit: 4
      passes: [fold-one, {tunable: {threshold: 2, cross-loops: no, label: no}}]
  - raw: a,b
  - function: [tunable<eager>]
  - print: size
"""
YAML_AS_TEXT = (
    "function(look,fixpoint<4>(fold-one,tunable<threshold=2;no-cross-loops;label=no>)),"
    "raw<a,b>,function(tunable<eager>),function(print<size>)"
)


@pytest.mark.parametrize(
    "text",
    [
        YAML,
        "\ufeff" + YAML.replace("\n", "\r\n"),
        YAML.rstrip(),
        YAML.replace("  ", "\t"),
        YAML.replace(": ", ":\t"),
        YAML.replace("version: 1\n", "---\n"),
    ],
    ids=["clean", "bom-crlf", "no-newline", "tab-indents", "tab-separators", "no-version"],
)
def test_yaml_says_what_text_says(from_yaml, text):
    loaded = from_yaml(text)
    assert loaded.pipeline == YAML_AS_TEXT
    assert loaded.settings == ["size.unit=blocks"]


def test_an_alias_stands_for_several_steps(from_yaml):
    assert from_yaml("passes: [&both [look, fold-one], *both]").pipeline == "look,fold-one,look,fold-one"


BOMB = "passes:\n  - &a0 [look, look]\n" + "".join(f"  - &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25))


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("", (1, 1), "mapping with the key 'passes'"),
        ("pases: [look]", (1, 1), "did you mean 'passes'"),
        ("future: 1\nversion: 2", (2, 10), "only version 1"),
        ("passes:\n  - look\n  - lok", (3, 5), "did you mean 'look'"),
        ("passes:\n  - 'look,tunable<x>'", (2, 19), "no option 'x'"),
        ("passes:\n  - tunable:\n      threshold: true", (3, 7), "valid integer"),
        ("passes:\n  - tunable:\n    threshold: 1", (3, 5), "options indented below it"),
        ("passes: []\npasses: []", (2, 1), "given twice"),
        ("passes: []\nanalyses:\n  size: {unit: block}", (3, 10), "'instructions' or 'blocks'"),
        ("passes: []\nanalyses:\n  sizes: {}", (3, 3), "did you mean 'size'"),
        ("passes: [look", (1, 14), "not valid YAML"),
        ("passes: [!!python/object/apply:os.getcwd []]", (1, 10), "cannot use the tag"),
        ("passes: &loop [*loop]", (1, 16), "must follow the end"),
        (b"passes: [\xff]", (1, 10), "not UTF-8"),
        ("passes: [\0]", (1, 10), "not valid YAML"),
        ("passes:\n    - fixpoint:\n        passes:\n        - look\n\t- look", (5, 1), "width of a tab"),
        ("passes:\n  - fixpoint:\n\tlimit: 4\n      passes: []", (3, 1), "width of a tab"),
        ("version:\xa01\npasses: []", (1, 9), "no-break space"),
        pytest.param("passes: " + "[" * 100_000, (1, 108), "deeper than the limit", id="deep"),
        pytest.param("passes:\n  - tunable: {threshold: 0x" + "9" * 5000 + "}", (2, 26), "longer than", id="number"),
        pytest.param(BOMB, (11, 10), "aliases expanded", id="bomb"),
        pytest.param("#" * 2_000_000, (1, 1), "larger than the limit", id="large"),
    ],
)
def test_a_mistake_in_yaml_is_refused_at_its_place(from_yaml, text, place, message):
    with pytest.raises(PipelineError, match=message) as refusal:
        from_yaml(text)
    assert (refusal.value.line, refusal.value.column) == place


def test_classes_and_instances_need_no_registration():
    pipeline = [samples.FoldOne, "function()", samples.Tunable(threshold=1)]
    assert PassManager(pipeline).pipeline == "function(fold-one),function(),function(tunable<threshold=1>)"
    with pytest.raises(PipelineError, match="valid integer"):
        samples.Tunable(threshold="many")
    with pytest.raises(passmgr.PluginError, match="not a subclass of FunctionPass"):
        PassManager([samples.Size])


@pytest.mark.parametrize("base", [passmgr.Options, pydantic.BaseModel])
def test_pydantic_fields_and_models_work_as_options(base):
    class Deep(FunctionPass):
        name = "deep"

        class Options(base):
            max_depth: int = pydantic.Field(3, le=9)

    assert Deep().options.max_depth == 3
    assert PassManager("deep,deep<max-depth=4>", plugins=[Deep]).pipeline == "deep,deep<max-depth=4>"
    for wrong in "deep<max-depth=10>", "deep<other=1>":
        with pytest.raises(PipelineError):
            PassManager(wrong, plugins=[Deep])
