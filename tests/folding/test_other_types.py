"""Folds of floats, pointers, memory, aggregates, vectors, phis and ami's intrinsics, each beside its near miss."""

import itertools
import struct

import pytest

import passmgr
from passmgr import FunctionPass
from passmgr.analyses import is_non_null, is_well_defined, known_comparison, known_range
from passmgr.ir import I8, I16, ConstantInt, Names, Null
from passmgr.ir.folding import fold_load, simplify, simplify_binary, simplify_cast, simplify_icmp
from passmgr.testing import assert_same_behavior, host_layout

LAYOUT = f'target datalayout = "{host_layout()}"\n'
PRELUDE = (
    LAYOUT
    + """
@a = global i32 0
@b = global [2 x i32] zeroinitializer
@merged = unnamed_addr constant i32 0
@absent = extern_weak global i32
@outside = external global i32
@local = thread_local global [2 x i32] zeroinitializer
@table = constant { i8, i16, ptr, float } { i8 1, i16 770, ptr @a, float 1.0 }
@text = constant [4 x i8] c"\\01\\02\\03\\04"
@zeros = constant [4 x i32] zeroinitializer
@blank = constant [2 x i32] undef
@weak = weak constant i32 1
@odr = weak_odr constant i32 1
@set.later = externally_initialized constant i32 1
declare i128 @ami.div(i128, i128) "ami-intrinsic"
declare i128 @ami.mod(i128, i128) "ami-intrinsic"
declare i128 @ami.shl(i128, i128) "ami-intrinsic"
declare i128 @ami.shr(i128, i128) "ami-intrinsic"
declare { i8, i1 } @llvm.sadd.with.overflow.i8(i8, i8)
declare { i8, i1 } @llvm.umul.with.overflow.i8(i8, i8)
declare { i8, i1 } @llvm.usub.with.overflow.i8(i8, i8)
declare i16 @llvm.bswap.i16(i16)
declare <2 x i8> @llvm.abs.v2i8(<2 x i8>, i1)
declare i1 @llvm.is.constant.i8(i8)
declare void @llvm.lifetime.start.p0(ptr)
"""
)
ARGUMENTS = "i8 %x, i8 noundef %sure, i128 %n, float %f, ptr %p, ptr %q, <2 x i8> %v, { i8, i8 } %s, i1 %c"


def last_of(body, prelude=PRELUDE, attributes=""):
    """The last of some instructions, given with `;` between them."""
    *earlier, last = body.split(";")
    lines = "\n".join(earlier)
    text = f"{prelude}\ndefine void @f({ARGUMENTS}) {attributes} {{\nentry:\n{lines}\n%r = {last}\nunreachable\n}}"
    return list(passmgr.parse(text).function("f").instructions())[-2]


def folded(body, **licence):
    instruction = last_of(body)
    answer = simplify(instruction, **licence)
    return answer and Names(instruction.function)[answer]


def table(text):
    """Lines of `instructions => answer`, where `-` is no answer."""
    rows = [line.strip().split(" => ") for line in text.strip().splitlines()]
    return pytest.mark.parametrize(("body", "answer"), [(body, None if each == "-" else each) for body, each in rows])


@table("""
    icmp eq ptr @a, @b => false
    icmp eq ptr @a, @merged => -
    icmp eq ptr @a, @outside => -
    icmp eq ptr @a, @weak => -
    icmp eq ptr @a, getelementptr (i8, ptr @b, i64 7) => false
    icmp eq ptr @a, getelementptr (i8, ptr @b, i64 8) => -
    icmp ne ptr null, @outside => true
    icmp ne ptr @absent, null => -
    icmp sgt ptr @a, null => -
    icmp uge ptr %p, null => true
    icmp eq ptr getelementptr (i8, ptr @b, i64 4), null => false
    icmp eq ptr getelementptr (i8, ptr @b, i64 -4), null => -
    icmp eq ptr inttoptr (i64 8 to ptr), null => false
    icmp eq ptr inttoptr (i128 18446744073709551616 to ptr), null => -
    icmp eq ptr addrspace(1) inttoptr (i64 8 to ptr addrspace(1)), inttoptr (i64 9 to ptr addrspace(1)) => -
    %g = getelementptr i8, ptr %p, i64 1; icmp eq ptr %g, %p => false
    %g = getelementptr i8, ptr %p, i64 1; icmp ugt ptr %g, %p => -
    %g = getelementptr i8, ptr %p, i8 %x; icmp eq ptr %g, %p => -
    %l = alloca i8; %m = alloca i8; icmp eq ptr %l, %m => false
    %l = alloca i8; %m = alloca i8; call void @llvm.lifetime.start.p0(ptr %l); icmp eq ptr %l, %m => -
    %l = alloca i8; %m = alloca {}; icmp eq ptr %l, %m => -
    %l = alloca i8; icmp eq ptr %l, @a => false
    %e = icmp eq ptr %p, %q; select i1 %e, ptr %p, ptr %q => -
    %i = ptrtoint ptr %p to i64; inttoptr i64 %i to ptr => -
    %i = inttoptr i8 %x to ptr; ptrtoint ptr %i to i8 => %x
    %i = inttoptr i128 %n to ptr; ptrtoint ptr %i to i128 => -
    ptrtoint ptr null to i8 => 0
    ptrtoint ptr inttoptr (i64 8 to ptr) to i64 => 8
    inttoptr i8 0 to ptr => null
    inttoptr i8 0 to ptr addrspace(1) => -
    addrspacecast ptr null to ptr addrspace(1) => -
    getelementptr i32, ptr %p, i64 0 => %p
    getelementptr i32, ptr %p, <2 x i64> zeroinitializer => -
    getelementptr i32, ptr poison, i8 %x => poison
    getelementptr i32, ptr @b, i64 2 => getelementptr inbounds (i8, ptr @b, i64 8)
    getelementptr inbounds i32, ptr @b, i64 3 => getelementptr (i8, ptr @b, i64 12)
    getelementptr i32, ptr getelementptr (i8, ptr @b, i64 4), i64 -1 => @b
    getelementptr i32, ptr @b, i8 %x => -
    getelementptr i32, ptr @local, i64 1 => -
""")
def test_pointers(body, answer):
    assert folded(body) == answer


@table("""
    load i16, ptr getelementptr (i8, ptr @table, i64 2) => 770
    load i8, ptr getelementptr (i8, ptr @table, i64 3) => 3
    load i16, ptr @table => -
    load ptr, ptr getelementptr (i8, ptr @table, i64 8) => @a
    load i64, ptr getelementptr (i8, ptr @table, i64 8) => -
    load i32, ptr getelementptr (i8, ptr @table, i64 16) => 1065353216
    load i32, ptr @text => 67305985
    load <2 x i16>, ptr @text => <i16 513, i16 1027>
    load <8 x i4>, ptr @text => -
    load i1, ptr @text => -
    load i32, ptr getelementptr (i8, ptr @text, i64 1) => -
    load ptr, ptr @zeros => null
    load i64, ptr @blank => undef
    load volatile i32, ptr @text => -
    load atomic i32, ptr @text acquire, align 4 => -
    load i32, ptr @a => -
    load i32, ptr @odr => 1
    load i32, ptr @weak => -
    load i32, ptr @set.later => -
""")
def test_loads(body, answer):
    assert folded(body) == answer


def test_a_load_follows_the_byte_order():
    module = last_of("freeze i8 0", PRELUDE.replace('"e-', '"E-')).function.module
    assert fold_load(I16, module.get("text"), module.layout, 1) is ConstantInt(I16, 0x0203)
    assert fold_load(I8, module.get("table"), module.layout, 2) is ConstantInt(I8, 3)


@table("""
    %t = insertvalue { i8, i8 } %s, i8 %x, 0; extractvalue { i8, i8 } %t, 0 => %x
    %t = insertvalue { i8, i8 } %s, i8 %x, 0; extractvalue { i8, i8 } %t, 1 => -
    %t = insertvalue { i8, i8 } { i8 1, i8 2 }, i8 %x, 0; extractvalue { i8, i8 } %t, 1 => 2
    %t = insertvalue { { i8 } } poison, i8 %x, 0, 0; extractvalue { { i8 } } %t, 0 => -
    %t = extractvalue { i8, i8 } %s, 0; insertvalue { i8, i8 } poison, i8 %t, 0 => %s
    %t = extractvalue { i8, i8 } %s, 0; insertvalue { i8, i8 } undef, i8 %t, 0 => -
    %t = extractvalue { i8, i8 } %s, 0; insertvalue { i8, i8 } %s, i8 %t, 1 => -
    insertvalue { i8, i8 } %s, i8 poison, 0 => %s
    insertvalue { i8, i8 } %s, i8 undef, 0 => -
    insertvalue { i8, [1 x i8] } zeroinitializer, i8 5, 1, 0 => { i8 0, [1 x i8] [i8 5] }
    call { i8, i1 } @llvm.sadd.with.overflow.i8(i8 127, i8 1) => { i8 -128, i1 true }
    call { i8, i1 } @llvm.umul.with.overflow.i8(i8 127, i8 2) => { i8 -2, i1 false }
    %t = call { i8, i1 } @llvm.umul.with.overflow.i8(i8 1, i8 %x); extractvalue { i8, i1 } %t, 0 => %x
    %t = call { i8, i1 } @llvm.umul.with.overflow.i8(i8 undef, i8 1); extractvalue { i8, i1 } %t, 0 => undef
    %t = call { i8, i1 } @llvm.usub.with.overflow.i8(i8 %x, i8 0); extractvalue { i8, i1 } %t, 1 => false
    %t = call { i8, i1 } @llvm.usub.with.overflow.i8(i8 0, i8 %x); extractvalue { i8, i1 } %t, 1 => -
    add nuw <2 x i8> <i8 1, i8 -1>, splat (i8 1) => <i8 2, i8 poison>
    udiv <2 x i8> <i8 1, i8 1>, <i8 1, i8 0> => -
    and <2 x i8> %v, splat (i8 -1) => %v
    and <2 x i8> %v, <i8 -1, i8 0> => -
    icmp ult <2 x i8> %v, zeroinitializer => zeroinitializer
    icmp ult <2 x i8> <i8 1, i8 3>, splat (i8 2) => <i1 true, i1 false>
    select <2 x i1> <i1 true, i1 false>, <2 x i8> splat (i8 1), <2 x i8> splat (i8 2) => <i8 1, i8 2>
    sext <2 x i1> <i1 true, i1 false> to <2 x i8> => <i8 -1, i8 0>
    bitcast <2 x i8> <i8 1, i8 2> to i16 => 513
    call <2 x i8> @llvm.abs.v2i8(<2 x i8> <i8 -1, i8 -128>, i1 true) => <i8 1, i8 poison>
    %t = insertelement <2 x i8> %v, i8 %x, i8 0; extractelement <2 x i8> %t, i32 0 => %x
    %t = insertelement <2 x i8> %v, i8 %x, i8 0; extractelement <2 x i8> %t, i32 1 => -
    %t = insertelement <2 x i8> %v, i8 1, i8 %x; extractelement <2 x i8> %t, i8 %x => 1
    %t = insertelement <2 x i8> zeroinitializer, i8 1, i8 %x; extractelement <2 x i8> %t, i8 0 => -
    %t = extractelement <2 x i8> %v, i8 %x; insertelement <2 x i8> %v, i8 %t, i8 %x => %v
    extractelement <2 x i8> %v, i8 2 => poison
    extractelement <vscale x 2 x i8> zeroinitializer, i8 2 => -
    insertelement <2 x i8> zeroinitializer, i8 1, i8 1 => <i8 0, i8 1>
    insertelement <2 x i8> zeroinitializer, i8 1, i8 2 => poison
    shufflevector <2 x i8> poison, <2 x i8> %v, <2 x i32> <i32 2, i32 poison> => %v
    shufflevector <2 x i8> %v, <2 x i8> %v, <2 x i32> <i32 1, i32 0> => -
    shufflevector <2 x i8> %v, <2 x i8> <i8 5, i8 6>, <2 x i32> <i32 3, i32 poison> => <i8 6, i8 poison>
""")
def test_aggregates_and_vectors(body, answer):
    assert folded(body) == answer


@table("""
    freeze i8 %sure => %sure
    freeze i8 %x => -
    %a = icmp eq i8 %x, 1; %b = icmp eq i8 %sure, 1; and i1 %a, %b => -
    icmp eq ptr undef, undef => undef
    uitofp i8 undef to float => 0.000000e+00
    freeze i8 undef => 0
    freeze <2 x i8> <i8 1, i8 undef> => -
    %l = load i8, ptr %p, !noundef !{}; freeze i8 %l => %l
    zext i8 undef to i16 => 0
    trunc i8 undef to i1 => undef
    br label %j; j:; phi i8 [ %x, %entry ], [ %r, %j ] => %x
    br i1 %c, label %j, label %k; j: br label %k; k:; phi i8 [ %x, %j ], [ poison, %entry ] => %x
    br i1 %c, label %j, label %k; j: br label %k; k:; phi i8 [ %x, %j ], [ undef, %entry ] => -
    br i1 %c, label %j, label %k; j: br label %k; k:; phi i8 [ %sure, %j ], [ undef, %entry ] => %sure
    br i1 %c, label %j, label %k; j: br label %k; k:; phi i8 [ poison, %j ], [ undef, %entry ] => undef
    br i1 %c, label %j, label %k; j: br label %k; k:; phi i8 [ 1, %j ], [ 2, %entry ] => -
    br i1 %c, label %j, label %k; j: %y = freeze i8 0; br label %k; k:; phi i8 [ %y, %j ], [ poison, %entry ] => -
    call i16 @llvm.bswap.i16(i16 258) => 513
    call i1 @llvm.is.constant.i8(i8 1) => true
    call i1 @llvm.is.constant.i8(i8 %x) => -
    call i128 @ami.div(i128 -7, i128 2) => -4
    call i128 @ami.mod(i128 -7, i128 2) => 1
    call i128 @ami.div(i128 0, i128 %n) => -
    call i128 @ami.div(i128 1, i128 0) => -
    call i128 @ami.div(i128 %n, i128 1) => %n
    call i128 @ami.mod(i128 %n, i128 -1) => 0
    %m = call i128 @ami.mod(i128 %n, i128 5); call i128 @ami.mod(i128 %m, i128 5) => %m
    %m = call i128 @ami.mod(i128 %n, i128 5); call i128 @ami.mod(i128 %m, i128 4) => -
    call i128 @ami.shl(i128 %n, i128 128) => 0
    call i128 @ami.shl(i128 -5, i128 -1) => -3
    call i128 @ami.shr(i128 -5, i128 999) => -1
    call i128 @ami.shr(i128 %n, i128 0) => %n
    call i128 @ami.shr(i128 0, i128 %n) => 0
""")
def test_undef_phis_and_intrinsics(body, answer):
    assert folded(body) == answer


def test_a_remainder_of_ami_has_the_sign_of_its_divisor():
    ranges = [known_range(last_of(f"call i128 @ami.mod(i128 %n, i128 {divisor})")) for divisor in (5, -5)]
    assert list(map(str, ranges)) == ["[0, 4]", "[-4, 0]"]


@table("""
    fadd float -0.0, %f => %f
    fadd float %f, 0.0 => -
    fsub float %f, 0.0 => %f
    fsub float 0.0, %f => -
    fmul float %f, 1.0 => %f
    fmul float %f, 0.0 => -
    fmul float %f, poison => poison
    fdiv float 0.0, 0.0 => -
    fmul float 0x3810000000000000, 0.5 => -
    fadd half 1.0, 1.0 => -
    fadd <2 x float> <float 1.0, float 2.0>, zeroinitializer => <float 1.000000e+00, float 2.000000e+00>
    %g = fneg float %f; fneg float %g => %f
    fcmp ueq float %f, %f => true
    fcmp oeq float %f, %f => -
    fcmp olt float %f, 0x7FF8000000000000 => false
    fcmp olt <2 x float> <float 1.0, float -1.0>, zeroinitializer => <i1 false, i1 true>
    %g = fpext float %f to double; fptrunc double %g to float => %f
    %g = fptrunc float %f to half; fpext half %g to float => -
    fptoui float -0.5 to i8 => 0
    fptoui float 256.0 to i8 => poison
    fptosi float 0x7FF0000000000000 to i8 => poison
    sitofp i64 9007199791611905 to float => -
    bitcast i32 2143289345 to float => -
""")
def test_floats(body, answer):
    assert folded(body) == answer


class Fold(FunctionPass):
    """Replace what `simplify` can."""

    name = "fold"

    def run(self, function, analyses):
        for instruction in function.instructions():
            if (answer := simplify(instruction)) is not None:
                instruction.replace_with(answer)


@pytest.mark.parametrize(("type", "bits"), [("float", "i32"), ("double", "i64")])
def test_float_constants_come_out_as_llvm_computes_them(type, bits):
    numbers = [0.0, -0.0, 1.0, -2.5, 0.5, 3.0, 2.0**24 - 1, 2.0**127, 2.0**-120, float("inf")]
    numbers = [f"0x{struct.pack('>d', each).hex()}" for each in numbers]
    operations = [
        f"{opcode} {type} {a}, {b}"
        for opcode in ("fadd", "fsub", "fmul", "fdiv", "frem")
        for a, b in itertools.product(numbers, repeat=2)
    ]
    functions = ("fabs", "sqrt", "floor", "ceil", "trunc", "roundeven")
    operations += [f"call {type} @llvm.{name}.f{bits[1:]}({type} {each})" for name in functions for each in numbers]
    operations += [f"fneg {type} {each}" for each in numbers]
    operations += [f"{sign}itofp i64 {each} to {type}" for sign in "su" for each in (-1, 2**24 + 1, 2**53 + 1)]
    lines = [f"%h0 = add {bits} 0, 0"]
    for n, operation in enumerate(operations):  # A NaN is hashed as 7, since its bits are the target's choice.
        lines += [
            f"%v{n} = {operation}",
            f"%nan{n} = fcmp uno {type} %v{n}, 0.0",
            f"%b{n} = bitcast {type} %v{n} to {bits}",
        ]
        lines += [f"%c{n} = select i1 %nan{n}, {bits} 7, {bits} %b{n}", f"%m{n} = urem {bits} %h{n}, 1000003"]
        lines += [f"%h{n + 1} = add {bits} %m{n}, %c{n}"]
    declared = [f"declare {type} @llvm.{name}.f{bits[1:]}({type})" for name in functions]
    text = "\n".join([*declared, f"define {bits} @f() {{", *lines, f"ret {bits} %h{len(operations)}", "}"])
    assert assert_same_behavior(Fold, text, "f", [()]).count("%v") < len(operations) / 2


@pytest.mark.parametrize(
    ("body", "attributes", "expected"),
    [
        ("%l = alloca i8; getelementptr inbounds i8, ptr %l, i8 %x", "", True),
        ("%l = alloca i8; getelementptr inbounds i8, ptr %l, i8 %x", "null_pointer_is_valid", False),
        ("%l = alloca i8; getelementptr i8, ptr %l, i8 %x", "", False),
        ("select i1 %c, ptr @a, ptr getelementptr inbounds (i8, ptr @b, i64 8)", "", True),
        ("select i1 %c, ptr @a, ptr @absent", "", False),
        ("call dereferenceable(1) ptr %p()", "", True),
        ("call dereferenceable_or_null(1) ptr %p()", "", False),
        ("load ptr, ptr %p, !nonnull !{}", "", True),
    ],
)
def test_pointers_that_cannot_be_null(body, attributes, expected):
    pointer = last_of(body, attributes=attributes)
    assert is_non_null(pointer) is expected
    assert known_comparison("ult", Null(), pointer) is (expected or None)
    assert is_non_null(pointer, trust_flags=False) is (expected and body.startswith("select"))


def test_a_promise_that_merging_can_drop_is_not_relied_on_when_asked():
    for body in "load i8, ptr %p, !noundef !{}", "call noundef i8 %p()":
        assert is_well_defined(last_of(body)) and not is_well_defined(last_of(body), trust_flags=False)


def test_folding_needs_no_instruction():
    one = ConstantInt(I8, 1)
    x = last_of("freeze i8 %x")
    assert simplify_binary("mul", one, x) is x
    assert simplify_icmp("ule", x, x).text == "true"
    assert simplify_cast("sext", ConstantInt(I8, -1), I16) is ConstantInt(I16, -1)
