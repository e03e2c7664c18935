"""The stored form of a reproducer: LLVM text whose first line says how to run it.

    ; passmgr reproducer: {"version": 1, "passes": "gvn<no-pre>", "function": "@f", "set": ["escape.policy=..."]}

It names no plugin file, so that replaying a stranger's reproducer runs no code that the command does not name.
For the same reason the command must allow `llvm<...>`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any, Literal

import pydantic

from passmgr.errors import ParseError
from passmgr.hooks import hookimpl
from passmgr.manager.events import Instrument, PassRun
from passmgr.manager.manager import PassManager, setup_of
from passmgr.manager.pipelines.nodes import tasks_in
from passmgr.manager.pipelines.steps import Pipeline
from passmgr.manager.pipelines.text import pipeline_from_text, setting_from_text
from passmgr.transforms.llvm_passes import LLVMPasses

_MARK = "; passmgr reproducer: "
_HEADING = re.compile(r";[ \t]*passmgr[ \t]+reproducer:[ \t]*([^\r\n]*)")


class Recipe(pydantic.BaseModel):
    """The heading of a reproducer. Every later release must read it, so new fields are optional."""

    version: Literal[1]
    passes: str
    function: str | None = None
    """The only function for the passes to work on, with its `@`. A cgscc pass works on its component."""
    loop: int | None = None
    """The only loop of that function for loop passes to work on, by the position of its header among the blocks."""
    set: list[str] = []
    verify: bool = True
    verify_analyses: bool = False

    @classmethod
    def read(cls, data: bytes, path: str) -> Recipe:
        text = data.decode("utf-8-sig", "surrogateescape")
        heading = _HEADING.search(text)
        if heading is None:
            raise ParseError(f"this is not a reproducer: it has no comment '{_MARK}...'", path, 1, 1)
        try:
            return cls.model_validate(json.loads(heading[1]))
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            problem = f"the reproducer is damaged: {'.'.join(map(str, first['loc'])) or 'its heading'}: {first['msg']}"
            if first["loc"] == ("version",) and first["type"] != "missing":
                problem = f"this passmgr reads reproducers of version 1, not {first['input']!r}"
        except (ValueError, RecursionError) as error:
            problem = f"the reproducer is damaged: {getattr(error, 'msg', error)}"
        raise ParseError.at(problem, path, text, heading.start(1))

    def heading(self) -> str:
        return f"{_MARK}{json.dumps(self.model_dump(exclude_defaults=True))}\n"

    def manager(self, *, instruments: Iterable[object] = (), settings: Iterable[str] = (), **more: Any) -> PassManager:
        """A manager that replays it. `settings` come after its own, and the rest go to `PassManager`."""
        steps = [setting_from_text(text) for text in (*self.set, *settings)]
        more["verify"] = self.verify and more.get("verify", True)
        more["verify_analyses"] = self.verify_analyses or more.get("verify_analyses", False)
        pipeline = [pipeline_from_text(self.passes, "<reproducer>"), Pipeline([], steps)]
        return PassManager(pipeline, instruments=[_Only(self.function, self.loop), *instruments], **more)


def runs_llvm(manager: PassManager) -> bool:
    """Whether the pipeline hands the module to LLVM's opt, which a reproducer may do only with the user's leave."""
    return any(isinstance(task.pass_, LLVMPasses) for task in tasks_in(setup_of(manager).nodes))


class _Only(Instrument):
    def __init__(self, function: str | None, loop: int | None) -> None:
        self._function = function
        self._loop = loop

    @hookimpl
    def passmgr_skip_pass(self, run: PassRun) -> str | None:
        functions = [run.function] if run.function else list(run.component or ())
        if self._function and functions and all(function.text != self._function for function in functions):
            return "the reproducer is about another function"
        if self._loop is not None and run.loop and run.loop.function.blocks.index(run.loop.header) != self._loop:
            return "the reproducer is about another loop"
        return None
