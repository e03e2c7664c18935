"""Turns a pipeline as written into one that can run: names looked up, options checked, passes grouped in stages.

Every mistake is found here, before any pass runs.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from passmgr.errors import Error
from passmgr.manager.bases import FunctionPass, Level, ModuleAnalysis, Pass
from passmgr.manager.cache.providers import Providers
from passmgr.manager.errors import OptionError, PipelineError, PluginError, did_you_mean
from passmgr.manager.options import NoOptions, Options, build_options, dashed, option
from passmgr.manager.pipelines.nodes import Devirt, Fixpoint, Node, Stage, Task, tasks_in, too_wide, wrapped
from passmgr.manager.pipelines.printers import FunctionPrinter, ModulePrinter
from passmgr.manager.pipelines.steps import GROUPS, MAX_NESTING, MAX_STEPS, NEWER_GROUPS, Place, Step, refuse
from passmgr.manager.pipelines.text import parse_text, pass_text, split_options
from passmgr.manager.plugins.offers import DEFAULT_OUTLINE, LEVEL_OUTLINE, LEVELS, PLAIN, Outline
from passmgr.manager.plugins.registry import CORE, RESERVED_NAMES, Plugin, Registry, check_class

Item: TypeAlias = Step | Pass | type[Pass]

_STAGE_LEVELS = {"loop": Level.LOOP, "loop-mssa": Level.LOOP, "function": Level.FUNCTION, "cgscc": Level.CGSCC}
_UNITS = ("a loop", "a function", "a component of the call graph", "the module")


class FixpointOptions(Options):
    """The options of `fixpoint`."""

    limit: int = option(8, "The most rounds to run", ge=1, le=1000)


class DevirtOptions(Options):
    """The options of `devirt`."""

    limit: int = option(4, "The most rounds to add", ge=0, le=1000)


class PrintOptions(Options):
    """The options of `print`."""

    analysis: str


class Planner:
    """Makes plans from the passes in a registry, with the given settings of analyses."""

    def __init__(self, registry: Registry, settings: Sequence[Step], *, print_json: bool = False) -> None:
        self.warnings: list[str] = []
        self._registry = registry
        self._print_json = print_json
        self._steps = 0
        self._offerer: Plugin | None = None
        self.analysis_options = self._analysis_options(settings)
        by_class = {registry._find("analysis", name): options for name, options in self.analysis_options.items()}
        self.providers = Providers(registry._names("analysis"), functools.partial(registry._find, "analysis"), by_class)

    def plan(self, items: Iterable[Item]) -> list[Node]:
        """The nodes to run on the module: module passes, stages, and fixpoints of those."""
        return wrapped(self._nodes(items, depth=0, repeated=False), Level.MODULE)

    def plan_for_functions(self, items: Iterable[Item]) -> Stage:
        """One stage, for a module pass to run on functions of its choice."""
        self._steps = 0
        return _stage(self._nodes(items, depth=0, repeated=False), Level.FUNCTION, None)

    def _analysis_options(self, settings: Sequence[Step]) -> dict[str, Any]:
        """Later settings of one option override earlier ones."""
        merged: dict[str, Step] = {}
        for step in settings:
            kind = self._analysis(step.name, step.place)
            values, places = _written_options(step, kind.Options)
            total = merged.setdefault(step.name, Step(step.name, place=step.place))
            total.options.update({dashed(key): value for key, value in values.items()})
            total.option_places.update({dashed(key): place for key, place in places.items()})
        return {name: _options(step, self._analysis(name, None).Options) for name, step in merged.items()}

    def _analysis(self, name: str, place: Place | None) -> Any:
        if kind := self._registry._find("analysis", name, self._offerer):
            return kind
        hint = did_you_mean(name, self._registry.analyses, "the analyses are")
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
            elif (
                item.name in NEWER_GROUPS
                and item.name in self._registry._names("pass")
                and (item.as_pass or item.passes is None)
            ):
                nodes.append(self._task(self._make_pass(item.as_pass or item), place, repeated))
            elif item.name in GROUPS:
                nodes += self._group(item, depth, repeated)
            elif item.passes is not None:
                hint = did_you_mean(item.name, GROUPS, "the groups are")
                raise refuse(f"'{item.name}' cannot hold other passes{hint}", place)
            elif item.name == "default":
                nodes += self._default(item, depth)
            elif item.name == "print":
                nodes.append(self._printer(item))
            else:
                nodes.append(self._task(self._make_pass(item), place, repeated))
        return nodes

    def _group(self, step: Step, depth: int, repeated: bool) -> list[Node]:
        repeats = {"fixpoint": FixpointOptions, "devirt": DevirtOptions}.get(step.name)
        shorthand = repeats and re.fullmatch(r"\s*[-+]?\d+\s*", step.parameters or "")
        options = _options(step, repeats or NoOptions, "limit" if shorthand else None)
        if step.passes is None:
            example = "licm" if step.name.startswith("loop") else "dce"
            raise refuse(f"'{step.name}' needs passes to run, as in {step.name}({example})", step.place)
        nodes = self._nodes(step.passes, depth + 1, repeated or step.name == "fixpoint")
        return _grouped(step, options.limit if repeats else 0, nodes)

    def _default(self, step: Step, depth: int) -> list[Node]:
        if self._offerer is not None:
            raise refuse("`default` cannot hold itself", step.place)
        level = (step.parameters or "").strip() or PLAIN
        if step.options or (level not in LEVELS and (step.parameters or "").strip()):
            levels = ", ".join(f"default<{each}>" for each in LEVELS)
            raise refuse(
                f"`default` has no such level or option; there are {levels}", step.parameters_place or step.place
            )
        nodes = [
            node
            for part in (DEFAULT_OUTLINE if level == PLAIN else LEVEL_OUTLINE)
            for node in self._fill(part, level, depth)
        ]
        if all(plugin.source == CORE for plugin in self._registry.plugins if plugin.offers):
            left = ", ".join(dict.fromkeys(task.text for task in tasks_in(nodes)))
            self._warn(f"no plugin offers passes to `default`, so it {f'runs only {left}' if left else 'does nothing'}")
        return nodes

    def _fill(self, part: Outline, level: str, depth: int) -> list[Node]:
        """The nodes for one part of an outline. An offer that is too wide for its place comes after that part."""
        later: list[Node] = []

        def fill(part: Outline, widest: Level) -> list[Node]:
            if isinstance(part, str):
                offers = list(self._offers(part, level, depth))
                later.extend(node for nodes in offers if too_wide(nodes, widest) for node in nodes)
                return [node for nodes in offers if not too_wide(nodes, widest) for node in nodes]
            nodes = [node for inner in part.parts for node in fill(inner, _STAGE_LEVELS.get(part.name, widest))]
            if not nodes or (part.name in ("cgscc", "devirt") and not too_wide(nodes, Level.FUNCTION)):
                return nodes
            return _grouped(Step(part.name), part.limit, nodes)

        return fill(part, Level.MODULE) + later

    def _offers(self, stage: str, level: str, depth: int) -> Iterator[list[Node]]:
        offers = {
            (offer.order, offer.passes, plugin.source): plugin
            for plugin in self._registry.plugins
            for offer in plugin.offers
            if offer.stage == stage and level in offer.levels
        }
        for order, text, source in sorted(offers):
            self._offerer = offers[order, text, source]
            try:
                nodes = self._nodes(parse_text(text, Place(source, text)), depth, repeated=True)
            except PipelineError as error:
                if self._steps > MAX_STEPS:
                    raise
                reason = getattr(error, "message", error)
                self._warn(f"`default` leaves out '{text}', offered by the plugin {source}: {reason}")
                continue
            finally:
                self._offerer = None
            yield nodes

    def _warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def _printer(self, step: Step) -> Task:
        if not (step.parameters or step.options):
            raise refuse("'print' needs an analysis, as in print<domtree>", step.place)
        name = _options(step, PrintOptions, "analysis").analysis if step.options else (step.parameters or "").strip()
        kind = self._analysis(name, step.parameters_place or step.place)
        try:
            declared = self.providers.declare([kind], "print")
        except PipelineError as error:
            raise refuse(str(error), step.place) from None
        printer = ModulePrinter if issubclass(kind, ModuleAnalysis) else FunctionPrinter
        return Task(
            printer(declared[kind].analysis, self._print_json), f"print<{self._registry.name_of(kind)}>", CORE, declared
        )

    def _make_pass(self, step: Step) -> Pass:
        registry = self._registry
        kind = registry._find("pass", step.name, self._offerer)
        if kind is None:
            hint = did_you_mean(step.name, [*registry.passes, *RESERVED_NAMES])
            hint = hint or f"; `passmgr list` shows the passes, and llvm<{step.name}> runs one of LLVM's own"
            if step.name in registry.analyses:
                hint = f"; it is an analysis, which print<{step.name}> shows"
            raise refuse(f"unknown pass '{step.name}'{hint}{registry.note_on_problems()}", step.place)
        options = _options(step, kind.Options, kind.raw_option)
        try:
            pass_: Pass = kind() if kind.Options is NoOptions else kind(options)
        except (Exception, SystemExit) as error:
            reason = error if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            raise PluginError(f"pass '{step.name}' (from {registry.source_of(kind)}) cannot start: {reason}") from error
        return pass_

    def _task(self, pass_: Pass, place: Place | None, repeated: bool) -> Task:
        try:
            declared = self.providers.declared_by(pass_)
        except PipelineError as error:
            raise refuse(f"{error}{self._registry.note_on_problems()}", place) from None
        text = pass_text(pass_, self._registry.name_of(type(pass_)))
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


def _grouped(step: Step, limit: int, nodes: list[Node]) -> list[Node]:
    if step.name == "fixpoint":
        return [Fixpoint(limit, nodes)]
    if step.name == "module":
        return wrapped(nodes, Level.MODULE)
    if step.name == "devirt":
        return [Devirt(limit, _stage(nodes, Level.CGSCC, step).nodes)]
    return [_stage(nodes, _STAGE_LEVELS[step.name], step)]


def _stage(nodes: list[Node], level: Level, step: Step | None) -> Stage:
    if task := too_wide(nodes, level):
        where = f"be inside {step.name}(...)" if step else "run on a function"
        raise refuse(f"'{task.text}' works on {_UNITS[task.level]}, so it cannot {where}", step.place if step else None)
    return Stage(level, wrapped(nodes, level))
