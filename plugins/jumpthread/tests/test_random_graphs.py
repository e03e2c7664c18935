"""Seeded random control-flow graphs, irreducible ones included, run before and after."""

import random

import pytest

import passmgr
from passmgr.analyses import Loops
from passmgr.testing import analyze, assert_same_behavior, optimize, run_passes
from passmgr.transforms import promote_allocas

PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "ult", "ugt", "uge"]
INPUTS = [(a, b) for a in (-128, -1, 0, 1, 2, 3) for b in (-2, 0, 1, 3, 127)]
FUNCTIONS = 25


class Program:
    """Three variables and a hash of the way taken. Each backward jump uses up fuel, so it ends."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.size = self.random.randint(5, 14)
        self.lines, self.tail, self.count, self.kept = [], [], 0, []

    def text(self, name):
        self.lines += [f"%{slot} = alloca i8" for slot in ("x", "y", "z", "fuel")]
        self.lines += ["%hash = alloca i32", "store i32 1, ptr %hash", "store i8 9, ptr %fuel"]
        self.lines += ["store i8 %a, ptr %x", "store i8 %b, ptr %y", "%ab = xor i8 %a, %b", "store i8 %ab, ptr %z"]
        self.kept = [self.condition(2), self.condition(0)]
        self.lines.append("br label %b0")
        for number in range(self.size):
            self.lines.append(f"b{number}:")
            for _ in range(self.random.choice([0, 1, 1, 2])):
                self.statement()
            self.terminator(number)
        self.lines.append(f"b{self.size}:")
        for slot in "xyz":
            self.mix(self.emit(f"zext i8 {self.emit(f'load i8, ptr %{slot}')} to i32"))
        self.lines.append(f"ret i32 {self.emit('load i32, ptr %hash')}")
        return "\n".join([f"define i32 @{name}(i8 %a, i8 %b) {{", "entry:", *self.lines, *self.tail, "}\n"])

    def emit(self, text):
        self.count += 1
        self.lines.append(f"%t{self.count} = {text}")
        return f"%t{self.count}"

    def mix(self, value):
        product = self.emit(f"mul i32 {self.emit('load i32, ptr %hash')}, 31")
        self.lines.append(f"store i32 {self.emit(f'add i32 {product}, {value}')}, ptr %hash")

    def constant(self):
        return self.random.randint(-1, 3)

    def variable(self):
        return self.emit(f"load i8, ptr %{self.random.choice('xyzz')}")

    def value(self):
        match self.random.randrange(10):
            case 0 | 1:
                opcode = self.random.choice(["add", "sub", "and", "or", "xor", "mul"])
                return self.emit(f"{opcode} i8 {self.variable()}, {self.constant()}")
            case 2:
                return self.emit(f"select i1 {self.condition(0)}, i8 {self.constant()}, i8 {self.variable()}")
            case 3:
                return self.emit(f"{self.random.choice(['zext', 'sext'])} i1 {self.condition(0)} to i8")
        return self.variable()

    def condition(self, depth):
        match self.random.randrange(12 if depth else 7):
            case 0 if self.kept:
                return self.random.choice(self.kept)
            case 7 | 8:
                opcode = self.random.choice(["and", "or", "xor"])
                return self.emit(f"{opcode} i1 {self.condition(depth - 1)}, {self.condition(depth - 1)}")
            case 9:
                arms = self.random.sample([self.condition(depth - 1), self.random.choice(["true", "false"])], 2)
                return self.emit(f"select i1 {self.condition(depth - 1)}, i1 {arms[0]}, i1 {arms[1]}")
            case 10:
                return self.emit(self.random.choice(["freeze i1 {}", "xor i1 {}, true"]).format(self.condition(0)))
            case 11:
                return self.emit(f"trunc i8 {self.variable()} to i1")
        lhs = self.value() if depth else self.variable()
        rhs = self.constant() if self.random.random() < 0.8 else self.variable()
        return self.emit(f"icmp {self.random.choice([*PREDICATES, 'eq', 'eq'])} i8 {lhs}, {rhs}")

    def statement(self):
        if self.random.random() < 0.3:
            self.mix(self.count)
        else:
            value = self.constant() if self.random.random() < 0.5 else self.random.choice(["%a", "%b", self.value()])
            self.lines.append(f"store i8 {value}, ptr %{self.random.choice('xyzz')}")

    def target(self, number):
        if self.random.random() < 0.93:
            return f"label %b{min(number + next(self.steps), self.size)}"
        self.count += 1
        n = self.count
        self.tail += [f"back{n}:", f"%f{n} = load i8, ptr %fuel", f"%g{n} = add i8 %f{n}, -1"]
        self.tail += [f"store i8 %g{n}, ptr %fuel", f"%h{n} = icmp sgt i8 %g{n}, 0"]
        self.tail += [f"br i1 %h{n}, label %b{self.random.randint(0, number)}, label %b{self.size}"]
        return f"label %back{n}"

    def terminator(self, number):
        self.steps = iter([1, *self.random.choices([2, 2, 3], k=3)])  # So that few blocks are left out.
        kind = self.random.random()
        if kind < 0.2 and number:
            self.lines.append(f"br {self.target(number)}")
        elif kind < 0.85:
            targets = self.random.sample([self.target(number), self.target(number)], 2)
            self.lines.append(f"br i1 {self.condition(2)}, {targets[0]}, {targets[1]}")
        else:
            cases = " ".join(f"i8 {label}, {self.target(number)}" for label in self.random.sample(range(-1, 4), 3))
            self.lines.append(f"switch i8 {self.value()}, {self.target(number)} [ {cases} ]")


def module_for(seed):
    """Many functions, and an `@all` that hashes their results."""
    text = "".join(Program(seed * FUNCTIONS + n).text(f"f{n}") for n in range(FUNCTIONS))
    calls = "".join(
        f"%r{n} = call i32 @f{n}(i8 %a, i8 %b)\n%m{n} = mul i32 %s{n}, 33\n%s{n + 1} = add i32 %m{n}, %r{n}\n"
        for n in range(FUNCTIONS)
    )
    module = passmgr.parse(
        f"{text}define i32 @all(i8 %a, i8 %b) {{\n%s0 = add i32 0, 0\n{calls}ret i32 %s{FUNCTIONS}\n}}"
    )
    for function in module.definitions:
        promote_allocas(function)
    return str(module)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "passes",
    [
        "jump-threading",
        "jump-threading<threshold=30;cross-loop-headers>",
        "simplifycfg",
        "fixpoint<3>(simplifycfg,jump-threading<threshold=12>,dce)",
    ],
)
def test_the_result_is_the_same(passes, seed):
    assert_same_behavior(passes, module_for(seed), "all", INPUTS)


@pytest.mark.parametrize("seed", range(4, 8))
def test_a_reducible_graph_stays_so_and_growth_is_bounded(seed):
    text = module_for(seed)
    after, report = run_passes("jump-threading<threshold=50>", text)
    assert report.statistics["jump-threading", "branches threaded"] > 5
    for old, new in zip(passmgr.parse(text).definitions, after.definitions, strict=True):
        assert analyze(Loops, old).irreducible_edges or not analyze(Loops, new).irreducible_edges
        assert len(list(new.instructions())) <= 3 * len(list(old.instructions())) + 64


@pytest.mark.parametrize("seed", range(8, 10))
def test_asking_for_remarks_does_not_change_the_code(seed):
    text = module_for(seed)
    assert optimize("jump-threading", text, remarks=False) == optimize("jump-threading", text)
