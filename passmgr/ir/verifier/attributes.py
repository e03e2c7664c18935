"""The rules of attributes: where each may stand, on which types, and beside which others."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from passmgr.ir.basics.attribute_names import OF_FUNCTIONS, OF_PARAMETERS, OF_RESULTS, words
from passmgr.ir.basics.attributes import Attributes
from passmgr.ir.basics.spelling import small_number
from passmgr.ir.basics.types import VOID, FunctionType, IntType, PointerType, Type, VectorType
from passmgr.ir.verifier.findings import Excusable
from passmgr.ir.verifier.types import AMX, bits, is_floating

_WITH_A_TYPE = words("byref byval elementtype inalloca preallocated sret")
WITH_AN_ARGUMENT = _WITH_A_TYPE | words(
    "align alignstack allockind allocsize captures dereferenceable dereferenceable_or_null initializes memory nofpclass"
    " range vscale_range"
)
_OF_POINTERS = _WITH_A_TYPE | words(
    "allocptr captures dead_on_return dead_on_unwind dereferenceable dereferenceable_or_null initializes nest noalias"
    " nocapture nonnull readnone readonly swifterror writable"
)
# At most one of each group.
_RIVALS_ON_VALUES = tuple(
    map(
        words,
        (
            "byref byval inalloca nest preallocated sret",
            "byref byval inalloca inreg nest preallocated",
            "inalloca readonly",
            "returned sret",
            "signext zeroext",
            "readnone readonly writeonly",
            "readnone readonly writable",
        ),
    )
)
_RIVALS_ON_FUNCTIONS = tuple(
    map(
        words,
        (
            "alwaysinline noinline",
            "optdebug optnone optsize",
            "minsize optdebug optnone",
            "sanitize_realtime sanitize_realtime_blocking",
            '"aarch64_pstate_sm_compatible" "aarch64_pstate_sm_enabled"',
            '"aarch64_in_za" "aarch64_inout_za" "aarch64_new_za" "aarch64_out_za" "aarch64_preserves_za"'
            ' "aarch64_za_state_agnostic"',
            '"aarch64_in_zt0" "aarch64_inout_zt0" "aarch64_new_zt0" "aarch64_out_zt0" "aarch64_preserves_zt0"'
            ' "aarch64_za_state_agnostic"',
        ),
    )
)
_ON_ONE_PARAMETER = ("nest", "returned", "sret", "swiftself", "swiftasync", "swifterror")
_BOOLEAN = "|true|false"
_DENORMALS = "(?:ieee|preserve-sign|positive-zero|dynamic)?"
_PLACE = r"(?:argmem|inaccessiblemem|errnomem|target_mem[01])\s*:\s*"
_ACCESS = "(?:none|read|write|readwrite)"
_CAPTURED = r"(?:ret\s*:\s*)?(?:none|address|address_is_null|provenance|read_provenance)"
_CLASS = "(?:all|[qs]?nan|[np]?(?:inf|norm|sub|zero))"
# What the argument of an attribute must look like.
_ARGUMENTS = {
    "memory": rf"(?:{_PLACE})?{_ACCESS}(?:\s*,\s*(?:{_PLACE})?{_ACCESS})*",
    "captures": rf"{_CAPTURED}(?:\s*,\s*{_CAPTURED})*",
    "nofpclass": rf"{_CLASS}(?:\s+{_CLASS})*|0*[1-9]\d{{0,3}}",
    "range": r"i\d+ \S+\s*,\s*\S+",
    "uwtable": "|sync|async",
    **dict.fromkeys(("dereferenceable", "dereferenceable_or_null"), r"0*[1-9]\d*|u0x\w+"),
    '"frame-pointer"': "all|non-leaf|non-leaf-no-reserve|none|reserved",
    '"sign-return-address"': "none|all|non-leaf",
    '"sign-return-address-key"': "a_key|b_key",
    **dict.fromkeys(('"denormal-fp-math"', '"denormal-fp-math-f32"'), f"{_DENORMALS}(?:,{_DENORMALS})?"),
    **dict.fromkeys(('"patchable-function-entry"', '"patchable-function-prefix"', '"warn-stack-size"'), r"\d{1,10}"),
    **dict.fromkeys(
        words(
            '"less-precise-fpmad" "no-infs-fp-math" "no-nans-fp-math" "no-signed-zeros-fp-math" "no-jump-tables"'
            ' "no-inline-line-tables" "profile-sample-accurate" "use-sample-profile" "loader-replaceable"'
            ' "branch-target-enforcement" "branch-protection-pauth-lr" "guarded-control-stack"'
        ),
        _BOOLEAN,
    ),
}


def check_attributes(
    signature: FunctionType,
    function: Attributes,
    result: Attributes,
    parameters: Sequence[Attributes],
    types: Sequence[Type],
) -> str | None:
    """The attributes of a function or a call. `types` has those of the parameters, and of any further arguments."""
    if result and (message := _check_value(result, signature.result, OF_RESULTS)):
        return _about("the result", message)
    marked: dict[str, int] = {}
    for index, (attributes, type) in enumerate(zip(parameters, types, strict=False)):
        if not attributes:
            continue
        if message := _check_value(attributes, type, OF_PARAMETERS):
            return _about(f"parameter {index + 1}", message)
        for name in attributes._values:
            if name in marked and name in _ON_ONE_PARAMETER:
                return f"only one parameter can be '{name}'"
            marked[name] = index
    if marked.get("sret", 0) > 1 or marked.get("sret", -1) >= len(signature.parameters):
        return "only the first or the second parameter can be 'sret'"
    if marked.get("inalloca", len(types)) not in (len(types), len(types) - 1, len(signature.parameters) - 1):
        return "only the last parameter can be 'inalloca'"
    if "returned" in marked and not _is_same_bits(types[marked["returned"]], signature.result):
        return "a parameter that is 'returned' must have the type of the result"
    if "writable" in marked and not function.memory.arguments.writes:
        return "a 'writable' parameter needs a 'memory' attribute that lets the function write through its arguments"
    if not function:
        return None
    for number in (function.get("allocsize") or "").split(","):
        place = small_number(number.strip())
        if place is not None and not isinstance((*signature.parameters[place:], None)[0], IntType):
            return "'allocsize' must name parameters that are integers"
    return _check_function(function)


def _about(subject: str, message: str) -> str:
    text = f"on {subject}, {message}"
    return Excusable(text, message.topic) if isinstance(message, Excusable) else text


def _is_same_bits(first: Type, second: Type) -> bool:
    sizes = [
        each.count * bits(each) if isinstance(each, VectorType) else 8192 * (each is AMX) for each in (first, second)
    ]
    return first is second or sizes[0] == sizes[1] != 0


@lru_cache(maxsize=2048)
def _check_value(attributes: Attributes, type: Type, allowed: frozenset[str]) -> str | None:
    if message := _check_list(attributes, allowed, _RIVALS_ON_VALUES):
        return message
    values = attributes._values
    for name, value in values.items():
        if not _suits(name, value, type):
            return f"'{attributes._items[name]}' does not suit type {type}"
        if name in _WITH_A_TYPE and name != "elementtype" and value in ("void", "token", "label", "metadata"):
            return f"'{name}' needs a type that has a size"
    if "immarg" in values and values.keys() - {"immarg", "range"}:
        return "'immarg' can stand beside no attribute but 'range'"
    if (bounds := range_of(attributes)) and bounds[0] == bounds[1] != 0:
        return "the two ends of a 'range' must differ, unless both are 0"
    ends = list(map(int, re.findall(r"-?\d{1,20}", values.get("initializes", ""))))
    if ends != sorted(set(ends)):
        return "the ranges of 'initializes' must be in order and apart, and none may be empty"
    return None


def range_of(attributes: Attributes) -> tuple[int, int] | None:
    """The ends of a `range` attribute, as unsigned numbers."""
    found = re.fullmatch(r"i(\d{1,7}) (-?\d{1,99})\s*,\s*(-?\d{1,99})", attributes.get("range") or "")
    return (int(found[2]) % (1 << int(found[1])), int(found[3]) % (1 << int(found[1]))) if found else None


def _suits(name: str, value: str, type: Type) -> bool:
    if name in _OF_POINTERS:
        return isinstance(type, PointerType)
    match name:
        case "signext" | "zeroext" | "allocalign":
            return isinstance(type, IntType)
        case "align":
            return isinstance(type.scalar, PointerType)
        case "range":
            return isinstance(type.scalar, IntType) and value.startswith(f"{type.scalar} ")
        case "nofpclass":
            return is_floating(type)
    return name != "noundef" or type is not VOID


@lru_cache(maxsize=1024)
def _check_function(attributes: Attributes) -> str | None:
    if message := _check_list(attributes, OF_FUNCTIONS, _RIVALS_ON_FUNCTIONS):
        return message
    values = attributes._values
    if "optnone" in values and "noinline" not in values:
        return "'optnone' needs 'noinline'"
    if "allockind" in values:
        kinds = set(values["allockind"].strip('"').split(","))
        details = kinds & {"uninitialized", "zeroed", "aligned"}
        if kinds - details not in ({"alloc"}, {"realloc"}, {"free"}):
            return "'allockind' needs exactly one of alloc, realloc and free"
        if ("free" in kinds and details) or {"uninitialized", "zeroed"} <= details:
            return f"the parts of allockind({values['allockind']}) contradict each other"
    if "vscale_range" in values:
        least, most = ([small_number(part.strip()) or 0 for part in values["vscale_range"].split(",")] * 2)[:2]
        if (least or most) and (least.bit_count() != 1 or (most and (most.bit_count() != 1 or least > most))):
            return "the ends of 'vscale_range' must be powers of two, in order"
    if '"sign-return-address-key"' in values and '"sign-return-address"' not in values:
        return '"sign-return-address-key" needs "sign-return-address"'
    return None


def _check_list(attributes: Attributes, allowed: frozenset[str], rivals: Sequence[frozenset[str]]) -> str | None:
    values = attributes._values
    for name, value in values.items():
        if name[0] not in '"#':
            if name not in allowed:
                known = name in OF_FUNCTIONS or name in OF_PARAMETERS
                return f"the attribute '{name}' cannot stand here" if known else f"'{name}' is not an attribute"
            if bool(value) != (name in WITH_AN_ARGUMENT) and name not in ("uwtable", "dead_on_return"):
                return f"'{name}' takes {'no' if value else 'an'} argument"
        if name in _ARGUMENTS and (name[0] != '"' or allowed is OF_FUNCTIONS):
            if not re.fullmatch(_ARGUMENTS[name], value.strip('"')):
                return f"'{value[:40]}' is not a valid argument of {name}"
        elif name in ("align", "alignstack") and (number := small_number(value.strip("() "))) is not None:
            is_valid = number.bit_count() == 1 and number <= 1 << 32
            if not is_valid:
                return f"'{name}' must be a power of two, up to {1 << 32}"
    for group in rivals:
        if len(present := sorted(group & values.keys())) > 1:
            return f"'{present[0]}' and '{present[1]}' cannot stand together"
    return None
