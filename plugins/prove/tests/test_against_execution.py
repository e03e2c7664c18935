"""The prover agrees with running the code: on every input of small random functions, and with LLVM on intrinsics."""

import itertools
import math
import re
import struct
from collections import Counter
from random import Random

import pytest
from passmgr_prove import prove

import passmgr
from passmgr.testing import execute, strict

FLAGS = {"add": ["nsw", "nuw"], "sub": ["nsw", "nuw"], "mul": ["nsw", "nuw"], "shl": ["nsw", "nuw"], "or": ["disjoint"]}
FLAGS |= {"lshr": ["exact"], "ashr": ["exact"], "and": [], "xor": []}
DIVISIONS = {"udiv": ["exact"], "sdiv": ["exact"], "urem": [], "srem": []}
PREDICATES = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"]
EDITS = [(" n[su]w", ["", " nsw"]), ("(?<== add|= mul|= shl)", [" nsw", " nuw"]), ("%[xy]", ["%x", "%y"]), ("", [])]


def operand(random, names):
    return random.choice(names[-4:]) if random.random() < 0.75 else str(random.randrange(-2, 2))


def arithmetic(random, name, names, type, opcodes):
    """Lines that define one more value."""
    a, b, c = (operand(random, names) for _ in range(3))
    if random.random() < 0.25:
        test = f"{name}.c = icmp {'samesign ' * (random.random() < 0.2)}{random.choice(PREDICATES)} {type} {a}, {b}"
        return f"{test}\n{name} = select i1 {name}.c, {type} {c}, {type} {operand(random, names)}"
    opcode = random.choice(list(opcodes))
    flags = "".join(f" {flag}" for flag in opcodes[opcode] if random.random() < 0.3)
    return f"{name} = {opcode}{flags} {type} {a}, {b}"


def statement(random, name, names):
    a, b, c = (operand(random, names) for _ in range(3))
    label, kind = name[1:], random.random()
    if kind < 0.6:
        return arithmetic(random, name, names, "i3", FLAGS | DIVISIONS if kind < 0.25 else FLAGS)
    if kind < 0.8:
        return f"""{name}.i = and i3 {c}, {random.choice([1, 3])}
            {name}.p = getelementptr {random.choice(["", "inbounds"])} i8, ptr %slots, i3 {name}.i
            {name}.w = {random.choice(["zext", "sext", "zext nneg"])} i3 {b} to i8
            store i8 {name}.w, ptr {name}.p
            {name}.l = load i16, ptr %slots, align 1
            {name}.h = lshr i16 {name}.l, {random.choice([0, 7, 8])}
            {name} = trunc i16 {name}.h to i3"""
    inner = arithmetic(random, f"{name}.n", [*names, f"{name}.k"], "i3", FLAGS)
    if kind < 0.9:
        return f"""br label %{label}.from
          {label}.from:
            {name}.t = icmp {random.choice(PREDICATES)} i3 {a}, {b}
            br i1 {name}.t, label %{label}.then, label %{label}.end
          {label}.then:
            {name}.k = sub i3 {a}, 1
            {inner}
            br label %{label}.end
          {label}.end:
            {name} = phi i3 [{c}, %{label}.from], [{name}.n, %{label}.then]"""
    return f"""br label %{label}.from
      {label}.from:
        br label %{label}.loop
      {label}.loop:
        {name}.k = phi i3 [{b}, %{label}.from], [{name}.n, %{label}.loop]
        {name}.i = phi i3 [{a}, %{label}.from], [{name}.j, %{label}.loop]
        {inner}
        {name}.j = lshr i3 {name}.i, 1
        {name}.t = icmp eq i3 {name}.j, 0
        br i1 {name}.t, label %{label}.end, label %{label}.loop
      {label}.end:
        {name} = add i3 {name}.n, 0"""


def pair(random, make, type, start="", attribute=""):
    """A random function, and one with a statement or a word of it changed."""
    count = random.randrange(1, 4)
    names = ["%x", "%y", *(f"%v{index}" for index in range(count))]
    old = [make(random, names[index + 2], names[: index + 2]) for index in range(count)]
    new = list(old)
    while new == old:
        at, (word, others) = random.randrange(count), random.choice(EDITS)
        changed = re.sub(word, random.choice(others), old[at], count=1) if others else None
        new[at] = changed or make(random, names[at + 2], names[: at + 2])
    header = f"({type} {attribute} %x, {type} {attribute} %y) {{\n{start}\n"
    bodies = (f"define {type} @{name}{header}" + "\n".join(lines) for name, lines in (("src", old), ("tgt", new)))
    return "".join(f"{body}\nret {type} {names[-1]}\n}}\n" for body in bodies)


def outcome(function, arguments):
    try:
        return strict.Interpreter(function.module).call(function, arguments)
    except strict.Undefined:
        return "undefined"


def is_worse(old, new):
    return old != "undefined" and (new == "undefined" or (old is not None and old != new))


@pytest.mark.parametrize("attribute", ["noundef", ""])
def test_random_functions_and_their_mutants(attribute, count=30):
    random, verdicts = Random(attribute), Counter()
    values = [*range(8), *([] if attribute else [None])]
    for _ in range(count):
        text = pair(
            random, statement, "i3", "%slots = alloca [3 x i8]\nstore i24 66051, ptr %slots, align 1", attribute
        )
        source, target = passmgr.parse(text).definitions
        inputs = itertools.product(values, repeat=2)
        is_wrong = any(is_worse(outcome(source, each), outcome(target, each)) for each in inputs)
        result = prove(source, target)
        verdicts[result.verdict] += 1
        if is_wrong or attribute:
            assert result.verdict == ("wrong" if is_wrong else "correct"), f"{result}\n{text}"
        else:  # Only undef, which the interpreter lacks, can stand in the way of a proof.
            assert result.verdict == "correct" or "undef" in result.explanation, f"{result}\n{text}"
    assert min(verdicts["correct"], verdicts["wrong"]) >= count / 6


def results_with_undef(function, arguments, tables):
    """Each value is the set of all that it may be, and each use takes any member."""
    values = dict(zip(function.arguments, arguments, strict=True))
    *body, ret = function.instructions()
    for instruction in body:
        if instruction not in tables:
            types = [each.type for each in instruction.operands]
            words = f"{instruction.opcode} {' '.join(instruction.flags)} {instruction.details.predicate}"
            operands = "i1 %0, i2 %1, i2 %2" if len(types) == 3 else "i2 %0, %1"
            text = f"({', '.join(map(str, types))}) {{\n%r = {words} {operands}\nret {instruction.type} %r\n}}"
            step = passmgr.parse(f"define {instruction.type} @f{text}").function("f")
            domains = [[*range(1 << type.bits), None] for type in types]
            tables[instruction] = {each: outcome(step, each) for each in itertools.product(*domains)}
        sets = [values.get(each) or {each.value} for each in instruction.operands]
        values[instruction] = {tables[instruction][each] for each in itertools.product(*sets)}
    return values[ret.value]


def test_undef_agrees_with_sets_of_values(count=24):
    random, verdicts = Random(2), Counter()
    inputs = [{None}, *({bits ^ (noise & mask) for noise in range(4)} for bits in range(4) for mask in range(4))]
    for _ in range(count):
        text = pair(random, lambda *given: arithmetic(*given, "i2", FLAGS), "i2")
        functions, tables = passmgr.parse(text).definitions, {}
        sets = (
            [results_with_undef(f, each, tables) for f in functions] for each in itertools.product(inputs, repeat=2)
        )
        is_wrong = any(None not in old and not new <= old for old, new in sets)
        verdict = prove(*functions).verdict
        verdicts[verdict] += 1
        assert verdict in ("bounded", "wrong" if is_wrong else "correct"), text
    assert min(verdicts["correct"], verdicts["wrong"]) >= count / 8 > verdicts["bounded"]


INTEGERS = [0, 1, -1, 7, 15, -32768, 32767, 0x1234]
DOUBLES = [0.0, -0.0, 0.5, -2.5, 1e-310, 3.0000001, 32767.9, -32768.9, 1e300, math.inf, -math.inf]
COMPUTATIONS = [
    *(f"call i16 @llvm.{name}.i16(i16 A, i16 B)" for name in ("smin", "umax", "sadd.sat", "ssub.sat", "uadd.sat")),
    *(f"call i16 @llvm.{name}.i16(i16 A, i16 11)" for name in ("usub.sat", "sshl.sat", "ushl.sat")),
    *(f"call i16 @llvm.{name}.i16(i16 A)" for name in ("bswap", "bitreverse", "ctpop")),
    *(f"call i16 @llvm.{name}.i16(i16 A, i1 false)" for name in ("ctlz", "cttz", "abs")),
    *(f"call i16 @llvm.{name}.i16(i16 A, i16 4660, i16 B)" for name in ("fshl", "fshr")),
    *(f"call i16 @llvm.{name}.i16.i16(i16 A, i16 B)" for name in ("scmp", "ucmp")),
    *(f"call i16 @llvm.{name}.sat.i16.f64(double X)" for name in ("fptosi", "fptoui")),
    *(f"call double @llvm.{name}.f64(double X)" for name in ("floor", "ceil", "round", "trunc", "fabs", "sqrt")),
    *(f"call double @llvm.{name}.f64(double X, double Y)" for name in ("copysign", "minimum", "maximum")),
    *(f"{opcode} double X, Y" for opcode in ("fadd", "fsub", "fmul", "fdiv")),
    *(f"fcmp {predicate} double X, Y" for predicate in ("oeq", "ult", "oge", "une")),
    *(f"call i1 @llvm.is.fpclass.f64(double X, i32 {mask})" for mask in (0x2A8, 0x0F0, 0x154)),
    "sitofp i16 A to double",
]


def literal(number):
    return f"0x{struct.unpack('<Q', struct.pack('<d', number))[0]:016X}" if isinstance(number, float) else str(number)


@pytest.mark.parametrize("computation", COMPUTATIONS)
def test_an_operation_gives_what_machine_code_does(computation):
    random = Random(computation)
    type = "i1" if "fcmp" in computation else re.search(r"(i\d+|double)(?= @| X|$)", computation)[1]
    line = re.sub(r"\b[ABXY]\b", r"%\g<0>", computation)
    text = f"define {type} @f(i16 %A, i16 %B, double %X, double %Y) {{\n%r = {line}\nret {type} %r\n}}"
    for x in random.sample(DOUBLES, 5):
        arguments = (*random.sample(INTEGERS, 2), x, random.choice(DOUBLES))
        if math.isnan(expected := execute(text, "f", *arguments)):
            continue
        names = dict(zip("ABXY", map(literal, arguments), strict=True))
        computed = re.sub(r"\b[ABXY]\b", lambda found, names=names: names[found[0]], computation)
        module = passmgr.parse(
            f"define {type} @src() {{\nret {type} {literal(expected)}\n}}\n"
            f"define {type} @tgt() {{\n%r = {computed}\nret {type} %r\n}}"
        )
        assert prove(*module.definitions).verdict == "correct", computed
