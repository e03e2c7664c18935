"""Rules for structs, and for the pairs that checked arithmetic gives."""

from __future__ import annotations

from passmgr.analyses import IntRange
from passmgr.ir import (
    FALSE,
    TRUE,
    Add,
    BinaryOp,
    Call,
    Constant,
    ConstantInt,
    ExtractValue,
    InsertValue,
    IntType,
    Mul,
    Poison,
    Select,
    Sub,
    Value,
)
from passmgr.ir.folding.aggregates import simplify_extract_value
from passmgr.ir.folding.integers import CHECKED_INTRINSICS
from passmgr.ir.semantics import is_well_defined
from passmgr.transforms.peephole.maker import Maker, is_spare
from passmgr.transforms.peephole.rules import rule

_CHECKED = " ".join(f"llvm.{name}" for name in sorted(CHECKED_INTRINSICS))
_OPERATIONS: dict[str, type[BinaryOp]] = {"add": Add, "sub": Sub, "mul": Mul}


def _checked(name: str, arguments: str, *parts: int) -> str:
    lines = [f"%r{part} = extractvalue {{i8, i1}} %s, {part}" for part in parts]
    last = "store i8 %r0, ptr %p; ret i1 %r1" if len(parts) == 2 else "ret i1 %r1" if parts[0] else "ret i8 %r0"
    return "; ".join([f"%s = call {{i8, i1}} @llvm.{name}.with.overflow.i8({arguments})", *lines, last])


def _pair(call: Call, result: Value, overflows: Value, make: Maker) -> Value:
    return make.place(InsertValue(make.place(InsertValue(Poison(call.type), result, (0,))), overflows, (1,)))


def _parts_used(call: Call) -> set[int]:
    """Which fields are read; none if the pair is used whole, or holds vectors."""
    parts = [user for user in call.users if type(user) is ExtractValue]
    is_apart = len(parts) == call.user_count and isinstance(call.operands[0].type, IntType)
    return {part.indices[0] for part in parts} if is_apart else set()


@rule(
    Call, callees=_CHECKED, example="%a = and i8 %x, 15; " + _checked("umul", "i8 %a, i8 17", 0, 1), miss=("17", "18")
)
def known_overflow(it: Call, make: Maker) -> Value | None:
    """The ranges of the arguments say whether it overflows."""
    name, (lhs, rhs) = it.intrinsic or "", it.arguments
    if not isinstance(lhs.type, IntType):
        return None
    is_signed, opcode, bits = name[0] == "s", name[1:4], lhs.type.bits
    wide = [make.range_here(each).cast("sext" if is_signed else "zext", 2 * bits + 2) for each in (lhs, rhs)]
    exact, fitting = wide[0].binary(opcode, wide[1]), IntRange(2 * bits + 2, -is_signed << bits - 1, 1 << bits)
    if fitting.covers(exact):
        return _pair(it, make.op(_OPERATIONS[opcode], lhs, rhs, [f"n{name[0]}w"]), FALSE, make)
    return _pair(it, make.op(_OPERATIONS[opcode], lhs, rhs), TRUE, make) if fitting.inverse().covers(exact) else None


@rule(Call, callees=_CHECKED, example=_checked("sadd", "i8 %x, i8 %y", 0), miss=("ret i8 %r0", "ret {i8, i1} %s"))
def unchecked(it: Call, make: Maker) -> Value | None:
    """If nobody asks whether it overflows, it is plain arithmetic."""
    if _parts_used(it) != {0}:
        return None
    return _pair(it, make.op(_OPERATIONS[(it.intrinsic or "")[1:4]], it.operands[0], it.operands[1]), FALSE, make)


@rule(Call, callees=_CHECKED, example=_checked("uadd", "i8 %n, i8 3", 0, 1), miss=("%n", "%x"))
def overflow_by_comparison(it: Call, make: Maker) -> Value | None:
    """With a constant, or in an unsigned subtraction, one comparison says whether it overflows."""
    name, (lhs, rhs), parts = it.intrinsic or "", it.arguments, _parts_used(it)
    if not parts or (0 in parts and not (is_well_defined(lhs) and is_well_defined(rhs))):
        return None
    if name[:4] == "usub":
        overflows = make.icmp("ult", lhs, rhs)
    elif type(rhs) is ConstantInt and (number := rhs.signed if name[0] == "s" else rhs.value) and name[:4] != "smul":
        least = -(name[0] == "s") << rhs.type.bits - 1
        step = -number if name[1:4] == "sub" else number
        fitting = rhs.type.mask // number + 1 if name[1:4] == "mul" else rhs.type.mask + 1 - abs(step)
        overflows = make.is_within(lhs, IntRange(rhs.type.bits, least - min(step, 0), fitting).inverse())
    else:
        return None
    return _pair(it, make.op(_OPERATIONS[name[1:4]], lhs, rhs), overflows, make)


@rule(
    ExtractValue,
    Select,
    example="%a = insertvalue {i8, i8} poison, i8 %x, 0; %b = select i1 %c, {i8, i8} %a, {i8, i8} zeroinitializer;"
    "%r = extractvalue {i8, i8} %b, 0; ret i8 %r",
    miss=("insertvalue {i8, i8} poison, i8 %x, 0", "load {i8, i8}, ptr %p"),
)
def part_of_choice(it: ExtractValue, make: Maker) -> Value | None:
    """A field of a choice between structs is a choice between the fields, if both are at hand."""
    match it.aggregate:
        case Select(condition, Constant() | InsertValue() as yes, Constant() | InsertValue() as no):
            first, second = (simplify_extract_value(arm, it.indices) for arm in (yes, no))
            return first and second and make.select(condition, first, second)
    return None


@rule(
    InsertValue,
    InsertValue,
    example="%a = insertvalue {i8, i8} poison, i8 %x, 0; %r = insertvalue {i8, i8} %a, i8 %y, 0; ret {i8, i8} %r",
    miss=("%y, 0", "%y, 1"),
)
def overwritten_field(it: InsertValue, make: Maker) -> Value | None:
    """A field that is put in twice needs only its second value."""
    match it.aggregate:
        case InsertValue(start, _, indices) if indices == it.indices and is_spare(it.aggregate):
            return make.put(InsertValue(start, it.value, indices))
    return None


@rule(
    ExtractValue,
    InsertValue,
    example="%a = load volatile {i8, i8}, ptr %p; %b = insertvalue {i8, i8} %a, i8 %x, 1;"
    "%r = extractvalue {i8, i8} %b, 0; ret i8 %r",
    miss=("%b, 0", "%b, 1"),
)
def other_field(it: ExtractValue, make: Maker) -> Value | None:
    """To put in one field does not change another."""
    match it.aggregate:
        case InsertValue(start, _, indices) if indices[0] != it.indices[0]:
            return make.put(ExtractValue(start, it.indices))
    return None
