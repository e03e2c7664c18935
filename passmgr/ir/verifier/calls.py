"""The rules of calls.

Most depend only on the callee and on what the call says besides its operands, which many calls share. `_check_site`
checks those once, and `_rules_for` picks the few that remain for each call.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from passmgr.ir.basics.attributes import Attributes
from passmgr.ir.basics.constants import Constant, ConstantExpr, ConstantFloat, ConstantInt, InlineAsm, Poison, Undef
from passmgr.ir.basics.types import I32, I64, LABEL, METADATA, VOID, PointerType, StructType
from passmgr.ir.basics.values import Argument, Local, Value
from passmgr.ir.functions.function import Function
from passmgr.ir.globals import Global
from passmgr.ir.instructions.calls import CallBase, CallBr, Invoke
from passmgr.ir.instructions.exceptions import CatchPad, CleanupPad
from passmgr.ir.instructions.instruction import FAST_MATH_FLAGS, Instruction
from passmgr.ir.instructions.memory import Alloca, Load, Store
from passmgr.ir.instructions.terminators import Ret
from passmgr.ir.verifier.attributes import check_attributes, range_of
from passmgr.ir.verifier.conventions import check_convention, is_entry_point
from passmgr.ir.verifier.findings import Excusable, Memo, Rule
from passmgr.ir.verifier.intrinsics import family_of, rules_of, without_casts
from passmgr.ir.verifier.ownership import check_owner
from passmgr.ir.verifier.signatures import check_signature, is_current_form
from passmgr.ir.verifier.types import is_floating, is_token_like

_SINGLE_BUNDLES = (
    "deopt",
    "gc-transition",
    "funclet",
    "cfguardtarget",
    "ptrauth",
    "kcfi",
    "preallocated",
    "gc-live",
    "clang.arc.attachedcall",
    "convergencectrl",
)
_INVOKABLE = (
    "donothing",
    "seh.",
    "experimental.patchpoint",
    "experimental.gc.statepoint",
    "coro.resume",
    "coro.destroy",
    "coro.await.suspend.",
    "wasm.throw",
    "wasm.rethrow",
)
_ABI_ATTRIBUTES = (
    "sret",
    "byval",
    "inalloca",
    "inreg",
    "alignstack",
    "swiftself",
    "swiftasync",
    "swifterror",
    "preallocated",
    "byref",
)


def check_call(it: CallBase, memo: Memo) -> str | None:
    """All the rules of a call but the types of its arguments, which `check_arguments` has."""
    details, callee = it.details, it.operands[-1]
    # The further arguments of a variadic call are the only ones whose types `details` does not give.
    signature: Any = details.element_type
    further = tuple([each.type for each in it.arguments]) if signature.variadic else None
    key = id(details), type(it), callee.type if isinstance(callee, Local) else callee, further
    site = memo.sites.get(key)
    if site is None:
        if message := (isinstance(callee, Global) and check_owner(callee, memo)) or _check_site(it):
            return message
        site = memo.sites[key] = details, tuple(_rules_for(it))  # This keeps the `id` from being used again.
    for rule in site[1]:
        if message := rule(it):
            return message
    return None


def check_arguments(it: CallBase) -> str | None:
    signature, operands = it.function_type, it.operands
    count, parameters = len(it.details.argument_attributes), signature.parameters
    if count < len(parameters) or (count > len(parameters) and not signature.variadic):
        return f"it passes {count} arguments to a function of type {signature}"
    if len(operands) != count + 1 and len(operands) != count + 1 + sum(size for _, size in it.details.bundles):
        return "its operands are not its arguments, those of its bundles, and a callee"
    for argument, parameter in zip(operands, parameters, strict=False):
        if argument.type is not parameter and parameter is not METADATA:
            return f"an argument has type {argument.type} where {parameter} is expected"
    return None if it.type is signature.result else f"its result must have type {signature.result}"


def _check_site(it: CallBase) -> str | None:
    details, callee, signature = it.details, it.operands[-1], it.function_type
    if type(callee.type) is not PointerType:
        return "the callee must be a pointer"
    if details.flags and not (details.flags <= FAST_MATH_FLAGS and is_floating(it.type)):
        return f"this call cannot be marked '{min(details.flags)}'"
    if details.tail and (details.tail not in ("tail", "musttail", "notail") or it.opcode != "call"):
        return f"this {it.opcode} cannot be marked '{details.tail}'"
    types = [each.type for each in it.arguments]
    lists = details.argument_attributes
    message = check_convention(details.convention) or check_attributes(
        signature, details.attributes, details.return_attributes, lists, types
    )
    if message or (details.bundles and (message := _check_tags(it))):
        return message
    family = family_of(it)
    if details.attributes.has("speculatable") and not _callee_has(callee, "speculatable"):
        return "a call can be 'speculatable' only if its callee is"
    if details.attributes.has("preallocated") and family != "call.preallocated.arg":
        return "only a call of llvm.call.preallocated.arg can itself be 'preallocated'"
    if is_entry_point(details.convention):
        return Excusable(f"a function of the convention {details.convention} cannot be called")
    if isinstance(callee, Function) and callee._intrinsic is not None:
        return _check_intrinsic_site(it, callee)
    if METADATA in signature.parameters or any(map(is_token_like, signature.parameters)):
        return Excusable("only an intrinsic can take metadata or a token", str(signature))
    if is_token_like(it.type) and not isinstance(callee, Function):
        return "an indirect call cannot return a token"
    if LABEL in signature.parameters and not isinstance(callee, InlineAsm):
        return "a function cannot take a label"
    if any(each.has("immarg") for each in lists):
        return "'immarg' is only for intrinsics"
    if isinstance(callee, InlineAsm):
        return None
    if any(each.has("elementtype") for each in lists):
        return "'elementtype' is only for intrinsics and inline assembly"
    return "a callbr must call inline assembly or an intrinsic" if isinstance(it, CallBr) else None


def _callee_has(callee: Value, name: str) -> bool:
    if not isinstance(callee, Function):
        return False
    return callee.attributes.has(name) or (callee._intrinsic is not None and callee._intrinsic.attributes.has(name))


def _check_intrinsic_site(it: CallBase, callee: Function) -> str | None:
    family = family_of(it)
    if callee.function_type is not it.function_type:
        return f"an intrinsic must be called with its own type, {callee.function_type}"
    if isinstance(it, Invoke) and not (family or "").startswith(_INVOKABLE):
        return f"{callee.text} cannot be invoked" if family else None
    if is_current_form(callee.name, it.function_type):
        immediates = dict(_immediates(callee))
        if any(
            each.has("immarg") and index not in immediates for index, each in enumerate(it.details.argument_attributes)
        ):
            return "an argument can be 'immarg' only if the parameter is"
    return check_signature(callee.name, it.function_type)


def _immediates(callee: Function) -> Iterator[tuple[int, Attributes]]:
    known = callee._intrinsic
    for index, declared in enumerate(callee.parameter_attributes):
        own = known.parameters[index : index + 1] if known and known.family else (declared,)
        if own and own[0].has("immarg"):
            yield index, declared


def _rules_for(it: CallBase) -> Iterator[Rule]:
    details, callee = it.details, it.operands[-1]
    if isinstance(callee, Function) and (family := family_of(it)) and is_current_form(callee.name, it.function_type):
        if any(_immediates(callee)):
            yield _immediate_arguments
        yield from rules_of(family)
    if isinstance(callee, InlineAsm):
        yield _inline_assembly
    if details.tail == "musttail":
        yield _must_tail
    if details.bundles:
        yield _bundle_operands
    declared = callee.parameter_attributes if isinstance(callee, Function) else ()
    for attributes in (*details.argument_attributes, *declared):
        if not attributes._values.keys().isdisjoint(("swifterror", "inalloca", "preallocated")):
            yield _special_slots
            break


def _immediate_arguments(it: CallBase) -> str | None:
    assert isinstance(it.callee, Function)
    for index, _ in _immediates(it.callee):
        given = it.operands[index]
        if not isinstance(given, ConstantInt | ConstantFloat):
            message = f"argument {index + 1} of {it.callee.text} must be a plain number, since it is 'immarg'"
            # Whether an argument must be has changed between releases.
            return Excusable(message) if isinstance(given, ConstantExpr) else message
        bounds = range_of(it.details.argument_attributes[index])
        if bounds and isinstance(given, ConstantInt):
            low, high = bounds
            if (given.value - low) & given.type.mask >= (high - low) & given.type.mask:
                return f"argument {index + 1} lies outside its 'range'"
    return None


def _must_tail(it: CallBase) -> str | None:
    caller, callee, details = it.function, it.function_type, it.details
    result: Instruction = it
    if it.next is not None and it.next.opcode == "bitcast" and it.next.operands[0] is it:
        result = it.next
    following = result.next
    if not isinstance(following, Ret) or not (
        following.value in (None, result) or isinstance(following.value, Undef | Poison)
    ):
        return "a musttail call must be followed by a ret of its result"
    own = caller.function_type
    if isinstance(it.callee, InlineAsm):
        return "inline assembly cannot be called with musttail"
    if own.variadic != callee.variadic or own.result is not callee.result or caller.convention != details.convention:
        return "a musttail call must have the result, the convention and the '...' of its caller"
    if details.convention in ("tailcc", "swifttailcc"):
        for attributes in (*caller.parameter_attributes, *details.argument_attributes):
            for name in filter(attributes.has, ("inalloca", "inreg", "swifterror", "preallocated", "byref")):
                return f"a musttail call of the convention {details.convention} does not allow '{name}'"
        return f"a musttail call of the convention {details.convention} cannot be variadic" if own.variadic else None
    if it.intrinsic is None and own.parameters != callee.parameters:
        return "a musttail call must have the parameter types of its caller"
    if any(
        _abi(mine) != _abi(given)
        for mine, given in zip(caller.parameter_attributes, details.argument_attributes, strict=False)
    ):
        return "a musttail call must pass each argument in the way that its caller takes it"
    return None


def _abi(attributes: Attributes) -> list[str | None]:
    in_memory = attributes.has("byval") or attributes.has("byref")
    return [*map(attributes.get, _ABI_ATTRIBUTES), attributes.get("align") if in_memory else None]


def _check_tags(it: CallBase) -> str | None:
    tags = [tag for tag, _ in it.bundles]
    for tag in _SINGLE_BUNDLES:
        if tags.count(tag) > 1:
            return f'a call can have only one "{tag}" bundle'
    if "ptrauth" in tags and it.called_function is not None:
        return 'a direct call cannot have a "ptrauth" bundle'
    if "clang.arc.attachedcall" in tags and not isinstance(it.type, PointerType):
        is_final = it.type is VOID and it.has_attribute("noreturn")
        return None if is_final else 'a call with a "clang.arc.attachedcall" bundle must return a pointer'
    return None


def _bundle_operands(it: CallBase) -> str | None:
    for tag, operands in it.bundles:
        types, first = [each.type for each in operands], operands[0] if len(operands) == 1 else None
        if tag == "funclet" and not isinstance(first, CatchPad | CleanupPad):
            return 'a "funclet" bundle takes one catchpad or cleanuppad'
        if tag == "cfguardtarget" and first is None:
            return 'a "cfguardtarget" bundle takes one operand'
        if tag == "ptrauth" and not (types == [I32, I64] and isinstance(operands[0], ConstantInt)):
            return 'a "ptrauth" bundle takes an i32 constant and an i64'
        if tag == "kcfi" and not (types == [I32] and isinstance(first, ConstantInt)):
            return 'a "kcfi" bundle takes an i32 constant'
        if tag == "preallocated" and (first is None or family_of(first) != "call.preallocated.setup"):
            return 'a "preallocated" bundle takes the token of llvm.call.preallocated.setup'
        if tag == "clang.arc.attachedcall" and operands and not isinstance(first, Function):
            return 'a "clang.arc.attachedcall" bundle takes one function'
    return None


def _special_slots(it: CallBase) -> str | None:
    for index, argument in enumerate(it.arguments):
        slot = without_casts(argument)
        if it.argument_attribute(index, "swifterror") is not None and not _is_swift_error(slot):
            return "a 'swifterror' argument must be an alloca or a parameter that is marked so"
        if it.argument_attribute(index, "inalloca") and isinstance(slot, Alloca) and "inalloca" not in slot.flags:
            return "the alloca of an 'inalloca' argument must be marked so"
        has_bundle = any(tag == "preallocated" for tag, _ in it.bundles)
        if it.argument_attribute(index, "preallocated") and has_bundle == (it.details.tail == "musttail"):
            return "a call with a 'preallocated' argument needs either a \"preallocated\" bundle or musttail"
    return None


def _is_swift_error(slot: Value) -> bool:
    if isinstance(slot, Alloca):
        return "swifterror" in slot.flags
    return isinstance(slot, Argument) and slot.attributes.has("swifterror")


def misuse_of_swift_error(slot: Local) -> Instruction | None:
    """A user that does more with a `swifterror` slot than load it, store to it, or pass it on as one."""
    for user in slot.users:
        if isinstance(user, CallBase) and not isinstance(user, CallBr):
            places = [index for index, each in enumerate(user.arguments) if each is slot]
            if any(user.argument_attribute(index, "swifterror") is None for index in places):
                return user
        elif not isinstance(user, Load | Store) or user.pointer is not slot:
            return user
    return None


def _inline_assembly(it: CallBase) -> str | None:
    assert isinstance(it.callee, Constant)
    constraints = [each for each in it.callee.text.split('"')[-2].split(",") if each and each[0] != "~"]
    labels = sum(each[0] == "!" for each in constraints)
    outputs = sum(each[0] == "=" and each[1:2] != "*" for each in constraints)
    passed = [each for each in constraints if each[0] != "!" and (each[0] != "=" or each[1:2] == "*")]
    returned = len(it.type.fields) if isinstance(it.type, StructType) else int(it.type is not VOID)
    if outputs != returned or len(passed) != len(it.arguments) or it.function_type.variadic:
        return "the constraints of the inline assembly do not match its result and its arguments"
    for constraint, argument, attributes in zip(passed, it.arguments, it.details.argument_attributes, strict=True):
        is_indirect = constraint.removeprefix("=").startswith("*")
        if is_indirect != attributes.has("elementtype") or (is_indirect and not isinstance(argument.type, PointerType)):
            return "an indirect constraint, and no other, takes a pointer with an 'elementtype'"
    if labels != (len(it.targets) - 1 if isinstance(it, CallBr) else 0):
        return "inline assembly needs one label constraint for each indirect target of a callbr"
    is_unwinding = isinstance(it.callee, InlineAsm) and it.callee.has_keyword("unwind")
    return "a callbr cannot unwind" if is_unwinding and isinstance(it, CallBr) else None
