"""The graph: prologue, Chi, phis, binding, side effects, successors and the verifier."""

import json

import pytest
from passmgr_escape import Escape
from passmgr_ssa import AliasedSSA, Overlap
from passmgr_ssa.aliased.graph import Operand

import passmgr
from passmgr.analyses import Dominators
from passmgr.ir import Load, Store
from passmgr.testing import analyze, run_passes

PHI_OF_ADDRESSES = """
define void @f(i32 %a, i32 %b) {
entry:
  %x = alloca i32
  %y = alloca i32
  %c = icmp slt i32 %a, %b
  br i1 %c, label %then, label %else
then:
  br label %end
else:
  br label %end
end:
  %p = phi ptr [ %x, %then ], [ %y, %else ]
  store i32 5, ptr %p
  ret void
}
"""
TWO_GROUPS = """
declare void @escape(ptr)
define void @f(i32 %b) {
entry:
  %x = alloca i32
  %y = alloca i32
  %z = alloca i32
  %w = alloca i32
  %c = icmp ne i32 %b, 0
  br i1 %c, label %then, label %else
then:
  call void @escape(ptr %x)
  br label %end
else:
  br label %end
end:
  %p = phi ptr [ %x, %then ], [ %y, %else ]
  store i32 5, ptr %p
  br i1 %c, label %then2, label %else2
then2:
  br label %end2
else2:
  br label %end2
end2:
  %q = phi ptr [ %z, %then2 ], [ %w, %else2 ]
  store i32 5, ptr %q
  ret void
}
"""
PROLOGUE = """
EnterFunction
m1(unknown) = AliasedDefinition
m2(unknown) = InitializeNonLocal
m3(unknown) = Chi : total:m1, partial:m2
"""


def memory_of(text, policy="precise"):
    return analyze(AliasedSSA, text, "f", settings={"escape": {"policy": policy}})


def dump(text, policy="precise"):
    blocks = {}
    for line in AliasedSSA().format(memory_of(text, policy)).splitlines():
        if line.startswith(" "):
            blocks[next(reversed(blocks))].append(line.strip())
        else:
            blocks[line[:-1]] = []
    return blocks


def lines(text):
    return [line.strip() for line in text.splitlines() if line.strip()]


def local(name, number, total, type):
    return f"""
        %{name}(ptr) = VariableAddress[{name}]
        m{number}(i32) = Uninitialized[{name}] : &:%{name}
        m{number + 1}({type}) = Chi : total:m{total}, partial:m{number}
    """


ENTRY_BLOCKS = {
    "phi_of_addresses-conservative": local("x", 4, 3, "unknown") + local("y", 6, 5, "unknown"),
    "phi_of_addresses-precise": "m4(i32) = UninitializedGroup[x,y]" + local("x", 5, 4, "i32") + local("y", 7, 6, "i32"),
    "two_groups-conservative": local("x", 4, 3, "unknown")
    + local("y", 6, 5, "unknown")
    + local("z", 8, 7, "unknown")
    + local("w", 10, 9, "unknown"),
    "two_groups-precise": """
        m4(i32) = UninitializedGroup[x,y]
        m5(unknown) = Chi : total:m3, partial:m4
        m6(i32) = UninitializedGroup[w,z]"""
    + local("x", 7, 5, "unknown")
    + local("y", 9, 8, "unknown")
    + local("z", 11, 6, "i32")
    + local("w", 13, 12, "i32"),
}


@pytest.mark.parametrize("case", ENTRY_BLOCKS)
def test_entry_blocks_of_the_two_examples(case):
    example, policy = case.split("-")
    *memory, compare, branch = dump(TWO_GROUPS if example == "two_groups" else PHI_OF_ADDRESSES, policy)["entry"]
    assert memory == lines(PROLOGUE + ENTRY_BLOCKS[case])
    assert compare.startswith("%c(i1) = icmp")
    assert branch == "br : %c, then, else"


def test_a_store_through_a_phi_has_a_chi_under_both_policies():
    assert dump(PHI_OF_ADDRESSES)["end"][1:4] == [
        "m9(i32) = Store[Some{x,y}] : &:%p, 5",
        "m10(i32) = Chi : total:m8, partial:m9",
        "AliasedUse : ~m2",
    ]
    assert dump(PHI_OF_ADDRESSES, "conservative")["end"][1:4] == [
        "m8(i32) = Store[Unknown] : &:%p, 5",
        "m9(unknown) = Chi : total:m7, partial:m8",
        "AliasedUse : ~m9",
    ]


def test_a_call_and_the_phi_after_it():
    blocks = dump(TWO_GROUPS)
    assert blocks["then"] == lines("""
        Call[escape] : %x
        m15(unknown) = CallSideEffect : ~m10
        m16(unknown) = Chi : total:m10, partial:m15
        ReadSideEffect[0] : &:%x, ~m16
        m17(unknown) = WriteSideEffect[0] : &:%x
        m18(unknown) = Chi : total:m16, partial:m17
        br : end
    """)
    assert blocks["end"][0] == "m19(unknown) = Phi : from then:~m18, from else:~m10"


def test_a_read_binds_past_other_fields_and_to_the_chi_of_a_partial_write():
    entry = dump("""
        define void @f() {
        entry:
          %s = alloca [2 x i32]
          %t = getelementptr i8, ptr %s, i64 4
          store i32 1, ptr %s
          store i32 2, ptr %t
          %same = load i32, ptr %s
          %other = load float, ptr %s
          %part = load i8, ptr %t
          %both = load i64, ptr %s
          ret void
        }""")["entry"]
    assert [line.rpartition(" ")[2] for line in entry if "Load" in line] == ["m5", "~m5", "~m7", "~m8"]
    assert "m5(i32) = Store[s[0..4)] : &:%s, 1" in entry


@pytest.mark.parametrize(("ending", "phis"), [("", 1), ("store i32 3, ptr %x", 0)])
def test_a_phi_stands_only_where_its_variable_is_live(ending, phis):
    graph = memory_of(f"""
        define i32 @f(i1 %c) {{
          %x = alloca i32
          br i1 %c, label %then, label %end
        then:
          store i32 1, ptr %x
          br label %end
        end:
          {ending}
          %v = load i32, ptr %x
          ret i32 %v
        }}""").graph
    opcodes = [node.opcode for node in graph]
    assert (opcodes.count("Phi"), opcodes.count("Chi")) == (phis, 1)


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("call void @g(ptr %p) memory(none)", "Call"),
        ("call void @g(ptr %p) memory(read)", "Call CallSideEffect ReadSideEffect"),
        ("call void @g(ptr %p) memory(argmem: readwrite)", "Call ReadSideEffect WriteSideEffect Chi"),
        ("call void @g(ptr writeonly %p)", "Call CallSideEffect Chi WriteSideEffect Chi"),
        ("call void @g(ptr byval(i32) %p)", "Call CallSideEffect Chi ReadSideEffect"),
        ("%v = load atomic i32, ptr %p monotonic, align 4", "Load"),
        ("%v = load atomic i32, ptr %p acquire, align 4", "Load CallSideEffect Chi"),
        ("%v = atomicrmw add ptr %p, i32 1 monotonic", "atomicrmw Chi"),
        ("fence acquire", "fence CallSideEffect Chi"),
        ("%v = va_arg ptr %p, i32", "va_arg CallSideEffect Chi ReadSideEffect WriteSideEffect Chi"),
    ],
)
def test_side_effects(instruction, expected):
    graph = memory_of(f"declare void @g(ptr)\ndefine void @f(ptr %p) {{\n{instruction}\nret void\n}}").graph
    assert [node.opcode for node in graph][4:-2] == expected.split()


def test_the_last_chi_after_an_invoke_owns_both_edges():
    graph = memory_of("""
        declare void @g()
        define void @f() personality ptr @g {
          br label %loop
        loop:
          invoke void @g() to label %loop unwind label %pad
        pad:
          %e = landingpad { ptr, i32 } cleanup
          resume { ptr, i32 } %e
        }""").graph
    _, (phi, call, effect, chi), (pad, use, resume) = graph.blocks.values()
    assert (phi.successors, call.successors, effect.successors) == ({}, {"goto": effect}, {"goto": chi})
    assert chi.successors == {"goto": call, "exception": pad}
    assert (use.memory, resume.successors) == ((chi, Overlap.TOTAL), {})


def test_json_holds_the_operand_links():
    result = json.loads(json.dumps(AliasedSSA().to_json(memory_of(PHI_OF_ADDRESSES))))
    _, store, chi, use, _ = result["blocks"][-1]["nodes"]
    assert store["writes"] == {"location": "Some{x,y}", "variable": "All{x,y}", "may": False}
    assert (store["successors"], chi["partial"]) == ({"goto": chi["id"]}, store["result"])
    assert use["memory"] == {"definition": "m2", "overlap": "total"}


def _last(graph, opcode):
    return [node for node in graph if node.opcode == opcode][-1]


DAMAGE = {
    "between definition and read": lambda graph: setattr(
        _last(graph, "AliasedUse"), "memory", Operand(_last(graph, "InitializeNonLocal"), Overlap.TOTAL)
    ),
    "current version": lambda graph: setattr(_last(graph, "Chi"), "total", _last(graph, "UninitializedGroup")),
    "input for each way in": lambda graph: _last(graph, "Phi").incoming.popitem(),
    "leads to the next": lambda graph: _last(graph, "Store").successors.clear(),
    "straight after": lambda graph: graph.blocks[_last(graph, "Chi").block].remove(_last(graph, "Chi")),
    "meet in a phi": lambda graph: graph.blocks[_last(graph, "Phi").block].pop(0),
}


@pytest.mark.parametrize("rule", DAMAGE)
def test_the_verifier_finds_damage(rule):
    memory = memory_of(TWO_GROUPS)
    DAMAGE[rule](memory.graph)
    with pytest.raises(passmgr.Error, match=rule):
        AliasedSSA().verify(memory)


def test_an_edit_drops_escape_and_aliased_ssa_but_keeps_the_dominators():
    seen = []

    class Look(passmgr.FunctionPass):
        name = "look"
        adds_effects = False
        requires = (AliasedSSA, Escape, Dominators)

        def run(self, function, analyses):
            seen.append([analyses[analysis] for analysis in self.requires])

    class Edit(passmgr.FunctionPass):
        name = "edit"
        adds_effects = False

        def run(self, function, analyses):
            store = next(each for each in function.instructions() if isinstance(each, Store))
            Load(store.value.type, store.pointer).insert_after(store)

    run_passes([Look, Look, Edit, Look], PHI_OF_ADDRESSES)
    first, second, third = seen
    assert [old is new for old, new in zip(first, second, strict=True)] == [True, True, True]
    assert [old is new for old, new in zip(second, third, strict=True)] == [False, False, True]
