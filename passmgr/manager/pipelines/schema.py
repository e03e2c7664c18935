"""A JSON Schema for pipeline YAML, with the options of the installed passes and analyses."""

from __future__ import annotations

from typing import Any

from passmgr.manager.options import options_schema
from passmgr.manager.pipelines.plan import DevirtOptions, FixpointOptions
from passmgr.manager.plugins.offers import LEVELS
from passmgr.manager.plugins.registry import Registry

_STEPS = {"$ref": "#/$defs/steps"}
_NOTHING = {"type": "null"}


def pipeline_schema(registry: Registry) -> dict[str, Any]:
    definitions: dict[str, Any] = {}

    def options(key: str, model: type[Any]) -> dict[str, Any]:
        schema = options_schema(model, f"#/$defs/{key}.{{model}}")
        definitions.update({f"{key}.{name}": part for name, part in schema.pop("$defs", {}).items()})
        schema.pop("title", None)
        schema.pop("description", None)
        return schema

    fixpoint, devirt = options("fixpoint", FixpointOptions), options("devirt", DevirtOptions)
    for repeated in (fixpoint, devirt):
        repeated["properties"]["passes"] = _STEPS
        repeated["required"] = ["passes"]
    group = {"anyOf": [{"type": "array", **_STEPS}, {"type": "string"}, _mapping({"passes": _STEPS})]}
    printed = {"enum": sorted(registry.analyses)}
    steps: dict[str, Any] = {
        "default": {"description": "The passes that the installed plugins offer.", "enum": [None, *LEVELS]},
        "cgscc": {"description": "Take each component of the call graph through these passes, callees first.", **group},
        "devirt": {"description": "Repeat passes while they make calls direct.", "anyOf": [devirt, *group["anyOf"]]},
        "loop": {"description": "Take each loop through these passes, inner loops first.", **group},
        "loop-mssa": {"description": "The same as loop.", **group},
        "fixpoint": {"description": "Repeat passes until none changes anything.", "anyOf": [fixpoint, *group["anyOf"]]},
        "function": {"description": "Take each function through these passes before the next.", **group},
        "module": {"description": "Run these passes on the module.", **group},
        "print": {"description": "Show an analysis.", "anyOf": [printed, _mapping({"analysis": printed})]},
    }
    for name, kind in sorted(registry.passes.items()):
        forms = [options(f"pass.{name}", kind.Options), {"type": "string"}, _NOTHING]
        steps[name] = {"description": summary(kind), "anyOf": forms}
    analyses = {
        name: {"description": summary(kind), "anyOf": [options(f"analysis.{name}", kind.Options), _NOTHING]}
        for name, kind in sorted(registry.analyses.items())
    }
    definitions["steps"] = {
        "anyOf": [
            {"enum": ["default", *sorted(registry.passes)]},
            {"type": "string", "pattern": "[<(,]", "description": "Pipeline text."},
            {**_mapping(steps), "minProperties": 1, "maxProperties": 1},
            {"type": "array", "items": _STEPS},
            _NOTHING,
        ]
    }
    document = {"version": {"const": 1}, "analyses": {"anyOf": [_mapping(analyses), _NOTHING]}, "passes": _STEPS}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "passmgr pipeline",
        **_mapping(document),
        "required": ["passes"],
        "$defs": definitions,
    }


def summary(kind: type) -> str:
    """The first paragraph of a class's own docstring, on one line."""
    return " ".join((kind.__doc__ or "").strip().partition("\n\n")[0].split())


def _mapping(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False}
