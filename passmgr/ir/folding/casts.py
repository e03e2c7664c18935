"""Casts of constants, and pairs of casts that cancel."""

from __future__ import annotations

import math

from passmgr.ir.basics.constants import Constant, ConstantExpr, ConstantFloat, ConstantInt, Null, Poison, Undef, zero
from passmgr.ir.basics.types import DOUBLE, PTR, IntType, Type, VectorType
from passmgr.ir.basics.values import Value
from passmgr.ir.folding.floats import bits_of_float, float_constant, float_of_bits, number_in
from passmgr.ir.folding.integers import fits_signed
from passmgr.ir.folding.loads import read_constant
from passmgr.ir.folding.operands import CAUTIOUS, NO_FLAGS, Licence, lane_by_lane, possible_ones, width_of
from passmgr.ir.instructions.operations import Cast
from passmgr.ir.layout import DataLayout
from passmgr.ir.semantics import has_constants

# `inttoptr (ptrtoint p)` is not here: it has the address of `p`, but may reach other objects.
_CANCELLING = frozenset({("trunc", "zext"), ("trunc", "sext"), ("bitcast", "bitcast"), ("fptrunc", "fpext")})
_EXACT_IN_DOUBLE = 2**53


def simplify_cast(opcode: str, value: Value, type: Type, layout: DataLayout | None = None) -> Value | None:
    """What `opcode value to type` comes to, with no flags trusted. Casts of pointers take the `layout`."""
    return simplify_conversion(opcode, value, type, NO_FLAGS, layout, CAUTIOUS)


def simplify_conversion(
    opcode: str, value: Value, target: Type, flags: frozenset[str], layout: DataLayout | None, licence: Licence
) -> Value | None:
    """`simplify_cast`, given the cast's flags and what may be relied on."""
    if value.type is target:
        return value
    if isinstance(value, Cast):
        source = value.operands[0]
        return source if source.type is target and _undoes(opcode, value, layout, licence.flags) else None
    if not isinstance(value, Constant) or not has_constants(target):
        return None
    if type(value) is Poison:
        return Poison(target)
    if type(value) is Undef:
        if not licence.undef or opcode == "addrspacecast":
            return None
        return Undef(target) if opcode in ("trunc", "bitcast") else zero(target)
    if opcode == "bitcast":
        return _reinterpret(value, target, layout)
    if isinstance(target, VectorType):
        element = target.element
        return lane_by_lane(target, (value,), lambda x: simplify_conversion(opcode, x, element, flags, layout, licence))
    if type(value) is ConstantInt:
        return _convert_integer(opcode, value, target, flags)
    if opcode == "ptrtoint" and value.type is PTR:
        if type(value) is Null:
            return zero(target)
        if type(value) is ConstantExpr and value.opcode == "inttoptr" and value.operands[0].type is target:
            return value.operands[0] if _fits_in_pointer(target, layout) else None
    number = number_in(value)
    return None if number is None else _convert_float(opcode, number, target)


def _undoes(opcode: str, inner: Cast, layout: DataLayout | None, trust: bool) -> bool:
    source = inner.operands[0]
    if inner.opcode == "trunc" and opcode in ("zext", "sext"):
        if trust and ("nuw" if opcode == "zext" else "nsw") in inner.flags:
            return True
        return not possible_ones(source, width_of(source)) >> (width_of(inner) - (opcode == "sext"))
    if opcode == "ptrtoint" and inner.opcode == "inttoptr":
        return inner.type is PTR and _fits_in_pointer(source.type, layout)
    return (opcode, inner.opcode) in _CANCELLING


def _fits_in_pointer(shape: Type, layout: DataLayout | None) -> bool:
    if layout is None or not layout.is_integral(PTR):
        return False
    return isinstance(shape, IntType) and shape.bits <= layout.index_bits(PTR)


def _reinterpret(value: Constant, target: Type, layout: DataLayout | None) -> Constant | None:
    if type(value) is ConstantFloat and isinstance(target, IntType):
        bits = bits_of_float(value)
        return None if bits is None else ConstantInt(target, bits)
    if type(value) is ConstantInt and not isinstance(target, VectorType):
        return float_of_bits(target, value.value)
    return None if layout is None else read_constant(value, 0, target, layout)


def _convert_integer(opcode: str, value: ConstantInt, target: Type, flags: frozenset[str]) -> Constant | None:
    if "nneg" in flags and value.signed < 0:
        return Poison(target)
    number = value.signed if opcode in ("sext", "sitofp") else value.value
    if isinstance(target, IntType):
        wraps = ("nuw" in flags and number > target.mask) or (
            "nsw" in flags and not fits_signed(value.signed, target.bits)
        )
        return Poison(target) if wraps else ConstantInt(target, number)
    if opcode == "inttoptr":
        if target is not PTR:
            return None
        return ConstantExpr(target, opcode, (value,)) if number else Null(target)
    rounds_once = abs(number) <= _EXACT_IN_DOUBLE or (target is DOUBLE and number.bit_length() <= 128)
    return float_constant(target, float(number)) if rounds_once else None


def _convert_float(opcode: str, number: float, target: Type) -> Constant | None:
    if not isinstance(target, IntType):
        return float_constant(target, number)
    if not math.isfinite(number):
        return Poison(target)
    whole = int(number)
    fits = fits_signed(whole, target.bits) if opcode == "fptosi" else 0 <= whole <= target.mask
    return ConstantInt(target, whole) if fits else Poison(target)
