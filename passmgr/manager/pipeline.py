"""The one model of a pipeline, which text and YAML both build.

Its classes are dataclasses, which pydantic validates as they are: YAML goes through `pydantic.TypeAdapter(Pipeline)`,
while text, whose grammar already guarantees the shape, needs no such import.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from passmgr.manager.errors import LocatedPipelineError, PipelineError

MAX_PIPELINE_BYTES = 1 << 20
MAX_NESTING = 32
MAX_STEPS = 10_000


class Place:
    """Where something was written."""

    __slots__ = ("offset", "path", "text")

    def __init__(self, path: str, text: str, offset: int = 0) -> None:
        self.path = path
        self.text = text
        self.offset = offset

    def plus(self, offset: int) -> Place:
        return Place(self.path, self.text, self.offset + offset)


def refuse(message: str, place: Place | None) -> PipelineError:
    if place is None:
        return PipelineError(message)
    located = LocatedPipelineError.at(message, place.path, place.text, place.offset)
    assert isinstance(located, PipelineError)
    return located


@dataclass(frozen=True)
class Step:
    """A pass, a group of steps, or the settings of an analysis."""

    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "arbitrary_types_allowed": True}

    name: str
    parameters: str | None = None
    """The text in angle brackets, which only the pass's class can make sense of."""
    options: dict[str, Any] = field(default_factory=dict)
    passes: list[Step] | None = None
    place: Place | None = field(default=None, compare=False, repr=False)
    parameters_place: Place | None = field(default=None, compare=False, repr=False)
    option_places: dict[str, Place] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class Pipeline:
    """A pipeline as it was written. Its names are looked up when a `PassManager` takes it."""

    __pydantic_config__: ClassVar[Any] = Step.__pydantic_config__

    passes: list[Step]
    analyses: list[Step] = field(default_factory=list)
    version: Literal[1] = 1
