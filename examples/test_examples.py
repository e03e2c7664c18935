import subprocess
import sys
from pathlib import Path

import pytest

import passmgr
from passmgr.testing import assert_same_behavior, assert_unchanged, optimize

HERE = Path(__file__).parent


def output_of(*command, stdin=""):
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True, timeout=60).stdout


def compile_c(tool, source, *flags):
    return output_of(tool("clang-22"), "-w", *flags, "-S", "-emit-llvm", "-xc", "-", "-o", "-", stdin=source)


def arithmetic(operation):
    return f"define i8 @f(i8 %x) {{\n  %y = {operation}\n  ret i8 %y\n}}"


@pytest.mark.parametrize(
    ("operation", "cheaper"),
    [("mul i8 %x, 8", "shl"), ("mul i8 -128, %x", "shl"), ("udiv i8 %x, 4", "lshr"), ("urem i8 %x, 16", "and")],
)
def test_strength_reduction(operation, cheaper):
    inputs = [(x,) for x in range(-128, 128)]
    plugins = [HERE / "strength_reduction.py"]
    assert f"= {cheaper} " in assert_same_behavior(
        "strength-reduction", arithmetic(operation), "f", inputs, plugins=plugins
    )


@pytest.mark.parametrize("operation", ["mul i8 %x, 6", "sdiv i8 %x, 4", "urem i8 %x, 0", "udiv i8 4, %x"])
def test_strength_reduction_leaves_the_near_miss(operation):
    assert_unchanged("strength-reduction", arithmetic(operation), plugins=[HERE / "strength_reduction.py"])


@pytest.mark.parametrize("flags", [["-O0"], ["-O0", "-g"]])
def test_count_calls(tool, flags):
    source = """
    __attribute__((const)) int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    int main(void) { return fib(10) != 55; }
    """
    counted = optimize("count-calls,default", compile_c(tool, source, *flags), plugins=[HERE / "count_calls.py"])
    assert output_of(tool("lli-22"), stdin=counted) == "fib: 177\nmain: 1\n"


def test_uninitialized_reads(tool, capsys):
    source = """void fill(int *);
    int never(void) { int x;
      return x; }
    int field(void) { struct { int a, b; } s; s.a = 1;
      return s.a +
        s.b; }
    int filled(void) { int x; fill(&x); return x; }
    int through_either(int c) { int x, y; *(c ? &x : &y) = 1; return x; }
    """
    optimize("uninitialized-reads", compile_c(tool, source, "-g"), plugins=[HERE / "uninitialized_reads.py"])
    assert [line.split(":")[1] for line in capsys.readouterr().err.splitlines()] == ["3", "6"]


def test_the_jit():
    printed = output_of(sys.executable, HERE / "jit.py")
    assert "alloca" not in printed and " mul " not in printed
    assert printed.endswith("sum_of_multiples(10) = 360\n")


def test_numba():
    assert output_of(sys.executable, HERE / "numba_jit.py") == "4500 with 1000 multiplications\n"


def test_the_demo_does_what_its_comment_says(tool):
    module = passmgr.read(HERE / "demo.ll")
    passmgr.PassManager("default").run(module)
    assert "@puts" not in str(module.function("lift"))
    assert str(module.function("classify")).count("br i1 ") == 2
    assert output_of(tool("lli-22"), stdin=str(module)) == "7 5\n"
