"""Dead stores, each beside the near miss that must stay."""

import pytest

from passmgr.testing import assert_same_behavior, assert_unchanged, host_layout, optimize, run_passes

LAYOUT = f'target datalayout = "{host_layout()}"\n'
DECLARATIONS = (
    LAYOUT
    + """
@g = global i32 0
@h = global i32 0
declare void @any()
declare void @use(ptr)
declare void @look(ptr captures(none))
declare void @free(ptr)
declare i32 @setjmp(ptr) returns_twice
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.lifetime.end.p0(ptr)
define ptr @or_null(ptr %a, i1 %c) {
  %r = select i1 %c, ptr %a, ptr null
  ret ptr %r
}
"""
)
START, END = "call void @llvm.lifetime.start.p0(ptr %x)", "call void @llvm.lifetime.end.p0(ptr %x)"


def fill(pointer, size, byte=0):
    return f"call void @llvm.memset.p0.i64(ptr {pointer}, i8 {byte}, i64 {size}, i1 false)"


def copy(target, source, size):
    return f"call void @llvm.memcpy.p0.p0.i64(ptr {target}, ptr {source}, i64 {size}, i1 false)"


def writes(text):
    lines = (line.partition(";")[0].strip() for line in text.splitlines())
    return [line.partition(", align")[0] for line in lines if line.startswith(("store", "call void @llvm.mem"))]


def check(*body, policy="precise", attribute=""):
    """A line that begins with `-` must go."""
    parameters = "ptr %p, ptr %q, i1 %c, i64 %n, ptr byval(i32) %own"
    header = f"define void @f({parameters}) {attribute} personality ptr @any {{\nentry:\n"
    before = DECLARATIONS + header + "\n".join(line.lstrip("-") for line in body) + "\nret void\n}\n"
    after = optimize("dse", before, settings={"escape": {"policy": policy}})
    assert writes(after) == writes("\n".join(line for line in body if not line.startswith("-")))
    return after


def mark(goes, line):
    return f"-{line}" if goes else line


@pytest.mark.parametrize("policy", ["precise", "conservative"])
def test_precise_removes_a_store_to_a_group_and_conservative_must_keep_it(policy):
    check(
        "%x = alloca i32",
        "%y = alloca i32",
        "%either = select i1 %c, ptr %x, ptr %y",
        mark(policy == "precise", "store i32 5, ptr %either"),
        "call void @any()",
        policy=policy,
    )


@pytest.mark.parametrize(
    ("between", "goes"),
    [
        ("", True),
        ("store i32 7, ptr %q", True),
        ("%f = getelementptr i8, ptr %p, i64 4\n%v = load i32, ptr %f", True),
        ("%f = getelementptr i8, ptr %p, i64 3\n%v = load i32, ptr %f", False),
        ("%v = load i32, ptr %q", False),
        ("call void @any() memory(none) nounwind willreturn", True),
        ("call void @any() memory(write) nounwind willreturn", True),
        ("call void @any() memory(none) willreturn", False),
        ("call void @any() memory(none) nounwind", False),
        ("call void @any() memory(read) nounwind willreturn", False),
        ("call void @use(ptr byval(i32) %p) memory(none) nounwind willreturn", False),
        ("fence release", False),
        ("store atomic i32 1, ptr %q release, align 4", False),
        ("%v = atomicrmw add ptr %q, i32 1 monotonic", False),
        ("%v = call i32 @setjmp(ptr %q) memory(none) nounwind willreturn", False),
        ("br i1 %c, label %a, label %b\na:\nbr label %b\nb:", True),
        ("br i1 %c, label %a, label %b\na:\nret void\nb:", False),
        ("br label %a\na:\nstore i32 3, ptr %q\nbr i1 %c, label %a, label %b\nb:", True),
    ],
)
def test_overwritten_through_a_foreign_pointer(between, goes):
    check(mark(goes, "store i32 1, ptr %p"), between, "store i32 2, ptr %p")


@pytest.mark.parametrize("store", ["store volatile i32 1, ptr %p", "store atomic i32 1, ptr %p unordered, align 4"])
def test_volatile_and_atomic_stores_stay(store):
    check(store, "store i32 2, ptr %p")


@pytest.mark.parametrize(("second", "goes"), [("i32", True), ("i16", False)])
def test_overwritten_in_pieces(second, goes):
    check(
        mark(goes, fill("%p", 8)),
        "store i32 1, ptr %p",
        "%v = load i32, ptr %p",
        "%f = getelementptr i8, ptr %p, i64 4",
        f"store {second} 2, ptr %f",
    )


@pytest.mark.parametrize(("length", "goes"), [("%n", True), ("8", False)])
def test_a_length_that_is_no_constant(length, goes):
    check(mark(goes, fill("%p", "%n")), fill("%p", length, 1))


@pytest.mark.parametrize(
    ("after", "goes"), [("", True), (END + "\ncall void @any()", True), ("call void @any()", False)]
)
def test_an_escaped_local_dies_at_its_end(after, goes):
    check("%x = alloca i32", START, "call void @use(ptr %x)", mark(goes, "store i32 1, ptr %x"), after)


@pytest.mark.parametrize(("after", "goes"), [("call void @any()", True), ("call void @look(ptr %x)", False)])
def test_a_private_local_is_read_only_through_its_address(after, goes):
    check("%x = alloca i32", mark(goes, "store i32 1, ptr %x"), after)


def test_a_landing_pad_reads_a_local():
    check(
        "%x = alloca i32",
        "store i32 1, ptr %x",
        "invoke void @any() to label %ok unwind label %pad",
        "pad:\n%e = landingpad { ptr, i32 } cleanup\ncall void @look(ptr %x)\nresume { ptr, i32 } %e",
        "ok:",
        "-store i32 2, ptr %x",
    )


def test_what_outlives_the_function_stays():
    check("store i32 1, ptr @g", "store i32 1, ptr %p", "-store i32 1, ptr %own")
    check("%x = alloca i32", "%e = select i1 %c, ptr %x, ptr @g", "store i32 1, ptr %e")
    check("store i32 1, ptr @g", "br label %a\na:\nbr label %a\nb:")


@pytest.mark.parametrize(
    ("call", "goes"), [("@free(ptr %p)", True), ("@free(ptr %q)", False), ("@free(ptr %p) nobuiltin", False)]
)
def test_before_free(call, goes):
    check("%f = getelementptr i8, ptr %p, i64 %n", mark(goes, "store i32 1, ptr %f"), f"call void {call}")


def test_a_chain_of_copies_and_its_slots_go():
    after = check(
        "%x = alloca i64\n%y = alloca i64\n%z = alloca ptr",
        START,
        "-store ptr %x, ptr %z",
        "-store i64 1, ptr %x",
        "-" + copy("%y", "%x", 8),
        "call void @any()",
        END,
    )
    assert "alloca" not in after


def test_a_long_run_of_unread_stores_needs_no_budget():
    body = [f"%e{i} = getelementptr i8, ptr %x, i64 {i}\nstore i8 1, ptr %e{i}" for i in range(400)]
    check("%x = alloca [400 x i8]", "call void @look(ptr %x)", *(f"-{lines}" for lines in body))


@pytest.mark.parametrize(("between", "goes"), [("store i32 1, ptr @h", True), ("store i32 1, ptr %q", False)])
def test_storing_back_and_storing_again(between, goes):
    check("%v = load i32, ptr @g", between, mark(goes, "store i32 %v, ptr @g"))
    check("store i32 5, ptr @g", "%v = load i32, ptr @g", between, mark(goes, "store i32 5, ptr @g"))


def test_just_one_of_two_equal_stores_goes():
    check("store i32 5, ptr %p", "-store i32 5, ptr %p")


def test_a_new_lifetime_forgets_the_value():
    use = "call void @look(ptr readonly %x)"
    check("%x = alloca i32", START, "store i32 5, ptr %x", use, END, START, "store i32 5, ptr %x", use)


@pytest.mark.parametrize(
    ("store", "goes"),
    [("i32 0", True), ("ptr null", True), ("i32 1", False), ("i128 0", False), ("float -0.000000e+00", False)],
)
def test_a_store_of_what_a_fill_wrote(store, goes):
    check(fill("%p", 16), "%f = getelementptr i8, ptr %p, i64 4", mark(goes, f"store {store}, ptr %f"))


LOOP = """
define i32 @f(i64 %n) {{
entry:
  %a = alloca [9 x i32]
  store [9 x i32] zeroinitializer, ptr %a
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %j, %body ]
  %p = getelementptr i32, ptr %a, i64 %i
  %q = getelementptr i32, ptr %p, i64 1
  {head}
  %done = icmp eq i64 %i, %n
  br i1 %done, label %end, label %body
body:
  {body}
  %j = add i64 %i, 1
  br label %loop
end:
  %v = load i32, ptr {result}
  ret i32 %v
}}
"""


@pytest.mark.parametrize(
    ("head", "body", "result"),
    [
        ("store i32 1, ptr %p", "store i32 2, ptr %p", "%a"),
        ("", "store i32 2, ptr %q", "%p"),
    ],
)
def test_one_pointer_value_in_different_iterations(head, body, result):
    text = LOOP.format(head=head, body=body, result=result)
    assert_same_behavior("dse", text, "f", [(0,), (1,), (5,)])
    assert_unchanged("dse", text)


def test_an_address_that_the_loop_does_not_change():
    check(
        "br label %a\na:",
        "%f = getelementptr i8, ptr %p, i64 4",
        "-store i32 1, ptr %f",
        "br i1 %c, label %a, label %b\nb:",
        "store i32 2, ptr %f",
    )


def test_a_remark_says_why():
    module, report = run_passes("dse", "define void @f() {\n%x = alloca i32\nstore i32 1, ptr %x\nret void\n}")
    assert [remark.text for remark in report.remarks] == ["nothing can read this store"]
    assert "alloca" not in str(module)


@pytest.mark.parametrize(
    ("between", "goes"),
    [
        ("call void @any()", True),
        ("store ptr %m, ptr %q", False),
        ("call void @look(ptr %m)", False),
        ("%e = select i1 %c, ptr %m, ptr %q\ncall void @look(ptr %e)", False),
    ],
)
def test_new_memory_that_nobody_keeps(between, goes):
    check("%m = call noalias ptr %p()", mark(goes, "store i32 1, ptr %m"), between)


def test_a_store_of_another_type_in_between_makes_a_repeated_store_matter():
    assert_unchanged(
        "dse",
        """
        define i32 @f(ptr %p, ptr %q) {
          %v = load i32, ptr %p, align 4, !tbaa !3
          store float 1.000000e+00, ptr %q, align 4, !tbaa !4
          store i32 %v, ptr %p, align 4, !tbaa !3
          ret i32 %v
        }
        !0 = !{!"root"}
        !1 = !{!"int", !0, i64 0}
        !2 = !{!"float", !0, i64 0}
        !3 = !{!1, !1, i64 0}
        !4 = !{!2, !2, i64 0}
        """,
    )


def test_a_bundle_on_a_fill_may_read_anything():
    check("store i32 1, ptr @g", fill("@h", 4) + ' [ "deopt"() ]', "store i32 2, ptr @g")
    check("-store i32 1, ptr @g", fill("@h", 4), "store i32 2, ptr @g")


@pytest.mark.parametrize(("attribute", "goes"), [("", True), ("null_pointer_is_valid", False)])
def test_a_store_that_may_be_to_address_zero(attribute, goes):
    store = mark(goes, "store i32 1, ptr %e")
    check("%x = alloca i32", "%e = call ptr @or_null(ptr %x, i1 %c)", store, attribute=attribute)
    check("%e = load ptr, ptr %p", store, "call void @free(ptr %e)", attribute=attribute)
