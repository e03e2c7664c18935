"""Builds instructions at a place in a function."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Self, TypeVar, cast

from passmgr.errors import IRError
from passmgr.ir.basics.constants import ConstantInt
from passmgr.ir.basics.types import I8, I32, I64, VOID, FunctionType, IntType, Type
from passmgr.ir.basics.values import Value
from passmgr.ir.functions.block import Block
from passmgr.ir.globals import Callee
from passmgr.ir.instructions import opcodes
from passmgr.ir.instructions.calls import Call
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.instructions.memory import Alloca, GetElementPtr, Load, Store
from passmgr.ir.instructions.operations import BinaryOp, ExtractValue, Freeze, InsertValue, Select
from passmgr.ir.instructions.phi import Phi
from passmgr.ir.instructions.terminators import Br, CondBr, Ret, Switch, Unreachable
from passmgr.ir.metadata import DILocation

_I = TypeVar("_I", bound=Instruction)
_T = TypeVar("_T")


class Builder:
    """Inserts instructions in the order that they are built, with the source location of the place.

    Under -g, a place that has no location gives line 0 of the function, which is LLVM's way to say "made up".
    A Python `int` does for an operand wherever its type is plain. `insert` takes an instruction of any kind.
    """

    __slots__ = ("_anchor", "_block", "_location")

    def __init__(self, block: Block, before: Instruction | None = None) -> None:
        """Build before an instruction of `block`, or at its very end."""
        self._block, self._anchor = _checked(block, Block), before
        neighbour = before or block._last
        self._location = neighbour.get_metadata("dbg") if neighbour else None

    @classmethod
    def before(cls, instruction: Instruction) -> Self:
        """Build just before an instruction; for a phi or a pad, at the first place after it that allows code."""
        block = _checked(instruction, Instruction)._placed()
        if isinstance(instruction, Phi) or instruction.is_pad:
            return cls.at_start(block)
        previous = instruction.previous
        # Nothing may come between a `musttail` call and its `ret`.
        return cls(block, previous if previous and previous.details.tail == "musttail" else instruction)

    @classmethod
    def after(cls, instruction: Instruction) -> Self:
        """Build just after an instruction, with its location."""
        if _checked(instruction, Instruction).is_terminator:
            raise IRError(f"nothing can follow '{instruction}' in its block")
        following = instruction._next
        builder = cls.before(following) if following else cls(instruction._placed())
        builder._location = instruction.get_metadata("dbg") or builder._location
        return builder

    @classmethod
    def at_start(cls, block: Block) -> Self:
        """Build after a block's phis and pad."""
        last = _checked(block, Block)._last
        if last is None or not last.is_terminator:
            return cls(block, next((each for each in block if not (isinstance(each, Phi) or each.is_pad)), None))
        point = block.insertion_point
        if point is None:
            raise IRError(f"{block!r} holds a catchswitch, and so nothing else")
        return cls(block, point)

    @classmethod
    def at_end(cls, block: Block) -> Self:
        """Build before a block's terminator, or at its end if it has none yet."""
        last = _checked(block, Block)._last
        return cls.before(last) if last is not None and last.is_terminator else cls(block)

    @property
    def block(self) -> Block:
        """The block that it builds in."""
        return self._anchor.block if self._anchor else self._block

    @property
    def location(self) -> DILocation | None:
        """The source location that new instructions get, which may be assigned. None without debug info."""
        function = self._block.function
        if self._location is None:
            subprogram = function.debug_info
            return subprogram.location() if subprogram else None
        return cast(DILocation, function.module.metadata.node(self._location))

    @location.setter
    def location(self, location: DILocation | None) -> None:
        if location is not None and _checked(location, DILocation).metadata is not self._block.function.module.metadata:
            raise IRError(f"{location!r} belongs to another module")
        self._location = location.text if location else None

    def insert(self, instruction: _I) -> _I:
        """Put any instruction here."""
        if instruction.get_metadata("dbg") is None:
            instruction.set_metadata("dbg", self._location or self.location)
        return instruction.insert_before(self._anchor) if self._anchor else self._block.append(instruction)

    def add(self, lhs: Value | int, rhs: Value | int, flags: Iterable[str] = (), name: str | None = None) -> BinaryOp:
        """`lhs + rhs`. The flags may be "nuw" and "nsw"."""
        return self.insert(opcodes.Add(*_alike(lhs, rhs), flags, name))

    def sub(self, lhs: Value | int, rhs: Value | int, flags: Iterable[str] = (), name: str | None = None) -> BinaryOp:
        """`lhs - rhs`. The flags may be "nuw" and "nsw"."""
        return self.insert(opcodes.Sub(*_alike(lhs, rhs), flags, name))

    def mul(self, lhs: Value | int, rhs: Value | int, flags: Iterable[str] = (), name: str | None = None) -> BinaryOp:
        """`lhs * rhs`. The flags may be "nuw" and "nsw"."""
        return self.insert(opcodes.Mul(*_alike(lhs, rhs), flags, name))

    def udiv(self, lhs: Value | int, rhs: Value | int, flags: Iterable[str] = (), name: str | None = None) -> BinaryOp:
        """Unsigned division. The flag may be "exact"."""
        return self.insert(opcodes.UDiv(*_alike(lhs, rhs), flags, name))

    def sdiv(self, lhs: Value | int, rhs: Value | int, flags: Iterable[str] = (), name: str | None = None) -> BinaryOp:
        """Signed division, rounding towards zero. The flag may be "exact"."""
        return self.insert(opcodes.SDiv(*_alike(lhs, rhs), flags, name))

    def urem(self, lhs: Value | int, rhs: Value | int, flags: Iterable[str] = (), name: str | None = None) -> BinaryOp:
        """The remainder of an unsigned division."""
        return self.insert(opcodes.URem(*_alike(lhs, rhs), flags, name))

    def srem(self, lhs: Value | int, rhs: Value | int, flags: Iterable[str] = (), name: str | None = None) -> BinaryOp:
        """The remainder of a signed division, with the sign of `lhs`."""
        return self.insert(opcodes.SRem(*_alike(lhs, rhs), flags, name))

    def shl(self, lhs: Value | int, rhs: Value | int, flags: Iterable[str] = (), name: str | None = None) -> BinaryOp:
        """Shift left. The flags may be "nuw" and "nsw"."""
        return self.insert(opcodes.Shl(*_alike(lhs, rhs), flags, name))

    def lshr(self, lhs: Value | int, rhs: Value | int, flags: Iterable[str] = (), name: str | None = None) -> BinaryOp:
        """Shift right, filling with zeros. The flag may be "exact"."""
        return self.insert(opcodes.LShr(*_alike(lhs, rhs), flags, name))

    def ashr(self, lhs: Value | int, rhs: Value | int, flags: Iterable[str] = (), name: str | None = None) -> BinaryOp:
        """Shift right, filling with the sign. The flag may be "exact"."""
        return self.insert(opcodes.AShr(*_alike(lhs, rhs), flags, name))

    def and_(self, lhs: Value | int, rhs: Value | int, flags: Iterable[str] = (), name: str | None = None) -> BinaryOp:
        """Bitwise and."""
        return self.insert(opcodes.And(*_alike(lhs, rhs), flags, name))

    def or_(self, lhs: Value | int, rhs: Value | int, flags: Iterable[str] = (), name: str | None = None) -> BinaryOp:
        """Bitwise or. The flag may be "disjoint"."""
        return self.insert(opcodes.Or(*_alike(lhs, rhs), flags, name))

    def xor(self, lhs: Value | int, rhs: Value | int, flags: Iterable[str] = (), name: str | None = None) -> BinaryOp:
        """Bitwise exclusive or."""
        return self.insert(opcodes.Xor(*_alike(lhs, rhs), flags, name))

    def icmp(self, predicate: str, lhs: Value | int, rhs: Value | int, name: str | None = None) -> opcodes.ICmp:
        """Compare integers or pointers. The predicate is "eq", "ne", "ult", "sge" and so on."""
        return self.insert(opcodes.ICmp(predicate, *_alike(lhs, rhs), name=name))

    def select(self, condition: Value, if_true: Value | int, if_false: Value | int, name: str | None = None) -> Select:
        """One of two values, by an `i1`."""
        return self.insert(Select(condition, *_alike(if_true, if_false), name))

    def resize(self, value: Value, type: IntType, signed: bool = False, name: str | None = None) -> Value:
        """Truncate or extend an integer, if it does not have the type already."""
        if not isinstance(value.type, IntType):
            raise IRError(f"only an integer can be resized, not a value of type {value.type}")
        if value.type is _checked(type, IntType):
            return value
        if isinstance(value, ConstantInt):
            return ConstantInt(type, value.signed if signed else value.value)
        operation = opcodes.Trunc if type.bits < value.type.bits else opcodes.SExt if signed else opcodes.ZExt
        return self.insert(operation(value, type, name=name))

    def freeze(self, value: Value, name: str | None = None) -> Freeze:
        """The value, or some fixed one if it is poison or undef."""
        return self.insert(Freeze(value, name))

    def extract_value(self, aggregate: Value, *indices: int, name: str | None = None) -> ExtractValue:
        """A field of a struct, or an element of an array."""
        return self.insert(ExtractValue(aggregate, indices, name))

    def insert_value(self, aggregate: Value, value: Value, *indices: int, name: str | None = None) -> InsertValue:
        """A struct or an array with one field or element replaced."""
        return self.insert(InsertValue(aggregate, value, indices, name))

    def alloca(self, type: Type, align: int | None = None, name: str | None = None) -> Alloca:
        """A slot at the start of the function, wherever the builder is."""
        function = self._block.function
        space = function.module.layout.alloca_address_space
        return function.entry.prepend(Alloca(_checked(type, Type), None, align, space, name))

    def load(self, type: Type, pointer: Value, align: int | None = None, name: str | None = None) -> Load:
        """Read a value of `type` from memory."""
        return self.insert(Load(_checked(type, Type), pointer, align, name=name))

    def store(self, value: Value, pointer: Value, align: int | None = None) -> Store:
        """Write a value to memory."""
        return self.insert(Store(value, pointer, align))

    def gep(
        self,
        source_type: Type,
        pointer: Value,
        *indices: Value | int,
        flags: Iterable[str] = (),
        name: str | None = None,
    ) -> GetElementPtr:
        """The address of a field or an element, as `getelementptr` has it. The flags may be "inbounds" and "nuw"."""
        values = [_value(index, I32 if isinstance(index, int) and abs(index) < 2**31 else I64) for index in indices]
        return self.insert(GetElementPtr(_checked(source_type, Type), pointer, values, flags, name))

    def offset(self, pointer: Value, size: Value | int, flags: Iterable[str] = (), name: str | None = None) -> Value:
        """A pointer moved by so many bytes."""
        if size == 0:
            return pointer
        width = IntType(self._block.function.module.layout.index_bits(pointer.type))
        return self.insert(GetElementPtr(I8, pointer, [_value(size, width)], flags, name))

    def call(
        self,
        callee: Value,
        *arguments: Value | int | Sequence[Value | int],
        function_type: FunctionType | None = None,
        name: str | None = None,
    ) -> Call:
        """A call, with its arguments one by one or in a list. An `int` among variadic arguments is an `i32`."""
        values = [each for group in arguments for each in (group if isinstance(group, Sequence) else (group,))]
        type = function_type or (callee.function_type if isinstance(callee, Callee) else None)
        types = (type.parameters if type else ()) + (I32,) * len(values)
        return self.insert(Call(callee, map(_value, values, types), type, name))

    def intrinsic(self, which: str, result: Type, *arguments: Value, name: str | None = None) -> Call:
        """A call of an intrinsic, which is declared if need be. Give its full name: "llvm.ctpop.i32"."""
        type = FunctionType(result, [_checked(argument, Value).type for argument in arguments])
        return self.call(self._block.function.module.declare(which, type), *arguments, name=name)

    def phi(self, type: Type, incoming: Iterable[tuple[Value | int, Block]] = (), name: str | None = None) -> Phi:
        """A phi at the start of the builder's block."""
        return self.block.prepend(Phi(type, [(_value(value, type), source) for value, source in incoming], name))

    def br(self, target: Block) -> Br:
        """End the block with a jump."""
        return self.insert(Br(target))

    def cond_br(self, condition: Value, if_true: Block, if_false: Block) -> CondBr:
        """End the block with a branch on an `i1`."""
        return self.insert(CondBr(condition, if_true, if_false))

    def switch(self, value: Value, default: Block, cases: Iterable[tuple[ConstantInt | int, Block]] = ()) -> Switch:
        """End the block with a branch on an integer."""
        labelled = [(ConstantInt(value.type, label) if isinstance(label, int) else label, to) for label, to in cases]
        return self.insert(Switch(value, default, labelled))

    def unreachable(self) -> Unreachable:
        """End the block by promising that control never gets here."""
        return self.insert(Unreachable())

    def ret(self, value: Value | int | None = None) -> Ret:
        """End the block by returning."""
        result = self._block.function.function_type.result
        return self.insert(Ret(None if value is None or result is VOID else _value(value, result)))


def _checked(given: _T, wanted: type[_T]) -> _T:
    if not isinstance(given, wanted):
        raise IRError(f"the builder needs an object of class {wanted.__name__} here, not {given!r}")
    return given


def _value(value: Value | int, type: Type) -> Value:
    return ConstantInt(type, value) if isinstance(value, int) else value


def _alike(first: Value | int, second: Value | int) -> tuple[Value, Value]:
    if not isinstance(first, int):
        return first, _value(second, first.type)
    if isinstance(second, int):
        raise IRError("two Python integers do not say what type they have: make one a ConstantInt")
    return ConstantInt(second.type, first), second
