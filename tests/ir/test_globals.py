"""Every part of a module can be read, edited and printed, and a mistake is refused where it is made."""

import copy
import json

import pytest

import passmgr
from passmgr import IRError
from passmgr.formats.llvm.reader import install_header
from passmgr.ir import (
    I8,
    I32,
    I64,
    PTR,
    VOID,
    ArrayType,
    Builder,
    ConstantInt,
    ConstantString,
    FunctionType,
    IndirectBr,
    Null,
    Poison,
    Structor,
    internals,
)
from passmgr.ir.text.global_text import format_header
from passmgr.testing import assert_llvm_accepts

TEXT = """source_filename = "a.c"
target triple = "x86_64-pc-linux-gnu"
module asm "nop"
%pair = type { i32, ptr }
%later = type opaque
$group = comdat any
$f = comdat largest
@plain = global i32 1
@full = weak_odr dso_local hidden thread_local(initialexec) unnamed_addr addrspace(1) externally_initialized \
constant %pair { i32 1, ptr @plain }, section "s", partition "p", code_model "large", no_sanitize_address, \
comdat($group), align 16, !type !0, !type !1 #1
@outside = external global i32
@inside = internal alias i8, getelementptr (i8, ptr @plain, i64 1)
@chosen = ifunc void (), ptr @resolver

declare i32 @handler(...)

define ptr @resolver() {
  ret ptr null
}

define linkonce_odr fastcc noundef i32 @f(i32 signext %x, ptr %p) local_unnamed_addr #0 section "t" comdat align 32 \
gc "shadow-stack" prefix i32 7 prologue i8 0 personality ptr @handler !prof !2 {
entry:
  %y = load i32, ptr @plain, align 4
  %z = call fastcc i32 @f(i32 signext %y, ptr %p) [ "deopt"(i32 %x) ]
  ret i32 %z
}

attributes #0 = { nounwind "key"="value" }
attributes #1 = { "bss-section"="b" }

!0 = !{i64 0, !"a"}
!1 = !{i64 8, !"b"}
!2 = !{!"function_entry_count", i64 3}
"""


@pytest.fixture
def module():
    return passmgr.parse(TEXT)


def reread(module):
    assert_llvm_accepts(str(module))
    return passmgr.parse(str(module))


def test_every_part_is_read(module):
    full, f = module.get("full"), module.function("f")
    assert (full.linkage, full.visibility, full.thread_local) == ("weak_odr", "hidden", "initialexec")
    assert (full.section, full.partition, full.code_model, full.align) == ("s", "p", "large", 16)
    assert full.is_constant and full.is_dso_local and full.is_externally_initialized
    assert full.comdat.members == (full,) and [each.text for each in full.attachments("type")] == ["!0", "!1"]
    assert full.initializer.elements[1] is module.get("plain") and full.attributes.get('"bss-section"') == '"b"'
    assert (f.convention, f.gc, f.align, f.comdat.selection) == ("fastcc", "shadow-stack", 32, "largest")
    assert (f.personality, f.prefix, f.prologue) == (module.get("handler"), ConstantInt(I32, 7), ConstantInt(I8, 0))
    assert [(each.name, each.is_ifunc) for each in module.aliases] == [("inside", False), ("chosen", True)]
    assert (module.source_filename, module.assembly) == ("a.c", "nop\n")
    assert [each.name for each in module.struct_types] == ["pair", "later"]
    assert not internals.body_of(f).is_parsed


def test_printing_from_objects_gives_what_was_read(module):
    before = str(module)
    for item in module.globals:
        partition, item.partition = item.partition, "other"
        item.partition = partition
    assert str(module) == before
    assert_llvm_accepts(before)


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("plain", "linkage", "private"),
        ("plain", "is_constant", True),
        ("plain", "align", 16),
        ("plain", "thread_local", "generaldynamic"),
        ("plain", "section", 'odd "name"'),
        ("plain", "visibility", "protected"),
        ("plain", "dll_storage", "dllexport"),
        ("plain", "unnamed_addr", "local_unnamed_addr"),
        ("plain", "is_dso_local", True),
        ("plain", "initializer", ConstantInt(I32, 9)),
        ("outside", "initializer", ConstantInt(I32, 9)),
        ("outside", "linkage", "extern_weak"),
        ("full", "initializer", None),
        ("full", "linkage", "internal"),
        ("inside", "linkage", "weak"),
        ("f", "convention", "coldcc"),
        ("f", "comdat", None),
        ("f", "personality", None),
        ("f", "gc", None),
        ("f", "align", 4),
        ("resolver", "prefix", ConstantInt(I64, 3)),
    ],
)
def test_an_assignment_is_printed_and_counted(module, name, field, value):
    setattr(module.get(name), field, value)
    assert module.revision == 1
    assert getattr(reread(module).get(name), field) == value


def test_the_module_itself_is_edited(module):
    module.triple, module.layout, module.source_filename = "aarch64-linux-gnu", "e-i64:64", "b.c"
    module.assembly += "ret\n"
    module.define_struct_type(module.struct_types[1], [I8, I64])
    module.add_global("made", module.add_struct_type("pair", [module.struct_types[1]], packed=True))
    module.get("plain").comdat = module.comdat("plain")
    module.comdat("plain").selection = "samesize"
    module.declare_global("errno", I32, thread_local=True)
    module.add_alias("again", module.get("plain"))
    module.used += (module.get("plain"), module.get("full"))
    module.compiler_used = [module.get("f")]
    module.add_constructor(module.declare("start", FunctionType(VOID)), 7)
    again = reread(module)
    assert (again.triple, again.source_filename, again.assembly) == ("aarch64-linux-gnu", "b.c", "nop\nret\n")
    assert again.layout.alloc_size(again.get("made").value_type) == 16
    assert again.get("plain").comdat.selection == "samesize" and again.get("errno").thread_local
    assert [each.name for each in again.used + again.compiler_used] == ["plain", "full", "f"]
    assert again.constructors == (Structor(again.get("start"), 7),)
    assert again.get("again").aliasee is again.get("plain")
    again.used = again.constructors = ()
    assert "llvm.used" not in str(again) and "global_ctors" not in str(again)


def test_a_call_and_an_access_are_edited(module):
    f = module.function("f")
    load, call, _ = f.entry
    edits = [
        (load, "align", 1),
        (load, "is_volatile", True),
        (call, "tail", "tail"),
        (call, "attributes", ["cold"]),
        (call, "return_attributes", ["noundef"]),
        (call, "argument_attributes", [["signext"], ["nonnull", "align 8"]]),
        (call, "bundles", [("deopt", [load, load])]),
        (call, "operands", [f.arguments[0], Null(), load, load, f]),
    ]
    for instruction, field, value in edits:
        revision = f.revision
        setattr(instruction, field, value)
        assert f.revision > revision
    f.arguments[1].attributes = ["noalias"]
    assert str(f.entry) == (
        "entry:\n  %y = load volatile i32, ptr @plain, align 1\n"
        "  %z = tail call fastcc noundef i32 @f(i32 signext %x, ptr nonnull align 8 null) cold"
        ' [ "deopt"(i32 %y, i32 %y) ]\n'
        "  ret i32 %z\n"
    )
    assert load.users == (call,) and reread(module).function("f").parameter_attributes[1].has("noalias")


@pytest.mark.parametrize(
    "mistake",
    [
        "module.add_global('g', I32, linkage='banana')",
        "module.add_global('g', VOID)",
        "module.add_global('g', f.arguments[0])",
        "module.add_global('g', passmgr.parse(TEXT).get('plain'))",
        "module.add_function('g', FunctionType(VOID), 'common')",
        "module.declare('v', I32)",
        "module.declare('v', FunctionType(VOID), ['banana'])",
        "module.declare_global('plain', I64)",
        "module.add_alias('a', Null())",
        "module.triple = 3",
        "module.layout = 'banana'",
        "module.metadata = None",
        "module.used = [Null()]",
        "module.add_constructor(plain)",
        "module.define_struct_type(module.struct_types[1], [ArrayType(module.struct_types[1], 2)])",
        "plain.align = 3",
        "plain.is_constant = 'yes'",
        "plain.initializer = ConstantInt(I64, 1)",
        "plain.linkage = 'common'",
        "plain.linkage = 'extern_weak'",
        "plain.value_type = I64",
        "plain.type = I64",
        "plain.name = 'f'",
        "plain.comdat = 'group'",
        "plain.set_metadata('type', '!99')",
        "plain.replace_uses(ConstantInt(I32, 1))",
        "module.get('resolver').replace_uses(Null())",
        "module.get('outside').linkage = 'internal'",
        "module.get('inside').visibility = 'hidden'",
        "module.get('inside').aliasee = module.get('inside')",
        "module.get('inside').section = 's'",
        "f.function_type = FunctionType(VOID)",
        "f.convention = 'banana'",
        "f.attributes = ['nonnull']",
        "f.parameter_attributes = [[]]",
        "f.thread_local = True",
        "f.arguments[0].type = I64",
        "f.entry.successors = (f.entry,)",
        "f.entry.function = module.function('resolver')",
        "load.type = I64",
        "load.block = None",
        "load.operands = ()",
        "load.name = 3",
        "load.flags = ['banana']",
        "load.metadata['dbg'] = '!0'",
        "load.set_operand(0, 3)",
        "load.set_metadata('range', 'banana')",
        "load.next.tail = 'banana'",
        "ConstantInt(I32, 1).value = 2",
        "I32.bits = 8",
        "module.layout.big_endian = True",
        "module.struct_types[0].fields = ()",
        "f.attributes.text = ''",
        "passmgr.ir.ConstantAggregate(ArrayType(I32, 2), [ConstantInt(I32, 1)])",
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(module, mistake):
    f = module.function("f")
    names = {"module": module, "f": f, "plain": module.get("plain"), "load": f.entry.first}
    before = str(module), module.revision, f.revision
    with pytest.raises((IRError, AttributeError, TypeError)) as raised:
        exec(mistake, globals() | names)
    assert raised.type is IRError or "no setter" in str(raised.value) or "item assignment" in str(raised.value)
    assert (str(module), module.revision, f.revision) == before


def test_a_string_inside_a_struct_is_replaced():
    module = passmgr.parse('@s = constant { i32, [2 x i8] } { i32 1, [2 x i8] c"a\\00" }')
    variable = module.get("s")
    variable.initializer = variable.initializer.replacing({ConstantString(b"a\0"): ConstantString(b"bc")})
    assert str(module) == '@s = constant { i32, [2 x i8] } { i32 1, [2 x i8] c"bc" }\n'
    variable.replace_initializer(ConstantString(b"xyz"))
    assert reread(module).get("s").value_type is ArrayType(I8, 3)


def test_a_definition_becomes_a_declaration(module):
    f = module.function("f")
    f.delete_body()
    assert f.is_declaration and not module.is_used(module.get("handler")) and "$f" not in str(module)
    assert reread(module).function("f").linkage == "external"


def test_a_body_moves_to_a_function_with_fewer_parameters(module):
    f = module.function("f")
    new = module.add_function("g", FunctionType(I32, [I32]))
    new.copy_attributes_from(f)
    f.move_body_to(new, [new.arguments[0], Poison(PTR)])
    assert [user.function for user in module.users_of(module.get("plain"))] == [new]
    passmgr.ir.verify(module)
    g = reread(module).function("g")
    assert (g.linkage, g.convention, g.personality.name, g.arguments[0].name) == ("internal", "fastcc", "handler", "x")
    assert g.parameter_attributes[0].has("signext") and g.attributes.has("nounwind") and g.get_metadata("prof")
    assert f.is_declaration


def test_the_address_of_a_block_follows_its_body():
    module = passmgr.parse("define void @f() {\n  br label %next\nnext:\n  ret void\n}")
    f = module.function("f")
    entry, following = f.blocks
    table = module.add_global("table", following.take_address())
    entry.set_terminator(IndirectBr(Builder.before(entry.terminator).load(PTR, table), [following]))
    f.move_body_to(module.add_function("g", f.function_type))
    assert reread(module).get("table").initializer.text == "blockaddress(@g, %next)"
    module.function("g").delete_body()
    assert table.initializer.text == "inttoptr (i32 1 to ptr)"


def test_a_function_rolls_back_twice_with_its_header(module):
    f, before = module.function("f"), str(module)
    saved = f.copy()
    for _ in range(2):
        f.delete_body()
        assert str(module) != before
        f.restore(saved)
        assert str(module) == before and module.is_used(module.get("handler"))


def test_a_module_checkpoint_tells_additions_from_edits(module):
    checkpoint = internals.ModuleCheckpoint(module)
    added = module.add_string("hello")
    added.align = 1
    node = module.metadata.make_tuple("new")
    assert (checkpoint.added, checkpoint.added_nodes, checkpoint.edited) == (
        [added],
        [(node.text, '!{!"new"}', True)],
        [],
    )
    checkpoint.remove_additions()
    assert str(module) == str(passmgr.parse(TEXT))
    module.get("plain").align = 8
    assert checkpoint.edited == [module.get("plain")]


def test_a_header_travels_as_text(module):
    f, other = module.function("f"), passmgr.parse(TEXT)
    f.attributes = f.attributes.adding("memory(read)")
    install_header(other.function("f"), format_header(f))
    assert str(other) == str(module)


def test_a_body_is_verified_again_after_an_edit_elsewhere_that_can_break_it():
    module = passmgr.parse(
        "declare void @g() speculatable\ndefine void @f() {\n  call void @g() speculatable\n  ret void\n}\n"
    )
    f, g = module.function("f"), module.function("g")
    passmgr.ir.verify(module)
    g.attributes = g.attributes.adding("nounwind")
    assert internals.body_of(f).is_verified
    g.attributes = g.attributes.without("speculatable")
    with pytest.raises(passmgr.VerifyError, match="only if its callee is"):
        passmgr.ir.verify(module)


def test_a_use_of_a_removed_global_is_found_though_it_passed_before():
    module = passmgr.parse("@v = global i8 0\ndefine ptr @f() {\n  ret ptr @v\n}\n")
    ret, variable = module.function("f").entry.terminator, module.get("v")
    passmgr.ir.verify(module)
    ret.set_operand(0, passmgr.ir.Null(variable.type))
    module.remove(variable)
    ret.set_operand(0, variable)
    with pytest.raises(passmgr.VerifyError, match="no longer in the module"):
        passmgr.ir.verify(module)


def test_attachments_can_be_dumped_and_copied_like_any_dict():
    module = passmgr.parse("define void @f() {\n  ret void, !note !0\n}\n!0 = !{}\n")
    attached = module.function("f").entry.terminator.metadata
    assert json.dumps(attached) == '{"note": "!0"}'
    assert copy.deepcopy(attached) == attached.copy() == {"note": "!0"}
