"""What a condition is said to imply must hold of every input that meets it."""

import functools
import itertools
import math

import pytest

import passmgr
from passmgr.analyses import Fact, decide, edge_facts, edge_range, facts_of, implied_by, implies, range_from
from passmgr.ir import FALSE, I1, TRUE, FCmp, Select, Undef
from passmgr.ir.folding import invert_float_predicate, swap_predicate
from tests.folding.reference import I2, I4, I6, NUMBERS, POISON, PREDICATES, Inputs, X, Y, cast, number, op, show

FLAGGED, PLAIN = Inputs(X, Y), Inputs(X, Y, flags=False)
compare = functools.cache(op)
LOW, LESS = op("slt", X, 3), op("ult", X, Y)
NARROW = cast("trunc", X, I2)


def check_decisions(conditions, questions, inputs=FLAGGED, truths=(True,)):
    """Return how many questions were settled."""
    settled = 0
    for condition, truth in itertools.product(conditions, truths):
        facts, rows = facts_of(condition, truth, trust_flags=inputs.flags), inputs.where(condition, truth)
        for question in questions:
            answer = decide(facts, question, trust_flags=inputs.flags)
            if answer is not None:
                assert not rows & inputs.where(question, not answer), f"{show(condition)} {truth}: {show(question)}"
                settled += 1
    return settled


@pytest.mark.parametrize("inputs", [FLAGGED, PLAIN], ids=["with flags", "flags dropped"])
def test_each_fact_of_a_condition_is_true_and_not_poison(inputs):
    terms = [X, *(op(opcode, X, other) for opcode in ("and", "or", "xor", "sub", "expect") for other in (Y, 5))]
    terms += [cast(opcode, each, I4) for opcode in ("zext", "sext") for each in (NARROW, LOW)]
    terms += [Select(LOW, *arms) for arms in ((Y, number(2)), (number(2), Y), (number(2), number(9)), (X, Y))]
    conditions = [op(predicate, term, each) for term in terms for predicate in PREDICATES for each in NUMBERS]
    conditions += [op(predicate, *pair, "samesign") for predicate in PREDICATES for pair in ((X, Y), (number(3), X))]
    conditions += [cast("trunc", X, I1, flag) for flag in ("", "nuw", "nsw")]
    truths = [LOW, LESS, TRUE, FALSE]
    conditions += [
        op(each, a, b) for each in ("and", "or", "xor", "sub", *PREDICATES) for a in truths[:2] for b in truths
    ]
    conditions += [Select(LOW, *arms) for arms in itertools.product(truths, repeat=2)]
    derived = 0
    for condition, truth in itertools.product(conditions, (True, False)):
        facts = facts_of(condition, truth, trust_flags=inputs.flags)
        derived += len(facts) > 2
        for fact in facts:
            assert not inputs.where(condition, truth) & ~inputs.where(compare(*fact), True), show(condition)
    assert derived > 500


def test_comparisons_of_one_value_with_two_constants_are_decided_exactly():
    tests = [op(predicate, X, each) for predicate in PREDICATES for each in NUMBERS]
    where = FLAGGED.where
    for known, question in itertools.product(tests, repeat=2):
        possible = [truth for truth in (False, True) if where(known, True) & where(question, truth)]
        answer = implies(Fact(known.predicate, *known.operands), question.predicate, *question.operands)
        assert not possible or answer is (possible[0] if len(possible) == 1 else None), (show(known), show(question))


@pytest.mark.parametrize("inputs", [FLAGGED, PLAIN], ids=["with flags", "flags dropped"])
def test_comparisons_of_two_values(inputs):
    tests = [op(p, *pair, flag) for p in PREDICATES for pair in ((X, Y), (Y, X)) for flag in ("", "samesign")]
    bounds = [op(predicate, each, bound) for predicate in PREDICATES for each in (X, Y) for bound in NUMBERS]
    assert check_decisions(tests, tests + bounds, inputs, (True, False)) > 2000


def test_comparisons_of_two_values_with_offsets():
    known = [op(predicate, *pair) for predicate in PREDICATES for pair in ((X, Y), (Y, X))]
    lefts, rights = (
        [each, *(op("add", each, n) for n in range(1, 16)), op("sub", each, 1), op("sub", each, 8)] for each in (X, Y)
    )
    assert check_decisions(known, [op(p, a, b) for p in PREDICATES for a in lefts for b in rights]) > 500


def test_a_range_carries_over_offsets_and_casts():
    bases = [X, NARROW, cast("zext", X, I6), cast("sext", X, I6)]
    terms = (
        bases + [op(opcode, base, n) for base in bases for opcode, n in (("add", 3), ("sub", 2))] + [op("add", 8, X)]
    )
    inputs, carried = Inputs(X), 0
    for term, predicate in itertools.product(terms, PREDICATES):
        for bound in range(1 << term.type.bits):
            fact = Fact(predicate, term, number(bound, term.type))
            holds = inputs[op(*fact)]
            for other in terms:
                if (found := range_from(fact, other)) is not None:
                    assert all(each in found for each, true in zip(inputs[other], holds, strict=True) if true == 1)
                    carried += 1
    assert carried > 10_000


def test_logic_over_decided_conditions():
    atoms = [LOW, LESS, op("sge", X, 3), op("eq", X, 1), op("ne", Y, 0), TRUE, FALSE]
    pairs = list(itertools.product(atoms, repeat=2))
    formulas = [op(opcode, *pair) for opcode in ("and", "or", "xor") for pair in pairs]
    formulas += [Select(test, *pair) for test in atoms[:2] for pair in pairs]
    widened = [op(predicate, cast("zext", LOW, I4), n) for predicate in PREDICATES for n in (0, 1, 2, 15)]
    assert check_decisions(atoms[:5] + formulas[::5], atoms + formulas + widened, truths=(True, False)) > 5000


def test_two_facts_together_settle_what_neither_does_alone():
    above, below, exactly = op("ugt", X, 3), op("ult", X, 5), op("eq", X, 4)
    assert [implied_by(each, True, exactly) for each in (above, below, op("and", above, below))] == [None, None, True]


def test_nothing_follows_from_undef():
    assert implies(Fact("ule", X, Undef(I4)), "ule", X, Undef(I4)) is None


def test_comparisons_of_floats_are_decided_exactly():
    ordered = {"eq": (0,), "gt": (1,), "ge": (0, 1), "lt": (-1,), "le": (-1, 0), "ne": (-1, 1)}
    outcomes = {kind + name: {*signs, *[math.nan] * (kind == "u")} for name, signs in ordered.items() for kind in "ou"}
    everything = {-1, 0, 1, math.nan}
    outcomes |= {"false": set(), "true": everything, "ord": {-1, 0, 1}, "uno": {math.nan}}
    a, b = passmgr.parse("define void @f(double %a, double %b) { ret void }").function("f").arguments
    for known, question, truth in itertools.product(outcomes, outcomes, (True, False)):
        assert outcomes[invert_float_predicate(known)] == everything - outcomes[known]
        possible = outcomes[known] if truth else everything - outcomes[known]
        expected = True if possible <= outcomes[question] else None if possible & outcomes[question] else False
        for asked in FCmp(question, a, b), FCmp(swap_predicate(question), b, a):
            assert implied_by(FCmp(known, a, b), truth, asked) is expected


@pytest.mark.parametrize("cases", [[], [0], [0, 1, 15], [3, 4, 9, 10], list(range(1, 16))])
def test_the_edges_of_a_switch(cases):
    targets = dict(zip(cases, itertools.cycle(["a", "a", "b", "rest"])))
    listed = " ".join(f"i4 {label - 16 * (label > 7)}, label %{to}" for label, to in targets.items())
    function = passmgr.parse(f"""define void @f(i4 %x) {{
      %v = add i4 %x, 2
      switch i4 %v, label %rest [ {listed} ]
      a: ret void
      b: ret void
      rest: ret void
    }}""").function("f")
    [x], entry = function.arguments, function.entry
    inputs = Inputs(x)
    for row, switched in enumerate(inputs[entry.instructions[0]]):
        if switched != POISON:
            [target] = [each for each in entry.successors if each.name == targets.get(switched, "rest")]
            assert row in edge_range(x, entry, target)
            assert all(inputs[op(*fact)][row] == 1 for fact in edge_facts(entry, target))
    assert not cases or not edge_range(x, entry, entry.successors[1]).is_full


@pytest.mark.parametrize(("other", "expected"), [("b", [True, False]), ("a", [None])])
def test_the_edges_of_a_branch_tell_its_condition_unless_they_meet(other, expected):
    text = f"define void @f(i1 %c) {{ br i1 %c, label %a, label %{other}\na: ret void\nb: ret void }}"
    function = passmgr.parse(text).function("f")
    entry = function.entry
    assert [decide(edge_facts(entry, each), function.arguments[0]) for each in entry.successors] == expected
