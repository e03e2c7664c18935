"""Bad input gets an error that points at the mistake. In each case here, `‸` marks the place."""

import itertools
import random
import re
from pathlib import Path

import pytest

import passmgr
from passmgr import ParseError
from passmgr.formats.limits import MAX_NESTING
from passmgr.formats.llvm import reader
from passmgr.testing import assert_llvm_accepts

MANY_NODES = "".join(f"!{number} = !{{!0}}\n" for number in range(20))

TOP_LEVEL = [
    ("@g = global i32 0\n‸@g = global i8 0", "'@g' is already defined"),
    ('define void @f() {\nret void\n}\ndefine void ‸@"f"() {\nret void\n}', "'@f' is already defined"),
    ("@3 = global i8 0\n‸@1 = global i8 0", "the next number is '@4'"),
    ("@g = global ‸%T zeroinitializer", "undefined type '%T'"),
    ("@g = global ptr ‸@h", "undefined global '@h'"),
    ("@g = global i8 0, comdat(‸$c)", "undefined comdat '$c'"),
    ("@g = global i8 0, align ‸3", "power of two"),
    ("@g = global ptr ‸0", "an integer cannot have type ptr"),
    ("@g = global float ‸0.1", "the nearest is 0x3FB99999A0000000"),
    ("@g = global [2 x i8] ‸[i8 1]", "has 2 elements, but this constant has 1"),
    ("@g = global { i8 } { ‸i16 1 }", "has type i16, but i8 is expected"),
    ("@g = global [70 x i8] ‸[" + "i8 1, " * 69 + "i16 1]", "cannot have type [70 x i8]"),
    ('@g = global [2 x i8] ‸c"abc"', "has type [3 x i8]"),
    ("@g = global ‸i0 0", "1 to 8388608 bits"),
    ("@g = global i32‸", "expected a value, found the end of the input"),
    ('source_filename = ‸"a', "never closed"),
    ("‸/* open", "never closed"),
    ("%T = type {}\n‸%T = type opaque", "'%T' is already defined"),
    ("‸%T = type { [1 x %U] }\n%U = type { %T }", "contains itself"),
    ("!named = !{‸!4}", "undefined metadata '!4'"),
    (MANY_NODES + "!20 = !{‸!21}\n", "undefined metadata '!21'"),
    (MANY_NODES + "‸!7 = !{}\n", "'!7' is already defined"),
    (MANY_NODES + "!20 = !{!1 ‸!2}\n", "expected ',' or '}'"),
    (MANY_NODES + "!20 = !{ptr ‸@gone}\n", "undefined global '@gone'"),
    ("define void @f() !dbg ‸!3 {\nret void\n}", "undefined metadata '!3'"),
    ("define void @f(i8 %a, i8 ‸%a) {\nret void\n}", "two parameters are named '%a'"),
    ("declare void @f(i8 ‸noundeff)", "'noundeff'"),
    ("define void @f() {\n  ret void‸", "end of the input"),
    ("define void @f() {\n‸}", "at least one block"),
    ("@a = global ptr blockaddress(@f, ‸%b)\ndefine void @f() {\nret void\n}", "@f has no block '%b'"),
    ("‸#include <stdio.h>\nint main() {}", "looks like source code"),
    ("/* A program. */\n‸int main() {}", "looks like source code"),
]

IN_BODY = [
    ("%y = add i32 %x, ‸%z", "undefined value '%z'"),
    ("%y = add i64 ‸%x, 1", "'%x' has type i32, but i64 is expected"),
    ("%y = add i32 %z, 1\n‸%z = add i8 1, 1", "used earlier as i32"),
    ("‸%x = add i32 1, 1", "'%x' is already defined"),
    ("%5 = add i32 1, 1\n‸%2 = add i32 1, 1", "the next number is '%6'"),
    ("%y = ‸ad i32 %x, 1", "expected an instruction, found 'ad'"),
    ("%y = ‸fadd i32 %x, 1", "'fadd' does not work on i32"),
    ("%y = ‸zext i32 %x to i8", "cannot turn i32 into i8"),
    ("%y = ‸load i8, i32 %x", "not a pointer"),
    ("‸br i32 %x, label %a, label %a\na:", "must have type i1"),
    ("%y = add ‸exact i32 %x, 1", "'add' cannot be 'exact'"),
    ("%y = icmp ‸oeq i32 %x, 1", "not a predicate of 'icmp'"),
    ("‸%y = store i32 1, ptr null", "has no result"),
    ("%y = ‸load atomic i32, ptr null", "takes one atomic ordering"),
    ("%y = load i32, ptr null, !tbaa ‸!1", "undefined metadata '!1'"),
    ("%y = alloca ‸%T", "undefined type '%T'"),
    ("%y = extractvalue { i8 } undef, ‸1", "has no member 1"),
    (
        "%y = getelementptr { i8 }, ptr null, i32 0, i32 0\n%z = getelementptr { i8 }, ptr null, i32 0, ‸i32 1",
        "an i32 constant below 1",
    ),
    ("call void @llvm.lifetime.end(ptr ‸@llvm.trap)", "undefined global '@llvm.trap'"),
    ("call void null(ptr ‸@llvm.trap)", "undefined global '@llvm.trap'"),
    ("call void ‸@nowhere()", "undefined global '@nowhere'"),
    ("call void (i8) @f(‸i32 1)", "has type i32, but i8 is expected"),
    ("br label ‸%nowhere", "undefined block '%nowhere'"),
    ("br label ‸%x", "has type i32, but label is expected"),
    ("%y = add i32 1, 1\n‸next:", "does not end in a terminator"),
    ("‸ret i32 1", "the function returns void"),
    ("switch i32 %x, label %a [ i32 1, label %a i32 ‸1, label %a ]\na:", "a different integer"),
    ("br label %a\na:\n%p = phi i32 [ 1, %0 ], [ 2, ‸%0 ]", "a different value for this block"),
    ("‸#dbg_value(i32 %x)", "no debug record"),
]


@pytest.mark.parametrize(
    ("marked", "message"),
    TOP_LEVEL + [(f"\ndefine void @f(i32 %x) {{\n{lines}\nret void\n}}\n", message) for lines, message in IN_BODY],
    ids=[message for _, message in TOP_LEVEL + IN_BODY],
)
def test_a_mistake_is_located(rewritten, marked, message):
    before = marked.partition("‸")[0].split("\n")
    with pytest.raises(ParseError, match=re.escape(message)) as caught:
        rewritten(marked.replace("‸", ""))
    assert str(caught.value).startswith(f"in.ll:{len(before)}:{len(before[-1]) + 1}: error: ")


def in_function(name, lines):
    return f"define void @{name}(i32 %x) {{\n{lines}\nret void\n}}\n"


# One mistake for each phase of the reader. The names that they mention are defined after them all.
MISTAKES = [
    "@N = global i8 0, align ‸3\n",
    "@N = global ptr ‸@nowhere\n",
    "@N = global %Late { ptr @late, ‸i16 1 }\n",
    "@N = ‸glob i8 0\n",
    "‸stray\n",
    "%N = type { ‸%Nowhere }\n",
    "!N = !{!7, ‸!99}\n",
    "declare void @N(i8 %a, i8 ‸%a)\n",
    in_function("N", "call void @late()\n%y = add i64 ‸%x, 1"),
    in_function("N", "%y = load i8*, i8** @late, !a !7\n%z = ‸ad i32 1, 1"),
]
LATE = "%Late = type { ptr, i8 }\ndeclare void @late()\n!7 = !{}\n"
IN_ONE_BODY = [
    "%N = add i32 %later, ‸%nowhere",
    "%N = add i64 ‸%x, 1",
    "%N = ‸fadd i32 %later, 1",
    "%N = ‸ad i32 %x, 1",
    "call void ‸@nowhere()",
]


def assert_first_is_reported(rewritten, mistakes, whole):
    for first, second in itertools.product(mistakes, repeat=2):
        marked = whole(re.sub(r"N\b", "a", first), re.sub(r"N\b", "b", second))
        before = marked.partition("‸")[0].split("\n")
        with pytest.raises(ParseError) as caught:
            rewritten(marked.replace("‸", ""))
        assert (caught.value.line, caught.value.column) == (len(before), len(before[-1]) + 1), marked


def test_the_first_mistake_of_a_module_is_reported(rewritten):
    assert_first_is_reported(rewritten, MISTAKES, lambda first, second: first + second + LATE)


def test_the_first_mistake_of_a_body_is_reported(rewritten):
    def whole(first, second):
        return in_function("f", f"{first}\n{second}\n%later = add i32 1, 1")

    assert_first_is_reported(rewritten, IN_ONE_BODY, whole)


@pytest.mark.parametrize(
    "broken",
    ["%T = type { i8, i8 ‸oops }\n@g = global i8 0", "%T = type { i8 }\n@g = addrspace(0) ‸glob i8 0"],
)
def test_what_uses_a_broken_definition_is_not_blamed(rewritten, broken):
    text = in_function("f", "%y = getelementptr %T, ptr @g, i32 0, i32 0") + broken
    with pytest.raises(ParseError) as caught:
        rewritten(text.replace("‸", ""))
    assert caught.value.line == text.partition("‸")[0].count("\n") + 1


@pytest.mark.parametrize(
    ("text", "age"),
    [
        (in_function("f", "%y = load i32* null"), "old"),
        (in_function("f", "%y = load volatile %T** %p, align 8"), "old"),
        (in_function("f", "%y = getelementptr inbounds [2 x i8]* null, i32 0"), "old"),
        (in_function("f", "%y = volatile load i32* null"), "old"),
        ("@g = global i8* getelementptr inbounds ([2 x i8]* null, i32 0, i32 0)", "old"),
        ('!0 = metadata !{metadata !"a"}', "old"),
        ("declare void @f(i8* byval %p)", "old"),
        ("@g = global i8 0\n@a = alias i8* @g", "old"),
        ('@g = oddity i8 0\n!0 = !{!"Debian clang version 9.0.1"}', "old"),
        ("@g = global b8 0", "new"),
        ("@g = global float +inf", "new"),
        ("attributes #0 = { nounwind denormal_fpenv(ieee) }", "new"),
        ("attributes #0 = { nounwind unheard_of }", "new"),
        (in_function("f", "%y = oddity i8 0") + '!0 = !{!"clang version 31.0.0git"}', "new"),
        (in_function("f", "%y = load i32, i32* null, oddity"), None),
        (in_function("f", "%b8 = lod i32, ptr null") + '!0 = !{!"clang version 22.1.0"}', None),
        ('@g = global ptr @h\n!0 = !{!"clang version 9.0.1"}', None),
    ],
)
def test_text_from_another_version_is_told_so(rewritten, text, age):
    with pytest.raises(ParseError) as caught:
        rewritten(text)
    assert re.findall("too (old|new)", caught.value.message) == ([age] if age else [])


@pytest.mark.parametrize(
    "one",
    [
        "trunc (i64 4294967297 to i32)",
        "add nuw (i32 -1, i32 2)",
        "sub (i32 1, i32 ptrtoint (ptr null to i32))",
        "xor (i32 1, i32 bitcast (float 0.0 to i32))",
        "sub (i32 bitcast (float 1.0 to i32), i32 1065353215)",
        "extractelement (<2 x i32> <i32 0, i32 1>, i32 1)",
        "extractelement (<2 x i32> splat (i32 1), i32 0)",
    ],
)
def test_an_expression_of_numbers_may_stand_for_a_number(one):
    lines = f"%y = getelementptr {{ i8, i8 }}, ptr null, i32 0, i32 {one}\n"
    text = in_function("f", lines + f"switch i32 %x, label %a [ i32 {one}, label %a ]\na:")
    assert_llvm_accepts(text)
    instructions = passmgr.parse(text).function("f").entry.instructions
    assert [each.operands[-1].value for each in instructions] == [1, 1]


def test_a_value_wrapped_in_metadata_need_not_dominate():
    lines = "call void @llvm.note(metadata i32 %y, i32 OPERAND)\n%y = add i32 %x, 1"
    text = "declare void @llvm.note(metadata, i32)\n" + in_function("f", lines)
    module = passmgr.parse(text.replace("OPERAND", "%x"))
    passmgr.PassManager("default").run(module)
    assert_llvm_accepts(module)
    with pytest.raises(passmgr.VerifyError, match="does not dominate"):
        passmgr.ir.verify(passmgr.parse(text.replace("OPERAND", "%y")))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x7fELF\x02\x01\x01\0\0\0", "binary file"),
        ("@g = global i8 0".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_file_that_is_not_text_is_named_for_what_it_is(rewritten, data, message):
    with pytest.raises(ParseError, match=message):
        rewritten(data)


NESTED = {
    "type": lambda depth: "@g = external global " + "[1 x " * depth + "i8" + "]" * depth,
    "metadata": lambda depth: "!0 = " + "!{" * depth + "}" * depth,
    "constant": lambda depth: (
        "define ptr @f() {\nret " + "ptr getelementptr (i8, " * depth + "ptr @f" + ", i8 1)" * depth + "\n}"
    ),
}


@pytest.mark.parametrize("nested", NESTED.values(), ids=NESTED)
def test_nesting_works_up_to_the_limit_and_is_refused_past_it(rewritten, nested):
    assert rewritten(nested(MAX_NESTING)).split() == nested(MAX_NESTING).split()
    for depth in (MAX_NESTING + 1, 20_000):
        with pytest.raises(ParseError, match=f"nested more than {MAX_NESTING} deep"):
            rewritten(nested(depth))


def test_long_chains_are_not_nesting(rewritten):
    types = "".join(f"%t{n} = type {{ %t{n + 1} }}\n" for n in range(3000)) + "%t3000 = type {}\n"
    assert rewritten(types + "@g = global i8" + "*" * 3000 + " null") == types + "@g = global ptr null\n"


def test_aliases_of_types_cannot_blow_up(rewritten):
    doubling = "".join(f"%a{n + 1} = type [1 x {{ %a{n}, %a{n} }}]\n" for n in range(60))
    with pytest.raises(ParseError, match="too large for an alias"):
        rewritten("%a0 = type i8\n" + doubling)


def test_input_past_the_size_limit_is_refused(rewritten, monkeypatch):
    monkeypatch.setattr(reader, "MAX_INPUT_BYTES", 1 << 20)
    assert rewritten(" " * (1 << 20)) == ""
    with pytest.raises(ParseError, match="larger than 1 MiB"):
        rewritten(" " * (1 << 20) + " ")


def test_mutated_text_gives_a_module_or_a_located_error(rewritten):
    text = (Path(__file__).parent / "tour.ll").read_text()
    tokens = list(re.finditer(r"[-\w$.%@!#]+|\S", text))
    odd = ["", "\n", '"', ";", "*", "}", "/*", "\0", '%""', "9" * 30, "void", "label"]
    accepted = 0
    for seed in range(150):
        choose = random.Random(seed).choice
        token = choose(tokens)
        mutated = text[: token.start()] + choose([choose(odd), choose(tokens)[0]]) + text[token.end() :]
        try:
            written = rewritten(mutated)
        except ParseError as error:
            assert error.source_line == mutated.split("\n")[error.line - 1]
        else:
            assert rewritten(written) == written
            accepted += 1
    assert 0 < accepted < 50


@pytest.mark.parametrize("place", range(8))
def test_an_absurd_number_in_text_that_is_kept_gives_a_result_or_a_located_error(place):
    numbers = ["9" * 5000 if index == place else "4" for index in range(8)]
    text = """
        define i32 @f(i32 range(i32 0, {}) %x, ptr %p) {{
          %slot = alloca [2 x i32]
            #dbg_declare(ptr %slot, !1, !DIExpression(DW_OP_LLVM_fragment, 0, {}), !3)
          call void @llvm.memcpy.p0.p0.i64(ptr %slot, ptr align {} %p, i64 8, i1 false)
          %v = load i32, ptr %slot, !dbg !3
          %w = load i32, ptr %p, !range !{{i32 0, i32 {}}}, !tbaa !{{!5, !4, i64 {}}}
          store i32 %v, ptr @f, !tbaa !{{!4, !4, i64 0}}
          %c = icmp ult i32 %x, %w
          br i1 %c, label %a, label %b, !prof !{{!"branch_weights", i32 1, i32 {}}}
        a:
          br label %b
        b:
          %r = phi i32 [ 1, %a ], [ %v, %0 ]
          ret i32 %r
        }}
        declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
        !1 = !DILocalVariable(name: "v", type: !2)
        !2 = !DIBasicType(size: {})
        !3 = !DILocation(line: {})
        !4 = !{{!"int", !{{!"root"}}, i64 0}}
        !5 = !{{!"pair", !4, i64 0, !4, i64 4}}
    """.format(*numbers)
    try:
        module = passmgr.parse(text)
        passmgr.PassManager("default").run(module)
    except passmgr.ParseError as error:
        assert numbers[place] in text.splitlines()[error.line - 1]
    else:
        assert "alloca" not in str(module)
        assert module.metadata.source_location("!3").line == (0 if place == 7 else 4)
