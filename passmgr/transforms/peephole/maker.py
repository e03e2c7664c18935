"""What a rule builds with, and the small patterns that many rules share."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TypeVar

from passmgr.analyses import Dominators, IntRange, RangeOracle, known_range
from passmgr.analyses.known import range_of_operation
from passmgr.ir import (
    I1,
    I8,
    Add,
    BinaryOp,
    Builder,
    Constant,
    ConstantInt,
    DominatorTree,
    Function,
    GetElementPtr,
    ICmp,
    Instruction,
    IntType,
    Phi,
    Select,
    SExt,
    Trunc,
    Type,
    Value,
    Xor,
    ZExt,
)
from passmgr.ir.folding import simplify
from passmgr.ir.folding.operands import width_of
from passmgr.manager.cache import Analyses

_I = TypeVar("_I", bound=Instruction)
USUAL_WIDTHS = (8, 16, 32, 64)


class Maker:
    """Builds just before the instruction `at`, and gives a value that exists where folding finds one."""

    at: Instruction

    def __init__(self, function: Function, analyses: Analyses) -> None:
        self.function, self.layout, self._analyses = function, function.module.layout, analyses
        self.has_target = self.layout.big_endian is not None
        """Whether a layout is stated. Otherwise the output may be a format, such as ami, with few intrinsics."""
        self._oracle = RangeOracle(function)
        self.built: list[Instruction] = []
        self.latest_address: dict[tuple[Value, Value, int], tuple[GetElementPtr, int]] = {}

    @cached_property
    def dominators(self) -> DominatorTree:
        """A rule may swap the targets of a branch, but adds and removes no edge, so one tree serves throughout."""
        return self._analyses[Dominators]

    def range_here(self, value: Value, depth: int = 2) -> IntRange:
        """What an integer can be at `at`, given the branches that lead there. It costs more than `known_range`."""
        block = self.at.block
        if isinstance(value, Constant) or not block.predecessor_count:
            return known_range(value)
        if isinstance(value, Instruction) and value.block is block:
            if not depth or type(value) is Phi:
                return known_range(value)
            return range_of_operation(value, lambda operand: self.range_here(operand, depth - 1))
        if (source := block.single_predecessor) is not None:
            return self._oracle.on_edge(value, source, block)
        return self._oracle.at_end(value, self.dominators.parent(block) or block)

    def take_built(self) -> list[Instruction]:
        """What has been built since the last call."""
        built, self.built = self.built, []
        return built

    def place(self, new: _I, builder: Builder | None = None) -> _I:
        """Insert an instruction as it is, here unless a builder says where."""
        self.built.append(new)
        return (builder or Builder.before(self.at)).insert(new)

    def put(self, new: Instruction) -> Value:
        """Insert an instruction, and give what it folds to."""
        return simplify(self.place(new)) or new

    def op(self, kind: type[BinaryOp], lhs: Value | int, rhs: Value | int, flags: Iterable[str] = ()) -> Value:
        """A binary operation. A number takes the type of the other operand."""
        type = rhs.type if isinstance(rhs, Value) else lhs.type if isinstance(lhs, Value) else self.at.type
        return self.put(kind(_value(lhs, type), _value(rhs, type), flags))

    def icmp(self, predicate: str, lhs: Value, rhs: Value | int) -> Value:
        """A comparison."""
        return self.put(ICmp(predicate, lhs, _value(rhs, lhs.type)))

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        """A choice."""
        return self.put(Select(condition, if_true, if_false))

    def invert(self, value: Value) -> Value:
        """Each bit flipped."""
        return self.op(Xor, value, -1)

    def resize(self, value: Value, type: Type, signed: bool = False) -> Value:
        """An integer truncated or extended, if it does not have the type already."""
        if value.type is type:
            return value
        is_narrower = isinstance(type, IntType) and type.bits < width_of(value)
        return self.put((Trunc if is_narrower else SExt if signed else ZExt)(value, type))

    def intrinsic(self, name: str, *arguments: Value) -> Value:
        """A call of an intrinsic that is overloaded on the type of its first argument, and gives that type."""
        type = arguments[0].type
        call = Builder.before(self.at).intrinsic(f"llvm.{name}.{type}", type, *arguments)
        self.built.append(call)
        return simplify(call) or call

    def offset(self, pointer: Value, size: int, is_inside: bool) -> Value:
        """A pointer moved by so many bytes, `inbounds` if both are inside one object."""
        amount = ConstantInt(IntType(self.layout.index_bits(pointer.type)), size)
        return self.put(GetElementPtr(I8, pointer, [amount], ("inbounds",) * (is_inside and amount.signed == size)))

    def is_within(self, value: Value, region: IntRange) -> Value:
        """Whether an integer is in a range: one comparison, after an addition unless `as_comparison` does."""
        if region.is_full or region.is_empty:
            return ConstantInt(I1, region.is_full)
        if found := as_comparison(region):
            return self.icmp(found[0], value, found[1])
        return self.icmp("ult", self.op(Add, value, -region.first), region.size)


def as_comparison(region: IntRange) -> tuple[str, int] | None:
    """The predicate and the constant of an `icmp` that is true in just this range, which is neither full nor empty."""
    modulus = 1 << region.bits
    end = (region.first + region.size) % modulus
    if region.size in (1, modulus - 1):
        return ("eq", region.first) if region.size == 1 else ("ne", end)
    for sign, least in (("s", modulus >> 1), ("u", 0)):
        if least in (region.first, end):
            return (f"{sign}lt", end) if region.first == least else (f"{sign}gt", region.first - 1)
    return None


def is_spare(value: Value) -> bool:
    """Whether the value is an instruction that goes when its one user does."""
    return isinstance(value, Instruction) and value.user_count == 1


def ones(value: Value) -> int:
    """The number with each bit of an integer set."""
    return (1 << width_of(value)) - 1


def exact_log2(number: int) -> int | None:
    """Which power of two a number is."""
    return number.bit_length() - 1 if number.bit_count() == 1 and number > 0 else None


def both_orders(operation: Instruction) -> tuple[tuple[Value, Value], tuple[Value, Value]]:
    """The first two operands, one way round and the other."""
    lhs, rhs = operation.operands[:2]
    return (lhs, rhs), (rhs, lhs)


def _value(value: Value | int, type: Type) -> Value:
    return ConstantInt(type, value) if isinstance(value, int) else value
