"""Loop invariants: each proof beside its near miss, and random loops whose every claimed fact is checked by running.

The programs are written in a few of Python's statements, over integers of one width. Unassigned names are arguments.
"""

import ast
import itertools
import operator
import random
import re

import pytest
from passmgr_gvn.invariants import Invariants

import passmgr
from passmgr.ir import I32, Br, Builder, CondBr, ConstantInt, ICmp, Phi, Ret
from passmgr.testing import analyze
from passmgr.transforms import promote_allocas

ARITHMETIC = {"Add": "add", "Sub": "sub", "Mult": "mul", "BitAnd": "and", "BitOr": "or", "BitXor": "xor"}
ORDERS = {"Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge"}


class Lowering:
    """`assert c` is a branch on a comparison named `check...`; `u(a < b)` compares with the other signedness."""

    def __init__(self, source, bits=32, sign="s", flags=""):
        self.type, self.sign, self.flags = f"i{bits}", sign, flags
        self.lines, self.exits, self.numbers = [], [], itertools.count()
        tree = ast.parse(source)
        names = sorted({node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and len(node.id) == 1} - {"u"})
        self.lines += [f"%{name} = alloca {self.type}" for name in names]
        self.lines += [f"store {self.type} %{name}.in, ptr %{name}" for name in names]
        self.statements(tree.body)
        parameters = ", ".join(f"{self.type} noundef %{name}.in" for name in names)
        self.text = "\n".join([f"define void @f({parameters}) {{", *self.lines, "ret void\n}"])
        self.text += f"\ndeclare {self.type} @read()\n"
        for name in "smin", "smax", "umin", "umax":
            self.text += f"declare {self.type} @llvm.{name}.{self.type}({self.type}, {self.type})\n"

    def emit(self, text, stem="v"):
        self.lines.append(f"%{stem}{(number := next(self.numbers))} = {text}")
        return f"%{stem}{number}"

    def labels(self, count):
        return [f"b{next(self.numbers)}" for _ in range(count)]

    def jump(self, target, following):
        self.lines += [f"br label %{target}", f"{following}:"]

    def statements(self, body):
        for node in body:
            match node:
                case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                    for target, value in zip(targets, [self.value(each) for each in values], strict=True):
                        self.lines.append(f"store {self.type} {value}, ptr %{target.id}")
                case ast.Assign([target], value):
                    self.lines.append(f"store {self.type} {self.value(value)}, ptr %{target.id}")
                case ast.AugAssign(target, operation, value):
                    self.statements([ast.Assign([target], ast.BinOp(target, operation, value))])
                case ast.If(test, then, otherwise):
                    yes, no, end = self.labels(3)
                    self.branch(test, yes, no)
                    self.statements(then)
                    self.jump(end, no)
                    self.statements(otherwise)
                    self.jump(end, end)
                case ast.While(test, inside):
                    head, yes, end = self.labels(3)
                    self.jump(head, head)
                    self.branch(test, yes, end)
                    self.exits.append((head, end))
                    self.statements(inside)
                    self.exits.pop()
                    self.jump(head, end)
                case ast.Break() | ast.Continue():
                    self.jump(self.exits[-1][isinstance(node, ast.Break)], *self.labels(1))
                case ast.Return():
                    self.lines += ["ret void", f"{self.labels(1)[0]}:"]
                case ast.Assert(test):
                    yes, no = self.labels(2)
                    self.lines += [f"br i1 {self.compare(test, 'check')}, label %{yes}, label %{no}", f"{no}:"]
                    self.lines.append(f"call {self.type} @read()")
                    self.jump(yes, yes)

    def branch(self, test, yes, no):
        """Go on in `yes`."""
        if isinstance(test, ast.BoolOp):
            (middle,) = self.labels(1)
            if isinstance(test.op, ast.And):
                self.branch(test.values[0], middle, no)
            else:
                self.lines += [f"br i1 {self.compare(test.values[0])}, label %{yes}, label %{middle}", f"{middle}:"]
            self.branch(test.values[1], yes, no)
        elif isinstance(test, ast.Constant):
            self.jump(yes, yes)
        else:
            self.lines += [f"br i1 {self.compare(test)}, label %{yes}, label %{no}", f"{yes}:"]

    def compare(self, test, stem="v"):
        sign = self.sign
        if isinstance(test, ast.Call) and test.func.id == "u":
            test, sign = test.args[0], "su"[sign == "s"]
        if not isinstance(test, ast.Compare):
            return self.emit(f"icmp ne {self.type} {self.value(test)}, 0", stem)
        kind = type(test.ops[0]).__name__
        predicate = {"Eq": "eq", "NotEq": "ne"}.get(kind) or sign + ORDERS[kind]
        return self.emit(
            f"icmp {predicate} {self.type} {self.value(test.left)}, {self.value(test.comparators[0])}", stem
        )

    def value(self, node):
        shape, sign = self.type, self.sign
        match node:
            case ast.Name(name):
                return self.emit(f"load {shape}, ptr %{name}") if len(name) == 1 else name
            case ast.Constant() | ast.UnaryOp():
                return ast.literal_eval(node)
            case ast.BinOp(left, operation, right):
                divisions = {"FloorDiv": f"{sign}div", "Mod": f"{sign}rem", "RShift": "ashr" if sign == "s" else "lshr"}
                opcode = (ARITHMETIC | divisions)[type(operation).__name__]
                flags = self.flags if opcode in ("add", "sub", "mul") else ""
                return self.emit(f"{opcode} {flags} {shape} {self.value(left)}, {self.value(right)}")
            case ast.IfExp(test, yes, no):
                return self.emit(f"select i1 {self.compare(test)}, {shape} {self.value(yes)}, {shape} {self.value(no)}")
            case ast.Call(ast.Name("read")):
                return self.emit(f"call {shape} @read()")
            case ast.Call(ast.Name("narrow"), [inner]):
                cut = self.emit(f"trunc {shape} {self.value(inner)} to i3")
                return self.emit(f"{'sext' if sign == 's' else 'zext'} i3 {cut} to {shape}")
            case ast.Call(ast.Name("min" | "max" as name), [left, right]):
                arguments = f"{shape} {self.value(left)}, {shape} {self.value(right)}"
                return self.emit(f"call {shape} @llvm.{sign}{name}.{shape}({arguments})")
        return self.emit(f"zext i1 {self.compare(node)} to {shape}")


def lower(source, **keywords):
    function = passmgr.parse(Lowering(source, **keywords).text).function("f")
    function.remove_unreachable_blocks()
    promote_allocas(function)
    return function


def program(line):
    """A program on one line, with braces."""
    lines, depth = [], 0
    for part in filter(None, map(str.strip, re.findall(r"[^{};]+[{;]?|}", line))):
        depth -= part == "}"
        if part != "}":
            lines.append(" " * depth + part.rstrip(";").replace(" {", ":"))
        depth += part.endswith("{")
    return "\n".join(lines)


def verdicts(line, **keywords):
    function = lower(program(line), **keywords)
    facts = analyze(Invariants, function)
    return [facts.decide(each) for each in function.instructions() if (each.name or "").startswith("check")]


ORDERED = "if x > y { x, y = y, x }"
# In `<<right|wrong>>`, the first makes every assertion provable, and the second makes one of them false.
EITHER_SIGN = {
    "rising": ORDERED + "while x < y { x += <<1|2>> } assert x == y",
    "falling": ORDERED + "while y > x { y -= <<1|3>> } assert x == y",
    "unordered": "if x <<>|==>> y { return } while x < y { x += 1 } assert x == y",
    "xor swap": "if x > y { x ^= y; y ^= x; <<x ^= y|x += y>> } while x < y { x += 1 } assert x == y",
    "sum swap": "if x > y { x += y; y = x - y; <<x -= y|x += y>> } while x < y { x += 1 } assert x == y",
    "min and max": "a = min(x, y); b = <<max(x, y)|y - 1>>; while a < b { a += 1 } assert a == b",
    "meeting": ORDERED + "while x < y { if read() { x += 1 } else { y -= <<1|2>> } } assert x == y",
    "crossing": ORDERED + "while x < y { x += 1; y -= 1 } assert x - y <<<=|<>> 1",
    "crossing by order": ORDERED + "while x < y { x += 1; y -= 1; assert x <= y + <<1|0>> }",
    "not equal, rising": ORDERED + "while x != y { assert x < y; x += <<1|2>> }",
    "not equal, falling": "if m < 0 { return } n = m; while n != 0 { assert n > 0; assert n <= m; n -= <<1|2>> }",
    "not equal, strided": "i = 0; while i != <<100|101>> { assert i < 100; i += 4 }",
    "constant bound": "i = 0; while i < 10 { i += <<1|3>> } assert i == 10",
    "strided bound": "i = 0; while i < <<12|13>> { i += 3 } assert i == <<12|13>>",
    "inclusive bound": "i = 1; while i <= 100 { i += <<1|3>> } assert i == 101",
    "symbolic inclusive": "if n < 1 or n > 99 { return } i = 0; while i <= n { i += <<1|2>> } assert i == n + 1",
    "count down": "i = n; while i > 0 { assert i <= n; i -= <<1|-1>> }",
    "count down to zero": "if n < 0 { return } while n > <<0|1>> { n -= 1 } assert n == 0",
    "never negative": "i = 0; while i <<<|<=>> n { assert i + 1 > 0; i += 1 }",
    "tested at the foot": "if x >= y { return } while 1 { x += <<1|2>>; if x >= y { break } } assert x == y",
    "early exit": ORDERED + "while x < y { if read() { break } x += <<1|2>> } assert x <= y",
    "two conditions": ORDERED + "while x < y and read() { x += <<1|2>> } assert x <= y",
    "two conditions as bits": ORDERED + "while (x < y) <<&|^>> (read() != 0) { x += 1 } assert x <= y",
    "two bounds": "if n < 0 or m < 0 { return } i = 0; while i < n <<and|or>> i < m { i += 1 } assert i <= m",
    "continue": ORDERED + "while x < y { x += 1; if read() { continue } <<read()|x += 1>> } assert x == y",
    "lock step": "i = 0; j = 0; while i < n { i += 1; j += <<1|2>> } assert i == j",
    "lock step to the bound": "if n < 0 { return } i = 0; j = <<0|1>>; while i < n { i += 1; j += 1 } assert j == n",
    "offset": "j = i + 5; while read() { i += 1; j += <<1|2>> } assert j - i == 5",
    "double": "i = 0; j = 0; while i < n { i += 1; j += <<2|3>> } assert j == 2 * i",
    "triple to the bound": "i = 0; j = 0; while i != n { i += 1; j += <<3|2>> } assert j == 3 * n",
    "opposite": "i = 0; j = n; while i < n { i += 1; j -= <<1|2>> } assert i + j == n",
    "opposite to zero": "i = 0; j = n; while j != 0 { i += <<1|2>>; j -= 1 } assert i == n",
    "opposite stays positive": "i = 0; j = n; while i < n { assert j > 0; i += 1; j -= <<1|2>> }",
    "transfer": "t = a + b; while read() { d = read(); a += d; b -= <<d|1>> } assert a + b == t",
    "three counters": "i = 0; a = 0; b = 0; while i < n { if read() { a += 1 } else { b += <<1|2>> } i += 1 }"
    "assert a + b == i",
    "sum of three": "a = 0; b = 0; c = 0; while read() { a += 1; b += 2; c += <<3|4>> } assert a + b == c",
    "symbolic step": "i = 0; j = 0; while read() { i += k; j += <<k|n>> } assert i == j",
    "lagging": "i = 0; j = 0; while i < n { i += 1; if read() { j += <<1|2>> } } assert j <= i",
    "lagging the bound": "i = 0; j = 0; while i < n { assert j < n; i += 1; j += <<(read() > 0)|2>> }",
    "chasing": "a = 0; b = 0; while read() { if a <<<|<=>> b { a += 1 } elif b < 100 { b += 1 } } assert a <= b",
    "previous": "p = 0; i = 1; while i < n { p = i + <<0|1>>; i += 1 } assert p < i",
    "previous, exactly": "p = i - 1; while read() { p = i; i += <<1|2>> } assert p + 1 == i",
    "best index": "b = 0; i = 1; while i < n { if read() { b = i + <<0|1>> } i += 1 } assert b < i",
    "clamp": "x = 0; while read() { x += 1; if x > <<10|11>> { x = 10 } } assert x <= 10",
    "clamp both": "x = 5; while read() { x += read(); if x > 90 { x = 90 } if x < <<3|2>> { x = 3 } }"
    "assert x >= 3; assert x <= 90",
    "clamp to names": "if l > h { return } x = l; while read() { assert x >= l; assert x <= h; x += read();"
    "if x < l { x = l } elif x > h { x = h + <<0|1>> } }",
    "clamp by select": "x = 0; while read() { x += 7; x = 50 if x > <<50|51>> else x } assert x <= 50",
    "clamp by min": "x = 1; while read() { x = max(1, min(x + read(), <<9|10>>)) } assert x < 10; assert x > 0",
    "saturate": "x = 0; while read() { if read() { if x <<<|<=>> 8 { x += 1 } } elif x > 0 { x -= 1 } }"
    "assert (x >= 0) & (x <= 8)",
    "ring": "i = 0; while read() { i += <<1|2>>; if i == 7 { i = 0 } } assert i < 7",
    "ring of a name": "if n < 1 { return } i = 0; while read() { i += 1; if i <<>=|>>> n { i = 0 } assert i < n }",
    "remainder": "i = 0; while read() { i = (i + 1) % <<5|6>> } assert i < 5; assert i >= 0",
    "mask": "i = 0; while read() { assert i < 16; i = (i + 3) & <<15|31>> }",
    "toggle": "t = 0; while read() { t = <<1|2>> - t } assert t <= 1; assert t >= 0",
    "toggle by xor": "t = 0; while read() { t ^= <<1|2>> } assert t <= 1",
    "even": "i = 0; while read() { i += <<2|3>> } assert i & 1 == 0",
    "even remainder": "i = 0; while i < n { i += <<2|3>> } assert i % 2 == 0",
    "never odd": "i = 0; while read() { i += <<2|3>>; assert i != 7 }",
    "running maximum": "m = x; while read() { v = read(); if v <<>|!=>> m { m = v } } assert m >= x",
    "minimum and maximum": "l = x; h = x; while read() { v = read(); if v <<<|!=>> l { l = v + <<0|1>> }"
    "if v > h { h = v } } assert l <= h",
    "bisection": "if n < 0 { return } l = 0; h = n; while l < h { m = l + (h - l) // 2;"
    "if read() { l = m + <<1|2>> } else { h = m } } assert l == h; assert l <= n",
    "halving": "if x < 0 { return } y = x; while y > 0 { y = <<y >> 1|y + 1>>; assert y <= x }",
    "subtraction": "a = x; if a < 0 or b < 1 { return } while a >= b { a -= b + <<0|1>>; assert a <= x }"
    "assert a >= 0; assert a < b",
    "euclid": "if a < 1 or b < 1 { return } while a != b { if a > b { a -= b + <<0|1>> } else { b -= a }assert a > 0 }",
    "triangle": "i = 0; while i < n { j = 0; while j < i { j += <<1|2>> } assert j == i; i += 1 }",
    "upper triangle": "i = 0; while i < n { j = i; while j < n { assert j >= 0; j += <<1|2>> } assert j == n; i += 1 }",
    "shared counter": ORDERED + "while x < y { x += 1; while x <<<|<=>> y and read() { x += 1 } } assert x == y",
    "three deep": "i = 0; while i < n { j = 0; while j < i { k = 0; while k <<<|<=>> j { k += 1 }"
    "assert k < n - 1; j += 1 } i += 1 }",
    "nested lock step": "a = 0; b = 0; while read() { while read() { a += 1; b += <<1|2>> } } assert a == b",
    "one after another": "if n < 0 { return } i = 0; while i < n { i += 1 } j = 0; while i > 0 { i -= 1; j += <<1|2>> }"
    "assert j == n",
    "through a middle": "if a > b or b > c { return } while a < b { a += 1 } while a < c { a += <<1|2>> }assert a == c",
    "never moves": "x = s; while x < y { x += <<1|2>> } if s <= y { assert x == y }",
    "idle loop": ORDERED + "while x < y { x += <<1|2>> } z = 0; while x > y { x -= 1; z += 1 } assert z == 0",
    "alarm": "x = 0; f = 0; while read() { if x > 9 { f = 1; break } x += 1; if x > <<9|10>> { x = 0 } } assert f == 0",
    "flag of two states": "s = 0; c = 0; while read() { if s == 0 { s = 1; c += 1 } else { s = 0; c -= <<1|2>> } }"
    "assert c == s",
    "countdown beside": "if n < 0 { return } k = n; i = 0; while k > 0 { k -= 1; i += <<1|2>> } assert i == n",
    "down to a bound": "if n < 5 { return } while n != 5 { n -= <<1|2>>; assert n >= 5 }",
    "two strides": "i = 0; j = 20; while i < j { i += <<2|3>>; j -= 3 } assert i == j",
    "ten and twenty": "i = 0; j = 0; while i < 10 { i += 1; j += <<2|1>> } assert j == 20",
    "hundred down": "i = 0; j = 100; while i < 100 { i += 1; j -= <<1|2>> } assert j == 0",
    "step to either side": "if l > h { return } x = l; while read() { if x < h { x += <<1|2>> } if read() and x > l {"
    "x -= 1 } } assert x >= l; assert x <= h",
    "approach": "while x != y { if x < y { x += 1; assert x <= y } else { x -= <<1|2>>; assert x >= y } }",
    "capped step": ORDERED + "while x < y { d = 3; if u(y - x < <<3|2>>) { d = y - x } x += d } assert x == y",
    "grid": "c = 0; i = 0; while i < 4 { j = 0; while j < 5 { j += 1; c += <<1|2>> } i += 1 } assert c == 20",
    "quotient": "if a < 0 { return } q = 0; r = a; while r >= 7 { r -= 7; q += <<1|2>> } assert 7 * q + r == a",
    "swapping": "a = 1; b = 2; while read() { a, b = b, a + <<0|1>> } assert a + b == 3",
    "flag": "f = 0; while i < n { if i <<>=|>>> n - <<0|2>> { f = 1 } i += 1 } assert f == 0",
}


def variant(line, index):
    return re.sub(r"<<(.*?)\|(.*?)>>(?!>)", lambda found: found[index], line)


@pytest.mark.parametrize("name", EITHER_SIGN)
@pytest.mark.parametrize(("bits", "sign"), [(128, "s"), (32, "u")])
def test_a_proof_and_its_near_miss(name, bits, sign):
    line = EITHER_SIGN[name]
    assert set(verdicts(variant(line, 1), bits=bits, sign=sign)) == {True}
    assert set(verdicts(variant(line, 2), bits=bits, sign=sign)) != {True}


def test_flags_count_only_where_breaking_them_is_undefined():
    line = "i = 0; while i != n { i += 1 } assert i >= 0"
    assert verdicts(line, flags="nsw") == [True]
    assert verdicts(line) == [None]
    # Nothing branches on j, so it may be poison, and its frozen value may have wrapped.
    assert verdicts("j = 0; while read() { j += 1 } assert j >= 0", flags="nsw") == [None]


def test_a_step_of_two_can_wrap_past_the_bound():
    line = "i = 0; while i < <<126|127>> { i += 2; assert i >= 0 }"
    assert [verdicts(variant(line, index), bits=8) for index in (1, 2)] == [[True], [None]]


def test_signed_and_unsigned_orders_are_kept_apart():
    line = ORDERED + "while u(x < y) { x += 1 } assert x == y"
    assert verdicts(line) == [None]
    assert verdicts("if x < 0 or y < 0 { return }" + line) == [True]


def test_a_false_comparison():
    assert verdicts(ORDERED + "while x < y { x += 1 } assert x != y") == [False]


@pytest.mark.parametrize(("step", "pairs"), [(1, [("x", "y")]), (2, [])])
def test_values_that_are_equal_past_the_exit(step, pairs):
    function = lower(program(ORDERED + f"while x < y {{ x += {step} }} assert x * x"))
    facts = analyze(Invariants, function)
    found = [pair for block in function.blocks for to in block.successors for pair in facts.equalities(block, to)]
    assert [(value.name[0], other.name[0]) for value, other in found] == pairs


@pytest.mark.parametrize(("start", "flags", "count"), [("0", "", 1), ("undef", "", 0), ("0", "nsw", 0)])
def test_equal_phis_must_be_well_defined(start, flags, count):
    line = f"i = {start}; j = {start}; while i < n {{ i += 1; j = j + 3 - 2; assert j }}"
    assert len(analyze(Invariants, lower(program(line), flags=flags)).equal_phis()) == count


def test_print():
    function = lower(program(ORDERED + "while x < y { x += 1 }"))
    assert "  %x.1 <= %y.0" in Invariants().format(analyze(Invariants, function)).splitlines()
    assert Invariants().format(analyze(Invariants, lower("x = 1"))) == "no loops"


@pytest.mark.parametrize(("step", "verdict"), [(1, True), (2, False)])
def test_a_cycle_with_two_ways_in_inside_the_loop(step, verdict):
    function = passmgr.parse(f"""
        define i1 @f(i1 %c, i1 %d) {{
        entry:
          br label %head
        head:
          %i = phi i8 [ 0, %entry ], [ %j, %latch ]
          %more = icmp slt i8 %i, 9
          br i1 %more, label %fork, label %end
        fork:
          br i1 %c, label %a, label %b
        a:
          br i1 %d, label %b, label %latch
        b:
          br label %a
        latch:
          %j = add i8 %i, {step}
          br label %head
        end:
          %check = icmp eq i8 %i, 9
          ret i1 %check
        }}""").function("f")
    facts = analyze(Invariants, function)
    assert facts.decide(function.blocks[-1].instructions[0]) is verdict


def test_every_loop_of_a_long_row_is_proved():
    assert verdicts("x = read(); if x > y { x, y = y, x } while x < y { x += 1 } assert x == y;" * 60) == [True] * 60


# Running


class Undefined(Exception):
    pass


def signed(number, bits):
    return number - (number >> (bits - 1) << bits)


def truncating(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATIONS = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor", "eq", "ne", "lt", "le", "gt", "ge")},
    "and": operator.and_,
    "or": operator.or_,
    "min": min,
    "max": max,
    "shr": operator.rshift,
    "div": truncating,
    "rem": lambda a, b: a - b * truncating(a, b),
    "ext": int,
    "trunc": int,
}


def evaluate(instruction, operands):
    """None is poison."""
    name = instruction.details.predicate or getattr(instruction, "intrinsic", None) or instruction.opcode
    if name == "select":
        return None if operands[0] is None else operands[2 - operands[0]]
    if name[1:] in ("div", "rem") and not operands[1]:
        raise Undefined
    if None in operands:
        return None
    bits = instruction.operands[0].type.bits
    if (name not in OPERATIONS and name[0] in "sa") or "nsw" in instruction.flags:
        operands = [signed(each, bits) for each in operands]
    result = int((OPERATIONS.get(name) or OPERATIONS[name[1:]])(*operands))
    wrapped = result & instruction.type.mask
    if ("nsw" in instruction.flags and signed(wrapped, bits) != result) or (
        "nuw" in instruction.flags and wrapped != result
    ):
        return None
    return wrapped


def broken_facts(function, facts, chance):
    """Run it once, and give the facts that turned out false and the number that were put to the test."""
    answers, equalities, equal_phis = facts
    mask = function.arguments[0].type.mask
    values = {argument: chance.randint(0, mask) for argument in function.arguments}
    checks = []

    def value(operand):
        return operand.value if isinstance(operand, ConstantInt) else values[operand]

    source, block = None, function.entry
    for _ in range(150):
        values.update({phi: value(phi.value_from(source)) for phi in block.phis})
        checks += [(phi, values[phi] in (None, values[equal_phis[phi]])) for phi in block.phis if phi in equal_phis]
        for instruction in block.instructions[:-1]:
            if instruction.opcode == "call" and not instruction.arguments:
                values[instruction] = chance.choice([0, 1, chance.randint(0, mask), chance.randint(0, mask)])
            elif not isinstance(instruction, Phi):
                try:
                    values[instruction] = evaluate(
                        instruction, list(map(value, instruction.operands[: 3 - (instruction.opcode == "call")]))
                    )
                except Undefined:
                    return [], 0
                if answers.get(instruction) is not None:
                    checks.append((instruction, values[instruction] in (None, answers[instruction])))
        end = block.terminator
        if isinstance(end, Ret):
            break
        if isinstance(end, CondBr) and value(end.condition) is None:
            return [], 0
        source, block = block, end.targets[0 if isinstance(end, Br) else 1 - value(end.condition)]
        checks += [(one, value(one) == value(other)) for one, other in equalities[source, block]]
    return [str(subject) for subject, holds in checks if not holds], len(checks)


def random_program(chance):
    choice = chance.choice

    def term():
        return choice([*"xyijxyijn", "0", "1", str(chance.randint(-8, 7))])

    def expression():
        a, b, k = choice("xyij"), term(), choice("123")
        plain = [b, b, f"{a} + {b}", f"{a} - {b}", f"{a} + {k}", f"{a} - {k}"]
        rare = [f"{a} {sign} {choice([k, b])}" for sign in ("*", "&", "|", "^", "%", "//")] + [f"{a} >> {k}"]
        rare += [f"min({a}, {b})", f"max({a}, {b})", f"({a} if {test()} else {b})", f"({test()})", f"narrow({a})"]
        return choice([choice(plain)] * 3 + [choice(rare), choice([*rare, "read()", "read()"])])

    def test():
        text = f"{choice('xyij')} {choice(['<', '<', '<=', '>', '>=', '==', '!='])} {term()}"
        return choice([text] * 7 + [f"u({text})"])

    def condition():
        both = [f"{test()} and {test()}", f"{test()} or {test()}", f"({test()}) {choice('&|^')} ({test()})"]
        return choice([test()] * 4 + ["read()", choice(both)])

    def statement(depth):
        a, b = chance.sample("xyij", 2)
        match chance.randrange(10 if depth < 2 else 7):
            case 0 | 1 | 2:
                return f"{a} {choice('++-')}= {choice('11123')};"
            case 3:
                return f"{a} = {expression()};"
            case 4:
                return f"if {a} {choice('<>')} {(limit := term())} {{ {a} = {limit} }}"
            case 5:
                return f"assert {expression()} {choice(['<=', '>=', '==', '<'])} {expression()};"
            case 6:
                return f"if {test()} {{ {choice(['break', 'continue', f'{a}, {b} = {b}, {a}'])} }}"
            case 7 | 8:
                return f"if {condition()} {{ {statement(depth + 1)} }} else {{ {statement(depth + 1)} }}"
        return loop(depth + 1)

    def loop(depth):
        a, b = chance.sample("xyij", 2)
        order, step = choice([("<", "+"), (">", "-"), ("!=", "+"), ("<=", "+"), ("!=", "-")])
        head = choice([f"{a} {order} {b}", f"{a} {order} {b}", f"{a} {order} {term()}", condition()])
        before = choice([f"if {a} > {b} {{ {a}, {b} = {b}, {a} }}", f"{a} = {term()};", f"{a} = {b};"])
        body = " ".join(statement(depth) for _ in range(chance.randrange(3)))
        checks = " ".join(f"assert {a} {each} {choice([b, b, term()])};" for each in ("<=", ">=", "=="))
        return f"{before} while {head} {{ {body} {a} {step}= {choice('11123')}; assert {test()} }} {checks}"

    return program(" ".join(f"{name} = {expression()};" for name in chance.sample("xyij", 2)) + loop(0))


@pytest.mark.parametrize("batch", range(3))
def test_every_fact_holds_when_random_narrow_loops_run(batch):
    tested = 0
    for seed in range(40 * batch, 40 * batch + 40):
        chance = random.Random(seed)
        source, sign = random_program(chance), chance.choice("su")
        function = lower(source, bits=4, sign=sign, flags=chance.choice(["", "", f"n{sign}w"]))
        found = analyze(Invariants, function)
        facts = (
            {each: found.decide(each) for each in function.instructions() if isinstance(each, ICmp)},
            {(block, to): found.equalities(block, to) for block in function.blocks for to in block.successors},
            dict(found.equal_phis()),
        )
        for _ in range(40):
            broken, count = broken_facts(function, facts, chance)
            assert not broken, f"seed {seed}\n{source}\n{function}"
            tested += count
    assert tested > 1000


@pytest.mark.parametrize("name", EITHER_SIGN)
def test_unrelated_memory_accesses_cost_no_proof(name):
    function = lower(program(variant(EITHER_SIGN[name], 1)))
    total = function.module.add_global("total", I32)
    for block in function.blocks:
        builder = Builder.before(block.terminator)
        for _ in range(12):
            builder.store(builder.add(builder.load(I32, total), 1), total)
    facts = analyze(Invariants, function)
    assert {facts.decide(each) for each in function.instructions() if (each.name or "").startswith("check")} == {True}
