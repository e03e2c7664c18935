import pytest

from passmgr import Error, FunctionPass, PassError
from passmgr.ir import ConstantInt, Mul
from passmgr.testing import (
    analyze,
    assert_llvm_accepts,
    assert_same_behavior,
    assert_transforms,
    assert_unchanged,
    execute,
)
from tests.manager import samples

BEFORE = "define i8 @f(i8 %x) {\n  %y = add i8 %x, 0\n  ret i8 %y\n}"
AFTER = """
    ; Comments and spacing do not count.
    define i8 @f(i8 %x) {

        ret   i8 %x  ; folded
    }
"""


def test_before_and_after():
    assert assert_transforms(samples.FoldOne, BEFORE, AFTER).statistics == {("fold-one", "folded"): 1}
    assert_unchanged(samples.FoldOne, AFTER)


def test_a_difference_is_shown_as_a_diff():
    with pytest.raises(AssertionError, match=r"-  %y = add i8 %x, 0\n-  ret i8 %y\n\+  ret i8 %x"):
        assert_transforms(samples.FoldOne, BEFORE, BEFORE)
    with pytest.raises(AssertionError, match="the passes changed the IR"):
        assert_unchanged(samples.FoldOne, BEFORE)


def test_the_verifier_is_always_on():
    with pytest.raises(PassError, match="invalid IR"):
        assert_unchanged(samples.Misbehave(how="invalid"), samples.diamonds("g"))


def test_analyze():
    text = samples.diamonds("f") + BEFORE.replace("@f", "@small")
    assert analyze(samples.Size, text, "small") == 2
    assert analyze(samples.Size, text, "f", unit="blocks") == 3
    assert analyze(samples.TotalSize, text, plugins=[samples], settings={"size": {"unit": "blocks"}}) == 4
    with pytest.raises(Error, match="say which"):
        analyze(samples.Size, text)


def test_llvm_checks_and_runs_ir():
    assert_llvm_accepts(BEFORE)
    with pytest.raises(AssertionError, match="LLVM refuses"):
        assert_llvm_accepts(BEFORE.replace("%x, 0", "%y, 0"))
    assert [execute(BEFORE, "f", x) for x in (5, -1, 200)] == [5, -1, -56]
    assert (
        execute("define internal double @f(float %x) {\n%y = fpext float %x to double\nret double %y\n}", "f", 0.5)
        == 0.5
    )


def test_a_miscompile_is_caught_by_running_it():
    class Wrong(FunctionPass):
        name = "wrong"

        def run(self, function, analyses):
            for instruction in function.instructions():
                if isinstance(instruction, Mul):
                    instruction.set_operand(1, ConstantInt(instruction.type, 4))

    inputs = [(2, 0), (2, 1)]
    assert "%a =" not in assert_same_behavior(samples.FoldOne, samples.diamonds("f"), "f", inputs)
    with pytest.raises(AssertionError, match=r"f\(2, 1\) gave 6 before the passes and 8 after"):
        assert_same_behavior(Wrong, samples.diamonds("f"), "f", inputs)
