"""`globalopt`, `globaldce`, `internalize`, `callgraph` and `passmgr link`."""

import pytest
from passmgr_ipo import FullCallGraph

import passmgr
from passmgr.cli import main
from passmgr.testing import analyze, assert_llvm_accepts, assert_same_behavior, execute, host_layout, run_passes

LAYOUT = f'target datalayout = "{host_layout()}"\n'


def after(pipeline, text):
    module, _ = run_passes(pipeline, text)
    assert_llvm_accepts(module)
    return module


def names(module):
    return " ".join(sorted(each.name for each in module.globals))


def test_what_only_uses_itself_goes():
    text = """
    $kept = comdat any
    $gone = comdat any
    @kept = linkonce_odr global i8 0, comdat
    @beside = linkonce_odr global i8 0, comdat($kept)
    @gone = linkonce_odr global ptr @ring, comdat
    @ring = internal global ptr @second
    @second = internal alias i8, ptr @first
    @first = internal alias i8, ptr @gone
    @root = weak global ptr @kept
    declare void @unused()
    define internal void @spin() {
      call void @spin()
      ret void
    }"""
    assert names(after("globaldce", text)) == "beside kept root"


def test_a_body_that_is_only_for_inlining_is_dropped():
    text = "define available_externally void @a() {\nret void\n}\ndefine linkonce_odr void @b() {\nret void\n}"
    assert [each.name for each in after("elim-avail-extern", text).definitions] == ["b"]


def fields(more="", linkage="internal"):
    return f"""{LAYOUT}
    @v = {linkage} global [3 x i32] [i32 5, i32 6, i32 7]
    define i32 @f(i32 %x) {{
      store i32 %x, ptr getelementptr (i32, ptr @v, i64 1)
      store i32 7, ptr getelementptr (i32, ptr @v, i64 2)
      {more}
      %a = load i32, ptr @v
      %b = load i32, ptr getelementptr (i32, ptr @v, i64 2)
      %r = add i32 %a, %b
      ret i32 %r
    }}"""


def test_fields_that_never_change_fold_and_unread_ones_are_not_written():
    assert "@v" not in assert_same_behavior("globalopt", fields(), "f", [(0,), (1,)])


@pytest.mark.parametrize(
    "text",
    [
        fields(linkage=""),
        fields("%p = getelementptr i32, ptr @v, i32 %x\nstore i32 1, ptr %p"),
        fields("%s = alloca ptr\nstore ptr @v, ptr %s\n%p = load ptr, ptr %s\nstore i32 %x, ptr %p"),
        fields("store i8 1, ptr getelementptr (i8, ptr @v, i64 3)"),
        fields("call void @llvm.memset.p0.i64(ptr @v, i8 1, i64 4, i1 false)"),
        fields("%old = atomicrmw add ptr @v, i32 1 monotonic"),
    ],
    ids=["public", "any index", "escapes", "one byte", "memset", "atomic"],
)
def test_a_field_that_may_change_is_still_loaded(text):
    assert "%a = load" in assert_same_behavior("globalopt", text, "f", [(0,), (1,)])


@pytest.mark.parametrize(("first", "left", "contents"), [("", 0, "[i32 1, i32 2]"), ("volatile", 2, "zeroinit")])
def test_constructors_run_in_order_until_one_cannot(first, left, contents):
    module = after(
        "globalopt",
        f"""{LAYOUT}
        @v = dso_local global [2 x i32] zeroinitializer
        @llvm.global_ctors = appending global [2 x {{ i32, ptr, ptr }}]
          [{{ i32, ptr, ptr }} {{ i32 2, ptr @late, ptr null }}, {{ i32, ptr, ptr }} {{ i32 1, ptr @early, ptr null }}]
        define internal void @early() {{
          store {first} i32 1, ptr @v
          ret void
        }}
        define internal void @late() {{
          %old = load i32, ptr @v
          %new = add i32 %old, 1
          store i32 %new, ptr getelementptr (i8, ptr @v, i64 4)
          ret void
        }}""",
    )
    assert len(module.constructors) == left
    assert contents in str(module.get("v").initializer)


@pytest.mark.parametrize(("linkage", "called"), [("dso_local", "g"), ("weak dso_local", "a")])
def test_an_alias_is_seen_through_unless_it_may_be_replaced(linkage, called):
    text = f"@a = {linkage} alias void (), ptr @g\ndefine dso_local void @g() {{\ncall void @a()\nret void\n}}"
    assert after("globalopt", text).function("g").entry.first.callee.name == called


@pytest.mark.parametrize(
    ("options", "left"), [("", "llvm.used main used"), ("<preserve-gv=api*>", "api1 llvm.used main mate used")]
)
def test_internalize_keeps_what_is_named(options, left):
    text = """
    $api1 = comdat any
    @api1 = weak_odr global i8 0, comdat
    @mate = weak_odr global i8 0, comdat($api1)
    @other = hidden global i8 0
    @used = global i8 0
    @llvm.used = appending global [1 x ptr] [ptr @used], section "llvm.metadata"
    define i32 @main() {
      ret i32 0
    }"""
    assert names(after(f"internalize{options},globaldce", text)) == left


GRAPH = r"""
@table = constant [2 x ptr] [ptr @a, ptr @"b\22"]
@hook = global [2 x ptr] [ptr @c, ptr @other.type]
declare void @a()
declare void @"b\22"()
declare void @c()
declare void @other.type(i32)
define void @closed(i64 %i) {
  %at = getelementptr ptr, ptr @table, i64 %i
  %p = load ptr, ptr %at
  call void %p()
  ret void
}
define void @open(ptr %p) {
  call void @closed(i64 0)
  call void %p()
  ret void
}"""


def test_the_targets_of_indirect_calls():
    assert FullCallGraph().format(analyze(FullCallGraph, GRAPH)).splitlines() == [
        "@closed calls nothing",
        r'  and may call @a @"b\22" indirectly',
        "@open calls @closed",
        r'  and may call @a @"b\22" @c (other modules) indirectly',
        r'address taken: @a @"b\22" @c @other.type',
    ]


def test_the_graph_as_json_and_dot():
    result = analyze(FullCallGraph, GRAPH)
    assert FullCallGraph().to_json(result)["functions"]["@open"] == {
        "callees": ["@closed"],
        "indirect_calls": [{"targets": ["@a", r'@"b\22"', "@c"], "open": True}],
    }
    dot = FullCallGraph(format="dot").format(result)
    assert r'n3 [label="@\"b\\22\"", color=gray, peripheries=2];' in dot
    assert "n1 -> n0;" in dot
    assert "n0 -> n2 [style=dashed];" in dot


def test_link_joins_files_or_says_why_not(tmp_path, capsys):
    a, b, out = (tmp_path / name for name in ("a.ll", "b.ll", "out.ll"))
    a.write_text("declare i32 @g()\ndefine i32 @f() {\n%r = call i32 @g()\nret i32 %r\n}")
    b.write_text("define i32 @g() {\nret i32 42\n}")
    assert main(["link", str(a), str(b), "-o", str(out)]) == 0
    assert execute(passmgr.read(out), "f") == 42
    assert main(["link", str(b), str(b), "-o", str(out)]) == 1
    assert "@g" in capsys.readouterr().err
    assert execute(passmgr.read(out), "f") == 42


@pytest.mark.parametrize(
    ("type", "value", "fits"),
    [
        ("ptr", "getelementptr (i8, ptr @a, i64 1)", True),
        ("i64", "add (i64 ptrtoint (ptr @a to i64), i64 1)", True),
        ("i32", "ptrtoint (ptr @a to i32)", False),
        ("i64", "xor (i64 ptrtoint (ptr @a to i64), i64 1)", False),
        ("i64", "add (i64 ptrtoint (ptr @a to i64), i64 ptrtoint (ptr @a to i64))", False),
        ("ptr", "@imported", False),
    ],
)
def test_an_initialiser_gets_only_what_an_object_file_can_hold(type, value, fits):
    module = after(
        "globalopt",
        f"""{LAYOUT}
        @a = external global i16
        @imported = external dllimport global i8
        @built = dso_local global {type} zeroinitializer
        @once = internal global {type} undef
        @llvm.global_ctors = appending global [1 x {{ i32, ptr, ptr }}]
          [{{ i32, ptr, ptr }} {{ i32 1, ptr @build, ptr null }}]
        define internal void @build() {{ store {type} {value}, ptr @built  ret void }}
        define void @set() {{ store {type} {value}, ptr @once  ret void }}
        define {type} @get() {{ %v = load {type}, ptr @once  ret {type} %v }}""",
    )
    assert (not module.constructors, module.get("once") is None) == (fits, fits)
