"""Loads that numbering alone cannot remove: those of a part of a known value, and those known along some paths.

    then:   store i32 %x, ptr %p
    else:                                   ; gets %y = load i32, ptr %p
    join:   %v = load i32, ptr %p           ; becomes phi [ %x, %then ], [ %y, %else ]

The search goes backwards from the load, rewriting its address at each phi, until every path has met the contents or a
write that may change them. A load is added on one edge at most, and only where the old one was sure to follow, so no
path gets longer. Around a loop the load meets itself, and so moves out.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable
from typing import NamedTuple

from passmgr_ssa import MemorySSA, Version

from passmgr.analyses import Address, LoopForest
from passmgr.ir import (
    Argument,
    Block,
    Builder,
    Call,
    Cast,
    Constant,
    DominatorTree,
    Function,
    GlobalVariable,
    Instruction,
    Load,
    Phi,
    Select,
    Store,
    Value,
)
from passmgr.ir.folding import fold_load
from passmgr.ir.semantics import can_phi
from passmgr.transforms import SSAUpdater, erase_dead
from passmgr_gvn.rewriting import Tell
from passmgr_gvn.rewriting.contents import Contents, Reader
from passmgr_gvn.rewriting.edges import Edges, Exits, are_computed_alike

_MOST_BLOCKS = 40
_MOST_EARLIER = 8
_MOST_STEPS_UP = 4
_KEPT_METADATA = ("tbaa", "range", "nonnull", "noundef", "align", "invariant.load", "dbg")


class Loads:
    """Removes the loads that numbering has left, where an earlier access on each path supplies the value."""

    def __init__(
        self,
        function: Function,
        memory: MemorySSA,
        dominators: DominatorTree,
        loops: LoopForest,
        edges: Edges | None,
        tell: Tell,
    ) -> None:
        """Without `edges`, no load is added."""
        self.removed = self.moved = 0
        self.leads = 0
        """How many loads gave way to a constant, or went from a loop and may take more with them."""
        self._tell = tell
        self._memory, self._tree, self._loops = memory, dominators, loops
        self._may_insert = edges is not None
        self._edges = edges or Edges(dominators)
        self._layout = function.module.layout
        self._address = memory.escape.address
        self._reader = Reader(memory.escape, self._layout)
        self._loads: list[Load] = []
        self._by_base: dict[Hashable, list[Load]] = {}
        self._spans: dict[Load, range] = {}  # The offsets that each reads.
        self._order: dict[Instruction, int] = {}  # Of loads and terminators, down the dominator tree.
        self._accesses: dict[Hashable, int] = {}  # Of each place, and of each object.
        self._earliest: set[Load] = set()  # The loads that are the first access to their place.
        self._tried: set[tuple[Hashable, Version]] = set()  # The place and the clobber of each load so far.
        self._filled: set[Value] = set()
        self._exits = Exits()
        for block in dominators.preorder:
            for instruction in block.instructions:
                kind = type(instruction)
                if kind is Load or kind is Store:
                    self._note(instruction)
                elif type(instruction) is Call and instruction.intrinsic in ("memset", "memcpy", "memmove"):
                    self._filled.add(self._address(instruction.operands[0]).object)
            self._order[block.terminator] = len(self._order)

    def _note(self, access: Instruction) -> None:
        address = self._address(access.operands[-1])
        place, accesses = address[:3], self._accesses
        accesses[place] = accesses.get(place, 0) + 1
        accesses[address.object] = accesses.get(address.object, 0) + 1
        if type(access) is Load and access.is_unordered:
            self._by_base.setdefault((address.object, address.terms), []).append(access)
            self._order[access] = len(self._order)
            self._spans[access] = range(address.offset, address.offset + (self._layout.store_size(access.type) or 1))
            if access.is_simple and can_phi(access.type):
                self._loads.append(access)
                if accesses[place] == 1:
                    self._earliest.add(access)

    def run(self, clobbers: dict[Load, Version]) -> None:
        """Try each load. `clobbers` has the nearest writes that are known already."""
        for load in self._loads:
            if load.is_erased or not load.is_used:
                continue
            pointer = load.pointer
            clobber = clobbers.get(load) or self._memory.clobber(load)
            found = self._contents(load, pointer, clobber, load)
            address = self._address(pointer)
            if found is not None:
                self._replace(load, found.build(load, Builder.before(load), self._layout))
            elif not self._through_select(load, clobber) and _is_transparent(load.block, clobber):
                self._across_blocks(load, address, clobber)
            self._tried.add((address[:3], clobber))

    def _replace(self, load: Load, value: Value, how: str = "removed as redundant") -> None:
        self._tell(how, load)
        pointer, loop = load.pointer, self._loops.innermost(load.block)
        if isinstance(value, Constant):
            self.leads += 1
        elif loop is not None:
            has_left = isinstance(value, Instruction) and self._loops.innermost(value.block) is None
            self.leads += not has_left or self._accesses.get(self._address(pointer)[:3]) != 1
        load.replace_with(value)
        self.removed += 1
        if not isinstance(pointer, Load):
            erase_dead([pointer])

    def _contents(self, load: Load, pointer: Value, clobber: Version, at: Instruction) -> Contents | None:
        """What `load` would read at `pointer` just before an instruction, where `clobber` is its nearest write."""
        writer = clobber.instruction
        if writer is not None and writer is not at:
            found = self._reader.after_write(writer, pointer, load.type)
            if found is not None and self._tree.is_available(writer, at):
                return found
        place = self._address(pointer)
        candidates = self._by_base.get((place.object, place.terms), ())
        is_first = not candidates or candidates[0] is at
        end = 0 if is_first else bisect_left(candidates, self._order[at], key=self._order.__getitem__)
        for earlier in reversed(candidates[max(end - _MOST_EARLIER, 0) : end]):
            if place.offset not in self._spans[earlier] or earlier.is_erased:
                continue
            if self._tree.is_available(earlier, at) and self._follows(earlier, clobber):
                found = self._reader.after_load(earlier, pointer, load.type)
                if found is not None:
                    return found
        if at is load or type(place.object) is not GlobalVariable:
            return None
        constant = fold_load(load.type, pointer, self._layout)
        return None if constant is None else Contents(constant)

    def _follows(self, load: Load, version: Version) -> bool:
        """Both dominate one place, so one of them dominates the other."""
        writer = version.instruction
        if writer is None:
            return self._tree.dominates(version.block, load.block)
        return self._tree.dominates(writer.block, load.block) and (
            writer.block is not load.block or writer.comes_before(load)
        )

    def _through_select(self, load: Load, clobber: Version) -> bool:
        choice = load.pointer
        if type(choice) is not Select:
            return False
        current, size = self._memory.version_seen(load), self._layout.store_size(load.type)
        found = []
        for pointer in choice.operands[1:]:
            contents = self._contents(load, pointer, self._memory.clobber_from(current, pointer, size, load), load)
            if contents is None:
                return False
            found.append(contents)
        builder = Builder.before(load)
        if_true, if_false = (each.build(load, builder, self._layout) for each in found)
        self._replace(load, builder.select(choice.condition, if_true, if_false))
        return True

    def _across_blocks(self, load: Load, place: Address, clobber: Version) -> None:
        join, pointer = load.block, load.pointer
        if self._may_be_known(load, place, clobber):
            is_sure = self._exits.is_reached(load)
            if not is_sure and _changes_each_time(place.object, self._loops):
                return  # With no load added, the value would have to be known on the way into the loop too.
        elif self._may_leave_loop(load, place, clobber) and self._exits.is_reached(load):
            is_sure = True
        else:
            return
        for _ in range(_MOST_STEPS_UP):
            source = join.single_predecessor
            if source is None:
                break
            address = self._edges.translate(pointer, source, join)
            if address is None or not _is_transparent(source, clobber):
                return
            is_sure = is_sure and len(source.successors) == 1 and self._exits.is_reached(source.terminator)
            join, pointer = source, address
        paths = self._search(load, join, pointer, is_sure) if join.predecessor_count > 1 else None
        if paths is None:
            return
        missing = [source for source in join.predecessors if source in paths.lacking]
        if not missing or (is_sure and len(missing) == 1 and self._is_worth_adding(load, missing[0], join, paths)):
            self._merge(load, join, missing, paths)

    def _may_leave_loop(self, load: Load, place: Address, clobber: Version) -> bool:
        """Whether it stands in a loop's header, and may meet itself along the back edge."""
        if not self._loops.is_header(load.block):
            return False
        if clobber.block is load.block and isinstance(place.object, (Argument, Load)):
            return False
        phis = [each for each in (place.object, *[index for index, _ in place.terms]) if type(each) is Phi]
        return not any(phi.block is load.block and _changes_each_time(phi, self._loops) for phi in phis)

    def _may_be_known(self, load: Load, place: Address, clobber: Version) -> bool:
        """False where no other access is likely to supply the value on any path. A mistake only keeps the load."""
        home = place.object
        if home in self._filled or (type(home) is Phi and self._may_be_known_behind(home, place)):
            return True
        if self._accesses.get(home, 0) > 1 and any(_is_phi_based(each) for each, _ in place.terms):
            return True
        if self._accesses.get(place[:3]) == 1:
            return False
        loop = self._loops.innermost(load.block)
        if loop is not None and (clobber.is_phi or clobber.block not in loop):
            return True
        # Only a back edge leads to a load from an access that comes later in the dominator tree.
        if clobber.is_phi:
            return load not in self._earliest or place[:3] not in self._accesses
        return (place[:3], clobber) in self._tried or place[:3] not in self._accesses

    def _may_be_known_behind(self, phi: Phi, place: Address) -> bool:
        """Whether all of a phi's pointers but one lead to a place that is accessed, or to another phi or a constant."""
        lacking = 0
        for operand in phi.operands if len(phi.operands) <= _MOST_BLOCKS else ():
            home, offset, terms, _, _ = self._address(operand)
            if terms or place.terms:
                is_met = home in self._accesses
            else:
                is_met = (home, offset + place.offset, ()) in self._accesses
            lacking += not (is_met or home in self._filled or isinstance(home, (Phi, Constant)))
        return lacking <= 1

    def _search(self, load: Load, join: Block, pointer: Value, is_sure: bool) -> _Paths | None:
        paths = _Paths({}, {}, {}, {})
        addresses, known, lacking, below = paths
        pending = [(join, pointer, join)]  # The last of each is the predecessor of the join that led there.
        doomed: set[Block] = set()
        while pending:
            block, pointer, root = pending.pop()
            if root in doomed:
                lacking[block] = None
                continue
            for source in reversed(block.predecessors):
                if len(doomed) > is_sure:
                    return None
                address = self._edges.translate(pointer, source, block) if len(addresses) < _MOST_BLOCKS else None
                if address is None or source.terminator.is_pad:
                    if block is join:
                        return None
                    lacking[block] = None
                    doomed.add(root)
                    break
                below.setdefault(source, []).append(block)
                if source in addresses:
                    if not self._is_same_address(addresses[source], address):
                        return None
                    continue
                addresses[source] = address
                clobber = self._memory.clobber_at_end(load, source, address)
                found = self._contents(load, address, clobber, source.terminator)
                if found is not None:
                    known[source] = found
                elif source is not join and source.predecessor_count and _is_transparent(source, clobber):
                    pending.append((source, address, source if block is join else root))
                else:
                    lacking[source] = None
                    doomed.add(source if block is join else root)
        spreading = list(lacking)
        for block in spreading:
            for later in below.get(block, ()):
                if later not in lacking and later is not join:
                    lacking[later] = None
                    spreading.append(later)
        return paths

    def _is_same_address(self, first: Value, second: Value) -> bool:
        """One is to serve for both paths. Taking an index apart rests on flags, which hold only on its own path."""
        one, other = self._address(first), self._address(second)
        return one[:3] == other[:3] and (not one.terms or are_computed_alike(first, second))

    def _is_worth_adding(self, load: Load, source: Block, join: Block, paths: _Paths) -> bool:
        if not self._may_insert or not self._edges.can_hold(source, join):
            return False
        address, pointer = paths.addresses[source], load.pointer
        if not (isinstance(address, Instruction) and address.is_erased):
            return True
        return isinstance(pointer, Instruction) and pointer.user_count == 1 and not self._tree.dominates(join, source)

    def _merge(self, load: Load, join: Block, missing: list[Block], paths: _Paths) -> None:
        updater = SSAUpdater(load.type, load.name)
        for block, contents in paths.known.items():
            if any(later is join or later not in paths.lacking for later in paths.below[block]):
                updater.define(block, contents.build(load, Builder.before(block.terminator), self._layout))
        for source in missing:
            copy = load.clone({load.pointer: self._edges.realize(paths.addresses[source], source, join)})
            for kind in copy.metadata:
                if kind not in _KEPT_METADATA:
                    copy.set_metadata(kind, None)
            updater.define(source, self._edges.insert(copy, source, join))
            self.moved += 1
        value = updater.value_at_start(join)
        if value is not load:
            self._replace(load, value, "moved to the one edge that lacks it" if missing else "known on every path")
        for phi in updater.phis:
            others = {operand for operand in phi.operands if operand is not phi}
            if len(others) == 1:
                phi.replace_with(others.pop())


class _Paths(NamedTuple):
    """What the search found at the end of each block that it looked at."""

    addresses: dict[Block, Value]
    known: dict[Block, Contents]
    lacking: dict[Block, None]  # Along some path to here the contents are not known.
    below: dict[Block, list[Block]]  # The successors that the search came from.


def _is_transparent(block: Block, clobber: Version) -> bool:
    return clobber.block is not block or clobber.instruction is None


def _changes_each_time(value: Value, loops: LoopForest) -> bool:
    """Whether it is a phi of a header to which no back edge can give its old value."""
    if type(value) is not Phi or value.is_erased or not loops.is_header(value.block):
        return False
    return value not in value.operands and Phi not in map(type, value.operands)


def _is_phi_based(index: Value) -> bool:
    return type(index) is Phi or (isinstance(index, Cast) and type(index.value) is Phi)
