"""Random nests of counted loops give the same under each pass, by an interpreter that notices poison."""

from functools import cache
from random import Random

import pytest
from passmgr_loops import peel, unroll, unrolling_obstacle, version

import passmgr
from passmgr.ir import Builder
from passmgr.testing.strict import Interpreter, Undefined, Unsupported

PREDICATES = ("slt", "slt", "ult", "ult", "ne", "ne", "sle", "ule", "sgt", "ugt", "sge", "uge", "eq")
HEAD = """target datalayout = "e-i64:64"
@a = global [50 x i64] zeroinitializer, align 8
@b = global [50 x i64] [WORDS], align 8
@sum = global i64 0
@cell = global i64 3
define void @see(i64 %x) noinline nounwind willreturn {
  %old = load i64, ptr @sum
  %more = mul i64 %old, 31
  %new = add i64 %more, %x
  store i64 %new, ptr @sum
  ret void
}
define {[50 x i64], i64, i64} @state() optnone noinline {
  %a = load [50 x i64], ptr @a
  %sum = load i64, ptr @sum
  %cell = load i64, ptr @cell
  %1 = insertvalue {[50 x i64], i64, i64} poison, [50 x i64] %a, 0
  %2 = insertvalue {[50 x i64], i64, i64} %1, i64 %sum, 1
  %3 = insertvalue {[50 x i64], i64, i64} %2, i64 %cell, 2
  ret {[50 x i64], i64, i64} %3
}
""".replace("WORDS", ", ".join(f"i64 {0x0102030405060708 * n}" for n in range(50)))


class Program:
    """Its variables are slots, for mem2reg. Counters have 8 bits, so that they often wrap."""

    def __init__(self, seed):
        self.random, self.lines, self.names, self.slots = Random(seed), [], 0, ["%v0"]
        self.choice = self.random.choice
        self.lines.append("store i8 %x, ptr %v0")
        for _ in range(self.choice((1, 1, 2))):
            self.loop(["%x", "%y"], 0)
        total = self.emit("load i8, ptr %v0")
        body = "\n".join([*(f"{each} = alloca i8" for each in self.slots), *self.lines, f"ret i8 {total}"])
        self.text = f"{HEAD}define i8 @f(i8 %x, i8 %y, i1 %c) {self.choice(('', 'mustprogress'))} {{\n{body}\n}}"

    def name(self):
        self.names += 1
        return f"%t{self.names}"

    def emit(self, text):
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def branch(self, condition, other):
        """Go on in a new block if the condition holds."""
        self.lines += [f"br i1 {condition}, label {(on := self.name())}, label {other}", f"{on[1:]}:"]

    def place(self, label):
        self.lines += [f"br label {label}", f"{label[1:]}:"]

    def value(self, known):
        return self.choice([*known, *known, 0, 0, 1, 3, 7, 10, 16, 100, 127, -128, -1])

    def flags(self):
        return self.choice(("", "", "nsw", "nsw", "nuw", "nuw nsw"))

    def test(self, counter, known):
        if self.random.random() < 0.15:
            counter = self.emit(f"add {self.flags()} i8 {counter}, {self.choice((1, -1, 2))}")
        if self.random.random() < 0.1:
            sides = [self.widen(counter), self.widen(self.value(known))]
            return self.emit(f"icmp {self.choice(PREDICATES)} i64 {sides[0]}, {sides[1]}")
        return self.emit(f"icmp {self.choice(PREDICATES)} i8 {counter}, {self.value(known)}")

    def widen(self, value):
        return self.emit(f"{self.choice(('sext', 'zext', 'sext', 'zext', 'zext nneg'))} i8 {value} to i64")

    def loop(self, known, depth):
        head, end = self.name(), self.name()
        slots = [self.name() for _ in range(self.choice((1, 1, 2)))]
        self.slots += slots
        self.lines += [f"store i8 {self.choice([0, self.value(known)])}, ptr {each}" for each in slots]
        if self.random.random() < 0.3:
            self.branch(self.test(self.choice(known), known), end)
        self.place(head)
        counters = [self.emit(f"load i8, ptr {each}") for each in slots]
        is_while = self.random.random() < 0.6
        if is_while:
            condition = self.test(counters[0], known + counters[1:])
            if self.random.random() < 0.15:
                condition = self.emit(f"select i1 {condition}, i1 {self.test(counters[-1], known)}, i1 false")
            self.branch(condition, end)
        for _ in range(self.choice((0, 1, 1, 2, 3))):
            self.statement(counters, known, end, depth)
        for slot, counter in zip(slots, counters, strict=True):
            step = self.choice((1, 1, 1, 1, -1, -1, 2, 3, 4, -2, 100, "%y"))
            following = self.emit(f"{self.choice(('add', 'add', 'add', 'sub'))} {self.flags()} i8 {counter}, {step}")
            self.lines.append(f"store i8 {following}, ptr {slot}")
        if not is_while:
            self.branch(self.test(self.choice((following, following, counters[0])), known), end)
        self.lines += [f"br label {head}", f"{end[1:]}:"]
        if self.random.random() < 0.6:
            self.add_to("%v0", "i8", self.emit(f"load i8, ptr {self.choice(slots)}"))

    def add_to(self, pointer, kind, value):
        total = self.emit(f"add {kind} {self.emit(f'load {kind}, ptr {pointer}')}, {value}")
        self.lines.append(f"store {kind} {total}, ptr {pointer}")

    def element(self, array, index):
        return self.emit(f"getelementptr inbounds i8, ptr getelementptr (i8, ptr {array}, i64 136), i64 {index}")

    def statement(self, counters, known, end, depth):
        counter = self.choice(counters)
        match self.random.randrange(11):
            case 0:
                self.lines.append(f"call void @see(i64 {self.widen(counter)})")
            case 1:
                operation = self.choice(("add nsw", "add nuw", "sub nsw", "mul nsw", "add", "srem", "sdiv", "urem"))
                self.add_to("@cell", "i64", self.widen(self.emit(f"{operation} i8 {counter}, {self.value(known)}")))
            case 2:
                self.lines.append(f"store i8 {self.value(known)}, ptr {self.element('@a', self.widen(counter))}")
            case 3:
                index = self.widen(counter)
                source = self.element(self.choice(("@b", "@b", "@a")), self.emit(f"add i64 {index}, -1"))
                self.lines.append(f"store i8 {self.emit(f'load i8, ptr {source}')}, ptr {self.element('@a', index)}")
            case 4:
                self.branch(self.choice(("%c", self.test(counter, known), self.test(counter, known))), end)
            case 5 | 6:
                join = self.name()
                self.branch(self.choice(("%c", self.test(counter, known), self.test("%x", known))), join)
                self.statement(counters, known, end, depth)
                self.place(join)
            case 7 if depth < 2:
                self.loop(known + counters, depth + 1)
            case 8:
                self.add_to("%v0", "i8", self.choice((counter, self.value(known))))
            case 9:
                quotient = self.emit(f"udiv i8 {self.emit('load i8, ptr getelementptr (i8, ptr @a, i64 138)')}, %y")
                self.add_to("%v0", "i8", quotient)
            case 10:
                self.add_to("%v0", "i8", self.emit(f"zext i1 {self.test(counter, known)} to i8"))


def outcome(module, arguments, steps):
    interpreter = Interpreter(module)
    result = interpreter.call(module.function("f"), arguments, steps)
    return result, interpreter.call(module.function("state"), ())


def refines(after, before):
    if isinstance(before, tuple):
        return after == before or all(map(refines, after, before))
    return before is None or after == before


class Copies(passmgr.LoopPass):
    """Calls one of the public functions on each loop."""

    name = "copies"

    def run(self, loop, analyses):
        if unrolling_obstacle(loop) is None:
            match len(loop.blocks) % 4:
                case 0:
                    peel(loop, 2)
                case 1:
                    version(loop, Builder.at_end(loop.preheader).icmp("slt", loop.function.arguments[0], 5))
                case n:
                    unroll(loop, n)


PIPELINES = [
    "loop(loop-rotate,licm,simple-loop-unswitch<nontrivial>)",
    "loop(indvars,loop-deletion)",
    "loop(loop-rotate,licm),loop(loop-idiom,indvars,loop-deletion,loop-unroll-full)",
    "loop(loop-rotate),loop-unroll<partial-threshold=60>",
    "loop(loop-rotate,indvars),simplifycfg,loop(indvars,licm),loop-unroll",
    "loop-unroll<partial-threshold=60;threshold=30>",
    "copies",
]


@cache
def manager(passes):
    return passmgr.PassManager(passes, plugins=[Copies], verify_each=True, verify_analyses=True)


def check(seed, passes):
    """How many inputs could be compared, if the passes changed the program."""
    program = Program(seed)
    before = passmgr.parse(program.text)
    manager("mem2reg,simplifycfg").run(before)
    runs = []
    for _ in range(6):
        arguments = [program.choice((0, 1, 2, 5, 9, 20, 100, 127, 128, 250, 255)) for _ in "xy"] + [len(runs) % 2]
        try:
            runs.append((arguments, outcome(before, arguments, 2000)))
        except (Undefined, Unsupported):
            continue
    after = passmgr.parse(str(before))
    manager(passes).run(after)
    for arguments, expected in runs:
        assert refines(outcome(after, arguments, 20_000), expected), (seed, arguments)
    return len(runs) * (str(after) != str(before))


@pytest.mark.parametrize("passes", PIPELINES)
def test_passes_keep_the_result(passes):
    assert sum(check(f"{passes} {seed}", passes) for seed in range(25)) > 15
