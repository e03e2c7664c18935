"""Pipelines as YAML.

    analyses:
      escape: {policy: conservative}
    passes:
      - mem2reg
      - fixpoint: {limit: 4, passes: [gvn, {jump-threading: {threshold: 6}}]}

The document is read as nodes, which know their places, and only plain scalars are ever constructed from them: no tag
can import or call anything.
"""

from __future__ import annotations

import dataclasses
import re
from typing import Any

import yaml

from passmgr.manager.errors import PipelineError, did_you_mean
from passmgr.manager.options import WrittenNumber
from passmgr.manager.pipelines.steps import (
    GROUPS,
    MAX_NESTING,
    MAX_PIPELINE_BYTES,
    NEWER_GROUPS,
    Pipeline,
    Place,
    Step,
    checked_pipeline,
    refuse,
)
from passmgr.manager.pipelines.text import parse_text

MAX_YAML_NODES = 50_000
"""Counted with aliases expanded; a scalar counts once more for each `_CHARACTERS_A_NODE` in it."""
_CHARACTERS_A_NODE = 32
_LONGEST_NUMBER = 1000
_MAX_DEPTH = 3 * MAX_NESTING + 4
_KEYS = ("version", "analyses", "passes")
_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = {_TAG + name for name in ("str", "bool", "timestamp", "value")}
_PLAIN_TAGS = _TEXT_TAGS | {_TAG + name for name in ("int", "float", "null", "seq", "map", "merge")}


def parse_yaml(data: bytes, path: str) -> Pipeline:
    if len(data) > MAX_PIPELINE_BYTES:
        raise refuse(f"the pipeline is larger than the limit of {MAX_PIPELINE_BYTES} bytes", Place(path, ""))
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode()
        raise refuse("the pipeline is not UTF-8 text", Place(path, before, len(before))) from None
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        return _Reader(path, text).pipeline()
    except PipelineError:
        if lookalike := re.search(r"(?m)^[^#\n]*?(\xa0)", text):
            message = "YAML does not take this no-break space for a space; type it again"
            raise refuse(message, Place(path, text, lookalike.start(1))) from None
        if "\t" not in text:
            raise
    return _parse_with_tabs(path, text)


def _parse_with_tabs(path: str, text: str) -> Pipeline:
    """YAML has no use for tabs, but editors write them. They are taken if their width makes no difference."""
    readings, errors = [], []
    for width in (8, 4, 2):
        try:
            readings.append(_Reader(path, text.expandtabs(width)).pipeline())
        except PipelineError as error:
            errors.append(error)
    if readings and all(reading == readings[0] for reading in readings):
        return readings[0]
    if readings or (re.search(r"(?m)^ +\S", text) and re.search(r"(?m)^ *\t\s*\S", text)):
        message = "tabs and spaces are mixed so that the meaning depends on the width of a tab; indent with spaces"
        raise refuse(message, Place(path, text, text.index("\t")))
    raise errors[0]


class _Reader:
    def __init__(self, path: str, text: str) -> None:
        self._start = Place(path, text)

    def pipeline(self) -> Pipeline:
        root = self._compose()
        if not isinstance(root, yaml.MappingNode):
            raise refuse("a pipeline is a mapping with the key 'passes'", self._start)
        entries = self._entries(root)
        document: dict[str, Any] = {}
        if "version" in entries:
            # First, since a later version may have keys that this one would call mistakes.
            version = entries["version"][1]
            if version.value != "1":
                raise refuse("this passmgr reads only version 1 of pipelines", self._place(version))
        for name, (key, value) in entries.items():
            if name not in _KEYS:
                raise refuse(f"unknown key '{name}'{did_you_mean(name, _KEYS, 'the keys are')}", self._place(key))
            if name == "passes":
                document[name] = self._steps(value)
            elif name == "analyses":
                document[name] = [self._reading(*entry, is_group=False) for entry in self._entries(value).values()]
        if "passes" not in document:
            raise refuse("the pipeline has no key 'passes'", self._place(root))
        return checked_pipeline(document)

    def _compose(self) -> yaml.Node | None:
        try:
            self._check_limits()
            root: yaml.Node | None = yaml.compose(self._start.text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark or error.context_mark
            message = ", ".join(filter(None, (error.context, error.problem)))
            raise refuse(f"not valid YAML: {message}", self._start.plus(mark.index if mark else 0)) from None
        except yaml.reader.ReaderError as error:
            raise refuse(f"not valid YAML: {error.reason}", self._start.plus(error.position)) from None
        except (ValueError, OverflowError) as error:
            raise refuse(f"not valid YAML: {error}", self._start) from None
        return root

    def _check_limits(self) -> None:
        """Measure the document as it will be with aliases expanded, from events, which take no stack."""
        anchors: dict[str, tuple[int, int]] = {}
        opened: list[tuple[str | None, int]] = []
        heights = [0]
        nodes = 0
        for event in yaml.parse(self._start.text, yaml.SafeLoader):
            place = self._start.plus(event.start_mark.index if event.start_mark else 0)
            anchor, size, height = getattr(event, "anchor", None), 0, 0
            if isinstance(event, yaml.AliasEvent):
                if anchor not in anchors:
                    raise refuse(f"the alias *{anchor} must follow the end of what it stands for", place)
                size, height = anchors[anchor]
            elif isinstance(event, yaml.ScalarEvent):
                size = 1 + len(event.value) // _CHARACTERS_A_NODE
                anchors[anchor or ""] = size, 0
            elif isinstance(event, yaml.CollectionStartEvent):
                opened.append((anchor, nodes))
                heights.append(0)
                size = 1
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, nodes_before = opened.pop()
                height = heights.pop() + 1
                anchors[anchor or ""] = nodes - nodes_before, height
            nodes += size
            heights[-1] = max(heights[-1], height)
            if nodes > MAX_YAML_NODES:
                raise refuse(f"with its aliases expanded, the YAML is past the limit of {MAX_YAML_NODES} nodes", place)
            if len(opened) + height > _MAX_DEPTH:
                raise refuse(f"the pipeline nests deeper than the limit of {MAX_NESTING}", place)

    def _steps(self, node: yaml.Node) -> list[Step]:
        """A list of steps. Lists within it are spliced in, so that an alias can stand for several steps."""
        self._check_tag(node)
        if isinstance(node, yaml.SequenceNode):
            return [step for item in node.value for step in self._steps(item)]
        if isinstance(node, yaml.ScalarNode):
            return [] if node.tag == _TAG + "null" else parse_text(node.value, self._content_place(node))
        entries = list(self._entries(node).values())
        if len(entries) != 1:
            message = "a step is one name, with its options indented below it"
            raise refuse(message, self._place(entries[1][0] if entries else node))
        return [self._step(*entries[0])]

    def _step(self, key: yaml.Node, body: yaml.Node) -> Step:
        if key.value not in NEWER_GROUPS or isinstance(body, yaml.SequenceNode):
            return self._reading(key, body, is_group=key.value in GROUPS)
        as_pass = self._reading(key, body, is_group=False)
        try:
            return dataclasses.replace(self._reading(key, body, is_group=True), as_pass=as_pass)
        except PipelineError:
            return as_pass

    def _reading(self, key: yaml.Node, body: yaml.Node, is_group: bool) -> Step:
        name, place = key.value, self._place(key)
        self._check_tag(body)
        if is_group and not isinstance(body, yaml.MappingNode):
            return Step(name, passes=self._steps(body), place=place)
        if isinstance(body, yaml.SequenceNode):
            raise refuse(f"the options of '{name}' are a mapping, not a list", self._place(body))
        if isinstance(body, yaml.ScalarNode) and body.tag != _TAG + "null":
            return Step(name, parameters=body.value, place=place, parameters_place=self._content_place(body))
        entries = self._entries(body)
        passes = self._steps(entries.pop("passes")[1]) if is_group and "passes" in entries else None
        return Step(
            name,
            options={option: self._value(value) for option, (_, value) in entries.items()},
            passes=passes,
            place=place,
            option_places={option: self._place(written) for option, (written, _) in entries.items()},
        )

    def _entries(self, node: yaml.Node) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        self._check_tag(node)
        if node.tag == _TAG + "null":
            return {}
        if not isinstance(node, yaml.MappingNode):
            raise refuse("expected a mapping", self._place(node))
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            self._check_tag(key)
            if key.tag == _TAG + "merge":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._entries(source) | merged
            elif not isinstance(key, yaml.ScalarNode):
                raise refuse("a key must be a name", self._place(key))
            elif key.value in own:
                raise refuse(f"the key '{key.value}' is given twice", self._place(key))
            else:
                own[key.value] = key, value
        return merged | own

    def _value(self, node: yaml.Node) -> Any:
        self._check_tag(node)
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return {name: self._value(value) for name, (_, value) in self._entries(node).items()}
        if node.tag in _TEXT_TAGS:
            # The option's type then decides whether `no` is false or a word, and `true` is never taken for 1.
            return node.value
        if len(node.value) > _LONGEST_NUMBER:
            raise refuse(f"this number is longer than the limit of {_LONGEST_NUMBER} characters", self._place(node))
        try:
            value = yaml.constructor.SafeConstructor().construct_document(node)
        except (ValueError, LookupError, OverflowError, yaml.YAMLError):
            raise refuse("this value cannot be read", self._place(node)) from None
        return None if value is None else WrittenNumber(value, node.value)

    def _check_tag(self, node: yaml.Node) -> None:
        if node.tag not in _PLAIN_TAGS:
            raise refuse(f"a pipeline cannot use the tag {node.tag.replace(_TAG, '!!')}", self._place(node))

    def _place(self, node: yaml.Node) -> Place:
        return self._start.plus(node.start_mark.index)

    def _content_place(self, node: yaml.ScalarNode) -> Place:
        """Where the scalar's text starts. Folded or escaped text has no such place, so it is shown on its own."""
        offset = self._start.text.find(node.value, node.start_mark.index, node.end_mark.index)
        if offset >= 0:
            return self._start.plus(offset)
        return Place(self._start.path, "\n" * node.start_mark.line + node.value, node.start_mark.line)
