"""Checks by LLVM itself, through llvmlite: its verifier, and its JIT to run code before and after."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from typing import Any

from passmgr.errors import Error
from passmgr.ir import Module, Type
from passmgr.manager.files import parse

_C_TYPES: dict[str, Any] = {
    "void": None,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "ptr": ctypes.c_void_p,
    **{f"i{bits}": ctypes.c_int64 for bits in range(1, 65)},
}


def assert_llvm_accepts(ir: str | Module) -> None:
    """Check that LLVM parses and verifies the IR."""
    __tracebackhide__ = True
    _parse_with_llvm(str(ir))


def host_layout() -> str:
    """The data layout of this machine. Without one, passes leave alone what depends on the target."""
    return str(_machine().target_data)


def execute(ir: str | Module, function: str, *arguments: Any) -> Any:
    """Compile the IR and call `function`, in this process.

    It may take and return integers of up to 64 bits, floats and pointers. An integer result is signed, but `i1` gives
    0 or 1.
    """
    __tracebackhide__ = True
    with compiled(str(ir), function) as call:
        return call(*arguments)


def is_for_host(module: Module) -> bool:
    """Whether the module lays data out as this machine does, or leaves that open."""
    stated, host = (_placing_parts(text) for text in (module.layout.text, host_layout()))
    return not module.layout.text or stated == host


def _placing_parts(layout: str) -> set[str]:
    """Mangling, the widths of registers and the like move no data."""
    return {part for part in layout.split("-") if not part.startswith(("m:", "n", "S", "F", "p27"))}


@contextlib.contextmanager
def compiled(text: str, name: str) -> Iterator[Callable[..., Any]]:
    """The function of this name, as machine code."""
    __tracebackhide__ = True
    llvm = _binding()
    function = parse(text).function(name)
    if function.is_declaration:
        raise Error(f"cannot call @{name}, which is only declared")
    if not is_for_host(function.module):  # LLVM would abort the process.
        raise Error(f"cannot compile @{name}: its data layout is not this machine's, which is {host_layout()}")
    signature = function.function_type
    prototype = ctypes.CFUNCTYPE(_c_type(signature.result), *map(_c_type, signature.parameters))

    machine = _machine()
    module = _parse_with_llvm(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.get_function(name).linkage = "external"
    with llvm.create_mcjit_compiler(module, machine) as engine:
        engine.finalize_object()
        engine.run_static_constructors()
        native = prototype(engine.get_function_address(name))
        yield lambda *arguments: _narrow(native(*arguments), signature.result)


def _machine() -> Any:
    llvm = _binding()
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_default_triple().create_target_machine(opt=0)


def _parse_with_llvm(text: str) -> Any:
    __tracebackhide__ = True
    llvm = _binding()
    try:
        module = llvm.parse_assembly(text, llvm.create_context())
        module.verify()
    except RuntimeError as error:
        raise AssertionError(f"LLVM refuses the IR: {error}\n{text}") from None
    return module


def _c_type(type: Type) -> Any:
    if type.text not in _C_TYPES:
        raise Error(f"cannot pass {type} between Python and compiled code")
    return _C_TYPES[type.text]


def _narrow(result: Any, type: Type) -> Any:
    """A narrow integer comes back in a whole register, whose other bits mean nothing."""
    if _C_TYPES[type.text] is not ctypes.c_int64:
        return result
    bits = int(type.text[1:])
    result &= (1 << bits) - 1
    return result - (1 << bits) if bits > 1 and result >> (bits - 1) else result


def _binding() -> Any:
    try:
        import llvmlite.binding
    except ImportError as error:
        raise Error("this check needs LLVM: install the llvmlite package") from error
    return llvmlite.binding
