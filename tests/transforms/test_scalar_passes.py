"""early-cse, sink, and the passes that lower hints and questions."""

import pytest

from passmgr.testing import host_layout, optimize

HEAD = f'target datalayout = "{host_layout()}"\ndeclare void @g(i32)\n'


def run(passes, body):
    return optimize(passes, HEAD + "define i32 @f(i1 %c, i32 %x, ptr %p) {\nentry:\n" + body.replace(";", "\n") + "\n}")


@pytest.mark.parametrize(
    ("between", "loads"),
    [
        ("%y = add i32 %x, 1", 0),
        ("br i1 %c, label %a, label %b; a:; ret i32 0; b:", 0),
        ("call void @g(i32 0)", 1),
        ("br i1 %c, label %a, label %b; a:; store i32 0, ptr %p; br label %b; b:", 1),
    ],
)
def test_early_cse_forwards_a_store_until_memory_may_change(between, loads):
    assert (
        run("early-cse", f"store i32 %x, ptr %p; {between}; %v = load i32, ptr %p; ret i32 %v").count("load") == loads
    )


def test_early_cse_keeps_only_what_both_promised():
    result = run("early-cse", "%a = add nsw i32 %x, 1; %b = add i32 1, %x; call void @g(i32 %a); ret i32 %b")
    assert "%a = add i32 %x, 1" in result
    assert "ret i32 %a" in result
    loads = "%a = load i32, ptr %p, !range !{i32 0, i32 2}; %b = load i32, ptr %p; ret i32 %b"
    assert "!range" not in run("early-cse", loads)


def test_early_cse_leaves_what_only_a_sibling_computed():
    body = "br i1 %c, label %a, label %b; a:; %y = mul i32 %x, 3; ret i32 %y; b:; %z = mul i32 %x, 3; ret i32 %z"
    assert run("early-cse", body).count("mul") == 2


@pytest.mark.parametrize(
    ("work", "side", "moves"),
    [
        ("%v = mul i32 %x, 3", "ret i32 %v", True),
        ("%v = load i32, ptr %p", "ret i32 %v", True),
        ("%v = load i32, ptr %p; call void @g(i32 0)", "ret i32 %v", False),
        ("%v = load volatile i32, ptr %p", "ret i32 %v", False),
        ("%v = mul i32 %x, 3", "call void @g(i32 %v); br label %a", False),
    ],
)
def test_sink_moves_work_to_the_side_that_needs_it_but_not_past_a_write_or_into_a_loop(work, side, moves):
    result = run("sink", f"{work}; br i1 %c, label %a, label %b; a:; {side}; b:; ret i32 0")
    assert (result.index("%v =") > result.index("\na:")) == moves


@pytest.mark.parametrize(("expected", "weights"), [(1, "i32 2000, i32 1"), (0, "i32 1, i32 2000")])
def test_an_expectation_becomes_weights(expected, weights):
    body = f"%e = call i32 @llvm.expect.i32(i32 %x, i32 {expected}); %t = icmp ne i32 %e, 0;"
    result = run("lower-expect", body + "br i1 %t, label %a, label %b; a:; ret i32 1; b:; ret i32 0")
    assert weights in result
    assert "icmp ne i32 %x, 0" in result


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("%s = alloca [10 x i8]; %q = getelementptr i8, ptr %s, i64 4; %v = SIZE(ptr %q, i1 false, REST", "ret i32 6"),
        ("%v = SIZE(ptr %p, i1 false, REST", "ret i32 -1"),
        ("%v = SIZE(ptr %p, i1 true, REST", "ret i32 0"),
        ("%k = call i1 @llvm.is.constant.i32(i32 %x); %v = zext i1 %k to i32", "zext i1 false"),
        ("%k = call i1 @llvm.is.constant.i32(i32 3); %v = zext i1 %k to i32", "zext i1 true"),
    ],
)
def test_questions_get_their_last_answers(question, answer):
    body = question.replace("SIZE", "call i32 @llvm.objectsize.i32.p0").replace("REST", "i1 true, i1 false)")
    assert answer in run("lower-constant-intrinsics", f"{body}; ret i32 %v")


@pytest.mark.parametrize(("work", "moves"), [("mul i32 %x, 3", True), ("freeze i32 %x", False)])
def test_sink_puts_no_freeze_into_a_cycle_where_each_turn_could_choose_anew(work, moves):
    body = f"%v = {work}; br i1 %c, label %a, label %b; a:; br i1 %c, label %use, label %b;"
    result = run("sink", body + "use:; call void @g(i32 %v); br label %b; b:; br label %a")
    assert (result.index("%v =") > result.index("\na:")) == moves
