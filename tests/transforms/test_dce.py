import pytest

from passmgr.testing import assert_same_behavior, assert_transforms, assert_unchanged, optimize

LOOP = """
define i32 @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %more = add i32 %sum, %i
  %next = add i32 %i, 1
  %go = icmp slt i32 %next, %n
  br i1 %go, label %loop, label %exit
exit:
  ret i32 %i
}
"""
DECLARATIONS = """
declare i32 @pure() nounwind willreturn memory(read)
declare i32 @spins() nounwind memory(none)
declare i32 @throws() willreturn memory(none)
declare void @llvm.lifetime.start.p0(ptr)
declare void @llvm.assume(i1)
"""


def function(body):
    return f"{DECLARATIONS}\ndefine void @f(ptr %p, i1 %c) {{\n{body}\nret void\n}}"


def test_a_dead_cycle_of_phis_goes():
    after = assert_same_behavior("dce", LOOP, "f", [(0,), (5,)])
    assert "%sum" not in after and "%more" not in after


def test_a_cycle_that_is_used_stays():
    assert_unchanged("dce", LOOP.replace("ret i32 %i", "ret i32 %more"))


@pytest.mark.parametrize(
    "body",
    [
        "%v = load i32, ptr %p\n%w = sdiv i32 1, %v",
        "%v = call i32 @pure()",
        "%s = alloca i32\ncall void @llvm.lifetime.start.p0(ptr %s)",
        "call void @llvm.assume(i1 true)",
    ],
)
def test_what_has_no_effect_goes(body):
    assert_transforms("dce", function(body), function(""))


@pytest.mark.parametrize(
    "body",
    [
        "%v = load volatile i32, ptr %p",
        "%v = load atomic i32, ptr %p acquire, align 4",
        "%v = call i32 @spins()",
        "%v = call i32 @throws()",
        "%s = alloca i32\ncall void @llvm.lifetime.start.p0(ptr %s)\nstore ptr %s, ptr %p",
        "call void @llvm.assume(i1 %c)",
    ],
)
def test_what_may_have_one_stays(body):
    assert_unchanged("dce", function(body))


def test_a_debug_record_is_restated_through_a_dead_offset():
    text = function("%q = getelementptr i32, ptr %p, i64 2\n#dbg_value(ptr %q, !0, !DIExpression(), !0)") + "\n!0 = !{}"
    assert "#dbg_value(ptr %p, !0, !DIExpression(DW_OP_plus_uconst, 8, DW_OP_stack_value), !0)" in optimize("dce", text)


def test_a_debug_record_is_not_restated_in_terms_of_a_value_that_has_gone():
    text = """
    define void @f(i32 %x) {
    entry:
      br label %first
    second:
      %b = add i32 %a, 1
        #dbg_value(i32 %b, !0, !DIExpression(), !0)
      ret void
    first:
      %a = mul i32 %x, %x
      br label %second
    }
    !0 = !{}"""
    assert "#dbg_value(i32 poison, !0, !DIExpression(), !0)" in optimize("dce", text)
