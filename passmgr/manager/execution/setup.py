"""All that a `PassManager` was given and has worked out, for the rest of passmgr to read. None of this is public."""

from __future__ import annotations

from typing import Any, NamedTuple

from passmgr.manager.execution.session import Checks
from passmgr.manager.pipelines.nodes import Node
from passmgr.manager.pipelines.plan import Item
from passmgr.manager.pipelines.steps import Step
from passmgr.manager.plugins.registry import Registry


class Setup(NamedTuple):
    """`items` and `settings` are the pipeline as it was given, and `nodes` is its plan."""

    registry: Registry
    items: list[Item]
    settings: list[Step]
    nodes: list[Node]
    instruments: list[Any]
    checks: Checks
    remarks: bool
    print_json: bool
    cache: str | None
