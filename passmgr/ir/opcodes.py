"""One class for each binary operation, comparison and cast."""

from passmgr.ir.operations import BinaryOp, Cast, Compare


class Add(BinaryOp):
    __slots__ = ()
    opcode = "add"


class Sub(BinaryOp):
    __slots__ = ()
    opcode = "sub"


class Mul(BinaryOp):
    __slots__ = ()
    opcode = "mul"


class Shl(BinaryOp):
    __slots__ = ()
    opcode = "shl"


class LShr(BinaryOp):
    __slots__ = ()
    opcode = "lshr"


class AShr(BinaryOp):
    __slots__ = ()
    opcode = "ashr"


class And(BinaryOp):
    __slots__ = ()
    opcode = "and"


class Or(BinaryOp):
    __slots__ = ()
    opcode = "or"


class Xor(BinaryOp):
    __slots__ = ()
    opcode = "xor"


class FAdd(BinaryOp):
    __slots__ = ()
    opcode = "fadd"


class FSub(BinaryOp):
    __slots__ = ()
    opcode = "fsub"


class FMul(BinaryOp):
    __slots__ = ()
    opcode = "fmul"


class FDiv(BinaryOp):
    __slots__ = ()
    opcode = "fdiv"


class FRem(BinaryOp):
    __slots__ = ()
    opcode = "frem"


class UDiv(BinaryOp):
    __slots__ = ()
    opcode = "udiv"


class SDiv(BinaryOp):
    __slots__ = ()
    opcode = "sdiv"


class URem(BinaryOp):
    __slots__ = ()
    opcode = "urem"


class SRem(BinaryOp):
    __slots__ = ()
    opcode = "srem"


class ICmp(Compare):
    __slots__ = ()
    opcode = "icmp"


class FCmp(Compare):
    __slots__ = ()
    opcode = "fcmp"


class Trunc(Cast):
    __slots__ = ()
    opcode = "trunc"


class ZExt(Cast):
    __slots__ = ()
    opcode = "zext"


class SExt(Cast):
    __slots__ = ()
    opcode = "sext"


class FPTrunc(Cast):
    __slots__ = ()
    opcode = "fptrunc"


class FPExt(Cast):
    __slots__ = ()
    opcode = "fpext"


class FPToUI(Cast):
    __slots__ = ()
    opcode = "fptoui"


class FPToSI(Cast):
    __slots__ = ()
    opcode = "fptosi"


class UIToFP(Cast):
    __slots__ = ()
    opcode = "uitofp"


class SIToFP(Cast):
    __slots__ = ()
    opcode = "sitofp"


class PtrToInt(Cast):
    __slots__ = ()
    opcode = "ptrtoint"


class PtrToAddr(Cast):
    __slots__ = ()
    opcode = "ptrtoaddr"


class IntToPtr(Cast):
    __slots__ = ()
    opcode = "inttoptr"


class BitCast(Cast):
    __slots__ = ()
    opcode = "bitcast"


class AddrSpaceCast(Cast):
    __slots__ = ()
    opcode = "addrspacecast"
