"""The work of `jump-threading` on one function.

Every copy is paid for from an allowance in proportion to the function's size, so the pass ends and growth is bounded.
A copy of a loop header would be a second way into its loop; copies of other blocks leave a graph reducible.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from passmgr.analyses import RangeOracle
from passmgr.ir import Alloca, Block, Call, Function, Instruction, Phi, Value
from passmgr.ir.folding import simplify
from passmgr.transforms import clone_block_many, cloning_obstacle, erase_dead, tidy_cfg
from passmgr_jumpthread.outcomes import is_blind, is_decidable, outcome_in, outcomes_by_way_of, tests_fresh_value
from passmgr_jumpthread.weights import divert_weights

if TYPE_CHECKING:
    from passmgr_jumpthread.jump_threading import JumpThreading

_MOST_ROUNDS = 8
_BASE_ALLOWANCE = 64
_CASES_TO_AN_INSTRUCTION = 64
_BASE_EFFORT, _EFFORT_FOR_A_BLOCK = 50_000, 32
_MOST_SOURCES_ABOVE = 16  # Of the first of two blocks.
_FREE_CALLS = ("lifetime.start", "lifetime.end", "assume", "expect", "experimental.noalias.scope.decl")
_Routes = dict[Block | None, list[Block]]  # The sources that get a copy which jumps to each target.


class Threader:
    def __init__(self, owner: JumpThreading, function: Function, oracle: RangeOracle) -> None:
        self.owner = owner
        self.function = function
        self.oracle = oracle
        self.allowance = _BASE_ALLOWANCE + sum(len(block.instructions) for block in function.blocks)
        self.effort = _BASE_EFFORT + _EFFORT_FOR_A_BLOCK * len(function.blocks)
        self.position: dict[Block, int] = {}
        self.headers: set[Block] = set()
        self.disturbed: set[Block] = set()
        self.declined: set[tuple[Block, str]] = set()

    def run(self) -> None:
        """Each later round looks only near what the one before changed."""
        wanted: set[Instruction] | None = None
        for _ in range(_MOST_ROUNDS):
            tidy_cfg(self.function)
            order = self.function.reverse_postorder()
            position = self.position = {block: index for index, block in enumerate(order)}
            self.headers = {to for block in order for to in block.successors if position[to] <= position[block]}
            self.disturbed = set()
            for block in order:
                if is_decidable(block) and (wanted is None or block in self.disturbed or block.terminator in wanted):
                    self._visit(block)
            if not self.disturbed:
                return
            near = [to for block in self.disturbed if not block.is_erased for to in (block, *block.successors)]
            wanted = {each.terminator for block in near for each in (block, *block.successors[:4])}
        tidy_cfg(self.function)

    def _visit(self, block: Block) -> None:
        if is_blind(block) or (not block.predecessor_count and block is not self.function.entry):
            return
        is_fresh = tests_fresh_value(block)
        target = outcome_in(self.oracle, block, is_fresh)
        if target is not None:
            self._fold(block, target)
        if target is not None or is_fresh:
            return
        if block.predecessor_count > 1 and not self.owner.wants_remarks and self._obstacle(block, _cost(block)):
            self._fold_if_unanimous(block)  # With no remark to make, there is no need to know what was missed.
            return
        undecided = self._thread(block) if block.predecessor_count > 1 else block.predecessors
        for above in undecided[:_MOST_SOURCES_ABOVE]:
            if type(above.first) is Phi and is_decidable(block) and block.edges_from(above) and above is not block:
                self._thread_two(above, block)

    def _fold(self, block: Block, target: Block) -> None:
        self._remark(block, f"folded a branch that always goes to {self._name(target)}")
        self.owner.count("branches folded")
        tested, successors = block.terminator.operands[0], block.successors
        block.jump_to(target)
        erase_dead([tested])
        self._remove_orphans(successors)
        self.disturbed.update(successors)

    def _fold_if_unanimous(self, block: Block) -> None:
        outcomes = outcomes_by_way_of(self.oracle, block.predecessors, (block,))
        _, target = next(outcomes)
        if target is not None and all(each is target for _, each in outcomes):
            self._fold(block, target)

    def _thread(self, block: Block) -> tuple[Block, ...]:
        """Thread the ways in that decide the terminator, and return those that do not."""
        groups: dict[Block, list[Block]] = {}
        undecided: list[Block] = []
        for source, outcome in outcomes_by_way_of(self.oracle, block.predecessors, (block,)):
            (undecided if outcome is None else groups.setdefault(outcome, [])).append(source)
        routes: _Routes = {}
        staying, cost = block.predecessor_count, _cost(block) if groups else 0
        kept: Block | None = None  # Where the block itself leads, if the largest group is left alone with it.
        for target, sources in sorted(groups.items(), key=lambda group: len(group[1])):
            movable = [source for source in sources if source.can_split_edge(block) and source is not block]
            if len(sources) == staying:
                kept = target
            elif target is block:
                self._decline(block, "it would lead to itself")
            elif not movable:
                self._decline(block, "the edge into it cannot be redirected")
            elif self._may_copy(block, cost):
                self._remark(block, f"threaded {', '.join(map(self._name, movable[:8]))} to {self._name(target)}")
                self.owner.count("branches threaded")
                self._pay(block, movable)
                routes[target] = movable
                staying -= len(movable)
        if routes:
            self._copy(block, routes)
        if kept is not None:
            self._fold(block, kept)
        return tuple(undecided)

    def _thread_two(self, above: Block, block: Block) -> None:
        """Copy the block above for the ways in that decide this one; this one then has a predecessor to thread."""
        if not 1 < above.predecessor_count <= _MOST_SOURCES_ABOVE or not above.can_split_edge(block):
            return
        if not _depends_on_phi(block.terminator.operands[0], above, block):
            return
        groups: dict[Block, list[Block]] = {}
        for source, target in outcomes_by_way_of(self.oracle, above.predecessors, (above, block)):
            if target is not None and target is not block and source is not block and source.can_split_edge(above):
                groups.setdefault(target, []).append(source)
        if not groups:
            return
        target, sources = next(iter(groups.items()))
        is_unanimous = len(sources) == above.predecessor_count
        if is_unanimous and block.predecessor_count == 1:
            self._fold(block, target)
            return
        both = _cost(above) + _cost(block) + 2 * is_decidable(above)
        if self._may_copy(block, _cost(block)) and (is_unanimous or self._may_copy(above, both)):
            self._remark(block, f"threaded two blocks, from {self._name(sources[0])} to {self._name(target)}")
            self.owner.count("branches threaded")
            if not is_unanimous:
                self._pay(above, sources)
                [above] = self._copy(above, {None: sources})
            self._pay(block, [above])
            self._copy(block, {target: [above]})

    def _may_copy(self, block: Block, cost: int) -> bool:
        reason = self._obstacle(block, cost)
        if reason is not None:
            self._decline(block, reason)
        return reason is None

    def _obstacle(self, block: Block, cost: int) -> str | None:
        options = self.owner.options
        if block in self.headers and not options.cross_loop_headers:
            return "it is a loop header"
        if cost > options.threshold:
            return f"copying {cost} instructions is over the threshold of {options.threshold}"
        if len(block.instructions) > self.allowance or self.effort < 0:
            return "the function has had its share of copies"
        return cloning_obstacle(block)

    def _pay(self, block: Block, sources: list[Block]) -> None:
        """Changing one edge of a switch takes time for each of its cases, so that has a price too."""
        edges = sum(len(source.terminator.targets) for source in sources)
        self.allowance -= len(block.instructions) + edges // _CASES_TO_AN_INSTRUCTION

    def _copy(self, block: Block, routes: _Routes) -> list[Block]:
        divert_weights(block, routes)
        self.effort -= self._repair_effort(block)
        name = block.name and f"{block.name.removesuffix('.thread')}.thread"
        copies = clone_block_many(block, [(sources, target) for target, sources in routes.items()], name)
        for copy in copies:
            for instruction in copy:
                simpler = simplify(instruction) if instruction.is_used and not instruction.is_terminator else None
                # A phi's input may be the copy's own value from the last time round a loop.
                if simpler is not None and not (isinstance(instruction, Phi) and _is_defined_in(simpler, copy)):
                    instruction.replace_uses(simpler)
            erase_dead(copy.instructions)
            self.allowance += len(block.instructions) - len(copy.instructions)
            self.allowance -= len(copy.terminator.targets) // _CASES_TO_AN_INSTRUCTION
            self.disturbed.update((block, copy, *copy.successors))
        return copies

    def _repair_effort(self, block: Block) -> int:
        """About how many blocks SSA repair will walk: those between each value and its last use."""
        here = self.position.get(block, len(self.position))
        return sum(
            max([here, *(self.position.get(user.block, here) for user in each.users if type(user) is not Phi)]) - here
            for each in block.instructions
        )

    def _remove_orphans(self, blocks: tuple[Block, ...]) -> None:
        pending = list(blocks)
        while pending:
            block = pending.pop()
            if not block.is_erased and not block.predecessor_count:
                pending += block.successors
                self.disturbed.update(block.successors)
                self.function.remove_blocks([block])

    def _name(self, block: Block) -> str:
        return self.owner.name_in_remarks(block)

    def _remark(self, block: Block, text: str) -> None:
        self.owner.remark(f"{self._name(block)}: {text}", at=block.terminator)

    def _decline(self, block: Block, reason: str) -> None:
        if self.owner.wants_remarks and (block, reason) not in self.declined:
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


def _depends_on_phi(value: Value, above: Block, block: Block) -> bool:
    """Whether a value of `block` is computed from a phi of `above`, when control comes from there."""
    pending = [value]
    for each in pending:
        if isinstance(each, Instruction) and each.block in (above, block) and len(pending) < 16:
            if not isinstance(each, Phi):
                pending += () if each.opcode == "load" else each.operands
            elif each.block is above:
                return True
            else:
                pending.append(each.value_from(above))
    return False
