"""An interpreter that notices what compiled code hides: poison, lifetimes, bounds and alignment.

A pass that leaves `nsw` where it no longer holds, or a store before `lifetime.start`, gives machine code that still
prints the right answer. And a reducer, left to itself, turns any miscompile into a program with undefined behaviour.
"""

from __future__ import annotations

from campaign.layouts import HOST
from campaign.strict.errors import Undefined, Unsupported
from campaign.strict.machine import Machine
from passmgr.ir import DataLayout, Function, Module

__all__ = ["Undefined", "Unsupported", "run"]


def run(module: Module, unset: int | None, steps: int = 3_000_000, layout: str = "") -> str:
    """What `main` prints. Each byte of undef and of fresh memory is `unset`, where None is poison.

    It runs under `layout`, or else the module's own, or else that of this machine.
    """
    main = module.get("main")
    if not isinstance(main, Function) or main.is_declaration or main.arguments:
        raise Unsupported("no main without parameters")
    machine = Machine(DataLayout(layout or module.layout.text or HOST), unset, steps)
    machine.call(main, ())
    return "".join(machine.output)
