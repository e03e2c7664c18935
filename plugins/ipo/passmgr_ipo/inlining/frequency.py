"""Guesses how often each block runs for one call of its function, so that calls on rare paths are left alone.

The odds of a branch come from its weights, or else from LLVM's static heuristics. Loops are solved from the inside out,
as in Wu and Larus, "Static branch frequency and program profile analysis" (1994).
"""

from __future__ import annotations

from passmgr.analyses import Loop, LoopForest
from passmgr.ir import Block, Call, CondBr, ConstantInt, Function, ICmp, Invoke, PointerType, Unreachable
from passmgr.transforms import branch_weights

_ALMOST_NEVER, _COLD, _USUAL = 2.0**-20, 1 / 16, 1.0
_LOOP_EXIT = 1 / 31
_MOST_TRIPS = 4096
_DEEPEST_LOOP = 8  # A loop that lies deeper is taken to make 32 trips, which keeps the time linear.
_LIKELY, _UNLIKELY = 20 / 12, 12 / 20
_AGAINST_CONSTANTS = {
    **dict.fromkeys([("eq", 0), ("slt", 0), ("eq", -1), ("slt", 1)], _UNLIKELY),
    **dict.fromkeys([("ne", 0), ("sgt", 0), ("ne", -1), ("sgt", -1)], _LIKELY),
}


def block_frequencies(function: Function, loops: LoopForest) -> dict[Block, float]:
    """The frequency of each reachable block, where the entry's is 1."""
    order = function.reverse_postorder()
    position = {block: index for index, block in enumerate(order)}
    warmth = _warmth(order)
    odds = {block: _odds(block, warmth, loops.innermost(block)) for block in order}
    trips: dict[Block, float] = {}

    def spread(blocks: list[Block]) -> tuple[dict[Block, float], float]:
        """The frequencies for one visit to the first block, and how much of that comes back to it."""
        mass, back = dict.fromkeys(blocks, 0.0), 0.0
        mass[blocks[0]] = 1.0
        for block in blocks:
            mass[block] *= trips.get(block, 1.0)
            for successor, share in odds[block].items():
                if successor is blocks[0]:
                    back += mass[block] * share
                elif successor in mass and position[successor] > position[block]:
                    mass[successor] += mass[block] * share
        return mass, back

    for loop in sorted(loops, key=lambda each: -position[each.header]):
        if loops.depth(loop.header) > _DEEPEST_LOOP:
            trips[loop.header] = 32
        else:
            back = spread(sorted(loop.blocks, key=position.__getitem__))[1]
            trips[loop.header] = 1 / max(1 - back, 1 / _MOST_TRIPS)
    return spread(list(order))[0]


def _warmth(order: tuple[Block, ...]) -> dict[Block, float]:
    """A block is rare if it handles an exception, makes a cold call, or leads only to rare blocks."""
    warmth: dict[Block, float] = {}
    for block in reversed(order):
        if type(block.terminator) is Unreachable or block.is_pad:
            warmth[block] = _ALMOST_NEVER
            continue
        warmth[block] = max([warmth.get(each, _USUAL) for each in block.successors], default=_USUAL)
        if warmth[block] > _COLD and any(type(i) is Call and i.has_attribute("cold") for i in block.instructions):
            warmth[block] = _COLD
    return warmth


def _odds(block: Block, warmth: dict[Block, float], loop: Loop | None) -> dict[Block, float]:
    terminator = block.terminator
    targets = terminator.targets
    if len(block.successors) < 2:
        return dict.fromkeys(targets, 1.0)
    weights: list[float] = list(branch_weights(terminator) or ())
    if len(weights) != len(targets) or not any(weights):
        weights = [warmth[each] * (1 if loop is None or each in loop else _LOOP_EXIT) for each in targets]
        if isinstance(terminator, Invoke):
            weights = [1, _ALMOST_NEVER]
        elif isinstance(terminator, CondBr) and weights[0] == weights[1]:
            weights = [_odds_of_true(terminator), 1]
    odds, total = dict.fromkeys(targets, 0.0), sum(weights)
    for target, weight in zip(targets, weights, strict=True):
        odds[target] += weight / total
    return odds


def _odds_of_true(branch: CondBr) -> float:
    match branch.condition:
        case ICmp("eq" | "ne" as predicate, lhs) if isinstance(lhs.type, PointerType):
            return _UNLIKELY if predicate == "eq" else _LIKELY
        case ICmp(predicate, lhs, ConstantInt() as rhs) if getattr(lhs, "opcode", "") != "and":
            return _AGAINST_CONSTANTS.get((predicate, rhs.signed), 1.0)
    return 1.0
