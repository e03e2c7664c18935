"""LLVM's integer operations, said in ami's.

An `i128` is held as it is. A narrower integer is held zero-extended, so an `i1` is 0 or 1 and `zext` costs nothing.
No sequence here leans on the sign of the pattern 100...0, which A-Mini takes as positive.
"""

from __future__ import annotations

from collections.abc import Callable

from passmgr.formats.ami.program import BITS, Operand

_PLAIN = {"add": "+", "sub": "-", "mul": "*", "shl": "<<"}
_BITWISE = {"and": "&", "or": "|", "xor": "^"}


class Integers:
    """Each method returns the operand that holds its result. `emit(a, operator, b)` adds one instruction."""

    def __init__(self, emit: Callable[[Operand, str, Operand], Operand]) -> None:
        self._emit = emit

    def binary(self, opcode: str, a: Operand, b: Operand, bits: int) -> Operand:
        emit = self._emit
        if opcode in _BITWISE:
            return emit(a, _BITWISE[opcode], b)
        if opcode in _PLAIN:
            return self.truncate(emit(a, _PLAIN[opcode], b), bits)
        if opcode == "ashr":
            return self.truncate(emit(self.signed(a, bits), ">>", b), bits)
        if opcode in ("sdiv", "srem"):
            a, b = self.signed(a, bits), self.signed(b, bits)
            quotient = self._toward_zero(a, b)
        elif bits < BITS:
            return emit(a, {"lshr": ">>", "udiv": "/", "urem": "%"}[opcode], b)
        elif opcode == "lshr":
            return self._shift_in_zeros(a, b)
        else:
            quotient = self._unsigned_quotient(a, b)
        return self.truncate(quotient if opcode.endswith("div") else emit(a, "-", emit(quotient, "*", b)), bits)

    def compare(self, predicate: str, a: Operand, b: Operand, bits: int) -> Operand:
        emit = self._emit
        if predicate in ("eq", "ne"):
            return emit(a, "==" if predicate == "eq" else "!=", b)
        if predicate[1] == "g":
            a, b = b, a
        operator = "<" if predicate[2] == "t" else "<="
        if predicate[0] == "s":
            return emit(self.signed(a, bits), operator, self.signed(b, bits))
        result = emit(a, operator, b)
        for operand in (a, b) if bits == BITS else ():  # The two orders differ just when the signs do.
            if isinstance(operand, str):
                result = emit(result, "^", emit(operand, "<", 0))
            elif operand < 0:
                result = emit(result, "^", emit(operand, "<", 0) if operand == -(1 << BITS - 1) else 1)
        return result

    def signed(self, a: Operand, bits: int) -> Operand:
        """Sign-extend to 128 bits."""
        if bits == BITS:
            return a
        sign = 1 << (bits - 1)
        if isinstance(a, int):
            return (a ^ sign) - sign
        return self._emit(0, "-", a) if bits == 1 else self._emit(self._emit(a, "^", sign), "-", sign)

    def truncate(self, a: Operand, bits: int) -> Operand:
        return a if bits == BITS else self._emit(a, "&", (1 << bits) - 1)

    def _toward_zero(self, a: Operand, b: Operand) -> Operand:
        emit = self._emit
        inexact = emit(emit(a, "%", b), "!=", 0)
        negative = emit(emit(a, "<", 0), "^", emit(b, "<", 0))
        return emit(emit(a, "/", b), "+", emit(inexact, "&", negative))

    def _shift_in_zeros(self, a: Operand, count: Operand) -> Operand:
        emit = self._emit
        if isinstance(count, int):
            return emit(emit(a, ">>", count), "&", (1 << BITS - count) - 1 if 0 < count < BITS else -1)
        return emit(emit(a, ">>", count), "&", emit(emit(1, "<<", emit(BITS, "-", count)), "-", 1))

    def _unsigned_quotient(self, a: Operand, b: Operand) -> Operand:
        """Halving makes the dividend positive, and leaves a quotient that is at most one too small."""
        emit = self._emit
        rough = emit(emit(emit(self._shift_in_zeros(a, 1), "/", b), "<<", 1), "*", emit(0, "<", b))
        return emit(rough, "+", self.compare("uge", emit(a, "-", emit(rough, "*", b)), b, BITS))
