"""Smaller switches, and switches that only choose among constants.

    switch i32 %x, label %other [ i32 1, label %a  i32 2, label %b ... ]
join:
    %r = phi i32 [ 10, %a ], [ 7, %b ], ...     ; becomes a load from a table at %x - 1, if that is in range
"""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.analyses import known_bits, known_range
from passmgr.ir import (
    PTR,
    ArrayType,
    Block,
    Br,
    Builder,
    CondBr,
    Constant,
    ConstantFloat,
    ConstantInt,
    Global,
    IntType,
    Null,
    Phi,
    Switch,
    Unreachable,
    Value,
)
from passmgr.ir.folding.operands import aggregate_of
from passmgr.transforms.dce import erase_dead
from passmgr.transforms.tools.hints import branch_weights, loop_hints, set_branch_weights

_FEWEST_CASES = 4
_LEAST_DENSITY = 0.4
_MOST_TABLES = 3


def shrink_switch(switch: Switch) -> None:
    """Drop the cases that cannot be, and a default that cannot be. One case that is left becomes a comparison."""
    block, value, default = switch.block, switch.value, switch.default
    possible, (zeros, ones) = known_range(value), known_bits(value)
    weights = branch_weights(switch)
    kept = [
        (label, target, weight)
        for (label, target), weight in zip(switch.cases, (weights or [0] * len(switch.targets))[1:], strict=True)
        if label.value in possible and not label.value & zeros and not ones & ~label.value
    ]
    rest = weights[0] if weights else 0
    is_covered = len(kept) in (possible.size, 1 << possible.bits - (zeros | ones).bit_count())
    if kept and (is_covered or (type(default.first) is Unreachable and len(kept) <= 2)):
        _, default, rest = kept.pop()
    if len(kept) == 1:
        label, target, weight = kept[0]
        block.set_terminator(CondBr(Builder.before(switch).icmp("eq", value, label), target, default))
        set_branch_weights(block.terminator, weights and [weight, rest])
    elif len(kept) < len(switch.targets) - 1:
        block.set_terminator(Switch(value, default, [(label, target) for label, target, _ in kept]))
        set_branch_weights(block.terminator, weights and [rest, *(weight for _, _, weight in kept)])


def switch_to_table(switch: Switch) -> None:
    """Compute or look up the values of the phis that are all that the cases lead to."""
    block, cases = switch.block, switch.cases
    function, layout = block.function, block.function.module.layout
    if len(cases) < _FEWEST_CASES or function.attributes.get('"no-jump-tables"') in ('"true"', "true"):
        return
    ways = {label.signed: _way_on(block, target) for label, target in cases}
    low, size, join = min(ways), max(ways) - min(ways) + 1, ways[min(ways)][1]
    if len(cases) < size * _LEAST_DENSITY or size >> cases[0][0].type.bits or not layout.is_integral(PTR):
        return
    is_total = type(switch.default.first) is Unreachable
    filler = ways[low] if is_total else _way_on(block, switch.default)
    rows = [ways.get(low + index, filler) for index in range(size)]
    if any(target is not join for _, target in rows) or not 0 < len(join.phis) <= _MOST_TABLES or loop_hints(switch):
        return
    columns: dict[Phi, list[Constant]] = {}
    for phi in join.phis:
        columns[phi] = [each for source, _ in rows if isinstance(each := phi.value_from(source), Constant)]
        if len(columns[phi]) < size or not all(map(_fits_in_table, columns[phi])):
            return
    if len({tuple(column[index] for column in columns.values()) for index in range(size)}) < _FEWEST_CASES - 1:
        return  # A code generator tests for so few outcomes with a mask.
    builder = Builder.before(switch)
    index = builder.sub(switch.value, low) if low else switch.value
    lookup = function.add_block("lookup", after=block)
    inside = Builder(lookup)
    inside.location = builder.location
    for phi, column in columns.items():
        phi.set_incoming(lookup, _look_up(column, index, inside))
    inside.br(join)
    block.set_terminator(Br(lookup) if is_total else CondBr(builder.icmp("ult", index, size), lookup, switch.default))
    erase_dead([index])


def _way_on(block: Block, target: Block) -> tuple[Block, Block]:
    """The edge by which a target of a switch reaches the first block that does anything."""
    is_empty = type(target.first) is Br and not loop_hints(target.terminator)
    return (target, target.successors[0]) if is_empty else (block, target)


def _fits_in_table(value: Constant) -> bool:
    if isinstance(value, Global):
        return not value.thread_local and value.dll_storage != "dllimport"
    return isinstance(value, ConstantInt | ConstantFloat | Null)


def _look_up(column: Sequence[Constant], index: Value, builder: Builder) -> Value:
    first, module = column[0], builder.block.function.module
    if len(set(column)) == 1:
        return first
    if type(first) is ConstantInt and type(second := column[1]) is ConstantInt:
        step = second.value - first.value
        if all(each is ConstantInt(first.type, first.value + step * place) for place, each in enumerate(column)):
            scaled = builder.resize(index, first.type)
            scaled = scaled if step == 1 else builder.mul(scaled, step)
            return builder.add(scaled, first) if first.value else scaled
    content = aggregate_of(ArrayType(first.type, len(column)), column)
    table = module.add_global(f"switch.table.{builder.block.function.name}", content, constant=True, linkage="private")
    table.unnamed_addr = "unnamed_addr"
    wide = builder.resize(index, IntType(module.layout.index_bits(PTR)))
    return builder.load(first.type, builder.gep(first.type, table, wide, flags=["inbounds"]))
