"""Rules for loads, stores and the intrinsics that copy and fill memory."""

from __future__ import annotations

from passmgr.analyses import strip_offsets
from passmgr.ir import (
    FALSE,
    BitCast,
    Builder,
    Call,
    Constant,
    ConstantInt,
    ExtractValue,
    FloatType,
    InsertValue,
    Instruction,
    IntType,
    Load,
    Or,
    Poison,
    Shl,
    Store,
    StructType,
    Value,
    ZExt,
)
from passmgr.ir.folding import fold_load
from passmgr.ir.folding.aggregates import simplify_extract_value
from passmgr.ir.folding.operands import width_of
from passmgr.ir.semantics import allows_extra_reads
from passmgr.transforms.peephole.bits import bytes_of
from passmgr.transforms.peephole.maker import USUAL_WIDTHS, Maker, is_spare
from passmgr.transforms.peephole.rules import rule

_LONGEST_WAIT = 48  # Instructions between the first of some loads and the use of them all.
_MOST_FIELDS = 4
_ALIASING = ("tbaa", "alias.scope", "noalias")


def argument_align(call: Call, index: int) -> int:
    """The alignment that a call promises of a pointer."""
    return int(call.argument_attribute(index, "align") or 1)


@rule(
    Call,
    callees="llvm.memcpy llvm.memmove llvm.memset",
    example="call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 0, i1 false)",
    miss=("false", "true"),
)
def copy_nothing(it: Call, make: Maker) -> Value | None:
    """A copy or a fill of no bytes goes, as does a copy onto itself."""
    target, source, size, is_volatile = it.arguments
    if is_volatile is not FALSE or (size is not ConstantInt(size.type, 0) and source is not target):
        return None
    it.erase()
    return it


@rule(
    Call,
    callees="llvm.memset",
    example="call void @llvm.memset.p0.i64(ptr %p, i8 1, i64 4, i1 false)",
    miss=("i64 4", "i64 3"),
)
def fill_by_store(it: Call, make: Maker) -> Value | None:
    """A fill of one word is a store."""
    match it.arguments:
        case target, ConstantInt(byte), ConstantInt(size), ConstantInt(0) if size * 8 in USUAL_WIDTHS:
            word = ConstantInt(IntType(size * 8), int.from_bytes(bytes([byte]) * size))
            return make.place(Store(word, target, argument_align(it, 0)))
    return None


@rule(
    Call,
    callees="llvm.memcpy llvm.memmove",
    example="@k = constant i32 7; call void @llvm.memcpy.p0.p0.i64(ptr %p, ptr @k, i64 4, i1 false)",
    miss=("constant", "global"),
)
def copy_constant(it: Call, make: Maker) -> Value | None:
    """A copy of one word from a constant is a store."""
    match it.arguments:
        case target, Constant() as source, ConstantInt(size), ConstantInt(0) if size * 8 in USUAL_WIDTHS:
            if type(word := fold_load(IntType(size * 8), source, make.layout)) is ConstantInt:
                return make.place(Store(word, target, argument_align(it, 0)))
    return None


@rule(Store, Poison, example="store i8 poison, ptr %p", miss=("store", "store volatile"))
def store_poison(it: Store, make: Maker) -> Value | None:
    """What memory holds already will do for poison."""
    if not it.is_simple:
        return None
    it.erase()
    return it


def _is_number(value: Value) -> bool:
    return isinstance(value.type.scalar, IntType | FloatType) and width_of(value) % 8 == 0


@rule(
    BitCast,
    Load,
    example="%a = load i64, ptr %p; %r = bitcast i64 %a to double",
    miss=("load", "load volatile"),
    vectors=True,
)
def load_as_used(it: BitCast, make: Maker) -> Value | None:
    """A load that is only cast loads the other type."""
    load = it.value
    if (
        not isinstance(load, Load)
        or not load.is_simple
        or not is_spare(load)
        or not _is_number(load)
        or not _is_number(it)
    ):
        return None
    new = Load(it.type, load.pointer, load.align or make.layout.align_of(load.type))
    return _with_aliasing(make.place(new, Builder.before(load)), load)


@rule(Store, BitCast, example="%a = bitcast double %f to i64; store i64 %a, ptr %p", miss=("store", "store volatile"))
def store_uncast(it: Store, make: Maker) -> Value | None:
    """A store of a cast value stores the value."""
    match it.value:
        case BitCast(source) if it.is_simple and _is_number(source) and _is_number(it.value):
            return _with_aliasing(
                make.place(Store(source, it.pointer, it.align or make.layout.align_of(it.value.type))), it
            )
    return None


def _with_aliasing(new: Instruction, old: Instruction) -> Instruction:
    for kind in _ALIASING:
        new.set_metadata(kind, old.get_metadata(kind))
    return new


def _field_align(access: Load | Store, offset: int, make: Maker) -> int:
    whole = access.align or make.layout.align_of(access.access_type)
    return min(whole, offset & -offset or whole)


@rule(
    ExtractValue,
    Load,
    example="%a = load {i8, i8}, ptr %p; %r = extractvalue {i8, i8} %a, 1; ret i8 %r",
    miss=("load", "load volatile"),
)
def load_field(it: ExtractValue, make: Maker) -> Value | None:
    """A struct that is loaded only to be taken apart is loaded field by field."""
    load = it.aggregate
    if not isinstance(load, Load) or not isinstance(load.type, StructType) or not load.is_simple or len(it.indices) > 1:
        return None
    offsets = make.layout.field_offsets(load.type)
    if not offsets or load.user_count > _MOST_FIELDS or any(type(user) is not ExtractValue for user in load.users):
        return None
    offset, make.at = offsets[it.indices[0]], load
    return make.place(Load(it.type, make.offset(load.pointer, offset, True), _field_align(load, offset, make)))


@rule(
    Store,
    InsertValue,
    example="%a = insertvalue {i8, i8} poison, i8 %x, 0; %b = insertvalue {i8, i8} %a, i8 %y, 1;"
    "store {i8, i8} %b, ptr %p",
    miss=("store", "store volatile"),
)
def store_fields(it: Store, make: Maker) -> Value | None:
    """A struct that is put together only to be stored is stored field by field."""
    shape = it.value.type
    if not isinstance(shape, StructType) or not it.is_simple or len(shape.fields) > _MOST_FIELDS:
        return None
    offsets = make.layout.field_offsets(shape)
    fields = [found for index in range(len(offsets)) if (found := simplify_extract_value(it.value, (index,)))]
    if not offsets or len(fields) != len(offsets) or not is_spare(it.value):
        return None
    for field, offset in zip(fields, offsets, strict=True):
        make.place(Store(field, make.offset(it.pointer, offset, True), _field_align(it, offset, make)))
    it.erase()
    return it


@rule(
    Or,
    (Or, Shl, ZExt),
    example="%a = load i8, ptr %p; %s = getelementptr i8, ptr %p, i64 1; %b = load i8, ptr %s; %k = zext i8 %a to i16;"
    "%l = zext i8 %b to i16; %m = shl i16 %l, 8; %r = or i16 %k, %m",
    miss=("i64 1", "i64 2"),
)
def load_word(it: Or, make: Maker) -> Value | None:
    """Neighbouring bytes that are loaded and put together are one load, perhaps with a `bswap`."""
    if width_of(it) not in USUAL_WIDTHS or not make.has_target or not (found := bytes_of(it)):
        return None
    while found and found[-1] is None:
        found.pop()
    loads = [load for each in found if each and type(load := each[0]) is Load and width_of(load) == 8]
    if len(loads) != len(found) or len(loads) not in (2, 4, 8) or not allows_extra_reads(make.function):
        return None
    places = [strip_offsets(load.pointer, make.layout) for load in loads]
    base, start = places[0][0], min(offset for _, offset in places)
    rising = [(base, start + index) for index in range(len(loads))]
    if places not in (rising, rising[::-1]) or not all(load.is_simple and is_spare(load) for load in loads):
        return None
    waiting, between = set(loads), it.previous
    for _ in range(_LONGEST_WAIT):
        if between is None or between.may_write or not waiting:
            break
        waiting.discard(between)
        between = between.previous
    if waiting:
        return None
    lowest = loads[places.index(rising[0])]
    word: Value = make.place(Load(IntType(8 * len(loads)), lowest.pointer, lowest.align or 1))
    if (places == rising) == make.layout.big_endian:
        word = make.intrinsic("bswap", word)
    return make.resize(word, it.type)
