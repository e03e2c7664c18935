"""Attributes and metadata that promise something of a value, or of what a function does to memory."""

from __future__ import annotations

import re
from collections.abc import Iterable

from passmgr import ir
from passmgr_prove.logic import terms
from passmgr_prove.logic.terms import FALSE, TRUE, Term, any_of, const, eq, ite, ult
from passmgr_prove.model import blocks, floats, pointers
from passmgr_prove.model.side import Side
from passmgr_prove.model.values import Lane, Value, scalars_of

Promises = list[tuple[str, str]]
"""Names, each with its argument as an attribute would spell it."""

_OF_VALUES = ("range", "nonnull", "align", "nofpclass", "noundef", "dereferenceable", "dereferenceable_or_null")
_OF_POINTEES = ("byval", "sret", "byref")
_CLASSES = {
    "snan": 1,
    "qnan": 2,
    "ninf": 4,
    "nnorm": 8,
    "nsub": 16,
    "nzero": 32,
    "pzero": 64,
    "psub": 128,
    "pnorm": 256,
}
_CLASSES |= {"pinf": 512, "nan": 3, "inf": 516, "norm": 264, "sub": 144, "zero": 96, "all": 1023}
_ANYTHING = ir.Attributes().memory


def in_attributes(lists: Iterable[ir.Attributes]) -> Promises:
    names = (*_OF_VALUES, *_OF_POINTEES)
    return [(name, text) for each in lists if each for name in names if (text := each.get(name)) is not None]


def in_metadata(instruction: ir.Instruction) -> Promises:
    found = []
    for name in _OF_VALUES if instruction.metadata else ():
        if (node := instruction.attachment(name)) is not None:
            found.append(
                (name, ", ".join(str(each.value) for each in node.operands if isinstance(each, ir.ConstantInt)))
            )
    return found


def kept(side: Side, promises: Promises, type: ir.Type, value: Value, role: str) -> Value:
    """The value, as poison where it breaks a promise. Some promises make that undefined behaviour."""
    if not promises:
        return value
    lanes, scalars = list(value), scalars_of(type)
    for name, text in promises:
        if name in ("range", "nonnull", "align", "nofpclass"):
            lanes = [
                lane.poisoned(_breaks(side, name, text, *each))
                for each in zip(lanes, scalars, strict=True)
                for lane in each[:1]
            ]
    if any(name in ("noundef", "dereferenceable", "dereferenceable_or_null", *_OF_POINTEES) for name, _ in promises):
        lanes = [side.defined(lane, role) for lane in lanes]
    for name, text in promises:
        if name.startswith("dereferenceable") or name in _OF_POINTEES:
            size = (
                side.world.encoding.stride(side.function.module.parse_type(text)) if name in _OF_POINTEES else int(text)
            )
            for lane in lanes if size else ():
                is_excused = eq(lane.bits, 0) if name.endswith("null") else FALSE
                side.undefined(~is_excused & ~is_dereferenceable(side, lane, size), f"{role} is not dereferenceable")
                freed = ~eq(side.world.objects.last_alive(lane.block), -1) | side.flag_of(side.state.dead, lane.block)
                if role.startswith(("parameter", "the loaded", "the result")):
                    side.doubt(freed & ~is_excused, "LangRef leaves open how long a pointer stays dereferenceable")
    return tuple(lanes)


def is_dereferenceable(side: Side, pointer: Lane, length: Term | int) -> Term:
    world, tag = side.world, pointer.block
    if isinstance(length, int):
        if length >> world.address_bits:
            return FALSE
        length = const(world.address_bits, length)
    inside = pointers.is_inside(world, side.block_of, tag, pointer.bits, length)
    lasts = tag.op == "const" and (block := side.block_of(tag.detail)) is not None and block.size is not None
    return inside if lasts else inside & terms.ule(side.state.frees, world.objects.last_alive(tag))


def is_aligned(side: Side, pointer: Lane, align: int) -> Term:
    for number in side.world.objects.hidden_in(pointer.block) if align > 1 else ():
        if (block := side.block_of(number)) is not None and block.size is not None and block.align < align:
            side.depends_on_address(pointer.block, eq(pointer.block, number))
    return pointers.is_aligned(side.world, side.block_of, pointer, align)


def _breaks(side: Side, name: str, text: str, lane: Lane, scalar: ir.Type) -> Term:
    if name == "nonnull":
        return eq(lane.bits, 0)
    if name == "align":
        return ~is_aligned(side, lane, int(text)) if lane.tag else FALSE
    if name == "nofpclass":
        mask = 0
        for word in text.split():
            mask |= int(word) if word.isdigit() else _CLASSES[word]
        return floats.format_of(scalar).is_in_class(lane.bits, mask)
    bounds = [int(number) for number in re.findall(r"(?<![\w-])-?\d+", text)]
    return ~any_of(ult(lane.bits - low, high - low) for low, high in zip(bounds[::2], bounds[1::2], strict=True))


def _based_on(side: Side, leaf: Term) -> ir.Argument | None:
    pairs = zip(side.function.arguments, side.world.arguments, strict=True)
    return next((argument for argument, value in pairs if any(lane.tag is leaf for lane in value)), None)


def _forbids(argument: ir.Argument, is_write: bool) -> bool:
    return argument.attributes.has("readnone") or argument.attributes.has("readonly" if is_write else "writeonly")


def is_restricted(function: ir.Function) -> bool:
    """Whether it promises to leave some memory alone."""
    limited = any(_forbids(argument, True) or _forbids(argument, False) for argument in function.arguments)
    return limited or function.attributes.memory != _ANYTHING


def restrictions(function: ir.Function) -> tuple[object, ...]:
    return function.attributes.memory, *((_forbids(each, True), _forbids(each, False)) for each in function.arguments)


def check_own_access(side: Side, tag: Term, is_write: bool, when: Term) -> None:
    """Hold an access to what the function's own attributes allow."""
    function, objects = side.function, side.world.objects
    if not is_restricted(function):
        return
    effects = function.attributes.memory
    broken: dict[Term, Term] = {}
    unsure: dict[Term, Term] = {}
    for each in terms.postorder([tag], blocks.arms):
        if each.op == "ite":
            broken[each], unsure[each] = (
                ite(each.args[0], *map(table.__getitem__, each.args[1:])) for table in (broken, unsure)
            )
            continue
        argument = _based_on(side, each)
        allowed = effects.other if argument is None else effects.arguments
        if argument is not None and (argument.attributes.has("readnone") or argument.attributes.has("readonly")):
            allowed = ir.Access(allowed.reads and not _forbids(argument, False), False)
        elif argument is not None and _forbids(argument, False):
            allowed = ir.Access(False, allowed.writes)
        is_forbidden = not allowed[is_write]
        if argument is None and each.op != "const":  # It may be based on anything.
            is_sure = is_write and not effects.arguments.writes and is_forbidden
            may_break = (
                is_forbidden
                or not effects.arguments[is_write]
                or any(_forbids(a, is_write) for a in function.arguments)
            )
            broken[each] = ~objects.is_hidden(each) if is_sure else FALSE
            unsure[each] = terms.truth(may_break and not is_sure)
        elif argument is None and (each.detail >= blocks.HIDDEN or side.world.is_constant(each.detail)):
            broken[each] = unsure[each] = FALSE
        else:  # What may be written may be read back, and the copy that `byval` makes is the function's own.
            is_sure = is_write or not allowed.writes
            is_sure &= argument is None or not argument.attributes.has("byval")
            broken[each], unsure[each] = (
                terms.truth(is_forbidden and is_sure),
                terms.truth(is_forbidden and not is_sure),
            )
            if is_forbidden and not is_write:
                side.doubt(when & ~objects.is_writable(each), "constant memory may be read whatever the attributes say")
    side.undefined(when & broken[tag], "the function's attributes forbid the access")
    side.unmodelled(
        "what the function promises of memory", tag, key=(is_write, restrictions(function)), when=when & unsure[tag]
    )


def capture(side: Side, tag: Term, to: str, when: Term = TRUE) -> None:
    """A pointer gets out of the function."""
    side.escape(tag, to, when)
    for argument, value in zip(side.function.arguments, side.world.arguments, strict=True):
        promise = argument.attributes.get("captures") or argument.attributes.get("nocapture")
        if promise is not None and value and value[0].tag in terms.postorder([tag], blocks.arms):
            side.unmodelled("captures", key=(argument.index, promise, to == "ret"), when=when & eq(tag, value[0].block))
