"""Each right change beside its near miss; and the cases in which less than that is known."""

import re

import pytest
from passmgr_prove import prove

import passmgr

DECLARATIONS = """
@g = global i8 0
@table = constant [4 x i8] c"\\01\\02\\04\\08"
declare void @f()
declare void @take(ptr)
declare void @peek(ptr captures(none))
declare void @use(i8)
declare i8 @pure(i8) memory(none) nounwind willreturn
declare i8 @reads() memory(read) nounwind willreturn
declare i8 @may_hang() memory(none) nounwind
declare i32 @personality(...)
declare i32 @memcmp(ptr, ptr, i64)
declare ptr @malloc(i64)
define i8 @one() {
  ret i8 1
}
"""


def check(signature, before, after, layout="e", **limits):
    """Statements are separated by semicolons."""
    text = f'target datalayout = "{layout}"\n{DECLARATIONS}'
    for name, body in (("@src", before), ("@tgt", after)):
        text += f"define {signature.replace('@', name, 1)} {{\n" + re.sub(r";|(?<=:) ", "\n", body) + "\n}\n"
    module = passmgr.parse(text)
    passmgr.ir.verify(module)
    return prove(module.function("src"), module.function("tgt"), **limits)


INVOKE = """invoke void @f() to label %ok unwind label %pad; ok: ret void;
    pad: %e = landingpad {{ptr, i32}} cleanup; {} resume {{ptr, i32}} %e"""
COUNT = """entry: br label %loop; loop: %i = phi i8 [0, %entry], [%j, %loop]; %j = add i8 %i, 1;
    %c = icmp ult i8 %j, {}; br i1 %c, label %loop, label %end; end: {}"""

# The signature, the source, a right target, and the edit of it that makes it wrong.
CASES = {
    "a global or null": (
        "i1 @(i1 %c)",
        "%p = select i1 %c, ptr @g, ptr null; %r = icmp ne ptr %p, null; ret i1 %r",
        "ret i1 %c",
        ("%c", "true"),
    ),
    "a tail call": (
        "void @()",
        "%a = alloca i8; call void @f(); call void @take(ptr %a); ret void",
        "%a = alloca i8; tail call void @f(); call void @take(ptr %a); ret void",
        ("; call void @take", "; tail call void @take"),
    ),
    "a flag": (
        "i1 @(i8 %x)",
        "%y = add nsw i8 %x, 1; %r = icmp sgt i8 %y, %x; ret i1 %r",
        "ret i1 true",
        ("true", "false"),
    ),
    "a kept nsw": (
        "i8 @(i8 %x)",
        "%y = add nsw i8 %x, 100; %r = add nsw i8 %y, 100; ret i8 %r",
        "%r = add i8 %x, -56; ret i8 %r",
        ("add", "add nsw"),
    ),
    "freeze": (
        "i1 @(i1 %c, i1 %x)",
        "%r = select i1 %c, i1 %x, i1 false; ret i1 %r",
        "%f = freeze i1 %x; %r = and i1 %c, %f; ret i1 %r",
        ("%c, %f", "%c, %x"),
    ),
    "two uses of undef": (
        "i8 @(i8 %x)",
        "%r = mul i8 %x, 2; ret i8 %r",
        "%r = shl i8 %x, 1; ret i8 %r",
        ("shl i8 %x, 1", "add i8 %x, %x"),
    ),
    "a choice of the source": ("i8 @(i8 noundef %x)", "%r = freeze i8 poison; ret i8 %r", "ret i8 %x", ("%x", "undef")),
    "a division": (
        "i8 @(i8 noundef %x, i1 %c)",
        "br i1 %c, label %a, label %b; a: %q = udiv i8 %x, 3; ret i8 %q; b: ret i8 0",
        "%q = udiv i8 %x, 3; %r = select i1 %c, i8 %q, i8 0; ret i8 %r",
        ("%r =", "%z = udiv i8 1, %x; %r ="),
    ),
    "aliasing": (
        "i8 @(ptr %p, ptr %q)",
        "store i8 1, ptr %p; store i8 2, ptr %q; %r = load i8, ptr %q; ret i8 %r",
        "store i8 1, ptr %p; store i8 2, ptr %q; ret i8 2",
        ("store i8 1, ptr %p; store i8 2, ptr %q", "store i8 2, ptr %q; store i8 1, ptr %p"),
    ),
    "noalias": (
        "i8 @(ptr noalias %p, ptr %q)",
        "store i8 1, ptr %p; store i8 2, ptr %q; %r = load i8, ptr %p; ret i8 %r",
        "store i8 2, ptr %q; store i8 1, ptr %p; ret i8 1",
        ("store i8 1, ptr %p; ", ""),
    ),
    "alignment": (
        "i8 @(ptr align 4 %p)",
        "%r = load i8, ptr %p; ret i8 %r",
        "%r = load i8, ptr %p, align 4; ret i8 %r",
        ("4", "8"),
    ),
    "bounds": (
        "void @(ptr dereferenceable(2) %p)",
        "ret void",
        "%r = load i16, ptr %p, align 1; ret void",
        ("i16", "i24"),
    ),
    "provenance": (
        "ptr @(ptr noundef %p, ptr noundef %q)",
        "ret ptr %p",
        "%c = icmp eq ptr %p, %q; %r = select i1 %c, ptr %p, ptr %p; ret ptr %r",
        ("%c, ptr %p", "%c, ptr %q"),
    ),
    "a lifetime": (
        "i8 @(i8 %x)",
        "ret i8 %x",
        """%a = alloca i8; call void @llvm.lifetime.start.p0(ptr %a); store i8 %x, ptr %a;
        %r = load i8, ptr %a; ret i8 %r""",
        ("%r =", "call void @llvm.lifetime.end.p0(ptr %a); %r ="),
    ),
    "no escape": (
        "i8 @()",
        "%a = alloca i8; call void @peek(ptr %a); store i8 1, ptr %a; call void @f(); %r = load i8, ptr %a; ret i8 %r",
        "%a = alloca i8; call void @peek(ptr %a); call void @f(); ret i8 1",
        ("ret i8 1", "%r = load i8, ptr %a; ret i8 %r"),
    ),
    "an escape": (
        "i8 @()",
        "%a = alloca i8; call void @take(ptr %a); store i8 1, ptr %a; call void @f(); %r = load i8, ptr %a; ret i8 %r",
        "%b = alloca i8; call void @take(ptr %b); store i8 1, ptr %b; call void @f(); %r = load i8, ptr %b; ret i8 %r",
        ("ret i8 %r", "ret i8 1"),
    ),
    "a store that a call sees": (
        "void @()",
        "store i8 0, ptr @g; store i8 1, ptr @g; call void @f(); store i8 2, ptr @g; ret void",
        "store i8 1, ptr @g; call void @f(); store i8 2, ptr @g; ret void",
        ("store i8 1, ptr @g; ", ""),
    ),
    "a constant table": (
        "i8 @(i8 noundef %i)",
        "%p = getelementptr inbounds i8, ptr @table, i8 %i; %r = load i8, ptr %p; ret i8 %r",
        "%r = shl i8 1, %i; ret i8 %r",
        ("shl", "add"),
    ),
    "memset": (
        "void @(ptr %p)",
        "store i16 257, ptr %p; ret void",
        "call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 2, i1 false); ret void",
        ("i64 2", "i64 1"),
    ),
    "memcpy": (
        "i8 @(ptr %p)",
        """%a = alloca i16; call void @llvm.memcpy.p0.p0.i64(ptr %a, ptr %p, i64 2, i1 false); store i8 0, ptr %p;
        %r = load i8, ptr %a; ret i8 %r""",
        "%r = load i8, ptr %p; store i8 0, ptr %p; ret i8 %r",
        ("ret i8 %r", "ret i8 0"),
    ),
    "the order of calls": (
        "void @(i1 %c)",
        """br i1 %c, label %a, label %b; a: call void @use(i8 1); call void @f(); ret void;
        b: call void @use(i8 2); call void @f(); ret void""",
        "%x = select i1 %c, i8 1, i8 2; call void @use(i8 %x); call void @f(); ret void",
        ("call void @use(i8 %x); call void @f()", "call void @f(); call void @use(i8 %x)"),
    ),
    "a pure call": (
        "i8 @(i8 noundef %x)",
        "%a = call noundef i8 @pure(i8 %x); call void @f(); %b = call noundef i8 @pure(i8 %x); ret i8 %b",
        "%a = call noundef i8 @pure(i8 %x); call void @f(); ret i8 %a",
        ("i8 %x)", "i8 0)"),
    ),
    "a call that reads": (
        "i8 @()",
        "%a = call i8 @reads(); store i8 1, ptr @g; %b = call i8 @reads(); ret i8 %b",
        "store i8 1, ptr @g; %b = call i8 @reads(); ret i8 %b",
        ("store i8 1, ptr @g; %b = call i8 @reads()", "%b = call i8 @reads(); store i8 1, ptr @g"),
    ),
    "a call that may not return": (
        "void @()",
        "%a = call i8 @may_hang(); %b = call i8 @may_hang(); ret void",
        "%a = call i8 @may_hang(); ret void",
        ("%a = call i8 @may_hang(); ", ""),
    ),
    "an invoke": (
        "void @() personality ptr @personality",
        INVOKE.format(""),
        "call void @f(); ret void",
        ("@f()", "@f() nounwind"),
    ),
    "a cleanup": (
        "void @() personality ptr @personality",
        INVOKE.format("store i8 0, ptr @g; store i8 1, ptr @g;"),
        INVOKE.format("store i8 1, ptr @g;"),
        ("store i8 1, ptr @g;", ""),
    ),
    "a zero's sign": (
        "half @(half noundef %x)",
        "%r = fadd half %x, -0.0; ret half %r",
        "ret half %x",
        ("ret half %x", "%r = fadd half %x, 0.0; ret half %r"),
    ),
    "nnan": ("i1 @(float %x)", "%r = fcmp nnan oeq float %x, %x; ret i1 %r", "ret i1 true", ("true", "false")),
    "lanes": (
        "i8 @(<2 x i8> %v)",
        """%s = shufflevector <2 x i8> %v, <2 x i8> poison, <2 x i32> <i32 1, i32 0>;
        %r = extractelement <2 x i8> %s, i8 0; ret i8 %r""",
        "%r = extractelement <2 x i8> %v, i8 1; ret i8 %r",
        ("extractelement <2 x i8> %v, i8 1", "extractelement <2 x i8> %v, i8 0"),
    ),
    "a loop that ends": ("i8 @()", COUNT.format(50, "ret i8 %j"), "ret i8 50", ("50", "49")),
    "memcmp": (
        "i1 @(ptr noalias %p, i8 noundef %a, i8 noundef %b)",
        """store i8 %a, ptr %p; store i8 %b, ptr @g; %c = call i32 @memcmp(ptr %p, ptr @g, i64 1);
        %r = icmp slt i32 %c, 0; ret i1 %r""",
        "store i8 %a, ptr %p; store i8 %b, ptr @g; %r = icmp ult i8 %a, %b; ret i1 %r",
        ("ult", "slt"),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_right_change_and_its_near_miss(name):
    signature, before, after, (old, new) = CASES[name]
    right, wrong = check(signature, before, after), check(signature, before, after.replace(old, new))
    assert (right.verdict, wrong.verdict) == ("correct", "wrong"), (right.reason, wrong.reason)


@pytest.mark.parametrize(("layout", "first"), [("e", 2), ("E", 1), ("E-p:32:32", 1)])
def test_bytes_are_in_the_order_of_the_layout(layout, first):
    before = "%a = alloca i16; store i16 258, ptr %a; %r = load i8, ptr %a; ret i8 %r"
    verdicts = [check("i8 @()", before, f"ret i8 {byte}", layout).verdict for byte in (first, 3 - first)]
    assert verdicts == ["correct", "wrong"]


def test_a_loop_that_is_wrong_only_late_is_never_correct():
    before, after = COUNT.format("%n", "ret i8 %j"), COUNT.format("%n", "%r = and i8 %j, 63; ret i8 %r")
    result = check("i8 @(i8 noundef %n)", before, after)
    assert (result.verdict, result.reason) == ("bounded", "no loop takes more than 4 turns")
    assert check("i8 @(i8 noundef %n)", before, after, turns=64).verdict == "wrong"


def test_a_cycle_with_two_ways_in_is_followed():
    before = """entry: br i1 %c, label %a, label %b; a: %x = phi i8 [0, %entry], [%y, %b]; %t = icmp eq i8 %x, 0;
        br i1 %t, label %b, label %end; b: %y = phi i8 [1, %entry], [2, %a]; br label %a; end: ret i8 %x"""
    after = "%r = select i1 %c, i8 2, i8 1; ret i8 %r"
    assert check("i8 @(i1 %c)", before, after).verdict == "correct"
    assert check("i8 @(i1 %c)", before, after.replace("2", "0")).verdict == "wrong"


@pytest.mark.parametrize(
    ("signature", "before", "after", "reason"),
    [
        ("i8 @()", "%r = call i8 @one(); ret i8 %r", "ret i8 1", "facts about other functions"),
        ("void @()", "%p = call ptr @malloc(i64 1); ret void", "ret void", "@malloc"),
        ("i8 @(ptr %p)", "%r = load volatile i8, ptr %p; ret i8 %r", "ret i8 0", "volatile"),
        (
            "half @(half %x)",
            "%r = fdiv fast half %x, 3.0; ret half %r",
            "%r = fmul fast half %x, 0xH3555; ret half %r",
            "fast-math",
        ),
        ("x86_fp80 @(x86_fp80 %x)", "%r = fadd x86_fp80 %x, %x; ret x86_fp80 %r", "ret x86_fp80 %x", "x86_fp80"),
        ("void @(<vscale x 1 x i8> %x)", "ret void", "unreachable", "vscale"),
        ("i1 @(ptr %p)", "%a = alloca i8; %r = icmp eq ptr %a, %p; ret i1 %r", "ret i1 false", "address of an alloca"),
    ],
)
def test_what_is_not_known_says_why(signature, before, after, reason):
    result = check(signature, before, after)
    assert result.verdict == "unknown" and reason in result.reason


def test_a_pure_call_of_equal_arguments_is_not_called_wrong():
    before = """%a = call i8 @pure(i8 0); %b = and i8 %a, %a; %x = call i8 @pure(i8 %a); %y = call i8 @pure(i8 %b);
        %r = icmp eq i8 %x, %y; ret i1 %r"""
    assert check("i1 @()", before, "ret i1 true").verdict == "bounded"


def test_the_body_of_a_callee_can_show_a_change_wrong():
    assert check("i8 @()", "%r = call i8 @one(); ret i8 %r", "ret i8 2").verdict == "wrong"


TYPED = """
define i32 @src(ptr %p, ptr %q) {
  store i32 1, ptr %p, !tbaa !3
  store float 0.0, ptr %q, !tbaa !4
  %r = load i32, ptr %p, !tbaa !3
  ret i32 %r
}
define i32 @tgt(ptr %p, ptr %q) {
  store i32 1, ptr %p, !tbaa !3
  store float 0.0, ptr %q, !tbaa !4
  ret i32 1
}
!0 = !{!"root"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
"""


def test_a_change_that_rests_on_tbaa_is_not_called_wrong():
    assert prove(*passmgr.parse(TYPED).definitions).verdict == "unknown"
    assert prove(*passmgr.parse(re.sub(", !tbaa !.", "", TYPED)).definitions).verdict == "wrong"


def test_the_budget_gives_the_same_answer_each_time():
    before = "%a = udiv i32 %x, %y; %r = udiv i32 %a, %z; ret i32 %r"
    after = "%a = udiv i32 %x, %z; %r = udiv i32 %a, %y; ret i32 %r"
    signature = "i32 @(i32 noundef %x, i32 noundef %y, i32 noundef %z)"
    results = {check(signature, before, after, budget=50) for _ in range(2)}
    assert [(each.verdict, each.reason) for each in results] == [("unknown", "the solver used up its budget")]


def test_a_counterexample_shows_inputs_memory_and_where_the_sides_part():
    before = "%v = load i8, ptr %p; %r = or i8 %v, %x; ret i8 %r"
    result = check("i8 @(ptr %p, i8 %x)", before, before.replace("or", "or disjoint"))
    assert result.reason == "%r is poison, but was 1"
    assert "%x = 1\n" in result.counterexample and "i8 at object1 = 1\n" in result.counterexample
