"""Rules for calls. Those for the C library are tried only where the name is sure to mean the library's function."""

from __future__ import annotations

from passmgr.analyses import strip_offsets
from passmgr.ir import (
    FALSE,
    I8,
    I32,
    PTR,
    TRUE,
    VOID,
    Builder,
    Call,
    Constant,
    ConstantInt,
    ConstantString,
    GetElementPtr,
    GlobalVariable,
    ICmp,
    Instruction,
    IntType,
    Load,
    Null,
    Store,
    Sub,
    Value,
)
from passmgr.ir.folding import fold_load
from passmgr.ir.semantics import allows_extra_reads
from passmgr.transforms.peephole.maker import USUAL_WIDTHS, Maker
from passmgr.transforms.peephole.rules import rule

_TEXT = '@s = constant [3 x i8] c"ab\\00"; '


def _has_shape(call: Call, shape: str) -> bool:
    """Whether the result and the arguments are as the letters say: `p` a pointer, `i` an integer, `v` nothing."""
    types = [call.type, *(each.type for each in call.arguments)]
    letters = [
        "p" if each is PTR else "v" if each is VOID else "i" if isinstance(each, IntType) else "?" for each in types
    ]
    return "".join(letters) == shape


def _bytes_at(pointer: Value, make: Maker) -> bytes | None:
    """What a constant array of bytes holds from here on."""
    if not isinstance(pointer, Constant):
        return None
    base, offset = strip_offsets(pointer, make.layout)
    if not isinstance(base, GlobalVariable) or type(content := base.initializer) is not ConstantString or offset < 0:
        return None
    return content.data[offset:] if fold_load(I8, base, make.layout) is not None else None


def _string_at(pointer: Value, make: Maker) -> bytes | None:
    text, end, _ = (_bytes_at(pointer, make) or b"").partition(b"\0")
    return text if end else None


@rule(
    Call,
    callees="strlen",
    example=_TEXT + "declare i64 @strlen(ptr); %r = call i64 @strlen(ptr @s)",
    miss=("constant", "global"),
)
def constant_length(it: Call, make: Maker) -> Value | None:
    """The length of a constant string is known."""
    text = _string_at(it.operands[0], make) if _has_shape(it, "ip") else None
    return None if text is None else ConstantInt(it.type, len(text))


@rule(
    Call,
    callees="strcmp strncmp memcmp bcmp",
    example=_TEXT
    + '@t = constant [2 x i8] c"b\\00"; declare i32 @strcmp(ptr, ptr); %r = call i32 @strcmp(ptr @s, ptr @t)',
    miss=("ptr @t", "ptr %p"),
)
def constant_order(it: Call, make: Maker) -> Value | None:
    """The order of constant bytes is known, as is that of no bytes."""
    name = it.called_function.name if it.called_function else ""
    if not _has_shape(it, "ipp" if name == "strcmp" else "ippi"):
        return None
    lhs, rhs, *rest = it.arguments
    if lhs is rhs or (rest and rest[0] is ConstantInt(rest[0].type, 0)):
        return ConstantInt(it.type, 0)
    limit = rest[0].value if rest and type(rest[0]) is ConstantInt else None
    first, second = ((_string_at if name[0] == "s" else _bytes_at)(each, make) for each in (lhs, rhs))
    if first is None or second is None or (rest and limit is None):
        return None
    if name[0] != "s" and (limit or 0) > min(len(first), len(second)):
        return None
    return ConstantInt(it.type, (first[:limit] > second[:limit]) - (first[:limit] < second[:limit]))


@rule(
    Call,
    callees="memcmp bcmp",
    example="declare i32 @memcmp(ptr, ptr, i64); %a = call i32 @memcmp(ptr %p, ptr %q, i64 4); %r = icmp eq i32 %a, 0",
    miss=("eq", "slt"),
)
def compare_word(it: Call, make: Maker) -> Value | None:
    """Whether two words of memory are equal takes two loads, and the order of two bytes a subtraction."""
    if not _has_shape(it, "ippi") or type(size := it.operands[2]) is not ConstantInt or it.type is not I32:
        return None
    zero = ConstantInt(it.type, 0)
    only_equality = all(type(user) is ICmp and user.predicate in ("eq", "ne") and user.rhs is zero for user in it.users)
    if size.value != 1 and not (only_equality and size.value * 8 in USUAL_WIDTHS and allows_extra_reads(make.function)):
        return None
    lhs, rhs = (make.put(Load(IntType(size.value * 8), each, 1)) for each in it.operands[:2])
    if size.value == 1:
        return make.op(Sub, make.resize(lhs, it.type), make.resize(rhs, it.type))
    return make.resize(make.icmp("ne", lhs, rhs), it.type)


@rule(
    Call,
    callees="strcpy",
    example=_TEXT + "declare ptr @strcpy(ptr, ptr); %r = call ptr @strcpy(ptr %p, ptr @s)",
    miss=("constant", "global"),
)
def copy_constant_string(it: Call, make: Maker) -> Value | None:
    """A copy of a constant string has a known length."""
    text = _string_at(it.operands[1], make) if _has_shape(it, "ppp") else None
    if text is None or not make.layout.is_integral(PTR):
        return None
    size = ConstantInt(IntType(make.layout.index_bits(PTR)), len(text) + 1)
    make.built.append(Builder.before(it).intrinsic(f"llvm.memcpy.p0.p0.{size.type}", VOID, *it.arguments, size, FALSE))
    return it.operands[0]


@rule(
    Call,
    callees="abs labs llabs",
    example="declare i32 @abs(i32); %r = call i32 @abs(i32 %u)",
    miss=("%u)", "%u) nobuiltin"),
)
def library_abs(it: Call, make: Maker) -> Value | None:
    """`abs` is the intrinsic."""
    return (
        make.intrinsic("abs", it.operands[0], TRUE) if _has_shape(it, "ii") and it.type is it.operands[0].type else None
    )


@rule(
    Call,
    callees="free _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm",
    example="declare void @free(ptr); call void @free(ptr null)",
    miss=("null", "%p"),
)
def free_null(it: Call, make: Maker) -> Value | None:
    """To free null does nothing."""
    if it.type is not VOID or it.operands[0] is not Null(PTR):
        return None
    it.erase()
    return it


@rule(Call, example="declare ptr @g(ptr returned); %r = call ptr @g(ptr %p)", miss=(" returned", ""))
def returned_argument(it: Call, make: Maker) -> Value | None:
    """A call that is known to give back its first argument need not be waited for."""
    first = it.operands[0]
    if not it.is_used or first.type is not it.type or not it.arguments or it.tail == "musttail":
        return None
    if it.argument_attribute(0, "returned") is None or it.argument_attribute(0, "byval") is not None or it.intrinsic:
        return None
    it.replace_uses(first)
    return it


_HEAP = (
    'declare ptr @get(i64) allockind("alloc") "alloc-family"="own";'
    'declare void @drop(ptr allocptr) allockind("free") "alloc-family"="own";'
)
_NEW = {"_Znwm": "new", "_Znam": "new[]", "_Znwj": "new", "_Znaj": "new[]"}
_DELETE = {f"_Z{kind}Pv{size}": family for kind, family in (("dl", "new"), ("da", "new[]")) for size in ("", "m", "j")}
_MOST_USES = 32


def _heap_family(call: Call, role: str) -> str | None:
    """Which allocator a call belongs to, if it does just what `role` says and may be left out."""
    callee = call.called_function
    if callee is None or call.details.bundles or call.tail == "musttail":
        return None
    if call.attributes.has("builtin") and (family := (_NEW if role == "alloc" else _DELETE).get(callee.name)):
        return family
    kinds = (callee.attributes.get("allockind") or "").strip('"').split(",")
    return callee.attributes.get('"alloc-family"') if role in kinds and not call.has_attribute("nobuiltin") else None


@rule(
    Call,
    example=_HEAP + "%a = call ptr @get(i64 4); store i8 1, ptr %a; call void @drop(ptr %a)",
    miss=("i8 1, ptr %a", "ptr %a, ptr %p"),
)
def unread_allocation(it: Call, make: Maker) -> Value | None:
    """Memory that is only written and freed need not be allocated, and then is never null."""
    if it.type is not PTR or it.user_count > _MOST_USES or not (family := _heap_family(it, "alloc")):
        return None
    pointers: list[Instruction] = [it]
    ends: dict[Instruction, None] = {}
    for pointer in pointers:
        for user in pointer.users:
            if type(user) is GetElementPtr and user.type is PTR and len(pointers) < _MOST_USES:
                pointers.append(user)
            elif _only_fills_or_frees(user, pointer, family) or (pointer is it and _tests_for_null(user, it)):
                ends[user] = None
            else:
                return None
    for user in ends:
        if type(user) is ICmp:
            user.replace_uses(ConstantInt(user.type, user.predicate == "ne"))
    for each in (*ends, *reversed(pointers)):
        each.erase()
    return it


def _only_fills_or_frees(user: Instruction, pointer: Value, family: str) -> bool:
    if user.operands.count(pointer) != 1 or user.type is not VOID:
        return False
    if type(user) is Store:
        return user.is_simple and user.pointer is pointer
    if type(user) is not Call or user.operands[0] is not pointer or user.is_volatile:
        return False
    return user.intrinsic in ("memset", "memcpy", "memmove") or _heap_family(user, "free") == family


def _tests_for_null(user: Instruction, allocation: Call) -> bool:
    """An alignment that is asked for may be one that the allocator must refuse."""
    if type(user) is not ICmp or user.predicate not in ("eq", "ne") or user.rhs is not Null(PTR):
        return False
    asked = [
        each
        for index, each in enumerate(allocation.arguments)
        if allocation.argument_attribute(index, "allocalign") is not None
    ]
    is_checked = allocation.called_function is not None and allocation.called_function.name == "aligned_alloc"
    return not is_checked and all(type(each) is ConstantInt and each.value.bit_count() == 1 for each in asked)
