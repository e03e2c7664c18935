"""Turns a pipeline as written into one that can run: names looked up, options checked, passes grouped in stages.

Every mistake is found here, before any pass runs.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from passmgr.errors import Error
from passmgr.manager.bases import FunctionPass, ModuleAnalysis, Pass
from passmgr.manager.cache.providers import Declared, Provider, Providers, module_providers
from passmgr.manager.errors import OptionError, PipelineError, PluginError, did_you_mean
from passmgr.manager.options import NoOptions, Options, build_options, dashed, option
from passmgr.manager.pipelines.printers import FunctionPrinter, ModulePrinter
from passmgr.manager.pipelines.steps import MAX_NESTING, MAX_STEPS, Place, Step, refuse
from passmgr.manager.pipelines.text import parse_text, pass_text, split_options
from passmgr.manager.plugins.offers import STAGES
from passmgr.manager.plugins.registry import CORE, RESERVED_NAMES, Registry, check_class


class FixpointOptions(Options):
    limit: int = option(8, "The most rounds to run", ge=1, le=1000)


class PrintOptions(Options):
    analysis: str


@dataclass(eq=False)
class Task:
    """A pass that is ready to run."""

    pass_: Pass
    text: str
    plugin: str
    declared: Declared
    key: object = None
    """Shared by tasks that do the same. If set, the task is skipped on a function that it has just left unchanged."""


@dataclass(eq=False)
class Fixpoint:
    """Repeats its nodes until none changes anything. It runs on one function, or on the module if it is outermost."""

    limit: int
    nodes: list[Node]

    @property
    def text(self) -> str:
        return f"fixpoint<{self.limit}>({text_of(self.nodes)})"


@dataclass(eq=False)
class Stage:
    """Function passes that one function goes through before the next is touched."""

    nodes: list[Node] = field(default_factory=list)

    @property
    def text(self) -> str:
        return f"function({text_of(self.nodes)})"

    @property
    def module_providers(self) -> list[Provider]:
        return list(dict.fromkeys(found for task in tasks_in(self.nodes) for found in module_providers(task.declared)))

    @property
    def skippable(self) -> bool:
        return all(task.key is not None for task in tasks_in(self.nodes))

    @property
    def parallel(self) -> bool:
        return all(isinstance(task.pass_, FunctionPass) and task.pass_.parallel for task in tasks_in(self.nodes))


Node: TypeAlias = Task | Fixpoint | Stage
Item: TypeAlias = Step | Pass | type[Pass]


def text_of(nodes: Iterable[Node]) -> str:
    return ",".join(node.text for node in nodes)


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        if not isinstance(node, Task):
            yield from walk(node.nodes)


def tasks_in(nodes: Iterable[Node]) -> list[Task]:
    return [node for node in walk(nodes) if isinstance(node, Task)]


class Planner:
    def __init__(self, registry: Registry, settings: Sequence[Step], *, print_json: bool = False) -> None:
        self.warnings: list[str] = []
        self._registry = registry
        self._print_json = print_json
        self._steps = 0
        self._in_default = False
        self.analysis_options = self._analysis_options(settings)
        self.providers = Providers(registry.analyses, self.analysis_options)

    def plan(self, items: Iterable[Item]) -> list[Node]:
        """The nodes to run on the module: module passes, stages, and fixpoints of those."""
        return _in_stages(self._nodes(items, depth=0, repeated=False))

    def _analysis_options(self, settings: Sequence[Step]) -> dict[str, Any]:
        """Later settings of one option override earlier ones."""
        merged: dict[str, Step] = {}
        for step in settings:
            kind = self._analysis(step.name, step.place)
            values, places = _written_options(step, kind.Options)
            total = merged.setdefault(step.name, Step(step.name, place=step.place))
            total.options.update({dashed(key): value for key, value in values.items()})
            total.option_places.update({dashed(key): place for key, place in places.items()})
        return {name: _options(step, self._registry.analyses[name].Options) for name, step in merged.items()}

    def _analysis(self, name: str, place: Place | None) -> Any:
        known = self._registry.analyses
        if name in known:
            return known[name]
        hint = did_you_mean(name, known, "the analyses are")
        if name in self._registry.passes:
            hint = f"; it is a pass, whose options are written {name}<option=value>"
        raise refuse(f"unknown analysis '{name}'{hint}{self._registry.note_on_problems()}", place)

    def _nodes(self, items: Iterable[Item], depth: int, repeated: bool) -> list[Node]:
        nodes: list[Node] = []
        for item in items:
            place = item.place if isinstance(item, Step) else None
            self._steps += 1
            if self._steps > MAX_STEPS:
                raise refuse(f"the pipeline has more steps than the limit of {MAX_STEPS}", place)
            if depth > MAX_NESTING:
                raise refuse(f"the pipeline nests deeper than the limit of {MAX_NESTING}", place)
            if not isinstance(item, Step):
                check_class("pass", item if isinstance(item, type) else type(item))
                nodes.append(self._task(item() if isinstance(item, type) else item, None, repeated))
            elif item.name in ("function", "module", "fixpoint"):
                nodes += self._group(item, depth, repeated)
            elif item.passes is not None:
                hint = did_you_mean(item.name, ("function", "module", "fixpoint"), "the groups are")
                raise refuse(f"'{item.name}' cannot hold other passes{hint}", place)
            elif item.name == "default":
                nodes += self._default(item, depth)
            elif item.name == "print":
                nodes.append(self._printer(item))
            else:
                nodes.append(self._task(self._make_pass(item), place, repeated))
        return nodes

    def _group(self, step: Step, depth: int, repeated: bool) -> list[Node]:
        if step.name == "fixpoint":
            shorthand = re.fullmatch(r"\s*[-+]?\d+\s*", step.parameters or "")
            limit = _options(step, FixpointOptions, "limit" if shorthand else None).limit
        else:
            _options(step, NoOptions)
        if step.passes is None:
            raise refuse(f"'{step.name}' needs passes to run, as in {step.name}(dce)", step.place)
        nodes = self._nodes(step.passes, depth + 1, repeated or step.name == "fixpoint")
        if step.name == "fixpoint":
            return [_fixpoint(limit, nodes)]
        if step.name == "module":
            return _in_stages(nodes)
        for task in tasks_in(nodes):
            if not isinstance(task.pass_, FunctionPass):
                raise refuse(f"'{task.text}' works on the module, so it cannot be inside function(...)", step.place)
        return [Stage(_without_stages(nodes))]

    def _default(self, step: Step, depth: int) -> list[Node]:
        _options(step, NoOptions)
        if self._in_default:
            raise refuse("`default` cannot hold itself", step.place)
        plugins = self._registry.plugins
        offers = sorted({(o.stage, o.order, o.passes, plugin.source) for plugin in plugins for o in plugin.offers})
        nodes: list[Node] = []
        self._in_default = True
        for stage, limit in STAGES.items():
            offered: list[Node] = []
            for offered_to, _, text, source in offers:
                if offered_to == stage:
                    try:
                        offered += self._nodes(parse_text(text, Place(source, text)), depth, repeated=True)
                    except PipelineError as error:
                        if self._steps > MAX_STEPS:
                            raise
                        reason = getattr(error, "message", error)
                        self._warn(f"`default` leaves out '{text}', offered by the plugin {source}: {reason}")
            nodes += [_fixpoint(limit, offered)] if limit and offered else offered
        self._in_default = False
        if all(source == CORE for *_, source in offers):
            left = ", ".join(dict.fromkeys(task.text for task in tasks_in(nodes)))
            self._warn(f"no plugin offers passes to `default`, so it {f'runs only {left}' if left else 'does nothing'}")
        return nodes

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def _printer(self, step: Step) -> Task:
        if not (step.parameters or step.options):
            raise refuse("'print' needs an analysis, as in print<domtree>", step.place)
        name = _options(step, PrintOptions, "analysis").analysis if step.options else (step.parameters or "").strip()
        kind = self._analysis(name, step.parameters_place or step.place)
        try:
            declared = self.providers.declare([kind], ("print",))
        except PipelineError as error:
            raise refuse(str(error), step.place) from None
        printer = ModulePrinter if issubclass(kind, ModuleAnalysis) else FunctionPrinter
        return Task(printer(declared[kind].analysis, self._print_json), f"print<{name}>", CORE, declared)

    def _make_pass(self, step: Step) -> Pass:
        registry = self._registry
        kind = registry.passes.get(step.name)
        if kind is None:
            hint = did_you_mean(step.name, [*registry.passes, *RESERVED_NAMES])
            hint = hint or f"; `passmgr list` shows the passes, and llvm<{step.name}> runs one of LLVM's own"
            if step.name in registry.analyses:
                hint = f"; it is an analysis, which print<{step.name}> shows"
            raise refuse(f"unknown pass '{step.name}'{hint}{registry.note_on_problems()}", step.place)
        options = _options(step, kind.Options, kind.raw_option)
        try:
            return kind() if kind.Options is NoOptions else kind(options)
        except (Exception, SystemExit) as error:
            reason = error if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            raise PluginError(f"pass '{step.name}' (from {registry.source_of(kind)}) cannot start: {reason}") from error

    def _task(self, pass_: Pass, place: Place | None, repeated: bool) -> Task:
        try:
            declared = self.providers.declared_by(pass_)
        except PipelineError as error:
            raise refuse(f"{error}{self._registry.note_on_problems()}", place) from None
        text = pass_text(pass_)
        # A pass with no state of its own does the same again to the same function.
        skippable = repeated and isinstance(pass_, FunctionPass) and pass_.parallel and not pass_.required
        return Task(pass_, text, self._registry.source_of(type(pass_)), declared, text if skippable else None)


def _written_options(step: Step, model: type[Any]) -> tuple[Mapping[str, Any], Mapping[str, Place]]:
    return (step.options, step.option_places) if step.parameters is None else split_options(step, model)


def _options(step: Step, model: type[Any], raw_option: str | None = None) -> Any:
    values: Mapping[str, Any]
    places: Mapping[str, Place | None]
    if raw_option and step.parameters is not None:
        values, places = {raw_option: step.parameters.strip()}, {raw_option: step.parameters_place}
    else:
        values, places = _written_options(step, model)
    try:
        return build_options(model, values, step.name)
    except OptionError as error:
        raise refuse(str(error), places.get(error.key or "") or step.place) from None


def _on_one_function(node: Node) -> bool:
    return not any(
        isinstance(inner, Stage) or (isinstance(inner, Task) and not isinstance(inner.pass_, FunctionPass))
        for inner in walk([node])
    )


def _fixpoint(limit: int, nodes: list[Node]) -> Fixpoint:
    return Fixpoint(limit, nodes if all(map(_on_one_function, nodes)) else _in_stages(nodes))


def _without_stages(nodes: list[Node]) -> list[Node]:
    flat: list[Node] = []
    for node in nodes:
        if isinstance(node, Stage):
            flat += _without_stages(node.nodes)
        else:
            flat.append(Fixpoint(node.limit, _without_stages(node.nodes)) if isinstance(node, Fixpoint) else node)
    return flat


def _in_stages(nodes: list[Node]) -> list[Node]:
    """Gather each run of function passes into a stage."""
    grouped: list[Node] = []
    stage: Stage | None = None
    for node in nodes:
        if not _on_one_function(node):
            grouped.append(node)
            stage = None
            continue
        # What is printed is about the IR as it is now, so it cannot rest on module results from before.
        prints = isinstance(node, Task) and isinstance(node.pass_, FunctionPrinter) and module_providers(node.declared)
        if stage is None or prints:
            stage = Stage()
            grouped.append(stage)
        stage.nodes.append(node)
    return grouped
