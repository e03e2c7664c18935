"""Random programs that write and read through joined, moving and leaked pointers, run before and after."""

import random

import pytest
from passmgr_escape import Alias
from passmgr_ssa import AliasedSSA

from passmgr import FunctionPass
from passmgr.ir import Load, Store
from passmgr.testing import assert_same_behavior

PRELUDE = """
@g = global [64 x i8] zeroinitializer
@kept = global ptr null
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
define ptr @same(ptr %p) {
  ret ptr %p
}
define void @keep(ptr %p) {
  store ptr %p, ptr @kept
  ret void
}
define i32 @bump(ptr %p) {
  %k = load ptr, ptr @kept
  %v = load i32, ptr %k
  %w = add i32 %v, 1
  store i32 %w, ptr %p
  ret i32 %v
}
"""


class Forward(FunctionPass):
    """Give a load the value of the store that clobbers it, as a client of the analysis would."""

    name = "forward"
    requires = (AliasedSSA,)

    def run(self, function, analyses):
        memory = analyses[AliasedSSA]
        for load in [each for each in function.instructions() if isinstance(each, Load)]:
            store = memory.clobber(load).instruction
            if isinstance(store, Store) and store.value.type is load.type:
                size = memory.layout.store_size(load.type)
                if memory.escape.alias(store.pointer, size, load.pointer, size) is Alias.MUST:
                    load.replace_with(store.value)


class Program:
    """No pointer gets further than 40 bytes into its 64, so every access is in bounds."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = [f"%{name} = alloca [64 x i8]" for name in "abc"] + ["%sum = alloca i32", "store i32 0, ptr %sum"]
        self.count = 0
        pointers = [("%a", 0), ("%b", 0), ("%c", 0), ("@g", 0)]
        self.lines += [f"call void @llvm.memset.p0.i64(ptr {each}, i8 1, i64 64, i1 false)" for each, _ in pointers]
        self.lines.append("store ptr @g, ptr @kept")
        self.statements(self.random.sample(pointers, self.random.randint(1, 4)), ["%x", "0"], 14, depth=0)
        self.lines.append(f"ret i32 {self.emit('load i32, ptr %sum')}")
        self.text = PRELUDE + "define i32 @f(i32 %x) {\n" + "\n".join(self.lines) + "\n}"

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def emit(self, text):
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def condition(self):
        return self.emit(f"trunc i32 {self.emit(f'lshr i32 %x, {self.random.randrange(3)}')} to i1")

    def observe(self, value):
        mixed = self.emit(f"mul i32 {self.emit('load i32, ptr %sum')}, 31")
        self.lines.append(f"store i32 {self.emit(f'add i32 {mixed}, {value}')}, ptr %sum")

    def statements(self, pointers, values, count, depth):
        choice, lines = self.random.choice, self.lines
        for _ in range(count):
            (p, reach), (q, other_reach) = choice(pointers[-3:]), choice(pointers)
            match choice(["store"] * 5 + ["load", "step"] * 3 + ["byte", "join", "bulk", "call", "if", "loop"]):
                case "store":
                    lines.append(f"store i32 {choice([*values, self.count])}, ptr {p}")
                case "byte":
                    lines.append(f"store i8 {choice([1, 7])}, ptr {p}")
                case "load":
                    values.append(self.emit(f"load i32, ptr {p}"))
                    self.observe(values[-1])
                case "step" if reach <= 36:
                    pointers.append((self.emit(f"getelementptr i8, ptr {p}, i64 {choice([0, 2, 4, 4])}"), reach + 4))
                case "join":
                    joined = self.emit(f"select i1 {self.condition()}, ptr {p}, ptr {q}")
                    pointers.append((joined, max(reach, other_reach)))
                case "bulk":
                    callee = choice([f"memset.p0.i64(ptr {p}, i8 1", f"memmove.p0.p0.i64(ptr {p}, ptr {q}"])
                    lines.append(f"call void @llvm.{callee}, i64 {choice([4, 8])}, i1 false)")
                case "call":
                    self.call(p, reach, pointers)
                case "if" if depth < 2:
                    then, end = self.name(), self.name()
                    lines += [f"br i1 {self.condition()}, label {then}, label {end}", f"{then[1:]}:"]
                    self.statements(pointers[:], values[:], 3, depth + 1)
                    lines += [f"br label {end}", f"{end[1:]}:"]
                case "loop" if depth < 2 and reach <= 32:
                    self.loop(p, reach, pointers, values, depth)

    def call(self, pointer, reach, pointers):
        match self.random.randrange(4):
            case 0:
                self.lines.append(f"call void @keep(ptr {pointer})")
            case 1:
                self.observe(self.emit(f"call i32 @bump(ptr {pointer})"))
            case 2:
                pointers.append((self.emit(f"call ptr @same(ptr {pointer})"), reach))
            case 3:
                pointers.append((self.emit("load ptr, ptr @kept"), 40))

    def loop(self, start, reach, pointers, values, depth):
        """Three rounds, with a pointer that moves by 4. What the body defines stays in use after it."""
        before, head, latch, end, i, j, moving, moved = (self.name() for _ in range(8))
        self.lines += [f"br label {before}", f"{before[1:]}:", f"br label {head}", f"{head[1:]}:"]
        self.lines.append(f"{i} = phi i32 [ 0, {before} ], [ {j}, {latch} ]")
        self.lines.append(f"{moving} = phi ptr [ {start}, {before} ], [ {moved}, {latch} ]")
        indexed = self.emit(f"getelementptr i32, ptr {start}, i32 {i}")
        pointers.append((self.random.choice([moving, indexed]), reach + 8))
        values.append(i)
        self.statements(pointers, values, 6, depth + 1)
        self.lines += [f"br label {latch}", f"{latch[1:]}:", f"{j} = add i32 {i}, 1"]
        self.lines.append(f"{moved} = getelementptr i8, ptr {moving}, i64 4")
        self.lines += [f"br i1 {self.emit(f'icmp ult i32 {j}, 3')}, label {head}, label {end}", f"{end[1:]}:"]


@pytest.mark.parametrize("policy", ["precise", "conservative"])
def test_forwarding_and_dse_keep_the_result(policy):
    changed = 0
    for seed in range(40):
        before = Program(f"{policy} {seed}").text
        passes = ["dse", Forward, "dse"] if seed % 2 else [Forward, "dse"]
        inputs = [(x,) for x in range(8)]
        after = assert_same_behavior(passes, before, "f", inputs, settings={"escape": {"policy": policy}})
        changed += after.count("store") < before.count("store") and after.count("load") < before.count("load")
    assert changed > 25
