"""Rules for sums, products and quotients."""

from __future__ import annotations

from passmgr.analyses import known_range
from passmgr.ir import (
    I1,
    Add,
    And,
    AShr,
    BinaryOp,
    Constant,
    ConstantInt,
    FAdd,
    FNeg,
    FSub,
    LShr,
    Mul,
    Or,
    SDiv,
    SExt,
    Shl,
    SRem,
    Sub,
    UDiv,
    URem,
    Value,
    Xor,
    ZExt,
)
from passmgr.ir.folding import simplify_binary
from passmgr.ir.folding.operands import width_of
from passmgr.transforms.peephole.maker import Maker, both_orders, exact_log2, is_spare
from passmgr.transforms.peephole.rules import rule

_ASSOCIATIVE = (Add, Mul, And, Or, Xor)
_MOST_TERMS = 8


@rule(_ASSOCIATIVE, Constant, example="%r = add nsw i8 3, %x", miss=("add", "sub"), vectors=True)
def constant_last(it: BinaryOp, make: Maker) -> Value | None:
    """A constant goes on the right, where the other rules look for it."""
    return None if isinstance(it.rhs, Constant) else make.op(type(it), it.rhs, it.lhs, it.flags)


@rule(Sub, example="%r = sub nsw i8 %x, 3", miss=("%x, 3", "3, %x"))
def subtract_constant(it: Sub, make: Maker) -> Value | None:
    """`x - c` is `x + -c`."""
    if type(amount := it.rhs) is not ConstantInt:
        return None
    opposite = ConstantInt(it.type, -amount.value)
    return make.op(Add, it.lhs, opposite, it.flags & {"nsw"} if opposite is not amount else ())


@rule(Add, Add, example="%a = add nsw i8 %x, 3; %r = add nsw i8 %a, 4", miss=("3", "%y"), basic=True)
def add_constants(it: Add, make: Maker) -> Value | None:
    """`(x + a) + b` is `x + (a + b)`."""
    match it.operands:
        case Add(base, ConstantInt() as first) as inner, ConstantInt() as second if is_spare(inner):
            return _add_both(it, inner, base, first, second, make)
    return None


@rule(Add, Add, example="%a = add i8 %x, 3; store i8 %a, ptr %p; %r = add i8 %a, 4", miss=("3", "%y"))
def add_past_shared_sum(it: Add, make: Maker) -> Value | None:
    """The same where `x + a` stays. It shortens the chains that unrolling leaves."""
    match it.operands:
        case Add(base, ConstantInt() as first) as inner, ConstantInt() as second:
            return _add_both(it, inner, base, first, second, make)
    return None


def _add_both(outer: Add, inner: Add, base: Value, first: ConstantInt, second: ConstantInt, make: Maker) -> Value:
    total = ConstantInt(base.type, first.value + second.value)
    fits = {"nsw": total.signed == first.signed + second.signed, "nuw": total.value == first.value + second.value}
    return make.op(Add, base, total, [flag for flag in inner.flags & outer.flags if fits[flag]])


@rule(
    (And, Or, Xor), (And, Or, Xor), example="%a = xor i8 %x, 3; %r = xor i8 %a, 5", miss=("= xor i8 %x", "= or i8 %x")
)
def combine_masks(it: BinaryOp, make: Maker) -> Value | None:
    """`(x op a) op b` is `x op (a op b)`."""
    match it.operands:
        case BinaryOp(base, ConstantInt() as first) as inner, ConstantInt() as second if type(inner) is type(it):
            return make.op(type(it), base, make.op(type(it), first, second))
    return None


@rule(Mul, example="%r = mul nsw i8 %x, 4", miss=("4", "6"))
def multiply_by_shift(it: Mul, make: Maker) -> Value | None:
    """A product with a power of two is a shift, and one with -1 a negation."""
    if type(factor := it.rhs) is not ConstantInt:
        return None
    if (count := exact_log2(factor.value)) is not None:
        return make.op(Shl, it.lhs, count, it.flags if factor.signed > 0 else it.flags - {"nsw"})
    return make.op(Sub, 0, it.lhs, it.flags & {"nsw"}) if factor.signed == -1 else None


@rule((Mul, Shl), (Mul, Shl), example="%a = mul i8 %x, 3; %r = shl i8 %a, 2", miss=("3", "%y"))
def combine_factors(it: BinaryOp, make: Maker) -> Value | None:
    """`(x * a) * b` is `x * (a * b)`."""
    inner, second = as_multiple(it)
    base, first = as_multiple(inner)
    if inner is it or base is inner or not isinstance(inner, BinaryOp):
        return None
    fits = first * second < 1 << (width_of(it) - 1)
    return make.op(Mul, base, first * second, it.flags & inner.flags if fits else ())


@rule((Add, Sub), example="%a = add i8 %x, %y; %b = add i8 %z, %x; %r = sub i8 %a, %b", miss=("%z, %x", "%z, %z"))
def collect_terms(it: BinaryOp, make: Maker) -> Value | None:
    """Write a tree of sums and multiples anew, if terms cancel or join so that it takes fewer instructions."""
    if {Add, Sub, Mul, Shl, Xor}.isdisjoint(map(type, it.operands)):
        return None
    for opens_shared in (False, True):
        terms, constant, freed = _terms(it, opens_shared)
        scaled = sum(abs(factor) != 1 for factor in terms.values())
        has_start = constant or any(factor != -1 for factor in terms.values())
        if scaled + len(terms) - 1 + bool(constant) + (not has_start) < freed:
            break
    else:
        return None
    total: Value | None = None
    for term, factor in sorted(terms.items(), key=lambda pair: pair[1] == -1):
        if factor == -1:
            total, constant = make.op(Sub, total or constant, term), constant if total else 0
        else:
            part = make.op(Mul, term, factor)
            total = make.op(Add, total, part) if total else part
    return make.op(Add, total, constant) if total else ConstantInt(it.type, constant)


def _terms(root: BinaryOp, opens_shared: bool) -> tuple[dict[Value, int], int, int]:
    """The factor of each term, the constant, and how many instructions would go with the root."""
    terms: dict[Value, int] = {}
    constant = freed = steps = 0
    pending: list[tuple[Value, int, bool]] = [(root, 1, True)]
    while pending:
        value, factor, goes = pending.pop()
        if type(value) is ConstantInt:
            constant += factor * value.value
            continue
        goes = goes and (value is root or is_spare(value))
        may_open = goes or (opens_shared and value in root.operands)
        parts = _parts(value) if may_open and steps < _MOST_TERMS else ()
        if parts:
            steps, freed = steps + 1, freed + goes
            is_twice = len(parts) == 2 and parts[0][0] is parts[1][0]
            pending += [(part, factor * scale, goes and not is_twice) for part, scale in reversed(parts)]
        else:
            terms[value] = terms.get(value, 0) + factor
    wrapped = {term: ConstantInt(root.type, factor).signed for term, factor in terms.items()}
    return {term: factor for term, factor in wrapped.items() if factor}, ConstantInt(root.type, constant).value, freed


def _parts(value: Value) -> tuple[tuple[Value, int], ...]:
    if type(value) is Add or type(value) is Sub:
        return (value.lhs, 1), (value.rhs, 1 if type(value) is Add else -1)
    if type(value) is Xor and type(mask := value.rhs) is ConstantInt and mask.signed == -1:
        return (value.lhs, -1), (mask, 1)
    base, factor = as_multiple(value)
    return () if base is value else ((base, factor),)


def as_multiple(value: Value) -> tuple[Value, int]:
    """`(x, c)` if the value is `x * c`, by a product or a shift; and else `(value, 1)`."""
    if (type(value) is Mul or type(value) is Shl) and type(amount := value.rhs) is ConstantInt:
        if type(value) is Mul:
            return value.lhs, amount.value
        if amount.value < amount.type.bits:
            return value.lhs, 1 << amount.value
    return value, 1


@rule((Add, Sub), Mul, example="%a = mul i8 %x, %y; %b = mul i8 %z, %x; %r = add i8 %a, %b", miss=("%z, %x", "%z, %z"))
def common_factor(it: BinaryOp, make: Maker) -> Value | None:
    """`x * y + x * z` is `x * (y + z)`."""
    lhs, rhs = it.operands
    if type(lhs) is Mul and type(rhs) is Mul and is_spare(lhs) and is_spare(rhs):
        for shared, first in both_orders(lhs):
            for other, second in both_orders(rhs):
                if shared is other:
                    return make.op(Mul, make.op(type(it), first, second), shared)
    return None


@rule((Mul, And, Or, Xor), BinaryOp, example="%a = or i8 %x, 1; %b = or i8 %a, %y; %r = or i8 %b, 4", miss=("1", "%z"))
def gather_constants(it: BinaryOp, make: Maker) -> Value | None:
    """`((x op a) op y) op b` is `(x op y) op (a op b)`."""
    kind, (middle, last) = type(it), it.operands
    if isinstance(middle, kind) and type(last) is ConstantInt and is_spare(middle):
        for inner, other in both_orders(middle):
            if isinstance(inner, kind) and type(inner.rhs) is ConstantInt and is_spare(inner) and inner is not other:
                return make.op(kind, make.op(kind, inner.lhs, other), simplify_binary(it.opcode, inner.rhs, last) or 0)
    return None


@rule((Add, Sub), example="%a = zext i1 %c to i8; %r = sub i8 0, %a", miss=("0,", "%x,"))
def truth_plus_constant(it: BinaryOp, make: Maker) -> Value | None:
    """A sum of a constant and an extended `i1` is a `select` of two constants."""
    if {ZExt, SExt}.isdisjoint(map(type, it.operands)):
        return None
    for flag, number in both_orders(it):
        is_flag = isinstance(flag, ZExt | SExt) and flag.value.type is I1 and is_spare(flag)
        if is_flag and isinstance(flag, ZExt | SExt) and type(number) is ConstantInt:
            arms = [ConstantInt(it.type, each) for each in (1 if type(flag) is ZExt else -1, 0)]
            pairs = [(arm, number) if flag is it.lhs else (number, arm) for arm in arms]
            yes, no = (make.op(type(it), *pair) for pair in pairs)
            return make.select(flag.value, yes, no)
    return None


@rule((UDiv, URem), example="%r = urem i8 %x, 8", miss=(", 8", ", 6"))
def divide_by_shift(it: BinaryOp, make: Maker) -> Value | None:
    """An unsigned quotient by a power of two is a shift, and the remainder a mask."""
    match it.rhs:
        case ConstantInt(divisor) if (count := exact_log2(divisor)) is not None:
            return make.op(LShr, it.lhs, count, it.flags) if type(it) is UDiv else make.op(And, it.lhs, divisor - 1)
        case Shl(ConstantInt(1), amount) if type(it) is UDiv:
            return make.op(LShr, it.lhs, amount, it.flags)
    return None


@rule(SDiv, example="%r = sdiv exact i8 %x, 4", miss=("exact ", ""))
def exact_division(it: SDiv, make: Maker) -> Value | None:
    """A signed quotient by a power of two is a shift if nothing is rounded."""
    count = exact_log2(it.rhs.signed) if type(it.rhs) is ConstantInt and "exact" in it.flags else None
    return None if count is None else make.op(AShr, it.lhs, count, it.flags)


@rule((SDiv, SRem, AShr), example="%a = and i8 %x, 63; %r = sdiv i8 %a, 3", miss=("63", "-2"))
def drop_sign(it: BinaryOp, make: Maker) -> Value | None:
    """A signed operation on numbers that are not negative is the unsigned one."""
    ranges = [known_range(it.lhs)] if type(it) is AShr else map(make.range_here, it.operands)
    if any(each.smin < 0 for each in ranges):
        return None
    return make.op(UDiv if type(it) is SDiv else URem if type(it) is SRem else LShr, it.lhs, it.rhs, it.flags)


@rule(Sub, example="%a = udiv i8 %x, %y; %b = mul i8 %a, %y; %r = sub i8 %x, %b", miss=("%a, %y", "%a, %z"))
def remainder(it: Sub, make: Maker) -> Value | None:
    """`x - x / y * y` is the remainder."""
    if type(product := it.rhs) is Mul and is_spare(product):
        for quotient, divisor in both_orders(product):
            if isinstance(quotient, UDiv | SDiv) and quotient.operands == (it.lhs, divisor) and is_spare(quotient):
                return make.op(URem if type(quotient) is UDiv else SRem, it.lhs, divisor)
    return None


@rule(
    (Mul, Shl),
    (UDiv, SDiv, LShr, AShr),
    example="%a = sdiv exact i8 %x, 3; %r = mul i8 %a, 6",
    miss=("exact ", ""),
)
def undo_exact_division(it: BinaryOp, make: Maker) -> Value | None:
    """`x / a * b` is `x * (b / a)` if neither division rounds."""
    quotient, factor = as_multiple(it)
    if quotient is it or not isinstance(quotient, BinaryOp) or "exact" not in quotient.flags:
        return None
    divisor = constant_divisor(quotient)
    return make.op(Mul, quotient.lhs, factor // divisor) if divisor and not factor % divisor else None


def constant_divisor(quotient: BinaryOp) -> int | None:
    """The positive constant that a division or a right shift divides by."""
    if type(amount := quotient.rhs) is not ConstantInt or amount.signed <= 0:
        return None
    if isinstance(quotient, UDiv | SDiv):
        return amount.value
    return 1 << amount.value if amount.value < amount.type.bits else None


@rule((FAdd, FSub), example="%a = fneg double %g; %r = fadd double %f, %a", miss=("fadd", "fmul"))
def add_negated_float(it: BinaryOp, make: Maker) -> Value | None:
    """`x + -y` is `x - y`, and `x - -y` is `x + y`."""
    for other, negation in both_orders(it)[: 2 if type(it) is FAdd else 1]:
        if type(negation) is FNeg:
            return make.op(FSub if type(it) is FAdd else FAdd, other, negation.value, it.flags)
    return None


@rule((UDiv, URem), example="%a = urem i8 %x, 5; %b = add i8 %a, 2; %r = urem i8 %b, 7", miss=("7", "6"))
def small_dividend(it: BinaryOp, make: Maker) -> Value | None:
    """A number that is less than the divisor is the remainder."""
    if type(it.rhs) is not ConstantInt or make.range_here(it.lhs).umax >= it.rhs.value:
        return None
    return it.lhs if type(it) is URem else ConstantInt(it.type, 0)
