"""What the verifier needs to know of types."""

from __future__ import annotations

from collections.abc import Iterator
from weakref import WeakSet

from passmgr.ir.basics.types import (
    TOKEN,
    ArrayType,
    FloatType,
    IntType,
    PointerType,
    StructType,
    TargetType,
    Type,
    VectorType,
)

AMX = TargetType("x86_amx")
# For the names of target types, by their beginnings: whether they have a size, a zero, and may be in a global variable
# or on the stack; and whether they are like tokens.
_TARGET_TYPES: tuple[tuple[str, set[str]], ...] = (
    ("x86_amx", {"sized", "local"}),
    ("x86_mmx", {"sized", "zero", "global", "local"}),
    ('target("spirv.Image"', {"sized", "global", "local"}),
    ('target("spirv.SignedImage"', {"sized", "global", "local"}),
    ('target("spirv.Type"', {"sized", "zero", "global", "local"}),
    ('target("spirv.IntegralConstant"', set()),
    ('target("spirv.Literal"', set()),
    ('target("spirv.', {"sized", "zero", "global", "local"}),
    ('target("aarch64.svcount"', {"sized", "zero", "local", "scalable"}),
    ('target("riscv.vector.tuple"', {"sized", "zero", "local", "scalable"}),
    ('target("dx.Padding"', {"sized", "global"}),
    ('target("dx.', {"sized", "global", "local", "token"}),
    ('target("amdgcn.named.barrier"', {"sized", "global"}),
    ('target("llvm.test.vectorelement"', {"sized", "local"}),
)
_SIZED: WeakSet[Type] = WeakSet()


def target_has(type: Type, property: str) -> bool:
    return property in next((found for start, found in _TARGET_TYPES if type.text.startswith(start)), ())


def is_token_like(type: Type) -> bool:
    """Whether LLVM must be able to tell, for each use of such a value, which instruction made it."""
    return type is TOKEN or (isinstance(type, TargetType) and target_has(type, "token"))


def leaves(type: Type) -> Iterator[Type]:
    """The distinct types inside one that are neither arrays nor structs with fields."""
    pending, seen = [type], {type}
    while pending:
        outer = pending.pop()
        if isinstance(outer, ArrayType) or (isinstance(outer, StructType) and not outer.opaque):
            for inner in outer.fields if isinstance(outer, StructType) else (outer.element,):
                if inner not in seen:
                    seen.add(inner)
                    pending.append(inner)
        else:
            yield outer


def is_sized(type: Type) -> bool:
    if isinstance(type, (IntType, PointerType, FloatType, VectorType)) or type in _SIZED:
        return True
    for leaf in leaves(type):
        if not (isinstance(leaf, IntType | PointerType | FloatType | VectorType) or target_has(leaf, "sized")):
            return False
    _SIZED.add(type)
    return True


def is_scalable(type: Type) -> bool:
    return any(leaf.scalable if isinstance(leaf, VectorType) else target_has(leaf, "scalable") for leaf in leaves(type))


def foreign_to(type: Type, place: str) -> Type | None:
    """A target type inside this one that cannot be "global" or "local"."""
    return next((leaf for leaf in leaves(type) if isinstance(leaf, TargetType) and not target_has(leaf, place)), None)


def lanes(type: Type) -> tuple[int, bool] | None:
    """A vector's number of elements, and whether it is scalable."""
    return (type.count, type.scalable) if isinstance(type, VectorType) else None


def bits(type: Type) -> int:
    """The width of a number, or of each number in a vector; 0 for any other type."""
    scalar = type.scalar
    return scalar.bits if isinstance(scalar, IntType | FloatType) else 0


def is_floating(type: Type) -> bool:
    """Whether fast-math flags and `nofpclass` suit it: floating-point numbers, or arrays or a plain struct of them."""
    if isinstance(type, StructType):
        return type.text[0] != "%" and len(set(type.fields)) == 1 and isinstance(type.fields[0].scalar, FloatType)
    while isinstance(type, ArrayType):
        type = type.element
    return isinstance(type.scalar, FloatType)
