"""The phi instruction.

A phi has one entry for each predecessor *block*. LLVM's text wants one for each *edge*, so the printer repeats an entry
when a switch reaches the block twice, and no pass has to count edges.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Self

from passmgr.errors import IRError
from passmgr.ir.basics.guard import put
from passmgr.ir.basics.types import Type
from passmgr.ir.basics.values import Value
from passmgr.ir.instructions.instruction import PLAIN, Instruction

if TYPE_CHECKING:
    from passmgr.ir.functions.block import Block

_SEARCHED = 16  # A phi with more entries finds them through an index, so that editing it is not quadratic.


class Phi(Instruction):
    """`operands[i]` is the value that arrives from `blocks[i]`. Both change as the phi is edited."""

    __slots__ = ("_blocks", "_index", "_spelling", "_where")
    __match_args__ = ("incoming",)
    opcode = "phi"
    operands: list[Value]
    _blocks: list[Block]
    _index: dict[Block, int] | None
    _where: dict[Value, list[int]] | None  # Where each operand may stand; a position can be out of date.
    _spelling: tuple[Block, ...] | None  # The blocks as the input listed them, if it repeated any apart.

    def __init__(self, type: Type, incoming: Iterable[tuple[Value, Block]] = (), name: str | None = None) -> None:
        super().__init__(type, (), PLAIN, name)
        self._set_entries([], [])
        for value, block in incoming:
            self.set_incoming(block, value)

    def clone(self, values: Mapping[Value, Value] | None = None) -> Self:
        """A copy that is in no block yet. It names the same predecessors."""
        made = super().clone(values)
        made._set_entries(list(made.operands), self._blocks.copy())
        return made

    @property
    def blocks(self) -> Sequence[Block]:
        """The block that each operand comes from."""
        return self._blocks

    @property
    def incoming(self) -> list[tuple[Value, Block]]:
        """Each value with the block that it comes from, as they are now."""
        return list(zip(self.operands, self._blocks, strict=True))

    def value_from(self, block: Block) -> Value:
        """The value that arrives from a block. It is an error if there is no entry for it."""
        blocks = self._blocks
        if len(blocks) <= _SEARCHED and block in blocks:
            return self.operands[blocks.index(block)]
        return self.operands[self._require(block)]

    def has_incoming(self, block: Block) -> bool:
        """Whether it has an entry for a block."""
        return self._find(block) >= 0

    def set_incoming(self, block: Block, value: Value) -> None:
        """Add or change the entry for a predecessor."""
        if not isinstance(value, Value):
            raise self._not_a_value(value)
        position = self._find(block)
        if position >= 0:
            self.set_operand(position, value)
            return
        if self._index is not None:
            self._index[block] = len(self._blocks)
        self._note(value, len(self._blocks))
        self._blocks.append(block)
        self.operands.append(value)
        self._add_uses((value,))
        self._touch()

    def remove_incoming(self, block: Block) -> Value:
        """Remove the entry for a block, and return its value. The other entries may change places."""
        position = self._require(block)
        value = self.operands[position]
        if len(self._blocks) > _SEARCHED and self._index is not None:
            last_block, last_value = self._blocks.pop(), self.operands.pop()
            del self._index[block]
            if last_block is not block:
                self._blocks[position], self.operands[position] = last_block, last_value
                self._index[last_block] = position
                self._note(last_value, position)
        else:
            del self._blocks[position], self.operands[position]
            self._index = self._where = None
        self._drop_uses((value,))
        self._touch()
        return value

    def replace_incoming_block(self, old: Block, new: Block) -> None:
        """Have the value that came from `old` come from `new`."""
        position = self._index[old] if self._index and old in self._index else self._require(old)
        self._blocks[position] = new
        if self._index is not None:
            del self._index[old]
            self._index[new] = position
        self._touch()

    def set_operand(self, index: int, new: Value) -> None:
        """Take `new` as one operand."""
        old = self.operands[index]
        if old is not new:
            if not isinstance(new, Value):
                raise self._not_a_value(new)
            self.operands[index] = new
            self._note(new, index % len(self.operands))
            self._drop_uses((old,))
            self._add_uses((new,))
            self._touch()

    def replace_operand(self, old: Value, new: Value) -> None:
        """Take `new` wherever `old` is an operand."""
        if old is new:
            return
        operands = self.operands
        if self._where is None and len(operands) > _SEARCHED:
            self._where = {}
            for position, operand in enumerate(operands):
                self._note(operand, position)
        count = 0
        for position in range(len(operands)) if self._where is None else self._where.pop(old, ()):
            if position < len(operands) and operands[position] is old:
                operands[position] = new
                self._note(new, position)
                count += 1
        if count:
            self._move_uses(old, new, count)

    def _set_entries(self, values: list[Value], blocks: list[Block]) -> None:
        put(self, "operands", values)
        put(self, "_blocks", blocks)
        put(self, "_index", None)
        put(self, "_where", None)
        put(self, "_spelling", None)

    def _is_spelled_as_read(self) -> bool:
        """Whether `_spelling` still lists its entries in their order, and each as often as there are edges."""
        counts = Counter(self._spelling)
        return not self.is_erased and counts == self.block._preds and list(counts) == self._blocks

    def _note(self, value: Value, position: int) -> None:
        if self._where is not None:
            self._where.setdefault(value, []).append(position)

    def _find(self, block: Block) -> int:
        blocks = self._blocks
        if len(blocks) <= _SEARCHED:
            return blocks.index(block) if block in blocks else -1
        if self._index is None:
            self._index = dict(zip(blocks, range(len(blocks)), strict=True))
        return self._index.get(block, -1)

    def _require(self, block: Block) -> int:
        position = self._find(block)
        if position < 0:
            raise IRError(f"'{self}' has no entry for {block!r}")
        return position
