"""An outcome as a template, which fits a module that numbers things differently.

Each text is stored with holes, and the slots that fill them. The declarations and the nodes that the work asked for get
slots too, after those of the questions.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from typing import Any, NamedTuple, TypeAlias

from passmgr.errors import Error
from passmgr.ir import VOID, Attributes, Function, FunctionType, Module
from passmgr.ir.basics.attribute_names import OF_FUNCTIONS
from passmgr.ir.basics.attributes import checked_attributes
from passmgr.ir.internals import header_of
from passmgr.ir.modules.reads import Reads, next_node_number, uniqued_node
from passmgr.manager.events import Printed, Remark, Report
from passmgr.manager.execution.outcomes import Outcome
from passmgr.manager.execution.transport import FunctionText
from passmgr.manager.reuse.descriptions import HOLE, Scope, Uncacheable, cut
from passmgr.manager.reuse.questions import Interview, Question
from passmgr.manager.reuse.shifts import shifted

Entry: TypeAlias = dict[str, Any]
_Template: TypeAlias = Sequence[Any]  # A text with holes, and their slots.
_NUMBERED = re.compile(r"[!#][0-9]+")


class Declaration(NamedTuple):
    """The arguments of `Module.declare`."""

    name: str
    type: FunctionType
    attributes: Sequence[str]


class Result(NamedTuple):
    """All that comes of a piece of work, in the numbers of this module."""

    outcome: Outcome
    functions: list[FunctionText]
    said: list[Remark | Printed]
    declarations: list[Declaration]
    """Those that are new."""
    nodes: list[tuple[str, str, bool]]
    """The number and the text of each new node, and whether an equal node is the same one."""


def make_entry(interview: Interview, reads: Reads, result: Result) -> Entry:
    """Describe work that has just been done."""
    scope, module = interview.scope, interview.scope.labels.module
    asked = [read[1] for read in reads if read[0] == "add"]
    declared = {read[1]: read[2] for read in reversed(reads) if read[0] == "declare"}
    new = {module.function(each.name) for each in result.declarations}
    if not (new <= declared.keys() and {node for node, _, _ in result.nodes}.issubset(asked)):
        raise Uncacheable("something was added in a way that was not recorded")
    questions = interview.questions_for(reads, {*asked, *new})

    nodes = [cut(module.metadata[node], is_node=True) for node in asked]
    headers = [None if each.header is None else cut(each.header) for each in result.functions]
    bodies = [cut(each.body) for each in result.functions]
    places = [cut(each.at if isinstance(each, Remark) else "") for each in result.said]
    callees = [cut(" ".join(each)) for each in result.outcome.callees]
    later = {*asked, *(each.text for each in declared)}
    for _, references in filter(None, [*nodes, *headers, *bodies, *places, *callees]):
        questions += _by_labels(scope, [each for each in set(references).difference(later) if each not in scope.slots])
    functions = [read[1] for read in reads if read[0] == "declare"]
    declarations = [_declaration(scope, each, declared[each]) for each in dict.fromkeys(functions)]
    scope.bind([node for node in asked if node not in scope.slots])
    report = result.outcome.report
    return {
        "questions": questions,
        "declarations": declarations,
        "nodes": [
            [_template(scope, text), uniqued_node(module, module.metadata[node]) == node, scope.slots[node]]
            for node, text in zip(asked, nodes, strict=True)
        ],
        "pins": interview.pins(_mentioned(scope, result)),
        "functions": [
            [header and _template(scope, header), text.argument_names, _template(scope, body), text.is_changed]
            for text, header, body in zip(result.functions, headers, bodies, strict=True)
        ],
        "said": [[_fields(each), _template(scope, at)] for each, at in zip(result.said, places, strict=True)],
        "callees": [_template(scope, each)[1] for each in callees],
        "done": result.outcome.done,
        "changed": report.changed,
        "counts": [list(each.items()) for each in _counters(report)],
    }


def fit_entry(interview: Interview, entry: Entry, shifts: Mapping[str, str]) -> Result | None:
    """What the work would come to in this module, which agrees with the entry's questions. Nothing is changed."""
    scope = interview.scope
    declarations = _fit_declarations(scope, entry["declarations"])
    nodes = None if declarations is None else _fit_nodes(scope, entry["nodes"])
    if declarations is None or nodes is None or not interview.agrees(entry["pins"]):
        return None
    functions = [
        FunctionText(header and _filled(scope, header), tuple(names), shifted(_filled(scope, body), shifts), is_changed)
        for header, names, body, is_changed in entry["functions"]
    ]
    said = [
        Printed(*fields) if len(fields) == 3 else Remark(*fields[:4], _filled(scope, at), fields[5])  # type: ignore[call-arg]
        for fields, at in entry["said"]
    ]
    report = Report(entry["changed"])
    for counts, listed in zip(_counters(report), entry["counts"], strict=True):
        for key, count in listed:
            counts[key if isinstance(key, str) else tuple(key)] = count
    callees = [[scope.references[slot] for slot in each] for each in entry["callees"]]
    outcome = Outcome(report, entry["done"], callees=callees)
    return Result(outcome, functions, said, declarations, nodes)


def _counters(report: Report) -> tuple[Counter[Any], ...]:
    return report.statistics, report.hits, report.misses, report.drops


def _by_labels(scope: Scope, references: list[str]) -> list[Question]:
    """A pass may use a callee's attribute group, or a node deep inside `!tbaa`, though it has no slot."""
    labels = scope.labels
    references = [each for each in references if not each.isdecimal()]
    if not all(labels.labelled.get(labels.get(each, "")) for each in references):
        raise Uncacheable("the result names something that the passes were not seen to come by")
    ordered = sorted(references, key=labels.__getitem__)
    return [["labelled", labels[each], scope.describe_text(each)] for each in ordered]


def _template(scope: Scope, text: tuple[str, list[str]]) -> _Template:
    rest, references = text
    slots = list(map(scope.slots.get, references))
    if None not in slots:
        return [rest, slots]
    # A line that no question has met is one that a pass chose.
    holes = [reference if slot is None else HOLE for reference, slot in zip(references, slots, strict=True)]
    return [_woven(rest, holes), [slot for slot in slots if slot is not None]]


def _filled(scope: Scope, template: _Template) -> str:
    return _woven(template[0], map(scope.references.__getitem__, template[1]))


def _woven(text: str, fillings: Iterable[str]) -> str:
    pieces = text.split(HOLE)
    parts = [""] * (2 * len(pieces) - 1)
    parts[::2], parts[1::2] = pieces, fillings
    return "".join(parts)


def _fields(said: Remark | Printed) -> list[Any]:
    fields = list(astuple(said))
    try:
        if repr(json.loads(json.dumps(fields))) == repr(fields):
            return fields
    except (TypeError, ValueError):
        pass
    raise Uncacheable("what was printed is not plain JSON")


def _mentioned(scope: Scope, result: Result) -> list[str]:
    """Free text cannot be renumbered, so whatever it may mention must keep its spelling."""
    texts = [each.text if isinstance(each, Remark) else str(each.result) for each in result.said]
    said = "\n".join([*texts, *(name for _, name in result.outcome.report.statistics)])
    numbered = _NUMBERED.findall(said)
    if not all(each in scope.slots for each in numbered if each in scope.labels or each in scope.labels.tables.nodes):
        raise Uncacheable("what was said names a node that has no slot")
    return numbered + [each for each in scope.references if each[0] == "@" and each[1:].strip('"') in said]


def _declaration(scope: Scope, function: Function, attributes: Sequence[str]) -> list[Any]:
    """Another function may or may not declare it first. That is all one if both would declare it alike."""
    type, module = function.function_type, function.module
    types = [each.text for each in (type.result, *type.parameters)]
    try:
        plain = Function(module, function.text, type, address_space=module.layout.program_address_space)
        header = header_of(plain)._replace(attributes=checked_attributes(attributes, OF_FUNCTIONS))
        is_plain = function.is_declaration and _function_type(module, types, type.variadic) is type
        is_plain &= (
            function.type is plain.type and "%" not in type.text and function.attributes.text == header.attributes.text
        )
        is_plain &= header_of(function)._replace(attributes=Attributes()) == header._replace(attributes=Attributes())
    except Error:
        is_plain = False
    recipe = [function.name, types, type.variadic, attributes] if is_plain else None
    return [function.text, function.text in scope.slots, scope.describe_text(function.text), recipe]


def _fit_declarations(scope: Scope, listed: list[Any]) -> list[Declaration] | None:
    new = []
    for text, has_slot, description, recipe in listed:
        if text in scope.labels.tables.symbols:
            if scope.describe_text(text) != description:
                return None
        elif recipe is None or has_slot:
            return None
        else:
            name, types, is_variadic, attributes = recipe
            new.append(Declaration(name, _function_type(scope.labels.module, types, is_variadic), attributes))
            scope.bind([text])
    return new


def _function_type(module: Module, types: list[str], is_variadic: bool) -> FunctionType:
    result, *parameters = [VOID if text == "void" else module.parse_type(text) for text in types]
    return FunctionType(result, parameters, is_variadic)


def _fit_nodes(scope: Scope, listed: list[Any]) -> list[tuple[str, str, bool]] | None:
    """The nodes to make. One that exists by now must be the one that it was, or else one that the work has not met."""
    if not listed:
        return []
    module, known = scope.labels.module, len(scope.references)
    number, made, texts = next_node_number(module), [], set()
    for template, is_uniqued, slot in listed:
        found = None
        if is_uniqued:
            text = _filled(scope, template)
            found = uniqued_node(module, text)
            if text in texts:
                return None
            texts.add(text)
        if slot < known:
            if found != scope.references[slot]:
                return None
        elif found in scope.slots:
            return None
        elif found is None:
            made.append((f"!{number}", template, is_uniqued))
            scope.bind([f"!{number}"])
            number += 1
        else:
            scope.bind([found])
    return [(node, _filled(scope, template), is_uniqued) for node, template, is_uniqued in made]
