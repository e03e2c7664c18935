"""Pipelines as text, in LLVM's notation: `mem2reg,fixpoint<4>(gvn<pre;no-invariants>,dce),print<escape>`."""

from __future__ import annotations

import dataclasses
import enum
import functools
import re
from typing import TYPE_CHECKING, Any, cast

from passmgr.manager.options import dashed, option_names
from passmgr.manager.pipelines.steps import (
    MAX_NESTING,
    MAX_PIPELINE_BYTES,
    Pipeline,
    Place,
    Step,
    checked_pipeline,
    refuse,
)

if TYPE_CHECKING:
    import lark

    from passmgr.manager.bases import Pass

_GRAMMAR = r"""
start: _steps?
_steps: step ("," step)*
step: NAME [parameters] [group]
group: "(" _steps? ")"
parameters: OPEN _inside* CLOSE
_inside: TEXT | OPEN _inside* CLOSE

NAME: /\w[\w.-]*/
OPEN: "<"
CLOSE: ">"
TEXT.2: /[^<>]+/
%ignore /\s+/
"""
_NAMES_ONLY = re.compile(r"(?:\w[\w.-]*(?:,\w[\w.-]*)*)?")
_PLAIN_VALUE = re.compile(r"[\w./+-][\w./+:,=@-]*")
_TOKEN_NAMES = {"NAME": "a pass", "COMMA": "','", "RPAR": "')'"}


def pipeline_from_text(text: str, path: str) -> Pipeline:
    steps = parse_text(text, Place(path, text))
    return Pipeline(steps) if _NAMES_ONLY.fullmatch(text) else checked_pipeline({"passes": steps})


def parse_text(text: str, place: Place) -> list[Step]:
    """The steps of `text`, which starts at `place`."""
    if len(text) > MAX_PIPELINE_BYTES:
        raise refuse(f"the pipeline is longer than the limit of {MAX_PIPELINE_BYTES} characters", place)
    if _NAMES_ONLY.fullmatch(text):
        # Most pipelines are like this, and building the parser would be much of a small run's time.
        return [Step(name[0], place=place.plus(name.start())) for name in re.finditer("[^,]+", text)]
    _check_brackets(text, place)

    import lark

    try:
        tree = _parser().parse(text)
    except lark.UnexpectedInput as error:
        at_end = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        offset = len(text) if at_end else error.pos_in_stream or 0
        expected = cast(Any, error).interactive_parser.accepts()
        wanted = " or ".join(shown for token, shown in _TOKEN_NAMES.items() if token in expected)
        found = "the end of the pipeline" if at_end else repr(text[offset])
        raise refuse(f"expected {wanted}, found {found}", place.plus(offset)) from None
    return [_step(child, text, place) for child in tree.children]


def split_options(step: Step, model: type[Any]) -> tuple[dict[str, Any], dict[str, Place]]:
    """The values in `threshold=6;pre;no-invariants`, and where each was written."""
    values: dict[str, Any] = {}
    places: dict[str, Place] = {}
    for part in re.finditer(r"[^;\s][^;]*", step.parameters or ""):
        place = step.parameters_place and step.parameters_place.plus(part.start())
        key, has_value, value = (piece.strip() for piece in part[0].partition("="))
        if not has_value:
            negated = key.startswith("no-") and key.replace("-", "_") not in option_names(model)
            key, value = (key[3:], "false") if negated else (key, "true")
        if dashed(key) in map(dashed, values):
            raise refuse(f"the option '{key}' is given twice", place)
        values[key] = parse_value(value, place)
        if place:
            places[key] = place
    return values, places


def parse_value(text: str, place: Place | None) -> Any:
    """Lists, mappings and strings with odd characters are written as JSON; pydantic converts the rest."""
    if text != "null" and not text.startswith(("[", "{", '"')):
        return text

    import json

    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise refuse(f"a value that starts with {text[0]} must be JSON", place) from None


def pass_text(pass_: Pass, name: str) -> str:
    """Text that makes this pass again, with the options that differ from their defaults."""
    options = pass_.options
    if pass_.raw_option:
        return f"{name}<{getattr(options, pass_.raw_option)}>"
    parts = [_option_text(dashed(key), value) for key, value in changed_options(options).items()]
    return f"{name}<{';'.join(parts)}>" if parts else name


def changed_options(options: Any) -> dict[str, Any]:
    if not dataclasses.is_dataclass(options):
        return dict(options.model_dump(exclude_defaults=True, by_alias=False))
    values = {field.name: (getattr(options, field.name), field.default) for field in dataclasses.fields(options)}
    return {name: value for name, (value, default) in values.items() if value != getattr(default, "default", default)}


def value_text(value: Any) -> str:
    if isinstance(value, enum.Enum):
        value = value.value
    if isinstance(value, str) and value != "null" and _PLAIN_VALUE.fullmatch(value):
        return value

    import json

    text = json.dumps(value, separators=(",", ":"), default=_jsonable)
    return re.sub("[<>;]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _jsonable(value: object) -> Any:
    import pydantic_core

    return pydantic_core.to_jsonable_python(value, fallback=repr)


def _option_text(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return name if value else f"no-{name}"
    return f"{name}={value_text(value)}"


def _check_brackets(text: str, place: Place) -> None:
    """Refuse deep nesting before anything recurses, and point at a bracket that is left open rather than at the end."""
    opened: list[int] = []
    for bracket in re.finditer("[<>()]", text):
        inside = text[opened[-1]] if opened else ""
        if bracket[0] == "<" or (bracket[0] == "(" and inside != "<"):
            opened.append(bracket.start())
            if len(opened) > MAX_NESTING:
                raise refuse(f"the pipeline nests deeper than the limit of {MAX_NESTING}", place.plus(opened[-1]))
        elif inside + bracket[0] in ("<>", "()"):
            opened.pop()
    if opened:
        raise refuse(f"this '{text[opened[-1]]}' is never closed", place.plus(opened[-1]))


def _step(tree: Any, text: str, place: Place) -> Step:
    name, brackets, group = tree.children
    start, end = (brackets.children[0].end_pos, brackets.children[-1].start_pos) if brackets else (0, 0)
    return Step(
        str(name),
        parameters=text[start:end] if brackets else None,
        passes=[_step(child, text, place) for child in group.children] if group else None,
        place=place.plus(name.start_pos),
        parameters_place=place.plus(start) if brackets else None,
    )


@functools.cache
def _parser() -> lark.Lark:
    import lark

    return lark.Lark(_GRAMMAR, parser="lalr")


def setting_from_text(text: str) -> Step:
    """The option of an analysis, from `ANALYSIS.OPTION=VALUE`."""
    name, _, value = text.partition("=")
    analysis, _, option = name.rpartition(".")
    place = Place("--set", text)
    return Step(
        analysis.strip(),
        options={option.strip(): parse_value(value.strip(), place.plus(len(name) + 1))},
        place=place,
        option_places={option.strip(): place.plus(len(analysis) + 1)},
    )
