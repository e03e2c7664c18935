import random

import pytest

from passmgr.testing import assert_same_behavior, assert_unchanged, host_layout, optimize

LAYOUT = f'target datalayout = "{host_layout()}"\n'
DECLARATIONS = (
    LAYOUT
    + """
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.lifetime.start.p0(ptr)
@pair = global { i32, i32 } { i32 3, i32 4 }
"""
)
COPY = "call void @llvm.memcpy.p0.p0.i64(ptr {}, ptr {}, i64 {}, i1 false)"


def function(body):
    return f"{DECLARATIONS}\ndefine i32 @f(i32 %x) {{\nentry:\n{body}\n}}"


SPLIT = {
    "a chain of copies": f"""
        %a = alloca {{ i32, i32 }}
        %b = alloca [8 x i8]
        call void @llvm.lifetime.start.p0(ptr %a)
        {COPY.format("%a", "@pair", 8)}
        store i32 %x, ptr %a
        {COPY.format("%b", "%a", 8)}
        %q = getelementptr i8, ptr %b, i64 4
        %u = load i32, ptr %b
        %v = load i32, ptr %q
        %r = sub i32 %u, %v
        ret i32 %r""",
    "a fill": """
        %a = alloca [100 x i32]
        call void @llvm.memset.p0.i64(ptr %a, i8 1, i64 400, i1 false)
        %q = getelementptr [100 x i32], ptr %a, i64 0, i64 70
        %r = load i32, ptr %q
        ret i32 %r""",
    "a union": """
        %a = alloca i32
        store i32 %x, ptr %a
        %q = getelementptr i8, ptr %a, i64 1
        store i8 7, ptr %q
        %v = load float, ptr %a
        %r = bitcast float %v to i32
        ret i32 %r""",
    "a struct loaded whole": """
        %a = alloca { i8, i32 }
        %q = getelementptr { i8, i32 }, ptr %a, i32 0, i32 1
        store i32 %x, ptr %q
        %s = load { i8, i32 }, ptr %a
        %r = extractvalue { i8, i32 } %s, 1
        ret i32 %r""",
    "a select of addresses": """
        %a = alloca i32
        %b = alloca i32
        store i32 1, ptr %a
        store i32 %x, ptr %b
        %c = icmp eq i32 %x, 0
        %p = select i1 %c, ptr %a, ptr %b
        %r = load i32, ptr %p
        ret i32 %r""",
    "a phi of addresses": """
        %a = alloca i32
        store i32 %x, ptr %a
        %c = icmp eq i32 %x, 0
        br i1 %c, label %one, label %two
        one: br label %join
        two: br label %join
        join:
        %p = phi ptr [ @pair, %one ], [ %a, %two ]
        %r = load i32, ptr %p
        ret i32 %r""",
}


@pytest.mark.parametrize("name", SPLIT)
def test_the_slots_go(name):
    after = assert_same_behavior("sroa", function(SPLIT[name]), "f", [(0,), (5,), (-77777,)])
    assert "alloca" not in after and "call" not in after and "insertvalue" not in after


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("a fill", "i64 70", "i32 %x"),
        ("a fill", "i64 70", "i64 100"),
        ("a fill", "i1 false", "i1 true"),
        ("a union", "store i8", "store volatile i8"),
        ("a union", "store i8 7, ptr %q", "store ptr %q, ptr @pair"),
        ("a select of addresses", "%r =", "store i32 2, ptr %p\n%r ="),
        ("a phi of addresses", "%r =", "store i32 2, ptr %a\n%r ="),
    ],
)
def test_the_near_miss_stays(name, old, new):
    assert_unchanged("sroa", function(SPLIT[name].replace(old, new)))


def test_bits_that_a_narrow_type_ignores_are_still_copied():
    body = f"""
        %a = alloca i8
        {COPY.format("%a", "@pair", 1)}
        %bit = load i1, ptr %a
        {COPY.format("@pair", "%a", 1)}
        %r = load i32, ptr @pair
        ret i32 %r"""
    assert_same_behavior("sroa", function(body), "f", [(0,)])


def test_big_endian_bytes_come_from_the_other_end():
    body = "%a = alloca i32\nstore i32 16909060, ptr %a\n%b = load i8, ptr %a\n%r = zext i8 %b to i32\nret i32 %r"
    assert "ret i32 4" in optimize("sroa", function(body))
    assert "ret i32 1\n" in optimize("sroa", function(body).replace('"e-', '"E-'))


def test_a_variable_is_described_piece_by_piece():
    body = SPLIT["a struct loaded whole"].replace("%q =", "#dbg_declare(ptr %a, !0, !DIExpression(), !1)\n%q =")
    text = function(body) + "\n!0 = !DILocalVariable(scope: !1, type: !1)\n!1 = !DICompositeType(tag: 19, size: 64)"
    assert "#dbg_value(i32 %x, !0, !DIExpression(DW_OP_LLVM_fragment, 32, 32)" in optimize("sroa", text)


SIZES = {"i8": 1, "i16": 2, "i32": 4, "float": 4, "i64": 8, "ptr": 8, "<2 x i32>": 8, "<4 x i8>": 4, "{ i16, i16 }": 4}


def random_program(rng):
    """Copies of all types and sizes among three slots and a buffer, and then a checksum of the buffer."""
    lines = [f"%{slot} = alloca [24 x i8], align 8" for slot in "abc"]
    lines += [COPY.format("@buffer", "@seed", 24), "store i32 %x, ptr @buffer", COPY.format("%a", "@buffer", 24)]
    lines += [COPY.format("%b", "@seed", 24), "call void @llvm.memset.p0.i64(ptr %c, i8 -86, i64 24, i1 false)"]

    def address(size):
        offset = rng.randrange(0, 25 - size, rng.choice([1, 4, 4, 8]))
        lines.append(
            f"%p{len(lines)} = getelementptr i8, ptr {rng.choice(['%a', '%b', '%c', '@buffer'])}, i64 {offset}"
        )
        return f"%p{len(lines) - 1}"

    for step in range(rng.randint(2, 9)):
        type, size = rng.choice(list(SIZES.items()))
        if rng.random() < 0.3:
            size = rng.choice([0, 3, 4, 8, 16])
            lines.append(COPY.format(address(size), address(size), size).replace("memcpy", "memmove"))
        else:
            lines.append(f"%v{step} = load {type}, ptr {address(size)}, align 1")
            lines.append(f"store {type} %v{step}, ptr {address(size)}, align 1")
    lines.append("%h0 = add i32 0, 0")
    for index, slot in enumerate("abc"):
        lines += [f"%s{index} = call i32 @sum(i32 %h{index})", COPY.format("@buffer", f"%{slot}", 24)]
        lines.append(f"%h{index + 1} = call i32 @sum(i32 %s{index})")
    seed = "".join(f"\\{rng.randrange(1, 64):02X}" for _ in range(24))
    return f"""{function(chr(10).join([*lines, "ret i32 %h3"]))}
        @seed = constant [24 x i8] c"{seed}"
        @buffer = global [24 x i8] zeroinitializer, align 8
        define i32 @sum(i32 %h) {{
          %v = load <6 x i32>, ptr @buffer, align 1
          %w = mul <6 x i32> %v, <i32 3, i32 5, i32 7, i32 11, i32 13, i32 17>
          %s = call i32 @llvm.vector.reduce.add.v6i32(<6 x i32> %w)
          %m = mul i32 %h, 31
          %r = add i32 %m, %s
          ret i32 %r
        }}
        declare i32 @llvm.vector.reduce.add.v6i32(<6 x i32>)"""


def test_random_copies_give_the_same_bytes():
    results = [assert_same_behavior("sroa", random_program(random.Random(n)), "f", [(19088743,)]) for n in range(80)]
    assert sum("[24 x i8], align 8\n" not in after.partition("entry:")[2] for after in results) > 20


def test_values_that_are_each_other_in_unreachable_code_do_not_stall_it():
    text = function("""
        %a = alloca [2 x i32]
        %q = getelementptr i8, ptr %a, i64 4
        store i32 %x, ptr %q
        %r = load i32, ptr %q
        ret i32 %r
    dead:
        %u = add i32 %v, 0
        %v = add i32 %u, 0
        store i32 %u, ptr %q
        br label %dead""")
    assert "ret i32 %x" in optimize("sroa", text)


def test_slots_that_are_copied_to_each_other_at_a_shift_are_not_peeled_byte_by_byte():
    text = function(f"""
        %a = alloca [4096 x i8]
        %b = alloca [4096 x i8]
        %rest = getelementptr i8, ptr %a, i64 4
        call void @llvm.memset.p0.i64(ptr %a, i8 0, i64 4096, i1 false)
        %far = getelementptr i8, ptr %a, i64 400
        store i32 %x, ptr %far
        br label %loop
    loop:
        {COPY.format("%b", "%rest", 4092)}
        {COPY.format("%a", "%b", 4092)}
        %r = load i32, ptr %a
        %none = icmp eq i32 %r, 0
        br i1 %none, label %loop, label %end
    end:
        ret i32 %r""")
    assert assert_same_behavior("sroa", text, "f", [(5,)]).count("\n") < 500


@pytest.mark.parametrize("type", ["i32", "[2 x i32]"])
def test_a_new_lifetime_does_not_inherit_what_may_be_poison(type):
    start = "call void @llvm.lifetime.start.p0(ptr %a)"
    text = function(f"""
        %a = alloca {type}
        store i32 %x, ptr %a
        br label %again
    again:
        {start}
        %r = load i32, ptr %a
        ret i32 %r""")
    assert "ret i32 undef" in optimize("sroa", text)
    assert "ret i32 %x" in optimize("sroa", text.replace(start, ""))
