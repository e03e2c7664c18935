"""The variables through which a module speaks to the linker: `llvm.used`, `llvm.global_ctors` and their kin."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from passmgr.errors import IRError
from passmgr.ir.basics.constants import Constant, ConstantAggregate, ConstantExpr, ConstantInt, Null
from passmgr.ir.basics.types import I32, PTR, ArrayType, StructType
from passmgr.ir.globals import Global, GlobalVariable

if TYPE_CHECKING:
    from passmgr.ir.modules.module import Module


class Structor(NamedTuple):
    """A function that runs before `main` or at exit. It is left out if the linker drops the global `data`."""

    function: Constant
    priority: int = 65535
    data: Constant | None = None


def read_used(module: Module, name: str) -> tuple[Global, ...]:
    """The globals that the variable `name` lists."""
    found = []
    for entry in _entries(module, name):
        while isinstance(entry, ConstantExpr):
            entry = entry.operands[0]
        if isinstance(entry, Global):
            found.append(entry)
    return tuple(found)


def write_used(module: Module, name: str, items: Iterable[Global]) -> None:
    """Have the variable `name` list these globals, each once."""
    listed = list(dict.fromkeys(items))
    for item in listed:
        if not isinstance(item, Global) or not item.name:
            raise IRError(f"{name} lists globals that have names, not {item!r}")
    entries = [item if item.type is PTR else ConstantExpr(PTR, "addrspacecast", (item,)) for item in listed]
    if variable := _set_entries(module, name, entries):
        variable.section = "llvm.metadata"


def read_structors(module: Module, name: str) -> tuple[Structor, ...]:
    """The entries of the variable `name`. One with no function is left out."""
    found = []
    for entry in _entries(module, name):
        match entry.parts:
            case (ConstantInt(priority), function, *rest) if not isinstance(function, Null):
                found.append(Structor(function, priority, rest[0] if rest and not isinstance(rest[0], Null) else None))
    return tuple(found)


def write_structors(module: Module, name: str, structors: Iterable[Structor | Constant]) -> None:
    """Have the variable `name` hold these entries. A bare function has the default priority."""
    entries = []
    for given in structors:
        function, priority, data = given if isinstance(given, Structor) else Structor(given)
        if not isinstance(function, ConstantExpr | Global) or isinstance(function, GlobalVariable):
            raise IRError(f"{name} lists functions, not {function!r}")
        if not isinstance(priority, int) or not 0 <= priority < 1 << 32:
            raise IRError(f"a priority is a number from 0 to 65535, not {priority!r}")
        fields = (ConstantInt(I32, priority), function, data or Null())
        entries.append(ConstantAggregate(StructType([field.type for field in fields]), fields))
    _set_entries(module, name, entries)


def _entries(module: Module, name: str) -> tuple[Constant, ...]:
    variable = module.get(name)
    return variable.initializer.parts if isinstance(variable, GlobalVariable) and variable.initializer else ()


def _set_entries(module: Module, name: str, entries: Sequence[Constant]) -> GlobalVariable | None:
    variable = module.get(name)
    if variable is not None and not isinstance(variable, GlobalVariable):
        raise IRError(f"{variable.text} is not a variable")
    if not entries:
        if variable is not None:
            module.remove(variable)
        return None
    value = ConstantAggregate(ArrayType(entries[0].type, len(entries)), entries)
    if variable is None:
        return module.add_global(name, value, linkage="appending")
    variable.replace_initializer(value)
    variable.linkage = "appending"
    return variable
