"""The functions and variables of one family, and the statements through which its members use them."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random

from campaign.functions.arithmetic import condition
from campaign.functions.body import Statements
from campaign.functions.pool import Integer, constant
from campaign.functions.writer import Writer

WIDTHS = (32, 32, 8, 64)
BYVAL = "byval([2 x i64]) align 8 "
THROWN_TYPES = ("@_ZTIi", "@_ZTIl")
_LINKAGES = ("internal",) * 6 + ("private", "", "linkonce_odr", "weak")
_ATTRIBUTES = ("",) * 4 + ("noinline", "noinline", "alwaysinline", "inlinehint")


@dataclass(frozen=True)
class Member:
    """All take the parameters of a generated function. Calls mostly pass the `favourites`, where it has any."""

    name: str
    by_value: bool
    favourites: tuple[Integer | None, ...]


@dataclass(frozen=True)
class Variable:
    """Four fields of type i32. Stores put `only` there, if it is given."""

    name: str
    is_read: bool
    is_written: bool
    only: int | None


class Family:
    """A member calls only those that were defined before it, or itself a few times."""

    def __init__(self, name: str, random: Random, pointer_size: int) -> None:
        self.name, self.random, self.pointer_size = name, random, pointer_size
        self.definitions: list[str] = []
        self.constructors: list[str] = []
        self.constructed: list[str] = []
        self.members: list[Member] = []
        self.variables = [self._variable() for _ in range(random.randint(1, 3))]

    def fresh(self, stem: str) -> str:
        return f"@{self.name}.{stem}{len(self.definitions)}"

    def define(self, name: str, body: list[str], by_value: bool = False, personality: str = "") -> None:
        """Add a member, with any linkage and attributes."""
        random = self.random
        linkage, comdat = random.choice(_LINKAGES), ""
        if linkage == "linkonce_odr":
            self.definitions.append(f"${name[1:]} = comdat any")
            comdat = "comdat"
        parameters = f"i32 %a, i32 %b, i8 %c, i64 %d, ptr {BYVAL * by_value}%p, ptr %q"
        head = f"define {linkage} i32 {name}({parameters}) {random.choice(_ATTRIBUTES)} {comdat} {personality} {{"
        self.definitions.append("\n".join([head, *body, "}\n"]))
        if not comdat and random.random() < 0.1:
            name, aliasee = self.fresh("alias"), name
            self.definitions.append(f"{name} = internal alias i32 (i32, i32, i8, i64, ptr, ptr), ptr {aliasee}")
        favourites = tuple(constant(random, bits) if random.random() < 0.4 else None for bits in WIDTHS)
        self.members.append(Member(name, by_value, favourites))

    def callee(self) -> Member:
        return self.random.choice(self.members[-self.random.choice((1, 2, 4)) :])

    def arguments(self, member: Member, integers: list[str], pointers: list[str]) -> str:
        """An argument list with the given values, but for some of the member's favourites."""
        chosen = [
            favourite.name if favourite and self.random.random() < 0.9 else value
            for favourite, value in zip(member.favourites, integers, strict=True)
        ]
        typed = [f"i{bits} {value}" for bits, value in zip(WIDTHS, chosen, strict=True)]
        return ", ".join([*typed, f"ptr {BYVAL * member.by_value}{pointers[0]}", f"ptr {pointers[1]}"])

    def statements(self) -> Statements:
        return {
            self.call: 20 * bool(self.members),
            self.access: 20,
            throw: self.random.choice((0, 6, 12)),
            measure_text: 6,
        }

    def call(self, w: Writer) -> None:
        member = self.callee()
        target = member.name
        if w.chance(0.15):
            other = w.random.choice([each for each in self.members if each.by_value == member.by_value])
            table = self.fresh("table")
            self.definitions.append(f"{table} = internal constant [2 x ptr] [ptr {target}, ptr {other.name}]")
            index = w.let(f"and {w.pool.integer(w.random, 32)}, 1")
            target = w.let(f"load ptr, ptr {w.let(f'getelementptr ptr, ptr {table}, i32 {index}')}")
        integers = [w.pool.integer(w.random, bits).name for bits in WIDTHS]
        pointers = [w.pool.pointer(w.random, 16, 8).name for _ in range(2)]
        call = f"call i32 {target}({self.arguments(member, integers, pointers)})"
        w.integer(32, call) if w.chance(0.75) else w.do(call)
        w.do("store ptr @h, ptr @leak")  # The callee may have left one of its slots there.

    def access(self, w: Writer) -> None:
        variable = w.random.choice(self.variables)
        index = w.let(f"and {w.pool.integer(w.random, 32)}, 3") if w.chance(0.15) else w.random.randrange(4)
        place = w.let(f"getelementptr i32, ptr {variable.name}, i32 {index}") if index else variable.name
        if variable.is_read and (not variable.is_written or w.chance(0.5)):
            w.integer(32, f"load i32, ptr {place}")
        else:
            stored = w.pool.integer(w.random, 32).name if variable.only is None else variable.only
            w.do(f"store i32 {stored}, ptr {place}")

    def _variable(self) -> Variable:
        random, name = self.random, self.fresh("variable")
        fields = [random.choice((0, 0, 1, 7)) for _ in range(4)]
        linkage = random.choice(("internal", "internal", "internal", "dso_local"))
        self.definitions.append(f"{name} = {linkage} global [4 x i32] [{', '.join(f'i32 {n}' for n in fields)}]")
        if random.random() < 0.3:
            self.constructed.append(name)
            self.constructors.append(self.fresh("constructor"))
            source, target = (f"getelementptr (i32, ptr {name}, i32 {random.randrange(4)})" for _ in range(2))
            self.definitions.append(
                f"define internal void {self.constructors[-1]}() {{\n"
                f"  %old = load {'volatile ' * (random.random() < 0.2)}i32, ptr {source}\n"
                f"  %new = add i32 %old, {random.randint(1, 9)}\n"
                f"  store i32 %new, ptr {target}\n  ret void\n}}\n"
            )
        is_read, is_written = random.choice(((True, True), (True, True), (True, False), (False, True)))
        return Variable(name, is_read, is_written, random.choice((None, None, fields[0], 5)))


def throw(w: Writer) -> None:
    w.do(f"call void @throw.if({condition(w)}, ptr {w.random.choice(THROWN_TYPES)}, {w.pool.integer(w.random, 32)})")


def measure_text(w: Writer) -> None:
    for byte in w.random.sample((0, 65), 2):
        w.do(f"store i8 {byte}, ptr getelementptr (i8, ptr @text, i32 3)")
        w.observe(w.integer(64, "call i64 @strlen(ptr @text)"))
