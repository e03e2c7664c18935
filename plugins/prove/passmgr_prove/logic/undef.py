"""Undef, as variables that are bound within one value: the value is the set of all that they can make of it.

Each use takes its own member of the set. So where two values meet in one operation, `apart` renames the variables that
they share. Names follow from where the undef came from, so unchanged code has the same names on both sides.
"""

from __future__ import annotations

from collections.abc import Collection, Hashable

from passmgr_prove.logic import terms
from passmgr_prove.logic.terms import FALSE, TRUE, Term, const, eq, ite, postorder, substitute


def undef(name: Hashable, width: int, use: int = 0) -> Term:
    return terms.node("undef", width, (), (name, use))


def blurred(bits: Term, mask: Term, noise: Term) -> Term:
    """`bits`, but undef where `mask` is set."""
    if noise.op != "undef" or mask.op == "const":
        return noise if noise.op == "undef" and mask.detail == (1 << mask.width) - 1 else bits ^ (noise & mask)
    return terms.node("blurred", bits.width, (bits, mask, noise))


terms.BUILDERS["blurred"] = lambda old, *args: blurred(*args)
terms.EXPANSIONS["blurred"] = lambda term: term.args[0] ^ (term.args[2] & term.args[1])


def in_order(undefs: Collection[Term]) -> list[Term]:
    return sorted(undefs, key=lambda each: (each.detail[1], each.serial))


def apart(undefs: frozenset[Term], taken: set[Term]) -> dict[Term, Term]:
    """New names for those of `undefs` that are taken. Afterwards all the names in use are taken."""
    clashes, renaming = in_order(undefs & taken), {}
    taken |= undefs
    for old in clashes:
        use = 1
        while (new := undef(old.detail[0], old.width, use)) in taken:
            use += 1
        renaming[old] = new
        taken.add(new)
    return renaming


def settled(term: Term, filler: int = 0) -> Term:
    """One member of the set."""
    return substitute(term, {each: const(each.width, filler) for each in term.undefs}) if term.undefs else term


def possibly(test: Term) -> Term:
    """The same as `test` where any use may make it true, but with two likely cases spelled out."""
    return test | settled(test) | settled(test, -1) if test.undefs else test


def _are_independent(args: tuple[Term, ...]) -> bool:
    return len(args) == 1 or args[0].undefs.isdisjoint(args[1].undefs)


def _telling_parts(term: Term) -> tuple[Term, ...]:
    """The parts of a term that varies just when one of them does."""
    if term.op == "ite":
        return () if term.args[0].undefs else term.args[1:]
    if term.op in ("not", "sext", "concat") or (term.op in ("add", "sub", "xor") and _are_independent(term.args)):
        return term.args
    return ()


def varies(term: Term) -> Term:
    """True, for some value of the variables, just if the set has more than one member."""
    found: dict[Term, Term] = {}
    for each in postorder([term], lambda each: _telling_parts(each) if each.undefs else ()):
        if not each.undefs or each.op == "undef":
            found[each] = terms.truth(each.undefs)
        elif each.op == "blurred" and len(each.undefs) == 1:
            found[each] = ~eq(each.args[1], 0)
        elif not (parts := _telling_parts(each)):
            found[each] = ~eq(each, settled(each)) | ~eq(settled(each, -1), settled(each))
        elif each.op == "ite":
            found[each] = ite(each.args[0], found[parts[0]], found[parts[1]])
        else:
            found[each] = terms.any_of(found[part] for part in parts)
    return found[term]


def is_anything(term: Term) -> Term:
    """A condition under which the set has every value. It may miss cases."""

    def parts(each: Term) -> tuple[Term, ...]:
        return (
            () if not each.undefs or each.op == "sext" else each.args if each.op == "extract" else _telling_parts(each)
        )

    found: dict[Term, Term] = {}
    for each in postorder([term], parts):
        answers = [found[part] for part in parts(each)]
        if each.op == "blurred" and len(each.undefs) == 1:
            found[each] = eq(each.args[1], -1)
        elif not answers:
            found[each] = TRUE if each.op == "undef" else FALSE
        elif each.op == "ite":
            found[each] = ite(each.args[0], *answers)
        elif each.op == "concat":
            found[each] = terms.all_of(answers) if _are_independent(each.args) else FALSE
        else:
            found[each] = terms.any_of(answers)
    return found[term]
