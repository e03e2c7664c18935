"""The instructions of exception handling: landing pads, and the funclets of Windows and WebAssembly."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from passmgr.ir.basics.types import TOKEN, VOID, Type
from passmgr.ir.basics.values import Value
from passmgr.ir.instructions.instruction import PLAIN, UNWINDS_TO_CALLER, Details, Instruction, flag_set
from passmgr.ir.instructions.terminators import Terminator

if TYPE_CHECKING:
    from passmgr.ir.functions.block import Block


class _Pad(Instruction):
    __slots__ = ()
    is_pad = True

    @property
    def is_removable(self) -> bool:
        """Whether it can be erased once nothing uses its result."""
        return False


class LandingPad(_Pad):
    """Each operand is a clause; `details.clauses` says whether it is a `catch` or a `filter`."""

    __slots__ = ()
    opcode = "landingpad"

    def __init__(
        self, type: Type, clauses: Iterable[tuple[str, Value]] = (), cleanup: bool = False, name: str | None = None
    ) -> None:
        clauses = tuple(clauses)
        details = Details(flag_set("cleanup" if cleanup else ""), clauses=tuple(kind for kind, _ in clauses))
        super().__init__(type, [value for _, value in clauses], details, name)


class _FuncletPad(_Pad):
    __slots__ = ()

    def __init__(self, parent: Value, arguments: Iterable[Value] = (), name: str | None = None) -> None:
        super().__init__(TOKEN, (parent, *arguments), PLAIN, name)


class CatchPad(_FuncletPad):
    """Operands: its catchswitch, then arguments, through which the runtime may write."""

    __slots__ = ()
    opcode = "catchpad"

    @property
    def may_read(self) -> bool:
        """Whether it may read memory."""
        return True

    @property
    def may_write(self) -> bool:
        """Whether it may write memory, or counts as doing so."""
        return True


class CleanupPad(_FuncletPad):
    """Operands: its parent pad or `none`, then arguments."""

    __slots__ = ()
    opcode = "cleanuppad"


class Resume(Terminator):
    """Goes on unwinding, with the value that a `landingpad` gave."""

    __slots__ = ()
    opcode = "resume"

    def __init__(self, exception: Value) -> None:
        self.targets = ()
        super().__init__(VOID, (exception,))

    @property
    def may_unwind(self) -> bool:
        """Whether an exception may leave it."""
        return True


class CatchSwitch(Terminator):
    """Its operand is its parent pad or `none`. Its targets are the handlers, then the block it unwinds to, if any."""

    __slots__ = ()
    opcode = "catchswitch"
    is_pad = True

    def __init__(
        self, parent: Value, handlers: Iterable[Block], unwind: Block | None = None, name: str | None = None
    ) -> None:
        self.targets = (*handlers,) if unwind is None else (*handlers, unwind)
        super().__init__(TOKEN, (parent,), PLAIN if unwind else Details(frozenset({UNWINDS_TO_CALLER})), name)

    @property
    def handlers(self) -> tuple[Block, ...]:
        """The blocks of its catchpads."""
        return self.targets if self.may_unwind else self.targets[:-1]

    @property
    def unwind(self) -> Block | None:
        """Where an exception goes that no handler takes; None for the caller."""
        return None if self.may_unwind else self.targets[-1]

    @property
    def may_unwind(self) -> bool:
        """Whether an exception may leave it."""
        return UNWINDS_TO_CALLER in self.details.flags


class CatchRet(Terminator):
    """Leaves a catchpad, which destroys the exception and so may run any code."""

    __slots__ = ()
    opcode = "catchret"

    def __init__(self, pad: Value, target: Block) -> None:
        self.targets = (target,)
        super().__init__(VOID, (pad,))

    @property
    def may_read(self) -> bool:
        """Whether it may read memory."""
        return True

    @property
    def may_write(self) -> bool:
        """Whether it may write memory, or counts as doing so."""
        return True


class CleanupRet(Terminator):
    """Leaves a cleanuppad. With no target it unwinds to the caller."""

    __slots__ = ()
    opcode = "cleanupret"

    def __init__(self, pad: Value, unwind: Block | None = None) -> None:
        self.targets = () if unwind is None else (unwind,)
        super().__init__(VOID, (pad,))

    @property
    def may_unwind(self) -> bool:
        """Whether an exception may leave it."""
        return not self.targets
