import itertools

import pytest

from passmgr.ir import Br
from passmgr.testing import assert_llvm_accepts, assert_same_behavior, assert_transforms, assert_unchanged, run_passes
from passmgr.transforms import branch_weights

PRELUDE = """
@trace = global i32 0
define void @note(i32 %n) {
  %old = load i32, ptr @trace
  %wide = mul i32 %old, 7
  %new = add i32 %wide, %n
  store i32 %new, ptr @trace
  ret void
}
declare void @llvm.assume(i1)
"""
INPUTS = list(itertools.product([-128, -1, 0, 1, 4, 5, 9, 10, 127], [-1, 0, 1, 5, 10], [0, 1]))
BRANCH = "br i1 %t, label %yes, label %no"


def diamond(test, *, first="%c", left="", before="", end=BRANCH, rest=""):
    """Two ways lead to `join`, which holds `test`. The result tells which blocks ran."""
    return f"""{PRELUDE}
    define i32 @f(i8 %x, i8 %y, i1 %c) {{
    entry:
      store i32 0, ptr @trace
      %slot = alloca i8
      %maybe = inttoptr i8 %x to ptr
      {before}
      br i1 {first}, label %left, label %right
    left:
      call void @note(i32 1)
      {left}
      br label %join
    right:
      call void @note(i32 2)
      br label %join
    join:
      {test}
      {end}
    yes:
      call void @note(i32 3)
      br label %exit
    no:
      call void @note(i32 4)
      br label %exit
    exit:
      %result = load i32, ptr @trace
      ret i32 %result
    }}
    {rest}"""


def remarks(text, passes="jump-threading"):
    module, report = run_passes(passes, text)
    assert_llvm_accepts(module)
    return [remark.text for remark in report.remarks]


def phi(type, left, right):
    return f"%p = phi {type} [ {left}, %left ], [ {right}, %right ]\n"


OPEN = "%d = icmp sgt i8 %y, 0"
FLAG = phi("i1", "true", "%d")
# A name, what `left` is then known to do, the text that shows it, and one change that makes it a near miss.
KNOWN = [
    ("constant", "yes", diamond(phi("i1", "true", "%d") + "%t = and i1 %p, %p", before=OPEN), ("[ true", "[ %d")),
    ("comparison", "no", diamond(phi("i8", 3, "%x") + "%t = icmp eq i8 %p, 5"), ("%p, 5", "%p, %y")),
    (
        "arithmetic",
        "yes",
        diamond(phi("i8", 3, "%x") + "%s = add i8 %p, 2\n%t = icmp eq i8 %s, 5"),
        ("%p, 2", "%p, %y"),
    ),
    (
        "implied",
        "yes",
        diamond("%t = icmp sgt i8 %x, 0", before="%a = icmp sgt i8 %x, 4", first="%a"),
        ("icmp sgt i8 %x, 4", "icmp ugt i8 %x, 4"),
    ),
    (
        "relation",
        "no",
        diamond("%t = icmp eq i8 %y, %x", before="%a = icmp ult i8 %x, %y", first="%a"),
        ("icmp eq", "icmp slt"),
    ),
    (
        "range",
        "yes",
        diamond(phi("i8", "%low", "%x") + "%t = icmp ult i8 %p, 8", left="%low = and i8 %y, 7"),
        ("%p, 8", "%p, 7"),
    ),
    (
        "wrapping",
        "yes",
        diamond(
            phi("i8", "%more", "%y") + "%t = icmp ugt i8 %p, 0",
            before="%a = icmp ult i8 %x, -1",
            first="%a",
            left="%more = add i8 %x, 1",
        ),
        ("add i8 %x, 1", "add i8 %x, 2"),
    ),
    ("slot", "no", diamond(phi("ptr", "%slot", "%maybe") + "%t = icmp eq ptr %p, null"), ("[ %slot", "[ %maybe")),
    ("and", "no", diamond(phi("i1", "false", "%d") + "%t = and i1 %p, %d", before=OPEN), ("%t = and", "%t = or")),
    ("or", "yes", diamond(FLAG + "%t = or i1 %d, %p", before=OPEN), ("%t = or", "%t = and")),
    ("xor", "no", diamond(FLAG + "%t = xor i1 %p, true", before=OPEN), ("[ true", "[ %d")),
    (
        "select",
        "yes",
        diamond(FLAG + "%t = select i1 %p, i1 true, i1 %d", before=OPEN),
        ("i1 true, i1 %d", "i1 %d, i1 %d"),
    ),
    ("freeze", "yes", diamond(FLAG + "%t = freeze i1 %p", before=OPEN), ("[ true", "[ %d")),
    (
        "inner freeze",
        "yes",
        diamond(phi("i8", 3, "%x") + "%e = icmp eq i8 %p, 3\n%z = freeze i1 %e\n%t = or i1 %z, %d", before=OPEN),
        ("%p, 3", "%p, 4"),
    ),
    (
        "switch",
        "no",
        diamond(phi("i8", 5, "%x"), end="switch i8 %p, label %exit [ i8 1, label %yes  i8 5, label %no ]"),
        ("[ 5,", "[ %y,"),
    ),
    (
        "switch on a range",
        "yes",
        diamond(
            phi("i8", "%bit", "%x"),
            left="%bit = and i8 %y, 1",
            end="switch i8 %p, label %no [ i8 0, label %yes  i8 1, label %yes ]",
        ),
        ("and i8 %y, 1", "and i8 %y, 3"),
    ),
]


@pytest.mark.parametrize(("target", "text", "miss"), [case[1:] for case in KNOWN], ids=[case[0] for case in KNOWN])
def test_an_edge_with_a_known_outcome_is_threaded(target, text, miss):
    assert remarks(text) == [f"%join: threaded %left to %{target}"]
    assert_same_behavior("jump-threading", text, "f", INPUTS)
    assert text.count(miss[0]) == 1
    assert remarks(text.replace(*miss)) == []


POINTER = phi("ptr", "%q", "%maybe") + "%t = icmp ne ptr %p, null"
LOADED = "%q = load ptr, ptr %maybe"


@pytest.mark.parametrize(
    ("test", "left", "miss"),
    [
        ("%t = icmp ne i8 %x, 0", "%a = icmp sgt i8 %x, 0\ncall void @llvm.assume(i1 %a)", ("sgt", "sge")),
        (POINTER, LOADED + '\ncall void @llvm.assume(i1 true) [ "nonnull"(ptr %q) ]', ("nonnull", "noundef")),
        (POINTER, LOADED + ", !nonnull !{}", ("!nonnull", "!noundef")),
        (POINTER, "%q = call nonnull ptr %maybe()", ("nonnull", "noundef")),
        (POINTER, LOADED + "\nstore i8 0, ptr %q", ("store i8", "store volatile i8")),
        (POINTER, LOADED + "\nstore i8 0, ptr %q", ("i1 %c) {", "i1 %c) null_pointer_is_valid {")),
        (phi("i8", "%q", "%x") + "%t = icmp ult i8 %p, 4", "%q = call range(i8 0, 4) i8 %maybe()", ("0, 4", "0, 5")),
    ],
)
def test_promises_decide_a_branch(test, left, miss):
    text = diamond(test, left=left)
    assert remarks(text) == ["%join: threaded %left to %yes"]
    assert remarks(text.replace(*miss)) == []


MAYBE_POISON = "%sum = add nuw i8 %x, 5\n"


def test_a_freeze_that_others_see_hides_what_holds_only_without_poison():
    text = diamond(phi("i8", "%sum", "%y") + "%e = icmp ugt i8 %p, 4\n%t = freeze i1 %e", before=MAYBE_POISON)
    assert remarks(text) == ["%join: threaded %left to %yes"]
    assert remarks(text.replace(BRANCH, f"store i1 %t, ptr %slot\n{BRANCH}")) == []


def test_a_freeze_before_a_loop_gives_one_answer_every_time_round():
    text = """
    declare i1 @note(i32)
    define void @f(i8 %x) {
    entry:
      %sum = add nuw i8 %x, 5
      %e = icmp ugt i8 %sum, 9
      %t = freeze i1 %e
      br label %loop
    loop:
      %which = call i1 @note(i32 0)
      %big = icmp ugt i8 %x, 100
      %both = and i1 %which, %big
      br i1 %both, label %left, label %join
    left:
      call i1 @note(i32 1)
      br label %join
    join:
      br i1 %t, label %loop, label %exit
    exit:
      ret void
    }"""
    assert remarks(text) == []
    assert remarks(text.replace("br i1 %t", "br i1 %e").replace("%sum, 9", "%x, 9")) != []


def test_the_copy_does_what_the_block_did():
    before = """
    define i8 @f(i1 %c, i1 %d, ptr %q) {
    entry:
      br i1 %c, label %left, label %join
    left:
      store i8 0, ptr %q
      br label %join
    join:
      %p = phi i1 [ true, %left ], [ %d, %entry ]
      %v = load i8, ptr %q
      br i1 %p, label %yes, label %no
    yes:
      ret i8 %v
    no:
      ret i8 0
    }"""
    after = """
    define i8 @f(i1 %c, i1 %d, ptr %q) {
    entry:
      br i1 %c, label %left, label %join
    left:
      store i8 0, ptr %q
      %v = load i8, ptr %q
      br label %yes
    join:
      %v.1 = load i8, ptr %q
      br i1 %d, label %yes, label %no
    yes:
      %v.2 = phi i8 [ %v.1, %join ], [ %v, %left ]
      ret i8 %v.2
    no:
      ret i8 0
    }"""
    assert_transforms("jump-threading", before, after)


def test_predecessors_with_one_destination_share_a_copy():
    text = diamond("%p = phi i8 [ 1, %left ], [ 2, %right ], [ %y, %entry ]\n%t = icmp ult i8 %p, 5").replace(
        "br i1 %c, label %left, label %right", "switch i8 %x, label %join [ i8 0, label %left  i8 1, label %right ]"
    )
    assert remarks(text) == ["%join: threaded %left, %right to %yes"]
    assert_same_behavior("jump-threading", text, "f", INPUTS)


def test_a_branch_known_on_every_edge_is_folded_with_no_copy():
    text = diamond(phi("i8", 1, 2) + "call void @note(i32 9)\n%t = icmp ult i8 %p, 5")
    assert remarks(text, "jump-threading<threshold=0>") == ["%join: folded a branch that always goes to %yes"]
    assert assert_same_behavior("jump-threading", text, "f", INPUTS).count("@note(i32 9)") == 1


TWO_BLOCKS = diamond(
    phi("i8", 5, "%x") + "call void @note(i32 8)\n%d = icmp sgt i8 %y, 0",
    end=f"br i1 %d, label %second, label %exit\nsecond:\n%t = icmp eq i8 %p, 5\n{BRANCH}",
)
PHI_OF_PHI = diamond(
    phi("i8", 5, "%x") + "call void @note(i32 8)",
    before="%d = icmp sgt i8 %y, 0\nbr i1 %d, label %second, label %top\ntop:",
    end=f"br label %second\nsecond:\n%q = phi i8 [ %p, %join ], [ %x, %entry ]\n%t = icmp eq i8 %q, 5\n{BRANCH}",
)


@pytest.mark.parametrize("text", [TWO_BLOCKS, PHI_OF_PHI], ids=["behind a branch", "phi of a phi"])
def test_it_threads_through_two_blocks(text):
    assert remarks(text) == ["%second: threaded two blocks, from %left to %yes"]
    assert_same_behavior("jump-threading", text, "f", INPUTS)
    assert "over the threshold" in remarks(text, "jump-threading<threshold=0>")[0]


def test_the_threshold_counts_what_the_copy_keeps():
    text = diamond(phi("i8", 3, "%x") + "call void @note(i32 9)\n" * 3 + "%t = icmp eq i8 %p, 5")
    assert remarks(text, "jump-threading<threshold=3>") == ["%join: threaded %left to %no"]
    declined = "%join: not threaded, since copying 3 instructions is over the threshold of 2"
    assert remarks(text, "jump-threading<threshold=2>") == [declined]


@pytest.mark.parametrize(
    ("inside", "later", "reason"),
    [
        ("call void @note(i32 9) convergent", "", "it holds a convergent call"),
        ("call void @note(i32 9) noduplicate", "", "it holds a noduplicate call"),
        ("call void @note(i32 9) returns_twice", "", "it holds a returns_twice call"),
        ("%e = alloca swifterror ptr", "store ptr null, ptr %e", "it holds a slot marked swifterror"),
        (
            "%k = call token @llvm.coro.save(ptr null)",
            "call i8 @llvm.coro.suspend(token %k, i1 false)",
            "it calls llvm.coro.save, which must stay where it is",
        ),
    ],
)
def test_what_cannot_be_copied_is_declined(inside, later, reason):
    rest = "declare token @llvm.coro.save(ptr)\ndeclare i8 @llvm.coro.suspend(token, i1)"
    text = diamond(phi("i8", 3, "%x") + f"{inside}\n%t = icmp eq i8 %p, 5", rest=rest)
    assert remarks(text.replace("exit:", f"exit:\n{later}")) == [f"%join: not threaded, since {reason}"]


@pytest.mark.parametrize(
    "jump",
    [
        "indirectbr ptr blockaddress(@f, %join), [ label %join, label %no ]",
        'callbr void asm "", "!i"() to label %no [ label %join ]',
    ],
)
def test_an_edge_that_cannot_be_redirected_stays(jump):
    text = diamond(phi("i8", 3, "%x") + "%t = icmp eq i8 %p, 5").replace("br label %join", jump, 1)
    assert remarks(text) == ["%join: not threaded, since the edge into it cannot be redirected"]


def test_a_pad_is_not_copied_but_the_normal_edge_of_an_invoke_moves():
    text = """
    declare void @g()
    define i8 @f(i1 %d) personality ptr @g {
    entry:
      invoke void @g() to label %next unwind label %pad
    next:
      invoke void @g() to label %join unwind label %pad
    pad:
      %first = phi i1 [ true, %entry ], [ %d, %next ]
      %caught = landingpad i8 cleanup
      br i1 %first, label %yes, label %join
    join:
      %p = phi i1 [ true, %next ], [ %d, %pad ]
      br i1 %p, label %yes, label %no
    yes:
      ret i8 1
    no:
      ret i8 0
    }"""
    assert remarks(text)[:2] == [
        "%pad: not threaded, since the edge into it cannot be redirected",
        "%join: threaded %next to %yes",
    ]


SWAP = """
define i32 @f(i32 %n) {
entry:
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %body ]
  %a = phi i32 [ 1, %entry ], [ %b, %body ]
  %b = phi i32 [ 20, %entry ], [ %a, %body ]
  %go = phi i1 [ true, %entry ], [ %more, %body ]
  br i1 %go, label %body, label %exit
body:
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br label %head
exit:
  %r = sub i32 %a, %b
  ret i32 %r
}"""


def test_a_loop_header_is_crossed_only_on_request_and_its_phis_change_at_once():
    assert remarks(SWAP) == ["%head: not threaded, since it is a loop header"]
    crossing = "jump-threading<cross-loop-headers>"
    assert remarks(SWAP, crossing)[0] == "%head: threaded %entry to %body"
    assert_same_behavior(crossing, SWAP, "f", [(n,) for n in range(5)])


def test_optnone_is_left_alone():
    text = diamond(phi("i8", 3, "%x") + "%t = icmp eq i8 %p, 5").replace("i1 %c) {", "i1 %c) noinline optnone {")
    assert_unchanged("jump-threading", text)


@pytest.mark.parametrize(
    ("above", "expected"),
    [(', !prof !{!"branch_weights", i32 1, i32 3}', [15, 60]), ("", [40, 60])],
    ids=["a quarter comes from the left", "unknown"],
)
def test_the_threaded_share_leaves_the_branch_weights(above, expected):
    weighted = BRANCH + ', !prof !{!"branch_weights", i32 40, i32 60}'
    text = diamond(phi("i8", 5, "%x") + "%t = icmp eq i8 %p, 5", end=weighted)
    module, _ = run_passes(
        "jump-threading", text.replace("label %left, label %right", f"label %left, label %right{above}")
    )
    assert_llvm_accepts(module)
    blocks = {block.name: block for block in module.function("f").blocks}
    assert branch_weights(blocks["right"].terminator) == expected
    assert isinstance(blocks["left"].terminator, Br) and "prof" not in blocks["left"].terminator.metadata


@pytest.mark.parametrize("size", ["", "i64 1, "], ids=["one argument", "two arguments"])
def test_a_copied_slot_loses_all_its_markers_and_others_keep_theirs(size):
    def marker(which, slot):
        return f"call void @llvm.lifetime.{which}.p0({size}ptr {slot})\n"

    declared = "".join(f"declare void @llvm.lifetime.{each}.p0({size and 'i64, '}ptr)\n" for each in ("start", "end"))
    text = diamond(
        "%inner = alloca i8\n" + marker("start", "%inner"), end="br i1 %c, label %yes, label %no", rest=declared
    )
    text = text.replace(
        "exit:", "exit:\n" + marker("end", "%inner") + marker("start", "%slot") + marker("end", "%slot")
    )
    after = assert_same_behavior("jump-threading", text, "f", INPUTS[:2])
    assert after.count("br i1") == 1
    assert [line.split()[-1] for line in after.splitlines() if "call void @llvm.lifetime" in line] == ["%slot)"] * 2


def test_an_expected_value_is_threaded_like_its_operand():
    test = phi("i8", 1, "%x") + "%e = call i8 @llvm.expect.i8(i8 %p, i8 0)\n%t = icmp ne i8 %e, 0"
    assert "%join: threaded %left to %yes" in remarks(diamond(test, rest="declare i8 @llvm.expect.i8(i8, i8)"))


@pytest.mark.parametrize(("promise", "is_folded"), [(", !range !{i8 1, i8 5}", True), ("", False)])
def test_what_a_block_loads_is_decided_only_by_its_promise(promise, is_folded):
    test = f"%v = load i8, ptr %slot{promise}\n%w = zext i8 %v to i32\n%t = icmp ne i32 %w, 0"
    assert bool(remarks(diamond(test, before="store i8 2, ptr %slot"))) == is_folded


def test_a_large_switch_on_a_phi_is_threaded_whole():
    count = 200
    text = "\n".join(
        [
            "define i32 @f(i32 %x) {\nentry:\nswitch i32 %x, label %join [",
            *(f"i32 {n}, label %from{n}" for n in range(count)),
            "]",
            *(f"from{n}:\n%a{n} = add i32 %x, 1\nbr label %join" for n in range(count)),
            "join:\n%v = phi i32 [ %x, %entry ]" + "".join(f", [ {7 * n}, %from{n} ]" for n in range(count)),
            "%w = mul i32 %v, %x\nswitch i32 %v, label %to0 [",
            *(f"i32 {7 * n}, label %to{n}" for n in range(count)),
            "]",
            *(f"to{n}:\n%r{n} = add i32 %w, {n}\nret i32 %r{n}" for n in range(count)),
            "}",
        ]
    )
    assert len(remarks(text)) == count
    assert_same_behavior("jump-threading", text, "f", [(n,) for n in (-1, 0, 7, 199, 200, 203)])
