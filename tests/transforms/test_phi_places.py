"""Tracing reads must place just the phis that walking the live blocks does."""

from random import Random

import pytest

import passmgr
from passmgr.ir import DominatorTree
from passmgr.transforms.tools import phi_places


def graph(random, size):
    def branch(index):
        first, second = (random.choice([min(index + 1, size - 1), random.randrange(1, size)]) for _ in range(2))
        return "ret void" if index == size - 1 else f"br i1 %c, label %b{first}, label %b{second}"

    body = "".join(f"b{index}:\n  {branch(index)}\n" for index in range(size))
    return passmgr.parse(f"define void @f(i1 %c) {{\n{body}}}\n").get("f")


@pytest.mark.parametrize("seed", range(4))
def test_the_same_blocks_as_pruning_by_liveness(seed):
    random, placed = Random(seed), 0
    for _ in range(60):
        function = graph(random, random.randrange(3, 14))
        tree = DominatorTree.of(function)
        for _ in range(10):
            defining, exposed = (random.sample(function.blocks, random.randrange(1, 4)) for _ in range(2))
            found = phi_places.blocks_needing_phis(tree, defining, exposed)
            assert found == tree.iterated_frontier(defining, phi_places._live_in(defining, exposed))
            placed += len(found)
    assert placed > 100
