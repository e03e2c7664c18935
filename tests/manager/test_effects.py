"""A pass that adds an effect need not withdraw `memory(none)`: no later pass relies on it."""

import pytest

import passmgr
import passmgr.testing
from passmgr import CGSCCPass, FunctionPass, LoopPass, ModulePass, PassManager
from passmgr.ir import Builder, promises
from passmgr.testing import execute
from passmgr.transforms.dce import DCE
from tests.manager.test_cgscc import module_of
from tests.manager.test_runner import Diary

MAIN = """
define i32 @main() {
  %a = call i32 @middle(i32 1) memory(none)
  %b = call i32 @middle(i32 1)
  %count = load i32, ptr @count
  ret i32 %count
}
"""
MIDDLE = """
define i32 @middle(i32 %x) memory(none) nounwind willreturn {
  %unused = call i32 @leaf(i32 %x)
  ret i32 %x
}
"""
LEAF = """
define i32 @leaf(i32 %x) memory(none) nounwind willreturn {
entry:
  br label %loop
loop:
  br i1 false, label %loop, label %done
done:
  ret i32 %x
}
"""
COUNT = "@count = global i32 0\n"


def count_in(function, block=None):
    if function.name == "leaf":
        builder, count = Builder.at_start(block or function.entry), function.module.get("count")
        builder.store(builder.add(builder.load(passmgr.ir.I32, count), 1), count)


class InFunction(FunctionPass):
    name = "in-function"

    def run(self, function, analyses):
        count_in(function)


class InLoop(LoopPass):
    name = "in-loop"

    def run(self, loop, analyses):
        count_in(loop.function, loop.header)


class InComponent(CGSCCPass):
    name = "in-component"

    def run(self, component, analyses):
        count_in(component.functions[0])


class InModule(ModulePass):
    name = "in-module"

    def run(self, module, analyses):
        count_in(module.function("leaf"))


class InSubclass(DCE):
    name = "in-subclass"

    def run(self, function, analyses):
        count_in(function)


PASSES = [InFunction, InLoop, InComponent, InModule, InSubclass]


@pytest.mark.parametrize(
    "pipeline",
    [
        *(f"{each.name},gvn,dce" for each in PASSES),
        "function(in-function),default",
        "fixpoint<1>(in-function,gvn,dce)",
        "cgscc(in-function,gvn,dce)",
        "cgscc(in-component,gvn,dce)",
    ],
)
@pytest.mark.parametrize(
    "parts", [(MAIN, MIDDLE, LEAF), (LEAF, MIDDLE, MAIN), (MIDDLE, LEAF, MAIN)], ids=str.split("abc cba bca")
)
def test_every_call_is_counted(pipeline, parts):
    results = []
    for jobs in 1, 2:
        module = passmgr.parse(COUNT + "".join(parts))
        PassManager(pipeline, plugins=PASSES, jobs=jobs).run(module)
        results.append(str(module))
    assert results[0] == results[1]
    assert "memory(none)" not in results[0]
    assert execute(results[0], "main") == 2


def test_without_an_added_effect_the_promises_and_the_order_stay():
    module, diary = passmgr.parse(COUNT + (MAIN + MIDDLE + LEAF).replace("leaf", "other")), Diary()
    PassManager([InFunction, "gvn,dce"], instruments=[diary]).run(module)
    assert [function for _, function, _ in diary.entries] == [f.name for f in module.functions for _ in range(3)]
    assert "call" not in str(module)


def test_the_pass_that_adds_effects_sees_each_function_once():
    diary = Diary()
    PassManager([InFunction, "gvn,dce"], instruments=[diary]).run(passmgr.parse(COUNT + MAIN + MIDDLE + LEAF))
    assert [function for name, function, _ in diary.entries if name == "in-function"] == ["main", "middle", "leaf"]


def test_a_summary_of_a_callee_is_not_relied_on_either():
    class Leak(FunctionPass):
        name = "leak"

        def run(self, function, analyses):
            if function.name == "look":
                Builder.at_start(function.entry).store(function.arguments[0], function.module.get("seen"))

    text = """
    @seen = global ptr null
    define i32 @main() {
      %slot = alloca i32
      call void @look(ptr %slot)
      store i32 1, ptr %slot
      %p = load ptr, ptr @seen
      store i32 2, ptr %p
      %r = load i32, ptr %slot
      ret i32 %r
    }
    define void @look(ptr %p) {
      ret void
    }
    """
    assert execute(passmgr.testing.optimize([Leak, "gvn"], text), "main") == 2


def test_each_caller_in_a_chain_loses_its_promises_only_once(monkeypatch):
    class Everywhere(CGSCCPass):
        name = "everywhere"

        def run(self, component, analyses):
            Builder.at_start(component.functions[0].entry).load(passmgr.ir.I32, component.module.get("count"))

    visited, withdraw = [], promises._withdraw_from_function
    monkeypatch.setattr(promises, "_withdraw_from_function", lambda *given: visited.append(given) or withdraw(*given))
    chain = module_of({f"f{n}": f"f{n + 1}" for n in range(50)} | {"f50": ""}).replace(") {", ") memory(none) {")
    module = passmgr.parse(COUNT + chain)
    PassManager(Everywhere).run(module)
    assert "memory(none)" not in str(module)
    assert len(visited) < 5 * 51
