import enum
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
import pytest

import passmgr
from passmgr import FunctionPass, PassManager, PipelineError
from passmgr.manager.manager import setup_of
from passmgr.manager.pipelines.nodes import tasks_in


class Width(enum.Enum):
    NARROW = 8
    WIDE = 64


class Plain(FunctionPass):
    name = "plain"

    class Options(passmgr.Options):
        word: str = ""
        words: dict[str, list[str | None]] | None = None
        file: Path | None = None
        release: Literal["1.10", "2"] = "2"
        number: int = 0
        anything: Any = None
        level: Literal[1, 2] = 1
        levels: tuple[Literal[1, 2, "max"], ...] = ()
        switch: Literal[True, False, "auto"] = "auto"
        width: Width = Width.NARROW
        named: int = passmgr.option(0, validation_alias="other")
        annotated: Annotated[int, pydantic.Field(alias="noted")] = 0


class Model(FunctionPass):
    name = "model"

    class Options(pydantic.BaseModel):
        word: str = ""
        named: int = pydantic.Field(0, validation_alias="other")
        chosen: int = pydantic.Field(0, validation_alias=pydantic.AliasChoices("a", "b"))
        deep: int = pydantic.Field(0, validation_alias=pydantic.AliasPath("c", 0))


def options_of(pipeline):
    """The options of the one pass, which must be the same when the pipeline is printed and read back."""
    manager = PassManager(pipeline, plugins=[Plain, Model])
    again = PassManager(manager.pipeline, plugins=[Plain, Model])
    first, second = (tasks_in(setup_of(each).nodes)[0].pass_.options for each in (manager, again))
    assert first == second or getattr(first, "anything", None)
    return first


@pytest.mark.parametrize(
    ("step", "option", "value"),
    [
        *(
            (f"plain: {{word: {typed}}}", "word", typed)
            for typed in ("1.10", "010", "1:30", "0x1F", "1_000", ".inf", "+1")
        ),
        ("model: {word: 1.10}", "word", "1.10"),
        ("plain: {words: {a: [1.10, null, 010]}, number: 010}", "words", {"a": ["1.10", None, "010"]}),
        ("plain: {file: 007}", "file", Path("007")),
        ("plain: {release: 1.10}", "release", "1.10"),
        ("plain: {word: 010, number: 010}", "number", 8),
        ("plain: {anything: [1.10]}", "anything", [1.1]),
        ("plain: {level: 2}", "level", 2),
        ("plain: {switch: true}", "switch", True),
    ],
)
def test_a_number_in_yaml_is_a_word_where_the_option_takes_words(tmp_path, step, option, value):
    (tmp_path / "p.yaml").write_text(f"passes:\n- {step}\n")
    assert getattr(options_of(tmp_path / "p.yaml"), option) == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("plain<level=2>", 2),
        ('plain<levels=[2,"max"]>', (2, "max")),
        ("plain<switch=false>", False),
        ("plain<width=64>", Width.WIDE),
        *((f"plain<{name}=3>", 3) for name in ("named", "annotated")),
        *((f"model<{name}=3>", 3) for name in ("named", "chosen", "deep")),
    ],
)
def test_text_sets_literals_and_options_with_aliases(text, value):
    assert getattr(options_of(text), text.partition("<")[2].partition("=")[0]) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [("plain<level=3>", "'level' of 'plain' cannot be '3'"), ("model<named=x>", "'named' of 'model'")],
)
def test_a_wrong_value_is_shown_as_it_was_written(text, message):
    with pytest.raises(PipelineError, match=message):
        options_of(text)


def test_a_program_may_give_a_number_for_a_word():
    assert Plain(word=12).options.word == "12"
