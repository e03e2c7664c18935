"""Whether a function type is one that an intrinsic can have.

A signature in the table of intrinsics is the text of a list, with a pattern for the result and for each
parameter. A pattern is the text of a type, "..." or a list. `["any", n, kind]` takes any type of a kind and calls it
number `n`; the other lists derive a type from a numbered one, as `_derived` shows.
"""

from __future__ import annotations

from ast import literal_eval
from functools import lru_cache
from typing import Any

from passmgr.ir.basics.types import (
    I1,
    VOID,
    FloatType,
    FunctionType,
    IntType,
    PointerType,
    StructType,
    Type,
    VectorType,
    shaped_like,
)
from passmgr.ir.intrinsics import find_intrinsic
from passmgr.ir.verifier.findings import Excusable
from passmgr.ir.verifier.types import bits, lanes

# An integer parameter that older releases had, and that LLVM drops as it reads: its index.
_DROPPED = {"lifetime.start": 0, "lifetime.end": 0, "memcpy": 3, "memcpy.inline": 3, "memmove": 3, "memset": 3}
_DROPPED |= {"masked.load": 1, "masked.gather": 1, "masked.store": 2, "masked.scatter": 2}
# Older releases lacked some final flags of these.
_LENGTHENED = {"ctlz": 2, "cttz": 2, "objectsize": 4}
# These have changed between releases in other ways, as have many of the targets' own.
_UNSTABLE = (
    "coro.",
    "experimental.",
    "dbg.",
    "vp.",
    "vector.",
    "ptr.annotation",
    "var.annotation",
    "instrprof.",
    "invariant.",
    "objc.",
    "stackprotector",
    "convert.",
    "eh.",
    "ssa.copy",
)
_TARGETS = (
    "aarch64.",
    "amdgcn.",
    "arm.",
    "bpf.",
    "dx.",
    "hexagon.",
    "loongarch.",
    "mips.",
    "nvvm.",
    "ppc.",
    "r600.",
    "riscv.",
    "s390.",
    "spv.",
    "ve.",
    "wasm.",
    "x86.",
    "xcore.",
)
_FLOATS = {16: "half", 32: "float", 64: "double"}


@lru_cache(maxsize=1024)
def check_signature(name: str, signature: FunctionType) -> str | None:
    """What is wrong with a function of this name having this type, or None."""
    known = find_intrinsic(name)
    if known is None or known.family is None or not known.signature or is_current_form(name, signature):
        return None
    family, parameters = known.family, list(signature.parameters)
    if family in _DROPPED and isinstance((*parameters[_DROPPED[family] :], None)[0], IntType):
        del parameters[_DROPPED[family]]
    parameters += [I1] * (_LENGTHENED.get(family, 0) - len(parameters))
    if parameters and is_current_form(name, FunctionType(signature.result, parameters, signature.variadic)):
        return None
    message = f"llvm.{family} cannot have type {signature}"
    return Excusable(message) if family.startswith(_UNSTABLE + _TARGETS) else message


@lru_cache(maxsize=1024)
def is_current_form(name: str, signature: FunctionType) -> bool:
    """Whether it is an intrinsic of the table, with a type that LLVM takes as it is."""
    known = find_intrinsic(name)
    if known is None or not known.signature:
        return False
    patterns = literal_eval(known.signature)
    if signature.variadic != (patterns[-1] == "..."):
        return False
    types = (signature.result, *signature.parameters)
    if len(types) != len(patterns) - signature.variadic:
        return False
    numbered: dict[int, Type] = {}
    derived = []
    pending = list(zip(patterns, types, strict=False))
    for pattern, type in pending:
        if isinstance(pattern, str):
            if pattern != type.text and (pattern, type.text) != ("<1 x i64>", "x86_mmx"):
                return False
        elif pattern[0] == "struct":
            if not isinstance(type, StructType) or type.packed or len(type.fields) != len(pattern) - 1:
                return False
            pending += zip(pattern[1:], type.fields, strict=True)
        elif pattern[0] == "any":
            if numbered.setdefault(pattern[1], type) is not type or not _is_of_kind(type, pattern[2]):
                return False
        else:
            derived.append((pattern, type))
            if pattern[0] == "pointers":
                numbered[pattern[2]] = type
            elif pattern[0] == "lanes":
                pending.append((pattern[2], type.scalar))
    return all(pattern[1] in numbered and _derived(pattern, numbered[pattern[1]], type) for pattern, type in derived)


def _is_of_kind(type: Type, kind: str) -> bool:
    match kind:
        case "integer":
            return isinstance(type.scalar, IntType)
        case "float":
            return isinstance(type.scalar, FloatType)
        case "vector":
            return isinstance(type, VectorType)
        case "pointer":
            return isinstance(type, PointerType)
    return True


def _derived(pattern: list[Any], model: Type, type: Type) -> bool:
    match pattern[0]:
        case "same":
            return type is model
        case "lanes":  # As many elements as the model, each of the pattern that follows.
            return lanes(type) == lanes(model)
        case "pointers":
            return isinstance(type.scalar, PointerType) and lanes(type) == lanes(model) is not None
        case "wider":
            return type is shaped_like(model, _resized(model, bits(model) * 2))
        case "narrower":
            return type is shaped_like(model, _resized(model, bits(model) // 2))
    if not isinstance(model, VectorType):
        return False
    match pattern[0]:
        case "element":
            return type is model.element
        case "part":  # One of so many equal parts.
            return type is VectorType(model.element, model.count // pattern[2], model.scalable)
        case "split":  # Each element cut into so many.
            return type is VectorType(
                _resized(model, bits(model) // pattern[2]), model.count * pattern[2], model.scalable
            )
    return bits(model) > 0 and type is shaped_like(model, IntType(bits(model)))  # "bits"


def _resized(model: Type, width: int) -> Type:
    if isinstance(model.scalar, FloatType) and width < bits(model):
        return FloatType(_FLOATS[width]) if width in _FLOATS else VOID
    return IntType(width) if 0 < width < 1 << 23 else VOID
