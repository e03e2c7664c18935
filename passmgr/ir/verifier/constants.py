"""The rules of constants, wherever they stand: in an instruction, an initialiser or an alias."""

from __future__ import annotations

from passmgr.ir.basics.constants import (
    CAST_OPCODES,
    BlockAddress,
    Constant,
    ConstantAggregate,
    ConstantExpr,
    ConstantInt,
    InlineAsm,
    Null,
    ZeroInitializer,
)
from passmgr.ir.basics.types import ArrayType, PointerType, StructType, TargetType, VectorType
from passmgr.ir.functions.function import Function
from passmgr.ir.globals import Global
from passmgr.ir.verifier.findings import Memo
from passmgr.ir.verifier.operands import can_cast
from passmgr.ir.verifier.ownership import check_owner
from passmgr.ir.verifier.types import target_has


def check_constant(root: Constant, memo: Memo) -> str | None:
    """What is wrong with a constant that is not the callee of a call, or None."""
    passed = memo.passed
    pending, seen = [root], set()
    while pending:
        constant = pending.pop()
        if type(constant) is not ConstantInt and constant not in passed and constant not in seen:
            if message := _check_one(constant, memo):
                return message
            seen.add(constant)
            pending += constant.parts
    # A pass may remove a block without a change to the module.
    if not any(type(each) is BlockAddress for each in seen):
        passed |= seen
    return None


def _check_one(constant: Constant, memo: Memo) -> str | None:
    type = constant.type
    if isinstance(constant, InlineAsm):
        return "inline assembly can only be called"
    if (
        isinstance(constant, Function)
        and constant._intrinsic is not None
        and not constant.name.startswith("llvm.objc.")
    ):
        return f"the intrinsic {constant.text} can only be called"
    if isinstance(constant, Global):
        return check_owner(constant, memo)
    if isinstance(constant, BlockAddress):
        function = constant.function
        is_entry = function._body.is_parsed and not function.is_declaration and constant.block is function.entry
        return "the address of an entry block cannot be taken" if is_entry else None
    if isinstance(constant, ConstantExpr):
        if constant.opcode in CAST_OPCODES and not can_cast(constant.opcode, constant.operands[0].type, type):
            return f"'{constant.opcode}' cannot turn {constant.operands[0].type} into {type}"
    elif isinstance(constant, ConstantAggregate):
        given = [each.type for each in constant.elements]
        if isinstance(type, ArrayType | VectorType):
            fits = len(given) == type.count == given.count(type.element)
        else:
            fits = isinstance(type, StructType) and tuple(given) == type.fields
        return None if fits else f"the elements of a constant do not suit its type, {type}"
    elif isinstance(constant, Null) and not isinstance(type, PointerType):
        return f"'null' cannot have type {type}"
    elif isinstance(constant, ZeroInitializer) and isinstance(type, TargetType) and not target_has(type, "zero"):
        return f"type {type} has no zero"
    return None
