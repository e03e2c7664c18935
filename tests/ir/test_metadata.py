import pytest

import passmgr
from passmgr import IRError
from passmgr.ir import (
    DOUBLE,
    I32,
    Builder,
    ConstantFloat,
    ConstantInt,
    DILocation,
    MDKeyword,
    MetadataMap,
    Module,
    ModuleFlag,
    Null,
)
from passmgr.testing import assert_llvm_accepts

SOURCE = r"""
@g = global i32 0
@unused = global i32 0

define i32 @_ZN2ns1fEi(i32 %x) !dbg !4 {
    #dbg_value(i32 %x, !9, !DIExpression(DW_OP_plus_uconst, 8, DW_OP_stack_value), !12)
  %v = load i32, ptr @g, !range !{i32 0, i32 2}, !dbg !12
  ret i32 %v, !dbg !13
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!notes = !{!14}
!notes = !{!15}
!\31\20odd = !{}

!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, producer: "cc", emissionKind: FullDebug)
!1 = !DIFile(filename: "gr\C3\B6\C3\9Fe, (1).c", directory: "/src")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DINamespace(name: "ns", scope: null)
!4 = distinct !DISubprogram(name: "f", linkageName: "_ZN2ns1fEi", scope: !3, file: !1, line: 3, type: !5,
  spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)
!5 = !DISubroutineType(types: !6)
!6 = !{null, !8}
!7 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!8 = !DIDerivedType(tag: DW_TAG_typedef, name: "word", baseType: !7)
!9 = !DILocalVariable(name: "x", arg: 1, scope: !4, file: !1, line: 3, type: !8)
!11 = distinct !DILexicalBlock(scope: !4, line: 4)
!12 = !DILocation(line: 5, column: 7, scope: !11)
!13 = !DILocation(line: 6, scope: !4)
!14 = !{!"a, \22b\22 !5", ptr @g, double 1.5, null, !{i32 -1}, ptr @unused}
!15 = distinct !{!15}
"""


@pytest.fixture
def module():
    return passmgr.parse(SOURCE)


def test_debug_info_has_typed_views(module):
    (function,) = module.definitions
    load = function.entry.instructions[0]
    assert str(load.location) == "größe, (1).c:5:7"
    assert load.location.file.path == "/src/größe, (1).c"
    assert load.location.subprogram is function.debug_info
    assert (function.source_name, function.debug_info.linkage_name) == ("ns::f", function.name)
    assert function.debug_info.unit.producer == "cc"
    variable = module.metadata.node(load.debug_records[0].variable)
    assert (variable.name, variable.argument, variable.type.name, variable.type.bits) == ("x", 1, "word", 32)
    assert function.debug_info.type.elements == (None, variable.type)
    expression = module.metadata.node(load.debug_records[0].expression)
    assert expression.operands == ("DW_OP_plus_uconst", 8, "DW_OP_stack_value")


def test_operands_are_objects(module):
    note, identifier = module.metadata.named("notes")
    text, variable, number, nothing, inner, _ = note.operands
    assert (text, variable, number, nothing) == ('a, "b" !5', module.get("g"), ConstantFloat(DOUBLE, 1.5), None)
    assert inner.operands == (ConstantInt(I32, -1),)
    assert identifier.is_distinct and identifier.operands == (identifier,)
    assert module.definitions[0].entry.instructions[0].attachment("range").operands[1] is ConstantInt(I32, 2)
    assert module.metadata.names == ("llvm.dbg.cu", "llvm.module.flags", "notes", "1 odd")


def test_nodes_follow_globals(module):
    note = module.metadata.named("notes")[0]
    variable = note.operands[1]
    module.rename(variable, "h")
    module.remove(module.get("unused"))
    assert (note.operands[1], note.operands[5]) == (variable, Null())
    assert "ptr @h, double" in str(module)


def test_edits_are_printed_and_counted(module):
    metadata, revision = module.metadata, module.revision
    module.definitions[0].debug_info.set_field("name", 'new "name"')
    assert module.revision > revision
    metadata.set_flag("PIC Level", 2, "min")
    metadata.set_named("notes", [metadata.make_identifier("x", module.get("g"))])
    assert_llvm_accepts(module)
    again = passmgr.parse(str(module))
    assert again.definitions[0].source_name == 'ns::new "name"'
    assert again.metadata.flags["PIC Level"] == ModuleFlag("min", ConstantInt(I32, 2))
    assert again.metadata.named("notes")[0].operands[1:] == ("x", again.get("g"))
    assert again.metadata.names == metadata.names


def test_a_flag_changes_what_may_be_interposed(module):
    assert not module.definitions[0].is_interposable
    module.metadata.set_flag("SemanticInterposition", 1)
    assert module.definitions[0].is_interposable


def test_mistakes_are_refused(module):
    metadata, load = module.metadata, module.definitions[0].entry.instructions[0]
    for mistake in (
        lambda: metadata.make_tuple(1),
        lambda: metadata.make_tuple(Module().metadata.make_tuple()),
        lambda: metadata.make_location(1, 1, load.location.file),
        lambda: metadata.node("!99"),
        lambda: metadata.set_flag("x", 1, "banana"),
        lambda: MDKeyword("a, b: c"),
        lambda: load.attachment("range").set_operands([]),
        lambda: setattr(load, "location", "!12"),
    ):
        with pytest.raises(IRError):
            mistake()


def test_a_map_copies_only_what_leads_to_a_change(module):
    function = module.definitions[0]
    old, location = function.debug_info, function.entry.instructions[0].location
    new = module.metadata.make_subprogram("g", near=old)
    mapped = MetadataMap(module.metadata, {old: new}.get)
    moved = mapped(location)
    assert isinstance(moved, DILocation) and (moved.line, moved.subprogram) == (5, new)
    assert moved.scope.is_distinct and moved.scope is mapped(location.scope) is not location.scope
    assert mapped(old.type) is old.type

    identifier = module.metadata.named("notes")[1]
    renewed = MetadataMap(module.metadata, lambda node: None, lambda node: node is identifier)(identifier)
    assert renewed is not identifier and renewed.operands == (renewed,)


def test_the_builder_gives_a_location_where_there_is_none(module):
    function = module.definitions[0]
    located = Builder.at_start(function.entry).add(function.arguments[0], 1)
    assert located.location.line == 5
    fresh = Builder.at_end(function.add_block()).unreachable()
    assert (fresh.location.line, fresh.location.scope) == (0, function.debug_info)
    assert_llvm_accepts(module)
