"""Each kind of redundancy, beside the near miss that must stay."""

import itertools

import pytest
from passmgr_gvn import ValueNumbers
from passmgr_gvn.numbering import solver
from passmgr_gvn.numbering.phis import Fork, PhiExpression

from passmgr.ir import TRUE
from passmgr.testing import analyze, assert_same_behavior, optimize

INPUTS = list(itertools.product([-128, -3, 0, 1, 5, 127], repeat=3))


def function(body, attribute="noundef"):
    arguments = ", ".join(f"i8 {attribute} %{name}" for name in "xyz")
    return f"define i8 @f({arguments}) {{\nentry:\n{body.replace('; ', chr(10))}\n}}\n"


def are_merged(body):
    """Whether %a and %b come out as one. The code is run before and after."""
    after = assert_same_behavior("gvn", function(f"{body}; %r = xor i8 %a, %b; ret i8 %r"), "f", INPUTS)
    return "ret i8 0" in after


def diamond(name, condition, source=""):
    return (
        f"{source}%c{name} = icmp {condition}; br i1 %c{name}, label %{name}1, label %{name}2; "
        f"{name}1:; br label %{name}3; {name}2:; br label %{name}3; {name}3:; "
    )


def loop(first, second, step):
    return (
        f"br label %loop; loop:; %n = phi i8 [ 0, %entry ], [ %m, %loop ]; "
        f"%i = phi i8 [ {first}, %entry ], [ %a, %loop ]; %j = phi i8 [ {second}, %entry ], [ %k, %loop ]; "
        f"%a = mul i8 %i, 3; %k = mul i8 %j, {step}; %m = add i8 %n, 1; %go = icmp ult i8 %m, 5; "
        "br i1 %go, label %loop, label %done; done:; %b = add i8 %k, 0"
    )


P = diamond("p", "slt i8 %x, %z")
PAIRS = {
    "commuted": ("%a = add i8 %x, %y; %b = {} i8 %y, %x", "add", "sub"),
    "reassociated": ("%s = add i8 %x, %y; %a = sub i8 %s, %z; %t = sub i8 {}; %b = add i8 %t, %x", "%y, %z", "%z, %y"),
    "distributed": (
        "%s = add i8 %x, %y; %a = mul i8 %s, %z; %t = mul i8 %x, %z; %u = mul i8 %z, {}; %b = add i8 %t, %u",
        "%y",
        "%x",
    ),
    "shift as product": ("%a = shl i8 %x, 2; %b = mul i8 %x, {}", "4", "2"),
    "xor swap": ("%s = xor i8 %x, %y; %t = xor i8 %s, %z; %a = xor i8 %t, %y; %b = {} i8 %z, %x", "xor", "or"),
    "negated select": (
        "%c = icmp sle i8 %x, 4; %a = select i1 %c, i8 %y, i8 %z; %d = icmp sge i8 %x, {}; "
        "%b = select i1 %d, i8 %z, i8 %y",
        "5",
        "4",
    ),
    "operation on a phi": (
        "%x1 = add i8 %x, 1; %y1 = add i8 %y, 1; " + P + "%p = phi i8 [ %x, %p1 ], [ %y, %p2 ]; "
        "%a = phi i8 [ %x1, %p1 ], [ %y1, %p2 ]; %b = add i8 %p, {}",
        "1",
        "2",
    ),
    "operation on a phi, met by a later phi": (
        P + "%p = phi i8 [ %x, %p1 ], [ %y, %p2 ]; %a = add i8 %p, 1; %x1 = add i8 %x, 1; %y1 = add i8 %y, 1; "
        + diamond("q", "{} i8 %x, %z") + "%b = phi i8 [ %x1, %q1 ], [ %y1, %q2 ]",
        "slt",
        "ult",
    ),
    "swapped phis": (
        P + "%p = phi i8 [ %x, %p1 ], [ %y, %p2 ]; %q = phi i8 [ %y, %p1 ], [ %x, %p2 ]; "
        "%a = {0} i8 %p, %q; %b = {0} i8 %x, %y",
        "add",
        "sub",
    ),
    "phis of two blocks": (
        P + "%a = phi i8 [ %x, %p1 ], [ %y, %p2 ]; " + diamond("q", "{} i8 %z, %x")
        + "%b = phi i8 [ %y, %q1 ], [ %x, %q2 ]",
        "sle",
        "slt",
    ),
    "phi and select": (
        P + "%a = phi i8 [ %x, %p1 ], [ %y, %p2 ]; %b = select i1 %cp, {}",
        "i8 %x, i8 %y",
        "i8 %y, i8 %x",
    ),
    "equal on an edge": (
        "%a = add i8 %x, 1; %y1 = add i8 %y, 1; " + diamond("p", "{} i8 %x, %y")
        + "%b = phi i8 [ %y1, %p1 ], [ %a, %p2 ]",
        "eq",
        "sle",
    ),
    "edge never taken": (
        "%a = add i8 %x, 0; " + diamond("p", "{} i8 %y, %y") + "%b = phi i8 [ %x, %p1 ], [ %z, %p2 ]",
        "eq",
        "ne",
    ),
    "phis in step": (loop("%x", "%x", "{}"), "3", "5"),
    "phis from one start": (loop("%x", "{}", "3"), "%x", "%y"),
}  # fmt: skip


@pytest.mark.parametrize("name", PAIRS)
def test_equal_values_are_merged_and_near_misses_are_not(name):
    body, hit, miss = PAIRS[name]
    assert are_merged(body.format(hit))
    assert not are_merged(body.format(miss))


@pytest.mark.parametrize(("bound", "folds"), [(7, True), (3, False)])
def test_a_branch_above_settles_a_comparison(bound, folds):
    body = (
        "%c = icmp slt i8 %x, 5; br i1 %c, label %low, label %out; "
        f"low:; %d = icmp slt i8 %x, {bound}; br i1 %d, label %out, label %never; never:; ret i8 77; out:; ret i8 %x"
    )
    assert ("77" not in assert_same_behavior("gvn", function(body), "f", INPUTS)) == folds


@pytest.mark.parametrize(("target", "folds"), [("out", True), ("one", False)])
def test_a_switch_tells_its_value_only_where_one_case_leads(target, folds):
    body = (
        f"switch i8 %x, label %out [ i8 1, label %one i8 5, label %{target} ]; "
        "one:; %r = add i8 %x, 40; ret i8 %r; out:; ret i8 0"
    )
    assert ("ret i8 41" in assert_same_behavior("gvn", function(body), "f", INPUTS)) == folds


STEADY = (
    "br label %loop; loop:; %n = phi i8 [ 0, %entry ], [ %m, %next ]; %v = phi i8 [ 1, %entry ], [ %w, %next ]; "
    "%odd = icmp ne i8 %v, {}; br i1 %odd, label %change, label %next; change:; br label %next; "
    "next:; %w = phi i8 [ %v, %loop ], [ 2, %change ]; %m = add i8 %n, 1; %go = icmp ult i8 %m, %x; "
    "br i1 %go, label %loop, label %done; done:; ret i8 %w"
)


@pytest.mark.parametrize(("tested", "folds"), [(1, True), (2, False)])
def test_a_value_that_only_an_unreachable_edge_would_change_is_constant(tested, folds):
    assert ("ret i8 1" in assert_same_behavior("gvn", function(STEADY.format(tested)), "f", INPUTS)) == folds


def test_past_its_allowance_the_solver_assumes_nothing(monkeypatch):
    monkeypatch.setattr(solver, "_ROUNDS", -1000)
    assert "ret i8 1" not in assert_same_behavior("gvn<no-invariants>", function(STEADY.format(1)), "f", INPUTS)


def test_a_flag_below_a_reassociated_value_is_dropped():
    body = "%t = add nsw i8 %x, %y; %u = add nsw i8 %t, %z; %s = add i8 %y, %z; %v = add i8 %x, %s; "
    after = optimize("gvn", function(body + "%r = udiv i8 %v, %u; %k = urem i8 %r, %v; ret i8 %v"))
    assert "ret i8 %u" in after
    assert "nsw" not in after


def test_flags_that_both_have_are_kept():
    after = optimize(
        "gvn", function("%a = add nuw nsw i8 %x, %y; %b = add nsw i8 %y, %x; %r = mul i8 %a, %b; ret i8 %r")
    )
    assert "%a = add nsw i8 %x, %y" in after
    assert "%b" not in after


@pytest.mark.parametrize(("attribute", "merged"), [("noundef", True), ("", False)])
def test_a_value_that_may_be_poison_for_a_cancelled_term_replaces_nothing(attribute, merged):
    body = (
        "%s = add i8 %x, %z; %t = add i8 %s, 1; %a = sub i8 %t, %z; store i8 %a, ptr null; %b = add i8 %x, 1; ret i8 %b"
    )
    assert ("ret i8 %a" in optimize("gvn", function(body, attribute))) == merged


@pytest.mark.parametrize(("attribute", "folds"), [("noundef", True), ("", False)])
def test_undef_gives_way_only_to_a_value_that_is_never_poison(attribute, folds):
    body = diamond("p", "eq i8 %y, 0") + "%r = phi i8 [ %x, %p1 ], [ undef, %p2 ]; ret i8 %r"
    assert ("ret i8 %x" in optimize("gvn", function(body, attribute))) == folds


def test_two_freezes_on_different_paths_are_not_equal():
    body = (
        "%c = icmp eq i8 %y, 0; br i1 %c, label %l, label %r; l:; %a = freeze i8 %x; ret i8 %a; "
        "r:; %b = freeze i8 %x; %again = freeze i8 %x; ret i8 %again"
    )
    after = optimize("gvn", function(body, ""))
    assert "ret i8 %a" in after
    assert "ret i8 %b" in after


@pytest.mark.parametrize(
    ("type", "compare", "replaced"),
    [("i64", "icmp eq", True), ("ptr", "icmp eq", False), ("double", "fcmp oeq", False)],
)
def test_only_equal_integers_are_interchangeable(type, compare, replaced):
    text = f"""
    define {type} @f({type} %p, {type} %q) {{
      %same = {compare} {type} %p, %q
      br i1 %same, label %yes, label %no
    yes:
      ret {type} %q
    no:
      unreachable
    }}"""
    assert (f"ret {type} %p" in optimize("gvn", text)) == replaced


@pytest.mark.parametrize(("attributes", "calls"), [("memory(none)", 1), ("memory(none) convergent", 2), ("", 2)])
def test_pure_calls_merge_and_lose_the_attributes_that_differ(attributes, calls):
    body = "%a = call range(i8 0, 9) i8 @g(i8 %x); %b = call i8 @g(i8 %x); %r = mul i8 %a, %b; ret i8 %r"
    after = optimize("gvn", f"declare i8 @g(i8) {attributes}\n" + function(body))
    assert after.count("call ") == calls
    assert ("range" in after) == (calls == 2)


PARTIAL = (
    "%c = icmp sgt i8 %y, 0; br i1 %c, label %then, label %join; then:; %a = {0} i8 %x, %y; br label %join; "
    "join:; %p = phi i8 [ %a, %then ], [ 3, %entry ]; {1}%b = {0} i8 %x, %y; %r = add i8 %p, %b; ret i8 %r"
)


def test_a_partly_redundant_value_moves_to_the_edge_that_lacks_it():
    after = assert_same_behavior("gvn", function(PARTIAL.format("mul", "")), "f", INPUTS)
    assert "mul" not in after.partition("join:")[2]
    assert "mul" in optimize("gvn<no-pre>", function(PARTIAL.format("mul", ""))).partition("join:")[2]


def test_a_division_does_not_move_above_a_call_that_may_not_return():
    after = optimize("gvn", "declare void @g()\n" + function(PARTIAL.format("udiv", "call void @g(); ")))
    assert "udiv" in after.partition("call void @g()")[2]


def test_a_phi_expression_refuses_a_phi_inside_it():
    gate = Fork("test", (0, 1))
    inner = PhiExpression(gate, (TRUE, TRUE))
    with pytest.raises(TypeError, match="must be a value number"):
        PhiExpression(gate, (inner, TRUE))


def test_the_printed_classes_give_an_inner_phi_by_its_name():
    body = (
        P + "%p = phi i8 [ %x, %p1 ], [ %y, %p2 ]; " + diamond("q", "eq i8 %z, 7")
        + "%q = phi i8 [ %p, %q1 ], [ 0, %q2 ]; %a = add i8 %q, %x; %b = add i8 %x, %q; ret i8 %b"
    )  # fmt: skip
    lines = ValueNumbers().format(analyze(ValueNumbers, function(body))).splitlines()
    assert "%q = phi(%z eq 7 ? %p : 0)" in lines
    assert "%a %b = add %q, %x" in lines


def test_the_analysis_answers_without_editing():
    result = analyze(ValueNumbers, function(STEADY.format(1)))
    values = {each.name: each for each in [*result.function.instructions(), *result.function.blocks]}
    assert result.are_congruent(values["v"], values["w"])
    assert not result.are_congruent(values["n"], values["m"])
    assert result.constant(values["w"]).value == 1
    assert not result.is_reachable(values["change"])
    assert result.is_taken(values["loop"], values["next"])
    assert values["v"].user_count == 2


@pytest.mark.parametrize(("again", "merged"), [("%p", True), ("poison", False)])
def test_a_phi_that_a_back_edge_poisons_replaces_nothing(again, merged):
    body = (
        "%c = icmp eq i8 %y, 0; br i1 %c, label %l, label %r; l:; %a = add i8 %x, 1; br label %loop; "
        f"r:; %b = add i8 %x, 1; br label %loop; loop:; %p = phi i8 [ %a, %l ], [ %b, %r ], [ {again}, %loop ]; "
        "%t = add i8 %x, 1; %d = load volatile i1, ptr null; br i1 %d, label %loop, label %out; out:; ret i8 %t"
    )
    assert ("ret i8 %p" in optimize("gvn<no-pre>", function(body))) == merged


@pytest.mark.parametrize(("stored", "merged"), [("%i, %y", True), ("%b, %z", False)])
def test_poison_that_reaches_a_loop_phi_through_memory_counts(stored, merged):
    body = (
        "%s = alloca i8; br label %loop; loop:; %i = phi i8 [ 0, %entry ], [ %v, %loop ]; "
        "%j = phi i8 [ 0, %entry ], [ %k, %loop ]; %a = xor i8 %i, %z; %b = xor i8 %a, %y; "
        f"%w = xor i8 {stored}; store i8 %w, ptr %s; %v = load i8, ptr %s; %k = xor i8 %j, %y; "
        "%d = load volatile i1, ptr null; br i1 %d, label %loop, label %out; out:; ret i8 %j"
    )
    assert ("ret i8 %i" in optimize("gvn", function(body, ""))) == merged


@pytest.mark.parametrize(
    ("operation", "merged"),
    [("udiv i8 {}, %z", True), ("select i1 %d, i8 {}, i8 %z", False), ("call i8 @g(i8 {})", False)],
)
def test_an_operation_that_can_hide_a_poison_condition_stays_outside_it(operation, merged):
    body = (
        "%c = icmp slt i8 %x, %y; %d = icmp eq i8 %z, 3; br i1 %d, label %first, label %last; "
        "first:; br i1 %c, label %then, label %join; then:; br label %join; "
        "join:; %p = phi i8 [ %x, %then ], [ %y, %first ]; store i8 %p, ptr null; br label %last; "
        f"last:; %u = {operation.format('%x')}; %v = {operation.format('%y')}; %t = select i1 %c, i8 %u, i8 %v; "
        f"store i8 %t, ptr null; %s = select i1 %c, i8 %x, i8 %y; %r = {operation.format('%s')}; ret i8 %r"
    )
    after = optimize("gvn<no-pre>", "declare i8 @g(i8) memory(none)\n" + function(body, ""))
    assert ("ret i8 %t" in after) == merged


def test_a_promise_about_a_pointer_does_not_move_with_it():
    body = (
        "%c = icmp eq i8 %y, 0; br i1 %c, label %then, label %join; then:; %a = inttoptr i8 %x to ptr; "
        "store i8 0, ptr %a; br label %join; join:; call void @g(); "
        "%b = inttoptr i8 %x to ptr, !dereferenceable !{i64 1}; store i8 1, ptr %b; ret i8 0"
    )
    after = optimize("gvn", "declare void @g()\n" + function(body))
    assert "phi ptr" in after
    assert "dereferenceable" not in after
