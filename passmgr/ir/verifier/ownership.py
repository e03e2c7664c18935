"""That what an instruction names is its function's, or its module's, and has not been erased."""

from __future__ import annotations

from passmgr.ir.basics.values import Argument, Value
from passmgr.ir.functions.block import Block
from passmgr.ir.functions.function import Function
from passmgr.ir.globals import Global
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.verifier.findings import Memo, fault


def check_owner(symbol: Global, memo: Memo) -> str | None:
    if symbol.module is not memo.module:
        return f"{symbol.text} is a global of another module"
    needs_no_declaration = isinstance(symbol, Function) and symbol._intrinsic is not None
    is_there = needs_no_declaration or memo.module._symbols.get(symbol.text) is symbol
    return None if is_there else f"{symbol.text} is no longer in the module"


def require_local(user: Instruction, operand: Value) -> None:
    if isinstance(operand, (Instruction, Block)) and operand.is_erased:
        raise fault(user, "an operand was erased, or never inserted")
    if isinstance(operand, (Instruction, Block, Argument)) and operand.function is not user.block.function:
        raise fault(user, f"an operand belongs to another function, {operand.function.text}")
