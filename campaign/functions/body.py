"""One random function: a graph, filled with phis and statements."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from random import Random

from campaign.functions import arithmetic, floats, guards, memory, vectors
from campaign.functions.graph import Graph, Region
from campaign.functions.pool import Integer, Pointer, Pool, Typed, constant, literal
from campaign.functions.writer import Writer

_FUEL = 6
_PARAMETERS = (Integer("%d", 64), Integer("%c", 8), Integer("%b", 32), Integer("%a", 32))
_BUFFERS = ("@g", "@h", "%p", "%q")


Statements = Mapping[Callable[[Writer], object], int]
"""Kinds of statement, each with its weight."""


def function(name: str, random: Random, pointer_size: int) -> str:
    parameters = ", ".join(map(str, reversed(_PARAMETERS)))
    body = body_lines(random, pointer_size, random.randint(3, 11), {})
    return "\n".join([f"define i32 @{name}({parameters}, ptr %p, ptr %q) {{", *body, "}\n"])


def body_lines(random: Random, pointer_size: int, blocks: int, more: Statements) -> list[str]:
    """A body for the parameters that `function` has, with `more` kinds of statement than the usual ones."""
    body = _Body(random, pointer_size, blocks)
    body.weights |= more
    return body.lines()


@dataclass
class _Loop:
    """`counter` goes from its start by `step` while `predicate` holds against `bound`. Others step along with it."""

    predicate: str
    bound: Integer
    steps: dict[Integer, str]
    stepped: dict[Integer, str]

    @property
    def counter(self) -> Integer:
        return next(iter(self.steps))


class _Body:
    def __init__(self, random: Random, pointer_size: int, blocks: int) -> None:
        self.random = random
        self.w = Writer(random, pointer_size)
        self.graph = Graph(random, blocks)
        self.blocks: list[list[str]] = []
        self.pools: list[Pool] = []
        self.phis: list[tuple[int, str, Callable[[int], str]]] = []
        self.guarded: dict[int, Callable[[], object]] = {}
        self.loops: dict[Region, _Loop] = {}
        self.scoped: dict[Region, Pointer] = {}
        # Each function leaves out some kinds of statement, so that the rest meet more often (swarm testing).
        on_memory = random.choice((0, 1, 1, 3))
        weights = {**arithmetic.STATEMENTS, **{kind: n * on_memory for kind, n in memory.STATEMENTS.items()}}
        for family in (floats, vectors):
            weights |= family.STATEMENTS if random.random() < 0.3 else {}
        self.weights = {kind: n for kind, n in weights.items() if n > 5 or (n and random.random() < 0.6)}
        self.on_memory = on_memory > 0

    def lines(self) -> list[str]:
        for block in range(self.graph.size):
            self._fill(block)
        heads: list[list[str]] = [[f"b{block}:"] for block in range(self.graph.size)]
        for block, phi, value_from in self.phis:
            entries = []
            for source in self.graph.predecessors[block]:
                entries += [f"[ {value_from(source)}, %b{source} ]"] * self.graph.successors[source].count(block)
            heads[block].append(f"  {phi} {', '.join(entries)}")
        return [line for head, rest in zip(heads, self.blocks, strict=True) for line in head + rest]

    def _fill(self, block: int) -> None:
        w, graph = self.w, self.graph
        w.lines = []
        w.pool = self.pools[graph.dominator[block]].inherited_by(block) if block else Pool()
        self.blocks.append(w.lines)
        self.pools.append(w.pool)
        inherited = len(w.pool.integers) if block else len(_PARAMETERS)
        if not block:
            self._enter()
        elif len(graph.predecessors[block]) > 1 or w.chance(0.1):
            for _ in range(self.random.randint(1, 3)):
                self._phi(block)
        for region in graph.regions:
            if region.first == block and region.kind == "scope":
                self.scoped[region] = self.scoped.get(region) or memory.allocate(w, region)
                memory.bring_to_life(w, self.scoped[region])
            elif region.first == block:
                self._start_loop(region)
        if block in self.guarded:
            self.guarded[block]()
        count = self.random.choice((0, 0, 1, 2, 3, 5))
        for statement in self.random.choices(list(self.weights), list(self.weights.values()), k=count):
            statement(w)
        for region, slot in self.scoped.items():
            if region.last == block:
                memory.read(w, slot, 8 * min(slot.room, 4))
                w.do(f"call void @llvm.lifetime.end.p0({slot})")
                w.pool.pointers = [pointer for pointer in w.pool.pointers if pointer.scope != region]
        terminator = self._terminator(block)
        used = set(re.findall(r"%\w+(?! =)\b", "\n".join([*w.lines, terminator])))
        for value in w.pool.integers[inherited:]:
            if value.name not in used and w.chance(0.75):
                w.observe(value)
        w.do(terminator)

    def _enter(self) -> None:
        w = self.w
        w.pool.integers += _PARAMETERS
        w.pool.pointers += [Pointer(name, 16, 8) for name in self.random.sample(_BUFFERS, len(_BUFFERS))]
        w.pool.cells.append("@leak")
        if any(self._needs_fuel(block) for block in range(self.graph.size)):
            w.do("%fuel = alloca i32")
            w.do(f"store i32 {_FUEL}, ptr %fuel")
        for region in self.graph.regions:
            if region.kind == "scope" and w.chance(0.6):
                self.scoped[region] = memory.allocate(w, region)
        for _ in range(self.random.randint(1, 3) if self.on_memory else 0):
            memory.local(w)

    def _phi(self, block: int) -> None:
        w, random, pools = self.w, self.random, self.pools
        if (earlier := pools[self.graph.predecessors[block][0]].typed) and w.chance(0.4):
            typed = Typed(w.fresh("phi"), random.choice(earlier).type)
            family = floats if typed.type in floats.BITS else vectors
            w.pool.typed.append(typed)
            head = f"{typed.name} = phi {typed.type}"
            self.phis.append(
                (block, head, lambda source: pools[source].like(random, family.constant(w, typed.type), 0.3).name)
            )
        elif not self.on_memory or w.chance(0.5):
            value = Integer(w.fresh("phi"), 1 if w.chance(0.25) else w.pool.variable(random).bits)
            constants = random.choice((0.1, 0.5, 0.9))
            w.pool.integers.append(value)
            head = f"{value.name} = phi i{value.bits}"
            self.phis.append((block, head, lambda source: pools[source].integer(random, value.bits, constants).name))
        elif w.chance(0.1):
            w.pool.cells.append(w.fresh("cell"))
            self.phis.append(
                (block, f"{w.pool.cells[-1]} = phi ptr", lambda source: random.choice(pools[source].cells))
            )
        else:
            like = pools[self.graph.predecessors[block][0]].pointer(random)
            alive = like.scope is not None and like.scope.first < block <= like.scope.last
            pointer = replace(like, name=w.fresh("phi"), scope=like.scope if alive else None)
            w.pool.pointers.append(pointer)
            head = f"{pointer.name} = phi ptr"
            self.phis.append((block, head, lambda source: pools[source].standing_for(random, pointer).name))

    def _start_loop(self, region: Region) -> None:
        """Choose a start, a step and a bound that end the loop within a few rounds, wrapping or not."""
        w, random = self.w, self.random
        outside = self.pools[self.graph.dominator[region.first]]
        bits, rounds = random.choice((8, 32, 32, 64)), random.randint(1, 5)
        if w.chance(0.35):
            start, step = constant(random, bits), random.choice((1, 1, -1, 2, 3))
            predicate, bound = "ne", literal(int(start.name) + rounds * step, bits)
        else:
            bound = Integer(w.fresh("n"), bits)
            mask = f"  {bound.name} = and {outside.integer(random, bits, 0)}, {random.choice((3, 7))}"
            self.blocks[self.graph.dominator[region.first]].insert(-1, mask)
            w.pool.integers.append(bound)
            start, step = literal(random.choice((0, 0, 1)), bits), random.choice((1, 1, 1, 2))
            predicate = random.choice(("slt", "ult", "sle", "ule"))
            if w.chance(0.25):
                start, step, predicate, bound = bound, -step, random.choice(("sgt", "sge")), start
        loop = self.loops[region] = _Loop(predicate, bound, {}, {})
        flag = random.choice(("", "nsw ")) if predicate != "ne" else ""
        for index in range(random.randint(1, 3)):
            value = Integer(w.fresh("i"), bits)
            loop.steps[value], loop.stepped[value] = f"add {flag}{value}, {step}", w.fresh("next")
            w.pool.integers.append(value)
            w.comparisons.append((predicate, value, loop.counter if index else bound))
            incoming = partial(_counter_from, region, start.name, loop.stepped[value])
            self.phis.append((region.first, f"{value.name} = phi i{bits}", incoming))
            flag, step = "", random.choice((step, step, -step, 1, 2, 64))
            start = start if w.chance(0.5) else outside.integer(random, bits)

    def _terminator(self, block: int) -> str:
        w = self.w
        targets = [f"label %b{target}" for target in self.graph.successors[block]]
        for region, loop in self.loops.items():
            tested = loop.counter
            if block == region.last:
                for value, step in loop.steps.items():
                    w.do(f"{loop.stepped[value]} = {step}")
                tested = Integer(loop.stepped[tested], tested.bits)
                w.pool.integers.append(tested)
            if block == (region.first if region.kind == "while" else region.last):
                return f"br {w.integer(1, f'icmp {loop.predicate} {tested}, {loop.bound.name}')}, {', '.join(targets)}"
        if not targets:
            for pointer in w.pool.pointers[len(_BUFFERS) :]:
                if pointer.name.startswith(("%slot", "%phi")) and w.chance(0.6):
                    memory.read(w, pointer, 8 << min(pointer.room, 8).bit_length() - 1)
            return f"ret {w.resized(w.pool.variable(self.random), 32)}"
        if self._needs_fuel(block):
            left = w.let(f"sub i32 {w.let('load i32, ptr %fuel')}, 1")
            w.do(f"store i32 {left}, ptr %fuel")
            again = w.let(f"icmp sgt i32 {left}, 0")
            if w.chance(0.6):
                again = w.let(f"and {arithmetic.condition(w)}, {again}")
            return f"br i1 {again}, {', '.join(targets)}"
        if len(targets) == 1:
            return f"br {targets[0]}"
        first = self.graph.successors[block][0]
        if len(set(targets)) == len(targets) == 2 and self.graph.predecessors[first] == [block] and w.chance(0.3):
            holds, self.guarded[first] = guards.guard(w)
            return f"br {holds}, {', '.join(targets)}"
        self.random.shuffle(targets)
        if len(targets) == 2 and w.chance(0.85):
            return f"br {arithmetic.condition(w)}, {', '.join(targets)}"
        value = w.pool.variable(self.random)
        if w.chance(0.4):
            value = w.integer(value.bits, f"and {value}, 3")
        labels = [literal(number, value.bits) for number in self.random.sample(range(-1, 7), len(targets) - 1)]
        if len(targets) < 6 and w.chance(0.6):
            labels = [literal(number, value.bits) for number in range(len(targets) - 1)]
        w.comparisons += [("eq", value, label) for label in labels]
        cases = "".join(f"\n    {label}, {target}" for label, target in zip(labels, targets[1:], strict=True))
        return f"switch {value}, {targets[0]} [{cases}\n  ]"

    def _needs_fuel(self, block: int) -> bool:
        is_latch = any(region.last == block and region.kind != "scope" for region in self.graph.regions)
        return not is_latch and any(target <= block for target in self.graph.successors[block])


def _counter_from(loop: Region, start: str, stepped: str, source: int) -> str:
    return stepped if source == loop.last else start
