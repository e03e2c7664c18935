"""LLVM's types. They are interned, so `is` compares them. `str(type)` is LLVM's spelling."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar, Self, TypeVar
from weakref import WeakValueDictionary

from passmgr.errors import IRError
from passmgr.ir.basics.guard import Guarded, put
from passmgr.ir.basics.spelling import read_name

MAX_INT_BITS = 2**23

_T = TypeVar("_T", bound="Type")
_interned: WeakValueDictionary[tuple[object, ...], Any] = WeakValueDictionary()


class Type(Guarded):
    """The base of all types, and the class of `VOID`, `LABEL`, `METADATA` and `TOKEN`."""

    __slots__ = ("__weakref__", "text")
    text: str

    @property
    def scalar(self) -> Type:
        """The element type of a vector, and any other type itself."""
        return self

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<type {self.text}>"


def _intern(cls: type[_T], key: tuple[object, ...], text: str, **fields: object) -> _T:
    made = object.__new__(cls)
    put(made, "text", text)
    for name, value in fields.items():
        put(made, name, value)
    kept: _T = _interned.setdefault(key, made)
    return kept


class IntType(Type):
    """`iN`. `mask` is the value with every bit set."""

    __slots__ = ("_small", "bits", "mask")
    __match_args__ = ("bits",)
    bits: int
    mask: int
    _small: dict[int, Any]

    def __new__(cls, bits: int) -> Self:
        found: Self | None = _interned.get(("int", bits))
        if found is not None:
            return found
        if not 1 <= bits <= MAX_INT_BITS:
            raise IRError(f"an integer type has 1 to {MAX_INT_BITS} bits, not {bits}")
        return _intern(cls, ("int", bits), f"i{bits}", bits=bits, mask=(1 << bits) - 1, _small={})


class FloatType(Type):
    """A floating-point type, by LLVM's name for it."""

    __slots__ = ("bits",)
    __match_args__ = ("text",)
    bits: int
    WIDTHS: ClassVar = {
        "half": 16,
        "bfloat": 16,
        "float": 32,
        "double": 64,
        "x86_fp80": 80,
        "fp128": 128,
        "ppc_fp128": 128,
    }

    def __new__(cls, name: str) -> Self:
        if name not in cls.WIDTHS:
            raise IRError(f"'{name}' is not a floating-point type")
        return _intern(cls, ("float", name), name, bits=cls.WIDTHS[name])


class PointerType(Type):
    """`ptr`, in an address space."""

    __slots__ = ("address_space",)
    __match_args__ = ("address_space",)
    address_space: int

    def __new__(cls, address_space: int = 0) -> Self:
        found: Self | None = _interned.get(("ptr", address_space))
        if found is not None:
            return found
        text = f"ptr addrspace({address_space})" if address_space else "ptr"
        return _intern(cls, ("ptr", address_space), text, address_space=address_space)


class ArrayType(Type):
    """`[count x element]`."""

    __slots__ = ("count", "element")
    __match_args__ = ("element", "count")
    element: Type
    count: int

    def __new__(cls, element: Type, count: int) -> Self:
        found: Self | None = _interned.get(("array", element, count))
        if found is not None:
            return found
        if not is_storable(element) or count < 0:
            raise IRError(f"there is no array of {count} elements of type {element}")
        return _intern(cls, ("array", element, count), f"[{count} x {element.text}]", element=element, count=count)


class VectorType(Type):
    """`<count x element>`, or `<vscale x count x element>` when scalable."""

    __slots__ = ("count", "element", "scalable")
    __match_args__ = ("element", "count")
    element: Type
    count: int
    scalable: bool

    def __new__(cls, element: Type, count: int, scalable: bool = False) -> Self:
        if not isinstance(element, IntType | FloatType | PointerType | TargetType) or count < 1:
            raise IRError(f"there is no vector of {count} elements of type {element}")
        text = f"<{'vscale x ' * scalable}{count} x {element.text}>"
        return _intern(cls, ("vector", element, count, scalable), text, element=element, count=count, scalable=scalable)

    @property
    def scalar(self) -> Type:
        """The element type."""
        return self.element


class StructType(Type):
    """A struct. A literal one is interned; a named one belongs to its module and may be `opaque`."""

    __slots__ = ("fields", "opaque", "packed")
    __match_args__ = ("fields",)
    fields: tuple[Type, ...]
    packed: bool
    opaque: bool

    def __new__(cls, fields: Iterable[Type], packed: bool = False) -> Self:
        fields = tuple(fields)
        if not all(map(is_storable, fields)):
            raise IRError(f"a struct cannot have the fields {', '.join(map(str, fields))}")
        text = "{ " + ", ".join(field.text for field in fields) + " }" if fields else "{}"
        text = f"<{text}>" if packed else text
        return _intern(cls, ("struct", fields, packed), text, fields=fields, packed=packed, opaque=False)

    @classmethod
    def _named(cls, text: str) -> Self:
        """An opaque struct spelled `text`, for a reader to fill in."""
        made = object.__new__(cls)
        made.text, made.fields, made.packed, made.opaque = text, (), False, True
        return made

    def _define(self, fields: Iterable[Type], packed: bool) -> None:
        fields = tuple(fields)
        pending, seen = list(fields), set()
        while pending:
            inner = pending.pop()
            if inner is self or not is_storable(inner):
                raise IRError(f"{self} cannot hold {inner}")
            if inner not in seen:
                seen.add(inner)
                pending += [inner.element] if isinstance(inner, ArrayType) else getattr(inner, "fields", ())
        self._fill(fields, packed)

    def _fill(self, fields: tuple[Type, ...], packed: bool) -> None:
        put(self, "fields", fields)
        put(self, "packed", packed)
        put(self, "opaque", False)

    @property
    def name(self) -> str | None:
        """The name without its `%`; None for a literal struct, and for one that has only a number."""
        return read_name(self.text[1:]) if self.text[0] == "%" else None


class FunctionType(Type):
    """The signature of a function."""

    __slots__ = ("parameters", "result", "variadic")
    __match_args__ = ("result", "parameters")
    result: Type
    parameters: tuple[Type, ...]
    variadic: bool

    def __new__(cls, result: Type, parameters: Iterable[Type] = (), variadic: bool = False) -> Self:
        parameters = tuple(parameters)
        key = ("function", result, parameters, variadic)
        found: Self | None = _interned.get(key)
        if found is not None:
            return found
        if not all(isinstance(each, Type) for each in (result, *parameters)) or VOID in parameters:
            raise IRError(f"a function cannot take {list(parameters)} and return {result!r}")
        listed = ", ".join([parameter.text for parameter in parameters] + ["..."] * variadic)
        return _intern(cls, key, f"{result.text} ({listed})", result=result, parameters=parameters, variadic=variadic)


class TargetType(Type):
    """A type that only a target understands, such as `target("spirv.Event")` or `x86_amx`."""

    __slots__ = ()

    def __new__(cls, text: str) -> Self:
        return _intern(cls, ("target", text), text)


def element_at(aggregate: Type, index: int) -> Type:
    """The type of a struct's field, or of an array's or a vector's element."""
    if isinstance(aggregate, StructType) and 0 <= index < len(aggregate.fields):
        return aggregate.fields[index]
    if isinstance(aggregate, ArrayType | VectorType):
        return aggregate.element
    raise IRError(f"type {aggregate} has no element {index}")


def is_storable(type: Type) -> bool:
    """Whether memory, and so an array, a struct or a variable, can hold a value of this type."""
    return isinstance(type, Type) and type.__class__ is not Type and type.__class__ is not FunctionType


def shaped_like(model: Type, element: Type) -> Type:
    """`element`, or a vector of it if `model` is a vector."""
    return VectorType(element, model.count, model.scalable) if isinstance(model, VectorType) else element


VOID, LABEL, METADATA, TOKEN = (_intern(Type, (name,), name) for name in ("void", "label", "metadata", "token"))
I1, I8, I16, I32, I64, I128 = (IntType(bits) for bits in (1, 8, 16, 32, 64, 128))
FLOAT, DOUBLE = FloatType("float"), FloatType("double")
PTR = PointerType()
