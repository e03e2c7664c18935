"""Remove the parameters and the results that nothing uses.

    define internal i32 @walk(ptr %node, i32 %depth) {      ; becomes void @walk(ptr %node)
      %r = call i32 @walk(ptr %next, i32 %depth)
      ret i32 %r

A value that is only passed on or returned is dead unless the place where it arrives is live. A function that other
modules may call keeps its signature, but calls here pass poison for what it does not use.
"""

from __future__ import annotations

from collections.abc import Iterator

import passmgr
from passmgr.ir import VOID, Argument, CallBase, Function, Instruction, Local, Module, Poison, Ret
from passmgr.ir.semantics import has_constants
from passmgr.transforms import change_signature, signature_obstacle
from passmgr_ipo.linkage import has_exact_body, has_only_known_calls, is_passed_in_memory

_Place = Argument | Function  # A function stands for its result.
_UNDEFINED_IF_POISON = ("noundef", "dereferenceable", "dereferenceable_or_null", "returned", "writable", "initializes")


class DeadArgElim(passmgr.ModulePass):
    """Remove unused parameters and results."""

    name = "deadargelim"
    adds_effects = False

    def run(self, module: Module, analyses: passmgr.Analyses) -> None:
        """Find what is dead, cut its uses, and then change the signatures."""
        calls = {each: _calls_of(each) for each in module.definitions if _can_change(each)}
        dead = _dead_places(calls)
        for place in dead:
            for value in _values_at(place, calls):
                value.replace_uses(Poison(value.type))
        for function in calls:
            kept = [each for each in function.arguments if each not in dead]
            if len(kept) < len(function.arguments) or function in dead:
                self.count("parameters removed", len(function.arguments) - len(kept))
                self.count("results removed", function in dead)
                change_signature(function, kept, result=VOID if function in dead else None)
        for function in module.definitions:
            if has_exact_body(function) and not function.attributes.has("optnone"):
                self._pass_poison(function)

    def _pass_poison(self, function: Function) -> None:
        unused = [each for each in function.arguments if not each.is_used and _can_be_poison(each)]
        for call in _calls_of(function) if unused else ():
            for parameter in unused if not call.function.attributes.has("optnone") else ():
                if isinstance(call.arguments[parameter.index], Local):
                    parameter.replace_uses(Poison(parameter.type))  # Debug records still describe it.
                    parameter.attributes = parameter.attributes.without(*_UNDEFINED_IF_POISON)
                    stated = list(call.argument_attributes)
                    stated[parameter.index] = stated[parameter.index].without(*_UNDEFINED_IF_POISON)
                    call.argument_attributes = stated
                    call.set_operand(parameter.index, Poison(parameter.type))
                    self.count("arguments replaced by poison")


def _calls_of(function: Function) -> list[CallBase]:
    return [user for user in function.users if isinstance(user, CallBase) and user.called_function is function]


def _can_change(function: Function) -> bool:
    return has_only_known_calls(function) and not function.function_type.variadic and not signature_obstacle(function)


def _can_be_poison(parameter: Argument) -> bool:
    special = ("sret", "byref", "allocalign", "allocptr", "swiftasync")
    if is_passed_in_memory(parameter) or any(map(parameter.attributes.has, special)):
        return False
    return has_constants(parameter.type) and not parameter.function.attributes.has("allocsize")


def _values_at(place: _Place, calls: dict[Function, list[CallBase]]) -> list[Local]:
    return [place] if isinstance(place, Argument) else list(calls[place])


def _dead_places(calls: dict[Function, list[CallBase]]) -> dict[_Place, None]:
    dead: dict[_Place, None] = {}
    for function, sites in calls.items():
        dead.update({each: None for each in function.arguments if has_constants(each.type)})
        result = function.function_type.result
        if result is not VOID and has_constants(result) and not any(call.details.bundles for call in sites):
            dead[function] = None
    suppliers: dict[_Place | None, list[_Place]] = {}
    for place in dead:
        for value in _values_at(place, calls):
            for destination in {each for user in value.users for each in _destinations(value, user)}:
                suppliers.setdefault(destination if destination in dead else None, []).append(place)
    pending = suppliers.pop(None, [])
    while pending:
        place = pending.pop()
        dead.pop(place, None)
        pending += suppliers.pop(place, ())
    return dead


def _destinations(value: Local, user: Instruction) -> Iterator[_Place | None]:
    """The places that a user hands a value to. None stands for a real use."""
    callee = user.called_function if isinstance(user, CallBase) else None
    if callee is None or callee.is_declaration:
        yield user.function if isinstance(user, Ret) else None
        return
    for index, operand in enumerate(user.operands):
        if operand is value:
            yield callee.arguments[index] if index < len(callee.arguments) else None
