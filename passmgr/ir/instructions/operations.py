"""Instructions that only compute: arithmetic, comparisons, casts, selects, vectors and aggregates.

Each opcode is a class, so a rule reads `case Mul(x, ConstantInt(2))`.
"""

from __future__ import annotations

from collections.abc import Iterable

from passmgr.errors import IRError
from passmgr.ir.basics.types import I1, Type, VectorType, element_at, shaped_like
from passmgr.ir.basics.values import Value
from passmgr.ir.instructions.instruction import PLAIN, Details, Instruction, flag_set, with_flags

INT_PREDICATES = frozenset({"eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"})
FLOAT_PREDICATES = frozenset(
    {"false", "true", "ord", "uno"} | {kind + test for kind in "ou" for test in ("eq", "ne", "gt", "ge", "lt", "le")}
)


class _Pure(Instruction):
    __slots__ = ()


class _TwoOperands(_Pure):
    __slots__ = ()

    @property
    def lhs(self) -> Value:
        """The first operand."""
        return self.operands[0]

    @property
    def rhs(self) -> Value:
        """The second operand."""
        return self.operands[1]


class _OneOperand(_Pure):
    __slots__ = ()

    @property
    def value(self) -> Value:
        """The operand."""
        return self.operands[0]


class BinaryOp(_TwoOperands):
    """Arithmetic or logic on two operands of one type."""

    __slots__ = ()
    __match_args__ = ("lhs", "rhs")

    def __init__(self, lhs: Value, rhs: Value, flags: Iterable[str] = (), name: str | None = None) -> None:
        super().__init__(lhs.type, (lhs, rhs), with_flags(flags), name)

    @property
    def is_commutative(self) -> bool:
        """Whether its operands can change places."""
        return self.opcode in ("add", "mul", "and", "or", "xor", "fadd", "fmul")


class Compare(_TwoOperands):
    """`icmp` or `fcmp`."""

    __slots__ = ()
    __match_args__ = ("predicate", "lhs", "rhs")

    def __init__(
        self, predicate: str, lhs: Value, rhs: Value, flags: Iterable[str] = (), name: str | None = None
    ) -> None:
        super().__init__(shaped_like(lhs.type, I1), (lhs, rhs), Details(flag_set(flags), predicate), name)

    @property
    def predicate(self) -> str:
        """`eq`, `slt`, `oge` and so on."""
        return self.details.predicate


class Cast(_OneOperand):
    """A conversion of `value` to `type`."""

    __slots__ = ()
    __match_args__ = ("value", "type")

    def __init__(self, value: Value, type: Type, flags: Iterable[str] = (), name: str | None = None) -> None:
        super().__init__(type, (value,), with_flags(flags), name)


class FNeg(_OneOperand):
    """Flips the sign of a floating-point number."""

    __slots__ = ()
    __match_args__ = ("value",)
    opcode = "fneg"

    def __init__(self, value: Value, flags: Iterable[str] = (), name: str | None = None) -> None:
        super().__init__(value.type, (value,), with_flags(flags), name)


class Freeze(_OneOperand):
    """Its operand; or, if that is poison or undef, some fixed value."""

    __slots__ = ()
    __match_args__ = ("value",)
    opcode = "freeze"

    def __init__(self, value: Value, name: str | None = None) -> None:
        super().__init__(value.type, (value,), PLAIN, name)


class Select(_Pure):
    """One of two values, by a condition."""

    __slots__ = ()
    __match_args__ = ("condition", "if_true", "if_false")
    opcode = "select"

    def __init__(self, condition: Value, if_true: Value, if_false: Value, name: str | None = None) -> None:
        super().__init__(if_true.type, (condition, if_true, if_false), PLAIN, name)

    @property
    def condition(self) -> Value:
        """The `i1` that chooses."""
        return self.operands[0]

    @property
    def if_true(self) -> Value:
        """What is chosen when the condition holds."""
        return self.operands[1]

    @property
    def if_false(self) -> Value:
        """What is chosen when the condition fails."""
        return self.operands[2]


class ExtractElement(_Pure):
    """Operands: the vector and the index."""

    __slots__ = ()
    __match_args__ = ("operands",)
    opcode = "extractelement"

    def __init__(self, vector: Value, index: Value, name: str | None = None) -> None:
        super().__init__(vector.type.scalar, (vector, index), PLAIN, name)


class InsertElement(_Pure):
    """Operands: the vector, the element and the index."""

    __slots__ = ()
    __match_args__ = ("operands",)
    opcode = "insertelement"

    def __init__(self, vector: Value, element: Value, index: Value, name: str | None = None) -> None:
        super().__init__(vector.type, (vector, element, index), PLAIN, name)


class ShuffleVector(_Pure):
    """Operands: two vectors and a constant mask."""

    __slots__ = ()
    __match_args__ = ("operands",)
    opcode = "shufflevector"

    def __init__(self, first: Value, second: Value, mask: Value, name: str | None = None) -> None:
        if not isinstance(mask.type, VectorType):
            raise IRError("the mask of a shufflevector must be a vector")
        super().__init__(shaped_like(mask.type, first.type.scalar), (first, second, mask), PLAIN, name)


class _AggregateOp(_Pure):
    __slots__ = ()

    @property
    def aggregate(self) -> Value:
        """The struct or the array."""
        return self.operands[0]

    @property
    def indices(self) -> tuple[int, ...]:
        """The path to the member."""
        return self.details.indices


class ExtractValue(_AggregateOp):
    """A member of a struct or an array."""

    __slots__ = ()
    __match_args__ = ("aggregate", "indices")
    opcode = "extractvalue"

    def __init__(self, aggregate: Value, indices: Iterable[int], name: str | None = None) -> None:
        details, type = Details(indices=tuple(indices)), aggregate.type
        for index in details.indices:
            type = element_at(type, index)
        super().__init__(type, (aggregate,), details, name)


class InsertValue(_AggregateOp):
    """A struct or an array with one member replaced."""

    __slots__ = ()
    __match_args__ = ("aggregate", "value", "indices")
    opcode = "insertvalue"

    def __init__(self, aggregate: Value, value: Value, indices: Iterable[int], name: str | None = None) -> None:
        super().__init__(aggregate.type, (aggregate, value), Details(indices=tuple(indices)), name)

    @property
    def value(self) -> Value:
        """The new member."""
        return self.operands[1]
