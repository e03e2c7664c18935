"""Dominators, post-dominators and loops against their definitions, on random graphs of every kind."""

import random

import pytest

import passmgr
from passmgr.analyses import Dominators, Loops, PostDominators
from passmgr.testing import analyze


def random_function(seed):
    rng = random.Random(seed)
    count = rng.randint(2, 14)
    lines = ["define void @f(i32 %x) {"]
    for index in range(count):
        targets = [f"label %b{rng.randrange(1, count)}" for _ in range(rng.choice([0, 1, 1, 2, 2, 2, 3]) or not index)]
        cases = " ".join(f"i32 {number}, {target}" for number, target in enumerate(targets[1:]))
        lines += [f"b{index}:", f"switch i32 %x, {targets[0]} [ {cases} ]" if targets else "ret void"]
    return passmgr.parse("\n".join([*lines, "}"])).function("f")


def reached(start, avoiding=None):
    found = [] if start is avoiding else [start]
    for block in found:
        found += [target for target in block.successors if target is not avoiding and target not in found]
    return found


FUNCTIONS = pytest.mark.parametrize("seeds", [range(start, start + 60) for start in (0, 60, 120)])


@FUNCTIONS
def test_dominators(seeds):
    for function in map(random_function, seeds):
        tree = analyze(Dominators, function)
        for first in function.blocks:
            around = reached(function.entry, avoiding=first)
            assert [tree.dominates(first, second) for second in function.blocks] == [
                second not in around for second in function.blocks
            ]


def test_dominators_of_a_long_ladder_with_one_exit():
    rungs = "".join(f"b{n}:\nbr i1 %c, label %b{n + 1}, label %b300\n" for n in range(300))
    function = passmgr.parse(f"define void @f(i1 %c) {{\n{rungs}b300:\nret void\n}}").function("f")
    tree, blocks = analyze(Dominators, function), function.blocks
    assert [tree.parent(block) for block in blocks] == [None, *blocks[:-2], blocks[0]]


@FUNCTIONS
def test_iterated_frontier(seeds):
    for seed in seeds:
        function = random_function(seed)
        tree, blocks = analyze(Dominators, function), reached(function.entry)
        defining = blocks[seed % 3 :: 3]
        expected, pending = set(), list(defining)
        for block in pending:
            for source in blocks:
                for join in source.successors if tree.dominates(block, source) else ():
                    if (join is block or not tree.dominates(block, join)) and join not in expected:
                        expected.add(join)
                        pending.append(join)
        assert set(tree.iterated_frontier(defining)) == expected
        live = [block for block in blocks[1::4] if block not in defining]
        for block in live:
            live += [source for source in block.predecessors if source not in live and source not in defining]
        assert set(tree.iterated_frontier(defining, set(live))) == expected & set(live)


@FUNCTIONS
def test_post_dominators(seeds):
    for function in map(random_function, seeds):
        tree, blocks = analyze(PostDominators, function), reached(function.entry)
        assert set(tree.preorder) == set(blocks)
        all_end = all(any(not end.successors for end in reached(block)) for block in blocks)
        for first in blocks:
            for second in blocks:
                escapes = any(not end.successors for end in reached(second, avoiding=first))
                if escapes or all_end:
                    assert tree.post_dominates(first, second) == (not escapes)


@FUNCTIONS
def test_loops(seeds):
    irreducible = 0
    for function in map(random_function, seeds):
        forest, tree, blocks = analyze(Loops, function), analyze(Dominators, function), reached(function.entry)
        expected = {}
        for header in blocks:
            latches = {each for each in blocks if header in each.successors and tree.dominates(header, each)}
            if latches:
                expected[header] = {header} | {each for each in blocks if latches & {*reached(each, avoiding=header)}}
        assert {loop.header: set(loop.blocks) for loop in forest} == expected
        for block in function.blocks:
            assert forest.depth(block) == sum(block in members for members in expected.values())
            assert all((block in loop) == (block in expected[loop.header]) for loop in forest)
        irreducible += bool(forest.irreducible_edges)
    assert irreducible
