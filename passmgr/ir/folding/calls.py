"""Folds of intrinsics: LLVM's common ones, and those that a format or a plugin registers."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from passmgr.ir.basics.constants import FALSE, TRUE, Constant, ConstantFloat, ConstantInt, Null, Poison, Undef
from passmgr.ir.basics.types import I1, StructType, Type, VectorType
from passmgr.ir.basics.values import Value
from passmgr.ir.folding.floats import float_constant, number_in
from passmgr.ir.folding.integers import CHECKED_INTRINSICS, overflows, unwrapped
from passmgr.ir.folding.operands import aggregate_of, integer, integer_in, lane_by_lane, width_of
from passmgr.ir.globals import Callee
from passmgr.ir.instructions.calls import Call
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.semantics import custom_intrinsic

_OPPOSITE = {"smax": "smin", "smin": "smax", "umax": "umin", "umin": "umax"}


def ami_intrinsic(instruction: Instruction) -> str | None:
    """Which of ami's intrinsics an instruction calls: "div" for `@ami.div`. `custom_intrinsic` says more, of any."""
    found = custom_intrinsic(instruction)
    return found.name[4:] if found is not None and found.name.startswith("ami.") else None


def simplify_call(call: Call, operands: Sequence[Value]) -> Value | None:
    """What a call of an intrinsic comes to with these operands, of which the callee is the last."""
    callee = operands[-1]
    if not isinstance(callee, Callee) or callee.function_type is not call.details.element_type:
        return None
    if call.details.bundles or call.details.tail == "musttail":
        return None
    if callee._intrinsic is not None:
        return _simplify_intrinsic(callee._intrinsic.name, call.type, operands[:-1])
    custom = custom_intrinsic(call) if callee is call.callee else None
    return None if custom is None or custom.fold is None else custom.fold(*operands[:-1])


def _simplify_intrinsic(name: str, shape: Type, arguments: Sequence[Value]) -> Value | None:
    if name in ("expect", "ssa.copy") or name.startswith("expect.with.probability"):
        return arguments[0]
    if name == "is.constant":
        return TRUE if isinstance(arguments[0], ConstantInt | ConstantFloat | Null) else None
    if name in _FLOAT_FUNCTIONS:
        numbers = [number for each in arguments if (number := number_in(each)) is not None and math.isfinite(number)]
        return float_constant(shape, _FLOAT_FUNCTIONS[name](*numbers)) if len(numbers) == len(arguments) else None
    is_checked = name in CHECKED_INTRINSICS
    if name not in _INTEGER_FUNCTIONS and not is_checked:
        return None
    if any(type(argument) is Poison for argument in arguments):
        return Poison(shape)
    if any(type(argument) is Undef for argument in arguments):
        return None
    constants = [argument for argument in arguments if type(argument) is ConstantInt]
    if len(constants) == len(arguments):
        if is_checked:
            return _checked_arithmetic(name, shape, *constants)
        result = _INTEGER_FUNCTIONS[name](*constants)
        return Poison(shape) if result is None else ConstantInt(shape, result)
    if isinstance(shape, VectorType) and isinstance(arguments[0], Constant):
        vectors = [argument for argument in arguments if isinstance(argument.type, VectorType)]
        rest = arguments[len(vectors) :]
        return lane_by_lane(shape, vectors, lambda *lanes: _simplify_intrinsic(name, shape.scalar, (*lanes, *rest)))
    return None if is_checked else _by_identity(name, shape, arguments)


def _checked_arithmetic(name: str, shape: Type, lhs: ConstantInt, rhs: ConstantInt) -> Constant | None:
    if not isinstance(shape, StructType):
        return None
    opcode, signed = name[1:4], name[0] == "s"
    result = ConstantInt(lhs.type, unwrapped(opcode, lhs, rhs, signed=signed))
    return aggregate_of(shape, (result, ConstantInt(I1, overflows(opcode, lhs, rhs, signed=signed))))


def _by_identity(name: str, shape: Type, arguments: Sequence[Value]) -> Value | None:
    first = arguments[0]
    if name in _OPPOSITE:
        return _min_max(name, first, arguments[1]) or _min_max(name, arguments[1], first)
    if name in ("bswap", "bitreverse", "abs") and type(first) is Call and first.intrinsic == name:
        return first if name == "abs" else first.operands[0]
    if name in ("fshl", "fshr"):
        count = integer_in(arguments[2])
        return arguments[name == "fshr"] if count is not None and not count % width_of(first) else None
    if name.endswith(".sat") and integer_in(arguments[1]) == 0:
        return first
    if name in ("usub.sat", "ssub.sat", "scmp", "ucmp") and first is arguments[1]:
        return integer(shape, 0)
    return None


def _min_max(name: str, value: Value, other: Value) -> Value | None:
    if value is other:
        return value
    if type(value) is Call and value.intrinsic in (name, _OPPOSITE[name]) and other in value.arguments:
        return value if value.intrinsic == name else other
    number, bits = integer_in(other), width_of(value)
    least = 1 << (bits - 1) if name[0] == "s" else 0
    if number not in (least, (least - 1) % (1 << bits)):
        return None
    return other if (number == least) == (name[1:] == "min") else value


def _reverse(value: ConstantInt, step: int) -> int:
    digits = f"{value.value:0{value.type.bits}b}"
    return int("".join(digits[start : start + step] for start in reversed(range(0, len(digits), step))), 2)


def _count_zeros(value: ConstantInt, zero_is_poison: ConstantInt, count: int) -> int | None:
    return count if value.value else None if zero_is_poison.value else value.type.bits


def _funnel(high: ConstantInt, low: ConstantInt, count: int) -> int:
    return (high.value << high.type.bits | low.value) >> count


def _saturating(opcode: str, signed: bool) -> Callable[[ConstantInt, ConstantInt], int]:
    def fold(lhs: ConstantInt, rhs: ConstantInt) -> int:
        least = -(1 << (lhs.type.bits - 1)) if signed else 0
        return max(least, min(least + lhs.type.mask, unwrapped(opcode, lhs, rhs, signed=signed)))

    return fold


def _rounding(to_whole: Callable[[float], int]) -> Callable[[float], float]:
    return lambda number: math.copysign(to_whole(number), number)


# None stands for poison.
_INTEGER_FUNCTIONS: dict[str, Callable[..., int | None]] = {
    "smax": lambda a, b: max(a.signed, b.signed),
    "smin": lambda a, b: min(a.signed, b.signed),
    "umax": lambda a, b: max(a.value, b.value),
    "umin": lambda a, b: min(a.value, b.value),
    "scmp": lambda a, b: (a.signed > b.signed) - (a.signed < b.signed),
    "ucmp": lambda a, b: (a.value > b.value) - (a.value < b.value),
    "abs": lambda a, strict: None if strict.value and a.value == 1 << (a.type.bits - 1) else abs(a.signed),
    "ctpop": lambda a: a.value.bit_count(),
    "ctlz": lambda a, strict=FALSE: _count_zeros(a, strict, a.type.bits - a.value.bit_length()),
    "cttz": lambda a, strict=FALSE: _count_zeros(a, strict, (a.value & -a.value).bit_length() - 1),
    "bswap": lambda a: _reverse(a, 8),
    "bitreverse": lambda a: _reverse(a, 1),
    "fshl": lambda a, b, count: _funnel(a, b, a.type.bits - count.value % a.type.bits),
    "fshr": lambda a, b, count: _funnel(a, b, count.value % a.type.bits),
    **{f"{sign}{opcode}.sat": _saturating(opcode, sign == "s") for sign in "su" for opcode in ("add", "sub")},
}
_FLOAT_FUNCTIONS: dict[str, Callable[..., float]] = {
    "fabs": math.fabs,
    "copysign": math.copysign,
    "sqrt": lambda number: math.sqrt(number) if number >= 0 else math.nan,
    "floor": _rounding(math.floor),
    "ceil": _rounding(math.ceil),
    "trunc": _rounding(math.trunc),
    "roundeven": _rounding(round),
}
