"""The cache of results: what hits, what must miss, and that nothing but the time differs."""

import os
import random
import re
import sqlite3
import subprocess
import sys

import pytest

import passmgr
from passmgr import FunctionPass, ModuleAnalysis, PassManager
from passmgr.cli.dispatch import run_command_line
from passmgr.ir import I32, PTR, VOID, Builder, Call, ConstantInt, FunctionType, Ret
from passmgr.manager.reuse.store import Store

MODULE = """
source_filename = "a.c"
target datalayout = "e-p:64:64-i64:64"
target triple = "x86_64-pc-linux-gnu"

%inner = type { i32, i32 }
%outer = type { %inner, i32 }

@.str = private unnamed_addr constant [4 x i8] c"abc\\00"
@.str.1 = private unnamed_addr constant [4 x i8] c"xyz\\00"
@names = internal constant [2 x ptr] [ptr @.str, ptr @.str.1]
@limit = dso_local constant i32 7
@kept = global ptr null
@other = alias i32, ptr @limit

declare void @opaque(ptr) #1
declare i32 @pure(i32) #0

define internal void @deep(ptr %p) {
  store i32 1, ptr %p ; deep
  ret void
}

define dso_local void @shallow(ptr %p) #2 {
  call void @deep(ptr %p)
  ret void
}

define i32 @summary(ptr %q) {
  %x = alloca i32
  call void @shallow(ptr %x)
  store i32 5, ptr %x
  call void @opaque(ptr %q)
  %v = load i32, ptr %x
  ret i32 %v
}

define i32 @constants() {
  %name = load ptr, ptr getelementptr (ptr, ptr @names, i64 1)
  call void @opaque(ptr %name)
  %c = load i8, ptr %name
  %w = zext i8 %c to i32
  %l = load i32, ptr @limit
  %o = load i32, ptr @other
  %s = add i32 %w, %l
  %t = add i32 %s, %o
  ret i32 %t
}

define i32 @attributes(i32 %n) {
  %a = call i32 @pure(i32 %n)
  %b = call i32 @pure(i32 %n)
  %s = add i32 %a, %b
  ret i32 %s
}

define i32 @types(ptr %p) {
  %field = getelementptr %outer, ptr %p, i32 0, i32 1
  store i32 3, ptr %field
  %byte = getelementptr i8, ptr %p, i64 8
  %v = load i32, ptr %byte
  ret i32 %v
}

define i32 @tags(ptr %p, ptr %q) {
  store i32 1, ptr %p, !tbaa !24
  store i32 2, ptr %q, !tbaa !25
  %v = load i32, ptr %p, !tbaa !24
  ret i32 %v
}

define internal i32 @twice(i32 %n) !dbg !4 {
  %r = mul i32 %n, 2, !dbg !6
  ret i32 %r, !dbg !6
}

define i32 @debugged(i32 %n) !dbg !5 {
  %x = alloca i32
    #dbg_declare(ptr %x, !8, !DIExpression(), !7)
  store i32 %n, ptr %x, !dbg !7
  %v = load i32, ptr %x, !dbg !7
  %r = call i32 @twice(i32 %v), !dbg !10
  call void @opaque(ptr @.str), !dbg !10
  ret i32 %r, !dbg !7
}

define i32 @even(ptr %p, i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %yes, label %no
yes:
  %v = load i32, ptr %p ; even
  ret i32 %v
no:
  %m = sub i32 %n, 1
  %r = call i32 @odd(ptr %p, i32 %m)
  ret i32 %r
}

define internal i32 @odd(ptr %p, i32 %n) {
  %x = alloca i32
  store i32 %n, ptr %x
  %r = call i32 @even(ptr %x, i32 %n)
  call void @opaque(ptr %p)
  %v = load i32, ptr %x
  %s = add i32 %r, %v
  ret i32 %s
}

attributes #0 = { nounwind willreturn memory(none) }
attributes #1 = { nounwind }
attributes #2 = { noinline }

!llvm.dbg.cu = !{!1}
!llvm.module.flags = !{!0}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, emissionKind: FullDebug)
!2 = !DIFile(filename: "a.c", directory: "/")
!3 = !DISubroutineType(types: !{})
!4 = distinct !DISubprogram(name: "twice", file: !2, line: 10, type: !3, spFlags: DISPFlagDefinition, unit: !1)
!5 = distinct !DISubprogram(name: "debugged", file: !2, line: 20, type: !3, spFlags: DISPFlagDefinition, unit: !1)
!6 = !DILocation(line: 11, column: 3, scope: !4)
!7 = !DILocation(line: 21, column: 4, scope: !5)
!8 = !DILocalVariable(name: "x", scope: !5, file: !2, line: 21, type: !9)
!9 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!10 = !DILocation(line: 22, column: 5, scope: !5)
!20 = !{!"root"}
!21 = !{!"char", !20, i64 0}
!22 = !{!"int", !21, i64 0}
!23 = !{!"unsigned", !21, i64 0}
!24 = !{!22, !22, i64 0}
!25 = !{!23, !23, i64 0}
"""
DEFINITIONS = MODULE.count("define ")
INLINING = "cgscc(inline,function-attrs,function(sroa,gvn,dse,simplifycfg))"

# Each changes what at least one of the pipelines below makes of a function that it does not touch itself.
EDITS = {
    "callee's callee": ("store i32 1, ptr %p ; deep", "store ptr %p, ptr @kept"),
    "recursive callee": ("%v = load i32, ptr %p ; even", "store ptr %p, ptr @kept\n  %v = load i32, ptr %p"),
    "inlined callee": ("mul i32 %n, 2", "mul i32 %n, 3"),
    "callee's linkage": ("define dso_local void @shallow", "define weak void @shallow"),
    "initialiser": ("constant i32 7", "constant i32 8"),
    "string": ('c"xyz', 'c"wyz'),
    "table": ("[ptr @.str, ptr @.str.1]", "[ptr @.str.1, ptr @.str]"),
    "constness": ("dso_local constant i32", "dso_local global i32"),
    "attribute group": ("willreturn memory(none)", "willreturn"),
    "choice of group": ("@pure(i32) #0", "@pure(i32) #1"),
    "inner type": ("%inner = type { i32, i32 }", "%inner = type { i32, i32, i32 }"),
    "layout": ("e-p:64:64-i64:64", "e-p:64:64-i64:64-i32:64"),
    "deep metadata": ('!{!"unsigned", !21,', '!{!"unsigned", !22,'),
    "column": ("line: 11, column: 3", "line: 11, column: 9"),
    "line": ("line: 22,", "line: 21,"),
    "variable's size": ("size: 32", "size: 64"),
    "another caller": ("%a = call i32 @pure(i32 %n)", "%a = call i32 @twice(i32 %n)"),
}


def renumbered(text, step):
    text = re.sub(r"(!|#|[lL]ine: )([0-9]+)", lambda found: f"{found[1]}{int(found[2]) + step}", text)
    return re.sub(r"@\.str(?:\.([0-9]+))?\b", lambda found: f"@.str.{int(found[1] or 0) + step}", text)


def run(text, pipeline="default", **keywords):
    module = passmgr.parse(text)
    report = PassManager(pipeline, **keywords).run(module)
    return str(module), report


def cached(text, pipeline, folder, **keywords):
    """The counts of a run with the cache, which must give what a run without gives."""
    warm = run(text, pipeline, cache=folder, **keywords)
    keywords.pop("verify_cache", None)
    assert warm == run(text, pipeline, **keywords)
    return warm[1].reuse


@pytest.mark.parametrize("pipeline", ["default", INLINING, "default<O2>"])
@pytest.mark.parametrize("jobs", [1, 2])
def test_renumbering_is_no_change(tmp_path, pipeline, jobs):
    cold = cached(MODULE, pipeline, tmp_path, jobs=jobs)
    assert cold["misses"]
    for text in MODULE, renumbered(MODULE, 100):
        assert cached(text, pipeline, tmp_path, jobs=jobs) == {"hits": cold["hits"] + cold["misses"]}


@pytest.mark.parametrize("pipeline", ["default", INLINING, f"function(dce),{INLINING},function(dce)"])
def test_a_hit_parses_nothing(tmp_path, monkeypatch, pipeline):
    expected, _ = run(MODULE, pipeline, cache=tmp_path)
    monkeypatch.setattr("passmgr.formats.llvm.bodies.Body.load", lambda *_: pytest.fail("a body was parsed"))
    assert run(MODULE, pipeline, cache=tmp_path)[0] == expected


@pytest.mark.parametrize("edit", EDITS)
def test_each_part_of_the_key(tmp_path, edit):
    old, new = EDITS[edit]
    assert MODULE.count(old) == 1
    misses = 0
    for pipeline in "default", INLINING:
        run(MODULE, pipeline, cache=tmp_path)
        counts = cached(MODULE.replace(old, new), pipeline, tmp_path)
        misses += counts["misses"]
        assert counts["hits"] or edit == "layout"
    assert misses


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_give_the_same_bytes(tmp_path, seed):
    chance = random.Random(seed)
    pipeline, remarks = ["default", INLINING, "default<O2>", "sroa,gvn,print<escape>"][seed], seed % 2 == 1
    for _ in range(12):
        text = MODULE
        for old, new in chance.sample(list(EDITS.values()), chance.randrange(4)):
            text = text.replace(old, new)
        number = chance.choice(list(re.finditer(r"(?<=i32 )[1-9](?=[,\n])|(?<=column: )[0-9]", text.split("!llvm")[0])))
        if "getelementptr" not in text[text.rfind("\n", 0, number.start()) : number.start()]:
            text = text[: number.start()] + str(chance.randrange(1, 4)) + text[number.end() :]
        assert cached(renumbered(text, chance.randrange(3) * 50), pipeline, tmp_path, remarks=remarks)


def test_an_edit_that_leaves_a_summary_alone_spares_the_callers(tmp_path):
    run(MODULE, cache=tmp_path)
    edited = MODULE.replace("store i32 1, ptr %p ; deep", "store i32 2, ptr %p")
    assert cached(edited, "default", tmp_path) == {"hits": DEFINITIONS - 1, "misses": 1}


def test_an_edit_under_cgscc_costs_those_that_inline_it(tmp_path):
    run(MODULE, INLINING, cache=tmp_path)
    assert cached(MODULE.replace(*EDITS["inlined callee"]), INLINING, tmp_path)["misses"] == 2


def test_the_steps_of_summaries_serve_in_whatever_order_they_are_asked_for(tmp_path, monkeypatch):
    cycle = "".join(
        f"define ptr @{name}(ptr %p, ptr %q, i1 %c) {{\n  %v = call ptr @{other}(ptr {passed}, ptr {passed}, i1 %c)\n"
        f"  br i1 %c, label %a, label %b\na:\n  ret ptr {returned}\nb:\n  ret ptr %v\n}}\n"
        for name, other, passed, returned in [("f", "g", "%p", "%q"), ("g", "f", "%q", "%p")]
    )
    callers = [
        f"define void @to_{name}() {{\n  %x = alloca i8\n"
        f"  %v = call ptr @{name}(ptr %x, ptr null, i1 0)\n  ret void\n}}\n"
        for name in "fg"
    ]
    keywords = {"cache": tmp_path, "settings": {"escape": {"policy": "conservative"}}}
    run("".join(callers) + cycle, "print<escape>", **keywords)
    monkeypatch.setattr("passmgr.formats.llvm.bodies.Body.load", lambda *_: pytest.fail("a body was parsed"))
    assert run("".join(reversed(callers)) + cycle, "print<escape>", **keywords)[1].reuse == {"hits": 4}


def test_the_cost_of_a_callee_is_not_shared_while_what_it_uncovers_may_change(tmp_path):
    """`@target` is large when `@early` weighs `@middle`, and empty when `@late` does."""
    stores = "  store volatile i8 0, ptr @g\n"
    text = f"""
@g = global i8 0
@table = constant [1 x ptr] [ptr @target]
define void @middle(i64 %i) {{
  %place = getelementptr ptr, ptr @table, i64 %i
  %f = load ptr, ptr %place
  call void %f()
{stores * 10}  ret void
}}
define void @early() noinline {{
  call void @middle(i64 0)
  ret void
}}
define void @target() {{
  %never = icmp eq i8 0, 1
  br i1 %never, label %dead, label %done
dead:
  call void @early()
{stores * 40}  br label %done
done:
  ret void
}}
define i32 @late() {{
  call void @target()
  call void @middle(i64 0)
  ret i32 1
}}
"""
    pipeline = "cgscc(inline<threshold=20>,function(gvn,simplifycfg))"
    run(text, pipeline, cache=tmp_path)
    assert cached(text.replace("ret i32 1", "ret i32 2"), pipeline, tmp_path)["hits"] == 3


def test_what_type_tags_prove_does_not_depend_on_earlier_functions(tmp_path):
    text = '!0 = !{!"root"}\n' + "".join(f'!{n} = !{{!"t{n}", !{n - 1}, i64 0}}\n' for n in range(1, 101))
    for depth in 50, 100:
        text += f"""
!{depth}1 = !{{!{depth}, !{depth}, i64 0}}
!{depth}2 = !{{!"beside", !{depth - 1}, i64 0}}
!{depth}3 = !{{!{depth}2, !{depth}2, i64 0}}
define i32 @at{depth}(ptr %p, ptr %q) {{
  store i32 {depth}, ptr %p, !tbaa !{depth}1
  store i32 0, ptr %q, !tbaa !{depth}3
  %v = load i32, ptr %p, !tbaa !{depth}1
  ret i32 %v
}}
"""
    run(text, "gvn", cache=tmp_path)
    assert cached(text.replace("store i32 100", "store i32 7"), "gvn", tmp_path) == {"hits": 1, "misses": 1}


def test_a_hit_that_was_foreseen_is_checked_against_later_declarations(tmp_path):
    class Looks(FunctionPass):
        name = "looks"
        cacheable = True

        def run(self, function, analyses):
            self.count("found", function.module.get("hook") is not None)
            if function.name == "declares":
                function.module.declare("hook", FunctionType(VOID, []))

    others = "define void @b() {\n  ret void\n}\ndefine void @c() {\n  ret void\n}\n"
    run(others, Looks, cache=tmp_path)
    text = "define void @declares() {\n  ret void\n}\n" + others
    assert run(text, Looks, cache=tmp_path, jobs=2) == run(text, Looks, jobs=1)


@pytest.mark.parametrize("pipeline", ["default", INLINING])
def test_names_that_are_quoted_with_no_need_hit(tmp_path, pipeline):
    """LLVM quotes a name with a `$`, as those of lambdas and of Rust's generics are."""
    text = re.sub(r"@(deep|shallow|opaque|limit)\b", r'@"\1$_0"', MODULE)
    cold = cached(text, pipeline, tmp_path)
    assert cached(text, pipeline, tmp_path) == {"hits": cold["misses"]}
    assert cached(text.replace(*EDITS["initialiser"]), pipeline, tmp_path)["misses"] == 1


def test_the_comment_on_an_unreachable_block_is_no_obstacle(tmp_path):
    text = "define void @f() {\n  ret void\ndead: ; No predecessors!\n  ret void\n}\n"
    run(text, cache=tmp_path)
    assert cached(text, "default", tmp_path) == {"hits": 1}


def test_options_and_settings_are_in_the_key(tmp_path):
    run(MODULE, "gvn", cache=tmp_path)
    assert not cached(MODULE, "gvn<no-invariants>", tmp_path)["hits"]
    assert not cached(MODULE, "gvn", tmp_path, settings={"escape": {"policy": "conservative"}})["hits"]
    assert not cached(MODULE, "gvn", tmp_path, remarks=True)["hits"]


def test_an_invalid_function_is_still_refused(tmp_path):
    run(MODULE, cache=tmp_path)
    with pytest.raises(passmgr.VerifyError):
        run(MODULE.replace("%s = add i32 %a, %b", "%s = add i32 %a, %s"), cache=tmp_path)


class Returns(FunctionPass):
    """Makes `@debugged` return a number that depends on something."""

    name = "returns"
    cacheable = True
    adds_effects = False

    def __init__(self, source):
        super().__init__()
        self.source = source

    def run(self, function, analyses):
        if function.name == "debugged":
            last = function.entry.terminator
            last.replace_operand(last.operands[0], ConstantInt(I32, SOURCES[self.source](function)))


def _string(function):
    return next(each for each in function.instructions() if isinstance(each, Call) and each.type is VOID).arguments[0]


SOURCES = {
    "line": lambda function: function.entry.terminator.location.line,
    "field": lambda function: function.debug_info.fields["line"],
    "producer": lambda function: len(function.debug_info.unit.file.filename),
    "name of a string": lambda function: len(_string(function).name),
    "symbol": lambda function: function.module.get("new") is None,
    "named metadata": lambda function: len(function.module.metadata.named("new")),
    "file": lambda function: len(function.module.source_filename),
    "all globals": lambda function: len(function.module.globals),
    "other initialiser": lambda function: function.module.get("limit").initializer.value,
    "other body": lambda function: len(function.module.function("odd").entry.instructions),
}


@pytest.mark.parametrize("source", SOURCES)
def test_what_a_pass_reads_is_recorded(tmp_path, source):
    edited = renumbered(MODULE, 100).replace("a.c", "ab.c").replace(*EDITS["initialiser"])
    edited = edited.replace("  ret i32 %s\n}\n\nattr", "  %t = add i32 1, 1\n  ret i32 %s\n}\n\nattr")
    edited += "@new = global i8 0\n!new = !{!120}\n"
    before, _ = run(MODULE, Returns(source), cache=tmp_path)
    assert cached(edited, Returns(source), tmp_path)["hits"]
    returned = [re.search(r"ret i32 \d+, !dbg", each)[0] for each in (before, run(edited, Returns(source))[0])]
    assert returned[0] != returned[1]


class Marks(FunctionPass):
    name = "marks"
    cacheable = True
    adds_effects = False

    def run(self, function, analyses):
        module = function.module
        for each in function.instructions():
            if isinstance(each, Ret):
                hook = module.declare("hook", FunctionType(VOID, [PTR]), ["nounwind"])
                Builder.before(each).call(hook, [function])
                each.set_metadata("shared", module.metadata.make_tuple("shared"))
                each.set_metadata("own", module.metadata.make_identifier(each.attachment("shared")))
                self.remark("marked", each)


def test_declarations_and_nodes_are_added_by_whichever_function_comes_first(tmp_path):
    run(MODULE, Marks, cache=tmp_path, remarks=True)
    assert cached(MODULE, Marks, tmp_path, remarks=True) == {"hits": DEFINITIONS}
    first = MODULE.replace(
        "define internal void @deep", "define void @a() {\n  ret void\n}\ndefine internal void @deep"
    )
    assert cached(first, Marks, tmp_path, remarks=True) == {"hits": DEFINITIONS, "misses": 1}
    assert cached(MODULE + "declare void @hook(ptr) cold\n", Marks, tmp_path, remarks=True) == {"misses": DEFINITIONS}


class Count(ModuleAnalysis):
    name = "count"

    def run(self, module, analyses):
        return len(module.globals)


class Undeclared(Marks):
    def run(self, function, analyses):
        print(function.name)


class Whole(Marks):
    requires = (Count,)
    cacheable = True

    def run(self, function, analyses):
        self.count("globals", analyses[Count])


class Stateful(Marks):
    cacheable = True
    seen = 0

    def run(self, function, analyses):
        self.seen += 1


@pytest.mark.parametrize(
    ("pass_", "reason"), [(Undeclared, "cacheable"), (Whole, "consult"), (Stateful, "keeps state")]
)
def test_what_cannot_be_cached_says_why(tmp_path, pass_, reason):
    for _ in range(2):
        counts = cached(MODULE, pass_, tmp_path)
        assert not counts["hits"]
        assert any(reason in key for key in counts)


def test_instruments_that_watch_passes_see_them_all(tmp_path):
    class Watcher:
        runs = 0

        @passmgr.hookimpl
        def passmgr_after_pass(self, run):
            self.runs += 1

    run(MODULE, "dce", cache=tmp_path)
    run(MODULE, "dce", cache=tmp_path, instruments=[watcher := Watcher()])
    assert watcher.runs == DEFINITIONS


PLUGIN = """
import os
import passmgr

class Counts(passmgr.FunctionPass):
    name = "counts"
    cacheable = True

    def run(self, function, analyses):
        self.count("things", {})
"""


def test_verifying_finds_a_pass_that_lies(tmp_path, monkeypatch):
    (plugin := tmp_path / "p.py").write_text(PLUGIN.format("len(os.environ['THINGS'])"))
    keywords = {"plugins": [str(plugin)], "cache": tmp_path / "cache", "verify_cache": True}
    monkeypatch.setenv("THINGS", "a")
    run(MODULE, "counts", **keywords)
    assert run(MODULE, "counts", **keywords)[1].reuse == {"hits": DEFINITIONS}
    monkeypatch.setenv("THINGS", "ab")
    with pytest.raises(passmgr.Error, match="other statistics for @deep"):
        run(MODULE, "counts", **keywords)


@pytest.mark.parametrize("pipeline", ["default", "default<O2>"])
def test_verifying_passes_on_ours(tmp_path, pipeline):
    run(MODULE, pipeline, cache=tmp_path)
    assert set(cached(renumbered(MODULE, 7), pipeline, tmp_path, verify_cache=True)) == {"hits"}


def test_code_that_is_edited_in_place_misses(tmp_path):
    (tmp_path / "a.ll").write_text(MODULE)
    (tmp_path / "p.py").write_text(PLUGIN.format("helper.THINGS").replace("import os", "import helper"))
    command = [sys.executable, "-B", "-m", "passmgr", "opt", "--load-pass-plugin=p.py", "-p", "counts", "a.ll"]
    command += ["--cache=cache", "--explain-cache", "-disable-output"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    for things, hits in (1, 0), (1, DEFINITIONS), (2, 0):
        (tmp_path / "helper.py").write_text(f"THINGS = {things}")
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
        assert f"cache: {hits} hits" in done.stderr


@pytest.mark.parametrize("seed", range(6))
def test_damage_costs_only_misses(tmp_path, seed):
    expected, _ = run(MODULE, cache=tmp_path)
    (file,) = tmp_path.iterdir()
    data, chance = bytearray(file.read_bytes()), random.Random(seed)
    for _ in range(10 ** (seed % 3 + 1)):
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
    file.write_bytes(data[: len(data) // 2] if seed == 0 else data)
    for _ in range(3):
        assert run(MODULE, cache=tmp_path)[0] == expected


def test_swapped_entries_are_not_used(tmp_path):
    run(MODULE, cache=tmp_path)
    with sqlite3.connect(next(tmp_path.iterdir())) as database:
        database.execute("UPDATE contents SET data = (SELECT data FROM contents WHERE id = 1) WHERE id > 1")
    database.close()
    assert cached(MODULE, "default", tmp_path)["hits"] <= 1
    assert cached(MODULE, "default", tmp_path) == {"hits": DEFINITIONS}


def test_a_folder_that_cannot_be_used_gives_a_warning(tmp_path):
    (tmp_path / "file").write_text("")
    output, report = run(MODULE, cache=tmp_path / "file")
    assert output == run(MODULE)[0]
    assert ["cannot be used" in each for each in report.warnings] == [True]


def test_the_least_recently_used_go_first(tmp_path):
    store = Store(tmp_path)
    for key in b"a", b"b", b"c":
        store.add(key, key.decode())
        store.write()
    store.touch(next(store.entries(b"a"))[0])
    store.write()
    store.set_limit(store.usage().size)
    store.add(b"d", "d")
    store.write()
    assert [value for key in b"abcd" for _, value in store.entries(bytes([key]))] == ["a", "c", "d"]
    store.close()


def test_the_command_shows_bounds_and_clears(tmp_path, capfd):
    run(MODULE, "dce", cache=tmp_path)
    for flags, expected in (
        ([], f"entries: {DEFINITIONS}\n"),
        (["--limit=2M"], "of 2.0 MiB"),
        (["--clear"], "entries: 0"),
    ):
        assert run_command_line(["cache", str(tmp_path), *flags]) == 0
        assert expected in capfd.readouterr().out
