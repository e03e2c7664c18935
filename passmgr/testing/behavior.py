"""Run a function before and after passes: as machine code, and in the interpreter that sees poison."""

from __future__ import annotations

import contextlib
import ctypes
import struct
from collections.abc import Iterable, Sequence
from typing import Any

from passmgr.errors import Error
from passmgr.ir import DOUBLE, FLOAT, VOID, Function, IntType, Type
from passmgr.manager.files import parse
from passmgr.manager.manager import PipelineLike
from passmgr.testing import llvm, strict
from passmgr.testing.transforms import optimize

_PACKING: dict[Type, str] = {FLOAT: "<f", DOUBLE: "<d"}
_STEPS_BESIDE_MACHINE_CODE = 20_000
_STEPS_ALONE = 3_000_000


def assert_same_behavior(
    passes: PipelineLike, before: str, function: str, inputs: Iterable[Sequence[Any]], **keywords: Any
) -> str:
    """Check that `function` returns the same for each tuple of `inputs` after `passes`. Return the optimised text.

    Where the strict interpreter can follow the code, new poison and new undefined behaviour fail the check too. It
    alone runs code whose data layout is not this machine's.
    """
    __tracebackhide__ = True
    after = optimize(passes, before, **keywords)
    functions = [parse(text).function(function) for text in (before, after)]
    is_native = all(llvm.is_for_host(each.module) for each in functions)
    with contextlib.ExitStack() as stack:
        native = [stack.enter_context(llvm.compiled(text, function)) for text in (before, after) if is_native]
        interpreted: _Interpreted | None = _Interpreted(functions[0], functions[1], is_native)
        for arguments in inputs:
            call, results = f"{function}({', '.join(map(repr, arguments))})", None
            try:
                results = interpreted.results(arguments) if interpreted else None
            except (strict.Unsupported, strict.Undefined) as error:
                if not is_native:
                    raise Error(f"cannot interpret {call}, whose data layout is not this machine's: {error}") from None
                interpreted = None  # Its globals are now out of step.
            if native and not (results and isinstance(results[1], _Worse)):
                results = native[0](*arguments), native[1](*arguments)
            if results and repr(results[0]) != repr(results[1]):  # So NaN equals itself, and 0.0 differs from -0.0.
                raise AssertionError(
                    f"{call} gave {results[0]} before the passes and {results[1]} after them:\n{after}"
                )
    return after


class _Worse(str):
    """What the optimised code gave in place of a value."""


class _Interpreted:
    """Undef is poison before and a number after, so that only what the passes brought in is held against them."""

    def __init__(self, before: Function, after: Function, is_native: bool) -> None:
        layout = llvm.host_layout() if is_native else ""
        self._before, self._after, self._is_native = before, after, is_native
        self._original = strict.Interpreter(before.module, None, layout)
        self._optimized = strict.Interpreter(after.module, 0x5A, layout)

    def results(self, arguments: Sequence[Any]) -> tuple[Any, Any] | None:
        """What each side returns. None if the original allows anything."""
        before, after = self._before, self._after
        if before.is_declaration or before.module.constructors or before.function_type is not after.function_type:
            raise strict.Unsupported("the module has constructors, or the function has no body or a new type")
        type, steps = before.function_type, _STEPS_BESIDE_MACHINE_CODE if self._is_native else _STEPS_ALONE
        if len(arguments) != len(type.parameters):
            raise strict.Unsupported(f"it takes {len(type.parameters)} arguments")
        bits = [_to_bits(*pair) for pair in zip(arguments, type.parameters, strict=True)]
        expected = self._original.call(before, bits, steps)
        is_free = expected is None and type.result is not VOID
        is_sure = not (is_free or (self._is_native and self._original.has_guessed))
        try:
            actual = self._optimized.call(after, bits, steps)
        except strict.Undefined as error:
            if not is_sure:
                raise
            return _from_bits(expected, type.result), _Worse(f"undefined behaviour ({' in '.join(error.args)})")
        return (_from_bits(expected, type.result), _from_bits(actual, type.result)) if is_sure else None


def _to_bits(argument: Any, type: Type) -> int:
    if isinstance(type, IntType) and isinstance(argument, int):
        return argument & type.mask
    if type in _PACKING and isinstance(argument, int | float):
        number = ctypes.c_float(argument).value if type is FLOAT else argument
        return int.from_bytes(struct.pack(_PACKING[type], number), "little")
    raise strict.Unsupported(f"an argument of type {type}")


def _from_bits(bits: Any, type: Type) -> Any:
    if type is VOID:
        return None
    if bits is None:
        return _Worse("poison")
    if isinstance(type, IntType):
        return bits - (1 << type.bits) if type.bits > 1 and bits >> type.bits - 1 else bits
    if type in _PACKING:
        return struct.unpack(_PACKING[type], bits.to_bytes(struct.calcsize(_PACKING[type]), "little"))[0]
    raise strict.Unsupported(f"a result of type {type}")
