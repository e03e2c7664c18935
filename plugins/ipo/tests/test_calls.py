"""The passes that change what calls pass: `ipsccp`, `deadargelim`, `argpromotion` and `tailcallelim`."""

import pytest

import passmgr
from passmgr.testing import assert_same_behavior, assert_unchanged, execute, host_layout, optimize

LAYOUT = f'target datalayout = "{host_layout()}"\n'
INPUTS = [(0,), (1,), (5,)]


def signature(text, name="g"):
    return str(passmgr.parse(text).function(name).function_type)


def scaled(linkage="internal", second="4", more=""):
    return f"""{more}
    define {linkage} i32 @g(i32 %x, i32 %by) {{
      %four = icmp eq i32 %by, 4
      br i1 %four, label %yes, label %no
    yes:
      ret i32 1
    no:
      %r = call i32 @g(i32 %x, i32 4)
      %s = add i32 %r, %x
      ret i32 %s
    }}
    define i32 @f(i32 %x) {{
      %a = call i32 @g(i32 %x, i32 4)
      %b = call i32 @g(i32 %a, i32 {second})
      ret i32 %b
    }}"""


def test_constants_flow_in_and_out():
    after = assert_same_behavior("ipsccp", scaled(), "f", INPUTS)
    assert after.count("ret i32 1") == 2
    assert "add" not in after


@pytest.mark.parametrize("change", [{"linkage": ""}, {"second": "5"}, {"more": "@taken = global ptr @g"}])
def test_no_constant_flows_where_another_may(change):
    assert "icmp" in assert_same_behavior("ipsccp", scaled(**change), "f", INPUTS)


@pytest.mark.parametrize(("linkage", "folds"), [("", True), ("linkonce_odr", False), ("weak", False)])
def test_only_an_exact_body_gives_its_result(linkage, folds):
    text = f"define {linkage} i8 @g() {{\nret i8 3\n}}\ndefine i8 @f() {{\n%r = call i8 @g()\nret i8 %r\n}}"
    assert ("ret i8 %r" not in optimize("ipsccp", text)) == folds


def test_a_pointer_that_becomes_a_global_is_no_longer_argument_memory():
    text = """
    @v = global i32 0
    define internal void @g(ptr %p) memory(argmem: write) nounwind willreturn {
      store i32 7, ptr %p
      ret void
    }
    define i32 @f() {
      call void @g(ptr @v)
      %r = load i32, ptr @v
      ret i32 %r
    }"""
    assert "memory(write, inaccessiblemem: none)" in assert_same_behavior("ipsccp,deadargelim", text, "f", [()])


def test_the_address_of_a_threads_variable_is_no_constant():
    text = """
    @own = thread_local global i8 0
    @shared = internal global ptr undef
    define void @set() {
      store ptr @own, ptr @shared
      ret void
    }
    define ptr @get() {
      %p = load ptr, ptr @shared
      ret ptr %p
    }"""
    assert_unchanged("ipsccp", text)
    assert "load" in optimize("globalopt", text)


def passing(linkage="internal", result="0"):
    return f"""
    @sum = global i32 0
    define {linkage} i32 @g(i32 %n, i32 noundef %passed, i32 noundef %unused) {{
      store i32 %n, ptr @sum
      %z = icmp eq i32 %n, 0
      br i1 %z, label %done, label %again
    done:
      ret i32 %passed
    again:
      %r = call i32 @g(i32 0, i32 %passed, i32 %n)
      ret i32 %r
    }}
    define i32 @f(i32 %x) {{
      %r = call i32 @g(i32 %x, i32 %x, i32 noundef %x)
      ret i32 {result}
    }}"""


@pytest.mark.parametrize(("result", "left"), [("0", "void (i32)"), ("%r", "i32 (i32, i32)")])
def test_what_is_only_passed_on_is_dead(result, left):
    assert signature(assert_same_behavior("deadargelim", passing(result=result), "f", INPUTS)) == left


def test_a_public_function_keeps_its_signature_but_gets_poison():
    assert "@g(i32 %x, i32 %x, i32 poison)" in optimize("deadargelim", passing(""))
    assert_unchanged("deadargelim", passing("linkonce_odr"))


def reader(before="", argument="%slot"):
    return f"""{LAYOUT}
    define internal i32 @g(ptr %p, ptr %q, i1 %c) {{
      {before}
      %second = getelementptr i8, ptr %p, i64 4
      %v = load i32, ptr %second
      ret i32 %v
    }}
    define i32 @f(i32 %x) {{
      %slot = alloca [2 x i32]
      %field = getelementptr i32, ptr %slot, i64 1
      store i32 %x, ptr %field
      %c = icmp ne i32 %x, 0
      %maybe = select i1 %c, ptr %slot, ptr null
      %r = call i32 @g(ptr {argument}, ptr %field, i1 %c)
      ret i32 %r
    }}"""


GUARD = "br i1 %c, label %read, label %skip\nskip:\nret i32 0\nread:"


@pytest.mark.parametrize(
    ("text", "first"),
    [
        (reader(), "i32"),
        (reader(GUARD), "i32"),
        (reader(GUARD, "%maybe"), "ptr"),
        (reader("store i32 9, ptr %q"), "ptr"),
    ],
    ids=["sure", "safe", "may trap", "clobbered"],
)
def test_a_load_moves_to_the_caller_only_if_it_may(text, first):
    assert signature(assert_same_behavior("argpromotion", text, "f", INPUTS)) == f"i32 ({first}, ptr, i1)"


def recursive(after, pointer="%p"):
    return f"""
    define i32 @g(i32 %n, ptr %p) {{
    entry:
      %slot = alloca i32
      store i32 %n, ptr %slot
      %seen = load i32, ptr %p
      %z = icmp eq i32 %n, 0
      br i1 %z, label %out, label %again
    again:
      %m = sub i32 %n, 1
      %r = call i32 @g(i32 %m, ptr {pointer})
      %s = {after}
      br label %out
    out:
      %v = phi i32 [ %seen, %entry ], [ %s, %again ]
      ret i32 %v
    }}
    @two = constant i32 2
    define i32 @f(i32 %n) {{
      %r = call i32 @g(i32 %n, ptr @two)
      ret i32 %r
    }}"""


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        (recursive("mul nsw i32 %r, %n"), True),
        (recursive("and i32 %n, %r"), True),
        (recursive("sub i32 %n, %r"), False),
        (recursive("add i32 %r, %r"), False),
        (recursive("add i32 %r, %n", "%slot"), False),
    ],
    ids=range(5),
)
def test_tail_recursion_becomes_a_loop(text, loops):
    assert ("tailrecurse" in assert_same_behavior("tailcallelim", text, "f", INPUTS)) == loops


def test_the_loop_needs_no_stack():
    assert execute(optimize("tailcallelim", recursive("add i32 %r, 1")), "f", 50_000_000) == 50_000_002


@pytest.mark.parametrize(("attribute", "marks"), [("captures(none)", 1), ("", 0)])
def test_a_call_is_marked_unless_it_can_reach_a_slot(attribute, marks):
    text = f"""
    declare void @lend(ptr {attribute})
    declare void @other()
    define void @f() {{
      %slot = alloca i32
      call void @lend(ptr %slot)
      call void @other()
      ret void
    }}"""
    after = optimize("tailcallelim", text)
    assert (after.count("tail call void @other"), after.count("tail call void @lend")) == (marks, 0)


@pytest.mark.parametrize(("attributes", "folds"), [("", True), ("noinline optnone", False)])
def test_undef_is_settled_only_where_the_code_is_rewritten(attributes, folds):
    text = f"""
    @seen = global i8 0
    define i8 @g(i1 %c) {attributes} {{
    entry:
      br i1 %c, label %other, label %out
    other:
      br label %out
    out:
      %v = phi i8 [ 5, %entry ], [ undef, %other ]
      %fixed = freeze i8 %v
      store i8 %fixed, ptr @seen
      ret i8 %fixed
    }}
    define i8 @f(i1 %c) {{ %r = call i8 @g(i1 %c)  ret i8 %r }}"""
    assert ("ret i8 %r" not in optimize("ipsccp", text)) == folds


@pytest.mark.parametrize(
    ("type", "callee", "moves"),
    [
        ("float", "", True),
        ("float", '"target-features"="-sse"', False),
        ("i32", '"target-features"="-sse"', True),
        ("i32", "null_pointer_is_valid", False),
        ("i32", "sanitize_address", False),
    ],
)
def test_a_load_moves_only_to_a_caller_that_is_compiled_alike(type, callee, moves):
    text = f"""{LAYOUT}
    define internal void @g(ptr %p) {callee} {{ %v = load {type}, ptr %p  ret void }}
    define void @f(ptr %p) {{ call void @g(ptr %p)  ret void }}"""
    assert signature(optimize("argpromotion", text)) == f"void ({type if moves else 'ptr'})"


def test_a_function_in_another_address_space_keeps_its_signature():
    text = """
    define internal void @g(i8 %x) addrspace(1) { ret void }
    define void @f() { call addrspace(1) void @g(i8 1)  ret void }"""
    assert_unchanged("deadargelim", text)


def test_only_the_last_of_two_speculatable_calls_becomes_a_jump():
    text = recursive("add i32 %r, %t").replace("%s =", "%t = call i32 @g(i32 0, ptr %p)\n%s =")
    text = text.replace("ptr %p) {", "ptr %p) speculatable memory(none) nounwind willreturn {")
    assert optimize("tailcallelim", text).count("call i32 @g") == 2
