"""How a function's values are spelled: unnamed ones are numbered, and names that clash get a suffix."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from passmgr.ir.basics.constants import Constant
from passmgr.ir.basics.spelling import is_bare_name, quote, read_name, spell_name
from passmgr.ir.basics.types import VOID
from passmgr.ir.basics.values import Local, Value

if TYPE_CHECKING:
    from passmgr.ir.functions.function import Function


class Names(dict[Value, str]):
    """`Names(function)[value]` is `%x`, `%3`, `@g` or `42`, as the function would be printed now."""

    __slots__ = ()

    def __init__(self, function: Function | None = None, *, name_addresses: bool = False) -> None:
        """With `name_addresses`, a block whose address is taken gets a name rather than a number."""
        if function is None:
            return
        values: list[Local] = list(function.arguments)
        for block in function.blocks:
            values.append(block)
            values += block.instructions
        number = 0
        taken: dict[str, int] = {}
        clashing = []
        for value in values:
            if value.type is VOID:
                continue
            name = value._name
            if name_addresses and name is None and getattr(value, "address_taken", False):
                clashing.append((value, "address"))
                taken.setdefault("address", 0)
            elif name is None:
                self[value] = f"%{number}"
                number += 1
            elif name in taken:
                clashing.append((value, name))
            else:
                taken[name] = 0
                self[value] = "%" + (name if is_bare_name(name) else quote(name))
        for value, stem in clashing:
            name = stem
            while name in taken:
                taken[stem] += 1
                name = f"{stem}.{taken[stem]}"
            taken[name] = 0
            self[value] = "%" + (name if is_bare_name(name) else quote(name))

    def __missing__(self, value: Value) -> str:
        if isinstance(value, Constant):
            text = self[value] = value.text
            return text
        return f"%{(isinstance(value, Local) and value._name) or '<badref>'}"


class HeldNames(Names):
    """The names that a function's values had before a pass, and for each new value one that none of them has.

    Removing `%3` renumbers every later value. With these names, a remark and a diff agree on which value is which.
    """

    __slots__ = ("_number", "_suffixes", "_taken")

    def __init__(self, before: Names) -> None:
        self.update({value: name for value, name in before.items() if isinstance(value, Local)})
        self._taken = {name: value for value, name in self.items()}
        self._number = sum(name[1].isdigit() for name in self._taken)
        self._suffixes: dict[str, int] = {}

    def follow_renames(self) -> None:
        """Forget the spelling of each value that has been given another name."""
        for value, spelled in list(self.items()):
            name, held = cast(Local, value)._name, read_name(spelled[1:])
            if name != held and not (name and held and held.startswith(f"{name}.")):
                del self[value]

    def __missing__(self, value: Value) -> str:
        if not isinstance(value, Local) or value.type is VOID:
            return value.text if isinstance(value, Constant) else "%<badref>"
        if value._name is None:
            spelled, self._number = f"%{self._number}", self._number + 1
        else:
            spelled = "%" + spell_name(value._name)
            # What replaces a value often takes its name.
            while spelled in self._taken and not getattr(self._taken[spelled], "is_erased", False):
                suffix = self._suffixes[value._name] = self._suffixes.get(value._name, 0) + 1
                spelled = "%" + spell_name(f"{value._name}.{suffix}")
        self._taken[spelled] = value
        self[value] = spelled
        return spelled
