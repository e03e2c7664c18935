import pytest

from passmgr.testing import assert_same_behavior, assert_unchanged, optimize

SUM = """
define i32 @f(i32 %n) {
entry:
  %i = alloca i32
  %sum = alloca i32
  %scratch = alloca i32
  store i32 0, ptr %i
  store i32 0, ptr %sum
  br label %head
head:
  %a = load i32, ptr %i
  %go = icmp slt i32 %a, %n
  br i1 %go, label %body, label %exit
body:
  store i32 %a, ptr %scratch
  %b = load i32, ptr %sum
  %c = load i32, ptr %scratch
  %d = add i32 %b, %c
  store i32 %d, ptr %sum
  %e = add i32 %a, 1
  store i32 %e, ptr %i
  br label %head
dead:
  store i32 %own, ptr %sum
  %own = load i32, ptr %sum
  br label %head
exit:
  %r = load i32, ptr %sum
  ret i32 %r
}
"""
MAYBE_SET = """
define i16 @f(i16 {} %x, i1 %c) {{
entry:
  %slot = alloca i16
  br i1 %c, label %set, label %join
set:
  store i16 %x, ptr %slot
  br label %join
join:
  %r = load i16, ptr %slot
  ret i16 %r
}}
"""


def test_only_live_phis_are_placed():
    after = assert_same_behavior("mem2reg", SUM, "f", [(0,), (1,), (10,)])
    assert after.count(" phi ") == 2 and "alloca" not in after


def test_promoting_a_pointer_frees_what_it_pointed_to():
    text = """
    define i32 @f(i32 %a) {
      %x = alloca i32
      %p = alloca ptr
      %pp = alloca ptr
      store ptr %p, ptr %pp
      %1 = load ptr, ptr %pp
      store ptr %x, ptr %1
      %2 = load ptr, ptr %p
      store i32 %a, ptr %2
      %r = load i32, ptr %x
      ret i32 %r
    }
    """
    assert "{\n  ret i32 %a\n}" in optimize("mem2reg", text)


@pytest.mark.parametrize(
    "use",
    ["%v = load volatile i32, ptr %s", "%v = load i8, ptr %s", "store ptr %s, ptr %p", "call void %p(ptr %s)"],
)
def test_a_slot_with_another_use_stays(use):
    assert_unchanged("mem2reg", f"define void @f(ptr %p) {{\n%s = alloca i32\nstore i32 1, ptr %s\n{use}\nret void\n}}")


def test_undef_gives_way_only_to_a_value_that_is_not_poison():
    assert "ret i16 %x" in optimize("mem2reg", MAYBE_SET.format("noundef"))
    assert "[ undef, %entry ], [ %x, %set ]" in optimize("mem2reg", MAYBE_SET.format(""))


@pytest.mark.parametrize(
    ("declare", "value"),
    [
        ("#dbg_declare(ptr %slot, !0, !DIExpression(), !2)", "#dbg_value(i16 {},"),
        (
            "call void @llvm.dbg.declare(metadata ptr %slot, metadata !0, metadata !DIExpression()), !dbg !2",
            "@llvm.dbg.value(metadata i16 {},",
        ),
    ],
)
def test_the_variable_follows_its_values(declare, value):
    text = MAYBE_SET.format("").replace("alloca i16", f"alloca i16\n  {declare}")
    text += """
    declare void @llvm.dbg.declare(metadata, metadata, metadata)
    !0 = !DILocalVariable(name: "v", scope: !3, type: !1)
    !1 = !DIBasicType(name: "short", size: 16)
    !2 = !DILocation(line: 1, scope: !3)
    !3 = distinct !DISubprogram(name: "f")
    """
    after = optimize("mem2reg", text)
    assert value.format("%x") in after and value.format("%slot.0") in after and "%slot," not in after


def test_an_assumption_about_a_slot_does_not_keep_it():
    text = """
    declare void @llvm.assume(i1)
    define void @f(ptr %p) {
      %s = alloca i32
      call void @llvm.assume(i1 true) [ "nonnull"(ptr %s), "nonnull"(ptr %p) ]
      ret void
    }
    """
    assert '[ "ignore"(ptr poison), "nonnull"(ptr %p) ]' in optimize("mem2reg", text)
