"""The signatures of the intrinsics whose arguments passes and folds look into."""

from __future__ import annotations

from functools import lru_cache

from passmgr.ir.types import I1, I8, I32, VOID, FloatType, FunctionType, IntType, PointerType, StructType, Type

# The result, then the parameters. `I` stands for one integer type throughout and `F` for one floating-point type, or
# vectors of them; `int` is any integer. Forms after the first are those of older releases, which LLVM still reads.
_FORMS = {
    "smax smin umax umin sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat expect": ("I I I",),
    "bswap bitreverse ctpop": ("I I",),
    "abs": ("I I i1",),
    "ctlz cttz": ("I I i1", "I I"),
    "fshl fshr": ("I I I I",),
    "scmp ucmp": ("ints I I",),
    " ".join(f"{sign}{name}.with.overflow" for sign in "su" for name in ("add", "sub", "mul")): ("{I,i1} I I",),
    "fabs sqrt floor ceil trunc roundeven": ("F F",),
    "copysign minnum maxnum minimum maximum": ("F F F",),
    "is.constant": ("i1 any",),
    "assume": ("void i1",),
    "experimental.noalias.scope.decl": ("void any",),
    "lifetime.start lifetime.end": ("void ptr", "void int ptr"),
    "memcpy memcpy.inline memmove": ("void ptr ptr int i1", "void ptr ptr int i32 i1"),
    "memset memset.inline": ("void ptr i8 int i1", "void ptr i8 int i32 i1"),
}
_FORMS_OF = {name: forms for names, forms in _FORMS.items() for name in names.split()}
_EXACT = {"void": VOID, "i1": I1, "i8": I8, "i32": I32}
_CLASSES = {"ptr": PointerType, "int": IntType, "any": Type}


@lru_cache(maxsize=1024)
def check_signature(name: str, signature: FunctionType) -> str | None:
    """What is wrong with calling that intrinsic as a function of this type, or None."""
    types = (signature.result, *signature.parameters)
    if name not in _FORMS_OF or any(_fits(form.split(), types) for form in _FORMS_OF[name]):
        return None
    return f"llvm.{name} cannot have type {signature}"


def _fits(form: list[str], types: tuple[Type, ...]) -> bool:
    return len(form) == len(types) and all(_is(word, type, types[1]) for word, type in zip(form, types, strict=True))


def _is(word: str, type: Type, first: Type) -> bool:
    if word in ("I", "F"):
        return type is first and isinstance(type.scalar, IntType if word == "I" else FloatType)
    if word == "{I,i1}":
        fields = type.fields if isinstance(type, StructType) else ()
        return len(fields) == 2 and fields[0] is first and fields[1].scalar is I1
    if word == "ints":
        return isinstance(type.scalar, IntType) and getattr(type, "count", 0) == getattr(first, "count", 0)
    return type is _EXACT[word] if word in _EXACT else isinstance(type, _CLASSES[word])
