"""Find inputs on which the target goes wrong whatever the source chooses.

That is a formula with two kinds of quantifier. It is solved by instantiation, guided by counterexamples: guess inputs
that defeat the choices tried so far; ask whether some other choice saves the source; if one does, try that too.
"""

from __future__ import annotations

from passmgr_prove.comparison import Comparison
from passmgr_prove.logic import terms
from passmgr_prove.logic.solver import Model, OutOfBudget, solve
from passmgr_prove.logic.terms import Term, all_of, any_of, const, postorder, substitute

_MOST_ROUNDS = 16
_Choices = dict[Term, Term]


class Search:
    """`claim` must hold for all values of the source's variables, and `facts` for some.

    The order is: inputs and the target's choices; the source's choices; the byte that is probed and the target's uses
    of undef; the source's uses of undef. So each of the source's choices gets its own copy of the third group.
    """

    def __init__(self, comparison: Comparison, facts: Term, claim: Term, steps: int) -> None:
        self._facts, self._claim, self._steps = facts, claim, steps
        world, hints = comparison.world, comparison.source.chooser.hints
        parts = postorder([claim])
        self._choices = [term for term in parts if term in hints]
        self._undefs = [term for term in parts if term in comparison.source_variables]
        late = {term for term in parts if term.op == "undef" and term not in comparison.source_variables}
        self._late = sorted(late | {world.probe, world.outer_probe.args[0]}, key=lambda term: term.serial)
        self._early = _candidates(comparison, {*self._choices, *self._undefs, *self._late})
        self._all = _candidates(comparison, {*self._choices, *self._undefs})
        sizes = [block.size for block in comparison.source.allocas if block.size is not None]
        if any(term in hints for term in postorder([*sizes, *(part for view in world.views for part in view)])):
            raise OutOfBudget("memory that a call reads depends on a choice of the source")
        self._first_undefs = {}
        for own in self._undefs:
            shared = comparison.source_variables[own]
            first_use = terms.node("undef", own.width, (), (shared.detail[0], 0))
            self._first_undefs[own] = next((each for each in (shared, first_use) if each in late), const(own.width, 0))
        self._copies: dict[tuple[Term, ...], _Choices] = {}
        self._instances: list[Term] = []
        self._instantiate({each: hints[each] for each in self._choices}, self._first_undefs)

    def _instantiate(self, choices: _Choices, undefs: _Choices) -> bool:
        key, number = tuple(choices.values()), len(self._copies)
        if key not in self._copies:
            self._copies[key] = {
                each: terms.variable(("copy", number, each.serial), each.width) for each in self._late if number
            }
        instance = substitute(substitute(self._claim, choices | undefs), self._copies[key])
        is_new = instance not in self._instances
        self._instances.append(instance)
        return is_new

    def run(self, wish: Term = terms.TRUE, rounds: int = _MOST_ROUNDS) -> Model | None:
        """A counterexample, if there is one that also meets the `wish`. Raises `OutOfBudget`."""
        for _ in range(rounds):
            model = solve(self._facts & wish & all_of(self._instances), self._steps)
            if model is None or not (self._choices or self._undefs):
                return model
            if not self._find_escape(model):
                return model.updated(
                    {each: model[term] for each, term in zip(self._choices, next(iter(self._copies)), strict=True)}
                )
        raise OutOfBudget("the source has too many choices to try, of undef, freeze or NaN")

    def _find_escape(self, model: Model) -> bool:
        """Look for a choice that saves the source on these inputs, and add it to those that are tried."""
        claims, views = [], []
        for number, copy in enumerate(self._copies.values()):
            view = model.updated({each: model[new] for each, new in copy.items()})
            own = {each: terms.variable(("escape", number, each.serial), each.width) for each in self._undefs}
            claims.append(substitute(view.leaving(self._claim, {*self._choices, *self._undefs}), own))
            views.append((view, own))
        escape = solve(~any_of(claims), self._steps)
        if escape is None:
            return False
        for early, every in ((self._early, self._all), ([], [])):  # A term of that value says more than the number.
            choices = {each: _like(escape[each], each.width, early, model) for each in self._choices}
            known = next((i for i, key in enumerate(self._copies) if key == tuple(choices.values())), None)
            view, own = views[known or 0]
            undefs = {each: _like(escape[own[each]], each.width, every, view) for each in self._undefs}
            if self._instantiate(choices, self._first_undefs if known is None else undefs):
                break
        return True


def _candidates(comparison: Comparison, forbidden: set[Term]) -> list[Term]:
    """What a choice of the source may have to equal: what the target computes, and the inputs."""
    lanes = [lane for failure in comparison.failures for lane in failure.new]
    lanes += [lane for step in comparison.target.steps[:200] for lane in step.value]
    lanes += [lane for value in comparison.world.arguments for lane in value]
    roots = list(dict.fromkeys(lane.bits for lane in lanes))
    parts = postorder(roots)
    tainted: set[Term] = set()
    for term in parts:
        if term in forbidden or not tainted.isdisjoint(term.args):
            tainted.add(term)
    leaves = [term for term in parts if term.op in ("variable", "undef")]
    return [term for term in dict.fromkeys([*roots, *leaves]) if term not in tainted and term.op != "const"]


def _like(value: int, width: int, candidates: list[Term], model: Model) -> Term:
    return next((each for each in candidates if each.width == width and model[each] == value), const(width, value))
