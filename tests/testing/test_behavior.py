"""`assert_same_behavior` sees poison, and runs code that is laid out for another machine."""

import ctypes

import pytest

import passmgr
from passmgr.ir import Add, Load
from passmgr.testing import assert_same_behavior, execute, host_layout

INCREMENT = "define i8 @f(i8 %x) {\n  %y = add i8 %x, 1\n  ret i8 %y\n}"
FIRST_BYTE = """
target datalayout = "%s"
define i8 @f(i16 %%x) {
  %%slot = alloca i16
  store i16 %%x, ptr %%slot
  %%y = load i8, ptr %%slot
  ret i8 %%y
}
"""


class Careless(passmgr.FunctionPass):
    name = "careless"

    def run(self, function, analyses):
        for instruction in function.instructions():
            if isinstance(instruction, Add):
                instruction.set_flags(["nsw"])
            elif isinstance(instruction, Load):
                instruction.replace_with(2)


def test_new_poison_fails_the_check():
    assert_same_behavior(Careless, INCREMENT, "f", [(0,), (-128,)])
    with pytest.raises(AssertionError, match=r"f\(127\) gave -128 before the passes and poison after"):
        assert_same_behavior(Careless, INCREMENT, "f", [(127,)])


def test_poison_that_was_there_already_does_not():
    assert_same_behavior(Careless, INCREMENT.replace("add", "add nsw"), "f", [(127,)])


def test_another_machines_layout_is_interpreted():
    assert_same_behavior(Careless, FIRST_BYTE % "E-p:32:32", "f", [(0x0201,)])
    with pytest.raises(AssertionError, match="gave 1 before the passes and 2 after"):
        assert_same_behavior(Careless, FIRST_BYTE % "E-p:32:32", "f", [(0x0102,)])
    with pytest.raises(passmgr.Error, match="not this machine's"):
        execute(FIRST_BYTE % "E-p:32:32", "f", 1)


def test_a_layout_that_differs_only_in_mangling_is_compiled():
    assert execute(FIRST_BYTE % host_layout().replace("m:e", "m:o"), "f", 0x0707) == 7


def test_what_the_interpreter_cannot_follow_is_still_compiled():
    text, byte = "define i8 @f(ptr %p) {\n  %y = load i8, ptr %p\n  ret i8 %y\n}", ctypes.c_int8(3)
    with pytest.raises(AssertionError, match="gave 3 before the passes and 2 after"):
        assert_same_behavior(Careless, text, "f", [(ctypes.addressof(byte),)])
