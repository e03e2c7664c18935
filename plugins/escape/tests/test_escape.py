"""Escapes, classes, groups and summaries under both policies."""

import random

import pytest
from passmgr_escape import Escape, EscapeSummaries, summaries

from passmgr.testing import analyze

CALLEES = """
@g = global ptr null
declare void @sink(...)
declare ptr @opaque(ptr)
declare { ptr } @wrap(ptr)
declare i32 @setjmp(ptr) returns_twice
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
define void @spills(ptr %a) {
  %slot = alloca ptr
  store ptr %a, ptr %slot
  %b = load ptr, ptr %slot
  store i32 1, ptr %b
  ret void
}
define linkonce_odr void @replaceable(ptr %a) {
  ret void
}
define ptr @field(ptr %a) {
  %b = getelementptr i8, ptr %a, i64 2
  ret ptr %b
}
define ptr @walk(ptr %a, i1 %c) {
  br i1 %c, label %stop, label %go
stop:
  ret ptr %a
go:
  %b = call ptr @field(ptr %a)
  %r = call ptr @walk(ptr %b, i1 %c)
  ret ptr %r
}
define ptr @pick(ptr %a, ptr %b, i1 %c) {
  br i1 %c, label %one, label %two
one:
  ret ptr %a
two:
  ret ptr %b
}
define void @ping(ptr %a, ptr %b, ptr %kept) {
  call void @pong(ptr %b, ptr %a, ptr %kept)
  ret void
}
define void @pong(ptr %a, ptr %b, ptr %kept) {
  store ptr %a, ptr @g
  call void @ping(ptr %a, ptr %b, ptr %kept)
  ret void
}
"""
EITHER = "%e = select i1 %c, ptr %x, ptr %y\n"
WRITE = "store i8 0, ptr %e\n"


def result_of(body, policy="precise", callees=CALLEES):
    locals = "%x = alloca i32\n%y = alloca i32\n%z = alloca i32"
    text = f"{callees}\ndefine void @f(ptr %p, i1 %c, i32 %n) {{\nentry:\n{locals}\n{body}\nret void\n}}"
    return analyze(Escape, text, "f", policy=policy)


def facts(body, policy="precise", **keywords):
    return Escape().to_json(result_of(body, policy, **keywords))


@pytest.mark.parametrize(
    ("body", "escaped"),
    [
        ("store i32 1, ptr %x\nstore volatile i32 1, ptr %y", "y"),
        ("store ptr %x, ptr %y", "x"),
        ("%a = icmp eq ptr %x, %p\n%b = ptrtoint ptr %y to i64", "y"),
        ("%a = getelementptr i8, ptr %x, <2 x i64> zeroinitializer", "x"),
        ("call void @llvm.memcpy.p0.p0.i64(ptr %x, ptr %y, i64 4, i1 false)", ""),
        ("call void @llvm.memcpy.p0.p0.i64(ptr %x, ptr %y, i64 4, i1 true)", "xy"),
        ("call void (...) @sink(ptr byval(i32) %x, ptr captures(address) %y, ptr readonly %z)", "z"),
        ('call void (...) @sink(ptr captures(address, read_provenance) %x) [ "tag"(ptr %y) ]', "xy"),
        ("%a = call ptr @opaque(ptr captures(ret: address, provenance) %x)", ""),
        ("%a = call ptr @opaque(ptr captures(ret: address, provenance) %x)\nstore ptr %a, ptr %p", "x"),
        ("%a = call { ptr } @wrap(ptr captures(ret: address, provenance) %x)", "x"),
        ("call void @spills(ptr %x)\ncall void @replaceable(ptr %y)", "y"),
        ("call void @spills(ptr %x, i32 0)", "x"),
        ("%a = call ptr @field(ptr %x)\n%b = call ptr @field(ptr %y)\nstore ptr %b, ptr %p", "y"),
        ("call void @ping(ptr %x, ptr %y, ptr %z)", "xy"),
        ("%a = call i32 @setjmp(ptr %p)", "xyz"),
        ("%v = alloca i8, i32 %n", "v"),
        ("br label %end\ndead:\nstore ptr %x, ptr %p\nbr label %end\nend:", ""),
    ],
)
@pytest.mark.parametrize("policy", ["precise", "conservative"])
def test_what_escapes(body, escaped, policy):
    found = facts(body, policy)["escaped"]
    # Under the conservative policy a result that is the argument or something else counts as a select.
    assert found == (["x"] if policy == "conservative" and "@opaque" in body else list(escaped))


@pytest.mark.parametrize(
    ("body", "with_escaped", "classes", "groups"),
    [
        (EITHER + "%same = icmp eq ptr %e, %p", "", [], []),
        (EITHER + WRITE, "", ["xy"], ["xy"]),
        (EITHER + WRITE + "store ptr %x, ptr %p", "xy", [], ["xy"]),
        (EITHER + WRITE + "%o = select i1 %c, ptr %z, ptr %y\nstore i8 0, ptr %o", "", ["xyz"], ["xyz"]),
        ("%e = select i1 %c, ptr %x, ptr %p\n" + WRITE, "x", [], []),
        ("%e = select i1 %c, ptr %x, ptr @g\n" + WRITE, "x", [], []),
        ("%e = select i1 %c, ptr %x, ptr null\n" + WRITE, "", [], []),
        ("%e = call ptr @pick(ptr %x, ptr %z, i1 %c)\n" + WRITE, "", ["xz"], ["xz"]),
    ],
)
def test_classes_and_groups(body, with_escaped, classes, groups):
    found = facts(body)
    assert found["with_escaped"] == list(with_escaped)
    assert (found["classes"], found["groups"]) == (list(map(list, classes)), list(map(list, groups)))
    coarse = facts(body, "conservative")
    assert {*with_escaped, *"".join(groups)} <= set(coarse["escaped"])
    assert coarse["classes"] == coarse["groups"] == []


def test_offsets_pass_through_calls_and_blur_in_loops():
    result = result_of("""
          %a = call ptr @field(ptr %x)
          %b = call ptr @walk(ptr %x, i1 %c)
          br label %loop
        loop:
          %i = phi ptr [ %y, %entry ], [ %j, %loop ]
          %j = getelementptr i8, ptr %i, i64 1
          br i1 %c, label %loop, label %end
        end:""")
    named = {each.name: each for each in result.function.instructions()}
    assert [result.origins(named[name]) for name in "abj"] == [
        ({named["x"]: 2}, False),
        ({named["x"]: None}, False),
        ({named["y"]: None}, False),
    ]


def test_a_call_chain_deeper_than_the_stack():
    chain = "".join(f"define void @c{i}(ptr %a) {{\ncall void @c{i + 1}(ptr %a)\nret void\n}}\n" for i in range(1500))
    assert facts("call void @c0(ptr %x)", callees=chain + "declare void @c1500(ptr)")["escaped"] == ["x"]


def test_origins_too_large_to_follow_fall_back_to_escaping():
    slots = "".join(f"%s{i} = alloca i8\n" for i in range(800))
    chain = "".join(f"%e{i + 1} = select i1 %c, ptr %e{i}, ptr %s{i}\n" for i in range(800))
    assert len(facts(f"{slots}%e0 = freeze ptr %p\n{chain}")["escaped"]) == 800


def test_print_names_the_first_instruction_that_leaks():
    result = result_of(EITHER + WRITE + "store ptr %x, ptr %p, align 8\ncall void (...) @sink(ptr %x)")
    assert Escape().format(result).splitlines() == [
        "x escapes: store ptr %x, ptr %p, align 8",
        "escaped class: x y",
        "classes: none",
        "groups: {x,y}",
    ]


def test_summaries_print():
    lines = EscapeSummaries().format(analyze(EscapeSummaries, CALLEES)).splitlines()
    assert "field: escaping parameters []; returns parameter 0 at 2" in lines
    assert "pong: escaping parameters [0, 1]; returns no address" in lines


def test_a_call_that_is_given_a_local_only_around_a_loop_may_return_it():
    loop = """br label %start
    start:
      br label %loop
    loop:
      %e = phi ptr [ null, %start ], [ %x, %loop ]
      %r = call ptr @field(ptr %e)
      store ptr %r, ptr @g
      br i1 %c, label %loop, label %done
    done:
    """
    assert facts(loop)["escaped"] == ["x"]


def test_the_reason_may_be_a_call_before_a_plain_leak():
    result = result_of("call void @pong(ptr %x, ptr null, ptr null)\nstore ptr %x, ptr @g")
    assert [each.opcode for each in result.reasons().values()] == ["call"]


def chain_of_calls(last):
    """`@f0` hands its first parameter down a chain, and its second to `@other`."""
    links = [f"define void @f{n}(ptr %a) {{\n  call void @f{n + 1}(ptr %a)\n  ret void\n}}" for n in range(1, 2000)]
    return "\n".join(
        [
            "@g = global ptr null",
            "define void @f0(ptr %a, ptr %b) {\n  call void @f1(ptr %a)\n  call void @other(ptr %b)\n  ret void\n}",
            "define void @other(ptr %a) {\n  store ptr %a, ptr @g\n  call void @f1(ptr %a)\n  ret void\n}",
            *links,
            f"define void @f2000(ptr %a) {{\n  {last}\n  call void @f1(ptr %a)\n  ret void\n}}",
        ]
    )


@pytest.mark.parametrize(("last", "escapes"), [("store ptr %a, ptr @g", True), ("store ptr @g, ptr %a", False)])
def test_a_question_costs_only_the_bodies_that_it_needs(monkeypatch, last, escapes):
    table, drawn, draw = analyze(EscapeSummaries, chain_of_calls(last)), [], summaries.draw_sketch
    monkeypatch.setattr(summaries, "draw_sketch", lambda body, *rest: drawn.append(body.name) or draw(body, *rest))
    first = next(iter(table.bodies))
    assert table.escapes(first, 1)
    assert drawn == ["f0", "other"]
    assert table.escapes(first, 0) is escapes
    assert len(drawn) == len(table.bodies)


@pytest.mark.parametrize("policy", ["precise", "conservative"])
def test_summaries_do_not_depend_on_the_order_of_the_questions(policy):
    def answers(seed):
        table = analyze(EscapeSummaries, CALLEES)
        order = random.Random(seed).sample(list(table.bodies), len(table.bodies))
        return {function.name: table.of(function, policy) for function in order}

    assert all(answers(seed) == answers(0) for seed in range(1, 10))


def test_a_call_round_a_loop_that_is_first_given_null_lets_nothing_out():
    text = """define ptr @same(ptr %p) {
      ret ptr %p
    }
    define void @f(ptr %p, i1 %c) {
    entry:
      br label %loop
    loop:
      %a = phi ptr [ null, %entry ], [ %b, %loop ]
      %b = phi ptr [ %p, %entry ], [ %s, %loop ]
      %r = call ptr @same(ptr %a)
      %s = select i1 %c, ptr %r, ptr %a
      br i1 %c, label %loop, label %done
    done:
      ret void
    }"""
    assert EscapeSummaries().to_json(analyze(EscapeSummaries, text))["f"]["escaping"] == []


def test_a_parameter_with_many_callees_is_looked_at_only_a_few_times(monkeypatch):
    callees = "".join(f"define ptr @g{n}(ptr %p) {{\n  ret ptr %p\n}}\n" for n in range(300))
    calls = "".join(f"  call ptr @g{n}(ptr %p)\n" for n in range(300))
    table = analyze(EscapeSummaries, f"define void @f(ptr %p) {{\n{calls}  ret void\n}}\n{callees}")
    looks, look = [], summaries._result_sources
    monkeypatch.setattr(summaries, "_result_sources", lambda *given: looks.append(1) or look(*given))
    assert not table.escapes(next(iter(table.bodies)), 0)
    assert len(looks) <= 3 * 300
