"""Replace a few instructions by fewer, or by a form that more rules know.

    %wide = sext i8 %c to i32
    %is = icmp eq i32 %wide, 10         ; becomes icmp eq i8 %c, 10

Folding only finds values that exist; these rules build new ones. What a rule builds has no flag that it has not
justified, and reads no value more often than before unless that is well defined, since each read of undef may differ.
`rules` says how to write one.
"""

from __future__ import annotations

from collections import Counter

from passmgr.analyses import Dominators
from passmgr.ir import VOID, Block, Call, ConstantInt, Function, Instruction, Value, VectorType
from passmgr.ir.folding import simplify
from passmgr.ir.instructions.instruction import NOWHERE
from passmgr.ir.internals import use_counts, watching
from passmgr.manager.bases import FunctionPass
from passmgr.manager.cache import Analyses
from passmgr.manager.options import Options as BaseOptions
from passmgr.manager.options import option
from passmgr.transforms.dce import erase_dead
from passmgr.transforms.peephole import (  # noqa: F401  Each adds its rules as it is imported.
    addresses,
    aggregates,
    arithmetic,
    bits,
    casts,
    comparisons,
    conditions,
    library,
    memory,
    phis,
    selects,
    vectors,
)
from passmgr.transforms.peephole.maker import Maker
from passmgr.transforms.peephole.rules import CHOICES, callee_name

_MOST_STEPS = 32  # Rewrites that one instruction of the input may set off.
_MOST_USERS = 16  # Of a changed instruction, that are looked at again.


class Peephole(FunctionPass):
    """Shorten chains of casts, comparisons and address arithmetic."""

    name = "peephole"
    adds_effects = False
    cacheable = True
    requires = (Dominators,)

    class Options(BaseOptions):
        thorough: bool = option(
            False, "Fold as well, and use every rule: selects, phis, bits, memory and library calls"
        )

    def run(self, function: Function, analyses: Analyses) -> None:
        if self.options.thorough:
            function.remove_unreachable_blocks()  # There an instruction can use itself.
        with watching(function) as touched:
            walk = _Walk(Maker(function, analyses), self.options.thorough, touched)
            for block in function.reverse_postorder():
                walk.visit(block)
        self.count("instructions rewritten", walk.fired.total())
        for name, times in walk.fired.items():
            self.count(name, times)


class _Walk:
    """Visits each instruction after its operands, and again when something near it has changed."""

    def __init__(self, make: Maker, is_thorough: bool, touched: dict[Instruction, None]) -> None:
        self.make, self.is_thorough, self.touched = make, is_thorough, touched
        self.fired: Counter[str] = Counter()
        self.seen: set[Instruction] = set()

    def visit(self, block: Block) -> None:
        see, rewrite = self.seen.add, self._rewrite
        for instruction in block.instructions:
            see(instruction)
            if rewrite(instruction):
                self._follow_up()

    def _follow_up(self) -> None:
        pending: dict[Instruction, None] = {}
        for _ in range(_MOST_STEPS):
            self.seen.update(self.make.take_built())
            for each in reversed(self.touched):
                if each in self.seen and not each.is_erased:
                    if self.is_thorough and each.user_count <= _MOST_USERS:
                        pending.update((user, None) for user in each.users if user in self.seen)
                    pending[each] = None
            self.touched.clear()
            while pending and not self._rewrite(pending.popitem()[0]):
                pass
            if not pending and not self.touched:
                return

    def _rewrite(self, it: Instruction) -> bool:
        operands = it.operands
        if not operands or it.block is NOWHERE:
            return False
        result, is_thorough = it.type, self.is_thorough
        if not use_counts(it):
            if result is not VOID and it.is_removable:
                return is_thorough and erase_dead([it]) > 0
        elif is_thorough and (same := simplify(it)) is not None:
            self._replace(it, same, list(operands))
            self.fired["fold"] += 1
            return True
        callee = callee_name(it) if type(it) is Call else None
        ends_in_number, is_vector = type(operands[-1]) is ConstantInt, type(result) is VectorType
        rules = CHOICES[type(it), type(operands[0]), ends_in_number, callee, is_vector, is_thorough]
        if not rules:
            return False
        make = self.make
        make.at = it
        for rule in rules:
            new = rule.apply(it, make)
            if new is not None:
                self._replace(it, new, list(operands))
                self.fired[rule.name] += 1
                return True
        return False

    def _replace(self, old: Instruction, new: Value, spare: list[Value]) -> None:
        if new is not old:
            if isinstance(new, Instruction) and new in self.make.built and new.name is None:
                new.name = old.name
            old.replace_with(new)
        erase_dead([*spare, *self.make.built])
        if self.is_thorough:  # What now has one user may let a rule fire on that.
            for each in spare:
                if isinstance(each, Instruction) and each.user_count == 1:
                    self.touched[each.users[0]] = None
