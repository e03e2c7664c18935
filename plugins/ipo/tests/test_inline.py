"""The inliner's edit, its refusals and its cost model."""

import pytest
from passmgr_ipo import inline_call, inlining_obstacle

import passmgr
from passmgr.ir import Alloca, CallBase, Invoke, LandingPad, verify
from passmgr.testing import assert_llvm_accepts, assert_same_behavior, execute, host_layout, optimize, run_passes

LAYOUT = f'target datalayout = "{host_layout()}"\n'


def calls(function, name=None):
    found = [each for each in function.instructions() if isinstance(each, CallBase)]
    return [each for each in found if name is None or each.callee.name == name]


def inlined(text):
    """The function @f, once each of its calls of @g is inlined."""
    module = passmgr.parse(text)
    for call in calls(module.function("f"), "g"):
        inline_call(call)
    verify(module)
    assert_llvm_accepts(module)
    return module.function("f")


def remarks(text, pipeline="inline"):
    return [each.text for each in run_passes(pipeline, text)[1].remarks]


BRANCHY = """
define i32 @g(i32 %x, i32 %y) {
  %zero = icmp eq i32 %x, 0
  br i1 %zero, label %a, label %b
a:
  ret i32 %y
b:
  %q = udiv i32 %y, %x
  ret i32 %q
}
define i32 @f(i32 %x, i32 %y) {
  %r = call i32 @g(i32 X, i32 %y)
  %s = call i32 @g(i32 X, i32 %r)
  ret i32 %s
}"""


def test_the_result_comes_from_each_return():
    after = assert_same_behavior("inline", BRANCHY.replace("X", "%x"), "f", [(0, 9), (2, 9), (3, 100)])
    assert "call" not in after


def test_what_a_constant_cuts_off_is_not_copied():
    assert [str(each).strip() for each in inlined(BRANCHY.replace("X", "0")).instructions()] == ["ret i32 %y"]


@pytest.mark.parametrize("first", ["true", "false"])
def test_an_irreducible_loop_survives_pruning(first):
    text = f"""
    define i32 @g(i1 %c, i32 %n) {{
    entry:
      br i1 %c, label %a, label %b
    a:
      %i = phi i32 [ 0, %entry ], [ %j2, %b ]
      %i2 = add i32 %i, 3
      %stop = icmp ugt i32 %i2, %n
      br i1 %stop, label %out, label %b
    b:
      %j = phi i32 [ 1, %entry ], [ %i2, %a ]
      %j2 = mul i32 %j, 2
      br label %a
    out:
      ret i32 %i2
    }}
    define i32 @f(i32 %n) {{
      %r = call i32 @g(i1 {first}, i32 %n)
      ret i32 %r
    }}"""
    assert "call" not in assert_same_behavior("inline", text, "f", [(0,), (7,), (90,)])


@pytest.mark.parametrize("layout", [LAYOUT, ""])
def test_a_byval_argument_is_copied(layout):
    function = inlined(f"""{layout}
    %pair = type {{ ptr, i32 }}
    define void @g(ptr byval(%pair) align 8 %p) {{
      store i32 1, ptr %p
      ret void
    }}
    define i32 @f() {{
      %slot = alloca %pair
      store i32 5, ptr %slot
      call void @g(ptr byval(%pair) align 8 %slot)
      %v = load i32, ptr %slot
      ret i32 %v
    }}""")
    assert execute(function.module, "f") == 5


SLOT = """
declare void @use(ptr)
define void @g(i32 %n) {
  %slot = alloca i8, i32 %n
  call void @use(ptr %slot)
  ret void
}
define void @f(i32 %n) {
  br label %loop
loop:
  call void @g(i32 N)
  br label %loop
}"""


def test_a_static_slot_goes_to_the_entry_and_lives_for_one_call():
    function = inlined(SLOT.replace("N", "8"))
    assert isinstance(function.entry.first, Alloca)
    assert [each.intrinsic for each in calls(function)] == ["lifetime.start", None, "lifetime.end"]


def test_markers_take_the_form_that_the_module_has():
    function = inlined(SLOT.replace("N", "8") + "\ndeclare void @llvm.lifetime.start.p0(i64, ptr)")
    assert [len(each.arguments) for each in calls(function) if each.intrinsic] == [2, 2]


def test_a_dynamic_slot_is_freed():
    assert [each.intrinsic for each in calls(inlined(SLOT.replace("N", "%n")))] == ["stacksave", None, "stackrestore"]


def test_the_callers_later_slots_stay_static():
    function = inlined(BRANCHY.replace("X", "%x").replace("  ret i32 %s", "  %late = alloca i8\n  ret i32 %s"))
    assert [each.is_static for each in function.instructions() if isinstance(each, Alloca)] == [True]


def test_exceptions_reach_the_pad_of_the_invoke():
    function = inlined("""
    @int = external constant ptr
    declare i32 @personality(...)
    declare i32 @risky()
    declare void @safe() nounwind
    define i32 @g() personality ptr @personality {
      call void @safe()
      %a = call i32 @risky()
      %b = invoke i32 @risky() to label %ok unwind label %pad
    ok:
      ret i32 %a
    pad:
      %e = landingpad { ptr, i32 } cleanup
      resume { ptr, i32 } %e
    }
    define i32 @f() personality ptr @personality {
    entry:
      %r = invoke i32 @g() to label %ok unwind label %pad
    ok:
      ret i32 %r
    pad:
      %how = phi i32 [ 7, %entry ]
      %e = landingpad { ptr, i32 } catch ptr @int
      ret i32 %how
    }""")
    assert [isinstance(each, Invoke) for each in calls(function)] == [False, True, True]
    pads = [each for each in function.instructions() if isinstance(each, LandingPad)]
    assert [each.details.clauses for each in pads] == [("catch",), ("catch",)]
    assert "resume" not in str(function)


@pytest.mark.parametrize(("site", "kept"), [("", ""), ("tail", "tail"), ("musttail", "tail")])
def test_a_tail_mark_stays_only_under_another(site, kept):
    function = inlined(f"""
    declare void @use(ptr)
    define void @g(ptr %p) {{
      tail call void @use(ptr %p)
      ret void
    }}
    define void @f(ptr %p) {{
      {site} call void @g(ptr %p)
      ret void
    }}""")
    assert calls(function)[0].tail == kept


def test_noalias_holds_within_each_copy_but_not_between_copies():
    function = inlined("""
    define void @g(ptr noalias %p, ptr %q) {
      %v = load i32, ptr %q
      store i32 %v, ptr %p
      ret void
    }
    define void @f(ptr %a, ptr %b) {
      call void @g(ptr %a, ptr %b)
      call void @g(ptr %b, ptr %a)
      ret void
    }""")
    load, store, load2, store2 = [each for each in function.instructions() if each.opcode in ("load", "store")]
    assert load.attachment("noalias").operands == store.attachment("alias.scope").operands
    assert load2.attachment("noalias").operands == store2.attachment("alias.scope").operands
    assert load.attachment("noalias").operands != load2.attachment("noalias").operands


def test_a_pointer_that_may_be_the_noalias_one_gets_no_scope():
    function = inlined("""
    define void @g(ptr noalias %p, ptr %cell) {
      store ptr %p, ptr %cell
      %q = load ptr, ptr %cell
      store i32 1, ptr %q
      ret void
    }
    define void @f(ptr %a, ptr %b) {
      call void @g(ptr %a, ptr %b)
      ret void
    }""")
    assert function.entry.terminator.previous.attachment("noalias") is None


def test_locations_say_where_they_were_inlined():
    function = inlined("""
    define i32 @g(i32 %x) !dbg !3 {
      #dbg_value(i32 %x, !6, !DIExpression(), !7)
      %y = mul i32 %x, %x, !dbg !7
      ret i32 %y, !dbg !7
    }
    define i32 @f(i32 %x) !dbg !4 {
      %a = call i32 @g(i32 %x), !dbg !8
      %b = call i32 @g(i32 %a), !dbg !8
      ret i32 %b, !dbg !8
    }
    !llvm.dbg.cu = !{!0}
    !llvm.module.flags = !{!2}
    !0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug)
    !1 = !DIFile(filename: "a.c", directory: "")
    !2 = !{i32 2, !"Debug Info Version", i32 3}
    !3 = distinct !DISubprogram(name: "g", file: !1, type: !5, spFlags: DISPFlagDefinition, unit: !0)
    !4 = distinct !DISubprogram(name: "f", file: !1, type: !5, spFlags: DISPFlagDefinition, unit: !0)
    !5 = !DISubroutineType(types: !{})
    !6 = !DILocalVariable(name: "x", arg: 1, scope: !3)
    !7 = !DILocation(line: 2, scope: !3)
    !8 = !DILocation(line: 9, scope: !4)""")
    first, second, _ = function.instructions()
    assert [each.line for each in first.location.inlining_chain] == [2, 9]
    assert first.location.inlined_at is not second.location.inlined_at
    [record] = second.debug_records
    assert record.values == (first,)
    assert function.module.metadata.node(record.location).inlined_at is second.location.inlined_at


def pair(linkage="", callee="", body="", caller="", call=""):
    return f"""
    declare i32 @setjmp(ptr) returns_twice
    declare void @other(...)
    define {linkage} void @g(...) {callee} {{
      {body}
      ret void
    }}
    define void @f() {caller} {{
      call void (...) @g(i32 1) {call}
      ret void
    }}"""


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({"linkage": "weak"}, "may be replaced"),
        ({"linkage": "win64cc"}, "conventions"),
        ({"body": "%r = call i32 @setjmp(ptr null)"}, "returns_twice"),
        ({"body": "call void @llvm.va_start.p0(ptr null)"}, "va_start"),
        ({"body": "musttail call void (...) @other(...)"}, "musttail"),
        ({"callee": '"target-features"="+avx2"'}, "target features"),
        ({"callee": "sanitize_address"}, "sanitize_address"),
        ({"callee": "null_pointer_is_valid"}, "null"),
        ({"call": '[ "deopt"() ]'}, "bundle"),
    ],
)
def test_a_refusal_has_its_reason_and_changes_nothing(parts, reason):
    module = passmgr.parse(pair(**parts))
    verify(module)
    before = [each.revision for each in (module, *module.functions)]
    with pytest.raises(passmgr.IRError, match=reason):
        inline_call(calls(module.function("f"))[0])
    assert [each.revision for each in (module, *module.functions)] == before


@pytest.mark.parametrize(
    "parts",
    [{}, {"linkage": "linkonce_odr"}, {"callee": '"target-features"="+a"', "caller": '"target-features"="+a,+b"'}],
)
def test_near_misses_are_no_obstacle(parts):
    assert inlining_obstacle(calls(passmgr.parse(pair(**parts)).function("f"))[0]) is None


def test_the_caller_keeps_only_promises_that_hold_of_both():
    assert list(inlined(pair(callee="sspreq", caller="mustprogress ssp")).attributes) == ["sspreq"]


def sized(count, linkage="", attributes="", argument="%x", times=1, caller=""):
    steps = "\n".join(f"%v{index + 1} = mul i32 %v{index}, %v{index}" for index in range(count))
    made = "\n".join(f"%r{index} = call i32 @g(i32 {argument})" for index in range(times))
    return f"""
    define {linkage} i32 @g(i32 %v0) {attributes} {{
      {steps}
      ret i32 %v{count}
    }}
    define i32 @f(i32 %x) {caller} {{
      {made}
      ret i32 %r0
    }}"""


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        (sized(74), "@g inlined into @f: cost=335, threshold=337"),
        (sized(75), "@g not inlined into @f: cost=340, threshold=337"),
        (sized(75, attributes="inlinehint"), "@g inlined into @f: cost=340, threshold=487"),
        (sized(20, attributes="cold"), "@g not inlined into @f: cost>=50, threshold=45"),
        (sized(30, caller="optsize"), "@g not inlined into @f: cost=115, threshold=75"),
        (sized(300, argument="3"), "@g inlined into @f: cost=-35, threshold=337"),
        (sized(300, "internal"), "@g inlined into @f: cost=-13535, threshold=337"),
        (sized(100, "internal", times=2), "@g not inlined into @f: cost=465, threshold=337"),
        (sized(1, attributes="noinline"), "@g not inlined into @f: it is marked noinline"),
        (sized(300, attributes="alwaysinline"), "@g inlined into @f: it is marked alwaysinline"),
    ],
    ids=range(10),
)
def test_cost_and_threshold(text, remark):
    assert remarks(text)[0] == remark


@pytest.mark.parametrize(("weights", "verdict"), [("i32 1, i32 2000", "not inlined"), ("i32 1, i32 1", "g inlined")])
def test_a_call_on_a_rare_path_is_left(weights, verdict):
    branch = f'br i1 undef, label %rare, label %out, !prof !{{!"branch_weights", {weights}}}\nout:\nret i32 0\nrare:\n'
    assert verdict in remarks(sized(30).replace("%r0 =", branch + "%r0 ="))[0]


def test_a_cycle_of_calls_is_not_unrolled_for_ever():
    half = "define i32 @{0}(i32 %n) {{\n%z = icmp eq i32 %n, 0\nbr i1 %z, label %a, label %b\na:\nret i32 {2}\n"
    half += "b:\n%m = sub i32 %n, 1\n%r = call i32 @{1}(i32 %m)\nret i32 %r\n}}\n"
    text = half.format("even", "odd", 1) + half.format("odd", "even", 0)
    after = assert_same_behavior("cgscc(devirt<4>(inline))", text, "even", [(0,), (5,), (8,)])
    assert after.count("icmp") <= 4


def test_always_inline_works_in_optnone_code_and_removes_the_callee():
    after = optimize("always-inline", sized(3, "internal", "alwaysinline", caller="noinline optnone"))
    assert "@g" not in after
    assert "call" in optimize("always-inline", sized(3, "internal"))


def test_a_block_of_many_calls_is_inlined_whole():
    made = "\n".join(f"%v{index + 1} = call i32 @g(i32 %x, i32 %v{index})" for index in range(450))
    text = BRANCHY[: BRANCHY.index("define i32 @f")] + f"define i32 @f(i32 %x, i32 %v0) {{\n{made}\nret i32 %v450\n}}"
    assert "call" not in assert_same_behavior("inline", text, "f", [(1, 9)])


def test_members_of_a_cycle_that_become_dead_are_not_worked_on():
    link = "define {0} i32 @f{1}(i32 %n) {{\n%z = icmp eq i32 %n, 0\nbr i1 %z, label %a, label %b\na:\nret i32 {1}\n"
    link += "b:\n%m = sub i32 %n, 1\n%r = call i32 @f{2}(i32 %m)\nret i32 %r\n}}\n"
    text = "".join(link.format("internal" * bool(index), index, (index + 1) % 30) for index in range(30))
    assert assert_same_behavior("inline", text, "f0", [(0,), (17,), (64,)]).count("unreachable") >= 28


def test_a_slot_whose_size_is_computed_is_refused():
    text = """
    declare void @use(ptr)
    define void @g(i32 %n) { %wide = sext i32 %n to i64  %slot = alloca i8, i64 %wide
      call void @use(ptr %slot)  ret void }
    define void @f(i32 %n) { call void @g(i32 %n)  ret void }
    """
    assert any("dynamic alloca" in remark for remark in remarks(LAYOUT + text))


def test_a_function_that_only_resumes_brings_its_personality():
    function = inlined("""
    declare i32 @personality(...)
    define void @g({ ptr, i32 } %e) personality ptr @personality { resume { ptr, i32 } %e }
    define void @f({ ptr, i32 } %e) { call void @g({ ptr, i32 } %e)  ret void }""")
    assert function.personality.name == "personality"


@pytest.mark.parametrize(("type", "reason"), [("i8", None), ("i32", "the landing pads differ in type")])
def test_a_function_has_one_type_of_landing_pad(type, reason):
    half = "define void @{}() personality ptr @g {{\ninvoke void @g() to label %a unwind label %b\na:\nret void\n"
    half += "b:\n%e = landingpad {} cleanup\nret void\n}}\n"
    module = passmgr.parse(half.format("g", "i8") + half.format("f", type))
    assert inlining_obstacle(calls(module.function("f"))[0]) == reason


@pytest.mark.parametrize(
    ("caller", "argument", "is_refused"),
    [
        ('"target-features"="+avx2"', "<8 x float>", True),
        ('"target-features"="+avx"', "{ [1 x <8 x float>] }", True),
        ('"target-cpu"="haswell"', "<8 x float>", True),
        ('"target-cpu"="haswell" "target-features"="+avx"', "{ [8 x float] }", False),
        ('"target-features"="+popcnt"', "<8 x float>", False),
    ],
)
def test_vectors_are_passed_as_the_callee_passed_them(caller, argument, is_refused):
    body = f"call void (...) @other({argument} zeroinitializer)"
    module = passmgr.parse(pair(callee='"target-cpu"="x86-64"', body=body, caller=caller))
    assert (inlining_obstacle(calls(module.function("f"))[0]) is not None) == is_refused


def test_a_scope_that_is_named_by_a_string_is_renewed_too():
    function = inlined("""
    define void @g(ptr %p) { store i8 0, ptr %p, !alias.scope !{!0}  ret void }
    define void @f(ptr %p) { call void @g(ptr %p)  call void @g(ptr %p)  ret void }
    !0 = !{!"scope", !{!"domain"}}""")
    first, second = [each.attachment("alias.scope").operands[0] for each in function.entry.instructions[:2]]
    assert first.is_distinct and second.is_distinct and first is not second


def test_an_uncovered_alwaysinline_callee_is_finished_before_it_is_copied():
    text = """
    define i32 @f(i32 %n) {
      %p = select i1 true, ptr @always, ptr null
      %r = call i32 %p(i32 %n)
      ret i32 %r
    }
    define internal i32 @always(i32 %n) alwaysinline {
      %z = icmp eq i32 %n, 0
      br i1 %z, label %out, label %more
    out:
      ret i32 7
    more:
      %r = call i32 @emptied(i32 %n)
      ret i32 %r
    }
    define internal i32 @emptied(i32 %n) {
      %m = sub i32 %n, 1
      %r = call i32 @always(i32 %m) noinline
      ret i32 %r
    }"""
    after = passmgr.parse(optimize("cgscc(function(peephole<thorough>),inline)", text))
    assert [each.callee.name for each in calls(after.function("f"))] == ["always"]


@pytest.mark.parametrize(("place", "is_refused"), [("%r =", False), ("%s =", True)])
def test_the_entry_block_is_not_split_above_what_must_stay_in_it(place, is_refused):
    text = BRANCHY.replace("X", "%x").replace(place, f"call void (...) @llvm.localescape()\n{place}")
    assert (inlining_obstacle(calls(passmgr.parse(text).function("f"), "g")[0]) is not None) == is_refused
