"""The work of `jump-threading` on one function.

Every copy is paid for from an allowance in proportion to the function's size, so the pass ends and growth is bounded.
A copy of a loop header would be a second way into its loop; copies of other blocks leave a graph reducible.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from passmgr.ir import Alloca, Block, Call, Function, Instruction, Names, Phi, Value
from passmgr.ir.folding import simplify
from passmgr.transforms import clone_block, cloning_obstacle, erase_dead, tidy_cfg
from passmgr_jumpthread.outcomes import is_decidable, outcome_by_way_of, outcome_in
from passmgr_jumpthread.ranges import RangeOracle

if TYPE_CHECKING:
    from passmgr_jumpthread.jump_threading import JumpThreading

_MOST_ROUNDS = 8
_BASE_ALLOWANCE = 64
_MOST_SOURCES_ABOVE = 16  # Of the first of two blocks.
_FREE_CALLS = ("lifetime.start", "lifetime.end", "assume", "expect", "experimental.noalias.scope.decl")


class Threader:
    def __init__(self, owner: JumpThreading, function: Function, oracle: RangeOracle) -> None:
        self.owner = owner
        self.function = function
        self.oracle = oracle
        self.allowance = _BASE_ALLOWANCE + sum(len(block.instructions) for block in function.blocks)
        self.headers: set[Block] = set()
        self.disturbed: set[Block] = set()
        self.names = Names(function) if owner.wants_remarks else None
        self.declined: set[tuple[Block, str]] = set()

    def run(self) -> None:
        """Each later round looks only near what the one before changed."""
        wanted: set[Instruction] | None = None
        for _ in range(_MOST_ROUNDS):
            tidy_cfg(self.function)
            order = self.function.reverse_postorder()
            position = {block: index for index, block in enumerate(order)}
            self.headers = {to for block in order for to in block.successors if position[to] <= position[block]}
            self.disturbed = set()
            for block in order:
                if wanted is None or block in self.disturbed or (not block.is_erased and block.terminator in wanted):
                    self._visit(block)
            if not self.disturbed:
                return
            near = [to for block in self.disturbed if not block.is_erased for to in (block, *block.successors)]
            wanted = {each.terminator for block in near for each in (block, *block.successors[:4])}
        tidy_cfg(self.function)

    def _visit(self, block: Block) -> None:
        if block.is_erased or not is_decidable(block):
            return
        if not block.predecessor_count and block is not self.function.entry:
            return
        target = outcome_in(self.oracle, block)
        if target is not None:
            self._fold(block, target)
        elif (above := block.single_predecessor) is None:
            self._thread(block)
        elif above is not block:
            self._thread_two(above, block)

    def _fold(self, block: Block, target: Block) -> None:
        self._remark(block, f"folded a branch that always goes to {self._name(target)}")
        self.owner.count("branches folded")
        tested, successors = block.terminator.operands[0], block.successors
        block.jump_to(target)
        erase_dead([tested])
        self._remove_orphans(successors)
        self.disturbed.update(successors)

    def _thread(self, block: Block) -> None:
        groups: dict[Block | None, list[Block]] = {}
        for source in block.predecessors:
            groups.setdefault(outcome_by_way_of(self.oracle, source, (block,)), []).append(source)
        for target, sources in sorted(groups.items(), key=lambda group: len(group[1])):
            if target is None:
                continue
            if len(sources) == block.predecessor_count:
                self._fold(block, target)
                return
            movable = [source for source in sources if source.can_split_edge(block) and source is not block]
            if not movable:
                self._decline(block, "the edge into it cannot be redirected")
            elif target is not block and self._may_copy(block, _cost(block)):
                self._remark(block, f"threaded {', '.join(map(self._name, movable[:8]))} to {self._name(target)}")
                self.owner.count("branches threaded")
                self._copy(block, movable, target)
        if block.predecessor_count == 1:
            self.disturbed.add(block)

    def _thread_two(self, above: Block, block: Block) -> None:
        """Copy the block above for the ways in that decide this one; this one then has a predecessor to thread."""
        if not 1 < above.predecessor_count <= _MOST_SOURCES_ABOVE or not is_decidable(above):
            return
        if not _depends_on_phi(block.terminator.operands[0], (above, block)):
            return
        groups: dict[Block, list[Block]] = {}
        for source in above.predecessors:
            target = outcome_by_way_of(self.oracle, source, (above, block))
            if target is not None and target is not block and source is not block and source.can_split_edge(above):
                groups.setdefault(target, []).append(source)
        for target, sources in groups.items():
            if len(sources) == above.predecessor_count and block.predecessor_count == 1:
                self._fold(block, target)
            elif self._may_copy(block, _cost(block)) and self._may_copy(above, _cost(above) + _cost(block) + 2):
                self._remark(block, f"threaded two blocks, from {self._name(sources[0])} to {self._name(target)}")
                self.owner.count("branches threaded")
                self._copy(block, [self._copy(above, sources, None)], target)
            return

    def _may_copy(self, block: Block, cost: int) -> bool:
        options = self.owner.options
        if block in self.headers and not options.cross_loop_headers:
            reason: str | None = "it is a loop header"
        elif cost > options.threshold:
            reason = f"copying {cost} instructions is over the threshold of {options.threshold}"
        elif len(block.instructions) > self.allowance:
            reason = "the function has grown enough"
        else:
            reason = cloning_obstacle(block)
        if reason is not None:
            self._decline(block, reason)
        return reason is None

    def _copy(self, block: Block, sources: list[Block], target: Block | None) -> Block:
        copy = clone_block(block, sources, target, block.name and f"{block.name.removesuffix('.thread')}.thread")
        for instruction in copy:
            simpler = simplify(instruction) if instruction.is_used and not instruction.is_terminator else None
            # A phi's input may be the copy's own value from the last time round a loop.
            if simpler is not None and not (isinstance(instruction, Phi) and _is_defined_in(simpler, copy)):
                instruction.replace_uses(simpler)
        erase_dead(copy.instructions)
        self.allowance -= len(copy.instructions)
        self.disturbed.update((block, copy, *copy.successors))
        return copy

    def _remove_orphans(self, blocks: tuple[Block, ...]) -> None:
        pending = list(blocks)
        while pending:
            block = pending.pop()
            if not block.is_erased and not block.predecessor_count:
                pending += block.successors
                self.disturbed.update(block.successors)
                self.function.remove_blocks([block])

    def _name(self, block: Block) -> str:
        return "" if self.names is None else self.names.get(block) or f"%{block.name or 'copy'}"

    def _remark(self, block: Block, text: str) -> None:
        self.owner.remark(f"{self._name(block)}: {text}", at=block.terminator)

    def _decline(self, block: Block, reason: str) -> None:
        if self.names is not None and (block, reason) not in self.declined:
            self.declined.add((block, reason))
            self.owner.remark(f"{self._name(block)}: not threaded, since {reason}", block.terminator, "missed")


def _cost(block: Block) -> int:
    """The instructions that a copy would keep. Those that only feed the terminator go with it."""
    unneeded: set[Instruction] = {block.terminator}
    cost = 0
    for instruction in reversed(block.instructions[:-1]):
        if isinstance(instruction, Phi):
            break
        if instruction.user_count == 1 and instruction.is_removable and instruction.users[0] in unneeded:
            unneeded.add(instruction)
        elif not (isinstance(instruction, Call) and instruction.intrinsic in _FREE_CALLS):
            cost += not isinstance(instruction, Alloca)
    return cost


def _is_defined_in(value: Value, block: Block) -> bool:
    return isinstance(value, Instruction) and value.block is block


def _depends_on_phi(value: Value, blocks: tuple[Block, ...]) -> bool:
    pending = [value]
    for each in pending:
        if isinstance(each, Instruction) and each.block in blocks and len(pending) < 16:
            if isinstance(each, Phi):
                return True
            if each.opcode != "load":
                pending += each.operands
    return False
