"""Passes rely only on what a module settles of its layout."""

import subprocess
import sys

import pytest
from llvmlite import ir

import passmgr
from passmgr.ir import I32, I64, I128, PTR, DataLayout, StructType
from passmgr.testing import assert_same_behavior, execute, host_layout, optimize

TYPES = [
    *["i1", "i8", "i16", "i24", "i32", "i64", "i128", "i256", "half", "float", "double", "x86_fp80", "fp128", "ptr"],
    *["<3 x i32>", "<4 x float>", "<2 x ptr>", "[3 x i16]", "[2 x i1]", "{ i8 }", "{ i32, i32 }", "{ i32, i64 }"],
    *["{ i8, i16 }", "{ i64, i32 }", "<{ i8, i64 }>", "{ i64, i128 }", "{ i64, i128, <8 x i32> }", "{ i32, double }"],
    *["{ i64, <4 x i32> }", "{ i32, x86_fp80 }", "{ i32, ptr addrspace(270) }", "ptr addrspace(7)"],
]
TARGETS = "aarch64 amdgcn armeb avr hexagon i686 m68k mips msp430 nvptx64 ppc64 riscv32 s390x ve wasm32 x86_64 xcore"
GLOBALS = "".join(f"@g{index} = external global {type}\n" for index, type in enumerate(TYPES))


def output_of(command, data):
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def assert_holds_under(ours, text):
    """Every size and offset that `ours` gives is that of the module `text`, as it stands."""
    module = passmgr.parse(text)
    actual = DataLayout(module.layout.text)
    for type in [variable.value_type for variable in passmgr.parse(GLOBALS).variables]:
        assert ours.alloc_size(type) in (None, actual.alloc_size(type)), type
        assert ours.bit_size(type) in (None, actual.bit_size(type)), type
        assert ours.align_of(type) <= actual.align_of(type), type
        assert not isinstance(type, StructType) or ours.field_offsets(type) in ((), actual.field_offsets(type)), type
    assert ours.least_index_bits(PTR) <= actual.index_bits(PTR) <= ours.index_bits(PTR)


@pytest.mark.parametrize("target", TARGETS.split())
def test_what_no_layout_answers_holds_on_each_target(target, tool):
    assert_holds_under(passmgr.parse("").layout, output_of([tool("opt-22"), "-S", f"-mtriple={target}"], b""))


def test_no_layout_still_answers_what_targets_agree_on():
    layout = passmgr.parse("").layout
    assert (layout.alloc_size(I64), layout.field_offsets(StructType([I32, I32]))) == (8, (0, 4))
    assert (layout.alloc_size(PTR), layout.alloc_size(StructType([I32, I64])), layout.big_endian) == (None,) * 3


@pytest.mark.parametrize(
    ("triple", "old"),
    [
        ("x86_64-unknown-linux-gnu", "e-m:e-i64:64-f80:128-n8:16:32:64-S128"),
        ("i686-pc-windows-msvc", "e-m:x-p:32:32-i64:64-f80:32-n8:16:32-a:0:32-S32"),
        ("powerpc64le-unknown-linux-gnu", "e-m:e-i64:64-n32:64"),
        ("powerpc-ibm-aix", "E-m:a-p:32:32-Fi32-i64:64-n32"),
        ("sparcv9", "E-m:e-i64:64-n32:64-S128"),
        ("mips64el", "e-m:e-i8:8:32-i16:16:32-i64:64-n32:64-S128"),
        ("wasm32", "e-m:e-p:32:32-i64:64-n32:64-S128"),
        ("aarch64", "e-m:e-i64:64-i128:128-n32:64-S128"),
        ("amdgcn-amd-amdhsa", "e-p:64:64-i64:64-A5"),
    ],
)
def test_an_older_layout_holds_as_written_and_as_llvm_upgrades_it(triple, old, tool):
    text = f'target datalayout = "{old}"\ntarget triple = "{triple}"\n'
    upgraded = output_of([tool("llvm-dis-22")], output_of([tool("llvm-as-22")], text.encode()))
    layout = passmgr.parse(text).layout
    assert old.encode() + b'"' not in upgraded
    assert_holds_under(layout, text)
    assert_holds_under(layout, upgraded)
    assert layout.alloc_size(PTR) and layout.alloc_size(I128) == 16


def structs_from_llvmlite():
    i8, i32, i64 = map(ir.IntType, (8, 32, 64))
    module = ir.Module()
    pair = ir.LiteralStructType([i32, i64])
    table = ir.GlobalVariable(module, ir.LiteralStructType([i8, pair, ir.DoubleType(), i64]), "table")
    table.initializer, table.global_constant = table.value_type([1, pair([2, 42]), 0.5, 1000]), True
    function = ir.Function(module, ir.FunctionType(i64, [i64]), "f")
    builder = ir.IRBuilder(function.append_basic_block())

    def field(pointer, *path):
        return builder.gep(pointer, [i32(0), *map(i32, path)], inbounds=True)

    slot = builder.alloca(pair)
    builder.store(builder.load(field(table, 1)), slot)
    first = builder.load(field(slot, 1))
    builder.store(function.args[0], field(slot, 1))
    builder.store(i32(-1), field(slot, 0))
    raw = builder.load(builder.gep(builder.bitcast(slot, i64.as_pointer()), [i32(1)]))
    builder.ret(builder.add(builder.add(first, raw), builder.load(field(table, 3))))
    return str(module)


def test_structs_from_llvmlite_give_the_same_in_the_jit():
    text = structs_from_llvmlite()
    assert 'target datalayout = ""' in text
    assert execute(assert_same_behavior("default", text, "f", [(0,), (-5,), (1 << 40,)]), "f", 7) == 1049


def test_a_layout_given_from_python_is_used_and_printed():
    module = passmgr.parse(structs_from_llvmlite())
    module.layout = host_layout()
    passmgr.PassManager("default").run(module)
    text = str(module)
    assert text.count("target datalayout") == 1 and host_layout() in text
    assert "load" not in text and execute(text, "f", 7) == 1049
    with pytest.raises(passmgr.IRError, match="banana"):
        module.layout = "e-banana"
    assert str(module) == text


LOW_BYTE = "%s = alloca i32\nstore i32 {}, ptr %s\n%b = load i8, ptr %s\n%r = zext i8 %b to i32"
NEEDS_A_LAYOUT = {
    "the byte order of a constant": LOW_BYTE.format(258),
    "the byte order of a value": LOW_BYTE.format("%x"),
    "the size of a pointer": "store i32 1, ptr %p\n%q = getelementptr ptr, ptr %p, i32 1\nstore i32 2, ptr %q\n"
    "%r = load i32, ptr %p",
    "the width of an index": "store i32 1, ptr %p\n%q = getelementptr i8, ptr %p, i64 4294967296\n"
    "store i32 2, ptr %q\n%r = load i32, ptr %p",
    "the width of an address": "%q = getelementptr i8, ptr %p, i64 4294967296\n%e = icmp eq ptr %p, %q\n"
    "%r = zext i1 %e to i32",
    "the width of a pointer": "%q = inttoptr i32 %x to ptr\n%r = ptrtoint ptr %q to i32",
}


@pytest.mark.parametrize("name", NEEDS_A_LAYOUT)
def test_a_fold_waits_for_the_layout_that_it_needs(name):
    text = f"define i32 @f(ptr %p, i32 %x) {{\n{NEEDS_A_LAYOUT[name]}\nret i32 %r\n}}"
    words = ("load", "icmp", "ptrtoint")
    assert any(word in optimize("default", text) for word in words)
    assert not any(word in optimize("default", f'target datalayout = "e"\n{text}') for word in words)


def test_opt_takes_a_layout():
    text = f"define i32 @f() {{\n{LOW_BYTE.format(258)}\nret i32 %r\n}}".encode()
    command = [sys.executable, "-m", "passmgr", "opt", "-passes=default"]
    assert b"ret i32 2" in output_of([*command, "-data-layout=e"], text)
    assert b"ret i32 0" in output_of([*command, "-data-layout=E"], b'target datalayout = "e"\n' + text)


@pytest.mark.parametrize(("pointer", "is_copied_whole"), [("pe200", True), ("p200", False)])
def test_a_pointer_with_external_state_is_not_copied_as_numbers(pointer, is_copied_whole):
    text = f"""
    target datalayout = "e-{pointer}:64:64:64:32"
    define i32 @f(ptr %from, ptr %to) {{
      %spare = alloca ptr addrspace(200), align 8
      call void @llvm.memcpy.p0.p0.i32(ptr %spare, ptr %from, i32 8, i1 false)
      %half = load i32, ptr %spare
      call void @llvm.memcpy.p0.p0.i32(ptr %to, ptr %spare, i32 8, i1 false)
      ret i32 %half
    }}"""
    assert ("store" not in optimize("sroa", text)) == is_copied_whole
