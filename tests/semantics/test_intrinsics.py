"""LLVM's intrinsics have their own attributes, and plugins can register others."""

import subprocess

import pytest

import passmgr
from passmgr.analyses import known_range
from passmgr.ir import I32, Attributes, ConstantInt, FunctionType
from passmgr.ir.semantics import CustomIntrinsic, custom_intrinsic, register_intrinsic
from passmgr.testing import optimize

CALLS = [
    "void @llvm.amdgcn.s.barrier()",
    "i32 @llvm.amdgcn.workitem.id.x()",
    "i32 @llvm.nvvm.read.ptx.sreg.tid.x()",
    "i64 @llvm.x86.rdtsc()",
    "i32 @llvm.aarch64.crc32w(i32 0, i32 0)",
    "i32 @llvm.vector.reduce.add.v4i32(<4 x i32> poison)",
    "void @llvm.memcpy.inline.p0.p0.i64(ptr null, ptr null, i64 0, i1 false)",
    "void @llvm.memset.element.unordered.atomic.p0.i64(ptr align 4 null, i8 0, i64 0, i32 4)",
    "void @llvm.assume(i1 true)",
    "void @llvm.trap()",
    "float @llvm.sqrt.f32(float 1.0)",
    "ptr @llvm.stacksave.p0()",
]
WORDS = ("convergent", "nounwind", "willreturn", "speculatable", "noreturn", "nosync", "nofree", "noduplicate")


@pytest.fixture(scope="module")
def declared_by_llvm(tool):
    text = "define void @f() {\n" + "".join(f"call {call}\n" for call in CALLS) + "ret void\n}"
    done = subprocess.run([tool("opt-22"), "-S"], input=text, capture_output=True, text=True, check=True)
    return passmgr.parse(done.stdout)


def only_call(text):
    return next(passmgr.parse(text).function("f").instructions())


@pytest.mark.parametrize("text", CALLS)
def test_a_bare_intrinsic_has_the_attributes_that_llvm_gives_it(text, declared_by_llvm):
    call = only_call(f"define void @f() {{\ncall {text}\nret void\n}}")
    theirs = declared_by_llvm.function(call.callee.name)
    assert [word for word in WORDS if call.has_attribute(word)] == list(filter(theirs.attributes.has, WORDS))
    assert call.memory == theirs.attributes.memory
    assert call.return_attribute("noundef") == theirs.return_attributes.get("noundef")
    for index, attributes in enumerate(theirs.parameter_attributes):
        for name in ("captures", "readonly", "writeonly", "immarg"):
            assert call.argument_attribute(index, name) == attributes.get(name)


@pytest.mark.parametrize(
    ("name", "calls_left"), [("pure", 1), ("llvm.x86.rdtsc", 2), ("llvm.of.the.future", 2), ("llvm.x86.rdtsc.x", 2)]
)
def test_the_declaration_of_an_intrinsic_is_not_believed(name, calls_left):
    text = f"""
    declare i64 @{name}() memory(none) nounwind willreturn speculatable
    define i64 @f() {{
      %a = call i64 @{name}()
      %b = call i64 @{name}()
      %r = mul i64 %a, %b
      ret i64 %r
    }}"""
    assert optimize("default", text).count("call i64") == calls_left


@pytest.mark.parametrize(("name", "moves"), [("pure", True), ("llvm.of.the.future", False)])
def test_an_unknown_intrinsic_stays_whatever_its_call_says(name, moves):
    call = only_call(f"""
    declare i64 @{name}()
    define void @f() {{
      %a = call i64 @{name}() memory(none) nounwind willreturn speculatable
      ret void
    }}""")
    assert call.is_speculatable == moves


LOW_BITS = register_intrinsic(
    CustomIntrinsic(
        "test.low.bits",
        FunctionType(I32, [I32]),
        '"test-intrinsic"',
        ("memory(none)", "nounwind", "willreturn"),
        fold=lambda value: ConstantInt(I32, value.value & 7) if isinstance(value, ConstantInt) else None,
        signed_bounds=lambda arguments: (0, 7),
    )
)


@pytest.mark.parametrize("marker", ['"test-intrinsic"', ""])
def test_a_registered_intrinsic_is_understood_and_a_namesake_is_not(marker):
    text = f"""
    declare i32 @test.low.bits(i32) {marker}
    define i32 @f(i32 %x) {{
      %r = call i32 @test.low.bits(i32 %x)
      ret i32 %r
    }}"""
    call = only_call(text)
    assert (custom_intrinsic(call) is LOW_BITS) == (known_range(call).umax == 7) == bool(marker)
    assert ("ret i32 5" in optimize("gvn", text.replace("(i32 %x)\n", "(i32 13)\n"))) == bool(marker)


def test_declare_gives_the_attributes_and_the_marker():
    assert LOW_BITS.declare(passmgr.parse("")).attributes == Attributes([*LOW_BITS.attributes, LOW_BITS.marker])


@pytest.mark.parametrize(("name", "marker"), [("llvm.mine", '"mine"'), ("mine", "mine"), ("ami.div", '"mine"')])
def test_a_bad_registration_is_refused(name, marker):
    with pytest.raises(passmgr.IRError, match=name):
        register_intrinsic(CustomIntrinsic(name, LOW_BITS.type, marker))
