"""LLVM IR written as ami does what the IR does."""

import itertools
import re

import pytest

import passmgr
from passmgr.formats.ami import AmiFormat
from passmgr.formats.ami.interpreter import execute
from passmgr.formats.ami.loader import load
from passmgr.formats.ami.program import wrap

DECLARATIONS = 'declare i128 @ami.read() "ami-intrinsic"\ndeclare void @ami.write(i128) "ami-intrinsic"\n'


def written(body, before=""):
    body = re.sub(r"write (\S+)", r"call void @ami.write(i128 \1)", body).replace("= read", "= call i128 @ami.read()")
    module = passmgr.parse(f"{DECLARATIONS}{before}\ndefine i32 @main() {{\n{body}\nret i32 0\n}}")
    passmgr.ir.verify(module)
    return AmiFormat().write(module)


def run(text, *inputs):
    return list(execute(load(text, "out.ami"), iter(inputs)))


def size(text):
    return len(re.findall(rb"^ +(?:%|read|write|branch)", text, re.MULTILINE))


def expected(opcode, a, b, bits):
    """The unsigned result for unsigned operands, or None where LLVM leaves it open."""
    x, y = (n - (n >> (bits - 1) << bits) for n in (a, b))
    if opcode in ("shl", "lshr", "ashr"):
        return None if b >= bits else {"shl": a << b, "lshr": a >> b, "ashr": x >> b}[opcode] % 2**bits
    if opcode[1:] in ("div", "rem"):
        if not b or (opcode[0] == "s" and (x, y) == (-(2 ** (bits - 1)), -1)):
            return None
        quotient = abs(x) // abs(y) * (-1 if x * y < 0 else 1)
        return {"udiv": a // b, "urem": a % b, "sdiv": quotient, "srem": x - quotient * y}[opcode] % 2**bits
    results = {"add": a + b, "sub": a - b, "mul": a * b, "and": a & b, "or": a | b, "xor": a ^ b, "eq": a == b}
    for sign, p, q in (("u", a, b), ("s", x, y)):
        results |= {f"{sign}lt": p < q, f"{sign}le": p <= q, f"{sign}gt": p > q, f"{sign}ge": p >= q}
        results |= {f"{sign}min": min(p, q), f"{sign}max": max(p, q), "ne": a != b}
    return results[opcode] % 2**bits


BINARY = ["add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "udiv", "urem", "sdiv", "srem"]
PREDICATES = ["eq", "ne", *(sign + order for sign in "su" for order in ("lt", "le", "gt", "ge"))]


@pytest.mark.parametrize("bits", [1, 3, 128])
@pytest.mark.parametrize("opcode", [*BINARY, *PREDICATES, "smin", "smax", "umin", "umax"])
def test_integer_operations(opcode, bits):
    type = f"i{bits}"
    result = "i1" if opcode in PREDICATES else type
    edges = [0, 1, 2, 7, 127, 2**127 - 1, 2**127, 2**127 + 1, 2**128 - 7, 2**128 - 1]
    numbers = edges if bits == 128 else range(2**bits)

    def program(second):
        narrow = "%{0} = freeze i128 %{0}.in" if bits == 128 else f"%{{0}} = trunc i128 %{{0}}.in to {type}"
        operation = f"{'icmp ' * (opcode in PREDICATES)}{opcode} {type} %a, {second}"
        if opcode[1:] in ("min", "max"):
            operation = f"call {type} @llvm.{opcode}.{type}({type} %a, {type} {second})"
        widen = "freeze i128 %r" if result == "i128" else f"zext {result} %r to i128"
        lines = ["%a.in = read", "%b.in = read", *map(narrow.format, "ab"), f"%r = {operation}", f"%w = {widen}"]
        return written(
            "\n".join([*lines, "write %w"]),
            f"declare {type} @llvm.{opcode}.{type}({type}, {type})" * ("call" in operation),
        )

    general = program("%b")
    for b in numbers:
        with_literal = program(b)
        for a in numbers:
            if (want := expected(opcode, a, b, bits)) is not None:
                assert run(general, wrap(a), wrap(b)) == run(with_literal, wrap(a), 0) == [wrap(want)], (a, b)


def test_casts():
    text = written("""%x = read
        %n = trunc i128 %x to i4
        %s = sext i4 %n to i8
        %z = zext i8 %s to i128
        %bit = trunc i128 %x to i1
        %all = sext i1 %bit to i128
        write %z
        write %all""")
    assert (run(text, 0x19), run(text, -10)) == ([0xF9, -1], [6, 0])


@pytest.mark.parametrize(("type", "arms"), [("i1", ["0", "1", "%x"]), ("i8", ["0", "1", "2", "9", "%x"])])
def test_selects(type, arms):
    for if_true, if_false in itertools.product(arms, repeat=2):
        text = written(f"""%c.in = read
            %x.in = read
            %c = trunc i128 %c.in to i1
            %x = trunc i128 %x.in to {type}
            %r = select i1 %c, {type} {if_true}, {type} {if_false}
            %w = zext {type} %r to i128
            write %w""")
        for c, x in itertools.product([0, 1], [0, 1] if type == "i1" else [0, 6]):
            assert run(text, c, x) == [int((if_true if c else if_false).replace("%x", str(x)))]


def test_a_switch_that_reaches_a_phi_by_several_edges():
    text = written("""start:
        %x = read
        switch i128 %x, label %end [ i128 1, label %one  i128 2, label %end  i128 -3, label %one ]
        one: br label %end
        end: %r = phi i128 [ 10, %one ], [ %x, %start ], [ %x, %start ]
        write %r""")
    assert [run(text, x) for x in (1, 2, -3, 4)] == [[10], [2], [10], [4]]


def test_a_swap_takes_two_phis_and_no_copy():
    text = written("""start:
        %a = read
        %b = read
        %less = icmp slt i128 %a, %b
        br i1 %less, label %end, label %swap
        swap: br label %end
        end:
        %low = phi i128 [ %a, %start ], [ %b, %swap ]
        %high = phi i128 [ %b, %start ], [ %a, %swap ]
        write %low
        write %high""")
    assert (run(text, 1, 2), run(text, 2, 1), size(text)) == ([1, 2], [1, 2], 8)


def test_phis_that_rotate():
    text = written("""start: br label %loop
        loop:
        %a = phi i128 [ 1, %start ], [ %b, %loop ]
        %b = phi i128 [ 2, %start ], [ %c, %loop ]
        %c = phi i128 [ 3, %start ], [ %a, %loop ]
        write %a
        %n = read
        %again = icmp ne i128 %n, 0
        br i1 %again, label %loop, label %end
        end: write %b""")
    assert run(text, 1, 1, 1, 0) == [1, 2, 3, 1, 2]


@pytest.mark.parametrize(("after", "output", "count"), [("%next", [0], 4), ("%i", [1], 5)])
def test_a_counter_shares_one_register_unless_its_old_value_is_needed(after, output, count):
    text = written(f"""start:
        %n = read
        br label %loop
        loop:
        %i = phi i128 [ %n, %start ], [ %next, %loop ]
        %next = sub i128 %i, 1
        %zero = icmp eq i128 %next, 0
        %wide = zext i1 %zero to i128
        %done = icmp ne i128 %wide, 0
        br i1 %done, label %end, label %loop
        end: write {after}""")
    assert (run(text, 3), size(text)) == (output, count)


def test_slots_undef_poison_and_odd_names():
    text = written("""%"a b" = alloca i128
        %never = alloca i128
        %"0x10" = read
        %"16" = add i128 %"0x10", 1
        store i128 %"16", ptr %"a b"
        %old = load i128, ptr %"a b"
        store i128 poison, ptr %"a b"
        %junk = load i128, ptr %never
        %a_b = and i128 %junk, undef
        %zero = mul i128 %a_b, 0
        write %old
        write %"0x10"
        write %zero""")
    assert run(text, 5) == [6, 5, 0]


@pytest.mark.parametrize(
    ("body", "before", "message"),
    [
        ("%f = fadd double 1.0, 2.0", "", "'%f = fadd double .* not double"),
        ("%w = zext i1 true to i256", "", "not i256"),
        ("call void @f()", "declare void @f()", "it has no calls"),
        ("%v = load i8, ptr @g", "@g = global i8 0", "it has no memory"),
        ("%p = alloca i64\n%v = load i8, ptr %p", "", "it has no memory"),
        ("ret i32 1\nnext:", "", "exit status is always 0"),
        ("fence seq_cst", "", "no such instruction"),
        ("", "define void @f() { ret void }", "@f as ami: a program is one function"),
    ],
)
def test_what_ami_cannot_say_is_refused(body, before, message):
    with pytest.raises(passmgr.IRError, match=message):
        written(body, before)
