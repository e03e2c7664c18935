"""Rules for one `icmp`."""

from __future__ import annotations

from passmgr.analyses import IntRange, known_comparison, known_range
from passmgr.ir import (
    I1,
    Add,
    And,
    AShr,
    BinaryOp,
    Call,
    Cast,
    Constant,
    ConstantInt,
    ICmp,
    IntToPtr,
    Load,
    LShr,
    Mul,
    Null,
    PtrToInt,
    SDiv,
    Select,
    SExt,
    Shl,
    SRem,
    Sub,
    Trunc,
    Type,
    UDiv,
    Value,
    Xor,
    ZExt,
)
from passmgr.ir.folding import simplify_icmp, swap_predicate
from passmgr.ir.folding.operands import width_of
from passmgr.transforms.peephole.arithmetic import as_multiple, constant_divisor
from passmgr.transforms.peephole.maker import Maker, as_comparison, both_orders, exact_log2, is_spare, ones
from passmgr.transforms.peephole.rules import rule

EQUALITIES = ("eq", "ne")
# By whether it is true for less, equal and greater.
_ORDERS = {(True, False, False): "lt", (True, True, False): "le", (False, False, True): "gt", (False, True, True): "ge"}


def region_of(test: ICmp) -> IntRange | None:
    """Where the first operand must be for a comparison with a constant to hold."""
    rhs = test.operands[1]
    return IntRange.satisfying(test.predicate, rhs.type.bits, rhs.value) if type(rhs) is ConstantInt else None


@rule(ICmp, Constant, example="%r = icmp slt i8 3, %x", miss=("3", "%y"))
def compare_constant_last(it: ICmp, make: Maker) -> Value | None:
    """A constant goes on the right."""
    return None if isinstance(it.rhs, Constant) else make.icmp(swap_predicate(it.predicate), it.rhs, it.lhs)


@rule(ICmp, example="%a = urem i8 %x, 5; %b = add i8 %a, 2; %r = icmp ult i8 %b, 7", miss=("7", "6"))
def known_answer(it: ICmp, make: Maker) -> Value | None:
    """The ranges or the bits of the operands settle it."""
    lhs, rhs = it.operands
    if type(lhs) is Load and not (lhs.get_metadata("range") or lhs.get_metadata("nonnull")):
        return None  # The commonest case, of which nothing is known.
    answer = known_comparison(it.details.predicate, lhs, rhs) if isinstance(rhs, Constant) else None
    return None if answer is None else ConstantInt(I1, answer)


@rule(ICmp, example="%r = icmp ule i8 %x, 0", miss=("ule", "eq"))
def usual_predicate(it: ICmp, make: Maker) -> Value | None:
    """Of the ways to compare with a constant, take equality, or else a strict order."""
    if it.details.predicate in EQUALITIES and it.operands[0].type is not I1:
        return None
    region = region_of(it)
    if region is None or region.is_full or region.is_empty:
        return None
    if it.lhs.type is I1:
        return it.lhs if 1 in region else make.invert(it.lhs)
    found = as_comparison(region)
    return make.is_within(it.lhs, region) if found and found[0] != it.predicate else None


@rule(ICmp, (ZExt, SExt), example="%a = sext i8 %x to i32; %r = icmp slt i32 %a, 10", miss=("10", "%u"), basic=True)
def compare_unextended(it: ICmp, make: Maker) -> Value | None:
    """A comparison of two extended values, or of one with a constant that fits, is the narrow comparison."""
    match it.lhs:
        case Cast(narrow) as lhs if (other := _unextended(it.rhs, type(lhs), narrow.type)) is not None:
            # Zero-extended numbers are never negative. Sign extension keeps both orders.
            return make.icmp(it.predicate.replace("s", "u") if type(lhs) is ZExt else it.predicate, narrow, other)
    return None


def _unextended(value: Value, kind: type, narrow: Type) -> Value | None:
    """The narrow value that extends to this one."""
    if type(value) is ConstantInt:
        short = ConstantInt(narrow, value.value)
        return short if (short.value == value.value if kind is ZExt else short.signed == value.signed) else None
    return value.value if isinstance(value, Cast) and type(value) is kind and value.value.type is narrow else None


@rule(ICmp, PtrToInt, example="%a = ptrtoint ptr %p to i64; %r = icmp eq i64 %a, 0", miss=("i64", "i32"), basic=True)
def compare_with_null(it: ICmp, make: Maker) -> Value | None:
    """`ptrtoint p == 0` is `p == null`."""
    pointer = whole_pointer(it.lhs, make)
    if pointer is None or it.predicate not in EQUALITIES or it.rhs is not ConstantInt(it.lhs.type, 0):
        return None
    return make.icmp(it.predicate, pointer, Null(pointer.type))


@rule(
    ICmp,
    (PtrToInt, IntToPtr),
    example="%a = ptrtoint ptr %p to i64; %b = ptrtoint ptr %q to i64; %r = icmp ult i64 %a, %b",
    miss=("i64", "i32"),
)
def compare_unconverted(it: ICmp, make: Maker) -> Value | None:
    """Pointers compare as their addresses do."""
    match it.operands:
        case IntToPtr(number, pointer), Null() if make.layout.is_integral(pointer):
            return make.icmp(it.predicate, number, 0) if width_of(number) == make.layout.bit_size(pointer) else None
    lhs, rhs = (whole_pointer(each, make) for each in it.operands)
    return make.icmp(it.predicate, lhs, rhs) if lhs and rhs and lhs.type is rhs.type else None


def whole_pointer(value: Value, make: Maker) -> Value | None:
    """The pointer of which the value is the whole address."""
    if type(value) is not PtrToInt or not make.layout.is_integral(type_ := value.value.type):
        return None
    return value.value if width_of(value) == make.layout.bit_size(type_) == make.layout.index_bits(type_) else None


@rule(ICmp, Add, example="%a = add i8 %x, 3; %r = icmp eq i8 %a, 10", miss=("eq", "ult"), basic=True)
def equal_sum(it: ICmp, make: Maker) -> Value | None:
    """`x + c == d` is `x == d - c`."""
    match it:
        case ICmp("eq" | "ne", Add(base, ConstantInt(added)) as lhs, ConstantInt(number)) if is_spare(lhs):
            return make.icmp(it.predicate, base, number - added)
    return None


@rule(ICmp, Add, example="%a = add nsw i8 %x, 3; %r = icmp slt i8 %a, 10", miss=("nsw", "nuw"))
def ordered_sum(it: ICmp, make: Maker) -> Value | None:
    """`x + c < d` is `x < d - c` if the sum cannot wrap, or if wrapping makes no difference."""
    match it.operands:
        case Add(base, ConstantInt() as added) as lhs, ConstantInt() as number if is_spare(lhs):
            if f"n{it.predicate[0]}w" in lhs.flags:
                is_signed = it.predicate[0] == "s"
                exact = number.signed - added.signed if is_signed else number.value - added.value
                bound = ConstantInt(base.type, exact)
                if exact == (bound.signed if is_signed else bound.value):
                    return make.icmp(it.predicate, base, bound)
            if (region := region_of(it)) and as_comparison(region := region.shifted(-added.value)):
                return make.is_within(base, region)
    return None


@rule(ICmp, Add, example="%a = zext i8 %x to i32; %b = add i32 %a, -48; %r = icmp ult i32 %b, 10", miss=("-48", "%u"))
def range_of_unextended(it: ICmp, make: Maker) -> Value | None:
    """A test of the range of an extended value is one of the narrow value."""
    match it.lhs:
        case Add(ZExt(narrow) | SExt(narrow) as cast, ConstantInt(added)) if is_spare(it.lhs) and (
            wide := region_of(it)
        ):
            possible = IntRange.full(width_of(narrow)).cast(cast.opcode, width_of(cast))
            wide = wide.shifted(-added)
            for region in (wide, wide.inverse()):
                if region.covers(common := region.intersect(possible)) and possible.covers(common):
                    short = common.cast("trunc", width_of(narrow))
                    return make.is_within(narrow, short if region is wide else short.inverse())
    return None


@rule(ICmp, (Sub, Xor), example="%a = sub i8 %x, %y; %r = icmp eq i8 %a, 0", miss=("eq", "slt"))
def compare_difference(it: ICmp, make: Maker) -> Value | None:
    """`x - y == 0` is `x == y`, and a constant moves to the other side."""
    is_equality = it.predicate in EQUALITIES
    match it.operands:
        case Sub(ConstantInt(whole), base), ConstantInt(number) if is_equality:
            return make.icmp(it.predicate, base, whole - number)
        case Xor(base, ConstantInt(mask)), ConstantInt(number) if is_equality or mask == ones(base):
            return make.icmp(swap_predicate(it.predicate), base, mask ^ number)
        case BinaryOp(lhs, rhs), ConstantInt(0) if is_equality:
            return make.icmp(it.predicate, lhs, rhs)
        case Sub(lhs, rhs) as difference, ConstantInt() as number if (
            "nsw" in difference.flags and number.type is not I1
        ):
            orders = {("slt", 0): "slt", ("sgt", 0): "sgt", ("slt", 1): "sle", ("sgt", -1): "sge"}
            if predicate := orders.get((it.predicate, number.signed)):
                return make.icmp(predicate, lhs, rhs)
    return None


@rule(
    ICmp, example="%a = add i8 %x, %y; %b = add i8 %z, %x; %r = icmp eq i8 %a, %b", miss=("eq", "ult"), constant=False
)
def cancel_on_both_sides(it: ICmp, make: Maker) -> Value | None:
    """`x + y == x + z` is `y == z`. An order needs sums that do not wrap."""
    if {Add, Xor, Sub}.isdisjoint(map(type, it.operands)):
        return None
    for kind in (Add, Xor, Sub):
        for shared, lhs in _splits(it.lhs, kind, it.predicate):
            for other, rhs in _splits(it.rhs, kind, it.predicate):
                if shared is other and not isinstance(shared, Constant):
                    return make.icmp(swap_predicate(it.predicate) if kind is Sub else it.predicate, lhs, rhs)
    return None


def _splits(value: Value, kind: type[BinaryOp], predicate: str) -> list[tuple[Value, Value]]:
    found: list[tuple[Value, Value]] = [(value, ConstantInt(value.type, 0))]
    if isinstance(value, kind) and (predicate in EQUALITIES or f"n{predicate[0]}w" in value.flags):
        found += both_orders(value)[: 1 if kind is Sub else 2]
    return found


@rule(ICmp, (LShr, AShr, UDiv, SDiv), example="%a = ashr exact i8 %x, 2; %r = icmp eq i8 %a, 3", miss=("exact ", ""))
def compare_exact_quotient(it: ICmp, make: Maker) -> Value | None:
    """`x / c == d` is `x == c * d` if nothing is rounded, and two such quotients compare as their dividends."""
    lhs, rhs = it.operands
    if not isinstance(lhs, BinaryOp) or "exact" not in lhs.flags or not (divisor := constant_divisor(lhs)):
        return None
    is_signed = isinstance(lhs, AShr | SDiv)
    if it.predicate[0] == "s" and not is_signed:
        return None
    if isinstance(rhs, type(lhs)) and rhs.rhs is lhs.rhs and "exact" in rhs.flags:
        return make.icmp(it.predicate, lhs.lhs, rhs.lhs)
    if type(rhs) is not ConstantInt:
        return None
    exact = divisor * (rhs.signed if is_signed else rhs.value)
    bound = ConstantInt(rhs.type, exact)
    return make.icmp(it.predicate, lhs.lhs, bound) if exact == (bound.signed if is_signed else bound.value) else None


@rule(ICmp, (LShr, UDiv, And), example="%a = lshr i8 %x, 4; %r = icmp eq i8 %a, 0", miss=("%a, 0", "%a, 2"))
def compare_high_bits(it: ICmp, make: Maker) -> Value | None:
    """A test of a quotient, or of the bits above some place, is a test of the range of the whole."""
    lhs, region = it.lhs, region_of(it)
    if region is None or not isinstance(lhs, BinaryOp) or type(mask := lhs.rhs) is not ConstantInt or not is_spare(lhs):
        return None
    is_inverted = it.predicate in ("ne", "ugt")
    region = region.inverse() if is_inverted else region
    if type(lhs) is And:
        step = (-mask.value) & ones(lhs)
        if exact_log2(step) is None or region.size != 1 or region.first % step:
            return None
        first, size = region.first, step
    elif it.predicate in ("eq", "ne", "ult", "ugt") and (divisor := constant_divisor(lhs)):
        first, size = region.first * divisor, region.size * divisor
    else:
        return None
    whole = IntRange(region.bits, first, min(size, ones(lhs) + 1 - first))
    return make.is_within(lhs.lhs, whole.inverse() if is_inverted else whole) if as_comparison(whole) else None


@rule(ICmp, (Mul, Shl), example="%a = shl nsw i8 %x, 2; %r = icmp eq i8 %a, 12", miss=("nsw ", ""))
def compare_product(it: ICmp, make: Maker) -> Value | None:
    """`x * c < d * c` is `x < d` if the product does not wrap."""
    lhs, rhs = it.operands
    base, factor = as_multiple(lhs)
    if base is lhs or not isinstance(lhs, BinaryOp) or not 0 < factor <= ones(lhs) >> 1:
        return None
    for sign in "su" if it.predicate in EQUALITIES else it.predicate[0]:
        if f"n{sign}w" in lhs.flags:
            if isinstance(rhs, type(lhs)) and rhs.rhs is lhs.rhs and f"n{sign}w" in rhs.flags:
                return make.icmp(it.predicate, base, rhs.lhs)
            if type(rhs) is ConstantInt and not (number := rhs.signed if sign == "s" else rhs.value) % factor:
                return make.icmp(it.predicate, base, number // factor)
    return None


@rule(ICmp, And, example="%a = lshr i8 %x, 2; %b = and i8 %a, 3; %r = icmp eq i8 %b, 1", miss=("%x, 2", "%x, %y"))
def test_bits_in_place(it: ICmp, make: Maker) -> Value | None:
    """Bits need not be shifted down, or truncated, to be tested."""
    match it:
        case ICmp("eq" | "ne", And(inner, ConstantInt(mask)) as lhs, ConstantInt(number)) if not number & ~mask:
            match inner if is_spare(lhs) and is_spare(inner) else None:
                case LShr(base, ConstantInt(count)) | AShr(base, ConstantInt(count)):
                    if mask.bit_length() + count <= width_of(base):
                        return make.icmp(it.predicate, make.op(And, base, mask << count), number << count)
                case Trunc(base):
                    return make.icmp(it.predicate, make.op(And, base, mask), number)
    return None


@rule(ICmp, SRem, example="%a = srem i8 %x, 4; %r = icmp eq i8 %a, 0", miss=("%a, 0", "%a, 1"))
def test_divisible(it: ICmp, make: Maker) -> Value | None:
    """Whether a power of two divides a number is in its low bits, whatever its sign."""
    match it:
        case ICmp("eq" | "ne", SRem(base, ConstantInt(divisor)) as lhs, ConstantInt(0)) if is_spare(lhs):
            return None if exact_log2(divisor) is None else make.icmp(it.predicate, make.op(And, base, divisor - 1), 0)
    return None


@rule(ICmp, Trunc, example="%a = trunc nuw i32 %u to i8; %r = icmp ult i8 %a, 10", miss=("nuw ", ""))
def compare_untruncated(it: ICmp, make: Maker) -> Value | None:
    """A truncation that loses nothing need not come before a comparison with a constant."""
    match it.operands:
        case Trunc(wide) as lhs, ConstantInt() as number:
            if "nsw" in lhs.flags:
                return make.icmp(it.predicate, wide, number.signed)
            if it.predicate[0] != "s" and ("nuw" in lhs.flags or known_range(wide).umax <= ones(lhs)):
                return make.icmp(it.predicate, wide, number.value)
    return None


@rule(ICmp, Select, example="%a = select i1 %c, i8 3, i8 %x; %r = icmp eq i8 %a, 5", miss=("3", "%y"))
def compare_choice(it: ICmp, make: Maker) -> Value | None:
    """Compare each arm of a `select`, if the answer is known for one."""
    choice, other = it.operands
    if not isinstance(choice, Select) or not isinstance(other, Constant):
        return None
    arms = choice.operands[1:]
    known = [simplify_icmp(it.predicate, arm, other, make.layout) for arm in arms]
    if not (all(known) or (any(known) and is_spare(choice))):
        return None
    yes, no = (answer or make.icmp(it.predicate, arm, other) for answer, arm in zip(known, arms, strict=True))
    return make.select(choice.condition, yes, no)


@rule(
    ICmp,
    Call,
    example="%a = call i8 @llvm.scmp.i8.i32(i32 %u, i32 %v); %r = icmp slt i8 %a, 0",
    miss=("%a, 0", "%a, %x"),
)
def compare_ordering(it: ICmp, make: Maker) -> Value | None:
    """A test of what `scmp` or `ucmp` gave is a comparison of its arguments."""
    call = it.lhs
    if not isinstance(call, Call) or call.intrinsic not in ("scmp", "ucmp") or not (region := region_of(it)):
        return None
    less, equal, greater = (number in region for number in (-1, 0, 1))
    if less == equal == greater:
        return ConstantInt(I1, equal)
    order = _ORDERS.get((less, equal, greater))
    return make.icmp(f"{call.intrinsic[0]}{order}" if order else "eq" if equal else "ne", *call.arguments)
