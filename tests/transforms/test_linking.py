import subprocess

import pytest

import passmgr
from passmgr import IRError
from passmgr.ir import verify
from passmgr.testing import assert_llvm_accepts, execute
from passmgr.transforms import link


def linked(*texts):
    modules = [passmgr.parse(text, path=f"{number}.ll") for number, text in enumerate(texts)]
    before = list(map(str, modules))
    module = link(modules)
    assert list(map(str, modules)) == before
    verify(module)
    assert_llvm_accepts(module)
    return module


def returning(number, linkage=""):
    return f"define {linkage} i32 @f() {{ ret i32 {number} }}"


@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [
        ("weak", "", 2),
        ("", "weak", 1),
        ("weak", "weak", 1),
        ("linkonce_odr", "weak_odr", 2),
        ("weak_odr", "linkonce_odr", 1),
        ("available_externally", "linkonce", 2),
        ("internal", "weak", 2),
    ],
)
def test_the_stronger_definition_wins(first, second, winner):
    caller = "declare i32 @f()\ndefine i32 @main() { %r = call i32 @f()  ret i32 %r }"
    assert execute(linked(caller, returning(1, first), returning(2, second)), "main") == winner


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (returning(1), returning(2), "0.ll and 1.ll: both define @f"),
        ('target datalayout = "e"', 'target datalayout = "E"', "different data layouts"),
        (*[f'!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !"w", i32 {n}}}' for n in (2, 4)], "module flag 'w'"),
    ],
)
def test_a_conflict_names_the_modules(first, second, message):
    with pytest.raises(IRError, match=message):
        linked(first, second)


def test_locals_types_groups_and_nodes_stay_apart():
    def unit(name, fields, number):
        return f"""
        %T = type {{ {fields} }}
        %0 = type {{ %T, i8 }}
        @0 = private global %0 {{ %T {{ {fields.replace("i32", f"i32 {number}").replace("i8", "i8 0")} }}, i8 0 }}
        define internal i32 @helper() #0 {{
          %T = getelementptr %0, ptr @0, i32 0, i32 0, i32 {fields.count(",")}
          %1 = load i32, ptr %T, !range !0
          ret i32 %1
        }}
        define i32 @{name}() {{ %r = call i32 @helper()  ret i32 %r }}
        attributes #0 = {{ "note"="@helper !0 #0 {number}" }}
        !0 = !{{i32 {number}, i32 {number + 1}}}
        """

    module = linked(unit("a", "i32", 1), unit("b", "i8, i32", 2))
    assert [execute(module, name) for name in "ab"] == [1, 2]
    helper = module.function("b").entry.instructions[0].callee
    assert helper.attributes.get('"note"') == '"@helper !0 #0 2"'
    assert helper.entry.instructions[1].attachment("range").operands[0].value == 2


def test_structs_with_the_same_fields_become_one():
    module = linked(
        "%A = type { i32 }\n%O = type opaque\ndeclare i32 @g(%A)\n@o = external global %O\n"
        "define i32 @f() { %r = call i32 @g(%A { i32 7 })  ret i32 %r }",
        "%B = type { i32 }\n%O = type { i8 }\ndefine i32 @g(%B %b) { %r = extractvalue %B %b, 0  ret i32 %r }",
    )
    assert module.function("f").entry.instructions[0].called_function is module.function("g")
    assert {type.text: type.opaque for type in module.struct_types} == {"%A": False, "%O": False}


def test_a_comdat_is_kept_once_with_its_constructor():
    unit = """
    $v = comdat any
    @v = linkonce_odr global i32 0, comdat
    @llvm.global_ctors = appending global [2 x { i32, ptr, ptr }]
      [{ i32, ptr, ptr } { i32 1, ptr @init, ptr @v }, { i32, ptr, ptr } { i32 2, ptr @own, ptr null }]
    define internal void @init() comdat($v) { %1 = atomicrmw add ptr @v, i32 1 seq_cst  ret void }
    define internal void @own() { %1 = atomicrmw add ptr @v, i32 10 seq_cst  ret void }
    """
    module = linked(unit, unit + "define i32 @f() { %r = load i32, ptr @v  ret i32 %r }")
    assert execute(module, "f") == 21
    assert len(module.definitions) == 4


def test_an_alias_keeps_the_definition_that_it_named():
    calls = "define i32 @g() { %a = call i32 @old()  %b = call i32 @f()  %c = mul i32 %a, 10  %r = add i32 %c, %b"
    module = linked(f"@old = alias i32 (), ptr @f\n{returning(1, 'weak')}\n{calls}  ret i32 %r }}", returning(2))
    assert execute(module, "g") == 12


def test_what_is_merged_rather_than_chosen():
    def unit(size, words, *flags):
        nodes = "".join(f"!{number} = !{{{flag}}}\n" for number, flag in enumerate(flags))
        listed = ", ".join(f"!{number}" for number in range(len(flags)))
        common = f"@c = common {words} global [{size} x i8] zeroinitializer, align {32 // size}"
        return f"{common}\n!llvm.module.flags = !{{{listed}}}\n{nodes}"

    module = linked(
        unit(4, "hidden", 'i32 7, !"most", i32 1', 'i32 8, !"all", i32 1', 'i32 6, !"set", !{!"a"}'),
        unit(8, "unnamed_addr", 'i32 7, !"most", i32 3', 'i32 6, !"set", !{!"b", !"a"}'),
    )
    common, flags = module.get("c"), module.metadata.flags
    assert (common.value_type.count, common.align, common.visibility, common.unnamed_addr) == (8, 8, "hidden", None)
    assert (flags["most"].value.value, flags["all"].value.value, flags["set"].value.operands) == (3, 0, ("a", "b"))


@pytest.mark.parametrize("debug", ["-g0", "-g"])
def test_real_cxx(tool, debug):
    shared = """
    #include <cstdio>
    struct Counted { static inline int made = (printf("once "), 0); virtual int id() { return ++made; } };
    template <class T> T twice(T x) { static int calls; return x + x + calls++; }
    static const char *name() { static void *to[] = {&&one}; goto *to[0]; one: return NAME; }
    """
    sources = [
        f'#define NAME "a"\n{shared} int other(); int main() {{ int n = other(); try {{ throw twice(Counted().id()); }}'
        ' catch (int m) { printf("%s %d %d\\n", name(), n, m); } }',
        f'#define NAME "b"\n{shared} int other() {{ printf("%s ", name()); return twice(Counted().id()); }}',
    ]

    def run(*command, text):
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
        assert done.stderr == ""
        return done.stdout

    texts = [run(tool("clang++-22"), debug, "-S", "-emit-llvm", "-xc++", "-", "-o-", text=each) for each in sources]
    assert run(tool("lli-22"), text=str(linked(*texts))) == "once b a 2 5\n"


def test_nocallback_does_not_hold_of_the_larger_module():
    first = "declare void @leaf() nocallback\ndefine void @f() { call void @leaf() nocallback  ret void }"
    assert "nocallback" not in str(linked(first, "define void @g() { ret void }"))
    assert "nocallback" in str(linked(first))


@pytest.mark.parametrize("second", ["weak_odr", "linkonce_odr"])
def test_a_definition_that_had_to_be_kept_still_has_to_when_its_comdat_loses(second):
    text = "$f = comdat any\ndefine {} void @f() comdat {{ ret void }}"
    assert linked(text.format("linkonce_odr"), text.format(second)).function("f").linkage == second
