"""What a file format offers to passmgr."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from passmgr.ir import Module


class Format(ABC):
    """A way of storing a module. Subclass it, and return the class from the `passmgr_formats` hook."""

    name: ClassVar[str]
    """What `format=` calls it."""

    suffixes: ClassVar[tuple[str, ...]] = ()
    """The endings of the file names that choose it, each with its dot."""

    @abstractmethod
    def read(self, data: bytes, path: str) -> Module:
        """Build the module stored in `data`. `path` names the input in messages, and is never opened."""

    @abstractmethod
    def write(self, module: Module) -> bytes:
        """Return the bytes that store `module`."""
