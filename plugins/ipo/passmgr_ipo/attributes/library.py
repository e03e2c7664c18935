"""Give the declarations of well-known C functions the attributes that the C standard implies."""

from __future__ import annotations

import re

import passmgr
from passmgr.ir import VOID, Attributes, FloatType, Function, IntType, Module, PointerType
from passmgr_ipo.attributes.effects import with_effects

# A letter for the result and for each parameter. `v` is void, `i` an integer and `f` a float. The rest are pointers.
_POINTERS = {
    "p": (),  # Nothing is known.
    "n": ("noalias",),  # A new object.
    "a": ("allocptr", "captures(none)"),  # It is freed.
    "c": ("captures(none)",),
    "r": ("captures(none)", "readonly"),
    "k": ("readonly",),  # It is kept, or the result may point into it.
}
_LEAF = "nocallback nofree nounwind willreturn"
_READS, _COPIES = f"{_LEAF} memory(argmem:read)", f"{_LEAF} memory(argmem:readwrite)"
_STREAM = "nofree nounwind"
_ALLOCATES = 'nofree nounwind willreturn memory(inaccessiblemem:readwrite) "alloc-family"="malloc"'
_USES_HEAP = 'nounwind willreturn memory(argmem:readwrite,inaccessiblemem:readwrite) "alloc-family"="malloc"'
_MATH = "acos asin atan cbrt cos cosh exp exp2 expm1 log log10 log1p log2 sin sinh sqrt tan tanh"
_GROUPS = [
    (_READS, "i:r strlen", "i:ri strnlen", "i:rr strcmp strspn strcspn", "i:rri strncmp memcmp bcmp"),
    (_READS, "p:ki strchr strrchr", "p:kii memchr memrchr", "p:kr strstr strpbrk"),
    (_COPIES, "p:pr strcpy stpcpy strcat", "p:pri strncpy strncat memcpy memmove", "p:pii memset"),
    (f"{_LEAF} memory(read)", "i:r atoi atol atoll", "f:r atof", "i:rr strcasecmp strcoll", "i:rri strncasecmp"),
    (_LEAF, "i:kci strtol strtoul strtoll strtoull", "f:kc strtod strtof strtold"),
    (
        f"{_LEAF} memory(errnomem:write)",
        f"f:f {_MATH} {'f '.join(_MATH.split())}f",
        "f:ff pow powf atan2 atan2f fmod fmodf",
    ),
    (f'{_ALLOCATES} allockind("alloc,uninitialized") allocsize(0)', "n:i malloc"),
    (f'{_ALLOCATES} allockind("alloc,zeroed") allocsize(0,1)', "n:ii calloc"),
    (f'{_USES_HEAP} allockind("realloc") allocsize(1)', "n:ai realloc"),
    (f'{_USES_HEAP} allockind("free")', "v:a free"),
    (f"{_USES_HEAP} nofree", "n:r strdup", "n:ri strndup"),
    (_STREAM, "i:r. printf scanf", "i:cr. fprintf sprintf fscanf", "i:cir. snprintf", "i:rr. sscanf"),
    (_STREAM, "i:r puts", "i:rc fputs", "i:i putchar", "i: getchar", "i:ic fputc putc ungetc", "n:rr fopen"),
    (_STREAM, "i:c fgetc getc feof ferror fflush ftell", "i:cii fseek", "i:riic fwrite", "i:ciic fread"),
]
_SPACED = re.compile(r":|(?<=write),")  # The table leaves out the spaces inside `memory(...)`.
_KNOWN = {
    name: (entry.split()[0], attributes)
    for attributes, *entries in _GROUPS
    for entry in entries
    for name in entry.split()[1:]
}


class InferAttrs(passmgr.ModulePass):
    """Add attributes to the declarations of the C library's functions."""

    name = "inferattrs"
    adds_effects = False

    def run(self, module: Module, analyses: passmgr.Analyses) -> None:
        """A module with no triple may have no C library, and one that was compiled with `-fno-builtin` has its own."""
        declared = [each for each in module.functions if each.is_declaration and each.name in _KNOWN]
        lists = {each.attributes for each in module.functions} if declared and module.triple else None
        if lists is None or any(item.startswith('"no-builtin') for each in lists for item in each):
            return
        for function in [each for each in declared if not each.attributes.has("nobuiltin")]:
            signature, attributes = _KNOWN[function.name]
            if _kinds(function) == signature.translate(str.maketrans(dict.fromkeys(_POINTERS, "p"))):
                revision = module.revision
                _describe(function, signature, Attributes(attributes.split()))
                self.count("declarations described", module.revision != revision)


def _kinds(function: Function) -> str:
    signature = function.function_type
    letters = {IntType: "i", FloatType: "f", PointerType: "p"}
    result, *rest = [
        "v" if each is VOID else letters.get(type(each), "?") for each in (signature.result, *signature.parameters)
    ]
    return f"{result}:{''.join(rest)}{'.' * signature.variadic}"


def _describe(function: Function, signature: str, known: Attributes) -> None:
    attributes = _adding(function.attributes, [*known])
    function.attributes = with_effects(attributes, attributes.memory.meet(known.memory))
    function.return_attributes = _adding(function.return_attributes, [*_POINTERS.get(signature[0], ())])
    function.parameter_attributes = [
        stated
        if stated.has("nocapture") or stated.has("readnone") or stated.has("writeonly")
        else _adding(stated, [*_POINTERS.get(letter, ())])
        for stated, letter in zip(function.parameter_attributes, signature[2:], strict=False)
    ]


def _adding(stated: Attributes, items: list[str]) -> Attributes:
    new = [_SPACED.sub(r"\g<0> ", item) for item in items if not stated.has(re.split("[(=]", item)[0])]
    return stated.adding(*new) if new else stated
