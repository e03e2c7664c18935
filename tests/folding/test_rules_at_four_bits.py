"""Whatever `simplify` answers must refine the instruction, for every input."""

import itertools

import pytest

from passmgr.analyses import is_well_defined
from passmgr.ir import FALSE, I1, TRUE, Call, Freeze, Poison, Select, Undef
from passmgr.ir.folding import invert_predicate, simplify, swap_predicate
from tests.folding.reference import (
    EXTREMES,
    FLAGS,
    I2,
    I3,
    I4,
    I6,
    NUMBERS,
    OPERATIONS,
    POISON,
    PREDICATES,
    UB,
    C,
    Inputs,
    X,
    Y,
    call,
    cast,
    number,
    op,
    refines,
    show,
    terms_of_x,
    terms_of_x_and_y,
)

INTRINSICS = [*EXTREMES, "scmp", "ucmp", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"]
EVERYTHING = [*FLAGS, *PREDICATES, *INTRINSICS]
CONSTANTS = [*NUMBERS, Poison(I4)]
OF_X, OF_X_AND_Y = terms_of_x(), terms_of_x_and_y()
# The second of each pair stands for the same code once its flags have been dropped.
ONE, TWO, THREE = ((Inputs(*each), Inputs(*each, flags=False)) for each in ([X], [X, Y], [X, Y, C]))


def check(instruction, cases, inputs):
    """Try an instruction on each tuple of operands, and return how many were simplified."""
    callee = (instruction.callee,) if isinstance(instruction, Call) else ()
    found = 0
    for case in cases:
        operands = (*case, *callee)
        trusting = simplify(instruction, operands)
        if trusting is None:
            continue
        found += 1
        wary = simplify(instruction, operands, trust_flags=False)
        checks = [(trusting, inputs[0])] if wary is None else [(trusting, inputs[0]), (wary, inputs[1])]
        for answer, each in checks if wary in (None, trusting) else [*checks, (wary, inputs[0])]:
            assert answer.type is instruction.type
            assert refines(each[answer], each.evaluate(instruction, operands)), (
                f"{show(instruction)} of {', '.join(map(show, case))} is not {show(answer)}"
            )
    return found


def both_ways(firsts, seconds):
    return [pair for a in firsts for b in seconds for pair in ((a, b), (b, a))]


@pytest.mark.parametrize(
    ("opcode", "flags"),
    [*OPERATIONS, ("add", "nuw nsw"), ("shl", "nuw nsw"), *((each, "") for each in PREDICATES + INTRINSICS)],
)
def test_constants(opcode, flags):
    instruction = op(opcode, X, Y, flags)
    pairs = list(itertools.product(CONSTANTS, repeat=2))
    check(instruction, pairs, ONE)
    callee = (instruction.callee,) if isinstance(instruction, Call) else ()
    for pair in pairs:
        is_defined = ONE[0].evaluate(instruction, (*pair, *callee))[0] != UB
        assert is_defined == (simplify(instruction, (*pair, *callee)) is not None)


@pytest.mark.parametrize("opcode", EVERYTHING)
def test_an_operation_on_another_and_a_constant(opcode):
    cases = [(term, each) for term in OF_X for each in (X, *NUMBERS)]
    cases += [(each, term) for term in OF_X for each in (X, *(number(n) for n in (0, 3, 15)))]
    assert check(op(opcode, X, Y), cases + both_ways([X], CONSTANTS), ONE)


@pytest.mark.parametrize("opcode", EVERYTHING)
def test_an_operation_on_two_others(opcode):
    assert check(op(opcode, X, Y), itertools.product([*OF_X_AND_Y, number(0)], repeat=2), TWO)


@pytest.mark.parametrize("opcode", ["sub", *PREDICATES])
def test_two_offsets_from_one_value(opcode):
    offsets = [op(each, X, n, flag) for each in ("add", "sub") for flag in ("", "nsw") for n in range(16)]
    assert check(op(opcode, X, Y), itertools.product(offsets, repeat=2), ONE)


@pytest.mark.parametrize("opcode", [each for each in EVERYTHING if not each.endswith("cmp")])  # Those need two bits.
def test_operations_on_conditions(opcode):
    tests = [op(predicate, *pair) for predicate in PREDICATES for pair in ((X, Y), (Y, X))]
    tests += [op("ult", X, Y, "samesign"), op("xor", tests[0], 1), TRUE, FALSE]
    assert check(op(opcode, C, C), itertools.product(tests, repeat=2), TWO)


def test_select():
    inner = [Select(C, X, Y), Select(C, Y, X)]
    conditions = [
        C,
        TRUE,
        FALSE,
        Poison(I1),
        *(op(each, *pair) for each in ("eq", "ne", "ule") for pair in ((X, Y), (Y, X))),
    ]
    arms = [X, Y, number(3), Poison(I4), *inner]
    assert check(Select(C, X, Y), itertools.product(conditions, arms, arms), THREE) > 100
    truths = [C, op("xor", C, 1), op("ult", X, Y), TRUE, FALSE, Poison(I1)]
    assert check(Select(C, C, C), itertools.product(truths, repeat=3), THREE) > 100


@pytest.mark.parametrize(
    ("opcode", "flags"),
    [("trunc", ""), ("trunc", "nuw"), ("trunc", "nsw"), ("zext", ""), ("zext", "nneg"), ("sext", "")],
)
def test_casts(opcode, flags):
    for type in (I1, I2, I3) if opcode == "trunc" else (I6,):
        assert check(cast(opcode, X, type, flags), [(each,) for each in CONSTANTS], ONE) == 17
    for type in (I6,) if opcode == "trunc" else (I1, I2, I3):
        kinds = (
            [("zext", ""), ("zext", "nneg"), ("sext", "")] if type is I6 else [("trunc", f) for f in ("", "nuw", "nsw")]
        )
        inner = [(cast(kind, term, type, flag),) for kind, flag in kinds for term in OF_X]
        assert check(cast(opcode, inner[0][0], I4, flags), inner, ONE)


def test_other_intrinsics():
    singles = [(each,) for each in (*CONSTANTS, *OF_X)]
    for name in ("ctpop", "bitreverse"):
        assert check(call(name, X), singles, ONE) >= 17
    for name, strict in itertools.product(("abs", "ctlz", "cttz"), (TRUE, FALSE)):
        assert check(call(name, X, strict), [(*each, strict) for each in singles], ONE) >= 17
    for name in ("fshl", "fshr"):
        assert check(call(name, X, X, X), itertools.product(CONSTANTS, repeat=3), ONE) == 17**3
        assert check(call(name, X, X, X), itertools.product([X], [Y], NUMBERS), TWO) == 4
    assert check(op("expect", X, 1), [(X, number(1))], ONE)


@pytest.mark.parametrize(("opcode", "flags"), [*OPERATIONS, *((each, "") for each in PREDICATES + INTRINSICS)])
def test_an_undef_operand(opcode, flags):
    """Each number that the answer can be must be one that some choice for undef gives."""
    inputs, undef = ONE[0], Undef(I4)
    for pair in both_ways([undef], [undef, X, *NUMBERS]):
        instruction = op(opcode, *pair, flags)
        assert simplify(instruction, use_undef=False) is None
        answer = simplify(instruction)
        if answer is not None:
            choices = itertools.product(*(NUMBERS if each is undef else [each] for each in pair))
            reached = [set(row) for row in zip(*(inputs.evaluate(instruction, each) for each in choices), strict=True)]
            numbers = range(1 << answer.type.bits)
            for row, possible in enumerate(reached):
                given = set(numbers) if isinstance(answer, Undef) else {inputs[answer][row]}
                assert given <= possible or possible & {POISON, UB}, show(instruction)


def test_an_undef_arm_gives_way_only_to_what_cannot_be_poison():
    assert simplify(Select(C, Undef(I4), X)) is None
    assert simplify(Select(C, Undef(I4), number(3))) is number(3)
    assert simplify(Select(C, Undef(I4), number(3)), use_undef=False) is None
    assert simplify(Select(Undef(I1), X, number(3))) is number(3)


def test_what_is_called_well_defined_is_never_poison():
    frozen = Freeze(X)
    inputs = Inputs(X)
    inputs.columns[frozen] = tuple(0 if each == POISON else each for each in inputs[X])
    defined = list(filter(is_well_defined, (term.clone({X: frozen}) for term in OF_X[1:])))
    assert len(defined) > 100
    assert [show(term) for term in defined if POISON in inputs[term]] == []
    assert all(simplify(Freeze(term)) is term for term in defined)
    assert not any(map(is_well_defined, OF_X))


@pytest.mark.parametrize("predicate", PREDICATES)
def test_swapped_and_inverted_predicates(predicate):
    inputs = TWO[0]
    assert inputs[op(swap_predicate(predicate), Y, X)] == inputs[op(predicate, X, Y)]
    assert inputs[op(invert_predicate(predicate), X, Y)] == inputs[op("xor", op(predicate, X, Y), 1)]
