"""Basic blocks, and the edits of the control-flow graph that keep phis right."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, TypeVar

from passmgr.errors import IRError
from passmgr.ir.basics.constants import BlockAddress, Poison
from passmgr.ir.basics.guard import put, unguarded
from passmgr.ir.basics.types import LABEL
from passmgr.ir.basics.values import Local, Value
from passmgr.ir.instructions.instruction import NOWHERE, Instruction
from passmgr.ir.instructions.phi import Phi
from passmgr.ir.instructions.terminators import Br, Terminator

if TYPE_CHECKING:
    from passmgr.ir.functions.function import Function
    from passmgr.ir.instructions.debug import DebugRecord

_I = TypeVar("_I", bound=Instruction)


class Block(Local):
    """A list of instructions that ends in a terminator. Make one with `Function.add_block`.

    `successors` and `predecessors` name each block once, however many edges join the two.
    """

    __slots__ = (
        "_first",
        "_last",
        "_listed",
        "_next",
        "_ordered",
        "_preds",
        "_prev",
        "_trailing",
        "address_taken",
        "function",
        "is_erased",
        "successors",
    )

    def __init__(self, function: Function, name: str | None = None) -> None:
        """For the function, which a pass asks instead."""
        cls = self.__class__
        put(self, "__class__", unguarded(cls))
        self._start(function, name)
        self.__class__ = cls

    def _start(self, function: Function, name: str | None) -> None:
        self.type = LABEL
        self.function = function
        self.successors: tuple[Block, ...] = ()
        self.address_taken = False  # A `blockaddress` names it.
        self.is_erased = False
        self._name = name
        self._users = {}
        self._debug = None
        self._first: Instruction | None = None
        self._last: Instruction | None = None
        self._listed: tuple[Instruction, ...] | None = None
        self._ordered = False
        self._prev: Block | None = None
        self._next: Block | None = None
        self._preds: dict[Block, int] = {}  # The number of edges from each.
        self._trailing: tuple[DebugRecord, ...] = ()  # Records that wait for a new terminator.

    def __iter__(self) -> Iterator[Instruction]:
        """The instructions as they are now. Edit freely meanwhile: those that leave the block are skipped."""
        for instruction in self.instructions:
            if instruction.block is self:
                yield instruction

    @property
    def instructions(self) -> tuple[Instruction, ...]:
        """A snapshot, which costs nothing until the block changes."""
        listed = self._listed
        if listed is None:
            found = []
            instruction = self._first
            while instruction is not None:
                found.append(instruction)
                instruction = instruction._next
            listed = tuple(found)
            put(self, "_listed", listed)
        return listed

    @property
    def first(self) -> Instruction | None:
        """The first instruction, or None while there is none."""
        return self._first

    @property
    def terminator(self) -> Terminator:
        """The last instruction. It is an error to ask a block that does not end in a terminator yet."""
        last = self._last
        if isinstance(last, Terminator):
            return last
        raise IRError(f"{self!r} has no terminator yet")

    @property
    def phis(self) -> list[Phi]:
        """The phis at its start."""
        phis = []
        instruction = self._first
        while type(instruction) is Phi:
            phis.append(instruction)
            instruction = instruction._next
        return phis

    @property
    def first_non_phi(self) -> Instruction:
        """The first instruction that is not a phi."""
        instruction = self._first
        while type(instruction) is Phi:
            instruction = instruction._next
        return instruction or self.terminator

    @property
    def insertion_point(self) -> Instruction | None:
        """The first instruction that ordinary code may go before: past phis and a pad. None for a catchswitch."""
        first = self.first_non_phi
        return first._next if first.is_pad else first

    @property
    def is_pad(self) -> bool:
        """Whether only unwinding leads here."""
        return self.first_non_phi.is_pad

    @property
    def predecessors(self) -> tuple[Block, ...]:
        """The blocks that lead here."""
        return tuple(self._preds)

    @property
    def predecessor_count(self) -> int:
        """How many `predecessors` it has."""
        return len(self._preds)

    @property
    def single_predecessor(self) -> Block | None:
        """The only block that leads here, or None."""
        return next(iter(self._preds)) if len(self._preds) == 1 else None

    def edges_from(self, source: Block) -> int:
        """How many edges lead here from a block."""
        return self._preds.get(source, 0)

    def append(self, instruction: _I) -> _I:
        """Put an instruction, new or already placed, at the very end."""
        instruction._detach()
        self._link(instruction, None)
        return instruction

    def prepend(self, instruction: _I) -> _I:
        """Put an instruction, usually a phi, at the very start."""
        instruction._detach()
        self._link(instruction, self._first)
        return instruction

    # Edges

    def set_terminator(self, new: Terminator) -> None:
        """Swap the terminator. Blocks that are no longer successors lose their phi entries for this one.

        The new one takes the old one's location; and its `!llvm.loop`, as long as it closes the same loop.
        """
        if not isinstance(new, Terminator):
            raise IRError(f"{new!r} is not a terminator")
        old, before = self.terminator, self.successors
        if old._users:
            raise IRError(f"cannot replace '{old}': its result is still used")
        if new.get_metadata("dbg") is None:
            new.set_metadata("dbg", old.get_metadata("dbg"))
        if new.get_metadata("llvm.loop") is None:
            new.set_metadata("llvm.loop", loop_id_for(self, new.targets))
        old._discard()
        self.append(new)
        for successor in before:
            if self not in successor._preds:
                successor.remove_phi_entries(self)

    def jump_to(self, target: Block) -> None:
        """End in an unconditional branch, usually to one of the present successors."""
        self.set_terminator(Br(target))

    def retarget(self, old: Block, new: Block, incoming: Mapping[Phi, Value] | None = None) -> None:
        """Send every edge from here to `old` to `new` instead.

        Each phi of `new` takes its value from `incoming`, or else the value that it would have got by way of `old`.
        If this block already leads to `new` with another value, nothing changes and `IRError` is raised.
        """
        if self not in old._preds:
            raise IRError(f"{self!r} has no edge to {old!r}")
        if old is new:
            return
        values = {phi: self._value_for(phi, old, incoming or {}) for phi in new.phis}
        terminator = self.terminator
        if terminator.get_metadata("llvm.loop") and old not in _headers(self) and _headers(self, [new]):
            terminator.set_metadata("llvm.loop", None)  # It would speak for a second loop.
        terminator.set_targets([new if target is old else target for target in terminator.targets])
        old.remove_phi_entries(self)
        for phi, value in values.items():
            phi.set_incoming(self, value)

    def remove_phi_entries(self, source: Block) -> None:
        """Have each phi drop its entry for a block that no longer leads here, or soon will not."""
        for phi in self.phis:
            if phi.has_incoming(source):
                phi.remove_incoming(source)

    def take_address(self) -> BlockAddress:
        """The constant through which an `indirectbr` can come here."""
        function = self.function
        if self is function.entry or self.is_erased:
            raise IRError(f"{self!r} can have no address: it is the entry, or it was erased")
        addressed = function._body.addressed
        label = next((label for label, block in addressed.items() if block is self), "") if self.address_taken else ""
        if not label:
            label = f"%address.{len(addressed)}"
            while label in addressed:
                label += "_"
            self._mark_addressed(label)
            self._touch()
        return BlockAddress(function, label)

    def can_split_edge(self, successor: Block) -> bool:
        """False for an edge that unwinds, and for one out of an `indirectbr` or a `callbr`."""
        return self.terminator.opcode not in ("indirectbr", "callbr") and not successor.is_pad

    def split_edge(self, successor: Block, name: str | None = None) -> Block:
        """Put a new, empty block on the edges from here to a successor."""
        return successor.split_predecessors([self], name)

    def split_predecessors(self, sources: Iterable[Block], name: str | None = None) -> Block:
        """Make some predecessors come here through one new block, which gets phis where they disagree.

        `!llvm.loop` moves along with back edges. Loops that share a header may make different promises, so the new
        block gets it only if all of the sources had the same.
        """
        sources = list(dict.fromkeys(sources))
        for source in sources:
            if source not in self._preds or not source.can_split_edge(self):
                raise IRError(f"there is no edge from {source!r} to {self!r} that can be split")
        if not sources:
            raise IRError("there are no predecessors to split off")
        latches = [each for each in sources if each.terminator.get_metadata("llvm.loop") and self in _headers(each)]
        loop_ids = {each.terminator.get_metadata("llvm.loop") for each in latches}
        middle = self.function.add_block(name, before=self)
        for phi in self.phis:
            values = [phi.value_from(source) for source in sources]
            for source in sources[1:]:
                phi.remove_incoming(source)
            phi.replace_incoming_block(sources[0], middle)
            if any(value is not values[0] for value in values):
                phi.set_incoming(middle, middle.append(Phi(phi.type, zip(values, sources, strict=True), phi._name)))
        middle.append(Br(self)).set_metadata("dbg", sources[0].terminator.get_metadata("dbg"))
        if len(loop_ids) == 1 and latches == sources:
            middle.terminator.set_metadata("llvm.loop", loop_ids.pop())
        for latch in latches:
            latch.terminator.set_metadata("llvm.loop", None)
        for source in sources:
            terminator = source.terminator
            terminator.set_targets([middle if target is self else target for target in terminator.targets])
        return middle

    def split_before(self, instruction: Instruction, name: str | None = None) -> Block:
        """Move an instruction and all after it to a new block, which this one then jumps to."""
        if instruction.block is not self or instruction.is_pad or isinstance(instruction, Phi):
            raise IRError(f"cannot split {self!r} before '{instruction}'")
        tail = self.function.add_block(name, after=self)
        self._move_tail(instruction, tail)
        self.append(Br(tail)).set_metadata("dbg", instruction.get_metadata("dbg"))
        return tail

    def merge_into_predecessor(self) -> Block:
        """Append this block to its only predecessor, which must end in a `br` that leads only here. Return that."""
        source = self.single_predecessor
        if source is None or source is self or len(source.successors) != 1 or self.address_taken:
            raise IRError(f"{self!r} cannot be merged into a predecessor")
        if source.terminator.opcode not in ("br", "switch"):
            raise IRError(f"{self!r} cannot be merged across '{source.terminator}'")
        for phi in self.phis:
            value = phi.operands[0]
            phi.replace_with(Poison(phi.type) if value is phi else value)
        source.terminator._discard()
        self._move_tail(self.first_non_phi, source)
        self.function._body.unlink(self)
        return source

    def __str__(self) -> str:
        from passmgr.ir.text.printing import format_block

        return format_block(self)

    def __repr__(self) -> str:
        from passmgr.ir.functions.names import Names

        return f"<block {Names(self.function)[self]}>"

    # The bookkeeping behind every edit

    def _value_for(self, phi: Phi, old: Block, incoming: Mapping[Phi, Value]) -> Value:
        present = phi.value_from(self) if phi.has_incoming(self) else None
        value = incoming.get(phi)
        if value is None and phi.has_incoming(old):
            value = phi.value_from(old)
            if isinstance(value, Instruction) and value.block is old:
                if not isinstance(value, Phi):
                    raise IRError(f"'{phi}' needs a value in `incoming`: its present one is computed in {old!r}")
                value = value.value_from(self)
        value = value or present
        if value is None:
            raise IRError(f"'{phi}' needs a value in `incoming` for the new edge from {self!r}")
        if present is not None and present is not value and self in phi.block._preds:
            raise IRError(f"'{phi}' would need two values from {self!r}: split the edge first")
        return value

    def _move_tail(self, start: Instruction, target: Block) -> None:
        """Move the instructions from `start` on, with their debug records, to the end of a block with no terminator."""
        last, before = self.terminator, start._prev
        for successor in self.successors:
            for phi in successor.phis:
                phi.replace_incoming_block(self, target)
        self._change_edges(last.targets, ())
        self._last = before
        if before is None:
            self._first = None
        else:
            before._next = None
        start._prev = target._last
        if target._last is None:
            target._first = start
        else:
            target._last._next = start
        target._last = last
        moved: Instruction | None = start
        while moved is not None:
            put(moved, "block", target)
            for journal in self.function._journals:
                journal[moved] = None
            moved = moved._next
        target._hand_over(target._trailing, start)
        target._trailing = ()
        self._listed = target._listed = None
        target._ordered = False
        target._change_edges((), last.targets)

    def _link(self, instruction: Instruction, before: Instruction | None) -> None:
        previous = self._last if before is None else before._prev
        put(instruction, "block", self)
        put(instruction, "_prev", previous)
        put(instruction, "_next", before)
        if previous is None:
            put(self, "_first", instruction)
        else:
            put(previous, "_next", instruction)
        if before is None:
            put(self, "_last", instruction)
            if self._trailing:
                self._hand_over(self._trailing, instruction)
                self._trailing = ()
        else:
            put(before, "_prev", instruction)
        if self._ordered:
            low = previous._order if previous else before._order - 2 if before else 0
            high = before._order if before else low + 2
            instruction._order = (low + high) / 2
            self._ordered = low < instruction._order < high
        put(self, "_listed", None)
        function = self.function
        function.revision += 1
        for journal in function._journals:
            journal[instruction] = None
        if isinstance(instruction, Terminator):
            self._change_edges((), instruction.targets)

    def _unlink(self, instruction: Instruction) -> None:
        previous, following = instruction._prev, instruction._next
        if previous is None:
            put(self, "_first", following)
        else:
            put(previous, "_next", following)
        if following is None:
            put(self, "_last", previous)
        else:
            put(following, "_prev", previous)
        if instruction._records:
            if following is None:
                self._trailing = instruction._records + self._trailing
            self._hand_over(instruction._records, following)
            instruction._records = ()
        put(instruction, "block", NOWHERE)
        put(instruction, "_prev", None)
        put(instruction, "_next", None)
        put(self, "_listed", None)
        self.function.revision += 1
        if isinstance(instruction, Terminator):
            self._change_edges(instruction.targets, ())

    @staticmethod
    def _hand_over(records: tuple[DebugRecord, ...], heir: Instruction | None) -> None:
        for record in records:
            put(record, "instruction", heir)
        if heir is not None and records:
            heir._records = records + heir._records
            for journal in heir.block.function._journals:
                journal[heir] = None

    def _change_edges(self, old: tuple[Block, ...], new: tuple[Block, ...]) -> None:
        for target in new:
            target._preds[self] = target._preds.get(self, 0) + 1
        for target in old:
            if target._preds[self] > 1:
                target._preds[self] -= 1
            else:
                del target._preds[self]
        last = self._last
        put(self, "successors", tuple(dict.fromkeys(last.targets)) if isinstance(last, Terminator) else ())
        self.function.revision += 1
        self.function.cfg_revision += 1
        for journal in self.function._edge_journals:
            journal[self] = None

    def _mark_erased(self) -> None:
        put(self, "is_erased", True)

    def _mark_addressed(self, label: str) -> None:
        put(self, "address_taken", True)
        self.function._body.addressed[label] = self

    def _move_to(self, function: Function) -> None:
        put(self, "function", function)

    def _number(self) -> None:
        for position, instruction in enumerate(self.instructions):
            put(instruction, "_order", position)
        self._ordered = True

    def _touch(self) -> None:
        self.function.revision += 1


def loop_id_for(block: Block, targets: Collection[Block]) -> str | None:
    """The `!llvm.loop` of a block's terminator, if one with these targets in its place would close the same loop.

    On any other edge it could come to stand for a loop that never promised `mustprogress`.
    """
    loop_id = block.terminator.get_metadata("llvm.loop")
    if loop_id is None or set(targets) == set(block.successors):
        return loop_id
    return loop_id if any(header in targets for header in _headers(block)) else None


def _headers(latch: Block, candidates: Collection[Block] | None = None) -> set[Block]:
    """The candidates, by default its successors, at which the ways back from a block end; none if one gets past.

    For a latch that is the header of its loop, and the search stays inside the loop.
    """
    candidates = set(latch.successors if candidates is None else candidates)
    entry, seen, pending = latch.function.entry, {latch}, [latch]
    while pending:
        block = pending.pop()
        if block is entry:
            return set()
        if block not in candidates:
            fresh = [source for source in block._preds if source not in seen]
            seen.update(fresh)
            pending += fresh
    return seen & candidates
