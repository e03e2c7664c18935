"""What the rest of passmgr may do to the IR, but a plugin may not. None of this is public.

Readers fill a module through it, and the manager saves, moves and rolls back bodies through it. So no other package
touches a private field of the IR.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from passmgr.ir.basics.constants import Constant
from passmgr.ir.basics.guard import put
from passmgr.ir.basics.header import Comdat, Header
from passmgr.ir.basics.types import StructType, Type
from passmgr.ir.basics.values import Local, Value
from passmgr.ir.functions.block import Block
from passmgr.ir.functions.body import Body, BodySource
from passmgr.ir.functions.function import Function
from passmgr.ir.globals import Global, GlobalAlias, GlobalVariable
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.instructions.phi import Phi
from passmgr.ir.metadata.mapping import replace_references
from passmgr.ir.modules.module import Module
from passmgr.ir.modules.uses import UseIndex
from passmgr.ir.text.global_text import format_preamble

# Bodies


def body_of(function: Function) -> Body:
    """The state of a function's body. Ask again after a rollback or `install_body`, which swap it."""
    return function._body


def install_body(function: Function, source: BodySource, argument_names: tuple[str, ...]) -> None:
    """Give a function a body that is parsed if anything looks at it. The caller counts the revision, if it is one."""
    function._swap_body(Body(function, source, argument_names))


def exchange(function: Function, twin: Function) -> None:
    """Swap the header and the body of a function with those of its copy. Unlike `restore`, this copies nothing."""
    header = function._header
    if twin._header != header:
        function._set_header(twin._header)
        twin._header = header
    function._body.trade_functions(twin._body)
    function.module._uses.body_changed(function)
    if twin._body.source is not None:
        function.module._uses.copy_made(twin)


@contextmanager
def watching(function: Function) -> Iterator[dict[Instruction, None]]:
    """Collect, in order, each instruction that is inserted, moved or changed. The caller may empty the collection."""
    journal: dict[Instruction, None] = {}
    function._journals += (journal,)
    try:
        yield journal
    finally:
        function._journals = tuple([each for each in function._journals if each is not journal])


@contextmanager
def watching_edges(function: Function) -> Iterator[dict[Block, None]]:
    """The same for each block that gains or loses an edge to a successor."""
    journal: dict[Block, None] = {}
    function._edge_journals += (journal,)
    try:
        yield journal
    finally:
        function._edge_journals = tuple([each for each in function._edge_journals if each is not journal])


def discard(instruction: Instruction) -> None:
    """Erase an instruction whatever still uses it, as when a whole group goes. The caller erases those users too."""
    instruction._discard()


def fill_phi(phi: Phi, values: Sequence[Value], blocks: Iterable[Block]) -> None:
    """Give a phi that has no entries all of them at once. No block may be listed twice."""
    phi._set_entries(list(values), list(blocks))
    phi._add_uses(values)
    phi._touch()


def use_counts(value: Local) -> Mapping[Instruction, int]:
    """Each user of a value, with how many of its operands are that value. It changes as the IR does."""
    return value._users


def clear_users(value: Local) -> None:
    """Forget the users of an argument, when the body that they were in could not be read."""
    value._users.clear()


# Modules


def edit_count(module: Module) -> int:
    """How many of the module's revisions were not mere additions, and so can matter to any function."""
    return module._edits


def rename_count(module: Module) -> int:
    """It grows whenever a name may have come to mean another global, or none."""
    return module._renames


def set_confined(module: Module, is_confined: bool) -> bool:
    """Say whether a pass is running that may not ask for `Global.users`. Return what was said before."""
    before = module._is_confined
    put(module, "_is_confined", is_confined)
    return before


class ModuleCheckpoint:
    """Tells what has happened outside the bodies since it was made, and takes additions out again. It is free."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._globals = len(module._added)
        self._nodes = len(module.metadata._added)
        self._edits = len(module._edited)

    @property
    def added(self) -> list[Global]:
        """The globals that were added, and are still there."""
        return [item for item in self.module._added[self._globals :] if not item.is_erased]

    @property
    def added_nodes(self) -> list[tuple[str, str, bool]]:
        """The number and the text of each metadata node that was added, and whether an equal node is the same one."""
        table = self.module.metadata
        return [(node, table[node], table._uniqued.get(table[node]) == node) for node in table._added[self._nodes :]]

    @property
    def edited(self) -> list[Global | None]:
        """The older globals that were changed, renamed or removed. None stands for any other edit, as of metadata."""
        added = set(self.module._added[self._globals :])
        return [item for item in dict.fromkeys(self.module._edited[self._edits :]) if item not in added]

    def remove_additions(self) -> None:
        """Take out the globals and nodes that were added. Nothing that stays may name them."""
        module, metadata = self.module, self.module.metadata
        for item in self.added:
            module._drop(item)
        added = set(module._added[self._globals :])
        module._edited[self._edits :] = [item for item in module._edited[self._edits :] if item not in added]
        del module._added[self._globals :]
        # Their numbers are not used again, so nothing that was remembered about a node can be taken for another's.
        while len(metadata._added) > self._nodes:
            metadata._uniqued.pop(metadata._nodes.pop(metadata._added.pop()), None)


def add_nodes(module: Module, nodes: Sequence[tuple[str, str, bool]]) -> dict[str, str]:
    """Add the `added_nodes` of another copy of the module, and return the number that each got here."""
    table, numbers = module.metadata, dict[str, str]()

    def renumbered(text: str) -> str:
        return replace_references(text, lambda node: numbers.get(node, node))

    for node, text, is_uniqued in nodes:
        numbers[node] = table.add(renumbered(text)) if is_uniqued else table._reserve()
    for node, text, is_uniqued in nodes:
        if not is_uniqued:  # It may name a later node.
            table._define(numbers[node], renumbered(text))
    return numbers


def spelled(module: Module, text: str) -> Global | None:
    """The global that is spelled so, with its `@`."""
    return module._symbols.get(text)


def take_over(module: Module, other: Module) -> None:
    """Give a module the contents of another, which is of no use afterwards."""
    names = "_path", "revision", "_edits", "_structural_edits", "_wide_edits", "_renames", "_added", "_edited"
    kept = {name: vars(module)[name] for name in names}
    vars(module).update(vars(other), _format_data=module._format_data | other._format_data, **kept)
    for item in module._symbols.values():
        item._module = module
    for comdat in module._comdats.values():
        comdat._on_edit = module._changed
    module.metadata._on_edit, module._interposition, module._uses = module._changed, None, UseIndex(module)
    module._renames += 1
    module._changed()


def format_data(module: Module) -> dict[str, object]:
    """What each format keeps in order to read more of a module, or to write it back."""
    return module._format_data


def contents(module: Module) -> list[str | Global]:
    """The globals, and the lines of text round them but for metadata, in the order that they are printed."""
    return [*format_preamble(module), *module._contents()]


def retain(module: Module, keeps: Callable[[str], bool]) -> None:
    """Drop the globals, types, attribute groups and numbered nodes whose spellings are not kept, whatever names them.

    The source's name, the assembly and the summaries go too.
    """
    for item in module.globals:
        if not keeps(item.text):
            module._drop(item)
    module._items = [
        item
        for item in module._contents()
        if not isinstance(item, str) or (item.startswith("attributes") and keeps(item.split()[1].partition("=")[0]))
    ]
    module._types = {name: type for name, type in module._types.items() if keeps(name)}
    module.metadata._nodes = {node: text for node, text in module.metadata._nodes.items() if keeps(node)}
    module._stated.pop("source_filename", None)
    module._assembly = ()
    module._changed()


# For readers


def new_variable(module: Module, text: str, header: Header, type: Type, space: int, definition: str) -> GlobalVariable:
    """A variable that is not in the module yet. `definition` is printed until something changes."""
    made = object.__new__(GlobalVariable)
    made._start(module, text, header, space)
    made._value_type, made._definition = type, definition
    return made


def new_alias(
    module: Module, text: str, header: Header, type: Type, space: int, definition: str, is_ifunc: bool
) -> GlobalAlias:
    """An alias that is not in the module yet."""
    made = GlobalAlias(module, text, definition, "", space)
    made._header, made._value_type, made._is_ifunc = header, type, is_ifunc
    return made


def header_of(item: Global) -> Header:
    """All that is said of a global besides its name and its body."""
    return item._header


def set_header(item: Global, header: Header) -> None:
    """Change a header, with no check. It counts as an edit if it is one."""
    if header != item._header:
        item._set_header(header)


def complete_header(item: Global, header: Header) -> None:
    """Give a global that is being read the constants of its header, which may name globals that come later."""
    item._header = header


def fill_struct(type: StructType, fields: tuple[Type, ...], packed: bool) -> None:
    """Give a named struct its fields. The reader checks afterwards that it does not contain itself."""
    type._fill(fields, packed)


def new_struct(text: str) -> StructType:
    """An opaque struct that is spelled `text`."""
    return StructType._named(text)


class Tables:
    """A module's tables, for a reader to look into and to fill. Nothing that is done here counts as an edit."""

    __slots__ = ("_module",)

    def __init__(self, module: Module) -> None:
        self._module = module

    @property
    def symbols(self) -> Mapping[str, Global]:
        """The globals by spelling, with the `@`."""
        return self._module._symbols

    @property
    def types(self) -> dict[str, Type]:
        """The named types by spelling, with the `%`."""
        return self._module._types

    @property
    def comdats(self) -> Mapping[str, Comdat]:
        """The comdats by name."""
        return self._module._comdats

    @property
    def nodes(self) -> dict[str, str]:
        """The text of each numbered metadata node, in the order that they are printed."""
        return self._module._metadata._nodes

    @property
    def named_metadata(self) -> dict[str, tuple[str, ...]]:
        """The nodes that each name lists, as text."""
        return self._module._metadata._named

    def add(self, item: Global | str) -> None:
        """Append a global, or the text of an attribute group or a summary."""
        if isinstance(item, str):
            self._module._items.append(item)
        else:
            self._module._enter(item)

    def add_comdat(self, name: str, selection: str) -> None:
        """Define a comdat."""
        self._module._comdats[name] = Comdat(name, selection, self._module._changed)

    def state(self, what: str, text: str) -> None:
        """Set the "source_filename", the "datalayout" or the "triple". A bad layout raises `IRError`."""
        self._module._set_stated(self._module._stated | {what: text})

    def set_assembly(self, lines: Iterable[str]) -> None:
        """Set the lines of `module asm`."""
        self._module._assembly = tuple(lines)

    def set_debug_intrinsics(self, as_calls: bool) -> None:
        """Say whether debug records are to be printed as calls of `llvm.dbg.*`."""
        self._module._debug_intrinsics = as_calls

    def set_rereader(self, read_again: Callable[[], Module]) -> None:
        """Say how to get the module as the input had it, so that the verifier can tell which flaws came with it."""
        self._module._read_again = read_again

    def set_constant_reader(self, read: Callable[[str], Constant]) -> None:
        """Say how to read a constant that is an operand of metadata."""
        self._module._metadata._read_constant = read
