"""Flaws that only an edit can bring in, and flaws that are errors only if an edit brought them in."""

import subprocess

import pytest

import passmgr
from passmgr.ir import I8, I32, VOID, Builder, ConstantAggregate, FunctionType, StructType, verify

WITH_DEBUG_INFO = """
@g = global i32 0
define void @callee() !dbg !3 {
  ret void, !dbg !5
}
define void @f(ptr %p) !dbg !4 {
    #dbg_value(ptr %p, !7, !DIExpression(), !6)
  call void @callee(), !dbg !6
  store i32 1, ptr @g, !dbg !9
  ret void, !dbg !6
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "callee", file: !1, spFlags: DISPFlagDefinition, unit: !0)
!4 = distinct !DISubprogram(name: "f", file: !1, spFlags: DISPFlagDefinition, unit: !0, keyInstructions: true)
!5 = !DILocation(line: 1, scope: !3)
!6 = !DILocation(line: 2, scope: !4)
!7 = !DILocalVariable(name: "p", arg: 1, scope: !4)
!8 = !DILocalVariable(name: "q", scope: !3)
!9 = !DILocation(line: 1, scope: !3, inlinedAt: !6)
!10 = !DILocation(line: 2, scope: !4, atomGroup: 1, atomRank: 2)
!11 = !DILocation(line: 2, scope: !3, atomGroup: 1, atomRank: 2)
"""


def call_of(function):
    return function.entry.instructions[0]


def copy_record(function, variable):
    record = call_of(function).debug_records[0].clone()
    record.variable = variable
    record.insert_before(function.entry.terminator)


def opt_says(tool, module):
    command = [tool("opt-22"), "-passes=verify", "-disable-output"]
    return subprocess.run(command, input=str(module), capture_output=True, text=True).stderr


@pytest.mark.parametrize(
    ("edit", "near_miss", "wrong", "message"),
    [
        (lambda f, node: f.entry.terminator.set_metadata("dbg", node), "!9", "!5", "another function's scope"),
        (lambda f, node: f.entry.terminator.set_metadata("dbg", node), "!10", "!11", "another function's scope"),
        (lambda f, node: f.entry.terminator.set_metadata("dbg", node), None, "!7", "not a location"),
        (lambda f, index: f.entry.instructions[index].set_metadata("dbg", None), 1, 0, "can be inlined needs a !dbg"),
        (copy_record, "!7", "!8", "lie in different functions"),
        (copy_record, "!7", "!1", "not a DILocalVariable"),
        (lambda f, node: f.module.function("callee").set_metadata("dbg", node), None, "!4", "also that of|another"),
        (lambda f, node: f.module.get("g").set_metadata("dbg", node), None, "!7", "DIGlobalVariableExpression"),
    ],
)
def test_debug_info_that_an_edit_broke_is_refused(tool, edit, near_miss, wrong, message):
    good, bad = passmgr.parse(WITH_DEBUG_INFO), passmgr.parse(WITH_DEBUG_INFO)
    edit(good.function("f"), near_miss)
    verify(good)
    assert opt_says(tool, good) == ""
    edit(bad.function("f"), wrong)
    with pytest.raises(passmgr.VerifyError, match=message):
        verify(bad)
    assert opt_says(tool, bad) != ""


@pytest.mark.parametrize(
    ("old", "new"), [("ret void, !dbg !6", "ret void, !dbg !5"), ("@callee(), !dbg !6", "@callee()")]
)
def test_debug_info_that_came_broken_is_let_through(tool, old, new):
    module = passmgr.parse(WITH_DEBUG_INFO.replace(old, new))
    assert "ignoring invalid debug info" in opt_says(tool, module)
    function = module.function("f")
    function.entry.instructions[1].erase()
    verify(module)
    assert function.revision


def test_an_old_form_of_an_intrinsic_is_excused_only_in_the_input():
    old = "define void @f() {\n  %a = call i1 @llvm.coro.end(ptr null, i1 false)\n  ret void\n}"
    module = passmgr.parse(old)
    passmgr.PassManager("default").run(module)
    builder = Builder.before(module.function("f").entry.terminator)
    builder.call(module.declare("llvm.coro.size.i32", FunctionType(VOID)), [])
    with pytest.raises(passmgr.VerifyError, match=r"llvm\.coro\.size cannot have type"):
        verify(module)


def test_a_coroutine_cannot_be_given_a_second_beginning():
    module = passmgr.parse("""
        define void @f() presplitcoroutine {
          %id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)
          %frame = call ptr @llvm.coro.begin(token %id, ptr null)
          ret void
        }""")
    verify(module)
    begin = module.function("f").entry.instructions[1]
    begin.clone().insert_after(begin)
    with pytest.raises(passmgr.VerifyError, match=r"only one llvm\.coro\.begin"):
        verify(module)


@pytest.mark.parametrize("index", [0, 1], ids=["callee", "address"])
def test_a_global_of_another_module_is_refused(index):
    module, other = passmgr.parse(WITH_DEBUG_INFO), passmgr.parse(WITH_DEBUG_INFO)
    verify(module)
    instruction = module.function("f").entry.instructions[index]
    with pytest.raises(passmgr.Error, match="module"):
        instruction.set_operand(len(instruction.operands) - 1, other.get(instruction.operands[-1].name))
        verify(module)


def test_a_function_that_was_added_and_never_defined_is_refused():
    module = passmgr.parse("")
    function = module.add_function("helper", FunctionType(VOID))
    with pytest.raises(passmgr.VerifyError, match="in @helper: a declaration must be external"):
        verify(module)
    Builder.at_end(function.add_block()).ret()
    verify(module)


def test_an_aggregate_of_the_wrong_elements_is_refused():
    module = passmgr.parse(WITH_DEBUG_INFO)
    store = module.function("f").entry.instructions[1]
    one = store.value
    store.set_operand(0, ConstantAggregate(StructType([I32]), [one]))
    verify(module)
    with pytest.raises(passmgr.Error, match="type"):
        store.set_operand(0, ConstantAggregate(StructType([I8]), [one]))
        verify(module)
