"""Cheaper terminators."""

from __future__ import annotations

import re

from passmgr.ir import (
    FALSE,
    I1,
    TRUE,
    Block,
    Br,
    Builder,
    Call,
    CondBr,
    ConstantInt,
    Freeze,
    ICmp,
    Instruction,
    Invoke,
    Switch,
    Terminator,
    Unreachable,
    Value,
    Xor,
)
from passmgr.ir.semantics import is_well_defined, must_precede_ret
from passmgr.transforms.dce import erase_dead
from passmgr.transforms.tools.hints import branch_weights, loop_hints, set_branch_weights

# Under these personalities a fault in a nounwind function is caught as well.
_ASYNCHRONOUS = re.compile(r"__C_specific_handler|_except_handler[34]|__CxxFrameHandler")
_Cases = dict[ConstantInt, Block]


def simplify_terminator(block: Block) -> None:
    """Apply each rule of this file to the end of a block."""
    terminator = block.terminator
    if isinstance(terminator, Invoke):
        if not terminator.may_unwind:
            invoke_to_call(terminator)
    elif (
        type(last := terminator.previous) is Call
        and _never_returns(last)
        and terminator.opcode in ("br", "switch", "ret")
    ):
        block.set_terminator(Unreachable())
        erase_dead(terminator.operands)
    elif type(terminator) is CondBr:
        if type(terminator.operands[0]) is Xor:
            _drop_negation(terminator)
        _use_condition(terminator)
        _rebuild_cases(terminator)
    elif type(terminator) is Switch:
        _rebuild_cases(terminator)


def invoke_to_call(invoke: Invoke) -> None:
    """Drop the edge that unwinds, which the caller knows to be of no use, unless a fault could take it too."""
    block = invoke.block
    if _ASYNCHRONOUS.search(str(block.function.personality)):
        return
    call = Call(invoke.callee, invoke.operands[:-1], invoke.function_type, invoke.name).insert_before(invoke)
    call.set_details(invoke.details)
    for kind, node in invoke.metadata.items():
        call.set_metadata(kind, None if kind in ("prof", "llvm.loop") else node)
    for record in invoke.debug_records:
        record.insert_before(call)
    invoke.replace_uses(call)
    block.jump_to(invoke.normal)


def _never_returns(call: Call) -> bool:
    return call.has_attribute("noreturn") and not must_precede_ret(call)


def _drop_negation(branch: CondBr) -> None:
    match branch.condition:
        case Xor(condition, ConstantInt(1)) as negation if negation.user_count == 1:
            branch.set_operand(0, condition)
            branch.set_targets(branch.targets[::-1])
            weights = branch_weights(branch)
            set_branch_weights(branch, weights and weights[::-1])
            erase_dead([negation])


def diamond_of(branch: CondBr) -> tuple[Block, Block, Block] | None:
    """The last block on the true side and on the false side of a triangle or a diamond, and where the two join."""
    block, (yes, no) = branch.block, branch.targets
    if yes.successors == (no,):
        found = yes, block, no
    elif no.successors == (yes,):
        found = block, no, yes
    elif yes.successors == no.successors and len(yes.successors) == 1:
        found = yes, no, yes.successors[0]
    else:
        return None
    for side in found[:2]:
        if side is not block and (side.predecessor_count != 1 or type(side.terminator) is not Br):
            return None
    return None if yes is no or yes is block or no is block or found[2] is block else found


def _use_condition(branch: CondBr) -> None:
    """A phi that is true on one side of a branch and false on the other is the condition."""
    diamond = diamond_of(branch)
    if diamond is None:
        return
    true_end, false_end, join = diamond
    for phi in join.phis if join.predecessor_count == 2 else ():
        if phi.type is I1 and phi.value_from(true_end) is TRUE and phi.value_from(false_end) is FALSE:
            condition = branch.condition
            if not (isinstance(condition, Instruction) and condition.block is join):
                phi.replace_with(condition)


def _rebuild_cases(terminator: CondBr | Switch) -> None:
    """Drop the ways that lead only to `unreachable`, and gather a chain of tests of one value into one switch."""
    block = terminator.block
    viable = [successor for successor in block.successors if type(successor.first) is not Unreachable]
    if len(viable) <= 1:
        block.jump_to(viable[0] if viable else block.successors[0])
        erase_dead(terminator.operands)
        return
    has_idle_case = type(terminator) is Switch and (
        len(viable) < len(block.successors) or terminator.default.edges_from(block) > 1
    )
    test = _as_cases(terminator) if has_idle_case or _is_tested_again(terminator) else None
    if test is None:
        return
    value, cases, default = test
    incoming = dict.fromkeys(block.successors, block)  # From which block each target's phis take their values.
    absorbed = []
    is_marked = terminator.get_metadata("prof") is not None or loop_hints(terminator) is not None
    while not is_marked and default is not block and (more := _next_test(default, value, incoming)):
        absorbed.append(default)
        for label, target in more[1].items():
            if label not in cases:
                cases[label] = target
                incoming.setdefault(target, default)
        incoming.setdefault(more[2], default)
        default = more[2]
    kept = {label: to for label, to in cases.items() if to is not default and type(to.first) is not Unreachable}
    if not absorbed and (isinstance(terminator, CondBr) or len(kept) == len(cases)):
        return
    weights = branch_weights(terminator)
    for target in dict.fromkeys((default, *kept.values())):
        for phi in target.phis:
            phi.set_incoming(block, phi.value_from(incoming[target]))
    # With some bits undef a value can still be unequal to each label, but a switch on it is undefined behaviour.
    if all(type(each.terminator) is CondBr for each in (block, *absorbed)) and not is_well_defined(value):
        value = Builder.before(terminator).insert(Freeze(value))
    switch = Switch(value, default, kept.items())
    block.set_terminator(switch)
    if weights:
        by_label = dict(zip(cases, weights[1:], strict=True))
        rest = weights[0] + sum(weight for label, weight in by_label.items() if cases[label] is default)
        switch.set_metadata("prof", terminator.get_metadata("prof"))
        set_branch_weights(switch, [rest, *(by_label[label] for label in kept)])
    block.function.remove_blocks(absorbed)
    erase_dead(terminator.operands)


def _is_tested_again(terminator: Terminator) -> bool:
    """Whether a successor may go on with a chain of tests that starts here."""
    value, successors = terminator.operands[0], terminator.targets
    if type(terminator) is Switch:
        successors = successors[:1]
    elif type(value) is ICmp and type(value.operands[1]) is ConstantInt:
        value = value.operands[0]
    else:
        return False
    for successor in successors:
        first = successor.first
        if (type(first) is ICmp or type(first) is Switch) and first.operands[0] is value:
            return True
    return False


def _as_cases(terminator: Terminator) -> tuple[Value, _Cases, Block] | None:
    match terminator:
        case Switch(value, default, cases):
            return value, dict(cases), default
        case CondBr(ICmp("eq" | "ne" as predicate, value, ConstantInt() as label) as test, yes, no):
            if test.user_count == 1 and yes is not no:
                return (value, {label: yes}, no) if predicate == "eq" else (value, {label: no}, yes)
    return None


def _next_test(block: Block, value: Value, incoming: dict[Block, Block]) -> tuple[Value, _Cases, Block] | None:
    """The cases of a block that only tests `value` again, if no phi behind it would need two values from one block."""
    source, terminator = block.single_predecessor, block.terminator
    if source is None or source.terminator.targets.count(block) != 1 or block.address_taken or source is block:
        return None
    alone = block.first is terminator or (block.first is terminator.previous and block.first in terminator.operands)
    test = _as_cases(terminator) if alone and terminator.get_metadata("prof") is None else None
    if test is None or test[0] is not value or loop_hints(terminator):
        return None
    if isinstance(value, Instruction) and value.block is block:
        return None
    for target in block.successors:
        earlier = incoming.get(target, block)
        if any(phi.value_from(block) is not phi.value_from(earlier) for phi in target.phis):
            return None
    return test
