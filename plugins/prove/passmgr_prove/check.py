"""Decide whether one function refines another, and say no more than is known."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, replace
from typing import Literal

from passmgr import ir
from passmgr_prove import explanation, realism, replay
from passmgr_prove.comparison import Comparison
from passmgr_prove.logic import terms
from passmgr_prove.logic.solver import Model, OutOfBudget, largest_formula, may_hold
from passmgr_prove.logic.terms import FALSE, TooLarge, any_of
from passmgr_prove.model.library import MOST_BYTES
from passmgr_prove.model.values import NotModelled
from passmgr_prove.model.world import Setting
from passmgr_prove.options import DEFAULT_BUDGET, DEFAULT_TURNS
from passmgr_prove.search import Search

_TERMS_PER_STEP = 5
_LEAST_TERMS = 50_000
_SMALL_FUNCTION = 40
_DEEP_TURNS = 34


@dataclass(frozen=True)
class Result:
    """What is known of a change.

    Attributes:
        verdict: `correct` for every input, `bounded` if that is so within a limit, `wrong`, or `unknown`.
        reason: The limit, where the two sides part, or why nothing is known. Empty if it is correct.
        counterexample: For a wrong change, the inputs and what each side does with them.
    """

    verdict: Literal["correct", "bounded", "wrong", "unknown"]
    reason: str = ""
    counterexample: str = ""

    @property
    def explanation(self) -> str:
        """The reason, and then any counterexample."""
        return f"{self.reason}\n\n{self.counterexample}" if self.counterexample else self.reason


def prove(
    before: ir.Function, after: ir.Function, *, turns: int = DEFAULT_TURNS, budget: int = DEFAULT_BUDGET
) -> Result:
    """Check that `after` refines `before`. Both must be valid definitions, and neither is changed.

    Loops may go round `turns` times, and each question to the solver may take `budget` steps.
    """
    if before.is_declaration or after.is_declaration:
        return Result("unknown", "there is no body to compare")
    if _is_unchanged(before, after):
        return Result("correct")
    with terms.workspace(max(_LEAST_TERMS, _TERMS_PER_STEP * budget)):
        try:
            return _Check(before, after, budget).run(turns)
        except NotModelled as error:
            return Result("unknown", f"{error} is not modelled")
        except (OutOfBudget, TooLarge) as error:
            return Result("unknown", str(error))


def _is_unchanged(before: ir.Function, after: ir.Function) -> bool:
    """Within one module, the same text means the same, whatever the function is called."""
    if before.module is not after.module:
        return False
    old, new = (
        str(each).strip().replace(f"{each.text}(", "@(", 1).rpartition("define ")[2] for each in (before, after)
    )
    return old == new and all(str(each).count("define ") == 1 for each in (before, after))


class _Check:
    def __init__(self, source: ir.Function, target: ir.Function, budget: int) -> None:
        self._source, self._target, self._budget = source, target, budget

    def _compare(self, setting: Setting) -> Comparison:
        return Comparison(self._source, self._target, setting)

    def run(self, turns: int) -> Result:
        result = self.within(turns)
        size = sum(len(block.instructions) for each in (self._source, self._target) for block in each.blocks)
        if result.verdict == "bounded" and "turn" in result.reason and size <= _SMALL_FUNCTION and turns < _DEEP_TURNS:
            # A small loop can be followed as far as one over 32 bits goes.
            with contextlib.suppress(OutOfBudget, TooLarge):
                deeper = _Check(self._source, self._target, self._budget // 4).within(_DEEP_TURNS)
                if deeper.verdict in ("correct", "wrong"):
                    return deeper
        return result

    def within(self, turns: int) -> Result:
        """Try a quick proof. Then search without undef, which is where most counterexamples are; and last with it."""
        with contextlib.suppress(TooLarge):
            quick = self._compare(Setting(turns, has_undef=True, shares_choices=True))
            wrong = quick.goes_wrong()
            if len(terms.postorder([wrong])) > largest_formula(self._budget):  # The search would need a larger one.
                raise OutOfBudget("the formula is too large for the budget")
            if wrong is FALSE or not may_hold(wrong & quick.facts(), self._budget):
                return self._proved(quick)
        setting = Setting(turns, has_undef=False)
        plain = self._search(setting)
        if plain.verdict == "unknown" and "budget" not in plain.reason and self._has_calls():
            with contextlib.suppress(OutOfBudget, TooLarge, NotModelled):
                if (followed := self._search(replace(setting, follows_calls=True))).verdict == "wrong":
                    return followed
        if plain.verdict in ("wrong", "unknown"):
            return plain
        with contextlib.suppress(OutOfBudget, TooLarge):
            if (full := self._search(replace(setting, has_undef=True))).verdict != "unknown":
                return full
        return Result("bounded", f"{plain.reason}, and no input is undef" if plain.reason else "no input is undef")

    def _has_calls(self) -> bool:
        return any(isinstance(each, ir.CallBase) and not each.intrinsic for each in self._source.instructions())

    def _proved(self, comparison: Comparison) -> Result:
        unfinished = comparison.unfinished()
        if unfinished is FALSE or not may_hold(unfinished, self._budget // 8):
            return Result("correct")
        turns = comparison.world.setting.turns
        limit = f"no loop takes more than {turns} turn{'s' * (turns != 1)}"
        if comparison.source.reads_far or comparison.target.reads_far:
            limit += f" and the C library reads no more than {MOST_BYTES} bytes"
        return Result("bounded", limit)

    def _search(self, setting: Setting) -> Result:
        comparison = self._compare(setting)
        wrong = comparison.goes_wrong()
        if wrong is FALSE:
            return self._proved(comparison)
        facts = comparison.facts() & realism.further_facts(comparison)
        model = Search(comparison, facts, wrong, self._budget).run()
        if model is None:
            return self._proved(comparison)
        doubts = realism.doubts(comparison)
        search = Search(comparison, facts, wrong & ~any_of(doubts), self._budget)
        reason = next((reason for when, reason in doubts.items() if model[when]), "the model allows more than LangRef")
        try:
            real = search.run()
        except OutOfBudget:
            real = None
        if real is None:
            return Result("unknown", reason)
        return self._refuted(comparison, _simplest(search, comparison, real))

    def _refuted(self, comparison: Comparison, model: Model) -> Result:
        outcome = replay.replay(comparison, model)
        if outcome is False:
            return Result("unknown", "the solver's counterexample did not hold when it was run")
        reason, story = explanation.explain(comparison, model)
        return Result("wrong", reason, story + "\n\nThe interpreter ran both and saw the difference." * bool(outcome))


def _simplest(search: Search, comparison: Comparison, model: Model) -> Model:
    """Grant as many wishes for a plain counterexample as can be granted."""
    granted = terms.TRUE
    for wish in explanation.wishes(comparison):
        with contextlib.suppress(OutOfBudget):
            if (better := model if model[wish] else search.run(granted & wish, rounds=4)) is not None:
                model, granted = better, granted & wish
    return model
