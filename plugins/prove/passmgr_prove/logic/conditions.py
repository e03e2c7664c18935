"""The conditions of paths, kept as ordered decision diagrams.

Two ways to branch on the same tests then give the very same term, so a pass that only reshapes control flow leaves the
solver little to do. The newest test is at the top, which makes it cheap to extend a path.
"""

from __future__ import annotations

from passmgr_prove.logic import terms
from passmgr_prove.logic.terms import FALSE, TRUE, Term

_MOST_STEPS = 2000
_CONNECTIVES = ("not", "and", "or", "xor", "ite")
_Question = tuple[Term, Term, Term | None]

_branches: dict[Term, tuple[Term, Term, Term]] = terms.scratch()
"""For each diagram: its top test, and the diagrams for when that holds and when it does not."""
_diagrams: dict[Term, Term] = terms.scratch()
_answers: dict[_Question, Term] = terms.scratch()


def both(a: Term, b: Term) -> Term:
    return _choose(_diagram(b), _diagram(a), FALSE)


def either(a: Term, b: Term) -> Term:
    return _choose(_diagram(a), TRUE, _diagram(b))


def select(test: Term, given: Term) -> tuple[Term, bool]:
    """A simple term that is `test` wherever `given` holds; and whether it is the opposite instead.

    This is the restriction of Coudert and Madre. Of a test and its opposite, the same one is always picked.
    """
    result = low = _solve((_diagram(test), _diagram(given), None)) or _diagram(test)
    while low in _branches:
        low = _branches[low][2]
    return (_choose(result, FALSE, TRUE), True) if low is TRUE else (result, False)


def _diagram(root: Term) -> Term:
    def parts(term: Term) -> tuple[Term, ...]:
        return term.args if term.op in _CONNECTIVES and term not in _diagrams else ()

    for term in () if root in _diagrams else terms.postorder([root], parts):
        if term in _diagrams:
            continue
        args = [_diagrams[part] for part in parts(term)]
        if not args:
            _diagrams[term] = _as_test(term)
        elif term.op == "xor":
            _diagrams[term] = _choose(args[0], _choose(args[1], FALSE, TRUE), args[1])
        else:
            arms = {"not": (FALSE, TRUE), "and": (args[-1], FALSE), "or": (TRUE, args[-1])}.get(term.op, args[1:])
            _diagrams[term] = _choose(args[0], *arms)
    return _diagrams[root]


def _as_test(term: Term) -> Term:
    if term.op != "const":
        _branches.setdefault(term, (term, TRUE, FALSE))
    return _diagrams.setdefault(term, term)


def _choose(test: Term, a: Term, b: Term) -> Term:
    """A diagram that would be too large becomes a test of its own."""
    return _solve((test, a, b)) or _as_test(terms.ite(test, a, b))


def _solve(root: _Question) -> Term | None:
    """If-then-else of three diagrams; or with None for the third, the first restricted to the second."""
    work = [root]
    for _ in range(_MOST_STEPS):
        if not work:
            return _answers[root]
        question = work[-1]
        answer = _answers.get(question) or _trivially(*question)
        if answer is None:
            top = max((_branches[part][0] for part in question if part in _branches), key=lambda test: test.serial)
            halves = [_half(question, top, 1), _half(question, top, 2)]
            if question[2] is None:
                halves = [half for half in halves if half[1] is not FALSE]
            if missing := [half for half in halves if half not in _answers]:
                work += missing
                continue
            high, low = _answers[halves[0]], _answers[halves[-1]]
            answer = terms.ite(top, high, low)
            if high is not low and answer.op != "const":
                _branches.setdefault(answer, (top, high, low))
                _diagrams[answer] = answer
        _answers[work.pop()] = answer
    return None


def _trivially(test: Term, a: Term, b: Term | None) -> Term | None:
    if b is None:
        return test if test.op == "const" or a.op == "const" else TRUE if test is a else None
    return a if test is TRUE or a is b else b if test is FALSE else test if a is TRUE and b is FALSE else None


def _half(question: _Question, top: Term, index: int) -> _Question:
    def part(term: Term) -> Term:
        branches = _branches.get(term)
        return branches[index] if branches is not None and branches[0] is top else term

    test, a, b = question
    return part(test), part(a), b and part(b)
