"""Taking structs, arrays and vectors apart, and putting them together."""

from __future__ import annotations

from passmgr.ir.basics.constants import FALSE, Constant, ConstantInt, Poison, Undef
from passmgr.ir.basics.types import I1, Type, VectorType
from passmgr.ir.basics.values import Value
from passmgr.ir.folding.integers import CHECKED_INTRINSICS
from passmgr.ir.folding.operands import aggregate_of, element_of, elements_of, integer_in, width_of
from passmgr.ir.instructions.calls import Call
from passmgr.ir.instructions.operations import ExtractElement, ExtractValue, InsertElement, InsertValue

_MAX_STEPS = 32  # A chain of insertions is followed no further; in unreachable code it can be a cycle.


def simplify_extract_value(aggregate: Value, indices: tuple[int, ...]) -> Value | None:
    """The part at `indices`, if an insertion or a constant holds it."""
    for _ in range(_MAX_STEPS):
        if not indices:
            return aggregate
        if type(aggregate) is InsertValue:
            path = aggregate.indices
            if indices[: len(path)] == path:
                aggregate, indices = aggregate.operands[1], indices[len(path) :]
            elif path[: len(indices)] == indices:
                return None
            else:
                aggregate = aggregate.operands[0]
        elif type(aggregate) is Call:
            return _part_of_checked_arithmetic(aggregate, indices[0])
        elif (element := element_of(aggregate, indices[0])) is not None:
            aggregate, indices = element, indices[1:]
        else:
            break
    return None


def _part_of_checked_arithmetic(call: Call, index: int) -> Value | None:
    """`x + 0`, `x - 0` and `x * 1` are `x`, and do not overflow."""
    name = call.intrinsic
    if name is None or name not in CHECKED_INTRINSICS or type(call.operands[0].type) is VectorType:
        return None
    opcode, (lhs, rhs) = name[1:4], call.arguments
    neutral = 1 if opcode == "mul" else 0
    if lhs.type is I1 or not (integer_in(rhs) == neutral or (opcode != "sub" and integer_in(lhs) == neutral)):
        return None
    return FALSE if index else lhs if integer_in(rhs) == neutral else rhs


def simplify_insert_value(aggregate: Value, value: Value, indices: tuple[int, ...]) -> Value | None:
    """A constant with the part put in, or the aggregate that the insertion only rebuilds."""
    if type(value) is Poison:
        return aggregate
    if type(value) is ExtractValue and value.indices == indices and value.aggregate.type is aggregate.type:
        # Rebuilding a pair field by field folds in two steps, since the first insertion already gives the whole.
        source = value.aggregate
        if aggregate is source or type(aggregate) is Poison:
            return source
    if not isinstance(value, Constant) or len(indices) > _MAX_STEPS:
        return None
    elements = elements_of(aggregate)
    if elements is None:
        return None
    inner = simplify_insert_value(elements[indices[0]], value, indices[1:]) if indices[1:] else value
    if not isinstance(inner, Constant):
        return None
    elements[indices[0]] = inner
    return aggregate_of(aggregate.type, elements)


def simplify_extract_element(vector: Value, index: Value) -> Value | None:
    """The lane, if an insertion or a constant holds it. An index out of range gives poison."""
    shape = vector.type
    if type(vector) is Poison or type(index) is Poison:
        return Poison(shape.scalar)
    if type(index) is not ConstantInt or not isinstance(shape, VectorType):
        return vector.operands[1] if type(vector) is InsertElement and vector.operands[2] is index else None
    if index.value >= shape.count:
        return None if shape.scalable else Poison(shape.element)
    for _ in range(_MAX_STEPS):
        if type(vector) is not InsertElement or type(position := vector.operands[2]) is not ConstantInt:
            break
        if position.value == index.value:
            return vector.operands[1]
        vector = vector.operands[0]
    return element_of(vector, index.value)


def simplify_insert_element(vector: Value, element: Value, index: Value) -> Value | None:
    """A constant with the lane put in, or the vector itself if it has that lane already."""
    if type(element) is Poison or (type(element) is ExtractElement and element.operands == (vector, index)):
        return vector
    lanes = elements_of(vector)
    if lanes is None or type(index) is not ConstantInt or not isinstance(element, Constant):
        return None
    if index.value >= len(lanes):
        return Poison(vector.type)
    lanes[index.value] = element
    return aggregate_of(vector.type, lanes)


def simplify_shuffle(shape: Type, first: Value, second: Value, mask: Value) -> Value | None:
    """One of the two vectors if the mask keeps it in order, or else a constant."""
    picks = elements_of(mask)
    if picks is None or not isinstance(first.type, VectorType) or not width_of(mask):
        return None
    count = first.type.count
    chosen = {lane: pick.value for lane, pick in enumerate(picks) if isinstance(pick, ConstantInt)}
    if not all(isinstance(pick, ConstantInt | Undef | Poison) for pick in picks):
        return None
    for source, start in ((first, 0), (second, count)):
        if shape is source.type and all(pick == start + lane for lane, pick in chosen.items()):
            return source
    lanes: list[Constant] = [Poison(shape.scalar)] * len(picks)
    for lane, pick in chosen.items():
        element = element_of(first if pick < count else second, pick % count)
        if element is None:
            return None
        lanes[lane] = element
    return aggregate_of(shape, lanes)
