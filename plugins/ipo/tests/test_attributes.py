"""`function-attrs` and `inferattrs`."""

import pytest

from passmgr.testing import assert_llvm_accepts, assert_unchanged, run_passes

PRELUDE = """
@g = global i32 0
@cell = global ptr null
declare void @unknown()
declare noalias ptr @fresh() nounwind
"""


def inferred(body, result="void", attributes=""):
    module, _ = run_passes("function-attrs", f"{PRELUDE}define {result} @f(ptr %p) {attributes} {{\n{body}\n}}")
    assert_llvm_accepts(module)
    return module.function("f")


@pytest.mark.parametrize(
    ("body", "memory", "parameter"),
    [
        ("", "none", "captures(none) readnone"),
        ("%s = alloca i32\nstore i32 1, ptr %s", "none", "captures(none) readnone"),
        ("%v = load i32, ptr %p", "argmem: read", "captures(none) readonly"),
        ("%q = getelementptr i8, ptr %p, i64 4\nstore i32 1, ptr %q", "argmem: write", "captures(none) writeonly"),
        ("store ptr %p, ptr @cell", "write, argmem: none, inaccessiblemem: none", ""),
        ("%q = load ptr, ptr @cell\n%v = load i8, ptr %q", "read, inaccessiblemem: none", "captures(none) readnone"),
        ("%c = icmp eq ptr %p, null", "none", "captures(address_is_null) readnone"),
        ("%c = icmp eq ptr %p, @g", "none", "captures(address) readnone"),
        ("%v = load volatile i32, ptr %p", None, ""),
        ("%v = load atomic i32, ptr %p acquire, align 4", None, "captures(none) readonly"),
        ("call void @unknown()", None, "captures(none) readnone"),
        ("%v = load i8, ptr %p\ncall void @f(ptr @g)", "read, inaccessiblemem: none", "captures(none) readonly"),
    ],
)
def test_memory_and_pointers(body, memory, parameter):
    function = inferred(body + "\nret void")
    assert (function.attributes.get("memory"), function.arguments[0].attributes.text) == (memory, parameter)


@pytest.mark.parametrize(
    ("body", "has", "lacks"),
    [
        ("ret void", "nounwind willreturn norecurse nofree nosync", "noreturn"),
        ("call void @unknown()\nret void", "", "nounwind willreturn norecurse nofree nosync"),
        ("call void @f(ptr %p)\nret void", "nounwind", "willreturn norecurse"),
        ("br label %l\nl:\nbr i1 undef, label %l, label %o\no:\nret void", "nounwind", "willreturn"),
        ("br label %l\nl:\nbr label %l", "noreturn", "willreturn"),
        ("fence seq_cst\nret void", "nounwind", "nosync"),
    ],
)
def test_function_attributes(body, has, lacks):
    found = set(inferred(body).attributes)
    assert found >= set(has.split())
    assert found.isdisjoint(lacks.split())


@pytest.mark.parametrize(
    ("body", "result", "parameter"),
    [
        ("ret ptr %p", "", "captures(ret: address, provenance) readnone returned"),
        ("ret ptr @g", "nonnull", "captures(none) readnone"),
        ("%m = call ptr @fresh()\nret ptr %m", "noalias", "captures(none) readnone"),
        ("%m = call ptr @fresh()\nstore ptr %m, ptr @cell\nret ptr %m", "", "captures(none) readnone"),
    ],
)
def test_results(body, result, parameter):
    function = inferred(body, "ptr")
    assert (function.return_attributes.text, function.arguments[0].attributes.text) == (result, parameter)


def test_a_write_is_seen_round_a_cycle():
    text = """
    define void @a(ptr %p, ptr %q) {
      call void @b(ptr %q, ptr %p)
      ret void
    }
    define void @b(ptr %p, ptr %q) {
      store i8 0, ptr %p
      call void @a(ptr %q, ptr %p)
      ret void
    }"""
    function = run_passes("function-attrs", text)[0].function("a")
    assert [each.text for each in function.parameter_attributes] == [
        "captures(none) readnone",
        "captures(none) writeonly",
    ]


@pytest.mark.parametrize("linkage", ["linkonce_odr", "weak_odr", "available_externally", "weak", "linkonce"])
def test_nothing_is_drawn_from_a_body_that_is_not_exact(linkage):
    assert_unchanged("function-attrs", f"define {linkage} void @f(ptr %p) {{\nret void\n}}")


TRIPLE = 'target triple = "x86_64-unknown-linux-gnu"\n'


def test_the_c_library_is_described():
    module, _ = run_passes("inferattrs", TRIPLE + "declare i64 @strlen(ptr) memory(read)\ndeclare ptr @malloc(i64)")
    assert_llvm_accepts(module)
    assert module.function("strlen").attributes.get("memory") == "argmem: read"
    assert module.function("malloc").return_attributes.has("noalias")


@pytest.mark.parametrize(
    "text",
    [
        "declare i64 @strlen(ptr)",
        TRIPLE + "declare i64 @strlen(ptr, ptr)",
        TRIPLE + "declare i64 @strlen(ptr) nobuiltin",
        TRIPLE + 'declare i64 @strlen(ptr)\ndefine void @f() "no-builtins" {\nret void\n}',
    ],
)
def test_another_function_of_the_same_name_is_not(text):
    assert_unchanged("inferattrs", text)


def test_nothing_is_drawn_from_a_replacement_for_a_built_in_function():
    assert_unchanged("function-attrs", "define void @_ZdlPv(ptr %p) nobuiltin {\nret void\n}")


@pytest.mark.parametrize(("call", "memory"), [("musttail call", None), ("call", "none")])
def test_a_thunk_passes_on_pointers_that_it_does_not_name(call, memory):
    text = f"""
    declare void @write(i32, ...) memory(argmem: write)
    define void @f(i32 %n, ...) {{
      {call} void (i32, ...) @write(i32 %n{", ..." * (memory is None)})
      ret void
    }}"""
    assert run_passes("function-attrs", text)[0].function("f").attributes.get("memory") == memory


@pytest.mark.parametrize(
    ("leaf", "holds"),
    [("declare void @leaf() nocallback", True), ("define void @leaf() nocallback { call void @f()  ret void }", False)],
)
def test_nocallback_speaks_only_of_other_modules(leaf, holds):
    module, _ = run_passes("function-attrs", leaf + "\ndefine void @f() { call void @leaf()  ret void }")
    assert module.function("f").attributes.has("norecurse") == holds
