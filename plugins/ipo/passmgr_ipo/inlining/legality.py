"""What cannot be inlined, and what a caller takes on from the attributes of a callee."""

from __future__ import annotations

from passmgr.ir import (
    PTR,
    VOID,
    ArrayType,
    Attributes,
    Block,
    CallBase,
    CallBr,
    Function,
    Invoke,
    LandingPad,
    Resume,
    StructType,
    Type,
)
from passmgr.ir.semantics import can_phi, copy_obstacle

_MUST_AGREE = (
    *("sanitize_address", "sanitize_thread", "sanitize_memory", "sanitize_hwaddress", "sanitize_memtag"),
    *("sanitize_type", "sanitize_numerical_stability", "sanitize_realtime", "sanitize_realtime_blocking"),
    *("sanitize_alloc_token", "safestack", "shadowcallstack", "noprofile", "strictfp", '"use-sample-profile"'),
    *('"denormal-fp-math"', '"denormal-fp-math-f32"', '"sign-return-address"', '"sign-return-address-key"'),
    *('"branch-protection-pauth-lr"', '"ptrauth-returns"', '"ptrauth-auth-traps"', '"ptrauth-indirect-gotos"'),
    *('"aarch64_pstate_sm_enabled"', '"aarch64_pstate_sm_body"', '"use-soft-float"', '"target-abi"'),
)
_NEVER = ("naked", "presplitcoroutine", "returns_twice", '"aarch64_new_za"', '"aarch64_new_zt0"')
# These hold of the caller afterwards only if they held of both.
_OF_BOTH = (
    *("mustprogress", '"less-precise-fpmad"', '"no-infs-fp-math"', '"no-nans-fp-math"', '"approx-func-fp-math"'),
    *('"no-signed-zeros-fp-math"', '"unsafe-fp-math"'),
)
_OF_EITHER = ("noimplicitfloat", "speculative_load_hardening", '"no-jump-tables"', '"probe-stack"')
_OF_THE_ENTRY = ("localescape", "experimental.convergence.entry")
_PROTECTORS = ("ssp", "sspstrong", "sspreq")
_VECTOR_WIDTH = '"min-legal-vector-width"'
_PROBE_SIZE = '"stack-probe-size"'
# For each width of x86's vector registers, how the names of the features that imply it begin.
_VECTOR_REGISTERS = (
    ("+avx512", "+avx10"),
    ("+avx", "+fma", "+f16c", "+xop", "+vaes", "+vpclmulqdq"),
    ("+sse", "+ssse"),
)
_BASELINE_PROCESSORS = (None, '"x86-64"', '"generic"')


def inlining_obstacle(call: CallBase) -> str | None:
    """Why `inline_call` would refuse a call, or None if it would not. `noinline` is no obstacle, only a wish."""
    return site_obstacle(call) or body_obstacle(call)


def site_obstacle(call: CallBase) -> str | None:
    """The obstacles that show without a look at the callee's body."""
    callee, caller = call.called_function, call.function
    if callee is None or isinstance(call, CallBr):
        return "the call is indirect, or its type is not the callee's"
    if callee.is_declaration:
        return "the callee has no body"
    if callee is caller:
        return "the call is recursive"
    if callee.is_interposable:
        return "the callee may be replaced when the program is linked or loaded"
    if call.convention != callee.convention:
        return "the calling conventions differ"
    if callee.prologue is not None:
        return "the callee has prologue data"
    if callee.gc and caller.gc and callee.gc != caller.gc:
        return "the garbage collectors differ"
    if call.type is not VOID and not can_phi(call.type):
        return f"the result has type {call.type}"
    for tag, _ in call.bundles:
        if tag not in ("funclet", "kcfi"):
            return f'the call has a "{tag}" bundle'
    for name in _NEVER:
        if call.has_attribute(name):
            return f"the callee is {name}"
    for passed, declared, argument in zip(
        call.argument_attributes, callee.parameter_attributes, call.arguments, strict=False
    ):
        if declared.has("inalloca") or declared.has("preallocated"):
            return "the caller lays out the arguments"
        if passed.has("byval") and not declared.has("byval"):
            return "the call and the callee disagree about byval"
        if declared.has("byval") and argument.type is not PTR:
            return "a byval argument is in another address space"
    return _attribute_obstacle(caller.attributes, callee.attributes)


def body_obstacle(call: CallBase) -> str | None:
    """The rest of the obstacles, for a call that has no `site_obstacle`."""
    callee, caller = call.callee, call.function
    assert isinstance(callee, Function)
    if reason := copy_obstacle(callee.blocks, "inline"):
        return f"the callee cannot be copied: {reason}"
    if _vector_registers(caller.attributes) != _vector_registers(callee.attributes) and _passes_vectors(callee):
        return "the callee passes vectors, which the caller's target features would pass in another way"
    if len(callee.blocks) > 1 and (pinned := _entry_marker_after(call)):
        return f"the call comes before llvm.{pinned}, which must stay in the entry block"
    if callee.personality is None or not any(map(needs_personality, callee.blocks)):
        return None
    if caller.personality not in (None, callee.personality):
        return "the personalities differ"
    theirs = _exception_type(callee)
    if any(tag == "funclet" for tag, _ in call.bundles) or (isinstance(call, Invoke) and theirs is None):
        return "the callee's funclets would have to nest in the caller's"
    if theirs and caller.personality and _exception_type(caller) not in (None, theirs):
        return "the landing pads differ in type"
    return None


def needs_personality(block: Block) -> bool:
    """Whether a block can stand only in a function that has a personality."""
    return block.is_pad or type(block.terminator) is Resume


def merge_attributes(caller: Function, callee: Function) -> None:
    """Make the caller's attributes true of, and strict enough for, the callee's code too."""
    ours, theirs = caller.attributes, callee.attributes
    merged = ours.without(*[name for name in _OF_BOTH if _is_set(ours, name) and not _is_set(theirs, name)])
    for name in _OF_EITHER:
        if _is_set(theirs, name) and not _is_set(ours, name):
            merged = merged.adding(f"{name}={theirs.get(name)}" if theirs.get(name) else name)
    if 0 < _protection(ours) < _protection(theirs):
        merged = merged.without(*_PROTECTORS).adding(_PROTECTORS[_protection(theirs) - 1])
    if ours.has(_VECTOR_WIDTH) and not theirs.has(_VECTOR_WIDTH):
        merged = merged.without(_VECTOR_WIDTH)
    elif ours.has(_VECTOR_WIDTH) and _number(theirs, _VECTOR_WIDTH) > _number(ours, _VECTOR_WIDTH):
        merged = merged.adding(f"{_VECTOR_WIDTH}={theirs.get(_VECTOR_WIDTH)}")
    if theirs.has(_PROBE_SIZE) and not 0 < _number(ours, _PROBE_SIZE) <= _number(theirs, _PROBE_SIZE):
        merged = merged.adding(f"{_PROBE_SIZE}={theirs.get(_PROBE_SIZE)}")
    if merged is not ours:
        caller.attributes = merged
    if callee.gc and not caller.gc:
        caller.gc = callee.gc


def _attribute_obstacle(ours: Attributes, theirs: Attributes) -> str | None:
    if ours == theirs:
        return None
    for name in _MUST_AGREE:
        if ours.get(name) != theirs.get(name):
            return f"the caller and the callee differ in {name}"
    if theirs.has("null_pointer_is_valid") and not ours.has("null_pointer_is_valid"):
        return "null is a valid address only in the callee"
    if theirs.get('"target-cpu"') not in (*_BASELINE_PROCESSORS, ours.get('"target-cpu"')):
        return "the target processors differ"
    if ours.get('"target-features"') != theirs.get('"target-features"'):
        have, need = _features(ours), _features(theirs)
        # A feature that the caller turns off may be one that the processor gives to the callee.
        if any(each[0] == "+" for each in need - have) or any(each[0] == "-" for each in have - need):
            return "the callee needs target features that the caller lacks"
        if (have ^ need) & {"+thumb-mode", "+soft-float"}:
            return "the target features differ in the instruction set"
    if not ours.has('"no-builtins"') and any(each.startswith('"no-builtin') and each not in ours for each in theirs):
        return "the callee turns off built-in functions that the caller does not"
    return None


def _features(attributes: Attributes) -> set[str]:
    return set(filter(None, (attributes.get('"target-features"') or "").strip('"').split(",")))


def _vector_registers(attributes: Attributes) -> tuple[object, ...]:
    """What decides how a function passes vectors: its widest registers, and its processor, which may imply wider."""
    features = _features(attributes)
    widest = next((names for names in _VECTOR_REGISTERS if any(each.startswith(names) for each in features)), None)
    processor = attributes.get('"target-cpu"')
    return widest, None if processor in _BASELINE_PROCESSORS else processor


def _passes_vectors(function: Function) -> bool:
    calls = [each for each in function.instructions() if isinstance(each, CallBase) and not each.intrinsic]
    types = list({value.type for call in calls for value in (call, *call.arguments)})
    for type in types:
        types += type.fields if isinstance(type, StructType) else [type.element] if isinstance(type, ArrayType) else ()
    return any(type.scalar is not type for type in types)


def _entry_marker_after(call: CallBase) -> str | None:
    if call.block is not call.function.entry:
        return None
    rest = call.block.instructions[call.block.instructions.index(call) :]
    names = [each.intrinsic for each in rest if isinstance(each, CallBase)]
    return next((name for name in names if name in _OF_THE_ENTRY), None)


def _exception_type(function: Function) -> Type | None:
    """The one type of its landing pads and of what it resumes; None if it has neither."""
    for block in function.blocks:
        if block.is_pad and type(block.first_non_phi) is LandingPad:
            return block.first_non_phi.type
        if type(block.terminator) is Resume:
            return block.terminator.operands[0].type
    return None


def _is_set(attributes: Attributes, name: str) -> bool:
    return attributes.get(name) not in (None, '"false"')


def _protection(attributes: Attributes) -> int:
    return max((level for level, name in enumerate(_PROTECTORS, 1) if attributes.has(name)), default=0)


def _number(attributes: Attributes, name: str) -> int:
    digits = (attributes.get(name) or "").strip('"')
    return int(digits) if digits.isdecimal() and len(digits) < 20 else 0
