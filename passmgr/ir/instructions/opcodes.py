"""One class for each binary operation, comparison and cast."""

from passmgr.ir.instructions.operations import BinaryOp, Cast, Compare


class Add(BinaryOp):
    """Integer addition."""

    __slots__ = ()
    opcode = "add"


class Sub(BinaryOp):
    """Integer subtraction."""

    __slots__ = ()
    opcode = "sub"


class Mul(BinaryOp):
    """Integer multiplication."""

    __slots__ = ()
    opcode = "mul"


class Shl(BinaryOp):
    """A shift to the left."""

    __slots__ = ()
    opcode = "shl"


class LShr(BinaryOp):
    """A shift to the right that fills with zeros."""

    __slots__ = ()
    opcode = "lshr"


class AShr(BinaryOp):
    """A shift to the right that fills with the sign."""

    __slots__ = ()
    opcode = "ashr"


class And(BinaryOp):
    """Bitwise and."""

    __slots__ = ()
    opcode = "and"


class Or(BinaryOp):
    """Bitwise or."""

    __slots__ = ()
    opcode = "or"


class Xor(BinaryOp):
    """Bitwise exclusive or."""

    __slots__ = ()
    opcode = "xor"


class FAdd(BinaryOp):
    """Floating-point addition."""

    __slots__ = ()
    opcode = "fadd"


class FSub(BinaryOp):
    """Floating-point subtraction."""

    __slots__ = ()
    opcode = "fsub"


class FMul(BinaryOp):
    """Floating-point multiplication."""

    __slots__ = ()
    opcode = "fmul"


class FDiv(BinaryOp):
    """Floating-point division."""

    __slots__ = ()
    opcode = "fdiv"


class FRem(BinaryOp):
    """The floating-point remainder, as C's `fmod` gives it."""

    __slots__ = ()
    opcode = "frem"


class UDiv(BinaryOp):
    """Unsigned division."""

    __slots__ = ()
    opcode = "udiv"


class SDiv(BinaryOp):
    """Signed division, which rounds towards zero."""

    __slots__ = ()
    opcode = "sdiv"


class URem(BinaryOp):
    """The remainder of unsigned division."""

    __slots__ = ()
    opcode = "urem"


class SRem(BinaryOp):
    """The remainder of signed division, which has the sign of `lhs`."""

    __slots__ = ()
    opcode = "srem"


class ICmp(Compare):
    """A comparison of integers or pointers."""

    __slots__ = ()
    opcode = "icmp"


class FCmp(Compare):
    """A comparison of floating-point numbers."""

    __slots__ = ()
    opcode = "fcmp"


class Trunc(Cast):
    """Keeps the low bits of an integer."""

    __slots__ = ()
    opcode = "trunc"


class ZExt(Cast):
    """Widens an integer with zeros."""

    __slots__ = ()
    opcode = "zext"


class SExt(Cast):
    """Widens an integer with its sign."""

    __slots__ = ()
    opcode = "sext"


class FPTrunc(Cast):
    """Rounds to a narrower floating-point type."""

    __slots__ = ()
    opcode = "fptrunc"


class FPExt(Cast):
    """Converts to a wider floating-point type."""

    __slots__ = ()
    opcode = "fpext"


class FPToUI(Cast):
    """Converts a floating-point number to an unsigned integer."""

    __slots__ = ()
    opcode = "fptoui"


class FPToSI(Cast):
    """Converts a floating-point number to a signed integer."""

    __slots__ = ()
    opcode = "fptosi"


class UIToFP(Cast):
    """Converts an unsigned integer to floating point."""

    __slots__ = ()
    opcode = "uitofp"


class SIToFP(Cast):
    """Converts a signed integer to floating point."""

    __slots__ = ()
    opcode = "sitofp"


class PtrToInt(Cast):
    """The bits of a pointer, as an integer."""

    __slots__ = ()
    opcode = "ptrtoint"


class PtrToAddr(Cast):
    """The address of a pointer, which does not expose its provenance."""

    __slots__ = ()
    opcode = "ptrtoaddr"


class IntToPtr(Cast):
    """Makes a pointer of an integer."""

    __slots__ = ()
    opcode = "inttoptr"


class BitCast(Cast):
    """The same bits, as another type."""

    __slots__ = ()
    opcode = "bitcast"


class AddrSpaceCast(Cast):
    """Converts a pointer to another address space."""

    __slots__ = ()
    opcode = "addrspacecast"
