"""The nearest write that may clobber a load."""

import pytest
from passmgr_ssa import AliasedSSA

from passmgr.ir import Load, Store
from passmgr.testing import analyze


def look(body):
    memory = analyze(
        AliasedSSA,
        f"""
        @g = global i32 0
        @h = global i32 0
        @k = constant i32 7
        declare void @any()
        declare i32 @peek(ptr) memory(argmem: read)
        declare void @llvm.assume(i1)
        define void @f(ptr %p, ptr %q, i1 %c) {{
        entry:
          {body}
          ret void
        }}""",
    )
    return memory, {each.name: each for each in memory.function.instructions()}


def describe(version):
    if isinstance(version.instruction, Store):
        return version.instruction.value.value
    return "phi" if version.is_phi else "entry" if version.is_entry else version.instruction.opcode


def clobber(body):
    memory, named = look(body)
    return describe(memory.clobber(named["v"]))


@pytest.mark.parametrize(
    ("between", "straight", "joined"),
    [
        ("store i32 2, ptr @h", 1, 1),
        ("call void @llvm.assume(i1 %c)", 1, 1),
        ("call void @any() memory(read)", 1, 1),
        ("store i32 2, ptr %p", 2, "phi"),
        ("call void @any()", "call", "phi"),
        ("fence acquire", "fence", "phi"),
    ],
)
def test_in_a_line_a_branch_and_a_loop(between, straight, joined):
    shapes = {
        f"{between}": straight,
        f"br i1 %c, label %a, label %b\na:\n{between}\nbr label %b\nb:": joined,
        f"br label %a\na:\nbr i1 %c, label %l, label %b\nl:\n{between}\nbr label %a\nb:": joined,
        f"br i1 %c, label %a, label %b\na:\n{between}\nbr label %b\nb:\nbr i1 %c, label %a, label %e\ne:": joined,
    }
    assert {shape: clobber(f"store i32 1, ptr @g\n{shape}\n%v = load i32, ptr @g") for shape in shapes} == shapes


def test_nothing_clobbers_a_constant():
    assert clobber("call void @any()\n%v = load i32, ptr @k") == "entry"


@pytest.mark.parametrize(("address", "expected"), [("%i", "phi"), ("%p", "entry")])
def test_the_next_element_of_one_iteration_is_the_first_of_the_next(address, expected):
    assert expected == clobber(f"""
          br label %loop
        loop:
          %i = phi ptr [ %p, %entry ], [ %next, %loop ]
          %v = load i32, ptr {address}
          %next = getelementptr i32, ptr {address}, i64 1
          store i32 1, ptr %next
          br i1 %c, label %loop, label %end
        end:""")


def test_a_translated_address_at_the_end_of_each_predecessor():
    memory, named = look("""
          store i32 1, ptr @g
          store i32 2, ptr @h
          br i1 %c, label %a, label %b
        a:
          store i32 3, ptr @h
          br label %b
        b:
          %address = phi ptr [ @h, %entry ], [ @g, %a ]
          %v = load i32, ptr %address""")
    load = named["v"]
    phi = memory.clobber(load)
    assert {block.name: describe(version) for block, version in phi.incoming.items()} == {"entry": 2, "a": 3}
    found = [memory.clobber_at_end(load, block, pointer) for pointer, block in named["address"].incoming]
    assert list(map(describe, found)) == [2, 1]


def test_reading_calls_see_one_version_until_their_memory_changes():
    memory, named = look("""
          %a = call i32 @peek(ptr @g)
          store i32 1, ptr @h
          %b = call i32 @peek(ptr @g)
          store i32 1, ptr %p
          %d = call i32 @peek(ptr @g)""")
    a, b, d = (memory.versions_read(named[name]) for name in "abd")
    assert a == b != d


def test_the_result_outlives_erased_loads():
    memory, named = look("""
          %a = load ptr, ptr @k
          %b = load ptr, ptr @k
          %field = getelementptr i32, ptr %b, i64 1
          store i32 1, ptr %b
          store i32 2, ptr %field
          %v = load i32, ptr %a""")
    named["b"].replace_with(named["a"])
    assert describe(memory.clobber(named["v"])) in (1, 2)
    assert memory.definition(named["v"]).definition.opcode == "Chi"


def test_at_the_end_of_its_budget_the_walk_stops_at_a_later_write():
    memory, named = look("store i32 1, ptr @g\n" + "store i32 2, ptr @h\n" * 1000 + "%v = load i32, ptr @g")
    assert describe(memory.clobber(named["v"])) == 2


def test_a_deep_nest_of_loops_gets_every_phi():
    depth = 80
    heads = "".join(f"br label %h{i}\nh{i}:\n%v{i} = load i32, ptr @g\n" for i in range(depth))
    tails = "".join(f"br i1 %c, label %h{i}, label %t{i}\nt{i}:\n" for i in reversed(range(depth)))
    memory, named = look(f"{heads}store i32 1, ptr @g\n{tails}")
    loads = [each for each in named.values() if isinstance(each, Load)]
    assert [memory.clobber(load).block for load in loads] == [load.block for load in loads]


@pytest.mark.parametrize(
    ("load", "effects", "same"),
    [("load", "read", True), ("load volatile", "read", False), ("load volatile", "argmem: read", True)],
)
def test_a_volatile_load_may_change_what_no_pointer_reaches(load, effects, same):
    call = f"call i32 %q(ptr @g) memory({effects})"
    memory, named = look(f"%a = {call}\n%v = {load} i32, ptr %p\n%b = {call}")
    a, again, b = (memory.versions_read(named[name]) for name in "aab")
    assert a == again
    assert (a == b) == same


def test_searches_shorten_once_the_allowance_is_spent_but_still_find_what_is_near():
    steps = [
        f"%a{n} = getelementptr i32, ptr %p, i64 {n}\n%v{n} = load i32, ptr %a{n}\nstore i32 1, ptr %a{n}\n"
        for n in range(400)
    ]
    memory, values = look("".join(steps) + "%near = load i32, ptr %a397")
    clobbers = [memory.clobber(values[f"v{n}"]) for n in range(400)]
    assert clobbers[90].is_entry
    assert clobbers[399].instruction.pointer is values["a394"]
    assert memory.clobber(values["near"]).instruction.pointer is values["a397"]
