"""The index of the uses of globals gives what a search of the whole module would."""

import random

import pytest

import passmgr
from passmgr import IRError
from passmgr.formats.llvm.reader import body_source
from passmgr.ir import I32, PTR, VOID, Builder, ConstantExpr, ConstantInt, FunctionType, Load, internals
from passmgr.testing import assert_llvm_accepts

TEXT = """
@a = global i32 0
@b = global i32 0, !note !{ptr @a}
@table = global [2 x ptr] [ptr @a, ptr getelementptr (i8, ptr @a, i64 1)]
@other = alias i32, ptr @a
define void @first() {
  store i32 1, ptr getelementptr (i8, ptr @a, i64 2)
  store ptr @a, ptr @a
  ret void
}
define void @second() prefix ptr @a {
  call void @second()
  ret void
}
define void @apart() {
  ret void ; @a
}
!named = !{!0}
!0 = !{ptr @a}
"""


def test_users_come_in_the_order_of_the_text_and_only_their_bodies_are_parsed():
    module = passmgr.parse(TEXT)
    first = module.function("first")
    assert first.references == (module.get("a"),) and not internals.body_of(first).is_parsed
    users = module.get("a").users
    assert users == (module.get("table"), module.get("other"), *first.entry.instructions[:2], module.get("second"))
    assert not internals.body_of(module.function("apart")).is_parsed


def test_replacing_reaches_constants_headers_and_metadata():
    module = passmgr.parse(TEXT)
    a = module.get("a")
    a.replace_uses(module.get("b"))
    module.remove(a)
    assert "@a" not in str(module).replace("; @a", "").replace("@apart", "") and "null" not in str(module)
    assert_llvm_accepts(str(module))


def test_only_the_chosen_users_are_changed():
    module = passmgr.parse(TEXT)
    a, b, table = map(module.get, ("a", "b", "table"))
    a.replace_uses(b, lambda user: user is table)
    assert b.users == (table,) and len(a.users) == 4 and "!0 = !{ptr @a}" in str(module)


def test_a_global_can_be_replaced_by_its_own_alias_and_two_can_swap():
    module = passmgr.parse(TEXT)
    a, b, other = map(module.get, ("a", "b", "other"))
    a.replace_uses(other)
    assert a.users == (other,)
    module.replace_globals({a: b, b: a})
    assert other.aliasee is b


def test_a_function_that_only_calls_itself_can_go_unparsed():
    module = passmgr.parse(TEXT)
    second = module.function("second")
    module.remove(second)
    assert not internals.body_of(second).is_parsed and second not in module.get("a").users


def test_a_copy_outlives_a_rename():
    module = passmgr.parse(TEXT)
    first = module.function("first")
    saved = first.copy()
    module.get("a").name = "renamed"
    first.restore(saved)
    assert "store ptr @renamed, ptr @renamed" in str(first) and len(module.get("renamed").users) == 5
    assert_llvm_accepts(str(module))


def test_a_confined_pass_cannot_ask_for_users():
    module = passmgr.parse(TEXT)
    internals.set_confined(module, True)
    with pytest.raises(IRError, match="only a module pass"):
        _ = module.get("a").users


def names(value, target):
    return value is target or any(names(part, target) for part in getattr(value, "parts", ()))


def searched(module, target):
    found = [each for each in module.variables if names(each.initializer, target)]
    for function in module.functions:
        found += [each for each in function.instructions() if any(names(value, target) for value in each.operands)]
    return tuple(found)


@pytest.mark.parametrize("seed", range(10))
def test_the_index_keeps_up_with_random_edits(seed):
    choose = random.Random(seed).choice
    text = "".join(f"@g{n} = global ptr null\n" for n in range(5))
    text += "".join(f"define void @f{n}() {{\n  load i32, ptr @g{n}\n  ret void\n}}\n" for n in range(5))
    module, saved = passmgr.parse(text), {}
    for step in range(150):
        function, old, new = choose(module.definitions), choose(module.variables), choose(module.variables)
        value = choose([new, ConstantExpr(PTR, "getelementptr", [new, ConstantInt(I32, 1)], (), I32)])
        action = choose(["load", "erase", "set", "split", "hold", "replace", "rename", "save", "restore", "move"])
        place = choose(list(function.instructions())) if action in ("load", "erase", "set", "split") else None
        if action == "load":
            Builder.before(place).load(I32, value)
        elif action == "erase" and isinstance(place, Load):
            place.erase()
        elif action == "set" and isinstance(place, Load):
            place.set_operand(0, value)
        elif action == "split":
            place.block.split_before(place)
        elif action == "hold":
            old.initializer = value
        elif action == "replace":
            old.replace_uses(new)
        elif action == "rename":
            old.name = f"name{step}"
        elif action == "save":
            saved[function] = function.copy()
        elif action == "restore" and function in saved:
            function.restore(saved[function])
        elif action == "move":
            function.move_body_to(module.add_function("moved", FunctionType(VOID)))
            module.remove(function)
        if step % 3 == 0:
            is_used, users = module.is_used(old), old.users
            assert users == searched(module, old) and is_used == bool(set(users) - {old})
    assert str(passmgr.parse(str(module))) == str(module)


def test_a_rename_leaves_alone_a_body_that_was_rolled_back():
    module = passmgr.parse(TEXT)
    apart, b = module.function("apart"), module.get("b")
    saved = apart.copy()
    Builder.before(apart.entry.terminator).load(I32, b)
    assert module.is_used(b)
    apart.restore(saved)
    b.name = "c"
    assert "define void @apart()" in str(module)


def test_a_name_that_is_used_again_means_the_new_global():
    body = "{\n  %x = load i8, ptr getelementptr (i8, ptr @a, i64 1)\n  ret void\n}\n"
    module = passmgr.parse(f"@a = global i32 0\ndefine void @f() {body}define void @g() {{\n  ret void\n}}")
    module.get("a").name = "old"
    new, g = module.add_global("a", I32), module.function("g")
    internals.install_body(g, body_source(g, body[1:-2]), ())
    assert [user.function for user in new.users] == [g]


def test_a_body_may_take_the_address_of_its_own_block():
    module = passmgr.parse("define ptr @f() {\n  br label %b\nb:\n  ret ptr blockaddress(@f, %b)\n}")
    f = module.function("f")
    assert f.users == (f.blocks[1].terminator,) and not module.is_used(f)
