import pytest

import passmgr
from passmgr.ir import I8, Builder, ConstantInt, Phi, Poison, verify
from passmgr.testing import assert_llvm_accepts, execute
from passmgr.transforms import SSAUpdater, branch_weights, clone_block, clone_block_many, repair_ssa, set_branch_weights


def parse(middle, later="", result="%x", rest=""):
    """Three ways into `middle`, and two from there to `end`."""
    module = passmgr.parse(f"""
    define i8 @f(i8 %x) {{
    entry:
      %outer = alloca i8
      switch i8 %x, label %middle [ i8 0, label %a  i8 1, label %b ]
    a:
      br label %middle
    b:
      br label %middle
    middle:
      %p = phi i8 [ %x, %entry ], [ 10, %a ], [ 20, %b ]
      {middle}
      %odd = trunc i8 %x to i1
      br i1 %odd, label %side, label %end
    side:
      br label %end
    end:
      {later}
      ret i8 {result}
    }}
    {rest}""")
    return module, {block.name: block for block in module.function("f").blocks}


def valid(module):
    verify(module)
    assert_llvm_accepts(module)
    return str(module)


def results(module):
    return [execute(valid(module), "f", x) for x in range(4)]


def test_later_uses_get_the_copy_that_ran():
    module, blocks = parse("%v = add i8 %p, 1", result="%v")
    copy = clone_block(blocks["middle"], [blocks["a"]])
    assert copy.predecessors == (blocks["a"],) and copy.successors == blocks["middle"].successors
    assert results(module) == [11, 21, 3, 4]


def test_several_copies_can_each_jump_to_a_target():
    module, blocks = parse("%v = add i8 %p, 1", result="%v")
    copies = clone_block_many(blocks["middle"], [([blocks["a"]], blocks["end"]), ([blocks["b"]], blocks["side"])])
    assert [copy.successors for copy in copies] == [(blocks["end"],), (blocks["side"],)]
    assert results(module) == [11, 21, 3, 4]


@pytest.mark.parametrize(
    ("routes", "message"),
    [
        ([(["side"], None)], "edges is missing"),
        ([(["a"], "b")], "not one of its successors"),
        ([([], None)], "predecessors of its own"),
        ([(["a"], None), (["a", "b"], None)], "predecessors of its own"),
    ],
)
def test_a_request_that_makes_no_sense_changes_nothing(routes, message):
    module, blocks = parse("")
    before = valid(module)
    with pytest.raises(passmgr.IRError, match=message):
        clone_block_many(blocks["middle"], [(map(blocks.get, sources), blocks.get(to)) for sources, to in routes])
    assert str(module) == before


def test_a_block_that_loops_to_itself_can_be_peeled():
    module = passmgr.parse("""
    define i8 @f(i8 %x) {
    entry:
      br label %loop
    loop:
      %a = phi i8 [ 1, %entry ], [ %b, %loop ]
      %b = phi i8 [ 2, %entry ], [ %a, %loop ]
      %i = phi i8 [ 0, %entry ], [ %next, %loop ]
      %next = add i8 %i, 1
      %more = icmp ult i8 %i, %x
      br i1 %more, label %loop, label %end
    end:
      ret i8 %a
    }""")
    entry, loop, _ = module.function("f").blocks
    for source in (entry, loop):
        clone_block(loop, [source])
        assert results(module) == [1, 2, 1, 2]


def marked(size, middle, later):
    start, end = (f"call void @llvm.lifetime.{each}.p0({size}ptr %{{}})\n" for each in ("start", "end"))
    declared = "".join(f"declare void @llvm.lifetime.{each}.p0({size and 'i64, '}ptr)\n" for each in ("start", "end"))
    middle, later = (
        text.replace("START", start.format("s")).replace("END", end.format("s")) for text in (middle, later)
    )
    module, blocks = parse(middle, later + start.format("outer") + end.format("outer"), rest=declared)
    clone_block(blocks["middle"], [blocks["a"]])
    valid(module)
    markers = [each for each in module.function("f").instructions() if getattr(each, "lifetime_pointer", None)]
    assert not any(isinstance(each, Phi) and not each.is_used and each.name != "p" for each in blocks["end"])
    return [marker.lifetime_pointer.name for marker in markers]


@pytest.mark.parametrize("size", ["", "i64 1, "], ids=["one argument", "two arguments"])
def test_a_slot_keeps_its_markers_unless_one_would_take_a_phi(size):
    assert marked(size, "%s = alloca i8\nSTART END", "") == ["s"] * 4 + ["outer"] * 2
    assert marked(size, "%s = alloca i8\nSTART", "END") == ["outer"] * 2
    assert marked(size, "%s = alloca i8\nEND", "START") == ["outer"] * 2


def test_an_old_marker_that_names_the_slot_through_an_offset_counts_too():
    offset = "%s = getelementptr i8, ptr %base, i64 0\n"
    start = "call void @llvm.lifetime.start.p0(i64 1, ptr %base)\n"
    assert marked("i64 1, ", f"%base = alloca i8\n{start}{offset}", "END") == ["outer"] * 2
    assert marked("i64 1, ", f"%base = alloca i8\n{start}", f"{offset}END") == ["outer"] * 2


SCOPES = """
declare void @llvm.experimental.noalias.scope.decl(metadata)
!0 = !{!1}
!1 = distinct !{!1, !2, !"inner"}
!2 = distinct !{!2}
!3 = !{!1, !4}
!4 = distinct !{!4, !2, !"outer"}"""


@pytest.mark.parametrize("is_declared", [True, False])
def test_only_a_scope_declared_in_the_block_is_renewed(is_declared):
    declaration = "call void @llvm.experimental.noalias.scope.decl(metadata !0)\n" * is_declared
    module, blocks = parse(declaration + "store i8 0, ptr %outer, !noalias !3", rest=SCOPES)
    store = next(each for each in clone_block(blocks["middle"], [blocks["a"]]) if each.opcode == "store")
    inner, outer = module.metadata.operands(store.get_metadata("noalias"))
    assert (inner != "!1", outer) == (is_declared, "!4")
    assert module.metadata.operands(inner) == (inner, "!2", '!"inner"')
    valid(module)


def test_a_debug_record_follows_its_value_but_causes_no_phi():
    record = "#dbg_value(i8 %v, !0, !DIExpression(), !0)\n"
    _, blocks = parse(f"%v = add i8 %p, 1\n{record}", record, rest="!0 = !{}")
    [late] = blocks["end"].terminator.debug_records
    near = late.clone().insert_before(blocks["side"].terminator)
    original = near.values[0]
    copy = clone_block(blocks["middle"], [blocks["a"]], blocks["end"])
    assert not blocks["end"].phis and late.values == (Poison(I8),)
    assert near.values == (original,)
    assert [each.values for instruction in copy for each in instruction.debug_records] == [(copy.instructions[1],)]


def test_a_use_after_a_copy_in_its_own_block_takes_that_copy():
    module, blocks = parse("%v = add i8 %p, 1", "%early = add i8 %v, 0\n%late = add i8 %v, %early", "%late")
    late = blocks["end"].instructions[1]
    repair_ssa(
        blocks["middle"].instructions[1], {blocks["end"]: Builder.before(late).add(blocks["middle"].phis[0], 50)}
    )
    assert results(module) == [71, 91, 55, 57]


def test_the_updater_makes_phis_only_where_values_meet():
    module, blocks = parse("")
    updater = SSAUpdater(I8, "v")
    for name, number in ("entry", 1), ("a", 2):
        updater.define(blocks[name], ConstantInt(I8, number))
    blocks["end"].terminator.set_operand(0, updater.value_at_start(blocks["end"]))
    assert [phi.block for phi in updater.phis] == [blocks["middle"]]
    assert updater.value_at_start(blocks["entry"]) is Poison(I8)
    assert results(module) == [2, 1, 1, 1]


def test_weights_are_scaled_to_fit_and_checked():
    module, blocks = parse("")
    branch = blocks["middle"].terminator
    assert branch_weights(branch) is None
    set_branch_weights(branch, [2**33 - 2, 10])
    assert branch_weights(branch) == [2**32 - 1, 5]
    valid(module)
    with pytest.raises(passmgr.IRError, match="one weight for each target"):
        set_branch_weights(branch, [1])
