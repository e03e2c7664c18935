"""Constants. They are immutable and interned, so `is` compares them. `text` is LLVM's spelling, without the type."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self, TypeVar
from weakref import WeakValueDictionary

from passmgr.errors import IRError
from passmgr.ir.basics.guard import put
from passmgr.ir.basics.line_numbers import LINE_LIMIT, is_overlooking, noted
from passmgr.ir.basics.spelling import quote
from passmgr.ir.basics.types import (
    DOUBLE,
    FLOAT,
    I1,
    I8,
    I32,
    METADATA,
    PTR,
    TOKEN,
    ArrayType,
    FloatType,
    IntType,
    PointerType,
    StructType,
    Type,
    VectorType,
)
from passmgr.ir.basics.values import Value

if TYPE_CHECKING:
    from passmgr.ir.functions.block import Block
    from passmgr.ir.functions.function import Function

_C = TypeVar("_C", bound="Constant")
_interned: WeakValueDictionary[tuple[object, ...], Any] = WeakValueDictionary()
_WRAPPERS = ("no_cfi", "dso_local_equivalent")
_SMALL = 1024  # Integers nearer to zero than this stay alive, where they are found fastest.
_DECIMAL_BITS = 8192  # Python refuses to print much longer integers in decimal.


class Constant(Value):
    """A value that needs no instruction. Only a `Global` can be asked for its users."""

    __slots__ = ("__weakref__", "_text")
    _text: str

    @property
    def text(self) -> str:
        """How LLVM spells it, without its type."""
        return self._text

    @property
    def parts(self) -> tuple[Constant, ...]:
        """The constants that this one is built from."""
        return ()

    def replacing(self, parts: Mapping[Constant, Constant]) -> Constant:
        """A constant like this one, with others of the same types for some of the constants that it is built from."""
        for old, new in parts.items():
            if not isinstance(new, Constant) or new.type is not old.type:
                raise IRError(f"cannot replace {old.text} with {new!r}: that is not a constant of type {old.type}")
        return substitute(self, dict(parts))

    def __str__(self) -> str:
        return f"{self.type.text} {self.text}"

    def __repr__(self) -> str:
        return f"<{self}>"


def _intern(cls: type[_C], type: Type, key: object, text: str, **fields: object) -> _C:
    made: _C | None = _interned.get((cls, type, key))
    if made is None:
        made = object.__new__(cls)
        put(made, "type", type)
        put(made, "_users", None)
        put(made, "_text", text)
        for name, value in fields.items():
            put(made, name, value)
        made = _interned.setdefault((cls, type, key), made)
    return made


# Passes ask for undef and poison in every function and seldom keep them, so the latest are kept alive here.
_blank: Callable[[type[_C], Type, None, str], _C] = lru_cache(maxsize=64)(_intern)  # type: ignore[assignment]


class ConstantInt(Constant):
    """An integer, wrapped to its type. `value` reads its bits as unsigned, `signed` as two's complement."""

    __slots__ = ("__dict__", "_bits")
    __match_args__ = ("value",)
    type: IntType
    _bits: int

    def __new__(cls, type: Type, value: int) -> Self:
        if not isinstance(type, IntType):
            raise IRError(f"an integer constant cannot have type {type}")
        value &= type.mask
        made: Self | None = type._small.get(value)
        if made is None:
            made = cls._unnoted(type, value)
            if -_SMALL < made.signed < _SMALL:
                type._small[value] = made
        return made

    @classmethod
    def _unnoted(cls, type: IntType, value: int) -> Self:
        """For the reader, when the number may be that of a line: see `line_numbers`."""
        made: Self | None = _interned.get((cls, type, value))
        if made is None:
            signed = _signed(value, type)
            if type is I1:
                text = "true" if value else "false"
            else:
                text = str(signed) if signed.bit_length() <= _DECIMAL_BITS else f"u0x{value:X}"
            made = _intern(cls, type, value, text, _bits=value)
        return made

    @cached_property
    def value(self) -> int:
        """Its bits as an unsigned number."""
        self._note()
        return self._bits

    @cached_property
    def signed(self) -> int:
        """Its bits as two's complement."""
        return _signed(self.value, self.type)

    @property
    def text(self) -> str:
        """How LLVM spells it, without its type."""
        if not is_overlooking.get():
            self._note()
        return self._text

    def _note(self) -> None:
        if self.type is I32 and self._bits < LINE_LIMIT:
            noted[self._bits] = 1

    if not TYPE_CHECKING:

        def __setattr__(self, name, value):
            if name not in ("type", "value", "signed"):
                put(self, name, value)
            elif getattr(self, name) != value:
                self._assign(name, value)


def _signed(value: int, type: IntType) -> int:
    return value - (1 << type.bits) if value >> (type.bits - 1) else value


class ConstantFloat(Constant):
    """A floating-point number. `value` is None for the types that a Python float cannot hold exactly."""

    __slots__ = ("value",)
    __match_args__ = ("value",)
    value: float | None

    def __new__(cls, type: Type, value: float | str) -> Self:
        """Take a number, which is rounded to the type, or one of LLVM's literals."""
        if not isinstance(type, FloatType):
            raise IRError(f"a floating-point constant cannot have type {type}")
        if isinstance(value, str):
            if value.startswith("0x") and value[2:3] in "HKLMR":
                return _intern(cls, type, value, value, value=None)
            bits = int(value, 16) if value.startswith("0x") else _double_bits(float(value))
        elif type is FLOAT:
            bits = _double_bits(_round_to_float(value))
        elif type is DOUBLE:
            bits = _double_bits(value)
        else:
            raise IRError(f"give a constant of type {type} as a hexadecimal literal")
        number: float = struct.unpack("<d", bits.to_bytes(8, "little"))[0]
        text = f"{number:e}"
        if not math.isfinite(number) or float(text) != number:
            text = f"0x{bits:016X}"
        return _intern(cls, type, bits, text, value=number if type is FLOAT or type is DOUBLE else None)


def _double_bits(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little")


def _round_to_float(number: float) -> float:
    try:
        rounded: float = struct.unpack("<f", struct.pack("<f", number))[0]
    except OverflowError:
        return math.copysign(math.inf, number)
    return rounded


class Null(Constant):
    """The null pointer."""

    __slots__ = ()

    def __new__(cls, type: Type = PTR) -> Self:
        if not isinstance(type, PointerType):
            raise IRError(f"null is a pointer, and cannot have type {type}: use zero(type)")
        return _intern(cls, type, None, "null")


class Undef(Constant):
    """Any value of the type, which may differ from use to use. It is not `Poison`, nor a base of it."""

    __slots__ = ()

    def __new__(cls, type: Type) -> Self:
        return _blank(cls, type, None, "undef")


class Poison(Constant):
    """The result of an operation that broke its promise."""

    __slots__ = ()

    def __new__(cls, type: Type) -> Self:
        return _blank(cls, type, None, "poison")


class ZeroInitializer(Constant):
    """An aggregate or vector of zeros, or the token `none`. `zero` picks the right class for any type."""

    __slots__ = ()

    def __new__(cls, type: Type) -> Self:
        return _intern(cls, type, None, "none" if type is TOKEN else "zeroinitializer")


class ConstantString(Constant):
    """An array of bytes, `c"..."`."""

    __slots__ = ("data",)
    __match_args__ = ("data",)
    data: bytes

    def __new__(cls, data: bytes) -> Self:
        if not isinstance(data, bytes):
            raise IRError(f"a ConstantString holds bytes, not {data!r}")
        return _intern(cls, ArrayType(I8, len(data)), data, "c" + quote(data), data=data)


class _Composite(Constant):
    """A constant made of others. It is spelled on demand, since a global inside it may be renamed."""

    __slots__ = ("operands",)
    operands: tuple[Constant, ...]

    @property
    def parts(self) -> tuple[Constant, ...]:
        """The constants that this one is built from."""
        return self.operands

    def _listed(self) -> str:
        return ", ".join([f"{part.type.text} {part.text}" for part in self.operands])


class ConstantAggregate(_Composite):
    """A struct, array or vector, given element by element."""

    __slots__ = ()
    __match_args__ = ("elements",)

    def __new__(cls, type: Type, elements: Iterable[Constant]) -> Self:
        elements = tuple(elements)
        given = [element.type if isinstance(element, Constant) else None for element in elements]
        if isinstance(type, ArrayType | VectorType):
            fits = len(given) == given.count(type.element) == type.count
        else:
            fits = isinstance(type, StructType) and not type.opaque and tuple(given) == type.fields
        if not fits:
            raise IRError(f"a constant of type {type} cannot have the elements {str(list(elements))[:200]}")
        return _intern(cls, type, elements, "", operands=elements)

    @property
    def elements(self) -> tuple[Constant, ...]:
        """Its fields or elements, in order."""
        return self.operands

    @property
    def text(self) -> str:
        """How LLVM spells it, without its type."""
        if isinstance(self.type, StructType):
            text = f"{{ {self._listed()} }}" if self.operands else "{}"
            return f"<{text}>" if self.type.packed else text
        return f"<{self._listed()}>" if isinstance(self.type, VectorType) else f"[{self._listed()}]"


class ConstantExpr(_Composite):
    """An operation on constants: `getelementptr`, a cast, `add`, and also `splat`, `ptrauth`, `no_cfi` and the like.

    `flags` holds the words between the opcode and the operands, a predicate or `inrange(...)` included.
    """

    __slots__ = ("flags", "opcode", "source_type")
    __match_args__ = ("opcode", "operands")
    opcode: str
    flags: tuple[str, ...]
    source_type: Type | None

    def __new__(
        cls,
        type: Type,
        opcode: str,
        operands: Iterable[Constant],
        flags: Iterable[str] = (),
        source_type: Type | None = None,
    ) -> Self:
        operands, flags = tuple(operands), tuple(flags)
        key = (opcode, operands, flags, source_type)
        return _intern(cls, type, key, "", opcode=opcode, operands=operands, flags=flags, source_type=source_type)

    @property
    def text(self) -> str:
        """How LLVM spells it, without its type."""
        if self.opcode in _WRAPPERS:
            return f"{self.opcode} {self.operands[0].text}"
        source = f"{self.source_type.text}, " if self.source_type else ""
        target = f" to {self.type.text}" if self.opcode in CAST_OPCODES else ""
        return f"{' '.join((self.opcode, *self.flags))} ({source}{self._listed()}{target})"


class BlockAddress(Constant):
    """The address of a block. `label` is how the input spelled the block; the printer keeps it up to date."""

    __slots__ = ("function", "label")
    function: Function
    label: str

    def __new__(cls, function: Function, label: str) -> Self:
        return _intern(cls, function.type, (function, label), "", function=function, label=label)

    @property
    def block(self) -> Block | None:
        """The block, or None once it has been removed."""
        self.function._body.load()
        block = self.function._body.addressed.get(self.label)
        return block if block is not None and not block.is_erased else None

    @property
    def parts(self) -> tuple[Constant, ...]:
        """The constants that this one is built from."""
        return (self.function,)

    @property
    def text(self) -> str:
        """How LLVM spells it, without its type."""
        return f"blockaddress({self.function.text}, {self.label})"


class InlineAsm(Constant):
    """Inline assembly, as a callee. `text` starts at the word `asm`."""

    __slots__ = ()

    def __new__(cls, text: str) -> Self:
        return _intern(cls, PTR, text, text)

    def has_keyword(self, word: str) -> bool:
        """Whether it is marked `sideeffect`, `unwind`, `alignstack` or `inteldialect`."""
        return word in self._text.partition('"')[0].split()


class MetadataValue(Constant):
    """Metadata as the argument of a call: `!3`, `!"text"` or `!{...}`."""

    __slots__ = ()

    def __new__(cls, text: str) -> Self:
        return _intern(cls, METADATA, text, text)


CAST_OPCODES = frozenset(
    {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
    | {"ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"}
)
TRUE, FALSE = ConstantInt(I1, 1), ConstantInt(I1, 0)
_FLOAT_ZEROS = {
    "half": "0xH0000",
    "bfloat": "0xR0000",
    "x86_fp80": "0xK" + "0" * 20,
    "fp128": "0xL" + "0" * 32,
    "ppc_fp128": "0xM" + "0" * 32,
}


def zero(type: Type) -> Constant:
    """The constant of any type whose bits are all zero."""
    if isinstance(type, IntType):
        return ConstantInt(type, 0)
    if isinstance(type, FloatType):
        return ConstantFloat(type, _FLOAT_ZEROS.get(type.text, 0.0))
    return Null(type) if isinstance(type, PointerType) else ZeroInitializer(type)


def is_zero(constant: Constant) -> bool:
    """Whether all its bits are zero, however it is spelled."""
    pending = [constant]
    while pending:
        part = pending.pop()
        if isinstance(part, ConstantAggregate):
            pending += set(part.operands)
        elif any(part.data) if isinstance(part, ConstantString) else part is not zero(part.type):
            return False
    return True


def globals_in(constant: Constant, kind: type[_C]) -> list[_C]:
    """The globals of one class that a constant is or is built from, each once."""
    if not constant.parts:
        return [constant] if isinstance(constant, kind) else []
    seen, found = {constant}, [constant]
    for each in found:
        for part in each.parts:
            if part not in seen:
                seen.add(part)
                found.append(part)
    return [each for each in found if isinstance(each, kind)]


def substitute(constant: Constant, new: dict[Constant, Constant]) -> Constant:
    """A constant with `new[part]` for each part that is a key of `new`, which gains all that is worked out.

    The function inside a `blockaddress` is not replaced: the block belongs to it.
    """
    pending = [constant]
    while pending:
        top = pending.pop()
        if top in new or not isinstance(top, _Composite):
            continue
        if waiting := [part for part in top.operands if isinstance(part, _Composite) and part not in new]:
            pending += [top, *waiting]
            continue
        parts = tuple([new.get(part, part) for part in top.operands])
        if parts == top.operands:
            new[top] = top
        elif isinstance(top, ConstantExpr):
            is_wrapper = top.opcode in _WRAPPERS and not parts[0].text.startswith("@")  # These take only a global.
            new[top] = parts[0] if is_wrapper else ConstantExpr(top.type, top.opcode, parts, top.flags, top.source_type)
        else:
            new[top] = ConstantAggregate(top.type, parts)
    return new.get(constant, constant)
