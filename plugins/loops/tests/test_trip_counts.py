"""Trip counts, exit values and wrap flags agree with execution: every predicate, small widths, steps that wrap."""

import itertools
import operator
import os
from random import Random

import pytest
from passmgr_loops import Emitter, Evolution

import passmgr
from passmgr.analyses import LoopForest
from passmgr.ir import Builder, DominatorTree
from passmgr.testing.strict import Interpreter
from passmgr.transforms import copy_blocks

ORDERS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
PREDICATES = ["eq", "ne", *(sign + order for sign in "su" for order in ORDERS)]
LOOPS = 300 if os.environ.get("PASSMGR_LONG_TESTS") else 30
LOOP = """
define i{w} @f(i{w} %a, i{w} %b, i{w} %c) {progress} {{
entry:
  %guard = icmp {guard} i{w} {start}, {bound}
  br i1 {entered}, label %before, label %out
before:
  br label %loop
loop:
  %i = phi i{w} [ {start}, %before ], [ %next, %loop ]
  %j = phi i{w} [ %b, %before ], [ %other, %loop ]
  %next = add {flags} i{w} %i, {step}
  %other = add i{w} %j, 3
  %more = icmp {predicate} i{w} {tested}, {bound}
  br i1 %more, label %loop, label %out
out:
  ret i{w} 0
}}
"""


def signed(number, bits):
    return number - (number >> (bits - 1) << bits)


def holds(predicate, left, right, bits):
    if predicate in ("eq", "ne"):
        return (left == right) == (predicate == "eq")
    return ORDERS[predicate[1:]](*(signed(each, bits) if predicate[0] == "s" else each for each in (left, right)))


def counters(shape, start, step, bound):
    """Each value of `%i`. None if the loop never ends, and an empty list if it is not entered or branches on poison."""
    bits, flags, values = shape["w"], shape["flags"], [start]
    if shape["entered"] == "%guard" and not holds(shape["guard"], start, bound, bits):
        return []
    is_poison = False
    while len(values) <= 2 << bits:
        now = values[-1]
        following = (now + step) % (1 << bits)
        wraps = "nuw" in flags and following < now
        wraps |= "nsw" in flags and signed(now, bits) + signed(step, bits) != signed(following, bits)
        if is_poison or (wraps and shape["tested"] == "%next"):
            return []
        if not holds(shape["predicate"], now if shape["tested"] == "%i" else following, bound, bits):
            return values
        values, is_poison = [*values, following], wraps
    return [] if shape["progress"] else None


def as_function(module, evolution, form, name):
    """A function of the same arguments that computes a form."""
    model = module.function("f")
    scratch = model.add_block()
    builder = Builder.at_end(scratch)
    builder.ret(Emitter(evolution, builder).integer(form))
    function = module.add_function(name, model.function_type)
    copy_blocks([scratch], dict(zip(model.arguments, function.arguments, strict=True)), into=function)
    return function


def check(predicate, random):
    """Whether the loop's count was found."""
    bits = random.choice((2, 3, 3, 4, 4, 5))

    def number():
        return random.randrange(1 << bits)

    shape = {
        "w": bits,
        "predicate": predicate,
        "start": random.choice(("%a", number())),
        "bound": random.choice(("%b", "%b", number())),
        "step": random.choice(("%c", 1, (1 << bits) - 1, 2, number(), number())),
        "flags": random.choice(("", "", "nsw", "nuw", "nuw nsw")),
        "tested": random.choice(("%i", "%next")),
        "guard": random.choice((predicate, random.choice(PREDICATES))),
        "entered": random.choice(("%guard", "true")),
        "progress": random.choice(("", "mustprogress")),
    }
    module = passmgr.parse(LOOP.format(**shape))
    function = module.function("f")
    evolution = Evolution(LoopForest(function, DominatorTree.of(function)))
    [loop] = evolution.forest
    i, j = loop.header.phis
    count, flags = evolution.count(loop), evolution.flags(i, loop)
    forms = [count.exact, evolution.exit_value(i, loop), evolution.exit_value(j, loop)] if count.exact else []
    formulas = [as_function(module, evolution, form, "formula") for form in forms]
    interpreter = Interpreter(module)
    ranges = [range(1 << bits) if isinstance(shape[key], str) else [shape[key]] for key in ("start", "bound", "step")]
    inputs = list(itertools.product(*ranges))
    for start, bound, step in random.sample(inputs, min(len(inputs), 40)):
        values = counters(shape, start, step, bound)
        if values is None:
            assert count == (None, None), (shape, start, bound, step)
        elif values:
            taken = len(values) - 1
            assert count.most is None or taken <= count.most, (shape, start, bound, step)
            expected = [taken, values[-1], (bound + 3 * taken) % (1 << bits)][: len(formulas)]
            assert [interpreter.call(each, [start, bound, step]) for each in formulas] == expected, (
                shape,
                start,
                bound,
            )
            for flag, read in (("nsw", lambda each: signed(each, bits)), ("nuw", int)):
                assert flag not in flags or read(values[-1]) == read(start) + signed(step, bits) * taken, (shape, start)
    return count.exact is not None


@pytest.mark.parametrize("predicate", PREDICATES)
def test_counts_and_exit_values_match_execution(predicate):
    random = Random(predicate)
    assert sum(check(predicate, random) for _ in range(LOOPS)) >= (1 if predicate == "eq" else LOOPS // 10)
