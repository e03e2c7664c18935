"""Programs of random nests of counted loops. Counters have 8 bits, so that they often wrap.

Predicates, steps and flags are all drawn freely, so many loops never end or have undefined behaviour on some inputs.
The strict interpreter tries each input first, and the program keeps those that pass.
"""

from __future__ import annotations

from collections.abc import Iterable
from random import Random

from campaign import layouts, subject
from passmgr.testing import strict

_PREDICATES = ("slt", "slt", "ult", "ult", "ne", "ne", "sle", "ule", "sgt", "ugt", "sge", "uge", "eq")
_NUMBERS = (0, 1, 2, 5, 9, 20, 100, 127, 128, 250, 255)
_INPUTS = 5
_STEPS = 2500
_RUNTIME = """
@a = global [50 x i64] zeroinitializer, align 8
@b = global [50 x i64] [WORDS], align 8
@sum = global i64 0
@cell = global i64 0
@format = constant [9 x i8] c"%d %llx\\0A\\00"
declare i32 @printf(ptr, ...)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define void @see(i64 %x) noinline optnone nounwind willreturn {
  %old = load i64, ptr @sum
  %more = mul i64 %old, 31
  %new = add i64 %more, %x
  store i64 %new, ptr @sum
  ret void
}

define void @reset() noinline optnone {
  call void @llvm.memcpy.p0.p0.i64(ptr @a, ptr @b, i64 400, i1 false)
  store i64 0, ptr @sum
  store i64 3, ptr @cell
  ret void
}

define void @show(i32 %number, i8 %result) noinline optnone {
entry:
  %wide = zext i8 %result to i64
  call void @see(i64 %wide)
  %cell = load i64, ptr @cell
  call void @see(i64 %cell)
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr i64, ptr @a, i64 %i
  %word = load i64, ptr %at
  call void @see(i64 %word)
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 50
  br i1 %more, label %loop, label %done
done:
  %hash = load i64, ptr @sum
  call i32 (ptr, ...) @printf(ptr @format, i32 %number, i64 %hash)
  ret void
}
""".replace("WORDS", ", ".join(f"i64 {0x0102030405060708 * n}" for n in range(50)))


def program(seed: int, numbers: Iterable[int], layout: str = layouts.HOST) -> str:
    """A module whose `main` prints a line for each function and input. A function is the same in any company."""
    writers = {number: _Writer(f"f{number}", Random(f"{seed} loops {number}")) for number in numbers}
    text = "\n".join([f'target datalayout = "{layout}"', _RUNTIME, *(each.text for each in writers.values())])
    module, calls = subject.read(text.encode()), []
    interpreter = strict.Interpreter(module, layout=layout or layouts.HOST)
    for number, writer in writers.items():
        for turn in range(_INPUTS):
            x, y = writer.random.choices(_NUMBERS, k=2)
            try:
                interpreter.call(module.function("reset"), ())
                result = interpreter.call(module.function(f"f{number}"), (x, y, turn % 2), _STEPS)
                interpreter.call(module.function("show"), (number, result))
            except (strict.Undefined, strict.Unsupported):
                continue
            calls += [
                "  call void @reset()",
                f"  %r{number}.{turn} = call i8 @f{number}(i8 {x}, i8 {y}, i1 {turn % 2})",
                f"  call void @show(i32 {number}, i8 %r{number}.{turn})",
            ]
    return "\n".join([text, "define i32 @main() noinline optnone {", *calls, "  ret i32 0", "}\n"])


class _Writer:
    """Writes one function as a front end would, with its variables in slots."""

    def __init__(self, name: str, random: Random) -> None:
        self.random, self.names = random, 0
        self.slots, self.lines = ["%v0"], ["store i8 %x, ptr %v0"]
        for _ in range(random.choice((1, 1, 2))):
            self.loop(["%x", "%y"], 0)
        total = self.emit("load i8, ptr %v0")
        body = "\n".join([*(f"{each} = alloca i8" for each in self.slots), *self.lines, f"ret i8 {total}"])
        self.text = f"define i8 @{name}(i8 %x, i8 %y, i1 %c) {random.choice(('', 'mustprogress'))} {{\n{body}\n}}"

    def name(self) -> str:
        self.names += 1
        return f"%t{self.names}"

    def emit(self, text: str) -> str:
        self.lines.append(f"{(name := self.name())} = {text}")
        return name

    def branch(self, condition: str, other: str) -> None:
        """Go on in a new block if the condition holds."""
        self.lines += [f"br i1 {condition}, label {(on := self.name())}, label {other}", f"{on[1:]}:"]

    def place(self, label: str) -> None:
        self.lines += [f"br label {label}", f"{label[1:]}:"]

    def value(self, known: list[str]) -> object:
        return self.random.choice([*known, *known, 0, 0, 1, 3, 7, 10, 16, 100, 127, -128, -1])

    def flags(self) -> str:
        return self.random.choice(("", "", "nsw", "nsw", "nuw", "nuw nsw"))

    def test(self, counter: str, known: list[str]) -> str:
        if self.random.random() < 0.15:
            counter = self.emit(f"add {self.flags()} i8 {counter}, {self.random.choice((1, -1, 2))}")
        if self.random.random() < 0.1:
            sides = [self.widen(counter), self.widen(self.value(known))]
            return self.emit(f"icmp {self.random.choice(_PREDICATES)} i64 {sides[0]}, {sides[1]}")
        return self.emit(f"icmp {self.random.choice(_PREDICATES)} i8 {counter}, {self.value(known)}")

    def widen(self, value: object) -> str:
        return self.emit(f"{self.random.choice(('sext', 'zext', 'sext', 'zext', 'zext nneg'))} i8 {value} to i64")

    def loop(self, known: list[str], depth: int) -> None:
        head, end = self.name(), self.name()
        slots = [self.name() for _ in range(self.random.choice((1, 1, 2)))]
        self.slots += slots
        self.lines += [f"store i8 {self.random.choice([0, self.value(known)])}, ptr {each}" for each in slots]
        is_plain = self.random.random() < 0.3  # As `for (i = a; i < b; i++)` is.
        if self.random.random() < 0.3:
            self.branch(self.test(self.random.choice(known), known), end)
        self.place(head)
        counters = [self.emit(f"load i8, ptr {each}") for each in slots]
        is_while = is_plain or self.random.random() < 0.5
        if is_while:
            condition = self.test(counters[0], known + counters[1:])
            if is_plain:
                condition = self.emit(f"icmp slt i8 {counters[0]}, {self.random.choice((*known, 5, 40))}")
            if self.random.random() < 0.15:
                condition = self.emit(f"select i1 {condition}, i1 {self.test(counters[-1], known)}, i1 false")
            self.branch(condition, end)
        for _ in range(self.random.choice((0, 1, 1, 2, 3))):
            self.statement(counters, known, end, depth)
        for slot, counter in zip(slots, counters, strict=True):
            step = self.random.choice((1, 1, 1, 1, -1, -1, 2, 3, 4, -2, 100, "%y"))
            following = self.emit(
                f"add nsw i8 {counter}, 1"
                if is_plain
                else f"{self.random.choice(('add', 'add', 'add', 'sub'))} {self.flags()} i8 {counter}, {step}"
            )
            self.lines.append(f"store i8 {following}, ptr {slot}")
        if not is_while:
            self.branch(self.test(self.random.choice((following, following, counters[0])), known), end)
        self.lines += [f"br label {head}", f"{end[1:]}:"]
        if self.random.random() < 0.6:
            self.add_to("%v0", "i8", self.emit(f"load i8, ptr {self.random.choice(slots)}"))

    def add_to(self, pointer: str, kind: str, value: object) -> None:
        total = self.emit(f"add {kind} {self.emit(f'load {kind}, ptr {pointer}')}, {value}")
        self.lines.append(f"store {kind} {total}, ptr {pointer}")

    def element(self, array: str, index: str) -> str:
        return self.emit(f"getelementptr inbounds i8, ptr getelementptr (i8, ptr {array}, i64 136), i64 {index}")

    def statement(self, counters: list[str], known: list[str], end: str, depth: int) -> None:
        counter = self.random.choice(counters)
        match self.random.randrange(13):
            case 0:
                self.lines.append(f"call void @see(i64 {self.widen(counter)})")
            case 1:
                operation = self.random.choice(
                    ("add nsw", "add nuw", "sub nsw", "mul nsw", "add", "srem", "sdiv", "urem")
                )
                self.add_to("@cell", "i64", self.widen(self.emit(f"{operation} i8 {counter}, {self.value(known)}")))
            case 2:
                self.lines.append(f"store i8 {self.value(known)}, ptr {self.element('@a', self.widen(counter))}")
            case 3:
                index = self.widen(counter)
                source = self.element(self.random.choice(("@b", "@b", "@a")), self.emit(f"add i64 {index}, -1"))
                self.lines.append(f"store i8 {self.emit(f'load i8, ptr {source}')}, ptr {self.element('@a', index)}")
            case 4:
                self.branch(self.random.choice(("%c", self.test(counter, known), self.test(counter, known))), end)
            case 5 | 6:
                join = self.name()
                self.branch(self.random.choice(("%c", self.test(counter, known), self.test("%x", known))), join)
                self.statement(counters, known, end, depth)
                self.place(join)
            case 7 if depth < 2:
                self.loop(known + counters, depth + 1)
            case 8:
                self.add_to("%v0", "i8", self.random.choice((counter, self.value(known))))
            case 9:
                quotient = self.emit(f"udiv i8 {self.emit('load i8, ptr getelementptr (i8, ptr @a, i64 138)')}, %y")
                self.add_to("%v0", "i8", quotient)
            case 10:
                self.add_to("getelementptr (i8, ptr @a, i64 138)", "i8", 1)
                self.add_to(self.element("@a", self.widen(counter)), "i8", counter)
            case 11:
                self.lines.append("call void @see(i64 1)")
                self.branch("%c", end)
            case 12:
                self.add_to("%v0", "i8", self.emit(f"zext i1 {self.test(counter, known)} to i8"))
