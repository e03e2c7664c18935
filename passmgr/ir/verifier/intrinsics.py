"""What single intrinsics ask of their calls, beyond their signatures. Each rule may rely on the signature."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from passmgr.ir.basics.attribute_names import OF_FUNCTIONS, OF_PARAMETERS
from passmgr.ir.basics.constants import (
    TRUE,
    Constant,
    ConstantExpr,
    ConstantFloat,
    ConstantInt,
    MetadataValue,
    Null,
    Poison,
    Undef,
)
from passmgr.ir.basics.types import VOID, FloatType, IntType, PointerType, Type, VectorType
from passmgr.ir.basics.values import Value
from passmgr.ir.functions.function import Function
from passmgr.ir.globals import Global, GlobalVariable
from passmgr.ir.instructions.calls import CallBase, CallBr
from passmgr.ir.instructions.exceptions import CatchPad, LandingPad
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.instructions.memory import Alloca
from passmgr.ir.instructions.operations import FLOAT_PREDICATES, INT_PREDICATES
from passmgr.ir.instructions.terminators import Ret
from passmgr.ir.verifier.attachments import check_scope_list
from passmgr.ir.verifier.attributes import WITH_AN_ARGUMENT
from passmgr.ir.verifier.findings import Excusable, Rule
from passmgr.ir.verifier.types import bits, lanes

_ROUNDINGS = ("dynamic", "tonearest", "tonearestaway", "downward", "upward", "towardzero")
_EXCEPTIONS = ("ignore", "maytrap", "strict")


@lru_cache(maxsize=1024)
def rules_of(family: str) -> tuple[Rule, ...]:
    """The rules for calls of an intrinsic, which is named without `llvm.` and without its suffixes."""
    found = [rule for names, rule in _RULES if family in names.split()]
    if family.startswith("experimental.constrained."):
        found.append(_constrained)
    return tuple(found)


def family_of(value: Value) -> str | None:
    """The intrinsic that a value is a call of."""
    callee = value.operands[-1] if isinstance(value, CallBase) else None
    return callee._intrinsic.family if isinstance(callee, Function) and callee._intrinsic else None


def without_casts(value: Value) -> Value:
    """A pointer, less the casts and the offsets of zero round it."""
    seen = set()
    while value not in seen:
        seen.add(value)
        if isinstance(value, Instruction | ConstantExpr):
            stays = value.opcode == "getelementptr" and not any(map(_number, value.operands[1:]))
            if stays or value.opcode in ("bitcast", "addrspacecast"):
                value = value.operands[0]
    return value


def _number(value: Value) -> int:
    return value.value if isinstance(value, ConstantInt) else -1


def _asks(test: Callable[[CallBase], object], message: str) -> Rule:
    return lambda it: None if test(it) else message


def _at_most(index: int, limit: int) -> Rule:
    return _asks(lambda it: _number(it.operands[index]) <= limit, f"argument {index + 1} must be from 0 to {limit}")


def _lifetime(it: CallBase) -> str | None:
    # LLVM 21 and older, whose markers also take a size, allow any pointer. No pass of ours gives them a phi.
    return None if isinstance(it.operands[0], (Alloca, Poison)) else "a lifetime marker takes an alloca or poison"


def _assume(it: CallBase) -> str | None:
    for tag, operands in it.bundles:
        kinds = "".join(
            ["p" if isinstance(each.type, PointerType) else "i" if bits(each.type) else "?" for each in operands]
        )
        if it.operands[0] is not TRUE:
            return Excusable("an assumption with operand bundles must have the condition true")
        if tag in ("separate_storage", "align", "dereferenceable"):
            if kinds not in {"separate_storage": ("pp",), "align": ("pi", "pii"), "dereferenceable": ("pi",)}[tag]:
                return f'the operands do not suit an assumption of "{tag}"'
        elif tag != "ignore" and tag not in OF_FUNCTIONS and tag not in OF_PARAMETERS:
            return f'"{tag}" is not an attribute, so it cannot be assumed'
        elif len(operands) > 2 or (tag == "dereferenceable_or_null" and len(operands) != 2):
            return f'the operands do not suit an assumption of "{tag}"'
        elif tag in OF_PARAMETERS and tag not in WITH_AN_ARGUMENT and len(operands) != 1:
            return f'an assumption of "{tag}" takes one operand'
    return None


def _deoptimize(it: CallBase) -> str | None:
    following = it.next
    if it.type is not it.function.function_type.result:
        return "llvm.experimental.deoptimize must return what its caller does"
    if not isinstance(following, Ret) or (it.type is not VOID and following.value is not it):
        return "a call of llvm.experimental.deoptimize must be followed by a ret of its result"
    return None


def _scope_declaration(it: CallBase) -> str | None:
    text = it.operands[0].text if isinstance(it.operands[0], MetadataValue) else '!"'
    node = None if text.startswith('!"') else it.function.module.metadata.node(text)
    if node is None or len(node.operands) != 1:
        return "llvm.experimental.noalias.scope.decl takes a list of one scope"
    return check_scope_list(node)


def _preallocated_setup(it: CallBase) -> str | None:
    count = _number(it.operands[0])
    if count < 0:
        return "llvm.call.preallocated.setup takes a constant"
    served = 0
    for user in it.users:
        if not isinstance(user, CallBase):
            return "only calls may use the token of llvm.call.preallocated.setup"
        if family_of(user) == "call.preallocated.arg":
            if not 0 <= _number(user.operands[1]) < count:
                return f"the index of each llvm.call.preallocated.arg must be a constant below {count}"
        elif family_of(user) != "call.preallocated.teardown":
            served += 1
            marked = sum(
                user.argument_attribute(index, "preallocated") is not None for index in range(len(user.arguments))
            )
            if served > 1:
                return "one llvm.call.preallocated.setup can serve only one call"
            if not marked or marked != count or ("preallocated", (it,)) not in user.bundles:
                return f'its call needs {count} preallocated arguments, and the token in a "preallocated" bundle'
    return None


def _coroutine_id(it: CallBase) -> str | None:
    info = without_casts(it.operands[3])
    if not isinstance(info, Null) and not (isinstance(info, GlobalVariable) and info.constant_value is not None):
        return "the last argument of llvm.coro.id must be null or a constant global"
    # LLVM's verifier lets this through, but its passes that split coroutines then abort.
    if it.function.attributes.has("presplitcoroutine") and isinstance(info, Null):
        begins = sum((family_of(user) or "").startswith("coro.begin") for user in it.users)
        if begins > 1:
            return Excusable("a coroutine that has not been split can have only one llvm.coro.begin")
    return None


def _local_escape(it: CallBase) -> str | None:
    if it.block is not it.function.entry or sum(family_of(each) == "localescape" for each in it.block) > 1:
        return "llvm.localescape can be called only once, in the entry block"
    slots = [without_casts(each) for each in it.arguments if not isinstance(each, Null)]
    return None if all(isinstance(each, Alloca) and each.is_static for each in slots) else "it takes static allocas"


def _callbr_landingpad(it: CallBase) -> str | None:
    source = it.operands[0]
    if isinstance(source, CallBr) and it.block.single_predecessor is source.block and it.block in source.targets[1:]:
        return None if it.previous is None else "llvm.callbr.landingpad must be first in its block"
    return "llvm.callbr.landingpad must take the callbr that alone leads to its block, by an indirect edge"


def _gc_root(it: CallBase) -> str | None:
    slot = without_casts(it.operands[0])
    if not isinstance(slot, Alloca) or not isinstance(it.operands[1], Constant):
        return "llvm.gcroot takes an alloca and a constant"
    if not isinstance(slot.allocated_type, PointerType) and isinstance(it.operands[1], Null):
        return "a root that is no pointer needs metadata that is not null"
    return None


def _statepoint(it: CallBase) -> str | None:
    arguments = it.arguments
    if it.argument_attribute(2, "elementtype") is None:
        return "the callee of a statepoint needs an 'elementtype'"
    count = _number(arguments[3])
    if len(arguments) != count + 7 or any(map(_number, arguments[-2:])) or _number(arguments[4]) > 3:
        return "a statepoint takes the arguments of its call, as many as it says, and then two zeros"
    if any(family_of(user) not in ("experimental.gc.result", "experimental.gc.relocate") for user in it.users):
        return "only gc.result and gc.relocate may use the token of a statepoint"
    return None


def _gc_projection(it: CallBase) -> str | None:
    source = it.operands[0]
    if isinstance(source, Undef | Poison) or (isinstance(source, Constant) and len(it.arguments) > 1):
        return None
    if isinstance(source, LandingPad) and len(it.arguments) > 1 and source.block.single_predecessor:
        source = source.block.single_predecessor.terminator
    if not isinstance(source, CallBase) or family_of(source) != "experimental.gc.statepoint":
        return "it must take the token of a statepoint"
    live = dict(source.bundles).get("gc-live")
    if live is not None and any(_number(index) >= len(live) for index in it.arguments[1:]):
        return 'each index must name an operand of the "gc-live" bundle'
    return None


def _subvector(it: CallBase) -> str | None:
    whole, index = it.operands[0].type, _number(it.arguments[-1])
    part = it.operands[1].type if len(it.arguments) == 3 else it.type
    if not (isinstance(whole, VectorType) and isinstance(part, VectorType)) or whole.element is not part.element:
        return "both vectors must have one type of element"
    if index % part.count:
        return f"the index must be a multiple of {part.count}"
    return (
        "the part lies outside the vector"
        if whole.scalable == part.scalable and index + part.count > whole.count
        else None
    )


def _fixed_point(is_signed: bool) -> Rule:
    return _asks(lambda it: _number(it.operands[2]) <= bits(it.type) - is_signed, "the scale is too large for the type")


def _constrained(it: CallBase) -> str | None:
    *others, last = [each.text[2:-1] for each in it.arguments if isinstance(each, MetadataValue)] or [""]
    if last.removeprefix("fpexcept.") not in _EXCEPTIONS:
        return "the last argument must name a behaviour for floating-point exceptions"
    if "fcmp" in (family_of(it) or ""):
        return None if others and others[0] in FLOAT_PREDICATES else "it needs a predicate of fcmp"
    return None if all(each.removeprefix("round.") in _ROUNDINGS for each in others) else "the rounding mode is unknown"


def _converts(source: type[Type], target: type[Type], direction: int = 0) -> Rule:
    def test(it: CallBase) -> bool:
        old, new = it.operands[0].type, it.type
        fits = isinstance(old.scalar, source) and isinstance(new.scalar, target) and lanes(old) == lanes(new)
        return fits and (not direction or (bits(new) - bits(old)) * direction > 0)

    return _asks(test, "this conversion does not suit these types")


def _both(name: str) -> str:
    return f"vp.{name} experimental.constrained.{name}"


def _is_thread_local(it: CallBase) -> bool:
    variable = it.operands[0]
    return isinstance(variable, Global) and variable.has_keyword("thread_local")


def _is_atomic_copy(it: CallBase) -> bool:
    size = _number(it.operands[3])
    pointers = [index for index in (0, 1) if isinstance(it.operands[index].type, PointerType)]
    aligns = [(it.argument_attribute(index, "align") or "0") for index in pointers]
    return size.bit_count() == 1 and all(not align.isdecimal() or int(align[:20]) >= size for align in aligns)


def _matrix(it: CallBase) -> str | None:
    numbers = [_number(each) for each in it.arguments]
    shape = numbers[-3] * numbers[-1] if family_of(it) == "matrix.multiply" else numbers[-2] * numbers[-1]
    matrix = it.operands[0].type if it.type is VOID else it.type
    return None if lanes(matrix) == (shape, False) else "the vector does not have as many elements as the matrix"


def _reduces(kind: type[Type]) -> Rule:
    return _asks(lambda it: isinstance(it.arguments[-1].type.scalar, kind), "it cannot reduce a vector of this type")


def _all(prefix: str, names: str) -> str:
    return " ".join([prefix + name for name in names.split()])


_RULES: tuple[tuple[str, Rule], ...] = (
    ("lifetime.start lifetime.end", _lifetime),
    ("assume", _assume),
    (
        "experimental.deoptimize experimental.guard",
        _asks(lambda it: [tag for tag, _ in it.bundles].count("deopt") == 1, 'it needs one "deopt" bundle'),
    ),
    ("experimental.deoptimize", _deoptimize),
    ("experimental.noalias.scope.decl", _scope_declaration),
    ("call.preallocated.setup", _preallocated_setup),
    (
        "call.preallocated.arg call.preallocated.teardown",
        _asks(
            lambda it: family_of(it.operands[0]) == "call.preallocated.setup",
            "it must take the token of llvm.call.preallocated.setup",
        ),
    ),
    ("call.preallocated.arg", _asks(lambda it: it.has_attribute("preallocated"), "it needs a 'preallocated' type")),
    ("coro.id", _coroutine_id),
    ("localescape", _local_escape),
    (
        "localrecover",
        _asks(
            lambda it: isinstance(owner := without_casts(it.operands[0]), Function) and not owner.is_declaration,
            "llvm.localrecover takes a function that is defined in this module",
        ),
    ),
    ("callbr.landingpad", _callbr_landingpad),
    (
        "gcroot gcread gcwrite experimental.gc.statepoint experimental.gc.result",
        _asks(lambda it: it.function.gc is not None, "the function needs a garbage collector, 'gc'"),
    ),
    ("gcroot", _gc_root),
    ("experimental.gc.statepoint", _statepoint),
    ("experimental.gc.result experimental.gc.relocate", _gc_projection),
    (
        "eh.exceptioncode eh.exceptionpointer",
        _asks(lambda it: isinstance(it.operands[0], CatchPad), "it takes a catchpad"),
    ),
    (
        "stackprotector",
        _asks(lambda it: isinstance(without_casts(it.operands[1]), Alloca), "the slot must be an alloca"),
    ),
    (
        "init.trampoline",
        _asks(lambda it: isinstance(without_casts(it.operands[1]), Function), "the second argument must be a function"),
    ),
    (
        "threadlocal.address",
        _asks(_is_thread_local, Excusable("llvm.threadlocal.address takes a thread-local global itself")),
    ),
    ("prefetch", _at_most(1, 1)),
    ("prefetch", _at_most(2, 3)),
    ("prefetch", _at_most(3, 1)),
    ("is.fpclass", _at_most(1, 1023)),
    (
        "expect.with.probability",
        _asks(
            lambda it: isinstance(chance := it.operands[2], ConstantFloat) and 0 <= (chance.value or 0) <= 1,
            "the probability must be from 0 to 1",
        ),
    ),
    ("bswap", _asks(lambda it: bits(it.type) % 16 == 0, "llvm.bswap needs an even number of bytes")),
    ("scmp ucmp", _asks(lambda it: bits(it.type) > 1, "the result needs at least 2 bits")),
    (
        "scmp ucmp lrint llrint lround llround fptosi.sat fptoui.sat",
        _asks(
            lambda it: lanes(it.type) == lanes(it.operands[0].type), "the result needs an element for each operand's"
        ),
    ),
    (
        "ptrmask",
        _asks(
            lambda it: isinstance(it.type.scalar, PointerType) and lanes(it.type) == lanes(it.operands[1].type),
            "llvm.ptrmask takes pointers, and a mask for each",
        ),
    ),
    ("smul.fix smul.fix.sat sdiv.fix sdiv.fix.sat", _fixed_point(True)),
    ("umul.fix umul.fix.sat udiv.fix udiv.fix.sat", _fixed_point(False)),
    (
        " ".join([f"{name}.element.unordered.atomic" for name in ("memcpy", "memmove", "memset")]),
        _asks(_is_atomic_copy, "the size of an element must be a power of two, and each pointer as aligned"),
    ),
    ("vector.insert vector.extract", _subvector),
    (_all("vector.reduce.", "add mul and or xor smax smin umax umin"), _reduces(IntType)),
    (_all("vector.reduce.", "fadd fmul fmax fmin"), _reduces(FloatType)),
    ("get.active.lane.mask", _asks(lambda it: bits(it.type) == 1, "the result must be a vector of i1")),
    (
        "stepvector",
        _asks(
            lambda it: isinstance(it.type.scalar, IntType) and bits(it.type) >= 8, "it needs integers of 8 bits or more"
        ),
    ),
    (
        "experimental.get.vector.length",
        _asks(lambda it: 0 < _number(it.operands[1]) < 1 << 31, "the factor must be positive"),
    ),
    (_all("matrix.", "multiply transpose column.major.load column.major.store"), _matrix),
    (f"{_both('fptosi')} {_both('fptoui')}", _converts(FloatType, IntType)),
    (f"{_both('sitofp')} {_both('uitofp')}", _converts(IntType, FloatType)),
    (_both("fptrunc"), _converts(FloatType, FloatType, -1)),
    (_both("fpext"), _converts(FloatType, FloatType, 1)),
    ("vp.trunc", _converts(IntType, IntType, -1)),
    ("vp.zext vp.sext", _converts(IntType, IntType, 1)),
    ("vp.ptrtoint", _converts(PointerType, IntType)),
    ("vp.inttoptr", _converts(IntType, PointerType)),
    (
        "vp.icmp",
        _asks(
            lambda it: str(it.operands[2]).split('"')[1:2] in [[each] for each in INT_PREDICATES],
            "it needs a predicate of icmp",
        ),
    ),
    (
        "preserve.array.access.index preserve.struct.access.index aarch64.ldaxr aarch64.ldxr arm.ldaex arm.ldrex",
        _asks(lambda it: it.argument_attribute(0, "elementtype"), "the pointer needs an 'elementtype'"),
    ),
    (
        "aarch64.stlxr aarch64.stxr arm.stlex arm.strex",
        _asks(lambda it: it.argument_attribute(1, "elementtype"), "the pointer needs an 'elementtype'"),
    ),
)
