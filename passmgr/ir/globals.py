"""Global variables, aliases, and the part of a function that its callers see.

Every assignment here is checked, printed and counted in the module's `revision`. Functions share globals, so to edit
one, or to ask for its users, is for module passes.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, cast

from passmgr.errors import IRError
from passmgr.ir.basics import header as rules
from passmgr.ir.basics.attribute_names import OF_FUNCTIONS, OF_RESULTS
from passmgr.ir.basics.attributes import Attributes, checked_attributes, checked_per_parameter
from passmgr.ir.basics.constants import Constant, ConstantExpr, globals_in, is_zero
from passmgr.ir.basics.header import Comdat, Header, checked_align, checked_flag, checked_text, one_of
from passmgr.ir.basics.spelling import read_name
from passmgr.ir.basics.types import I8, ArrayType, FunctionType, PointerType, Type, is_storable
from passmgr.ir.intrinsics import Intrinsic, find_intrinsic
from passmgr.ir.metadata import MDNode
from passmgr.ir.metadata.attachments import Attachments, checked_attachment

if TYPE_CHECKING:
    from passmgr.ir.instructions.instruction import Instruction
    from passmgr.ir.modules.module import Module

_INTERPOSABLE = ("weak", "linkonce", "common", "extern_weak")


class Global(Constant):
    """Something with a name in a module. As a value it is its address."""

    __slots__ = ("_definition", "_header", "_module", "_name", "_position", "_type")
    __match_args__ = ("name",)
    __setattr__ = object.__setattr__  # Unlike other constants, it can be edited.
    _LINKAGES: ClassVar[tuple[str, ...]] = rules.LINKAGES

    def __init__(self, module: Module, text: str, linkage: str, address_space: int) -> None:
        self._start(module, text, Header(linkage or "external"), address_space)

    @property
    def type(self) -> PointerType:  # type: ignore[override]
        """The type of its address."""
        return self._type

    @property
    def module(self) -> Module:
        """The module that it is in, or was removed from."""
        return self._module

    @property
    def name(self) -> str:
        """The name without its `@`; "" if it has only a number. To assign it is to call `Module.rename`."""
        self._module._note("name", self)
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self._module.rename(self, name)

    @property
    def is_declaration(self) -> bool:
        """Whether it is defined in another module."""
        return False

    @property
    def is_erased(self) -> bool:
        """True when it is not among its module's globals: removed, or a `Function.copy`."""
        return self._module._symbols.get(self._text) is not self

    # How the linker sees it

    @property
    def linkage(self) -> str:
        """`external`, `internal`, `private`, `linkonce_odr` and so on.

        As in LLVM, to make it `internal` or `private` also resets its visibility and DLL storage.
        """
        return self._header.linkage

    @linkage.setter
    def linkage(self, linkage: str) -> None:
        one_of(linkage, self._LINKAGES, f"the linkage of {self._text}")
        if linkage in rules.LOCAL_LINKAGES:
            self._edit(linkage=linkage, visibility="default", dll_storage=None, is_dso_local=False)
        else:
            self._edit(linkage=linkage, is_dso_local=self._header.is_dso_local or self.is_local)

    @property
    def is_local(self) -> bool:
        """Whether no other module can name it: its linkage is `internal` or `private`."""
        return self._header.linkage in rules.LOCAL_LINKAGES

    @property
    def is_interposable(self) -> bool:
        """Whether the linker or the loader may put a definition that behaves differently in its place."""
        header = self._header
        if header.linkage in _INTERPOSABLE:
            return True
        return not (header.is_dso_local or header.implies_dso_local) and self._module._semantic_interposition()

    @property
    def visibility(self) -> str:
        """`default`, `hidden` or `protected`."""
        return self._header.visibility

    @visibility.setter
    def visibility(self, visibility: str) -> None:
        self._edit(visibility=one_of(visibility, rules.VISIBILITIES, "visibility"))

    @property
    def dll_storage(self) -> str | None:
        """`dllimport`, `dllexport` or None."""
        return self._header.dll_storage

    @dll_storage.setter
    def dll_storage(self, storage: str | None) -> None:
        self._edit(dll_storage=None if storage is None else one_of(storage, rules.DLL_STORAGE, "DLL storage"))

    @property
    def is_dso_local(self) -> bool:
        """Whether it is sure to be in the same program or shared library. Linkage and visibility may imply that."""
        return self._header.is_dso_local or self._header.implies_dso_local

    @is_dso_local.setter
    def is_dso_local(self, flag: bool) -> None:
        if not checked_flag(flag, "is_dso_local") and self._header.implies_dso_local:
            raise IRError(f"the linkage or visibility of {self._text} makes it dso_local")
        self._edit(is_dso_local=flag and not self.is_local)

    @property
    def unnamed_addr(self) -> str | None:
        """`unnamed_addr` if its address means nothing, `local_unnamed_addr` if nothing to this module, or None."""
        return self._header.unnamed_addr

    @unnamed_addr.setter
    def unnamed_addr(self, word: str | None) -> None:
        self._edit(unnamed_addr=None if word is None else one_of(word, rules.UNNAMED_ADDR, "unnamed_addr"))

    @property
    def thread_local(self) -> str | None:
        """None, or the model: `generaldynamic` (which True stands for), `localdynamic`, `initialexec`, `localexec`."""
        return self._header.thread_local

    @thread_local.setter
    def thread_local(self, mode: str | bool | None) -> None:
        mode = "generaldynamic" if mode is True else mode or None
        self._edit(thread_local=mode and one_of(mode, rules.THREAD_LOCAL_MODES, "a thread-local mode"))

    @property
    def section(self) -> str | None:
        """The section of the object file that it goes in, or None for the usual one."""
        return self._header.section

    @section.setter
    def section(self, section: str | None) -> None:
        self._edit(section=checked_text(section, "a section"))

    @property
    def partition(self) -> str | None:
        """The loadable partition that it goes in, or None for the main one."""
        return self._header.partition

    @partition.setter
    def partition(self, partition: str | None) -> None:
        self._edit(partition=checked_text(partition, "a partition"))

    @property
    def comdat(self) -> Comdat | None:
        """The group that the linker keeps or drops it with. An alias has none of its own."""
        return self._header.comdat

    @comdat.setter
    def comdat(self, comdat: Comdat | None) -> None:
        if comdat is not None and not (isinstance(comdat, Comdat) and self._module._comdats.get(comdat.name) is comdat):
            raise IRError(f"{comdat!r} is not a comdat of this module: get one from `module.comdat(name)`")
        self._edit(comdat=comdat)

    @property
    def align(self) -> int | None:
        """Its alignment in bytes, or None to leave that to the target."""
        return self._header.align

    @align.setter
    def align(self, align: int | None) -> None:
        self._edit(align=checked_align(align))

    def has_keyword(self, word: str) -> bool:
        """Whether it is marked `dso_local`, `unnamed_addr`, `thread_local`, `externally_initialized` or the like."""
        header = self._header
        match word:
            case "dso_local":
                return header.is_dso_local
            case "thread_local":
                return header.thread_local is not None
            case "externally_initialized":
                return header.is_externally_initialized
            case "addrspace":
                return self._type.address_space != 0
        return word != "default" and word in (header.visibility, header.dll_storage, header.unnamed_addr)

    # Metadata

    @property
    def metadata(self) -> Mapping[str, str]:
        """The attachments, such as `{"dbg": "!5"}`. Of a kind that repeats, it has the first."""
        return Attachments({kind: self.get_metadata(kind) or "" for kind, _ in self._header.attachments})

    def get_metadata(self, kind: str) -> str | None:
        """The first node that is attached as `kind`, as text."""
        self._module._note("header", self)
        return next((node for each, node in self._header.attachments if each == kind), None)

    def attachment(self, kind: str) -> MDNode | None:
        """The first node that is attached as `kind`."""
        node = self.get_metadata(kind)
        return None if node is None else self._module.metadata.node(node)

    def attachments(self, kind: str) -> tuple[MDNode, ...]:
        """Every node that is attached as `kind`. A global may have several of `!type`, and a variable of `!dbg`."""
        self._module._note("header", self)
        return tuple([self._module.metadata.node(node) for each, node in self._header.attachments if each == kind])

    def set_metadata(self, kind: str, node: MDNode | str | None) -> None:
        """Attach a node in place of all of its kind, as `Instruction.set_metadata` does. None removes them."""
        present = self._header.attachments
        place = next((index for index, (each, _) in enumerate(present) if each == kind), len(present))
        kept = [pair for pair in present if pair[0] != kind]
        if node is not None:
            kept.insert(place, (kind, checked_attachment(self._module.metadata, kind, node)))
        self._edit(attachments=tuple(kept))

    def add_metadata(self, kind: str, node: MDNode | str) -> None:
        """Attach a node beside those of its kind."""
        added = kind, checked_attachment(self._module.metadata, kind, node)
        self._edit(attachments=(*self._header.attachments, added))

    # Uses

    @property
    def users(self) -> tuple[Instruction | Global, ...]:
        """What names it, also inside a constant, in the module's order. Metadata does not count.

        A user is an instruction, or a global whose initialiser, aliasee, personality, prefix or prologue names it.
        """
        self._module._note("everything", "the users of a global")
        self._module._require_whole_view(f"the users of {self._text}")
        return tuple(self._module._uses.users(self))

    @property
    def references(self) -> tuple[Global, ...]:
        """The globals that it is a user of, itself or through its body. A body that is still text stays so."""
        self._module._note("everything", "the references of a global")
        return tuple(self._module._uses.references(self))

    def replace_uses(self, new: Constant, where: Callable[[Instruction | Global], bool] | None = None) -> None:
        """Make every user name `new` instead, or only those that `where` accepts.

        Metadata and debug records follow when all uses are replaced. `new` keeps its own initialiser or aliasee.
        """
        self._module._replace({self: new}, where)

    def copy_attributes_from(self, model: Global) -> None:
        """Become like another global of the same kind in all but name, type, linkage, comdat, contents and metadata.

        A function takes the attributes of the result and of each parameter whose type is the same.
        """
        self._module._note("header", model)
        if model.__class__ is not self.__class__ or model._module is not self._module:
            raise IRError(f"{self._text} can take attributes only from a global of its own kind and module")
        own = self._header
        header = self._inherited(model)._replace(
            linkage=own.linkage, comdat=own.comdat, value=own.value, attachments=own.attachments
        )
        if self.is_local:
            header = header._replace(visibility="default", dll_storage=None, is_dso_local=False)
        self._edit(**header._asdict())

    # The bookkeeping behind every edit

    def _start(self, module: Module, text: str, header: Header, address_space: int) -> None:
        self._type = PointerType(address_space)
        self._module = module
        self._users = None
        self._header = header
        self._position = 0  # It grows along the module's list.
        self._definition: str | None = None  # What followed `@name = ` in the input, while that is still true.
        self._spell(text)

    def _spell(self, text: str) -> None:
        self._text, self._name = text, read_name(text[1:]) or ""

    def _inherited(self, model: Global) -> Header:
        return model._header

    def _edit(self, **fields: Any) -> None:
        old, new = self._header, self._header._replace(**fields)
        if new != old:
            problem = self._conflict(new)
            if problem is not None and problem != self._conflict(old):  # A flaw of the input is not this edit's.
                raise IRError(f"cannot change {self._text}: {problem}")
            self._set_header(new)

    def _set_header(self, header: Header) -> None:
        old, self._header, self._definition = self._header, header, None
        if not self.is_erased:
            self._module._header_changed(self, old)

    def _conflict(self, header: Header) -> str | None:
        return header.conflict()

    def _own(self, constant: Constant, what: str) -> Constant:
        """`constant`, if it can stand in this module outside any function."""
        if not isinstance(constant, Constant) or not is_storable(constant.type):
            raise IRError(f"{what} of {self._text} must be a constant that memory can hold, not {constant!r}")
        for named in globals_in(constant, Global):
            if named is not self and (named._module is not self._module or named.is_erased):
                raise IRError(f"{what} of {self._text} names {named._text}, which is not in its module")
        return constant


class GlobalVariable(Global):
    """A global variable. Make one with `Module.add_global` or `Module.declare_global`."""

    __slots__ = ("_value_type",)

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
        """For readers. `definition` is all that follows `@name = `, and is printed until something changes."""
        header = Header(linkage or "external", align=align, value=initializer, is_constant=is_constant)
        self._start(module, text, rules.with_keywords(header, re.findall(r"\w+", keywords)), address_space)
        self._value_type = value_type
        self._definition = definition or None

    @property
    def value_type(self) -> Type:
        """The type of what it holds. `replace_initializer` changes it."""
        return self._value_type

    @property
    def is_declaration(self) -> bool:
        """Whether it has no initialiser, and so is defined in another module."""
        return self._header.value is None

    @property
    def initializer(self) -> Constant | None:
        """What it holds when the program starts. To assign None makes it an `external` declaration."""
        self._module._note("header", self)
        value = self._header.value
        if callable(value):
            value = value()
            self._header = self._header._replace(value=value)
        return value

    @initializer.setter
    def initializer(self, value: Constant | None) -> None:
        if value is None:
            if not self.is_declaration:
                self._edit(value=None, linkage="external", comdat=None)
        elif self._own(value, "the initialiser").type is not self._value_type:
            raise IRError(f"{self._text} holds {self._value_type}, not {value.type}: use replace_initializer")
        else:
            self._define(value)

    def replace_initializer(self, value: Constant) -> None:
        """Give it an initialiser of any type, which becomes its `value_type`."""
        self._define(self._own(value, "the initialiser"))
        self._value_type = value.type

    @property
    def is_constant(self) -> bool:
        """Whether the program never writes to it."""
        return self._header.is_constant

    @is_constant.setter
    def is_constant(self, flag: bool) -> None:
        self._edit(is_constant=checked_flag(flag, "is_constant"))

    @property
    def is_externally_initialized(self) -> bool:
        """Whether something may change it before the program starts."""
        return self._header.is_externally_initialized

    @is_externally_initialized.setter
    def is_externally_initialized(self, flag: bool) -> None:
        self._edit(is_externally_initialized=checked_flag(flag, "is_externally_initialized"))

    @property
    def code_model(self) -> str | None:
        """`tiny`, `small`, `kernel`, `medium` or `large`; None for the module's."""
        return self._header.code_model

    @code_model.setter
    def code_model(self, model: str | None) -> None:
        self._edit(code_model=None if model is None else one_of(model, rules.CODE_MODELS, "a code model"))

    @property
    def attributes(self) -> Attributes:
        """Its attributes, such as `"bss-section"="name"`."""
        return self._header.attributes

    @attributes.setter
    def attributes(self, attributes: Iterable[str]) -> None:
        self._edit(attributes=checked_attributes(attributes, OF_FUNCTIONS, self._header.attributes))

    @property
    def constant_value(self) -> Constant | None:
        """The initialiser, if every load is sure to see it."""
        return self.initializer if self._is_fixed() else None

    def _is_fixed(self) -> bool:
        header = self._header
        fixed = header.is_constant and header.linkage != "appending" and not header.is_externally_initialized
        return fixed and not self.is_interposable

    def _define(self, value: Constant) -> None:
        header = self._header
        linkage = "external" if header.linkage == "extern_weak" else header.linkage
        imported = header.dll_storage == "dllimport" and linkage != "available_externally"
        self._edit(value=value, linkage=linkage, dll_storage=None if imported else header.dll_storage)

    def _conflict(self, header: Header) -> str | None:
        value, linkage = header.value, header.linkage
        if value is None:
            if linkage not in rules.DECLARATION_LINKAGES or header.comdat:
                return "a variable with no initialiser is external or extern_weak, and in no comdat"
        elif linkage == "extern_weak" or (header.dll_storage == "dllimport" and linkage != "available_externally"):
            return "only a declaration can be extern_weak or dllimport"
        elif linkage == "common" and (header.is_constant or callable(value) or not is_zero(value)):
            return "a common variable starts as zero and is not constant"
        elif linkage == "appending" and not callable(value) and not isinstance(value.type, ArrayType):
            return "an appending variable holds an array"
        return header.conflict()


class GlobalAlias(Global):
    """An `alias`, a second name for memory or code; or an `ifunc`. Make one with `Module.add_alias`."""

    __slots__ = ("_is_ifunc", "_value_type")
    _LINKAGES = rules.ALIAS_LINKAGES

    def __init__(self, module: Module, text: str, definition: str, linkage: str = "", address_space: int = 0) -> None:
        """For readers. `definition` is all that follows `@name = `, and is printed until something changes."""
        super().__init__(module, text, linkage, address_space)
        self._definition = definition or None
        self._is_ifunc = False
        self._value_type: Type = I8

    @property
    def is_ifunc(self) -> bool:
        """Whether the loader calls `aliasee` to learn which function this name stands for."""
        return self._is_ifunc

    @property
    def value_type(self) -> Type:
        """The type of the memory or the function that it names."""
        return self._value_type

    @property
    def aliasee(self) -> Constant:
        """The global, or the expression on one, that it stands for. Of an ifunc, the resolver."""
        self._module._note("header", self)
        return cast(Constant, self._header.value)

    @aliasee.setter
    def aliasee(self, aliasee: Constant) -> None:
        if self._own(aliasee, "the aliasee").type is not self._type:
            raise IRError(f"the aliasee of {self._text} must have type {self._type}, not {aliasee.type}")
        self._edit(value=aliasee)

    def has_keyword(self, word: str) -> bool:
        """As `Global.has_keyword`; also for `alias`, `ifunc` and a linkage other than `external`."""
        own = "ifunc" if self._is_ifunc else "alias", self._header.linkage
        return (word in own and word != "external") or super().has_keyword(word)

    def _conflict(self, header: Header) -> str | None:
        if header.section or header.align or (not self._is_ifunc and (header.comdat or header.attachments)):
            return "an alias has no section, alignment, comdat or metadata of its own"
        if not isinstance(header.value, Global | ConstantExpr):
            return "an aliasee is a global, or an expression on one"
        seen, pending = set(), [header.value]
        while pending:
            for named in globals_in(pending.pop(), GlobalAlias):
                if named is self:
                    return "it would be an alias of itself"
                if named not in seen:
                    seen.add(named)
                    pending.append(cast(Global, named.aliasee))
        return header.conflict()


class Callee(Global):
    """A function's signature and attributes."""

    __slots__ = ("_function_type", "_intrinsic")
    _LINKAGES = rules.FUNCTION_LINKAGES
    _function_type: FunctionType
    _intrinsic: Intrinsic | None

    @property
    def function_type(self) -> FunctionType:
        """Its signature, which never changes: a function with another one is a new function."""
        return self._function_type

    @property
    def convention(self) -> str:
        """The calling convention, or "" for C's. Each call states it too, and the two must agree."""
        return self._header.convention

    @convention.setter
    def convention(self, convention: str) -> None:
        self._edit(convention=rules.checked_convention(convention))

    @property
    def attributes(self) -> Attributes:
        """The function attributes. Assign `Attributes` or a list of words."""
        return self._header.attributes

    @attributes.setter
    def attributes(self, attributes: Iterable[str]) -> None:
        new = checked_attributes(attributes, OF_FUNCTIONS, self._header.attributes)
        self._edit(attributes=new, align=None if new.has("align") else self.align)

    @property
    def return_attributes(self) -> Attributes:
        """The attributes of the result."""
        return self._header.return_attributes

    @return_attributes.setter
    def return_attributes(self, attributes: Iterable[str]) -> None:
        self._edit(return_attributes=checked_attributes(attributes, OF_RESULTS, self._header.return_attributes))

    @property
    def parameter_attributes(self) -> tuple[Attributes, ...]:
        """The attributes of each parameter. To change those of one, assign `Argument.attributes`."""
        return self._header.parameter_attributes

    @parameter_attributes.setter
    def parameter_attributes(self, attributes: Iterable[Iterable[str]]) -> None:
        self._edit(parameter_attributes=checked_per_parameter(attributes, self._header.parameter_attributes))

    @property
    def align(self) -> int | None:
        """The alignment of its code in bytes, or None to leave that to the target."""
        written = self._header.attributes.get("align")  # LLVM also takes it among the attributes.
        return self._header.align or (int(written) if written else None)

    @align.setter
    def align(self, align: int | None) -> None:
        if checked_align(align) != self.align:
            self._edit(align=align, attributes=self._header.attributes.without("align"))

    @property
    def gc(self) -> str | None:
        """The name of its garbage collector's strategy."""
        return self._header.gc

    @gc.setter
    def gc(self, name: str | None) -> None:
        self._edit(gc=checked_text(name, "the name of a garbage collector"))

    @property
    def personality(self) -> Constant | None:
        """The function that handles its exceptions. A body with a pad or a `resume` needs one."""
        self._module._note("header", self)
        return self._header.personality

    @personality.setter
    def personality(self, value: Constant | None) -> None:
        self._edit(personality=None if value is None else self._own(value, "the personality"))

    @property
    def prefix(self) -> Constant | None:
        """Data that is placed just before its entry point."""
        self._module._note("header", self)
        return self._header.prefix

    @prefix.setter
    def prefix(self, value: Constant | None) -> None:
        self._edit(prefix=None if value is None else self._own(value, "the prefix"))

    @property
    def prologue(self) -> Constant | None:
        """Data that is placed at its entry point, and runs as code."""
        self._module._note("header", self)
        return self._header.prologue

    @prologue.setter
    def prologue(self, value: Constant | None) -> None:
        self._edit(prologue=None if value is None else self._own(value, "the prologue"))

    def _spell(self, text: str) -> None:
        super()._spell(text)
        self._intrinsic = find_intrinsic(self._name)

    def _conflict(self, header: Header) -> str | None:
        return "a function cannot be thread-local" if header.thread_local else header.conflict()

    def _inherited(self, model: Global) -> Header:
        ours, theirs, header = self._function_type, cast(Callee, model)._function_type, model._header
        parameters = list(self._header.parameter_attributes)
        for index, (own, other) in enumerate(zip(ours.parameters, theirs.parameters, strict=False)):
            if own is other:
                given = header.parameter_attributes[index]
                parameters[index] = given if ours.result is theirs.result else given.without("returned")
        result = (header if ours.result is theirs.result else self._header).return_attributes
        return header._replace(parameter_attributes=tuple(parameters), return_attributes=result)
