"""The one model of a pipeline, which text and YAML both build.

Its classes are dataclasses that pydantic validates, in `checked_pipeline`. They are not `BaseModel`s, so that a mere
list of names, which has nothing to validate, need not wait for pydantic to be imported.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from passmgr.manager.errors import LocatedPipelineError, PipelineError

if TYPE_CHECKING:
    import pydantic

MAX_PIPELINE_BYTES = 1 << 20
MAX_NESTING = 32
MAX_STEPS = 10_000

NEWER_GROUPS = ("cgscc", "devirt", "loop", "loop-mssa")
"""These are not reserved: a user may have a pass of such a name."""
GROUPS = ("fixpoint", "function", "module", *NEWER_GROUPS)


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

    __pydantic_config__: ClassVar[Any] = {
        "extra": "forbid",
        "arbitrary_types_allowed": True,
        "revalidate_instances": "always",
    }

    name: str
    parameters: str | None = None
    """The text in angle brackets, which only the pass's class can make sense of."""
    options: dict[str, Any] = field(default_factory=dict)
    passes: list[Step] | None = None
    place: Place | None = field(default=None, compare=False, repr=False)
    parameters_place: Place | None = field(default=None, compare=False, repr=False)
    option_places: dict[str, Place] = field(default_factory=dict, compare=False, repr=False)
    as_pass: Step | None = field(default=None, compare=False, repr=False)
    """What the same YAML means if the user has a pass with the name of this group."""


@dataclass(frozen=True)
class Pipeline:
    """A pipeline as it was written. Its names are looked up when a `PassManager` takes it."""

    __pydantic_config__: ClassVar[Any] = Step.__pydantic_config__

    passes: list[Step]
    analyses: list[Step] = field(default_factory=list)
    version: Literal[1] = 1


def checked_pipeline(document: dict[str, Any]) -> Pipeline:
    return _adapter().validate_python(document)


@functools.cache
def _adapter() -> pydantic.TypeAdapter[Pipeline]:
    import pydantic

    return pydantic.TypeAdapter(Pipeline)
