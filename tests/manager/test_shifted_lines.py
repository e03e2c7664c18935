"""The cache follows `__LINE__` when an edit shifts it, but only where the number had no say in the result."""

import itertools
import random
import subprocess
import sys

import pytest

import passmgr
from passmgr import FunctionPass, PassManager
from passmgr.ir import I32, Call, ConstantInt
from passmgr.ir.basics.line_numbers import noted

DECLARATIONS = """
declare void @fail(i32)
declare i32 @pure(i32) memory(none) nounwind willreturn
declare i32 @same(i32 returned)
declare void @llvm.prefetch.p0(ptr, i32 immarg, i32 immarg, i32 immarg)
"""
CHECKS = """
  %slot = alloca i32
  store i32 %x, ptr %slot
  %bad = icmp eq i32 %x, 0
  br i1 %bad, label %fail, label %done
fail:
  call void @fail(i32 noundef {0})
  br label %done
done:
  call void @fail(i32 noundef {1})
  %r = load i32, ptr %slot
"""
TWO_CALLS = """
  %a = call i32 @pure(i32 noundef {0})
  %b = call i32 @pure(i32 noundef {1})
  %r = sub i32 %a, %b
"""
_starts = itertools.count(500_000, 3000)


@pytest.fixture
def line():
    """A number that nothing in this process has met, nor any near it."""
    return next(start for start in _starts if not any(noted[start - 1500 : start + 1500]))


def module_of(body, numbers, rest=""):
    return f"{DECLARATIONS}{rest}\ndefine i32 @f(i32 %x, ptr %p) {{{body.format(*numbers)}  ret i32 %r\n}}\n"


def run(text, pipeline, **keywords):
    module = passmgr.parse(text)
    report = PassManager(pipeline, **keywords).run(module)
    return str(module), report


def misses(folder, body, before, after, pipeline="default", rest="", **keywords):
    """How many functions miss after the shift. The result must be that of a run without the cache."""
    PassManager(pipeline, cache=folder, **keywords).run(passmgr.parse(module_of(body, before, rest)))
    warm = run(module_of(body, after, rest), pipeline, cache=folder, **keywords)
    assert warm == run(module_of(body, after, rest), pipeline, **keywords)
    return warm[1].reuse["misses"]


@pytest.mark.parametrize("shifts", [(1, 1), (0, 7), (-1000, 1000), (1, -1)])
def test_a_shift_hits(tmp_path, line, shifts):
    assert misses(tmp_path, CHECKS, (line, line + 1), (line + shifts[0], line + 1 + shifts[1])) == 0


def test_a_shift_hits_in_what_workers_stored(tmp_path, line):
    other = "define void @g() {\n  ret void\n}"
    assert misses(tmp_path, CHECKS, (line, line + 5), (line + 1, line + 6), rest=other, jobs=2) == 0


def test_a_long_shift_misses(tmp_path, line):
    assert misses(tmp_path, CHECKS, (line, line + 1), (line + 1001, line + 1002)) == 1


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [((0, 0), (1, 1), 0), ((0, 1), (1, 2), 0), ((0, 0), (1, 2), 1), ((0, 1), (1, 1), 1)],
)
def test_equal_numbers_must_stay_equal_and_others_apart(tmp_path, line, before, after, expected):
    assert misses(tmp_path, TWO_CALLS, [line + each for each in before], [line + each for each in after]) == expected


@pytest.mark.parametrize("spelling", ["{}", "noundef  {}", "noundef 0{}", "noundef u0x{:X}", "noundef {} "])
@pytest.mark.parametrize("other", [0, 1])
def test_a_number_that_is_also_spelled_otherwise_cannot_be_left_or_reached(tmp_path, line, spelling, other):
    body = TWO_CALLS.replace("noundef {1}", spelling.format(line + other))
    assert misses(tmp_path, body, [line], [line + 1]) == 1


def test_a_number_that_a_pass_makes_cannot_be_reached(tmp_path, line):
    body = f"\n  %sum = add i32 {line - 9}, 10" + TWO_CALLS.replace("{1}", "%sum")
    assert misses(tmp_path, body, [line], [line + 1]) == 1


@pytest.mark.parametrize("use", ["add i32 %a, 1", "add i32 %a, %x", "select i1 undef, i32 %a, i32 %a"])
def test_a_number_that_flows_on_misses(tmp_path, line, use):
    body = f"\n  %a = call i32 @same(i32 noundef {{0}})\n  %r = {use}\n"
    assert misses(tmp_path, body, [line], [line + 1], [Forwards, "default"]) == 1


def test_a_string_is_not_a_line_number(tmp_path, line):
    body = '\n  %r = call i32 asm "; i32 noundef {0})", "=r"()\n'
    assert misses(tmp_path, body, [line], [line + 1]) == 1


def test_an_inlined_body_may_hold_the_new_number(tmp_path, line):
    callee = f"define i32 @g() {{\n  %r = call i32 @pure(i32 noundef {line + 1})\n  ret i32 %r\n}}"
    body = TWO_CALLS.replace("@pure(i32 noundef {1})", "@g()")
    assert misses(tmp_path, body, [line], [line + 1], "cgscc(inline,function(gvn))", callee) == 1


def test_the_verifier_still_sees_the_number(tmp_path):
    body = "\n  call void @llvm.prefetch.p0(ptr %p, i32 noundef {0}, i32 0, i32 0)\n  %r = add i32 %x, 1\n"
    run(module_of(body, [1]), "default", cache=tmp_path)
    with pytest.raises(passmgr.Error, match="prefetch"):
        run(module_of(body, [777]), "default", cache=tmp_path)


def test_an_entry_that_was_made_after_verifying_does_not_stand_in_for_that(tmp_path):
    text = """declare i1 @llvm.is.fpclass.f32(float, i32 immarg)
    define i1 @f(float %x) {{
      %r = call i1 @llvm.is.fpclass.f32(float %x, i32 noundef {})
      ret i1 %r
    }}"""
    for mask, pipeline in (1000, "mem2reg"), (1000, "function(mem2reg),function(dce)"), (1500, "dce"):
        command = [sys.executable, "-m", "passmgr", "opt", f"-passes={pipeline}", "--cache", tmp_path, "-S"]
        done = subprocess.run(command, input=text.format(mask), capture_output=True, text=True)
        assert ("must be from 0 to 1023" in done.stderr) == bool(done.returncode) == (mask == 1500)


def test_a_type_whose_name_ends_in_i32_has_no_line_numbers(tmp_path, line):
    body = f"""
      %least = call i64 @llvm.umin.i64(%i32 noundef {{0}}, i64 {line + 1})
      %is = icmp eq i64 %least, {line + 1}
      %r = zext i1 %is to i32
    """
    assert misses(tmp_path, body, [line], [line + 2], rest="%i32 = type i64\ndeclare i64 @llvm.umin.i64(i64, i64)") == 1


@pytest.mark.parametrize("word", ["?", "0", "%x", "-1"])
def test_what_is_no_line_number_has_another_key(tmp_path, line, word):
    run(module_of(CHECKS, (line, line)), "default", cache=tmp_path)
    if word == "?":
        with pytest.raises(passmgr.ParseError, match="expected a value"):
            run(module_of(CHECKS, (line, word)), "default", cache=tmp_path)
    else:
        assert run(module_of(CHECKS, (line, word)), "default", cache=tmp_path)[1].reuse == {"misses": 1}


class Retags(FunctionPass):
    name = "retags"
    adds_effects = False
    cacheable = True

    def __init__(self, model):
        super().__init__()
        self.model = model

    def run(self, function, analyses):
        calls = [each for each in passmgr.parse(self.model).function("f").instructions() if isinstance(each, Call)]
        next(each for each in function.instructions() if isinstance(each, Call)).set_operand(0, calls[0].arguments[0])


def test_a_number_that_a_pass_takes_from_another_module_stays(tmp_path, line):
    retags = Retags(module_of(CHECKS, (line, line)))
    assert misses(tmp_path, CHECKS, (line, line), (line + 1, line + 1), [retags]) == 1


def test_a_subclass_of_constant_int_can_keep_attributes_of_its_own(line):
    class Tagged(ConstantInt):
        def __init__(self, type, value):
            self.tag = value

    assert Tagged(I32, line).tag == line
    with pytest.raises(passmgr.Error, match="immutable"):
        ConstantInt(I32, line).value = 0


def test_the_summary_of_a_shifted_callee_is_kept(tmp_path, line, monkeypatch):
    caller = """define i32 @g() {
      %slot = alloca i32
      store i32 1, ptr %slot
      call i32 @f(i32 0, ptr %slot)
      %r = load i32, ptr %slot
      ret i32 %r
    }"""
    PassManager("default", cache=tmp_path).run(passmgr.parse(module_of(CHECKS, (line, line + 1), caller)))
    monkeypatch.setattr("passmgr.formats.llvm.bodies.Body.load", lambda *_: pytest.fail("a body was parsed"))
    assert f"{line + 3})" in run(module_of(CHECKS, (line + 2, line + 3), caller), "default", cache=tmp_path)[0]


class Forwards(FunctionPass):
    name = "forwards"
    adds_effects = False
    cacheable = True

    def run(self, function, analyses):
        for call in function.instructions():
            if isinstance(call, Call):
                call.replace_uses(call.arguments[0])


LOOKS = {
    "value": lambda function, number: number.value % 2,
    "signed": lambda function, number: number.signed % 2,
    "text": lambda function, number: int(number.text) % 2,
    "the function's text": lambda function, number: sum(str(function).encode()),
    "the text of a copy": lambda function, number: sum(str(function.copy()).encode()),
    "a number of its own": lambda function, number: int(any(number is ConstantInt(I32, n) for n in Looks.sought)),
}


class Looks(FunctionPass):
    name = "looks"
    adds_effects = False
    cacheable = True
    sought = ()

    def __init__(self, how):
        super().__init__()
        self.how = how

    def run(self, function, analyses):
        call = next(each for each in function.instructions() if isinstance(each, Call))
        self.count("seen", 1 + LOOKS[self.how](function, call.arguments[0]))


@pytest.mark.parametrize("how", LOOKS)
def test_each_way_to_look_at_a_number_is_noticed(tmp_path, line, how, monkeypatch):
    monkeypatch.setattr(Looks, "sought", (line + 1,))
    assert misses(tmp_path, CHECKS, (line, line + 9), (line + 1, line + 9), [Looks(how)]) == 1


def test_random_shifts_give_the_same_bytes(tmp_path, line):
    chance, outcomes = random.Random(0), set()
    lines = [
        "%{name} = call i32 @pure(i32 noundef {number})",
        "%{name} = call i32 @pure(i32 noundef {number})",
        "%{name} = call i32 @same(i32 noundef {number})",
        "%{name} = call i32 @pure(i32 %{last})",
        "%{name} = xor i32 %{last}, {number}",
    ]
    for start in range(line - 1000, line + 1000, 25):
        names, body = ["x"], "\n"
        for index in range(3):
            statement = chance.choice(lines).format(name=f"v{index}", last=names[-1], number=f"{{{index}}}")
            body += f"  {statement}\n  %s{index} = sub i32 %v{index}, %{chance.choice(names)}\n"
            body += f"  store volatile i32 %s{index}, ptr %p\n"
            names.append(f"v{index}")
        before = [start + chance.randrange(4) for _ in range(3)]
        after = [number + (chance.random() < 0.7) for number in before]
        outcomes.add((before != after, misses(tmp_path / str(start), body + "  %r = add i32 %x, 1\n", before, after)))
    assert {(True, 0), (True, 1)} <= outcomes
