"""IEEE 754 on bit patterns. Tests and comparisons are plain bit vectors; only rounding needs the solver's theory."""

from __future__ import annotations

from typing import Any, NamedTuple

import bitwuzla
from bitwuzla import Kind

from passmgr_prove.logic import terms
from passmgr_prove.logic.terms import Term, const, eq, extract, ite, ult


class Format(NamedTuple):
    """The widths of the exponent and of the stored part of the significand."""

    exponent: int
    fraction: int

    @property
    def width(self) -> int:
        return 1 + self.exponent + self.fraction

    @property
    def infinity(self) -> int:
        return (1 << self.exponent) - 1 << self.fraction

    @property
    def quiet_bit(self) -> int:
        return 1 << self.fraction - 1

    def power_of_two(self, power: int) -> Term:
        """Infinity if it is too large."""
        return const(self.width, min(power + (1 << self.exponent - 1) - 1 << self.fraction, self.infinity))

    def is_nan(self, x: Term) -> Term:
        return ult(const(self.width - 1, self.infinity), magnitude(x))

    def is_signaling(self, x: Term) -> Term:
        return self.is_nan(x) & ~extract(x, self.fraction - 1, 1)

    def is_infinite(self, x: Term) -> Term:
        return eq(magnitude(x), self.infinity)

    def is_in_class(self, x: Term, mask: int) -> Term:
        """As `llvm.is.fpclass` numbers the classes."""
        zero, tiny = is_zero(x), ult(magnitude(x), 1 << self.fraction)
        sizes = [zero, tiny & ~zero, ~tiny & ult(magnitude(x), self.infinity), self.is_infinite(x)]
        classes = [self.is_signaling(x), self.is_nan(x) & ~self.is_signaling(x)]
        classes += [size & x.sign for size in reversed(sizes)] + [size & ~x.sign for size in sizes]
        return terms.any_of(each for index, each in enumerate(classes) if mask >> index & 1)


def magnitude(x: Term) -> Term:
    return extract(x, 0, x.width - 1)


def with_sign(x: Term, sign: Term) -> Term:
    return terms.concat(sign, magnitude(x))


def is_zero(x: Term) -> Term:
    return eq(magnitude(x), 0)


def comes_before(x: Term, y: Term) -> Term:
    """For numbers, with -0.0 before +0.0."""
    return ite(x.sign, ~y.sign | ult(magnitude(y), magnitude(x)), ~y.sign & ult(magnitude(x), magnitude(y)))


def rounded(name: str, source: Format | None, target: Format | int, mode: str, *args: Term) -> Term:
    """An operation that rounds. No source format, or a width for the target, means an integer. Any NaN may come out."""
    if name in ("add", "mul"):
        args = tuple(sorted(args, key=lambda arg: arg.serial))
    term = terms.node("float", target if isinstance(target, int) else target.width, args, (name, source, target, mode))
    return _evaluated(term) if all(arg.op == "const" for arg in args) else term


terms.BUILDERS["float"] = lambda old, *args: rounded(*old.detail, *args)

_KINDS = {
    "add": Kind.FP_ADD,
    "mul": Kind.FP_MUL,
    "div": Kind.FP_DIV,
    "fma": Kind.FP_FMA,
    "sqrt": Kind.FP_SQRT,
    "integral": Kind.FP_RTI,
    "convert": Kind.FP_TO_FP_FROM_FP,
    "sitofp": Kind.FP_TO_FP_FROM_SBV,
    "uitofp": Kind.FP_TO_FP_FROM_UBV,
    "fptosi": Kind.FP_TO_SBV,
    "fptoui": Kind.FP_TO_UBV,
}


def from_bits(manager: Any, bits: Any, format: Format) -> Any:
    """The solver's number with these bits."""
    return manager.mk_term(Kind.FP_TO_FP_FROM_BV, [bits], [format.exponent, format.fraction + 1])


def lowered(manager: Any, term: Term, args: list[Any]) -> Any:
    """The solver's term for one of `rounded`: a number, unless the target is an integer."""
    name, source, target, mode = term.detail
    if source is not None:
        args = [from_bits(manager, arg, source) for arg in args]
    indices = [target] if isinstance(target, int) else [target.exponent, target.fraction + 1]
    rounding = manager.mk_rm_value(bitwuzla.RoundingMode[mode])
    return manager.mk_term(_KINDS[name], [rounding, *args], indices if "to" in name or name == "convert" else [])


def _evaluated(term: Term) -> Term:
    manager, options = bitwuzla.TermManager(), bitwuzla.Options()
    options.set(bitwuzla.Option.PRODUCE_MODELS, True)
    args = [manager.mk_bv_value(manager.mk_bv_sort(arg.width), f"{arg.detail:x}", 16) for arg in term.args]
    solver, expression = bitwuzla.Bitwuzla(manager, options), lowered(manager, term, args)
    result = manager.mk_const(expression.sort())
    solver.assert_formula(manager.mk_term(Kind.EQUAL, [result, expression]))
    solver.check_sat()
    return const(term.width, int(solver.get_value(result).value(2, False), 2))
