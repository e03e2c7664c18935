"""Global variables, aliases, and the part of a function that its callers see."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from passmgr.ir.attributes import NO_ATTRIBUTES, Attributes
from passmgr.ir.constants import Constant
from passmgr.ir.intrinsics import Intrinsic, find_intrinsic
from passmgr.ir.spelling import read_name
from passmgr.ir.types import FunctionType, PointerType, Type

if TYPE_CHECKING:
    from passmgr.ir.module import Module

_INTERPOSABLE = ("weak", "linkonce", "common", "extern_weak")


class Global(Constant):
    """Something with a name in a module. As a value it is its address."""

    __slots__ = ("_linkage", "_name", "module")
    __match_args__ = ("name",)

    def __init__(self, module: Module, text: str, linkage: str, address_space: int) -> None:
        self.type = PointerType(address_space)
        self.module = module
        self._users = None
        self._linkage = linkage
        self._spell(text)

    @property
    def name(self) -> str:
        """The name without its `@`; "" if it has only a number. `Module.rename` changes it."""
        return self._name

    @property
    def linkage(self) -> str:
        """`external`, `internal`, `private`, `linkonce_odr` and so on."""
        return self._linkage or "external"

    @property
    def is_interposable(self) -> bool:
        """Whether the linker or the loader may put a definition that behaves differently in its place."""
        if self._linkage in _INTERPOSABLE:
            return True
        local = self._linkage in ("internal", "private") or any(
            map(self.has_keyword, ("dso_local", "hidden", "protected"))
        )
        return not local and self.module._semantic_interposition()

    def has_keyword(self, word: str) -> bool:
        """Whether it is marked `dso_local`, `unnamed_addr`, `thread_local`, `externally_initialized` or the like."""
        return word in self._keywords().replace("(", " ").split()

    def _keywords(self) -> str:
        raise NotImplementedError

    def _spell(self, text: str) -> None:
        self._text, self._name = text, read_name(text[1:]) or ""


class GlobalVariable(Global):
    """A global variable. Its definition is kept as text; the initialiser is parsed when asked for."""

    __slots__ = ("_definition", "_initializer", "_words", "align", "is_constant", "value_type")

    def __init__(
        self,
        module: Module,
        text: str,
        definition: str,
        value_type: Type,
        *,
        linkage: str = "",
        keywords: str = "",
        is_constant: bool = False,
        align: int | None = None,
        address_space: int = 0,
        initializer: Constant | Callable[[], Constant] | None = None,
    ) -> None:
        """For readers; a pass calls `Module.add_global`. `definition` is all that follows `@name = `."""
        super().__init__(module, text, linkage, address_space)
        self.value_type = value_type
        self.is_constant = is_constant
        self.align = align
        self._definition = definition
        self._words = keywords
        self._initializer = initializer

    @property
    def is_declaration(self) -> bool:
        return self._initializer is None

    @property
    def initializer(self) -> Constant | None:
        if callable(self._initializer):
            self._initializer = self._initializer()
        return self._initializer

    @property
    def constant_value(self) -> Constant | None:
        """The initialiser, if every load is sure to see it."""
        fixed = self.is_constant and self._linkage != "appending" and not self.has_keyword("externally_initialized")
        return self.initializer if fixed and not self.is_interposable else None

    def _keywords(self) -> str:
        return self._words


class GlobalAlias(Global):
    """An `alias` or an `ifunc`: a second name for memory or code, kept as text."""

    __slots__ = ("_definition",)

    def __init__(self, module: Module, text: str, definition: str, linkage: str = "", address_space: int = 0) -> None:
        super().__init__(module, text, linkage, address_space)
        self._definition = definition

    def _keywords(self) -> str:
        return self._definition.partition(",")[0]


class Header(NamedTuple):
    """The first line of a function, less its linkage, type and name. Each text is empty or as printed."""

    keywords: str = ""  # `dso_local`, visibility and DLL storage.
    convention: str = ""
    return_attributes: Attributes = NO_ATTRIBUTES
    parameter_attributes: tuple[Attributes, ...] = ()  # One for each parameter.
    parameter_names: tuple[str, ...] = ()  # With their `%`, or "". Printed while the body is still text.
    placement: str = ""  # `unnamed_addr` and `addrspace(1)`.
    attributes: Attributes = NO_ATTRIBUTES
    trailer: str = ""  # From `section` and `comdat` to `personality`.
    metadata: str = ""  # `!dbg !5 !prof !6`


class Callee(Global):
    """A function's signature and attributes."""

    __slots__ = ("_header", "_intrinsic", "function_type")
    function_type: FunctionType
    _header: Header
    _intrinsic: Intrinsic | None

    @property
    def convention(self) -> str:
        """The calling convention, or "" for C's."""
        return self._header.convention

    @property
    def attributes(self) -> Attributes:
        return self._header.attributes

    @property
    def return_attributes(self) -> Attributes:
        return self._header.return_attributes

    @property
    def parameter_attributes(self) -> tuple[Attributes, ...]:
        return self._header.parameter_attributes

    def _keywords(self) -> str:
        return f"{self._header.keywords} {self._header.placement}"

    def _spell(self, text: str) -> None:
        super()._spell(text)
        self._intrinsic = find_intrinsic(self._name)
