"""IEEE arithmetic on the bits of floats and doubles.

Python computes in doubles. A double has more than twice a float's digits, so rounding twice gives the right float.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable

from passmgr import ir
from passmgr.testing.strict.arithmetic import signed
from passmgr.testing.strict.errors import Unsupported

_FORMATS = {ir.FLOAT: "<f", ir.DOUBLE: "<d"}
_ORDERS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le}
_ORDERS |= {"gt": operator.gt, "ge": operator.ge}


def binary(opcode: str, type: ir.Type) -> Callable[[int, int], int]:
    operation = {"fadd": operator.add, "fsub": operator.sub, "fmul": operator.mul, "fdiv": _divide}.get(opcode)
    if operation is None:
        raise Unsupported(opcode)
    return lambda a, b: _bits(operation(_number(a, type), _number(b, type)), type)


def comparison(predicate: str, type: ir.Type) -> Callable[[int, int], int]:
    def compare(a: int, b: int) -> int:
        x, y = _number(a, type), _number(b, type)
        if math.isnan(x) or math.isnan(y):
            return int(predicate[0] == "u" or predicate == "true")
        return int(_ORDERS[predicate[1:]](x, y) if predicate[1:] in _ORDERS else predicate in ("ord", "true"))

    return compare


def cast(opcode: str, source: ir.Type, target: ir.Type) -> Callable[[int], int | None]:
    if isinstance(source, ir.IntType):
        if source.bits > 53:
            raise Unsupported(f"{opcode} of {source}, which a double cannot hold")
        return lambda a: _bits(float(signed(a, source.bits) if opcode == "sitofp" else a), target)
    if not isinstance(target, ir.IntType):
        return lambda a: _bits(_number(a, source), target)
    least = -(1 << target.bits - 1) if opcode == "fptosi" else 0

    def truncate(a: int) -> int | None:
        number = _number(a, source)
        return int(number) & target.mask if math.isfinite(number) and 0 <= int(number) - least <= target.mask else None

    return truncate


def any_nan(type: ir.Type) -> int:
    return _bits(math.nan, type)


def _divide(x: float, y: float) -> float:
    return x / y if y else x * math.copysign(math.inf, y)


def _number(bits: int, type: ir.Type) -> float:
    form = _format(type)
    return float(struct.unpack(form, bits.to_bytes(struct.calcsize(form), "little"))[0])


def _bits(number: float, type: ir.Type) -> int:
    try:
        return int.from_bytes(struct.pack(_format(type), number), "little")
    except OverflowError:
        return _bits(math.copysign(math.inf, number), type)


def _format(type: ir.Type) -> str:
    if not isinstance(type, ir.FloatType) or type not in _FORMATS:
        raise Unsupported(f"arithmetic on {type}")
    return _FORMATS[type]
