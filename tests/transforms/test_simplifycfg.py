import re

import pytest

from passmgr.testing import (
    assert_llvm_accepts,
    assert_same_behavior,
    assert_transforms,
    assert_unchanged,
    optimize,
    run_passes,
)

INPUTS = [(x, c) for x in range(-1, 5) for c in (0, 1)]


def function(body, rest=""):
    return f"define i8 @f(i8 %x, i1 %c) {{\nentry:\n{body}\n}}\n{rest}"


def check(before, after, rest=""):
    assert_transforms("simplifycfg", function(before, rest), function(after, rest))
    assert_llvm_accepts(optimize("simplifycfg", function(before, rest)))


def check_and_run(before, after):
    check(before, after)
    assert_same_behavior("simplifycfg", function(before), "f", INPUTS)


def stays(body, rest=""):
    assert_unchanged("simplifycfg", function(body, rest))


ENDS = "\na: ret i8 1\nb: ret i8 2"


@pytest.mark.parametrize(
    "branch",
    [
        "br i1 true, label %a, label %b",
        "br i1 %c, label %a, label %a",
        "switch i8 3, label %b [ i8 3, label %a ]",
        "switch i8 4, label %a [ i8 3, label %b ]",
        "switch i8 %x, label %a [ i8 3, label %a ]",
    ],
)
def test_a_branch_with_one_way_to_go_goes(branch):
    check_and_run(branch + ENDS, "ret i8 1")
    stays("br i1 %c, label %a, label %b" + ENDS)


def test_unreachable_cycles_go_with_their_phi_entries():
    check_and_run(
        """br label %end
        dead: %self = add i8 %self, 1  br i1 %c, label %dead, label %end
        end: %p = phi i8 [ %x, %entry ], [ %self, %dead ]  ret i8 %p""",
        "ret i8 %x",
    )


def test_a_phi_of_one_value_goes_but_not_one_of_undef_and_a_value():
    loop = """br label %loop
    loop: %p = phi i8 [ %x, %entry ], [ {}, %loop ]  br i1 %c, label %loop, label %end
    end: ret i8 %p"""
    check(loop.format("%p"), "br label %loop\nloop: br i1 %c, label %loop, label %end\nend: ret i8 %x")
    stays(loop.format("undef"))


def test_an_empty_block_is_skipped_unless_a_phi_tells_it_apart():
    join = "\nend: %p = phi i8 [ 2, %b ], [ 1, %{} ]  ret i8 %p"
    after = "br i1 %c, label %end, label %b\nb: br label %end" + join.format("entry")
    check_and_run("br i1 %c, label %a, label %b\na: br label %end\nb: br label %end" + join.format("a"), after)
    stays(after)


def test_an_empty_endless_loop_stays():
    check("br label %a\na: br label %b\nb: br label %a", "br label %a\na: br label %a")


def test_a_block_whose_address_is_taken_is_not_merged():
    stays("store ptr blockaddress(@f, %a), ptr @g  br label %a\na: ret i8 1", "@g = global ptr null")


def test_the_address_of_a_removed_block_stays_valid():
    text = function("br i1 true, label %a, label %b" + ENDS, "@g = global ptr blockaddress(@f, %b)")
    assert_llvm_accepts(optimize("simplifycfg", text))


def test_a_negated_condition_swaps_targets_and_weights():
    before = "%n = xor i1 %c, true  br i1 %n, label %a, label %b, !prof !0" + ENDS
    after = optimize("simplifycfg", function(before, '!0 = !{!"branch_weights", !"expected", i32 1, i32 2000}'))
    assert "br i1 %c, label %b, label %a, !prof !1" in after
    assert '!1 = !{!"branch_weights", !"expected", i32 2000, i32 1}' in after
    assert_llvm_accepts(after)


def test_a_phi_that_repeats_the_condition_is_the_condition():
    body = "br i1 %c, label %a, label %end\na: br label %end\nend: %p = phi i1 [ {}, %a ], [ false, %entry ]"
    result = "\n%r = zext i1 {} to i8  ret i8 %r"
    check_and_run(body.format("true") + result.format("%p"), result.format("%c"))
    stays(body.format("undef") + result.format("%p"))


CHAIN = """%is1 = icmp eq i8 %x, 1  br i1 %is1, label %a, label %second
second: %not2 = icmp ne i8 {}, 2  br i1 %not2, label %third, label %b
third: ret i8 3"""


def test_a_chain_of_tests_of_one_value_becomes_a_switch():
    after = "switch i8 {}, label %third [ i8 1, label %a  i8 2, label %b ]\nthird: ret i8 3"
    # 4 with its low bit undef is neither 1 nor 2, and yet no switch may take it.
    check_and_run(CHAIN.format("%x") + ENDS, "%0 = freeze i8 %x  " + after.format("%0") + ENDS)
    defined = "%d = freeze i8 %x\n"
    check_and_run(defined + CHAIN.format("%d").replace("%x", "%d") + ENDS, defined + after.format("%d") + ENDS)
    stays("%y = add i8 %x, 1\n" + CHAIN.format("%y") + ENDS)


def test_the_first_test_of_a_number_wins():
    before = """%is1 = icmp eq i8 %x, 1  br i1 %is1, label %a, label %second
    second: switch i8 %x, label %b [ i8 1, label %never ]
    never: ret i8 9"""
    check_and_run(before + ENDS, "switch i8 %x, label %b [ i8 1, label %a ]" + ENDS)


def test_a_chain_stays_where_a_phi_tells_its_links_apart():
    stays("""%is1 = icmp eq i8 %x, 1  br i1 %is1, label %end, label %second
    second: %is2 = icmp eq i8 %x, 2  br i1 %is2, label %end, label %b
    b: ret i8 0
    end: %p = phi i8 [ 1, %entry ], [ 2, %second ]  ret i8 %p""")


def test_ways_to_unreachable_go_but_not_past_a_call_that_may_not_return():
    check("br i1 %c, label %a, label %u\na: ret i8 1\nu: unreachable", "ret i8 1")
    check("switch i8 %x, label %u [ i8 0, label %a  i8 1, label %a ]\na: ret i8 1\nu: unreachable", "ret i8 1")
    stays("br i1 %c, label %a, label %u\na: ret i8 1\nu: call void @g()  unreachable", "declare void @g()")


def test_dropped_cases_give_their_weight_to_the_default():
    before = "switch i8 %x, label %a [ i8 0, label %a  i8 1, label %b  i8 2, label %u ], !prof !0\nu: unreachable"
    after = optimize("simplifycfg", function(before + ENDS, '!0 = !{!"branch_weights", i32 1, i32 2, i32 4, i32 8}'))
    assert '!1 = !{!"branch_weights", i32 3, i32 4}' in after
    assert_llvm_accepts(after)


def test_nothing_follows_a_call_that_never_returns():
    check("call void @g()  ret i8 1", "call void @g()  unreachable", "declare void @g() noreturn")
    stays("%r = musttail call i8 @g(i8 %x, i1 %c)  ret i8 %r", "declare i8 @g(i8, i1) noreturn")


INVOKE = """
declare i8 @g(i8) {}
declare void @{personality}()
define i8 @f() personality ptr @{personality} {{
entry:
  %r = invoke noundef i8 @g(i8 zeroext 1) [ "deopt"(i8 2) ] to label %ok unwind label %pad
ok:
  ret i8 %r
pad:
  %caught = landingpad i8 cleanup
  resume i8 %caught
}}"""


def test_an_invoke_that_cannot_unwind_becomes_a_call():
    after = optimize("simplifycfg", INVOKE.format("nounwind", personality="__gxx_personality_v0"))
    assert '%r = call noundef i8 @g(i8 zeroext 1) [ "deopt"(i8 2) ]\n  ret i8 %r\n}' in after
    assert_unchanged("simplifycfg", INVOKE.format("", personality="__gxx_personality_v0"))
    assert_unchanged("simplifycfg", INVOKE.format("nounwind", personality="__C_specific_handler"))


LOOP = """br label %head
head: %go = load volatile i1, ptr null  br i1 %go, label %body, label %end
body: %again = load volatile i1, ptr null  br i1 %again, label %latch, label %{}
latch: br label %head{}
end: ret i8 0"""
NODES = """
!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.mustprogress"}
!2 = distinct !{!2, !3}
!3 = !DILocation(line: 1, scope: !4)
!4 = distinct !DISubprogram(name: "f")"""


def test_the_hints_of_an_empty_latch_move_to_the_new_latch():
    after = optimize("simplifycfg", function(LOOP.format("end", ", !llvm.loop !0"), NODES))
    assert "br i1 %again, label %head, label %end, !llvm.loop !0" in after


def test_hints_do_not_pass_to_an_inner_loop():
    stays(LOOP.format("body", ", !llvm.loop !0"), NODES)


def test_the_source_locations_of_a_loop_change_no_code():
    plain, located = (
        optimize("simplifycfg", function(LOOP.format("body", each), NODES)) for each in ("", ", !llvm.loop !2")
    )
    assert "latch" not in plain
    assert re.sub(", !llvm.loop !2", "", located) == plain


def test_a_long_chain_becomes_one_block():
    chain = "".join(f"br label %b{n}\nb{n}:\n%v{n + 1} = add i8 %v{n}, 1\n" for n in range(3000))
    module, _ = run_passes("simplifycfg", function(f"%v0 = add i8 %x, 0\n{chain}ret i8 %v3000"))
    assert len(module.function("f").blocks) == 1


@pytest.mark.parametrize(("variables", "is_kept"), [(2, False), (201, True)])
def test_an_empty_join_stays_if_its_many_ways_in_would_each_need_many_entries(variables, is_kept):
    cases = " ".join(f"i8 {n}, label %case{n}" for n in range(100))
    lines = ["br label %loop", "loop:"]
    lines += [f"%v{n} = phi i8 [ %x, %entry ], [ %next{n}, %join ]" for n in range(variables)]
    lines += [f"%next{n} = call i8 @g(i8 %v{n})" for n in range(variables)]
    lines += [f"switch i8 %next0, label %exit [ {cases} ]"]
    lines += [f"case{n}: call i8 @g(i8 {n})\nbr label %join" for n in range(100)]
    lines += ["join: br label %loop", "exit: ret i8 0"]
    after = str(optimize("simplifycfg", function("\n".join(lines), "declare i8 @g(i8)")))
    assert ("join:" in after) == is_kept
