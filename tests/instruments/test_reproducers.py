import shlex
import subprocess
from pathlib import Path

import pytest

import passmgr
from passmgr.cli import main
from passmgr.instruments import Reproducers
from passmgr.instruments.extraction import extract
from tests.manager import samples

PROGRAM = """
source_filename = "a.c"
target triple = "x86_64-unknown-linux-gnu"

%inner = type { i32 }
%outer = type { %inner }
%unused = type { i8 }
$g = comdat any
$callee = comdat any

@table = internal constant [1 x ptr] [ptr @listed]
@text = private constant [10 x i8] c"@far %unus"
@labels = constant ptr blockaddress(@jumper, %there)
@other = global %unused zeroinitializer
@second = alias void (), ptr @aliased

define void @far() { ret void }
define internal void @deep() { ret void }
define internal void @listed() { ret void }
define void @aliased() { ret void }
define void @jumper(ptr %p) {
  indirectbr ptr %p, [label %there]
there:
  ret void
}
define linkonce_odr void @callee() #1 comdat {
  call void @deep()
  ret void
}
define linkonce_odr void @g() #0 comdat !dbg !3 {
  %slot = alloca %outer
  store ptr @table, ptr @text
  store ptr @labels, ptr %slot
  call void @callee(), !dbg !5
  call void @second(), !dbg !5
  ret void
}

attributes #0 = { nounwind }
attributes #1 = { cold }
attributes #2 = { noinline }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C11, file: !1, emissionKind: FullDebug, retainedTypes: !6)
!1 = !DIFile(filename: "a.c", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "g", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 1, scope: !3)
!6 = !{!7}
!7 = !DIBasicType(name: "unneeded")
"""


def definitions(text):
    return [function.name for function in passmgr.parse(text).definitions]


def reproducers():
    return sorted(Path("kept").iterdir()) if Path("kept").exists() else []


@pytest.fixture
def fail(opt, capsys):
    """Run a failing pipeline and then the printed command; give both errors and the reproducer."""

    def run(*words, text=None):
        status, _, err = opt("--reproducer-dir=kept", *words, text=text)
        assert status == 1
        error, _, command = err.partition("A reproducer was written. To replay it:\n")
        program, *arguments = shlex.split(command)
        assert (program, main(arguments)) == ("passmgr", 1)
        (path,) = reproducers()
        return error, capsys.readouterr().err, path.read_text()

    return run


@pytest.mark.parametrize("with_callees", [False, True])
def test_an_extract_is_valid_and_holds_only_what_is_needed(tool, with_callees):
    text = extract(PROGRAM, "@g", with_callees=with_callees)
    checked = subprocess.run([tool("opt-22"), "-disable-output"], input=text, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")
    extra = ["callee", "deep", "listed"] if with_callees else []
    assert sorted(definitions(text)) == sorted(["aliased", "jumper", "g", *extra])
    assert [word for word in ("@far(", "%unused", "@other", "noinline", "unneeded") if word in text] == []
    assert ("$callee" in text) == ("@deep" in text) == with_callees
    assert "target triple" in text


def test_a_pass_that_raises(fail):
    error, again, text = fail("-passes=fold-one,crash,fold-one", text=samples.diamonds("f", "g", "h"))
    assert error.startswith("passmgr: error: pass 'crash' (from ")
    assert "faulty.py) failed on function @g: it raised KeyError\nTraceback" in error
    assert "runner.py" not in error
    assert again == error
    assert text.startswith('; passmgr reproducer: {"version": 1, "passes": "crash", "function": "@g"}\n')
    assert definitions(text) == ["g"]
    assert text.count("= add") == 1


def test_a_pass_that_leaves_invalid_ir_is_found_among_the_others(fail):
    error, again, text = fail("-passes=fold-one,misbehave<how=invalid>,look")
    assert "'misbehave'" in error and "it left invalid IR" in error
    assert again == error
    assert '"passes": "misbehave<how=invalid>"' in text


@pytest.mark.parametrize(("wanted", "kept", "left_out"), [("deep", "callee", "far"), ("far", "far", None)])
def test_other_bodies_and_the_settings_are_kept_if_the_failure_needs_them(fail, wanted, kept, left_out):
    error, again, text = fail("-passes=crash-on-body", f"--set=bodies.wanted={wanted}", text=PROGRAM)
    assert again == error
    assert kept in definitions(text) and left_out not in definitions(text)


def test_a_module_pass_gets_the_module_as_it_was(fail):
    error, again, text = fail("-passes=fold-one,reshape<crash>")
    assert "failed on the module" in error
    assert again == error
    assert definitions(text) == ["f", "g"]
    assert text.count("= add") == 2 and "@counter" not in text


@pytest.mark.parametrize("name", ["0", '"a b\\0A;$(x)"'])
def test_odd_names(fail, name):
    error, again, text = fail("-passes=crash<on=all>", text=samples.diamonds(name, "g"))
    assert again == error
    assert f"@{name}(" in text and "@g" not in text


def test_trying_the_reproducer_is_silent_and_workers_change_nothing(opt):
    words = "-passes=fold-one,crash", "--reproducer-dir=kept"
    alone = opt(*words, "-j1")
    assert alone[1] == "about to crash\n"
    assert opt(*words, "-j2") == alone
    assert len(reproducers()) == 1


def test_keep_going_warns_of_each_failure_and_keeps_a_few_reproducers(opt):
    words = "-passes=crash<on=all>,fold-one", "--keep-going", "--reproducer-dir=kept", "-stats"
    status, _, err = opt(*words, text=samples.diamonds(*"abcde"))
    assert (status, err.count("passmgr: warning: pass 'crash'"), err.count("--run-reproducer")) == (0, 5, 3)
    assert "5 fold-one - folded" in err
    assert len(reproducers()) == 3


def test_a_plain_message_needs_no_reproducer(opt):
    assert opt("-passes=refuse", "--reproducer-dir=kept")[2].endswith("a tool is missing\n")
    assert reproducers() == []


def test_a_file_that_is_there_is_not_written_over(opt):
    opt("-passes=crash", "--reproducer-dir=kept")
    (first,) = reproducers()
    first.write_text("my notes")
    opt("-passes=crash", "--reproducer-dir=kept")
    assert (first.read_text(), len(reproducers())) == ("my notes", 2)


def test_the_error_is_shown_though_no_reproducer_can_be_written(opt):
    status, _, err = opt("-passes=crash", "--reproducer-dir=in.ll")
    assert status == 1
    assert "KeyError: 'planted'\nNo reproducer could be written" in err


def test_a_program_hands_over_a_class_and_hears_if_the_failure_does_not_repeat(tmp_path):
    class Flaky(passmgr.FunctionPass):
        name = "flaky"
        failures = 2

        def run(self, function, analyses):
            Flaky.failures -= 1
            assert Flaky.failures < 0

    keeper = Reproducers(tmp_path)
    for Flaky.failures, doubted in [(2, False), (1, True)]:
        with pytest.raises(passmgr.PassError) as caught:
            passmgr.PassManager(Flaky, instruments=[keeper]).run(passmgr.parse(samples.diamonds("f", "g")))
        assert ("did not fail on it" in caught.value.__notes__[0]) == doubted
        assert definitions(Path(*keeper.paths).read_text()) == (["f", "g"] if doubted else ["f"])


VERSION_1 = (
    '; passmgr reproducer: {"version": 1, "passes": "crash-on-body", "function": "@g", "set": ["bodies.wanted=f"],'
    ' "verify": false, "verify_analyses": true}\n' + samples.diamonds("f", "g")
)


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r"), ("; my note\n\n  ", "\n")])
def test_version_1_still_opens(opt, start, newline):
    text = start + VERSION_1.replace("\n", newline)
    assert "failed on function @g: it raised KeyError" in opt("--run-reproducer", text=text)[2]
    assert opt("--run-reproducer", "--set=bodies.wanted=h", text=text) == (0, "", "")


@pytest.mark.parametrize(
    ("heading", "message"),
    [
        ("", "in.ll:1:1: error: this is not a reproducer"),
        (
            '; passmgr reproducer: {"version": 2}',
            "in.ll:1:23: error: this passmgr reads reproducers of version 1, not 2",
        ),
        ('; passmgr reproducer: {"version": 1}', "in.ll:1:23: error: the reproducer is damaged: passes"),
        ('; passmgr reproducer: {"version": 1, "pas', "in.ll:1:23: error: the reproducer is damaged"),
        ("; passmgr reproducer: " + "[" * 100_000, "in.ll:1:23: error: the reproducer is damaged"),
    ],
    ids=["none", "newer", "incomplete", "truncated", "deep"],
)
def test_a_bad_heading(opt, heading, message):
    status, _, err = opt("--run-reproducer", text=heading + samples.diamonds("f"))
    assert status == 1
    assert err.startswith(message)
