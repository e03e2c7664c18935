"""Terms over bit vectors. A truth value is a vector of one bit.

Terms are interned and simplified as they are built. So whatever a pass left alone becomes the same object on both
sides, and most of a proof is settled by `is`, without the solver.
"""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from typing import Any

_NONE: frozenset[Term] = frozenset()
_MOST_UNDEFS = 96


class TooLarge(Exception):
    """The formula has outgrown its budget."""


class Term:
    """`op` applied to `args`. `detail` is the value of a constant, the name of a variable, or the like."""

    __slots__ = ("args", "detail", "op", "serial", "undefs", "width")

    def __init__(self, op: str, width: int, args: tuple[Term, ...], detail: Any, serial: int) -> None:
        self.op, self.width, self.args, self.detail, self.serial = op, width, args, detail, serial
        self.undefs: frozenset[Term] = frozenset((self,)) if op == "undef" else _NONE
        """The variables in it that stand for undef, and so take a new value at each use."""
        for arg in args:
            if arg.undefs and arg.undefs is not self.undefs:
                self.undefs = self.undefs | arg.undefs if self.undefs else arg.undefs

    def __hash__(self) -> int:
        return self.serial  # Not the address, so that sets of terms have one order in every run.

    def __repr__(self) -> str:
        return f"<{self.op}{self.width} {self.detail!r} {[arg.serial for arg in self.args]} #{self.serial}>"

    def __invert__(self) -> Term:
        if self.op == "const":
            return const(self.width, ~self.detail)
        return self.args[0] if self.op == "not" else node("not", self.width, (self,))

    def __and__(self, other: Term | int) -> Term:
        return _and(self, self._like(other))

    def __or__(self, other: Term | int) -> Term:
        return _or(self, self._like(other))

    def __xor__(self, other: Term | int) -> Term:
        return binary("xor", self, self._like(other))

    def __add__(self, other: Term | int) -> Term:
        (a, m), (b, n) = split_offset(self), split_offset(self._like(other))
        base = b if a is None else a if b is None else node("add", self.width, _ordered(a, b))
        return _with_offset(base, const(self.width, m + n))

    def __sub__(self, other: Term | int) -> Term:
        (a, m), (b, n) = split_offset(self), split_offset(self._like(other))
        if a is b or b is None:
            return _with_offset(None if a is b else a, const(self.width, m - n))
        if a is not None and a.op == "add" and b in a.args:
            return a.args[a.args[0] is b] + (m - n)
        return _with_offset(node("sub", self.width, (a or const(self.width, 0), b)), const(self.width, m - n))

    def __mul__(self, other: Term | int) -> Term:
        return binary("mul", self, self._like(other))

    def _like(self, other: Term | int) -> Term:
        return const(self.width, other) if isinstance(other, int) else other

    @property
    def sign(self) -> Term:
        """Its highest bit."""
        return extract(self, self.width - 1, 1)


FALSE, TRUE = Term("const", 1, (), 0, 0), Term("const", 1, (), 1, 1)
_table: dict[Hashable, Term] = {}
_lock = threading.RLock()
_most_terms = 0
_scratch: list[dict[Any, Any]] = [_table]


def scratch() -> dict[Any, Any]:
    """A table about terms, which is emptied when they go."""
    _scratch.append({})
    return _scratch[-1]


@contextmanager
def workspace(most_terms: int) -> Iterator[None]:
    """Terms last for one check, so that no verdict depends on what was checked before."""
    global _most_terms
    with _lock:
        _table.update({("const", 1, (), 0): FALSE, ("const", 1, (), 1): TRUE})
        _most_terms = most_terms
        try:
            yield
        finally:
            for table in _scratch:
                table.clear()


def node(op: str, width: int, args: tuple[Term, ...] = (), detail: Hashable = None) -> Term:
    """The interned term, as it is."""
    key = (op, width, tuple([arg.serial for arg in args]), detail)
    term = _table.get(key)
    if term is None:
        if len(_table) > _most_terms:
            raise TooLarge("the formula is too large")
        term = Term(op, width, args, detail, len(_table))
        if len(term.undefs) > _MOST_UNDEFS and width > 1:
            raise TooLarge("a value depends on too many uses of undef")
        _table[key] = term
    return term


def const(width: int, value: int) -> Term:
    return node("const", width, (), value & (1 << width) - 1)


def truth(value: object) -> Term:
    return TRUE if value else FALSE


def variable(name: Hashable, width: int) -> Term:
    return node("variable", width, (), name)


def apply(name: Hashable, width: int, *args: Term) -> Term:
    """A function of which nothing is known."""
    return node("apply", width, args, (name, width, tuple([arg.width for arg in args])))


def signed(value: int, width: int) -> int:
    return value - (value >> width - 1 << width)


def split_offset(term: Term) -> tuple[Term | None, int]:
    """The term as a base, if it has one, plus a constant."""
    if term.op == "const":
        return None, term.detail
    if term.op == "add" and term.args[1].op == "const":
        return term.args[0], term.args[1].detail
    return term, 0


def _with_offset(base: Term | None, offset: Term) -> Term:
    return offset if base is None else node("add", base.width, (base, offset)) if offset.detail else base


def _ordered(a: Term, b: Term) -> tuple[Term, Term]:
    """A constant comes last."""
    return (b, a) if a.op == "const" or (b.op != "const" and b.serial < a.serial) else (a, b)


def _opposed(a: Term, b: Term) -> bool:
    return (a.op == "not" and a.args[0] is b) or (b.op == "not" and b.args[0] is a)


def _and(a: Term, b: Term) -> Term:
    a, b = _ordered(a, b)
    if b.op == "const":
        if a.op == "const":
            return const(a.width, a.detail & b.detail)
        if b.detail in (0, (1 << a.width) - 1):
            return a if b.detail else b
    if a is b or (b.op == "and" and a in b.args):
        return b
    if _opposed(a, b) or (b.op == "and" and (_opposed(a, b.args[0]) or _opposed(a, b.args[1]))):
        return const(a.width, 0)
    return node("and", a.width, (a, b))


def _or(a: Term, b: Term) -> Term:
    a, b = _ordered(a, b)
    if b.op == "const":
        if a.op == "const":
            return const(a.width, a.detail | b.detail)
        if b.detail in (0, (1 << a.width) - 1):
            return b if b.detail else a
    if a is b or (b.op == "or" and a in b.args):
        return b
    if _opposed(a, b):
        return const(a.width, -1)
    if a.op == b.op == "and":  # The two arms of a branch meet again.
        for i, j in ((0, 0), (0, 1), (1, 0), (1, 1)):
            if a.args[i] is b.args[j] and _opposed(a.args[1 - i], b.args[1 - j]):
                return a.args[i]
    return node("or", a.width, (a, b))


def all_of(terms: Iterable[Term]) -> Term:
    return reduce(_and, dict.fromkeys(terms), TRUE)


def any_of(terms: Iterable[Term]) -> Term:
    return reduce(_or, dict.fromkeys(terms), FALSE)


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1) if b else 1 if a < 0 else -1


# Division by zero gives what SMT-LIB says, so that a model of the solver's is a model here too.
_FOLDS: dict[str, Callable[[int, int, int], int]] = {
    "xor": lambda a, b, n: a ^ b,
    "mul": lambda a, b, n: a * b,
    "udiv": lambda a, b, n: a // b if b else -1,
    "urem": lambda a, b, n: a % b if b else a,
    "sdiv": lambda a, b, n: _quotient(signed(a, n), signed(b, n)),
    "srem": lambda a, b, n: signed(a, n) - _quotient(signed(a, n), signed(b, n)) * signed(b, n),
    "shl": lambda a, b, n: a << min(b, n),
    "lshr": lambda a, b, n: a >> min(b, n),
    "ashr": lambda a, b, n: signed(a, n) >> min(b, n),
    "ult": lambda a, b, n: a < b,
    "slt": lambda a, b, n: signed(a, n) < signed(b, n),
    "umulo": lambda a, b, n: a * b >> n != 0,
    "smulo": lambda a, b, n: not -(1 << n - 1) <= signed(a, n) * signed(b, n) < 1 << n - 1,
}
_TESTS = frozenset(("ult", "slt", "umulo", "smulo"))
_NEUTRAL = {"xor": 0, "mul": 1, "udiv": 1, "shl": 0, "lshr": 0, "ashr": 0}


def binary(op: str, a: Term, b: Term) -> Term:
    """One of SMT-LIB's operations; `umulo` and `smulo` test a product for overflow."""
    width = 1 if op in _TESTS else a.width
    if op in ("xor", "mul", "umulo", "smulo"):
        a, b = _ordered(a, b)
    if b.op == "const":
        if a.op == "const":
            return const(width, _FOLDS[op](a.detail, b.detail, a.width))
        if b.detail == _NEUTRAL.get(op):
            return a
        if op == "xor" and b.detail == (1 << width) - 1:
            return ~a
        if (not b.detail and op in ("mul", "ult", "umulo", "smulo")) or (b.detail == 1 and op == "umulo"):
            return const(width, 0)
        if op == "smulo" and b.detail == 1 and a.width > 1:
            return FALSE
    if a is b and op in ("xor", "ult", "slt"):
        return const(width, 0)
    return node(op, width, (a, b))


def ult(a: Term, b: Term | int) -> Term:
    return binary("ult", a, const(a.width, b) if isinstance(b, int) else b)


def ule(a: Term, b: Term) -> Term:
    return ~binary("ult", b, a)


def slt(a: Term, b: Term) -> Term:
    return binary("slt", a, b)


def eq(a: Term, b: Term | int) -> Term:
    a, b = _ordered(a, const(a.width, b) if isinstance(b, int) else b)
    (base, offset), (other_base, other_offset) = split_offset(a), split_offset(b)
    if base is other_base:
        return truth(offset == other_offset)
    if b.op == "const":
        if a.width == 1:
            return a if b.detail else ~a
        if a.op == "concat" and a.args[0].op == "const":
            high, low = a.args
            return eq(low, b.detail) if b.detail >> low.width == high.detail else FALSE
        if a.op == "ite" and a.args[1].op == a.args[2].op == "const":
            return ite(a.args[0], truth(a.args[1] is b), truth(a.args[2] is b))
    return node("eq", 1, (a, b))


def ite(test: Term, a: Term, b: Term) -> Term:
    if test is TRUE or a is b:
        return a
    if test is FALSE:
        return b
    if test.op == "not":
        test, a, b = test.args[0], b, a
    if a.width == 1 and "const" in (a.op, b.op):
        return test | b if a is TRUE else ~test & b if a is FALSE else ~test | a if b is TRUE else test & a
    if a.op == b.op == "const" and a.detail + b.detail == 1:
        return resize(test if a.detail else ~test, a.width)
    if a.op == "ite" and a.args[0] is test:
        a = a.args[1]
    if b.op == "ite" and b.args[0] is test:
        b = b.args[2]
    return a if a is b else node("ite", a.width, (test, a, b))


def extract(term: Term, low: int, width: int) -> Term:
    """`width` bits, from bit `low` upwards."""
    while width != term.width:
        if term.op == "const":
            return const(width, term.detail >> low)
        if term.op == "extract":
            term, low = term.args[0], low + term.detail
        elif term.op in ("concat", "sext") and low + width <= term.args[-1].width:
            term = term.args[-1]
        elif term.op == "concat" and low >= term.args[1].width:
            term, low = term.args[0], low - term.args[1].width
        else:
            return node("extract", width, (term,), low)
    return term


def concat(high: Term, low: Term) -> Term:
    if high.op == low.op == "const":
        return const(high.width + low.width, high.detail << low.width | low.detail)
    if high.op == low.op == "extract" and high.args == low.args and high.detail == low.detail + low.width:
        return extract(low.args[0], low.detail, high.width + low.width)
    return node("concat", high.width + low.width, (high, low))


def joined(parts: Iterable[Term]) -> Term:
    """The parts side by side, the lowest first."""
    return reduce(lambda low, high: concat(high, low), parts)


def resize(term: Term, width: int, is_signed: bool = False) -> Term:
    if width <= term.width:
        return extract(term, 0, width)
    if not is_signed:
        return concat(const(width - term.width, 0), term)
    return const(width, signed(term.detail, term.width)) if term.op == "const" else node("sext", width, (term,))


BUILDERS: dict[str, Callable[..., Term]] = {
    "not": lambda old, a: ~a,
    "and": lambda old, a, b: _and(a, b),
    "or": lambda old, a, b: _or(a, b),
    "add": lambda old, a, b: operator.add(a, b),
    "sub": lambda old, a, b: operator.sub(a, b),
    "eq": lambda old, a, b: eq(a, b),
    "ite": lambda old, *args: ite(*args),
    "extract": lambda old, a: extract(a, old.detail, old.width),
    "concat": lambda old, a, b: concat(a, b),
    "sext": lambda old, a: resize(a, old.width, True),
    **dict.fromkeys(_FOLDS, lambda old, a, b: binary(old.op, a, b)),
}
"""How to build a term like an old one, of new arguments. Other modules add their operations."""

EXPANSIONS: dict[str, Callable[[Term], Term]] = {}
"""For the operations that are shorthand: the same term in plainer ones."""


def rebuilt(term: Term, args: list[Term]) -> Term:
    if all(map(operator.is_, args, term.args)):
        return term
    builder = BUILDERS.get(term.op)
    return builder(term, *args) if builder else node(term.op, term.width, tuple(args), term.detail)


def postorder(roots: Iterable[Term], parts: Callable[[Term], Iterable[Term]] = lambda term: term.args) -> list[Term]:
    """Each term that `parts` leads to, once, and after its parts."""
    order: list[Term] = []
    seen: set[int] = set()
    stack = [(root, False) for root in roots]
    while stack:
        term, is_done = stack.pop()
        if is_done:
            order.append(term)
        elif term.serial not in seen:
            seen.add(term.serial)
            stack.append((term, True))
            stack += [(part, False) for part in parts(term) if part.serial not in seen]
    return order


def substitute(term: Term, new: Mapping[Term, Term]) -> Term:
    """The term with these variables replaced, all at once."""
    if not new:
        return term
    only_undefs = all(old.op == "undef" for old in new)
    done: dict[Term, Term] = {}
    for each in postorder([term], lambda each: () if only_undefs and each.undefs.isdisjoint(new) else each.args):
        done[each] = new.get(each) or rebuilt(each, [done.get(arg, arg) for arg in each.args])
    return done[term]
