"""C++ exceptions, as the Itanium ABI has them: a thrown type is matched against the clauses of each landing pad."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from passmgr import ir
from passmgr.testing.strict.errors import Undefined, Unsupported
from passmgr.testing.strict.memory import Memory


class Thrown(Exception):
    """The program's exception, on its way up. Its one argument is its address."""


class Unwinder:
    """Types match only if they are the same: there are no base classes."""

    def __init__(self, memory: Memory, constant: Callable[[ir.Value], Any]) -> None:
        self._memory = memory
        self._constant = constant
        self._types: dict[int, int] = {}
        self._selectors: dict[int, int] = {}

    def call(self, name: str, arguments: Sequence[int]) -> int:
        """Run a function of the C++ runtime."""
        match name, arguments:
            case "__cxa_allocate_exception", [size]:
                return self._memory.allocate(size, 16).start
            case "__cxa_throw", [address, type, 0]:
                self._types[address] = type
                raise Thrown(address)
            case "__cxa_begin_catch", [address]:
                return address
            case "__cxa_end_catch", []:
                return 0
        raise Unsupported(f"@{name}")

    def selector(self, type: int) -> int:
        """The number by which a landing pad tells that it caught this type."""
        self._memory.has_guessed = True
        return self._selectors.setdefault(type, len(self._selectors) + 1)

    def landed(self, thrown: Thrown, pad: ir.Instruction) -> tuple[int, int]:
        """The value of a pad that takes the exception. If it does not, the exception goes on."""
        if not isinstance(pad, ir.LandingPad) or "filter" in pad.details.clauses:
            raise Unsupported("a funclet or a filter")
        address = thrown.args[0]
        for caught in map(self._constant, pad.operands):
            if caught in (0, self._types[address]):
                return address, self.selector(caught)
        if "cleanup" not in pad.flags:
            raise thrown
        return address, 0

    def resumed(self, value: tuple[int | None, int | None] | None) -> Thrown:
        """The exception that a `resume` sends on."""
        if value is None or value[0] not in self._types:
            raise Undefined("a resume of what is no exception")
        return Thrown(value[0])
