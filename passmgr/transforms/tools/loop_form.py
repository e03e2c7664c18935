"""The canonical form of loops, as LLVM's loop-simplify and LCSSA give it.

    preheader:  br label %header              ; the one way in, and it leads nowhere else
    header:     ...
    latch:      br i1 %c, label %header, label %exit    ; the one back edge
    exit:       %x.lcssa = phi [%x, %latch]   ; reached only from the loop; all later uses of %x go through this phi

Only blocks and phis are added: no header changes, and no loop is split in two. An edge out of an `indirectbr` or a
`callbr`, or into a funclet's pad, cannot be split, and the loop then lacks that part of the form.
"""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.analyses.loops import Loop, LoopForest
from passmgr.ir import (
    Block,
    Br,
    Call,
    DominatorTree,
    Function,
    Instruction,
    LandingPad,
    Phi,
    Poison,
    Value,
)
from passmgr.ir.semantics import can_phi
from passmgr.transforms.tools.ssa_repair import SSAUpdater


def simplify_loops(function: Function, forest: LoopForest | None = None) -> bool:
    """Give every loop a preheader, one latch and dedicated exits, and say whether anything changed.

    `forest` spares finding the loops again, and is out of date after a change. Unreachable blocks are removed from a
    function that has loops, since they may lead into the middle of one.
    """
    forest = LoopForest(function, DominatorTree.of(function)) if forest is None else forest
    if not len(forest):
        return False
    revision = function.revision
    function.remove_unreachable_blocks()
    simplify_joins(forest, function.blocks)
    return function.revision != revision


def simplify_joins(forest: LoopForest, joins: Sequence[Block]) -> None:
    """The same for the exits and headers among some blocks, in a function with no unreachable block."""
    homes = _Homes(forest)
    for block in joins:
        _dedicate_exits(block, homes)
    for header in joins:
        loop = forest.innermost(header)
        if loop is None or loop.header is not header:
            continue
        latches = [source for source in header.predecessors if _holds(loop, homes[source])]
        entries = [source for source in header.predecessors if not _holds(loop, homes[source])]
        if (len(entries) > 1 or type(entries[0].terminator) is not Br) and _can_split(entries, header):
            homes[header.split_predecessors(entries, _named(header, "preheader"))] = loop.parent
        if sum(map(header.edges_from, latches)) > 1 and _can_split(latches, header):
            homes[header.split_predecessors(latches, _named(header, "backedge"))] = loop


def form_lcssa(function: Function, forest: LoopForest | None = None) -> bool:
    """Make each use outside a loop of a value from inside it go through a phi in an exit; say whether any changed.

    No block or edge changes, so `forest` stays good. A value that no phi can take, such as a token, is left as it is.
    """
    forest = LoopForest(function, DominatorTree.of(function)) if forest is None else forest
    revision = function.revision
    for loop in forest.outermost:
        close_loop(loop)
    return function.revision != revision


def close_loop(nest: Loop) -> set[Loop]:
    """Close the values of a loop and of those inside it. Return the loops that some value leaves without a phi."""
    return close_values(nest.forest, [each for block in nest.blocks for each in block.instructions if each.is_used])


def close_values(forest: LoopForest, values: Sequence[Instruction]) -> set[Loop]:
    """The same for some values, in whichever loops they are."""
    unclosed: set[Loop] = set()
    pending = list(reversed(values))
    while pending:
        value = pending.pop()
        loop = forest.innermost(value.block)
        if loop is None or not (uses := _uses_outside(value, loop)):
            continue
        left = []
        while loop is not None and any(place not in loop for _, _, place in uses):
            left.append(loop)
            loop = loop.parent
        if not can_phi(value) or any(type(user) is Call and user.lifetime_pointer for user, _, _ in uses):
            unclosed.update(left)
            continue
        # From the outside in, so that each search ends at the exits of the next loop.
        for loop in reversed(left):
            if uses := _uses_outside(value, loop):
                pending += _close(value, loop, uses)  # The new phis may stand in a loop in their turn.
    return unclosed


def form_obstacles(forest: LoopForest, joins: Sequence[Block]) -> dict[Loop, str]:
    """What loops lack of a preheader, one latch and dedicated exits, as far as these blocks show it."""
    obstacles: dict[Loop, str] = {}
    for target in joins:
        sources = target.predecessors
        for loop in dict.fromkeys(map(forest.innermost, sources)) if len(sources) > 1 else ():
            while loop is not None and target not in loop and not all(source in loop for source in sources):
                obstacles[loop] = "the loop shares an exit with other code, by an edge that cannot be split"
                loop = loop.parent
        home = forest.innermost(target)
        if home is not None and home.header is target and (home.preheader is None or home.latch is None):
            obstacles[home] = "the loop's header is reached by an edge that cannot be split"
    return obstacles


# Blocks


class _Homes(dict[Block, Loop | None]):
    """The innermost loop of each block, those that have just been added included."""

    def __init__(self, forest: LoopForest) -> None:
        self._forest = forest

    def __missing__(self, block: Block) -> Loop | None:
        return self._forest.innermost(block)


def _dedicate_exits(target: Block, homes: _Homes) -> None:
    """Give the edges that leave loops for `target` blocks of their own: one for each loop that they come from.

    Such a block lies outside all the loops that its edges leave, and is reached only from inside every one of them.
    """
    home = homes[target]
    groups: dict[Loop | None, list[Block]] = {}
    for source in target.predecessors:
        loop = homes[source]
        groups.setdefault(None if loop is None or _holds(loop, home) else loop, []).append(source)
    if len(groups) < 2:
        return
    pad = target.first_non_phi
    if isinstance(pad, LandingPad):
        made = dict(zip(groups, _split_landing_pad(pad, list(groups.values())), strict=True))
    else:
        made = {
            loop: target.split_predecessors(sources, _named(target, "loopexit"))
            for loop, sources in groups.items()
            if loop is not None and _can_split(sources, target)
        }
    for loop, block in made.items():
        homes[block] = _common_loop(homes[groups[loop][0]], home)


def _split_landing_pad(pad: LandingPad, groups: list[list[Block]]) -> list[Block]:
    """Have each group of invokes unwind to a copy of the pad, and make the pad's own block an ordinary one."""
    target, blocks = pad.block, []
    caught = Phi(pad.type, name=pad.name)
    for sources in groups:
        block = target.function.add_block(_named(target, "loopexit"), before=target)
        for phi in target.phis:
            incoming = [(phi.remove_incoming(source), source) for source in sources]
            same = all(value is incoming[0][0] for value, _ in incoming)
            phi.set_incoming(block, incoming[0][0] if same else block.append(Phi(phi.type, incoming, phi.name)))
        caught.set_incoming(block, block.append(pad.clone()))
        block.append(Br(target)).set_metadata("dbg", pad.get_metadata("dbg"))
        for source in sources:
            source.terminator.set_targets([block if each is target else each for each in source.terminator.targets])
        blocks.append(block)
    pad.replace_uses(caught.insert_before(pad))
    pad.erase()
    return blocks


def _holds(loop: Loop, inner: Loop | None) -> bool:
    return inner is not None and inner.header in loop


def _common_loop(first: Loop | None, second: Loop | None) -> Loop | None:
    while second is not None and not _holds(second, first):
        second = second.parent
    return second


def _can_split(sources: Sequence[Block], target: Block) -> bool:
    return all(source.can_split_edge(target) for source in sources)


def _named(block: Block, suffix: str) -> str | None:
    return block.name and f"{block.name}.{suffix}"


# Values

_Use = tuple[Instruction, int, Block]
"""A user, the index of the operand, and the block in which the value must be at hand."""


def _uses_outside(value: Instruction, loop: Loop) -> list[_Use]:
    uses: list[_Use] = []
    for user in value.users:
        if isinstance(user, Phi):
            # A phi in the loop takes nothing from outside it but on entry, where the value does not yet exist.
            if user.block not in loop:
                places = enumerate(zip(user.operands, user.blocks, strict=True))
                uses += [(user, index, place) for index, (each, place) in places if each is value and place not in loop]
        elif user.block not in loop:
            uses += [(user, index, user.block) for index, each in enumerate(user.operands) if each is value]
    return uses


def _close(value: Instruction, loop: Loop, uses: list[_Use]) -> list[Phi]:
    """Search back from the uses to the exits. The value dominates its uses, so it dominates each exit that is met."""
    reachable = loop.forest.is_reachable
    region = list(dict.fromkeys(place for _, _, place in uses if reachable(place)))
    seen = set(region)
    for block in region:
        fresh = [each for each in block.predecessors if each not in loop and each not in seen and reachable(each)]
        seen.update(fresh)
        region += fresh
    if loop.function.entry in seen:
        return []  # It does not dominate them after all. Poison would hide that mistake from the verifier.
    name = value.name and f"{value.name}.lcssa"
    updater = SSAUpdater(value.type, name)
    exits = {
        block: block.prepend(Phi(value.type, name=name))
        for block in region
        if any(source in loop for source in block.predecessors)
    }
    for block, phi in exits.items():
        updater.define(block, phi)

    def at(place: Block) -> Value:
        return value if place in loop else updater.value_at_end(place) if place in seen else Poison(value.type)

    for block, phi in exits.items():
        for source in block.predecessors:
            phi.set_incoming(source, at(source))
    for user, index, place in uses:
        user.set_operand(index, at(place))
    for record in value.debug_users:  # A record never causes a phi, or -g would change the code.
        if record.instruction is not None and record.instruction.block in exits:
            record.replace_operand(value, exits[record.instruction.block])
    return [*exits.values(), *updater.phis]
