"""Redundant loads, each beside the near miss that must stay."""

import itertools

import pytest

from passmgr.testing import assert_same_behavior, host_layout, optimize

LAYOUT = f'target datalayout = "{host_layout()}"\n'
PRELUDE = (
    LAYOUT
    + """
@g = global [4 x i32] [i32 1, i32 2, i32 3, i32 4]
@table = constant [2 x i32] [i32 7, i32 8]
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
define void @bump(ptr %p) {
  store volatile i32 99, ptr %p
  ret void
}
define i32 @peek(ptr %p) memory(argmem: read) nounwind willreturn {
  %v = load i32, ptr %p
  ret i32 %v
}
define i32 @main(i32 %i, i32 %j, i32 %x) {
  call void @llvm.memset.p0.i64(ptr @g, i8 3, i64 16, i1 false)
  %p = getelementptr i32, ptr @g, i32 %i
  %q = getelementptr i32, ptr @g, i32 %j
  %c = icmp slt i32 %x, 0
  %r = call i32 @f(ptr %p, ptr %q, i32 %x, i1 %c)
  ret i32 %r
}
"""
)
INPUTS = list(itertools.product([0, 1], [0, 1], [-70000, 5]))


def optimized(body, passes="gvn"):
    text = f"{PRELUDE}define i32 @f(ptr %p, ptr %q, i32 %x, i1 %c) {{\nentry:\n{body.replace('; ', chr(10))}\n}}"
    return assert_same_behavior(passes, text, "main", INPUTS).partition("define i32 @f")[2]


LOAD = "%v = load i32, ptr %p; ret i32 %v"
SUM = "%v = load i32, ptr %p; %r = add i32 %v, %w; ret i32 %r"
BRANCH = "br i1 %c, label %then, label %else; then:; {}; br label %join; else:; {}; br label %join; join:; "
PAIRS = {
    "stored": ("store i32 %x, ptr {}; " + LOAD, "%p", "%q"),
    "stored, then another store": (
        "%n = getelementptr i8, ptr %p, i64 {}; store i32 %x, ptr %p; store i32 1, ptr %n, align 1; " + LOAD,
        "4",
        "3",
    ),
    "loaded before": (
        "%s = alloca i32; %w = load i32, ptr %p; {}; " + SUM,
        "store i32 0, ptr %s",
        "call void @bump(ptr %q)",
    ),
    "congruent address": (
        "%a = getelementptr i16, ptr %p, i64 2; %w = load i32, ptr %a; %b = getelementptr i8, ptr %p, i64 {}; "
        "%v = load i32, ptr %b; %r = add i32 %v, %w; ret i32 %r",
        "4",
        "8",
    ),
    "volatile": ("store i32 %x, ptr %p; %v = load {} i32, ptr %p; ret i32 %v", "", "volatile"),
    "atomic": (
        "store {}; %v = load atomic i32, ptr %p unordered, align 4; ret i32 %v",
        "atomic i32 %x, ptr %p unordered, align 4",
        "i32 %x, ptr %p",
    ),
    "part of a store": (
        "store i32 %x, ptr %p; %n = getelementptr i8, ptr %p, i64 {}; %h = load i16, ptr %n, align 1; "
        "%v = zext i16 %h to i32; ret i32 %v",
        "2",
        "3",
    ),
    "part of a load": (
        "%w = load i32, ptr %p{}; %h = load i8, ptr %p; %v = zext i8 %h to i32; %r = add i32 %v, %w; ret i32 %r",
        ", !noundef !{}",
        "",
    ),
    "lanes of a vector": (
        "%u = insertelement <4 x i16> splat (i16 9), i16 5, i1 %c; store <4 x i16> %u, ptr %p, align 4; "
        "%n = getelementptr i8, ptr %p, i64 {}; %v = load i32, ptr %n, align 1; ret i32 %v",
        "1",
        "5",
    ),
    "filled": (
        "%b = trunc i32 %x to i8; call void @llvm.memset.p0.i64(ptr %p, i8 %b, i64 {}, i1 false); " + LOAD,
        "4",
        "3",
    ),
    "constant copied": ("call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr @table, i64 {}, i1 false); " + LOAD, "8", "2"),
    "on both paths": (BRANCH.format("store i32 1, ptr %p", "store i32 %x, ptr {}") + LOAD, "%p", "%q"),
    "through a phi": (
        BRANCH.format("store i32 1, ptr %p", "store i32 %x, ptr %q")
        + "%a = phi ptr [ %p, %then ], [ {}, %else ]; %v = load i32, ptr %a; ret i32 %v",
        "%q",
        "%p",
    ),
    "through a select": (
        "%n = getelementptr i32, ptr %p, i64 1; store i32 1, ptr %n; store i32 %x, ptr %p; "
        "%a = select i1 %c, ptr %p, ptr {}; %v = load i32, ptr %a; ret i32 %v",
        "%n",
        "%q",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", PAIRS)
def test_a_known_load_goes_and_its_near_miss_stays(name):
    body, hit, miss = PAIRS[name]
    loads = body.count("= load")
    assert optimized(body.format(hit)).count("= load") == loads - 1
    assert optimized(body.format(miss)).count("= load") == loads


@pytest.mark.parametrize(("between", "calls"), [("", 1), ("store i32 %x, ptr %q; ", 2)])
def test_calls_that_only_read_merge_while_memory_stands(between, calls):
    body = f"%a = call i32 @peek(ptr %p); {between}%b = call i32 @peek(ptr %p); %r = add i32 %a, %b; ret i32 %r"
    assert optimized(body).count("@peek") == calls


@pytest.mark.parametrize(
    ("passes", "before", "moves"),
    [("gvn", "", True), ("gvn<no-pre>", "", False), ("gvn", "call void @stop(); ", False)],
)
def test_a_load_moves_to_the_edge_that_lacks_it_only_if_it_was_sure_to_run(passes, before, moves):
    body = f"br i1 %c, label %then, label %join; then:; store i32 %x, ptr %p; br label %join; join:; {before}{LOAD}"
    text = "declare void @stop() memory(none)\ndefine i32 @f(ptr %p, i32 %x, i1 %c) {\nentry:\n" + body + "\n}"
    assert ("load" not in optimize(passes, text.replace("; ", "\n")).partition("join:")[2]) == moves


@pytest.mark.parametrize(("target", "moves"), [("%next", True), ("%q", False)])
def test_a_load_that_a_loop_never_changes_moves_out(target, moves):
    body = (
        "%next = getelementptr i32, ptr %p, i64 1; br label %loop; loop:; %n = phi i32 [ 0, %entry ], [ %m, %loop ]; "
        f"%v = load i32, ptr %p; %w = add i32 %v, %n; store i32 %w, ptr {target}; %m = add i32 %n, 1; "
        "%go = icmp ult i32 %m, 3; br i1 %go, label %loop, label %done; done:; ret i32 %w"
    )
    assert ("load" not in optimized(body).partition("loop:")[2]) == moves


def test_a_store_to_the_next_element_reaches_the_next_iteration():
    body = (
        "br label %loop; loop:; %n = phi i32 [ 0, %entry ], [ %m, %loop ]; %a = phi ptr [ %p, %entry ], [ %b, %loop ]; "
        "%v = load i32, ptr %a; %b = getelementptr i32, ptr %a, i64 1; %w = add i32 %v, %x; store i32 %w, ptr %b; "
        "%m = add i32 %n, 1; %go = icmp ult i32 %m, 2; br i1 %go, label %loop, label %done; done:; ret i32 %w"
    )
    assert "load" not in optimized(body).partition("loop:")[2]


@pytest.mark.parametrize(("second", "kept"), [(", !range !{i32 0, i32 99999999}", True), ("", False)])
def test_a_range_stays_only_if_both_loads_have_it(second, kept):
    body = f"%w = load i32, ptr %p, !range !{{i32 0, i32 99999999}}; %v = load i32, ptr %p{second}; ret i32 %v"
    assert ("!range" in optimized(body)) == kept


@pytest.mark.parametrize(("stored", "loaded", "goes"), [("ptr", "i64", True), ("i64", "ptr", False)])
def test_no_pointer_is_made_from_a_stored_integer(stored, loaded, goes):
    text = f"""
    define {loaded} @f(ptr %p, {stored} %x) {{
      store {stored} %x, ptr %p
      %v = load {loaded}, ptr %p
      ret {loaded} %v
    }}"""
    assert ("load" not in optimize("gvn", LAYOUT + text)) == goes


@pytest.mark.parametrize(("offset", "loads"), [(4, 1), (2, 2)])
def test_a_vector_load_serves_only_for_whole_lanes(offset, loads):
    body = (
        f"%w = load <2 x i32>, ptr %p, align 4; %n = getelementptr i8, ptr %p, i64 {offset}; "
        "%v = load i32, ptr %n, align 1; store <2 x i32> %w, ptr %q, align 4; ret i32 %v"
    )
    assert optimized(body).count("= load") == loads


NEIGHBOURS = """
  %wide = sext i8 %i to i64
  %at = getelementptr i8, ptr %p, i64 %wide
  %after = getelementptr i8, ptr %at, i64 1
  %n = add nsw i8 %i, 1
  %far = sext i8 %n to i64
  %next = getelementptr i8, ptr %p, i64 %far
"""


@pytest.mark.parametrize(("flag", "equal"), [("nsw", True), ("", False)])
def test_what_a_dropped_flag_said_of_an_address_is_forgotten(flag, equal):
    text = f"""
    define i8 @f(ptr %p, i8 %i, i1 %c) {{
      {NEIGHBOURS}
      br i1 %c, label %then, label %else
    then:
      store i8 1, ptr %p
      %x = load i8, ptr %next
      ret i8 %x
    else:
      %m = add {flag} i8 %i, 1
      %index = sext i8 %m to i64
      %again = getelementptr i8, ptr %p, i64 %index
      %a = load i8, ptr %after
      %b = load i8, ptr %again
      %r = sub i8 %a, %b
      ret i8 %r
    }}"""
    assert ("ret i8 0" in optimize("gvn", text)) == equal


@pytest.mark.parametrize(("arms", "goes"), [("%next %next", True), ("%next %after", False), ("%after %next", False)])
def test_a_flag_on_the_address_of_one_path_says_nothing_of_another(arms, goes):
    first, second = arms.split()
    text = f"""
    define i8 @f(ptr %p, i1 %c, i1 %d) {{
      br i1 %c, label %high, label %low
    high:
      %wrapped = getelementptr i8, ptr %p, i64 -128
      store i8 1, ptr %wrapped
      br label %fork
    low:
      %one = getelementptr i8, ptr %p, i64 1
      store i8 2, ptr %one
      br label %fork
    fork:
      %i = phi i8 [ 127, %high ], [ 0, %low ]
      {NEIGHBOURS}
      br i1 %d, label %then, label %else
    then:
      br label %join
    else:
      br label %join
    join:
      %a = phi ptr [ {first}, %then ], [ {second}, %else ]
      %v = load i8, ptr %a
      ret i8 %v
    }}"""
    assert ("load" not in optimize("gvn<no-pre>", text)) == goes
