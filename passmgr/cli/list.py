"""Show the installed passes, analyses and formats, each with its plugin, options and requirements."""

from __future__ import annotations

import argparse
import json
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from passmgr.cli.console import warn, write_stdout
from passmgr.cli.pipeline_flags import add_plugin_argument
from passmgr.errors import Error
from passmgr.manager.bases import Component, Level
from passmgr.manager.files import encode
from passmgr.manager.manager import PassManager
from passmgr.manager.options import options_schema
from passmgr.manager.pipelines.schema import pipeline_schema, summary
from passmgr.manager.pipelines.text import value_text
from passmgr.manager.plugins.offers import LEVELS
from passmgr.manager.plugins.registry import Registry

_WIDTH = 100
_INDENT = " " * 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--schema", action="store_true", help="print a JSON Schema for pipeline YAML instead")
    add_plugin_argument(parser)


def run(arguments: argparse.Namespace) -> int:
    registry = Registry(dict.fromkeys(arguments.load_pass_plugin))
    _drop_undescribable(registry)
    default = PassManager("default", plugins=registry)
    for warning in default.warnings:
        warn(warning)
    if arguments.schema:
        lines = [json.dumps(pipeline_schema(registry), indent=2)]
    else:
        lines = ["Passes:", *_components(registry, registry.passes)]
        lines += ["", "Analyses:", *_components(registry, registry.analyses)]
        lines += ["", "Formats:"]
        for name, kind in sorted(registry.formats.items()):
            lines.append(f"  {name} ({' '.join(kind.suffixes) or 'no suffix'}, from {registry.source_of(kind)})")
        for level in LEVELS:
            lines += ["", f"default<{level}>:", f"  {PassManager(f'default<{level}>', plugins=registry).pipeline}"]
        lines += ["", "The default pipeline:", f"  {default.pipeline or '(empty)'}"]
    write_stdout(encode("\n".join(lines) + "\n"))
    return 0


def _drop_undescribable(registry: Registry) -> None:
    """One plugin's broken `Options` must not hide the others."""
    tables: list[dict[str, Any]] = [registry.passes, registry.analyses]
    for table in tables:
        for name, kind in list(table.items()):
            try:
                options_schema(kind.Options)
            except Exception as error:
                reason = str(error if isinstance(error, Error) else repr(error)).partition("\n")[0]
                source = registry.source_of(kind)
                registry.problems.append(f"the options of '{name}' in the plugin {source} cannot be listed: {reason}")
                del table[name]


def _components(registry: Registry, known: Mapping[str, type[Component]]) -> Iterator[str]:
    for name, kind in sorted(known.items()):
        yield f"  {name} ({Level.of(kind).word}, from {registry.source_of(kind)})"
        yield from _wrapped(summary(kind))
        if kind.requires:
            yield from _wrapped(f"requires {', '.join(str(getattr(one, 'name', one)) for one in kind.requires)}")
        schema = options_schema(kind.Options)
        for option, field in schema["properties"].items():
            default = f" = {value_text(field['default'])}" if "default" in field else ""
            description = f"  {field['description']}" if field.get("description") else ""
            yield from _wrapped(f"option {option}: {_type_text(field, schema)}{default}{description}", hanging="    ")


def _type_text(field: dict[str, Any], schema: dict[str, Any]) -> str:
    field = field.get("allOf", [field])[0]  # Before pydantic 2.9, a reference with a default is wrapped so.
    if "$ref" in field:
        field = schema["$defs"][field["$ref"].rpartition("/")[2]]
    if "enum" in field:
        return "|".join(map(str, field["enum"]))
    if "const" in field:
        return str(field["const"])
    if "anyOf" in field:
        return "|".join(_type_text(choice, schema) for choice in field["anyOf"])
    return str(field.get("type", "any"))


def _wrapped(text: str, hanging: str = "") -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=_INDENT, subsequent_indent=_INDENT + hanging, break_on_hyphens=False
    )
