"""What a new author of passes gets wrong is refused where it is done, and what is right gives valid IR."""

import pytest

import passmgr
from passmgr import IRError
from passmgr.ir import I32, I64, PTR, Builder, ConstantInt, MDKeyword, verify
from passmgr.testing import assert_llvm_accepts
from passmgr.transforms import (
    change_signature,
    clone_function,
    demote_phi,
    demote_to_stack,
    insert_if,
    link_into,
    outline,
    outlining_obstacle,
)

SOURCE = """
define i32 @f(i32 %x) !dbg !3 {
entry:
  %y = add i32 %x, 1, !dbg !5
    #dbg_value(i32 %y, !6, !DIExpression(), !5)
  ret i32 %y, !dbg !5
dead:
  br label %dead
}
define void @g() {
  call i32 @f(i32 1)
  ret void
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 1, scope: !3)
!6 = !DILocalVariable(name: "y", scope: !3, file: !1)
"""


def record(f):
    return f.entry.terminator.debug_records[0]


MISTAKES = {
    "unknown kind": lambda f, y: f.module.metadata.make_node("DIBanana"),
    "unknown field": lambda f, y: f.debug_info.set_field("lineno", 1),
    "string for a number": lambda f, y: f.debug_info.set_field("line", "1"),
    "negative line": lambda f, y: y.location.replacing(line=-1),
    "string for a keyword": lambda f, y: f.module.metadata.make_node("DIBasicType", encoding="DW_ATE_signed"),
    "missing field": lambda f, y: f.module.metadata.make_node("DIFile", filename="a.c"),
    "needed field removed": lambda f, y: y.location.replacing(scope=None),
    "not distinct": lambda f, y: f.module.metadata.make_node("DIAssignID"),
    "greatest string": lambda f, y: f.module.metadata.set_flag("mine", "one", "max"),
    "record of an int": lambda f, y: setattr(record(f), "values", [1]),
    "address of a value": lambda f, y: setattr(record(f), "address", y),
    "record of a name": lambda f, y: setattr(record(f), "variable", "y"),
    "builder in a function": lambda f, y: Builder(f),
    "builder before a block": lambda f, y: Builder.before(f.entry),
    "line for a location": lambda f, y: setattr(Builder.before(y), "location", 3),
    "foreign location": lambda f, y: setattr(
        Builder.before(y), "location", passmgr.parse(SOURCE).function("f").debug_info.location()
    ),
    "size for a type": lambda f, y: Builder.before(y).alloca(4),
    "width for a type": lambda f, y: Builder.before(y).resize(y, 64),
    "no terminator": lambda f, y: f.entry.set_terminator(y),
    "bool for a condition": lambda f, y: insert_if(True, before=y),
    "int for a constant": lambda f, y: clone_function(f, "h", {f.arguments[0]: 1}),
    "local for a constant": lambda f, y: clone_function(f, "h", {f.arguments[0]: y}),
    "no phi": lambda f, y: demote_phi(y),
    "no instruction": lambda f, y: demote_to_stack(f.arguments[0]),
    "block for a region": lambda f, y: outline(f.entry),
    "module for a list": lambda f, y: link_into(f.module, passmgr.parse("")),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_refused_and_changes_nothing(name):
    f = passmgr.parse(SOURCE).function("f")
    y = f.entry.first
    before = str(f.module)
    with pytest.raises(IRError):
        MISTAKES[name](f, y)
    assert str(f.module) == before


def test_a_misspelled_property_of_a_module_is_not_lost():
    with pytest.raises(AttributeError, match="target_triple"):
        passmgr.parse("").target_triple = "x86_64"


def test_a_field_that_llvm_needs_may_be_null():
    module = passmgr.parse(SOURCE)
    pointer = module.metadata.make_node("DIDerivedType", tag=MDKeyword("DW_TAG_pointer_type"), baseType=None, size=64)
    module.metadata.node(record(module.function("f")).variable).set_field("type", pointer)
    assert_llvm_accepts(module)


def test_the_obstacle_to_outlining_dead_code_is_told_beforehand():
    assert outlining_obstacle(passmgr.parse(SOURCE).function("f").blocks[1:]) == "nothing leads to it"


def test_an_int_does_for_a_constant_in_a_new_signature():
    module = passmgr.parse(SOURCE)
    f = module.function("f")
    f = change_signature(f, [I64, *f.arguments], supply=lambda *_: [7], result=I64, returning=lambda *_: 8)
    verify(module)
    assert "call i64 @f(i64 7, i32 1)" in str(module)
    assert f.entry.terminator.operands == (ConstantInt(I64, 8),)


def test_a_result_of_the_wrong_type_is_refused():
    f = passmgr.parse(SOURCE).function("f")
    with pytest.raises(IRError, match="`returning` must give"):
        change_signature(f, f.arguments, result=PTR, returning=lambda *_: ConstantInt(I32, 1))


@pytest.mark.parametrize("parsed", [False, True])
@pytest.mark.parametrize("in_function", [False, True])
def test_the_address_of_a_numbered_block_may_follow_its_function(parsed, in_function):
    module = passmgr.parse("""
        @table = constant ptr blockaddress(@f, %1)
        define i32 @f(ptr %address) {
          indirectbr ptr %address, [label %1]
        1:
          %2 = add i32 1, 1
          ret i32 %2
        }
        define ptr @later() { ret ptr null }""")
    if parsed:
        verify(module)
    address = module.get("table").initializer
    if in_function:
        module.function("later").entry.terminator.set_operand(0, address)
    else:
        module.add_global("copy", address)
    assert_llvm_accepts(module)
    assert str(module).count("blockaddress(@f") == 2
