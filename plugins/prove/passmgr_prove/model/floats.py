"""Floating-point instructions and intrinsics, lane by lane, with LangRef's rules for NaNs and fast-math flags."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from passmgr import ir
from passmgr_prove.logic import terms, undef
from passmgr_prove.logic.floats import Format, comes_before, is_zero, magnitude, rounded, with_sign
from passmgr_prove.logic.terms import FALSE, TRUE, Term, any_of, const, eq, extract, ite, ult
from passmgr_prove.model.values import Lane, NotModelled

if TYPE_CHECKING:
    from passmgr_prove.model.side import Side

FORMATS = {
    "half": Format(5, 10),
    "bfloat": Format(8, 7),
    "float": Format(8, 23),
    "double": Format(11, 52),
    "fp128": Format(15, 112),
}
_ARITHMETIC = {"fadd": "add", "fmul": "mul", "fdiv": "div", "fma": "fma", "sqrt": "sqrt"}
_TO_INTEGRAL = {
    "floor": "RTN",
    "ceil": "RTP",
    "trunc": "RTZ",
    "round": "RNA",
    "roundeven": "RNE",
    "rint": "RNE",
    "nearbyint": "RNE",
}
_EXTREMES = ("minnum", "maxnum", "minimum", "maximum")
_ON_THE_SIGN = ("fneg", "fabs", "copysign")
_REWRITES = frozenset(("reassoc", "arcp", "contract", "afn"))
_FAST = _REWRITES | {"nnan", "ninf", "nsz"}
INTRINSICS = frozenset(
    ("fma", "fmuladd", "sqrt", "fabs", "copysign", "fptosi.sat", "fptoui.sat", *_TO_INTEGRAL, *_EXTREMES)
)


def compute(
    side: Side, name: str, flags: frozenset[str], source: ir.Type, target: ir.Type, lanes: Sequence[Lane]
) -> Lane:
    """An instruction or an intrinsic. For `fcmp`, the name is the predicate."""
    flags = _FAST if "fast" in flags else flags
    old, new = FORMATS.get(source.text), FORMATS.get(target.text)
    args, poison = [lane.bits for lane in lanes], any_of(lane.poison for lane in lanes)
    types = [each.text for each in (source, target) if isinstance(each, ir.FloatType)]
    rounds = name not in _ON_THE_SIGN and not (target is ir.I1 and not name.startswith("fpto"))
    is_odd = any(each not in FORMATS or (each == "bfloat" and rounds) for each in types)
    if is_odd or name == "frem" or (side.flushes_denormals and name not in _ON_THE_SIGN):
        side.doubt(
            TRUE, f"{name} on {types[0]} is not modelled" + " where denormals are flushed" * side.flushes_denormals
        )
        key = (name, source.text, target.text, tuple(sorted(flags)))
        return Lane(
            terms.apply(key, side.world.encoding.width(target), *args),
            poison | terms.apply((key, "is poison"), 1, *args),
        )
    if old is not None:
        poison |= any_of(_is_excluded(flags, old, arg) for arg in args)
        if rounds:
            args = [_any_zero(side, flags, arg) for arg in args]
    if old is None:
        assert new is not None
        return Lane(rounded(name, None, new, "RNE", args[0]), poison | (args[0].sign if "nneg" in flags else FALSE))
    if new is None:
        width = side.world.encoding.width(target)
        return (_to_integer(name, old, width, args[0]) if rounds else Lane(_compare(name, old, *args))).poisoned(poison)
    result = _operate(side, name, old, new, args)
    if flags & _REWRITES and rounds:
        side.doubt(TRUE, "the fast-math flags that allow rewrites are not modelled")
        other = terms.apply((name, tuple(sorted(flags & _REWRITES))), new.width, *args)
        result = ite(_choose(side, "rewrite", other, 1), other, result)
    return Lane(_any_zero(side, flags, result), poison | _is_excluded(flags, new, result))


def with_flags(side: Side, flags: frozenset[str], type: ir.Type, lane: Lane) -> Lane:
    """The result of a `select`, a `phi` or a call that has fast-math flags."""
    flags = _FAST if "fast" in flags else flags
    if flags.isdisjoint(("nnan", "ninf", "nsz")):
        return lane
    return Lane(_any_zero(side, flags, lane.bits), lane.poison | _is_excluded(flags, format_of(type), lane.bits))


def format_of(type: ir.Type) -> Format:
    if type.text not in FORMATS:
        raise NotModelled(f"the classes of {type}")
    return FORMATS[type.text]


def _choose(side: Side, kind: str, about: Term, width: int) -> Term:
    """A choice for one result. If undef makes that a set of results, then each has its own."""
    choice = side.choose(kind, (undef.settled(about),), width, same_kind=kind != "rewrite")
    varies = terms.any_of(undef.varies(each) for each in terms.postorder([about], _if_blurred) if not _if_blurred(each))
    side.doubt(varies, f"the choice of {kind} where an operand is undef is only estimated")
    mask = terms.resize(undef.settled(varies), width, True)
    return undef.blurred(choice, mask, undef.undef((kind, undef.settled(about)), width))


def _if_blurred(term: Term) -> tuple[Term, ...]:
    return term.args if term.undefs and term.op != "blurred" else ()


def _is_excluded(flags: frozenset[str], format: Format, x: Term) -> Term:
    return (format.is_nan(x) if "nnan" in flags else FALSE) | (format.is_infinite(x) if "ninf" in flags else FALSE)


def _any_zero(side: Side, flags: frozenset[str], x: Term) -> Term:
    if "nsz" not in flags or is_zero(x) is FALSE:
        return x
    return ite(is_zero(x), with_sign(x, x.sign ^ _choose(side, "zero", x, 1)), x)


def _operate(side: Side, name: str, old: Format, new: Format, args: list[Term]) -> Term:
    x = args[0]
    if name in _ON_THE_SIGN:
        return with_sign(x, ~x.sign if name == "fneg" else FALSE if name == "fabs" else args[1].sign)
    if name == "fsub":
        result = rounded("add", old, new, "RNE", x, with_sign(args[1], ~args[1].sign))
    elif name in _ARITHMETIC:
        result = rounded(_ARITHMETIC[name], old, new, "RNE", *args)
    elif name in _TO_INTEGRAL:
        result = rounded("integral", old, new, _TO_INTEGRAL[name], x)
    elif name == "fmuladd":
        unfused = rounded("add", old, new, "RNE", rounded("mul", old, new, "RNE", x, args[1]), args[2])
        result = ite(_choose(side, "fusing", unfused, 1), rounded("fma", old, new, "RNE", *args), unfused)
    elif name in _EXTREMES:
        result = _extreme(side, name, old, *args)
    else:
        result = rounded("convert", old, new, "RNE", x)
    is_nan = new.is_nan(result)
    return result if is_nan is FALSE else ite(is_nan, _some_nan(side, old, new, args, result), result)


def _extreme(side: Side, name: str, format: Format, x: Term, y: Term) -> Term:
    result, nan = ite(comes_before(x, y) if name[:3] == "min" else comes_before(y, x), x, y), const(format.width, -1)
    if name.endswith("imum"):
        return ite(format.is_nan(x) | format.is_nan(y), nan, result)
    # LLVM's releases differ on the order of the two zeros, and a signaling NaN may be taken for a quiet one.
    side.doubt(is_zero(x) & is_zero(y) & ~eq(x, y), f"the sign of a zero from {name} is not settled")
    signals = (format.is_signaling(x) | format.is_signaling(y)) & _choose(side, "signal", result, 1)
    return ite(signals, nan, ite(format.is_nan(x), y, ite(format.is_nan(y), x, result)))


def _some_nan(side: Side, old: Format, new: Format, args: list[Term], about: Term) -> Term:
    """It has either sign, and the preferred payload or that of an operand, made quiet or not."""
    choice = _choose(side, "NaN", about, 4)
    payload, keeps_signaling = const(new.fraction, new.quiet_bit), extract(choice, 2, 1)
    for index, arg in enumerate(args):
        taken = extract(terms.concat(extract(arg, 0, old.fraction), const(new.fraction, 0)), old.fraction, new.fraction)
        taken = ite(keeps_signaling & ~eq(taken, 0), taken, taken | new.quiet_bit)
        payload = ite(eq(extract(choice, 0, 2), index + 1) & old.is_nan(arg), taken, payload)
    return terms.joined([payload, const(new.exponent, -1), choice.sign])


def _compare(predicate: str, format: Format, x: Term, y: Term) -> Term:
    unordered, equal = format.is_nan(x) | format.is_nan(y), eq(x, y) | (is_zero(x) & is_zero(y))
    less, greater = comes_before(x, y) & ~equal, comes_before(y, x) & ~equal
    orders = {"eq": equal, "ne": ~equal, "lt": less, "ge": ~less, "gt": greater, "le": ~greater}
    if predicate[1:] not in orders:
        return {"true": TRUE, "false": FALSE, "uno": unordered, "ord": ~unordered}[predicate]
    return ite(unordered, terms.truth(predicate[0] == "u"), orders[predicate[1:]])


def _to_integer(name: str, format: Format, width: int, x: Term) -> Lane:
    is_signed, whole = name.startswith("fptosi"), rounded("integral", format, format, "RTZ", x)
    size, limit = magnitude(whole), magnitude(format.power_of_two(width - is_signed))
    fits_below = terms.ule(size, limit) & ult(size, format.infinity) if is_signed else is_zero(whole)
    fits = ~format.is_nan(x) & ite(x.sign, fits_below, ult(size, limit))
    least = const(width, is_signed << width - 1)
    # What does not fit is never converted, since the solver would be free to give it any value.
    converted = rounded(name[:6], format, width, "RTZ", ite(fits, x, const(x.width, 0)))
    if not name.endswith(".sat"):
        return Lane(converted, ~fits)
    return Lane(ite(fits | format.is_nan(x), converted, ite(x.sign, least, ~least)))
