"""Replace a few instructions by fewer.

    %wide = sext i8 %c to i32
    %is = icmp eq i32 %wide, 10         ; becomes icmp eq i8 %c, 10

Folding only finds values that exist; these rules build new ones. A rule never leaves more instructions than it found,
and what it builds has no flag that it has not justified.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from passmgr.analyses import Dominators
from passmgr.ir import Add, Builder, Function, GetElementPtr, ICmp, Instruction, SExt, Trunc, Value, Xor, ZExt
from passmgr.ir.folding import simplify
from passmgr.manager.bases import FunctionPass
from passmgr.manager.cache import Analyses
from passmgr.transforms.dce import erase_dead
from passmgr.transforms.peephole import addresses, integers

_MOST_STEPS = 4


class Peephole(FunctionPass):
    """Shorten chains of casts, comparisons and address arithmetic."""

    name = "peephole"
    adds_effects = False
    requires = (Dominators,)

    def run(self, function: Function, analyses: Analyses) -> None:
        rules: dict[type, Callable[[Any], Value | None]] = {
            ICmp: integers.compare,
            Trunc: integers.resize,
            ZExt: integers.resize,
            SExt: integers.resize,
            Add: integers.add,
            Xor: integers.negate,
            GetElementPtr: addresses.AddressRules(function.module.layout, lambda: analyses[Dominators]).shorten,
        }
        rewritten = 0
        for block in function.reverse_postorder():
            for current in block:
                for _ in range(_MOST_STEPS if type(current) in rules else 0):
                    new = rules[type(current)](current) if type(current) in rules and current.is_used else None
                    if new is None:
                        break
                    rewritten += 1
                    is_built = isinstance(new, Instruction) and new.is_erased
                    _replace(current, new)
                    if not is_built or not isinstance(new, Instruction) or new.is_erased:
                        break
                    current = new
        self.count("instructions rewritten", rewritten)


def _replace(old: Instruction, new: Value) -> None:
    spare = list(old.operands)
    if isinstance(new, Instruction) and new.is_erased:
        Builder.before(old).insert(new).name = old.name
        spare.append(new)
        new = simplify(new) or new
    old.replace_with(new)
    erase_dead(spare)
