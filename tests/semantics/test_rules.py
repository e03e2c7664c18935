"""The rules on poison, speculation and copying, each beside its near miss, and passes that must heed them."""

import subprocess

import pytest

import passmgr
from passmgr.ir import semantics
from passmgr.testing import optimize

PRELUDE = """
declare void @work()
declare void @llvm.of.the.future()
declare void @wave() convergent
declare void @use(ptr)
declare void @take(ptr preallocated(i32))
declare i32 @checked(i32 noundef, i32)
declare i32 @llvm.experimental.deoptimize.i32(...)
"""
HANDLE = 'target("dx.RawBuffer", i32, 1, 0)'


def first(line):
    text = f"{PRELUDE}define void @f(i32 noundef %x, i32 %y, ptr %p, <2 x i32> %v) {{\n{line}\nret void\n}}"
    return next(passmgr.parse(text).function("f").instructions())


@pytest.fixture
def valid(tool):
    """Optimise, and have LLVM's own verifier judge the result."""

    def run(passes, text):
        after = optimize(passes, PRELUDE + text)
        done = subprocess.run([tool("opt-22"), "-disable-output"], input=after, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), after
        return after[after.index("define") :].partition("\n}")[0]

    return run


@pytest.mark.parametrize(
    ("line", "old", "new"),
    [
        ("add i32 %x, 1", "add", "add nsw"),
        ("shl i32 %x, 31", "31", "32"),
        ("lshr <2 x i32> %v, <i32 1, i32 2>", "i32 2>", "i32 32>"),
        ("extractelement <2 x i32> %v, i32 1", "i32 1", "i32 2"),
        ("call i32 @llvm.ctpop.i32(i32 %x)", "call", "call range(i32 0, 2)"),
        ("sitofp i32 %x to float", "sitofp i32 %x to float", "fptosi float 1.0 to i32"),
    ],
)
def test_what_may_create_poison(line, old, new):
    assert not semantics.may_create_poison(first(line))
    assert semantics.may_create_poison(first(line.replace(old, new)))


@pytest.mark.parametrize(
    ("line", "spreading", "strict"),
    [
        ("udiv i32 %x, %y", [0, 1], ["y"]),
        ("select i1 true, i32 %x, i32 %y", [0], []),
        ("freeze i32 %y", [], []),
        ("store i32 %y, ptr %p", [], ["p"]),
        ("insertelement <2 x i32> %v, i32 %y, i32 0", [], []),
        ("call i32 @llvm.smax.i32(i32 %x, i32 %y)", [0, 1], ["llvm.smax.i32"]),
        ("call i32 @checked(i32 %x, i32 %y)", [], ["x", "checked"]),
    ],
)
def test_where_poison_goes(line, spreading, strict):
    it = first(line)
    assert [index for index in range(len(it.operands)) if semantics.propagates_poison(it, index)] == spreading
    assert [operand.name for operand in semantics.strict_operands(it)] == strict


def test_undef_is_not_poison():
    assert semantics.is_well_defined(first("add i32 %x, undef"), allow_undef=True)
    assert not semantics.is_well_defined(first("add i32 %x, undef"))
    assert not semantics.is_well_defined(first("add i32 %x, %y"), allow_undef=True)


@pytest.mark.parametrize(
    ("line", "old", "new"),
    [
        ("udiv i32 %x, -1", "udiv", "sdiv"),
        ("srem <2 x i32> %v, <i32 1, i32 2>", "i32 2>", "i32 poison>"),
        ("call i32 @llvm.ctpop.i32(i32 %y)", "i32 %y", "i32 noundef %y"),
    ],
)
def test_what_can_be_speculated(line, old, new):
    assert semantics.can_speculate(first(line))
    assert not semantics.can_speculate(first(line.replace(old, new)))


def test_only_the_promises_that_make_poison_travel():
    load = first("load i32, ptr %p, !noundef !{}, !range !{i32 0, i32 2}")
    call = first("call noundef i32 @llvm.ctpop.i32(i32 noundef %y)")
    semantics.drop_unsafe_promises(load)
    semantics.drop_unsafe_promises(call)
    assert list(load.metadata) == ["range"] and semantics.can_speculate(call)


@pytest.mark.parametrize(
    ("line", "allowed"),
    [
        ("call void @work()", "thread unroll inline"),
        ("call void @llvm.coro.resume(ptr %p)", "thread unroll inline"),
        ("call void @wave()", "unroll inline"),
        ("call void @llvm.amdgcn.s.barrier()", "unroll inline"),
        ("call void @llvm.va_start.p0(ptr %p)", "thread unroll"),
        ("call void @work() noduplicate", ""),
        ("call token @llvm.experimental.convergence.entry()", ""),
        ("call ptr @llvm.coro.begin(token none, ptr %p)", ""),
        ("call void @llvm.of.the.future()", ""),
        ("alloca swifterror ptr", "inline"),
    ],
)
def test_what_can_be_copied(line, allowed):
    block = first(line).block
    purposes = [each for each in ("thread", "unroll", "inline") if semantics.copy_obstacle([block], each) is None]
    assert purposes == allowed.split()


@pytest.mark.parametrize(
    ("before", "shared", "after", "copies"),
    [
        ("", "call void @use(ptr null)", "", 2),
        ("", "call void @llvm.amdgcn.s.barrier()", "", 1),
        ("", "call void @llvm.of.the.future()", "", 1),
        (
            "%id = call token @llvm.coro.id(i32 0, ptr null, ptr null, ptr null)",
            "call ptr @llvm.coro.begin(token %id, ptr null)",
            "",
            1,
        ),
        (
            "%site = call token @llvm.call.preallocated.setup(i32 1)\n"
            "%slot = call ptr @llvm.call.preallocated.arg(token %site, i32 0) preallocated(i32)",
            'call void @take(ptr preallocated(i32) %slot) [ "preallocated"(token %site) ]',
            "",
            1,
        ),
        ("", f"%h = load volatile {HANDLE}, ptr %p", f"store {HANDLE} %h, ptr %p", 1),
    ],
)
def test_jump_threading_copies_only_what_it_may(before, shared, after, copies, valid):
    text = f"""define void @f(i1 %c, ptr %p) {{
    entry:
      {before}
      br i1 %c, label %then, label %meet
    then:
      call void @work()
      br label %meet
    meet:
      {shared}
      br i1 %c, label %again, label %done
    again:
      call void @work()
      br label %done
    done:
      {after}
      ret void
    }}"""
    assert valid("jump-threading", text).count(shared.partition("(")[0].rpartition("= ")[2]) == copies


@pytest.mark.parametrize("passes", ["mem2reg", "gvn", "default"])
@pytest.mark.parametrize(("type", "merges"), [("i32", True), (HANDLE, False)])
@pytest.mark.parametrize("place", ["%s = alloca {}", "%s = getelementptr i8, ptr %p, i32 64"])
def test_no_pass_makes_a_phi_of_a_handle(passes, type, merges, place, valid):
    text = f"""define void @f(i1 %c, ptr %p) {{
      %a = load volatile {type}, ptr %p
      %b = load volatile {type}, ptr %p
      {place.format(type)}
      store {type} %a, ptr %s
      br i1 %c, label %then, label %meet
    then:
      store {type} %b, ptr %s
      br label %meet
    meet:
      %r = load {type}, ptr %s
      store volatile {type} %r, ptr %p
      ret void
    }}"""
    assert ("phi" in valid(passes, text)) == (merges and (passes != "mem2reg" or "alloca" in place))


@pytest.mark.parametrize("passes", ["default", "gvn", "mem2reg,peephole"])
@pytest.mark.parametrize(
    "tile",
    [
        "%tile = bitcast <256 x i32> undef to x86_amx",
        "%tile = bitcast <256 x i32> zeroinitializer to x86_amx",
        "%s = alloca <256 x i32>\n%v = load <256 x i32>, ptr %s\n%tile = bitcast <256 x i32> %v to x86_amx",
    ],
)
def test_a_tile_never_becomes_a_constant(passes, tile, valid):
    store = "call void @llvm.x86.tilestored64.internal(i16 8, i16 8, ptr %p, i64 64, x86_amx %tile)"
    assert "x86_amx %tile)" in valid(passes, f"define void @f(ptr %p) {{\n{tile}\n{store}\nret void\n}}")


def test_the_heart_of_a_loop_that_has_gone_stays_first_in_its_block(valid):
    text = """define void @f() convergent {
      %outer = call token @llvm.experimental.convergence.entry()
      br label %body
    body:
      %heart = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %outer) ]
      call void @wave() [ "convergencectrl"(token %heart) ]
      br i1 false, label %body, label %done
    done:
      ret void
    }"""
    assert valid("simplifycfg", text).count("br label") == 1


@pytest.mark.parametrize("passes", ["simplifycfg", "gvn", "default"])
@pytest.mark.parametrize(
    "call",
    [
        'call range(i32 5, 6) i32 (...) @llvm.experimental.deoptimize.i32(i32 5) noreturn [ "deopt"() ]',
        "musttail call range(i32 5, 6) i32 @checked(i32 returned 5, i32 %y) noreturn",
        "musttail call i32 @checked(i32 5, i32 %y) memory(none) nounwind willreturn",
    ],
)
def test_a_call_keeps_the_ret_that_it_needs(passes, call, valid):
    assert "ret i32 %r" in valid(passes, f"define i32 @f(i32 %x, i32 %y) {{\n%r = {call}\nret i32 %r\n}}")


@pytest.mark.parametrize("attribute", ["", "sanitize_address", "sanitize_hwaddress", "sanitize_thread"])
def test_no_load_is_speculated_under_a_sanitizer(attribute):
    text = f"""{PRELUDE}define i32 @f(i1 %c) {attribute} {{
      %outer = alloca i32
      %inner = alloca i32
      store i32 7, ptr %outer
      call void @use(ptr %inner)
      %p = select i1 %c, ptr %inner, ptr %outer
      %v = load i32, ptr %p
      ret i32 %v
    }}"""
    assert ("load i32, ptr %inner" in optimize("default", text)) == (not attribute)


@pytest.mark.parametrize(("state", "moves"), [("@llvm.coro.suspend", False), ("@state", True)])
def test_no_code_is_put_on_the_edge_out_of_a_suspension(state, moves):
    text = f"""declare i8 @state(i8, i1)
    define i32 @f(i32 %x, ptr %p) presplitcoroutine {{
      %state = call i8 {state}({"i8 0" if moves else "token none"}, i1 false)
      switch i8 %state, label %end [ i8 0, label %resumed ]
    resumed:
      %a = mul i32 %x, %x
      store i32 %a, ptr %p
      br label %end
    end:
      %b = mul i32 %x, %x
      ret i32 %b
    }}"""
    assert ("phi" in optimize("gvn", text)) == moves
