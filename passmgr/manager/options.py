"""The options of a pass or an analysis.

pydantic checks every value that a user gives. Importing it takes longer than optimising a small module, so options
are frozen dataclasses, which pydantic validates as they are, and it is imported only when there is a value to check.
A `pydantic.BaseModel` works in their place.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast, dataclass_transform

from passmgr.manager.errors import OptionError, did_you_mean

if TYPE_CHECKING:
    import pydantic

_T = TypeVar("_T")
_Path = tuple[Any, ...]
_WRONG_KIND = ("string_type", "literal_error", "enum", "path_type")
_JSON_SCALAR = re.compile(r"true|false|-?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")


def option(default: _T, description: str | None = None, **constraints: Any) -> _T:
    """Declare an option with a description and pydantic's constraints: `option(6, "Most to copy", ge=0)`."""
    return dataclasses.field(default=default, metadata={"description": description, **constraints})


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Options:
    """The base of a pass's or an analysis's `Options`: typed fields with defaults, frozen, with no others allowed."""

    __pydantic_config__: ClassVar[Any] = {
        "extra": "forbid",
        "use_attribute_docstrings": True,
    }

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)


class NoOptions(Options):
    """It takes no options."""


@dataclasses.dataclass(frozen=True)
class WrittenNumber:
    """A number in YAML, which is a word if its option takes words: `1.10` is not `1.1`."""

    number: int | float
    text: str


def build_options(model: type[Any], values: Mapping[str, object], owner: str) -> Any:
    """Check `values` against `model`. Dashes in their names stand for underscores."""
    if not values and _has_plain_defaults(model):
        return model()
    names = option_names(model)
    spelling = {key.replace("-", "_"): key for key in values}
    for name, key in spelling.items():
        if name not in names:
            hint = did_you_mean(key, map(dashed, names), "its options are") if names else "; it takes none"
            raise OptionError(f"'{owner}' has no option '{key}'{hint}", key)

    import pydantic

    adapter = _adapter(model)
    aliases = _aliases(adapter.core_schema)
    given: dict[Any, Any] = {}
    for name, key in spelling.items():
        _put(given, aliases.get(name, [name]), values[key])
    try:
        return _validate(adapter, given)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise OptionError(f"the options of '{owner}' are not valid: {first['msg']}", None) from None
        name = next((name for name, path in aliases.items() if path[0] == first["loc"][0]), str(first["loc"][0]))
        if first["type"] == "missing":
            raise OptionError(f"'{owner}' needs the option '{dashed(name)}'", None) from None
        reason = first["msg"][0].lower() + first["msg"][1:]
        message = f"option '{dashed(name)}' of '{owner}' cannot be {first['input']!r:.60}: {reason}"
        raise OptionError(message, spelling.get(name)) from None


def option_names(model: type[Any]) -> list[str]:
    if dataclasses.is_dataclass(model):
        return [field.name for field in dataclasses.fields(model)]
    return list(model.model_fields)


def options_schema(model: type[Any], ref_template: str = "#/$defs/{model}") -> dict[str, Any]:
    """The JSON Schema of `model`, with names spelled as users write them."""
    schema = _adapter(model).json_schema(by_alias=False, ref_template=ref_template)
    schema["properties"] = {dashed(name): field for name, field in schema.get("properties", {}).items()}
    if "required" in schema:
        schema["required"] = [dashed(name) for name in schema["required"]]
    schema["additionalProperties"] = False
    return schema


def dashed(name: str) -> str:
    return name.replace("_", "-")


def _validate(adapter: pydantic.TypeAdapter[Any], given: dict[Any, Any]) -> Any:
    """Text does not say whether `1` is a number or a word. Where one reading is refused, the other is tried."""
    import pydantic

    reread: set[_Path] = set()
    first_error = None
    while True:
        try:
            return adapter.validate_python(_reading(given, (), reread))
        except pydantic.ValidationError as error:
            wrong_kind = [each for each in error.errors() if each["type"] in _WRONG_KIND]
            paths = {_path_in(given, each["loc"]) for each in wrong_kind}
            if paths <= reread:
                raise (first_error if paths and first_error else error) from None
            first_error = first_error or error
            reread |= paths


def _reading(value: Any, path: _Path, reread: set[_Path]) -> Any:
    if type(value) is dict:
        return {key: _reading(item, (*path, key), reread) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_reading(item, (*path, index), reread) for index, item in enumerate(value))
    if isinstance(value, WrittenNumber):
        return value.text if path in reread else value.number
    if path in reread and type(value) in (int, float):
        return str(value)
    if path in reread and isinstance(value, str) and _JSON_SCALAR.fullmatch(value):
        import json

        return json.loads(value)
    return value


def _path_in(value: Any, location: _Path) -> _Path:
    """The keys and indices in one of pydantic's locations, which also names the arms of unions."""
    path = []
    for part in location:
        if part in (range(len(value)) if type(value) in (list, tuple) else value if type(value) is dict else ()):
            path.append(part)
            value = value[part]
    return tuple(path)


def _aliases(schema: Any) -> dict[str, list[Any]]:
    """Users write an option's own name. For each that pydantic knows by another: the keys that lead to its value."""
    definitions = {each["ref"]: each for each in schema.get("definitions", ())}
    while "fields" not in schema or schema["type"] == "dataclass":
        schema = schema.get("schema") or definitions.get(schema.get("schema_ref"))
        if schema is None:
            return {}
    fields = schema["fields"]
    aliases = {}
    for name, field in fields.items() if isinstance(fields, dict) else [(each["name"], each) for each in fields]:
        if alias := field.get("validation_alias"):
            aliases[name] = [alias] if isinstance(alias, str) else alias[0] if isinstance(alias[0], list) else alias
    return aliases


def _put(given: dict[Any, Any], path: list[Any], value: object) -> None:
    for key in path[:-1]:
        given = given.setdefault(key, {})
    given[path[-1]] = value


def _has_plain_defaults(model: type[Any]) -> bool:
    """Whether `model()` is right with no help from pydantic."""
    if not issubclass(model, Options) or hasattr(model, "__post_init__"):
        return False
    return all(
        field.default_factory is not dataclasses.MISSING
        or (field.default is not dataclasses.MISSING and not type(field.default).__module__.startswith("pydantic"))
        for field in dataclasses.fields(cast(Any, model))
    )


def _adapter(model: Any) -> pydantic.TypeAdapter[Any]:
    import pydantic

    return pydantic.TypeAdapter(model)
