"""Rules for conversions."""

from __future__ import annotations

from passmgr.analyses import known_range
from passmgr.ir import (
    I1,
    TRUE,
    Add,
    And,
    AShr,
    BinaryOp,
    BitCast,
    Cast,
    Constant,
    ConstantInt,
    FAdd,
    FDiv,
    FloatType,
    FMul,
    FPExt,
    FPTrunc,
    FSub,
    IntToPtr,
    IntType,
    LShr,
    Mul,
    Or,
    PtrToInt,
    Select,
    SExt,
    Shl,
    SIToFP,
    Sub,
    Switch,
    Trunc,
    Type,
    UDiv,
    UIToFP,
    URem,
    Value,
    Xor,
    ZExt,
)
from passmgr.ir.folding import simplify_cast
from passmgr.ir.folding.operands import width_of
from passmgr.transforms.peephole.maker import USUAL_WIDTHS, Maker, is_spare, ones
from passmgr.transforms.peephole.rules import rule

_RESIZES = (Trunc, ZExt, SExt)
_LOW_BITS_ONLY = (Add, Sub, Mul, And, Or, Xor)  # The low bits of these depend only on the low bits of their operands.
_DEPTH = 5


@rule(
    _RESIZES,
    _RESIZES,
    example="%a = sext i8 %x to i32; %r = sext i32 %a to i64",
    miss=("r = sext", "r = zext"),
    basic=True,
)
def resize_once(it: Cast, make: Maker) -> Value | None:
    """Two casts between integers are one."""
    match it.value:
        case ZExt(source) | SExt(source) as inner:
            if type(it) is not ZExt or type(inner) is ZExt:
                return make.resize(source, it.type, type(inner) is SExt)
        case Trunc(source) if type(it) is Trunc:
            return make.resize(source, it.type)
    return None


@rule(_RESIZES, Select, example="%a = select i1 %c, i8 3, i8 5; %r = zext i8 %a to i32", miss=("5", "%x"), basic=True)
def resize_choice(it: Cast, make: Maker) -> Value | None:
    """A cast of a `select` of constants is a `select` of others."""
    match it.value:
        case Select(condition, ConstantInt() as yes, ConstantInt() as no) if is_spare(it.value):
            if_true, if_false = (simplify_cast(it.opcode, arm, it.type) or arm for arm in (yes, no))
            if it.type is I1 and if_false is TRUE and if_true is not TRUE:
                return make.invert(condition)
            return make.select(condition, if_true, if_false)
    return None


@rule(
    Trunc,
    _LOW_BITS_ONLY,
    example="%a = zext i8 %x to i32; %b = add i32 %a, 300; %r = trunc i32 %b to i8",
    miss=("add", "udiv"),
    basic=True,
)
def narrow_operation(it: Trunc, make: Maker) -> Value | None:
    """The truncation of arithmetic on extended values is narrow arithmetic."""
    inner = it.value
    if not isinstance(inner, BinaryOp) or not is_spare(inner):
        return None
    lhs, rhs = (_low_part(operand, it.type) for operand in inner.operands)
    if lhs is None or rhs is None:
        extension = inner.operands[lhs is None]
        if (lhs or rhs) is None or not isinstance(extension, ZExt | SExt) or not is_spare(extension):
            return None
    return make.op(type(inner), lhs or make.resize(inner.lhs, it.type), rhs or make.resize(inner.rhs, it.type))


def _low_part(value: Value, narrow: Type) -> Value | None:
    if type(value) is ConstantInt:
        return ConstantInt(narrow, value.value)
    return value.value if isinstance(value, ZExt | SExt) and value.value.type is narrow else None


@rule(
    Trunc,
    (BinaryOp, Select),
    example="%a = zext i8 %x to i32; %b = lshr i32 %a, 2; %s = mul i32 %b, 5; %r = trunc i32 %s to i8",
    miss=("zext", "sext"),
)
def narrow_expression(it: Trunc, make: Maker) -> Value | None:
    """The same for a whole tree, with shifts and divisions too where the high bits are known."""
    if width_of(it) not in USUAL_WIDTHS:
        return None
    opened: set[Value] = set()
    return (
        _narrowed(it.value, opened, make) if _added_by_narrowing(it.value, width_of(it), _DEPTH, opened) < 1 else None
    )


def _added_by_narrowing(value: Value, bits: int, depth: int, opened: set[Value]) -> int:
    """How many more instructions there would be. `opened` gains those that are better done narrow than truncated."""
    if type(value) is ConstantInt:
        return 0
    if isinstance(value, _RESIZES):
        return (width_of(value.value) != bits) - is_spare(value)
    if not depth or not isinstance(value, BinaryOp | Select) or not is_spare(value) or not _can_narrow(value, bits):
        return 1
    lhs, rhs = value.operands[-2:]
    added = 2 if lhs is rhs else sum(_added_by_narrowing(each, bits, depth - 1, opened) for each in (lhs, rhs))
    if added < 1:
        opened.add(value)
    return min(added, 1)


def _can_narrow(value: BinaryOp | Select, bits: int) -> bool:
    if isinstance(value, (Select, *_LOW_BITS_ONLY)):
        return True
    if isinstance(value, UDiv | URem):
        return not any(known_range(each).umax >> bits for each in value.operands)
    if not isinstance(value, Shl | LShr | AShr) or known_range(value.rhs).umax >= bits:
        return False
    return type(value) is Shl or _fits(value.lhs, bits, type(value) is AShr)


def _fits(value: Value, bits: int, is_signed: bool) -> bool:
    found = known_range(value)
    return -(1 << bits - 1) <= found.smin and found.smax < 1 << bits - 1 if is_signed else not found.umax >> bits


def _narrowed(value: Value, opened: set[Value], make: Maker) -> Value:
    if isinstance(value, _RESIZES):
        return make.resize(value.value, make.at.type, type(value) is SExt)
    if value not in opened or not isinstance(value, BinaryOp | Select):
        return make.resize(value, make.at.type)
    lhs, rhs = (_narrowed(each, opened, make) for each in value.operands[-2:])
    return make.select(value.condition, lhs, rhs) if isinstance(value, Select) else make.op(type(value), lhs, rhs)


@rule((ZExt, SExt), Trunc, example="%a = trunc nsw i32 %u to i8; %r = sext i8 %a to i64", miss=("nsw ", ""))
def lossless_truncation(it: Cast, make: Maker) -> Value | None:
    """To extend what lost nothing in a truncation gives it back."""
    inner, is_signed = it.value, type(it) is SExt
    if not isinstance(inner, Trunc):
        return None
    if ("nsw" if is_signed else "nuw") in inner.flags or _fits(inner.value, width_of(inner), is_signed):
        return make.resize(inner.value, it.type, is_signed)
    return None


@rule(ZExt, (Trunc, And), example="%a = trunc i32 %u to i8; %r = zext i8 %a to i32", miss=("%a to i32", "%a to i64"))
def mask_for_truncation(it: ZExt, make: Maker) -> Value | None:
    """To truncate, perhaps mask, and extend again is to mask."""
    match it.value:
        case Trunc(source) if source.type is it.type:
            return make.op(And, source, ones(it.value))
        case And(Trunc(source), ConstantInt(mask)) if source.type is it.type:
            return make.op(And, source, mask)
    return None


@rule(
    (Add, Sub),
    (ZExt, SExt),
    example="%a = add nsw i8 %x, 3; %b = sext i8 %a to i32; %r = add i32 %b, 5",
    miss=("nsw", "nuw"),
)
def add_across_extension(it: BinaryOp, make: Maker) -> Value | None:
    """Constants on both sides of an extension join, if the narrow sum does not wrap."""
    match it:
        case Add(Cast(Add(base, ConstantInt() as first) as inner) as cast, ConstantInt(second)) if is_spare(cast):
            is_signed = type(cast) is SExt
            if ("nsw" if is_signed else "nuw") in inner.flags and is_spare(inner):
                total = second + (first.signed if is_signed else first.value)
                return make.op(Add, make.resize(base, it.type, is_signed), total)
    return None


@rule(
    BitCast,
    BitCast,
    example="%a = bitcast i64 %i to <2 x i32>; %r = bitcast <2 x i32> %a to double",
    miss=("%a to", "<i32 1, i32 2> to"),
    vectors=True,
)
def bitcast_once(it: BitCast, make: Maker) -> Value | None:
    """Two bitcasts between numbers are one."""
    match it.value:
        case BitCast(source) if all(
            isinstance(each.type.scalar, IntType | FloatType) for each in (source, it.value, it)
        ):
            return make.put(BitCast(source, it.type))
    return None


@rule(PtrToInt, IntToPtr, example="%a = inttoptr i64 %i to ptr; %r = ptrtoint ptr %a to i32", miss=("ptr %a", "ptr %p"))
def integer_through_pointer(it: PtrToInt, make: Maker) -> Value | None:
    """An integer that fits in a pointer comes back from it."""
    match it.value:
        case IntToPtr(source, pointer) if make.layout.is_integral(pointer):
            if width_of(source) <= (make.layout.bit_size(pointer) or 0):
                return make.resize(source, it.type)
    return None


@rule(
    (SIToFP, UIToFP),
    (ZExt, SExt),
    example="%a = sext i8 %x to i32; %r = sitofp i32 %a to double",
    miss=("sitofp", "uitofp"),
)
def convert_unextended(it: Cast, make: Maker) -> Value | None:
    """An extension does not change the number that is converted to floating point."""
    match it.value:
        case ZExt(source):
            return make.put(UIToFP(source, it.type))
        case SExt(source) if type(it) is SIToFP:
            return make.put(SIToFP(source, it.type))
    return None


@rule(
    FPTrunc,
    (FAdd, FSub, FMul, FDiv),
    example="%a = bitcast i32 %u to float; %b = fpext float %a to double; %s = fmul double %b, 2.5;"
    "%r = fptrunc double %s to float; ret float %r",
    miss=("2.5", "0.1"),
)
def narrow_float_operation(it: FPTrunc, make: Maker) -> Value | None:
    """One operation on floats gives the same in `double`, which has more than twice the digits (Figueroa, 1995)."""
    inner = it.value
    if not isinstance(inner, BinaryOp) or (str(inner.type), str(it.type)) != ("double", "float") or not is_spare(inner):
        return None
    if any(map(make.function.attributes.has, ('"denormal-fp-math"', '"denormal-fp-math-f32"'))):
        return None
    lhs, rhs = (_as_float(each, it.type) for each in inner.operands)
    return lhs and rhs and make.op(type(inner), lhs, rhs)


def _as_float(value: Value, narrow: Type) -> Value | None:
    if type(value) is FPExt:
        return value.value if value.value.type is narrow else None
    short = simplify_cast("fptrunc", value, narrow) if isinstance(value, Constant) else None
    return short if short is not None and simplify_cast("fpext", short, value.type) is value else None


@rule(
    Switch,
    (ZExt, SExt, Add),
    example="%a = zext i8 %x to i32; switch i32 %a, label %no [i32 1, label %yes i32 7, label %yes];"
    "yes:; ret i8 1; no:; ret i8 0",
    miss=("i32 7", "i32 700"),
)
def switch_on_source(it: Switch, make: Maker) -> Value | None:
    """A switch on an extended value, or on one plus a constant, is a switch on that value."""
    labels = [label for label, _ in it.cases]
    match it.value:
        case Add(source, ConstantInt(added)):
            new = [ConstantInt(source.type, label.value - added) for label in labels]
        case ZExt(source) | SExt(source) as cast:
            new = [ConstantInt(source.type, label.value) for label in labels]
            if any(simplify_cast(cast.opcode, a, cast.type) is not b for a, b in zip(new, labels, strict=True)):
                return None
        case _:
            return None
    it.operands = (source, *new)
    return it
