"""Passes that answer the intrinsics through which a front end gives hints and asks questions."""

from __future__ import annotations

from passmgr.analyses import strip_offsets
from passmgr.ir import (
    FALSE,
    TRUE,
    Alloca,
    Argument,
    Call,
    CondBr,
    ConstantInt,
    DataLayout,
    Function,
    GlobalVariable,
    ICmp,
    Switch,
    Value,
)
from passmgr.ir.folding import simplify, simplify_icmp
from passmgr.ir.folding.operands import width_of
from passmgr.manager.bases import FunctionPass
from passmgr.manager.cache import Analyses
from passmgr.transforms.tools.hints import set_branch_weights

_LIKELY, _UNLIKELY = 2000, 1  # LLVM's weights.


class LowerExpect(FunctionPass):
    """Turn `llvm.expect` on the condition of a branch into branch weights."""

    name = "lower-expect"
    adds_effects = False
    cacheable = True

    def run(self, function: Function, analyses: Analyses) -> None:
        hints: dict[Call, None] = {}
        for block in function.blocks:
            end = block.terminator
            if not isinstance(end, CondBr | Switch):
                continue
            test = end.operands[0]
            hint = test.lhs if type(test) is ICmp else test
            if type(hint) is not Call or hint.intrinsic != "expect":
                continue
            hints[hint] = None
            likely = (
                simplify_icmp(test.predicate, hint.operands[1], test.rhs) if type(test) is ICmp else hint.operands[1]
            )
            if type(likely) is ConstantInt and end.get_metadata("prof") is None:
                labels = end.operands[1:]
                taken = (
                    int(likely is FALSE) if type(end) is CondBr else labels.index(likely) + 1 if likely in labels else 0
                )
                set_branch_weights(end, [_LIKELY if index == taken else _UNLIKELY for index in range(len(end.targets))])
        for hint in hints:
            hint.replace_with(hint.operands[0])
        self.count("hints lowered", len(hints))


class LowerConstantIntrinsics(FunctionPass):
    """Give `llvm.is.constant` and `llvm.objectsize` their last answers, once inlining can show no more."""

    name = "lower-constant-intrinsics"
    adds_effects = False
    cacheable = True

    def run(self, function: Function, analyses: Analyses) -> None:
        for call in function.instructions():
            if type(call) is Call and call.intrinsic in ("is.constant", "objectsize"):
                is_size = call.intrinsic == "objectsize"
                answer = _object_size(call, function.module.layout) if is_size else simplify(call) or FALSE
                if answer is not None:
                    call.replace_with(answer)
                    self.count("questions answered")


def _object_size(call: Call, layout: DataLayout) -> Value | None:
    """The bytes from a pointer to the end of a slot or a variable. The code generator answers for any other object."""
    base, offset = strip_offsets(call.operands[0], layout)
    if type(base) is Alloca and base.count is not None and (each := layout.alloc_size(base.allocated_type)) is not None:
        size: int | None = each * base.count
    elif isinstance(base, GlobalVariable) and base.is_local:
        size = layout.alloc_size(base.value_type)
    elif isinstance(base, Argument) and base.attributes.get("byval") is None:
        return ConstantInt(call.type, 0 if call.operands[1] is TRUE else -1)
    else:
        return None
    if size is None or size >> width_of(call):
        return None
    return ConstantInt(call.type, size - offset if 0 <= offset <= size else 0)
