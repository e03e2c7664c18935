"""A plan: passes that are ready to run, grouped in stages by their levels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from passmgr.manager.bases import Level, Pass
from passmgr.manager.cache.providers import Declared, Provider, module_providers
from passmgr.manager.pipelines.printers import FunctionPrinter


@dataclass(eq=False)
class Task:
    """A pass that is ready to run."""

    pass_: Pass
    text: str
    plugin: str
    declared: Declared
    key: object = None
    """Shared by tasks that do the same. If set, the task is skipped on a function that it has just left unchanged."""
    is_implied: bool = False
    """Whether it is no pass of the pipeline, but one that a stage runs for its own needs. It is never skipped."""

    @cached_property
    def level(self) -> Level:
        """What the pass works on."""
        return Level.of(type(self.pass_))

    @cached_property
    def adds_effects(self) -> bool:
        """Whether the pass may."""
        return self._says("adds_effects", True)

    @cached_property
    def is_cacheable(self) -> bool:
        """Whether its results may be kept for another run."""
        return self._says("cacheable", False)

    def _says(self, name: str, default: bool) -> bool:
        """What a class says does not hold for a subclass that has another `run`."""
        for kind in type(self.pass_).__mro__:
            if name in vars(kind) or "run" in vars(kind):
                return bool(vars(kind).get(name, default))
        return default

    @property
    def only_looks(self) -> bool:
        """Whether it is a checker or a printer, which no stale promise can mislead into a wrong edit."""
        return self.pass_.required and not self.adds_effects


@dataclass(eq=False)
class Fixpoint:
    """Repeats its nodes until none changes anything, on whatever unit it is given."""

    limit: int
    nodes: list[Node]

    @property
    def text(self) -> str:
        """The group as pipeline text."""
        return f"fixpoint<{self.limit}>({text_of(self.nodes)})"


@dataclass(eq=False)
class Devirt:
    """Runs its nodes on a component, and up to `limit` more times while they turn indirect calls into direct ones."""

    limit: int
    nodes: list[Node]

    @property
    def text(self) -> str:
        """The group as pipeline text."""
        return f"devirt<{self.limit}>({text_of(self.nodes)})"


@dataclass(eq=False)
class Stage:
    """Nodes that one loop, function or component goes through before the next is touched."""

    level: Level = Level.FUNCTION
    nodes: list[Node] = field(default_factory=list)

    @property
    def text(self) -> str:
        """The group as pipeline text."""
        return f"{self.level.word}({text_of(self.nodes)})"

    @cached_property
    def module_providers(self) -> list[Provider]:
        """The module analyses that its passes need."""
        return list(dict.fromkeys(found for task in tasks_in(self.nodes) for found in module_providers(task.declared)))

    @cached_property
    def skippable(self) -> bool:
        """Whether it would do nothing to a function that it has just left unchanged."""
        return all(task.key is not None for task in tasks_in(self.nodes))

    @cached_property
    def serial_task(self) -> Task | None:
        """The first pass that says `parallel = False`, if any does."""
        return next((task for task in tasks_in(self.nodes) if not getattr(task.pass_, "parallel", False)), None)

    @cached_property
    def waits(self) -> dict[int, int]:
        """For each node that may add effects: the first node that must not run until promises have been withdrawn.

        That is the node itself if it holds several passes, and the end of the stage if no later pass would care.
        """
        editors = [sum(not task.only_looks for task in tasks_in([node])) for node in self.nodes]
        last = max((index for index, count in enumerate(editors) if count), default=-1)
        return {
            index: index if editors[index] > 1 else index + 1 if index < last else len(self.nodes)
            for index, node in enumerate(self.nodes)
            if any(task.adds_effects for task in tasks_in([node]))
        }


Node: TypeAlias = Task | Fixpoint | Devirt | Stage


def text_of(nodes: Iterable[Node]) -> str:
    """Pipeline text that gives these nodes."""
    return ",".join(node.text for node in nodes)


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """Each node, and then those inside it."""
    for node in nodes:
        yield node
        if not isinstance(node, Task):
            yield from walk(node.nodes)


def tasks_in(nodes: Iterable[Node]) -> list[Task]:
    """The passes in these nodes, at any depth."""
    return [node for node in walk(nodes) if isinstance(node, Task)]


def unrolled(nodes: Iterable[Node], changes: Callable[[], int]) -> Iterator[Task | Stage | Devirt]:
    """The nodes to run, with fixpoints repeated while the count of `changes` grows."""
    for node in nodes:
        if isinstance(node, Fixpoint):
            for _ in range(node.limit):
                before = changes()
                yield from unrolled(node.nodes, changes)
                if changes() == before:
                    break
        else:
            yield node


def wrapped(nodes: list[Node], level: Level) -> list[Node]:
    """The nodes as a group of `level` holds them: each run of passes of a lower level in a stage of its own."""
    grouped: list[Node] = []
    stage: Stage | None = None
    stages = []
    for node in _flattened(nodes, level):
        own = min(_level_of(node), level)
        if own == Level.LOOP and level > Level.FUNCTION:
            own = Level.FUNCTION
        if own == level:
            stage = None
            grouped.append(
                type(node)(node.limit, wrapped(node.nodes, level)) if isinstance(node, Fixpoint | Devirt) else node
            )
            continue
        # What is printed is about the IR as it is now, so it cannot rest on module results from before.
        prints = isinstance(node, Task) and isinstance(node.pass_, FunctionPrinter) and module_providers(node.declared)
        if stage is None or stage.level != own or prints:
            stages.append(stage := Stage(own))
            grouped.append(stage)
        stage.nodes.append(node)
    for stage in stages:
        stage.nodes = wrapped(stage.nodes, stage.level)
    return grouped


def too_wide(nodes: Iterable[Node], level: Level) -> Task | None:
    """The first pass that works on more than a unit of `level`, if any does."""
    return next((task for task in tasks_in(nodes) if task.level > level), None)


def _level_of(node: Node) -> Level:
    """The level of the group that can hold a node as it is."""
    if isinstance(node, Task):
        return node.level
    if isinstance(node, Stage):
        return Level.FUNCTION if node.level == Level.LOOP else Level.MODULE
    if isinstance(node, Devirt):
        return Level.CGSCC
    # A fixpoint of cgscc passes and function stages repeats on each component.
    levels = [_level_of(each) for each in node.nodes if not (isinstance(each, Stage) and each.level == Level.FUNCTION)]
    level = max(levels, default=Level.FUNCTION)
    return level if level == Level.CGSCC or len(levels) == len(node.nodes) else Level.MODULE


def _flattened(nodes: list[Node], level: Level) -> Iterator[Node]:
    """Inside a group, a stage of the same level or a higher one means nothing."""
    for node in nodes:
        if (isinstance(node, Stage) and node.level >= level) or (isinstance(node, Devirt) and level < Level.CGSCC):
            yield from _flattened(node.nodes, level)
        else:
            yield node
