import pytest

from passmgr.testing import host_layout, optimize

HEAD = f"""
target datalayout = "{host_layout()}"
@k = constant [16 x i8] c"0123456789abcdef", align 8
declare void @make(ptr captures(none))
declare void @keep(ptr)
declare void @look(ptr captures(none) readonly)
"""


def copy(target, source, size=16):
    return f"call void @llvm.memcpy.p0.p0.i64(ptr align 8 {target}, ptr align 8 {source}, i64 {size}, i1 false)"


def run(*lines):
    body = "\n".join(["%a = alloca [16 x i8], align 8", "%b = alloca [16 x i8], align 8", *lines, "ret void"])
    return optimize("memcpyopt", f"{HEAD}define void @f(ptr noalias %p, ptr %q, i1 %c) {{\n{body}\n}}")


@pytest.mark.parametrize(
    ("between", "target", "is_forwarded"),
    [
        ("", "%p", True),
        ("store i8 0, ptr %q", "%p", False),
        ("store i8 0, ptr %a", "%p", False),
        ("call void @make(ptr null)", "%p", False),
        ("%r = getelementptr i8, ptr %q, i64 8", "%r", False),
    ],
)
def test_a_copy_of_a_copy_reads_the_first_source_if_that_is_unchanged_and_apart(between, target, is_forwarded):
    assert (copy(target, "%q") in run(copy("%a", "%q"), between, copy(target, "%a"))) == is_forwarded


@pytest.mark.parametrize(("filled", "fills"), [(16, 2), (8, 1)])
def test_a_copy_of_a_fill_is_a_fill_if_all_of_it_was_filled(filled, fills):
    result = run(f"call void @llvm.memset.p0.i64(ptr %a, i8 7, i64 {filled}, i1 false)", copy("%p", "%a"))
    assert result.count("call void @llvm.memset") == fills


@pytest.mark.parametrize(
    ("lines", "is_in_place"),
    [
        (["call void @make(ptr %a)", copy("%b", "%a")], True),
        (["call void @keep(ptr %a)", copy("%b", "%a")], False),
        (["call void @make(ptr %a)", "call void @look(ptr %b)", copy("%b", "%a")], False),
        (["call void @keep(ptr %b)", "call void @make(ptr %a)", copy("%b", "%a")], False),
        (["call void @make(ptr %a)", copy("%b", "%a"), "call void @look(ptr %a)"], False),
        (["call void @make(ptr %a)", copy("%p", "%a")], False),
        (["call void @make(ptr %a)", copy("%b", "%a", 8)], False),
        (
            [
                "br label %loop\nloop:",
                "call void @make(ptr %a)",
                copy("%b", "%a"),
                "call void @make(ptr %b)",
                "br i1 %c, label %loop, label %out\nout:",
            ],
            False,
        ),
    ],
)
def test_a_value_is_built_in_place_if_nobody_can_tell(lines, is_in_place):
    assert ("%a = alloca" not in run(*lines, "call void @look(ptr %b)")) == is_in_place


@pytest.mark.parametrize(("user", "is_replaced"), [("look", True), ("make", False)])
def test_a_copy_of_a_constant_that_is_only_read_is_the_constant(user, is_replaced):
    assert (f"@{user}(ptr @k)" in run(copy("%a", "@k"), f"call void @{user}(ptr %a)")) == is_replaced


@pytest.mark.parametrize(
    ("between", "last", "fills"),
    [("", 16, 1), ("", 24, 0), ("%v = load i8, ptr %q", 16, 0), ("call void @keep(ptr null) memory(none)", 16, 0)],
)
def test_stores_of_zero_become_a_fill_if_they_leave_no_gap_and_nothing_comes_between(between, last, fills):
    steps = ["%r = getelementptr i8, ptr %q, i64 8", f"%s = getelementptr i8, ptr %q, i64 {last}"]
    result = run(*steps, "store ptr null, ptr %r", "store i64 0, ptr %q, align 8", between, "store double 0.0, ptr %s")
    assert result.count("@llvm.memset.p0.i64(ptr align 8 %q, i8 0, i64 24") == fills
    assert result.count("store") == 3 - 3 * fills
