"""Intrinsics of a format's or a plugin's own: operations that LLVM has not, called as functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from passmgr.errors import IRError
from passmgr.ir.basics.types import FunctionType
from passmgr.ir.basics.values import Value
from passmgr.ir.globals import Callee
from passmgr.ir.instructions.calls import Call

if TYPE_CHECKING:
    from passmgr.ir.functions.function import Function
    from passmgr.ir.modules.module import Module

_Bounds = tuple[int, int]


@dataclass(frozen=True)
class CustomIntrinsic:
    """A function whose meaning passes may rely on, once it is given to `register_intrinsic`.

    Attributes:
        name: The function's name, without its `@`.
        type: Its signature.
        marker: A string attribute, with its quotation marks. A function that lacks it is a mere namesake.
        attributes: Its effects, such as `nounwind` and `memory(none)`, which `declare` puts on the declaration.
        fold: Given the arguments of a call, a constant or an existing value that can replace it, or None.
        signed_bounds: Given the least and greatest signed value of each argument, those of the result.
        operation: What it computes on two signed integers, if that is one of these. The divisions round down, and a
            negative count shifts the other way.
        is_strict: Whether the result is poison if an argument is poison, and well defined if all arguments are.
    """

    name: str
    type: FunctionType
    marker: str
    attributes: tuple[str, ...] = ()
    fold: Callable[..., Value | None] | None = None
    signed_bounds: Callable[[Sequence[_Bounds]], _Bounds] | None = None
    operation: Literal["floordiv", "floormod", "shl", "floorshr"] | None = None
    is_strict: bool = False

    def declare(self, module: Module) -> Function:
        """The module's declaration of it, added if there is none."""
        return module.declare(self.name, self.type, (*self.attributes, self.marker))

    def is_declared_by(self, function: Value | None) -> bool:
        """Whether a function is this intrinsic: it has the name, the type and the marker."""
        return (
            isinstance(function, Callee)
            and function.name == self.name
            and function.function_type is self.type
            and function.attributes.has(self.marker)
        )


_registered: dict[str, CustomIntrinsic] = {}


def register_intrinsic(intrinsic: CustomIntrinsic) -> CustomIntrinsic:
    """Make an intrinsic known to every pass, and return it. Call this as the plugin is imported, as workers do too."""
    if intrinsic.name.startswith("llvm."):
        raise IRError(f"cannot register '{intrinsic.name}': names that start with 'llvm.' are LLVM's")
    if not (len(intrinsic.marker) > 2 and intrinsic.marker[0] == intrinsic.marker[-1] == '"'):
        raise IRError(f"the marker of '{intrinsic.name}' must be a string attribute, with its quotation marks")
    if _registered.get(intrinsic.name, intrinsic).marker != intrinsic.marker:
        raise IRError(f"another plugin has registered an intrinsic named '{intrinsic.name}'")
    _registered[intrinsic.name] = intrinsic
    return intrinsic


def registered_intrinsics() -> list[CustomIntrinsic]:
    """All that have been registered so far. This is not public."""
    return list(_registered.values())


def custom_intrinsic(call: Value) -> CustomIntrinsic | None:
    """The registered intrinsic that a value is a call of, if any."""
    if type(call) is not Call or (callee := call.called_function) is None:
        return None
    found = _registered.get(callee.name)
    return found if found is not None and found.is_declared_by(callee) else None
