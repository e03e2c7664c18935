"""Instructions that allocate, address and access memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from passmgr.ir.basics.constants import ConstantInt
from passmgr.ir.basics.header import checked_align, checked_flag
from passmgr.ir.basics.types import I1, VOID, PointerType, StructType, Type, VectorType, shaped_like
from passmgr.ir.basics.values import Value
from passmgr.ir.instructions.instruction import PLAIN, Details, Instruction, flag_set

_VOLATILE = frozenset({"volatile"})


class Alloca(Instruction):
    """A stack slot. Its one operand, if it has one, is the number of elements."""

    __slots__ = ()
    __match_args__ = ("allocated_type",)
    opcode = "alloca"

    def __init__(
        self,
        allocated_type: Type,
        count: Value | None = None,
        align: int | None = None,
        address_space: int = 0,
        name: str | None = None,
    ) -> None:
        details = Details(element_type=allocated_type, align=checked_align(align))
        super().__init__(PointerType(address_space), () if count is None else (count,), details, name)

    @property
    def allocated_type(self) -> Type:
        """The type of each element."""
        return self.details.element_type or VOID

    @property
    def align(self) -> int | None:
        """The alignment in bytes, or None to leave that to the target."""
        return self.details.align

    @align.setter
    def align(self, align: int | None) -> None:
        self.set_details(self.details._replace(align=checked_align(align)))

    @property
    def count(self) -> int | None:
        """The number of elements, or None if it is known only at run time."""
        if not self.operands:
            return 1
        count = self.operands[0]
        return count.value if isinstance(count, ConstantInt) else None

    @property
    def is_static(self) -> bool:
        """Whether it is made once for each call: in the entry block, with a constant count."""
        block = self.block
        return block is block.function._body.first and self.count is not None and "inalloca" not in self.details.flags


class GetElementPtr(Instruction):
    """Address arithmetic. `DataLayout.gep_offset` turns its indices into bytes."""

    __slots__ = ()
    __match_args__ = ("pointer", "indices")
    opcode = "getelementptr"

    def __init__(
        self,
        source_type: Type,
        pointer: Value,
        indices: Iterable[Value],
        flags: Iterable[str] = (),
        name: str | None = None,
    ) -> None:
        operands = (pointer, *indices)
        shape = next((operand.type for operand in operands if isinstance(operand.type, VectorType)), pointer.type)
        details = Details(flag_set(flags), element_type=source_type)
        super().__init__(shaped_like(shape, pointer.type.scalar), operands, details, name)

    @property
    def source_type(self) -> Type:
        """The type that the indices step through."""
        return self.details.element_type or VOID

    @property
    def pointer(self) -> Value:
        """The address that it starts from."""
        return self.operands[0]

    @property
    def indices(self) -> Sequence[Value]:
        """The operands after the pointer."""
        return self.operands[1:]


class _Effectful(Instruction):
    __slots__ = ()

    @property
    def may_read(self) -> bool:
        """Whether it may read memory."""
        return True

    @property
    def may_write(self) -> bool:
        """Whether it may write memory, or counts as doing so."""
        return True

    @property
    def is_removable(self) -> bool:
        """Whether it can be erased once nothing uses its result."""
        return False


class MemoryAccess(_Effectful):
    """A load, a store, an `atomicrmw` or a `cmpxchg`."""

    __slots__ = ()

    @property
    def pointer(self) -> Value:
        """The address that is accessed."""
        return self.operands[0]

    @property
    def access_type(self) -> Type:
        """The type of what is read or written."""
        return self.operands[1].type

    @property
    def align(self) -> int | None:
        """None means the ABI alignment of the type."""
        return self.details.align

    @align.setter
    def align(self, align: int | None) -> None:
        self.set_details(self.details._replace(align=checked_align(align)))

    @property
    def ordering(self) -> str | None:
        """None unless it is atomic."""
        return self.details.ordering

    @property
    def is_volatile(self) -> bool:
        """Whether the access must happen just as it is written."""
        return "volatile" in self.details.flags

    @is_volatile.setter
    def is_volatile(self, flag: bool) -> None:
        self.set_flags(self.flags | _VOLATILE if checked_flag(flag, "is_volatile") else self.flags - _VOLATILE)

    @property
    def is_simple(self) -> bool:
        """Neither volatile nor atomic."""
        details = self.details
        return details.ordering is None and "volatile" not in details.flags

    @property
    def is_unordered(self) -> bool:
        """Not volatile, and at most `unordered`."""
        details = self.details
        return details.ordering in (None, "unordered") and "volatile" not in details.flags

    @property
    def will_return(self) -> bool:
        """False if it may run for ever or end the program."""
        return "volatile" not in self.details.flags


class Load(MemoryAccess):
    """Reads a value of `type` from memory."""

    __slots__ = ()
    __match_args__ = ("pointer",)
    opcode = "load"

    def __init__(
        self, type: Type, pointer: Value, align: int | None = None, volatile: bool = False, name: str | None = None
    ) -> None:
        super().__init__(
            type, (pointer,), Details(_VOLATILE if volatile else PLAIN.flags, align=checked_align(align)), name
        )

    @property
    def access_type(self) -> Type:
        """The type of what is read or written."""
        return self.type

    @property
    def may_write(self) -> bool:
        """Whether it may write memory, or counts as doing so."""
        return not self.is_unordered

    @property
    def is_removable(self) -> bool:
        """Whether it can be erased once nothing uses its result."""
        return self.is_unordered


class Store(MemoryAccess):
    """Writes a value to memory."""

    __slots__ = ()
    __match_args__ = ("value", "pointer")
    opcode = "store"

    def __init__(self, value: Value, pointer: Value, align: int | None = None, volatile: bool = False) -> None:
        super().__init__(
            VOID, (value, pointer), Details(_VOLATILE if volatile else PLAIN.flags, align=checked_align(align))
        )

    @property
    def value(self) -> Value:
        """What is written."""
        return self.operands[0]

    @property
    def pointer(self) -> Value:
        """The address that is accessed."""
        return self.operands[1]

    @property
    def access_type(self) -> Type:
        """The type of what is read or written."""
        return self.operands[0].type

    @property
    def may_read(self) -> bool:
        """Whether it may read memory."""
        return not self.is_unordered


class AtomicRMW(MemoryAccess):
    """Atomically combines memory with a value, and gives what was there before."""

    __slots__ = ()
    __match_args__ = ("operation", "pointer", "value")
    opcode = "atomicrmw"

    def __init__(
        self, operation: str, pointer: Value, value: Value, ordering: str = "seq_cst", name: str | None = None
    ) -> None:
        super().__init__(value.type, (pointer, value), Details(predicate=operation, ordering=ordering), name)

    @property
    def operation(self) -> str:
        """`add`, `xchg`, `umax` and so on."""
        return self.details.predicate

    @property
    def value(self) -> Value:
        """What memory is combined with."""
        return self.operands[1]


class CmpXchg(MemoryAccess):
    """Operands: the pointer, the value expected and the new value."""

    __slots__ = ()
    __match_args__ = ("pointer",)
    opcode = "cmpxchg"

    def __init__(
        self,
        pointer: Value,
        expected: Value,
        new: Value,
        ordering: str = "seq_cst",
        failure_ordering: str = "seq_cst",
        name: str | None = None,
    ) -> None:
        details = Details(ordering=ordering, failure_ordering=failure_ordering)
        super().__init__(StructType((new.type, I1)), (pointer, expected, new), details, name)


class Fence(_Effectful):
    """Orders the atomic accesses before it against those after it."""

    __slots__ = ()
    opcode = "fence"

    def __init__(self, ordering: str = "seq_cst") -> None:
        super().__init__(VOID, (), Details(ordering=ordering))


class VAArg(_Effectful):
    """Its operand is the address of the argument list."""

    __slots__ = ()
    opcode = "va_arg"

    def __init__(self, type: Type, pointer: Value, name: str | None = None) -> None:
        super().__init__(type, (pointer,), PLAIN, name)
