"""Sends the exceptions of code that was inlined at an `invoke` to that invoke's pad."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from passmgr.ir import Block, Br, Call, Instruction, Invoke, LandingPad, Phi, Resume, Value

_INVOKABLE = ("coro.", "experimental.gc.statepoint", "experimental.patchpoint", "wasm.throw", "wasm.rethrow")


def forward_exceptions(invoke: Invoke, copies: Sequence[Instruction]) -> dict[Instruction, Instruction]:
    """Mend the copied calls, pads and resumes, while the invoke still stands. Return the invoke for each call."""
    pad = invoke.unwind
    incoming = {phi: phi.value_from(invoke.block) for phi in pad.phis}
    invokes: dict[Instruction, Instruction] = {}
    for call in reversed(copies):  # From the end, so that no instruction moves to a new block twice.
        if type(call) is Call and _may_become_invoke(call):
            invokes[call] = new = _turn_into_invoke(call, pad)
            for phi, value in incoming.items():
                phi.set_incoming(new.block, value)
    outer = pad.first_non_phi
    for inner in copies:
        if type(inner) is LandingPad:
            _add_clauses(inner, outer)
    if resumes := [each for each in copies if type(each) is Resume]:
        _forward_resumes(resumes, pad, incoming)
    return invokes


def _may_become_invoke(call: Call) -> bool:
    return call.may_unwind and (not call.intrinsic or call.intrinsic.startswith(_INVOKABLE))


def _turn_into_invoke(call: Call, pad: Block) -> Invoke:
    block = call.block
    rest = block.split_before(cast(Instruction, call.next))
    invoke = Invoke(call.callee, call.operands[:-1], rest, pad, call.function_type)
    invoke.set_details(call.details._replace(tail="", flags=frozenset()))
    invoke.name = call.name
    for kind, node in call.metadata.items():
        invoke.set_metadata(kind, node)
    call.replace_uses(invoke)
    call.erase()
    block.set_terminator(invoke)
    return invoke


def _add_clauses(inner: Instruction, outer: Instruction) -> None:
    """The unwinder asks only the innermost pad of a frame what the frame catches."""
    clauses = [pair for pad in (inner, outer) for pair in zip(pad.details.clauses, pad.operands, strict=True)]
    cleanup = "cleanup" in inner.flags | outer.flags
    inner.replace_with(LandingPad(inner.type, dict.fromkeys(clauses), cleanup))


def _forward_resumes(resumes: Sequence[Instruction], pad: Block, incoming: dict[Phi, Value]) -> None:
    """A resume becomes a jump to just after the outer `landingpad`."""
    outer = pad.first_non_phi
    body = pad.split_before(cast(Instruction, outer.next))
    joined: dict[Instruction, Phi] = {}
    for old in (outer, *reversed(incoming)):
        joined[old] = body.prepend(Phi(old.type, name=old.name))
        old.replace_uses(joined[old])
        joined[old].set_incoming(pad, old)
    for resume in resumes:
        block = resume.block
        joined[outer].set_incoming(block, resume.operands[0])
        for phi, value in incoming.items():  # If the pad leads back to the invoke, the value may be one of its own.
            joined[phi].set_incoming(block, joined.get(cast(Instruction, value), value))
        block.set_terminator(Br(body))
