"""Notices a pass that keeps state from one function to the next, though it does not say `parallel = False`.

One that numbers its probes, say, would count anew in each worker. So a worker compares the pass's attributes, those of
its classes and the globals of its module, before and after.
"""

from __future__ import annotations

import itertools
import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from passmgr.manager.pipelines.nodes import Task

_MOST_VALUES = 10_000
"""How much of one attribute is looked at."""
_NOT_STATE = ("passmgr", "logging", "structlog", "typing")


class PassState:
    """What the passes of some tasks hold, as it was when this was made."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        self._before = [(task, _state_of(task)) for task in tasks]

    def change(self) -> str | None:
        """A sentence that names a pass and what it has changed since, if any has."""
        for task, before in self._before:
            now = _state_of(task)
            for name in before | now:
                if before.get(name) != now.get(name):
                    return f"the pass '{task.pass_.name}' keeps state in `{name}`; it should say `parallel = False`"
        return None


def _state_of(task: Task) -> dict[str, list[object]]:
    kinds = [kind for kind in type(task.pass_).__mro__[:-1] if not kind.__module__.startswith("passmgr.manager.")]
    holders: dict[str, Any] = {"self.": task.pass_, **{f"{kind.__name__}.": kind for kind in kinds}}
    if task.adds_effects and kinds:  # An optimisation's globals are taken for caches.
        holders[""] = sys.modules.get(kinds[0].__module__, task.pass_)
    return {
        prefix + name: list(itertools.islice(_values_in(value), _MOST_VALUES))
        for prefix, holder in holders.items()
        for name, value in vars(holder).items()
        if name != "_listeners" and not name.startswith("__")
    }


def _values_in(root: object) -> Iterator[object]:
    """The plain values in an object, breadth first. Code, and passmgr's own objects, count by their identity."""
    pending, seen = deque([root]), set()
    while pending:
        value = pending.popleft()
        if value is None or isinstance(value, int | float | str | bytes | bytearray | itertools.count):
            yield repr(value)
        elif id(value) in seen or callable(value) or type(value).__module__.partition(".")[0] in _NOT_STATE:
            yield id(value)
        else:
            seen.add(id(value))
            parts = _parts_of(value)
            yield type(value), len(parts)
            pending += parts[:_MOST_VALUES]


def _parts_of(value: Any) -> list[object]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | set | frozenset | deque):
        return list(value)
    if isinstance(value, random.Random):
        return [hash(value.getstate())]
    if isinstance(value, type(sys)):
        return []
    slots = [name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ())]
    return [*getattr(value, "__dict__", {}).values(), *(getattr(value, name, None) for name in slots)]
