"""What may be copied, merged, or put in a phi.

Some of these rules keep a program's meaning: threads that meet at a convergent call must still meet there. The others
keep it valid, for LLVM's verifier or for the passes that lower coroutines and exceptions later.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from passmgr.ir.basics.constants import InlineAsm
from passmgr.ir.basics.types import LABEL, METADATA, TOKEN, VOID, TargetType, Type
from passmgr.ir.basics.values import Argument, Value
from passmgr.ir.instructions.calls import Call, CallBase
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.instructions.memory import Alloca
from passmgr.ir.instructions.terminators import Switch

if TYPE_CHECKING:
    from passmgr.ir.functions.block import Block

_Purpose = Literal["thread", "unroll", "inline"]

# The beginnings of the names of intrinsics that mark one place in a function, which a later pass will look for.
_MARKERS = (
    "coro.",
    "call.preallocated.",
    "callbr.landingpad",
    "eh.sjlj.",
    "gcroot",
    "localescape",
    "seh.",
    "stackprotector",
    "x86.seh.",
)
# These act on another coroutine, by its handle.
_NO_MARKERS = ("coro.resume", "coro.destroy", "coro.done", "coro.promise", "coro.noop", "coro.subfn.addr")
# These speak of the frame that they stand in, so they mean something else in a caller.
_OF_THE_FRAME = (
    "va_start",
    "localaddress",
    "icall.branch.funnel",
    "experimental.deoptimize",
    "experimental.guard",
    "experimental.convergence.entry",
)
_FIRST_CONVERGENT = ("experimental.convergence.entry", "experimental.convergence.loop")
# Other target types may be like tokens, as DirectX's resource handles are.
_PLAIN_TARGET_TYPES = ('target("aarch64.svcount"', 'target("riscv.vector.tuple"')


def copy_obstacle(blocks: Iterable[Block], purpose: _Purpose = "thread") -> str | None:
    """Why the instructions of some blocks cannot be copied as one region, or None if they can.

    Args:
        blocks: The region.
        purpose: "thread" if a branch will choose between the copies, as in jump threading, unswitching, peeling and
            unrolling with a remainder. "unroll" if the copies run in turn, each under the conditions of the original.
            "inline" if the region is a whole function, and the copy takes the place of a call.
    """
    region = dict.fromkeys(blocks)
    for block in region:
        if purpose == "inline" and block.address_taken:
            return "the address of a block is taken"
        for instruction in block.instructions:
            if isinstance(instruction, CallBase) and (reason := _call_obstacle(instruction, purpose)):
                return reason
            if purpose == "inline":
                continue
            if type(instruction) is Alloca and instruction.flags:
                return f"it holds a slot marked {min(instruction.flags)}"
            if not can_phi(instruction) and any(user.block not in region for user in instruction.users):
                what = "token" if instruction.type is TOKEN else f"value of type {instruction.type}"
                return f"it defines a {what} that another block uses"
    return None


def can_phi(value: Value | Type) -> bool:
    """Whether a phi or a select may take this value, or values of this type."""
    if isinstance(value, Type):
        if type(value) is TargetType:
            return value.text.startswith(_PLAIN_TARGET_TYPES)
        return value is not TOKEN and value is not VOID and value is not LABEL and value is not METADATA
    if type(value) is Alloca:
        return not value.flags  # `swifterror` or `inalloca`.
    return can_phi(value.type) and not (isinstance(value, Argument) and value.attributes.has("swifterror"))


def has_constants(type: Type) -> bool:
    """Whether a value of this type may be replaced by a constant, such as `undef` or `poison`."""
    return type.text != "x86_amx" and type is not TOKEN


def can_merge(call: Call) -> bool:
    """Whether a second such call, with memory unchanged, would give the same result and do nothing new."""
    if call.may_write or call.details.bundles or call.type is TOKEN or must_precede_ret(call):
        return False
    callee = call.callee
    if isinstance(callee, InlineAsm) and callee.has_keyword("sideeffect"):
        return False
    if is_unknown_intrinsic(call) or _is_marker(call):
        return False
    if any(map(call.has_attribute, ("convergent", "nomerge", "strictfp", "returns_twice"))):
        return False
    # A coroutine can resume on another thread, where a function of no memory, such as `pthread_self`, answers anew.
    return call.return_attribute("noalias") is None and not call.function.attributes.has("presplitcoroutine")


def can_join(first: Block, second: Block) -> bool:
    """Whether the instructions of `second` may follow those of `first` in one block."""
    if not any(type(each) is Call and each.intrinsic in _FIRST_CONVERGENT for each in second.instructions):
        return True
    return not any(isinstance(each, CallBase) and each.has_attribute("convergent") for each in first.instructions)


def must_precede_ret(instruction: Instruction) -> bool:
    """Whether a `ret` of its result must follow it: nothing may come between the two, or replace either."""
    return type(instruction) is Call and (
        instruction.details.tail == "musttail" or _family(instruction) == "experimental.deoptimize"
    )


def is_suspend_exit(source: Block, target: Block) -> bool:
    """Whether a coroutine takes this edge once it is suspended. Its frame may be gone, so no code may be put there."""
    switch = source.terminator
    if type(switch) is not Switch or switch.targets[0] is not target:
        return False
    state = switch.operands[0]
    return type(state) is Call and state.intrinsic == "coro.suspend"


def is_unknown_intrinsic(call: CallBase) -> bool:
    """Whether it calls a function in `llvm.` that no table lists, and which may therefore have any attribute."""
    return _family(call) is None


def _call_obstacle(call: CallBase, purpose: _Purpose) -> str | None:
    if call.has_attribute("convergent") and (purpose == "thread" or _is_controlled(call, purpose)):
        return "it holds a convergent call"
    for attribute in ("noduplicate", "returns_twice"):
        if call.has_attribute(attribute):
            return f"it holds a {attribute} call"
    if is_unknown_intrinsic(call):
        return f"it calls llvm.{call.intrinsic}, which is not a known intrinsic"
    if _is_marker(call) or (purpose == "inline" and _family(call) in _OF_THE_FRAME):
        return f"it calls llvm.{call.intrinsic}, which must stay where it is"
    if call.details.bundles and any(tag == "preallocated" for tag, _ in call.bundles):
        return "it holds a call with preallocated arguments"
    return "it holds a musttail call" if purpose == "inline" and call.details.tail == "musttail" else None


def _is_controlled(call: CallBase, purpose: _Purpose) -> bool:
    """A loop has one heart, and a function may not mix calls that have convergence tokens with calls that have none."""
    family = _family(call) or ""
    return family in _FIRST_CONVERGENT or (purpose == "inline" and family.startswith("experimental.convergence."))


def _is_marker(call: CallBase) -> bool:
    family = _family(call) or ""
    return family.startswith(_MARKERS) and family not in _NO_MARKERS


def _family(call: CallBase) -> str | None:
    """The intrinsic's name without suffixes; "" if the callee is no intrinsic, and None if it is an unknown one."""
    callee = call.called_function
    return "" if callee is None or callee._intrinsic is None else callee._intrinsic.family
