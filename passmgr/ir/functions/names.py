"""How a function's values are spelled: unnamed ones are numbered, and names that clash get a suffix."""

from __future__ import annotations

from typing import TYPE_CHECKING

from passmgr.ir.basics.constants import Constant
from passmgr.ir.basics.spelling import is_bare_name, quote
from passmgr.ir.basics.types import VOID
from passmgr.ir.basics.values import Local, Value

if TYPE_CHECKING:
    from passmgr.ir.functions.function import Function


class Names(dict[Value, str]):
    """`Names(function)[value]` is `%x`, `%3`, `@g` or `42`, as the function would be printed now."""

    __slots__ = ()

    def __init__(self, function: Function | None = None) -> None:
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
            if name is None:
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
