"""What calling conventions ask of a function."""

from __future__ import annotations

import re

from passmgr.ir.basics.types import VOID
from passmgr.ir.functions.function import Function

_SPELLING = r"|cc ?\d+|\w+cc(?:\(\d+\))?|(?:amdgpu|ptx|spir|aarch64)_\w+"
_KERNELS = ("amdgpu_kernel", "spir_kernel", "amdgpu_cs_chain", "amdgpu_cs_chain_preserve")
_SHADERS = ("amdgpu_vs", "amdgpu_hs", "amdgpu_gs", "amdgpu_ps", "amdgpu_cs")
_NEVER_VARIADIC = (*_KERNELS, *_SHADERS, "fastcc", "coldcc", "intel_ocl_bicc", "ptx_kernel", "ptx_device")


def check_convention(convention: str) -> str | None:
    return (
        None if not convention or re.fullmatch(_SPELLING, convention) else f"'{convention}' is not a calling convention"
    )


def is_entry_point(convention: str) -> bool:
    """Whether only a driver may start a function of this convention."""
    return convention in (*_KERNELS, *_SHADERS, "amdgpu_es", "amdgpu_ls", "ptx_kernel")


def check_function_convention(function: Function) -> str | None:
    convention, signature, parameters = function.convention, function.function_type, function.parameter_attributes
    if not convention:
        return None
    if signature.variadic and convention in _NEVER_VARIADIC:
        return f"a function of the convention {convention} cannot be variadic"
    if convention in _KERNELS and signature.result is not VOID:
        return f"a function of the convention {convention} must return void"
    if convention in _KERNELS or convention in _SHADERS:
        for name in ("sret",) if convention == "spir_kernel" else ("sret", "byval", "preallocated", "inalloca"):
            if any(each.has(name) for each in parameters):
                return f"the convention {convention} does not allow '{name}'"
    if convention == "x86_intrcc" and parameters and not parameters[0].has("byval"):
        return "the first parameter of an x86_intrcc function must be 'byval'"
    return check_convention(convention)
