"""The functions that stand for what ami has and LLVM has not. `runtime.ll` gives each a body."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from passmgr.ir import I128, VOID, Call, ConstantInt, Function, FunctionType, Module, Value
from passmgr.ir.semantics import CustomIntrinsic, custom_intrinsic, register_intrinsic

MARK = '"ami-intrinsic"'
BREAKPOINT_NAME = '"ami-name"'
"""The attribute of a call of `ami.brkpt` that holds its name."""
NOTES = "ami"
"""The kind of metadata that holds an instruction's metadata comments, and the key of the others in a module."""

OPERATORS = {"div": "/", "mod": "%", "shl": "<<", "shr": ">>"}


def declare(module: Module, name: str) -> Function:
    """The module's declaration of an intrinsic: `@ami.div` for "div"."""
    return _INTRINSICS[name].declare(module)


def intrinsic_name(function: Function | None) -> str | None:
    """Which intrinsic a function is: "div" for `@ami.div`."""
    name = "" if function is None else function.name.removeprefix("ami.")
    return name if name in _INTRINSICS and _INTRINSICS[name].is_declared_by(function) else None


def _fold_div(lhs: Value, rhs: Value) -> Value | None:
    """A division by what may be zero stays, since the error is part of the program's behaviour."""
    if type(rhs) is not ConstantInt or not rhs.value:
        return None
    if type(lhs) is ConstantInt:
        return ConstantInt(I128, lhs.signed // rhs.signed)
    return lhs if rhs.signed == 1 else None


def _fold_mod(lhs: Value, rhs: Value) -> Value | None:
    if type(rhs) is not ConstantInt or not rhs.value:
        return None
    if type(lhs) is ConstantInt:
        return ConstantInt(I128, lhs.signed % rhs.signed)
    if abs(rhs.signed) == 1:
        return ConstantInt(I128, 0)
    return lhs if type(lhs) is Call and custom_intrinsic(lhs) is _INTRINSICS["mod"] and lhs.operands[1] is rhs else None


def _fold_shift(lhs: Value, rhs: Value, direction: int = 1) -> Value | None:
    if type(rhs) is not ConstantInt:
        return lhs if lhs is ConstantInt(I128, 0) else None
    count = direction * rhs.signed
    if count >= I128.bits:
        return ConstantInt(I128, 0)
    if type(lhs) is not ConstantInt:
        return None if count else lhs
    return ConstantInt(I128, lhs.signed << count if count >= 0 else lhs.signed >> min(-count, I128.bits))


def _mod_bounds(arguments: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """A remainder lies between zero and the divisor."""
    least, greatest = arguments[1]
    return min(least + 1, 0), max(greatest - 1, 0)


def _register(name: str, type: FunctionType, attributes: tuple[str, ...], **meaning: Any) -> None:
    intrinsic = CustomIntrinsic(f"ami.{name}", type, MARK, attributes, is_strict=True, **meaning)
    _INTRINSICS[name] = register_intrinsic(intrinsic)


_INTRINSICS: dict[str, CustomIntrinsic] = {}
_BINARY = FunctionType(I128, (I128, I128))
_OUTSIDE = "memory(inaccessiblemem: readwrite)"
_TOTAL = ("nounwind", "speculatable", "willreturn", "memory(none)")
# What may stop the program is not `willreturn`, so it is neither removed nor moved past a `write`.
_PARTIAL = ("nounwind", "memory(none)")

_register("div", _BINARY, _PARTIAL, operation="floordiv", fold=_fold_div)
_register("mod", _BINARY, _PARTIAL, operation="floormod", fold=_fold_mod, signed_bounds=_mod_bounds)
_register("shl", _BINARY, _TOTAL, operation="shl", fold=_fold_shift)
_register("shr", _BINARY, _TOTAL, operation="floorshr", fold=partial(_fold_shift, direction=-1))
_register("read", FunctionType(I128, ()), ("nounwind", _OUTSIDE))
_register("write", FunctionType(VOID, (I128,)), ("nounwind", "willreturn", _OUTSIDE))
_register("brkpt", FunctionType(VOID, ()), ("nounwind", _OUTSIDE))
_register("unassigned", FunctionType(VOID, ()), ("noreturn", "nounwind", _OUTSIDE))
