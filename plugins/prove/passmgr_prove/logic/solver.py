"""Asking bitwuzla, within a budget that is counted in its own steps so that a verdict repeats."""

from __future__ import annotations

import time
from collections.abc import Collection, Hashable
from typing import Any

import bitwuzla
from bitwuzla import Kind

from passmgr_prove.logic import floats, terms
from passmgr_prove.logic.terms import EXPANSIONS, FALSE, TRUE, Term, const, postorder

_LOGIC = {"not": Kind.NOT, "and": Kind.AND, "or": Kind.OR, "xor": Kind.XOR}
_TESTS = {"ult": Kind.BV_ULT, "slt": Kind.BV_SLT, "umulo": Kind.BV_UMUL_OVERFLOW, "smulo": Kind.BV_SMUL_OVERFLOW}
_ARITHMETIC = {name: Kind[f"BV_{name.upper()}"] for name in (*_LOGIC, "add", "sub", "mul", "concat", "shl", "ashr")}
_ARITHMETIC |= {"lshr": Kind.BV_SHR, "udiv": Kind.BV_UDIV, "urem": Kind.BV_UREM}
_ARITHMETIC |= {"sdiv": Kind.BV_SDIV, "srem": Kind.BV_SREM}
_LARGE_FORMULA = 5000
_SMALL_FORMULA = 600
"""A step takes longer in a formula with more terms than this, so there it counts for more."""
_SECONDS_PER_STEP = 0.003
"""The backstop, in processor time. A step takes far less, except where the solver does not stop to count."""


class OutOfBudget(Exception):
    """The solver was stopped."""


def span(name: str, unit: int, count: int, *args: Term) -> Term:
    """An unknown function of `unit` bits at `count` addresses, from the last argument upwards."""
    return terms.node("span", unit * count, args, (name, unit)) if count > 1 else terms.apply(name, unit, *args)


def _expand_span(term: Term) -> Term:
    (name, unit), (*args, address) = term.detail, term.args
    return terms.joined(terms.apply(name, unit, *args, address + index) for index in range(term.width // unit))


EXPANSIONS["span"] = _expand_span


class Model:
    """Values for variables and unknown functions. Whatever the solver had no need of is zero."""

    def __init__(self) -> None:
        self.variables: dict[Term, int] = {}
        self.functions: dict[Hashable, dict[tuple[int, ...], int]] = {}
        self._known: dict[Term, Term] = {}

    def __getitem__(self, term: Term) -> int:
        return int(self._fill(term, (), self._known).detail)

    def leaving(self, term: Term, free: Collection[Term]) -> Term:
        """The term with all but the `free` variables filled in."""
        return self._fill(term, free, {})

    def updated(self, values: dict[Term, int]) -> Model:
        """A copy in which these variables have other values."""
        model = Model()
        model.variables, model.functions = self.variables | values, self.functions
        return model

    def _fill(self, root: Term, free: Collection[Term], done: dict[Term, Term]) -> Term:
        for term in postorder([root], lambda term: () if term in done else _parts(term, False)):
            if term in done:
                continue
            args = [done[part] for part in _parts(term, False)]
            if term.op in ("variable", "undef"):
                done[term] = term if term in free else const(term.width, self.variables.get(term, 0))
            elif term.op == "apply":
                done[term] = self._look_up(term, args)
            else:
                done[term] = args[0] if term.op in EXPANSIONS else terms.rebuilt(term, args)
        return done[root]

    def _look_up(self, term: Term, args: list[Term]) -> Term:
        table, result = self.functions.get(term.detail, {}), const(term.width, 0)
        if all(arg.op == "const" for arg in args):
            return const(term.width, table.get(tuple([arg.detail for arg in args]), 0))
        for point, value in table.items():
            result = terms.ite(terms.all_of(map(terms.eq, args, point)), const(term.width, value), result)
        return result


def _parts(term: Term, is_coarse: bool) -> tuple[Term, ...]:
    if term.op not in EXPANSIONS or (is_coarse and term.op == "span"):
        return term.args
    return (EXPANSIONS[term.op](term),)


def largest_formula(steps: int) -> int:
    """The most terms that a budget allows. The solver counts no steps while it prepares a formula."""
    return max(_LARGE_FORMULA, steps // 2)


def may_hold(formula: Term, steps: int) -> bool:
    """False only if it cannot hold. Wide reads and rounding are taken for unknown functions, which is quick."""
    if formula is FALSE or formula is TRUE:
        return formula is TRUE
    try:
        return _Query(formula, True, steps).is_satisfiable()
    except OutOfBudget:
        return True


def solve(formula: Term, steps: int) -> Model | None:
    """A model, or None if there is none. Raises `OutOfBudget`."""
    if formula is FALSE or formula is TRUE:
        return Model() if formula is TRUE else None
    query = _Query(formula, False, steps)
    return query.model() if query.is_satisfiable() else None


class _Query:
    """One formula, in a solver of its own. A term of one bit is a Boolean there."""

    def __init__(self, formula: Term, is_coarse: bool, steps: int) -> None:
        self._steps = steps
        self._manager, self._is_coarse = bitwuzla.TermManager(), is_coarse
        options = bitwuzla.Options()
        options.set(bitwuzla.Option.PRODUCE_MODELS, not is_coarse)
        self._solver = bitwuzla.Bitwuzla(self._manager, options)
        self._make = self._manager.mk_term
        self._functions: dict[Hashable, Any] = {}
        self._lowered: dict[Term, Any] = {}
        self._one, self._zero = (self._value(1, bit) for bit in (1, 0))
        parts = postorder([formula], lambda term: _parts(term, is_coarse))
        if len(parts) > largest_formula(steps):
            raise OutOfBudget("the formula is too large for the budget")
        for term in parts:
            self._lowered[term] = self._lower(term)
        self._solver.assert_formula(self._lowered[formula])

    def is_satisfiable(self) -> bool:
        steps = self._steps
        left = steps * _SMALL_FORMULA // max(_SMALL_FORMULA, len(self._lowered))
        deadline = time.process_time() + max(10.0, steps * _SECONDS_PER_STEP)

        def is_spent() -> bool:
            nonlocal left
            left -= 1
            return left < 0 or time.process_time() > deadline

        self._solver.configure_terminator(is_spent)
        result = self._solver.check_sat()
        if result == bitwuzla.Result.UNKNOWN:
            raise OutOfBudget(f"the solver used up its {'budget' if left < 0 else 'time'}")
        return bool(result == bitwuzla.Result.SAT)

    def model(self) -> Model:
        model = Model()
        for term in self._lowered:
            if term.op in ("variable", "undef"):
                model.variables[term] = self._read(term)
            elif term.op == "apply":
                model.functions.setdefault(term.detail, {})[tuple(map(self._read, term.args))] = self._read(term)
        return model

    def _read(self, term: Term) -> int:
        value = self._solver.get_value(self._lowered[term])
        return int(value.value()) if term.width == 1 else int(value.value(2), 2)

    def _value(self, width: int, value: int) -> Any:
        return self._manager.mk_bv_value(self._manager.mk_bv_sort(width), f"{value:x}", 16)

    def _sort(self, width: int) -> Any:
        return self._manager.mk_bool_sort() if width == 1 else self._manager.mk_bv_sort(width)

    def _vectors(self, term: Term) -> list[Any]:
        lowered = self._lowered
        return [
            self._make(Kind.ITE, [lowered[arg], self._one, self._zero]) if arg.width == 1 else lowered[arg]
            for arg in term.args
        ]

    def _lower(self, term: Term) -> Any:
        op, width, make, manager = term.op, term.width, self._make, self._manager
        args = [self._lowered[part] for part in _parts(term, self._is_coarse)]
        if op == "const":
            return (
                self._value(width, term.detail)
                if width > 1
                else manager.mk_true()
                if term.detail
                else manager.mk_false()
            )
        if op in ("variable", "undef") or (op == "apply" and not args):
            return manager.mk_const(self._sort(width))
        if op == "apply" or (self._is_coarse and op in ("span", "float")):
            key = (op, width, term.detail, tuple([arg.width for arg in term.args]))
            if key not in self._functions:
                sorts = [self._sort(arg.width) for arg in term.args]
                self._functions[key] = manager.mk_const(manager.mk_fun_sort(sorts, self._sort(width)))
            return make(Kind.APPLY, [self._functions[key], *args])
        if op in EXPANSIONS:
            return args[0]
        if op in ("ite", "eq") or (width == 1 and op in _LOGIC):
            return make(Kind.ITE if op == "ite" else Kind.EQUAL if op == "eq" else _LOGIC[op], args)
        if op in _TESTS:
            return make(_TESTS[op], self._vectors(term))
        vector = self._lower_vector(term, self._vectors(term))
        return vector if width > 1 else make(Kind.EQUAL, [vector, self._one])

    def _lower_vector(self, term: Term, args: list[Any]) -> Any:
        if term.op == "extract":
            return self._make(Kind.BV_EXTRACT, args, [term.detail + term.width - 1, term.detail])
        if term.op == "sext":
            return self._make(Kind.BV_SIGN_EXTEND, args, [term.width - term.args[0].width])
        if term.op != "float":
            return self._make(_ARITHMETIC[term.op], args)
        result, target = floats.lowered(self._manager, term, args), term.detail[2]
        if isinstance(target, int):
            return result
        bits = self._manager.mk_const(self._sort(term.width))  # SMT-LIB has no way from a number to its bits.
        self._solver.assert_formula(self._make(Kind.EQUAL, [floats.from_bits(self._manager, bits, target), result]))
        return bits
