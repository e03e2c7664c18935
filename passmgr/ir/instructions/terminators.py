"""The instructions that end a block, other than calls and exception handling."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self, cast

from passmgr.errors import IRError
from passmgr.ir.basics.constants import ConstantInt
from passmgr.ir.basics.guard import put
from passmgr.ir.basics.types import LABEL, VOID
from passmgr.ir.basics.values import Value
from passmgr.ir.instructions.instruction import NOWHERE, Instruction

if TYPE_CHECKING:
    from passmgr.ir.functions.block import Block


class Terminator(Instruction):
    """The last instruction of a block. `targets` has one block for each edge, in the order of the text.

    Blocks are not operands. `Block.retarget` and `Block.set_terminator` change edges and keep phis right.
    """

    __slots__ = ("targets",)
    is_terminator = True
    targets: tuple[Block, ...]

    def clone(self, values: Mapping[Value, Value] | None = None) -> Self:
        """A copy that is in no block yet, with its operands and targets looked up in `values`."""
        made = super().clone(values)
        put(made, "targets", tuple([values.get(old, old) for old in self.targets]) if values else self.targets)
        return made

    def set_targets(self, targets: Iterable[Block]) -> None:
        """Replace the edges one for one. The caller sees to the phis at their ends."""
        old, targets = self.targets, tuple(targets)
        if not all(getattr(target, "type", None) is LABEL for target in targets):
            raise IRError(f"the targets of '{self.opcode}' must be blocks, not {targets!r}")
        put(self, "targets", targets)
        if self.block is not NOWHERE and targets != old:
            self.block._change_edges(old, targets)

    @property
    def is_removable(self) -> bool:
        """Whether it can be erased once nothing uses its result."""
        return False

    def _assign(self, name: str, value: Any) -> None:
        if name == "targets":
            self.set_targets(value)
        else:
            super()._assign(name, value)


class Ret(Terminator):
    """Returns from the function."""

    __slots__ = ()
    __match_args__ = ("value",)
    opcode = "ret"

    def __init__(self, value: Value | None = None) -> None:
        self.targets = ()
        super().__init__(VOID, () if value is None else (value,))

    @property
    def value(self) -> Value | None:
        """What is returned, or None."""
        return self.operands[0] if self.operands else None


class Br(Terminator):
    """An unconditional `br`."""

    __slots__ = ()
    __match_args__ = ("target",)
    opcode = "br"

    def __init__(self, target: Block) -> None:
        self.targets = (target,)
        super().__init__(VOID)

    @property
    def target(self) -> Block:
        """Where it goes."""
        return self.targets[0]


class CondBr(Terminator):
    """A conditional `br`."""

    __slots__ = ()
    __match_args__ = ("condition", "if_true", "if_false")
    opcode = "br"

    def __init__(self, condition: Value, if_true: Block, if_false: Block) -> None:
        self.targets = (if_true, if_false)
        super().__init__(VOID, (condition,))

    @property
    def condition(self) -> Value:
        """The `i1` that chooses."""
        return self.operands[0]

    @property
    def if_true(self) -> Block:
        """What is chosen when the condition holds."""
        return self.targets[0]

    @property
    def if_false(self) -> Block:
        """What is chosen when the condition fails."""
        return self.targets[1]


class Switch(Terminator):
    """`operands[i]` selects `targets[i]`, but for the first of each: the value and the default."""

    __slots__ = ()
    __match_args__ = ("value", "default", "cases")
    opcode = "switch"

    def __init__(self, value: Value, default: Block, cases: Iterable[tuple[ConstantInt, Block]] = ()) -> None:
        cases = tuple(cases)
        self.targets = (default, *[target for _, target in cases])
        super().__init__(VOID, (value, *[label for label, _ in cases]))

    @property
    def value(self) -> Value:
        """What is compared with the cases."""
        return self.operands[0]

    @property
    def default(self) -> Block:
        """Where it goes when no case matches."""
        return self.targets[0]

    @property
    def cases(self) -> list[tuple[ConstantInt, Block]]:
        """Each constant with the block that it selects."""
        return list(zip(cast("tuple[ConstantInt, ...]", self.operands[1:]), self.targets[1:], strict=True))

    def target_for(self, value: ConstantInt) -> Block:
        """Where it goes for a known value."""
        try:
            return self.targets[self.operands.index(value, 1)]
        except ValueError:
            return self.targets[0]

    def replace_operand(self, old: Value, new: Value) -> None:
        """Switch on `new` if it switches on `old`."""
        if self.operands[0] is old:  # The labels of the cases are not uses, even when the value is the same constant.
            self.set_operand(0, new)


class IndirectBr(Terminator):
    """Jumps to the address of a block, which must be among its targets."""

    __slots__ = ()
    __match_args__ = ("address", "targets")
    opcode = "indirectbr"

    def __init__(self, address: Value, targets: Iterable[Block]) -> None:
        self.targets = tuple(targets)
        super().__init__(VOID, (address,))

    @property
    def address(self) -> Value:
        """The address of the block to go to."""
        return self.operands[0]


class Unreachable(Terminator):
    """To get here is undefined behaviour."""

    __slots__ = ()
    opcode = "unreachable"

    def __init__(self) -> None:
        self.targets = ()
        super().__init__(VOID)
