"""Invariants as text. A sum in parentheses wraps as the program's own would; any other is one of whole numbers."""

from __future__ import annotations

from collections.abc import Iterable

from passmgr.analyses import LinearForm, LinearForms
from passmgr.ir import Names
from passmgr_gvn.invariants.claims import Claim, Kind
from passmgr_gvn.invariants.program import Start


def describe(claims: list[Claim], forms: LinearForms[Start], names: Names) -> list[str]:
    """One line for each claim, but for those that another says more strongly."""
    outright = {(claim.parts, claim.signed): claim.limits[0] for claim in claims if not claim.unless}
    lines = [
        _Wording(forms, names, claim.signed).claim(claim)
        for claim in claims
        if not claim.unless or outright.get((claim.parts, claim.signed), claim.limits[0] + 1) > claim.limits[0]
    ]
    return list(dict.fromkeys(lines))


class _Wording:
    def __init__(self, forms: LinearForms[Start], names: Names, signed: bool) -> None:
        self._forms = forms
        self._names = names
        self._signed = signed

    def claim(self, claim: Claim) -> str:
        limit = claim.limits[0]
        if claim.kind is Kind.EQUAL:
            return " == ".join(self._form(form) for _, form in claim.parts)
        constant = sum(factor * form.number(self._signed) for factor, form in claim.parts if not form.terms)
        parts = [(factor, self._form(form)) for factor, form in claim.parts if form.terms]
        unsigned = "" if self._signed else " unsigned"
        if claim.kind is Kind.STRIDE:
            return f"{_sum(parts, constant)} is a multiple of {limit}{unsigned}"
        limit -= constant
        smaller, larger = [part for part in parts if part[0] > 0], [(-k, text) for k, text in parts if k < 0]
        if not smaller:
            text = f"{_sum(larger, 0)} >= {-limit}"
        elif larger and limit == -1:
            text = f"{_sum(smaller, 0)} < {_sum(larger, 0)}"
        else:
            text = f"{_sum(smaller, 0)} <= {_sum(larger, limit)}"
        unless = f" or {' == '.join(map(self._form, claim.unless))}" if claim.unless else ""
        return text + unless + unsigned

    def _form(self, form: LinearForm) -> str:
        if not form.terms:
            return str(form.number(self._signed))
        text = _sum([(factor, self._atom(atom)) for atom, factor in form.terms], form.constant)
        return text if form.atom is not None else f"({text})"

    def _atom(self, atom: int) -> str:
        value = self._forms.atoms[atom]
        return f"start({self._names[value.phi]})" if isinstance(value, Start) else self._names[value]


def _sum(parts: Iterable[tuple[int, str]], constant: int) -> str:
    terms = [(factor, text if abs(factor) == 1 else f"{abs(factor)}*{text}") for factor, text in parts]
    terms.sort(key=lambda term: (term[0] < 0, term[1]))
    if constant or not terms:
        terms.append((constant, str(abs(constant))))
    text = " ".join(f"{'-' if factor < 0 else '+'} {text}" for factor, text in terms)
    return text[2:] if text[0] == "+" else "-" + text[2:]
