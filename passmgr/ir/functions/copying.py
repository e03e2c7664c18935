"""A copy of a whole body. The manager makes several of each function, so this fills the IR's slots directly."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from passmgr.ir.basics.guard import put, unguarded
from passmgr.ir.functions.block import Block
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.instructions.phi import Phi
from passmgr.ir.instructions.terminators import Terminator

if TYPE_CHECKING:
    from passmgr.ir.functions.function import Function

BLANK = unguarded(Instruction)
BLANK_BLOCK = unguarded(Block)


class _Blanks(dict[type, Any]):
    def __missing__(self, cls: type) -> Any:
        blank = self[cls] = unguarded(cls) if issubclass(cls, Terminator | Phi) else BLANK
        return blank


BLANKS = _Blanks()
"""The class that each kind of instruction has while a body is filled.

Most have the same one, since Python reads and writes a slot fastest where it always meets one class.
"""


def copy_blocks_into(function: Function, blocks: tuple[Block, ...], twins: dict[Any, Any]) -> tuple[Block, ...]:
    """Linked copies of all the blocks of a body, with users and predecessors in the order of the text.

    `twins` has what stands for each argument, and gets the copy of each block and instruction.
    """
    previous = None
    for block in blocks:
        made = twins[block] = _copy_without_edges(function, block, twins)
        if previous is not None:
            made._prev, previous._next = previous, made
        previous = made
    for block in blocks:
        _connect(block, twins)
    for block in blocks:
        twins[block].__class__ = Block
        for instruction in block.instructions:
            twins[instruction].__class__ = type(instruction)
    return tuple(map(twins.__getitem__, blocks))


def _copy_without_edges(function: Function, block: Block, twins: dict[Any, Any]) -> Any:
    home: Any = object.__new__(BLANK_BLOCK)
    home._start(function, block._name)
    previous = None
    for old in block.instructions:
        made = twins[old] = object.__new__(BLANKS[type(old)])
        made.type, made.details, made._name, made._meta = old.type, old.details, old._name, old._meta
        made.block, made._prev, made._users = home, previous, {}
        made._debug = made._next = None
        made._records = ()
        if previous is None:
            home._first = made
        else:
            previous._next = made
        previous = made
    home._last = previous
    return home


def _connect(block: Block, twins: dict[Any, Any]) -> None:
    get, home = twins.get, twins[block]
    for old in block.instructions:
        made, operands = twins[old], old.operands
        made.operands = operands = tuple(map(get, operands, operands))
        for operand in operands:
            users = operand._users
            if users is not None:
                users[made] = users[made] + 1 if made in users else 1
        if old._records:
            made._records = tuple([record.clone(twins) for record in old._records])
            for record in made._records:
                put(record, "instruction", made)
                record._watch()
        if type(made) is BLANK:
            continue
        if isinstance(old, Phi):
            made._set_entries(list(operands), list(map(get, old._blocks, old._blocks)))
            made._spelling = old._spelling and tuple(map(get, old._spelling, old._spelling))
        elif isinstance(old, Terminator):
            made.targets = tuple(map(get, old.targets, old.targets))
            if old is block._last:
                home.successors = tuple(dict.fromkeys(made.targets))
                for target in made.targets:
                    target._preds[home] = target._preds.get(home, 0) + 1
