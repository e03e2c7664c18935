"""What leaves a loop, and what must stay."""

import pytest

from passmgr.testing import assert_same_behavior, optimize

NEST = """
define i32 @f(i32 %x, i32 %y) {{
entry:
  %skip = icmp eq i32 %y, 0
  br i1 %skip, label %done, label %outer
outer:
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %total, %latch ]
  br label %inner
inner:
  %j = phi i32 [ 0, %outer ], [ %j.next, %join ]
  %part = phi i32 [ %sum, %outer ], [ %total, %join ]
  %step = add i32 %x, 1
  %always = {}
  %odd = trunc i32 %j to i1
  br i1 %odd, label %then, label %join
then:
  %sometimes = mul i32 %x, %y
  br label %join
join:
  %added = phi i32 [ %sometimes, %then ], [ %always, %inner ]
  %total = add i32 %part, %added
  %j.next = add i32 %j, 1
  %more = icmp ult i32 %j.next, 3
  br i1 %more, label %inner, label %latch
latch:
  %i.next = add i32 %i, 1
  %again = icmp ult i32 %i.next, 3
  br i1 %again, label %outer, label %done
done:
  %r = phi i32 [ 0, %entry ], [ %total, %latch ]
  ret i32 %r
}}"""


def block_of(name, text):
    return next(line for line in reversed(text.partition(f"%{name} =")[0].splitlines()) if ":" in line).split(":")[0]


@pytest.mark.parametrize(
    ("operation", "home"),
    [
        ("mul i32 %step, %y", "outer.pre"),
        ("udiv i32 %step, 7", "outer.pre"),
        ("mul i32 %step, %i", "outer"),
        ("mul i32 %step, %j", "inner"),
        ("udiv i32 %step, %y", "inner"),
    ],
)
def test_an_instruction_leaves_the_loops_that_do_not_change_it_if_it_is_safe(operation, home):
    after = assert_same_behavior("hoist", NEST.format(operation), "f", [(5, 0), (5, 3), (-9, 2)])
    assert block_of("always", after) == home
    assert block_of("sometimes", after) == "then"


LOOP = """
define i32 @g(i32 %x) speculatable memory(none) nounwind willreturn !dbg !3 {{
  ret i32 %x
}}
define void @f(i32 %x, i1 %again) {attribute} !dbg !4 {{
entry:
  br label %loop
loop:
  %v = {operation}
  br i1 %again, label %loop, label %done
done:
  ret void
}}
!llvm.dbg.cu = !{{!0}}
!llvm.module.flags = !{{!2}}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{{i32 2, !"Debug Info Version", i32 3}}
!3 = distinct !DISubprogram(name: "g", unit: !0, spFlags: DISPFlagDefinition)
!4 = distinct !DISubprogram(name: "f", unit: !0, spFlags: DISPFlagDefinition)
!5 = !DILocation(line: 1, scope: !4)
"""
CALL = "call i32 @g(i32 %x), !dbg !5"


@pytest.mark.parametrize(("attribute", "home"), [("", "entry"), ("presplitcoroutine", "loop")])
def test_a_call_stays_in_a_coroutine(attribute, home):
    assert block_of("v", optimize("hoist", LOOP.format(attribute=attribute, operation=CALL))) == home


@pytest.mark.parametrize(
    ("operation", "kept"),
    [
        (CALL, True),
        ("add i32 %x, 1, !dbg !5", False),
        ("uitofp i32 %x to float, !fpmath !{float 2.5}", True),
        ("inttoptr i32 %x to ptr, !dereferenceable !{i64 4}", False),
    ],
)
def test_metadata_moves_only_if_it_holds_anywhere_or_is_required(operation, kept):
    after = optimize("hoist", LOOP.format(attribute="", operation=operation))
    assert block_of("v", after) == "entry"
    assert ("!" in after.partition("%v =")[2].splitlines()[0]) == kept


@pytest.mark.parametrize(
    ("promise", "home"),
    [("nonnull", "entry"), ("noundef", "loop"), ("dereferenceable(4)", "loop"), ("dereferenceable_or_null(4)", "loop")],
)
def test_a_call_stays_if_breaking_its_promise_is_undefined(promise, home):
    text = LOOP.format(attribute="", operation=f"call i32 @h(ptr {promise} @h)")
    declaration = "declare i32 @h(ptr) speculatable willreturn nounwind memory(none)"
    assert block_of("v", optimize("hoist", text + declaration)) == home
