"""What plugins offer beside classes: passes to the default pipelines, and commands.

Each default pipeline is an outline: the names of stages, in order and in groups, which the offers fill.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

Outline: TypeAlias = "str | Group"


class Group:
    """Stages inside `name<limit>(...)`."""

    def __init__(self, name: str, *parts: Outline, limit: int = 0) -> None:
        self.name, self.parts, self.limit = name, parts, limit


def _stages_in(parts: Iterable[Outline]) -> Iterator[str]:
    for part in parts:
        yield from [part] if isinstance(part, str) else _stages_in(part.parts)


_REPEAT = Group("fixpoint", "repeat", limit=4)
_LOOPS: tuple[Outline, ...] = ("loops", Group("loop", "late-loop"), "after-loops")
_SIMPLIFY = Group("function", "promote", "optimize", "peephole", *_LOOPS, _REPEAT, "cleanup")

DEFAULT_OUTLINE: tuple[Outline, ...] = ("prepare", "promote", "optimize", _REPEAT, "late", "cleanup")
LEVEL_OUTLINE: tuple[Outline, ...] = (
    *("pipeline-start", "prepare", "promote", "early"),
    "interprocedural",
    Group("cgscc", Group("devirt", "inline", _SIMPLIFY, "after-inline", limit=4)),
    "module-optimize",
    *("function-optimize", "late", "cleanup"),
    *("module-cleanup", "optimizer-last"),
)
STAGES = tuple(dict.fromkeys(_stages_in(DEFAULT_OUTLINE + LEVEL_OUTLINE)))
LEVELS = ("O1", "O2", "O3", "Os")
PLAIN = "default"
"""Stands for plain `default` among the levels of an offer."""


@dataclass(frozen=True)
class Offer:
    """Pipeline text for a stage of the default pipelines. Offers to a stage run by rising `order`, then by their text.

    `levels` limits it to some of "O1", "O2", "O3", "Os" and "default"; otherwise it is in all that have the stage.
    """

    stage: str
    passes: str
    order: int = 50
    levels: tuple[str, ...] = (PLAIN, *LEVELS)


@dataclass(frozen=True)
class Deferred:
    """Stands for a pass or an analysis in a plugin's list. Its class is imported only when something asks for it.

    `target` is "module:Class", as in an entry point, and `name` must be the name of that class.
    """

    name: str
    target: str


@dataclass(frozen=True)
class Command:
    """A command of `passmgr`. Its `module` is imported only when the command is chosen.

    That module has `add_arguments(parser)` and `run(arguments)`, which returns the exit status or raises a
    `passmgr.Error`. Its docstring is the command's help.
    """

    name: str
    summary: str
    module: str
