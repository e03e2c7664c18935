import pytest

import passmgr
from passmgr.ir import Attributes

LAYOUTS = [
    "e",
    "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
    "e-m:e-p:32:32-i128:128-f64:32:64-f80:32-n8:16:32-S128",
    "E-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64",
    "e-p:16:8-i16:8-i32:8-a:16",
]
TYPES = [
    *["i1", "i24", "i64", "i128", "i200", "half", "double", "x86_fp80", "fp128", "ptr", "ptr addrspace(270)"],
    *["<3 x i32>", "<9 x i1>", "<2 x ptr>", "[3 x i24]", "{}", "{ i8 }", "{ i8, i64, i8 }", "<{ i8, i64 }>"],
    "{ i8, [2 x { i16, x86_fp80 }], <4 x float> }",
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sizes_and_alignments_are_llvms(layout):
    llvm = pytest.importorskip("llvmlite.binding")
    text = f'target datalayout = "{layout}"\n' + "".join(f"@g{i} = external global {t}\n" for i, t in enumerate(TYPES))
    ours, theirs, data = passmgr.parse(text), llvm.parse_assembly(text), llvm.create_target_data(layout)
    for mine, other in zip(ours.variables, theirs.global_variables, strict=True):
        type, reference = mine.value_type, other.global_value_type
        expected = data.get_abi_size(reference), data.get_abi_alignment(reference)
        assert (ours.layout.alloc_size(type), ours.layout.align_of(type)) == expected, type


def first_instruction(line, declarations=""):
    text = f"{declarations}\ndefine void @f(ptr %p, i32 %x) {{\n  {line}\n  ret void\n}}"
    return next(passmgr.parse(text).function("f").instructions())


def test_gep_offsets():
    gep = first_instruction(
        "%q = getelementptr { i8, [4 x i32] }, ptr %p, i64 -1, i32 1, i32 %x", 'target datalayout = "e"'
    )
    assert gep.function.module.layout.gep_offset(gep) == (-16, ((gep.operands[3], 4),))
    gep = first_instruction("%q = getelementptr <vscale x 2 x i32>, ptr %p, i64 1")
    assert gep.function.module.layout.gep_offset(gep) is None


MEMCPY = "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)"
PURE = "declare void @g() nounwind willreturn memory(none)"


@pytest.mark.parametrize(
    ("line", "declarations", "effects"),
    [
        ("%v = load i32, ptr %p", "", "read continues removable"),
        ("%v = load volatile i32, ptr %p", "", "read write"),
        ("%v = load atomic i32, ptr %p acquire, align 4", "", "read write continues"),
        ("store i32 0, ptr %p", "", "write continues"),
        ("%v = sdiv i32 %x, 2", "", "continues removable speculatable"),
        ("%v = sdiv i32 %x, -1", "", "continues removable"),
        ("call void @g()", "declare void @g()", "read write"),
        ("call void @g()", PURE, "continues removable"),
        ('call void @g() [ "deopt"() ]', PURE, "read continues removable"),
        ('call void @g() [ "other"() ]', PURE, "read write continues"),
        ("call void @g()", "declare void @g() nounwind readnone", ""),
        ("call void @g() #0", "declare void @g()\nattributes #0 = { readonly nounwind }", "read"),
        ("call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %p, i64 1, i1 false)", MEMCPY, "read write continues"),
        ("call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr %p, i64 1, i1 true)", MEMCPY, "read write"),
    ],
)
def test_effects(line, declarations, effects):
    it = first_instruction(line, declarations)
    found = {
        "read": it.may_read,
        "write": it.may_write,
        "continues": it.always_continues,
        "removable": it.is_removable,
        "speculatable": it.is_speculatable,
    }
    assert [name for name, holds in found.items() if holds] == effects.split()


def test_memory_attribute():
    effects = Attributes(["memory(read, argmem: readwrite, inaccessiblemem: none)"]).memory
    assert effects == ((True, True), (False, False), (True, False))
    assert Attributes(["memory(errnomem: write)"]).memory.other.writes


@pytest.mark.parametrize(
    ("first", "second", "common"),
    [("inbounds nuw", "nusw", {"nusw"}), ("inbounds", "inbounds nuw", {"inbounds"}), ("nuw", "inbounds", set())],
)
def test_intersecting_flags(first, second, common):
    one, other = (first_instruction(f"%q = getelementptr {flags} i8, ptr %p, i32 %x") for flags in (first, second))
    one.intersect_flags(other)
    assert one.flags == common
