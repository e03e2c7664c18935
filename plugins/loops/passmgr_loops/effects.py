"""What each loop does to memory, and whether that can touch a given place.

An alias analysis of the whole function is too costly to make afresh for each loop. Moving code and rotating loops let
no address escape, so the passes that do only that keep this result, and say which loop they changed.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from passmgr_escape import Alias, Escape, EscapeResult

from passmgr import Analyses, FunctionAnalysis
from passmgr.analyses import Loop, LoopForest
from passmgr.ir import (
    Call,
    CallBase,
    ConstantInt,
    DominatorTree,
    Function,
    Instruction,
    Load,
    MemoryAccess,
    Names,
    PointerType,
    Store,
    Value,
)
from passmgr_loops.body import Body
from passmgr_loops.hints import must_progress

MOST_ACCESSES = 250
"""A loop with more reads, or more writes, than this is taken to read or write everything."""

_WITH_LENGTH = ("memcpy", "memcpy.inline", "memmove", "memset", "memset.inline")
_NOT_ACCESSES = ("assume", "experimental.noalias.scope.decl")  # They claim to write only so that they stay in place.


@dataclass
class Summary:
    """The effects of a loop, with those of the loops inside it. The lists stop just past `MOST_ACCESSES`."""

    reads: list[Instruction] = field(default_factory=list)
    """What reads memory and does not write it."""
    writes: list[Instruction] = field(default_factory=list)
    may_unwind: bool = False
    may_stop: bool = False
    """Whether some instruction may unwind or never finish."""
    must_end: bool = True
    """Whether the loop, and each inside it, has promised to end."""

    @property
    def is_whole(self) -> bool:
        """Whether the lists have all of the loop's accesses."""
        return len(self.reads) <= MOST_ACCESSES and len(self.writes) <= MOST_ACCESSES


class Effects:
    """The summaries of a function's loops, made on demand, and the alias queries on them."""

    def __init__(self, function: Function, escape: EscapeResult) -> None:
        self.function = function
        self.escape = escape
        self._summaries: dict[Loop, Summary] = {}

    def of(self, loop: Loop) -> Summary:
        """The summary of a loop."""
        unknown = [] if loop in self._summaries else [loop]
        for each in unknown:
            unknown += [child for child in each.children if child not in self._summaries]
        for each in reversed(unknown):
            self._summaries[each] = self._summarise(each)
        return self._summaries[loop]

    def forget(self, loop: Loop) -> None:
        """Say that a loop's own blocks, its preheader or its exits were edited."""
        self.escape.forget_addresses()
        self._summaries.pop(loop, None)
        outer = loop.parent
        while outer is not None and self._summaries.pop(outer, None) is not None:
            outer = outer.parent

    def forget_all(self) -> None:
        """Drop every summary."""
        self._summaries.clear()

    def any_touches(
        self, accesses: list[Instruction], pointer: Value, size: int | None, access: Instruction | None, writing: bool
    ) -> bool:
        """Whether `touches` holds for any of a summary's accesses."""
        return len(accesses) > MOST_ACCESSES or any(
            self.touches(each, pointer, size, access, writing) for each in accesses
        )

    def touches(
        self, other: Instruction, pointer: Value, size: int | None, access: Instruction | None, writing: bool
    ) -> bool:
        """Whether `other`, in any iteration, may write the bytes. If not `writing`, to read them counts too."""
        if isinstance(other, MemoryAccess):
            if other.ordering not in (None, "unordered", "monotonic") and not self.escape.is_hidden(pointer):
                return True
            if other.opcode == "cmpxchg" and not self.escape.is_hidden(pointer):
                return True
            length = self.function.module.layout.store_size(other.access_type)
            found = self.escape.alias(other.pointer, length, pointer, size, other, access, across_iterations=True)
            return found is not Alias.NO
        if not isinstance(other, CallBase):
            return other.opcode != "fence" or not self.escape.is_hidden(pointer)
        rest = other.memory.other
        if (rest.writes or (rest.reads and not writing)) and not self.escape.is_hidden(pointer):
            return True
        return any(
            type(argument.type) is not PointerType
            or self.escape.alias(argument, length, pointer, size, across_iterations=True) is not Alias.NO
            for argument, length in accessed_arguments(other, writing)
        )

    def _summarise(self, loop: Loop) -> Summary:
        summary = Summary(must_end=must_progress(loop) and loop.latch is not None)
        if summary.must_end and loop.forest.irreducible_edges:
            summary.must_end = not Body(loop).is_irreducible
        for block in loop.own_blocks:
            for instruction in block.instructions:
                if type(instruction) is Call and instruction.intrinsic in _NOT_ACCESSES:
                    continue
                if instruction.may_write:
                    summary.writes.append(instruction)
                elif instruction.may_read:
                    summary.reads.append(instruction)
                elif not isinstance(instruction, CallBase):
                    continue
                if not instruction.always_continues:
                    summary.may_stop = True
                    summary.may_unwind |= instruction.may_unwind
                summary.must_end &= not may_be_progress(instruction)
        for child in map(self._summaries.__getitem__, loop.children):
            summary.reads += _still_there(child.reads)
            summary.writes += _still_there(child.writes)
            summary.may_unwind |= child.may_unwind
            summary.may_stop |= child.may_stop
            summary.must_end &= child.must_end
        del summary.reads[MOST_ACCESSES + 1 :], summary.writes[MOST_ACCESSES + 1 :]
        return summary


def _still_there(accesses: list[Instruction]) -> list[Instruction]:
    """A list that was cut short must stay too long."""
    return accesses if len(accesses) > MOST_ACCESSES else [each for each in accesses if not each.is_erased]


def may_be_progress(instruction: Instruction) -> bool:
    """Whether the world may see it happen, so that a `mustprogress` loop which repeats it need not end."""
    if isinstance(instruction, (Load, Store)):
        return not instruction.is_simple
    if isinstance(instruction, CallBase) and instruction.lifetime_pointer is not None:
        return False
    return instruction.may_write or not instruction.will_return


def accessed_arguments(call: CallBase, writing: bool) -> Iterable[tuple[Value, int | None]]:
    """The pointers that a call writes through, and reads through unless `writing`, each with its length if known."""
    arguments = call.arguments
    count = arguments[2] if call.intrinsic in _WITH_LENGTH else None
    for index, argument in enumerate(arguments):
        if isinstance(argument.type.scalar, PointerType):
            reads, writes = call.argument_access(index)
            if writes or (reads and not writing):
                yield argument, count.value if isinstance(count, ConstantInt) else None


class LoopEffects(FunctionAnalysis[Effects]):
    """What each loop reads and writes."""

    name = "loop-effects"
    requires = (Escape,)

    def run(self, function: Function, analyses: Analyses) -> Effects:
        """Nothing is summarised until it is asked for."""
        return Effects(function, analyses[Escape])

    def format(self, result: Effects) -> str:
        """One line for each loop."""
        names = Names(result.function)
        forest = LoopForest(result.function, DominatorTree.of(result.function))
        lines = [
            f"loop {names[loop.header]}: {len(result.of(loop).reads)} reads, {len(result.of(loop).writes)} writes"
            for loop in forest
        ]
        return "\n".join(lines) or "no loops"

    def same(self, kept: Effects, fresh: Effects) -> bool:
        """A kept result may take a local to escape that no longer does, so the two need not be equal."""
        return True
