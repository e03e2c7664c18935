"""Makes one function out of another: a copy, or the same body under another signature. These are for module passes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from passmgr.errors import IRError
from passmgr.ir import (
    VOID,
    Argument,
    Attributes,
    Builder,
    Call,
    CallBase,
    Constant,
    ConstantInt,
    Function,
    FunctionType,
    Invoke,
    MDKeyword,
    PointerType,
    Poison,
    Ret,
    Type,
    Value,
)
from passmgr.ir.semantics import must_precede_ret
from passmgr.transforms.tools.copying import copy_blocks
from passmgr.transforms.tools.demotion import builder_after
from passmgr.transforms.tools.subprograms import move_debug_info

_NONE = Attributes()
# These name parameters by their place, or describe the result.
_OF_THE_SIGNATURE = ("allocsize", "allockind", '"alloc-family"')
_ON_ARGUMENT_MEMORY = ("memory", "argmemonly", "inaccessiblemem_or_argmemonly")
_PASSED_IN_MEMORY = ("byval", "inalloca", "preallocated", "swifterror")


def clone_function(
    function: Function, name: str | None = None, constants: Mapping[Argument, Constant] | None = None
) -> Function:
    """A new internal function with a copy of the body, the attributes and the debug info of another.

    An argument that `constants` has a value for is no parameter of the copy. Recursive calls still call the original.
    """
    constants = constants or {}
    if function.is_declaration or any(block.address_taken for block in function.blocks):
        raise IRError(f"cannot clone {function.text}: it has no body, or the address of a block is taken")
    if not all(isinstance(old, Argument) and isinstance(new, Constant) for old, new in constants.items()):
        raise IRError(f"cannot clone {function.text}: `constants` maps arguments to constants, such as ConstantInt")
    if any(old.function is not function or old.type is not new.type for old, new in constants.items()):
        raise IRError(f"cannot clone {function.text}: each constant must have the type of one of its arguments")
    if any(old.attributes.has(name) for old in constants for name in _PASSED_IN_MEMORY):
        raise IRError(f"cannot clone {function.text}: no constant can stand for an argument that is passed in memory")
    if constants and any(each.details.tail == "musttail" for each in function.instructions()):
        raise IRError(f"cannot drop parameters of {function.text}: it makes a musttail call")
    kept = [argument for argument in function.arguments if argument not in constants]
    clone = _empty_twin(function, name or f"{function.name}.clone", kept, function.function_type.result)
    clone.attributes = _with_other_pointers(clone.attributes, [each.type for each in constants])
    values: dict[Value, Value] = dict(constants.items())
    values.update(zip(kept, clone.arguments, strict=True))
    copy_blocks(function.blocks, values, into=clone)
    if function.debug_info is not None:
        move_debug_info(clone, function.debug_info)
    return clone


def change_signature(
    function: Function,
    parameters: Sequence[Argument | Type],
    *,
    supply: Callable[[CallBase, Builder], Sequence[Value | int]] | None = None,
    result: Type | None = None,
    returning: Callable[[Value | None, Builder], Value | int | None] | None = None,
    receiving: Callable[[CallBase, Builder], Value] | None = None,
) -> Function:
    """Replace a function by one with other parameters or another result, and rewrite its calls. Return the new one.

    It keeps the name, the body, the attributes and the debug info. Only a function whose every use is a call can be
    changed; see `signature_obstacle`. If other modules call it, they are the caller's concern. An `int` does
    for a constant in what `supply` and `returning` give.

    Args:
        function: The function, which is of no use afterwards.
        parameters: In their new order, each an argument to keep or the type of a new one. An argument that is left out
            must have no use but to be passed on to such a parameter of the function itself.
        supply: Given an old call and a builder before it, the values for the new parameters.
        result: The new type of the result. `VOID` needs neither of the next two, if no call's result is used.
        returning: Given what a `ret` returned and a builder before it, what to return now.
        receiving: Given a new call and a builder after it, the value that stands for the old call's result.
    """
    result = result or function.function_type.result
    calls = [user for user in function.module.users_of(function) if isinstance(user, CallBase)]
    obstacle = signature_obstacle(function) or _parameter_obstacle(function, parameters)
    if calls and supply is None and any(isinstance(each, Type) for each in parameters):
        obstacle = obstacle or "a new parameter needs `supply`"
    if result is not function.function_type.result:
        if receiving is None and any(call.is_used for call in calls):
            obstacle = obstacle or "a call's result is used, which needs `receiving`"
        if returning is None and result is not VOID and not function.is_declaration:
            obstacle = obstacle or "a new result needs `returning`"
    if obstacle:
        raise IRError(f"cannot change the signature of {function.text}: {obstacle}")

    new = _empty_twin(function, "changed", parameters, result)
    new.attributes = _with_other_pointers(new.attributes, [each for each in parameters if isinstance(each, Type)])
    for call in calls:
        _rewrite_call(call, new, parameters, supply, receiving)
    _take_place_of(function, new, parameters)
    if result is not function.function_type.result:
        for ret in [block.terminator for block in new.blocks if isinstance(block.terminator, Ret)]:
            value = returning(ret.operands[0] if ret.operands else None, Builder.before(ret)) if returning else None
            ret.block.set_terminator(Ret(None if result is VOID else _typed([value], [result], "returning")[0]))
    return new


def signature_obstacle(function: Function) -> str | None:
    """Why `change_signature` would refuse a function, whatever the change; or None if it would not."""
    if function.is_address_taken:
        return "its address is taken"
    if function.name.startswith("llvm.") or function.attributes.has("naked"):
        return "it is an intrinsic, or is naked"
    if getattr(function.type, "address_space", 0) != function.module.layout.program_address_space:
        return "it is not in the program's address space"
    if any(each.has("inalloca") or each.has("preallocated") for each in function.parameter_attributes):
        return "its callers lay out its arguments"
    calls = function.module.users_of(function)
    if any(must_precede_ret(each) for each in (*calls, *function.instructions())):
        return "it is the caller or the callee of a musttail call"
    return None


def _parameter_obstacle(function: Function, parameters: Sequence[Argument | Type]) -> str | None:
    kept = [each for each in parameters if isinstance(each, Argument)]
    if len(set(kept)) < len(kept) or any(each.function is not function for each in kept):
        return "each argument to keep must be its own, and be listed once"
    dropped = {each.index: each for each in function.arguments if each not in kept}
    for argument in dropped.values():
        for user in argument.users:
            places = {index for index, operand in enumerate(user.operands) if operand is argument}
            if not (isinstance(user, CallBase) and user.callee is function and places <= dropped.keys()):
                return f"argument {argument.index} is still used by '{user}'"
    return None


def _empty_twin(function: Function, name: str, parameters: Sequence[Argument | Type], result: Type) -> Function:
    """An internal function with no body yet, which is called and compiled as `function` is."""
    types = [each.type if isinstance(each, Argument) else each for each in parameters]
    twin = function.module.add_function(name, FunctionType(result, types, function.function_type.variadic))
    twin.copy_attributes_from(function)
    same_result = result is function.function_type.result
    twin.return_attributes = function.return_attributes if same_result else _NONE
    twin.parameter_attributes = _rearranged(function.parameter_attributes, parameters, same_result)
    if twin.function_type is not function.function_type or tuple(parameters) != function.arguments:
        twin.attributes = function.attributes.without(*_OF_THE_SIGNATURE)
    for old, new in zip(parameters, twin.arguments, strict=True):
        new.name = old.name if isinstance(old, Argument) else None
    return twin


def _with_other_pointers(attributes: Attributes, changed: Sequence[Type]) -> Attributes:
    """What is argument memory changes with the pointers among the parameters, so it can no longer be told apart."""
    is_told_apart = attributes.memory.arguments != attributes.memory.other
    if is_told_apart and any(isinstance(each.scalar, PointerType) for each in changed):
        return attributes.without(*_ON_ARGUMENT_MEMORY)
    return attributes


def _rearranged(
    lists: Sequence[Attributes], parameters: Sequence[Argument | Type], same_result: bool
) -> tuple[Attributes, ...]:
    found = [lists[each.index] if isinstance(each, Argument) else _NONE for each in parameters]
    # LLVM allows `sret` only on one of the first two parameters.
    found[2:] = [each.without("sret") for each in found[2:]]
    return tuple(found if same_result else [each.without("returned", "sret") for each in found])


def _take_place_of(old: Function, new: Function, parameters: Sequence[Argument | Type]) -> None:
    name, linkage, comdat, subprogram = old.name, old.linkage, old.comdat, old.debug_info
    visibility, dll_storage, is_dso_local = old.visibility, old.dll_storage, old.is_dso_local
    if not old.is_declaration:
        kept = dict(zip(parameters, new.arguments, strict=True))
        old.move_body_to(new, [kept.get(argument) or Poison(argument.type) for argument in old.arguments])
    new.linkage, new.comdat = linkage, comdat
    new.visibility, new.dll_storage, new.is_dso_local = visibility, dll_storage, is_dso_local
    if subprogram is not None and subprogram.type is not None and not new.is_declaration:
        # A debugger would call it with the arguments that the source shows.
        subprogram.set_field("type", subprogram.type.replacing(cc=MDKeyword("DW_CC_nocall")))
    old.replace_uses(new)  # Only metadata still names it.
    old.module.remove(old)
    if name:
        new.name = name


def _rewrite_call(
    call: CallBase,
    callee: Function,
    parameters: Sequence[Argument | Type],
    supply: Callable[[CallBase, Builder], Sequence[Value | int]] | None,
    receiving: Callable[[CallBase, Builder], Value] | None,
) -> None:
    wanted = [each for each in parameters if isinstance(each, Type)]
    supplied = _typed(supply(call, Builder.before(call)), wanted, "supply") if supply and wanted else []
    fresh, fixed, old = iter(supplied), len(call.function_type.parameters), call.details
    arguments = [call.arguments[each.index] if isinstance(each, Argument) else next(fresh) for each in parameters]
    operands = [*arguments, *call.operands[fixed:-1]]  # Variadic arguments and bundles come after the parameters.
    same_result = callee.function_type.result is call.type
    new = Invoke(callee, operands, call.normal, call.unwind) if isinstance(call, Invoke) else Call(callee, operands)
    new.set_details(
        old._replace(
            element_type=callee.function_type,
            flags=old.flags if same_result else frozenset(),
            tail="" if wanted and old.tail == "tail" else old.tail,  # A new argument may point to the caller's stack.
            return_attributes=old.return_attributes if same_result else _NONE,
            argument_attributes=_rearranged(old.argument_attributes, parameters, same_result)
            + old.argument_attributes[fixed:],
            attributes=_with_other_pointers(old.attributes.without(*_OF_THE_SIGNATURE), wanted),
        )
    )
    for kind, node in call.metadata.items():
        new.set_metadata(kind, node if same_result or kind in ("dbg", "prof") else None)
    if new.type is not VOID:
        new.name = call.name
    stand_in: Value = new
    if not same_result and receiving and call.is_used:
        builder = builder_after(call)
        if isinstance(call, Invoke) and isinstance(new, Invoke):
            new.set_targets(call.targets)
        (stand_in,) = _typed([receiving(new, builder)], [call.type], "receiving")
    if stand_in.type is call.type:
        call.replace_uses(stand_in)
    if isinstance(new, Invoke):
        call.block.set_terminator(new)
    else:
        new.insert_before(call)
        call.erase()


def _typed(given: Iterable[Value | int | None], types: Sequence[Type], callback: str) -> list[Value]:
    """What a callback gave, with each `int` as a constant."""
    listed = list(given) if isinstance(given, Iterable) else []
    values = [
        ConstantInt(type, each) if isinstance(each, int) else each for each, type in zip(listed, types, strict=False)
    ]
    checked = [each for each, type in zip(values, types, strict=False) if isinstance(each, Value) and each.type is type]
    if not len(listed) == len(checked) == len(types):
        raise IRError(f"`{callback}` must give values of these types: {', '.join(map(str, types))}; not {given!r}")
    return checked
