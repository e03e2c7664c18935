"""A pass that rewrites: passmgr opt -load-pass-plugin=strength_reduction.py -passes=strength-reduction in.ll"""

from passmgr import Analyses, FunctionPass
from passmgr.ir import Builder, ConstantInt, Function, Mul, UDiv, URem


class StrengthReduction(FunctionPass):
    """Multiply, divide and take remainders by a power of two with shifts and masks."""

    name = "strength-reduction"

    def run(self, function: Function, analyses: Analyses) -> None:
        for old in function.instructions():
            match old:
                case Mul(x, ConstantInt(n)) | Mul(ConstantInt(n), x) if n.bit_count() == 1:
                    old.replace_with(Builder.before(old).shl(x, n.bit_length() - 1))
                case UDiv(x, ConstantInt(n)) if n.bit_count() == 1:  # Not sdiv: it rounds toward zero.
                    old.replace_with(Builder.before(old).lshr(x, n.bit_length() - 1))
                case URem(x, ConstantInt(n)) if n.bit_count() == 1:
                    old.replace_with(Builder.before(old).and_(x, n - 1))
