"""What ami programs mean: to the interpreter, once lowered and written back, and under lli."""

import subprocess

import pytest

import passmgr
from passmgr.formats.ami import AmiFormat
from passmgr.formats.ami.interpreter import RunError, execute, numbers_in
from passmgr.formats.ami.loader import load

MAX = 2**127 - 1
MIN = -(2**127)
ERROR = "error"


def outcome(text, inputs=()):
    written = []
    try:
        for number in execute(load(text.encode(), "in.ami"), iter(inputs)):
            written.append(number)
    except RunError:
        written.append(ERROR)
    return written


def rewritten(text, passes):
    module = passmgr.parse(text, "ami")
    passmgr.PassManager(passes).run(module)
    return AmiFormat().write(module).decode()


def under_lli(tool, tmp_path, text, stdin):
    passmgr.write(passmgr.parse(text, "ami"), tmp_path / "out.ll")
    done = subprocess.run([tool("lli-22"), tmp_path / "out.ll"], input=stdin.encode(), capture_output=True)
    assert done.returncode in (0, 99), done.stderr
    return [*map(int, done.stdout.split()), *[ERROR] * bool(done.returncode)]


ARITHMETIC = [
    (-7, "/", 2, -4), (7, "/", -2, -4), (-7, "/", -2, 3), (-8, "/", 2, -4), (MIN, "/", -1, MIN),
    (-7, "%", 2, 1), (7, "%", -2, -1), (-7, "%", -2, -1), (MIN, "%", -1, 0),
    (-5, "&", 3, 3), (-5, "|", 2, -5), (-5, "^", 1, -6),
    (MAX, "+", 1, MIN), (MIN, "-", 1, MAX), (2**64, "*", 2**64, 0),
    (-7, ">>", 1, -4), (8, "<<", -2, 2), (8, ">>", -2, 32), (1, "<<", 127, MIN), (1, "<<", 128, 0), (-1, ">>", 500, -1),
    (3, "<<", MAX, 0), (-3, "<<", MIN, -1), (-3, ">>", MIN, 0),
    (-1, "<", 0, 1), (2, "<=", 2, 1), (2, ">", 2, 0), (3, ">=", 2, 1),
    (2, "==", 2, 1), (2, "!=", 2, 0), (MIN, "<", 0, 1),
]  # fmt: skip


def test_arithmetic_agrees_everywhere(tool, tmp_path):
    expected = [row[3] for row in ARITHMETIC]
    inputs = [number for a, _, b, _ in ARITHMETIC for number in (a, b)]
    reading = "@m:\n" + "".join(f"read %a\nread %b\n%r = %a {row[1]} %b\nwrite %r\n" for row in ARITHMETIC)
    literal = "@m:\n" + "".join(f"%r = {a} {op} {b}\nwrite %r\n" for a, op, b, _ in ARITHMETIC)
    assert outcome(reading, inputs) == outcome(rewritten(reading, "default"), inputs) == expected
    assert outcome(literal) == outcome(rewritten(literal, "default")) == expected
    assert under_lli(tool, tmp_path, reading, "\n".join(map(str, inputs))) == expected


PROGRAMS = {
    "no spaces": (
        "@m:%v=7\n%d=%v%3\nwrite%d\n%d=%v -1\nwrite%d\n%d=%v--1\nwrite%d\nwrite5\ngoto@x\n@x:",
        [],
        [1, 6, 8, 5],
    ),
    "literals": (f"@m: write 007\nwrite -0xfF\nwrite 1{'0' * 5000}5", [], [7, -255, 5]),
    "short forms": ("@m: %a = 3\n%b = -%a\n%c = ~%a\n%d = - -4\nwrite %b\nwrite %c\nwrite %d", [], [-3, -4, 4]),
    "names": ("@.: %1.2 = 1\n%é = 2\n%0x10 = 3\nwrite %1.2\nwrite %é\nwrite %16", [], [1, 2, 3]),
    "as Windows saves it": ("\ufeff@m:\r\n\twrite 1 ; one\rwrite 2  \r\n", [], [1, 2]),
    "an undefined label": ("@m: write 1\nbranch 0 ? @m : @nowhere", [], [1]),
    "a loop through the entry": ("@m: read %a\nwrite %a\nbranch %a ? @m : @x\n@x:", [2, 1, 0], [2, 1, 0]),
    "a phi in mid-block": (
        "@a: %d = 1\n@b: write %d\n%d = phi [2, @a] [3, @b], [4, @z],\nread %c\nbranch %c ? @b : @e",
        [1, 1, 0],
        [1, 2, 3],
    ),
    "one edge twice": ("@a: read %c\nbranch %c ? @b : @b\n@b: %d = phi [%c, @a]\nwrite %d", [4], [4]),
    "an unreachable phi": ("@a: exit\n@b: %d = phi [1, @a]\ngoto @b", [], []),
    "one pair in the entry": ("@a: %d = phi [5, @a]\nwrite %d\nread %c\nbranch %c ? @a : @e", [0], [5]),
    "two pairs in the entry": (
        "@a: write 1\n%d = phi [5, @a], [6, @b]\nbranch %d ? @a : @b\n@b: goto @a",
        [],
        [1, ERROR],
    ),
    "no pair in the entry": ("@a: write 1\n%d = phi [5, @z]", [], [1, ERROR]),
    "an unused division": ("@m: read %a\nwrite 1\n%q = 1 / %a\nwrite 2", [0], [1, ERROR]),
    "zero by zero": ("@m: read %a\n%q = %a % %a\nwrite %q", [0], [ERROR]),
    "an unused read": ("@m: write 1\nread %a", [], [1, ERROR]),
    "never assigned": ("@m: write 1\n%a = %b", [], [1, ERROR]),
    "assigned on the path taken": ("@m: read %c\nbranch %c ? @a : @b\n@a: %x = 7\n@b: write %x", [1], [7]),
    "assigned on the other path": ("@m: read %c\nbranch %c ? @a : @b\n@a: %x = 7\n@b: write %x", [0], [ERROR]),
    "a phi skips a bad operand": (
        "@m: read %c\nbranch %c ? @a : @b\n@a:\n@b: write 1\n%d = phi [%u, @a], [0, @m]",
        [0],
        [1],
    ),
    "a dead phi fails on one": (
        "@m: read %c\nbranch %c ? @a : @b\n@a:\n@b: write 1\n%d = phi [%u, @a], [0, @m]",
        [1],
        [1, ERROR],
    ),
    "a breakpoint": ("@m: brkpt !here\nread %a\nwrite %a", [3], [3]),
}


@pytest.mark.parametrize(("text", "inputs", "expected"), PROGRAMS.values(), ids=PROGRAMS)
def test_programs(text, inputs, expected, tool, tmp_path):
    assert outcome(text, inputs) == expected
    for passes in ("verify", "mem2reg", "default"):
        assert outcome(rewritten(text, passes), inputs) == expected
    assert under_lli(tool, tmp_path, text, "".join(f"{number}\n" for number in inputs)) == expected


def test_lines_of_input_that_are_not_integers_are_skipped(tool, tmp_path):
    stdin = f" +1_0 \r\n\n0x5\n1 2\n1__0\n3_\n-\n-007\n\t{2**128 + 4}\n_1\n9"
    complaints = []
    assert list(numbers_in(stdin.splitlines(), complaints.append)) == [10, -7, 4, 9]
    assert len(complaints) == 7
    assert under_lli(tool, tmp_path, "@m: read %a\nwrite %a\ngoto @m", stdin) == [10, -7, 4, 9, ERROR]


@pytest.mark.parametrize(
    ("text", "place", "message"),
    [
        ("; nothing", (1, 1), "has no block"),
        ("\x7fELF\0\0", (1, 1), "not UTF-8 text"),
        ("  write 1", (1, 3), "starts the program needs a label"),
        ("@a: exit\nwrite 1", (2, 1), "follows a terminator needs a label"),
        ("@a:\n @a:", (2, 2), "@a is defined twice"),
        ("@a :", (1, 1), "expected an instruction or '@label:', found '@a'"),
        ("@a: @b:", (1, 5), "expected an instruction, found '@b:'"),
        ("@a: write +5", (1, 11), "expected a number or a %register, found '+5'"),
        ("@a: write 0X1F", (1, 12), "expected the end of the line, found 'X1F'"),
        ("@a: %x = 1 + 2 + 3", (1, 16), "expected the end of the line"),
        ("@a: %x = 1 +", (1, 13), "found the end of the line"),
        ("@a: %x = ~ 1", (1, 10), "found '~'"),
        ("@a: brkpt ! x", (1, 11), "expected a !name"),
        ("@a: exit 0", (1, 10), "expected the end of the line"),
        ("@a: branch 1 ? @a", (1, 18), "expected ':'"),
        ("@a:\n@b: %x = 1\n%y = phi [%x, @a]", (3, 1), "%x, which is assigned earlier"),
        ("@a:\n@b: %y = phi [1, @a], [1, @a]", (2, 5), "two pairs for @a"),
        ("@a:\n@b: %y = phi [1, @a]\ngoto @b", (2, 5), "no pair for @b"),
    ],
)
def test_mistakes_are_placed(text, place, message):
    with pytest.raises(passmgr.ParseError) as caught:
        passmgr.parse(text, "ami", path="in.ami")
    assert (caught.value.path, caught.value.line, caught.value.column) == ("in.ami", *place)
    assert message in caught.value.message


def test_only_reassigned_registers_get_slots():
    text = str(passmgr.parse("@a: read %x\n%n = 0\n@b: %y = %x + 1\n%n = %n + %y\nbranch %n ? @b : @c", "ami"))
    assert "%y = add i128 %x, 1" in text
    assert [line.split()[0] for line in text.splitlines() if "alloca" in line] == ["%n"]


def test_metadata_and_breakpoint_names_are_kept():
    text = ';#!by: me\n;@!hot: yes\n@a: read %x ;%!range: "0"  é\n; a remark\nbrkpt !né\nwrite %x'
    assert rewritten(text, "default").split("\n") == [
        ";#!by: me",
        "@a:",
        "    ;@!hot: yes",
        "    read %x",
        '    ;%!range: "0" é',
        "    brkpt !né",
        "    write %x",
        "    exit",
        "",
    ]


def test_runnable_llvm_text_reads_back(tmp_path):
    passmgr.write(passmgr.parse("@a: read %x\n%y = %x % 5\nwrite %y", "ami"), tmp_path / "a.ll")
    module = passmgr.read(tmp_path / "a.ll")
    passmgr.PassManager("default").run(module)
    assert outcome(AmiFormat().write(module).decode(), [-1]) == [4]


def test_a_long_chain_of_blocks():
    text = "@m: read %x\n" + "".join(f"@b{n}: %x = %x + 1\n" for n in range(3000)) + "write %x"
    assert outcome(rewritten(text, "mem2reg"), [1]) == [3001]
