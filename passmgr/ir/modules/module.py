"""Modules: the target, named types, globals, functions and metadata of one file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from passmgr.errors import IRError
from passmgr.ir.basics.attribute_names import OF_FUNCTIONS
from passmgr.ir.basics.attributes import Attributes, checked_attributes
from passmgr.ir.basics.constants import Constant, ConstantInt, ConstantString, Null, zero
from passmgr.ir.basics.header import Comdat, Header, checked_text
from passmgr.ir.basics.notebook import highlighted
from passmgr.ir.basics.spelling import spell_name
from passmgr.ir.basics.types import I8, I32, FunctionType, PointerType, StructType, Type, is_storable
from passmgr.ir.functions.function import Function
from passmgr.ir.globals import Global, GlobalAlias, GlobalVariable
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.layout import DataLayout
from passmgr.ir.metadata import Metadata
from passmgr.ir.modules import special_lists
from passmgr.ir.modules.replacing import follow_in_metadata, replace_constants
from passmgr.ir.modules.special_lists import Structor
from passmgr.ir.modules.uses import UseIndex

_G = TypeVar("_G", bound=Global)


class Module:
    """One file of IR. `str(module)` is its LLVM text.

    `revision` grows when anything outside the bodies changes; edits of bodies count in their functions.
    """

    def __init__(self, path: str = "<module>") -> None:
        self._path = path
        self._reads: dict[tuple[Any, ...], Any] | None = None  # See reads.py.
        self._unnoted: list[int] | None = None  # While a stage is cached: see line_numbers.py.
        self.revision = 0
        self._edits = 0  # The revisions that were not mere additions, and so can matter to any function.
        self._structural_edits = 0  # Those of them that can make a body invalid.
        self._wide_edits = 0  # Those of these that can do so to any body, and not only to the users of one global.
        self._reshaped: dict[Global, None] = {}  # The globals of the others, until their users are marked.
        self._renames = 0  # The edits after which a name may mean another global.
        self._added: list[Global] = []  # Every global that was added since the module was read.
        self._edited: list[Global | None] = []  # What each edit changed; None for anything but a global.
        self._is_confined = False  # Whether a pass is running that must not depend on other functions' bodies.
        self._layout = DataLayout.for_module("")
        self._stated: dict[str, str] = {}  # "source_filename", "datalayout" and "triple", in the order of the text.
        self._assembly: tuple[str, ...] = ()
        self._types: dict[str, Type] = {}  # By spelling, with the `%`: named structs, and aliases of other types.
        self._comdats: dict[str, Comdat] = {}
        self._metadata = Metadata()
        self._metadata._on_edit = self._changed
        self._items: list[str | Global] = []  # Globals, and the text of attribute groups and summaries, in order.
        self._symbols: dict[str, Global] = {}  # By spelling, with the `@`.
        self._positions = 0
        self._removed = False  # Whether `_items` still holds a global that is no longer a symbol.
        self._uses = UseIndex(self)
        self._debug_intrinsics = False  # Print debug records as calls of `llvm.dbg.*`, as the input did.
        self._interposition: tuple[int, bool] | None = None  # With the `_edits` that it holds for.
        self._read_again: Callable[[], Module] | None = None  # The reader's: the module as the input had it.
        self._verifier_memo: Any = None
        self._format_data: dict[str, object] = {}  # What a format keeps in order to write the module back.

    if not TYPE_CHECKING:  # A type checker would take this to mean that any attribute can be assigned.

        def __setattr__(self, name, value):
            if name[0] != "_" and name != "revision" and not hasattr(Module, name):
                raise AttributeError(f"a Module has no '{name}' to assign", name=name, obj=self)
            object.__setattr__(self, name, value)

    # The target and the source

    @property
    def path(self) -> str:
        """The file that it was read from, for messages."""
        self._note("path")
        return self._path

    @path.setter
    def path(self, path: str) -> None:
        self._path = path

    @property
    def triple(self) -> str:
        """The target, such as "x86_64-pc-linux-gnu"; "" if none is stated."""
        return self._stated.get("triple", "")

    @triple.setter
    def triple(self, triple: str) -> None:
        self._state("triple", triple)

    @property
    def layout(self) -> DataLayout:
        """The sizes and alignments of types. Assign a `DataLayout` or its text."""
        return self._layout

    @layout.setter
    def layout(self, layout: DataLayout | str) -> None:
        self._state("datalayout", layout.text if isinstance(layout, DataLayout) else layout)

    @property
    def source_filename(self) -> str:
        """The name of the file that was compiled; "" if none is stated."""
        self._note("source_filename")
        return self._stated.get("source_filename", "")

    @source_filename.setter
    def source_filename(self, name: str) -> None:
        self._state("source_filename", name)

    @property
    def assembly(self) -> str:
        """The module's inline assembly, with a newline after each line."""
        self._note("assembly")
        return "".join([line if line.endswith("\n") else line + "\n" for line in self._assembly])

    @assembly.setter
    def assembly(self, text: str) -> None:
        given = checked_text(text, "a module's assembly")
        self._assembly = tuple(given.removesuffix("\n").split("\n")) if given else ()
        self._changed()

    @property
    def metadata(self) -> Metadata:
        """Its metadata nodes, named metadata and flags."""
        return self._metadata

    # Finding globals

    @property
    def globals(self) -> tuple[Global, ...]:
        """Every variable, alias and function, in order."""
        return self._all(Global)

    @property
    def functions(self) -> tuple[Function, ...]:
        """Definitions and declarations, in order."""
        return self._all(Function)

    @property
    def definitions(self) -> tuple[Function, ...]:
        """The functions that have a body."""
        return tuple([function for function in self.functions if not function.is_declaration])

    @property
    def variables(self) -> tuple[GlobalVariable, ...]:
        """The global variables, in order."""
        return self._all(GlobalVariable)

    @property
    def aliases(self) -> tuple[GlobalAlias, ...]:
        """The aliases and ifuncs, in order."""
        return self._all(GlobalAlias)

    def get(self, name: str) -> Global | None:
        """The function, variable or alias of this name, given without its `@`."""
        text = "@" + spell_name(name)
        self._note("symbol", text)
        return self._symbols.get(text)

    def function(self, name: str) -> Function:
        """The function of this name. It is an error if there is none."""
        found = self.get(name)
        if not isinstance(found, Function):
            raise IRError(f"the module has no function named '{name}'")
        return found

    # Adding globals

    def declare(self, name: str, type: FunctionType, attributes: Iterable[str] = ()) -> Function:
        """The function of this name, declared first if the module has none. A function pass may call this."""
        found = self._symbols.get("@" + spell_name(_checked_name(name)))
        wanted = attributes if isinstance(attributes, str | Attributes) else tuple(attributes)
        if found is None:
            found = self._new_function(name, type)
            found._header = found._header._replace(attributes=checked_attributes(wanted, OF_FUNCTIONS))
            self._add(found)
        if not isinstance(found, Function) or found.function_type is not type:
            raise IRError(f"the module already has a '{name}' that is not a function of type {type}")
        self._note("declare", found, (wanted,) if isinstance(wanted, str) else tuple(wanted))
        return found

    def declare_global(
        self, name: str, type: Type, *, constant: bool = False, thread_local: str | bool | None = None
    ) -> GlobalVariable:
        """The variable of this name, declared first as `external` if the module has none."""
        found = self.get(_checked_name(name))
        if found is None:
            made = self._new_variable(name, type, 0)
            made.is_constant, made.thread_local = constant, thread_local
            return self._add(made)
        if not isinstance(found, GlobalVariable) or found.value_type is not type:
            raise IRError(f"the module already has a '{name}' that is not a variable of type {type}")
        if bool(found.thread_local) != bool(thread_local):
            raise IRError(f"the module already has a '{name}' that is {'not ' * bool(thread_local)}thread-local")
        return found

    def add_function(self, name: str, type: FunctionType, linkage: str = "internal") -> Function:
        """A new function, for the caller to fill with blocks. A name that is taken gets a suffix."""
        made = self._new_function(name, type)
        made.linkage = linkage or "external"
        return self._add(made)

    def add_global(
        self,
        name: str,
        initializer: Constant | Type,
        *,
        constant: bool = False,
        linkage: str = "internal",
        address_space: int = 0,
    ) -> GlobalVariable:
        """A new variable; given only a type, it starts as zero. A name that is taken gets a suffix."""
        if not isinstance(initializer, Constant | Type):
            raise IRError(f"a variable starts from a constant or a type, not {initializer!r}")
        made = self._new_variable(
            name, initializer if isinstance(initializer, Type) else initializer.type, address_space
        )
        made.initializer = zero(initializer) if isinstance(initializer, Type) else initializer
        made.is_constant, made.linkage = bool(constant), linkage or "external"
        return self._add(made)

    def add_string(self, text: str | bytes, name: str = ".str") -> GlobalVariable:
        """A new constant that holds a C string."""
        if not isinstance(text, str | bytes | bytearray):
            raise IRError(f"a string is made from a str or bytes, not {text!r}")
        data = text.encode("utf-8", "surrogateescape") if isinstance(text, str) else bytes(text)
        return self.add_global(name, ConstantString(data + b"\0"), constant=True, linkage="private")

    def add_alias(
        self, name: str, aliasee: Constant, type: Type | None = None, *, linkage: str = "external", ifunc: bool = False
    ) -> GlobalAlias:
        """A second name for a global, or for a place in one. A name that is taken gets a suffix.

        `type` is that of the memory or the function, by default the aliasee's. With `ifunc`, the aliasee is a
        resolver, and `type` is that of the function whose address it returns.
        """
        if not isinstance(aliasee, Constant) or not isinstance(aliasee.type, PointerType):
            raise IRError(f"an aliasee is a global, or an expression on one; not {aliasee!r}")
        if ifunc and not isinstance(type, FunctionType):
            raise IRError("an ifunc needs the type of the function that its resolver returns")
        made = GlobalAlias(self, self._fresh(name), "", "", aliasee.type.address_space)
        own = aliasee.function_type if isinstance(aliasee, Function) else getattr(aliasee, "value_type", I8)
        made._is_ifunc, made._value_type = ifunc, type or own
        made._header = Header(value=made._own(aliasee, "the aliasee"))
        if problem := made._conflict(made._header):
            raise IRError(f"cannot add {made.text}: {problem}")
        made.linkage = linkage
        if isinstance(aliasee, Global) and not ifunc:
            made.thread_local = aliasee.thread_local
        return self._add(made)

    # Named types and comdats

    @property
    def struct_types(self) -> tuple[StructType, ...]:
        """The named struct types, in order."""
        self._note("everything", "the list of types")
        return tuple([type for name, type in self._types.items() if isinstance(type, StructType) and type.text == name])

    def parse_type(self, text: str) -> Type:
        """The type that some text stands for here, such as the argument of a `byval` attribute."""
        self._note("type", text)
        return self._metadata._constant(f"{text} poison").type

    def add_struct_type(self, name: str, fields: Iterable[Type] | None = None, packed: bool = False) -> StructType:
        """A new named struct type, which is opaque if it is given no fields. A name that is taken gets a suffix."""
        made = StructType._named(_unique("%", _checked_name(name), self._types))
        if fields is not None:
            made._define(fields, packed)
        self._types[made.text] = made
        self._changed()
        return made

    def define_struct_type(self, type: StructType, fields: Iterable[Type], packed: bool = False) -> None:
        """Give fields to one of the module's opaque struct types."""
        if self._types.get(type.text) is not type or not type.opaque:
            raise IRError(f"{type} is not an opaque struct type of this module")
        type._define(fields, packed)
        self._layout = DataLayout.for_module(self._stated.get("datalayout", ""), self.triple)  # It remembers sizes.
        self._changed()

    @property
    def comdats(self) -> tuple[Comdat, ...]:
        """The comdats that have members, in order."""
        self._note("everything", "the list of comdats")
        return tuple([comdat for comdat in self._comdats.values() if comdat._members])

    def comdat(self, name: str) -> Comdat:
        """The comdat of this name, given without its `$`. If the module has none, it is made, with selection `any`."""
        self._note("everything", "a comdat by its name")
        if _checked_name(name) not in self._comdats:
            self._comdats[name] = Comdat(name, "any", self._changed)
        return self._comdats[name]

    # The lists that the linker reads

    @property
    def used(self) -> tuple[Global, ...]:
        """`llvm.used`: the globals that both the compiler and the linker must keep. Add one with `+= (item,)`."""
        return special_lists.read_used(self, "llvm.used")

    @used.setter
    def used(self, items: Iterable[Global]) -> None:
        special_lists.write_used(self, "llvm.used", items)

    @property
    def compiler_used(self) -> tuple[Global, ...]:
        """`llvm.compiler.used`: the globals that the compiler must keep, though the linker need not."""
        return special_lists.read_used(self, "llvm.compiler.used")

    @compiler_used.setter
    def compiler_used(self, items: Iterable[Global]) -> None:
        special_lists.write_used(self, "llvm.compiler.used", items)

    @property
    def constructors(self) -> tuple[Structor, ...]:
        """`llvm.global_ctors`: what runs before `main`, lowest priority first."""
        return special_lists.read_structors(self, "llvm.global_ctors")

    @constructors.setter
    def constructors(self, entries: Iterable[Structor | Function]) -> None:
        special_lists.write_structors(self, "llvm.global_ctors", entries)

    @property
    def destructors(self) -> tuple[Structor, ...]:
        """`llvm.global_dtors`: what runs at exit, highest priority first."""
        return special_lists.read_structors(self, "llvm.global_dtors")

    @destructors.setter
    def destructors(self, entries: Iterable[Structor | Function]) -> None:
        special_lists.write_structors(self, "llvm.global_dtors", entries)

    def add_constructor(self, function: Function, priority: int = 65535) -> None:
        """Have a `void ()` function run before `main`."""
        self.constructors = (*self.constructors, Structor(function, priority))

    def add_destructor(self, function: Function, priority: int = 65535) -> None:
        """Have a `void ()` function run at exit."""
        self.destructors = (*self.destructors, Structor(function, priority))

    # Uses. Each of these costs the uses of the global, not the module.

    def users_of(self, target: Global) -> list[Instruction]:
        """The instructions that name a global, also inside a constant. `Global.users` also lists other globals."""
        self._note("everything", "the users of a global")
        return [user for user in self._uses.users(target) if isinstance(user, Instruction)]

    def is_used(self, target: Global) -> bool:
        """Whether anything but its own definition names a global. Metadata does not count."""
        self._note("is used", target)
        reads, self._reads = self._reads, None  # The index looks at whichever bodies it has yet to take in.
        try:
            return self._uses.is_used(target)
        finally:
            self._reads = reads

    def replace_globals(self, replacements: Mapping[Global, Constant]) -> None:
        """`Global.replace_uses` for many at once, so that a table that names them all is rebuilt only once."""
        self._replace(dict(replacements.items()), None)

    def rename(self, target: Global, name: str) -> None:
        """Rename a global, wherever it is mentioned. Its comdat keeps its name."""
        self._require(target)
        if not isinstance(name, str) or not name or "\0" in name or self.get(name) not in (None, target):
            raise IRError(f"cannot rename {target.text} to '{name}': the name is empty or taken")
        old, new = target.text, "@" + spell_name(name)
        if old == new:
            return
        observers = self._uses.release(target)
        del self._symbols[old]
        self._symbols[new] = target
        target._spell(new)
        target._definition = None  # A bare `comdat` in it means the one with the old name.
        follow_in_metadata(self, observers, {old: new}, {})
        self._renames += 1
        self._changed(target, is_structural="llvm." in old or "llvm." in new)

    def remove(self, target: Global) -> None:
        """Remove a global that nothing uses. Metadata that named it names null instead."""
        self._require(target)
        if self.is_used(target):
            raise IRError(f"cannot remove {target.text}: it is still used")
        observers = self._uses.release(target, with_own_body=False)
        follow_in_metadata(self, observers, {target.text: "null"}, {target: Null(target.type)})
        self._drop(target)
        self._changed(target, is_structural=False)  # No body uses it.

    def __str__(self) -> str:
        self._note("everything", "the module's text")
        from passmgr.ir.text.printing import format_module

        return format_module(self)

    def _repr_html_(self) -> str:
        return highlighted(str(self))

    def __repr__(self) -> str:
        return f"<module {self.path}>"

    # The bookkeeping behind every edit

    def _note(self, *read: object) -> None:
        if self._reads is not None:
            self._reads[read] = None

    def _contents(self) -> list[str | Global]:
        if self._removed:
            self._items = [item for item in self._items if isinstance(item, str) or not item.is_erased]
            self._removed = False
        return self._items

    def _all(self, kind: type[_G]) -> tuple[_G, ...]:
        self._note("everything", "a list of the module's globals")
        return tuple([item for item in self._contents() if isinstance(item, kind)])

    def _new_function(self, name: str, type: FunctionType) -> Function:
        if not isinstance(type, FunctionType):
            raise IRError(f"the function '{name}' needs a FunctionType, not {type!r} (see declare_global)")
        return Function(self, self._fresh(name), type, address_space=self._layout.program_address_space)

    def _new_variable(self, name: str, type: Type, address_space: int) -> GlobalVariable:
        if not is_storable(type):
            raise IRError(f"the variable '{name}' cannot have type {type}")
        return GlobalVariable(self, self._fresh(name), "", type, address_space=address_space)

    def _enter(self, item: Global) -> None:
        self._items.append(item)
        self._symbols[item._text] = item
        item._position = self._positions = self._positions + 1
        if item._header.comdat is not None:
            item._header.comdat._members[item] = item._position

    def _add(self, item: _G) -> _G:
        self._enter(item)
        self._added.append(item)
        self._uses.header_changed(item)
        if isinstance(item, Function):
            self._uses.body_changed(item)
        self.revision += 1
        return item

    def _drop(self, item: Global) -> None:
        del self._symbols[item.text]
        if item._header.comdat is not None:
            del item._header.comdat._members[item]
        self._uses.forget(item)
        self._removed = True
        self._renames += 1

    def _header_changed(self, item: Global, old: Header) -> None:
        new = item._header
        if old.comdat is not new.comdat:
            if old.comdat is not None:
                del old.comdat._members[item]
            if new.comdat is not None:
                new.comdat._members[item] = item._position
        if old.attachments is not new.attachments or old.constants() != new.constants():
            self._uses.header_changed(item)
        self._changed(item, is_structural=not new.differs_only_in_promises(old))

    def _changed(self, item: Global | None = None, is_structural: bool = True) -> None:
        self.revision += 1
        self._edits += 1
        self._edited.append(item)
        if is_structural:
            self._structural_edits += 1
            if item is None:
                self._wide_edits += 1
            else:
                self._reshaped[item] = None

    def _doubt_users(self) -> None:
        """Have the verifier look again at the bodies of the reshaped globals, and at those that name them."""
        while self._reshaped:
            item = self._reshaped.popitem()[0]
            for each in (item, *self._uses.users_beside(item, ())):
                if isinstance(each, Function):
                    each._body.verified = None

    def _replace(self, new: Mapping[Constant, Constant], where: Callable[[Instruction | Global], bool] | None) -> None:
        replace_constants(self, new, where)

    def _state(self, what: str, text: str) -> None:
        given = checked_text(text, f"a module's {what}")
        if given == (self._stated.get(what) or None):
            return
        self._set_stated({key: value for key, value in (self._stated | {what: given}).items() if value is not None})
        self._changed()

    def _set_stated(self, stated: dict[str, str]) -> None:
        self._layout = DataLayout.for_module(stated.get("datalayout", ""), stated.get("triple", ""))
        self._stated = stated

    def _require(self, target: Global) -> None:
        if not isinstance(target, Global) or self._symbols.get(target.text) is not target:
            raise IRError(f"{getattr(target, 'text', repr(target))} is not in this module")

    def _require_whole_view(self, what: str) -> None:
        if self._is_confined:
            raise IRError(f"only a module pass may ask for {what}: other functions change while this pass runs")

    def _fresh(self, name: str) -> str:
        return _unique("@", _checked_name(name), self._symbols)

    def _semantic_interposition(self) -> bool:
        if self._interposition is None or self._interposition[0] != self._edits:
            flag = self.metadata.flags.get("SemanticInterposition")
            self._interposition = self._edits, flag is not None and flag.value is not ConstantInt(I32, 0)
        return self._interposition[1]


def _checked_name(name: str) -> str:
    if not isinstance(name, str) or not name or "\0" in name:
        raise IRError(f"a new global needs a name, which is a str with no NUL in it; not {name!r}")
    return name


def _unique(sigil: str, name: str, taken: Mapping[str, object]) -> str:
    text, suffix = sigil + spell_name(name), len(taken)
    while text in taken:
        text, suffix = sigil + spell_name(f"{name}.{suffix}"), suffix + 1
    return text
