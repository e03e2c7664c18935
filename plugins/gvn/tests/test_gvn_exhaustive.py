"""Random functions on 4-bit integers, run on every input, poison included, before and after.

They are built from few values and many near repeats, so that most rules of reassociation, inference and flag merging
fire. The interpreter here shares nothing with the folder.
"""

import itertools
import os
import random

import pytest

import passmgr
from passmgr.ir import Br, CondBr, ConstantInt, Phi, Poison, Ret, Switch
from passmgr.testing import run_passes

POISON = None
INPUTS = list(itertools.product([POISON, *range(16)], repeat=2))
PREDICATES = ["eq", "eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
FLAGS = {"add": "nsw nuw", "sub": "nsw nuw", "mul": "nsw nuw", "shl": "nsw nuw", "lshr": "exact", "or": "disjoint"}
SEEDS = int(os.environ.get("GVN_SEEDS", "120"))


class UndefinedBehavior(Exception):
    pass


def signed(number, bits):
    return number - (1 << bits) if number >> (bits - 1) else number


def binary(opcode, flags, a, b, bits):
    if opcode == "udiv" and not b:
        raise UndefinedBehavior
    if a is POISON or b is POISON or (opcode in ("shl", "lshr") and b >= bits):
        return POISON
    x, y = signed(a, bits), signed(b, bits)
    unsigned, exact = {
        "add": (a + b, x + y),
        "sub": (a - b, x - y),
        "mul": (a * b, x * y),
        "shl": (a << b, x << b),
        "lshr": (a >> b, 0),
        "udiv": (a // (b or 1), 0),
        "and": (a & b, 0),
        "or": (a | b, 0),
        "xor": (a ^ b, 0),
    }[opcode]
    result = unsigned % (1 << bits)
    broken = {
        "nuw": unsigned != result,
        "nsw": exact != signed(result, bits),
        "exact": result << b != a,
        "disjoint": a & b,
    }
    return POISON if any(broken[flag] for flag in flags) else result


def compare(predicate, a, b, bits):
    if predicate[0] == "s":
        a, b = signed(a, bits), signed(b, bits)
    return int({"eq": a == b, "ne": a != b, "lt": a < b, "le": a <= b, "gt": a > b, "ge": a >= b}[predicate[-2:]])


def step(instruction, operands):
    opcode = instruction.opcode
    if opcode == "select":
        return POISON if operands[0] is POISON else operands[2 - operands[0]]
    if opcode == "icmp":
        return POISON if POISON in operands else compare(instruction.predicate, *operands, instruction.lhs.type.bits)
    return operands[0] if opcode == "zext" else binary(opcode, instruction.flags, *operands, instruction.type.bits)


def run(function, arguments):
    """What the function passes to @see, or None if its behaviour is undefined."""
    values = dict(zip(function.arguments, arguments, strict=True))
    seen, source, block = [], None, function.entry

    def get(value):
        return value.value if type(value) is ConstantInt else POISON if type(value) is Poison else values[value]

    while True:
        values.update([(phi, get(phi.value_from(source))) for phi in block.phis])
        for instruction in block.instructions[:-1]:
            if instruction.opcode == "call":
                seen.append(get(instruction.operands[0]))
            elif type(instruction) is not Phi:
                try:
                    values[instruction] = step(instruction, [get(each) for each in instruction.operands])
                except UndefinedBehavior:
                    return None
        source = block
        match block.terminator:
            case Ret():
                return seen
            case Br(target):
                block = target
            case CondBr(value) | Switch(value) if get(value) is POISON:
                return None
            case CondBr(value, yes, no):
                block = yes if get(value) else no
            case Switch(value, default, cases):
                block = {label.value: to for label, to in cases}.get(get(value), default)


class Generator:
    """Writes code on three stack slots, which mem2reg then turns into phis."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.count, self.trees, self.tests = [], 0, [], []

    def fresh(self):
        self.count += 1
        return f"t{self.count}"

    def emit(self, text):
        name = "%" + self.fresh()
        self.lines.append(f"{name} = {text}")
        return name

    def tree(self, depth=2):
        pick = self.random
        if self.trees and depth == 2 and pick.random() < 0.5:
            return self.vary(pick.choice(self.trees))
        if not depth or pick.random() < 0.25:
            return pick.choice(["%x", "%y", "%x", "%y", "a", "b", "c", "a", "b", "1", "2", str(pick.randrange(16))])
        opcode = pick.choice(
            [
                "add",
                "add",
                "add",
                "add",
                "sub",
                "sub",
                "mul",
                "mul",
                "xor",
                "xor",
                "and",
                "or",
                "shl",
                "lshr",
                "udiv",
                "select",
                "zext",
            ]
        )
        made = (opcode, self.tree(depth - 1), self.tree(depth - 1), self.test() if opcode in ("select", "zext") else 0)
        self.trees.append(made)
        return made

    def vary(self, tree):
        opcode, lhs, rhs, test = tree
        choice = self.random.randrange(5)
        if choice == 0:
            return opcode, rhs, lhs, test
        if choice == 1 and isinstance(lhs, tuple):
            return lhs[0], lhs[1], (opcode, lhs[2], rhs, test), lhs[3]
        if choice == 2:
            other = self.tree(0)
            return "sub", ("add", tree, other, 0), other, 0
        return tree

    def test(self):
        pick = self.random
        if self.tests and pick.random() < 0.6:
            predicate, lhs, rhs = pick.choice(self.tests)
            return predicate if pick.random() < 0.6 else pick.choice(PREDICATES), lhs, rhs
        self.tests.append((pick.choice(PREDICATES), self.tree(pick.randrange(2)), self.tree(0)))
        return self.tests[-1]

    def value(self, tree):
        if isinstance(tree, str):
            return self.emit(f"load i4, ptr %{tree}") if tree.isalpha() else tree
        opcode, lhs, rhs, test = tree
        if opcode == "zext":
            return self.emit(f"zext i1 {self.condition(test)} to i4")
        if opcode == "select":
            return self.emit(f"select i1 {self.condition(test)}, i4 {self.value(lhs)}, i4 {self.value(rhs)}")
        flags = " ".join(flag for flag in FLAGS.get(opcode, "").split() if self.random.random() < 0.25)
        return self.emit(f"{opcode} {flags} i4 {self.value(lhs)}, {self.value(rhs)}")

    def condition(self, test):
        return self.emit(f"icmp {test[0]} i4 {self.value(test[1])}, {self.value(test[2])}")

    def statements(self, depth):
        pick, lines = self.random, self.lines
        for _ in range(pick.randrange(1, 4 + depth)):
            kind = pick.randrange(9 if depth else 5)
            yes, no, end = self.fresh(), self.fresh(), self.fresh()
            if kind < 3:
                tree = self.tree()
                for slot in pick.sample("abc", pick.choice([1, 1, 2])):
                    lines.append(f"store i4 {self.value(tree)}, ptr %{slot}")
            elif kind < 5:
                lines.append(f"call void @see(i4 {self.value(self.tree())})")
            elif kind < 8:
                cases = f"i4 1, label %{yes} i4 {pick.randrange(2, 9)}, label %{pick.choice([yes, end])}"
                switch = kind == 7 and pick.random() < 0.4 and f"switch i4 {self.value(self.tree(0))}"
                branch = switch or f"br i1 {self.condition(self.test())}"
                lines.append(f"{branch}, label %{no} [{cases}]" if switch else f"{branch}, label %{yes}, label %{no}")
                for label in (yes, no):
                    lines.append(f"{label}:")
                    self.statements(depth - 1)
                    lines.append(f"br label %{end}")
                lines.append(f"{end}:")
            else:
                self.loop(depth, yes, end)

    def loop(self, depth, head, end):
        pick, lines = self.random, self.lines
        counter = "%" + self.fresh()
        lines.insert(0, f"{counter} = alloca i4")
        lines += [f"store i4 0, ptr {counter}", f"br label %{head}", f"{head}:"]
        self.statements(depth - 1)
        for slot in pick.sample("abc", pick.randrange(3)):
            lines.append(f"store i4 {self.value(('add', slot, '1', 0))}, ptr %{slot}")
        count = self.emit(f"add i4 {self.emit(f'load i4, ptr {counter}')}, 1")
        again = self.emit(f"icmp ult i4 {count}, {pick.randrange(1, 4)}")
        lines += [f"store i4 {count}, ptr {counter}", f"br i1 {again}, label %{head}, label %{end}", f"{end}:"]

    def module(self):
        for slot in "abc":
            self.lines += [
                f"%{slot} = alloca i4",
                f"store i4 {self.random.choice(['%x', '%y', '0', '1'])}, ptr %{slot}",
            ]
        self.statements(2)
        self.lines += [f"call void @see(i4 {self.value(slot)})" for slot in "abc"]
        body = "\n".join(self.lines)
        return f"declare void @see(i4)\ndefine void @f(i4 %x, i4 %y) {{\nentry:\n{body}\nret void\n}}"


@pytest.mark.parametrize("part", range(4))
def test_the_result_refines_the_original_on_every_input(part):
    removed = 0
    for seed in range(part, SEEDS, 4):
        text = str(run_passes("mem2reg", Generator(seed).module())[0])
        before, after = passmgr.parse(text).function("f"), run_passes("gvn", text)[0].function("f")
        removed += len(list(before.instructions())) - len(list(after.instructions()))
        for arguments in INPUTS:
            expected = run(before, arguments)
            if expected is not None:
                actual = run(after, arguments)
                assert actual is not None and len(actual) == len(expected), (seed, arguments)
                assert all(want in (POISON, got) for want, got in zip(expected, actual, strict=True)), (seed, arguments)
    assert removed > SEEDS // 4
