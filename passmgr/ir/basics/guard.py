"""Makes an assignment to the IR take effect or raise, while reading stays as fast as reading a slot.

Fields such as `operands` and `type` are plain slots, because passes read them millions of times. So it is writing that
is intercepted. The IR's own code writes such a field with `put`, and uses it for any field where speed matters.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from passmgr.errors import IRError

put = object.__setattr__


class Guarded:
    """A public slot can be filled once. To assign it after that is to call `_assign`, which by default raises."""

    __slots__ = ()

    if not TYPE_CHECKING:  # A type checker would take this to mean that any attribute can be assigned.

        def __setattr__(self, name, value):
            if name[0] != "_" and name in _slots_of(self.__class__) and getattr(self, name, value) is not value:
                self._assign(name, value)
            else:
                put(self, name, value)

    def _assign(self, name: str, value: Any) -> None:
        raise IRError(f"cannot assign the '{name}' of a {self.__class__.__name__}: {self._advice(name)}")

    def _advice(self, name: str) -> str:
        return "it is immutable, so make a new one"


@cache
def _slots_of(cls: type) -> frozenset[str]:
    ours = [base for base in cls.__mro__ if base.__module__.startswith("passmgr.")]
    return frozenset([name for base in ours for name in vars(base).get("__slots__", ())])


def _unguarded(cls: type) -> type:
    return type(cls.__name__, (cls,), {"__slots__": (), "__setattr__": put, "__module__": __name__})


unguarded: Callable[[type], Any] = cache(_unguarded)
"""A subclass whose slots are filled at full speed. Set `__class__` back before anyone else sees the object."""
