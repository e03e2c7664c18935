"""What is read and written back is the same module, to LLVM's own parser."""

import re
import subprocess
from pathlib import Path

import llvmlite.binding as llvm
import pytest
from llvmlite import ir as lite

import passmgr
from passmgr.formats.llvm.bodies import Body
from passmgr.formats.llvm.reader import body_source
from passmgr.ir import I32, ConstantInt
from passmgr.ir.internals import body_of, install_body

TOUR = (Path(__file__).parent / "tour.ll").read_text()
TOKEN = re.compile(r'[%@!c]?"[^"]*"|;.*|[-+\w$.%@!#:]+|\S')
TOKENS = [token for token in TOKEN.findall(TOUR) if token[0] != ";"]


def as_llvm_reads(text):
    module = llvm.parse_assembly(text, llvm.create_context())
    module.verify()
    return re.sub(r" +; preds = .*", "", str(module))


def test_every_kind_of_instruction_survives(rewritten):
    assert as_llvm_reads(rewritten(TOUR)) == as_llvm_reads(TOUR)


def test_writing_what_was_written_changes_nothing(rewritten):
    assert rewritten(rewritten(TOUR)) == rewritten(TOUR)


def test_the_layout_of_compilers_needs_no_second_reading(rewritten, monkeypatch):
    expected = rewritten(TOUR)
    monkeypatch.delattr(Body, "_load_by_tokens")
    assert rewritten(TOUR) == expected


@pytest.mark.parametrize("gap", [" ", "\n", "\t", ' ; } " @no\n', ' /* } " */ '])
def test_layout_means_nothing(rewritten, gap):
    assert as_llvm_reads(rewritten(gap.join(TOKENS))) == as_llvm_reads(TOUR)


@pytest.mark.parametrize(
    "saved",
    [
        TOUR.replace("\n", "\r\n"),
        "\ufeff" + TOUR,
        TOUR.rstrip(),
        TOUR.replace("\n  ", "\n\t"),
        TOUR.replace("\n", " \n"),
    ],
    ids=["crlf", "bom", "no-last-newline", "tabs", "trailing-spaces"],
)
def test_the_way_a_file_is_saved_means_nothing(rewritten, saved):
    assert rewritten(saved) == rewritten(TOUR)


def test_an_empty_file_is_an_empty_module(rewritten):
    assert rewritten("") == rewritten("; nothing\n\n") == ""


def test_names_keep_their_bytes(tmp_path):
    source = tmp_path / "in.ll"
    source.write_bytes(b'@s = global [1 x i8] c"\xfe"\ndefine i8 @"gr\xc3\xbc\xff"(i8 %"\xe9") {\n ret i8 %"\\E9"\n}')
    module = passmgr.read(source)
    assert module.function("grü\udcff").arguments[0].is_used
    passmgr.write(module, source)
    assert b'c"\xfe"' in source.read_bytes()
    assert b'@"gr\\C3\\BC\\FF"(i8 %"\\E9")' in source.read_bytes()


def test_unnamed_values_may_skip_numbers_and_are_renumbered(rewritten):
    text = "define i8 @5(i8, i8 %3) {\n  add i8 %0, %3\n  br label %9\n9:\n  ret i8 %5\n}"
    assert (
        rewritten(text) == "define i8 @0(i8 %0, i8 %1) {\n  %3 = add i8 %0, %1\n  br label %4\n\n4:\n  ret i8 %3\n}\n"
    )


def test_typed_pointers_become_ptr_even_in_bodies_that_nothing_reads():
    text = """
        %node = type { %node*, void (i8**)*, i8 addrspace(2)* }
        @g = global i8* bitcast (%node** @h to i8*), section "a*"
        @h = external global %node*
        define i8* @f(%node* byval(%node) %p) {
          %v = load i8*, i8** @g ; a*b
          ret i8* %v
        }
        !0 = !{i8** @g}
    """
    written = str(passmgr.parse(text))
    assert "%node = type { ptr, ptr, ptr addrspace(2) }" in written
    assert written.count("*") == written.count('section "a*"') == 1
    assert as_llvm_reads(written) == as_llvm_reads(text)


def test_what_llvmlite_writes(rewritten):
    module, int32 = lite.Module("m"), lite.IntType(32)
    function = lite.Function(module, lite.FunctionType(int32, [int32.as_pointer()]), "f")
    builder = lite.IRBuilder(function.append_basic_block())
    one, other = function.append_basic_block("one"), function.append_basic_block("other")
    loaded = builder.load(builder.gep(function.args[0], [int32(1)]))
    builder.switch(loaded, other).add_case(1, one)
    lite.IRBuilder(one).ret(int32(-4))
    lite.IRBuilder(other).ret(loaded)
    module.add_named_metadata("n", [int32(1), "x"])
    assert as_llvm_reads(rewritten(str(module))) == as_llvm_reads(str(module))


def test_debug_intrinsics_are_records_and_are_written_back_as_calls(rewritten):
    call = "call void @llvm.dbg.value(metadata i32 %x, metadata !0, metadata !DIExpression()), !dbg !0"
    other = call.replace("llvm.dbg.value", "llvm.other")
    text = f"""
        declare void @llvm.dbg.value(metadata, metadata, metadata)
        declare void @llvm.other(metadata, metadata, metadata)
        define void @f(i32 %x) {{\n{other}\n{call}\n{other}\n ret void\n}}
        !0 = !{{}}
    """
    function = passmgr.parse(text).function("f")
    assert [len(each.debug_records) for each in function.instructions()] == [0, 1, 0]
    assert len(function.arguments[0].debug_users) == 1
    assert f"  {other}\n  {call}\n  {other}\n" in rewritten(text)


def test_lines_of_one_shape_keep_their_own_types_and_constants(rewritten):
    body = """
  %a = getelementptr %A, ptr %p, i32 0, i32 1, i32 0
  %b = getelementptr %B, ptr %p, i32 0, i32 0, i32 1
  %c = extractvalue %A %v, 0
  %d = extractvalue %A %v, 1
  store ptr getelementptr (i8, ptr @f, i64 1), ptr %a
  store ptr getelementptr (i8, ptr @f, i64 2), ptr %b
  call void asm "mov %ax, 1", ""()
  call void asm "mov %bx, 2", ""()
  store { i8 } %d, ptr %a
  ret void
"""
    types = "%A = type { i32, { i8 } }\n%B = type { { i8, i8 } }\n"
    assert body in rewritten(f"{types}define void @f(ptr %p, %A %v) {{{body}}}")


def test_users_are_listed_in_the_order_of_the_text():
    function = passmgr.parse(TOUR).function("control")
    phi, step, _ = function.blocks[1].instructions
    assert step.users == (phi,)
    assert phi.incoming == [(ConstantInt(I32, 0), function.entry), (step, function.blocks[1])]
    assert [block.address_taken for block in function.blocks[:3]] == [False, True, False]


def test_a_body_that_nothing_reads_is_copied():
    text = "define void @f() {\n  ret   void ; as it was\n}\n"
    assert str(passmgr.parse(text)) == text


def test_copies_of_an_unread_body_are_independent():
    function = passmgr.parse(TOUR).function("memory")
    twin, before = function.copy(), str(function.copy().entry.instructions[2])
    function.entry.instructions[2].erase()
    assert str(twin.entry.instructions[2]) == before


def test_printed_text_can_become_a_body():
    function = passmgr.parse("define i32 @f(i32 %x) {\n  ret i32 %x\n}").function("f")
    install_body(function, body_source(function, "\n  ret i32 7\n"), body_of(function).argument_names)
    assert function.entry.terminator.value is ConstantInt(I32, 7)


def test_a_long_table_has_its_values():
    items = ", ".join(f"i32 {-number}" for number in range(100))
    table = passmgr.parse(f"@t = constant [100 x i32] [{items}]").get("t").initializer
    assert [element.signed for element in table.elements] == list(range(0, -100, -1))


def test_a_summary_stays_behind_the_metadata(rewritten):
    text = '!0 = !DIFile(filename: "a", directory: "b")\n^0 = module: (path: "a.o", hash: (0, 0, 0, 0, 0))\n'
    assert rewritten(text).strip() == text.strip()


@pytest.mark.parametrize("target", ["x86_64-pc-windows-msvc", "aarch64-linux-gnu"])
def test_what_clang_writes(rewritten, tool, target):
    source = """
        struct A { virtual int f(); virtual ~A(); };
        int g(long double);
        int t(int n) { A a; int v[n]; try { return v[0] = g(n); } catch (A& e) { return e.f(); } }
    """
    command = [tool("clang-22"), "-w", "-target", target, "-g", "-S", "-emit-llvm", "-xc++", "-", "-o", "-"]
    text = subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout
    assert as_llvm_reads(rewritten(text)) == as_llvm_reads(text)
