import pytest

import passmgr
from passmgr.ir import I32, I64, Add, Br, Builder, ConstantInt, Phi, verify
from passmgr.ir.folding import simplify
from passmgr.testing import assert_llvm_accepts

PRELUDE = """
declare i32 @g()
declare i32 @personality(...)
declare void @llvm.lifetime.start.p0(ptr)
"""
INVOKE = """
  %v = invoke i32 @g() to label %ok unwind label %pad
ok:
  ret i32 %v
pad:
  %e = landingpad { ptr, i32 } cleanup
  ret i32 0
"""
JOIN = """
entry:
  %slot = alloca i32
  br i1 %c, label %a, label %b
a:
  %v = add i32 1, 2
  br label %b
b:
  %p = phi i32 [ 0, %entry ], [ %v, %a ]
  %q = phi ptr [ %slot, %entry ], [ %slot, %a ]
  call void @llvm.lifetime.start.p0(ptr %slot)
  ret i32 %p
"""


def module_of(body):
    return f"{PRELUDE}\ndefine i32 @f(i1 %c) personality ptr @personality {{{body}}}"


@pytest.mark.parametrize(
    ("body", "old", "new", "message"),
    [
        (JOIN, "ret i32 %p", "ret i32 %v", "%v does not dominate this use"),
        (JOIN, "[ 0, %entry ]", "[ %v, %entry ]", "does not dominate the edge from %entry"),
        (JOIN, "[ 0, %entry ], ", "", "%entry"),
        (JOIN, "add i32 1, 2", "add i32 %v, 2", "does not dominate"),
        (JOIN, "(ptr %slot)", "(ptr %q)", "lifetime marker takes an alloca or poison"),
        (JOIN, "  %q =", "  %w = add i32 1, 1\n  %q =", "phis must come first"),
        (JOIN, "add i32 1, 2", "zext i64 1 to i32", "cannot turn i64 into i32"),
        (JOIN, "  ret i32 %p", "  br label %entry", "entry block cannot have a predecessor"),
        (INVOKE, "ret i32 0", "ret i32 %v", "only on its normal edge"),
        (INVOKE, "  ret i32 %v", "  br label %pad", "only an edge that unwinds"),
        (INVOKE, "%e = landingpad { ptr, i32 } cleanup", "", "must unwind to a landingpad"),
        (INVOKE, "  %e =", "  %w = add i32 1, 1\n  %e =", "landingpad|pad must be the first"),
    ],
)
def test_it_refuses_what_llvm_refuses(body, old, new, message):
    verify(passmgr.parse(module_of(body)))
    broken = module_of(body.replace(old, new))
    with pytest.raises(passmgr.Error, match=message):
        verify(passmgr.parse(broken))
    with pytest.raises(AssertionError):
        assert_llvm_accepts(broken)


def test_unreachable_code_may_use_itself():
    text = module_of("\n  ret i32 0\ndead:\n  %n = add i32 %n, 1\n  br label %dead\n")
    verify(passmgr.parse(text))
    assert_llvm_accepts(text)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda f: f.entry.terminator.erase(), "must end in a terminator"),
        (lambda f: Builder.at_end(f.blocks[1]).insert(Br(f.blocks[2])), "must be the last"),
        (lambda f: f.blocks[2].prepend(Phi(I32)), "no entry for the predecessor %entry"),
        (lambda f: f.blocks[2].terminator.set_operand(0, ConstantInt(I64, 0)), "returns i64"),
        (lambda f: f.blocks[2].terminator.set_operand(0, Add(*[ConstantInt(I32, 0)] * 2)), "never inserted"),
        (lambda f: f.blocks[2].terminator.set_operand(0, f.copy().blocks[2].phis[0]), "another function"),
    ],
)
def test_it_finds_a_bad_edit_and_names_the_function(edit, message):
    function = passmgr.parse(module_of(JOIN)).function("f")
    verify(function)
    edit(function)
    with pytest.raises(passmgr.VerifyError, match=f"in function @f, block %.*{message}"):
        verify(function)


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %p, i64 4, i1 0)", "void @llvm.memcpy.p0.p0.i64(ptr %p)"),
        ("void @llvm.memset.p0.i64(ptr %p, i8 0, i64 4, i1 0)", "void @llvm.memset.p0.i64(ptr %p, i9 0, i64 4, i1 0)"),
        ("i8 @llvm.smax.i8(i8 1, i8 2)", "i8 @llvm.smax.i8(i8 1, i16 2)"),
        ("i8 @llvm.abs.i8(i8 1, i1 0)", "i8 @llvm.abs.i8(i8 1)"),
        ("i8 @llvm.expect.i8(i8 1, i8 1)", "i8 @llvm.expect.i8()"),
        ("i2 @llvm.scmp.i2.i8(i8 1, i8 1)", "ptr @llvm.scmp.i2.i8(i8 1, i8 1)"),
        ("float @llvm.fabs.f32(float 1.0)", "i32 @llvm.fabs.f32(float 1.0)"),
        ("{i8, i1} @llvm.uadd.with.overflow.i8(i8 1, i8 2)", "{i8} @llvm.uadd.with.overflow.i8(i8 1, i8 2)"),
        ("void @llvm.assume(i1 true)", "void @llvm.assume(i8 1)"),
    ],
)
def test_it_checks_the_signature_of_an_intrinsic(good, bad):
    good, bad = (f"define void @f(ptr %p) {{\n  call {call}\n  ret void\n}}" for call in (good, bad))
    verify(passmgr.parse(good))
    assert_llvm_accepts(good)
    with pytest.raises(passmgr.VerifyError, match="cannot have type"):
        verify(passmgr.parse(bad))
    with pytest.raises(AssertionError):
        assert_llvm_accepts(bad)


@pytest.mark.parametrize("pointer", ["ptr", "i8*", "/* a comment */ ptr"])
def test_a_flaw_in_the_input_has_its_line_though_the_text_must_be_rewritten(pointer):
    text = f"define i8 @f(ptr %p) {{\n  %a = load i8, {pointer} %p\n  %b = add i8 %b, %a\n  ret i8 %b\n}}"
    with pytest.raises(passmgr.ParseError, match="does not dominate") as caught:
        passmgr.PassManager("dce").run(passmgr.parse(text))
    assert (caught.value.line, caught.value.column) == (3, 3)


def test_the_old_form_of_ctlz_is_accepted_and_folded():
    module = passmgr.parse("declare i8 @llvm.ctlz.i8(i8) define i8 @f() { %n = call i8 @llvm.ctlz.i8(i8 0) ret i8 %n }")
    verify(module)
    assert simplify(module.function("f").entry.instructions[0]).value == 8


@pytest.mark.parametrize("wrong", ["%late", "%first"])
def test_each_edge_of_a_wide_join_is_checked(wrong):
    def wide_join(last):
        cases = " ".join(f"i32 {n}, label %b{n}" for n in range(1, 40))
        arms = "".join(f"b{n}:\n  br label %join\n" for n in range(1, 40))
        entries = "".join(f"[ %early, %b{n} ], " for n in range(1, 39))
        return module_of(f"""
entry:
  %early = add i32 1, 2
  switch i32 %early, label %b0 [ {cases} ]
b0:
  %late = add i32 3, 4
  br label %join
{arms}join:
  %first = phi i32 {entries}[ 0, %b0 ], [ 0, %b39 ]
  %p = phi i32 {entries}[ %late, %b0 ], [ {last}, %b39 ]
  ret i32 %p
""")

    verify(passmgr.parse(wide_join("%early")))
    with pytest.raises(passmgr.VerifyError, match="does not dominate the edge from %b39"):
        verify(passmgr.parse(wide_join(wrong)))
