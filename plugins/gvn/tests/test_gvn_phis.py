"""Phis as operands of any operation, after branches and round loops; and constants that an edge gives a phi."""

import itertools

import pytest

from passmgr.testing import assert_same_behavior, optimize

INPUTS = list(itertools.product([-128, 1, 6], repeat=2))
INTRINSICS = "declare i8 @llvm.smax.i8(i8, i8)\ndeclare i8 @llvm.ctpop.i8(i8)\n"
# Each computes R from P. The near miss has 6 for K in one place.
OPERATIONS = {
    **{name: f"R = {name} i8 P, K" for name in ["add", "sub", "mul", "and", "or", "xor", "udiv", "shl", "ashr"]},
    "by a variable": "R.k = add i8 %y, K; R = xor i8 R.k, P",
    "squared": "R.s = mul i8 P, P; R = add i8 R.s, K",
    "widened": "R.w = sext i8 P to i32; R.d = sdiv i32 R.w, K; R = trunc i32 R.d to i8",
    "selected": "R.c = icmp slt i8 P, K; R = select i1 R.c, i8 1, i8 %y",
    "clamped": "R.c = icmp slt i8 P, K; R = select i1 R.c, i8 P, i8 9",
    "an arm of a select": "R.c = icmp ult i8 %y, 3; R = select i1 R.c, i8 P, i8 K",
    "intrinsic": "R.m = call i8 @llvm.smax.i8(i8 P, i8 K); R = call i8 @llvm.ctpop.i8(i8 R.m)",
}
STEP = "%n.next = add i8 %n, 1; %go = icmp ult i8 %n, 4"
# `{q=p}` stands for the operation, and `{q=p!}` for the place where the near miss differs.
ARMS = (
    "%c = icmp slt i8 %x, %y; br i1 %c, label %l, label %r; l:; {ql=x}; br label %pre; r:; {qr=y!}; br label %pre; "
    "pre:; %p0 = phi i8 [ %x, %l ], [ %y, %r ]; %q0 = phi i8 [ %ql, %l ], [ %qr, %r ]; "
)
HEAD = (
    "br label %head; head:; %n = phi i8 [ 0, %pre ], [ %n.next, %latch ]; "
    "%q = phi i8 [ %q0, %pre ], [ %q1, %latch ]; %p = phi i8 [ %p0, %pre ], [ %p1, %latch ]; "
    f"{STEP}; br i1 %go, label %body, label %done; body:; "
)
PLAIN = "br label %pre; pre:; %p0 = add i8 %x, 0; {q0=p0}; "
TAIL = "br label %head; done:; {want=p}; %got = add i8 %q, 0"
SHAPES = {
    "after a branch": ARMS + "{want=p0}; %got = add i8 %q0, 0",
    "after nested branches": "%z = mul i8 %x, %y; {qz=z}; %d = icmp ugt i8 %z, 7; "
    "br i1 %d, label %in, label %out; in:; "
    + ARMS
    + "br label %out; out:; %p = phi i8 [ %z, %entry ], [ %p0, %pre ]; %got = phi i8 [ %qz, %entry ], [ %q0, %pre ]; "
    "{want=p}",
    "round a loop": PLAIN + HEAD + "br label %latch; latch:; %p1 = mul i8 %p, 3; {q1=p1!}; " + TAIL,
    "from a branch round a loop": ARMS + HEAD + "br label %latch; latch:; %p1 = mul i8 %p, 3; {q1=p1}; " + TAIL,
    "changed on some iterations": PLAIN
    + HEAD
    + "%odd = trunc i8 %n to i1; br i1 %odd, label %then, label %latch; then:; %p2 = mul i8 %p, 3; {q2=p2!}; "
    "br label %latch; latch:; %p1 = phi i8 [ %p, %body ], [ %p2, %then ]; %q1 = phi i8 [ %q, %body ], [ %q2, %then ]; "
    + TAIL,
    "round nested loops": PLAIN
    + HEAD
    + "br label %in; in:; %m = phi i8 [ 0, %body ], [ %m1, %more ]; %p1 = phi i8 [ %p, %body ], [ %p2, %more ]; "
    "%q1 = phi i8 [ %q, %body ], [ %q2, %more ]; %on = icmp ult i8 %m, %n; br i1 %on, label %more, label %latch; "
    "more:; %m1 = add i8 %m, 1; %p2 = mul i8 %p1, 3; {q2=p2!}; br label %in; latch:; " + TAIL,
}


def function(body, header="i8 @f(i8 noundef %x, i8 noundef %y)"):
    return f"{INTRINSICS}define {header} {{\nentry:\n{body.replace('; ', chr(10))}\n}}\n"


def is_proved(shape, operation, constant):
    class Places(dict):
        def __missing__(self, place):
            result, operand = place.split("=")
            text = operation.replace("K", constant if operand.endswith("?") else "5")
            return text.replace("R", f"%{result}").replace("P", f"%{operand.rstrip('?')}")

    body = shape.replace("!", "?").format_map(Places()) + "; %same = icmp eq i8 %want, %got; %z8 = zext i1 %same to i8"
    return "ret i8 1" in assert_same_behavior("gvn<no-invariants>", function(f"{body}; ret i8 %z8"), "f", INPUTS)


PAST_THE_LIMITS = {("after nested branches", "squared"), ("after nested branches", "an arm of a select")}


@pytest.mark.parametrize(("shape", "operation"), list(itertools.product(SHAPES, OPERATIONS)))
def test_an_operation_on_a_phi_is_the_phi_of_the_operation(shape, operation):
    assert is_proved(SHAPES[shape], OPERATIONS[operation], "5") or (shape, operation) in PAST_THE_LIMITS
    assert not is_proved(SHAPES[shape], OPERATIONS[operation], "6")


def test_phis_that_are_formulas_of_each_other():
    body = PLAIN.replace("{q0=p0}", "%q0 = xor i8 %p0, 5") + HEAD + "br label %latch; latch:; "
    body += "%t = mul i8 %p, 3; %q1 = xor i8 %t, 5; %p1 = xor i8 %q1, 5; br label %head; "
    body += "done:; %r2 = xor i8 %p, %q; ret i8 %r2"
    assert "ret i8 5" in assert_same_behavior("gvn", function(body), "f", INPUTS)


def test_a_phi_that_stands_in_for_its_formula_loses_its_flags():
    body = "br label %pre; pre:; %p0 = add i8 %x, 0; %q0 = add nsw i8 %x, %y; " + HEAD + "br label %latch; latch:; "
    body += "%p1 = mul i8 %p, 3; %q1 = add nsw i8 %p1, %y; br label %head; done:; %r = add i8 %p, %y; ret i8 %r"
    after = optimize("gvn", function(body))
    assert "ret i8 %q" in after
    assert "nsw" not in after


def test_a_phi_that_is_better_defined_than_its_formula_is_kept_apart():
    """With no iteration %q is 0, and `and %p, %y` is poison if %y is."""
    body = "br label %pre; pre:; %p0 = add i8 0, 0; %q0 = add i8 0, 0; " + HEAD + "br label %latch; latch:; "
    body += "%p1 = add i8 %p, %x; %q1 = and i8 %p1, %y; br label %head; done:; %r = and i8 %p, %y; "
    body += "%a = udiv i8 %r, 3; call void @use(i8 %a); %b = udiv i8 %q, 3; ret i8 %b"
    declared = "declare void @use(i8)\n"
    assert "ret i8 %b" in optimize("gvn", declared + function(body, "i8 @f(i8 %x, i8 %y)"))
    assert "ret i8 %a" in optimize("gvn", declared + function(body))


def after_edge(type, test, attributes=""):
    body = f"%c = {test}; br i1 %c, label %join, label %other; other:; br label %join; "
    body += f"join:; %r = phi {type} [ %v, %entry ], [ %w, %other ]; ret {type} %r"
    return optimize("gvn", function(body, f"{type} @f({type} %v, {type} %w) {attributes}"))


@pytest.mark.parametrize(
    ("type", "test", "operand"),
    [
        ("ptr", "icmp eq ptr %v, null", "null"),
        ("ptr", "icmp eq ptr null, %v", "null"),
        ("ptr", "icmp ne ptr %v, null", "%v"),
        ("ptr", "icmp eq ptr %v, @f", "%v"),
        ("ptr addrspace(1)", "icmp eq ptr addrspace(1) %v, null", "%v"),
        ("i8", "icmp eq i8 %v, 7", "7"),
        ("i8", "icmp ult i8 %v, 1", "0"),
        ("i8", "icmp ult i8 %v, 2", "%v"),
        ("double", "fcmp oeq double %v, 2.0", "2.000000e+00"),
        ("double", "fcmp ueq double %v, 2.0", "%v"),
        ("double", "fcmp oeq double %v, 0.0", "%v"),
        ("double", "fcmp oeq double %v, 0x0000000000000001", "%v"),
    ],
)
def test_an_edge_gives_a_phi_the_constant_that_it_has_shown(type, test, operand):
    assert f"[ {operand}, %entry ]" in after_edge(type, test)


def test_a_pointer_stays_where_null_is_an_address():
    assert "[ %v, %entry ]" in after_edge("ptr", "icmp eq ptr %v, null", "null_pointer_is_valid")


def test_a_null_pointer_is_passed_on_as_null_but_keeps_its_object_under_an_offset():
    body = "%c = icmp eq ptr %v, null; br i1 %c, label %yes, label %no; no:; ret ptr %v; "
    body += "yes:; %far = getelementptr i8, ptr %v, i64 %n; %r = call ptr @f(ptr %v, i64 0); store i8 0, ptr %far; "
    after = optimize("gvn", function(body + "ret ptr %r", "ptr @f(ptr %v, i64 %n)"))
    assert "@f(ptr null" in after
    assert "getelementptr i8, ptr %v" in after
