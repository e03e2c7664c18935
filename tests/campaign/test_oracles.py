"""The judges themselves: compiled code in a child, the strict interpreter, and the checks built on them."""

import pytest

import passmgr
from campaign import checks, functions, mutants, native, subject
from campaign.cases import Case, Fault, Unusable
from passmgr.formats.llvm import reader
from passmgr.ir import Add
from passmgr.testing import strict
from passmgr.transforms.dce import DCE


def program(body):
    return f"""
@form = constant [3 x i8] c"%d\\00"
declare i32 @printf(ptr, ...)
define i32 @main() {{
  %slot = alloca [2 x i32], align 4
  store i32 7, ptr %slot
  {body}
  call i32 (ptr, ...) @printf(ptr @form, i32 %x)
  ret i32 0
}}"""


@pytest.mark.parametrize(
    ("body", "ending"),
    [
        ("%x = add i32 1, 2", "finished"),
        ("%x = add i32 %x, 2", "refused"),
        ("%x = load volatile i32, ptr null", "crashed"),
        ("br label %l\nl:\n  br label %l\nm:\n  %x = add i32 1, 2", "timed out"),
    ],
)
def test_compiled_code_cannot_harm_the_worker(body, ending):
    assert native.run(program(body), 0.2).ending == ending


END = "call void @llvm.lifetime.end.p0(ptr %slot)"
LOAD = "%x = load i32, ptr %p"


@pytest.mark.parametrize(
    ("body", "old", "new", "output", "complaint"),
    [
        ("%x = add i32 2147483647, 1", "add", "add nsw", "2147483648", "poison"),
        ("%x = lshr i32 7, 1", "lshr", "lshr exact", "3", "poison"),
        ("%x = shl i32 1, 31", "31", "32", "2147483648", "poison"),
        ("%x = sdiv i32 -2147483648, -2", "8, -2", "8, -1", "1073741824", "sdiv"),
        ("%x = select i1 true, i32 1, i32 poison", "true", "false", "1", "poison"),
        ("%x = load i32, ptr %slot, align 4", "align 4", "align 8", "7", "aligned"),
        (f"%p = getelementptr i8, ptr %slot, i64 0\n{LOAD}", "i64 0", "i64 6", "7", "out of bounds"),
        (f"%p = getelementptr i8, ptr %slot, i64 0\n{LOAD}", "i64 0", "i64 4", "7", "poison"),
        (f"%x = load i32, ptr %slot\n{END}", END, f"{END}\nstore i8 0, ptr %slot", "7", "lifetime"),
        ("%x = add i32 0, 0\nbr i1 true, label %l, label %l\nl:", "true", "poison", "0", "branch"),
    ],
)
def test_the_interpreter_tells_defined_from_undefined(body, old, new, output, complaint):
    assert strict.run(passmgr.parse(program(body)), None) == output
    with pytest.raises(strict.Undefined, match=complaint):
        strict.run(passmgr.parse(program(body.replace(old, new))), None)


def test_generated_functions_are_well_defined_and_both_judges_agree_on_them():
    assert checks.fills_that_agree(functions.program(7, range(100)), [None]) == [None]


def test_a_program_that_never_ends_gets_no_verdict():
    with pytest.raises(Unusable, match="timed out"):
        checks.behaves_the_same(Case("csmith", "define i32 @main() { br label %l\nl: br label %l }"))


def test_a_pass_that_heeds_debug_info_is_caught(monkeypatch):
    traced = next(text for text in mutants.seeds("llvm") if "#dbg_" in text)
    case = Case("csmith", traced.replace("  ret", "  %z = add i32 1, 2, !dbg !7\n  ret") + program("%x = or i32 1, 2"))
    checks.behaves_the_same(case)

    def run(self, function, analyses):
        for instruction in function.instructions():
            if isinstance(instruction, Add) and not instruction.get_metadata("dbg"):
                instruction.erase()

    monkeypatch.setattr(DCE, "run", run)
    with pytest.raises(Fault, match="debug info changes the code"):
        checks.behaves_the_same(Case("csmith", case.text, "dce"))


def test_output_that_only_llvm_refuses_is_caught(monkeypatch):
    case = Case("stress", program("%x = add i32 1, 2"), "dce")
    checks.stays_valid(case)
    monkeypatch.setattr(subject, "optimize", lambda _: program("%x = add i32 %x, 2"))
    with pytest.raises(Fault, match="LLVM refuses the output"):
        checks.stays_valid(case)


def test_a_mistake_must_have_its_place(monkeypatch):
    case = Case("mutants", "define oops")
    mutants.is_handled(case)

    def refuse(*_):
        raise passmgr.Error("somewhere")

    monkeypatch.setattr(reader, "read_module", refuse)
    with pytest.raises(Fault, match="somewhere"):
        mutants.is_handled(case)


def test_a_hang_is_a_fault():
    with pytest.raises(Fault, match="hang"), subject.watched(0.05):
        while True:
            pass
