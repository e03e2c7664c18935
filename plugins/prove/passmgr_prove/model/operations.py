"""The instructions and intrinsics that compute a value of their operands, and touch no memory."""

from __future__ import annotations

import re
from functools import reduce

from passmgr import ir
from passmgr_prove.logic import terms, undef
from passmgr_prove.logic.terms import FALSE, TRUE, Term, any_of, const, eq, ite, resize, ult
from passmgr_prove.model import blocks, floats, integers, pointers, promises
from passmgr_prove.model.side import Side
from passmgr_prove.model.values import Lane, NotModelled, Value, chosen, lane_count, scalars_of, undefs_of

_REDUCTION = re.compile(r"(?:experimental\.)?vector\.reduce\.(add|mul|and|or|xor|[su]min|[su]max)\b")
_NO_FLAGS: frozenset[str] = frozenset()


def evaluate(side: Side, instruction: ir.Instruction, operands: list[Value]) -> Value:
    world, type, flags = side.world, instruction.type, instruction.flags
    match instruction:
        case ir.BitCast():
            return world.encoding.bitcast(operands[0], type)
        case ir.BinaryOp() | ir.Compare() | ir.Cast() | ir.FNeg():
            return tuple([_lane(side, instruction, lanes) for lanes in zip(*operands, strict=True)])
        case ir.Select():
            tests, a, b = operands
            rows = zip(tests if len(tests) == len(a) else tests * len(a), a, b, strict=True)
            return with_flags(side, instruction, tuple([chosen(t.bits, x, y).poisoned(t.poison) for t, x, y in rows]))
        case ir.GetElementPtr():
            scalars_of(type)
            return pointers.element_pointers(world, side.block_of, instruction.source_type, flags, operands)
        case ir.Freeze():
            return _freeze(side, operands[0])
        case ir.ExtractValue() | ir.InsertValue():
            start = _first_lane(instruction.aggregate.type, instruction.indices)
            if isinstance(instruction, ir.ExtractValue):
                return operands[0][start : start + lane_count(type)]
            return operands[0][:start] + operands[1] + operands[0][start + len(operands[1]) :]
        case ir.ExtractElement() | ir.InsertElement():
            vector, (index,) = operands[0], operands[-1]
            wide = resize(index.bits, max(index.bits.width, 16))
            poison = index.poison | ~ult(wide, len(vector))
            if isinstance(instruction, ir.InsertElement):
                return tuple(
                    [chosen(eq(wide, i), operands[1][0], old).poisoned(poison) for i, old in enumerate(vector)]
                )
            picked = reduce(lambda rest, i: chosen(eq(wide, i), vector[i], rest), range(1, len(vector)), vector[0])
            return (picked.poisoned(poison),)
        case ir.ShuffleVector():
            lanes = operands[0] + operands[1]
            blank = Lane(const(lanes[0].bits.width, 0), TRUE, lanes[0].tag and blocks.tag_of(blocks.NULL))
            return tuple(
                [lanes[i.bits.detail] if i.bits.op == "const" and i.poison is FALSE else blank for i in operands[2]]
            )
    raise NotModelled(f"the instruction {instruction.opcode}")


def with_flags(side: Side, instruction: ir.Instruction, value: Value) -> Value:
    """Apply the fast-math flags of a `select`, a `phi` or a call."""
    if not instruction.flags:
        return value
    pairs = zip(scalars_of(instruction.type), value, strict=True)
    return tuple([floats.with_flags(side, instruction.flags, scalar, lane) for scalar, lane in pairs])


def _lane(side: Side, instruction: ir.Instruction, lanes: tuple[Lane, ...]) -> Lane:
    opcode, flags, world = instruction.opcode, instruction.flags, side.world
    source, target, first = instruction.operands[0].type.scalar, instruction.type.scalar, lanes[0]
    if isinstance(source, ir.FloatType) or isinstance(target, ir.FloatType):
        side.doubt(terms.truth("fpmath" in instruction.metadata), "!fpmath is not modelled")
        return floats.compute(side, instruction.details.predicate or opcode, flags, source, target, lanes)
    if isinstance(instruction, ir.ICmp):
        if first.tag is not None and side.is_source and not world.setting.shares_choices:
            _note_comparison(side, *lanes)
        return integers.compare(instruction.predicate, flags, *lanes)
    if isinstance(instruction, ir.BinaryOp):
        if opcode.endswith(("div", "rem")):
            side.undefined(integers.cannot_divide(opcode, *lanes), "the division is by zero or poison, or overflows")
            side.doubt(undef.varies(lanes[1].bits), "whether undef may divide at all is not settled")
        return integers.binary(opcode, flags, *lanes)
    width = world.encoding.width(target)
    if opcode == "inttoptr":
        return pointers.from_integer(world, first, side.state.escaped, side.state.guard)
    if opcode == "addrspacecast":
        raise NotModelled("addrspacecast")
    if first.tag is not None:
        side.depends_on_address(first.tag)
        if opcode == "ptrtoint":
            promises.capture(side, first.tag, "an integer")
    return integers.cast(opcode, flags, first, width)


def _note_comparison(side: Side, a: Lane, b: Lane) -> None:
    """Where allocas are does not matter to pointers that are in bounds of one object, or to one such and null."""
    zero = const(a.bits.width, 0)
    inside = [pointers.is_inside(side.world, side.block_of, each.block, each.bits, zero) for each in (a, b)]
    is_settled = inside[0] & inside[1] & (eq(a.block, b.block) | eq(a.bits, 0) | eq(b.bits, 0))
    for each in (a, b):
        side.depends_on_address(each.block, ~is_settled)


def _freeze(side: Side, value: Value) -> Value:
    picks = {each: side.choose("undef", (each,), each.width) for each in undef.in_order(undefs_of(value))}
    lanes = []
    for old in value:
        lane = old.replacing(picks)
        if lane.poison is not FALSE:
            any_bits = side.choose("freeze", (undef.settled(old.bits),), lane.bits.width)
            lane = chosen(
                lane.poison, Lane(any_bits, FALSE, lane.tag and blocks.tag_of(blocks.NULL)), lane._replace(poison=FALSE)
            )
        lanes.append(lane)
    return tuple(lanes)


def _first_lane(type: ir.Type, indices: tuple[int, ...]) -> int:
    start = 0
    for index in indices:
        if isinstance(type, ir.StructType):
            start, type = start + sum(map(lane_count, type.fields[:index])), type.fields[index]
        elif isinstance(type, ir.ArrayType):
            start, type = start + index * lane_count(type.element), type.element
    return start


def intrinsic(side: Side, call: ir.CallBase, name: str, arguments: list[Value]) -> Value | None:
    """The result of an intrinsic, or None if it is not one of those that are modelled."""
    if not arguments or not arguments[0]:
        return None
    source, target = call.arguments[0].type.scalar, call.type.scalar
    count = max(map(len, arguments))
    rows = [tuple([value[index % len(value)] for value in arguments if value]) for index in range(count)]
    if name in ("abs", "ctlz", "cttz") and len(arguments) == 1:  # As LLVM wrote them long ago.
        rows = [(*row, Lane(FALSE)) for row in rows]
    if name in integers.INTRINSICS:
        return tuple([integers.intrinsic(name, row) for row in rows])
    if name in floats.INTRINSICS:
        return tuple([floats.compute(side, name, call.flags, source, target, row) for row in rows])
    if name.endswith(".with.overflow"):
        sums = [integers.binary(name[1:4], _NO_FLAGS, *row) for row in rows]
        carries = [integers.overflows(name[1:4], name[0] == "s", a.bits, b.bits) for a, b in rows]
        return (*sums, *(Lane(carry, total.poison) for carry, total in zip(carries, sums, strict=True)))
    if name in ("scmp", "ucmp"):
        return tuple([_three_way(name[0], side.world.encoding.width(target), *row) for row in rows])
    if name == "is.fpclass":
        return tuple(
            [Lane(floats.format_of(source).is_in_class(x.bits, mask.bits.detail), x.poison) for x, mask in rows]
        )
    if name == "ptrmask":
        for pointer, _ in rows:
            side.depends_on_address(pointer.block)
        return tuple(
            [Lane(p.bits & resize(mask.bits, p.bits.width), p.poison | mask.poison, p.tag) for p, mask in rows]
        )
    if name in ("expect", "ssa.copy") or name.startswith("expect.with.probability"):
        return arguments[0]
    if name == "is.constant":
        side.doubt(TRUE, "llvm.is.constant is not modelled")
        return (Lane(side.choose("is.constant", (), 1)),)
    if found := _REDUCTION.match(name):
        combine = integers.INTRINSICS.get(found[1]) or (lambda a, b: integers.operate(found[1], a, b))
        return (
            Lane(reduce(combine, [lane.bits for lane in arguments[0]]), any_of(lane.poison for lane in arguments[0])),
        )
    return None


def _three_way(sign: str, width: int, a: Lane, b: Lane) -> Lane:
    less: Term = integers.compare(f"{sign}lt", _NO_FLAGS, a, b).bits
    return Lane(ite(less, const(width, -1), resize(~eq(a.bits, b.bits), width)), a.poison | b.poison)


def assume(side: Side, call: ir.CallBase, operands: list[Value]) -> None:
    side.undefined(~side.defined(operands[0][0], "the assumption").bits, "the assumption is false")
    rest = operands[1:]
    for tag, inputs in call.bundles:
        values, rest, tag = rest[: len(inputs)], rest[len(inputs) :], tag.strip('"')
        if tag in ("ignore", "cold"):
            continue
        if tag not in ("noundef", "nonnull", "align", "dereferenceable") or not values:
            side.unmodelled(
                f"the assumption {tag}", *(undef.settled(lane.bits) for value in values for lane in value), key=tag
            )
            continue
        first, *numbers = [side.defined(lane, "what is assumed of") for value in values for lane in value]
        sizes = [resize(number.bits, first.bits.width) for number in numbers]
        if tag == "nonnull":
            side.undefined(eq(first.bits, 0), "the pointer is null")
        elif tag == "align":
            side.depends_on_address(first.block)
            is_power = eq(sizes[0] & sizes[0] - 1, 0) & ~eq(sizes[0], 0)
            side.doubt(~is_power, "an alignment is not a power of two")
            side.undefined(
                is_power & ~eq(first.bits - (sizes[1] if sizes[1:] else 0) & sizes[0] - 1, 0),
                "the pointer is not aligned",
            )
        elif tag == "dereferenceable":
            side.undefined(
                ~eq(sizes[0], 0) & ~promises.is_dereferenceable(side, first, sizes[0]),
                "the pointer is not dereferenceable",
            )
