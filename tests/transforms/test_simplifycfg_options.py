"""What simplifycfg does only when asked. Each change stands beside a case that must stay."""

import pytest

from passmgr import parse
from passmgr.testing import assert_proves, assert_unchanged, can_prove, host_layout, optimize

HEAD = f"""
target datalayout = "{host_layout()}"
declare void @g(i32)
declare i32 @personality(...)
"""


def function(body):
    lines = body.replace(";", "\n")
    return f"{HEAD}define i32 @f(i1 %c, i32 noundef %x, ptr %p) personality ptr @personality {{\nentry:\n{lines}\n}}"


def diamond(left, right, join):
    return f"br i1 %c, label %l, label %r; l:; {left}; br label %j; r:; {right}; br label %j; j:; {join}"


def switch(values, default="0"):
    cases = " ".join(f"i32 {index + 5}, label %c{index}" for index in range(len(values)))
    blocks = "".join(f"c{index}:; br label %j;" for index in range(len(values)))
    incoming = ", ".join(f"[{value}, %c{index}]" for index, value in enumerate(values))
    return f"switch i32 %x, label %j [{cases}]; {blocks} j:; %v = phi i32 [{default}, %entry], {incoming}; ret i32 %v"


TRIANGLE = "br i1 %c, label %t, label %j; t:; %y = add nsw i32 %x, 1; br label %j; j:;"
TRIANGLE += "%v = phi i32 [%y, %t], [%x, %entry]; ret i32 %v"
RANGE = "%a = icmp sgt i32 %x, 3; br i1 %a, label %t, label %no; t:; %b = icmp slt i32 %x, 9;"
RANGE += "br i1 %b, label %yes, label %no; yes:; call void @g(i32 1); ret i32 1; no:; ret i32 0"
PAD = "invoke void @g(i32 1) to label %ok unwind label %pad; ok:; ret i32 0; pad:;"
PAD += "%e = landingpad {ptr, i32} cleanup; resume {ptr, i32} %e"
MASKED = "%m = and i32 %x, 1; switch i32 %m, label %d [i32 0, label %a i32 2, label %b];"
MASKED += "a:; ret i32 7; b:; ret i32 8; d:; ret i32 9"
TWINS = "br i1 %c, label %a, label %n; n:; call void @g(i32 2); %z = icmp eq i32 %x, 0; br i1 %z, label %b, label %d;"
TWINS += "a:; call void @g(i32 1); ret i32 0; b:; call void @g(i32 1); ret i32 0; d:; ret i32 5"

# The option, the input, some text with how often the output has it, and the edit that gives the near miss.
CASES = {
    "select": ("speculate", TRIANGLE, "select", 1, ("add nsw i32 %x, 1", "udiv i32 1, %x")),
    "range": ("speculate", RANGE, "br i1", 1, ("slt i32 %x", "slt i32 %x, 9; call void @g(i32 0); %u = add i32 %x")),
    "hoist": (
        "common",
        diamond("%a = load i32, ptr %p; call void @g(i32 %a)", "%b = load i32, ptr %p", "ret i32 0"),
        "load",
        1,
        ("%b = load", "%b = load volatile"),
    ),
    "sink": (
        "common",
        diamond("call void @g(i32 1)", "call void @g(i32 %x)", "ret i32 0"),
        "call void",
        1,
        ("); br", ") nomerge; br"),
    ),
    "twins": (
        "common",
        TWINS,
        "@g(i32 1)",
        1,
        ("b:; call void @g(i32 1); ret i32 0", "b:; call void @g(i32 1); ret i32 1"),
    ),
    "idle pad": ("thorough", PAD, "invoke", 0, ("cleanup", "catch ptr null")),
    "dead end": ("thorough", "store i32 1, ptr null; ret i32 0", "unreachable", 1, ("store", "store volatile")),
    "dead case": ("thorough", MASKED, "ret i32 8", 0, ("%x, 1", "%x, 3")),
    "table": ("tables", switch([10, 7, 99, 3]), "[4 x i32] [i32 10, i32 7, i32 99, i32 3]", 1, ("[99,", "[%x,")),
    "line": ("tables", switch([10, 13, 16, 19]), "mul", 1, ("[16,", "[17,")),
}


@pytest.mark.parametrize("name", CASES)
def test_an_option_makes_its_change_but_not_on_the_near_miss(name):
    option, body, text, times, edit = CASES[name]
    assert optimize(f"simplifycfg<{option}>", function(body)).count(text) == times
    assert optimize(f"simplifycfg<{option}>", function(body.replace(*edit))).count(text) != times
    assert optimize("simplifycfg", function(body)).count(text) != times


@pytest.mark.skipif(not can_prove(), reason="needs passmgr-prove")
@pytest.mark.parametrize("name", ["select", "range", "hoist", "sink", "dead end", "dead case", "line"])
def test_the_change_is_proved(name):
    assert_proves(f"simplifycfg<{CASES[name][0]}>", function(CASES[name][1]))


def test_a_branch_that_nearly_always_goes_one_way_stays():
    text = function(TRIANGLE.replace("label %j;", "label %j, !prof !0;", 1))
    assert_unchanged("simplifycfg<speculate>", text + '\n!0 = !{!"branch_weights", i32 2000, i32 1}')


def test_a_table_gives_what_the_switch_gave():
    result = optimize("simplifycfg<tables>", function(switch([10, 7, 99, 3], default="-1")))
    for argument, expected in zip(range(4, 10), [-1, 10, 7, 99, 3, -1], strict=True):
        folded = optimize("peephole<thorough>,simplifycfg", result.replace("sub i32 %x", f"sub i32 {argument}"))
        assert f"ret i32 {expected}\n" in folded


# An endless loop around one that has promised to end. They share a header, and only the inner back edge has the hint.
SHARED_HEADERS = {
    "a side": "br i1 %c, label %h, label %o, !llvm.loop !0; o:; br label %h",
    "empty latches": "br i1 %c, label %o, label %i; o:; br label %h; i:; br label %h, !llvm.loop !0",
    "a later test": "%a = icmp eq i32 %x, 1; br i1 %a, label %h, label %o, !llvm.loop !0;"
    "o:; %b = icmp eq i32 %x, 5; br i1 %b, label %h, label %end",
    "an earlier test": "%a = icmp sgt i32 %x, 9; br i1 %a, label %h, label %i;"
    "i:; %b = icmp sgt i32 %x, 5; br i1 %b, label %h, label %end, !llvm.loop !0",
}
PROGRESS = '\n!0 = distinct !{!0, !1}\n!1 = !{!"llvm.loop.mustprogress"}'


@pytest.mark.parametrize("body", SHARED_HEADERS.values(), ids=SHARED_HEADERS)
def test_the_promise_to_end_does_not_pass_to_the_back_edge_of_another_loop(body):
    top = "br label %h; h:; %z = load i1, ptr %p; br i1 %z, label %t, label %end; end:; ret i32 0; t:;"
    result = parse(optimize("simplifycfg<speculate>", function(top + body) + PROGRESS)).function("f")
    latches = [each for each in result.entry.successors[0].predecessors if each is not result.entry]
    assert not all(each.terminator.get_metadata("llvm.loop") for each in latches)
