import passmgr
from passmgr.ir import I32, PTR, VOID, Builder, ConstantInt, FunctionType
from passmgr.ir.promises import EffectWatch, withdraw_promises
from passmgr.testing import assert_llvm_accepts

SOURCE = """
@count = global i32 0
declare void @opaque()

define internal i32 @leaf(ptr readonly captures(none) %p) #0 {
  %slot = alloca i32
  call void @opaque()
  %v = load i32, ptr %p
  ret i32 %v
}
define i32 @middle(ptr readonly captures(none) %p) #0 {
  %v = call i32 @leaf(ptr readonly %p) #0
  ret i32 %v
}
define i32 @indirect(ptr %f) #0 {
  %v = call i32 %f(ptr null) memory(none)
  ret i32 %v
}
define i32 @unrelated() #0 {
  ret i32 0
}
attributes #0 = { memory(argmem: read) nounwind willreturn speculatable }
"""


def after(edit):
    module = passmgr.parse(SOURCE)
    leaf = module.function("leaf")
    watch = EffectWatch(leaf)
    edit(Builder.at_end(leaf.entry), module, leaf)
    changed = withdraw_promises(module, {leaf: watch.added()})
    assert_llvm_accepts(module)
    return module, changed


def kept(module, name):
    return {attribute.partition("(")[0] for attribute in module.function(name).attributes}


def test_a_counter_belies_memory_in_all_callers():
    module, changed = after(lambda builder, module, leaf: builder.store(ConstantInt(I32, 1), module.get("count")))
    assert changed
    for name in ("leaf", "middle", "indirect"):
        assert kept(module, name) == {"nounwind", "willreturn"}
    assert all(module.function(name).entry.instructions[0].may_write for name in ("middle", "indirect"))
    assert "memory" in kept(module, "unrelated")
    assert module.function("leaf").arguments[0].attributes.has("readonly")


def test_a_call_of_a_runtime_belies_all_that_the_runtime_does_not_promise():
    def check(builder, module, leaf):
        builder.call(module.declare("check", FunctionType(VOID, [PTR]), ["nounwind"]), leaf.arguments[0])

    module, _ = after(check)
    assert kept(module, "middle") == {"nounwind"}
    assert not module.function("middle").arguments[0].attributes
    assert not module.function("middle").entry.instructions[0].details.argument_attributes[0]


def test_a_store_to_a_slot_belies_nothing_although_the_body_never_showed_its_promise():
    module, changed = after(
        lambda builder, module, leaf: builder.store(builder.add(ConstantInt(I32, 1), 2), leaf.entry.instructions[0])
    )
    assert not changed and kept(module, "leaf") == kept(module, "unrelated")


def test_a_new_loop_may_not_end():
    def spin(builder, module, leaf):
        leaf.entry.split_before(leaf.entry.terminator)
        spinning = leaf.add_block()
        Builder(spinning).br(spinning)
        leaf.entry.jump_to(spinning)

    assert kept(after(spin)[0], "middle") == {"memory", "nounwind"}


def test_a_store_that_moves_to_another_parameter_belies_readonly():
    module = passmgr.parse("define void @f(ptr %p, ptr readonly %q) { store i8 0, ptr %p  ret void }")
    function = module.function("f")
    watch = EffectWatch(function)
    function.entry.first.set_operand(0, ConstantInt(I32, 1))
    assert not watch.added()
    function.entry.first.set_operand(1, function.arguments[1])
    withdraw_promises(module, {function: watch.added()})
    assert not function.arguments[1].attributes


def test_a_result_that_gets_out_is_no_longer_noalias():
    module = passmgr.parse("""
    @last = global ptr null
    declare noalias ptr @malloc(i64)
    define noalias ptr @make() { %p = call ptr @malloc(i64 1)  ret ptr %p }
    define void @user() { %p = call noalias ptr @make()  ret void }""")
    make, call = module.function("make"), module.function("user").entry.first
    for value, holds in ((ConstantInt(I32, 1), True), (make.entry.first, False)):
        watch = EffectWatch(make)
        Builder.at_end(make.entry).store(value, module.get("last"))
        withdraw_promises(module, {make: watch.added()})
        assert (call.return_attribute("noalias") is not None) == holds


def test_a_declaration_that_is_handed_the_function_loses_its_promises():
    module = passmgr.parse(f"""{SOURCE}
        declare i32 @apply(ptr) #0
        declare i32 @other(ptr) #0
        define i32 @through() #0 {{
          %v = call i32 @apply(ptr @leaf) #0
          ret i32 %v
        }}""")
    leaf = module.function("leaf")
    watch = EffectWatch(leaf)
    Builder.at_end(leaf.entry).store(ConstantInt(I32, 1), module.get("count"))
    withdraw_promises(module, {leaf: watch.added()})
    assert module.function("through").entry.first.may_write
    assert "memory" not in kept(module, "through")
    assert "memory" in kept(module, "other")
