"""The options of a pass or an analysis.

pydantic checks every value that a user gives. Importing it takes longer than optimising a small module, so options
are frozen dataclasses, which pydantic validates as they are, and it is imported only when there is a value to check.
A `pydantic.BaseModel` works in their place.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, cast, dataclass_transform

from passmgr.manager.errors import OptionError, did_you_mean

if TYPE_CHECKING:
    import pydantic

_T = TypeVar("_T")


def option(default: _T, description: str | None = None, **constraints: Any) -> _T:
    """Declare an option with a description and pydantic's constraints: `option(6, "Most to copy", ge=0)`."""
    return dataclasses.field(default=default, metadata={"description": description, **constraints})


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Options:
    """The base of a pass's or an analysis's `Options`: typed fields with defaults, frozen, with no others allowed."""

    __pydantic_config__: ClassVar[Any] = {
        "extra": "forbid",
        "use_attribute_docstrings": True,
        "coerce_numbers_to_str": True,
    }

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)


class NoOptions(Options):
    """It takes no options."""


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

    aliases = {name: field.alias for name, field in getattr(model, "model_fields", {}).items() if field.alias}
    try:
        return _adapter(model).validate_python({aliases.get(name, name): values[key] for name, key in spelling.items()})
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise OptionError(f"the options of '{owner}' are not valid: {first['msg']}", None) from None
        name = str(first["loc"][0])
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
