"""Rules for shuffles, and for the x86 intrinsics that are plain operations on vectors."""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.ir import (
    I32,
    AShr,
    BinaryOp,
    BitCast,
    Call,
    ConstantInt,
    ExtractElement,
    LShr,
    Poison,
    Shl,
    ShuffleVector,
    Value,
    VectorType,
)
from passmgr.ir.folding.operands import aggregate_of, elements_of, integer, width_of
from passmgr.transforms.peephole.maker import Maker
from passmgr.transforms.peephole.rules import rule

_SHIFTS: dict[str, type[BinaryOp]] = {"pslli": Shl, "psrli": LShr, "psrai": AShr}
_X86_SHIFTS = " ".join(
    f"llvm.x86.{set}.{name}.{lane}" for set in ("sse2", "avx2") for name in _SHIFTS for lane in "wdq"
)
_SWAP = (
    "%a = load volatile <2 x i64>, ptr %p; %b = bitcast <2 x i64> %a to <4 x i32>;"
    "%s = shufflevector <4 x i32> %b, <4 x i32> poison, <4 x i32> <i32 2, i32 3, i32 0, i32 1>;"
)


def _picks(value: Value) -> list[int] | None:
    """The lanes that a shuffle takes, if it takes each from its first operand."""
    if type(value) is not ShuffleVector or not isinstance(shape := value.operands[0].type, VectorType):
        return None
    mask = elements_of(value.operands[2]) or []
    picks = [each.value for each in mask if type(each) is ConstantInt and each.value < shape.count]
    return picks if picks and len(picks) == len(mask) else None


def _shuffle(source: Value, picks: Sequence[int], make: Maker) -> Value:
    mask = aggregate_of(VectorType(I32, len(picks)), [ConstantInt(I32, each) for each in picks])
    return make.put(ShuffleVector(source, Poison(source.type), mask))


@rule(
    BitCast,
    ShuffleVector,
    example=_SWAP + "%r = bitcast <4 x i32> %s to <2 x i64>",
    miss=("i32 2, i32 3", "i32 3, i32 2"),
    vectors=True,
)
def shuffle_wide_lanes(it: BitCast, make: Maker) -> Value | None:
    """A shuffle between two casts needs neither, if it keeps the parts of each wide lane together."""
    picks, wide = _picks(it.value), it.type
    match it.value:
        case ShuffleVector([BitCast(source) as narrow, *_]) if picks and isinstance(wide, VectorType):
            parts, rest = divmod(len(picks), wide.count)
            if source.type is wide and narrow.type is it.value.type and not rest:
                lanes = [each // parts for each in picks[::parts]]
                if picks == [lane * parts + part for lane in lanes for part in range(parts)]:
                    return _shuffle(source, lanes, make)
    return None


@rule(
    ShuffleVector,
    ShuffleVector,
    example=_SWAP + "%r = shufflevector <4 x i32> %s, <4 x i32> %b, <4 x i32> <i32 2, i32 3, i32 0, i32 1>;"
    "ret <4 x i32> %r",
    miss=("%b, <4 x i32> <i32 2", "%b, <4 x i32> <i32 4"),
    vectors=True,
)
def shuffle_back(it: ShuffleVector, make: Maker) -> Value | None:
    """Two shuffles that undo each other go. Others stay apart, since the target may have no one shuffle for both."""
    outer, inner = _picks(it), _picks(first := it.operands[0])
    if not outer or not inner or not isinstance(first, ShuffleVector) or first.operands[0].type is not it.type:
        return None
    return first.operands[0] if [inner[each] for each in outer] == list(range(len(outer))) else None


@rule(
    ExtractElement,
    ShuffleVector,
    example=_SWAP + "%r = extractelement <4 x i32> %s, i32 1; ret i32 %r",
    miss=("%s, i32 1", "%s, i32 %u"),
)
def lane_of_shuffle(it: ExtractElement, make: Maker) -> Value | None:
    """A lane of a shuffle is a lane of what was shuffled."""
    match it.operands:
        case ShuffleVector([source, *_]) as shuffle, ConstantInt(index) if index < len(picks := _picks(shuffle) or []):
            return make.put(ExtractElement(source, ConstantInt(I32, picks[index])))
    return None


@rule(
    Call,
    callees=_X86_SHIFTS,
    example="%a = load <2 x i64>, ptr %p; %r = call <2 x i64> @llvm.x86.sse2.psrli.q(<2 x i64> %a, i32 32);"
    "ret <2 x i64> %r",
    miss=("i32 32", "i32 64"),
    vectors=True,
)
def x86_shift(it: Call, make: Maker) -> Value | None:
    """A shift of each lane by a constant that is less than its width is the ordinary shift."""
    match it.arguments:
        case vector, ConstantInt(count) if count < width_of(vector):
            return make.op(_SHIFTS[(it.intrinsic or "").split(".")[2]], vector, integer(it.type, count))
    return None
