"""Keeps a branch's weights true when some of the executions that they counted stop reaching it."""

from __future__ import annotations

from collections.abc import Mapping

from passmgr.ir import Block
from passmgr.transforms import branch_weights, set_branch_weights

_LONGEST_WALK = 4
_MOST_EDGES = 32


def divert_weights(block: Block, routes: Mapping[Block | None, list[Block]]) -> None:
    """Take the share of its sources off the weight of each target. If the weights above do not give it, do nothing."""
    terminator = block.terminator
    if max(block.predecessor_count, len(terminator.targets)) > _MOST_EDGES:
        return
    weights = branch_weights(terminator)
    if weights is None or None in routes:
        return
    inflows = {source: found for source in block.predecessors if (found := _inflow(source, block))}
    arriving = sum(weight for _, weight in inflows.values())
    # The weights of different branches are on one scale only if they are counts, and then they add up.
    comparable = arriving == sum(weights) or len({branch for branch, _ in inflows.values()}) == 1
    if len(inflows) < block.predecessor_count or not arriving or not comparable:
        return
    shares = {
        target: sum(weights) * sum(inflows[source][1] for source in sources) // arriving
        for target, sources in routes.items()
    }
    for index, target in enumerate(terminator.targets):
        if target in shares:
            taken = min(shares[target], weights[index])
            weights[index] -= taken
            shares[target] -= taken
    set_branch_weights(terminator, weights if any(weights) else None)


def _inflow(source: Block, block: Block) -> tuple[Block, int] | None:
    """The nearest branch above an edge, and the weight that it sends this way."""
    for _ in range(_LONGEST_WALK):
        above = source.single_predecessor
        if len(source.successors) > 1 or above is None:
            break
        source, block = above, source
    targets = source.terminator.targets
    weights = branch_weights(source.terminator) if len(targets) <= _MOST_EDGES else None
    if weights is None:
        return None
    return source, sum(weight for weight, each in zip(weights, targets, strict=True) if each is block)
