"""Integer instructions and intrinsics, lane by lane. Nothing here comes from passmgr's folding, which it checks."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce

from passmgr_prove.logic import terms
from passmgr_prove.logic.terms import FALSE, Term, const, eq, extract, ite, resize, slt, ult
from passmgr_prove.model.values import Lane

_OPERATORS: dict[str, Callable[[Term, Term], Term]] = {
    "add": operator.add,
    "sub": operator.sub,
    "and": operator.and_,
    "or": operator.or_,
}


def operate(opcode: str, a: Term, b: Term) -> Term:
    return _OPERATORS[opcode](a, b) if opcode in _OPERATORS else terms.binary(opcode, a, b)


def overflows(opcode: str, is_signed: bool, a: Term, b: Term) -> Term:
    """For `add`, `sub`, `mul` and `shl`."""
    if opcode == "mul":
        return terms.binary("smulo" if is_signed else "umulo", a, b)
    result = operate(opcode, a, b)
    if opcode == "shl":
        return ~eq(terms.binary("ashr" if is_signed else "lshr", result, b), a)
    if eq(b, 0) is terms.TRUE or (opcode == "add" and eq(a, 0) is terms.TRUE):
        return FALSE
    if opcode == "sub":
        return (a.sign ^ b.sign) & (a.sign ^ result.sign) if is_signed else ult(a, b)
    a, b = sorted((a, b), key=lambda each: each.serial)
    return ~(a.sign ^ b.sign) & (a.sign ^ result.sign) if is_signed else ult(result, a)


def binary(opcode: str, flags: frozenset[str], left: Lane, right: Lane) -> Lane:
    a, b = left.bits, right.bits
    result, poison = operate(opcode, a, b), left.poison | right.poison
    if opcode in ("shl", "lshr", "ashr"):
        poison |= ~ult(b, b.width)
    if "nsw" in flags:
        poison |= overflows(opcode, True, a, b)
    if "nuw" in flags:
        poison |= overflows(opcode, False, a, b)
    if "disjoint" in flags:
        poison |= ~eq(a & b, 0)
    if "exact" in flags and opcode.endswith("div"):
        poison |= ~eq(terms.binary(f"{opcode[0]}rem", a, b), 0)
    elif "exact" in flags:
        poison |= ~eq(terms.binary("shl", result, b), a)
    return Lane(result, poison)


def cannot_divide(opcode: str, left: Lane, right: Lane) -> Term:
    undefined = right.poison | eq(right.bits, 0)
    if opcode[0] == "s":
        undefined |= eq(right.bits, -1) & (left.poison | eq(left.bits, 1 << left.bits.width - 1))
    return undefined


def compare(predicate: str, flags: frozenset[str], left: Lane, right: Lane) -> Lane:
    a, b, less = left.bits, right.bits, slt if predicate[0] == "s" else ult
    order = predicate[-2:]
    result = eq(a, b) if order in ("eq", "ne") else less(a, b) if order in ("lt", "ge") else less(b, a)
    poison = left.poison | right.poison | (a.sign ^ b.sign if "samesign" in flags else FALSE)
    return Lane(~result if order in ("ne", "ge", "le") else result, poison)


def cast(opcode: str, flags: frozenset[str], value: Lane, width: int) -> Lane:
    bits, poison = resize(value.bits, width, opcode == "sext"), value.poison
    if "nneg" in flags:
        poison |= value.bits.sign
    for flag in ("nuw", "nsw"):
        if flag in flags and opcode == "trunc":
            poison |= ~eq(resize(bits, value.bits.width, flag == "nsw"), value.bits)
    return Lane(bits, poison)


def _slices(x: Term, width: int) -> list[Term]:
    return [extract(x, low, width) for low in range(0, x.width, width)]


def _zeros_before_a_one(bits: list[Term]) -> Term:
    count = const(len(bits), len(bits))
    for index, bit in reversed(list(enumerate(bits))):
        count = ite(bit, const(len(bits), index), count)
    return count


def _funnel(a: Term, b: Term, amount: Term, is_left: bool) -> Term:
    width = a.width
    amount = amount & width - 1 if width & width - 1 == 0 else terms.binary("urem", amount, const(width, width))
    shifted = terms.binary("shl" if is_left else "lshr", terms.concat(a, b), resize(amount, 2 * width))
    return extract(shifted, width if is_left else 0, width)


def _saturating(name: str) -> Callable[[Term, Term], Term]:
    def compute(a: Term, b: Term) -> Term:
        opcode, least = name[1:4], const(a.width, 1 << a.width - 1)
        limit = ite(a.sign, least, ~least) if name[0] == "s" else const(a.width, 0 if opcode == "sub" else -1)
        return ite(overflows(opcode, name[0] == "s", a, b), limit, operate(opcode, a, b))

    return compute


INTRINSICS: dict[str, Callable[..., Term]] = {
    "abs": lambda x, _: ite(x.sign, const(x.width, 0) - x, x),
    "smin": lambda a, b: ite(slt(a, b), a, b),
    "smax": lambda a, b: ite(slt(b, a), a, b),
    "umin": lambda a, b: ite(ult(a, b), a, b),
    "umax": lambda a, b: ite(ult(b, a), a, b),
    "bswap": lambda x: terms.joined(reversed(_slices(x, 8))),
    "bitreverse": lambda x: terms.joined(reversed(_slices(x, 1))),
    "ctpop": lambda x: resize(
        reduce(operator.add, [resize(bit, x.width.bit_length()) for bit in _slices(x, 1)]), x.width
    ),
    "ctlz": lambda x, _: _zeros_before_a_one(_slices(x, 1)[::-1]),
    "cttz": lambda x, _: _zeros_before_a_one(_slices(x, 1)),
    "fshl": lambda a, b, amount: _funnel(a, b, amount, True),
    "fshr": lambda a, b, amount: _funnel(a, b, amount, False),
    **{name: _saturating(name) for name in (f"{sign}{op}.sat" for sign in "su" for op in ("add", "sub", "shl"))},
}


def intrinsic(name: str, lanes: tuple[Lane, ...]) -> Lane:
    """One of `INTRINSICS`."""
    args, poison = [lane.bits for lane in lanes], terms.any_of(lane.poison for lane in lanes)
    if name in ("abs", "ctlz", "cttz"):
        poison |= args[1] & eq(args[0], 1 << args[0].width - 1 if name == "abs" else 0)
    elif name.endswith("shl.sat"):
        poison |= ~ult(args[1], args[1].width)
    return Lane(INTRINSICS[name](*args), poison)
