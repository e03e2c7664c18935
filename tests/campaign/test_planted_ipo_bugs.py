"""Generated families catch a mistake in each whole-program pass."""

import pytest
from passmgr_ipo import argpromotion, deadargelim, globaldce, internalize, ipsccp, tailcallelim
from passmgr_ipo.attributes import effects, function_attrs, library
from passmgr_ipo.globalopt import constructors, variables
from passmgr_ipo.inlining import frame, unwinding

from campaign import checks, families
from campaign.cases import Case, Fault
from campaign.kinds import KINDS
from passmgr.ir import Ret


def _passes_the_original(call, parameter, type):
    return call.arguments[parameter.index]


def _keeps_the_first_constant(self, cell, new, lower=ipsccp._Solver._lower):
    if new is ipsccp._VARYING or not self.constant(cell):
        lower(self, cell, new)


def _takes_a_return_for_no_use(value, user, destinations=deadargelim._destinations):
    return () if isinstance(user, Ret) else destinations(value, user)


def _forgets_that_constructors_are_roots(item, is_discardable=globaldce.is_discardable):
    return item.linkage == "appending" or is_discardable(item)


def _drops_any_body(self, module, analyses):
    for function in module.definitions:
        if function.linkage == "linkonce_odr":
            function.delete_body()


def _reads_the_first_contents(self, pointer, locate=constructors._Machine._locate):
    variable, contents, _ = locate(self, pointer)
    return variable, contents, 0


BUGS = {
    "a byval argument is not copied": (
        "inline",
        [(frame, "copy_byval", _passes_the_original), (frame, "_mark", lambda *_: None)],
    ),
    "an inlined pad lacks the outer clauses": (
        "inline<threshold=1000>",
        [(unwinding, "_add_clauses", lambda *_: None)],
    ),
    "an inlined call bypasses the pad": ("always-inline", [(unwinding, "_may_become_invoke", lambda _: False)]),
    "accesses have no effect": ("function-attrs,dce", [(effects, "_with_access", lambda effects, *_: effects)]),
    "nothing throws": ("function-attrs", [(function_attrs, "_shared_attributes", lambda _: ["nounwind"])]),
    "strlen reads nothing": (
        "inferattrs,gvn",
        [(library, "_KNOWN", {"strlen": ("i:r", "nounwind willreturn memory(none)")})],
    ),
    "the first constant wins": ("ipsccp", [(ipsccp._Solver, "_lower", _keeps_the_first_constant)]),
    "what is returned is dead": ("deadargelim", [(deadargelim, "_destinations", _takes_a_return_for_no_use)]),
    "a load rises above a store": ("argpromotion", [(argpromotion, "_may_clobber", lambda _: False)]),
    "any store keeps the initial value": ("globalopt", [(variables, "_stores_initial_value", lambda *_: True)]),
    "a constructor's offsets are lost": ("globalopt", [(constructors._Machine, "_locate", _reads_the_first_contents)]),
    "constructors are dead": ("globaldce", [(globaldce, "is_discardable", _forgets_that_constructors_are_roots)]),
    "needed bodies go": ("elim-avail-extern", [(globaldce.EliminateAvailableExternally, "run", _drops_any_body)]),
    "main is internal": ("internalize,globaldce", [(internalize, "_ALWAYS_PUBLIC", frozenset())]),
    "subtraction is associative": ("tailcallelim", [(tailcallelim, "_IDENTITIES", {"sub": 0})]),
    "no call reaches a slot": (
        "tailcallelim",
        [(tailcallelim, "_calls_outside_frame", lambda _, calls: [each for each in calls if each.opcode == "call"])],
    ),
}


@pytest.mark.parametrize("bug", BUGS)
def test_the_bug_is_caught(bug, monkeypatch):
    pipeline, patches = BUGS[bug]
    for patch in patches:
        monkeypatch.setattr(*patch)
    kind = KINDS["families"]
    for start in range(0, 400, 4):
        case = Case("families", families.program(0, range(start, start + 4)), pipeline)
        try:
            kind.check(case)
        except Fault as fault:
            assert "failed" not in fault.symptom, fault
            monkeypatch.undo()
            checks.behaves_the_same(case)
            return
    pytest.fail("no family shows the bug")
