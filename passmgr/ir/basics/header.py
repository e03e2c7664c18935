"""What a module says of a global besides its name and its body, and the rules that this must keep."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from typing import Any, NamedTuple, cast

from passmgr.errors import IRError
from passmgr.ir.basics.attributes import NO_ATTRIBUTES, Attributes
from passmgr.ir.basics.constants import Constant, ConstantAggregate
from passmgr.ir.basics.spelling import spell_name
from passmgr.ir.basics.types import ArrayType, StructType

LOCAL_LINKAGES = ("private", "internal")
DECLARATION_LINKAGES = ("external", "extern_weak")
ALIAS_LINKAGES = (*LOCAL_LINKAGES, "external", "linkonce", "linkonce_odr", "weak", "weak_odr", "available_externally")
FUNCTION_LINKAGES = (*ALIAS_LINKAGES, "extern_weak")
LINKAGES = (*FUNCTION_LINKAGES, "common", "appending")
VISIBILITIES = ("default", "hidden", "protected")
DLL_STORAGE = ("dllimport", "dllexport")
UNNAMED_ADDR = ("unnamed_addr", "local_unnamed_addr")
THREAD_LOCAL_MODES = ("generaldynamic", "localdynamic", "initialexec", "localexec")
CODE_MODELS = ("tiny", "small", "kernel", "medium", "large")
SELECTIONS = ("any", "exactmatch", "largest", "nodeduplicate", "samesize")
MAX_ALIGN = 1 << 32

_CONVENTION = re.compile(
    r"""cc\ ?[0-9]{1,4} | riscv_vls_cc\([0-9]+\) | (?:amdgpu|ptx|spir|aarch64)_\w+ | (?:arm|avr|x86|m68k)_\w+cc
    | (?:fast|cold|tail|swift|swifttail|ghc|anyreg|graal|win64|hhvm|hhvm_c|webkit_js|cxx_fast_tls|cfguard_check
    | intel_ocl_bi|msp430_intr|riscv_vector_|preserve_(?:most|all|none)|cheriot_\w+)cc""",
    re.VERBOSE,
)


class Comdat:
    """A group of globals that the linker keeps or drops together. Get one from `Module.comdat`."""

    __slots__ = ("_members", "_name", "_on_edit", "_selection")

    def __init__(self, name: str, selection: str, on_edit: Callable[[], None]) -> None:
        """For the module, which a pass asks instead."""
        self._name = name
        self._selection = one_of(selection, SELECTIONS, "the selection of a comdat")
        self._on_edit = on_edit
        self._members: dict[Constant, int] = {}  # Each with its position in the module.

    @property
    def name(self) -> str:
        """The name without its `$`."""
        return self._name

    @property
    def text(self) -> str:
        """How IR refers to it."""
        return "$" + spell_name(self._name)

    @property
    def selection(self) -> str:
        """How the linker chooses among copies: "any", "exactmatch", "largest", "nodeduplicate" or "samesize"."""
        return self._selection

    @selection.setter
    def selection(self, selection: str) -> None:
        if one_of(selection, SELECTIONS, "the selection of a comdat") != self._selection:
            self._selection = selection
            self._on_edit()

    @property
    def members(self) -> tuple[Constant, ...]:
        """Its functions and variables, in the module's order. As in LLVM, a comdat with none is not printed."""
        for member in self._members:
            cast(Any, member)._module._note("everything", "the members of a comdat")
        return tuple(sorted(self._members, key=self._members.__getitem__))

    def __repr__(self) -> str:
        return f"<comdat {self.text}>"


class UnreadArray:
    """A long initialiser of numbers that has been checked, but is still text. To call it gives the constant."""

    def __init__(
        self, type: ArrayType | StructType, texts: list[str] | str, read: Callable[[str], Constant | UnreadArray]
    ) -> None:
        """`texts` has the elements, as a list or between commas, and `read` builds one, or leaves a long one unread."""
        self.type = type
        self._texts = texts
        self._read = read
        self._built: dict[int, Constant | UnreadArray] = {}

    def __call__(self) -> Constant:
        return built_aggregate(self.type, map(self._read, self._listed()))

    def element(self, index: int) -> Constant | UnreadArray:
        """One element, for which the others need not be built."""
        if index not in self._built:
            self._built[index] = self._read(self._listed()[index])
        return self._built[index]

    def _listed(self) -> list[str]:
        if isinstance(self._texts, str):
            self._texts = self._texts.split(", ")
        return self._texts


_PROMISES = frozenset(
    {"memory", "mustprogress", "nofree", "norecurse", "noreturn", "nosync", "nounwind", "willreturn"}
    | {"captures", "noalias", "nonnull", "noundef", "readnone", "readonly", "returned", "writeonly"}
)


def built_aggregate(type: ArrayType | StructType, parts: Iterable[Constant | UnreadArray]) -> Constant:
    """The constant that is made of these parts. Those that are still text are built now."""
    return ConstantAggregate(type, [part() if isinstance(part, UnreadArray) else part for part in parts])


class Header(NamedTuple):
    """It is immutable, so globals share one, and to keep it is to have a checkpoint."""

    linkage: str = "external"
    is_dso_local: bool = False  # As written. Linkage and visibility may imply it.
    visibility: str = "default"
    dll_storage: str | None = None
    thread_local: str | None = None
    unnamed_addr: str | None = None
    section: str | None = None
    partition: str | None = None
    comdat: Comdat | None = None
    align: int | None = None
    attributes: Attributes = NO_ATTRIBUTES
    attachments: tuple[tuple[str, str], ...] = ()  # A kind may repeat, as `!type` does.
    # Of a variable or an alias.
    value: Constant | Callable[[], Constant] | None = None  # The initialiser, which may be unread; or the aliasee.
    is_constant: bool = False
    is_externally_initialized: bool = False
    code_model: str | None = None
    sanitizer_words: tuple[str, ...] = ()
    # Of a function.
    convention: str = ""
    return_attributes: Attributes = NO_ATTRIBUTES
    parameter_attributes: tuple[Attributes, ...] = ()  # One for each parameter.
    gc: str | None = None
    prefix: Constant | None = None
    prologue: Constant | None = None
    personality: Constant | None = None

    @property
    def implies_dso_local(self) -> bool:
        """Whether it is `dso_local` without saying so."""
        return self.linkage in LOCAL_LINKAGES or (self.visibility != "default" and self.linkage != "extern_weak")

    def constants(self) -> dict[str, Constant]:
        """The fields that hold a constant. An initialiser that is still unread is a table of numbers, and left out."""
        held = {"value": self.value, "prefix": self.prefix, "prologue": self.prologue, "personality": self.personality}
        return {field: constant for field, constant in held.items() if isinstance(constant, Constant)}

    def differs_only_in_promises(self, other: Header) -> bool:
        """Whether all that tells two headers apart is what no rule for a body looks at, such as `nounwind`."""
        lists = [
            (header.attributes, header.return_attributes, *header.parameter_attributes) for header in (self, other)
        ]
        alike = other._replace(
            unnamed_addr=self.unnamed_addr,
            attributes=self.attributes,
            return_attributes=self.return_attributes,
            parameter_attributes=self.parameter_attributes,
        )
        return alike == self and all(
            ours is theirs or _PROMISES.issuperset([name for name, _ in ours._values.items() ^ theirs._values.items()])
            for ours, theirs in zip(*lists, strict=True)
        )

    def conflict(self) -> str | None:
        """Why LLVM would refuse this on any kind of global, or None."""
        if self.linkage in LOCAL_LINKAGES and (self.visibility != "default" or self.dll_storage):
            return f"{self.linkage} linkage allows only default visibility and no DLL storage"
        if self.dll_storage == "dllexport" and self.visibility == "hidden":
            return "what is dllexport cannot be hidden"
        if self.dll_storage == "dllimport" and (self.is_dso_local or self.visibility != "default"):
            return "what is dllimport has default visibility and is not dso_local"
        if self.comdat is not None and self.linkage in ("common", "available_externally", "extern_weak"):
            return f"what has {self.linkage} linkage cannot be in a comdat"
        return None


def with_keywords(header: Header, words: Collection[str]) -> Header:
    """A header with what words such as `dso_local`, `hidden` and `thread_local` say. Other words are passed over."""

    def chosen(choices: tuple[str, ...]) -> str | None:
        return next((word for word in words if word in choices), None)

    return header._replace(
        is_dso_local="dso_local" in words,
        visibility=chosen(VISIBILITIES) or "default",
        dll_storage=chosen(DLL_STORAGE),
        thread_local=(chosen(THREAD_LOCAL_MODES) or "generaldynamic") if "thread_local" in words else None,
        unnamed_addr=chosen(UNNAMED_ADDR),
        is_externally_initialized="externally_initialized" in words,
    )


def one_of(word: str, choices: tuple[str, ...], what: str) -> str:
    """`word`, if it is among the choices."""
    if word not in choices:
        raise IRError(f"{what} is one of {', '.join(choices)}; not {word!r}")
    return word


def checked_align(align: int | None) -> int | None:
    """`align`, if LLVM allows it."""
    if align is not None and (type(align) is not int or not 0 < align <= MAX_ALIGN or align.bit_count() != 1):
        raise IRError(f"an alignment is None or a power of two up to {MAX_ALIGN}, not {align!r}")
    return align


def checked_flag(flag: bool, what: str) -> bool:
    """`flag`, if it is a `bool`."""
    if not isinstance(flag, bool):
        raise IRError(f"{what} is True or False, not {flag!r}")
    return flag


def checked_text(text: str | None, what: str) -> str | None:
    """`text`, if it is a string; None for none or an empty one."""
    if text is not None and not isinstance(text, str):
        raise IRError(f"{what} is a str, not {text!r}")
    return text or None


def checked_convention(convention: str) -> str:
    """A calling convention as it is stored, with "" for C's."""
    if convention in ("", "ccc", "cc 0", "cc0"):
        return ""
    if not isinstance(convention, str) or not _CONVENTION.fullmatch(convention):
        raise IRError(f"{convention!r} is not a calling convention, as 'fastcc', 'coldcc' and 'cc 10' are")
    return convention
