import pytest

import passmgr
from passmgr import IRError
from passmgr.ir import I32, I64, PTR, VOID, Add, Builder, ConstantInt, FunctionType, Mul, Phi, Poison, Shl, verify
from passmgr.testing import assert_llvm_accepts, execute

DIAMOND = """
define i32 @f(i32 %x) {
entry:
  switch i32 %x, label %other [
    i32 1, label %join
    i32 2, label %join
    i32 3, label %side
  ]
side:
  br label %other
other:
  %k = phi i32 [ 7, %entry ], [ 8, %side ]
  %m = mul i32 %x, 4
  br label %join
join:
  %p = phi i32 [ 10, %entry ], [ 10, %entry ], [ %k, %other ]
  %r = add i32 %p, %x
  ret i32 %r
}
"""
RESULTS = [7, 11, 12, 11, 11]


class Sample:
    def __init__(self, text=DIAMOND):
        self.module = passmgr.parse(text)
        self.f = self.module.function("f")
        for value in (*self.f.arguments, *self.f.blocks, *self.f.instructions()):
            if value.name:
                setattr(self, value.name, value)

    def results(self):
        verify(self.module)
        return [execute(self.module, "f", x) for x in range(5)]


def test_match_and_replace():
    it = Sample()
    match it.m:
        case Mul(x, ConstantInt(4)):
            it.m.replace_with(Shl(x, ConstantInt(I32, 2)))
    assert "%m = shl i32 %x, 2" in str(it.f)
    assert it.m.is_erased and it.m not in it.x.users


def test_a_value_can_be_replaced_by_one_built_from_it():
    it = Sample()
    it.r.replace_uses(Builder.after(it.r).add(it.r, 100))
    assert it.results() == [value + 100 for value in RESULTS]


def test_erasing_a_used_instruction_is_refused():
    it = Sample()
    with pytest.raises(IRError, match="still uses it"):
        it.p.erase()
    with pytest.raises(IRError, match="type i32 with one of type i64"):
        it.p.replace_uses(ConstantInt(I64, 0))
    assert it.results() == RESULTS


def test_splitting_a_repeated_edge():
    it = Sample()
    middle = it.entry.split_edge(it.join)
    assert middle.edges_from(it.entry) == 2
    assert it.p.blocks == [middle, it.other]
    assert it.results() == RESULTS


def test_splitting_predecessors_makes_a_phi_where_they_disagree():
    it = Sample()
    middle = it.other.split_predecessors([it.entry, it.side])
    assert len(middle.phis) == 1 and it.k.operands == middle.phis
    assert it.results() == RESULTS


def test_split_then_merge():
    it = Sample()
    before = str(it.f)
    tail = it.other.split_before(it.m)
    assert it.p.has_incoming(tail) and it.results() == RESULTS
    assert tail.merge_into_predecessor() is it.other
    assert str(it.f) == before and tail.is_erased


def test_retarget_takes_values_through_the_skipped_block():
    it = Sample()
    it.side.retarget(it.other, it.join)
    assert it.p.value_from(it.side) is ConstantInt(I32, 8)
    assert it.results() == RESULTS


def test_retarget_refuses_two_values_from_one_block():
    it = Sample()
    with pytest.raises(IRError, match="two values"):
        it.entry.retarget(it.other, it.join)
    assert it.results() == RESULTS


def test_dropped_edges_leave_the_phis():
    it = Sample()
    it.entry.jump_to(it.join)
    assert it.f.remove_unreachable_blocks()
    assert it.f.blocks == (it.entry, it.join)
    assert it.results() == [10, 11, 12, 13, 14]


def test_revisions_tell_edges_from_instructions():
    it = Sample()
    assert (it.f.revision, it.f.cfg_revision) == (0, 0)
    it.m.erase()
    assert it.f.revision > 0 and it.f.cfg_revision == 0
    it.side.split_edge(it.other)
    assert it.f.cfg_revision > 0


def test_order_survives_many_insertions_at_one_place():
    it = Sample()
    assert it.p.comes_before(it.r)
    added = [Builder.before(it.r).add(it.x, step) for step in range(200)]
    assert all(a.comes_before(b) and not b.comes_before(a) for a, b in zip(added, [*added[1:], it.r], strict=True))


def test_a_large_phi_stays_consistent():
    it = Sample()
    blocks = [it.f.add_block() for _ in range(50)]
    phi = Phi(I32, [(it.x if index % 2 else it.m, block) for index, block in enumerate(blocks)])
    phi.replace_operand(it.m, it.k)
    for block in blocks[:40:3]:
        phi.remove_incoming(block)
    it.k.replace_uses(it.m)
    expected = {block: it.x if i % 2 else it.m for i, block in enumerate(blocks) if block not in blocks[:40:3]}
    assert {block: phi.value_from(block) for block in phi.blocks} == expected
    assert not it.k.is_used


@pytest.mark.parametrize("edited", [False, True])
def test_copy_and_restore(edited):
    it = Sample()
    if edited:
        it.m.erase()
    before, saved = str(it.f), it.f.copy()
    it.entry.jump_to(it.join)
    assert saved.entry is not it.entry and str(saved) == before
    it.f.restore(saved)
    assert it.results() == RESULTS and str(it.f) == before


def test_clashing_names_are_told_apart():
    it = Sample()
    Builder.before(it.r).insert(Add(it.x, it.x, name="r"))
    assert "%r.1 = add i32 %p, %x" in str(it.f) and it.results() == RESULTS


def test_debug_records_follow_values_and_are_not_uses():
    it = Sample(
        """
        define i32 @f(i32 %x) {
          %a = add i32 %x, 1
          %b = add i32 %x, 2
            #dbg_value(i32 %a, !0, !DIExpression(), !0)
            #dbg_value(i32 %b, !0, !DIExpression(), !0)
          %c = add i32 %x, 3
          ret i32 %x
        }
        !0 = !{}
        """
    )
    assert not it.a.is_used
    it.a.replace_with(it.x)
    it.b.erase()
    it.c.erase()
    assert [record.values for record in it.f.entry.terminator.debug_records] == [(it.x,), (Poison(I32),)]


GLOBALS = """
$g = comdat any
@table = global [1 x ptr] [ptr @g]
@note = constant [2 x i8] c"@g"
define linkonce_odr i32 @g() comdat {
  ret i32 5
}
define i32 @f() {
  %r = call i32 @g()
  ret i32 %r
}
define void @unused() {
  call void @unused()
  ret void
}
!named = !{!0}
!0 = !{ptr @g, ptr @unused}
"""


def test_rename_reaches_text_and_unparsed_bodies():
    module = passmgr.parse(GLOBALS)
    module.rename(module.function("g"), "new name")
    text = str(module)
    assert text.count('@"new name"') == 4 and 'c"@g"' in text and "comdat($g)" in text
    assert execute(module, "f") == 5


def test_only_an_unused_global_can_be_removed():
    module = passmgr.parse(GLOBALS)
    with pytest.raises(IRError, match="still used"):
        module.remove(module.function("g"))
    module.remove(module.function("unused"))
    assert "@unused" not in str(module)
    assert_llvm_accepts(module)


def test_building_a_function_from_nothing():
    module = passmgr.parse("")
    counter = module.add_global("counter", ConstantInt(I32, 40))
    function = module.add_function("f", FunctionType(I32, [I32]), "external")
    builder = Builder.at_end(function.add_block())
    builder.call(module.declare("strlen", FunctionType(I64, [PTR])), module.add_string("text"))
    builder.ret(builder.add(builder.load(I32, counter), function.arguments[0]))
    for _ in range(2):
        finish = module.add_function("finish", FunctionType(VOID))
        Builder.at_end(finish.add_block()).ret()
        module.add_destructor(finish)
    verify(module)
    assert len(module.get("llvm.global_dtors").initializer.elements) == 2
    assert execute(module, "f", 2) == 42


def test_a_python_integer_replaces_an_instruction():
    sample = Sample()
    sample.r.replace_with(-3)
    assert "ret i32 -3" in str(sample.f)


def test_a_replacement_of_another_type_changes_nothing():
    sample = Sample()
    before = str(sample.f)
    with pytest.raises(IRError, match="of type i64"):
        sample.r.replace_with(Add(ConstantInt(I64, 1), ConstantInt(I64, 2)))
    assert str(sample.f) == before


def test_building_a_switch_and_a_call_from_a_list():
    module = Sample().module
    function = module.add_function("g", FunctionType(I32, [I32]))
    entry, two, never = (function.add_block() for _ in range(3))
    Builder.at_end(entry).switch(function.arguments[0], never, [(2, two)])
    builder = Builder.at_end(two)
    builder.ret(builder.call(module.function("f"), [2]))
    Builder.at_end(never).unreachable()
    assert execute(module, "g", 2) == RESULTS[2]
