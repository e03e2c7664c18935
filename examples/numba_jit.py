"""A pass inside numba's JIT: count the floating-point multiplications that a compiled function makes."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

import llvmlite.binding as llvm
import numba
from numba.core.codegen import CPUCodeLibrary

import passmgr
from passmgr.ir import I64, Builder, FMul, Function

multiplications = ctypes.c_int64()
llvm.add_symbol("multiplications", ctypes.addressof(multiplications))


class CountMultiplications(passmgr.FunctionPass):
    """Add one to a counter of this process before each `fmul`."""

    name = "count-multiplications"

    def run(self, function: Function, analyses: passmgr.Analyses) -> None:
        for instruction in function.instructions():
            if isinstance(instruction, FMul):
                counter = function.module.declare_global("multiplications", I64)
                builder = Builder.before(instruction)
                builder.store(builder.add(builder.load(I64, counter), 1), counter)


@contextmanager
def compiling_with(manager: passmgr.PassManager) -> Iterator[None]:
    """Run passes on each module that numba makes, before LLVM optimises it. numba has no hook for that."""
    add_module = CPUCodeLibrary.add_llvm_module

    def add_after_passes(library: CPUCodeLibrary, original: llvm.ModuleRef) -> None:
        module = passmgr.parse(original)
        manager.run(module)
        add_module(library, llvm.parse_assembly(str(module)))

    with mock.patch.object(CPUCodeLibrary, "add_llvm_module", add_after_passes):
        yield


@numba.njit
def weighted(count: int, weight: float) -> float:
    total = 0.0
    for index in range(count):
        total += index % 10 * weight
    return total


if __name__ == "__main__":
    with compiling_with(passmgr.PassManager(["mem2reg", CountMultiplications])):
        result = weighted(1000, 1.0)
    print(f"{result:.0f} with {multiplications.value} multiplications")
