"""Rules that move an operation through a phi."""

from __future__ import annotations

from passmgr.ir import (
    BinaryOp,
    Block,
    Br,
    Builder,
    Cast,
    Compare,
    Constant,
    ExtractValue,
    GetElementPtr,
    InsertValue,
    Instruction,
    LandingPad,
    Phi,
    Value,
)
from passmgr.ir.folding import simplify
from passmgr.ir.internals import discard
from passmgr.ir.semantics import can_phi, can_speculate
from passmgr.transforms.peephole.maker import Maker, is_spare
from passmgr.transforms.peephole.rules import rule
from passmgr.transforms.peephole.selects import sole_difference

_MOST_WAYS = 32
_DIAMOND = "br i1 %c, label %left, label %right; left:; {}br label %join; right:; {}br label %join; join:; "


@rule(
    (BinaryOp, Cast, Compare, ExtractValue),
    Phi,
    example=_DIAMOND.format("", "") + "%a = phi i8 [3, %left], [%x, %right]; %r = add i8 %a, 2",
    miss=("[3,", "[%y,"),
)
def operate_before_phi(it: Instruction, make: Maker) -> Value | None:
    """An operation on a phi moves to the ways in, if it folds on all of them, or on all but one."""
    phi, *rest = it.operands
    if not isinstance(phi, Phi) or len(phi.operands) > _MOST_WAYS or (rest and not isinstance(rest[0], Constant)):
        return None
    is_part = type(it) is ExtractValue
    is_shared = not is_spare(phi) and not (is_part and all(type(user) is ExtractValue for user in phi.users))
    if is_shared and not isinstance(it, (Compare, Cast)):
        return None
    may_fold = [isinstance(each, (Constant, Cast, InsertValue)) for each in phi.operands]
    if may_fold.count(False) > (0 if is_shared else 1):
        return None
    results = [simplify(it, (each, *rest)) if may else None for each, may in zip(phi.operands, may_fold, strict=True)]
    left = [source for source, result in zip(phi.blocks, results, strict=True) if result is None]
    if len(left) > 1 or len(left) == len(results) or not can_phi(it.type):
        return None
    if left and (is_shared or not _may_move_to(it, phi, left[0], make)):
        return None
    for source in left:
        moved = make.place(it.clone({phi: phi.value_from(source)}), Builder.at_end(source))
        results[results.index(None)] = moved
    incoming = [(result, source) for result, source in zip(results, phi.blocks, strict=True) if result is not None]
    return _add_phi(Phi(it.type, incoming), phi.block, make)


def _may_move_to(it: Instruction, phi: Phi, source: Block, make: Maker) -> bool:
    """It must run no more often there, and must not go round a loop, where it would meet the phi again."""
    if it.block is not phi.block or not can_speculate(it) or make.dominators.dominates(phi.block, source):
        return False
    return type(source.terminator) is Br


def _add_phi(phi: Phi, block: Block, make: Maker) -> Phi:
    for other in block.phis[:_MOST_WAYS]:
        if other.type is phi.type and not other.flags and other.incoming == phi.incoming:
            discard(phi)
            return other
    make.built.append(phi)
    return block.prepend(phi)


@rule(
    Phi,
    (BinaryOp, Cast, Compare, GetElementPtr),
    example=_DIAMOND.format("%a = add i8 %x, 2; ", "%b = add i8 %y, 2; ") + "%r = phi i8 [%a, %left], [%b, %right]",
    miss=("%y, 2", "%y, 3"),
)
def operate_after_phi(it: Phi, make: Maker) -> Value | None:
    """A phi of operations that differ in one operand is one operation on a phi."""
    alike = [each for each in it.operands if isinstance(each, Instruction) and type(each) is type(it.operands[0])]
    if len(alike) != len(it.operands) or len(alike) < 2 or not all(map(is_spare, alike)):
        return None
    index = sole_difference(alike) if it.block.insertion_point and can_speculate(alike[0]) else None
    if index is None or any(isinstance(each.operands[index], Constant) for each in alike):
        return None
    shared = [each for position, each in enumerate(alike[0].operands) if position != index]
    if any(isinstance(each, Instruction) and each.block is it.block for each in shared):
        return None
    if any(make.dominators.dominates(it.block, source) for source in it.blocks):
        return None  # A loop's counter is best left as it is.
    if type(alike[0]) is GetElementPtr and index == 0:
        return None  # A phi of the objects would hide which part of each is reached.
    incoming = [(each.operands[index], source) for each, source in zip(alike, it.blocks, strict=True)]
    joined = alike[0].clone()
    joined.set_metadata("dbg", None)
    joined.set_operand(index, _add_phi(Phi(incoming[0][0].type, incoming), it.block, make))
    for other in alike:
        joined.intersect_flags(other)
    return make.place(joined)


_PAD = (
    "{0}:; %{0}.pad = landingpad {{ptr, i32}} cleanup;"
    "%{0}.part = extractvalue {{ptr, i32}} %{0}.pad, 1; br label %join; "
)


@rule(
    Phi,
    ExtractValue,
    example="declare void @g(); invoke void @g() to label %on unwind label %a; on:;"
    "invoke void @g() to label %end unwind label %b; end:; ret i32 0;"
    + _PAD.format("a")
    + _PAD.format("b")
    + "join:; %r = phi i32 [%a.part, %a], [%b.part, %b]",
    miss=("[%b.part,", "[%u,"),
)
def keep_exception_whole(it: Phi, make: Maker) -> Value | None:
    """An exception that is taken apart goes through a phi whole, since mostly it is only put together again."""
    parts = [each for each in it.operands if type(each) is ExtractValue]
    if len(parts) != len(it.operands) or not it.block.insertion_point:
        return None
    for part in parts:
        source = part.aggregate
        if not _is_exception(source) or part.indices != parts[0].indices or source.type is not parts[0].aggregate.type:
            return None
    incoming = [(part.aggregate, source) for part, source in zip(parts, it.blocks, strict=True)]
    whole = _add_phi(Phi(parts[0].aggregate.type, incoming), it.block, make)
    return make.place(ExtractValue(whole, parts[0].indices))


def _is_exception(value: Value) -> bool:
    for _ in range(_MOST_WAYS):
        if type(value) is not Phi or not value.operands:
            break
        value = value.operands[0]
    return type(value) is LandingPad
