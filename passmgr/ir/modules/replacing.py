"""Putting other constants in the place of globals, throughout a module."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from passmgr.errors import IRError
from passmgr.ir.basics.constants import Constant, MetadataValue, globals_in, substitute
from passmgr.ir.basics.spelling import respell_globals
from passmgr.ir.globals import Global
from passmgr.ir.instructions.debug import DebugRecord
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.modules.uses import Observer

if TYPE_CHECKING:
    from passmgr.ir.modules.module import Module


def replace_constants(
    module: Module, new: Mapping[Constant, Constant], where: Callable[[Instruction | Global], bool] | None
) -> None:
    """Replace globals, or the addresses of blocks, in all their users or those that `where` accepts.

    Each user is rebuilt once, however many of them it names. If any cannot be, nothing changes.
    """
    for old, value in new.items():
        if not isinstance(value, Constant) or value.type is not old.type:
            raise IRError(f"cannot replace {old.text} with {value!r}: that is not a constant of type {old.type}")
        for named in (*globals_in(old, Global), *globals_in(value, Global)):
            if named.module is not module or named.is_erased:
                raise IRError(f"cannot replace {old.text} with {value.text}: {named.text} is not in this module")
    new = {old: value for old, value in new.items() if old is not value}
    targets = dict.fromkeys([named for old in new for named in globals_in(old, Global)])
    users = dict.fromkeys([user for target in targets for user in module._uses.users(target)])
    rebuilt = dict(new)
    headers = {}
    operands = []
    for user in filter(where, users):
        if isinstance(user, Instruction):
            constants = [(index, old) for index, old in enumerate(user.operands) if isinstance(old, Constant)]
            operands += [(user, index, substitute(old, rebuilt)) for index, old in constants]
            continue
        # What is built from the old value, as an alias of it is, must not come to name itself.
        fields: dict[str, Any] = {
            field: substitute(old, rebuilt)
            for field, old in user._header.constants().items()
            if len(new) > 1 or field != "value" or user not in new.values()
        }
        headers[user] = header = user._header._replace(**fields)
        if (problem := user._conflict(header)) and problem != user._conflict(user._header):
            raise IRError(f"cannot make this replacement in {user.text}: {problem}")
    for instruction, index, value in operands:
        instruction.set_operand(index, value)
    for item, header in headers.items():
        if header != item._header:
            item._set_header(header)
    if where is None:
        observers = dict.fromkeys([each for target in targets for each in module._uses.release(target)])
        spellings = {old.text: value.text for old, value in new.items() if isinstance(old, Global)}
        follow_in_metadata(module, observers, spellings, rebuilt)
    if new:
        module._changed(is_structural=False)  # Each user has counted its own edit.


def follow_in_metadata(
    module: Module, observers: Iterable[Observer], spellings: Mapping[str, str], new: dict[Constant, Constant]
) -> None:
    """Have metadata and debug records follow globals that are renamed, replaced or removed."""
    module.metadata._respell_globals(spellings)
    for observer in observers:
        if isinstance(observer, DebugRecord):
            for value in (*observer.values, observer.address):
                if isinstance(value, Constant) and (changed := substitute(value, new)) is not value:
                    observer.replace_operand(value, changed)
        elif isinstance(observer, Global):
            attachments = [(kind, respell_globals(node, spellings)) for kind, node in observer._header.attachments]
            observer._set_header(observer._header._replace(attachments=tuple(attachments)))
        else:
            for index, operand in enumerate(observer.operands):
                if isinstance(operand, MetadataValue):
                    observer.set_operand(index, MetadataValue(respell_globals(operand.text, spellings)))
            observer._meta = respell_globals(observer._meta, spellings)
            observer._touch()
