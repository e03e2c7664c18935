from passmgr.analyses import EdgeRanges
from passmgr.ir import TRUE, Builder
from passmgr.testing import analyze

TEXT = """
define void @f(i8 %x, ptr %p) {
entry:
  %small = icmp ult i8 %x, 10
  br i1 %small, label %low, label %exit
low:
  %next = add i8 %x, 1
  switch i8 %x, label %rest [ i8 0, label %exit  i8 1, label %exit ]
rest:
  %none = icmp eq ptr %p, null
  br i1 %none, label %exit, label %rest
exit:
  ret void
}"""


def test_it_lists_what_each_edge_knows_of_the_tested_values():
    assert EdgeRanges().format(analyze(EdgeRanges, TEXT)).splitlines() == [
        "%entry -> %low: %x in [0, 9]",
        "%entry -> %exit: %x in [10, 255]",
        "%low -> %rest: %x in [2, 9]",
        "%low -> %exit: %x in [0, 1]",
        "%rest -> %exit: %p is null",
        "%rest -> %rest: %p is not null",
    ]


def test_a_range_carries_over_to_what_is_computed_from_it():
    oracle = analyze(EdgeRanges, TEXT)
    _, low, rest, _ = oracle.function.blocks
    assert str(oracle.at_end(low.instructions[0], low)) == "[1, 10]"
    assert str(oracle.on_edge(low.instructions[0], low, rest)) == "[3, 10]"


def test_the_answers_follow_edits():
    oracle = analyze(EdgeRanges, TEXT)
    entry, low, *_ = oracle.function.blocks
    x = oracle.function.arguments[0]
    assert str(oracle.at_end(x, low)) == "[0, 9]"
    entry.terminator.set_operand(0, Builder.before(entry.terminator).icmp("ult", x, 50))
    assert str(oracle.at_end(x, low)) == "[0, 49]"
    entry.terminator.set_operand(0, TRUE)
    assert oracle.at_end(x, low).is_full


def test_the_search_skips_to_the_definition_when_no_branch_tests_the_value():
    chain = "".join(f"b{n}:\nbr i1 %c, label %b{n + 1}, label %b100\n" for n in range(100))
    text = f"""define void @f(i1 %c, i8 %x) {{
    entry:
      %low = icmp ult i8 %x, 10
      br i1 %low, label %define, label %b100
    define:
      %next = add i8 %x, %x
      br label %b0
    {chain}b100:
      ret void
    }}"""
    oracle = analyze(EdgeRanges, text)
    _, define, *_, last, _ = oracle.function.blocks
    assert str(oracle.at_end(define.instructions[0], last)) == "[0, 18]"


def test_a_value_that_is_tested_all_along_a_function_is_searched_for_less_far():
    rungs = "".join(
        f"b{n}:\n  %c{n} = icmp eq i32 %x, {n}\n  br i1 %c{n}, label %exit, label %b{n + 1}\n" for n in range(300)
    )
    oracle = analyze(EdgeRanges, f"define void @f(i32 %x) {{\n{rungs}b300:\n  br label %exit\nexit:\n  ret void\n}}")
    x, blocks = oracle.function.arguments[0], oracle.function.blocks
    ruled_out = [2**32 - oracle.at_end(x, block).size for block in blocks[100:300]]
    assert (ruled_out[0], ruled_out[-1]) == (32, 10)
