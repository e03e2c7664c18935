"""Turn a function's tail calls of itself into a loop, and mark the calls that leave its frame alone as `tail`.

    %r = call i32 @fact(i32 %m)         ; becomes a jump to the start, with a phi for each argument
    %p = mul i32 %r, %n                 ; and one that gathers the product
    ret i32 %p

The rounds of the loop share one frame, so the call must have no way to reach the slots of its caller.
"""

from __future__ import annotations

from typing import NamedTuple

import passmgr
from passmgr.ir import (
    Alloca,
    BinaryOp,
    Block,
    Br,
    Builder,
    Call,
    CallBase,
    ConstantInt,
    Function,
    GetElementPtr,
    Instruction,
    IntType,
    Local,
    Phi,
    PointerType,
    Poison,
    Ret,
    Select,
    Value,
)
from passmgr.ir.semantics import can_phi, must_precede_ret
from passmgr_ipo.attributes.pointers import Fate, fate_of
from passmgr_ipo.linkage import is_passed_in_memory

_IDENTITIES = {"add": 0, "mul": 1, "and": -1, "or": 0, "xor": 0}  # These are associative and commutative.
_OF_THE_FRAME = (
    "frameaddress",
    "addressofreturnaddress",
    "localaddress",
    "localescape",
    "sponentry",
    "stacksave",
    "stackaddress",
    "eh.dwarf.cfa",
)


class _TailCall(NamedTuple):
    call: Call
    accumulator: BinaryOp | None  # What is still done to the result before it is returned.


class TailCallElim(passmgr.FunctionPass):
    """Turn tail recursion into loops, and mark tail calls."""

    name = "tailcallelim"
    adds_effects = False
    cacheable = True

    class Options(passmgr.Options):
        mark_calls: bool = passmgr.option(True, "Mark calls as `tail`, which lets the code generator jump to them")

    def run(self, function: Function, analyses: passmgr.Analyses) -> None:
        """Both need to know which calls cannot reach the frame."""
        calls = [each for each in function.instructions() if isinstance(each, CallBase)]
        if not any(self.options.mark_calls or call.callee is function for call in calls):
            return
        outside = _calls_outside_frame(function, calls)
        found = filter(None, [_as_tail_call(call) for call in outside if call.called_function is function])
        if (sites := list(found)) and _can_loop(function):
            opcode = next((site.accumulator.opcode for site in sites if site.accumulator), None)
            sites = [site for site in sites if site.accumulator is None or site.accumulator.opcode == opcode]
            self.count("recursive calls removed", len(sites))
            _make_loop(function, sites)
        for call in outside if self.options.mark_calls else ():
            if not (call.is_erased or call.tail or call.intrinsic):
                call.tail = "tail"
                self.count("calls marked")


def _calls_outside_frame(function: Function, calls: list[CallBase]) -> list[Call]:
    """The calls that cannot reach a slot or a `byval` argument of the function."""
    attributes = function.attributes
    if function.function_type.variadic or attributes.get('"disable-tail-calls"') == '"true"':
        return []
    if attributes.has("presplitcoroutine") or any(
        call.has_attribute("returns_twice") or (call.intrinsic or "").startswith(_OF_THE_FRAME) for call in calls
    ):
        return []
    pending: list[Local] = [each for each in function.instructions() if type(each) is Alloca]
    pending += [each for each in function.arguments if is_passed_in_memory(each)]
    if any(Fate.ESCAPED in fate_of(slot)[0] for slot in pending):
        return []
    reaching = set(pending)
    while pending:
        for user in pending.pop().users:
            if user not in reaching and isinstance(user, GetElementPtr | Phi | Select | CallBase):
                reaching.add(user)
                pending += [user] * isinstance(user.type, PointerType)
    return [call for call in calls if type(call) is Call and call not in reaching and not call.details.bundles]


def _as_tail_call(call: Call) -> _TailCall | None:
    """The call, if nothing but its own result is left to return after it."""
    if call.tail == "notail" or call.convention != call.function.convention:
        return None
    accumulator: BinaryOp | None = None
    result: Value = call
    instruction = call.next
    while instruction is not None and not instruction.is_terminator:
        if result in instruction.operands or call in instruction.operands:
            if accumulator or not isinstance(instruction, BinaryOp) or not _accumulates(instruction, call):
                return None
            result = accumulator = instruction
        elif not (_ends_lifetime(instruction) or instruction.is_speculatable) or call.callee in instruction.operands:
            return None
        instruction = instruction.next
    returned = _returned_from(call.block)
    return _TailCall(call, accumulator) if returned in ([], [result]) else None


def _accumulates(operation: BinaryOp, call: Call) -> bool:
    return operation.opcode in _IDENTITIES and type(operation.type) is IntType and operation.operands.count(call) == 1


def _ends_lifetime(instruction: Instruction) -> bool:
    return type(instruction) is Call and instruction.intrinsic == "lifetime.end"


def _returned_from(block: Block) -> list[Value] | None:
    """The operands of the `ret` that a block ends in or jumps to, or None if there is more to do."""
    terminator = block.terminator
    if type(terminator) is Ret:
        return list(terminator.operands)
    if type(terminator) is not Br:
        return None
    *rest, ret = terminator.target.instructions
    if type(ret) is not Ret or not all(type(each) is Phi or _ends_lifetime(each) for each in rest):
        return None
    return [each.value_from(block) if type(each) is Phi and each.block is ret.block else each for each in ret.operands]


def _can_loop(function: Function) -> bool:
    if function.is_interposable or not all(
        can_phi(each) and not is_passed_in_memory(each) for each in function.arguments
    ):
        return False
    return not function.attributes.has("convergent") and not any(
        (type(each) is Alloca and not each.is_static) or must_precede_ret(each) for each in function.instructions()
    )


def _make_loop(function: Function, sites: list[_TailCall]) -> None:
    entry = function.entry
    slots = [each for each in entry.instructions if type(each) is Alloca]
    header = entry.split_before(entry.instructions[0], "tailrecurse")
    for slot in slots:
        slot.insert_before(entry.terminator)
    phis = []
    for argument in reversed(function.arguments):
        phi = header.prepend(Phi(argument.type, name=argument.name))
        argument.replace_uses(phi)
        phi.set_incoming(entry, argument)
        phis.append(phi)
    operation = next((site.accumulator for site in sites if site.accumulator), None)
    gathered = None
    if operation is not None:
        identity = ConstantInt(operation.type, _IDENTITIES[operation.opcode])
        gathered = header.prepend(Phi(operation.type, [(identity, entry)], "accumulator"))
    for call, accumulator in sites:
        block = call.block
        for phi, passed in zip(reversed(phis), call.arguments, strict=True):
            phi.set_incoming(block, passed)
        block.jump_to(header)
        if gathered is not None:
            gathered.set_incoming(block, accumulator or gathered)
            if accumulator is not None:
                accumulator.replace_operand(call, gathered)
                accumulator.drop_poison_flags()
        if call.is_used:  # Only code that has become unreachable can still use it.
            call.replace_uses(Poison(call.type))
        call.erase()
    function.remove_unreachable_blocks()
    if operation is not None and gathered is not None:
        for ret in [block.terminator for block in function.blocks if type(block.terminator) is Ret]:
            combine = getattr(Builder.before(ret), {"and": "and_", "or": "or_"}.get(operation.opcode, operation.opcode))
            ret.set_operand(0, combine(gathered, ret.operands[0]))
