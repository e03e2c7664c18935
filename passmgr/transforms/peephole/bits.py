"""Rules for shifts and masks, and for bits that are known or that nobody looks at."""

from __future__ import annotations

from passmgr.analyses import known_bits
from passmgr.ir import (
    I1,
    Add,
    And,
    AShr,
    BinaryOp,
    Cast,
    ConstantInt,
    Instruction,
    IntType,
    LShr,
    Mul,
    Or,
    SExt,
    Shl,
    Sub,
    Trunc,
    Value,
    Xor,
    ZExt,
)
from passmgr.ir.folding.operands import negated, width_of
from passmgr.transforms.peephole.maker import Maker, both_orders, is_spare, ones
from passmgr.transforms.peephole.rules import rule

_DEPTH = 3
_MOST_STEPS = 48  # Instructions in a byte swap.
_LOGIC = (And, Or, Xor)


@rule(
    (And, Or, LShr), Instruction, example="%a = lshr i8 %x, 2; %b = or i8 %a, 1; %r = and i8 %b, 63", miss=("63", "31")
)
def known_result(it: BinaryOp, make: Maker) -> Value | None:
    """A mask that changes no bit goes, and a result whose bits are all known is a constant."""
    if type(number := it.rhs) is not ConstantInt:
        return None
    zeros, set_bits = known_bits(it.lhs, trust_flags=True)
    mask, unknown = number.value, ones(it) & ~(zeros | set_bits)
    if type(it) is LShr:
        return ConstantInt(it.type, set_bits >> mask) if not unknown >> mask else None
    if type(it) is And:
        return it.lhs if zeros | mask == ones(it) else None if unknown & mask else ConstantInt(it.type, set_bits & mask)
    return it.lhs if not mask & ~set_bits else None if unknown & ~mask else ConstantInt(it.type, set_bits | mask)


@rule(
    (And, Trunc, Shl, LShr, AShr), (BinaryOp, SExt), example="%a = or i8 %x, 16; %r = and i8 %a, 15", miss=("16", "24")
)
def unused_bits(it: Instruction, make: Maker) -> Value | None:
    """Skip what changes only bits that a mask, a shift or a truncation then throws away."""
    wanted = ones(it) if type(it) is Trunc else _wanted_of_first(it, ones(it))
    new = None if wanted is None else _for_bits(it.operands[0], wanted, _DEPTH, make)
    if new is None:
        return None
    return make.op(type(it), new, it.rhs) if isinstance(it, BinaryOp) else make.resize(new, it.type)


def _wanted_of_first(operation: Instruction, wanted: int) -> int | None:
    """The bits of its first operand that the wanted bits of a mask or a shift depend on."""
    if not isinstance(operation, BinaryOp) or type(number := operation.rhs) is not ConstantInt:
        return None
    if type(operation) is And:
        return wanted & number.value
    if not isinstance(operation, Shl | LShr | AShr) or number.value >= number.type.bits:
        return None
    if type(operation) is Shl:
        return wanted >> number.value
    moved, everything = wanted << number.value, ones(operation)
    return moved & everything | (type(operation) is AShr and moved > everything) << (number.type.bits - 1)


def _for_bits(value: Value, wanted: int, depth: int, make: Maker) -> Value | None:
    """A cheaper value with the same wanted bits. What it builds has no flags, as the other bits differ."""
    if type(value) is SExt and is_spare(value) and not wanted >> width_of(value.value):
        return make.resize(value.value, value.type)
    if not isinstance(value, BinaryOp):
        return None
    kind, below = type(value), (1 << wanted.bit_length()) - 1
    if kind in (And, Or, Xor, Add, Sub):
        for kept, other in both_orders(value)[: 1 if kind is Sub else 2]:
            if type(other) in (ConstantInt, Shl, LShr, And, ZExt):
                zeros, set_bits = known_bits(other)
                if not (below if kind in (Add, Sub) else wanted) & ~(set_bits if kind is And else zeros):
                    return kept
    if not depth or not is_spare(value):
        return None
    if (
        kind is AShr
        and type(count := value.rhs) is ConstantInt
        and wanted.bit_length() + count.value <= count.type.bits
    ):
        return make.op(LShr, value.lhs, count, value.flags)
    if (inner := _wanted_of_first(value, wanted)) is not None:
        new = _for_bits(value.lhs, inner, depth - 1, make)
        return new and make.op(kind, new, value.rhs)
    if kind in (And, Or, Xor, Add, Sub, Mul):
        lhs, rhs = (_for_bits(each, wanted if kind in _LOGIC else below, depth - 1, make) for each in value.operands)
        return (lhs or rhs) and make.op(kind, lhs or value.lhs, rhs or value.rhs)
    return None


@rule(
    (LShr, AShr), (LShr, AShr), example="%a = lshr i8 %x, 2; %r = lshr i8 %a, 3", miss=("= lshr i8 %x", "= ashr i8 %x")
)
def shift_twice(it: BinaryOp, make: Maker) -> Value | None:
    """Two shifts to the right are one."""
    match it.operands:
        case BinaryOp(base, ConstantInt(first)) as inner, ConstantInt(second) if type(inner) is type(it):
            if first + second < width_of(it):
                return make.op(type(it), base, first + second, it.flags & inner.flags)
            return make.op(AShr, base, width_of(it) - 1) if type(it) is AShr else ConstantInt(it.type, 0)
    return None


@rule((Shl, LShr, AShr), (Shl, LShr, AShr), example="%a = shl i8 %x, 3; %r = lshr i8 %a, 3", miss=("%a, 3", "%a, 2"))
def shift_back(it: BinaryOp, make: Maker) -> Value | None:
    """A shift there and back is a mask; or, if the first loses no bit, one shift by the difference."""
    match it.operands:
        case BinaryOp(base, ConstantInt(first)) as inner, ConstantInt(second) if max(first, second) < width_of(it):
            if (type(it) is Shl) == (type(inner) is Shl):
                return None
            if ("exact" if type(it) is Shl else "nuw" if type(it) is LShr else "nsw") in inner.flags:
                if first > second:
                    return make.op(type(inner), base, first - second, inner.flags)
                return make.op(type(it), base, second - first)
            if first == second and type(it) is not AShr:
                return make.op(And, base, -1 << first if type(it) is Shl else ones(it) >> first)
    return None


@rule((Shl, LShr), And, example="%a = lshr i8 %x, 2; %b = and i8 %a, 7; %r = shl i8 %b, 2", miss=("%b, 2", "%b, 1"))
def mask_in_place(it: BinaryOp, make: Maker) -> Value | None:
    """Bits that are shifted, masked and shifted back can be masked where they are."""
    match it.operands:
        case And(Shl(base, first) | LShr(base, first) as inner, ConstantInt(mask)), ConstantInt(count) as second:
            if first is second and type(inner) is not type(it) and count < width_of(it):
                return make.op(And, base, mask << count if type(it) is Shl else mask >> count)
    return None


@rule(_LOGIC, BinaryOp, example="%a = and i8 %x, %y; %b = and i8 %x, %z; %r = or i8 %a, %b", miss=("%x, %z", "%z, 5"))
def common_operand(it: BinaryOp, make: Maker) -> Value | None:
    """`(x & y) | (x & z)` is `x & (y | z)`, and so for each operation that distributes over another."""
    lhs, rhs = it.operands
    if not isinstance(lhs, BinaryOp) or not isinstance(rhs, type(lhs)) or not is_spare(lhs) or not is_spare(rhs):
        return None
    if isinstance(lhs, Shl | LShr | AShr) and lhs.rhs is rhs.rhs:
        return make.op(type(lhs), make.op(type(it), lhs.lhs, rhs.lhs), lhs.rhs)
    if type(lhs) is And or (type(lhs) is Or and type(it) is not Xor):
        for shared, first in both_orders(lhs):
            for other, second in both_orders(rhs):
                if shared is other:
                    return make.op(type(lhs), make.op(type(it), first, second), shared)
    return None


@rule((And, Or), Xor, example="%a = xor i8 %x, -1; %b = xor i8 %y, -1; %r = and i8 %a, %b", miss=("%y, -1", "%y, -2"))
def de_morgan(it: BinaryOp, make: Maker) -> Value | None:
    """`~x & ~y` is `~(x | y)`, and the other way round."""
    lhs, rhs = map(negated, it.operands)
    if lhs is None or rhs is None or not all(map(is_spare, it.operands)):
        return None
    return make.invert(make.op(Or if type(it) is And else And, lhs, rhs))


@rule(Xor, (Add, Sub), example="%a = add i8 %x, 3; %r = xor i8 %a, -1", miss=("-1", "-2"))
def invert_sum(it: Xor, make: Maker) -> Value | None:
    """`~(x + c)` is `~c - x`, and `~(c - x)` is `x + ~c`."""
    match negated(it):
        case Add(base, ConstantInt(number)):
            return make.op(Sub, ~number, base)
        case Sub(ConstantInt(number), base):
            return make.op(Add, base, ~number)
    return None


@rule((Or, Xor, Add), (Shl, LShr), example="%a = shl i8 %x, 3; %b = lshr i8 %y, 5; %r = or i8 %a, %b", miss=("5", "4"))
def funnel_shift(it: BinaryOp, make: Maker) -> Value | None:
    """`x << n | y >> (width - n)` is `fshl`, which is a rotation if `x` is `y`."""
    width = width_of(it)
    for high, low in both_orders(it) if make.has_target else ():
        if type(high) is not Shl or type(low) is not LShr or not is_spare(high) or not is_spare(low):
            continue
        for name, count, rest in (("fshl", high.rhs, low.rhs), ("fshr", low.rhs, high.rhs)):
            match count, rest:
                case ConstantInt(first), ConstantInt(second) if first + second == width:
                    return make.intrinsic(name, high.lhs, low.lhs, count)
                case _, Sub(ConstantInt(whole), same) if same is count and whole == width:
                    return make.intrinsic(name, high.lhs, low.lhs, count)  # A count of 0 gave poison.
                case _, And(Sub(ConstantInt(whole), same), ConstantInt(mask)) if whole in (0, width):
                    is_same = same is count or (type(count) is And and count.operands == (same, rest.operands[1]))
                    if is_same and mask + 1 == width and not mask & width and high.lhs is low.lhs and type(it) is Or:
                        return make.intrinsic(name, high.lhs, low.lhs, same)
    return None


@rule(
    Or,
    (Or, Shl, LShr, And),
    example="%a = shl i32 %u, 24; %b = lshr i32 %u, 24; %s = shl i32 %u, 8; %t = lshr i32 %u, 8;"
    "%k = and i32 %s, 16711680; %l = and i32 %t, 65280; %m = or i32 %a, %k; %o = or i32 %m, %l; %r = or i32 %o, %b",
    miss=("65280", "65281"),
)
def byte_swap(it: Or, make: Maker) -> Value | None:
    """Shifts and masks that put the bytes of one value in the opposite order are `bswap`."""
    size = width_of(it) // 8
    if width_of(it) not in (16, 32, 64) or not make.has_target or (found := bytes_of(it)) is None:
        return None
    source = found[0] and found[0][0]
    if source is None or source.type is not it.type or found != [(source, size - 1 - index) for index in range(size)]:
        return None
    return make.intrinsic("bswap", source)


def bytes_of(root: Or) -> list[tuple[Value, int] | None] | None:
    """For each byte of a tree of `or`, from the lowest, which byte of which value it is. None stands for zero."""
    size = width_of(root) // 8
    found: list[tuple[Value, int] | None] = [None] * size
    pending: list[tuple[Value, dict[int, int]]] = [(root, {index: index for index in range(size)})]
    for _ in range(_MOST_STEPS):
        if not pending:
            return found
        value, places = pending.pop()  # Where in the root each byte of the value goes.
        if width_of(value) % 8:
            return None
        places = {byte: place for byte, place in places.items() if 0 <= byte < width_of(value) // 8}
        match value:
            case Or(lhs, rhs):
                pending += [(lhs, places), (rhs, places)]
            case Shl(base, ConstantInt(count)) | LShr(base, ConstantInt(count)) if not count % 8:
                step = count // 8 if type(value) is LShr else -count // 8
                pending.append((base, {byte + step: place for byte, place in places.items()}))
            case And(base, ConstantInt(mask)) if all(mask >> 8 * byte & 255 in (0, 255) for byte in places):
                pending.append((base, {byte: place for byte, place in places.items() if mask >> 8 * byte & 1}))
            case ZExt(base) | Trunc(base):
                pending.append((base, places))
            case _:
                for byte, place in places.items():
                    if found[place] is not None:
                        return None
                    found[place] = value, byte
    return None


@rule(
    _LOGIC,
    (ZExt, SExt),
    example="%a = zext i8 %x to i32; %b = zext i8 %y to i32; %r = and i32 %a, %b",
    miss=("zext i8 %y", "sext i8 %y"),
)
def logic_before_extension(it: BinaryOp, make: Maker) -> Value | None:
    """Logic on extended values is done before extending, where the extension may meet another cast or a comparison."""
    lhs, rhs = it.operands
    if not isinstance(lhs, Cast) or not isinstance(narrow := lhs.value.type, IntType) or not is_spare(lhs):
        return None
    is_signed = type(lhs) is SExt
    if type(rhs) is ConstantInt:
        other: Value = (short := ConstantInt(narrow, rhs.value))
        if type(it) is And and short.value == rhs.value:
            is_signed = False
        elif (short.signed != rhs.signed) if is_signed else (short.value != rhs.value and type(it) is not And):
            return None
    elif isinstance(rhs, type(lhs)) and rhs.value.type is narrow and (is_spare(rhs) or narrow is I1):
        other = rhs.value
    else:
        return None
    return make.resize(make.op(type(it), lhs.value, other), it.type, is_signed)
