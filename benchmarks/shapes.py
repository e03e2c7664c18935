"""Generated programs that grow in one direction each. A generator takes a count and gives the text."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

_PRELUDE = "declare void @use(i32)\ndeclare void @leak(ptr)\n"


def _function(name: str, lines: list[str]) -> str:
    return "\n".join([f"define i32 @{name}(i32 %x, ptr %p) {{", "entry:", *lines, "}\n"])


def _statements(count: int) -> list[str]:
    """What a front end makes of `if (s < k) { *p = s; f = 1; } else f = 0; if (f) use(*p); s = s * 3 + x;`."""
    lines = ["%s = alloca i32", *(f"%f{n} = alloca i1" for n in range(count)), "store i32 %x, ptr %s"]
    for n in range(count):
        lines += f"""%a{n} = load i32, ptr %s
            %c{n} = icmp slt i32 %a{n}, {n}
            br i1 %c{n}, label %then{n}, label %else{n}
            then{n}:
            store i32 %a{n}, ptr %p
            store i1 true, ptr %f{n}
            br label %join{n}
            else{n}:
            store i1 false, ptr %f{n}
            br label %join{n}
            join{n}:
            %g{n} = load i1, ptr %f{n}
            br i1 %g{n}, label %call{n}, label %next{n}
            call{n}:
            %v{n} = load i32, ptr %p
            call void @use(i32 %v{n})
            br label %next{n}
            next{n}:
            %b{n} = load i32, ptr %s
            %m{n} = mul i32 %b{n}, 3
            %t{n} = xor i32 %m{n}, %x
            store i32 %t{n}, ptr %s""".split("\n            ")
    return [*lines, "%r = load i32, ptr %s", "ret i32 %r"]


def many_functions(count: int) -> str:
    return _PRELUDE + "".join(_function(f"f{n}", _statements(2)) for n in range(count))


def huge_function(count: int) -> str:
    return _PRELUDE + _function("f", _statements(count))


def chain(count: int) -> str:
    lines = ["%s = alloca i32", "store i32 %x, ptr %s"]
    for n in range(count):
        lines += [f"br label %b{n}", f"b{n}:", f"%v{n} = load i32, ptr %s", f"%w{n} = add i32 %v{n}, {n}"]
        lines += [f"store i32 %w{n}, ptr %s", f"call void @use(i32 %w{n})"]
    return _PRELUDE + _function("f", [*lines, "ret i32 0"])


def loop_nest(depth: int) -> str:
    lines = [f"%i{n} = alloca i32" for n in range(depth)]
    for n in range(depth):
        lines += [f"store i32 0, ptr %i{n}", f"br label %head{n}", f"head{n}:", f"%v{n} = load i32, ptr %i{n}"]
        lines += [f"%c{n} = icmp slt i32 %v{n}, %x", f"br i1 %c{n}, label %body{n}, label %done{n}", f"body{n}:"]
    lines += ["%old = load i32, ptr %p", "%new = add i32 %old, 1", "store i32 %new, ptr %p"]
    for n in reversed(range(depth)):
        lines += [f"%w{n} = add i32 %v{n}, 1", f"store i32 %w{n}, ptr %i{n}", f"br label %head{n}", f"done{n}:"]
    return _function("f", [*lines, "ret i32 0"])


def switch(cases: int) -> str:
    lines = ["%s = alloca i32", "store i32 0, ptr %s", "switch i32 %x, label %join ["]
    lines += [*(f"i32 {3 * n}, label %case{n}" for n in range(cases)), "]"]
    for n in range(cases):
        lines += [f"case{n}:", *[f"call void @use(i32 {n})"] * (n % 2), f"store i32 {n}, ptr %s", "br label %join"]
    lines += ["join:", "%v = load i32, ptr %s", "%c = icmp ult i32 %v, 100", "br i1 %c, label %low, label %high"]
    return _PRELUDE + _function("f", [*lines, "low:", "call void @use(i32 %v)", "ret i32 %v", "high:", "ret i32 0"])


def locals_in_memory(count: int) -> str:
    """Pairs of locals that are written through a select; one of every other pair escapes."""
    lines = [f"%{name}{n} = alloca i32" for n in range(count) for name in "ab"]
    for n in range(count):
        lines += [f"store i32 {n}, ptr %a{n}", f"store i32 %x, ptr %b{n}", f"%c{n} = icmp eq i32 %x, {n}"]
        lines += [f"%q{n} = select i1 %c{n}, ptr %a{n}, ptr %b{n}", f"br i1 %c{n}, label %then{n}, label %next{n}"]
        lines += [f"then{n}:", f"store i32 5, ptr %q{n}", *[f"call void @leak(ptr %a{n})"] * (n % 2)]
        lines += [f"br label %next{n}", f"next{n}:", f"%v{n} = load i32, ptr %b{n // 2}", f"call void @use(i32 %v{n})"]
    return _PRELUDE + _function("f", [*lines, "ret i32 0"])


def ami_loops(count: int) -> str:
    """Ten instructions for each count: a swap, a loop that lifts x to y, and a check that needs its invariant."""
    lines = ["@start:", "read %y"]
    for n in range(count):
        lines += ["read %x", "%c = %y < %x", f"branch %c ? @swap{n} : @loop{n}", f"@swap{n}:", "%y = %x + %y"]
        lines += ["%x = %y", f"@loop{n}:", "%c = %x < %y", f"branch %c ? @step{n} : @done{n}", f"@step{n}:"]
        lines += ["%x = %x + 1", f"goto @loop{n}", f"@done{n}:", "%c = %x != %y", "write %c"]
    return "\n".join(lines) + "\n"


class Shape(NamedTuple):
    title: str  # With `{}` for the smaller count.
    make: Callable[[int], str]
    size: int
    passes: str = "default"
    suffix: str = ".ll"


SHAPES = [
    Shape("{} functions", many_functions, 200),
    Shape("One function of {} statements", huge_function, 400),
    Shape("A chain of {} blocks", chain, 2000),
    Shape("Loops {} deep", loop_nest, 300),
    Shape("A switch of {} cases", switch, 1000),
    Shape("{} pairs of locals in memory", locals_in_memory, 400),
    Shape("An ami program of {}0 instructions", ami_loops, 200, "mem2reg,gvn,dce", ".ami"),
]
