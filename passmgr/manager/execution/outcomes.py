"""A piece of work, and what comes of it: the same in the main process, in a worker, and when it is replayed."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from passmgr.ir import Function
from passmgr.manager.events import Report
from passmgr.manager.pipelines.nodes import Node, Stage

if TYPE_CHECKING:
    from passmgr.ir.promises import AddedEffects
    from passmgr.manager.execution.transport import FunctionText


class Work(NamedTuple):
    """A stage, to be run on one function or on the functions of one component."""

    stage: Stage
    functions: tuple[Function, ...]
    start: int = 0
    stop: int | None = None
    """For a function: the nodes of the stage to run, as a slice."""
    finished: Container[Function] = ()
    """For a component: the functions that the stage is done with."""
    without: frozenset[Node] = frozenset()
    """For a component: the nodes that made its functions, and so do not run on them."""
    seen: frozenset[Function] = frozenset()
    """For a component: its functions that have been through the stage, so that function passes wait for a change."""
    may_return: bool = False
    """For a component: whether it can be visited again, so that its turn may end as soon as it falls apart."""


@dataclass
class Outcome:
    """What came of a piece of work, beside the edits themselves. It is plain data, with no IR in it."""

    report: Report = field(default_factory=Report)
    done: int = 0
    """How many nodes of the stage a function has now been through. For a component: all, or 0 if it fell apart."""
    effects: AddedEffects | None = None
    """What the passes made it do that it did not do before."""
    wait_at: int | None = None
    """The first node that may not run, on any function, until the promises that `effects` break are withdrawn."""
    callees: list[list[str]] = field(default_factory=list)
    """For each function of a component, the definitions that it now calls, spelled with their `@`."""


@dataclass
class Traces:
    """What work leaves behind only in the process where it was done."""

    checkpoints: dict[int, list[Function]] = field(default_factory=dict)
    """Copies of the functions as they were before some nodes of the stage."""
    made: dict[Function, frozenset[Node]] = field(default_factory=dict)
    """Each function that was defined, with the node that defined it."""
    reaches_outside: bool = False
    """Whether globals outside the component were removed or changed."""
    texts: list[FunctionText] | None = None
    """The functions as the work left them, if the cache has had to print them."""
