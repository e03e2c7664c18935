"""Functions of the C library that only compute. Their meanings are used when a proof without them has failed."""

from __future__ import annotations

from functools import cache
from importlib import resources

from passmgr import ir
from passmgr_prove.logic import undef
from passmgr_prove.logic.terms import FALSE, TRUE, Term, const, eq, ite, resize, ult
from passmgr_prove.model import accesses, blocks, floats, integers
from passmgr_prove.model.memory import Bytes, Place
from passmgr_prove.model.side import Side
from passmgr_prove.model.values import Lane, Value

MOST_BYTES = 16
_EXACT = ("fabs", "copysign", "floor", "ceil", "trunc", "round", "rint", "nearbyint")


@cache
def names() -> frozenset[str]:
    """The functions that LLVM 22 knows by name, as its TargetLibraryInfo.td lists them."""
    return frozenset(resources.files(__package__).joinpath("library_functions.txt").read_text("ascii").split())


def evaluate(side: Side, call: ir.CallBase, arguments: list[Value]) -> Value | None:
    """The result of a call, or None if it is not of one of these functions."""
    callee, type = call.called_function, call.function_type
    if callee is None or callee.name not in names() or not callee.is_declaration or callee.function_type is not type:
        return None
    is_freestanding = any(each.startswith('"no-builtin') for each in side.function.attributes)
    if side.world.setting.shares_choices or is_freestanding or call.has_attribute("nobuiltin") or type.variadic:
        return None
    name, lanes, size = (
        callee.name,
        [lane for value in arguments for lane in value],
        ir.IntType(side.world.address_bits),
    )
    stem, real = (name[:-1], ir.FLOAT) if name.endswith("f") else (name, ir.DOUBLE)
    if stem in _EXACT and (type.result, *type.parameters) == (real,) * (2 + (stem == "copysign")):
        return (floats.compute(side, stem, call.flags, real, real, lanes),)
    if name in ("memcmp", "bcmp") and (type.result, *type.parameters) == (ir.I32, ir.PTR, ir.PTR, size):
        return (_compare(side, call, name == "memcmp", *lanes),)
    if name == "strlen" and (type.result, *type.parameters) == (size, ir.PTR):
        return (_length(side, call, lanes[0]),)
    if name in ("ffs", "ffsl", "ffsll") and type.result is ir.I32 and [*type.parameters] in ([ir.I32], [ir.I64]):
        (bits, poison, _), zeros = lanes[0], integers.INTRINSICS["cttz"](lanes[0].bits, FALSE)
        return (Lane(ite(eq(bits, 0), const(32, 0), resize(zeros, 32) + 1), poison),)
    return None


def _byte(side: Side, pointer: Lane, index: int, is_read: Term) -> Bytes:
    byte = side.world.reader.read(side.state.memory, Place(pointer.block, pointer.bits + index, 1, 1))
    side.doubt(is_read & undef.varies(byte.bits), "the C library is given undef")
    side.doubt(is_read & ~eq(byte.tags[0], 0) & ~eq(byte.tags[0], blocks.INTEGER), "the C library reads a pointer")
    return byte


def _compare(side: Side, call: ir.CallBase, is_ordered: bool, left: Lane, right: Lane, count: Lane) -> Lane:
    """Any number of the right sign will do."""
    length = side.defined(count, "the length").bits
    left, right = (accesses.checked(side, call, each, length, 1, False) for each in (left, right))
    goes_on, is_less, is_greater, poison = TRUE, FALSE, FALSE, FALSE
    for index in range(MOST_BYTES):
        if (is_read := goes_on & ult(const(length.width, index), length)) is FALSE:
            break
        a, b = (_byte(side, each, index, is_read) for each in (left, right))
        poison |= is_read & (a.poison[0] | b.poison[0])
        is_less, is_greater = is_less | (is_read & ult(a.bits, b.bits)), is_greater | (is_read & ult(b.bits, a.bits))
        goes_on = is_read & eq(a.bits, b.bits)
    side.give_up(goes_on & ult(const(length.width, MOST_BYTES), length))
    any_number = side.choose("memcmp", (), 32)
    nonzero = ite(eq(any_number, 0), const(32, 1), any_number)
    positive = ite(nonzero.sign, const(32, 1), nonzero)
    result = ite(is_less, any_number | 1 << 31, positive) if is_ordered else nonzero
    return Lane(ite(is_less | is_greater, result, const(32, 0)), poison)


def _length(side: Side, call: ir.CallBase, string: Lane) -> Lane:
    width, goes_on = string.bits.width, TRUE
    string, length = side.defined(string, "the string"), const(width, 0)
    for index in range(MOST_BYTES):
        byte = _byte(side, string, index, goes_on)
        side.undefined(goes_on & byte.poison[0], "the string holds poison")
        goes_on &= ~eq(undef.settled(byte.bits), 0)
        length = ite(goes_on, const(width, index + 1), length)
    accesses.checked(side, call, string, ite(goes_on, length, length + 1), 1, False)
    side.give_up(goes_on)
    return Lane(length)
