"""An interpreter that notices what compiled code hides: poison, lifetimes, bounds and alignment.

A pass that leaves `nsw` where it no longer holds, or a store before `lifetime.start`, gives machine code that still
prints the right answer. And a reducer, left to itself, turns any miscompile into a program with undefined behaviour.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from passmgr.ir import DataLayout, Function, Module
from passmgr.testing.strict.errors import Undefined, Unsupported
from passmgr.testing.strict.exceptions import Thrown
from passmgr.testing.strict.machine import Machine

__all__ = ["Interpreter", "Undefined", "Unsupported", "run"]


class Interpreter:
    """Calls the functions of one module. Globals keep their values from call to call.

    A value is an unsigned integer (the bits, for a float), None for poison, or a tuple of values. Each byte of undef
    and of fresh memory is `unset`, where None is poison. The layout is `layout`, the module's own, or the default.
    """

    def __init__(self, module: Module, unset: int | None = None, layout: str = "") -> None:
        self._machine = Machine(DataLayout(layout or module.layout.text), unset, 0)

    def call(self, function: Function, arguments: Sequence[Any], steps: int = 3_000_000) -> Any:
        """What `function` returns. Raises `Undefined`, or `Unsupported` if there is no telling within `steps`."""
        self._machine.steps_left = steps
        try:
            return self._machine.call(function, arguments)
        except Thrown:
            raise Unsupported("an exception that nothing catches") from None
        except (TypeError, ValueError, LookupError, OverflowError, RecursionError) as error:
            # The steps are written for common shapes of operands, and spend no time on checking them.
            raise Unsupported(f"an operation on values of an unusual shape: {error!r}") from error

    @property
    def output(self) -> str:
        """What `printf` has been given to print."""
        return "".join(self._machine.output)

    @property
    def has_guessed(self) -> bool:
        """Whether it has frozen poison, or passed over a promise such as `range`, so that other results are allowed."""
        return self._machine.memory.has_guessed


def run(module: Module, unset: int | None, steps: int = 3_000_000, layout: str = "") -> str:
    """What `main` prints, when an `Interpreter` calls the constructors and then it."""
    main = module.get("main")
    if not isinstance(main, Function) or main.is_declaration or main.arguments:
        raise Unsupported("no main without parameters")
    interpreter = Interpreter(module, unset, layout)
    for constructor in sorted(module.constructors, key=lambda each: each.priority):
        if not isinstance(constructor.function, Function) or constructor.function.is_declaration:
            raise Unsupported("a constructor with no body")
        interpreter.call(constructor.function, (), steps)
    interpreter.call(main, (), steps)
    return interpreter.output
