"""The edits that any pass may use. Each is checked by LLVM's verifier, and by running the code before and after."""

import subprocess

import pytest

import passmgr
from passmgr import IRError
from passmgr.ir import I8, I32, I64, PTR, VOID, Builder, ConstantInt, Phi, Ret, verify, zero
from passmgr.testing import assert_llvm_accepts, execute
from passmgr.transforms import (
    add_subprogram,
    change_signature,
    clone_function,
    clone_region,
    demote_phi,
    demote_to_stack,
    insert_if,
    insert_if_else,
    outline,
    outlining_obstacle,
)

LOOP = """
define i32 @f(i32 %n) {
entry:
  %slot = alloca i32
  %odd = trunc i32 %n to i1
  br i1 %odd, label %other, label %head
other:
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ 1, %other ], [ %next, %latch ]
  %a = phi i32 [ 1, %entry ], [ 2, %other ], [ %b, %latch ]
  %b = phi i32 [ 3, %entry ], [ 5, %other ], [ %sum, %latch ]
  %more = icmp slt i32 %i, %n
  br i1 %more, label %body, label %done
body:
  %sum = add i32 %a, %b
  store i32 %sum, ptr %slot
  %big = icmp sgt i32 %sum, 100
  br i1 %big, label %early, label %latch
latch:
  %next = add i32 %i, 1
  br label %head
early:
  %stored = load i32, ptr %slot
  %less = sub i32 %stored, %i
  br label %done
done:
  %result = phi i32 [ %a, %head ], [ %less, %early ]
  %total = add i32 %result, %b
  ret i32 %total
}
"""
PROGRAM = r"""
#include <cstdio>
struct Noisy { int n; ~Noisy() { printf("~%d ", n); } };
static int risky(int n, long unused) { if (n % 3 == 0) throw n; return n * 2; }
static inline __attribute__((always_inline)) int twice(int n) { int doubled = n + n; return doubled; }
static int work(int n) {
  int total = 0;
  for (int i = 0; i < n; i++) {
    try { Noisy noisy{i}; total += twice(risky(i, 7)); } catch (int thrown) { total -= thrown; }
    if (total > 40) return total;
  }
  return -total;
}
int main() { printf("%d %d\n", work(4), work(9)); }
"""


def blocks_of(function, names):
    named = {block.name: block for block in function.blocks}
    return [named[name] for name in names.split()]


def assert_same_results(module, inputs=(0, 1, 2, 5, 6, 30)):
    verify(module)
    assert [execute(module, "f", n) for n in inputs] == [execute(LOOP, "f", n) for n in inputs]


@pytest.fixture
def loop():
    return passmgr.parse(LOOP).function("f")


@pytest.fixture(params=["-g0", "-g"])
def program(request, tool):
    """A C++ program in SSA form, and a check that it still prints the same."""

    def output_of(*command, text):
        return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout

    flags = ["-O1", "-Xclang", "-disable-llvm-passes", request.param, "-S", "-emit-llvm", "-xc++", "-", "-o-"]
    text = output_of(tool("clang++-22"), *flags, text=PROGRAM)
    text = output_of(tool("opt-22"), "-passes=always-inline,sroa", "-S", text=text)
    module, expected = passmgr.parse(text), output_of(tool("lli-22"), text=text)

    def check():
        verify(module)
        done = subprocess.run([tool("lli-22")], input=str(module), capture_output=True, text=True, check=True)
        assert (done.stdout, done.stderr) == (expected, "")  # LLVM only warns of invalid debug info.

    return module, check


def named(module, part):
    return next(function for function in module.definitions if part in function.name)


def test_an_if_runs_only_when_its_condition_holds():
    module = passmgr.parse("define i32 @f(i32 %x) {\n %c = icmp eq i32 %x, 1\n %s = alloca i32\n ret i32 0\n}")
    condition, slot, ret = module.function("f").instructions()
    Builder.after(slot).store(ConstantInt(I32, 5), slot)
    insert_if(condition, slot).store(ConstantInt(I32, 6), slot)
    insert_if(condition, ret, weights=[1, 9]).store(ConstantInt(I32, 7), slot)
    then, otherwise = insert_if_else(condition, ret)
    after = Builder.before(ret)
    ret.set_operand(0, after.add(after.load(I32, slot), after.phi(I32, [(10, then.block), (20, otherwise.block)])))
    verify(module)
    assert slot.is_static
    assert [execute(module, "f", x) for x in (0, 1)] == [25, 17]


def test_an_if_that_does_not_come_back(loop):
    condition, branch = loop.entry.instructions[1:]
    assert insert_if(condition, branch, unreachable=True).block.terminator.opcode == "unreachable"
    assert_same_results(loop.module, inputs=(0, 2, 30))
    with pytest.raises(IRError, match="type i1"):
        insert_if(loop.arguments[0], branch)


def demote_all(function):
    for phi in [each for each in function.instructions() if isinstance(each, Phi)]:
        demote_phi(phi)
    for value in list(function.instructions()):
        if value.opcode != "alloca" and any(user.block is not value.block for user in value.users):
            demote_to_stack(value)


def test_demotion_leaves_no_value_that_crosses_blocks(loop):
    demote_all(loop)
    crossing = [each for each in loop.instructions() for user in each.users if user.block is not each.block]
    assert {each.opcode for each in crossing} == {"alloca"}
    assert_same_results(loop.module)


def test_demotion_of_invokes_and_landing_pads(program):
    module, check = program
    demote_all(named(module, "work"))
    check()


def test_a_cloned_loop_takes_over_some_edges(loop):
    region = blocks_of(loop, "head body latch")
    copies = clone_region(region, blocks_of(loop, "other"))
    assert blocks_of(loop, "other")[0].successors == (copies[region[0]],)
    assert_same_results(loop.module)


def test_a_region_with_two_ways_in_is_refused(loop):
    revision = loop.revision
    with pytest.raises(IRError, match="second way in"):
        clone_region(blocks_of(loop, "other head"), [loop.entry])
    with pytest.raises(IRError, match="second way in"):
        outline(blocks_of(loop, "body done"))
    assert loop.revision == revision


@pytest.mark.parametrize(
    "names",
    ["body", "head body latch", "head body latch early", "early", "done", "entry other head body latch early done"],
)
def test_outlining(loop, names):
    call = outline(blocks_of(loop, names), "part")
    assert call.function is loop and call.called_function.name == "part"
    assert_same_results(loop.module)


def test_outlining_every_block_that_can_be(program):
    module, check = program
    function = named(module, "work")
    reasons = []
    for block in function.blocks:
        reasons.append(outlining_obstacle([block]))
        if reasons[-1] is None:
            outline([block])
    assert reasons.count(None) > 5 and "it is left by unwinding, or by an indirect jump" in reasons
    check()


def test_a_clone_can_stand_in_for_its_original(program):
    module, check = program
    function = named(module, "work")
    first, _ = module.users_of(function)
    special = clone_function(function, "work4", {function.arguments[0]: ConstantInt(I32, 4)})
    first.replace_with(Builder.before(first).call(special))
    function.replace_uses(clone_function(function))
    assert special.personality is function.personality
    assert function.debug_info is None or special.debug_info not in (None, function.debug_info)
    check()


def test_changing_a_signature_changes_calls_and_invokes(program):
    module, check = program
    old = named(module, "risky")
    name, subprogram = old.name, old.debug_info
    new = change_signature(
        old,
        [I8, old.arguments[0]],
        supply=lambda call, builder: [ConstantInt(I8, 1)],
        result=I64,
        returning=lambda value, builder: builder.resize(value, I64, signed=True),
        receiving=lambda call, builder: builder.resize(call, I32),
    )
    assert (str(new.function_type), new.name, new.debug_info) == ("i64 (i8, i32)", name, subprogram)
    assert module.function(name) is new and new.arguments[1].attributes.has("noundef")
    check()


@pytest.mark.parametrize(
    ("text", "change", "reason"),
    [
        ("@p = global ptr @g", {}, "address is taken"),
        ("define i32 @h(i32 %x) { %r = musttail call i32 @g(i32 %x)  ret i32 %r }", {}, "musttail"),
        ("define i32 @h() { %r = call i32 @g(i32 1)  ret i32 %r }", {"result": VOID}, "result is used"),
        ("", {"parameters": []}, "still used"),
    ],
)
def test_a_signature_that_cannot_change_is_left_alone(text, change, reason):
    module = passmgr.parse(f"define internal i32 @g(i32 %x) {{ ret i32 %x }}\n{text}")
    function = module.function("g")
    arguments, before = function.arguments, str(function)
    with pytest.raises(IRError, match=reason):
        change_signature(function, **{"parameters": arguments, **change})
    assert str(module.function("g")) == before


def test_a_new_function_gets_a_subprogram_only_under_g(program):
    module, check = program
    main = module.function("main")
    wrapper = module.add_function("wrapper", main.function_type)
    builder = Builder(wrapper.add_block())
    call = builder.call(main)
    builder.insert(Ret(call))
    subprogram = add_subprogram(wrapper, near=main)
    assert (subprogram is None) == (main.debug_info is None)
    assert subprogram is None or (call.location.scope, subprogram.line) == (subprogram, main.debug_info.line)
    assert_llvm_accepts(module)
    check()


WRITER = """
@v = global i32 0
define internal void @f(ptr %p, i32 %x, ptr byval(i32) %copy) memory(argmem: write) { store i32 %x, ptr %p  ret void }
define void @g() { call void @f(ptr @v, i32 1, ptr byval(i32) @v) memory(argmem: write)  ret void }
"""


def test_a_pointer_that_becomes_a_constant_is_no_longer_argument_memory():
    module = passmgr.parse(WRITER)
    function = module.function("f")
    pointer, number, copy = function.arguments
    assert clone_function(function, constants={pointer: module.get("v")}).attributes.memory.other.writes
    assert not clone_function(function, constants={number: ConstantInt(I32, 1)}).attributes.memory.other.writes
    with pytest.raises(IRError, match="passed in memory"):
        clone_function(function, constants={copy: module.get("v")})


@pytest.mark.parametrize(("added", "is_kept"), [(I32, True), (PTR, False)])
def test_a_new_pointer_parameter_changes_what_is_argument_memory(added, is_kept):
    module = passmgr.parse(WRITER)
    old = module.function("f")
    new = change_signature(old, [*old.arguments, added], supply=lambda call, builder: [zero(added)])
    assert [each.attributes.has("memory") for each in (new, *new.users)] == [is_kept, is_kept]


def test_a_copy_of_a_declared_scope_is_another_even_if_a_string_names_it():
    function = passmgr.parse("""
    define void @f() {
      call void @llvm.experimental.noalias.scope.decl(metadata !0)
      store i8 0, ptr undef, !alias.scope !0
      ret void
    }
    !0 = !{!1}
    !1 = !{!"scope", !{!"domain"}}""").function("f")
    clone = clone_function(function)
    assert_llvm_accepts(function.module)
    assert clone.entry.instructions[1].attachment("alias.scope").operands[0].is_distinct
