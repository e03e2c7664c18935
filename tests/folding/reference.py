"""LangRef's rules for small integers, written out with no help from the code under test, and run on every input."""

import functools
import itertools
import operator

import passmgr
from passmgr.ir import (
    I1,
    Argument,
    BinaryOp,
    Call,
    Cast,
    ConstantInt,
    FunctionType,
    ICmp,
    IntType,
    Poison,
    Select,
)

I2, I3, I4, I6 = map(IntType, (2, 3, 4, 6))
POISON, UB = "poison", "undefined behaviour"
PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
FLAGS = {
    **{opcode: ["", "nuw", "nsw"] for opcode in ("add", "sub", "mul", "shl")},
    **{opcode: ["", "exact"] for opcode in ("udiv", "sdiv", "lshr", "ashr")},
    **{opcode: [""] for opcode in ("urem", "srem", "and", "xor")},
    "or": ["", "disjoint"],
}
OPERATIONS = [(opcode, flag) for opcode, flags in FLAGS.items() for flag in flags]
EXTREMES = ["smin", "smax", "umin", "umax"]
_CLASSES = {kind.opcode: kind for base in (BinaryOp, Cast) for kind in base.__subclasses__() if hasattr(kind, "opcode")}
_CLASSES |= {kind.opcode: kind for base in BinaryOp.__subclasses__() for kind in base.__subclasses__()}

MODULE = passmgr.parse("define void @f(i4 %x, i4 %y, i1 %c) {\n  ret void\n}")
X, Y, C = MODULE.function("f").arguments


def number(value, type=I4):
    return ConstantInt(type, value)


NUMBERS = [number(value) for value in range(16)]


def op(opcode, lhs, rhs, flags=""):
    """A binary operation, an `icmp` if `opcode` is a predicate, or else an intrinsic. An `int` does for a constant."""
    lhs = number(lhs, rhs.type) if isinstance(lhs, int) else lhs
    rhs = number(rhs, lhs.type) if isinstance(rhs, int) else rhs
    if opcode not in PREDICATES and opcode not in FLAGS:
        return call(opcode, lhs, rhs)
    made = ICmp(opcode, lhs, rhs) if opcode in PREDICATES else _CLASSES[opcode](lhs, rhs)
    made.set_flags(flags)
    return made


def cast(opcode, value, type, flags=""):
    made = _CLASSES[opcode](value, type)
    made.set_flags(flags)
    return made


def call(name, *arguments):
    type = arguments[0].type
    suffix = f".{type}" * (2 if name.endswith("cmp") else 1)
    return Call(
        MODULE.declare(f"llvm.{name}{suffix}", FunctionType(type, [each.type for each in arguments])), arguments
    )


def show(value):
    if not hasattr(value, "opcode"):
        return getattr(value, "name", None) or value.text
    head = [value.opcode, value.details.predicate, *value.flags, str(value.type)]
    return f"({' '.join(filter(None, head))} {', '.join(map(show, value.operands))})"


class Inputs:
    """Every assignment of numbers and poison to some arguments."""

    def __init__(self, *arguments, flags=True):
        rows = list(itertools.product(*([*range(1 << each.type.bits), POISON] for each in arguments)))
        self.count, self.flags = len(rows), flags
        self.columns = dict(zip(arguments, zip(*rows, strict=True), strict=True))

    def __getitem__(self, value):
        """What a value comes to, for each assignment."""
        if value not in self.columns:
            self.columns[value] = self.evaluate(value)
        return self.columns[value]

    def evaluate(self, value, operands=None):
        assert not isinstance(value, Argument)
        if isinstance(value, ConstantInt | Poison):
            return (value.value if isinstance(value, ConstantInt) else POISON,) * self.count
        operands = operands or value.operands
        if isinstance(value, Call):
            name, operands = value.callee.name.removeprefix("llvm.").split(".i")[0], operands[:-1]
        else:
            name = value.details.predicate or value.opcode
        meaning = rule(name, value.flags if self.flags else frozenset(), operands[0].type.bits, value.type.bits)
        return tuple(map(meaning, *(self[each] for each in operands)))

    def where(self, condition, truth):
        """The assignments under which an `i1` has this value, as a set of bits."""
        key = condition, truth
        if key not in self.columns:
            self.columns[key] = sum(1 << row for row, found in enumerate(self[condition]) if found == truth)
        return self.columns[key]


def refines(new, old):
    return new == old or all(o == UB or n == o or (o == POISON and n != UB) for n, o in zip(new, old, strict=True))


@functools.cache
def rule(name, flags, bits, result_bits):
    """The function that an operation computes, on bit patterns, `POISON` and `UB`."""

    @functools.cache
    def meaning(*operands):
        if UB in operands:
            return UB
        if name == "select":
            return POISON if operands[0] == POISON else operands[1 if operands[0] else 2]
        if name[1:] in ("div", "rem") and _division_traps(name, bits, *operands):
            return UB
        result = POISON if POISON in operands else _compute(name, flags, bits, result_bits, *operands)
        return result if result == POISON else int(result) % (1 << result_bits)

    return meaning


def signed(value, bits):
    return value - (1 << bits) if value >= 1 << (bits - 1) else value


def _division_traps(name, bits, a, b):
    return b in (0, POISON) or (name[0] == "s" and signed(b, bits) == -1 and a == 1 << (bits - 1))


def _compute(name, flags, bits, result_bits, a, b=0, c=0):
    sa, sb, half = signed(a, bits), signed(b, bits), 1 << (bits - 1)
    p, q = (sa, sb) if name[0] == "s" else (a, b)
    digits = format(a, f"0{bits}b")

    def wrapping(unsigned, as_signed):
        limit = 1 << (result_bits - 1)
        broken = ("nuw" in flags and not 0 <= unsigned < 2 * limit) or (
            "nsw" in flags and not -limit <= as_signed < limit
        )
        return POISON if broken else unsigned

    if name in PREDICATES:
        return POISON if "samesign" in flags and (sa < 0) != (sb < 0) else getattr(operator, name[-2:])(p, q)
    if name in ("shl", "lshr", "ashr") and b >= bits:
        return POISON
    match name:
        case "add" | "sub" | "mul":
            return wrapping(getattr(operator, name)(a, b), getattr(operator, name)(sa, sb))
        case "shl":
            return wrapping(a * 2**b, sa * 2**b)
        case "lshr" | "ashr":
            return POISON if "exact" in flags and a % 2**b else (a if name == "lshr" else sa) // 2**b
        case "udiv" | "sdiv":
            return POISON if "exact" in flags and p % q else int(p / q)
        case "urem" | "srem":
            return p - q * int(p / q)
        case "and" | "or" | "xor":
            return POISON if "disjoint" in flags and a & b else {"and": a & b, "or": a | b, "xor": a ^ b}[name]
        case "trunc":
            return wrapping(a, sa)
        case "zext" | "sext":
            return POISON if "nneg" in flags and sa < 0 else p
        case "smin" | "umin" | "smax" | "umax":
            return sorted((p, q))[name.endswith("max")]
        case "scmp" | "ucmp":
            return 0 if p == q else 1 if p > q else -1
        case "uadd.sat" | "usub.sat" | "sadd.sat" | "ssub.sat":
            low = -half if name[0] == "s" else 0
            return sorted((low, getattr(operator, name[1:4])(p, q), low + 2 * half - 1))[1]
        case "abs":
            return POISON if b and a == half else abs(sa)
        case "ctlz" | "cttz":
            return POISON if b and not a else bits - len(digits.lstrip("0") if name == "ctlz" else digits.rstrip("0"))
        case "ctpop":
            return digits.count("1")
        case "bitreverse":
            return int(digits[::-1], 2)
        case "fshl" | "fshr":
            start = c % bits if name == "fshl" else bits - c % bits
            return int((digits + format(b, f"0{bits}b"))[start : start + bits], 2)
    assert name == "expect"
    return a


def terms_of_x():
    """Each operation of `X` and a constant, and the casts and intrinsics of it."""
    terms = [X, *(op(opcode, X, each, flag) for opcode, flag in OPERATIONS for each in (X, *NUMBERS))]
    terms += [op(opcode, each, X) for opcode in ("add", "sub", "xor", "lshr", "urem") for each in NUMBERS]
    terms += [op(name, X, each) for name in EXTREMES for each in (0, 5, 8)]
    for type, opcode in itertools.product((I1, I2, I3), ("zext", "sext")):
        terms += [cast(opcode, cast("trunc", X, type, flag), I4) for flag in ("", "nuw", "nsw")]
    terms += [cast("zext", cast("trunc", X, I3), I4, "nneg"), call("bitreverse", X), call("ctpop", X)]
    terms += [call(name, X, number(strict, I1)) for name in ("abs", "ctlz", "cttz") for strict in (0, 1)]
    test = op("ult", X, 5)
    terms += [Select(each, number(a), number(b)) for each in (test, op("xor", test, 1)) for a, b in ((1, 9), (7, 0))]
    return terms


def terms_of_x_and_y():
    terms = [X, Y, op("xor", X, 15), op("xor", 15, Y)]
    terms += [op(opcode, *pair, flag) for opcode, flag in OPERATIONS for pair in ((X, Y), (Y, X))]
    return terms + [op(name, X, Y) for name in (*EXTREMES, "scmp", "ucmp", "expect")]
